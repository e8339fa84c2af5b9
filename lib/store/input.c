// SPDX-License-Identifier: MIT
/*
 * Each part of the input is read in one of three ways. Plain host memory is passed on where it
 * lies. Anything lazy, strided, cast or on a GPU comes from one ordered scan. A background save
 * also loads the last parts into a snapshot, after which they too lie in memory.
 *
 * The writer goes through the caller's tensors from the front, so the last ones would be the last
 * that the caller may change. Copying only those frees all of them as early as a queue of that size
 * would.
 */
#include "store/input.h"

#include <lazytensor/view.h>
#include <stdlib.h>

#include "base/error.h"
#include "io/cancel.h"
#include "io/mapping.h"
#include "load/scan.h"

#define STEP (1 * MiB)

static bool make_room(struct lt_save_input *in)
{
	struct lt_input_part *grown = lt_grow(in->parts, in->count, sizeof(*grown));

	if (grown)
		in->parts = grown;
	return grown;
}

/* The tensor, under the name that an error in its cast is to give. */
static int name_for_errors(struct lt_tensor **out, struct lt_tensor *t,
			   const struct lt_tensor *like, struct lt_error *err)
{
	struct lt_layout layout = lt_tensor_layout(t);
	int ret;

	if (t->dtype == like->dtype || t->name.len || !like->name.len) {
		*out = lt_tensor_ref(t);
		return 0;
	}
	ret = lt_tensor_describe(out, &layout, (struct lt_naming){ like->name, t->descr }, err);
	if (ret)
		return ret;
	(*out)->storage = lt_storage_ref(t->storage);
	(*out)->offset = t->offset;
	(*out)->quirks = t->quirks;
	return 0;
}

int lt_input_add(struct lt_save_input *in, struct lt_tensor *t, const struct lt_tensor *like,
		 struct lt_error *err)
{
	bool plain = lt_is_plain_memory(t) && t->dtype == like->dtype;
	struct lt_input_part part = { NULL, like->dtype, like->nbytes,
				      plain ? LT_PART_IN_MEMORY : LT_PART_SCANNED };
	int ret;

	if (!like->nbytes)
		return 0;
	ret = make_room(in) ? name_for_errors(&part.tensor, t, like, err) : lt_fail_nomem(err);
	if (!ret)
		in->parts[in->count++] = part;
	return ret;
}

int lt_input_require_checks(struct lt_save_input *in, bool optional, struct lt_error *err)
{
	bool verify = !(in->opts.flags & LT_SCAN_NO_VERIFY);
	int ret = 0;

	for (size_t i = 0; !ret && i < in->count; i++)
		ret = lt_unchecked_add(&in->unchecked, in->parts[i].tensor, verify, err);
	if (ret)
		return ret;
	if (optional && in->unchecked.by_request) {
		lt_unchecked_destroy(&in->unchecked);
		return 0;
	}
	return 1;
}

static bool reads_memory(struct lt_source *source)
{
	for (size_t i = 0; i < source->input_count; i++)
		if (reads_memory(source->inputs[i]))
			return true;
	return lt_source_memory(source);
}

static bool can_change(const struct lt_tensor *t)
{
	const struct lt_storage *storage = t->storage;

	if (storage->source)
		return reads_memory(storage->source);
	return !storage->mapping || storage->mapping->mode;
}

/* Cuts part @at in two: the second has the last rows that fit @nbytes, or else one. */
static bool split(struct lt_save_input *in, size_t at, uint64_t nbytes)
{
	struct lt_tensor *halves[2], *t = in->parts[at].tensor;
	uint64_t row_bytes = in->parts[at].nbytes / (uint64_t)t->shape[0];
	int64_t last = (int64_t)lt_max(nbytes / row_bytes, 1),
		rows[] = { t->shape[0] - last, last };
	struct lt_input_part *p;

	if (!make_room(in) || lt_tensor_split(halves, t, 0, rows, 2, NULL))
		return false;
	p = &in->parts[at];
	memmove(p + 1, p, (in->count++ - at) * sizeof(*p));
	for (int i = 0; i < 2; i++) {
		p[i].tensor = halves[i];
		p[i].nbytes = row_bytes * (uint64_t)rows[i];
	}
	lt_tensor_unref(t);
	return true;
}

/* One step towards a last uncaptured part that fits @nbytes. False if none can. */
static bool shorten_last_part(struct lt_save_input *in, uint64_t nbytes)
{
	struct lt_input_part *p = &in->parts[in->captured_at - 1];
	struct lt_tensor *t = p->tensor;

	if (!t->itemsize || lt_dtype_is_packed(p->dtype) || nbytes < p->nbytes / lt_tensor_numel(t))
		return false;
	if (t->shape[0] == 1) {
		if (lt_tensor_select(&p->tensor, t, 0, 0, NULL))
			return false;
		lt_tensor_unref(t);
		return true;
	}
	if (!split(in, in->captured_at - 1, nbytes))
		return false;
	in->captured_at++;
	return true;
}

static void choose_snapshot(struct lt_save_input *in, uint64_t room)
{
	for (in->captured_at = in->count; in->captured_at;) {
		struct lt_input_part *p = &in->parts[in->captured_at - 1];

		if (!can_change(p->tensor)) {
			in->captured_at--;
		} else if (p->nbytes <= room) {
			p->method = LT_PART_SNAPSHOT;
			room -= p->nbytes;
			in->captured_at--;
		} else if (!shorten_last_part(in, room)) {
			return;
		}
	}
}

