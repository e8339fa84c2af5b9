// SPDX-License-Identifier: MIT
/* Interposes on pwrite(), to hold up the library's writes or to fail them. */
#include "stall.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <unistd.h>

static atomic_bool stalled;
static atomic_int waiting, failure;

__attribute__((visibility("default"))) ssize_t pwrite(int fd, const void *buf, size_t n,
						      off_t offset)
{
	__typeof__(pwrite64) *next = (__typeof__(pwrite64) *)dlsym(RTLD_NEXT, "pwrite64");

	waiting++;
	while (stalled)
		usleep(1000);
	waiting--;
	if (!failure)
		return next(fd, buf, n, offset);
	errno = failure;
	return -1;
}

void stall_disk(void)
{
	stalled = true;
}

void await_stall(void)
{
	while (!waiting)
		usleep(1000);
}

void resume_disk(int error)
{
	failure = error;
	stalled = false;
}
