# SPDX-License-Identifier: MIT
# A program that has no _SOURCES is built from the file of its own name.
check_PROGRAMS += \
	tests/api/base/test-base \
	tests/api/base/test-limits \
	tests/api/base/test-process \
	tests/api/base/test-progress \
	tests/api/io/test-decoders \
	tests/api/io/test-flips \
	tests/api/io/test-ltz \
	tests/api/io/test-map \
	tests/api/io/test-pin \
	tests/api/io/test-sums-threads \
	tests/api/io/test-sums-uring \
	tests/api/io/test-zst \
	tests/api/tensor/test-dlpack \
	tests/api/tensor/test-tensor \
	tests/api/tensor/test-view \
	tests/api/compute/test-compute \
	tests/api/compute/test-isa-avx2 \
	tests/api/compute/test-isa-avx512 \
	tests/api/format/test-dcp \
	tests/api/format/test-file \
	tests/api/format/test-gguf \
	tests/api/format/test-kept \
	tests/api/format/test-tokens \
	tests/api/catalog/test-ties \
	tests/api/load/test-arrays \
	tests/api/load/test-cold-threads \
	tests/api/load/test-cold-uring \
	tests/api/load/test-convert \
	tests/api/load/test-load \
	tests/api/load/test-mapped \
	tests/api/load/test-scan \
	tests/api/load/test-slice-threads \
	tests/api/load/test-slice-uring \
	tests/api/load/test-small \
	tests/api/store/test-append \
	tests/api/store/test-append-errors \
	tests/api/store/test-append-journal \
	tests/api/store/test-folder \
	tests/api/store/test-pack \
	tests/api/store/test-save \
	tests/api/store/test-save-async \
	tests/api/store/test-save-buffer \
	tests/api/store/test-save-records \
	tests/api/store/test-save-damaged \
	tests/api/store/test-save-formats \
	tests/api/store/test-save-keeps \
	tests/api/store/test-save-process \
	tests/api/store/test-save-replace \
	tests/api/store/test-save-users \
	tests/api/store/test-sums \
	tests/api/store/test-sums-stale \
	tests/api/store/test-writer \
	tests/api/dataset/test-dataset \
	tests/api/dataset/test-dataset-errors \
	tests/api/dataset/test-loader \
	tests/api/dataset/test-loader-damage \
	tests/api/dataset/test-loader-limits \
	tests/api/dataset/test-loader-threads \
	tests/api/dataset/test-loader-uring \
	tests/api/dataset/test-mix \
	tests/api/dataset/test-lookup \
	tests/api/dataset/test-stack \
	tests/api/dataset/test-order \
	tests/api/streamer/test-streamer \
	tests/api/streamer/test-streamer-errors \
	tests/api/streamer/test-streamer-layers \
	tests/api/streamer/test-streamer-many \
	tests/api/streamer/test-streamer-parts \
	tests/api/streamer/test-streamer-process \
	tests/api/streamer/test-streamer-threads
THREAD_TESTS += \
	tests/api/io/test-map \
	tests/api/io/test-decoders \
	tests/api/compute/test-compute \
	tests/api/load/test-mapped \
	tests/api/load/test-scan \
	tests/api/load/test-cold-threads \
	tests/api/load/test-cold-uring \
	tests/api/dataset/test-loader \
	tests/api/dataset/test-loader-damage \
	tests/api/dataset/test-loader-threads \
	tests/api/dataset/test-loader-uring \
	tests/api/streamer/test-streamer-threads
SLOW_THREAD_TESTS += tests/api/load/test-slice-uring

tests_api_store_test_save_async_LDADD = $(stall_libs)
tests_api_store_test_save_keeps_LDADD = $(stall_libs)
tests_api_store_test_save_process_LDADD = $(stall_libs)
tests_api_store_test_save_users_LDADD = $(stall_libs)

