# SPDX-License-Identifier: MIT
lib_LTLIBRARIES = liblazytensor.la
pkgconfig_DATA = lib/lazytensor.pc
EXTRA_DIST += lib/lazytensor.map lib/compute/gpu/kernels.cu

headersdir = $(includedir)/lazytensor
headers_HEADERS = \
	include/lazytensor/allocator.h \
	include/lazytensor/append.h \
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
	include/lazytensor/save.h \
	include/lazytensor/scan.h \
	include/lazytensor/share.h \
	include/lazytensor/sparse.h \
	include/lazytensor/stats.h \
	include/lazytensor/store.h \
	include/lazytensor/stream.h \
	include/lazytensor/streamer.h \
	include/lazytensor/tensor.h \
	include/lazytensor/view.h

liblazytensor_la_SOURCES = \
	lib/base/checksum.h \
	lib/base/context.c \
	lib/base/context.h \
	lib/base/error.c \
	lib/base/error.h \
	lib/base/fork-copy.c \
	lib/base/fork-copy.h \
	lib/base/fork.c \
	lib/base/fork.h \
	lib/base/index.c \
	lib/base/index.h \
	lib/base/library.c \
	lib/base/library.h \
	lib/base/memory.c \
	lib/base/memory.h \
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
	lib/base/text.c \
	lib/base/text.h \
	lib/base/util.h \
	lib/base/variant.h \
	lib/catalog/catalog.h \
	lib/catalog/checked.c \
	lib/catalog/checked.h \
	lib/catalog/config.c \
	lib/catalog/file.c \
	lib/catalog/folder.c \
	lib/catalog/forms.c \
	lib/catalog/forms.h \
	lib/catalog/glob.c \
	lib/catalog/origin.c \
	lib/catalog/path.c \
	lib/catalog/pattern.c \
	lib/catalog/pattern.h \
	lib/catalog/shards.c \
	lib/catalog/split.c \
	lib/catalog/weights-name.c \
	lib/catalog/weights-name.h \
	lib/comm/collective.c \
	lib/comm/comm.c \
	lib/comm/comm.h \
	lib/comm/compare.c \
	lib/comm/division.c \
	lib/comm/division.h \
	lib/comm/load.c \
	lib/compute/call.c \
	lib/compute/call.h \
	lib/compute/copy.c \
	lib/compute/cpu/blas.c \
	lib/compute/cpu/blas.h \
	lib/compute/cpu/cpu.h \
	lib/compute/cpu/fold.c \
	lib/compute/cpu/map.c \
	lib/compute/cpu/run.c \
	lib/compute/element/cast.h \
	lib/compute/element/floats.h \
	lib/compute/element/fold.h \
	lib/compute/element/map.h \
	lib/compute/element/quant.h \
	lib/compute/element/range.h \
	lib/compute/element/series.h \
	lib/compute/element/tally.h \
	lib/compute/element/value.h \
	lib/compute/fill.c \
	lib/compute/fold.c \
	lib/compute/fold.h \
	lib/compute/gpu/copy.c \
	lib/compute/gpu/fold.c \
	lib/compute/gpu/gpu.c \
	lib/compute/gpu/gpu.h \
	lib/compute/gpu/kernels.h \
	lib/compute/gpu/kernels/convert.h \
	lib/compute/gpu/kernels/copy.h \
	lib/compute/gpu/kernels/flat.h \
	lib/compute/gpu/kernels/fold.h \
	lib/compute/gpu/kernels/map.h \
	lib/compute/gpu/kernels/pack.h \
	lib/compute/gpu/kernels/place.h \
	lib/compute/gpu/kernels/quant.h \
	lib/compute/gpu/kernels/stats.h \
	lib/compute/gpu/kernels/sum.h \
	lib/compute/gpu/kernels/transpose.h \
	lib/compute/gpu/launch.h \
	lib/compute/gpu/map.c \
	lib/compute/indices.c \
	lib/compute/iter.c \
	lib/compute/iter.h \
	lib/compute/join.c \
	lib/compute/map.c \
	lib/compute/matmul.c \
	lib/compute/range.c \
	lib/compute/range.h \
	lib/compute/reduce.c \
	lib/compute/rows.c \
	lib/compute/sort.c \
	lib/compute/sparse.c \
	lib/compute/summary.c \
	lib/compute/summary.h \
	lib/dataset/address-space.c \
	lib/dataset/address-space.h \
	lib/dataset/batch.c \
	lib/dataset/batch.h \
	lib/dataset/cold.c \
	lib/dataset/column.c \
	lib/dataset/column.h \
	lib/dataset/convert.c \
	lib/dataset/convert.h \
	lib/dataset/crcs.c \
	lib/dataset/crcs.h \
	lib/dataset/dataset.c \
	lib/dataset/dataset.h \
	lib/dataset/feed.c \
	lib/dataset/feed.h \
	lib/dataset/gather.c \
	lib/dataset/gather.h \
	lib/dataset/guard.c \
	lib/dataset/guard.h \
	lib/dataset/launcher.c \
	lib/dataset/loader.c \
	lib/dataset/maker.c \
	lib/dataset/maker.h \
	lib/dataset/pairing.c \
	lib/dataset/pairing.h \
	lib/dataset/read.c \
	lib/dataset/read.h \
	lib/dataset/safe-copy.c \
	lib/dataset/safe-copy.h \
	lib/dataset/sampler.c \
	lib/dataset/sampler.h \
	lib/dataset/shelf.c \
	lib/dataset/shelf.h \
	lib/dataset/shuffle.h \
	lib/dataset/state.c \
	lib/dataset/state.h \
	lib/dataset/warmer.c \
	lib/dataset/warmer.h \
	lib/dataset/widening.c \
	lib/dataset/widening.h \
	lib/device/cuda/nccl.c \
	lib/device/cuda/nccl.h \
	lib/device/copy-queue.c \
	lib/device/copy-queue.h \
	lib/device/deferred.c \
	lib/device/deferred.h \
	lib/device/device.c \
	lib/device/device.h \
	lib/device/fence.c \
	lib/device/fence.h \
	lib/device/heap.c \
	lib/device/heap.h \
	lib/device/stream.c \
	lib/format/format.c \
	lib/format/format.h \
	lib/format/gguf.c \
	lib/format/json.c \
	lib/format/json.h \
	lib/format/llmc.c \
	lib/format/megatron.c \
	lib/format/meta.c \
	lib/format/numpy/npy-type.c \
	lib/format/numpy/npy-type.h \
	lib/format/numpy/npy-write.c \
	lib/format/numpy/npy.c \
	lib/format/numpy/npy.h \
	lib/format/numpy/npz.c \
	lib/format/raw.c \
	lib/format/safetensors-write.c \
	lib/format/safetensors.c \
	lib/format/stranger.c \
	lib/format/table.c \
	lib/format/table.h \
	lib/format/tape.c \
	lib/format/tape.h \
	lib/format/torch/archive.c \
	lib/format/torch/legacy.c \
	lib/format/torch/nesting.c \
	lib/format/torch/pickle-opcodes.h \
	lib/format/torch/pickle-scalar.c \
	lib/format/torch/pickle-value.c \
	lib/format/torch/pickle-value.h \
	lib/format/torch/pickle.c \
	lib/format/torch/pickle.h \
	lib/format/torch/tensor.c \
	lib/format/torch/torch.h \
	lib/format/torch/walk.c \
	lib/format/write.h \
	lib/format/zip/archive.c \
	lib/format/zip/zip-write.c \
	lib/format/zip/zip.c \
	lib/format/zip/zip.h \
	lib/io/blocks.c \
	lib/io/blocks.h \
	lib/io/codec/codec.c \
	lib/io/codec/codec.h \
	lib/io/codec/crc.c \
	lib/io/codec/crc.h \
	lib/io/codec/ltz.c \
	lib/io/codec/ltz.h \
	lib/io/codec/planes.c \
	lib/io/codec/planes.h \
	lib/io/codec/stream.c \
	lib/io/codec/stream.h \
	lib/io/codec/zst.c \
	lib/io/codec/zst.h \
	lib/io/header.c \
	lib/io/header.h \
	lib/io/local/changes.c \
	lib/io/local/descriptors.c \
	lib/io/local/descriptors.h \
	lib/io/local/disk.c \
	lib/io/local/disk.h \
	lib/io/local/engine-threads.c \
	lib/io/local/engine.c \
	lib/io/local/engine.h \
	lib/io/local/mapping.c \
	lib/io/local/pin.c \
	lib/io/local/prefetch.c \
	lib/io/local/residency.c \
	lib/io/mapping.h \
	lib/io/open.c \
	lib/io/open.h \
	lib/io/source.c \
	lib/io/source.h \
	lib/io/spare.c \
	lib/io/spare.h \
	lib/io/sums/replaced.c \
	lib/io/sums/replaced.h \
	lib/io/sums/summed.c \
	lib/io/sums/summed.h \
	lib/io/sums/sums.c \
	lib/io/sums/sums.h \
	lib/load/box.c \
	lib/load/box.h \
	lib/load/cast.c \
	lib/load/chunk.c \
	lib/load/conflict.c \
	lib/load/deliver.c \
	lib/load/extent.c \
	lib/load/item.c \
	lib/load/load.c \
	lib/load/member.c \
	lib/load/pipeline.c \
	lib/load/pipeline.h \
	lib/load/place.c \
	lib/load/plan.c \
	lib/load/port.c \
	lib/load/prepare.c \
	lib/load/scan.c \
	lib/load/scan.h \
	lib/load/staging.c \
	lib/load/staging.h \
	lib/load/start.c \
	lib/load/stats.c \
	lib/load/tile.c \
	lib/store/abandoned.c \
	lib/store/append.c \
	lib/store/archive.c \
	lib/store/contents.c \
	lib/store/crcs.c \
	lib/store/exit.c \
	lib/store/jobs.c \
	lib/store/jobs.h \
	lib/store/lock.c \
	lib/store/metadata.c \
	lib/store/metadata.h \
	lib/store/output.c \
	lib/store/output.h \
	lib/store/pack.c \
	lib/store/permissions.c \
	lib/store/permissions.h \
	lib/store/previous.c \
	lib/store/resum.c \
	lib/store/resum.h \
	lib/store/save.c \
	lib/store/save.h \
	lib/store/sharded.c \
	lib/store/sink.c \
	lib/store/sink.h \
	lib/store/stage.c \
	lib/store/stage.h \
	lib/store/sum.c \
	lib/store/supply.c \
	lib/store/supply.h \
	lib/store/survey.c \
	lib/store/survey.h \
	lib/store/targets.c \
	lib/store/unchecked.c \
	lib/store/unchecked.h \
	lib/store/verify.c \
	lib/store/walk.c \
	lib/store/walk.h \
	lib/streamer/arena.c \
	lib/streamer/carrier.c \
	lib/streamer/choose.c \
	lib/streamer/layout.c \
	lib/streamer/loan.c \
	lib/streamer/mapped.c \
	lib/streamer/streamer.c \
	lib/streamer/streamer.h \
	lib/streamer/use.c \
	lib/tensor/alias.c \
	lib/tensor/dlpack-abi.h \
	lib/tensor/dlpack-export.c \
	lib/tensor/dlpack-import.c \
	lib/tensor/dtype.c \
	lib/tensor/dtype.h \
	lib/tensor/ipc.c \
	lib/tensor/map.c \
	lib/tensor/mirror.c \
	lib/tensor/origin.c \
	lib/tensor/origin.h \
	lib/tensor/quirks.c \
	lib/tensor/quirks.h \
	lib/tensor/register.c \
	lib/tensor/reshape.c \
	lib/tensor/slice.c \
	lib/tensor/storage.c \
	lib/tensor/storage.h \
	lib/tensor/tensor.c \
	lib/tensor/tensor.h \
	lib/tensor/view.c \
	lib/tensor/view.h \
	lib/tensor/workspace.c

