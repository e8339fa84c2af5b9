// SPDX-License-Identifier: MIT
/* A field's offsets: which rows of its shards they cover, and where each document lies. */
#include <lazytensor/file.h>
#include <lazytensor/load.h>
#include <lazytensor/view.h>

#include "base/error.h"
#include "dataset/dataset.h"

/* How many are held at a time while all are read. */
#define CHUNK (1 << 18)

/* Starts caching what read_ends() reads, so that all shards take the time of one. */
static void advise_ends(const struct lt_shard *s)
{
	if (s->memory || !s->source)
		return;
	lt_source_advise(s->source, s->offset, s->span);
	lt_source_advise(s->source, s->end - s->span, s->span);
}

static int read_ends(int64_t ends[2], const struct lt_column *c, size_t i, struct lt_error *err)
{
	const struct lt_tensor *offsets = c->shards[i].tensor;
	int ret;

	if (!offsets->numel || offsets->rank != 1 || !lt_is_integer(offsets->dtype))
		return lt_fail(err, -EINVAL,
			       "%s is %s, but offsets are a vector of integers that starts with 0",
			       LT_LABEL(offsets), LT_TYPE(offsets));
	ret = lt_column_peek(&ends[0], c, c->starts[i], err);
	return ret ? ret : lt_column_peek(&ends[1], c, c->starts[i + 1] - 1, err);
}

/*
 * Offsets that leave rows out at one end only may be a slice. But they may as well lack their
 * first or last, or be another shard's, and would then give wrong samples.
 */
static int cover(struct lt_tensor **out, struct lt_field_state *f, size_t i,
		 struct lt_tensor *values, struct lt_error *err)
{
	int64_t ends[2] = { 0 }, rows = values->shape[0];
	int ret = read_ends(ends, &f->offsets, i, err);
	bool rises = ends[0] >= 0 && ends[0] <= ends[1], within = rises && ends[1] <= rows;

	if (ret)
		return ret;
	f->documents.bases[i] = ends[0];
	if (rises && ends[1] - ends[0] == rows) {
		*out = lt_tensor_ref(values);
		return 0;
	}
	if (within && (f->offsets.flags & LT_FIELD_SLICED || (ends[0] && ends[1] < rows)))
		return lt_tensor_narrow(out, values, 0, ends[0], ends[1] - ends[0], err);
	return lt_fail(
		err, -EBADMSG,
		"%s runs from %" PRId64 " to %" PRId64
		", but offsets must run from 0 to the %" PRId64 " rows of %s%s",
		LT_LABEL(f->offsets.shards[i].tensor), ends[0], ends[1], rows, LT_LABEL(values),
		within ?
			"; if they are meant to leave the other rows out, set LT_FIELD_SLICED (sliced=True)" :
			"");
}

/* A shard that is NULL or a scalar is passed on for the column to refuse. */
static int init_values(struct lt_field_state *f, const struct lt_field *field,
		       struct lt_tensor **covered, struct lt_column_setup *setup,
		       struct lt_error *err)
{
	int ret = 0;

	for (size_t i = 0; i < field->count; i++)
		advise_ends(&f->offsets.shards[i]);
	for (size_t i = 0; !ret && i < field->count; i++) {
		if (field->shards[i] && field->shards[i]->rank)
			ret = cover(&covered[i], f, i, field->shards[i], err);
		else
			covered[i] = lt_tensor_ref(field->shards[i]);
	}
	if (!ret)
		ret = lt_column_init(&f->values, covered, field->count, field, setup, err);
	if (ret)
		return ret;
	ret = lt_pairing_check(&f->values, &f->offsets, err);
	return ret ? lt_fail_in(err, ret, "its offsets could be paired in two ways") : 0;
}

int lt_offsets_init(struct lt_field_state *f, const struct lt_field *field,
		    struct lt_column_setup *setup, struct lt_error *err)
{
	/* One that saturates is then refused as out of bounds. */
	struct lt_field as = { .dtype = LT_I64, .flags = field->flags | LT_FIELD_SATURATE };
	int ret = lt_column_init(&f->offsets, field->offsets, field->count, &as, setup, err);
	struct lt_tensor **covered;

	if (ret)
		return ret;
	f->documents.bases = calloc(field->count, sizeof(*f->documents.bases));
	covered = f->documents.bases ? calloc(field->count, sizeof(struct lt_tensor *)) : NULL;
	if (!covered)
		return lt_fail_nomem(err);
	ret = init_values(f, field, covered, setup, err);
	lt_tensors_free(covered, field->count);
	return ret;
}

int lt_offsets_bounds(const struct lt_field_state *f, size_t shard, uint64_t document,
		      int64_t bounds[2], struct lt_error *err)
{
	int64_t rows = f->values.shards[shard].tensor->shape[0], base = f->documents.bases[shard];

	if (bounds[0] < base || bounds[0] > bounds[1] || bounds[1] > base + rows)
		return lt_fail(err, -EBADMSG,
			       "%s: corrupt offsets: sample %" PRIu64 " would run from row %" PRId64
			       " to %" PRId64 ", of %" PRId64,
			       LT_LABEL(f->offsets.shards[shard].tensor), document, bounds[0],
			       bounds[1], base + rows);
	bounds[1] = (int64_t)lt_min((uint64_t)(bounds[1] - bounds[0]), f->max_length);
	bounds[0] = bounds[0] - base + (int64_t)f->values.starts[shard];
	return 0;
}

struct scan {
	const struct lt_field_state *field;
	struct lt_load_opts load;
	lt_document_fn *fn;
	void *arg;
};

static int scan_chunk(const struct scan *scan, size_t shard, uint64_t first, uint64_t count,
		      struct lt_error *err)
{
	const struct lt_shard *s = &scan->field->offsets.shards[shard];
	struct lt_tensor *view = NULL, *loaded = NULL;
	int ret = lt_tensor_narrow(&view, s->copy ? s->copy : s->tensor, 0, (int64_t)first,
				   (int64_t)count + 1, err);

	if (!ret)
		ret = lt_tensor_load(&loaded, view, &scan->load, err);
	for (uint64_t i = 0; !ret && i < count; i++) {
		int64_t bounds[2];

		memcpy(bounds, lt_tensor_address(loaded) + i * sizeof(*bounds), sizeof(bounds));
		ret = lt_offsets_bounds(scan->field, shard, first + i, bounds, err);
		if (!ret)
			ret = scan->fn(scan->arg, (uint64_t)bounds[0], (uint64_t)bounds[1], err);
	}
	lt_tensor_unref(loaded);
	lt_tensor_unref(view);
	return ret;
}

int lt_offsets_each(const struct lt_field_state *f, struct lt_context *ctx, lt_document_fn *fn,
		    void *arg, struct lt_error *err)
{
	struct scan scan = {
		f, { .size = sizeof(scan.load), .context = ctx, .dtype = LT_I64 }, fn, arg
	};
	int ret = 0;

	for (size_t i = 0; i < f->offsets.count; i++) {
		uint64_t count = f->offsets.shards[i].tensor->numel - 1;

		for (uint64_t done = 0; !ret && done < count; done += CHUNK)
			ret = scan_chunk(&scan, i, done, lt_min(count - done, CHUNK), err);
	}
	return ret;
}
