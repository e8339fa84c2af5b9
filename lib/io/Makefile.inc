# SPDX-License-Identifier: MIT
liblazytensor_la_SOURCES += \
	lib/io/blocks.c \
	lib/io/blocks.h \
	lib/io/cancel.c \
	lib/io/cancel.h \
	lib/io/header.c \
	lib/io/header.h \
	lib/io/mapping.h \
	lib/io/open.c \
	lib/io/open.h \
	lib/io/scheme.c \
	lib/io/scheme.h \
	lib/io/schemes.c \
	lib/io/source.c \
	lib/io/source.h \
	lib/io/spare.c \
	lib/io/spare.h
