/* SPDX-License-Identifier: MIT */
/* What the fake libraries ask of the fake driver. */
#ifndef FAKE_CUDA_RANGE_H
#define FAKE_CUDA_RANGE_H

#include <cuda.h>

CUdevice fake_device_of(CUcontext context);

/* Aborts unless the range lies in one allocation of the current context. */
void fake_check_range(const char *call, const void *ptr, size_t size);

#endif
