// SPDX-License-Identifier: MIT
/* The CUDA row of the device table. It works in each GPU's primary context, as PyTorch does. */
#include <pthread.h>

#include "base/error.h"
#include "base/util.h"
#include "device/cuda/cublas.h"
#include "device/cuda/driver.h"

#define GPUS_MAX 64
/* Scratch memory that stays with the pool, as giving it back and getting it again is slow. */
#define POOL_KEEPS (128 * MiB)

struct cuda_gpu {
	struct lt_gpu gpu;
	CUcontext context; /* never released: that could destroy the caller's allocations */

	pthread_mutex_t lock; /* guards the rest, until it is set */
	_Atomic(CUmodule) module;
	CUmemoryPool pool;
	struct lt_error no_module;
	void *cublas; /* a handle, which has one stream at a time and so always needs the lock */
};

static struct cuda_gpu *cuda_of(struct lt_gpu *gpu)
{
	return container_of(gpu, struct cuda_gpu, gpu);
}

/* Relaxed mode keeps our calls legal while another thread is capturing a graph. */
static CUresult enter(struct lt_gpu *gpu, CUstreamCaptureMode *mode)
{
	CUresult result = lt_cu.cuCtxPushCurrent(cuda_of(gpu)->context);

	*mode = CU_STREAM_CAPTURE_MODE_RELAXED;
	if (result == CUDA_SUCCESS)
		lt_cu.cuThreadExchangeStreamCaptureMode(mode);
	return result;
}

static void leave(CUstreamCaptureMode *mode)
{
	CUcontext popped;

	lt_cu.cuThreadExchangeStreamCaptureMode(mode);
	lt_cu.cuCtxPopCurrent(&popped);
}

