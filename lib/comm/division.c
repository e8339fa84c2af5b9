// SPDX-License-Identifier: MIT
/* Dividing a load among ranks. Each works the whole division out for itself. */
#include "comm/division.h"

#include <stdlib.h>

#include "base/checksum.h"
#include "base/error.h"
#include "compute/joined/joined.h"

/* Whole blocks of every dtype, and an alignment that copies on a GPU like. */
#define FLAT_STEP 256

/* Compressed data is decoded from its front, and only a reader of a whole member checks a CRC. */
static bool stays_whole(const struct lt_tensor *t, bool verify)
{
	const struct lt_storage *storage = t->storage;

	if (lt_source_joined(storage->source))
		return verify && t->listed && !storage->source->checksum_kind;
	return storage->source &&
	       (lt_source_is_sequential(storage->source) ||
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

static void find_cuts(struct lt_segment *seg, bool verify)
{
	const struct lt_work_item *item = seg->item;
	const struct lt_tensor *t = item->source;
	uint64_t step = t->dtype == LT_BYTES ? 1 : FLAT_STEP, elements = step;

	seg->unit = item->nbytes;
	seg->source_unit = t->nbytes;
	if (stays_whole(t, verify) || !(t->contiguous || rows_lie_apart(t)))
		return;
	if (!t->contiguous) {
		elements = t->numel / (uint64_t)t->shape[0];
		step = elements % lt_item_grain(item) ? lt_item_grain(item) : 1;
		elements *= step;
	}
	if (elements >= t->numel)
		return;
	seg->step = step;
	seg->source_unit =
		t->itemsize ? elements * t->itemsize : lt_dtype_bytes(t->dtype, elements);
	seg->unit = lt_item_scale(item, seg->source_unit, item->dtype);
}

/* By the bytes to be read, which a cast can make other than those of the results. */
static void assign_ranges(struct lt_division *d, int world, uint64_t left)
{
	const struct lt_segment *seg = d->segments, *end = seg + d->count;
	uint64_t at = 0;

	for (int rank = 0; rank < world; rank++) {
		uint64_t share = lt_div_up(left, (uint64_t)(world - rank)), assigned = 0;

		while (seg < end && assigned < share) {
			uint64_t done = (at - seg->start) / seg->unit * seg->source_unit;
			uint64_t rest = seg->item->source->nbytes - done, units;

			/* To the nearest cut, but no rank goes without while work is left. */
			units = lt_max((share - assigned + seg->source_unit / 2) / seg->source_unit,
				       !assigned);
			if (rest > share - assigned && units * seg->source_unit < rest) {
				assigned += units * seg->source_unit;
				at += units * seg->unit;
				break;
			}
			assigned += rest;
			at = seg++->end;
		}
		left -= assigned;
		d->starts[rank + 1] = at;
		d->longest = lt_max(d->longest, at - d->starts[rank]);
	}
}

/* Tells two ranks' shares of a tensor apart. */
static uint64_t file_offset(const struct lt_tensor *t)
{
	uint64_t offset;

	lt_tensor_file(t, &offset);
	return offset;
}

static uint64_t digest_item(uint64_t digest, const struct lt_work_item *item, uint64_t step)
{
	const struct lt_tensor *t = item->source;
	uint64_t facts[] = {
		digest,
		lt_checksum(t->name.data, t->name.len),
		lt_checksum(t->shape, t->rank * sizeof(*t->shape)),
		lt_checksum(t->strides, t->rank * sizeof(*t->strides)),
		file_offset(t),
		t->dtype,
		t->quirks,
		item->dtype,
		item->nbytes,
		item->next_tied ? (uint64_t)(item->next_tied - item) : 0,
		step,
	};

	return lt_checksum(facts, sizeof(facts));
}

int lt_division_init(struct lt_division *d, const struct lt_work_item *items, size_t count,
		     int world, bool verify, struct lt_error *err)
{
	uint64_t at = 0, source_bytes = 0;

	*d = (struct lt_division){ .segments = calloc(count + 1, sizeof(*d->segments)),
				   .starts = calloc((size_t)world + 1, sizeof(*d->starts)),
				   .digest = verify };
	if (!d->segments || !d->starts)
		return lt_fail_nomem(err);
	for (const struct lt_work_item *item = items; item < items + count; item++) {
		struct lt_segment seg = { .item = item, .start = at, .end = at + item->nbytes };

		if (item->nbytes && !item->tied) {
			find_cuts(&seg, verify);
			d->segments[d->count++] = seg;
			at = seg.end;
			source_bytes += item->source->nbytes;
		}
		d->digest = digest_item(d->digest, item, seg.step);
	}
	assign_ranges(d, world, source_bytes);
	return 0;
}

void lt_division_destroy(struct lt_division *d)
{
	free(d->segments);
	free(d->starts);
}

static int locate(const void *key, const void *element)
{
	const struct lt_segment *seg = element;
	uint64_t at = *(const uint64_t *)key;

	return at < seg->start ? -1 : at >= seg->end;
}

const struct lt_segment *lt_division_find(const struct lt_division *d, uint64_t at)
{
	return bsearch(&at, d->segments, d->count, sizeof(*d->segments), locate);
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
	lt_view_slice(&v, 0, (int64_t)first, (int64_t)(lt_min(last, (uint64_t)v.shape[0]) - first),
		      1);
	return lt_view_finish(out, &v, 0, err);
}

int lt_segment_cut(struct lt_load_item *out, const struct lt_segment *seg, uint64_t start,
		   uint64_t end, struct lt_error *err)
{
	const struct lt_work_item *item = seg->item;
	uint64_t first = (start - seg->start) / seg->unit * seg->step;
	uint64_t last = lt_div_up(end - seg->start, seg->unit) * seg->step;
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
