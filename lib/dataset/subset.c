// SPDX-License-Identifier: MIT
/* Subsets by indices or by a mask, and splits. */
#include "dataset/subset.h"

#include <lazytensor/file.h>
#include <lazytensor/load.h>
#include <lazytensor/mix.h>
#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/opts.h"
#include "dataset/interleave.h"
#include "io/codec/crc.h"

/* Which subkey of the seed a split takes. Orders count theirs up from 0. */
#define SPLIT_KEY UINT64_MAX

void lt_subset_free(struct lt_subset *subset)
{
	if (!subset)
		return;
	lt_dataset_unref(subset->parent);
	lt_tensor_unref(subset->indices);
	free(subset);
}

void lt_subset_resolve(const struct lt_subset *s, uint64_t *each, size_t count)
{
	for (; s; s = s->parent->subset) {
		const uint64_t *indices =
			s->indices ? (const uint64_t *)lt_tensor_address(s->indices) : NULL;

		for (size_t i = 0; i < count; i++)
			each[i] = indices ? indices[each[i]] : s->first + each[i];
		if (s->shuffle.count)
			lt_shuffle_each(s->shuffle, each, count);
	}
}

static uint32_t crc_of(const struct lt_subset *s, uint32_t before)
{
	uint64_t split[] = { htole64(s->first), htole64(s->samples), htole64(s->shuffle.count),
			     htole64(s->shuffle.key) };

	if (!s->indices)
		return lt_crc32(before, split, sizeof(split));
	return s->samples ? lt_crc32(before, lt_tensor_address(s->indices), s->indices->nbytes) :
			    before;
}

/* Takes references of its own to what @choice points to. */
static int make(struct lt_dataset **out, struct lt_subset choice, struct lt_error *err)
{
	const struct lt_subset *above =
		choice.parent->subset ? choice.parent->subset : &(struct lt_subset){ 0 };
	struct lt_dataset *set = calloc(1, sizeof(*set));
	struct lt_subset *s = set ? malloc(sizeof(*s)) : NULL;

	if (!s) {
		free(set);
		return lt_fail_nomem(err);
	}
	*s = choice;
	lt_dataset_ref(s->parent);
	lt_tensor_ref(s->indices);
	s->scattered = above->scattered || s->indices || s->shuffle.count;
	s->offset = above->offset + s->first;
	s->crc = crc_of(s, above->crc);
	atomic_init(&set->refs, 1);
	set->ctx = lt_context_ref(s->parent->ctx);
	set->subset = s;
	*out = set;
	return 0;
}

static int check_parent(const struct lt_dataset *parent, struct lt_error *err)
{
	if (parent->mixture)
		return lt_fail(
			err, -EINVAL,
			"a mixture's samples have no numbers to choose them by; mix subsets of its sources");
	return 0;
}

/* Replaces a mask with the numbers of the samples that it picks. */
static int expand_mask(struct lt_tensor **indices, struct lt_error *err)
{
	struct lt_tensor *mask = *indices;
	const char *picked = lt_tensor_address(mask);
	int64_t count = 0, *to;
	struct lt_layout layout = {
		.size = sizeof(layout), .dtype = LT_I64, .rank = 1, .shape = &count
	};
	int ret;

	for (uint64_t i = 0; i < mask->numel; i++)
		count += !!picked[i];
	ret = lt_tensor_new(indices, &layout, (struct lt_device){ 0 }, err);
	if (ret)
		return ret;
	to = (int64_t *)(*indices)->storage->data;
	for (uint64_t i = 0; i < mask->numel; i++)
		if (picked[i])
			*to++ = (int64_t)i;
	lt_tensor_unref(mask);
	return 0;
}

static int copy_indices(struct lt_subset *s, struct lt_tensor *given, void *stream,
			struct lt_error *err)
{
	bool is_mask = given->dtype == LT_BOOL;
	struct lt_load_opts load = { .size = sizeof(load),
				     .context = s->parent->ctx,
				     .stream = stream,
				     .dtype = is_mask ? LT_BOOL : LT_I64 };
	enum lt_dtype_kind kind = lt_dtype_kind(given->dtype);
	uint64_t samples = lt_dataset_samples(s->parent);
	const int64_t *indices;
	int ret;

	if (given->rank != 1 || (!is_mask && kind != LT_KIND_SIGNED && kind != LT_KIND_UNSIGNED))
		return lt_fail(err, -EINVAL,
			       "%s is %s, but indices are a vector of integers, or a mask",
			       LT_LABEL(given), LT_TYPE(given));
	if (is_mask && given->numel != samples)
		return lt_fail(err, -EINVAL,
			       "%s is %s, but a mask has an element for each of the %" PRIu64
			       " samples",
			       LT_LABEL(given), LT_TYPE(given), samples);
	if ((ret = lt_tensor_load(&s->indices, given, &load, err)) ||
	    (is_mask && (ret = expand_mask(&s->indices, err))))
		return ret;
	indices = (const int64_t *)lt_tensor_address(s->indices);
	s->samples = s->indices->numel;
	for (uint64_t i = 0; i < s->samples; i++)
		if ((uint64_t)indices[i] >= samples)
			return lt_fail(err, -ERANGE,
				       "%s: index %" PRId64 ", at %" PRIu64
				       ", is not among the %" PRIu64 " samples",
				       LT_LABEL(given), indices[i], i, samples);
	return 0;
}

int lt_subset_new(struct lt_dataset **out, struct lt_dataset *parent, struct lt_tensor *indices,
		  void *stream, struct lt_error *err)
{
	struct lt_subset choice = { .parent = parent };
	int ret = check_parent(parent, err);

	if (!ret)
		ret = copy_indices(&choice, indices, stream, err);
	if (!ret)
		ret = make(out, choice, err);
	lt_tensor_unref(choice.indices);
	return ret;
}