/* One driver call in the GPU's context, which leaves the calling thread as it was. */
#define CALL(gpu, err, call, ...)                         \
	({                                                \
		CUstreamCaptureMode mode;                 \
		CUresult result = enter(gpu, &mode);      \
		if (result == CUDA_SUCCESS) {             \
			result = lt_cu.call(__VA_ARGS__); \
			leave(&mode);                     \
		}                                         \
		lt_cuda_check(result, #call, err);        \
	})

static int cuda_alloc(struct lt_gpu *gpu, void **out, size_t size, struct lt_error *err)
{
	CUdeviceptr ptr = 0;
	int ret = CALL(gpu, err, cuMemAlloc, &ptr, size);

	if (ret)
		return lt_fail_in(err, ret, "cannot allocate %zu bytes on cuda:%d", size,
				  gpu->index);
	*out = (void *)ptr; /* NOLINT(performance-no-int-to-ptr) */
	return 0;
}

static void cuda_free(struct lt_gpu *gpu, void *ptr)
{
	CALL(gpu, NULL, cuMemFree, (CUdeviceptr)ptr);
}

static int cuda_pin(struct lt_gpu *gpu, void *ptr, size_t size, struct lt_error *err)
{
	return CALL(gpu, err, cuMemHostRegister, ptr, size, CU_MEMHOSTREGISTER_PORTABLE);
}

static void cuda_unpin(struct lt_gpu *gpu, void *ptr)
{
	CALL(gpu, NULL, cuMemHostUnregister, ptr);
}

static int cuda_stream_new(struct lt_gpu *gpu, void **out, struct lt_error *err)
{
	return CALL(gpu, err, cuStreamCreate, (CUstream *)out, CU_STREAM_NON_BLOCKING);
}

static void cuda_stream_free(struct lt_gpu *gpu, void *stream)
{
	CALL(gpu, NULL, cuStreamDestroy, stream);
}

static int cuda_stream_sync(struct lt_gpu *gpu, void *stream, struct lt_error *err)
{
	return CALL(gpu, err, cuStreamSynchronize, stream);
}

static int cuda_stream_wait(struct lt_gpu *gpu, void *stream, void *event, struct lt_error *err)
{
	return CALL(gpu, err, cuStreamWaitEvent, stream, event, 0);
}

static int cuda_copy(struct lt_gpu *gpu, void *stream, enum lt_copy_kind kind, void *to,
		     const void *from, size_t size, struct lt_error *err)
{
	if (kind == LT_COPY_TO_GPU)
		return CALL(gpu, err, cuMemcpyHtoDAsync, (CUdeviceptr)to, from, size, stream);
	if (kind == LT_COPY_FROM_GPU)
		return CALL(gpu, err, cuMemcpyDtoHAsync, to, (CUdeviceptr)from, size, stream);
	return CALL(gpu, err, cuMemcpyDtoDAsync, (CUdeviceptr)to, (CUdeviceptr)from, size, stream);
}

static int cuda_event_new(struct lt_gpu *gpu, void **out, struct lt_error *err)
{
	/* Waiters sleep: the cores are needed for reading. */
	return CALL(gpu, err, cuEventCreate, (CUevent *)out,
		    CU_EVENT_DISABLE_TIMING | CU_EVENT_BLOCKING_SYNC);
}

static void cuda_event_free(struct lt_gpu *gpu, void *event)
{
	CALL(gpu, NULL, cuEventDestroy, event);
}

static int cuda_event_record(struct lt_gpu *gpu, void *event, void *stream, struct lt_error *err)
{
	return CALL(gpu, err, cuEventRecord, event, stream);
}

static int cuda_event_sync(struct lt_gpu *gpu, void *event, struct lt_error *err)
{
	return CALL(gpu, err, cuEventSynchronize, event);
}

static bool cuda_event_done(struct lt_gpu *gpu, void *event)
{
	return CALL(gpu, NULL, cuEventQuery, event) == 0;
}

/* A pool of our own, since the default one's settings are the caller's. */
static int load_module(struct lt_gpu *gpu, const void *image, struct lt_error *err)
{
	struct cuda_gpu *cuda = cuda_of(gpu);
	CUmemPoolProps props = {
		.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
		.location = { CU_MEM_LOCATION_TYPE_DEVICE, gpu->index },
	};
	cuuint64_t keeps = POOL_KEEPS;
	CUmodule module = NULL;
	int ret = cuda->pool ? 0 : CALL(gpu, err, cuMemPoolCreate, &cuda->pool, &props);

	if (!ret)
		ret = CALL(gpu, err, cuMemPoolSetAttribute, cuda->pool,
			   CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keeps);
	if (!ret)
		ret = CALL(gpu, err, cuModuleLoadData, &module, image);
	if (ret)
		return lt_fail_in(err, ret == -ENOMEM ? ret : -ENOTSUP,
				  "the library's kernels do not load on cuda:%d", gpu->index);
	cuda->module = module;
	return 0;
}

static int cuda_load(struct lt_gpu *gpu, const void *image, struct lt_error *err)
{
	struct cuda_gpu *cuda = cuda_of(gpu);
	int ret = 0;

	if (cuda->module)
		return 0;
	pthread_mutex_lock(&cuda->lock);
	/* Only a lack of memory can pass. */
	if (!cuda->module && cuda->no_module.code != -ENOTSUP)
		load_module(gpu, image, &cuda->no_module);
	if (!cuda->module)
		ret = lt_fail(err, cuda->no_module.code, "%s", cuda->no_module.message);
	pthread_mutex_unlock(&cuda->lock);
	return ret;
}

static int cuda_launch(struct lt_gpu *gpu, void *stream, const char *kernel, uint64_t threads,
		       const void *argument, struct lt_error *err)
{
	uint64_t blocks = lt_div_up(threads, LT_GPU_BLOCK);
	CUfunction function = NULL;
	int ret;

	if (blocks > INT32_MAX)
		return lt_fail(err, -E2BIG, "%" PRIu64 " elements are too many for one launch",
			       threads);
	ret = CALL(gpu, err, cuModuleGetFunction, &function, cuda_of(gpu)->module, kernel);
	if (ret)
		return ret;
	return CALL(gpu, err, cuLaunchKernel, function, (unsigned int)blocks, 1, 1, LT_GPU_BLOCK, 1,
		    1, 0, stream, (void *[]){ (void *)argument }, NULL);
}

static int cuda_scratch_new(struct lt_gpu *gpu, void *stream, void **out, size_t size,
			    struct lt_error *err)
{
	CUdeviceptr ptr = 0;
	int ret = CALL(gpu, err, cuMemAllocFromPoolAsync, &ptr, size, cuda_of(gpu)->pool, stream);

	if (ret)
		return lt_fail_in(err, ret, "cannot allocate %zu bytes of scratch on cuda:%d", size,
				  gpu->index);
	*out = (void *)ptr; /* NOLINT(performance-no-int-to-ptr) */
	return 0;
}

static void cuda_scratch_free(struct lt_gpu *gpu, void *stream, void *ptr)
{
	CALL(gpu, NULL, cuMemFreeAsync, (CUdeviceptr)ptr, stream);
}

static int cuda_gemm(struct lt_gpu *gpu, void *stream, const struct lt_gemm *gemm,
		     struct lt_error *err)
{
	struct cuda_gpu *cuda = cuda_of(gpu);
	CUstreamCaptureMode mode;
	int ret = lt_cuda_check(enter(gpu, &mode), "cuCtxPushCurrent", err);

	if (ret)
		return ret;
	pthread_mutex_lock(&cuda->lock);
	ret = lt_cublas_gemm(&cuda->cublas, stream, gemm, err);
	pthread_mutex_unlock(&cuda->lock);
	leave(&mode);
	return ret;
}

static const struct lt_gpu_ops cuda_ops = {
	.alloc = cuda_alloc,
	.free = cuda_free,
	.pin = cuda_pin,
	.unpin = cuda_unpin,
	.stream_new = cuda_stream_new,
	.stream_free = cuda_stream_free,
	.stream_sync = cuda_stream_sync,
	.stream_wait = cuda_stream_wait,
	.copy = cuda_copy,
	.event_new = cuda_event_new,
	.event_free = cuda_event_free,
	.event_record = cuda_event_record,
	.event_sync = cuda_event_sync,
	.event_done = cuda_event_done,
	.load = cuda_load,
	.launch = cuda_launch,
	.scratch_new = cuda_scratch_new,
	.scratch_free = cuda_scratch_free,
	.gemm = cuda_gemm,
};

static int retain(struct cuda_gpu *cuda, int index, struct lt_error *err)
{
	CUdevice device;

	if (lt_cuda_check(lt_cu.cuDeviceGet(&device, index), "cuDeviceGet", err) ||
	    lt_cuda_check(lt_cu.cuDevicePrimaryCtxRetain(&cuda->context, device),
			  "cuDevicePrimaryCtxRetain", err))
		return lt_fail_in(err, -ENODEV, "the GPU is unavailable");
	pthread_mutex_init(&cuda->lock, NULL);
	cuda->gpu = (struct lt_gpu){ .ops = &cuda_ops, .index = index };
	return 0;
}

int lt_cuda_open(struct lt_gpu **out, int index, struct lt_error *err)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static struct cuda_gpu gpus[GPUS_MAX];
	int count, ret = lt_cuda_load(&count, err);

	if (ret)
		return ret;
	if (index >= count || index >= GPUS_MAX)
		return lt_fail(err, -ENODEV, "the driver sees %d GPU%s", count,
			       count == 1 ? "" : "s");

	pthread_mutex_lock(&lock); /* which a forked child never gets as far as */
	if (!gpus[index].gpu.ops)
		ret = retain(&gpus[index], index, err);
	pthread_mutex_unlock(&lock);
	if (!ret)
		*out = &gpus[index].gpu;
	return ret;
}
