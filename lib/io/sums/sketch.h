/* SPDX-License-Identifier: MIT */
/* A block's sketch, which bounds from below how many of its bits have changed. */
#ifndef LT_IO_SKETCH_H
#define LT_IO_SKETCH_H

#include "base/variant.h"

/* A sketch is this many bits of parity, and above them a count of zero bytes. */
#define LT_SKETCH_PARITY_BITS 48
#define LT_SKETCH_PARITY ((UINT64_C(1) << LT_SKETCH_PARITY_BITS) - 1)

typedef uint64_t lt_sketch_fn(const char *data, size_t len);
lt_sketch_fn LT_VARIANTS(lt_sketch);

static inline uint64_t lt_sketch(const char *data, size_t len)
{
	enum lt_isa isa = lt_context_isa(NULL);

	return LT_VARIANT_FOR(isa, lt_sketch)(data, len);
}

#endif
