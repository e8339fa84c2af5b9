/* SPDX-License-Identifier: MIT */
/* Read engines keep many requests that wait on a disk in flight, off the workers. */
#ifndef LT_IO_ENGINE_H
#define LT_IO_ENGINE_H

#include "io/source.h"

/* An engine reads from request->handle. A request with no file has its buffer populated instead. */
struct lt_io_engine {
	enum lt_engine kind;
	void (*submit)(struct lt_io_engine *engine, struct lt_request *request);
	void (*free)(struct lt_io_engine *engine); /* with nothing in flight */
	char reason[160];
};

int lt_context_io_engine(struct lt_io_engine **out, struct lt_context *ctx, struct lt_error *err);

/*
 * For cold reads through the page cache: always threads. io_uring fills and copies such pages on
 * too few threads, and takes half as long again.
 */
int lt_context_buffered_engine(struct lt_io_engine **out, struct lt_context *ctx,
			       struct lt_error *err);

int lt_uring_engine_new(struct lt_io_engine **out, unsigned int depth, struct lt_error *err);
int lt_thread_engine_new(struct lt_io_engine **out, unsigned int depth, struct lt_error *err);

#endif
