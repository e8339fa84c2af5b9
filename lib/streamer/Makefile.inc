# SPDX-License-Identifier: MIT
liblazytensor_la_SOURCES += \
	lib/streamer/acquire.c \
	lib/streamer/arena.c \
	lib/streamer/backing.h \
	lib/streamer/layers.c \
	lib/streamer/layout.c \
	lib/streamer/mapped.c \
	lib/streamer/order.c \
	lib/streamer/order.h \
	lib/streamer/results.c \
	lib/streamer/results.h \
	lib/streamer/room.c \
	lib/streamer/room.h \
	lib/streamer/schedule.c \
	lib/streamer/schedule.h \
	lib/streamer/state.c \
	lib/streamer/state.h \
	lib/streamer/streamer.c
