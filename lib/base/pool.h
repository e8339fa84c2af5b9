/* SPDX-License-Identifier: MIT */
/* Worker threads. A task never waits for another task of its pool. */
#ifndef LT_BASE_POOL_H
#define LT_BASE_POOL_H

#include <lazytensor/base.h>
#include <pthread.h>
#include <sys/queue.h>

struct lt_task {
	STAILQ_ENTRY(lt_task) link;
	void (*run)(struct lt_task *task);
};

STAILQ_HEAD(lt_task_queue, lt_task);

struct lt_pool;

/* Starts one thread now, and the others when there is work for them. */
int lt_pool_new(struct lt_pool **out, const char *name, unsigned int threads, struct lt_error *err);
/* Starts all the others now. */
int lt_pool_start_all(struct lt_pool *pool, struct lt_error *err);
/* Runs what is queued, then joins the threads. */
void lt_pool_free(struct lt_pool *pool);

/* Tasks start in the order posted. The pool does not touch a task once it has started. */
void lt_pool_post(struct lt_pool *pool, struct lt_task *task, void (*run)(struct lt_task *task));

/*
 * Runs @fn for each job from 0 to @jobs, in any order, on this thread and on workers as they come
 * free; all on this thread for a NULL @pool. A pool that is busy delays nothing.
 */
void lt_pool_for(struct lt_pool *pool, uint64_t jobs, void (*fn)(void *arg, uint64_t job),
		 void *arg);

/* pthread_create() for a named thread that the program's signals are never delivered to. */
int lt_thread_start(pthread_t *thread, const char *name, void *(*fn)(void *), void *arg,
		    struct lt_error *err);

#endif
