// SPDX-License-Identifier: MIT
/*
 * Indexing a quantised tensor. The library has no view that splits a block, so for such an index
 * the blocks around the wanted columns are loaded as F32, and the columns are cut from those.
 */
#include "model/cast.h"
#include "model/model.h"
#include "model/values.h"
#include "util.h"

/*
 * Finds the @range that @index selects in dimension @dim of @t, and sets *@view to a tensor with
 * the shape of the result. Only the library parses indexes, so this has it apply the index to a
 * probe: a tensor of bytes with @t's shape, whose stride is 1 in @dim and 0 elsewhere. The view's
 * offset is then the range's start, and its one stride that is not 0 is the step. No byte of the
 * probe is touched. Returns false if the index is invalid.
 */
static bool find_range(struct index_range *range, struct lt_tensor **view,
		       const struct lt_tensor *t, int dim, const char *index)
{
	int64_t *strides = new_array(lt_tensor_rank(t), sizeof(*strides));
	struct lt_layout layout = { .size = sizeof(layout),
				    .dtype = LT_U8,
				    .rank = lt_tensor_rank(t),
				    .shape = lt_tensor_shape(t),
				    .strides = strides };
	struct lt_tensor *probe = NULL;
	bool valid;

	strides[dim] = 1;
	valid = !lt_tensor_new(&probe, &layout, (struct lt_device){ 0 }, NULL) &&
		!lt_tensor_index(view, probe, index, NULL);
	if (valid)
		*range = (struct index_range){ (char *)data_of(*view) - (char *)data_of(probe), 1,
					       1 };
	for (uint32_t d = 0; valid && d < lt_tensor_rank(*view); d++) {
		if (!lt_tensor_strides(*view)[d] || lt_tensor_shape(*view)[d] == 1)
			continue;
		range->length = lt_tensor_shape(*view)[d];
		range->step = lt_tensor_strides(*view)[d];
	}
	lt_tensor_unref(probe);
	free(strides);
	return valid;
}

static int64_t end_of(struct index_range range)
{
	return range.length ? range.start + (range.length - 1) * range.step + 1 : range.start;
}

struct lt_tensor *slice(const struct lt_tensor *t, int dim, struct index_range range)
{
	struct lt_tensor *view;
	struct lt_error err;

	check(lt_tensor_slice(&view, t, dim, range.start, end_of(range), range.step, &err), &err);
	return view;
}

struct lt_tensor *load_columns(const struct lt_tensor *t, struct index_range range,
			       const struct args *args)
{
	struct lt_load_opts opts = load_opts(args);
	int64_t block = lt_dtype_block(lt_tensor_dtype(t)), start = range.start / block * block;
	int64_t end = (end_of(range) + block - 1) / block * block;
	struct lt_tensor *blocks = slice(t, -1, (struct index_range){ start, end - start, 1 });
	struct lt_tensor *values, *columns;
	struct lt_error err;

	opts.dtype = LT_F32;
	check(lt_tensor_load(&values, blocks, &opts, &err), &err);
	range.start -= start;
	columns = slice(values, -1, range);
	lt_tensor_unref(values);
	lt_tensor_unref(blocks);
	return columns;
}

struct lt_tensor *apply_index(struct lt_tensor *t, const char *index, const struct args *args)
{
	struct lt_tensor *part, *next, *shaped = NULL;
	int last = (int)lt_tensor_rank(t) - 1;
	struct index_range range;
	struct lt_error err;

	if (!lt_tensor_index(&part, t, index, &err))
		return part;
	if (!is_quantised(t))
		die(&err);
	/* Blocks lie along the last dimension, so the others can be cut as views. */
	part = lt_tensor_ref(t);
	for (int dim = 0; dim <= last; dim++) {
		lt_tensor_unref(shaped);
		if (!find_range(&range, &shaped, t, dim, index))
			die(&err);
		next = dim < last ? slice(part, dim, range) : load_columns(part, range, args);
		lt_tensor_unref(part);
		part = next;
	}
	check(lt_tensor_reshape(&next, part, lt_tensor_shape(shaped), lt_tensor_rank(shaped), &err),
	      &err);
	lt_tensor_unref(shaped);
	lt_tensor_unref(part);
	return next;
}
