/* SPDX-License-Identifier: MIT */
/* Opening many files at once, with the result that opening them in turn would have. */
#ifndef LT_CATALOG_PARALLEL_H
#define LT_CATALOG_PARALLEL_H

#include "io/open.h"

typedef int lt_open_step_fn(void *arg, size_t index, struct lt_error *err);

struct lt_open_jobs {
	size_t count;
	lt_open_step_fn *open; /* runs on any thread, and only a little ahead of @collect */
	lt_open_step_fn *collect; /* runs on the calling thread, in order, for each that opened */
	void *arg;
};

/*
 * Stops at the first failure in the jobs' order, and returns it. Later jobs may have been opened by
 * then, and their results are the caller's to drop. The scheme of @name decides how many run at
 * once.
 */
int lt_open_parallel(const struct lt_open_jobs *jobs, struct lt_context *ctx, const char *name,
		     struct lt_error *err);

/* The most threads that the process has address space for, to open files on. */
uint64_t lt_open_threads_max(void);

#endif
