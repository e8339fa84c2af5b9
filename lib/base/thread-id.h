/* SPDX-License-Identifier: MIT */
/* The kernel's number for a thread. Unlike a pthread_t, it is not the next thread's too. */
#ifndef LT_BASE_THREAD_ID_H
#define LT_BASE_THREAD_ID_H

#include <sys/syscall.h>
#include <unistd.h>

/* glibc has gettid() only from 2.30. */
static inline pid_t lt_thread_id(void)
{
	return (pid_t)syscall(SYS_gettid);
}

#endif
