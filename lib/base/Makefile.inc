# SPDX-License-Identifier: MIT
liblazytensor_la_SOURCES += \
	lib/base/cgroup.c \
	lib/base/cgroup.h \
	lib/base/checksum.h \
	lib/base/context.c \
	lib/base/context.h \
	lib/base/error.c \
	lib/base/error.h \
	lib/base/fork.c \
	lib/base/fork.h \
	lib/base/index.c \
	lib/base/index.h \
	lib/base/library.c \
	lib/base/library.h \
	lib/base/limits.c \
	lib/base/monitor.c \
	lib/base/monitor.h \
	lib/base/opts.c \
	lib/base/opts.h \
	lib/base/pages.c \
	lib/base/pages.h \
	lib/base/path.c \
	lib/base/path.h \
	lib/base/pool.c \
	lib/base/pool.h \
	lib/base/shard-name.c \
	lib/base/shard-name.h \
	lib/base/text.c \
	lib/base/text.h \
	lib/base/url.c \
	lib/base/url.h \
	lib/base/thread-id.h \
	lib/base/util.h \
	lib/base/variant.h
