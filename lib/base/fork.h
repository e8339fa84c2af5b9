/* SPDX-License-Identifier: MIT */
/* Staying usable in a forked child, which has our memory but none of our threads. */
#ifndef LT_BASE_FORK_H
#define LT_BASE_FORK_H

#include <lazytensor/base.h>
#include <pthread.h>

/* Differs between a process and its children. What is tied to threads remembers it. */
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

#endif
