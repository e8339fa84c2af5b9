// SPDX-License-Identifier: MIT
/*
 * Recognising a source by a few of its samples, wherever its files are and however they are cut.
 * The samples come from a loader, so this knows no kind of field. lazytensor-order(5) says which.
 */
#include "base/checksum.h"
#include "base/error.h"
#include "dataset/join.h"
#include "io/cancel.h"

#define SAMPLES_MAX 64
#define BYTES (128 * KiB)
/* Sources that are read at once, since a remote one takes a round trip or two. */
#define GROUP 16

/* Starts to read @count samples, evenly spread from the first to the last. */
static int start_lookup(struct lt_loader **out, struct lt_dataset *set, int64_t count,
			struct lt_error *err)
{
	/* Pages that are mapped for a single sample would count as the process's memory. */
	struct lt_loader_opts opts = { .size = sizeof(opts),
				       .batch_size = (uint64_t)count,
				       .flags =
					       lt_dataset_whole(set)->mapped ? 0 : LT_LOADER_NO_MAP,
				       .world = 1,
				       .depth = 1 };
	struct lt_layout layout = {
		.size = sizeof(layout), .dtype = LT_I64, .rank = 1, .shape = &count
	};
	unsigned __int128 last = lt_dataset_samples(set) - 1;
	int ret = lt_tensor_new(&opts.indices, &layout, (struct lt_device){ 0 }, err);

	if (ret)
		return ret;
	for (int64_t k = 0; k < count; k++)
		((int64_t *)lt_tensor_address(opts.indices))[k] =
			(int64_t)(k ? last * (uint64_t)k / (uint64_t)(count - 1) : 0);
	ret = lt_loader_new(out, set, &opts, err);
	lt_tensor_unref(opts.indices);
	return ret;
}

/* Replaces *@batch with the one that *@loader is reading, and frees that. */
static int end_lookup(struct lt_batch **batch, struct lt_loader **loader, struct lt_error *err)
{
	struct lt_error why;
	int ret;

	lt_batch_free(*batch);
	*batch = NULL;
	while ((ret = lt_loader_next(*loader, LT_CANCEL_POLL_MS, batch, &why)) == -EAGAIN)
		if ((ret = lt_cancel_check(&why)))
			break;
	lt_loader_free(*loader);
	*loader = NULL;
	return ret < 0 ? lt_fail(err, ret, "%s", why.message) : 0;
}

static int64_t samples_to_hash(const struct lt_batch *first)
{
	uint64_t nbytes = 0;

	for (size_t i = 0; i < first->count; i++)
		nbytes += first->fields[i].values->nbytes;
	return (int64_t)lt_min(lt_max(BYTES / lt_max(nbytes, 1), 2), SAMPLES_MAX);
}

/* A sum, so that the order of the fields has no say. */
static uint64_t hash(const struct lt_batch *batch)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < batch->count; i++)
		sum += lt_checksum(lt_tensor_address(batch->fields[i].values),
				   batch->fields[i].values->nbytes);
	return sum;
}

struct examination {
	struct lt_mixture *mixture;
	struct lt_loader *loaders[GROUP];
	struct lt_batch *model, *batch; /* the first sample of source 0, and the latest batch */
};

static int start_first(struct examination *e, size_t i, struct lt_error *err)
{
	return start_lookup(&e->loaders[i % GROUP], e->mixture->sources[i].set, 1, err);
}

static int compare_first(struct examination *e, size_t i, struct lt_error *err)
{
	struct lt_dataset *set = e->mixture->sources[i].set;
	struct lt_batch **first = i ? &e->batch : &e->model;
	int ret = end_lookup(first, &e->loaders[i % GROUP], err);

	if (!ret)
		ret = lt_join_check(*first, lt_dataset_whole(set), e->model,
				    lt_dataset_whole(e->mixture->sources->set), err);
	return ret ? ret : start_lookup(&e->loaders[i % GROUP], set, samples_to_hash(*first), err);
}

/* Sources are often subsets of one dataset. */
static int hash_shards(struct examination *e, size_t i, struct lt_error *err)
{
	struct lt_mixed_source *source = &e->mixture->sources[i];
	const struct lt_dataset *whole = lt_dataset_whole(source->set);

	if (!i || whole != lt_dataset_whole(source[-1].set))
		return lt_shards_hash(&source->shards, whole, err);
	source->shards = source[-1].shards;
	return 0;
}

static int hash_samples(struct examination *e, size_t i, struct lt_error *err)
{
	int ret = end_lookup(&e->batch, &e->loaders[i % GROUP], err);

	if (!ret)
		e->mixture->sources[i].fingerprint = hash(e->batch);
	return ret;
}

static int examine_group(struct examination *e, size_t first, size_t end, struct lt_error *err)
{
	static int (*const passes[])(struct examination * e, size_t i, struct lt_error * err) = {
		start_first,
		compare_first,
		hash_samples,
		hash_shards,
	};

	for (size_t pass = 0; pass < ARRAY_SIZE(passes); pass++) {
		for (size_t i = first; i < end; i++) {
			int ret = passes[pass](e, i, err);

			if (ret)
				return lt_fail_in_source(err, ret, e->mixture, i);
		}
	}
	return 0;
}

static int examine(void *mixture, struct lt_error *err)
{
	struct lt_mixture *m = mixture;
	struct examination e = { .mixture = m };
	int ret = 0;

	for (size_t first = 0; !ret && first < m->count; first += GROUP)
		ret = examine_group(&e, first, lt_min(first + GROUP, m->count), err);
	for (size_t i = 0; i < GROUP; i++)
		lt_loader_free(e.loaders[i]);
	lt_batch_free(e.model);
	lt_batch_free(e.batch);
	return ret;
}

int lt_mixture_examine(struct lt_mixture *m, const struct lt_mix_opts *opts, struct lt_error *err)
{
	return lt_cancel_run(examine, m, opts->progress, opts->progress_arg, err);
}
