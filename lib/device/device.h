/* SPDX-License-Identifier: MIT */
/* The device table: memory on every device, and the queue of a GPU. */
#ifndef LT_DEVICE_DEVICE_H
#define LT_DEVICE_DEVICE_H

#include <lazytensor/device.h>
#include <lazytensor/dtype.h>
#include <lazytensor/stream.h>

#include "base/fork.h"

#define LT_GPUS_MAX 64
#define LT_GPU_KERNELS_MAX 64

enum lt_copy_kind {
	LT_COPY_TO_GPU,
	LT_COPY_FROM_GPU,
	LT_COPY_WITHIN_GPU,
};

/* Where GPU work is queued. A CUDA stream's handle does not say which GPU it belongs to. */
struct lt_queue {
	struct lt_gpu *gpu;
	void *stream;
};

/* What another process needs to reach an address on a GPU. */
struct lt_ipc {
	char bus[32]; /* the GPU's place on PCI, as each process numbers them its own way */
	char handle[64]; /* of the whole allocation */
	uint64_t offset;
};

/* C = alpha A B + beta C, @batch times. All are row-major; pitches and steps are in elements. */
struct lt_gemm {
	enum lt_dtype dtype;
	int m, n, k, batch;
	double alpha, beta;
	bool tf32;
	struct lt_matrix {
		char *data;
		bool transposed; /* never C */
		int pitch;
		uint64_t step; /* to the next of the batch */
	} a, b, c;
};

/* All are safe from any thread. Streams and events are the back end's native handles. */
struct lt_gpu_ops {
	int (*describe)(struct lt_gpu *gpu, struct lt_device_info *info, struct lt_error *err);

	int (*alloc)(struct lt_gpu *gpu, void **out, size_t size, struct lt_error *err);
	void (*free)(struct lt_gpu *gpu, void *ptr);
	/* How many bytes of its allocation there are from @ptr on; 0 if that is not known. */
	size_t (*extent)(struct lt_gpu *gpu, const void *ptr);
	/* Makes host memory fit for asynchronous copies, with every GPU. */
	int (*pin)(struct lt_gpu *gpu, void *ptr, size_t size, bool read_only,
		   struct lt_error *err);
	void (*unpin)(struct lt_gpu *gpu, void *ptr);

	/* With no @ptr, names only the GPU. */
	int (*ipc_export)(struct lt_gpu *gpu, struct lt_ipc *out, void *ptr, struct lt_error *err);
	int (*ipc_open)(struct lt_gpu *gpu, void **base, size_t *size, const struct lt_ipc *ipc,
			struct lt_error *err);
	void (*ipc_close)(struct lt_gpu *gpu, void *base);

	int (*stream_new)(struct lt_gpu *gpu, void **out, int priority, struct lt_error *err);
	void (*stream_free)(struct lt_gpu *gpu, void *stream);
	int (*stream_sync)(struct lt_gpu *gpu, void *stream, struct lt_error *err);
	/* The polls fail with -EAGAIN while there is work left. */
	int (*stream_poll)(struct lt_gpu *gpu, void *stream, struct lt_error *err);
	/* The event may be another GPU's. */
	int (*stream_wait)(struct lt_gpu *gpu, void *stream, void *event, struct lt_error *err);
	int (*stream_call)(struct lt_gpu *gpu, void *stream, lt_host_fn *fn, void *arg,
			   struct lt_error *err);
	int (*copy)(struct lt_gpu *gpu, void *stream, enum lt_copy_kind kind, void *to,
		    const void *from, size_t size, struct lt_error *err);
	int (*copy_from_peer)(struct lt_gpu *gpu, void *stream, void *to, struct lt_gpu *peer,
			      const void *from, size_t size, struct lt_error *err);

