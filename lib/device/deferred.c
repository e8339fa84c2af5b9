// SPDX-License-Identifier: MIT
/*
 * Each GPU has a queue of deferred frees. Whoever adds to a queue that is not @running starts a
 * thread, which runs the frees with the lock dropped, and ends when the queue is empty. A flush
 * notes @queued, and waits until @done has reached that.
 */
#include "device/deferred.h"

#include <stdlib.h>

#include "base/monitor.h"
#include "base/pool.h"

/* A GPU that is stuck does not keep the process from ending. */
#define EXIT_WAIT_MS 5000

struct queue {
	struct lt_monitor monitor; /* guards the rest */
	STAILQ_HEAD(, lt_deferred) waiting;
	uint64_t queued, done;
	bool running;
};

static struct queue queues[LT_GPUS_MAX];
static pthread_once_t once = PTHREAD_ONCE_INIT;
static atomic_bool in_use, exiting;
static _Thread_local bool in_queue;

static void *run_queue(void *arg)
{
	struct queue *q = arg;
	bool outer = in_queue;

	in_queue = true;
	lt_monitor_lock(&q->monitor);
	for (struct lt_deferred *first; (first = STAILQ_FIRST(&q->waiting));) {
		STAILQ_REMOVE_HEAD(&q->waiting, link);
		lt_monitor_unlock(&q->monitor);
		first->run(first);
		lt_monitor_lock(&q->monitor);
		q->done++;
		lt_monitor_wake(&q->monitor);
	}
	q->running = false;
	lt_monitor_unlock(&q->monitor);
	in_queue = outer;
	return NULL;
}

static void flush(struct queue *q, const struct lt_deadline *deadline)
{
	uint64_t end;

	if (!in_use || in_queue || lt_monitor_enter(&q->monitor, NULL))
		return;
	end = q->queued;
	while (q->done < end && !lt_monitor_wait(&q->monitor, deadline, NULL))
		;
	lt_monitor_unlock(&q->monitor);
}

/* Programs drop their tensors last, and no thread may be in the driver as that shuts down. */
static void at_exit(void)
{
	struct lt_deadline deadline = lt_deadline_in(EXIT_WAIT_MS);

	exiting = true;
	for (struct queue *q = queues; q < queues + LT_GPUS_MAX; q++)
		flush(q, &deadline);
}

/* The driver has started by now, so our handler runs before any of its own. */
static void init(void)
{
	for (struct queue *q = queues; q < queues + LT_GPUS_MAX; q++) {
		lt_monitor_init(&q->monitor);
		STAILQ_INIT(&q->waiting);
	}
	exiting = atexit(at_exit);
	in_use = true;
}

void lt_defer(struct lt_gpu *gpu, struct lt_deferred *deferred,
	      void (*run)(struct lt_deferred *deferred))
{
	struct queue *q = &queues[gpu->index];
	pthread_t thread;
	bool idle;

	pthread_once(&once, init);
	deferred->run = run;
	lt_monitor_lock(&q->monitor);
	STAILQ_INSERT_TAIL(&q->waiting, deferred, link);
	q->queued++;
	idle = !q->running;
	q->running = true;
	lt_monitor_unlock(&q->monitor);
	if (!idle)
		return;
	if (exiting || lt_thread_start(&thread, "lt-free", run_queue, q, NULL))
		run_queue(q);
	else
		pthread_detach(thread);
}

void lt_deferred_flush(int index)
{
	flush(&queues[index], NULL);
}

uint64_t lt_deferred_done(int index)
{
	struct queue *q = &queues[index];
	uint64_t done;

	if (!in_use)
		return 0;
	lt_monitor_lock(&q->monitor);
	done = q->done;
	lt_monitor_unlock(&q->monitor);
	return done;
}
