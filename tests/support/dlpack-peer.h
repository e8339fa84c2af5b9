/* SPDX-License-Identifier: MIT */
/* DLPack as another library sees it: from the specification, with none of the library's code. */
#ifndef DLPACK_PEER_H
#define DLPACK_PEER_H

#include "support.h"

enum { ON_CPU = 1, ON_CUDA = 2, ON_CUDA_HOST = 3, ON_OPENCL = 4 };
enum { READ_ONLY = 1, COPIED = 2, PADDED = 4 };

struct peer_tensor {
	void *data;
	int32_t device, index, ndim;
	uint8_t code, bits;
	uint16_t lanes;
	int64_t *shape, *strides;
	uint64_t byte_offset;
};

struct DLManagedTensor {
	struct peer_tensor t;
	void *context;
	void (*deleter)(struct DLManagedTensor *self);
};

struct DLManagedTensorVersioned {
	uint32_t major, minor;
	void *context;
	void (*deleter)(struct DLManagedTensorVersioned *self);
	uint64_t flags;
	struct peer_tensor t;
};

static inline struct DLManagedTensorVersioned *export_dlpack(struct lt_tensor *tensor,
							     const struct lt_dlpack_opts *opts)
{
	struct DLManagedTensorVersioned *managed;

	OK(lt_dlpack_export(&managed, tensor, opts, &err));
	return managed;
}

/* A deleter that counts its calls in the context, an int. */
static inline void count_deletion(struct DLManagedTensorVersioned *self)
{
	++*(int *)self->context;
}

#endif
