// SPDX-License-Identifier: MIT
/* Loading and launching a GPU's kernels. */
#include "compute/gpu/gpu.h"

#include "base/error.h"
#include "base/util.h"
#include "tensor/dtype.h"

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

bool lt_gpu_rows_aligned(const struct lt_iter *it, unsigned int operand, uint32_t along,
			 uint64_t bytes)
{
	const struct lt_operand *o = &it->operands[operand];
	uint64_t steps = 0;

	for (uint32_t d = 0; d < it->rank; d++)
		if (d != along && it->dims[d].size > 1)
			steps |= it->dims[d].stride[operand];
	return !(((uintptr_t)lt_operand_address(o, o->at) | lt_dtype_bytes(o->dtype, steps)) %
		 bytes);
}

int lt_gpu_read(struct lt_queue q, void *to, const void *from, size_t size, struct lt_error *err)
{
	int ret = q.gpu->ops->copy(q.gpu, q.stream, LT_COPY_FROM_GPU, to, from, size, err);

	return ret ? ret : q.gpu->ops->stream_sync(q.gpu, q.stream, err);
}
