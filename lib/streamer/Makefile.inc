# SPDX-License-Identifier: MIT
liblazytensor_la_SOURCES += \
	lib/streamer/arena.c \
	lib/streamer/carrier.c \
	lib/streamer/choose.c \
	lib/streamer/layout.c \
	lib/streamer/loan.c \
	lib/streamer/mapped.c \
	lib/streamer/streamer.c \
	lib/streamer/streamer.h \
	lib/streamer/use.c