	int (*event_new)(struct lt_gpu *gpu, void **out, bool timed, struct lt_error *err);
	void (*event_free)(struct lt_gpu *gpu, void *event);
	int (*event_record)(struct lt_gpu *gpu, void *event, void *stream, struct lt_error *err);
	/* For the work now on all of the GPU's streams. An old driver cannot, and has to wait. */
	bool (*event_record_all)(struct lt_gpu *gpu, void *event);
	void (*sync_all)(struct lt_gpu *gpu);
	int (*event_sync)(struct lt_gpu *gpu, void *event, struct lt_error *err);
	int (*event_poll)(struct lt_gpu *gpu, void *event, struct lt_error *err);
	int (*event_elapsed)(struct lt_gpu *gpu, double *seconds, void *from, void *to,
			     struct lt_error *err);

	/* Loads the process's one @image, once, with all the kernels in @names, which NULL ends. */
	int (*load)(struct lt_gpu *gpu, const void *image, const char *const *names,
		    struct lt_error *err);
	/* After that has succeeded. @kernel is a place in its names. */
	int (*launch)(struct lt_gpu *gpu, void *stream, unsigned int kernel, uint64_t threads,
		      const void *argument, struct lt_error *err);

	int (*gemm)(struct lt_gpu *gpu, void *stream, const struct lt_gemm *gemm,
		    struct lt_error *err);

	/* Around calls of another library, which expects the GPU to be the thread's current one. */
	int (*enter)(struct lt_gpu *gpu, unsigned int *saved, struct lt_error *err);
	void (*leave)(struct lt_gpu *gpu, unsigned int saved);
};

/* The threads of a launch come in blocks of this many. */
#define LT_GPU_BLOCK 256

/* Lives as long as the process. */
struct lt_gpu {
	const struct lt_gpu_ops *ops;
	int index;
	unsigned int generation;
};

/* False in a forked child, where the driver must not be called. */
static inline bool lt_gpu_is_ours(const struct lt_gpu *gpu)
{
	return gpu->generation == lt_generation();
}

/* Numbers the devices that can be made ready. */
#define LT_DEVICE_SLOTS (3 * (size_t)LT_GPUS_MAX)

static inline size_t lt_device_slot(struct lt_device device)
{
	return (size_t)device.type * LT_GPUS_MAX + (size_t)device.index;
}

/* "cpu", "cuda" or "pinned". */
const char *lt_device_name(struct lt_device device);

int lt_device_check(struct lt_device device, struct lt_error *err);

/* The GPU behind a CUDA or pinned device, made ready for use. */
int lt_device_gpu(struct lt_gpu **out, struct lt_device device, struct lt_error *err);
/* As lt_device_gpu(), but only a CUDA device will do. */
int lt_device_need_gpu(struct lt_gpu **out, struct lt_device device, struct lt_error *err);

/* Host memory comes from lt_pages_map(). @size is not 0. */
int lt_device_alloc(void **out, struct lt_device device, size_t size, struct lt_error *err);
void lt_device_free(void *ptr, size_t size, struct lt_device device, void *unused);

static inline bool lt_device_is_host(struct lt_device device)
{
	return device.type != LT_DEVICE_CUDA;
}

/* Refuses CU_STREAM_PER_THREAD, for a stream that is kept, and so used from other threads. */
int lt_stream_check(const void *stream, struct lt_error *err);

/* Makes what is queued on @then from now on wait for what is on @first now. Does not block. */
int lt_queue_order(struct lt_queue first, struct lt_queue then, struct lt_error *err);
/* As lt_queue_order(), with the caller's @event, which is of @first's GPU. */
int lt_queue_order_by(void *event, struct lt_queue first, struct lt_queue then,
		      struct lt_error *err);

/* From cuda/cuda.c, or from cuda/absent.c in a build without CUDA. */
int lt_cuda_open(struct lt_gpu **out, int index, struct lt_error *err);
/* These return a count or an index, or -ENODEV. */
int lt_cuda_count(struct lt_error *err);
int lt_cuda_find(const char *bus, struct lt_error *err);
/* Whether anything in the process has started a GPU that the count includes. */
bool lt_cuda_is_active(int index);

#endif
