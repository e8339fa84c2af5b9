// SPDX-License-Identifier: MIT
/* The fake driver: initialisation, contexts and injected faults. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "state.h"

#define STACK_MAX 8

struct fake_cuda fake_cuda;
pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static pid_t initialised_in;
static struct CUctx_st contexts[GPUS];
static _Thread_local CUcontext stack[STACK_MAX];
static _Thread_local int depth;
static _Thread_local const char *current_call;
static _Thread_local bool in_host_function;
static _Thread_local CUstreamCaptureMode capture_mode;

void misuse(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	fputs("fake libcuda: ", stderr);
	vfprintf(stderr, fmt, args);
	fputc('\n', stderr);
	va_end(args);
	abort();
}

static void enter_driver(const char *call)
{
	if (in_host_function)
		misuse("%s from a host function", call);
	pthread_mutex_lock(&lock);
	if (initialised_in != getpid())
		misuse("%s %s", call, initialised_in ? "after a fork" : "before cuInit");
}

CUcontext enter(const char *call)
{
	enter_driver(call);
	if (!depth)
		misuse("%s with no current context", call);
	fake_cuda.operations++;
	current_call = call;
	return stack[depth - 1];
}

CUresult injected_result(void)
{
	bool fails = ++fake_cuda.calls == fake_cuda.fail_call;

	if (fails)
		fake_cuda.failed_in = current_call;
	fake_cuda.dead |= fails && fake_cuda.sticky;
	if (fake_cuda.dead)
		return CUDA_ERROR_ILLEGAL_ADDRESS;
	return fails ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_SUCCESS;
}

CUresult leave(CUresult result)
{
	pthread_mutex_unlock(&lock);
	return result;
}

void run_host_function(CUhostFn fn, void *arg)
{
	pthread_mutex_unlock(&lock);
	in_host_function = true;
	fn(arg);
	in_host_function = false;
	pthread_mutex_lock(&lock);
}

static void after_fork(void)
{
	if (initialised_in != getpid())
		return;
	pthread_mutex_lock(&lock);
	note_inherited_pages();
	pthread_mutex_unlock(&lock);
}

CUresult cuInit(unsigned int flags)
{
	const char *visible = getenv("CUDA_VISIBLE_DEVICES");
	pid_t helper;

	if (flags)
		misuse("cuInit with flags");
	if (visible && !*visible)
		return CUDA_ERROR_NO_DEVICE;
	/* The real one does this to run nvidia-modprobe. */
	helper = fork();
	if (!helper)
		_exit(0);
	waitpid(helper, NULL, 0);
	pthread_mutex_lock(&lock);
	if (!initialised_in) {
		initialised_in = getpid();
		pthread_atfork(NULL, after_fork, NULL);
	}
	return leave(initialised_in == getpid() ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED);
}

CUresult cuGetErrorName(CUresult error, const char **text)
{
	*text = error == CUDA_ERROR_OUT_OF_MEMORY   ? "CUDA_ERROR_OUT_OF_MEMORY" :
		error == CUDA_ERROR_ILLEGAL_ADDRESS ? "CUDA_ERROR_ILLEGAL_ADDRESS" :
		error == CUDA_ERROR_NO_DEVICE	    ? "CUDA_ERROR_NO_DEVICE" :
		error == CUDA_ERROR_NOT_SUPPORTED   ? "CUDA_ERROR_NOT_SUPPORTED" :
						      NULL;
	return *text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult error, const char **text)
{
	*text = "reported by the fake driver";
	return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count)
{
	enter_driver(__func__);
	*count = GPUS;
	return leave(CUDA_SUCCESS);
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
	enter_driver(__func__);
	*device = ordinal;
	return leave(ordinal >= 0 && ordinal < GPUS ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE);
}

CUresult cuDeviceGetName(char *name, int len, CUdevice device)
{
	snprintf(name, (size_t)len, "fake driver");
	return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version)
{
	*version = CUDA_VERSION;
	return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute which, CUdevice device)
{
	if (which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)
		*value = 8;
	else if (which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)
		*value = 6;
	else if (which == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)
		*value = 40 + device;
	else
		misuse("attribute %u is not modelled", which);
	return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char *bus, int len, CUdevice device)
{
	snprintf(bus, (size_t)len, "0000:%02x:00.0", 0x10 + device);
	return CUDA_SUCCESS;
}

CUresult cuDeviceGetByPCIBusId(CUdevice *device, const char *bus)
{
	char ours[32];

	for (*device = 0; *device < GPUS; ++*device)
		if (!cuDeviceGetPCIBusId(ours, sizeof(ours), *device) && !strcmp(ours, bus))
			return CUDA_SUCCESS;
	return CUDA_ERROR_INVALID_DEVICE;
}

/* As on a host with two sockets, only GPUs of the same half reach each other. */
CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned int flags)
{
	CUcontext context = enter(__func__);

	if (flags || peer == context || !peer->retained)
		misuse("peer access to what is not another context");
	if (peer->device / (GPUS / 2) != context->device / (GPUS / 2))
		return leave(CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
	if (context->reaches[peer->device])
		return leave(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
	context->reaches[peer->device] = true;
	return leave(CUDA_SUCCESS);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
	enter_driver(__func__);
	if (device < 0 || device >= GPUS)
		misuse("no device %d", device);
	contexts[device].retained = true;
	contexts[device].device = device;
	*context = &contexts[device];
	return leave(CUDA_SUCCESS);
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned int *flags, int *active)
{
	enter_driver(__func__);
	*flags = 0;
	*active = contexts[device].retained;
	return leave(CUDA_SUCCESS);
}

CUresult cuCtxPushCurrent(CUcontext context)
{
	enter_driver(__func__);
	if (context < contexts || context >= contexts + GPUS || !context->retained)
		misuse("pushing a context that was not retained");
	if (depth == STACK_MAX)
		misuse("contexts are pushed and not popped");
	stack[depth++] = context;
	return leave(CUDA_SUCCESS);
}

CUresult cuCtxPopCurrent(CUcontext *context)
{
	*context = enter(__func__);
	fake_cuda.operations--;
	depth--;
	return leave(CUDA_SUCCESS);
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
	*context = depth ? stack[depth - 1] : NULL;
	return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
	CUstreamCaptureMode old = capture_mode;

	capture_mode = *mode;
	*mode = old;
	return CUDA_SUCCESS;
}
