// SPDX-License-Identifier: MIT
/* Choosing and launching a GPU's kernels. */
#include "compute/gpu/gpu.h"

#include "base/error.h"
#include "base/util.h"
#include "tensor/dtype.h"

/* Enough threads to keep the largest GPU's memory busy, and the least that one should fold. */
#define THREADS_WANTED (256 * KiB)
#define FOLD_MIN 64
#define WARP 32

#ifdef HAVE_NVCC
__asm__(".pushsection .rodata\n"
	".balign 64\n"
	"lt_kernel_image:\n"
	".incbin \"lib/compute/gpu/kernels.fatbin\"\n"
	".popsection");
extern const char lt_kernel_image[] __attribute__((visibility("hidden")));
#endif

int lt_gpu_ready(struct lt_gpu *gpu, struct lt_error *err)
{
#ifdef HAVE_NVCC
#define NAME(name) "lt_" #name,
	static const char *const names[] = { LT_KERNELS(NAME) NULL };

	_Static_assert(ARRAY_SIZE(names) <= LT_GPU_KERNELS_MAX, "too many kernels");
	return gpu->ops->load(gpu, lt_kernel_image, names, err);
#else
	return lt_fail(err, -ENOTSUP,
		       "this liblazytensor was built without nvcc, and so has no GPU kernels");
#endif
}

int lt_gpu_launch(struct lt_queue q, enum lt_kernel kernel, struct lt_launch *l, uint64_t threads,
		  struct lt_error *err)
{
	int ret = lt_gpu_ready(q.gpu, err);

	/* A misaligned access would kill the context, and the caller's work with it. */
	for (const struct lt_operand *o = l->it.operands; !ret && o < l->it.operands + LT_OPERANDS;
	     o++)
		if (o->data && (uintptr_t)o->data % lt_dtypes[o->dtype].word)
			ret = lt_fail(err, -EINVAL, "%s data on a GPU must be aligned to %u bytes",
				      lt_dtype_name(o->dtype), lt_dtypes[o->dtype].word);
	l->threads = threads;
	return ret ? ret : q.gpu->ops->launch(q.gpu, q.stream, kernel, threads, l, err);
}

static int launch_groups(struct lt_queue q, enum lt_kernel kernel, struct lt_launch *l,
			 struct lt_error *err)
{
	l->count = lt_iter_count(&l->it, 0, l->it.rank);
	l->group = lt_dtypes[l->it.operands->dtype].block_elems;
	return lt_gpu_launch(q, kernel, l, lt_div_up(l->count, l->group), err);
}

static int copy_units(struct lt_queue q, struct lt_launch *l, struct lt_error *err)
{
	struct lt_iter *it = &l->it;
	const struct lt_operand *to = &it->operands[0], *from = &it->operands[1];

	lt_iter_to_units(it, lt_dtypes[to->dtype].block_bytes, true);
	l->count = lt_iter_count(it, 0, it->rank);
	if (lt_iter_is_run(it, 0) && lt_iter_is_run(it, 1) && !it->operands[2].data)
		return q.gpu->ops->copy(q.gpu, q.stream, LT_COPY_WITHIN_GPU,
					lt_operand_address(to, to->at),
					lt_operand_address(from, from->at),
					lt_dtype_bytes(to->dtype, l->count), err);
	return lt_gpu_launch(q, LT_KERNEL_units, l, lt_div_up(l->count, LT_UNITS_EACH), err);
}

static bool has_packs(enum lt_dtype dtype)
{
	return lt_dtype_is_usual(dtype) || dtype == LT_F8_E4M3 || dtype == LT_F8_E5M2 ||
	       dtype == LT_U8;
}

static bool fits_packs(const struct lt_iter *it)
{
	if (it->dims->size < LT_PACK || (it->rank > 1 && it->dims->size % LT_PACK))
		return false;
	for (unsigned int k = 0; k < LT_OPERANDS; k++) {
		const struct lt_operand *o = &it->operands[k];
		uint64_t bits = o->at;

		if (lt_dtype_is_quantised(o->dtype) && it->dims->stride[k] == 1)
			continue;
		if (o->data && (!has_packs(o->dtype) || it->dims->stride[k] > 1))
			return false;
		for (uint32_t d = 1; d < it->rank; d++)
			bits |= it->dims[d].stride[k];
		if (it->dims->stride[k] && (bits % LT_PACK || (uintptr_t)o->data % 16))
			return false;
	}
	return true;
}

