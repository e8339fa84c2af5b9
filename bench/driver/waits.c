// SPDX-License-Identifier: MIT
/*
 * What waits for a busy stream. The stream is kept busy by a wait for a word of host memory, which
 * a thread sets when time is up. That takes no call of the driver, so nothing here can deadlock.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <unistd.h>

#include "probes.h"

#define PIECE ((size_t)4096)
#define OTHER_STREAMS 40

static CUstream busy, idle;
static _Atomic uint32_t *released;
static _Atomic double release_at;
static pthread_t releaser;
static CUdeviceptr released_on_gpu, copy_to, block;
static char *copy_from, *registered, *unregistered;
static CUevent reached;

static pthread_t start_thread(void *(*run)(void *), void *arg)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, run, arg))
		errx(1, "cannot start a thread");
	return thread;
}

static void queue_copy(CUstream stream)
{
	CU(cuMemcpyHtoDAsync, copy_to, copy_from, PIECE, stream);
}

static void set_up(void)
{
	released = new_pinned_memory(PIECE);
	CU(cuMemHostGetDevicePointer, &released_on_gpu, (void *)released, 0);
	copy_from = new_pinned_memory(PIECE);
	copy_to = new_gpu_memory(PIECE);
	busy = new_stream();
	idle = new_stream();
	reached = new_event();
	queue_copy(idle);
	CU(cuEventRecord, reached, idle);
	CU(cuStreamSynchronize, idle);
}

static void *release_in_time(void *unused)
{
	while (now() < release_at)
		usleep(500);
	*released = 1;
	return NULL;
}

/* Also makes what the calls below use up. The busy stream touches none of that. */
static void make_busy(double seconds)
{
	block = new_gpu_memory(4 * MiB);
	registered = new_registered_pages(2 * MiB);
	unregistered = memset(new_pages(2 * MiB, MADV_HUGEPAGE), 1, 2 * MiB);
	*released = 0;
	release_at = now() + seconds;
	releaser = start_thread(release_in_time, NULL);
	CU(cuStreamWaitValue32, busy, released_on_gpu, 1, CU_STREAM_WAIT_VALUE_GEQ);
	queue_copy(busy);
	if (TRY_CU(cuStreamQuery, busy) != CUDA_ERROR_NOT_READY)
		errx(1, "cuStreamWaitValue32 does not keep a stream busy");
}

static void release(void)
{
	release_at = 0;
	pthread_join(releaser, NULL);
	CU(cuStreamSynchronize, busy);
}

static void free_block(void)
{
	CU(cuMemFree, block);
}

static void allocate_block(void)
{
	new_gpu_memory(4 * MiB);
}

static void register_memory(void)
{
	register_pages(unregistered, 2 * MiB);
}

static void unregister_memory(void)
{
	CU(cuMemHostUnregister, registered);
}

static void allocate_pinned(void)
{
	new_pinned_memory(2 * MiB);
}

static void make_stream(void)
{
	CU(cuStreamDestroy, new_stream());
}

static void make_event(void)
{
	CU(cuEventDestroy, new_event());
}

static void query_event(void)
{
	CU(cuEventQuery, reached);
}

static void copy_and_wait(void)
{
	queue_copy(idle);
	CU(cuStreamSynchronize, idle);
}

static void synchronise(void)
{
	CU(cuCtxSynchronize);
}

struct call {
	const char *name;
	void (*make)(void);
};

static void report_wait(const char *question, void (*make)(void))
{
	double start = now();
	bool waited;

	make();
	waited = *released;
	report_fact(question, "%s; %.3f ms", waited ? "waits" : "does not wait",
		    1e3 * (now() - start));
}

void probe_waits(const char *path)
{
	static const struct call calls[] = {
		{ "cuCtxSynchronize, which must", synchronise },
		{ "cuMemFree", free_block },
		{ "cuMemHostUnregister", unregister_memory },
		{ "cuMemHostRegister", register_memory },
		{ "cuMemAlloc", allocate_block },
		{ "cuMemHostAlloc", allocate_pinned },
		{ "making and destroying a stream", make_stream },
		{ "making and destroying an event", make_event },
		{ "a copy on another stream", copy_and_wait },
	};

	set_up();
	for (size_t i = 0; i < COUNT(calls); i++) {
		make_busy(busy_seconds);
		report_wait(calls[i].name, calls[i].make);
		release();
	}
	/* This one is slow even on an idle GPU, which must not pass for a wait. */
	before_first_launch();
	make_busy(5 * busy_seconds);
	report_wait("loading the library's kernels", first_launch);
	release();
}

static atomic_bool calling, returned;

static void *call_on_thread(void *call)
{
	enter_gpu();
	calling = true;
	((struct call *)call)->make();
	returned = true;
	return NULL;
}

static void try_beside(const struct call *blocked, const struct call *other)
{
	char question[128];
	pthread_t thread;

	snprintf(question, sizeof(question), "%s, during %s", other->name, blocked->name);
	make_busy(busy_seconds);
	calling = returned = false;
	thread = start_thread(call_on_thread, (void *)blocked);
	while (!calling)
		usleep(100);
	usleep((useconds_t)(busy_seconds * 1e6 / 8));
	if (returned || *released)
		report_fact(question, "not tried: %s was not waiting", blocked->name);
	else
		report_wait(question, other->make);
	release();
	pthread_join(thread, NULL);
}

void probe_bystanders(const char *path)
{
	static const struct call blocked[] = {
		{ "cuMemFree", free_block },
		{ "cuCtxSynchronize", synchronise },
		{ "cuMemHostUnregister", unregister_memory },
	};
	static const struct call others[] = {
		{ "cuEventQuery", query_event },
		{ "a copy", copy_and_wait },
		{ "cuMemAlloc", allocate_block },
	};

	set_up();
	for (size_t i = 0; i < COUNT(blocked); i++)
		for (size_t k = 0; k < COUNT(others); k++)
			try_beside(&blocked[i], &others[k]);
}

/* Queues a copy on each stream, and counts those that do not finish while the busy one waits. */
static void count_held(const char *question, const CUstream *streams)
{
	bool finished[OTHER_STREAMS] = { false };
	int held = OTHER_STREAMS;

	for (int i = 0; i < OTHER_STREAMS; i++)
		queue_copy(streams[i]);
	while (held && !*released) {
		for (int i = 0; i < OTHER_STREAMS; i++) {
			if (finished[i] || TRY_CU(cuStreamQuery, streams[i]) || *released)
				continue;
			finished[i] = true;
			held--;
		}
	}
	report_fact(question, "holds up %d of %d others", held, OTHER_STREAMS);
	release();
	CU(cuCtxSynchronize);
}

void probe_streams(const char *path)
{
	CUstream streams[OTHER_STREAMS];

	set_up();
	for (int i = 0; i < OTHER_STREAMS; i++) {
		streams[i] = new_stream();
		queue_copy(streams[i]);
	}
	CU(cuCtxSynchronize);
	make_busy(busy_seconds);
	count_held("a busy stream", streams);

	/* This is how the library's stream follows the caller's. */
	make_busy(busy_seconds);
	CU(cuEventRecord, reached, busy);
	CU(cuStreamWaitEvent, idle, reached, 0);
	queue_copy(idle);
	count_held("that, and a stream that waits for it", streams);
}
