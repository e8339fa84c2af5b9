/* SPDX-License-Identifier: MIT */
/*
 * A monitor is the lock and the condition variable of an asynchronous request, such as a load.
 * Workers change the request under the lock, and set @ready while the caller has something to
 * collect. The caller waits on the condition variable, or polls an eventfd that follows @ready.
 */
#ifndef LT_BASE_MONITOR_H
#define LT_BASE_MONITOR_H

#include <lazytensor/base.h>
#include <pthread.h>
#include <time.h>

#include "base/util.h"

struct lt_monitor {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	unsigned int generation; /* of the process whose threads serve the request */
	int fd; /* an eventfd, made when first asked for, that is readable while @ready */
	bool ready;
};

struct lt_deadline {
	struct timespec at;
	bool never;
};

void lt_monitor_init(struct lt_monitor *m);
void lt_monitor_destroy(struct lt_monitor *m);

/* How a public call takes the lock: fails in a forked child, where nothing serves the request. */
int lt_monitor_enter(struct lt_monitor *m, struct lt_error *err);

static inline void lt_monitor_lock(struct lt_monitor *m)
{
	pthread_mutex_lock(&m->lock);
}

static inline void lt_monitor_unlock(struct lt_monitor *m)
{
	pthread_mutex_unlock(&m->lock);
}

/* Takes the lock itself. */
int lt_monitor_fd(struct lt_monitor *m, struct lt_error *err);

/* Nanoseconds on the monotonic clock. */
static inline uint64_t lt_now(void)
{
	struct timespec t;

	clock_gettime(CLOCK_MONOTONIC, &t);
	return (uint64_t)lt_nanoseconds(t);
}

struct lt_deadline lt_deadline_in(int timeout_ms);

/* The rest need the lock. */
void lt_monitor_set_ready(struct lt_monitor *m, bool ready);
void lt_monitor_wake(struct lt_monitor *m);
/* Returns 0 when woken, or -EAGAIN at the deadline. A NULL deadline never comes. */
int lt_monitor_wait(struct lt_monitor *m, const struct lt_deadline *deadline, struct lt_error *err);

#endif
