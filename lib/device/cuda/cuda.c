// SPDX-License-Identifier: MIT
/* The CUDA row of the device table. It works in each GPU's primary context, as PyTorch does. */
#include <pthread.h>
#include <unistd.h>

#include "base/error.h"
#include "base/util.h"
#include "device/cuda/cublas.h"
#include "device/cuda/driver.h"

/* The driver refuses to wait for a context while a graph is being captured in it. */
#define CAPTURE_RETRY_US 10000
#define CAPTURE_RETRIES 1000

struct cuda_gpu {
	struct lt_gpu gpu;
	CUdevice device;
	atomic_bool loaded; /* the module, and all its kernels */
	CUcontext context; /* never released: that could destroy the caller's allocations */
	_Atomic uint64_t peers; /* a bit for each GPU that direct access has been tried with */

	/* Guards the rest. Once @loaded is set, the kernels are fixed and are read without it. */
	pthread_mutex_t lock;
	CUmodule module;
	CUfunction kernels[LT_GPU_KERNELS_MAX];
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

static int cuda_describe(struct lt_gpu *gpu, struct lt_device_info *info, struct lt_error *err)
{
	static const CUdevice_attribute which[] = { CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
						    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
						    CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT };
	uint32_t *values[] = { &info->major, &info->minor, &info->multiprocessors };
	CUdevice device = cuda_of(gpu)->device;
	int ret = CALL(gpu, err, cuDriverGetVersion, (int *)&info->driver_version);

	for (size_t i = 0; !ret && i < ARRAY_SIZE(which); i++)
		ret = CALL(gpu, err, cuDeviceGetAttribute, (int *)values[i], which[i], device);
	if (!ret)
		ret = CALL(gpu, err, cuMemGetInfo, &info->free_bytes, &info->total_bytes);
	if (!ret)
		ret = CALL(gpu, err, cuDeviceGetName, info->name, sizeof(info->name) - 1, device);
	return ret;
}

static int cuda_alloc(struct lt_gpu *gpu, void **out, size_t size, struct lt_error *err)
{
	CUdeviceptr ptr = 0;
	int ret = CALL(gpu, err, cuMemAlloc, &ptr, size);

	*out = (void *)ptr; /* NOLINT(performance-no-int-to-ptr) */
	return ret;
}

static void cuda_free(struct lt_gpu *gpu, void *ptr)
{
	CALL(gpu, NULL, cuMemFree, (CUdeviceptr)ptr);
}

static size_t cuda_extent(struct lt_gpu *gpu, const void *ptr)
{
	CUdeviceptr base = 0;
	size_t size = 0;

	if (CALL(gpu, NULL, cuMemGetAddressRange, &base, &size, (CUdeviceptr)ptr))
		return 0;
	return base + size - (CUdeviceptr)ptr;
}

static int cuda_pin(struct lt_gpu *gpu, void *ptr, size_t size, bool read_only,
		    struct lt_error *err)
{
	return CALL(gpu, err, cuMemHostRegister, ptr, size,
		    CU_MEMHOSTREGISTER_PORTABLE | (read_only ? CU_MEMHOSTREGISTER_READ_ONLY : 0));
}

static void cuda_unpin(struct lt_gpu *gpu, void *ptr)
{
	CALL(gpu, NULL, cuMemHostUnregister, ptr);
}

static int cuda_ipc_export(struct lt_gpu *gpu, struct lt_ipc *out, void *ptr, struct lt_error *err)
{
	CUipcMemHandle handle;
	CUdeviceptr base = 0;
	int ret = CALL(gpu, err, cuDeviceGetPCIBusId, out->bus, sizeof(out->bus) - 1,
		       cuda_of(gpu)->device);

	_Static_assert(sizeof(handle) == sizeof(out->handle), "CUDA's handles have changed");
	if (ret || !ptr ||
	    (ret = CALL(gpu, err, cuMemGetAddressRange, &base, NULL, (CUdeviceptr)ptr)) ||
	    (ret = CALL(gpu, err, cuIpcGetMemHandle, &handle, base)))
		return ret;
	memcpy(out->handle, &handle, sizeof(handle));
	out->offset = (CUdeviceptr)ptr - base;
	return 0;
}

static void cuda_ipc_close(struct lt_gpu *gpu, void *base)
{
	CALL(gpu, NULL, cuIpcCloseMemHandle, (CUdeviceptr)base);
}

/* The driver counts how often an allocation has been opened. */
static int cuda_ipc_open(struct lt_gpu *gpu, void **base, size_t *size, const struct lt_ipc *ipc,
			 struct lt_error *err)
{
	CUipcMemHandle handle;
	CUdeviceptr ptr = 0;
	int ret;

