// SPDX-License-Identifier: MIT
/* What a pickle says of a sparse tensor. Its indices are checked only when it is read. */
#include "format/torch/sparse.h"

#include "format/torch/torch.h"

static const struct layout {
	const char *name;
	bool compressed, by_columns, blocked;
} layouts[] = {
	{ "torch.sparse_coo", false, false, false }, { "torch.sparse_csr", true, false, false },
	{ "torch.sparse_csc", true, true, false },   { "torch.sparse_bsr", true, false, true },
	{ "torch.sparse_bsc", true, true, true },
};

static const struct layout *find_layout(struct lt_py *o)
{
	struct lt_str name = lt_py_text(lt_py_unwrap(o), LT_PY_TEXT);

	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++)
		if (lt_str_is(name, layouts[i].name))
			return &layouts[i];
	return NULL;
}

static bool same_sizes(const int64_t *a, const int64_t *b, uint32_t count)
{
	return !memcmp(a, b, count * sizeof(*a));
}

/* Only for sizes of a tensor that has elements, which cannot overflow. */
static uint64_t product(const int64_t *sizes, uint32_t count)
{
	uint64_t result = 1;

	while (count--)
		result *= (uint64_t)sizes[count];
	return result;
}

static bool is_index(const struct lt_tensor *t)
{
	return t->dtype == LT_I64 || t->dtype == LT_I32;
}

/* The indices are [sparse dimensions, runs], and the values [runs, dense...]. */
static bool fit_coo(struct lt_torch_sparse *s, uint32_t rank)
{
	const struct lt_tensor *values = s->parts[LT_SPARSE_VALUES];
	const struct lt_tensor *indices = s->parts[LT_SPARSE_INDICES];
	uint32_t dense = values->rank - 1;

	if (!is_index(indices) || indices->rank != 2 || dense > rank ||
	    indices->shape[0] != rank - dense || indices->shape[1] != values->shape[0] ||
	    !same_sizes(values->shape + 1, s->shape + rank - dense, dense))
		return false;
	s->run_bytes = product(values->shape + 1, dense) * values->itemsize;
	return true;
}

/* The starts are [batch..., lines + 1], and the values [batch..., blocks, block..., dense...]. */
static bool fit_compressed(struct lt_torch_sparse *s, uint32_t rank, bool blocked)
{
	const struct lt_tensor *values = s->parts[LT_SPARSE_VALUES];
	const struct lt_tensor *indices = s->parts[LT_SPARSE_INDICES];
	const struct lt_tensor *starts = s->parts[LT_SPARSE_STARTS];
	uint32_t batch = indices->rank - 1, dense = rank - batch - 2;
	const int64_t *block;

	if (!is_index(indices) || !is_index(starts) || !indices->rank || batch + 2 > rank ||
	    starts->rank != indices->rank || values->rank != (blocked ? rank + 1 : rank - 1))
		return false;
	block = blocked ? values->shape + batch + 1 : NULL;
	if (!same_sizes(starts->shape, s->shape, batch) ||
	    !same_sizes(indices->shape, s->shape, batch) ||
	    !same_sizes(values->shape, indices->shape, batch + 1) ||
	    !same_sizes(values->shape + values->rank - dense, s->shape + batch + 2, dense) ||
	    (block && (!block[0] || !block[1] || s->shape[batch] % block[0] ||
		       s->shape[batch + 1] % block[1])))
		return false;
	s->batches = product(s->shape, batch);
	s->blocks = (uint64_t)indices->shape[batch];
	s->block_rows = block ? (uint64_t)block[0] : 1;
	s->rows = (uint64_t)s->shape[batch] / s->block_rows;
	s->columns = (uint64_t)(s->shape[batch + 1] / (block ? block[1] : 1));
	s->run_bytes = product(s->shape + batch + 2, dense) * values->itemsize *
		       (block ? (uint64_t)block[1] : 1);
	return (uint64_t)starts->shape[batch] == (s->by_columns ? s->columns : s->rows) + 1;
}