static int start_scan(struct lt_save_input *in, struct lt_error *err)
{
	struct lt_tensor **tensors = calloc(in->count + 1, sizeof(struct lt_tensor *));
	enum lt_dtype *dtypes = calloc(in->count + 1, sizeof(*dtypes));
	struct lt_scan_opts opts = in->opts;
	int ret = tensors && dtypes ? 0 : lt_fail_nomem(err);
	size_t count = 0;

	for (size_t i = 0; !ret && i < in->count; i++) {
		tensors[count] = in->parts[i].tensor;
		dtypes[count] = in->parts[i].dtype;
		count += in->parts[i].method == LT_PART_SCANNED;
	}
	opts.size = sizeof(opts);
	opts.flags |= LT_SCAN_ORDERED;
	opts.dtypes = dtypes;
	if (!ret && count)
		ret = lt_scan_start_beside(&in->scan, tensors, count, &opts, in->beside, err);
	free(tensors);
	free(dtypes);
	return ret;
}

static int start_snapshot(struct lt_save_input *in, struct lt_error *err)
{
	struct lt_load_opts opts = {
		.size = sizeof(opts),
		.context = in->opts.context,
		.stream = in->opts.stream,
		.flags = (in->opts.flags & LT_SCAN_NO_VERIFY ? LT_LOAD_NO_VERIFY : 0) |
			 (in->opts.flags & LT_SCAN_SATURATE ? LT_LOAD_SATURATE : 0)
	};
	struct lt_load_item *items = calloc(in->count + 1, sizeof(*items));
	size_t count = 0;
	int ret;

	if (!items)
		return lt_fail_nomem(err);
	for (const struct lt_input_part *p = in->parts; p < in->parts + in->count; p++)
		if (p->method == LT_PART_SNAPSHOT)
			items[count++] =
				(struct lt_load_item){ .source = p->tensor, .dtype = p->dtype };
	ret = count ? lt_load_start(&in->snapshot, items, count, &opts, err) : 0;
	free(items);
	return ret;
}

int lt_input_start(struct lt_save_input *in, uint64_t snapshot_bytes, struct lt_error *err)
{
	int ret;

	choose_snapshot(in, snapshot_bytes);
	ret = start_snapshot(in, err);
	return ret ? ret : start_scan(in, err);
}

int lt_input_await_snapshot(struct lt_save_input *in, struct lt_error *err)
{
	struct lt_input_part **owners;
	struct lt_tensor *copy;
	size_t index = 0;
	int ret;

	if (!in->snapshot)
		return 0;
	owners = calloc(in->count, sizeof(struct lt_input_part *));
	if (!owners)
		return lt_fail_nomem(err);
	for (struct lt_input_part *p = in->parts; p < in->parts + in->count; p++)
		if (p->method == LT_PART_SNAPSHOT)
			owners[index++] = p;
	while ((ret = lt_load_next(in->snapshot, LT_FOREVER, &index, &copy, err)) > 0) {
		lt_tensor_unref(owners[index]->tensor);
		owners[index]->tensor = copy;
		owners[index]->method = LT_PART_IN_MEMORY;
	}
	free(owners);
	lt_load_free(in->snapshot);
	in->snapshot = NULL;
	return ret;
}

/* As lt_scan_next(), but it can be stopped while a server keeps it waiting. */
static int next_span(struct lt_span *span, struct lt_save_input *in, struct lt_error *err)
{
	struct lt_error why; /* a timeout must leave no message in @err */
	int ret;

	while ((ret = lt_scan_next(in->scan, LT_CANCEL_POLL_MS, span, &why)) == -EAGAIN)
		if ((ret = lt_waiting_poll(in->waiting, err)))
			return ret;
	if (ret < 0 && err)
		*err = why;
	return ret;
}

int lt_input_next(struct lt_save_input *in, lt_consume_fn *consume, void *arg, struct lt_error *err)
{
	struct lt_input_part *p = &in->parts[in->next];
	struct lt_span span = { 0 };
	int ret = lt_unchecked_check(&in->unchecked, &in->opts, in->waiting, err);

	lt_unchecked_destroy(&in->unchecked);
	while (!ret && !span.last) {
		if (p->method == LT_PART_IN_MEMORY) {
			span.offset += span.nbytes;
			span.data = lt_tensor_address(p->tensor) + span.offset;
			span.nbytes = lt_min(p->nbytes - span.offset, STEP);
			span.last = span.offset + span.nbytes == p->nbytes;
		} else {
			ret = next_span(&span, in, err);
		}
		if (ret >= 0)
			ret = lt_waiting_poll(in->waiting, err);
		if (!ret)
			ret = consume(arg, span.data, span.nbytes, err);
		if (!ret)
			in->bytes_done += span.nbytes;
	}
	if (ret)
		return ret;
	lt_tensor_unref(p->tensor);
	p->tensor = NULL;
	in->next++;
	return 0;
}

void lt_input_destroy(struct lt_save_input *in)
{
	lt_load_free(in->snapshot);
	lt_scan_free(in->scan);
	lt_unchecked_destroy(&in->unchecked);
	for (size_t i = 0; i < in->count; i++)
		lt_tensor_unref(in->parts[i].tensor);
	free(in->parts);
}
