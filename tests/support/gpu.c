// SPDX-License-Identifier: MIT
/* The tests' own way to the CUDA driver. */
#include "gpu.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../fake-cuda/fake.h"

CUstream stream;
struct lt_context *ctx;

void *driver_symbol(const char *name)
{
	void *driver = dlopen("libcuda.so.1", RTLD_NOW);

	return driver ? dlsym(driver, name) : NULL;
}

void require_gpu(void)
{
	int status;

	/* In a child, as CUDA does not survive the forks that follow. */
	if (!fork()) {
		status = lt_device_init(GPU, &err);
		dprintf(STDOUT_FILENO, "%s\n",
			status			   ? err.message :
			driver_symbol("fake_cuda") ? "driver: fake" :
						     "driver: real");
		_exit(!!status);
	}
	if (wait(&status) < 0 || status)
		skip("no GPU");
}

/* Any failure but -ENOTSUP is for the tests to report. */
static bool supports(bool matmul)
{
	struct lt_tensor *t;
	int status;

	if (!fork()) {
		status = lt_full(&t, LAYOUT(LT_F32, 2, 2), GPU, lt_arg_real(1), NULL, &err);
		if (!status && matmul)
			status = lt_matmul(&t, t, t, 1, 0, NULL, &err);
		if (status == -ENOTSUP)
			dprintf(STDOUT_FILENO, "%s\n", err.message);
		_exit(status == -ENOTSUP);
	}
	return wait(&status) < 0 || !WIFEXITED(status) || WEXITSTATUS(status) != 1;
}

void require_kernels(void)
{
	require_gpu();
	if (!supports(false))
		skip("no GPU kernels");
}

bool has_cublas(void)
{
	return supports(true);
}

void delay_stream(void *unused)
{
	usleep(200000);
}

/* A page that counts how often the gate has been opened. */
static _Atomic uint32_t *gate;

void close_gate(CUstream on)
{
	CUdeviceptr address;

	if (!gate) {
		gate = mmap(NULL, (size_t)getpagesize(), PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
		ck_assert(gate != MAP_FAILED);
		CU(cuMemHostRegister, (void *)gate, (size_t)getpagesize(),
		   CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
	}
	CU(cuMemHostGetDevicePointer, &address, (void *)gate, 0);
	CU(cuStreamWaitValue32, on, address, *gate + 1, CU_STREAM_WAIT_VALUE_GEQ);
}

void open_gate(void)
{
	++*gate;
}

struct lt_tensor *noise_tensor(size_t size, uint64_t seed)
{
	char *data = noise(size, seed);

	return MAKE(lt_tensor_wrap, data, size, LAYOUT(LT_U8, (int64_t)size),
		    OPTS(lt_wrap_opts, .release = free, .release_arg = data));
}

struct lt_tensor *copy_on(struct lt_device device, struct lt_tensor *tensor)
{
	return MAKE(lt_tensor_load, tensor,
		    OPTS(lt_load_opts, .context = ctx, .device = device, .stream = stream));
}

void gpu_setup_on(int index)
{
	CUcontext context;
	CUdevice device;

	CU(cuInit, 0);
	CU(cuDeviceGet, &device, index);
	CU(cuDevicePrimaryCtxRetain, &context, device);
	CU(cuCtxPushCurrent, context);
	CU(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
	OK(lt_context_new(&ctx, NULL, &err));
}

void gpu_setup(void)
{
	gpu_setup_on(0);
}

void check_complaint(void (*misuse)(int how), int how, const char *complaint)
{
	size_t size;
	int status;
	char *log;

	if (!fork()) {
		dup2(creat("log", 0600), STDERR_FILENO);
		gpu_setup();
		misuse(how);
		_exit(0);
	}
	ck_assert(wait(&status) > 0 && WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
	log = read_file("log", &size);
	ck_assert_msg(strstr(log, complaint), "it said: %s", log);
	free(log);
}

void empty_default_caches(void)
{
	/* On a real host, that would start every GPU. */
	int count = driver_symbol("fake_cuda") ? lt_device_count(NULL) : 1;

	for (int i = 0; i < count; i++) {
		OK(lt_allocator_trim(NULL, (struct lt_device){ LT_DEVICE_CUDA, i }, &err));
		OK(lt_allocator_trim(NULL, (struct lt_device){ LT_DEVICE_PINNED, i }, &err));
	}
}

void gpu_teardown(void)
{
	struct fake_cuda *fake = driver_symbol("fake_cuda");
	CUcontext context;

	drop_kept();
	lt_context_unref(ctx);
	empty_default_caches();
	if (gate) {
		CU(cuCtxSynchronize);
		CU(cuMemHostUnregister, (void *)gate);
	}
	CU(cuStreamDestroy, stream);
	CU(cuCtxPopCurrent, &context);
	CU(cuCtxGetCurrent, &context);
	ck_assert_msg(!context, "the library left a context current");
	if (fake)
		ck_assert_msg(!fake->allocations && !fake->streams && !fake->events &&
				      !fake->registrations,
			      "leaked: %ld allocations, %ld streams, %ld events, %ld registrations",
			      fake->allocations, fake->streams, fake->events, fake->registrations);
}

void fetch(void *to, const struct lt_tensor *from)
{
	ck_assert_int_eq(lt_tensor_device(from).type, LT_DEVICE_CUDA);
	if (lt_tensor_nbytes(from))
		CU(cuMemcpyDtoHAsync, to, address_of(from), lt_tensor_nbytes(from), stream);
	CU(cuStreamSynchronize, stream);
}

void check_gpu_noise(const struct lt_tensor *tensor, uint64_t seed)
{
	char *copy = malloc(lt_tensor_nbytes(tensor));

	fetch(copy, tensor);
	check_noise(copy, lt_tensor_nbytes(tensor), seed);
	free(copy);
}
