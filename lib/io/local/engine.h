/* SPDX-License-Identifier: MIT */
/* Read engines keep many requests that wait on a disk in flight, off the workers. */
#ifndef LT_IO_ENGINE_H
#define LT_IO_ENGINE_H

#include <sys/uio.h>

#include "base/context.h"

enum lt_io_op {
	LT_IO_READ, /* preadv(fd, iov, count, offset) */
	LT_IO_POPULATE, /* MADV_POPULATE_READ of iov[0] */
};

/* Tried once. The submitter deals with a short or failed result. */
struct lt_io {
	struct lt_task task; /* the engine's */
	enum lt_io_op op;
	int fd, count;
	const struct iovec *iov;
	uint64_t offset;
	uint64_t huge_length; /* for the buffered engine: so much is first cached in huge pages */
	/* Runs on an engine thread and must not block. @result is a byte count or -errno. */
	void (*done)(struct lt_io *io, ssize_t result);
};

struct lt_io_engine {
	enum lt_engine kind;
	void (*submit)(struct lt_io_engine *engine, struct lt_io *io);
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
