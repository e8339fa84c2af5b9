/* SPDX-License-Identifier: MIT */
/* Read engines keep many requests that wait on a disk in flight, off the workers. */
#ifndef LT_IO_ENGINE_H
#define LT_IO_ENGINE_H

#include "io/source.h"

struct lt_uring;

/* It has an io_uring, or else what works everywhere: threads that each block on a request. */
struct lt_io_engine {
	struct lt_uring *uring;
	struct lt_pool *threads;
	char reason[160];
};

/* Reads from request->handle. A request with no file has its buffer populated instead. */
void lt_engine_submit(struct lt_io_engine *engine, struct lt_request *request);

int lt_context_io_engine(struct lt_io_engine **out, struct lt_context *ctx, struct lt_error *err);

/*
 * For cold reads through the page cache: always threads. io_uring fills and copies such pages on
 * too few threads, and takes half as long again.
 */
int lt_context_buffered_engine(struct lt_io_engine **out, struct lt_context *ctx,
			       struct lt_error *err);

#ifdef HAVE_LIBURING
int lt_uring_new(struct lt_uring **out, unsigned int depth, struct lt_error *err);
void lt_uring_submit(struct lt_uring *uring, struct lt_request *request);
/* With nothing in flight. */
void lt_uring_free(struct lt_uring *uring);
#else
#define lt_uring_new(out, depth, err) \
	lt_fail(err, -ENOTSUP, "io_uring is unavailable: built without liburing")
#define lt_uring_submit(uring, request) ((void)0)
#define lt_uring_free(uring) ((void)0)
#endif

#endif
