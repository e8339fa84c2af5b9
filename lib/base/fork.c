// SPDX-License-Identifier: MIT
/* Fork handlers. These are the library's only process-wide hooks. */
#include "base/fork.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "base/pages.h"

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

/* The lock guards both lists. fork() waits until nobody holds it, so the handlers do not take it.
 */
static pthread_mutex_t lists_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, lt_lock_fd) lock_fds;
static LIST_HEAD(, lt_fork_copy) copies;

static pthread_once_t once = PTHREAD_ONCE_INIT;
static unsigned int generation;

/* With no room for a copy, sharing the pages is better than leaving the child a hole. */
static void make_copies(void)
{
	for (struct lt_fork_copy *c = LIST_FIRST(&copies); c; c = LIST_NEXT(c, link)) {
		c->copy = lt_pages_map(c->size);
		if (c->copy)
			memcpy(c->copy, c->start, c->size);
		else
			madvise(c->start, c->size, MADV_DOFORK);
	}
}

static void drop_copies(void)
{
	for (struct lt_fork_copy *c = LIST_FIRST(&copies); c; c = LIST_NEXT(c, link)) {
		if (c->copy)
			lt_pages_unmap(c->copy, c->size);
		else
			madvise(c->start, c->size, MADV_DONTFORK);
	}
}

static void place_copies(void)
{
	for (struct lt_fork_copy *c = LIST_FIRST(&copies); c; c = LIST_NEXT(c, link)) {
		if (c->copy)
			mremap(c->copy, c->size, c->size, MREMAP_MAYMOVE | MREMAP_FIXED, c->start);
		c->start = NULL;
	}
	LIST_INIT(&copies);
}

static void before_fork(void)
{
	pthread_mutex_lock(&gate.mutex);
	gate.forks++;
	while (gate.holds)
		pthread_cond_wait(&gate.changed, &gate.mutex);
	make_copies();
}

static void in_parent(void)
{
	drop_copies();
	gate.forks--;
	pthread_cond_broadcast(&gate.changed);
	pthread_mutex_unlock(&gate.mutex);
}

static void in_child(void)
{
	generation++;
	place_copies();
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
		lt_lock(&lists_lock);
		LIST_INSERT_HEAD(&lock_fds, f, link);
		lt_unlock(&lists_lock);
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
	lt_lock(&lists_lock);
	LIST_REMOVE(f, link);
	f->open = false;
	lt_unlock(&lists_lock);
	close(f->fd);
}

/* No other kind of memory takes this advice. */
bool lt_pages_are_private(void *start, size_t size)
{
	bool accepted;

	lt_fork_hold();
	accepted = !madvise(start, size, MADV_WIPEONFORK);
	madvise(start, size, MADV_KEEPONFORK);
	lt_fork_release();
	return accepted;
}

void lt_fork_copy_add(struct lt_fork_copy *c, void *start, size_t size)
{
	lt_lock(&lists_lock);
	*c = (struct lt_fork_copy){ .start = start, .size = lt_round_up(size, lt_page_size()) };
	LIST_INSERT_HEAD(&copies, c, link);
	lt_unlock(&lists_lock);
}

void lt_fork_copy_remove(struct lt_fork_copy *c)
{
	if (!c->start)
		return;
	lt_lock(&lists_lock);
	LIST_REMOVE(c, link);
	c->start = NULL;
	lt_unlock(&lists_lock);
}
