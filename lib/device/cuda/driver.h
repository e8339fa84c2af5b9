/* SPDX-License-Identifier: MIT */
/* The CUDA driver API, loaded with dlopen() on first use. */
#ifndef LT_DEVICE_CUDA_DRIVER_H
#define LT_DEVICE_CUDA_DRIVER_H

#include <cuda.h>
#include <lazytensor/base.h>

/* cuda.h renames many of these by macro, such as cuMemAlloc to cuMemAlloc_v2. All are in 11.2. */
#define LT_CUDA_CALLS(X)                     \
	X(cuInit)                            \
	X(cuGetErrorName)                    \
	X(cuGetErrorString)                  \
	X(cuDeviceGet)                       \
	X(cuDeviceGetCount)                  \
	X(cuDevicePrimaryCtxRetain)          \
	X(cuCtxPushCurrent)                  \
	X(cuCtxPopCurrent)                   \
	X(cuThreadExchangeStreamCaptureMode) \
	X(cuMemAlloc)                        \
	X(cuMemFree)                         \
	X(cuMemHostRegister)                 \
	X(cuMemHostUnregister)               \
	X(cuMemcpyHtoDAsync)                 \
	X(cuMemcpyDtoHAsync)                 \
	X(cuMemcpyDtoDAsync)                 \
	X(cuStreamCreate)                    \
	X(cuStreamDestroy)                   \
	X(cuStreamSynchronize)               \
	X(cuStreamWaitEvent)                 \
	X(cuEventCreate)                     \
	X(cuEventDestroy)                    \
	X(cuEventRecord)                     \
	X(cuEventQuery)                      \
	X(cuEventSynchronize)                \
	X(cuModuleLoadData)                  \
	X(cuModuleGetFunction)               \
	X(cuLaunchKernel)                    \
	X(cuMemPoolCreate)                   \
	X(cuMemPoolSetAttribute)             \
	X(cuMemAllocFromPoolAsync)           \
	X(cuMemFreeAsync)

struct lt_cuda_driver {
#define LT_CUDA_POINTER(call) __typeof__(&(call)) call; /* NOLINT(bugprone-macro-parentheses) */
	LT_CUDA_CALLS(LT_CUDA_POINTER)
};

/* Valid once lt_cuda_load() has succeeded. */
extern struct lt_cuda_driver lt_cu;

/* Loads and initialises the driver, once per process, and counts the GPUs. */
int lt_cuda_load(int *count, struct lt_error *err);

/* Turns a driver call's result into 0, -ENOMEM or -EIO. */
int lt_cuda_check(CUresult result, const char *call, struct lt_error *err);

#endif
