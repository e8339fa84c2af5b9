/* SPDX-License-Identifier: MIT */
/* The GPU's kernels. Threads share nothing, so the fake driver can run them one after another. */
#ifndef LT_COMPUTE_GPU_KERNELS_H
#define LT_COMPUTE_GPU_KERNELS_H

#include "compute/gpu/kernels/copy.h"
#include "compute/gpu/kernels/flat.h"
#include "compute/gpu/kernels/fold.h"
#include "compute/gpu/kernels/map.h"
#include "compute/gpu/kernels/quant.h"
#include "compute/gpu/kernels/stats.h"
#include "compute/gpu/kernels/sum.h"
#include "compute/gpu/kernels/transpose.h"

#endif
