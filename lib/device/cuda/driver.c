// SPDX-License-Identifier: MIT
/* Loading the CUDA driver. */
#include "device/cuda/driver.h"

#include <dlfcn.h>

#include "base/error.h"
#include "base/fork.h"
#include "base/util.h"

#define DRIVER "libcuda.so.1"

/* Stringifies after cuda.h's renaming: the plain names are the obsolete 32-bit ABI. */
#define STRING(name) #name
#define SYMBOL(call) { STRING(call), (void **)&lt_cu.call },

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
	lt_cu.cuGetErrorName(result, &name);
	lt_cu.cuGetErrorString(result, &text);
	return lt_fail(err, result == CUDA_ERROR_OUT_OF_MEMORY ? -ENOMEM : -EIO,
		       "%s failed: %s (%s %u)", call, text ? text : "no description",
		       name ? name : "CUDA error", result);
}

static int load(int *count, struct lt_error *err)
{
	static const struct {
		const char *name;
		void **pointer;
	} symbols[] = { LT_CUDA_CALLS(SYMBOL) };
	void *library = dlopen(DRIVER, RTLD_NOW | RTLD_LOCAL);

	if (!library)
		return lt_fail(err, -ENODEV, "no NVIDIA driver: %s", dlerror());
	for (size_t i = 0; i < ARRAY_SIZE(symbols); i++) {
		*symbols[i].pointer = dlsym(library, symbols[i].name);
		if (!*symbols[i].pointer)
			return lt_fail(err, -ENODEV,
				       "the NVIDIA driver is too old: " DRIVER " has no %s",
				       symbols[i].name);
	}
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
int lt_cuda_load(int *count, struct lt_error *err)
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
	*count = driver.count;
	return 0;
}
