/* SPDX-License-Identifier: MIT */
/* Where a tensor starts in an allocation that it shares with others. */
#ifndef LT_LOAD_ALIGNMENT_H
#define LT_LOAD_ALIGNMENT_H

#include "io/source.h"

#define LT_HOST_ALIGN 64
#define LT_GPU_ALIGN 256
/* From this size, being congruent to the file is worth up to a block of padding. */
#define LT_CONGRUENT_MIN (128 * KiB)

/*
 * The offset for a tensor of @nbytes that follows @end. If its bytes are read from a file as they
 * are, @from points to their offset there. Where that and the address agree within a block, direct
 * reads go straight to their place; but its elements must stay aligned to @word.
 */
static inline uint64_t lt_aligned_offset(uint64_t end, bool on_host, uint64_t nbytes,
					 const uint64_t *from, uint64_t word)
{
	if (on_host && from && nbytes >= LT_CONGRUENT_MIN && *from % word == 0)
		return end + (*from - end) % LT_DIRECT_ALIGN;
	return lt_round_up(end, on_host ? LT_HOST_ALIGN : LT_GPU_ALIGN);
}

#endif
