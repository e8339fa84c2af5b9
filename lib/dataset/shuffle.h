/* SPDX-License-Identifier: MIT */
/* Seeded permutations in constant memory. lazytensor-order(5) fixes their every bit, for good. */
#ifndef LT_DATASET_SHUFFLE_H
#define LT_DATASET_SHUFFLE_H

#include "base/util.h"

/* A Feistel network over pairs of a high part, below @high, and a low part of @bits bits. */
struct lt_shuffle {
	uint64_t count, key, high;
	unsigned int bits, turns;
};

#define LT_GOLDEN 0x9e3779b97f4a7c15

/* The key of part @n of whatever has @key. The mixing is SplitMix64's. */
static inline uint64_t lt_subkey(uint64_t key, uint64_t n)
{
	uint64_t z = key + (n + 1) * LT_GOLDEN;

	z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
	z = (z ^ z >> 27) * 0x94d049bb133111eb;
	return z ^ z >> 31;
}

static inline struct lt_shuffle lt_shuffle_of(uint64_t count, uint64_t key)
{
	unsigned int bits = (64 - (unsigned int)__builtin_clzll(lt_max(count, 4) - 1)) / 2;

	/* Each turn divides a pair's bias by about 2^bits, so small sets need more. */
	return (struct lt_shuffle){
		.count = count,
		.key = key,
		.high = ((lt_max(count, 4) - 1) >> bits) + 1,
		.bits = bits,
		.turns = 2 + (11 + bits) / bits,
	};
}

/* 32 bits that depend on all of @x. */
static inline uint64_t lt_scramble(uint64_t x)
{
	x *= 0xbf58476d1ce4e5b9;
	return (x ^ x >> 32) * 0x94d049bb133111eb >> 32;
}

static inline uint64_t lt_shuffle_at(const struct lt_shuffle *s, uint64_t i)
{
	uint64_t mask = ((uint64_t)1 << s->bits) - 1;

	/* The pairs outnumber the set by less than one low part, so a second pass is rare. */
	do {
		uint64_t high = i >> s->bits, low = i & mask, key = s->key;

		for (unsigned int turn = 0; turn < s->turns; turn++) {
			low = (low + lt_scramble((key += LT_GOLDEN) + high)) & mask;
			high += lt_scramble((key += LT_GOLDEN) + low) * s->high >> 32;
			high -= high >= s->high ? s->high : 0;
		}
		i = high << s->bits | low;
	} while (i >= s->count);
	return i;
}

#endif
