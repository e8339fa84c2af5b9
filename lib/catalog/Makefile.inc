# SPDX-License-Identifier: MIT
liblazytensor_la_SOURCES += \
	lib/catalog/assemble/assembler.h \
	lib/catalog/assemble/assemblers.c \
	lib/catalog/assemble/index.c \
	lib/catalog/assemble/megatron.c \
	lib/catalog/assemble/scaled/assemble.c \
	lib/catalog/assemble/scaled/blocks.c \
	lib/catalog/assemble/scaled/config.c \
	lib/catalog/assemble/scaled/config.h \
	lib/catalog/assemble/scaled/gptq.c \
	lib/catalog/assemble/scaled/in-rows.c \
	lib/catalog/assemble/scaled/names.c \
	lib/catalog/assemble/scaled/names.h \
	lib/catalog/assemble/scaled/state.c \
	lib/catalog/assemble/scaled/state.h \
	lib/catalog/assemble/scaled/weight.c \
	lib/catalog/assemble/scaled/weight.h \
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
