/* SPDX-License-Identifier: MIT */
/* Boxes: copies between two strided layouts, and how to cut them into tiles. */
#ifndef LT_LOAD_BOX_H
#define LT_LOAD_BOX_H

#include "io/source.h"
#include "tensor/tensor.h"

/* Sizes are at least 2 and multiply to less than 2^63, so this is never short. */
#define LT_BOX_RANK 64
/* What lt_box_gather() needs. It stays in a core's own cache. */
#define LT_BOX_SCRATCH (512 * KiB)

struct lt_box {
	uint64_t from, to; /* the offsets of the first unit */
	unsigned int unit; /* bytes that move as one: 1, 2, 4, 8 or 16 */
	unsigned int rank; /* at least 1 */
	struct lt_dim {
		uint64_t size;
		uint64_t from, to; /* strides, in bytes */
	} dims[LT_BOX_RANK];
};

enum lt_tile_order {
	LT_TILES_BALANCED, /* any order, with long runs on both sides */
	LT_TILES_AS_STORED, /* each tile is the next stretch of the source */
	LT_TILES_LOGICAL, /* each tile is the next stretch of the destination */
};

struct lt_tiler {
	struct lt_box box;
	uint64_t tile[LT_BOX_RANK], at[LT_BOX_RANK];
	bool done;
};

/* The copy of @source, not empty and at offset @from, to @dest's layout; or to C order for NULL. */
void lt_box_init(struct lt_box *box, const struct lt_tensor *source, uint64_t from,
		 const struct lt_tensor *dest);
uint64_t lt_box_nbytes(const struct lt_box *box);

/* Cuts tiler->box into tiles of at most @limit bytes. */
void lt_tiler_start(struct lt_tiler *tiler, enum lt_tile_order order, uint64_t limit);
/* Only while !tiler->done. */
void lt_tiler_next(struct lt_tiler *tiler, struct lt_box *tile);

/* Reads a box, whose first unit goes to @to. Swaps words of @swap bytes unless that is 0. */
int lt_box_gather(const struct lt_box *box, struct lt_reader *reader, char *to, unsigned int swap,
		  char *scratch, struct lt_error *err);

#endif
