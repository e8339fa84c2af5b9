# SPDX-License-Identifier: MIT
liblazytensor_la_SOURCES += \
	lib/load/alignment.h \
	lib/load/box.c \
	lib/load/box.h \
	lib/load/cast.c \
	lib/load/cast.h \
	lib/load/chunk.c \
	lib/load/chunk.h \
	lib/load/conflict.c \
	lib/load/deliver.c \
	lib/load/extent.c \
	lib/load/gpu-binding.c \
	lib/load/gpu-binding.h \
	lib/load/item.c \
	lib/load/item.h \
	lib/load/load.c \
	lib/load/load.h \
	lib/load/member-crc.c \
	lib/load/member-crc.h \
	lib/load/pipeline.c \
	lib/load/pipeline.h \
	lib/load/place.c \
	lib/load/place.h \
	lib/load/plan.c \
	lib/load/plan.h \
	lib/load/prepare.c \
	lib/load/scan-all.c \
	lib/load/scan-all.h \
	lib/load/scan.c \
	lib/load/scan.h \
	lib/load/small.c \
	lib/load/small.h \
	lib/load/staging.c \
	lib/load/staging.h \
	lib/load/start.c \
	lib/load/stats.c \
	lib/load/tile.c
