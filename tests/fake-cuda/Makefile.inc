# SPDX-License-Identifier: MIT
check_PROGRAMS += \
	tests/fake-cuda/test-fake-costs \
	tests/fake-cuda/test-fake-cuda \
	tests/fake-cuda/test-fake-kernels
SLOW_THREAD_TESTS += tests/fake-cuda/test-fake-cuda tests/fake-cuda/test-fake-kernels

# -rpath makes libtool build it shared. It is never installed.
check_LTLIBRARIES += tests/fake-cuda/libcuda.la
tests_fake_cuda_libcuda_la_SOURCES = \
	lib/compute/element/lattice-tables.c \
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
check_PROGRAMS += tests/fake-cuda/test-fake-cublas
else
TESTS += tests/scripts/skip.sh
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
check_PROGRAMS += tests/fake-cuda/test-fake-nccl
else
TESTS += tests/scripts/skip.sh
endif
