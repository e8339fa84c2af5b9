/* SPDX-License-Identifier: MIT */
/* A piece's cast, which checks each value as it goes, on the CPU or on a GPU. */
#ifndef LT_LOAD_CAST_H
#define LT_LOAD_CAST_H

#include "compute/range.h"
#include "load/chunk.h"

/* For one piece's work on the CPU, between these two calls. */
struct lt_piece_cast {
	struct lt_cpu cpu;
	struct lt_cast_range range;
	struct lt_cast_fault fault;
};

const struct lt_cpu *lt_cast_begin(struct lt_piece_cast *cast, const struct lt_chunk *chunk,
				   const struct lt_piece *piece);
/* Fails the piece's item, and no other, if a value did not fit. */
void lt_cast_end(const struct lt_piece_cast *cast, struct lt_chunk *chunk,
		 const struct lt_piece *piece);
/* Both of those, around lt_box_copy(). */
void lt_cast_on_cpu(struct lt_chunk *chunk, const struct lt_piece *piece, struct lt_iter *it);

/* Queues a piece's cast or copy on the chunk's copy queue. */
int lt_cast_on_gpu(struct lt_chunk *chunk, const struct lt_piece *piece, const struct lt_iter *it);
/* After a chunk's last such call, and then once its work is done. */
int lt_cast_fetch_faults(struct lt_chunk *chunk);
void lt_cast_report_faults(struct lt_chunk *chunk);

#endif
