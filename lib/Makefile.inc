# SPDX-License-Identifier: MIT
lib_LTLIBRARIES = liblazytensor.la
pkgconfig_DATA = lib/lazytensor.pc
EXTRA_DIST += lib/lazytensor.map lib/compute/gpu/kernels.cu

headersdir = $(includedir)/lazytensor
headers_HEADERS = \
	include/lazytensor/allocator.h \
	include/lazytensor/append.h \
	include/lazytensor/arrays.h \
	include/lazytensor/base.h \
	include/lazytensor/comm.h \
	include/lazytensor/compute.h \
	include/lazytensor/context.h \
	include/lazytensor/dataset.h \
	include/lazytensor/device.h \
	include/lazytensor/dlpack.h \
	include/lazytensor/dtype.h \
	include/lazytensor/file.h \
	include/lazytensor/lazytensor.h \
	include/lazytensor/load.h \
	include/lazytensor/loader.h \
	include/lazytensor/map.h \
	include/lazytensor/meta.h \
	include/lazytensor/mix.h \
	include/lazytensor/save.h \
	include/lazytensor/scan.h \
	include/lazytensor/share.h \
	include/lazytensor/sparse.h \
	include/lazytensor/stats.h \
	include/lazytensor/store.h \
	include/lazytensor/stream.h \
	include/lazytensor/streamer.h \
	include/lazytensor/tensor.h \
	include/lazytensor/version.h \
	include/lazytensor/view.h \
	include/lazytensor/writer.h

liblazytensor_la_SOURCES =
include lib/base/Makefile.inc
include lib/catalog/Makefile.inc
include lib/cmake/Makefile.inc
include lib/comm/Makefile.inc
include lib/compute/Makefile.inc
include lib/dataset/Makefile.inc
include lib/device/Makefile.inc
include lib/format/Makefile.inc
include lib/io/Makefile.inc
include lib/io/codec/Makefile.inc
include lib/io/local/Makefile.inc
include lib/io/local/write/Makefile.inc
include lib/io/remote/Makefile.inc
include lib/io/sums/Makefile.inc
include lib/load/Makefile.inc
include lib/store/Makefile.inc
include lib/streamer/Makefile.inc
include lib/tensor/Makefile.inc

# No multiply and add are contracted, so that every instruction set and device rounds alike.
element_cflags = -ffp-contract=off -fno-math-errno -fno-trapping-math
lib_cflags = $(AM_CFLAGS) -I$(srcdir)/lib -fno-semantic-interposition $(element_cflags)

# One source, built for each instruction set.
simd_sources = \
	lib/base/checksum.c \
	lib/compute/simd/cast.c \
	lib/compute/simd/codes.c \
	lib/compute/simd/extreme.c \
	lib/compute/simd/floats.h \
	lib/compute/simd/fold.c \
	lib/compute/simd/fused.c \
	lib/compute/simd/histogram.c \
	lib/compute/simd/isa.h \
	lib/compute/simd/kernels.h \
	lib/compute/simd/lanes.h \
	lib/compute/simd/map.c \
	lib/compute/simd/moments.c \
	lib/compute/simd/move.c \
	lib/compute/simd/quant.c \
	lib/compute/simd/range.c \
	lib/compute/simd/series.c \
	lib/compute/simd/sum.c \
	lib/compute/simd/table.c \
	lib/io/codec/planes-simd.c \
	lib/io/sums/sketch.c \
	lib/io/sums/sketch.h
noinst_LTLIBRARIES = lib/libportable.la
lib_libportable_la_SOURCES = $(simd_sources)
lib_libportable_la_CFLAGS = $(lib_cflags) -fopenmp-simd
if X86_64
noinst_LTLIBRARIES += lib/libavx2.la lib/libavx512.la
lib_libavx2_la_SOURCES = $(simd_sources)
lib_libavx2_la_CFLAGS = $(lib_cflags) -fopenmp-simd -DLT_BUILD_AVX2 -mavx2 -mf16c
lib_libavx512_la_SOURCES = $(simd_sources)
lib_libavx512_la_CFLAGS = $(lib_cflags) -fopenmp-simd -DLT_BUILD_AVX512 -mf16c \
	-mavx512f -mavx512bw -mavx512dq -mavx512vl -mprefer-vector-width=512
endif

if HAVE_NVCC
fatbin = lib/compute/gpu/kernels.fatbin
gpu_object = lib/compute/gpu/liblazytensor_la-gpu.lo
CLEANFILES = $(fatbin) $(fatbin).d
-include $(fatbin).d
$(fatbin): lib/compute/gpu/kernels.cu
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(NVCC) -fatbin --fmad=false $(NVCCFLAGS) -MMD -MP -MF $@.d \
		-I$(srcdir)/include -I$(srcdir)/lib -o $@ $(srcdir)/lib/compute/gpu/kernels.cu
$(gpu_object): $(fatbin)
endif

liblazytensor_la_CFLAGS = $(lib_cflags)
liblazytensor_la_LIBADD = $(noinst_LTLIBRARIES) $(DEPS_LIBS) $(URING_LIBS)
# Never unloaded: the default context's threads go on running its code.
liblazytensor_la_LDFLAGS = -version-info 0:0:0 -Wl,-z,nodelete \
	-Wl,--version-script=$(srcdir)/lib/lazytensor.map
EXTRA_liblazytensor_la_DEPENDENCIES = lib/lazytensor.map
