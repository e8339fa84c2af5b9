// SPDX-License-Identifier: MIT
/* Files with no header, whose layout the caller states. */
#include "base/error.h"
#include "base/opts.h"
#include "format/format.h"

/* A first size of -1 stands for as many rows as there are. */
static int count_rows(int64_t *shape, const struct lt_layout *layout, uint64_t room,
		      struct lt_error *err)
{
	uint64_t row_bytes;
	struct lt_tensor *row;
	int ret;

	shape[0] = layout->rank == 1 && lt_dtype_name(layout->dtype) ?
			   lt_dtypes[layout->dtype].block_elems :
			   1;
	ret = lt_tensor_describe_user(&row, layout, err);
	if (ret)
		return ret;
	row_bytes = row->nbytes;
	lt_tensor_unref(row);
	if (!row_bytes)
		return lt_fail(err, -EINVAL, "rows of no bytes cannot be counted");
	if (room % row_bytes || !lt_mul_fits(&room, room / row_bytes, (uint64_t)shape[0]))
		return lt_fail(err, -EBADMSG,
			       "its %" PRIu64 " bytes of data are not whole rows of %" PRIu64
			       " bytes: it is truncated, or the stated layout or offset is wrong",
			       room, row_bytes);
	shape[0] = (int64_t)room;
	return 0;
}

static int describe(struct lt_entry *entry, int64_t *shape, const struct lt_layout *layout,
		    uint64_t room, struct lt_error *err)
{
	struct lt_tensor *t;
	int ret = layout->rank && shape[0] == -1 ? count_rows(shape, layout, room, err) : 0;

	if (ret || (ret = lt_tensor_describe_user(&t, layout, err)))
		return ret;
	entry->shape = shape;
	entry->rank = (uint16_t)layout->rank;
	entry->dtype = layout->dtype;
	entry->itemsize = (uint32_t)layout->itemsize;
	entry->nbytes = t->nbytes;
	if (t->nbytes > room)
		ret = lt_fail(err, -EBADMSG,
			      "truncated: %s needs %" PRIu64
			      " bytes of data, and there are %" PRIu64,
			      LT_TYPE(t), t->nbytes, room);
	lt_tensor_unref(t);
	return ret;
}

int lt_raw_parse(struct lt_table *table, struct lt_source *source, const struct lt_layout *stated,
		 uint64_t offset, struct lt_error *err)
{
	struct lt_entry entry = { .name = lt_cstr("data"), .offset = offset };
	struct lt_layout layout;
	int64_t *shape;
	int ret = lt_opts_copy(&layout, sizeof(layout), stated, err);

	if (ret)
		return ret;
	if (layout.strides || layout.rank > LT_RANK_MAX || (layout.rank && !layout.shape) ||
	    layout.itemsize > UINT32_MAX)
		return lt_fail(
			err, -EINVAL,
			"a raw layout needs a shape of at most %d dimensions, no strides, and elements under 4 GiB",
			LT_RANK_MAX);
	if (offset > source->size)
		return lt_fail(err, -EBADMSG,
			       "truncated: its data should start at %" PRIu64
			       ", and it has %" PRIu64 " bytes",
			       offset, source->size);
	shape = lt_table_alloc(table, layout.rank * sizeof(*shape));
	if (!shape)
		return lt_fail_nomem(err);
	for (uint32_t i = 0; i < layout.rank; i++)
		shape[i] = layout.shape[i];
	layout.size = sizeof(layout);
	layout.shape = shape;
	ret = describe(&entry, shape, &layout, source->size - offset, err);
	if (ret)
		return ret;
	table->format = "raw";
	return lt_format_single(table, &entry, source, err);
}
