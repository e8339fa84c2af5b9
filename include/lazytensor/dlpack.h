/* SPDX-License-Identifier: MIT */
/* Lending tensors to other libraries, and borrowing theirs, through DLPack. Nothing is copied. */
#ifndef LAZYTENSOR_DLPACK_H
#define LAZYTENSOR_DLPACK_H

#include <lazytensor/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

/* DLPack's own header completes these. It may come before this one, after it, or not at all. */
struct DLManagedTensorVersioned;
struct DLManagedTensor;

enum {
	LT_DLPACK_COPIED = 1 << 0, /* tell the consumer that nobody else has this memory */
	LT_DLPACK_AS_CPU = 1 << 1, /* present pinned memory as ordinary host memory */
};

struct lt_dlpack_opts {
	size_t size;
	void *stream; /* the CUstream that a GPU or pinned tensor was written on */
	void *consumer_stream; /* is made to wait for that one, unless they are the same */
	uint64_t flags; /* LT_DLPACK_* */
};

/**
 * Lend a resident tensor. The result keeps it alive until its deleter is called, on any thread.
 * A read-only mapping is lent copy-on-write.
 * @return 0, -ENODATA if it is lazy, -ENOTSUP if DLPack has no such dtype or the data is not
 * aligned, -EINVAL, -ENOMEM, or an error from mapping or from the GPU.
 */
int lt_dlpack_export(struct DLManagedTensorVersioned **out, struct lt_tensor *tensor,
		     const struct lt_dlpack_opts *opts, struct lt_error *err);
/**
 * As lt_dlpack_export(), in the form from before DLPack 1.0. That has no read-only flag, so
 * read-only memory other than a mapping is refused with -ENOTSUP.
 */
int lt_dlpack_export_legacy(struct DLManagedTensor **out, struct lt_tensor *tensor,
			    const struct lt_dlpack_opts *opts, struct lt_error *err);

/**
 * View another library's tensor. The caller owns the result, whose last view calls the deleter.
 * If this fails, @p managed is still the caller's.
 * @return 0, -ENOTSUP for a version, device, dtype or negative stride, -EINVAL or -ENOMEM.
 */
int lt_dlpack_import(struct lt_tensor **out, struct DLManagedTensorVersioned *managed,
		     struct lt_error *err);
/** As lt_dlpack_import(), from the form before DLPack 1.0. The result is writable. */
int lt_dlpack_import_legacy(struct lt_tensor **out, struct DLManagedTensor *managed,
			    struct lt_error *err);

#ifdef __cplusplus
}
#endif

#endif
