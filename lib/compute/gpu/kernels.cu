// SPDX-License-Identifier: MIT
/* The entry points of the GPU's kernels. nvcc makes an image of this, which gpu.c embeds. */
#include "compute/element/lattice-tables.c"
#include "compute/gpu/kernels.h"

#define ENTRY(name)                                                                           \
	extern "C" __global__ void lt_##name(const __grid_constant__ struct lt_launch launch) \
	{                                                                                     \
		uint64_t thread = (uint64_t)blockIdx.x * blockDim.x + threadIdx.x;            \
                                                                                              \
		if (thread < launch.threads)                                                  \
			lt_kernel_##name(&launch, thread);                                    \
	}

LT_KERNELS(ENTRY)
