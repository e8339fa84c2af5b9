/* SPDX-License-Identifier: MIT */
/* Compressing on all cores: chunks are collected, coded side by side, and handed on in order. */
#ifndef LT_STORE_ENCODER_H
#define LT_STORE_ENCODER_H

#include "base/context.h"
#include "io/codec/planes.h"

/* More than any codec makes of a chunk. */
#define LT_CODED_MAX (LT_LTZ_CHUNK + 4 * KiB)

struct lt_encoder_chunk {
	struct lt_content content;
	struct lt_method method;
	size_t size;
	ssize_t length; /* of @out, or an error */
	void *state; /* the codec's, kept for the next chunk in this place */
	char in[LT_LTZ_CHUNK], out[LT_CODED_MAX];
};

struct lt_encoder_ops {
	size_t state_size; /* a state starts zeroed */
	/* Fills chunk->out, on any thread. Returns its length, or an error. */
	ssize_t (*code)(struct lt_encoder_chunk *chunk, enum lt_isa isa);
	void (*free)(void *state);
	int (*emit)(void *owner, const struct lt_encoder_chunk *chunk, struct lt_error *err);
};

/* Start it with the first three fields. Where chunks are cut does not depend on the threads. */
struct lt_encoder {
	const struct lt_encoder_ops *ops;
	void *owner;
	struct lt_context *ctx;
	struct lt_encoder_chunk *chunks;
	size_t count, room; /* chunks[count] is being filled */
};

/* A chunk that this starts is taken to hold @content. */
int lt_encoder_write(struct lt_encoder *e, const void *data, size_t len, struct lt_content content,
		     struct lt_error *err);
/* Ends the chunk that is being filled. */
int lt_encoder_cut(struct lt_encoder *e, struct lt_error *err);
/* Ends the chunk that is being filled, and emits all that are waiting. */
int lt_encoder_flush(struct lt_encoder *e, struct lt_error *err);
void lt_encoder_destroy(struct lt_encoder *e);

#endif
