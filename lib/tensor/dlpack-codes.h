/* SPDX-License-Identifier: MIT */
/* DLPack's codes for our devices and dtypes. */
#ifndef LT_TENSOR_DLPACK_CODES_H
#define LT_TENSOR_DLPACK_CODES_H

#include <lazytensor/dlpack.h>

#include "tensor/dlpack-abi.h"
#include "tensor/dtype.h"

static const int32_t dl_devices[] = {
	[LT_DEVICE_CPU] = 1,
	[LT_DEVICE_CUDA] = 2,
	[LT_DEVICE_PINNED] = 3,
};

/* With no lanes where DLPack has no such type. */
static const struct dl_dtype dl_dtypes[LT_DTYPE_COUNT] = {
	[LT_I8] = { 0, 8, 1 },		 [LT_I16] = { 0, 16, 1 },
	[LT_I32] = { 0, 32, 1 },	 [LT_I64] = { 0, 64, 1 },
	[LT_U8] = { 1, 8, 1 },		 [LT_U16] = { 1, 16, 1 },
	[LT_U32] = { 1, 32, 1 },	 [LT_U64] = { 1, 64, 1 },
	[LT_F16] = { 2, 16, 1 },	 [LT_F32] = { 2, 32, 1 },
	[LT_F64] = { 2, 64, 1 },	 [LT_BF16] = { 4, 16, 1 },
	[LT_C64] = { 5, 64, 1 },	 [LT_C128] = { 5, 128, 1 },
	[LT_BOOL] = { 6, 8, 1 },	 [LT_F8_E4M3] = { 10, 8, 1 },
	[LT_F8_E4M3FNUZ] = { 11, 8, 1 }, [LT_F8_E5M2] = { 12, 8, 1 },
	[LT_F8_E5M2FNUZ] = { 13, 8, 1 }, [LT_F8_E8M0] = { 14, 8, 1 },
	[LT_F6_E2M3] = { 15, 6, 1 },	 [LT_F6_E3M2] = { 16, 6, 1 },
	[LT_F4] = { 17, 4, 1 },
};

#endif
