# SPDX-License-Identifier: MIT
EXTRA_DIST += tests/.clang-tidy tests/check-api.sh tests/check-layers.sh tests/skip.sh tests/cli tests/ggml.py tests/kept
EXTRA_DIST += tests/test_sass.py
TESTS = tests/check-api.sh tests/check-layers.sh $(check_PROGRAMS)
check_PROGRAMS =
check_LTLIBRARIES =
# What TSan runs: the pipeline, both engines, mappings and the workers. It is too slow for all.
THREAD_TESTS =
SLOW_THREAD_TESTS =
AM_TESTS_ENVIRONMENT = \
	export LD_LIBRARY_PATH=$(abs_builddir)/tests/fake-cuda/.libs$${LD_LIBRARY_PATH:+:$$LD_LIBRARY_PATH};

EXTRA_DIST += tests/abi tests/check-install.sh tests/installed.cc
installcheck-local:
	srcdir=$(srcdir) $(srcdir)/tests/check-install.sh "$(pkgconfigdir)" "$(bindir)"

# What the tests link. Every other program names its own.
LDADD = tests/libsupport.la liblazytensor.la $(CHECK_LIBS) $(DEPS_LIBS)

if CHECK
THREAD_TESTS += tests/test-loader tests/test-scan tests/test-map tests/test-compute \
	tests/test-cold-uring tests/test-cold-threads tests/test-loader-uring \
	tests/test-loader-threads tests/test-decoders
THREAD_TESTS += tests/test-streamer-threads tests/test-loader-damage
SLOW_THREAD_TESTS += tests/test-slice-uring
check_LTLIBRARIES += tests/libsupport.la
tests_libsupport_la_SOURCES = tests/journey.c tests/samples.c tests/samples.h tests/support.c \
	tests/support.h tests/writers.c
tests_libsupport_la_SOURCES += tests/specimens.c tests/specimens.h tests/ways.c

check_PROGRAMS += \
	tests/test-base \
	tests/test-tensor \
	tests/test-view \
	tests/test-dlpack \
	tests/test-file \
	tests/test-map \
	tests/test-pin \
	tests/test-load \
	tests/test-scan \
	tests/test-save \
	tests/test-save-formats \
	tests/test-save-replace \
	tests/test-save-async \
	tests/test-save-process \
	tests/test-save-keeps \
	tests/test-save-users \
	tests/test-append \
	tests/test-append-errors \
	tests/test-cold-uring \
	tests/test-cold-threads \
	tests/test-slice-uring \
	tests/test-slice-threads \
	tests/test-convert \
	tests/test-tokens \
	tests/test-gguf \
	tests/test-sums \
	tests/test-sums-stale \
	tests/test-sums-uring \
	tests/test-sums-threads \
	tests/test-pack \
	tests/test-progress \
	tests/test-ltz \
	tests/test-zst \
	tests/test-decoders \
	tests/test-flips \
	tests/test-kept \
	tests/test-dataset \
	tests/test-dataset-errors \
	tests/test-order \
	tests/test-loader \
	tests/test-loader-uring \
	tests/test-loader-threads \
	tests/test-loader-damage \
	tests/test-loader-limits \
	tests/test-streamer \
	tests/test-streamer-errors \
	tests/test-streamer-threads \
	tests/test-streamer-process \
	tests/test-compute \
	tests/test-isa-avx2 \
	tests/test-isa-avx512 \
	tests/test-process \
	tests/test-crash \
	tests/test-crash-store \
	tests/test-race
# Not in libsupport, as these replace calls of libc in any program that has them.
fault_sources = tests/durable.c tests/faults.c tests/faults.h tests/sweep.c tests/trees.c \
	tests/versions.c tests/versions.h
