# SPDX-License-Identifier: MIT
liblazytensor_la_SOURCES += \
	lib/io/local/write/abandoned.c \
	lib/io/local/write/checkpoint.c \
	lib/io/local/write/copy.c \
	lib/io/local/write/copy.h \
	lib/io/local/write/file.c \
	lib/io/local/write/file.h \
	lib/io/local/write/in-order.c \
	lib/io/local/write/in-order.h \
	lib/io/local/write/in-place.c \
	lib/io/local/write/lock.c \
	lib/io/local/write/permissions.c \
	lib/io/local/write/permissions.h \
	lib/io/local/write/scratch.c \
	lib/io/local/write/sums-journal.c \
	lib/io/local/write/sums-journal.h \
	lib/io/local/write/tail.c \
	lib/io/local/write/tail.h \
	lib/io/local/write/txn.c \
	lib/io/local/write/txn.h \
	lib/io/local/write/workdir.c \
	lib/io/local/write/workdir.h