# These are built once for each read engine, or for each instruction set.
for_threads = $(AM_CPPFLAGS) -DENGINE=LT_ENGINE_THREADS
for_uring = $(AM_CPPFLAGS) -DENGINE=LT_ENGINE_URING
tests_api_io_test_sums_threads_SOURCES = tests/api/io/test-sums-cold.c
tests_api_io_test_sums_threads_CPPFLAGS = $(for_threads)
tests_api_io_test_sums_uring_SOURCES = tests/api/io/test-sums-cold.c
tests_api_io_test_sums_uring_CPPFLAGS = $(for_uring)
tests_api_load_test_cold_threads_SOURCES = tests/api/load/test-cold.c
tests_api_load_test_cold_threads_CPPFLAGS = $(for_threads)
tests_api_load_test_cold_uring_SOURCES = tests/api/load/test-cold.c
tests_api_load_test_cold_uring_CPPFLAGS = $(for_uring)
tests_api_load_test_slice_threads_SOURCES = tests/api/load/test-slice.c
tests_api_load_test_slice_threads_CPPFLAGS = $(for_threads)
tests_api_load_test_slice_uring_SOURCES = tests/api/load/test-slice.c
tests_api_load_test_slice_uring_CPPFLAGS = $(for_uring)
tests_api_dataset_test_loader_threads_SOURCES = tests/api/dataset/test-loader-cold.c
tests_api_dataset_test_loader_threads_CPPFLAGS = $(for_threads)
tests_api_dataset_test_loader_uring_SOURCES = tests/api/dataset/test-loader-cold.c
tests_api_dataset_test_loader_uring_CPPFLAGS = $(for_uring)
tests_api_compute_test_isa_avx2_SOURCES = tests/api/compute/test-isa.c
tests_api_compute_test_isa_avx2_CPPFLAGS = $(AM_CPPFLAGS) -DISA=LT_ISA_AVX2
tests_api_compute_test_isa_avx512_SOURCES = tests/api/compute/test-isa.c
tests_api_compute_test_isa_avx512_CPPFLAGS = $(AM_CPPFLAGS) -DISA=LT_ISA_AVX512

if CUDA
check_PROGRAMS += \
	tests/api/gpu/test-device \
	tests/api/gpu/test-gpu-allocator \
	tests/api/gpu/test-gpu-casts \
	tests/api/gpu/test-gpu-compute \
	tests/api/gpu/test-gpu-dlpack \
	tests/api/gpu/test-gpu-documents \
	tests/api/gpu/test-gpu-drops \
	tests/api/gpu/test-gpu-fork \
	tests/api/gpu/test-gpu-load \
	tests/api/gpu/test-gpu-loader \
	tests/api/gpu/test-gpu-matmul \
	tests/api/gpu/test-gpu-overlap \
	tests/api/gpu/test-gpu-peers \
	tests/api/gpu/test-gpu-quant \
	tests/api/gpu/test-gpu-scaled \
	tests/api/gpu/test-gpu-save \
	tests/api/gpu/test-gpu-share \
	tests/api/gpu/test-gpu-streamer \
	tests/api/gpu/test-gpu-streams \
	tests/api/gpu/test-gpu-widening
THREAD_TESTS += \
	tests/api/gpu/test-device \
	tests/api/gpu/test-gpu-allocator \
	tests/api/gpu/test-gpu-drops \
	tests/api/gpu/test-gpu-loader \
	tests/api/gpu/test-gpu-overlap \
	tests/api/gpu/test-gpu-peers
tests_api_gpu_test_gpu_compute_SOURCES = \
	tests/api/gpu/test-gpu-compute.c \
	tests/api/gpu/gpu-fast-kernels.c \
	tests/api/gpu/gpu-gather.c \
	tests/api/gpu/gpu-launches.c \
	tests/api/gpu/gpu-launches.h \
	tests/api/gpu/gpu-pairs.c \
	tests/api/gpu/gpu-pairs.h
tests_api_gpu_test_gpu_compute_LDFLAGS = -export-dynamic
tests_api_gpu_test_gpu_loader_SOURCES = tests/api/gpu/test-gpu-loader.c tests/api/gpu/gpu-batches.h
if NCCL
check_PROGRAMS += tests/api/comm/test-gpu-comm tests/api/comm/test-gpu-comm-load
SLOW_THREAD_TESTS += tests/api/comm/test-gpu-comm-load
endif
endif
