// SPDX-License-Identifier: MIT
/* Columns of lists, and chosen rows of columns as a lazy tensor. */
#include <lazytensor/view.h>

#include "base/error.h"
#include "io/concat.h"
#include "tensor/view.h"

/* Rows that are further apart than this, on average, have their offsets read one by one. */
#define SPARSE 256

struct shard {
	const struct lt_tensor *values, *offsets;
	uint64_t start, end; /* its rows among all */
	size_t first_input;
	uint64_t chosen, lowest, highest; /* of its rows */
	int64_t *bounds; /* its offsets from @lowest; or NULL */
};

struct selection {
	struct shard *shards;
	size_t count;
	const struct lt_tensor *like;
	uint64_t item_bytes, items;
	struct lt_concat_plan plan;
	struct lt_tensor *offsets;
};

struct lt_tensor *lt_tensor_offsets(const struct lt_tensor *tensor)
{
	return tensor->listed ? tensor->storage->list_offsets : NULL;
}

static int check_shard(const struct lt_tensor *t, const struct lt_tensor *like,
		       struct lt_error *err)
{
	struct lt_source *source = t->storage->source;
	const char *detail = lt_elements_mismatch(t, like);

	if (!source || !t->rank || !t->contiguous || !t->itemsize || t->quirks ||
	    t->storage->crc.end || source->serial || lt_source_is_sequential(source))
		return lt_fail(
			err, -ENOTSUP,
			"%s: rows are selected only from lazy tensors whose elements are stored plainly, in C order, and in no archive",
			LT_LABEL(t));
	if (detail || t->rank != like->rank ||
	    memcmp(t->shape + 1, like->shape + 1, (t->rank - 1) * sizeof(*t->shape)) != 0 ||
	    !lt_tensor_offsets(t) != !lt_tensor_offsets(like))
		return lt_fail(err, -EINVAL, "the shards disagree: %s is %s%s, but %s is %s%s%s",
			       LT_LABEL(t), lt_tensor_offsets(t) ? "lists of " : "", LT_TYPE(t),
			       LT_LABEL(like), lt_tensor_offsets(like) ? "lists of " : "",
			       LT_TYPE(like), detail ? detail : "");
	return 0;
}

/* The inputs of one that is concatenated stand in for it, so that a row is found in one search. */
static int add_shard(struct selection *s, const struct lt_tensor *t, struct lt_error *err)
{
	const struct lt_concat_plan *below = lt_source_concat(t->storage->source);
	const struct lt_tensor *offsets = lt_tensor_offsets(t);
	struct shard *shard = &s->shards[s->count];
	int ret = check_shard(t, s->like, err);

	if (ret)
		return ret;
	*shard = (struct shard){ t, offsets, .start = s->count++ ? shard[-1].end : 0,
				 .first_input = s->plan.input_count, .lowest = UINT64_MAX };
	if (!lt_add_fits(&shard->end, shard->start,
			 offsets ? offsets->numel - 1 : (uint64_t)t->shape[0]))
		return lt_fail(err, -EINVAL, "the shards have too many rows");
	for (size_t i = 0; !ret && i < (below ? below->input_count : 1); i++)
		ret = lt_concat_add_input(&s->plan, below ? below->inputs[i] : t->storage->source,
					  err);
	return ret;
}

static struct shard *shard_of(const struct selection *s, uint64_t row)
{
	struct shard *found = s->shards;

	for (size_t half, count = s->count; (half = count / 2); count -= half)
		found += found[half].start <= row ? half : 0;
	return found;
}

static int find_rows(struct selection *s, const int64_t *rows, size_t count, struct lt_error *err)
{
	uint64_t total = s->shards[s->count - 1].end;

	for (size_t i = 0; i < count; i++) {
		uint64_t row = (uint64_t)rows[i];
		struct shard *shard = shard_of(s, row);

		if (row >= total)
			return lt_fail(err, -ERANGE,
				       "%s: there is no row %" PRId64 " among %" PRIu64,
				       LT_LABEL(s->like), rows[i], total);
		shard->chosen++;
		shard->lowest = lt_min(shard->lowest, row - shard->start);
		shard->highest = lt_max(shard->highest, row - shard->start);
	}
	return 0;
}

static int read_offsets(int64_t *out, const struct lt_tensor *offsets, uint64_t first,
			uint64_t count, struct lt_error *err)
{
	struct lt_source *source = offsets->storage->source;
	uint64_t at = offsets->offset + first * sizeof(*out);
	int ret;

	if (!source) {
		memcpy(out, offsets->storage->data + at, count * sizeof(*out));
		return 0;
	}
	lt_source_advise(source, at, count > 2 ? count * sizeof(*out) : 0);
	ret = lt_source_read(source, out, count * sizeof(*out), at, err);
	return ret ? lt_fail_in(err, ret, "%s", LT_LABEL(offsets)) : 0;
}

