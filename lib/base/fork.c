// SPDX-License-Identifier: MIT
/* Fork handlers. These are the library's only process-wide hooks. */
#include "base/fork.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fork-copy.h"
#include "base/util.h"

/*
 * The gate works as a readers-writer lock in which fork() is the writer. A hold is a reader, and
 * costs two atomic operations while no fork is pending. A fork counts itself in @forks, waits until
 * @holds is 0, and keeps the mutex until fork() has returned. A thread that wants a hold meanwhile
 * sees @forks, backs out and queues on the mutex.
 */
static struct {
	pthread_mutex_t mutex;
	pthread_cond_t changed;
	atomic_uint holds, forks;
} gate = { .mutex = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER };

/* The open descriptors that hold a flock(), which a child must close. The lock guards the list. */
static pthread_mutex_t lock_fds_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, lt_lock_fd) lock_fds;

static pthread_once_t once = PTHREAD_ONCE_INIT;
static unsigned int generation;

static void before_fork(void)
{
	pthread_mutex_lock(&gate.mutex);
	gate.forks++;
	while (gate.holds)
		pthread_cond_wait(&gate.changed, &gate.mutex);
	lt_fork_copies_make();
}

static void in_parent(void)
{
	lt_fork_copies_drop();
	gate.forks--;
	pthread_cond_broadcast(&gate.changed);
	pthread_mutex_unlock(&gate.mutex);
}

static void in_child(void)
{
	generation++;
	lt_fork_copies_place();
	for (struct lt_lock_fd *f = LIST_FIRST(&lock_fds); f; f = LIST_NEXT(f, link)) {
		close(f->fd);
		f->open = false;
	}
	LIST_INIT(&lock_fds);
	gate.forks = gate.holds = 0; /* a hold may have been on its way to backing out */
	pthread_cond_init(&gate.changed, NULL); /* its waiters do not exist here */
	pthread_mutex_unlock(&gate.mutex);
}

static void install(void)
{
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

static void hold(bool yield)
{
	pthread_once(&once, install);
	/* A fork counts itself and then looks at the holds, so one of the two sees the other. */
	gate.holds++;
	if (!gate.forks)
		return;
	lt_fork_release();
	pthread_mutex_lock(&gate.mutex);
	while (yield && gate.forks)
		pthread_cond_wait(&gate.changed, &gate.mutex);
	gate.holds++;
	pthread_mutex_unlock(&gate.mutex);
}

/* Reads overlap without a break, so a fork would never get its turn unless they yielded. */
void lt_fork_hold(void)
{
	hold(true);
}

void lt_fork_release(void)
{
	if (--gate.holds || !gate.forks)
		return;
	pthread_mutex_lock(&gate.mutex);
	pthread_cond_broadcast(&gate.changed);
	pthread_mutex_unlock(&gate.mutex);
}

/* Locks nest, so they cannot yield: the fork may be waiting for the outer one. */
void lt_lock(pthread_mutex_t *mutex)
{
	hold(false);
	pthread_mutex_lock(mutex);
}

void lt_unlock(pthread_mutex_t *mutex)
{
	pthread_mutex_unlock(mutex);
	lt_fork_release();
}

int lt_lock_fd_open(struct lt_lock_fd *f, const char *path, int flags)
{
	int ret = 0;

	lt_fork_hold();
	f->fd = open(path, flags | O_CLOEXEC, 0666);
	f->open = f->fd >= 0;
	if (f->open) {
		lt_lock(&lock_fds_lock);
		LIST_INSERT_HEAD(&lock_fds, f, link);
		lt_unlock(&lock_fds_lock);
	} else {
		ret = lt_errno();
	}
	lt_fork_release();
	return ret;
}

void lt_lock_fd_close(struct lt_lock_fd *f)
{
	if (!f->open)
		return;
	/* A child that is about to exec() has not run the handler. */
	flock(f->fd, LOCK_UN);
	lt_lock(&lock_fds_lock);
	LIST_REMOVE(f, link);
	f->open = false;
	lt_unlock(&lock_fds_lock);
	close(f->fd);
}
