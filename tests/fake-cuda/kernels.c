// SPDX-License-Identifier: MIT
/*
 * The fake driver: modules and launches. It runs the library's own kernel code, thread by thread.
 */
#include <stdlib.h>

#define LT_STRICT_ALIGNMENT
#include "compute/gpu/kernels.h"
#include "state.h"

#define FATBIN_MAGIC 0xba55ed50

struct CUfunc_st {
	const char *name;
	void (*body)(const struct lt_launch *l, uint64_t thread);
};

struct launch {
	CUfunction function;
	struct lt_launch argument;
};

#define BODY(name)                                                          \
	static void name##_body(const struct lt_launch *l, uint64_t thread) \
	{                                                                   \
		lt_kernel_##name(l, thread);                                \
	}
LT_KERNELS(BODY)

#define ROW(name) { "lt_" #name, name##_body },
static struct CUfunc_st functions[] = { LT_KERNELS(ROW) };

CUresult cuModuleLoadData(CUmodule *out, const void *image)
{
	CUcontext context = enter(__func__);

	if (*(const uint32_t *)image != FATBIN_MAGIC)
		misuse("an image that is not a fatbin");
	*out = (CUmodule)context;
	return leave(getenv("FAKE_CUDA_NO_KERNELS") ? CUDA_ERROR_NO_BINARY_FOR_GPU : CUDA_SUCCESS);
}

CUresult cuModuleGetFunction(CUfunction *out, CUmodule module, const char *name)
{
	CUcontext context = enter(__func__);

	if ((CUcontext)module != context)
		misuse("a module that was not loaded in this context");
	for (size_t i = 0; i < sizeof(functions) / sizeof(*functions); i++) {
		if (strcmp(functions[i].name, name) != 0)
			continue;
		/* Lazy loading: this is when a kernel is loaded. */
		if (!(context->kernels_loaded >> i & 1))
			may_wait(context);
		context->kernels_loaded |= (uint64_t)1 << i;
		*out = &functions[i];
		return leave(CUDA_SUCCESS);
	}
	misuse("no kernel is named %s", name);
}

/* Backwards, as a GPU promises no order. */
static void run(void *arg)
{
	struct launch *launch = arg;

	for (uint64_t thread = launch->argument.threads; thread--;)
		launch->function->body(&launch->argument, thread);
}

CUresult cuLaunchKernel(CUfunction function, unsigned int grid_x, unsigned int grid_y,
			unsigned int grid_z, unsigned int block_x, unsigned int block_y,
			unsigned int block_z, unsigned int shared, CUstream stream, void **params,
			void **extra)
{
	struct launch launch = { function, *(struct lt_launch *)params[0] };
	char **pointers[LT_OPERANDS];

	if (!grid_x || block_x > 1024 || (uint64_t)grid_x * block_x < launch.argument.threads)
		misuse("a grid of %u by %u for %ju threads", grid_x, block_x,
		       (uintmax_t)launch.argument.threads);
	for (int k = 0; k < LT_OPERANDS; k++)
		pointers[k] = &launch.argument.it.operands[k].data;
	return fake_queue_work(stream, run, &launch, sizeof(launch), pointers, LT_OPERANDS);
}
