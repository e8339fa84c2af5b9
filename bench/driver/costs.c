// SPDX-License-Identifier: MIT
/* What the driver's calls cost on an idle GPU, and how fast it copies. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "probes.h"

#define CALLS 64
#define STREAMS 2
#define PIECE ((size_t)4096)

/* Reports the mean time of a statement, which may use the count "i". */
#define TIME_EACH(name, count, statement)                               \
	do {                                                            \
		double began = now();                                   \
                                                                        \
		for (size_t i = 0; i < (count); i++)                    \
			(statement);                                    \
		report_named((now() - began) / (count), 0, "%s", name); \
	} while (0)

static void time_registration(size_t size, size_t piece, int advice, const char *kind)
{
	char *pages = new_pages(size, advice);
	double start = now();

	memset(pages, 1, size);
	if (piece == size)
		report_named(now() - start, size, "first touch of %zu MiB of %s", size / MiB, kind);
	start = now();
	for (size_t at = 0; at < size; at += piece)
		register_pages(pages + at, piece);
	report_named(now() - start, size, "cuMemHostRegister, %zu x %zu KiB of %s", size / piece,
		     piece / 1024, kind);
	start = now();
	for (size_t at = 0; at < size; at += piece)
		CU(cuMemHostUnregister, pages + at);
	report_named(now() - start, size, "cuMemHostUnregister, %zu x %zu KiB of %s", size / piece,
		     piece / 1024, kind);
}

static void time_pinning(size_t size)
{
	double start;
	void *pages;

	wake_memory(most_bytes);
	TIME_EACH("the first cuMemHostRegister, of 2 MiB", 1, new_registered_pages(2 * MiB));
	time_registration(size, size, MADV_HUGEPAGE, "huge pages");
	time_registration(size, size / 32, MADV_HUGEPAGE, "huge pages");
	time_registration(size, size, MADV_NOHUGEPAGE, "small pages");
	start = now();
	register_pages(new_pages(size, MADV_HUGEPAGE), size);
	report_named(now() - start, size, "cuMemHostRegister, %zu MiB untouched", size / MiB);
	start = now();
	CU(cuMemHostAlloc, &pages, size, CU_MEMHOSTALLOC_PORTABLE);
	report_named(now() - start, size, "cuMemHostAlloc, %zu MiB", size / MiB);
}

static void time_allocation(size_t size)
{
	CUdeviceptr blocks[4];
	char name[64];

	snprintf(name, sizeof(name), "cuMemAlloc, %zu KiB", size / 1024);
	TIME_EACH(name, 4, blocks[i] = new_gpu_memory(size));
	snprintf(name, sizeof(name), "cuMemFree, %zu KiB", size / 1024);
	TIME_EACH(name, 4, CU(cuMemFree, blocks[i]));
}

static void pop_and_push(void)
{
	CUcontext context;

	CU(cuCtxPopCurrent, &context);
	CU(cuCtxPushCurrent, context);
}

static void copy_and_wait(CUdeviceptr to, const void *from, CUstream stream)
{
	CU(cuMemcpyHtoDAsync, to, from, PIECE, stream);
	CU(cuStreamSynchronize, stream);
}

static void time_small_calls(void)
{
	void *from = new_pinned_memory(PIECE);
	CUdeviceptr to = new_gpu_memory(PIECE);
	CUstream streams[CALLS], stream;
	CUevent events[CALLS];

	TIME_EACH("the first cuStreamCreate", 1, stream = new_stream());
	TIME_EACH("cuStreamCreate", CALLS, streams[i] = new_stream());
	TIME_EACH("cuEventCreate", CALLS, events[i] = new_event());
	TIME_EACH("popping and pushing the context", CALLS, pop_and_push());
	TIME_EACH("the first copy of 4 KiB, waited for", 1, copy_and_wait(to, from, stream));
	TIME_EACH("a copy of 4 KiB, waited for", CALLS, copy_and_wait(to, from, stream));
	TIME_EACH("queueing a copy of 4 KiB", CALLS,
		  CU(cuMemcpyHtoDAsync, to, from, PIECE, stream));
	TIME_EACH("cuEventRecord", CALLS, CU(cuEventRecord, events[i], stream));
	CU(cuStreamSynchronize, stream);
	TIME_EACH("cuEventQuery", CALLS, CU(cuEventQuery, events[i]));
	TIME_EACH("cuEventDestroy", CALLS, CU(cuEventDestroy, events[i]));
	TIME_EACH("cuStreamDestroy", CALLS, CU(cuStreamDestroy, streams[i]));
}

