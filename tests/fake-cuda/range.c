// SPDX-License-Identifier: MIT
/* The fake driver: checks for the other fake libraries. */
#include "range.h"

#include "state.h"

CUdevice fake_device_of(CUcontext context)
{
	return context->device;
}

void fake_check_range(const char *call, const void *ptr, size_t size)
{
	CUcontext context = enter(call);

	if (device_region((CUdeviceptr)ptr, size)->context != context)
		misuse("%s with GPU memory of another context", call);
	leave(CUDA_SUCCESS);
}
