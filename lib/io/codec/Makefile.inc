# SPDX-License-Identifier: MIT
liblazytensor_la_SOURCES += \
	lib/io/codec/codec.c \
	lib/io/codec/codec.h \
	lib/io/codec/crc.c \
	lib/io/codec/crc.h \
	lib/io/codec/decompress.c \
	lib/io/codec/decompress.h \
	lib/io/codec/ltz.c \
	lib/io/codec/ltz.h \
	lib/io/codec/planes.c \
	lib/io/codec/planes.h \
	lib/io/codec/zst.c \
	lib/io/codec/zst.h