	memcpy(&handle, ipc->handle, sizeof(handle));
	ret = CALL(gpu, err, cuIpcOpenMemHandle, &ptr, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
	*base = (void *)ptr; /* NOLINT(performance-no-int-to-ptr) */
	if (!ret && (ret = CALL(gpu, err, cuMemGetAddressRange, NULL, size, ptr)))
		cuda_ipc_close(gpu, *base);
	return ret;
}

static int cuda_stream_new(struct lt_gpu *gpu, void **out, int priority, struct lt_error *err)
{
	return CALL(gpu, err, cuStreamCreateWithPriority, (CUstream *)out, CU_STREAM_NON_BLOCKING,
		    priority);
}

static void cuda_stream_free(struct lt_gpu *gpu, void *stream)
{
	CALL(gpu, NULL, cuStreamDestroy, stream);
}

static int cuda_stream_sync(struct lt_gpu *gpu, void *stream, struct lt_error *err)
{
	return CALL(gpu, err, cuStreamSynchronize, stream);
}

static int cuda_stream_poll(struct lt_gpu *gpu, void *stream, struct lt_error *err)
{
	return CALL(gpu, err, cuStreamQuery, stream);
}

static int cuda_stream_call(struct lt_gpu *gpu, void *stream, lt_host_fn *fn, void *arg,
			    struct lt_error *err)
{
	return CALL(gpu, err, cuLaunchHostFunc, stream, fn, arg);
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

/* Where direct access is refused, the driver copies by way of the host. */
static void try_access(struct lt_gpu *gpu, struct lt_gpu *peer)
{
	uint64_t bit = (uint64_t)1 << peer->index;

	if (!(atomic_fetch_or(&cuda_of(gpu)->peers, bit) & bit))
		CALL(gpu, NULL, cuCtxEnablePeerAccess, cuda_of(peer)->context, 0);
}

static int cuda_copy_from_peer(struct lt_gpu *gpu, void *stream, void *to, struct lt_gpu *peer,
			       const void *from, size_t size, struct lt_error *err)
{
	try_access(gpu, peer);
	try_access(peer, gpu);
	return CALL(gpu, err, cuMemcpyPeerAsync, (CUdeviceptr)to, cuda_of(gpu)->context,
		    (CUdeviceptr)from, cuda_of(peer)->context, size, stream);
}

static int cuda_event_new(struct lt_gpu *gpu, void **out, bool timed, struct lt_error *err)
{
	/* Waiters sleep: the cores are needed for reading. */
	return CALL(gpu, err, cuEventCreate, (CUevent *)out,
		    (timed ? 0 : CU_EVENT_DISABLE_TIMING) | CU_EVENT_BLOCKING_SYNC);
}

static void cuda_event_free(struct lt_gpu *gpu, void *event)
{
	CALL(gpu, NULL, cuEventDestroy, event);
}

static int cuda_event_record(struct lt_gpu *gpu, void *event, void *stream, struct lt_error *err)
{
	return CALL(gpu, err, cuEventRecord, event, stream);
}

static bool cuda_event_record_all(struct lt_gpu *gpu, void *event)
{
	return lt_cu.cuCtxRecordEvent &&
	       !CALL(gpu, NULL, cuCtxRecordEvent, cuda_of(gpu)->context, event);
}

static void cuda_sync_all(struct lt_gpu *gpu)
{
	CUstreamCaptureMode mode;
	CUresult result;
	int retries = 0;

	if (enter(gpu, &mode) != CUDA_SUCCESS)
		return;
	while ((result = lt_cu.cuCtxSynchronize()) == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED &&
	       retries++ < CAPTURE_RETRIES)
		usleep(CAPTURE_RETRY_US);
	/* If it fails twice, the context is dead and nothing more will run. */
	if (result != CUDA_SUCCESS)
		lt_cu.cuCtxSynchronize();
	leave(&mode);
}

static int cuda_event_sync(struct lt_gpu *gpu, void *event, struct lt_error *err)
{
	return CALL(gpu, err, cuEventSynchronize, event);
}

static int cuda_event_poll(struct lt_gpu *gpu, void *event, struct lt_error *err)
{
	return CALL(gpu, err, cuEventQuery, event);
}

static int cuda_event_elapsed(struct lt_gpu *gpu, double *seconds, void *from, void *to,
			      struct lt_error *err)
{
	float milliseconds = 0;
	int ret = CALL(gpu, err, cuEventElapsedTime, &milliseconds, from, to);

	if (!ret)
		*seconds = milliseconds / 1e3;
	return ret;
}

/* The driver loads a kernel as it is looked up, and may wait for the whole GPU to do so. */
static int load_module(struct cuda_gpu *cuda, const void *image, const char *const *names,
		       struct lt_error *err)
{
	struct lt_gpu *gpu = &cuda->gpu;
	CUmodule module = cuda->module;
	int ret = module ? 0 : CALL(gpu, err, cuModuleLoadData, &module, image);

