/* SPDX-License-Identifier: MIT */
/*
 * Boxes: iterators whose operand 1 lies in a source, and how to cut them into tiles and read those.
 */
#ifndef LT_COMPUTE_BOX_H
#define LT_COMPUTE_BOX_H

#include "compute/cpu/cpu.h"
#include "io/source.h"
#include "tensor/tensor.h"

/* What lt_box_gather() needs. It stays in a core's own cache. */
#define LT_BOX_SCRATCH (512 * KiB)
/* The most reads that a cold tile takes. */
#define LT_RUNS_MAX 256

enum lt_tile_order {
	LT_TILES_BALANCED, /* any order, with long runs on both sides */
	LT_TILES_AS_STORED, /* each tile is the next stretch of the source */
	LT_TILES_LOGICAL, /* each tile is the next stretch of the destination */
};

/*
 * How a tile's source lies in a buffer. The first @inner dimensions are close enough to be read
 * as one run, gaps and all; the others take a read each.
 */
struct lt_packing {
	uint32_t inner;
	uint64_t pitch[LT_ITER_RANK]; /* in bytes */
	uint64_t size, runs;
};

struct lt_tiler {
	struct lt_iter box;
	struct lt_tiles tiles;
	uint64_t grain; /* of cuts across a run, so that elements and blocks stay whole */
	uint64_t next, count;
	struct lt_packing cold; /* for direct reads; it has no runs if they would not fit */
};

/* The copy of @source, which is not empty, to @dest; or for NULL, to C order as @dtype. */
int lt_box_init(struct lt_iter *box, const struct lt_tensor *source, const struct lt_tensor *dest,
		enum lt_dtype dtype, struct lt_error *err);
/* Whether going through the destination in order goes back and forth in the source. */
bool lt_box_is_transposed(const struct lt_iter *box);
/* Whether it goes straight through the source, and never skips more than @gap bytes. */
bool lt_box_is_one_run(const struct lt_iter *box, uint64_t gap);

/*
 * Cuts tiler->box into tiles of at most @limit elements, each of which can be read directly into
 * @room bytes and two blocks, unless @room is 0. Runs up to @gap apart are then read as one.
 */
void lt_tiler_start(struct lt_tiler *tiler, enum lt_tile_order order, uint64_t limit, uint64_t room,
		    uint64_t gap);

/*
 * Makes @runs an iterator over a tile's reads, in bytes: operand 0 in the buffer, and operand 1 in
 * the source, where the box starts at @origin. Returns the length of each.
 */
uint64_t lt_box_runs(struct lt_iter *runs, const struct lt_iter *tile,
		     const struct lt_packing *packing, uint64_t origin);
/* Copies a box whose operands are both in memory, on this thread. Changes the box. */
void lt_box_copy(struct lt_iter *box, const struct lt_cpu *cpu);
/* Copies a tile whose runs have been read into @buffer, on this thread. Changes the tile. */
void lt_box_unpack(struct lt_iter *tile, const struct lt_packing *packing, char *buffer,
		   const struct lt_cpu *cpu);

struct lt_box_source {
	struct lt_reader *reader;
	uint64_t origin;
	const struct lt_tensor *tensor; /* whose quirks are undone */
	char *scratch;
	const struct lt_cpu *cpu;
	/* If set, the box is one stretch of this range, and its terms are added to *@sum. */
	const struct lt_crc_range *crc;
	uint32_t *sum;
};

/* As lt_source_advise(), for all of a box that starts at @origin. */
bool lt_box_advise(const struct lt_iter *box, struct lt_source *source, uint64_t origin);
/* Reads a box and copies it, there and then. */
int lt_box_gather(const struct lt_iter *box, const struct lt_box_source *gather,
		  struct lt_error *err);

#endif
