// SPDX-License-Identifier: MIT
/* Choosing the kernel for a fold, and how many threads share each output. */
#include "base/util.h"
#include "compute/gpu/gpu.h"
#include "tensor/dtype.h"

/* Enough threads to keep the largest GPU's memory busy, and the least that one should fold. */
#define THREADS_WANTED (256 * KiB)
#define FOLD_MIN 64
#define WARP 32

/*
 * A thread that sums packs has 128 bytes in flight, so fewer will do, and it can finish this many
 * elements alone. There are at most its square of parts, so a whole sum takes three launches.
 */
#define SUM_ALONE ((uint64_t)256)
#define SUM_THREADS_WANTED (SUM_ALONE * SUM_ALONE)

struct choice {
	enum lt_kernel kernel;
	bool in_packs;
	uint64_t width; /* the outputs of a thread */
};

static struct choice choose_sum(const struct lt_iter *it)
{
	enum lt_dtype dtype = it->operands[1].dtype;
	uint64_t width = LT_PACK_BYTES / lt_size_in_pack(dtype);
	bool rows = it->dims[0].stride[1] == 1;
	bool columns = it->dims[0].stride[1] && it->dims[1].stride[1] == 1 &&
		       !(it->dims[1].size % width) && lt_gpu_rows_aligned(it, 1, 1, LT_PACK_BYTES);

	if (it->dims[0].size < FOLD_MIN)
		return (struct choice){ LT_KERNEL_sum, false, 1 };
#define X(name, way, outputs)            \
	if ((way) && dtype == LT_##name) \
		return (struct choice){ LT_KERNEL_sum_##way##_##name, true, (outputs) };
	LT_SUMMED_ROWS(X, rows, 1)
	LT_COMMON_FLOATS(X, columns, width)
#undef X
	return (struct choice){ LT_KERNEL_sum, false, 1 };
}

static struct choice choose(const struct lt_iter *it, const struct lt_fold *fold)
{
	enum lt_dtype dtype = it->operands[1].dtype;

	if (fold->kind == LT_FOLD_SUM && fold->total == LT_F64 && fold->reduced == 1 &&
	    (lt_dtype_is_common_float(dtype) || dtype == LT_F64))
		return choose_sum(it);
	return (struct choice){ LT_KERNEL_fold, false, 1 };
}

static bool folds_across(const struct lt_iter *it, const struct lt_fold *fold)
{
	return it->dims[0].stride[1] < it->dims[fold->reduced].stride[1];
}

uint64_t lt_gpu_fold_parts(const struct lt_iter *it, const struct lt_fold *fold)
{
	struct choice choice = choose(it, fold);
	uint64_t count = lt_iter_count(it, 0, fold->reduced);
	uint64_t parts = (choice.in_packs ? SUM_THREADS_WANTED : THREADS_WANTED) /
			 (lt_iter_count(it, fold->reduced, it->rank) / choice.width);

	/* A warp reads fastest when its threads read neighbours. */
	if (folds_across(it, fold))
		parts = lt_max(lt_round_down(parts, WARP), WARP);
	if (choice.in_packs && count <= SUM_THREADS_WANTED)
		parts = lt_min(parts, count <= SUM_ALONE ? 1 : SUM_ALONE);
	return lt_max(lt_min(parts, count / FOLD_MIN), 1);
}

int lt_gpu_fold(struct lt_queue q, const struct lt_iter *it, const struct lt_fold *fold,
		uint64_t parts, struct lt_error *err)
{
	struct choice choice = choose(it, fold);
	struct lt_launch l = {
		.count = lt_iter_count(it, 0, fold->reduced),
		.group = parts,
		.across = folds_across(it, fold),
		.fold = *fold,
	};
	struct lt_dim *outputs = &l.it.dims[fold->reduced];

	lt_iter_copy(&l.it, it);
	outputs->size /= choice.width;
	for (unsigned int k = 0; k < LT_OPERANDS; k++)
		outputs->stride[k] *= choice.width;
	return lt_gpu_launch(q, choice.kernel, &l,
			     parts * lt_iter_count(&l.it, fold->reduced, it->rank), err);
}
