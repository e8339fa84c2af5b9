// SPDX-License-Identifier: MIT
/* A field's crop, and whether it fits each of its volumes. */
#include "dataset/crops.h"

#include <lazytensor/view.h>
#include <stdlib.h>

#include "base/error.h"
#include "dataset/dataset.h"

static const char *why_no_crop(const struct lt_field *f)
{
	if (!f->crop || !f->crop_rank || f->crop_rank >= LT_RANK_MAX)
		return "a crop is a window with a size for each of a volume's last dimensions, and the other options for crops need one";
	if (f->window || f->offsets || f->row_offset)
		return "a crop takes no window of rows, no offsets and no row_offset";
	if (f->crop_stride && f->crops)
		return "crops at a stride cover the volume, so their number cannot be chosen";
	for (size_t d = 0; f->crop_stride && d < f->crop_rank; d++)
		if (f->crop[d] && !f->crop_stride[d])
			return "a crop's stride must be 1 or more wherever it has a size";
	for (size_t d = 0; d < f->crop_rank; d++)
		if (f->crop[d])
			return NULL;
	return "a crop needs a size in at least one dimension";
}

static void find_axes(struct lt_crop *crop, const struct lt_field *f, uint32_t rank)
{
	for (uint32_t d = 0; d < f->crop_rank; d++)
		if (f->crop[d])
			crop->axes[crop->count++] =
				(struct lt_crop_axis){ rank - (uint32_t)f->crop_rank + d,
						       f->crop[d],
						       f->crop_stride ? f->crop_stride[d] : 0 };
	crop->per_volume = f->crops;
}

static int check_first(const struct lt_tensor *t, const struct lt_field *f, struct lt_error *err)
{
	if (t->rank < f->crop_rank)
		return lt_fail(err, -EINVAL, "%s is %s, but the crop has %" PRIu64 " dimensions",
			       LT_LABEL(t), LT_TYPE(t), f->crop_rank);
	if (t->dtype == LT_BYTES || lt_dtype_block(t->dtype) > 1 ||
	    (f->dtype && lt_dtype_block(f->dtype) > 1))
		return lt_fail(
			err, -ENOTSUP,
			"%s is %s, but crops are stored and delivered as numbers of whole bytes",
			LT_LABEL(t), LT_TYPE(t));
	if (!t->numel)
		return lt_fail(err, -EINVAL, "%s is %s, and so has nothing to crop", LT_LABEL(t),
			       LT_TYPE(t));
	return 0;
}

static int check_volume(const struct lt_crop *crop, const struct lt_tensor *t,
			const struct lt_tensor *first, struct lt_error *err)
{
	const struct lt_crop_axis *axis = crop->axes, *end = axis + crop->count;
	bool alike = t->dtype == first->dtype && t->rank == first->rank;

	for (uint32_t d = 0; alike && d < t->rank; d++) {
		if (axis == end || axis->dim != d) {
			alike = t->shape[d] == first->shape[d];
			continue;
		}
		if (axis->size > (uint64_t)t->shape[d])
			return lt_fail(err, -EINVAL,
				       "%s is %s, which has no room for a crop of %" PRIu64
				       " in dimension %" PRIu32,
				       LT_LABEL(t), LT_TYPE(t), axis->size, d);
		axis++;
	}
	if (alike)
		return 0;
	return lt_fail(
		err, -EINVAL,
		"the volumes disagree: %s is %s, but %s is %s; only the dimensions that are cropped can differ",
		LT_LABEL(t), LT_TYPE(t), LT_LABEL(first), LT_TYPE(first));
}

static int make_like(struct lt_crop *crop, const struct lt_tensor *volume, struct lt_error *err)
{
	int ret = lt_tensor_unsqueeze(&crop->like, volume, 0, err);

	for (uint32_t i = 0; !ret && i < crop->count; i++) {
		struct lt_tensor *larger = crop->like;

		ret = lt_tensor_narrow(&crop->like, larger, (int)crop->axes[i].dim + 1, 0,
				       (int64_t)crop->axes[i].size, err);
		if (!ret)
			lt_tensor_unref(larger);
	}
	return ret;
}

static int join_volumes(struct lt_field_state *f, const struct lt_field *field,
			struct lt_error *err)
{
	struct lt_column *c = &f->values;
	int ret = 0;

	for (size_t i = 0; !ret && i < c->count; i++) {
		struct lt_tensor *t = field->shards[i];

		if (!t)
			return lt_fail(err, -EINVAL, "shard %zu is NULL", i);
		c->shards[i].tensor = lt_tensor_ref(t);
		c->starts[i + 1] = i + 1;
		if (!i && !(ret = check_first(t, field, err)))
			find_axes(f->crop, field, t->rank);
		if (!ret)
			ret = check_volume(f->crop, t, *field->shards, err);
	}
	if (!ret)
		ret = make_like(f->crop, *field->shards, err);
	c->like = f->crop->like;
	return ret;
}

int lt_crop_init(struct lt_field_state *f, const struct lt_field *field,
		 struct lt_column_setup *setup, struct lt_error *err)
{
	struct lt_column *c = &f->values;
	int ret;

	if (why_no_crop(field))
		return lt_fail(err, -EINVAL, "%s", why_no_crop(field));
	f->crop = calloc(1, sizeof(*f->crop) + field->crop_rank * sizeof(*f->crop->axes));
	ret = f->crop ? lt_column_alloc(c, field->count, field, err) : lt_fail_nomem(err);
	c->cropped = true;
	if (!ret)
		ret = join_volumes(f, field, err);
	if (!ret)
		ret = lt_column_prepare(c, field, setup, err);
	for (struct lt_shard *s = c->shards; !ret && s < c->shards + c->count; s++) {
		ret = lt_shard_init(c, s, setup, err);
		if (!ret)
			ret = lt_crop_plan_reads(s, err);
	}
	return ret;
}

void lt_crop_free(struct lt_crop *crop)
{
	if (crop)
		lt_tensor_unref(crop->like);
	free(crop);
}
