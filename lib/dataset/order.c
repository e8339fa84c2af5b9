// SPDX-License-Identifier: MIT
/* The orders, and the table that has a row for each. */
#include "dataset/order.h"

#include "dataset/buckets.h"
#include "dataset/shuffle.h"

/* What each of an epoch's keys is for. */
enum { KEY_SAMPLES, KEY_BLOCKS, KEY_WITHIN, KEY_EXTRAS };

/* The first @longer blocks have one sample more than @size, and those extras end the epoch. */
struct blocks {
	uint64_t count, size, longer, mixed, key;
	struct lt_shuffle order;
};

static uint64_t key_of(const struct lt_ordering *o, uint64_t epoch, uint64_t use)
{
	return lt_epoch_key(o->seed, epoch, use);
}

/* One run for each rank keeps sequential reads long, and the caller's own batches whole. */
static struct lt_positions share_runs(const struct lt_ordering *o, uint64_t first, uint64_t count)
{
	uint64_t each = count / o->world, more = count % o->world;

	return (struct lt_positions){ first + o->rank * each + lt_min(o->rank, more),
				      each + (o->rank < more), 1 };
}

static struct lt_positions share_round_robin(const struct lt_ordering *o, uint64_t first,
					     uint64_t count)
{
	return (struct lt_positions){ first + o->rank, share_runs(o, first, count).count,
				      o->world };
}

static void draw_shuffled(const struct lt_ordering *o, uint64_t epoch, uint64_t *each, size_t count)
{
	lt_shuffle_each(lt_shuffle_of(o->samples, key_of(o, epoch, KEY_SAMPLES)), each, count);
}

/* A multiple of those that are mixed at a time. */
static uint64_t count_blocks(const struct lt_ordering *o)
{
	return lt_round_up((o->samples - 1) / o->block_size + 1, o->mixed);
}

static struct blocks blocks_of(const struct lt_ordering *o, uint64_t epoch)
{
	uint64_t count = count_blocks(o);

	return (struct blocks){
		.count = count,
		.size = o->samples / count,
		.longer = o->samples % count,
		.mixed = o->mixed,
		.key = key_of(o, epoch, KEY_WITHIN),
		.order = lt_shuffle_of(count, key_of(o, epoch, KEY_BLOCKS)),
	};
}

static uint64_t block_start(const struct blocks *b, uint64_t block)
{
	return block * b->size + lt_min(block, b->longer);
}

static uint64_t block_sample(const struct blocks *b, uint64_t block, uint64_t i)
{
	struct lt_shuffle within =
		lt_shuffle_of(b->size + (block < b->longer), lt_subkey(b->key, block));

	return block_start(b, block) + lt_shuffle_at(&within, i);
}

/* The blocks of a group take turns, so a rank that divides the group reads only its own. */
static void draw_blocks(const struct lt_ordering *o, uint64_t epoch, uint64_t *each, size_t count)
{
	struct blocks b = blocks_of(o, epoch);
	struct lt_shuffle extras = lt_shuffle_of(b.longer, key_of(o, epoch, KEY_EXTRAS));

	for (size_t k = 0; k < count; k++) {
		uint64_t position = each[k], turn = position / b.mixed, block, i = b.size;

		if (position < b.count * b.size) {
			block = lt_shuffle_at(&b.order,
					      turn / b.size * b.mixed + position % b.mixed);
			i = turn % b.size;
		} else {
			block = lt_shuffle_at(&extras, position - b.count * b.size);
		}
		each[k] = block_sample(&b, block, i);
	}
}

static uint64_t count_open(const struct lt_ordering *o)
{
	return o->mixed / lt_common_divisor(o->world, o->mixed);
}

static struct lt_positions block_of(const struct lt_ordering *o, uint64_t sample)
{
	uint64_t count = count_blocks(o), size = o->samples / count;
	uint64_t in_longer = o->samples % count * (size + 1);

	if (sample < in_longer)
		return (struct lt_positions){ lt_round_down(sample, size + 1), size + 1, 1 };
	return (struct lt_positions){ sample - (sample - in_longer) % size, size, 1 };
}

/*
 * The next group's blocks are asked for one by one, spread over the first half of this group. A
 * rank that reads a block at all comes to it once in every @period turns.
 */
static void read_blocks_ahead(const struct lt_ordering *o, uint64_t epoch,
			      struct lt_positions share, lt_read_ahead_fn *fn, void *arg)
{
	struct blocks b = blocks_of(o, epoch);
	uint64_t period = o->world / lt_common_divisor(o->world, o->mixed);

	for (uint64_t i = 0; b.size && i < share.count; i++) {
		uint64_t position = share.first + i * share.stride, slot = position % b.mixed;
		uint64_t turn = position / b.mixed, next = (turn / b.size + 1) * b.mixed + slot;

		if (next < b.count && turn % b.size - slot * b.size / b.mixed / 2 < period)
			fn(arg, block_start(&b, lt_shuffle_at(&b.order, next)), b.size);
	}
}

static struct lt_order_state blocks_state(const struct lt_ordering *o)
{
	return (struct lt_order_state){ o->block_size, (uint32_t)o->mixed };
}

static const struct lt_order_ops orders[] = {
	[LT_ORDER_SEQUENTIAL] = { .share = share_runs },
	[LT_ORDER_SHUFFLE] = { .share = share_runs, .draw = draw_shuffled },
	[LT_ORDER_BLOCKS] = {
		.share = share_round_robin,
		.draw = draw_blocks,
		.read_ahead = read_blocks_ahead,
		.blocks = count_blocks,
		.blocks_open = count_open,
		.block_of = block_of,
		.state = blocks_state,
		.other_state = "another block_size or blocks_mixed",
	},
	[LT_ORDER_LENGTHS] = {
		.share = share_runs,
		.draw = lt_buckets_draw,
		.state = lt_buckets_state,
		.other_state = "another block_size, or samples of other lengths",
	},
};

const struct lt_order_ops *lt_order_find(enum lt_order number)
{
	return (size_t)number < ARRAY_SIZE(orders) ? &orders[number] : NULL;
}
