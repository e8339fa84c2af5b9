// SPDX-License-Identifier: MIT
/*
 * Splitting items into parts.
 *
 * Mostly each part copies one overlap to its place. A view that is no box cannot be moved so, nor
 * can a scan put columns in order. Then the last part reads the joined source itself, and those
 * before it only check the CRCs, which such reads pass over.
 */
#include "load/parts.h"

#include "base/error.h"
#include "compute/gpu/gpu.h"
#include "compute/joined/joined.h"
#include "load/scan-all.h"

/* So many parts' headers are requested before the first of them is waited for. */
#define HEADERS_AHEAD 256

struct split {
	struct lt_pipeline *pipeline;
	struct lt_work_item *whole;
	size_t count; /* of overlaps */
	bool scatters; /* some overlap is not one run of the result */
	bool direct; /* each overlap is copied by a part */
};

static bool is_joined(const struct lt_work_item *item)
{
	return !item->tied && item->nbytes && lt_source_joined(item->reader.source);
}

static int advise_header(void *count, const struct lt_overlap *o, struct lt_error *err)
{
	if (o->part->tensor)
		return 0;
	o->joined->store->advise(o->joined->store, o->part);
	++*(size_t *)count;
	return 0;
}

static int survey(void *arg, const struct lt_overlap *o, struct lt_error *err)
{
	struct split *s = arg;
	int64_t run = 1;

	s->count++;
	for (uint32_t d = o->joined->whole->rank; d--; run *= o->count[d])
		s->scatters |= o->count[d] > 1 && o->out_strides[d] != run;
	return 0;
}

static bool can_copy_overlaps(const struct split *s)
{
	const struct lt_work_item *whole = s->whole;

	if (lt_dtype_is_packed(whole->dtype) || !lt_joined_splits(whole->source, whole->dest))
		return false;
	if (!s->scatters || whole->to_host)
		return true;
	return !s->pipeline->consumer->reads_slots && !lt_gpu_ready(whole->to_queue->gpu, NULL);
}

/* Takes over the references. */
static int add_part(struct split *s, struct lt_tensor *source, struct lt_tensor *dest,
		    enum lt_dtype dtype, struct lt_error *err)
{
	struct lt_work_item *whole = s->whole, *part = &whole->parts[whole->part_count++];
	int ret;

	part->whole = whole;
	part->source = source;
	part->dest = dest;
	part->dtype = dtype;
	part->device = whole->device;
	part->to_queue = whole->to_queue;
	part->whole_offset = dest && s->direct ? dest->offset : 0;
	if (whole->to)
		part->to = whole->to + part->whole_offset;
	ret = lt_item_type(part, LT_DTYPE_NONE, err);
	if (!ret)
		ret = lt_item_route(part, s->pipeline, err);
	lt_tensor_unref(dest);
	part->dest = NULL;
	return ret;
}

static int add_copy(void *arg, const struct lt_overlap *o, struct lt_error *err)
{
	struct split *s = arg;
	struct lt_tensor *source = NULL, *dest;
	int ret = lt_overlap_source(&source, o, err);

	if (!ret)
		ret = lt_overlap_dest(&dest, o, s->whole->dtype, err);
	if (!ret)
		return add_part(s, source, dest, s->whole->dtype, err);
	lt_tensor_unref(source);
	return ret;
}

static int add_check(void *arg, const struct lt_overlap *o, struct lt_error *err)
{
	struct split *s = arg;
	struct lt_work_item *check = &s->whole->parts[s->whole->part_count];
	struct lt_tensor *stored, *bytes;
	struct lt_storage *storage;
	int ret = lt_part_open(&stored, o->joined, o->part, err);

	if (ret)
		return ret;
	storage = stored->storage;
	if (!o->complete || !storage->crc.end || s->pipeline->flags & LT_LOAD_NO_VERIFY ||
	    (storage->crc_matched && !lt_is_whole_member(stored)))
		return 0;
	ret = lt_storage_bytes(&bytes, storage, storage->crc.offset, storage->crc.length,
			       stored->name, err);
	if (!ret)
		ret = add_part(s, bytes, NULL, LT_U8, err);
	check->reads_member = check->only_checks = !ret;
	return ret;
}

static int by_offset(const void *left, const void *right)
{
	const struct lt_work_item *a = left, *b = right;

	return (a->whole_offset > b->whole_offset) - (a->whole_offset < b->whole_offset);
}

static int add_parts(struct split *s, struct lt_error *err)
{
	struct lt_work_item *whole = s->whole;
	int ret = lt_joined_visit(whole->source, whole->dest, s->direct ? add_copy : add_check, s,
				  err);

	if (ret)
		return ret;
	if (s->direct)
		qsort(whole->parts, whole->part_count, sizeof(*whole->parts), by_offset);
	else if (whole->part_count)
		ret = add_part(s, lt_tensor_ref(whole->source), lt_tensor_ref(whole->dest),
			       whole->dtype, err);
	return ret;
}

static int split_item(struct lt_pipeline *p, struct lt_work_item *item, struct lt_error *err)
{
	struct split s = { .pipeline = p, .whole = item };
	struct lt_error why;
	int ret;

	lt_joined_visit(item->source, item->dest, survey, &s, NULL);
	s.direct = can_copy_overlaps(&s);
	item->parts = calloc(s.count + !s.direct, sizeof(*item->parts));
	ret = item->parts ? add_parts(&s, &why) : -ENOMEM;
	if (ret == -ENOMEM)
		return lt_fail_nomem_in(err, LT_LABEL(item->source));
	if (ret) {
		while (item->part_count)
			lt_item_destroy(&item->parts[--item->part_count]);
		lt_item_fail(item, &why);
	}
	if (item->part_count)
		item->windowed = false;
	for (size_t i = 0; i < item->part_count; i++)
		item->windowed |= item->parts[i].windowed && item->parts[i].nbytes > p->chunk_bytes;
	item->parts_left = item->part_count;
	return 0;
}

int lt_parts_split(struct lt_pipeline *p, struct lt_error *err)
{
	struct lt_work_item *item = p->items, *ahead = item, *end = p->items + p->count;
	int ret = 0;

	while (!ret && item < end) {
		for (size_t count = 0; ahead < end && count < HEADERS_AHEAD; ahead++)
			if (is_joined(ahead))
				lt_joined_visit(ahead->source, ahead->dest, advise_header, &count,
						NULL);
		for (; !ret && item < ahead; item++)
			ret = is_joined(item) ? split_item(p, item, err) : 0;
	}
	return ret;
}

struct lt_work_item *lt_part_finish(const struct lt_work_item *part)
{
	struct lt_work_item *whole = part->whole;
	struct lt_error why;

	if (part->status && !whole->status) {
		const char *cause = part->why ? part->why : lt_strerror(part->status);

		if (part->source == whole->source)
			lt_error_set(&why, part->status, "%s", cause);
		else
			lt_error_set(&why, part->status, "%s: %s", part->reader.source->name,
				     cause);
		lt_item_fail(whole, &why);
	}
	return --whole->parts_left ? NULL : whole;
}