	if (!ret)
		cuda->module = module;
	for (size_t i = 0; !ret && names[i]; i++)
		ret = CALL(gpu, err, cuModuleGetFunction, &cuda->kernels[i], module, names[i]);
	if (ret)
		return lt_fail_in(err, ret == -ENOMEM ? ret : -ENOTSUP,
				  "the library's kernels do not load on cuda:%d", gpu->index);
	cuda->loaded = true;
	return 0;
}

static int cuda_load(struct lt_gpu *gpu, const void *image, const char *const *names,
		     struct lt_error *err)
{
	struct cuda_gpu *cuda = cuda_of(gpu);
	int ret = 0;

	if (cuda->loaded)
		return 0;
	pthread_mutex_lock(&cuda->lock);
	/* Only a lack of memory can pass. */
	if (!cuda->loaded && cuda->no_module.code != -ENOTSUP)
		load_module(cuda, image, names, &cuda->no_module);
	if (!cuda->loaded)
		ret = lt_fail(err, cuda->no_module.code, "%s", cuda->no_module.message);
	pthread_mutex_unlock(&cuda->lock);
	return ret;
}

static int cuda_launch(struct lt_gpu *gpu, void *stream, unsigned int kernel, uint64_t threads,
		       const void *argument, struct lt_error *err)
{
	uint64_t blocks = lt_div_up(threads, LT_GPU_BLOCK);

	if (blocks > INT32_MAX)
		return lt_fail(err, -E2BIG, "%" PRIu64 " elements are too many for one launch",
			       threads);
	return CALL(gpu, err, cuLaunchKernel, cuda_of(gpu)->kernels[kernel], (unsigned int)blocks,
		    1, 1, LT_GPU_BLOCK, 1, 1, 0, stream, (void *[]){ (void *)argument }, NULL);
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

static int cuda_enter(struct lt_gpu *gpu, unsigned int *saved, struct lt_error *err)
{
	CUstreamCaptureMode mode;
	int ret = lt_cuda_check(enter(gpu, &mode), "cuCtxPushCurrent", err);

	*saved = mode;
	return ret;
}

static void cuda_leave(struct lt_gpu *gpu, unsigned int saved)
{
	leave(&(CUstreamCaptureMode){ saved });
}

static const struct lt_gpu_ops cuda_ops = {
	.describe = cuda_describe,
	.alloc = cuda_alloc,
	.free = cuda_free,
	.extent = cuda_extent,
	.pin = cuda_pin,
	.unpin = cuda_unpin,
	.ipc_export = cuda_ipc_export,
	.ipc_open = cuda_ipc_open,
	.ipc_close = cuda_ipc_close,
	.stream_new = cuda_stream_new,
	.stream_free = cuda_stream_free,
	.stream_sync = cuda_stream_sync,
	.stream_poll = cuda_stream_poll,
	.stream_wait = cuda_stream_wait,
	.stream_call = cuda_stream_call,
	.copy = cuda_copy,
	.copy_from_peer = cuda_copy_from_peer,
	.event_new = cuda_event_new,
	.event_free = cuda_event_free,
	.event_record = cuda_event_record,
	.event_record_all = cuda_event_record_all,
	.sync_all = cuda_sync_all,
	.event_sync = cuda_event_sync,
	.event_poll = cuda_event_poll,
	.event_elapsed = cuda_event_elapsed,
	.load = cuda_load,
	.launch = cuda_launch,
	.gemm = cuda_gemm,
	.enter = cuda_enter,
	.leave = cuda_leave,
};

static int retain(struct cuda_gpu *cuda, int index, struct lt_error *err)
{
	if (lt_cuda_check(lt_cu.cuDeviceGet(&cuda->device, index), "cuDeviceGet", err) ||
	    lt_cuda_check(lt_cu.cuDevicePrimaryCtxRetain(&cuda->context, cuda->device),
			  "cuDevicePrimaryCtxRetain", err))
		return lt_fail_in(err, -ENODEV, "the GPU is unavailable");
	pthread_mutex_init(&cuda->lock, NULL);
	cuda->gpu = (struct lt_gpu){ &cuda_ops, index, lt_generation() };
	return 0;
}

int lt_cuda_open(struct lt_gpu **out, int index, struct lt_error *err)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static struct cuda_gpu gpus[LT_GPUS_MAX];
	int ret = 0, count = lt_cuda_count(err);

	if (count < 0)
		return count;
	if (index >= count)
		return lt_fail(err, -ENODEV, "the driver sees %d GPU%s", count,
			       count == 1 ? "" : "s");

	/* The lock has each GPU set up once. A forked child fails above, and never takes it. */
	pthread_mutex_lock(&lock);
	if (!gpus[index].gpu.ops)
		ret = retain(&gpus[index], index, err);
	pthread_mutex_unlock(&lock);
	if (!ret)
		*out = &gpus[index].gpu;
	return ret;
}
