/* SPDX-License-Identifier: MIT */
/* Streaming decompressors. */
#ifndef LT_IO_CODEC_H
#define LT_IO_CODEC_H

#include <lazytensor/base.h>

/* A step moves both cursors on. Sizes stay below 4 GiB. */
struct lt_codec_buffers {
	const char *in;
	size_t in_left;
	char *out;
	size_t out_left;
	bool ended; /* the input so far is a complete stream, and all of it has come out */
};

struct lt_codec {
	const char *name;
	uint64_t max_ratio; /* no stream expands by more */
	void *(*new)(void);
	void (*free)(void *state);
	int (*step)(void *state, struct lt_codec_buffers *io, struct lt_error *err);
};

extern const struct lt_codec lt_deflate, lt_zstd;

#endif
