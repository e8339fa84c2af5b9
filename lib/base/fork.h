/* SPDX-License-Identifier: MIT */
/* Staying usable in a forked child, which has our memory but none of our threads. */
#ifndef LT_BASE_FORK_H
#define LT_BASE_FORK_H

#include <lazytensor/base.h>
#include <pthread.h>
#include <sys/queue.h>

/*
 * Counts the forks between the first process and this one. An object that relies on threads stores
 * it, and so can tell later that it is in a child, where those threads do not exist.
 */
unsigned int lt_generation(void);

/* Fails with -ECHILD if a request made in @generation belongs to an ancestor. */
int lt_generation_check(unsigned int generation, struct lt_error *err);

/* For a mutex that is held briefly and often: it spins a little, since sleeping costs far more. */
#define LT_BUSY_MUTEX ((pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP)

/* For mutexes of objects that a child goes on using: fork() waits until none is held. */
void lt_lock(pthread_mutex_t *mutex);
void lt_unlock(pthread_mutex_t *mutex);

/*
 * Before Linux 6.5, a fork during a direct read into private memory can leave the data in the
 * child's copy of the page. So fork() waits until holds, taken around such reads, are released.
 * Any thread may release a hold. Do not take one under lt_lock().
 */
void lt_fork_hold(void);
void lt_fork_release(void);

/* A descriptor that holds a flock(). A child closes its copy, lest the lock outlive us. */
struct lt_lock_fd {
	LIST_ENTRY(lt_lock_fd) link;
	int fd;
	bool open; /* start it false; it also is in a child */
};

/* As open() with O_CLOEXEC and a mode of 0666. Returns 0 or -errno. */
int lt_lock_fd_open(struct lt_lock_fd *f, const char *path, int flags);
/* Harmless if it is not open. */
void lt_lock_fd_close(struct lt_lock_fd *f);

/*
 * Private pages that a GPU reads by their physical address. If a child shared them, the parent's
 * next write would move it to new pages, and the GPU would go on using the old ones. Linux prevents
 * that only from 5.12. So the child inherits none of them, and gets a copy in their place.
 * Start this zeroed.
 */
struct lt_fork_copy {
	LIST_ENTRY(lt_fork_copy) link;
	char *start; /* NULL unless it is listed, which it never is in a child */
	size_t size;
	void *copy; /* during a fork */
};

/* Whether some whole pages are private and anonymous. False where the kernel cannot tell. */
bool lt_pages_are_private(void *start, size_t size);

/* From now on, children get a copy of these whole pages, which have MADV_DONTFORK. */
void lt_fork_copy_add(struct lt_fork_copy *c, void *start, size_t size);
/* Harmless if it is not listed. */
void lt_fork_copy_remove(struct lt_fork_copy *c);

#endif
