// SPDX-License-Identifier: MIT
/* Supplies. */
#include "store/input.h"

#include <lazytensor/view.h>
#include <stdlib.h>

#include "base/error.h"
#include "io/mapping.h"

#define STEP (1 * MiB)

static bool make_room(struct lt_supply *s)
{
	struct lt_portion *more;

	if (s->count < s->room)
		return true;
	more = reallocarray(s->portions, 2 * s->count + 2, sizeof(*more));
	if (!more)
		return false;
	s->portions = more;
	s->room = 2 * s->count + 2;
	return true;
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

int lt_supply_add(struct lt_supply *s, struct lt_tensor *t, const struct lt_tensor *like,
		  struct lt_error *err)
{
	/* A scan reads a mapped tensor from its file, so truncation is an error, not a signal. */
	bool plain = t->storage->data && t->storage->device.type == LT_DEVICE_CPU &&
		     t->contiguous && t->dtype == like->dtype && !t->storage->mapping;
	struct lt_portion portion = { NULL, like->dtype, like->nbytes,
				      plain ? LT_AS_IT_LIES : LT_SCANNED };
	int ret;

	if (!like->nbytes)
		return 0;
	ret = make_room(s) ? name_for_errors(&portion.tensor, t, like, err) : lt_fail_nomem(err);
	if (!ret)
		s->portions[s->count++] = portion;
	return ret;
}

int lt_supply_vouch(struct lt_supply *s, const struct lt_scan_opts *opts, bool optional,
		    struct lt_error *err)
{
	bool verify = !(opts->flags & LT_SCAN_NO_VERIFY);
	int ret = 0;

	for (size_t i = 0; !ret && i < s->count; i++)
		ret = lt_unchecked_add(&s->unchecked, s->portions[i].tensor, verify, err);
	if (ret)
		return ret;
	if (optional && s->unchecked.by_request) {
		lt_unchecked_destroy(&s->unchecked);
		return 0;
	}
	s->check_opts = (struct lt_scan_opts){ .size = sizeof(*opts),
					       .context = opts->context,
					       .flags = opts->flags & LT_SCAN_KEEP_CACHED };
	return 1;
}

static bool can_change(const struct lt_tensor *t)
{
	const struct lt_storage *storage = t->storage;

	if (storage->source)
		return lt_source_memory(lt_source_base(storage->source));
	return !storage->mapping || storage->mapping->mode;
}

/* Cuts portion @at in two: the second has the last rows that fit @nbytes, or else one. */
static bool split(struct lt_supply *s, size_t at, uint64_t nbytes)
{
	struct lt_tensor *halves[2], *t = s->portions[at].tensor;
	uint64_t row_bytes = s->portions[at].nbytes / (uint64_t)t->shape[0];
	int64_t last = (int64_t)lt_max(nbytes / row_bytes, 1),
		rows[] = { t->shape[0] - last, last };
	struct lt_portion *p;

	if (!make_room(s) || lt_tensor_split(halves, t, 0, rows, 2, NULL))
		return false;
	p = &s->portions[at];
	memmove(p + 1, p, (s->count++ - at) * sizeof(*p));
	for (int i = 0; i < 2; i++) {
		p[i].tensor = halves[i];
		p[i].nbytes = row_bytes * (uint64_t)rows[i];
	}
	lt_tensor_unref(t);
	return true;
}

/* One step towards a last uncaptured portion that fits @nbytes. False if none can. */
static bool cut_down(struct lt_supply *s, uint64_t nbytes)
{
	struct lt_portion *p = &s->portions[s->captured_at - 1];
	struct lt_tensor *t = p->tensor;

	if (!t->itemsize || lt_dtype_is_packed(p->dtype) || nbytes < p->nbytes / lt_tensor_numel(t))
		return false;
	if (t->shape[0] == 1) {
		if (lt_tensor_select(&p->tensor, t, 0, 0, NULL))
			return false;
		lt_tensor_unref(t);
		return true;
	}
	if (!split(s, s->captured_at - 1, nbytes))
		return false;
	s->captured_at++;
	return true;
}

static void choose_snapshot(struct lt_supply *s, uint64_t room)
{
	for (s->captured_at = s->count; s->captured_at;) {
		struct lt_portion *p = &s->portions[s->captured_at - 1];

		if (!can_change(p->tensor)) {
			s->captured_at--;
		} else if (p->nbytes <= room) {
			p->way = LT_SNAPSHOT;
			room -= p->nbytes;
			s->captured_at--;
		} else if (!cut_down(s, room)) {
			return;
		}
	}
}

static int start_scan(struct lt_supply *s, struct lt_scan_opts opts, struct lt_error *err)
{
	struct lt_tensor **tensors = calloc(s->count + 1, sizeof(struct lt_tensor *));
	enum lt_dtype *dtypes = calloc(s->count + 1, sizeof(*dtypes));
	int ret = tensors && dtypes ? 0 : lt_fail_nomem(err);
	size_t count = 0;

	for (size_t i = 0; !ret && i < s->count; i++) {
		tensors[count] = s->portions[i].tensor;
		dtypes[count] = s->portions[i].dtype;
		count += s->portions[i].way == LT_SCANNED;
	}
	opts.size = sizeof(opts);
	opts.flags |= LT_SCAN_ORDERED;
	opts.dtypes = dtypes;
	if (!ret && count)
		ret = lt_scan_start(&s->scan, tensors, count, &opts, err);
	free(tensors);
	free(dtypes);
	return ret;
}

static int start_snapshot(struct lt_supply *s, const struct lt_scan_opts *scan,
			  struct lt_error *err)
{
	struct lt_load_opts opts = {
		.size = sizeof(opts),
		.context = scan->context,
		.stream = scan->stream,
		.flags = (scan->flags & LT_SCAN_NO_VERIFY ? LT_LOAD_NO_VERIFY : 0) |
			 (scan->flags & LT_SCAN_SATURATE ? LT_LOAD_SATURATE : 0)
	};
	struct lt_load_item *items = calloc(s->count + 1, sizeof(*items));
	size_t count = 0;
	int ret;

	if (!items)
		return lt_fail_nomem(err);
	for (const struct lt_portion *p = s->portions; p < s->portions + s->count; p++)
		if (p->way == LT_SNAPSHOT)
			items[count++] =
				(struct lt_load_item){ .source = p->tensor, .dtype = p->dtype };
	ret = count ? lt_load_start(&s->snapshot, items, count, &opts, err) : 0;
	free(items);
	return ret;
}

int lt_supply_start(struct lt_supply *s, const struct lt_scan_opts *opts, uint64_t snapshot_bytes,
		    struct lt_error *err)
{
	int ret;

	choose_snapshot(s, snapshot_bytes);
	ret = start_snapshot(s, opts, err);
	return ret ? ret : start_scan(s, *opts, err);
}

int lt_supply_settle(struct lt_supply *s, struct lt_error *err)
{
	struct lt_portion **owners;
	struct lt_tensor *copy;
	size_t index = 0;
	int ret;

	if (!s->snapshot)
		return 0;
	owners = calloc(s->count, sizeof(struct lt_portion *));
	if (!owners)
		return lt_fail_nomem(err);
	for (struct lt_portion *p = s->portions; p < s->portions + s->count; p++)
		if (p->way == LT_SNAPSHOT)
			owners[index++] = p;
	while ((ret = lt_load_next(s->snapshot, LT_FOREVER, &index, &copy, err)) > 0) {
		lt_tensor_unref(owners[index]->tensor);
		owners[index]->tensor = copy;
		owners[index]->way = LT_AS_IT_LIES;
	}
	free(owners);
	lt_load_free(s->snapshot);
	s->snapshot = NULL;
	return ret;
}

int lt_supply_next(struct lt_supply *s, uint64_t *done, lt_take_fn *take, void *arg,
		   struct lt_error *err)
{
	struct lt_portion *p = &s->portions[s->next];
	struct lt_span span = { 0 };
	int ret = lt_unchecked_check(&s->unchecked, &s->check_opts, take, arg, err);

	lt_unchecked_destroy(&s->unchecked);
	while (!ret && !span.last) {
		if (p->way == LT_AS_IT_LIES) {
			span.offset += span.nbytes;
			span.data = lt_tensor_address(p->tensor) + span.offset;
			span.nbytes = lt_min(p->nbytes - span.offset, STEP);
			span.last = span.offset + span.nbytes == p->nbytes;
		} else if ((ret = lt_scan_next(s->scan, LT_FOREVER, &span, err)) < 0) {
			return ret;
		}
		ret = take(arg, span.data, span.nbytes, err);
	}
	if (ret)
		return ret;
	lt_tensor_unref(p->tensor);
	p->tensor = NULL;
	*done += p->nbytes;
	s->next++;
	return 0;
}

void lt_supply_destroy(struct lt_supply *s)
{
	lt_load_free(s->snapshot);
	lt_scan_free(s->scan);
	lt_unchecked_destroy(&s->unchecked);
	for (size_t i = 0; i < s->count; i++)
		lt_tensor_unref(s->portions[i].tensor);
	free(s->portions);
	*s = (struct lt_supply){ 0 };
}
