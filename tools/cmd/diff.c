// SPDX-License-Identifier: MIT
/* tensor-inspect diff pairs the tensors of two files by name, and compares their values. */
#include "cmd/diff.h"

#include <fnmatch.h>
#include <math.h>

#include "commands.h"
#include "model/cast.h"
#include "term/progress.h"
#include "util.h"

static void classify(struct pair *p)
{
	const struct lt_tensor *a = p->tensors[0], *b = p->tensors[1];
	enum lt_dtype x, y;

	p->name = escaped(lt_tensor_name(any_tensor(p)));
	if (!a || !b) {
		if (p->status != UNREADABLE)
			p->status = a ? REMOVED : ADDED;
		return;
	}
	x = lt_tensor_dtype(a);
	y = lt_tensor_dtype(b);
	if (lt_tensor_rank(a) != lt_tensor_rank(b) ||
	    memcmp(lt_tensor_shape(a), lt_tensor_shape(b), lt_tensor_rank(a) * sizeof(int64_t)) !=
		    0)
		p->status = SHAPE;
	else if (x != y || lt_tensor_itemsize(a) != lt_tensor_itemsize(b))
		p->status = DTYPE;
	p->compared = p->status == SAME || (p->status == DTYPE && !is_opaque(x) && !is_opaque(y) &&
					    lt_dtype_casts(x, LT_F32) == lt_dtype_casts(y, LT_F32));
}

static bool has_npy(const struct diff *d)
{
	return !strcmp(lt_file_format(d->sides[0].model.file), "npy") ||
	       !strcmp(lt_file_format(d->sides[1].model.file), "npy");
}

static int by_second_index(const void *left, const void *right)
{
	const struct pair *a = left, *b = right;

	return (a->indices[1] > b->indices[1]) - (a->indices[1] < b->indices[1]);
}

/* A .zst is decoded again from its start for each step back, so it is read in its own order. */
static bool has_zst(const struct lt_file *file)
{
	for (size_t i = 0; lt_file_part(file, i); i++)
		if (!fnmatch("*.zst", lt_file_part(file, i), FNM_CASEFOLD))
			return true;
	return false;
}

static void make_pairs(struct diff *d)
{
	const struct model *a = &d->sides[0].model, *b = &d->sides[1].model;
	/* For each member of the first file, its pair's number plus one. */
	size_t *numbers = new_array(lt_file_count(a->file), sizeof(*numbers)), member;
	/* An npy file's array has no name of its own, so it is paired with any one tensor. */
	bool unnamed = has_npy(d) && a->count == 1 && b->count == 1 && !a->failure_count &&
		       !b->failure_count;

	d->pairs = new_array(a->count + b->count, sizeof(*d->pairs));
	for (; d->count < a->count; d->count++) {
		struct lt_str name = lt_tensor_name(a->tensors[d->count]);

		d->pairs[d->count].tensors[0] = a->tensors[d->count];
		d->pairs[d->count].indices[0] = d->count;
		if (!lt_file_find(&member, b->file, name, NULL))
			d->pairs[d->count].status = UNREADABLE; /* unless it turns up below */
		lt_file_find(&member, a->file, name, NULL);
		numbers[member] = d->count + 1;
	}
	for (size_t i = 0; i < b->count; i++) {
		bool known = !lt_file_find(&member, a->file, lt_tensor_name(b->tensors[i]), NULL);
		size_t number = known ? numbers[member] : 0;
		struct pair *p = d->pairs;

		if (!unnamed)
			p += number ? number - 1 : d->count++;
		p->tensors[1] = b->tensors[i];
		p->indices[1] = i;
		/* The first file has this name, but no tensor for it. */
		p->status = known && !number ? UNREADABLE : SAME;
	}
	for (size_t i = 0; i < d->count; i++)
		classify(&d->pairs[i]);
	if (has_zst(b->file))
		qsort(d->pairs, d->count, sizeof(*d->pairs), by_second_index);
	free(numbers);
}

/*
 * Counts the unreadable members that are in no pair, and so must run before any read can fail. A
 * name that is unreadable in both files counts once.
 */
static void count_unpaired(struct diff *d)
{
	for (int i = 0; i < 2; i++) {
		const struct model *m = &d->sides[i].model;
		const struct lt_file *other = d->sides[!i].model.file;

		for (size_t n = 0; n < m->failure_count; n++) {
			struct lt_tensor *t = NULL;
			size_t member;

			if (lt_file_find(&member, other, m->failures[n].name, NULL) ||
			    (!i && lt_file_tensor_at(&t, other, member, NULL)))
				d->unpaired++;
			lt_tensor_unref(t);
		}
	}
}

/* Elements that share bytes come as F32, which holds each exactly, so that any run can be cut. */
static enum lt_dtype scanned_as(const struct lt_tensor *t)
{
	return lt_tensor_itemsize(t) || is_opaque(lt_tensor_dtype(t)) ? lt_tensor_dtype(t) : LT_F32;
}

