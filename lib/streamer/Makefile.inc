# SPDX-License-Identifier: MIT
liblazytensor_la_SOURCES += \
	lib/streamer/acquire.c \
	lib/streamer/arena.c \
	lib/streamer/fetcher.c \
	lib/streamer/layout.c \
	lib/streamer/lease.c \
	lib/streamer/mapped.c \
	lib/streamer/schedule.c \
	lib/streamer/streamer.c \
	lib/streamer/streamer.h
