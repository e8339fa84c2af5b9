/* SPDX-License-Identifier: MIT */
/* Running an iterator on a GPU. These mirror cpu/cpu.h, and only queue the work. */
#ifndef LT_COMPUTE_GPU_GPU_H
#define LT_COMPUTE_GPU_GPU_H

#include "base/error.h"
#include "compute/gpu/launch.h"
#include "device/device.h"

/*
 * Loads every kernel, once. That can wait for the whole GPU, so call it before queueing any work
 * that will need one. Fails with -ENOTSUP, and the reason, if this build or this GPU has none.
 */
int lt_gpu_ready(struct lt_gpu *gpu, struct lt_error *err);

/* As lt_gpu_ready(), for work that can do without kernels: only a lack of memory fails. */
static inline int lt_gpu_preload(struct lt_gpu *gpu, struct lt_error *err)
{
	struct lt_error why;
	int ret = lt_gpu_ready(gpu, &why);

	return ret && ret != -ENOTSUP ? lt_fail(err, ret, "%s", why.message) : 0;
}

/* @l has all but its threads set. */
int lt_gpu_launch(struct lt_queue queue, enum lt_kernel kernel, struct lt_launch *l,
		  uint64_t threads, struct lt_error *err);

/* Whether each of an operand's rows, which run along dimension @along, is aligned to @bytes. */
bool lt_gpu_rows_aligned(const struct lt_iter *it, unsigned int operand, uint32_t along,
			 uint64_t bytes);

/* The map of LT_OP_COPY within one dtype. */
int lt_gpu_copy(struct lt_queue queue, const struct lt_iter *it, struct lt_error *err);
/*
 * A copy in aligned units, whose source's index along the last dimension is looked up in operand 2,
 * of I64. An index that is not below @rows gives zeros.
 */
int lt_gpu_gather(struct lt_queue queue, const struct lt_iter *it, uint64_t rows,
		  struct lt_error *err);
int lt_gpu_map(struct lt_queue queue, const struct lt_iter *it, enum lt_op op, enum lt_dtype work,
	       struct lt_error *err);
/* A cast that keeps to @range. @fault is on the GPU, or NULL if the range saturates. */
int lt_gpu_cast_checked(struct lt_queue queue, const struct lt_iter *it,
			const struct lt_cast_range *range, struct lt_cast_fault *fault,
			struct lt_error *err);
/* Operand 1 times operand 2, plus operand 3. Each step rounds to @work, which is F32 or F64. */
int lt_gpu_affine(struct lt_queue queue, const struct lt_iter *it, enum lt_dtype work,
		  struct lt_error *err);
int lt_gpu_series(struct lt_queue queue, const struct lt_iter *it, const struct lt_series *series,
		  struct lt_error *err);
uint64_t lt_gpu_fold_parts(const struct lt_iter *it, const struct lt_fold *fold);
int lt_gpu_fold(struct lt_queue queue, const struct lt_iter *it, const struct lt_fold *fold,
		uint64_t parts, struct lt_error *err);

/* Copies to pageable memory, and waits for the stream. */
int lt_gpu_read(struct lt_queue queue, void *to, const void *from, size_t size,
		struct lt_error *err);

#endif
