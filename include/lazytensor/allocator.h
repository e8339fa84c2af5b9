/* SPDX-License-Identifier: MIT */
/* A context's caching allocators of GPU and pinned memory, and workspaces. */
#ifndef LAZYTENSOR_ALLOCATOR_H
#define LAZYTENSOR_ALLOCATOR_H

#include <lazytensor/context.h>
#include <lazytensor/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

struct lt_workspace;

/** Set *@p out to memory that any stream can use at once. Return 0 or -errno. On any thread. */
typedef int lt_allocator_get_fn(void **out, size_t nbytes, struct lt_device device, void *arg);
/** Take back memory from an lt_allocator_get_fn. All work known to use it is done by then. */
typedef void lt_allocator_put_fn(void *data, size_t nbytes, struct lt_device device, void *arg);

enum {
	LT_ALLOCATOR_NO_CACHE = 1 << 0, /* freeing waits for the fences, and gives memory back */
};

struct lt_allocator_opts {
	size_t size;
	uint64_t limit_bytes; /* of what is in use and cached together; default none */
	double limit_fraction; /* the same limit, as a share of the device's memory */
	uint64_t cache_bytes; /* of free memory to keep; default 512 MiB */
	lt_allocator_get_fn *get; /* both or neither, in the driver's place */
	lt_allocator_put_fn *put;
	void *arg;
	uint64_t flags; /* LT_ALLOCATOR_* */
};

struct lt_allocator_stats {
	size_t size;
	uint64_t used_bytes, cached_bytes;
	uint64_t peak_bytes; /* of both together */
	uint64_t limit_bytes; /* 0 for none */
	uint64_t allocations, reuses; /* the second counts those that the cache served */
};

/*
 * These take a CUDA or pinned device, and are safe from any thread. They return 0, -EINVAL,
 * -ENODEV, -ENOMEM or -EIO.
 */

/** Replace all the settings, and trim. Memory in use goes back to where it came from. */
int lt_allocator_configure(struct lt_context *ctx, struct lt_device device,
			   const struct lt_allocator_opts *opts, struct lt_error *err);
/** Give back all that is cached, waiting for work that still uses it. */
int lt_allocator_trim(struct lt_context *ctx, struct lt_device device, struct lt_error *err);
/** Fill in @p stats for the allocator of @p device. The caller has set its size. */
int lt_allocator_query(struct lt_allocator_stats *stats, struct lt_context *ctx,
		       struct lt_device device, struct lt_error *err);

/** Where tensors are to be, and what uses them. */
struct lt_place_opts {
	size_t size;
	struct lt_context *context; /* whose allocator is used */
	struct lt_device device;
	void *stream; /* must outlive what is made */
};

/**
 * As lt_tensor_new(), in the order of a stream: GPU memory is ready for work queued there from now
 * on, and GPU or pinned memory is kept for work queued there before the tensor is dropped.
 */
int lt_tensor_alloc(struct lt_tensor **out, const struct lt_layout *layout,
		    const struct lt_place_opts *opts, struct lt_error *err);

/** A stack of temporaries, on any device, whose memory is reused. For one thread at a time. */
int lt_workspace_new(struct lt_workspace **out, const struct lt_place_opts *opts,
		     struct lt_error *err);
void lt_workspace_free(struct lt_workspace *workspace);
/** Push a tensor with unspecified contents. It is borrowed until the workspace is unwound. */
int lt_workspace_tensor(struct lt_tensor **out, struct lt_workspace *workspace,
			const struct lt_layout *layout, struct lt_error *err);
/** The current depth of the stack, to give to lt_workspace_unwind() later. */
size_t lt_workspace_mark(const struct lt_workspace *workspace);
/** Drop the tensors pushed since @p mark. One that is still referred to keeps its memory. */
void lt_workspace_unwind(struct lt_workspace *workspace, size_t mark);

#ifdef __cplusplus
}
#endif

#endif