static int dequantise(struct lt_queue q, struct lt_launch *l, struct lt_error *err)
{
	const struct lt_dtype_info *info = &lt_dtypes[l->it.operands[1].dtype];

	l->block_shift = (uint32_t)__builtin_ctz(info->block_elems);
	l->block_bytes = info->block_bytes;
	if (!fits_packs(&l->it))
		return launch_groups(q, LT_KERNEL_quants, l, err);
	return lt_gpu_launch(q, LT_KERNEL_quant_packs, l,
			     lt_iter_count(&l->it, 0, l->it.rank) / LT_PACK, err);
}

static int launch_map(struct lt_queue q, struct lt_launch *l, struct lt_error *err)
{
	struct lt_iter *it = &l->it;
	uint64_t count = lt_iter_count(it, 0, it->rank);
	int ret;

	if (l->work != LT_F32 || !fits_packs(it))
		return launch_groups(q, LT_KERNEL_map, l, err);
	ret = lt_gpu_launch(q, LT_KERNEL_packs, l, count / LT_PACK, err);
	if (ret || !(count % LT_PACK))
		return ret;
	for (unsigned int k = 0; k < LT_OPERANDS; k++)
		it->operands[k].at += lt_round_down(count, LT_PACK) * it->dims->stride[k];
	it->dims->size = count % LT_PACK;
	return launch_groups(q, LT_KERNEL_map, l, err);
}

int lt_gpu_map(struct lt_queue q, const struct lt_iter *it, enum lt_op op, enum lt_dtype work,
	       struct lt_error *err)
{
	struct lt_launch l = { .op = op, .work = op ? work : lt_work_type(it->operands[1].dtype) };

	lt_iter_copy(&l.it, it);
	if (!op && it->operands[0].dtype == it->operands[1].dtype && it->operands[1].data)
		return copy_units(q, &l, err);
	if (lt_dtype_is_quantised(it->operands[1].dtype))
		return dequantise(q, &l, err);
	/* Read as F32, U8 loses nothing. */
	if (!op && it->operands[1].dtype == LT_U8 && lt_dtype_is_float(it->operands->dtype))
		l.work = LT_F32;
	return launch_map(q, &l, err);
}

int lt_gpu_affine(struct lt_queue q, const struct lt_iter *it, enum lt_dtype work,
		  struct lt_error *err)
{
	struct lt_launch l = { .op = LT_OP_ADD, .work = work, .affine = true };

	lt_iter_copy(&l.it, it);
	return launch_map(q, &l, err);
}

int lt_gpu_series(struct lt_queue q, const struct lt_iter *it, const struct lt_series *series,
		  struct lt_error *err)
{
	struct lt_launch l = { .series = *series };

	lt_iter_copy(&l.it, it);
	return launch_groups(q, LT_KERNEL_series, &l, err);
}

static bool folds_across(const struct lt_iter *it, const struct lt_fold *fold)
{
	return it->dims[0].stride[1] < it->dims[fold->reduced].stride[1];
}

uint64_t lt_gpu_fold_parts(const struct lt_iter *it, const struct lt_fold *fold)
{
	uint64_t parts = THREADS_WANTED / lt_iter_count(it, fold->reduced, it->rank);

	/* A warp reads fastest when its threads read neighbours. */
	if (folds_across(it, fold))
		parts = lt_max(lt_round_down(parts, WARP), WARP);
	return lt_max(lt_min(parts, lt_iter_count(it, 0, fold->reduced) / FOLD_MIN), 1);
}

int lt_gpu_fold(struct lt_queue q, const struct lt_iter *it, const struct lt_fold *fold,
		struct lt_error *err)
{
	struct lt_launch l = {
		.count = lt_iter_count(it, 0, fold->reduced),
		.group = lt_gpu_fold_parts(it, fold),
		.across = folds_across(it, fold),
		.fold = *fold,
	};
	bool usual = fold->kind == LT_FOLD_SUM && fold->total == LT_F64 && fold->reduced == 1 &&
		     (lt_dtype_is_usual(it->operands[1].dtype) || it->operands[1].dtype == LT_F64);

	lt_iter_copy(&l.it, it);
	return lt_gpu_launch(q, usual ? LT_KERNEL_sum : LT_KERNEL_fold, &l,
			     l.group * lt_iter_count(it, fold->reduced, it->rank), err);
}

int lt_gpu_read(struct lt_queue q, void *to, const void *from, size_t size, struct lt_error *err)
{
	int ret = q.gpu->ops->copy(q.gpu, q.stream, LT_COPY_FROM_GPU, to, from, size, err);

	return ret ? ret : q.gpu->ops->stream_sync(q.gpu, q.stream, err);
}
