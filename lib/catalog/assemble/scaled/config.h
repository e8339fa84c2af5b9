/* SPDX-License-Identifier: MIT */
/*
 * What a model's configuration says of its quantisation. The names, dtypes and shapes of a weight's
 * parts settle most of its layout, so this has only what they leave open. A configuration can give
 * different layers different sizes; all are listed, and each weight takes the one that fits it.
 */
#ifndef LT_CATALOG_SCALED_CONFIG_H
#define LT_CATALOG_SCALED_CONFIG_H

#include "io/source.h"

#define LT_BLOCK_SHAPES_MAX 16

struct lt_block_shape {
	uint64_t rows, columns;
};

struct lt_quant_config {
	bool found; /* if not, the rest is zero */
	char unsupported[120]; /* why no weight can be decoded, or empty */
	struct lt_block_shape blocks[LT_BLOCK_SHAPES_MAX]; /* a group is a block of one row */
	size_t block_count;
	unsigned int bits; /* a bit for each size of packed code that it names */
	bool has_zeros, has_groups; /* some weights have zero points, or a g_idx that matters */
	enum { LT_GPTQ_UNKNOWN, LT_GPTQ_V1, LT_GPTQ_V2 } gptq;
	bool has_conv1d; /* in place of linear layers, as GPT-2 has */
};

/* Reads the configuration beside @file. One that is not there is no failure. */
int lt_quant_config_read(struct lt_quant_config *config, struct lt_source *file,
			 struct lt_error *err);

#endif
