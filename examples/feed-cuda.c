// SPDX-License-Identifier: MIT
/*
 * Feeds an epoch of shuffled token windows to a CUDA stream of the program's own.
 *
 *   cc feed-cuda.c -I/usr/local/cuda/include $(pkg-config --cflags --libs lazytensor) -o feed-cuda
 *   ./feed-cuda 'fineweb/train_*.bin'
 */
#include <cuda.h>
#include <dlfcn.h>
#include <lazytensor/lazytensor.h>
#include <stdio.h>
#include <stdlib.h>

#define BATCH 16
#define CONTEXT 1024

/* So that this builds with no driver installed. With -lcuda, call the functions directly. */
#define NAME(call) #call
#define CU(call, ...) \
	check_cuda(((__typeof__(call) *)dlsym(driver, NAME(call)))(__VA_ARGS__), #call)

static struct lt_error err;
static void *driver;

/* These belong to the stream until it has been waited for. */
static int64_t echo[BATCH * (CONTEXT + 1)], sum;

static void check(int ret)
{
	if (ret < 0) {
		fprintf(stderr, "%s\n", err.message);
		exit(1);
	}
}

static void check_cuda(CUresult result, const char *call)
{
	if (result != CUDA_SUCCESS) {
		fprintf(stderr, "%s: CUDA error %u\n", call, result);
		exit(1);
	}
}

static void add_up(void *unused)
{
	for (size_t i = 0; i < sizeof(echo) / sizeof(*echo); i++)
		sum += echo[i];
}

/* A trainer would launch its kernels here. This step needs no compiler: it reads back, and adds. */
static void queue_step(const struct lt_tensor *tokens, CUstream stream)
{
	void *address;

	check(lt_tensor_data(&address, tokens, &err));
	CU(cuMemcpyDtoHAsync, echo, (CUdeviceptr)address, sizeof(echo), stream);
	CU(cuLaunchHostFunc, stream, add_up, NULL);
}

static struct lt_loader *open_loader(const char *pattern, struct lt_device gpu, CUstream stream)
{
	/* A window has the inputs, and one more token, since the targets are the same shifted. */
	struct lt_field field = { .size = sizeof(field),
				  .name = "tokens",
				  .window = CONTEXT + 1,
				  .stride = CONTEXT,
				  .dtype = LT_I64 };
	struct lt_loader_opts opts = { .size = sizeof(opts),
				       .batch_size = BATCH,
				       .order = LT_ORDER_SHUFFLE,
				       .tail = LT_TAIL_DROP,
				       .device = gpu,
				       .stream = stream };
	struct lt_dataset *dataset;
	struct lt_tensor **shards;
	struct lt_loader *loader;

	check(lt_tensors_open(&shards, &field.count, &pattern, 1, NULL, NULL, &err));
	field.shards = shards;
	check(lt_dataset_new(&dataset, &field, 1, NULL, &err));
	check(lt_loader_new(&loader, dataset, &opts, &err));
	lt_tensors_free(shards, field.count);
	lt_dataset_unref(dataset);
	return loader;
}

int main(int argc, char **argv)
{
	struct lt_loader_status status = { .size = sizeof(status) };
	struct lt_device gpu = { LT_DEVICE_CUDA, 0 };
	struct lt_loader *loader;
	struct lt_batch *batch;
	CUcontext context;
	CUdevice device;
	CUstream stream;
	int ret;

	if (argc != 2) {
		fprintf(stderr, "usage: feed-cuda PATH|PATTERN\n");
		return 2;
	}
	check(lt_device_init(gpu, &err)); /* says why, if there is no driver or no GPU */
	driver = dlopen("libcuda.so.1", RTLD_NOW);

	/* The library works in the primary context, as the CUDA runtime does. */
	CU(cuDeviceGet, &device, gpu.index);
	CU(cuDevicePrimaryCtxRetain, &context, device);
	CU(cuCtxPushCurrent, context);
	CU(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
	CU(cuMemHostRegister, echo, sizeof(echo), CU_MEMHOSTREGISTER_PORTABLE);

	loader = open_loader(argv[1], gpu, stream);
	while ((ret = lt_loader_next(loader, LT_FOREVER, &batch, &err)) > 0) {
		queue_step(lt_batch_tensor(batch, "tokens"), stream);
		/* This does not wait: its memory is reused only after the step has run. */
		lt_batch_free(batch);
	}
	check(ret);
	CU(cuStreamSynchronize, stream);

	check(lt_loader_query(&status, loader, &err));
	printf("%ju batches, token sum %jd\n", (uintmax_t)status.batches, (intmax_t)sum);
	printf("%ju waits: %.1f ms for storage, %.1f ms for gathering, %.1f ms for the GPU\n",
	       (uintmax_t)status.waits, (double)status.wait_read_ns / 1e6,
	       (double)status.wait_gather_ns / 1e6, (double)status.wait_gpu_ns / 1e6);

	lt_loader_free(loader); /* before its stream goes */
	CU(cuMemHostUnregister, echo);
	CU(cuStreamDestroy, stream);
	return 0;
}
