# SPDX-License-Identifier: MIT
liblazytensor_la_SOURCES += \
	lib/io/blocks.c \
	lib/io/blocks.h \
	lib/io/header.c \
	lib/io/header.h \
	lib/io/mapping.h \
	lib/io/open.c \
	lib/io/open.h \
	lib/io/source.c \
	lib/io/source.h \
	lib/io/spare.c \
	lib/io/spare.h
