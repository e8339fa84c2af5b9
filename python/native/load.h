/* SPDX-License-Identifier: MIT */
/* A load and what it is for, which load() runs to its end and iterate() a result at a time. */
#ifndef NATIVE_LOAD_H
#define NATIVE_LOAD_H

#include "native.h"

struct job {
	struct lt_load_opts opts;
	struct lt_load_item *items; /* which own their sources */
	size_t count;
	struct framework framework;
	/* Borrowed from the arguments, as the framework is. */
	PyObject *sources, *dests, *progress, *allocate;
	PyObject *names; /* the caller's name for each item, or NULL */

	struct lt_load *load;
	PyObject *results; /* a list; NULL if there are destinations */
	PyObject *made; /* the results by address, so that tied ones are one object; or NULL */
	/* Handles on what @allocate gave, so that no thread of the library's calls a deleter. */
	PyObject *allocated;
};

/* Fills a zeroed job in from the arguments of load(). Clear it even if this fails. */
int job_parse(struct job *job, PyObject *args, PyObject *keywords);
int job_start(struct job *job);
/* Returns 1 with an item, 0 at the end, -EAGAIN after a short wait for none, or -1. */
int job_take(struct job *job, size_t *index, struct lt_tensor **tensor);
void job_clear(struct job *job);

#endif
