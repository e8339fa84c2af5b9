/* SPDX-License-Identifier: MIT */
/* The device table: memory on every device, and the queue of a GPU. */
#ifndef LT_DEVICE_DEVICE_H
#define LT_DEVICE_DEVICE_H

#include <lazytensor/device.h>
#include <lazytensor/dtype.h>

enum lt_copy_kind {
	LT_COPY_TO_GPU,
	LT_COPY_FROM_GPU,
	LT_COPY_WITHIN_GPU,
};

struct lt_gpu;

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
	int (*alloc)(struct lt_gpu *gpu, void **out, size_t size, struct lt_error *err);
	void (*free)(struct lt_gpu *gpu, void *ptr);
	/* Makes host memory fit for asynchronous copies, with every GPU. */
	int (*pin)(struct lt_gpu *gpu, void *ptr, size_t size, struct lt_error *err);
	void (*unpin)(struct lt_gpu *gpu, void *ptr);

	int (*stream_new)(struct lt_gpu *gpu, void **out, struct lt_error *err);
	void (*stream_free)(struct lt_gpu *gpu, void *stream);
	int (*stream_sync)(struct lt_gpu *gpu, void *stream, struct lt_error *err);
	int (*stream_wait)(struct lt_gpu *gpu, void *stream, void *event, struct lt_error *err);
	int (*copy)(struct lt_gpu *gpu, void *stream, enum lt_copy_kind kind, void *to,
		    const void *from, size_t size, struct lt_error *err);

	int (*event_new)(struct lt_gpu *gpu, void **out, struct lt_error *err);
	void (*event_free)(struct lt_gpu *gpu, void *event);
	int (*event_record)(struct lt_gpu *gpu, void *event, void *stream, struct lt_error *err);
	int (*event_sync)(struct lt_gpu *gpu, void *event, struct lt_error *err);
	bool (*event_done)(struct lt_gpu *gpu, void *event);

	/* Loads the process's one @image of kernels, once. The calls below need that to succeed. */
	int (*load)(struct lt_gpu *gpu, const void *image, struct lt_error *err);
	int (*launch)(struct lt_gpu *gpu, void *stream, const char *kernel, uint64_t threads,
		      const void *argument, struct lt_error *err);
	/* Memory for work on one stream. Neither call waits. */
	int (*scratch_new)(struct lt_gpu *gpu, void *stream, void **out, size_t size,
			   struct lt_error *err);
	void (*scratch_free)(struct lt_gpu *gpu, void *stream, void *ptr);

	int (*gemm)(struct lt_gpu *gpu, void *stream, const struct lt_gemm *gemm,
		    struct lt_error *err);
};

/* The threads of a launch come in blocks of this many. */
#define LT_GPU_BLOCK 256

/* Lives as long as the process. */
struct lt_gpu {
	const struct lt_gpu_ops *ops;
	int index;
};

int lt_device_check(struct lt_device device, struct lt_error *err);

/* The GPU behind a CUDA or pinned device, made ready for use. */
int lt_device_gpu(struct lt_gpu **out, struct lt_device device, struct lt_error *err);

/* Host memory comes from lt_pages_map(). @size is not 0. */
int lt_device_alloc(void **out, struct lt_device device, size_t size, struct lt_error *err);
void lt_device_free(struct lt_device device, void *ptr, size_t size);

static inline bool lt_device_is_host(struct lt_device device)
{
	return device.type != LT_DEVICE_CUDA;
}

/* Makes what is queued on @stream from now on wait for what is on @first now. Does not block. */
int lt_gpu_order(struct lt_gpu *gpu, void *first, void *stream, struct lt_error *err);

/* From cuda/cuda.c, or from cuda/absent.c in a build without CUDA. */
int lt_cuda_open(struct lt_gpu **out, int index, struct lt_error *err);

#endif
