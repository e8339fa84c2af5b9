// SPDX-License-Identifier: MIT
/* Loads and starts the CUDA driver once for the process, and refuses it to a forked child. */
#include "device/cuda/driver.h"

#include "base/error.h"
#include "base/fork.h"
#include "base/library.h"
#include "base/util.h"
#include "device/device.h"

#define DRIVER "libcuda.so.1"

/* The plain names, before cuda.h renames them, are the obsolete 32-bit ABI. */
#define SYMBOL(call) LT_SYMBOL(lt_cu, call),

struct lt_cuda_driver lt_cu;

static struct {
	pthread_once_t once;
	atomic_uint owner; /* one more than the generation that first asked for CUDA */
	atomic_bool tried; /* and the rest is set */
	int count;
	struct lt_error outcome;
} driver = { .once = PTHREAD_ONCE_INIT };

int lt_cuda_check(CUresult result, const char *call, struct lt_error *err)
{
	const char *name = NULL, *text = NULL;

	if (result == CUDA_SUCCESS)
		return 0;
	if (result == CUDA_ERROR_NOT_READY)
		return lt_fail(err, -EAGAIN, "the GPU's work is not ready yet");
	lt_cu.cuGetErrorName(result, &name);
	lt_cu.cuGetErrorString(result, &text);
	return lt_fail(err, result == CUDA_ERROR_OUT_OF_MEMORY ? -ENOMEM : -EIO,
		       "%s failed: %s (%s %u)", call, text ? text : "no description",
		       name ? name : "CUDA error", result);
}

static int load(int *count, struct lt_error *err)
{
	static const struct lt_symbol symbols[] = { LT_CUDA_CALLS(SYMBOL){ 0 } };
	static const struct lt_symbol newer[] = { SYMBOL(cuCtxRecordEvent){ 0 } };

	if (lt_library_load(DRIVER, symbols, err))
		return lt_fail_in(err, -ENODEV, "no NVIDIA driver, or one from before CUDA 11.2");
	lt_library_load(DRIVER, newer, NULL);
	if (lt_cuda_check(lt_cu.cuInit(0), "cuInit", err) ||
	    lt_cuda_check(lt_cu.cuDeviceGetCount(count), "cuDeviceGetCount", err))
		return lt_fail_in(err, -ENODEV, "the NVIDIA driver does not work");
	return 0;
}

static void load_once(void)
{
	load(&driver.count, &driver.outcome);
	driver.tried = true;
}

/* Nothing calls the driver under lt_lock(): it can fork, to run nvidia-modprobe. */
int lt_cuda_count(struct lt_error *err)
{
	unsigned int owner = 0, self = lt_generation() + 1;
	bool ours = atomic_compare_exchange_strong(&driver.owner, &owner, self) || owner == self;

	if (ours)
		pthread_once(&driver.once, load_once);
	if (driver.tried && driver.outcome.code)
		return lt_fail(err, driver.outcome.code, "%s", driver.outcome.message);
	if (!ours)
		return lt_fail(
			err, -ENODEV,
			"CUDA was in use before this process was forked, and does not survive a fork");
	return (int)lt_min((uint64_t)driver.count, LT_GPUS_MAX);
}

int lt_cuda_find(const char *bus, struct lt_error *err)
{
	int count = lt_cuda_count(err);
	CUdevice wanted, device;

	if (count < 0)
		return count;
	if (lt_cu.cuDeviceGetByPCIBusId(&wanted, bus) == CUDA_SUCCESS)
		for (int index = 0; index < count; index++)
			if (lt_cu.cuDeviceGet(&device, index) == CUDA_SUCCESS && device == wanted)
				return index;
	return lt_fail(err, -ENODEV,
		       "this process does not see the GPU at %s; check CUDA_VISIBLE_DEVICES", bus);
}

bool lt_cuda_is_active(int index)
{
	unsigned int flags;
	CUdevice device;
	int active = 0;

	return lt_cu.cuDeviceGet(&device, index) == CUDA_SUCCESS &&
	       lt_cu.cuDevicePrimaryCtxGetState(device, &flags, &active) == CUDA_SUCCESS && active;
}
