// SPDX-License-Identifier: MIT
/* Crops of one volume overlap, so a split gives all of them to one subset. */
#include <stdlib.h>

#include "base/error.h"
#include "dataset/subset.h"

struct volume {
	uint64_t samples; /* that the parent has of it */
	size_t subset;
};

static size_t volume_of(const struct lt_dataset *parent, const struct lt_crops *crops,
			uint64_t sample)
{
	lt_subset_resolve(parent->subset, &sample, 1);
	return lt_starts_find(crops->firsts, crops->model->values.count, sample);
}

/* Turns @ends from the wanted ones into each subset's number of samples. */
static int deal(struct volume *volumes, size_t total, struct lt_shuffle shuffle, uint64_t *ends,
		size_t count, struct lt_error *err)
{
	uint64_t next = 0, dealt = 0, start = 0;
	size_t left = 0, waiting = 0;

	for (size_t v = 0; v < total; v++)
		left += !!volumes[v].samples;
	for (size_t i = 0; i < count; i++)
		waiting += ends[i] > (i ? ends[i - 1] : 0);
	if (left < waiting)
		return lt_fail(
			err, -EINVAL,
			"crops of a volume overlap, so a split keeps each volume whole, and %zu cannot make %zu subsets; slice a volume into several",
			left, waiting);
	for (size_t i = 0; i < count; i++) {
		uint64_t end = ends[i], before = dealt;
		bool wants_any = end > start;

		for (waiting -= wants_any; wants_any && left > waiting; next++) {
			uint64_t v = next;

			if (shuffle.count)
				lt_shuffle_each(shuffle, &v, 1);
			if (!volumes[v].samples)
				continue;
			if (waiting && dealt > before && dealt + volumes[v].samples / 2 >= end)
				break;
			volumes[v].subset = i;
			dealt += volumes[v].samples;
			left--;
		}
		start = end;
		ends[i] = dealt - before;
	}
	return 0;
}

/* Counts @sizes down to 0. */
static int list_samples(struct lt_tensor **indices, const struct lt_dataset *parent,
			const struct lt_crops *crops, const struct volume *volumes, uint64_t *sizes,
			size_t count, struct lt_error *err)
{
	for (size_t i = 0; i < count; i++) {
		int64_t size = (int64_t)sizes[i];
		struct lt_layout layout = {
			.size = sizeof(layout), .dtype = LT_I64, .rank = 1, .shape = &size
		};
		int ret = lt_tensor_new(&indices[i], &layout, (struct lt_device){ 0 }, err);

		if (ret)
			return ret;
	}
	for (uint64_t sample = lt_dataset_samples(parent); sample--;) {
		size_t i = volumes[volume_of(parent, crops, sample)].subset;

		((uint64_t *)indices[i]->storage->data)[--sizes[i]] = sample;
	}
	return 0;
}

int lt_split_volumes(struct lt_tensor **indices, struct lt_dataset *parent, uint64_t *ends,
		     size_t count, const uint64_t *key, struct lt_error *err)
{
	const struct lt_crops *crops = lt_dataset_whole(parent)->crops;
	size_t total = crops->model->values.count;
	struct volume *volumes = calloc(total, sizeof(*volumes));
	int ret;

	if (!volumes)
		return lt_fail_nomem(err);
	for (uint64_t sample = lt_dataset_samples(parent); sample--;)
		volumes[volume_of(parent, crops, sample)].samples++;
	ret = deal(volumes, total, key ? lt_shuffle_of(total, *key) : (struct lt_shuffle){ 0 },
		   ends, count, err);
	if (!ret)
		ret = list_samples(indices, parent, crops, volumes, ends, count, err);
	free(volumes);
	return ret;
}
