// SPDX-License-Identifier: MIT
/*
 * Opening many files at once.
 *
 * An open is mostly waiting, and may itself wait for the context's workers, so the jobs get threads
 * of their own that last only as long as the call. They run in a ring of slots: job i uses slot
 * i % width. The calling thread waits for the oldest slot, collects its job, and starts the next
 * job in it. It opens nothing itself, and so is free to watch the timeout and report progress.
 */
#include "catalog/parallel.h"

#include <sys/resource.h>

#include "base/monitor.h"
#include "io/cancel.h"
#include "io/scheme.h"
#include "io/url-scope.h"

/*
 * A cached local file opens in less time than a thread takes to start. So local files get threads
 * only once they have proved slow, by taking longer than this in all and for each.
 */
#define SERIAL_NS 2000000
#define SERIAL_NS_EACH 500000

/* A thread reserves 72 MiB of address space, for its stack and its arena of malloc(). */
#define ADDRESS_SPACE_PER_THREAD (512 * MiB)

struct ring {
	const struct lt_open_jobs *jobs;
	struct lt_pool *pool;
	const char *url_scope; /* the caller's */
	struct lt_cancel token; /* of the workers; set once their results are no longer wanted */
	struct lt_monitor monitor; /* guards each slot's @done */
	unsigned int width, siblings;
	struct slot {
		struct lt_task task;
		struct ring *ring;
		size_t index;
		bool done; /* until this is set, the slot belongs to a worker */
		int ret;
		struct lt_error error;
	} slots[];
};

/* How many threads work beside this one. Jobs that open many files divide the depth by it. */
static _Thread_local unsigned int siblings = 1;

static void run_job(struct lt_task *task)
{
	struct slot *slot = container_of(task, struct slot, task);
	struct ring *ring = slot->ring;

	siblings = ring->siblings;
	lt_cancel_enter(&ring->token);
	lt_url_scope_enter(ring->url_scope);
	slot->ret = ring->jobs->open(ring->jobs->arg, slot->index, &slot->error);
	lt_monitor_lock(&ring->monitor);
	slot->done = true;
	lt_monitor_wake(&ring->monitor);
	lt_monitor_unlock(&ring->monitor);
}

static void start_job(struct ring *ring, size_t index)
{
	struct slot *slot = &ring->slots[index % ring->width];

	if (index >= ring->jobs->count)
		return;
	*slot = (struct slot){ .ring = ring, .index = index };
	lt_pool_post(ring->pool, &slot->task, run_job);
}

static int wait_for_job(struct ring *ring, size_t index, struct lt_error *err)
{
	struct slot *slot = &ring->slots[index % ring->width];

	for (bool done = false; !done;) {
		struct lt_deadline deadline = lt_deadline_in(LT_CANCEL_POLL_MS);
		int ret = lt_cancel_check(err);

		if (ret)
			return ret;
		lt_monitor_lock(&ring->monitor);
		if (!slot->done)
			lt_monitor_wait(&ring->monitor, &deadline, NULL);
		done = slot->done;
		lt_monitor_unlock(&ring->monitor);
	}
	if (slot->ret && err)
		*err = slot->error;
	return slot->ret;
}

static int collect(const struct lt_open_jobs *jobs, size_t index, struct lt_error *err)
{
	lt_cancel_count(1, 0);
	return jobs->collect(jobs->arg, index, err);
}

/* Runs the jobs from @first on, and frees the ring. */
static int run_ring(struct ring *ring, size_t first, struct lt_error *err)
{
	int ret = 0;

	lt_monitor_init(&ring->monitor);
	start_job(ring, first);
	for (size_t i = 1; i < ring->width; i++)
		start_job(ring, first + i);
	for (size_t i = first; !ret && i < ring->jobs->count; i++) {
		ret = wait_for_job(ring, i, err);
		if (!ret)
			ret = collect(ring->jobs, i, err);
		if (!ret)
			start_job(ring, i + ring->width);
	}
	ring->token.code = -ECANCELED;
	lt_pool_free(ring->pool);
	lt_monitor_destroy(&ring->monitor);
	free(ring);
	return ret;
}

/* Under a limit on address space, the threads must leave most of it to what they read. */
uint64_t lt_open_threads_max(void)
{
	struct rlimit space;

	return getrlimit(RLIMIT_AS, &space) ? UINT64_MAX :
					      space.rlim_cur / ADDRESS_SPACE_PER_THREAD;
}

/* NULL if threads are not to be had, or would be no use. The caller then does the work itself. */
static struct ring *ring_new(const struct lt_open_jobs *jobs, unsigned int width)
{
	struct ring *ring;

	if (width > 1)
		width = lt_min(width, lt_open_threads_max() / siblings);
	if (width < 2)
		return NULL;
	ring = calloc(1, sizeof(*ring) + width * sizeof(struct slot));
	if (!ring || lt_pool_new(&ring->pool, "lt-open", width, NULL)) {
		free(ring);
		return NULL;
	}
	ring->jobs = jobs;
	ring->url_scope = lt_url_scope();
	ring->width = width;
	ring->siblings = siblings * width;
	return ring;
}

int lt_open_parallel(const struct lt_open_jobs *jobs, struct lt_context *ctx, const char *name,
		     struct lt_error *err)
{
	const struct lt_context_opts *limits = &lt_context_or_default(ctx)->opts;
	unsigned int slow_depth = lt_scheme_of(name)->depth;
	/* A local file and its checksum file are open together. */
	unsigned int local_depth = lt_min(limits->io_depth, limits->max_open_files / 2);
	unsigned int depth = (slow_depth ? slow_depth : local_depth) / siblings;
	uint64_t start = lt_now();
	int ret = 0;

	lt_cancel_count(0, jobs->count);
	for (size_t i = 0; !ret && i < jobs->count; i++) {
		unsigned int width = lt_min(depth, jobs->count - i);
		bool slow = slow_depth || lt_now() - start > SERIAL_NS + i * SERIAL_NS_EACH;
		struct ring *ring = slow ? ring_new(jobs, width) : NULL;

		if (ring)
			return run_ring(ring, i, err);
		ret = jobs->open(jobs->arg, i, err);
		if (!ret)
			ret = collect(jobs, i, err);
	}
	return ret;
}
