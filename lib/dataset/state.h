/* SPDX-License-Identifier: MIT */
/* A loader's saved state, whose layout is in lazytensor-order(5). */
#ifndef LT_DATASET_STATE_H
#define LT_DATASET_STATE_H

#include "dataset/mixing.h"

enum { LT_STATE_PLAIN = 1, LT_STATE_MIXED };

/* All of version 1, and the start of version 2. Little-endian. */
struct lt_state_head {
	char magic[8];
	uint16_t version;
	uint8_t order;
	union {
		uint8_t indexed;
		uint8_t is_short; /* a mixture's: it lists no sources */
	};
	uint32_t narrow; /* this and @wide are the order's own: see struct lt_order_state */
	uint64_t seed, epoch, position, samples, wide;
	union {
		uint32_t indices_crc;
		uint32_t sources; /* a mixture's */
	};
	uint32_t crc; /* of all before it */
};

/* Of version 1, but for its CRC. */
struct lt_state_head lt_state_head_of(const struct lt_sampler *s, struct lt_point at);
/* Writes @head with its CRC, and returns how many bytes that is. */
size_t lt_state_write(void *state, struct lt_state_head head);

int lt_state_parse(struct lt_state_head *out, const void *state, size_t nbytes,
		   struct lt_error *err);
/* These fail unless @head is of the order that @s has; and of its samples too. */
int lt_state_check_order(const struct lt_state_head *head, const struct lt_sampler *s,
			 struct lt_error *err);
int lt_state_check(const struct lt_state_head *head, const struct lt_sampler *s,
		   struct lt_error *err);

/* The rest are in mixing-state.c, and take the sampler of the mixture's first source. */

size_t lt_mixing_state_size(const struct lt_mixing *m);
/*
 * Writes the whole state if that fits in @size bytes, or else the short one if that will do.
 * Returns how many bytes, or 0. @taken is as from lt_mixing_taken().
 */
size_t lt_mixing_state_write(void *state, size_t size, const struct lt_mixing *m,
			     const struct lt_sampler *first, struct lt_point at,
			     const uint64_t *taken);
/* Makes @m, which is new, go on from a state that has been parsed, and whose cursor is *@at. */
int lt_mixing_state_read(struct lt_mixing *m, struct lt_point *at, const struct lt_sampler *first,
			 const struct lt_state_head *head, const void *state, size_t nbytes,
			 struct lt_error *err);

#endif
