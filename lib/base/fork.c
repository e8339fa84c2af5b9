// SPDX-License-Identifier: MIT
/* Fork handlers. These are the library's only process-wide hooks. */
#include "base/fork.h"

#include "base/error.h"

static struct gate {
	pthread_rwlock_t locks; /* read-held along with each lt_lock() */
	pthread_mutex_t mutex; /* guards the rest */
	pthread_cond_t changed;
	unsigned int holds, forks;
} gate;

static const struct gate open_gate = {
	.locks = PTHREAD_RWLOCK_INITIALIZER,
	.mutex = PTHREAD_MUTEX_INITIALIZER,
	.changed = PTHREAD_COND_INITIALIZER,
};

static pthread_once_t once = PTHREAD_ONCE_INIT;
static unsigned int generation;

static void before_fork(void)
{
	pthread_mutex_lock(&gate.mutex);
	gate.forks++;
	while (gate.holds)
		pthread_cond_wait(&gate.changed, &gate.mutex);
	pthread_mutex_unlock(&gate.mutex);
	pthread_rwlock_wrlock(&gate.locks);
}

static void in_parent(void)
{
	pthread_rwlock_unlock(&gate.locks);
	pthread_mutex_lock(&gate.mutex);
	gate.forks--;
	pthread_cond_broadcast(&gate.changed);
	pthread_mutex_unlock(&gate.mutex);
}

static void in_child(void)
{
	/* The locks record owners and waiters that do not exist here. */
	gate = open_gate;
	generation++;
}

static void install(void)
{
	gate = open_gate;
	pthread_atfork(before_fork, in_parent, in_child);
}

unsigned int lt_generation(void)
{
	pthread_once(&once, install);
	return generation;
}

int lt_generation_check(unsigned int made_in, struct lt_error *err)
{
	if (made_in != lt_generation())
		return lt_fail(err, -ECHILD,
			       "the request was started before a fork, and belongs to the parent");
	return 0;
}

void lt_lock(pthread_mutex_t *mutex)
{
	pthread_once(&once, install);
	pthread_rwlock_rdlock(&gate.locks);
	pthread_mutex_lock(mutex);
}

void lt_unlock(pthread_mutex_t *mutex)
{
	pthread_mutex_unlock(mutex);
	pthread_rwlock_unlock(&gate.locks);
}

void lt_fork_hold(void)
{
	pthread_once(&once, install);
	pthread_mutex_lock(&gate.mutex);
	while (gate.forks)
		pthread_cond_wait(&gate.changed, &gate.mutex);
	gate.holds++;
	pthread_mutex_unlock(&gate.mutex);
}

void lt_fork_release(void)
{
	pthread_mutex_lock(&gate.mutex);
	if (!--gate.holds && gate.forks)
		pthread_cond_broadcast(&gate.changed);
	pthread_mutex_unlock(&gate.mutex);
}
