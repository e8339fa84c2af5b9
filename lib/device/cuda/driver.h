/* SPDX-License-Identifier: MIT */
/* The CUDA driver API, loaded with dlopen() on first use. */
#ifndef LT_DEVICE_CUDA_DRIVER_H
#define LT_DEVICE_CUDA_DRIVER_H

#include <cuda.h>
#include <lazytensor/base.h>

/* From 12.8, cuda.h asks for a form of this that older drivers lack. */
#ifdef cuEventElapsedTime
#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float *milliseconds, CUevent from, CUevent to);
#endif

/* cuda.h renames many of these by macro, such as cuMemAlloc to cuMemAlloc_v2. All are in 11.2. */
#define LT_CUDA_CALLS(X)                     \
	X(cuInit)                            \
	X(cuGetErrorName)                    \
	X(cuGetErrorString)                  \
	X(cuDriverGetVersion)                \
	X(cuDeviceGet)                       \
	X(cuDeviceGetCount)                  \
	X(cuDeviceGetName)                   \
	X(cuDeviceGetAttribute)              \
	X(cuDeviceGetPCIBusId)               \
	X(cuDeviceGetByPCIBusId)             \
	X(cuDevicePrimaryCtxRetain)          \
	X(cuDevicePrimaryCtxGetState)        \
	X(cuCtxSynchronize)                  \
	X(cuCtxPushCurrent)                  \
	X(cuCtxPopCurrent)                   \
	X(cuCtxEnablePeerAccess)             \
	X(cuThreadExchangeStreamCaptureMode) \
	X(cuMemGetInfo)                      \
	X(cuMemAlloc)                        \
	X(cuMemFree)                         \
	X(cuMemGetAddressRange)              \
	X(cuMemHostRegister)                 \
	X(cuMemHostUnregister)               \
	X(cuIpcGetMemHandle)                 \
	X(cuIpcOpenMemHandle)                \
	X(cuIpcCloseMemHandle)               \
	X(cuMemcpyHtoDAsync)                 \
	X(cuMemcpyDtoHAsync)                 \
	X(cuMemcpyDtoDAsync)                 \
	X(cuMemcpyPeerAsync)                 \
	X(cuStreamCreateWithPriority)        \
	X(cuStreamDestroy)                   \
	X(cuStreamQuery)                     \
	X(cuStreamSynchronize)               \
	X(cuStreamWaitEvent)                 \
	X(cuLaunchHostFunc)                  \
	X(cuEventCreate)                     \
	X(cuEventDestroy)                    \
	X(cuEventRecord)                     \
	X(cuEventQuery)                      \
	X(cuEventSynchronize)                \
	X(cuEventElapsedTime)                \
	X(cuModuleLoadData)                  \
	X(cuModuleGetFunction)               \
	X(cuLaunchKernel)

struct lt_cuda_driver {
#define LT_CUDA_POINTER(call) __typeof__(&(call)) call; /* NOLINT(bugprone-macro-parentheses) */
	LT_CUDA_CALLS(LT_CUDA_POINTER)
	CUresult (*cuCtxRecordEvent)(CUcontext context, CUevent event); /* NULL before 12.5 */
};

/* Valid once lt_cuda_count(), which loads the driver, has succeeded. */
extern struct lt_cuda_driver lt_cu;

/* Turns a driver call's result into 0, -EAGAIN, -ENOMEM or -EIO. */
int lt_cuda_check(CUresult result, const char *call, struct lt_error *err);

#endif
