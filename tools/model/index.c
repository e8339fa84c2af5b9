// SPDX-License-Identifier: MIT
/* Indexes that split a quantised tensor's blocks, and so are no view of it. */
#include <stdlib.h>

#include "tool.h"

/* Applies @index, if it is valid, to unused bytes of @t's shape that advance along @dim alone. */
static bool trace(struct lt_tensor **view, struct cut *cut, const struct lt_tensor *t, int dim,
		  const char *index)
{
	int64_t *strides = new_array(lt_tensor_rank(t), sizeof(*strides));
	struct lt_layout layout = { .size = sizeof(layout),
				    .dtype = LT_U8,
				    .rank = lt_tensor_rank(t),
				    .shape = lt_tensor_shape(t),
				    .strides = strides };
	struct lt_tensor *ruler = NULL;
	void *base, *first;
	bool traced;

	strides[dim] = 1;
	traced = !lt_tensor_new(&ruler, &layout, (struct lt_device){ 0 }, NULL) &&
		 !lt_tensor_index(view, ruler, index, NULL) &&
		 !lt_tensor_data(&base, ruler, NULL) && !lt_tensor_data(&first, *view, NULL);
	if (traced)
		*cut = (struct cut){ (char *)first - (char *)base, 1, 1 };
	for (uint32_t d = 0; traced && d < lt_tensor_rank(*view); d++)
		if (lt_tensor_strides(*view)[d] && lt_tensor_shape(*view)[d] != 1)
			*cut = (struct cut){ cut->start, lt_tensor_shape(*view)[d],
					     lt_tensor_strides(*view)[d] };
	lt_tensor_unref(ruler);
	free(strides);
	return traced;
}

static int64_t end_of(struct cut cut)
{
	return cut.length ? cut.start + (cut.length - 1) * cut.step + 1 : cut.start;
}

static int slice(struct lt_tensor **out, const struct lt_tensor *t, int dim, struct cut cut,
		 struct lt_error *err)
{
	return lt_tensor_slice(out, t, dim, cut.start, end_of(cut), cut.step, err);
}

int load_columns(struct lt_tensor **out, const struct lt_tensor *t, struct cut cut,
		 const struct args *args, struct lt_error *err)
{
	struct lt_load_opts opts = { .size = sizeof(opts),
				     .flags = load_flags(args),
				     .dtype = LT_F32 };
	int64_t block = lt_dtype_block(lt_tensor_dtype(t)), start = cut.start / block * block;
	int64_t end = (end_of(cut) + block - 1) / block * block;
	struct lt_tensor *blocks = NULL, *values = NULL;
	int ret;

	cut.start -= start;
	if (!(ret = lt_tensor_slice(&blocks, t, -1, start, end, 1, err)) &&
	    !(ret = lt_tensor_load(&values, blocks, &opts, err)))
		ret = slice(out, values, -1, cut, err);
	lt_tensor_unref(values);
	lt_tensor_unref(blocks);
	return ret;
}

int index_quantised(struct lt_tensor **out, struct lt_tensor *t, const char *index,
		    const struct args *args, struct lt_error *err)
{
	int last = (int)lt_tensor_rank(t) - 1, refusal = lt_tensor_index(out, t, index, err);
	struct lt_tensor *part;
	int ret = 0;

	if (!refusal)
		return 0;
	part = lt_tensor_ref(t);
	for (int dim = 0; !ret && dim <= last; dim++) {
		struct lt_tensor *view = NULL, *next = NULL;
		struct cut cut;

		if (!trace(&view, &cut, t, dim, index))
			ret = refusal;
		else if (dim < last)
			ret = slice(&next, part, dim, cut, err);
		else if (!(ret = load_columns(&next, part, cut, args, err)))
			ret = lt_tensor_reshape(out, next, lt_tensor_shape(view),
						lt_tensor_rank(view), err);
		lt_tensor_unref(view);
		lt_tensor_unref(part);
		part = next;
	}
	lt_tensor_unref(part);
	return ret;
}