/* @data has the starts if there are any, the indices, the values and the shape. */
static int find_parts(struct lt_torch *torch, struct lt_torch_sparse *s, const struct lt_py *data,
		      uint32_t count, struct lt_error *err)
{
	int ret = 0;

	for (uint32_t i = 0; !ret && i < count; i++) {
		struct lt_entry part = { .name = lt_cstr("") };

		ret = lt_torch_describe_view(torch, &part, lt_py_item(data, count - 1 - i), err);
		if (!ret)
			ret = lt_entry_tensor(&s->parts[i], &part, err);
	}
	return ret;
}

static int check_limits(struct lt_torch *torch, const struct lt_torch_sparse *s,
			struct lt_error *err)
{
	uint64_t stored = 0, memory = lt_min(s->runs, LT_SPARSE_MEMORY_MAX) * LT_SPARSE_RUN_COST;

	for (int i = 0; i < LT_SPARSE_PARTS && s->parts[i]; i++) {
		stored += lt_min(s->parts[i]->span, s->parts[i]->nbytes);
		memory += s->parts[i]->span + (s->parts[i]->contiguous ? 0 : s->parts[i]->nbytes);
	}
	if (memory > LT_SPARSE_MEMORY_MAX)
		return lt_fail(err, -E2BIG,
			       "it is sparse, and making it dense takes %" PRIu64
			       " bytes of memory, over the limit of %" PRIu64,
			       memory, LT_SPARSE_MEMORY_MAX);
	return lt_torch_repeat(torch, s->nbytes - lt_min(stored, s->nbytes),
			       "it is sparse, and with its zeros the file's tensors", err);
}

static int describe(struct lt_torch *torch, struct lt_entry *e, struct lt_torch_sparse *s,
		    const struct layout *layout, const struct lt_py *data, struct lt_error *err)
{
	uint32_t rank, count = layout->compressed ? LT_SPARSE_PARTS : LT_SPARSE_STARTS;
	const struct lt_tensor *values;
	struct lt_source *source;
	int64_t *shape;
	int ret = lt_torch_read_shape(s->shape, &rank, lt_py_item(data, count), err);

	if (!ret)
		ret = find_parts(torch, s, data, count, err);
	if (ret)
		return ret;
	values = s->parts[LT_SPARSE_VALUES];
	if (values->dtype == LT_F4)
		return lt_fail(err, -ENOTSUP, "it is sparse, and of F4");
	if (!lt_shape_nbytes(&s->nbytes, values->dtype, 0, s->shape, rank))
		return lt_fail(err, -E2BIG, "it is sparse, and its dense size overflows");
	if (s->nbytes &&
	    !(layout->compressed ? fit_compressed(s, rank, layout->blocked) : fit_coo(s, rank)))
		return lt_fail(err, -EBADMSG,
			       "corrupt pickle: its indices and values do not fit its shape");
	s->runs = s->nbytes ? values->nbytes / s->run_bytes : 0;
	ret = check_limits(torch, s, err);
	if (ret)
		return ret;
	shape = lt_table_alloc(torch->table, rank * sizeof(*shape));
	if (!shape)
		return lt_fail_nomem(err);
	e->shape = memcpy(shape, s->shape, rank * sizeof(*shape));
	e->rank = (uint16_t)rank;
	e->dtype = values->dtype;
	ret = lt_torch_sparse_source(&source, s, err);
	return ret ? ret : lt_torch_place(torch, e, source, err);
}

int lt_torch_describe_sparse(struct lt_torch *torch, struct lt_entry *e, const struct lt_py *args,
			     struct lt_error *err)
{
	const struct layout *layout = find_layout(lt_py_item(args, 0));
	struct lt_torch_sparse s = { 0 };
	int ret;

	if (!layout)
		return lt_fail(err, -ENOTSUP,
			       "its sparse layout is not supported; save its to_dense()");
	s.by_columns = layout->by_columns;
	ret = describe(torch, e, &s, layout, lt_py_item(args, 1), err);
	for (int i = 0; i < LT_SPARSE_PARTS; i++)
		lt_tensor_unref(s.parts[i]);
	return ret;
}
