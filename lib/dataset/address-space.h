/* SPDX-License-Identifier: MIT */
/* Which of the caller's memory is a mapping of a file, as a numpy memmap's is. */
#ifndef LT_DATASET_ADDRESS_SPACE_H
#define LT_DATASET_ADDRESS_SPACE_H

#include <lazytensor/base.h>

/* The ranges that are of no file, as they were at the first question. Start it zeroed. */
struct lt_address_space {
	uint64_t *bounds; /* the start and the end of each, rising; the owner frees them */
	size_t count;
	bool known;
};

/* True also where that cannot be found out. */
bool lt_address_may_be_mapped(struct lt_address_space *space, const void *data, uint64_t length);

#endif
