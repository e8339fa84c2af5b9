# SPDX-License-Identifier: MIT
liblazytensor_la_SOURCES += \
	lib/device/copy-queue.c \
	lib/device/copy-queue.h \
	lib/device/cuda/nccl.c \
	lib/device/cuda/nccl.h \
	lib/device/deferred.c \
	lib/device/deferred.h \
	lib/device/device.c \
	lib/device/device.h \
	lib/device/fence.c \
	lib/device/fence.h \
	lib/device/heap.c \
	lib/device/heap.h \
	lib/device/stream.c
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
