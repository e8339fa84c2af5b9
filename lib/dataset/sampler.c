// SPDX-License-Identifier: MIT
/* Orders, and the ranks' shares of them. */
#include "dataset/sampler.h"

#include "dataset/shuffle.h"

/* What each of an epoch's keys is for. */
enum { KEY_SAMPLES, KEY_BLOCKS, KEY_WITHIN, KEY_EXTRAS };

/* The first @longer blocks have one sample more than @size, and those extras end the epoch. */
struct blocks {
	uint64_t count, size, longer, mixed, key;
	struct lt_shuffle order;
};

/* The positions that a rank takes in one step. */
struct share {
	uint64_t first, count, stride;
};

static uint64_t key_of(const struct lt_sampler *s, uint64_t epoch, uint64_t use)
{
	return lt_subkey(lt_subkey(lt_subkey(s->seed, 0), epoch), use);
}

uint64_t lt_sampler_blocks(const struct lt_sampler *s)
{
	return lt_round_up((s->samples - 1) / s->block_size + 1, s->mixed);
}

static struct blocks blocks_of(const struct lt_sampler *s, uint64_t epoch)
{
	uint64_t count = lt_sampler_blocks(s);

	return (struct blocks){
		.count = count,
		.size = s->samples / count,
		.longer = s->samples % count,
		.mixed = s->mixed,
		.key = key_of(s, epoch, KEY_WITHIN),
		.order = lt_shuffle_of(count, key_of(s, epoch, KEY_BLOCKS)),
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
static void draw_blocks(const struct lt_sampler *s, uint64_t epoch, const int64_t *end, int64_t *p)
{
	struct blocks b = blocks_of(s, epoch);
	struct lt_shuffle extras = lt_shuffle_of(b.longer, key_of(s, epoch, KEY_EXTRAS));

	for (; p < end; p++) {
		uint64_t position = (uint64_t)*p, turn = position / b.mixed, block, i = b.size;

		if (position < b.count * b.size) {
			block = lt_shuffle_at(&b.order,
					      turn / b.size * b.mixed + position % b.mixed);
			i = turn % b.size;
		} else {
			block = lt_shuffle_at(&extras, position - b.count * b.size);
		}
		*p = (int64_t)block_sample(&b, block, i);
	}
}

static uint64_t step_size(const struct lt_sampler *s, struct lt_point at)
{
	uint64_t left = s->samples - at.position, step = s->batch * s->world;

	/* If the last step could not give every rank a sample, this one leaves it half of its own.
	 */
	if (s->tail == LT_TAIL_KEEP && left > step && left - step < s->world)
		return (s->batch - s->batch / 2) * s->world;
	return lt_min(step, left);
}

bool lt_sampler_fills_all(const struct lt_sampler *s)
{
	return s->tail != LT_TAIL_KEEP ||
	       (s->batch == 1 ? !(s->samples % s->world) : s->samples >= s->world);
}

uint64_t lt_sampler_steps_left(const struct lt_sampler *s, struct lt_point at)
{
	uint64_t left = s->samples - at.position, step = s->batch * s->world;

	return left / step + (s->tail != LT_TAIL_DROP && left % step);
}

struct lt_point lt_sampler_after(const struct lt_sampler *s, struct lt_point at)
{
	at.position += step_size(s, at);
	return at;
}

/* Runs keep sequential reads long, and the caller's own batches whole. Blocks are dealt. */
static struct share share_of(const struct lt_sampler *s, struct lt_point at)
{
	uint64_t each = step_size(s, at) / s->world, more = step_size(s, at) % s->world;
	uint64_t count = each + (s->rank < more);

	if (s->order == LT_ORDER_BLOCKS)
		return (struct share){ at.position + s->rank, count, s->world };
	return (struct share){ at.position + s->rank * each + lt_min(s->rank, more), count, 1 };
}

size_t lt_sampler_size(const struct lt_sampler *s, struct lt_point at, size_t *padding)
{
	uint64_t count = share_of(s, at).count;

	*padding = s->tail == LT_TAIL_PAD ? s->batch - count : !count;
	return count + *padding;
}

void lt_sampler_draw(const struct lt_sampler *s, struct lt_point at, int64_t *out)
{
	struct share share = share_of(s, at);
	size_t padding, size = lt_sampler_size(s, at, &padding);

	for (size_t i = 0; i < share.count; i++)
		out[i] = (int64_t)(share.first + i * share.stride);
	for (size_t i = 0; i < padding; i++)
		out[share.count + i] = (int64_t)((s->rank + i * s->world) % s->samples);

	if (s->order == LT_ORDER_SHUFFLE)
		lt_shuffle_each(lt_shuffle_of(s->samples, key_of(s, at.epoch, KEY_SAMPLES)),
				(uint64_t *)out, size);
	else if (s->order == LT_ORDER_BLOCKS)
		draw_blocks(s, at.epoch, out + size, out);
	for (size_t i = 0; s->indices && i < size; i++)
		out[i] = s->indices[out[i]];
}

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
	return b ? common_divisor(b, a % b) : a;
}

/*
 * The next group's blocks are asked for one by one, spread over the first half of this group. A
 * rank that reads a block at all comes to it once in every @period turns.
 */
void lt_sampler_ahead(const struct lt_sampler *s, struct lt_point at,
		      void (*fn)(void *arg, uint64_t first, uint64_t count), void *arg)
{
	struct share share = share_of(s, at);
	struct blocks b = blocks_of(s, at.epoch);
	uint64_t period = s->world / common_divisor(s->world, s->mixed);

	for (uint64_t i = 0; b.size && i < share.count; i++) {
		uint64_t position = share.first + i * share.stride, slot = position % b.mixed;
		uint64_t turn = position / b.mixed, next = (turn / b.size + 1) * b.mixed + slot;

		if (next < b.count && turn % b.size - slot * b.size / b.mixed / 2 < period)
			fn(arg, block_start(&b, lt_shuffle_at(&b.order, next)), b.size);
	}
}
