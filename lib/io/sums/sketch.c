// SPDX-License-Identifier: MIT
/*
 * Sketches, as lazytensor-ltsum(5) specifies them, for one instruction set. Each bit of a block
 * goes into one bit of parity. Rotations keep a change that repeats from cancelling itself.
 */
#include "io/sums/sketch.h"

#include "base/util.h"

#if defined(LT_BUILD_AVX2) || defined(LT_BUILD_AVX512)
#define VECTOR 32
#else
#define VECTOR 16
#endif

#define STRIPE 256
#define VECTORS (STRIPE / VECTOR)
/* A lane of 8 bits can count the zeros of this many stripes. */
#define STRIPES_COUNTED (255 / VECTORS)

typedef uint64_t words __attribute__((vector_size(VECTOR)));
typedef uint8_t bytes __attribute__((vector_size(VECTOR)));

struct state {
	words parity[VECTORS];
	bytes zeros;
};

static unsigned int rotation(uint64_t number)
{
	return (unsigned int)(number * number * UINT64_C(0x9e3779b97f4a7c15) >> 58);
}

#define ROTATE(value, by) ((value) << (by) | (value) >> (-(by)&63))

static inline void add_stripe(struct state *s, const char *data, size_t number)
{
	unsigned int by = rotation(number);

#pragma GCC unroll 16
	for (size_t i = 0; i < VECTORS; i++) {
		words v;

		memcpy(&v, data + i * VECTOR, VECTOR);
		s->parity[i] ^= ROTATE(v, by);
		s->zeros -= (bytes)((bytes)v == 0);
	}
}

static inline uint64_t flush_zeros(struct state *s)
{
	bytes counts = s->zeros;
	uint64_t total = 0;

	for (size_t i = 0; i < VECTOR; i++)
		total += counts[i];
	s->zeros = (bytes){ 0 };
	return total;
}

uint64_t LT_VARIANT(lt_sketch)(const char *data, size_t len)
{
	size_t whole = len / STRIPE, rest = len % STRIPE;
	uint64_t zeros = 0, parity = 0, lanes[STRIPE / 8];
	struct state s = { 0 };

	for (size_t i = 0; i < whole; zeros += flush_zeros(&s))
		for (size_t end = lt_min(i + STRIPES_COUNTED, whole); i < end; i++)
			add_stripe(&s, data + i * STRIPE, i);
	if (rest) {
		char last[STRIPE] = { 0 };

		memcpy(last, data + len - rest, rest);
		add_stripe(&s, last, whole);
		zeros += flush_zeros(&s) - (STRIPE - rest);
	}
	memcpy(lanes, s.parity, sizeof(lanes));
	for (size_t i = 0; i < ARRAY_SIZE(lanes); i++)
		parity ^= ROTATE(lanes[i], rotation(i));
	return ((parity ^ parity >> LT_SKETCH_PARITY_BITS) & LT_SKETCH_PARITY) |
	       lt_min(zeros, UINT16_MAX) << LT_SKETCH_PARITY_BITS;
}
