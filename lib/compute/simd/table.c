// SPDX-License-Identifier: MIT
/* One instruction set's row of kernels. */
#include "compute/simd/isa.h"

#define MEMBER(name) .name = KERNEL(name),

const struct lt_kernels KERNEL(kernels) = { KERNELS(MEMBER) };
