// SPDX-License-Identifier: MIT
/* Making a joined source, whose parts must cover it exactly, and opening those parts. */
#include "compute/joined/joined.h"

#include "base/checksum.h"
#include "base/error.h"
#include "base/index.h"

#define PRIME (((uint64_t)1 << 61) - 1)

int lt_part_compare(const void *left, const void *right, void *rank)
{
	const struct lt_joined_part *a = left, *b = right;

	for (uint32_t i = 0; i < 2 * *(const uint32_t *)rank; i++)
		if (a->box[i] != b->box[i])
			return a->box[i] < b->box[i] ? -1 : 1;
	return 0;
}

static uint64_t position(uint64_t seed, uint32_t dim, int64_t index)
{
	const uint64_t key[] = { seed, dim, (uint64_t)index };

	return lt_checksum(key, sizeof(key)) % PRIME;
}

/* A box's volume modulo a prime, once every index has been moved to a random position. */
static uint64_t random_volume(uint64_t seed, const int64_t *corner, const int64_t *shape,
			      uint32_t rank)
{
	uint64_t volume = 1;

	for (uint32_t d = 0; d < rank; d++) {
		int64_t start = corner ? corner[d] : 0;
		uint64_t side =
			PRIME + position(seed, d, start + shape[d]) - position(seed, d, start);

		volume = (uint64_t)((unsigned __int128)volume * side % PRIME);
	}
	return volume;
}

/*
 * The parts' volumes add up to the whole's for every spacing of the indices only if each element is
 * in one part. One secret spacing tests that in linear time, and errs with a chance of 2^-55.
 */
static int check_cover(const struct lt_joined_opts *opts, struct lt_error *err)
{
	const struct lt_tensor *whole = opts->whole;
	uint64_t seed = (uint64_t)lt_hash("high", 4) << 32 | lt_hash("low", 3);
	uint64_t total = 0, random_total = 0;
	uint32_t rank = whole->rank;

	for (const struct lt_joined_part *p = opts->parts; p < opts->parts + opts->count; p++) {
		uint64_t volume = 1;

		for (uint32_t d = 0; d < rank; d++)
			volume *= (uint64_t)p->box[rank + d];
		total = lt_min(total + volume, INT64_MAX);
		random_total += random_volume(seed, p->box, p->box + rank, rank);
		random_total %= PRIME;
	}
	if (total == whole->numel && random_total == random_volume(seed, NULL, whole->shape, rank))
		return 0;
	return lt_fail(err, -EBADMSG,
		       "its chunks %s: they have %" PRIu64 " elements, and %s has %" PRIu64,
		       total < whole->numel ? "leave holes" :
		       total > whole->numel ? "overlap" :
					      "overlap and leave holes",
		       total, LT_SHAPE(whole->shape, rank), whole->numel);
}

void lt_part_store_unref(struct lt_part_store *store)
{
	if (store && lt_refs_put(&store->refs))
		store->free(store);
}

static void joined_free(struct lt_source *source)
{
	struct lt_joined *j = lt_source_joined(source);

	for (size_t i = 0; i < j->count; i++)
		lt_tensor_unref(j->parts[i].tensor);
	lt_part_store_unref(j->store);
	lt_tensor_unref(j->whole);
	free(j);
}

static const struct lt_source_ops joined_ops = {
	.readv = lt_joined_readv,
	.advise = lt_joined_advise,
	.free = joined_free,
};

struct lt_joined *lt_source_joined(struct lt_source *source)
{
	return source && source->ops == &joined_ops ?
		       container_of(source, struct lt_joined, source) :
		       NULL;
}

/* No dimension before the axis is cut, so the parts are in the order of their corners along it. */
static void index_parts(struct lt_joined *j)
{
	uint32_t rank = j->whole->rank;
	int64_t reach = 0;

	j->axis = rank ? rank - 1 : 0;
	for (const struct lt_joined_part *p = j->parts; p < j->parts + j->count; p++)
		for (uint32_t d = 0; d < j->axis; d++)
			if (p->box[d])
				j->axis = d;
	for (size_t i = 0; rank && i < j->count; i++) {
		const int64_t *box = j->parts[i].box;

		reach = (int64_t)lt_max(reach, box[j->axis] + box[rank + j->axis]);
		j->reach[i] = reach;
	}
}

int lt_joined_new(struct lt_source **out, const struct lt_joined_opts *opts, struct lt_error *err)
{
	size_t box_size = 2 * sizeof(int64_t) * opts->whole->rank, count = opts->count;
	size_t inputs_size = opts->input_count * sizeof(struct lt_source *);
	int ret = check_cover(opts, err);
	struct lt_joined *j;
	char *boxes;

	if (ret)
		return ret;
	j = calloc(1, sizeof(*j) + count * (sizeof(*j->parts) + sizeof(*j->reach) + box_size) +
			      inputs_size);
	if (!j)
		return lt_fail_nomem(err);
	j->parts = (struct lt_joined_part *)(j + 1);
	j->reach = (int64_t *)(j->parts + count);
	boxes = (char *)(j->reach + count);
	ret = lt_source_derive(&j->source, &joined_ops,
			       memcpy(boxes + count * box_size, opts->inputs, inputs_size),
			       opts->input_count, opts->whole->nbytes, err);
	if (ret) {
		free(j);
		return ret;
	}
	for (; j->count < count; j->count++, boxes += box_size) {
		struct lt_joined_part *p =
			memcpy(&j->parts[j->count], &opts->parts[j->count], sizeof(*p));

		p->box = memcpy(boxes, p->box, box_size);
		lt_tensor_ref(p->tensor);
	}
	j->whole = lt_tensor_ref(opts->whole);
	j->pairs = opts->pairs;
	j->store = opts->store;
	if (j->store)
		lt_refs_get(&j->store->refs);
	index_parts(j);
	*out = &j->source;
	return 0;
}

/* Threads that meet here each open the part, and the first to finish has its tensor kept. */
int lt_part_open(struct lt_tensor **out, const struct lt_joined *joined,
		 struct lt_joined_part *part, struct lt_error *err)
{
	struct lt_tensor *opened, *none = NULL;

	if (!part->tensor) {
		int ret = joined->store->open(&opened, joined, part, err);

		if (ret)
			return ret;
		if (!atomic_compare_exchange_strong(&part->tensor, &none, opened))
			lt_tensor_unref(opened);
	}
	*out = part->tensor;
	return 0;
}
