/* SPDX-License-Identifier: MIT */
/* Compressing on all cores: chunks are collected, coded side by side, and handed on in order. */
#ifndef LT_STORE_JOBS_H
#define LT_STORE_JOBS_H

#include "base/context.h"
#include "io/codec/planes.h"

/* More than any codec makes of a chunk. */
#define LT_CODED_MAX (LT_LTZ_CHUNK + 4 * KiB)

struct lt_job {
	struct lt_content content;
	struct lt_method method;
	size_t size;
	ssize_t length; /* of @out, or an error */
	void *state; /* the codec's, kept for the next chunk in this place */
	char in[LT_LTZ_CHUNK], out[LT_CODED_MAX];
};

struct lt_jobs_ops {
	void (*code)(struct lt_job *job, enum lt_isa isa); /* on any thread */
	void (*free)(void *state);
	int (*emit)(void *owner, const struct lt_job *job, struct lt_error *err);
};

/* Start it with the first three fields. Where chunks are cut does not depend on the threads. */
struct lt_jobs {
	const struct lt_jobs_ops *ops;
	void *owner;
	struct lt_context *ctx;
	struct lt_job *jobs;
	size_t count, room; /* jobs[count] is being filled */
};

/* A chunk that this starts is taken to hold @content. */
int lt_jobs_write(struct lt_jobs *b, const void *data, size_t len, struct lt_content content,
		  struct lt_error *err);
/* Ends the chunk that is being filled. */
int lt_jobs_cut(struct lt_jobs *b, struct lt_error *err);
/* Likewise, and emits all. */
int lt_jobs_flush(struct lt_jobs *b, struct lt_error *err);
void lt_jobs_destroy(struct lt_jobs *b);

#endif
