# SPDX-License-Identifier: MIT
liblazytensor_la_SOURCES += \
	lib/comm/collective.c \
	lib/comm/comm.c \
	lib/comm/comm.h \
	lib/comm/compare.c \
	lib/comm/division.c \
	lib/comm/division.h \
	lib/comm/load.c
