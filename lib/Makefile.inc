# SPDX-License-Identifier: MIT
lib_LTLIBRARIES = liblazytensor.la
pkgconfig_DATA = lib/lazytensor.pc
EXTRA_DIST += lib/lazytensor.map

headersdir = $(includedir)/lazytensor
headers_HEADERS = \
	include/lazytensor/base.h \
	include/lazytensor/context.h \
	include/lazytensor/device.h \
	include/lazytensor/dtype.h \
	include/lazytensor/file.h \
	include/lazytensor/lazytensor.h \
	include/lazytensor/load.h \
	include/lazytensor/map.h \
	include/lazytensor/scan.h \
	include/lazytensor/tensor.h

liblazytensor_la_SOURCES = \
	lib/base/context.c \
	lib/base/context.h \
	lib/base/error.c \
	lib/base/error.h \
	lib/base/fork.c \
	lib/base/fork.h \
	lib/base/index.c \
	lib/base/index.h \
	lib/base/monitor.c \
	lib/base/monitor.h \
	lib/base/opts.c \
	lib/base/opts.h \
	lib/base/pages.c \
	lib/base/pages.h \
	lib/base/pool.c \
	lib/base/pool.h \
	lib/base/text.c \
	lib/base/text.h \
	lib/base/util.h \
	lib/device/device.c \
	lib/device/device.h \
	lib/io/codec.c \
	lib/io/codec.h \
	lib/io/crc.c \
	lib/io/crc.h \
	lib/io/disk.c \
	lib/io/disk.h \
	lib/io/engine-threads.c \
	lib/io/engine.c \
	lib/io/engine.h \
	lib/io/mapping.c \
	lib/io/mapping.h \
	lib/io/pin.c \
	lib/io/prefetch.c \
	lib/io/residency.c \
	lib/io/source.c \
	lib/io/source.h \
	lib/io/stream.c \
	lib/io/stream.h \
	lib/tensor/dtype.c \
	lib/tensor/dtype.h \
	lib/tensor/map.c \
	lib/tensor/storage.c \
	lib/tensor/storage.h \
	lib/tensor/tensor.c \
	lib/tensor/tensor.h \
	lib/format/format.c \
	lib/format/format.h \
	lib/format/json.c \
	lib/format/json.h \
	lib/format/npy-type.c \
	lib/format/npy-type.h \
	lib/format/npy.c \
	lib/format/npy.h \
	lib/format/npz.c \
	lib/format/safetensors.c \
	lib/format/table.c \
	lib/format/table.h \
	lib/format/zip.c \
	lib/format/zip.h \
	lib/catalog/catalog.h \
	lib/catalog/file.c \
	lib/catalog/folder.c \
	lib/catalog/shards.c \
	lib/load/box.c \
	lib/load/box.h \
	lib/load/chunk.c \
	lib/load/extent.c \
	lib/load/item.c \
	lib/load/lane.c \
	lib/load/lane.h \
	lib/load/load.c \
	lib/load/pipeline.c \
	lib/load/pipeline.h \
	lib/load/place.c \
	lib/load/plan.c \
	lib/load/scan.c \
	lib/load/staging.c \
	lib/load/staging.h

if URING
liblazytensor_la_SOURCES += lib/io/engine-uring.c
endif
if CUDA
liblazytensor_la_SOURCES += lib/device/cuda/cuda.c lib/device/cuda/driver.c lib/device/cuda/driver.h
else
liblazytensor_la_SOURCES += lib/device/cuda/absent.c
endif

liblazytensor_la_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/lib
liblazytensor_la_CFLAGS = $(AM_CFLAGS) -fno-semantic-interposition
liblazytensor_la_LIBADD = $(DEPS_LIBS) $(URING_LIBS)
# Never unloaded: the default context's threads go on running its code.
liblazytensor_la_LDFLAGS = -version-info 0:0:0 -Wl,-z,nodelete \
	-Wl,--version-script=$(srcdir)/lib/lazytensor.map
EXTRA_liblazytensor_la_DEPENDENCIES = lib/lazytensor.map
