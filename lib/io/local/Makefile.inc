# SPDX-License-Identifier: MIT
liblazytensor_la_SOURCES += \
	lib/io/local/cache-folder.c \
	lib/io/local/changes.c \
	lib/io/local/descriptors.c \
	lib/io/local/disk.c \
	lib/io/local/disk.h \
	lib/io/local/engine.c \
	lib/io/local/engine.h \
	lib/io/local/filesystem.c \
	lib/io/local/filesystem.h \
	lib/io/local/mapping.c \
	lib/io/local/pin.c \
	lib/io/local/prefetch.c \
	lib/io/local/private-views.c \
	lib/io/local/residency.c \
	lib/io/local/scheme.c \
	lib/io/local/submit.c \
	lib/io/local/walk.c
if URING
liblazytensor_la_SOURCES += lib/io/local/engine-uring.c
endif
