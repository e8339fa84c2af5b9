/* SPDX-License-Identifier: MIT */
/* Sharing a tensor's bytes: with a GPU, between it and the host, and with other processes. */
#ifndef LAZYTENSOR_SHARE_H
#define LAZYTENSOR_SHARE_H

#include <lazytensor/allocator.h>

#ifdef __cplusplus
extern "C" {
#endif

struct lt_mirror;

/**
 * Register host tensors with CUDA, so that GPUs copy from them with no staging. Each of @p out,
 * which the caller owns, is a pinned tensor over the same bytes; or where the driver refuses, the
 * tensor itself, which loads then stage.
 * @return how many were refused, with the first reason in @p err; or -EINVAL, -ENODATA, -ENODEV or
 * -ENOMEM, and no tensors.
 */
int64_t lt_tensors_register(struct lt_tensor **out, struct lt_tensor *const *tensors, size_t count,
			    struct lt_device device, struct lt_error *err);

enum lt_access {
	LT_ACCESS_READ = 1,
	LT_ACCESS_MODIFY, /* makes the other copy stale */
	LT_ACCESS_OVERWRITE, /* writes all of it, so nothing is copied; the other goes stale */
};

enum {
	LT_MIRROR_HOST = 1 << 0,
	LT_MIRROR_GPU = 1 << 1,
};

/**
 * Keep a contiguous tensor on both the host and the GPU of @p opts. It becomes one of the copies,
 * and the other is allocated on first use. A mirror serves one thread at a time.
 * @return 0, -EINVAL, -ENODATA, -ENODEV or -ENOMEM.
 */
int lt_mirror_new(struct lt_mirror **out, struct lt_tensor *tensor,
		  const struct lt_place_opts *opts, struct lt_error *err);
void lt_mirror_free(struct lt_mirror *mirror);
/** The host's copy, borrowed, once it is current and safe to access so. */
int lt_mirror_host(struct lt_tensor **out, struct lt_mirror *mirror, enum lt_access access,
		   struct lt_error *err);
/** The GPU's copy, borrowed, which is current for work queued on the stream from now on. */
int lt_mirror_gpu(struct lt_tensor **out, struct lt_mirror *mirror, enum lt_access access,
		  struct lt_error *err);
/** The copies that are current: LT_MIRROR_* */
uint64_t lt_mirror_current(const struct lt_mirror *mirror);

enum {
	LT_EXPORT_WRITABLE = 1 << 0,
};

/**
 * Wait for @p stream, and describe a GPU tensor in bytes that another process on this host can
 * import. Free *@p out with free(). Keep the tensor until every importer has dropped its own.
 * @return 0, -EINVAL, -ENOMEM, -ENODEV, or -EIO, as for memory that CUDA cannot share.
 */
int lt_tensor_export(void **out, size_t *nbytes, struct lt_tensor *tensor, void *stream,
		     uint64_t flags, struct lt_error *err);
/**
 * A tensor over the exporter's memory. The caller owns it.
 * @return 0, -EBADMSG, -EINVAL in the exporter itself, -ENODEV, -ENOMEM or -EIO.
 */
int lt_tensor_import(struct lt_tensor **out, const void *data, size_t nbytes, struct lt_error *err);

#ifdef __cplusplus
}
#endif

#endif
