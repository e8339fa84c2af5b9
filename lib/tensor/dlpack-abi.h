/* SPDX-License-Identifier: MIT */
/* The binary interface that DLPack specifies, and its names for our dtypes and devices. */
#ifndef LT_TENSOR_DLPACK_ABI_H
#define LT_TENSOR_DLPACK_ABI_H

#include <lazytensor/dlpack.h>

#include "tensor/dtype.h"

/* 1.1 is the first with floats of 8 bits and fewer. */
#define DL_MAJOR 1
#define DL_MINOR 1

enum {
	DL_READ_ONLY = 1 << 0,
	DL_COPIED = 1 << 1,
	DL_PADDED = 1 << 2, /* elements of under 8 bits have a byte each */
};

struct dl_dtype {
	uint8_t code, bits;
	uint16_t lanes;
};

struct dl_tensor {
	void *data;
	int32_t device_type, device_id;
	int32_t ndim;
	struct dl_dtype dtype;
	int64_t *shape;
	int64_t *strides; /* in elements, with all their lanes; NULL for C order */
	uint64_t byte_offset;
};

struct DLManagedTensor {
	struct dl_tensor tensor;
	void *manager;
	void (*deleter)(struct DLManagedTensor *self);
};

/* Another major version may differ in all that follows the deleter. */
struct DLManagedTensorVersioned {
	uint32_t major, minor;
	void *manager;
	void (*deleter)(struct DLManagedTensorVersioned *self);
	uint64_t flags;
	struct dl_tensor tensor;
};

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
