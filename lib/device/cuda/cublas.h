/* SPDX-License-Identifier: MIT */
/* cuBLAS, loaded on first use. */
#ifndef LT_DEVICE_CUDA_CUBLAS_H
#define LT_DEVICE_CUDA_CUBLAS_H

#include "device/device.h"

/* With the GPU's context current. Makes *@handle if it is NULL. */
int lt_cublas_gemm(void **handle, void *stream, const struct lt_gemm *gemm, struct lt_error *err);

#endif
