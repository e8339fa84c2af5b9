/* SPDX-License-Identifier: MIT */
/* Adding a product of low rank to a matrix. lt_matmul() needs a BLAS, which users may not have. */
#ifndef MERGE_PRODUCT_H
#define MERGE_PRODUCT_H

#include <lazytensor/lazytensor.h>

#define TILE_COLUMNS 32

struct product {
	float *out;
	size_t pitch, rows, columns, rank;
	const float *left; /* [rows, rank] */
	const float *right; /* [tiles, rank, TILE_COLUMNS], with zeros past the last column */
	float scale;
};

/* out += scale * left @ right, on all cores. */
void add_product(const struct product *p, struct lt_context *context);

#endif
