/* SPDX-License-Identifier: MIT */
/*
 * An order maps the positions of an epoch to samples, by arithmetic alone, so that any step can be
 * drawn without those before it. lazytensor-order(5) fixes every bit of each.
 */
#ifndef LT_DATASET_ORDER_H
#define LT_DATASET_ORDER_H

#include <lazytensor/loader.h>

/* Some of an epoch's positions: @count of them, @stride apart. */
struct lt_positions {
	uint64_t first, count, stride;
};

/* What a saved state holds of an order's own options. An order with more of them stores a hash. */
struct lt_order_state {
	uint64_t wide;
	uint32_t narrow;
};

/* An order with its options. */
struct lt_ordering {
	const struct lt_order_ops *ops;
	enum lt_order number;
	uint64_t seed;
	uint64_t samples; /* in an epoch; not 0 */
	uint64_t rank, world;
	uint64_t block_size, mixed; /* for an order that has blocks */
	uint32_t *lengths; /* LT_ORDER_LENGTHS: of each sample, little-endian; the loader's */
	uint32_t lengths_crc;
};

/* Is told of @count neighbouring samples, from @first on, that will soon be drawn. */
typedef void lt_read_ahead_fn(void *arg, uint64_t first, uint64_t count);

/* A row of the table of orders. Only share() is required. */
struct lt_order_ops {
	/* This rank's positions among the @count of a step, which start at @first. */
	struct lt_positions (*share)(const struct lt_ordering *o, uint64_t first, uint64_t count);
	/* Replaces each of @count positions by its sample. Without it, the two are the same. */
	void (*draw)(const struct lt_ordering *o, uint64_t epoch, uint64_t *each, size_t count);
	/* Calls @fn for the samples that the step which draws @share should start to read. */
	void (*read_ahead)(const struct lt_ordering *o, uint64_t epoch, struct lt_positions share,
			   lt_read_ahead_fn *fn, void *arg);
	/* How many blocks of neighbours it cuts an epoch into. With this it accepts block_size. */
	uint64_t (*blocks)(const struct lt_ordering *o);
	/* With that: how many of them this rank draws from at a time, and the one that has a
	 * sample. */
	uint64_t (*blocks_open)(const struct lt_ordering *o);
	struct lt_positions (*block_of)(const struct lt_ordering *o, uint64_t sample);
	/* Its own options, for the saved state, and how a message says that those differ. */
	struct lt_order_state (*state)(const struct lt_ordering *o);
	const char *other_state;
};

/* NULL if no order has that number. */
const struct lt_order_ops *lt_order_find(enum lt_order number);

#endif