tests_test_crash_SOURCES = tests/test-crash.c $(fault_sources)
tests_test_crash_store_SOURCES = tests/test-crash-store.c $(fault_sources)
tests_test_race_SOURCES = tests/test-race.c $(fault_sources)
tests_test_dlpack_SOURCES = tests/test-dlpack.c tests/dlpack-peer.h
saved_sources = tests/saved.c tests/saved.h
tests_test_save_SOURCES = tests/test-save.c $(saved_sources)
tests_test_save_formats_SOURCES = tests/test-save-formats.c $(saved_sources)
tests_test_save_replace_SOURCES = tests/test-save-replace.c $(saved_sources)
tests_test_save_async_SOURCES = tests/test-save-async.c $(saved_sources) tests/stall.c tests/stall.h
tests_test_save_process_SOURCES = tests/test-save-process.c $(saved_sources) tests/stall.c tests/stall.h
tests_test_save_keeps_SOURCES = tests/test-save-keeps.c $(saved_sources) tests/stall.c tests/stall.h
tests_test_save_users_SOURCES = tests/test-save-users.c $(saved_sources) tests/stall.c tests/stall.h
tests_test_append_SOURCES = tests/test-append.c $(saved_sources)
tests_test_append_errors_SOURCES = tests/test-append-errors.c $(saved_sources)
streamed_sources = tests/streamed.c tests/streamed.h
tests_test_streamer_SOURCES = tests/test-streamer.c $(streamed_sources)
tests_test_streamer_errors_SOURCES = tests/test-streamer-errors.c $(streamed_sources)
tests_test_streamer_threads_SOURCES = tests/test-streamer-threads.c $(streamed_sources)
tests_test_streamer_process_SOURCES = tests/test-streamer-process.c $(streamed_sources)
tests_test_sums_uring_SOURCES = tests/test-sums-cold.c
tests_test_sums_uring_CPPFLAGS = $(AM_CPPFLAGS) -DENGINE=LT_ENGINE_URING
tests_test_sums_threads_SOURCES = tests/test-sums-cold.c
tests_test_sums_threads_CPPFLAGS = $(AM_CPPFLAGS) -DENGINE=LT_ENGINE_THREADS
tests_test_cold_uring_SOURCES = tests/test-cold.c
tests_test_cold_uring_CPPFLAGS = $(AM_CPPFLAGS) -DENGINE=LT_ENGINE_URING
tests_test_cold_threads_SOURCES = tests/test-cold.c
tests_test_cold_threads_CPPFLAGS = $(AM_CPPFLAGS) -DENGINE=LT_ENGINE_THREADS
tests_test_isa_avx2_SOURCES = tests/test-isa.c
tests_test_isa_avx2_CPPFLAGS = $(AM_CPPFLAGS) -DISA=LT_ISA_AVX2
tests_test_isa_avx512_SOURCES = tests/test-isa.c
tests_test_isa_avx512_CPPFLAGS = $(AM_CPPFLAGS) -DISA=LT_ISA_AVX512
tests_test_loader_uring_SOURCES = tests/test-loader-cold.c
tests_test_loader_uring_CPPFLAGS = $(AM_CPPFLAGS) -DENGINE=LT_ENGINE_URING
tests_test_loader_threads_SOURCES = tests/test-loader-cold.c
tests_test_loader_threads_CPPFLAGS = $(AM_CPPFLAGS) -DENGINE=LT_ENGINE_THREADS
tests_test_slice_uring_SOURCES = tests/test-slice.c
tests_test_slice_uring_CPPFLAGS = $(AM_CPPFLAGS) -DENGINE=LT_ENGINE_URING
tests_test_slice_threads_SOURCES = tests/test-slice.c
tests_test_slice_threads_CPPFLAGS = $(AM_CPPFLAGS) -DENGINE=LT_ENGINE_THREADS

if CUDA
THREAD_TESTS += tests/test-gpu-loader tests/test-device tests/test-gpu-allocator tests/test-gpu-peers
THREAD_TESTS += tests/test-gpu-drops tests/test-gpu-overlap
SLOW_THREAD_TESTS += tests/test-fake-cuda tests/test-fake-kernels
check_PROGRAMS += \
	tests/test-device \
	tests/test-gpu-streams \
	tests/test-gpu-allocator \
	tests/test-gpu-share \
	tests/test-gpu-peers \
	tests/test-gpu-load \
	tests/test-gpu-quant \
	tests/test-gpu-compute \
	tests/test-gpu-matmul \
	tests/test-gpu-loader \
	tests/test-gpu-save \
	tests/test-gpu-dlpack \
	tests/test-gpu-streamer \
	tests/test-gpu-casts \
	tests/test-gpu-drops \
	tests/test-gpu-fork \
	tests/test-gpu-overlap \
	tests/test-gpu-widening \
	tests/test-fake-costs \
	tests/test-fake-cuda \
	tests/test-fake-kernels
tests_test_gpu_streams_SOURCES = tests/test-gpu-streams.c tests/gpu.c tests/gpu.h
tests_test_gpu_allocator_SOURCES = tests/test-gpu-allocator.c tests/gpu.c tests/gpu.h
tests_test_gpu_share_SOURCES = tests/test-gpu-share.c tests/gpu.c tests/gpu.h
tests_test_gpu_peers_SOURCES = tests/test-gpu-peers.c tests/gpu.c tests/gpu.h
tests_test_gpu_load_SOURCES = tests/test-gpu-load.c tests/gpu.c tests/gpu.h
tests_test_gpu_quant_SOURCES = tests/test-gpu-quant.c tests/gpu.c tests/gpu.h
tests_test_gpu_compute_SOURCES = tests/test-gpu-compute.c tests/gpu-fast-kernels.c tests/gpu-gather.c \
	tests/gpu-launches.c tests/gpu-launches.h tests/gpu-pairs.c tests/gpu-pairs.h tests/gpu.c tests/gpu.h
