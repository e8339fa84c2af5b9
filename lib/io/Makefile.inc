# SPDX-License-Identifier: MIT
liblazytensor_la_SOURCES += \
	lib/io/blocks.c \
	lib/io/blocks.h \
	lib/io/cache-folder.h \
	lib/io/cache.c \
	lib/io/cache.h \
	lib/io/cancel.c \
	lib/io/cancel.h \
	lib/io/context.c \
	lib/io/derived.c \
	lib/io/derived.h \
	lib/io/disk-cache-opts.c \
	lib/io/disk-cache.c \
	lib/io/disk-cache.h \
	lib/io/fetch.c \
	lib/io/fetch.h \
	lib/io/header.c \
	lib/io/header.h \
	lib/io/idle-decoders.c \
	lib/io/idle-decoders.h \
	lib/io/in-place.h \
	lib/io/mapping.h \
	lib/io/names.c \
	lib/io/names.h \
	lib/io/open.c \
	lib/io/open.h \
	lib/io/scheme.c \
	lib/io/scheme.h \
	lib/io/schemes.c \
	lib/io/scratch.h \
	lib/io/source.c \
	lib/io/source.h \
	lib/io/txn.c \
	lib/io/txn.h \
	lib/io/walk.h \
	lib/io/window.c \
	lib/io/window.h
