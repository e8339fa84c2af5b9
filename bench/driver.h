/* SPDX-License-Identifier: MIT */
/* The benchmark's own way to the CUDA driver, for what is measured without the library. */
#ifndef DRIVER_H
#define DRIVER_H

#include <cuda.h>
#include <dlfcn.h>

#include "ours.h"

#define SYMBOL_NAME(call) #call
/* Makes a call and gives its result. Each use looks its symbol up once, as some are timed. */
#define TRY_CU(call, ...)                                         \
	({                                                        \
		static __typeof__(call) *_Atomic found;           \
                                                                  \
		if (!found)                                       \
			found = driver_symbol(SYMBOL_NAME(call)); \
		(*found)(__VA_ARGS__);                            \
	})
#define CU(call, ...) check_cuda(TRY_CU(call, ##__VA_ARGS__), #call)

static const struct lt_device gpu = { LT_DEVICE_CUDA, 0 };

static inline void *driver_symbol(const char *name)
{
	void *driver = dlopen("libcuda.so.1", RTLD_NOW), *found;

	if (!driver || !(found = dlsym(driver, name)))
		errx(1, "%s", dlerror());
	return found;
}

static inline void check_cuda(CUresult result, const char *call)
{
	if (result)
		errx(1, "%s: CUDA error %u", call, result);
}

/* Makes the first GPU current on this thread. */
static inline void enter_gpu(void)
{
	CUcontext context;
	CUdevice device;

	CU(cuDeviceGet, &device, gpu.index);
	CU(cuDevicePrimaryCtxRetain, &context, device);
	CU(cuCtxPushCurrent, context);
}

static inline CUstream new_stream(void)
{
	CUstream stream;

	CU(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
	return stream;
}

static inline CUevent new_event(void)
{
	CUevent event;

	CU(cuEventCreate, &event, CU_EVENT_DISABLE_TIMING);
	return event;
}

static inline CUdeviceptr new_gpu_memory(size_t size)
{
	CUdeviceptr memory;

	CU(cuMemAlloc, &memory, size);
	return memory;
}

/* From the driver's allocator, and never freed. */
static inline void *new_pinned_memory(size_t size)
{
	void *memory;

	CU(cuMemHostAlloc, &memory, size, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP);
	memset(memory, 1, size);
	return memory;
}

#endif
