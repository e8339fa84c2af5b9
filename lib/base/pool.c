// SPDX-License-Identifier: MIT
/* A pool of worker threads with one queue of tasks, and parallel loops on top of it. */
#include "base/pool.h"

#include <fenv.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/monitor.h"
#include "base/util.h"

#define SPIN_NS 50000

struct lt_pool {
	const char *name;
	/* The tasks in the queue. Spinning workers read it without the lock. */
	_Atomic uint64_t waiting;
	/* Each of these workers will look at the queue again without being woken. */
	atomic_uint spinning;
	pthread_mutex_t lock; /* guards the rest */
	pthread_cond_t work;
	struct lt_task_queue queue;
	unsigned int unfinished; /* tasks queued or running */
	unsigned int started, limit;
	bool stopping;
	pthread_t threads[];
};

int lt_thread_start(pthread_t *thread, const char *name, void *(*fn)(void *), void *arg,
		    struct lt_error *err)
{
	sigset_t blocked, old;
	int ret;

	/* A fault that is blocked would kill the process without running the program's handler. */
	sigfillset(&blocked);
	sigdelset(&blocked, SIGSEGV);
	sigdelset(&blocked, SIGBUS);
	pthread_sigmask(SIG_SETMASK, &blocked, &old);
	ret = pthread_create(thread, NULL, fn, arg);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (ret) /* EAGAIN, but in our API that means a timeout */
		return lt_fail(err, -ENOMEM, "cannot start a thread: %s", lt_strerror(-ret));
	pthread_setname_np(*thread, name);
	return 0;
}

static void *run_worker(void *arg)
{
	struct lt_pool *pool = arg;

	/* The thread that started this one may flush subnormals, or round another way. */
	fesetmode(FE_DFL_MODE);
	pthread_mutex_lock(&pool->lock);
	for (;;) {
		struct lt_task *task = STAILQ_FIRST(&pool->queue);

		if (task) {
			STAILQ_REMOVE_HEAD(&pool->queue, link);
			pool->waiting--;
			pthread_mutex_unlock(&pool->lock);
			task->run(task);
			pthread_mutex_lock(&pool->lock);
			pool->unfinished--;
		} else if (pool->stopping) {
			break;
		} else {
			pthread_cond_wait(&pool->work, &pool->lock);
		}
	}
	pthread_mutex_unlock(&pool->lock);
	return NULL;
}

static int grow(struct lt_pool *pool, struct lt_error *err)
{
	int ret = lt_thread_start(&pool->threads[pool->started], pool->name, run_worker, pool, err);

	if (!ret)
		pool->started++;
	return ret;
}

int lt_pool_new(struct lt_pool **out, const char *name, unsigned int threads, struct lt_error *err)
{
	struct lt_pool *pool = calloc(1, sizeof(*pool) + threads * sizeof(pthread_t));
	int ret;

	if (!pool)
		return lt_fail_nomem(err);
	pool->name = name;
	pool->limit = threads;
	pthread_mutex_init(&pool->lock, NULL);
	pthread_cond_init(&pool->work, NULL);
	STAILQ_INIT(&pool->queue);

	ret = grow(pool, err);
	if (ret) {
		lt_pool_free(pool);
		return ret;
	}
	*out = pool;
	return 0;
}

int lt_pool_start_all(struct lt_pool *pool, struct lt_error *err)
{
	int ret = 0;

	pthread_mutex_lock(&pool->lock);
	while (!ret && pool->started < pool->limit)
		ret = grow(pool, err);
	pthread_mutex_unlock(&pool->lock);
	return ret;
}

void lt_pool_free(struct lt_pool *pool)
{
	if (!pool)
		return;
	pthread_mutex_lock(&pool->lock);
	pool->stopping = true;
	pthread_cond_broadcast(&pool->work);
	pthread_mutex_unlock(&pool->lock);
	for (unsigned int i = 0; i < pool->started; i++)
		pthread_join(pool->threads[i], NULL);
	pthread_cond_destroy(&pool->work);
	pthread_mutex_destroy(&pool->lock);
	free(pool);
}

