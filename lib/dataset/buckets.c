// SPDX-License-Identifier: MIT
/*
 * A shuffled epoch is cut into blocks, and each is sorted by length: down, then up, and so on. So
 * any run of positions has like lengths, whatever the batch size, the ranks or where a run resumed.
 */
#include "dataset/buckets.h"

#include "base/error.h"
#include "dataset/dataset.h"
#include "dataset/shuffle.h"
#include "io/codec/crc.h"

/* Each draw orders its block on the stack. */
#define BLOCK_MAX 4096
/* The same as for a plain shuffle. */
#define KEY_SAMPLES 0

static int add_length(void *arg, uint64_t first, uint64_t rows, struct lt_error *err)
{
	uint32_t **next = arg;

	*(*next)++ = htole32((uint32_t)lt_min(rows, UINT32_MAX));
	return 0;
}

/* Replaces the lengths of all samples by those of the subset's. */
static int keep_chosen(struct lt_sampler *s, struct lt_error *err)
{
	uint32_t *chosen = calloc(s->order.samples, sizeof(*chosen));

	if (!chosen)
		return lt_fail_nomem(err);
	for (uint64_t i = 0; i < s->order.samples; i++) {
		uint64_t sample = i;

		lt_subset_resolve(s->subset, &sample, 1);
		chosen[i] = s->order.lengths[sample];
	}
	free(s->order.lengths);
	s->order.lengths = chosen;
	return 0;
}

int lt_buckets_init(struct lt_sampler *s, const struct lt_dataset *set, struct lt_error *err)
{
	const struct lt_field_state *f = set->fields, *end = f + set->count;
	uint32_t *next;
	int ret;

	if (set->mixture)
		return lt_fail(err, -EINVAL, "a mixture cannot be ordered by length");
	while (f < end && !f->firsts)
		f++;
	if (f == end)
		return lt_fail(err, -EINVAL,
			       "ordering by length needs a field with offsets and no window");
	if (s->order.block_size > BLOCK_MAX)
		return lt_fail(err, -EINVAL, "ordering by length takes a block_size of at most %d",
			       BLOCK_MAX);
	s->order.lengths = next = calloc(f->samples, sizeof(*next));
	ret = next ? lt_offsets_each(f, set->ctx, add_length, &next, err) : lt_fail_nomem(err);
	if (!ret && s->subset)
		ret = keep_chosen(s, err);
	if (!ret)
		s->order.lengths_crc =
			lt_crc32(0, s->order.lengths, s->order.samples * sizeof(*next));
	return ret;
}

/* Sorts @keys, which all differ and come in a random order, only as far as places @from to @to. */
/* NOLINTNEXTLINE(misc-no-recursion): it goes into the smaller side, so at most 12 deep */
static void sort_part(uint64_t *keys, size_t low, size_t high, size_t from, size_t to)
{
	while (high - low > 1 && low < to && from < high) {
		uint64_t pivot = keys[low + (high - low) / 2];
		size_t place = low;

		keys[low + (high - low) / 2] = keys[high - 1];
		for (size_t i = low; i < high - 1; i++) {
			uint64_t key = keys[i];

			keys[i] = keys[place];
			keys[place] = key;
			place += key < pivot;
		}
		keys[high - 1] = keys[place];
		keys[place] = pivot;
		if (place - low < high - place) {
			sort_part(keys, low, place, from, to);
			low = place + 1;
		} else {
			sort_part(keys, place + 1, high, from, to);
			high = place;
		}
	}
}

/* For @count positions that follow one another in one block. */
static void draw_run(const struct lt_ordering *o, struct lt_shuffle shuffle, uint64_t *each,
		     size_t count)
{
	uint64_t block = *each / o->block_size, first = block * o->block_size;
	uint64_t size = lt_min(o->block_size, o->samples - first), from = *each - first;
	uint64_t keys[BLOCK_MAX] = { 0 };

	for (uint64_t i = 0; i < size; i++)
		keys[i] = first + i;
	lt_shuffle_each(shuffle, keys, size);
	for (uint64_t i = 0; i < size; i++) {
		uint32_t length = le32toh(o->lengths[keys[i]]);

		keys[i] = (uint64_t)(block % 2 ? length : ~length) << 32 | i;
	}
	sort_part(keys, 0, size, from, from + count);
	for (size_t k = 0; k < count; k++)
		each[k] = lt_shuffle_at(&shuffle, first + (uint32_t)keys[from + k]);
}

void lt_buckets_draw(const struct lt_ordering *o, uint64_t epoch, uint64_t *each, size_t count)
{
	struct lt_shuffle shuffle =
		lt_shuffle_of(o->samples, lt_epoch_key(o->seed, epoch, KEY_SAMPLES));

	for (size_t n; count; each += n, count -= n) {
		for (n = 1; n < count && each[n] == each[0] + n && each[n] % o->block_size;)
			n++;
		draw_run(o, shuffle, each, n);
	}
}

struct lt_order_state lt_buckets_state(const struct lt_ordering *o)
{
	return (struct lt_order_state){ o->block_size, o->lengths_crc };
}
