/* SPDX-License-Identifier: MIT */
/* Asynchronous loads into host, pinned or GPU memory. */
#ifndef LAZYTENSOR_LOAD_H
#define LAZYTENSOR_LOAD_H

#include <lazytensor/context.h>
#include <lazytensor/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

struct lt_load;

struct lt_load_item {
	struct lt_tensor *source; /* any view, lazy or resident */
	struct lt_tensor *dest; /* any writable view of the same shape, or NULL to allocate one */
	/*
	 * The dtype to cast to. If it is zero, a float or quantised source is cast to the dtype of
	 * a float dest.
	 */
	enum lt_dtype dtype;
	struct lt_device device; /* where to allocate a dest; zero means the options' device */
	uint32_t reserved; /* 0 */
};

enum {
	LT_LOAD_KEEP_CACHED = 1 << 0, /* read cold bytes through the page cache, not around it */
	LT_LOAD_NO_VERIFY = 1 << 1, /* skip checksum files and ZIP's CRCs */
	/*
	 * Report a GPU tensor as soon as its copy is queued, and make the caller's stream wait for
	 * that copy.
	 */
	LT_LOAD_STREAM_ORDERED = 1 << 2,
	/*
	 * Start reading while alloc is still making later destinations. If lt_load_start() then
	 * fails, it may have written to the earlier ones.
	 */
	LT_LOAD_OVERLAP_ALLOC = 1 << 8,
	/* A cast clamps a value that does not fit its dtype's range. By default that is -ERANGE. */
	LT_LOAD_SATURATE = 1 << 5,
	/*
	 * Give a copy-on-write view of the file, and not a copy, for each host result that needs no
	 * cast or decoding.
	 */
	LT_LOAD_MAP = 1 << 14,
	LT_LOAD_PIN = 1 << 15, /* with LT_LOAD_MAP, lock those views' pages as they arrive */
	LT_LOAD_NO_TIES = 1 << 17, /* items with the same source get results of their own */
};

/**
 * Allocate the destination of item @p index, with @p dtype and the shape of @p source. Return 0 or
 * -errno.
 */
typedef int lt_alloc_fn(struct lt_tensor **out, size_t index, const struct lt_tensor *source,
			enum lt_dtype dtype, void *arg);

struct lt_progress {
	size_t size;
	uint64_t tensors_done, tensors_total;
	uint64_t bytes_done, bytes_total; /* of the results */
	uint64_t bytes_read; /* from files and buffers, padding included */
	uint64_t bytes_direct; /* the part of that which went around the page cache */
};

/**
 * Reports the progress of a blocking call. Return 0 to go on, or anything else to stop that call
 * with -ECANCELED.
 */
typedef int lt_progress_fn(const struct lt_progress *progress, void *arg);

struct lt_load_opts {
	size_t size;
	struct lt_context *context; /* default: that of the first source from a file */
	struct lt_device device; /* where the library allocates */
	void *stream; /* the CUstream that the caller's GPU or pinned memory is used on */
	lt_alloc_fn *alloc; /* allocates the destinations instead; called within lt_load_start() */
	void *alloc_arg;
	uint64_t flags; /* LT_LOAD_* */
	/*
	 * The dtype to cast floats to, for items that have no dest or dtype; see
	 * lt_tensor_dtype_as().
	 */
	enum lt_dtype dtype;
	uint32_t reserved; /* 0 */
	void *const *streams; /* in place of stream, with several GPUs: streams[n] is for cuda:n */
	size_t stream_count;
	/* Pause while this many bytes of results wait for lt_load_next(); 0 for no limit. */
	uint64_t max_pending;
	lt_progress_fn *progress; /* can stop lt_tensor_load(); runs on the calling thread */
	void *progress_arg;
};

/**
 * Start loading, roughly in the order given, and return at once. The load holds references to the
 * items' tensors. All its calls but lt_load_free() are safe from any thread.
 * @return 0, -EINVAL or -ENOTSUP for an item that cannot be loaded as it asks, -ENODEV, -ENOMEM,
 * -EIO from the GPU, or the allocator's error.
 */
int lt_load_start(struct lt_load **out, const struct lt_load_item *items, size_t count,
		  const struct lt_load_opts *opts, struct lt_error *err);

/**
 * Take the next finished item. The caller owns *@p tensor. @p index and @p tensor may be NULL.
 * @return 1; 0 once every item has been reported; -EAGAIN on timeout; or why item *@p index failed,
 * after which the others can still be taken. If there is no item to report, *@p index is SIZE_MAX.
 */
int lt_load_next(struct lt_load *load, int timeout_ms, size_t *index, struct lt_tensor **tensor,
		 struct lt_error *err);

/**
 * Wait until every item has finished. The results stay for lt_load_next().
 * @return 0, -EAGAIN on timeout, -EINVAL if the load has a max_pending, or the first failure.
 */
int lt_load_wait(struct lt_load *load, int timeout_ms, struct lt_error *err);

/**
 * A descriptor, owned by the load, that polls readable while lt_load_next() would not wait;
 * or a negative errno value.
 */
int lt_load_fd(struct lt_load *load, struct lt_error *err);

/** Fill in @p progress, whose size the caller has set. @return 0, -EINVAL or -ECHILD. */
int lt_load_progress(struct lt_progress *progress, struct lt_load *load, struct lt_error *err);

/** Cancel a load, and return at once. Items that need further reads will fail with -ECANCELED. */
void lt_load_cancel(struct lt_load *load);

/** Cancel, wait until nothing is reading or copying, and drop the tensors that were not taken. */
void lt_load_free(struct lt_load *load);

/**
 * Load one tensor, and wait for it. If opts->dtype is set, the tensor is cast to that, even if it
 * holds integers. The caller owns the result.
 */
int lt_tensor_load(struct lt_tensor **out, struct lt_tensor *source,
		   const struct lt_load_opts *opts, struct lt_error *err);

#ifdef __cplusplus
}
#endif

#endif