void lt_pool_post(struct lt_pool *pool, struct lt_task *task, void (*run)(struct lt_task *task))
{
	task->run = run;
	pthread_mutex_lock(&pool->lock);
	STAILQ_INSERT_TAIL(&pool->queue, task, link);
	pool->waiting++;
	/* If no thread can be had, those that there are get to the task later. */
	if (++pool->unfinished > pool->started && pool->started < pool->limit)
		grow(pool, NULL);
	/* A worker that is woken for nothing can take the core of one that has work. */
	if (pool->waiting > pool->spinning)
		pthread_cond_signal(&pool->work);
	pthread_mutex_unlock(&pool->lock);
}

/*
 * A parallel loop, which needs no lock. The caller and each helper task own a range of the jobs, so
 * that one loop after another finds its data in the same core's cache. A thread claims a job by
 * incrementing a range's @next, and steals from the other ranges when its own is empty. Whoever
 * completes the last job posts @finished. The loop is reference counted, because a helper may start
 * long after that.
 */
struct loop {
	lt_refs refs;
	struct lt_pool *pool;
	void (*fn)(void *arg, uint64_t job);
	void *arg;
	uint64_t jobs;
	size_t count;
	int cpu; /* that the caller was on */
	_Atomic uint64_t jobs_done;
	sem_t finished;
	struct range {
		struct lt_task task; /* of its helper; the first is the caller's */
		struct loop *loop;
		_Atomic uint64_t next;
		uint64_t end;
		char padding[64];
	} ranges[];
};

/*
 * Waking a thread takes longer than a small job. So both the thread that waits for a loop's end and
 * a helper that has run out of jobs spin for a moment before they sleep.
 */
static void spin_until(const _Atomic uint64_t *counter, uint64_t value, bool equal)
{
	uint64_t end = lt_now() + SPIN_NS;

	while ((*counter == value) != equal && lt_now() < end)
		sched_yield();
}

static void run_jobs(struct loop *loop, size_t own)
{
	uint64_t done = 0;

	for (size_t i = 0; i < loop->count; i++) {
		struct range *s = &loop->ranges[(own + i) % loop->count];

		for (uint64_t job; s->next < s->end && (job = s->next++) < s->end; done++)
			loop->fn(loop->arg, job);
	}
	if (done && atomic_fetch_add(&loop->jobs_done, done) + done == loop->jobs)
		sem_post(&loop->finished);
}

static void loop_unref(struct loop *loop)
{
	if (!lt_refs_put(&loop->refs))
		return;
	sem_destroy(&loop->finished);
	free(loop);
}

static void run_helper(struct lt_task *task)
{
	struct range *own = container_of(task, struct range, task);
	struct loop *loop = own->loop;
	struct lt_pool *pool = loop->pool;
	bool shares_cpu;

	run_jobs(loop, (size_t)(own - loop->ranges));
	shares_cpu = sched_getcpu() == loop->cpu;
	loop_unref(loop);
	/* It would stay there while it spun. Waking it lets the kernel choose a CPU again. */
	if (shares_cpu)
		return;
	pool->spinning++;
	spin_until(&pool->waiting, 0, false);
	pool->spinning--;
}

void lt_pool_for(struct lt_pool *pool, uint64_t jobs, void (*fn)(void *arg, uint64_t job),
		 void *arg)
{
	size_t count = pool ? lt_min(pool->limit, jobs) : 1;
	struct loop *loop = count > 1 ? malloc(sizeof(*loop) + count * sizeof(struct range)) : NULL;

	if (!loop) {
		for (uint64_t job = 0; job < jobs; job++)
			fn(arg, job);
		return;
	}
	*loop = (struct loop){
		.refs = count, .pool = pool, .fn = fn, .arg = arg, .jobs = jobs, .count = count
	};
	loop->cpu = sched_getcpu();
	sem_init(&loop->finished, 0, 0);
	for (size_t i = 0; i < count; i++)
		loop->ranges[i] = (struct range){ .loop = loop,
						  .next = jobs * i / count,
						  .end = jobs * (i + 1) / count };
	for (size_t i = 1; i < count; i++)
		lt_pool_post(pool, &loop->ranges[i].task, run_helper);
	run_jobs(loop, 0);
	spin_until(&loop->jobs_done, jobs, true);
	while (sem_wait(&loop->finished))
		;
	loop_unref(loop);
}
