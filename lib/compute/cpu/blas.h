/* SPDX-License-Identifier: MIT */
/* CBLAS, loaded on first use, since its threads would tax programs that only load. */
#ifndef LT_COMPUTE_CPU_BLAS_H
#define LT_COMPUTE_CPU_BLAS_H

#include "device/device.h"

/* Of F32 or F64. */
int lt_blas_gemm(const struct lt_gemm *gemm, struct lt_error *err);

#endif
