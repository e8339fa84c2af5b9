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

/* One of an epoch's keys, each of which has a single @use. */
static inline uint64_t lt_epoch_key(uint64_t seed, uint64_t epoch, uint64_t use)
{
	return lt_subkey(lt_subkey(lt_subkey(seed, 0), epoch), use);
}

static inline uint64_t lt_common_divisor(uint64_t a, uint64_t b)
{
	return b ? lt_common_divisor(b, a % b) : a;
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

static inline uint64_t lt_shuffle_turn(const struct lt_shuffle *s, uint64_t turn, uint64_t i)
{
	uint64_t key = s->key + (2 * turn + 1) * LT_GOLDEN, high = i >> s->bits;
	uint64_t low = (i + lt_scramble(key + high)) & (((uint64_t)1 << s->bits) - 1);

	high += lt_scramble(key + LT_GOLDEN + low) * s->high >> 32;
	return (high < s->high ? high : high - s->high) << s->bits | low;
}

static inline uint64_t lt_shuffle_at(const struct lt_shuffle *s, uint64_t i)
{
	/* The pairs outnumber the set by less than one low part, so a second pass is rare. */
	do
		for (unsigned int turn = 0; turn < s->turns; turn++)
			i = lt_shuffle_turn(s, turn, i);
	while (i >= s->count);
	return i;
}

/* lt_shuffle_at() for many, in place. A turn at a time, their multiplications overlap. */
static inline void lt_shuffle_each(struct lt_shuffle s, uint64_t *each, size_t count)
{
	for (unsigned int turn = 0; turn < s.turns; turn++)
		for (size_t k = 0; k < count; k++)
			each[k] = lt_shuffle_turn(&s, turn, each[k]);
	for (size_t k = 0; k < count; k++)
		if (each[k] >= s.count)
			each[k] = lt_shuffle_at(&s, each[k]);
}

#endif
