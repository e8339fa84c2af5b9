/* SPDX-License-Identifier: MIT */
/* For tests that stand in for another library on the far side of DLPack. */
#ifndef DLPACK_PEER_H
#define DLPACK_PEER_H

#include "../../lib/tensor/dlpack-abi.h"
#include "support.h"

enum { ON_CPU = 1, ON_CUDA = 2, ON_CUDA_HOST = 3, ON_OPENCL = 4 };

static inline struct DLManagedTensorVersioned *export_dlpack(struct lt_tensor *tensor,
							     const struct lt_dlpack_opts *opts)
{
	struct DLManagedTensorVersioned *managed;

	OK(lt_dlpack_export(&managed, tensor, opts, &err));
	return managed;
}

/* A deleter that counts its calls in the manager, an int. */
static inline void count_deletion(struct DLManagedTensorVersioned *self)
{
	++*(int *)self->manager;
}

#endif
