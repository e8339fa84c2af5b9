// SPDX-License-Identifier: MIT
/*
 * The GPU's ceiling, and the library's side of the GPU benchmark. CUDA's start-up is not timed.
 *
 *   gpu name            the first GPU's name, as text
 *   gpu copy PATH       copy as many bytes as the file has, from pinned memory, with no library
 *   gpu load PATH       load the file; also gives the host memory that this took
 *   gpu reload PATH     the same, timing a second load, for which staging is pinned already
 */
#include <cuda.h>
#include <dlfcn.h>
#include <sys/stat.h>

#include "ours.h"

#define STEP (64 * MiB)
#define SYMBOL_NAME(call) #call
#define CU(call, ...) \
	check_cuda(((__typeof__(call) *)symbol(SYMBOL_NAME(call)))(__VA_ARGS__), #call)

static const struct lt_device gpu = { LT_DEVICE_CUDA, 0 };

static void *symbol(const char *name)
{
	void *found = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);

	if (!found)
		errx(1, "the driver has no %s", name);
	return found;
}

static void check_cuda(CUresult result, const char *call)
{
	if (result)
		errx(1, "%s: CUDA error %u", call, result);
}

static void time_copy(CUdevice device, size_t size)
{
	CUcontext context;
	CUstream stream;
	CUdeviceptr to;
	double start = 0;
	void *from;

	CU(cuDevicePrimaryCtxRetain, &context, device);
	CU(cuCtxPushCurrent, context);
	CU(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
	CU(cuMemAlloc, &to, size);
	CU(cuMemHostAlloc, &from, STEP, 0);
	memset(from, 1, STEP);
	/* The first pass wakes the link up. */
	for (int pass = 0; pass < 2; pass++) {
		start = now();
		for (size_t at = 0; at < size; at += STEP)
			CU(cuMemcpyHtoDAsync, to + at, from, size - at < STEP ? size - at : STEP,
			   stream);
		CU(cuStreamSynchronize, stream);
	}
	report(start, size);
}

static size_t resident_bytes(void)
{
	FILE *status = fopen("/proc/self/status", "re");
	size_t bytes = 0;
	char line[128];

	if (!status)
		err(1, "/proc/self/status");
	while (fgets(line, sizeof(line), status))
		if (!strncmp(line, "VmRSS:", 6))
			bytes = strtoul(line + 6, NULL, 10) << 10;
	fclose(status);
	return bytes;
}

static void time_load(const char *path, bool print)
{
	struct lt_load_opts opts = { .size = sizeof(opts), .device = gpu };
	struct lt_progress progress = { .size = sizeof(progress) };
	size_t count, before = resident_bytes();
	double seconds, start = now();
	struct lt_load_item *items;
	struct lt_load *load;
	struct lt_file *file;

	check(lt_file_open(&file, path, NULL, &error));
	count = lt_file_count(file);
	items = calloc(count + 1, sizeof(*items));
	if (!items)
		err(1, "%zu items", count);
	for (size_t i = 0; i < count; i++)
		check(lt_file_tensor_at(&items[i].source, file, i, &error));
	check(lt_load_start(&load, items, count, &opts, &error));
	check(lt_load_wait(load, LT_FOREVER, &error));
	seconds = now() - start;

	lt_load_progress(&progress, load, NULL);
	if (print)
		printf("{\"seconds\": %.6f, \"bytes\": %ju, \"host_bytes\": %zu}\n", seconds,
		       (uintmax_t)progress.bytes_done, resident_bytes() - before);
	lt_load_free(load);
	for (size_t i = 0; i < count; i++)
		lt_tensor_unref(items[i].source);
	lt_file_unref(file);
	free(items);
}

int main(int argc, char **argv)
{
	CUdevice device;
	struct stat st;
	char name[128];

	if (argc < 2 || argc != (strcmp(argv[1], "name") ? 3 : 2))
		errx(2, "usage: gpu name | gpu copy|load|reload PATH");
	check(lt_device_init(gpu, &error));
	CU(cuDeviceGet, &device, gpu.index);
	if (argc == 2) {
		CU(cuDeviceGetName, name, sizeof(name), device);
		puts(name);
	} else if (stat(argv[2], &st)) {
		err(1, "%s", argv[2]);
	} else if (!strcmp(argv[1], "copy")) {
		time_copy(device, (size_t)st.st_size);
	} else {
		if (!strcmp(argv[1], "reload"))
			time_load(argv[2], false);
		time_load(argv[2], true);
	}
	return 0;
}