int lt_dataset_subset(struct lt_dataset **out, struct lt_dataset *dataset,
		      struct lt_tensor *indices, struct lt_error *err)
{
	return lt_subset_new(out, dataset, indices, NULL, err);
}

/* Where each of a split's subsets ends. */
static int find_ends(uint64_t *ends, const double *sizes, size_t count, uint64_t samples,
		     struct lt_error *err)
{
	int ret = lt_weights_whole(ends, sizes, count, err);
	double sum = *sizes;

	if (ret)
		return lt_fail_in(err, ret, "a split's sizes");
	for (size_t i = 1; i < count; i++) {
		sum += sizes[i];
		ends[i] += ends[i - 1];
	}
	if (sum != (double)samples && fabs(sum - 1) > 1e-6)
		return lt_fail(
			err, -EINVAL,
			"a split's sizes add up to %.15g, which is neither 1 nor the %" PRIu64
			" samples",
			sum, samples);
	for (size_t i = 0; i < count; i++)
		ends[i] = (uint64_t)(((unsigned __int128)ends[i] * samples + ends[count - 1] / 2) /
				     ends[count - 1]);
	return 0;
}

/* By @indices, unless that is NULL. */
static int cut(struct lt_dataset **out, struct lt_subset choice, const uint64_t *ends,
	       struct lt_tensor *const *indices, size_t count, struct lt_error *err)
{
	for (size_t i = 0; i < count; i++) {
		int ret;

		choice.indices = indices ? indices[i] : NULL;
		choice.first = indices || !i ? 0 : ends[i - 1];
		choice.samples = indices ? indices[i]->numel : ends[i] - choice.first;
		ret = make(&out[i], choice, err);
		if (!ret)
			continue;
		while (i--) {
			lt_dataset_unref(out[i]);
			out[i] = NULL;
		}
		return ret;
	}
	return 0;
}

static int cut_by_volumes(struct lt_dataset **out, struct lt_subset choice, uint64_t *ends,
			  size_t count, const uint64_t *key, struct lt_error *err)
{
	struct lt_tensor **indices = calloc(count, sizeof(struct lt_tensor *));
	int ret;

	if (!indices)
		return lt_fail_nomem(err);
	ret = lt_split_volumes(indices, choice.parent, ends, count, key, err);
	if (!ret)
		ret = cut(out, choice, NULL, indices, count, err);
	lt_tensors_free(indices, count);
	return ret;
}

/* One row in common is usual, as the last target of a window is the first input of the next. */
static int check_windows_apart(const struct lt_dataset *whole, struct lt_error *err)
{
	for (const struct lt_field_state *f = whole->fields; f < whole->fields + whole->count; f++)
		if (f->origins > 1 || (f->window && f->window - 1 > f->stride))
			return lt_fail(
				err, -EINVAL,
				"the windows of field '%s' %s, so a shuffled split would put the same rows in several subsets; use LT_ORDER_SEQUENTIAL (shuffle=False)",
				LT_SHOW(lt_cstr(f->name)),
				f->origins > 1 ? "have jitter" : "overlap");
	return 0;
}

int lt_dataset_split(struct lt_dataset **out, struct lt_dataset *dataset, const double *sizes,
		     size_t count, const struct lt_split_opts *user, struct lt_error *err)
{
	uint64_t samples = lt_dataset_samples(dataset), *ends, key;
	const struct lt_dataset *whole = lt_dataset_whole(dataset);
	struct lt_subset choice = { .parent = dataset };
	struct lt_split_opts opts;
	int ret = lt_opts_copy(&opts, sizeof(opts), user, err);

	if (ret || (ret = check_parent(dataset, err)))
		return ret;
	if (opts.reserved)
		return lt_fail_reserved(err);
	if (opts.order > LT_ORDER_SHUFFLE)
		return lt_fail(err, -EINVAL, "a split is LT_ORDER_SEQUENTIAL or LT_ORDER_SHUFFLE");
	if (!count || count > LT_WEIGHTS_MAX)
		return lt_fail(err, -EINVAL, "a split has from 1 to %d sizes", LT_WEIGHTS_MAX);
	if (opts.order == LT_ORDER_SHUFFLE && (ret = check_windows_apart(whole, err)))
		return ret;
	key = lt_subkey(opts.seed, SPLIT_KEY);
	if (opts.order == LT_ORDER_SHUFFLE && !whole->crops)
		choice.shuffle = lt_shuffle_of(samples, key);
	ends = calloc(count, sizeof(*ends));
	ret = ends ? find_ends(ends, sizes, count, samples, err) : lt_fail_nomem(err);
	if (!ret && whole->crops)
		ret = cut_by_volumes(out, choice, ends, count,
				     opts.order == LT_ORDER_SHUFFLE ? &key : NULL, err);
	else if (!ret)
		ret = cut(out, choice, ends, NULL, count, err);
	free(ends);
	return ret;
}

int lt_dataset_resolve(const struct lt_dataset *dataset, int64_t *indices, size_t count,
		       struct lt_error *err)
{
	uint64_t samples = lt_dataset_samples(dataset);

	for (size_t i = 0; i < count; i++)
		if ((uint64_t)indices[i] >= samples)
			return lt_fail(err, -ERANGE,
				       "index %" PRId64 " is not among the %" PRIu64 " samples",
				       indices[i], samples);
	lt_subset_resolve(dataset->subset, (uint64_t *)indices, count);
	return 0;
}
