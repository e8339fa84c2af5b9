/* SPDX-License-Identifier: MIT */
/* Checkpoints of three tensors, whose every byte tells which save it is from. */
#ifndef VERSIONS_H
#define VERSIONS_H

#include "../support/support.h"

#define TENSORS 3
#define TENSOR_BYTES 3000

struct version {
	int shards; /* 1 for one piece; 0 for nothing at all */
	bool sums;
	int number; /* from 1 to 255 */
	size_t tensor_bytes; /* default TENSOR_BYTES */
};

/* These two never assert, so that any thread or child may call them. */
int save_version(const char *path, struct version v, struct lt_context *ctx, struct lt_error *why);
/* Returns the number that all tensors and metadata agree on, -EDOM for a mix, or an error. */
int load_version(const char *path, struct lt_context *ctx, struct lt_error *why);

/* The version in a safetensors file or index, read with none of the library's code; 0 if none. */
int read_version(const char *path);

#endif