void probe_costs(const char *path)
{
	time_pinning(most_bytes / 8);
	for (size_t size = most_bytes / 512; size <= most_bytes; size *= 8)
		time_allocation(size);
	time_small_calls();
	before_first_launch();
	TIME_EACH("loading the library's kernels", 1, first_launch());
}

static CUstream copy_streams[STREAMS];
static CUdeviceptr gpu_memory;
static size_t host_size;

/* The best of three, each of most_bytes in all, going round the host's buffer as a load does. */
static double time_copies(char *host, size_t piece, size_t streams, bool to_host)
{
	double best = 1e9;

	for (int pass = 0; pass < 3; pass++) {
		double start = now();

		for (size_t at = 0; at < most_bytes; at += piece) {
			CUstream stream = copy_streams[at / piece % streams];
			char *buffer = host + at % host_size;

			if (to_host)
				CU(cuMemcpyDtoHAsync, buffer, gpu_memory + at, piece, stream);
			else
				CU(cuMemcpyHtoDAsync, gpu_memory + at, buffer, piece, stream);
		}
		for (size_t i = 0; i < streams; i++)
			CU(cuStreamSynchronize, copy_streams[i]);
		best = least(best, now() - start);
	}
	return best;
}

static atomic_bool copied;

/* As a load does, which allocates its later tensors while it copies the earlier ones. */
static void *allocate_meanwhile(void *unused)
{
	enter_gpu();
	for (int i = 0; i < 256 && !copied; i++) {
		new_gpu_memory(most_bytes / 64);
		nanosleep(&(struct timespec){ .tv_nsec = 300000 }, NULL);
	}
	return NULL;
}

void probe_copies(const char *path)
{
	size_t chunk = most_bytes / 256;
	pthread_t thread;
	char *host;

	host_size = most_bytes / 8;
	host = new_registered_pages(host_size);
	gpu_memory = new_gpu_memory(most_bytes);
	for (size_t i = 0; i < STREAMS; i++)
		copy_streams[i] = new_stream();
	for (size_t piece = 64 * (size_t)1024; piece <= host_size / 2; piece *= 4)
		for (size_t streams = 1; streams <= STREAMS; streams++)
			report_named(time_copies(host, piece, streams, false), most_bytes,
				     "%zu KiB each, on %zu stream%s", piece / 1024, streams,
				     streams > 1 ? "s" : "");
	report_named(time_copies(host, chunk, 1, true), most_bytes, "%zu KiB each, to the host",
		     chunk / 1024);
	report_named(time_copies(new_pinned_memory(host_size), chunk, 1, false), most_bytes,
		     "%zu KiB each, from cuMemHostAlloc", chunk / 1024);
	report_named(time_copies(memset(new_pages(host_size, MADV_HUGEPAGE), 1, host_size), chunk,
				 1, false),
		     most_bytes, "%zu KiB each, from pageable memory", chunk / 1024);
	if (pthread_create(&thread, NULL, allocate_meanwhile, NULL))
		errx(1, "cannot start a thread");
	report_named(time_copies(host, chunk, 1, false), most_bytes,
		     "%zu KiB each, while a thread allocates", chunk / 1024);
	copied = true;
	pthread_join(thread, NULL);
}
