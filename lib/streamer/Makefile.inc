# SPDX-License-Identifier: MIT
liblazytensor_la_SOURCES += \
	lib/streamer/acquire.c \
	lib/streamer/arena.c \
	lib/streamer/backing.h \
	lib/streamer/layout.c \
	lib/streamer/mapped.c \
	lib/streamer/schedule.c \
	lib/streamer/schedule.h \
	lib/streamer/state.c \
	lib/streamer/state.h \
	lib/streamer/streamer.c