tests_test_gpu_compute_LDFLAGS = -export-dynamic
tests_test_gpu_loader_SOURCES = tests/test-gpu-loader.c tests/gpu-batches.h tests/gpu.c tests/gpu.h
tests_test_gpu_save_SOURCES = tests/test-gpu-save.c $(saved_sources) tests/gpu.c tests/gpu.h
tests_test_gpu_dlpack_SOURCES = tests/test-gpu-dlpack.c tests/dlpack-peer.h tests/gpu.c tests/gpu.h
tests_test_gpu_streamer_SOURCES = tests/test-gpu-streamer.c $(streamed_sources) tests/gpu.c tests/gpu.h
tests_test_gpu_casts_SOURCES = tests/test-gpu-casts.c tests/gpu.c tests/gpu.h
tests_test_gpu_drops_SOURCES = tests/test-gpu-drops.c $(streamed_sources) tests/gpu.c tests/gpu.h
tests_test_gpu_fork_SOURCES = tests/test-gpu-fork.c tests/gpu.c tests/gpu.h
tests_test_gpu_widening_SOURCES = tests/test-gpu-widening.c tests/gpu.c tests/gpu.h
tests_test_gpu_overlap_SOURCES = tests/test-gpu-overlap.c tests/gpu.c tests/gpu.h
tests_test_fake_costs_SOURCES = tests/test-fake-costs.c tests/gpu.c tests/gpu.h
tests_test_gpu_matmul_SOURCES = tests/test-gpu-matmul.c tests/gpu.c tests/gpu.h
tests_test_fake_kernels_SOURCES = tests/test-fake-kernels.c tests/gpu.c tests/gpu.h
tests_test_device_SOURCES = tests/test-device.c tests/gpu.c tests/gpu.h
tests_test_fake_cuda_SOURCES = tests/test-fake-cuda.c tests/gpu.c tests/gpu.h

# -rpath makes libtool build it shared. It is never installed.
check_LTLIBRARIES += tests/fake-cuda/libcuda.la
tests_fake_cuda_libcuda_la_SOURCES = \
	tests/fake-cuda/context.c \
	tests/fake-cuda/fake.h \
	tests/fake-cuda/ipc.c \
	tests/fake-cuda/kernels.c \
	tests/fake-cuda/memory.c \
	tests/fake-cuda/range.c \
	tests/fake-cuda/range.h \
	tests/fake-cuda/state.h \
	tests/fake-cuda/stream.c
tests_fake_cuda_libcuda_la_LDFLAGS = -rpath /nowhere -version-info 1:0:0
# A misaligned access traps, as it does on a GPU.
fake_cflags = $(AM_CFLAGS) -I$(srcdir)/lib $(element_cflags) \
	-fsanitize=alignment -fsanitize-undefined-trap-on-error
tests_fake_cuda_libcuda_la_CFLAGS = $(fake_cflags)
if CUBLAS
check_LTLIBRARIES += tests/fake-cuda/libcublas.la
tests_fake_cuda_libcublas_la_SOURCES = tests/fake-cuda/cublas.c
tests_fake_cuda_libcublas_la_CFLAGS = $(fake_cflags)
tests_fake_cuda_libcublas_la_LIBADD = tests/fake-cuda/libcuda.la
tests_fake_cuda_libcublas_la_LDFLAGS = -rpath /nowhere -version-number $(CUBLAS_MAJOR):0:0
check_PROGRAMS += tests/test-fake-cublas
tests_test_fake_cublas_SOURCES = tests/test-fake-cublas.c tests/gpu.c tests/gpu.h
else
TESTS += tests/skip.sh
endif
if NCCL
check_LTLIBRARIES += tests/fake-cuda/libnccl.la
tests_fake_cuda_libnccl_la_SOURCES = \
	tests/fake-cuda/nccl-collectives.c \
	tests/fake-cuda/nccl-fake.h \
	tests/fake-cuda/nccl-state.h \
	tests/fake-cuda/nccl.c
tests_fake_cuda_libnccl_la_CFLAGS = $(fake_cflags)
tests_fake_cuda_libnccl_la_LIBADD = tests/fake-cuda/libcuda.la
tests_fake_cuda_libnccl_la_LDFLAGS = -rpath /nowhere -version-number 2:0:0
SLOW_THREAD_TESTS += tests/test-gpu-comm-load
check_PROGRAMS += tests/test-gpu-comm tests/test-gpu-comm-load tests/test-fake-nccl
ranks_sources = tests/gpu.c tests/gpu.h tests/ranks.c tests/ranks.h
tests_test_gpu_comm_SOURCES = tests/test-gpu-comm.c $(ranks_sources)
tests_test_gpu_comm_load_SOURCES = tests/test-gpu-comm-load.c $(ranks_sources)
tests_test_fake_nccl_SOURCES = tests/test-fake-nccl.c $(ranks_sources)
else
TESTS += tests/skip.sh
endif
else
TESTS += tests/skip.sh
endif
else
TESTS += tests/skip.sh
endif
