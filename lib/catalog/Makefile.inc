# SPDX-License-Identifier: MIT
liblazytensor_la_SOURCES += \
	lib/catalog/assemble/assembler.h \
	lib/catalog/assemble/assemblers.c \
	lib/catalog/assemble/index.c \
	lib/catalog/assemble/megatron.c \
	lib/catalog/assemble/split.c \
	lib/catalog/assemble/ties.c \
	lib/catalog/assemble/ties.h \
	lib/catalog/call.h \
	lib/catalog/catalog.h \
	lib/catalog/config.c \
	lib/catalog/file.c \
	lib/catalog/folder.c \
	lib/catalog/forms.c \
	lib/catalog/forms.h \
	lib/catalog/glob.c \
	lib/catalog/origin.c \
	lib/catalog/parallel.c \
	lib/catalog/parallel.h \
	lib/catalog/path.c \
	lib/catalog/pattern.c \
	lib/catalog/shards.c \
	lib/catalog/shards.h \
	lib/catalog/weights-name.c \
	lib/catalog/weights-name.h