/* Gives the first item of a row of the shard, and the one after its last. */
static int bounds_of(int64_t bounds[2], struct shard *shard, uint64_t row, struct lt_error *err)
{
	uint64_t range = shard->highest - shard->lowest + 2;
	int ret = 0;

	bounds[0] = (int64_t)row;
	bounds[1] = (int64_t)row + 1;
	if (!shard->offsets)
		return 0;
	if (!shard->bounds && range / SPARSE < shard->chosen) {
		shard->bounds = calloc(range, sizeof(*shard->bounds));
		ret = shard->bounds ? read_offsets(shard->bounds, shard->offsets, shard->lowest,
						   range, err) :
				      lt_fail_nomem(err);
	}
	if (shard->bounds)
		memcpy(bounds, shard->bounds + (row - shard->lowest), 2 * sizeof(*bounds));
	else if (!ret)
		ret = read_offsets(bounds, shard->offsets, row, 2, err);
	if (!ret && (bounds[0] < 0 || bounds[0] > bounds[1] || bounds[1] > shard->values->shape[0]))
		return lt_fail(err, -EBADMSG,
			       "%s: corrupt offsets: row %" PRIu64 " would run from %" PRId64
			       " to %" PRId64,
			       LT_LABEL(shard->offsets), row, bounds[0], bounds[1]);
	return ret;
}

static int add_row(struct selection *s, uint64_t row, struct lt_error *err)
{
	struct shard *shard = shard_of(s, row);
	const struct lt_concat_plan *below = lt_source_concat(shard->values->storage->source);
	int64_t bounds[2];
	int ret = bounds_of(bounds, shard, row - shard->start, err);
	uint64_t at, end;

	if (ret)
		return ret;
	if (!lt_add_fits(&s->items, s->items, (uint64_t)(bounds[1] - bounds[0])))
		return lt_fail(err, -EINVAL, "the rows have too many elements");
	at = shard->values->offset + (uint64_t)bounds[0] * s->item_bytes;
	end = shard->values->offset + (uint64_t)bounds[1] * s->item_bytes;
	if (!below)
		return lt_concat_add(&s->plan, shard->first_input, at, end - at, err);
	while (!ret && at < end) {
		uint64_t offset = at;
		const struct lt_segment *segment = lt_concat_find(below, &offset);

		ret = lt_concat_add(&s->plan, shard->first_input + segment->input, offset,
				    lt_min(end, segment->end) - at, err);
		at = segment->end;
	}
	return ret;
}

static int add_rows(struct selection *s, const int64_t *rows, size_t count, struct lt_error *err)
{
	int64_t length = (int64_t)count + 1, *offsets;
	struct lt_layout layout = {
		.size = sizeof(layout), .dtype = LT_I64, .rank = 1, .shape = &length
	};
	int ret = 0;

	if (!lt_shape_nbytes(&s->item_bytes, s->like->dtype, s->like->itemsize, s->like->shape + 1,
			     s->like->rank - 1))
		return lt_fail(err, -EINVAL, "a row of %s is too large", LT_LABEL(s->like));
	if (s->shards->offsets)
		ret = lt_tensor_new(&s->offsets, &layout, (struct lt_device){ 0 }, err);
	offsets = s->offsets ? (int64_t *)lt_tensor_address(s->offsets) : NULL;
	if (offsets)
		offsets[0] = 0;
	for (size_t i = 0; !ret && i < count; i++) {
		ret = add_row(s, (uint64_t)rows[i], err);
		if (offsets)
			offsets[i + 1] = (int64_t)s->items;
	}
	return ret;
}

static int make_tensor(struct lt_tensor **out, struct selection *s, struct lt_error *err)
{
	struct lt_layout layout = lt_tensor_dense_layout(s->like, s->like->dtype);
	int64_t shape[LT_RANK_MAX];
	struct lt_source *source;
	struct lt_tensor *t;
	int ret;

	layout.shape = memcpy(shape, layout.shape, layout.rank * sizeof(*shape));
	shape[0] = (int64_t)s->items;
	ret = lt_tensor_describe(&t, &layout, lt_tensor_naming(s->like), err);
	if (ret)
		return ret;
	ret = lt_concat_new(&source, &s->plan, err);
	if (ret)
		return lt_tensor_return(out, t, ret);
	t->storage = lt_storage_lazy(source);
	lt_source_unref(source);
	if (!t->storage)
		return lt_tensor_return(out, t, lt_fail_nomem(err));
	t->storage->list_offsets = lt_tensor_ref(s->offsets);
	t->listed = true;
	*out = t;
	return 0;
}

int lt_tensors_select(struct lt_tensor **out, struct lt_tensor *const *shards, size_t count,
		      const int64_t *rows, size_t row_count, struct lt_error *err)
{
	struct selection s = { 0 };
	int ret = 0;

	if (!count)
		return lt_fail(err, -EINVAL, "there are no shards to select rows from");
	s.like = shards[0];
	s.shards = calloc(count, sizeof(*s.shards));
	if (!s.shards)
		return lt_fail_nomem(err);
	for (size_t i = 0; !ret && i < count; i++)
		ret = add_shard(&s, shards[i], err);
	if (!ret)
		ret = find_rows(&s, rows, row_count, err);
	if (!ret)
		ret = add_rows(&s, rows, row_count, err);
	if (!ret)
		ret = make_tensor(out, &s, err);
	for (size_t i = 0; i < s.count; i++)
		free(s.shards[i].bounds);
	free(s.shards);
	lt_concat_plan_destroy(&s.plan);
	lt_tensor_unref(s.offsets);
	return ret;
}