/* Returns how many bytes it will give. */
static uint64_t start_scan(struct diff *d, int which)
{
	struct side *s = &d->sides[which];
	struct lt_tensor **tensors = new_array(d->count, sizeof(struct lt_tensor *));
	enum lt_dtype *dtypes = new_array(d->count, sizeof(*dtypes));
	struct lt_scan_opts opts = scan_opts(dtypes, s->model.args);
	struct lt_error err;
	uint64_t nbytes = 0;
	size_t count = 0;

	for (const struct pair *p = d->pairs; p < d->pairs + d->count; p++) {
		if (!p->compared)
			continue;
		dtypes[count] = scanned_as(p->tensors[which]);
		nbytes += cast_nbytes(p->tensors[which], dtypes[count]);
		tensors[count++] = p->tensors[which];
	}
	check(lt_scan_start(&s->scan, tensors, count, &opts, &err), &err);
	free(dtypes);
	free(tensors);
	return nbytes;
}

/* Gets the next span once the last is used up. Returns false when the tensor has no more bytes. */
static bool refill(struct side *s, size_t index)
{
	struct lt_error err;

	while (!s->span.nbytes && !s->span.last) {
		if (lt_scan_next(s->scan, LT_FOREVER, &s->span, &err) > 0)
			continue;
		model_fail(&s->model, index, &err);
		s->span.last = s->failed = true;
	}
	return s->span.nbytes;
}

/* The bytes of an element, or of a quantised block, which then counts as one element. */
static uint64_t opaque_size(const struct lt_tensor *t)
{
	enum lt_dtype dtype = lt_tensor_dtype(t);

	return is_quantised(t) ? lt_dtype_nbytes(dtype, lt_dtype_block(dtype)) :
				 lt_tensor_itemsize(t);
}

/* @done bytes have been compared before. Counts each element once, even if it comes in two runs. */
static void compare_opaque(struct difference *d, const struct side *sides, uint64_t length,
			   uint64_t done, uint64_t itemsize, uint64_t *last_changed)
{
	const char *a = sides[0].span.data, *b = sides[1].span.data;

	d->max_abs = d->max_rel = NAN;
	for (uint64_t i = memcmp(a, b, length) ? 0 : length; i < length; i++) {
		if (a[i] == b[i] || (done + i) / itemsize == *last_changed)
			continue;
		*last_changed = (done + i) / itemsize;
		d->changed++;
	}
}

/* The two scans cut their spans at different places, so each step compares what both have. */
static void compare_pair(struct side *sides, struct pair *p)
{
	enum lt_dtype dtypes[2];
	uint64_t done = 0, last_changed = UINT64_MAX;

	for (int i = 0; i < 2; i++) {
		dtypes[i] = scanned_as(p->tensors[i]);
		sides[i].unit = is_opaque(dtypes[i]) ? 1 : lt_dtype_nbytes(dtypes[i], 1);
		sides[i].span = (struct lt_span){ 0 };
		sides[i].failed = false;
	}
	while (refill(&sides[0], p->indices[0]) && refill(&sides[1], p->indices[1])) {
		uint64_t x = sides[0].span.nbytes / sides[0].unit,
			 y = sides[1].span.nbytes / sides[1].unit;
		uint64_t count = x < y ? x : y;

		if (is_opaque(dtypes[0]))
			compare_opaque(&p->difference, sides, count, done,
				       opaque_size(p->tensors[0]), &last_changed);
		else
			compare_runs(&p->difference, sides[0].span.data, dtypes[0],
				     sides[1].span.data, dtypes[1], count, sides->model.args);
		done += count;
		progress_add(count * sides[0].unit);
		for (struct side *s = sides; s < sides + 2; s++) {
			s->span.data = (const char *)s->span.data + count * s->unit;
			s->span.nbytes -= count * s->unit;
		}
	}
	/* If one side has failed, the other's scan must still move past this tensor. */
	for (int i = 0; i < 2; i++)
		while (refill(&sides[i], p->indices[i]))
			sides[i].span.nbytes = 0;
	if (sides[0].failed || sides[1].failed)
		p->status = UNREADABLE;
	else if (p->status == SAME && p->difference.changed)
		p->status = CHANGED;
}

static int by_name(const void *a, const void *b)
{
	return strverscmp(((const struct pair *)a)->name, ((const struct pair *)b)->name);
}

int cmd_diff(const struct args *args)
{
	struct diff d = { 0 };
	struct model *a = &d.sides[0].model, *b = &d.sides[1].model;
	bool differ = false;

	model_open_file(a, args->path, args);
	model_open_file(b, args->other, args);
	model_pick(a, !has_npy(&d), b->file);
	model_pick(b, !has_npy(&d), a->file);
	make_pairs(&d);
	count_unpaired(&d);
	progress_begin("comparing", start_scan(&d, 0));
	start_scan(&d, 1);
	for (struct pair *p = d.pairs; p < d.pairs + d.count; p++)
		if (p->compared)
			compare_pair(d.sides, p);
	progress_end();
	qsort(d.pairs, d.count, sizeof(*d.pairs), by_name);
	print_diff(&d, args->json);

	for (struct pair *p = d.pairs; p < d.pairs + d.count; p++) {
		differ |= p->status != SAME;
		free(p->name);
	}
	free(d.pairs);
	for (struct side *s = d.sides; s < d.sides + 2; s++) {
		lt_scan_free(s->scan);
		differ |= model_close(&s->model) != 0;
	}
	return differ ? EXIT_REFUSED : 0;
}