if URING
liblazytensor_la_SOURCES += lib/io/local/engine-uring.c
endif
if CUDA
liblazytensor_la_SOURCES += \
	lib/device/cuda/cublas.c \
	lib/device/cuda/cublas.h \
	lib/device/cuda/cuda.c \
	lib/device/cuda/driver.c \
	lib/device/cuda/driver.h
else
liblazytensor_la_SOURCES += lib/device/cuda/absent.c
endif

# No operation is fused, so that every instruction set and device rounds alike.
element_cflags = -ffp-contract=off -fno-math-errno -fno-trapping-math
lib_cflags = $(AM_CFLAGS) -I$(srcdir)/lib -fno-semantic-interposition $(element_cflags)

# One source, built for each instruction set.
simd_sources = \
	lib/base/checksum.c \
	lib/compute/simd/cast.c \
	lib/compute/simd/floats.h \
	lib/compute/simd/fold.c \
	lib/compute/simd/isa.h \
	lib/compute/simd/kernels.h \
	lib/compute/simd/lanes.h \
	lib/compute/simd/map.c \
	lib/compute/simd/move.c \
	lib/compute/simd/quant.c \
	lib/compute/simd/range.c \
	lib/compute/simd/sum.c \
	lib/compute/simd/table.c \
	lib/compute/simd/tally.c \
	lib/compute/simd/usual.c \
	lib/io/codec/weave.c \
	lib/io/codec/weave.h \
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
