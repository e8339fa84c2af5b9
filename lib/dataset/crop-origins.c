// SPDX-License-Identifier: MIT
/* How many crops each volume has, and where they lie. lazytensor-order(5) fixes both. */
#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"
#include "dataset/builder.h"

/* Among the uses of an epoch's key. */
#define KEY_CROPS 17

static uint64_t extent(const struct lt_field_state *f, size_t volume, uint32_t axis)
{
	return (uint64_t)f->values.shards[volume].tensor->shape[f->crop->axes[axis].dim];
}

/* How many crops cover an axis. */
static uint64_t tiles(const struct lt_field_state *f, size_t volume, uint32_t axis)
{
	const struct lt_crop_axis *a = &f->crop->axes[axis];

	return lt_div_up(extent(f, volume, axis) - a->size, a->stride ? a->stride : a->size) + 1;
}

static bool same_crop(const struct lt_crop *a, const struct lt_crop *b)
{
	bool same = a->count == b->count && a->per_volume == b->per_volume;

	for (uint32_t i = 0; same && i < a->count; i++)
		same = a->axes[i].size == b->axes[i].size && a->axes[i].stride == b->axes[i].stride;
	return same;
}

static int compare(const struct lt_field_state *a, const struct lt_field_state *b,
		   struct lt_error *err)
{
	const struct lt_shard *x = a->values.shards, *y = b->values.shards;

	if (b->stack)
		return lt_fail(err, -EINVAL,
			       "the second is stacked; give an array with a row for each volume");
	if (!b->crop && (b->window || b->offsets.count || b->row_offset))
		return lt_fail(
			err, -EINVAL,
			"a field beside crops has a crop too, or else a row for each volume");
	if (b->crop && !same_crop(a->crop, b->crop))
		return lt_fail(err, -EINVAL,
			       "give both the same sizes, stride and number of crops");
	if (lt_column_rows(&b->values) != a->values.count)
		return lt_fail(err, -EINVAL,
			       "there are %zu volumes from %s on, but %" PRIu64 " %s from %s on",
			       a->values.count, LT_LABEL(x->tensor), lt_column_rows(&b->values),
			       b->crop ? "volumes" : "rows", LT_LABEL(y->tensor));
	for (size_t v = 0; b->crop && v < a->values.count; v++)
		for (uint32_t i = 0; i < a->crop->count; i++)
			if (extent(a, v, i) != extent(b, v, i))
				return lt_fail(err, -EINVAL, "%s is %s, but %s is %s",
					       LT_LABEL(x[v].tensor), LT_TYPE(x[v].tensor),
					       LT_LABEL(y[v].tensor), LT_TYPE(y[v].tensor));
	return 0;
}

static int count_samples(struct lt_crops *crops, struct lt_error *err)
{
	const struct lt_field_state *f = crops->model;

	for (size_t v = 0; v < f->values.count; v++) {
		uint64_t count = lt_max(f->crop->per_volume, 1);

		/* They are no more than the volume's elements. */
		for (uint32_t i = 0; !f->crop->per_volume && i < f->crop->count; i++)
			count *= tiles(f, v, i);
		crops->firsts[v] = crops->samples;
		if (!lt_add_fits(&crops->samples, crops->samples, count))
			return lt_fail(err, -EINVAL, "the volumes have too many crops");
	}
	return 0;
}

int lt_crops_init(struct lt_dataset *set, struct lt_error *err)
{
	const struct lt_field_state *model = set->fields, *end = model + set->count;

	while (model < end && !model->crop)
		model++;
	if (model == end)
		return 0;
	for (const struct lt_field_state *f = set->fields; f < end; f++)
		if (compare(model, f, err))
			return lt_fail_in(err, -EINVAL, "fields '%s' and '%s' cannot share crops",
					  LT_SHOW(lt_cstr(model->name)), LT_SHOW(lt_cstr(f->name)));
	set->crops = calloc(1, sizeof(*set->crops) + model->values.count * sizeof(uint64_t));
	if (!set->crops)
		return lt_fail_nomem(err);
	set->crops->model = model;
	return count_samples(set->crops, err);
}

static void place(int64_t *out, const struct lt_crops *crops, uint64_t sample, uint64_t epoch_key)
{
	const struct lt_field_state *f = crops->model;
	size_t volume = lt_starts_find(crops->firsts, f->values.count, sample);
	uint64_t tile = sample - crops->firsts[volume], key = lt_subkey(epoch_key, sample);

	*out++ = (int64_t)volume;
	for (uint32_t i = f->crop->count; i--;) {
		const struct lt_crop_axis *axis = &f->crop->axes[i];
		uint64_t last = extent(f, volume, i) - axis->size;

		if (!axis->stride) {
			out[i] = (int64_t)(lt_subkey(key, i) % (last + 1));
			continue;
		}
		out[i] = (int64_t)lt_min(tile % tiles(f, volume, i) * axis->stride, last);
		tile /= tiles(f, volume, i);
	}
}

int lt_origins_new(struct lt_tensor **out, size_t count, uint32_t axes, struct lt_error *err)
{
	int64_t shape[] = { (int64_t)count, 1 + (int64_t)axes };
	struct lt_layout layout = {
		.size = sizeof(layout), .dtype = LT_I64, .rank = 2, .shape = shape
	};

	return lt_tensor_new(out, &layout, (struct lt_device){ 0 }, err);
}

int lt_crops_place(struct lt_builder *b)
{
	const struct lt_crops *crops = b->config->set->crops;
	struct lt_batch *batch = b->batch;
	uint64_t key;
	int ret;

	if (!crops)
		return 0;
	key = lt_epoch_key(b->config->sampler.order.seed, b->at.epoch, KEY_CROPS);
	ret = lt_origins_new(&batch->origins, batch->size, crops->model->crop->count, &b->error);
	for (size_t k = 0; !ret && k < batch->size; k++)
		place(lt_batch_origin(batch, k), crops, (uint64_t)batch->indices[k], key);
	return ret;
}
