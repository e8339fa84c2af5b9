/* SPDX-License-Identifier: MIT */
/* Where one rank's part of a DTensor lies in the whole. */
#ifndef LT_FORMAT_DTENSOR_H
#define LT_FORMAT_DTENSOR_H

#include <lazytensor/base.h>

/* In the memory of its table, whose entry of that name is the part, and has as many dimensions. */
struct lt_dtensor {
	struct lt_dtensor *next;
	struct lt_str name;
	const int64_t *shape, *corner; /* these count F4 in pairs, as PyTorch does */
	uint64_t place; /* the rank's, in its mesh in C order */
};

#endif
