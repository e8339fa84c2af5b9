/* SPDX-License-Identifier: MIT */
/*
 * The structs that DLPack specifies, so that building needs no header of DLPack's. The C tests use
 * this copy too, and tests/test_dlpack_abi.py checks it against the real header.
 */
#ifndef LT_TENSOR_DLPACK_ABI_H
#define LT_TENSOR_DLPACK_ABI_H

#include <stdint.h>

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

#endif
