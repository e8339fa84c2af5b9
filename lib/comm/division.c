// SPDX-License-Identifier: MIT
/* Dividing a load among ranks. Each works the whole division out for itself. */
#include "comm/division.h"

#include <stdlib.h>

#include "base/checksum.h"
#include "base/error.h"

/* Whole blocks of every dtype, and an alignment that copies on a GPU like. */
#define FLAT_STEP 256

/* A stream is decoded from its front, and only a reader of the whole member can check a CRC. */
static bool stays_whole(const struct lt_tensor *t, bool verify)
{
	const struct lt_storage *storage = t->storage;

	return storage->source &&
	       (lt_source_is_stream(storage->source) ||
		(verify && storage->crc.end && (t->listed || t->nbytes == storage->crc.length)));
}

/* If they did not, as in a transpose, every rank would read about all of it. */
static bool rows_lie_apart(const struct lt_tensor *t)
{
	for (uint32_t d = 1; d < t->rank; d++)
		if (t->shape[d] > 1 && t->strides[d] > t->strides[0])
			return false;
	return true;
}

static void find_cuts(struct lt_segment *span, bool verify)
{
	const struct lt_item *item = span->item;
	const struct lt_tensor *t = item->source;
	uint64_t step = t->dtype == LT_BYTES ? 1 : FLAT_STEP, elements = step;

	span->unit = item->nbytes;
	span->source_unit = t->nbytes;
	if (stays_whole(t, verify) || !(t->contiguous || rows_lie_apart(t)))
		return;
	if (!t->contiguous) {
		elements = t->numel / (uint64_t)t->shape[0];
		step = elements % lt_item_grain(item) ? lt_item_grain(item) : 1;
		elements *= step;
	}
	if (elements >= t->numel)
		return;
	span->step = step;
	span->source_unit =
		t->itemsize ? elements * t->itemsize : lt_dtype_bytes(t->dtype, elements);
	span->unit = lt_item_scale(item, span->source_unit, item->dtype);
}

/* By the bytes to be read, which a cast can make other than those of the results. */
static void deal(struct lt_division *d, int world, uint64_t left)
{
	const struct lt_segment *span = d->spans, *end = span + d->count;
	uint64_t at = 0;

	for (int rank = 0; rank < world; rank++) {
		uint64_t share = lt_div_up(left, (uint64_t)(world - rank)), taken = 0;

		while (span < end && taken < share) {
			uint64_t done = (at - span->start) / span->unit * span->source_unit;
			uint64_t rest = span->item->source->nbytes - done, units;

			/* To the nearest cut, but no rank goes without while work is left. */
			units = lt_max((share - taken + span->source_unit / 2) / span->source_unit,
				       !taken);
			if (rest > share - taken && units * span->source_unit < rest) {
				taken += units * span->source_unit;
				at += units * span->unit;
				break;
			}
			taken += rest;
			at = span++->end;
		}
		left -= taken;
		d->starts[rank + 1] = at;
		d->longest = lt_max(d->longest, at - d->starts[rank]);
	}
}

/* Tells two ranks' shares of a tensor apart. */
static uint64_t origin(const struct lt_tensor *t)
{
	uint64_t offset;

	lt_tensor_file(t, &offset);
	return offset;
}

static uint64_t digest_item(uint64_t digest, const struct lt_item *item, uint64_t step)
{
	const struct lt_tensor *t = item->source;
	uint64_t facts[] = {
		digest,
		lt_checksum(t->name.data, t->name.len),
		lt_checksum(t->shape, t->rank * sizeof(*t->shape)),
		lt_checksum(t->strides, t->rank * sizeof(*t->strides)),
		origin(t),
		t->dtype,
		t->quirks,
		item->dtype,
		item->nbytes,
		item->twin ? (uint64_t)(item->twin - item) : 0,
		step,
	};

	return lt_checksum(facts, sizeof(facts));
}

int lt_division_init(struct lt_division *d, const struct lt_item *items, size_t count, int world,
		     bool verify, struct lt_error *err)
{
	uint64_t at = 0, source_bytes = 0;

	*d = (struct lt_division){ .spans = calloc(count + 1, sizeof(*d->spans)),
				   .starts = calloc((size_t)world + 1, sizeof(*d->starts)),
				   .digest = verify };
	if (!d->spans || !d->starts)
		return lt_fail_nomem(err);
	for (const struct lt_item *item = items; item < items + count; item++) {
		struct lt_segment span = { .item = item, .start = at, .end = at + item->nbytes };

		if (item->nbytes && !item->follows) {
			find_cuts(&span, verify);
			d->spans[d->count++] = span;
			at = span.end;
			source_bytes += item->source->nbytes;
		}
		d->digest = digest_item(d->digest, item, span.step);
	}
	deal(d, world, source_bytes);
	return 0;
}

void lt_division_destroy(struct lt_division *d)
{
	free(d->spans);
	free(d->starts);
}

static int locate(const void *key, const void *element)
{
	const struct lt_segment *span = element;
	uint64_t at = *(const uint64_t *)key;

	return at < span->start ? -1 : at >= span->end;
}

const struct lt_segment *lt_division_find(const struct lt_division *d, uint64_t at)
{
	return bsearch(&at, d->spans, d->count, sizeof(*d->spans), locate);
}

static int narrow(struct lt_tensor **out, const struct lt_tensor *t, bool flat, uint64_t first,
		  uint64_t last, struct lt_error *err)
{
	struct lt_view v;

	lt_view_start(&v, t);
	if (flat) {
		v.rank = 0;
		lt_view_insert(&v, 0, (int64_t)t->numel, 1);
	}
	lt_view_take(&v, 0, (int64_t)first, (int64_t)(lt_min(last, (uint64_t)v.shape[0]) - first),
		     1);
	return lt_view_finish(out, &v, 0, err);
}

int lt_segment_cut(struct lt_load_item *out, const struct lt_segment *span, uint64_t start,
		   uint64_t end, struct lt_error *err)
{
	const struct lt_item *item = span->item;
	uint64_t first = (start - span->start) / span->unit * span->step;
	uint64_t last = lt_div_up(end - span->start, span->unit) * span->step;
	bool flat = item->source->contiguous;
	int ret;

	*out = (struct lt_load_item){ .dtype = item->dtype };
	if (end - start == item->nbytes) {
		out->source = lt_tensor_ref(item->source);
		out->dest = lt_tensor_ref(item->dest);
		return 0;
	}
	ret = narrow(&out->source, item->source, flat, first, last, err);
	return ret ? ret : narrow(&out->dest, item->dest, flat, first, last, err);
}
