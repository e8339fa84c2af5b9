# SPDX-License-Identifier: MIT
liblazytensor_la_SOURCES += \
	lib/io/sums/end-mark.c \
	lib/io/sums/end-mark.h \
	lib/io/sums/journal.c \
	lib/io/sums/journal.h \
	lib/io/sums/note.c \
	lib/io/sums/replaced.c \
	lib/io/sums/replaced.h \
	lib/io/sums/summed.c \
	lib/io/sums/summed.h \
	lib/io/sums/sums.c \
	lib/io/sums/sums.h
