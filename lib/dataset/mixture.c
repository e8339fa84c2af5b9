// SPDX-License-Identifier: MIT
/* Making mixtures. */
#include "dataset/mixture.h"

#include <lazytensor/mix.h>
#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/opts.h"

void lt_mixture_free(struct lt_mixture *m)
{
	if (!m)
		return;
	for (size_t i = 0; i < m->count; i++)
		lt_dataset_unref(m->sources[i].set);
	lt_interleave_free(m->interleave);
	free(m->row_fields);
	free(m);
}

int lt_fail_in_source(struct lt_error *err, int code, const struct lt_mixture *m, size_t i)
{
	const struct lt_tensor *shard = lt_dataset_whole(m->sources[i].set)->fields->values.like;

	return shard ? lt_fail_in(err, code, "source %zu (%s)", i, LT_LABEL(shard)) :
		       lt_fail_in(err, code, "source %zu", i);
}

/* Sets @lengths to each source's number of samples. */
static int add_sources(struct lt_mixture *m, uint64_t *lengths, struct lt_dataset *const *sources,
		       size_t count, struct lt_error *err)
{
	for (size_t i = 0; i < count; i++) {
		if (!sources[i])
			return lt_fail(err, -EINVAL, "source %zu is NULL", i);
		if (sources[i]->mixture)
			return lt_fail(err, -EINVAL,
				       "source %zu is a mixture; give its sources in its place", i);
		m->sources[m->count++].set = lt_dataset_ref(sources[i]);
		lengths[i] = lt_dataset_samples(sources[i]);
		if (!lengths[i])
			return lt_fail_in_source(err, lt_fail(err, -EINVAL, "it has no samples"), m,
						 i);
		if (!lt_add_fits(&m->samples, m->samples, lengths[i]))
			return lt_fail(err, -EINVAL, "the sources have too many samples");
	}
	return 0;
}

static int init_mixture(struct lt_mixture *m, struct lt_dataset *const *sources, size_t count,
			const struct lt_mix_opts *opts, struct lt_error *err)
{
	uint64_t *weights = calloc(count, sizeof(*weights));
	int ret = weights ? add_sources(m, weights, sources, count, err) : lt_fail_nomem(err);

	if (!ret && opts->weights && (ret = lt_weights_whole(weights, opts->weights, count, err)))
		lt_fail_in(err, ret, "the weights");
	if (!ret && !(m->interleave = lt_interleave_new(weights, count)))
		ret = lt_fail_nomem(err);
	free(weights);
	if (opts->samples)
		m->samples = opts->samples;
	return ret ? ret : lt_mixture_examine(m, opts, err);
}

struct claim {
	double reuse; /* how often each of its samples is read */
	struct lt_mixed_source *source;
};

static int by_reuse(const void *a, const void *b)
{
	double x = ((const struct claim *)a)->reuse, y = ((const struct claim *)b)->reuse;

	return (x < y) - (x > y);
}

/* Each source has counted on the page cache as if it were alone. The most often read ones get it.
 */
static int share_cache(struct lt_mixture *m, uint64_t room, struct lt_error *err)
{
	struct claim *claims = calloc(m->count + 1, sizeof(*claims));

	if (!claims)
		return lt_fail_nomem(err);
	for (size_t i = 0; i < m->count; i++)
		claims[i] = (struct claim){ (double)m->interleave->weights[i] /
						    (double)lt_dataset_samples(m->sources[i].set),
					    &m->sources[i] };
	qsort(claims, m->count, sizeof(*claims), by_reuse);
	for (const struct claim *c = claims; c < claims + m->count; c++) {
		uint64_t bytes = lt_dataset_whole(c->source->set)->cached_bytes;

		c->source->crowded = bytes > room;
		room -= c->source->crowded ? 0 : bytes;
	}
	free(claims);
	return 0;
}

static uint32_t crop_axes(const struct lt_dataset *set)
{
	return set->crops ? set->crops->model->crop->count : 0;
}

/* What a loader asks of any dataset. */
static int sum_up(struct lt_dataset *set, struct lt_error *err)
{
	struct lt_mixture *m = set->mixture;
	const struct lt_dataset *first = lt_dataset_whole(m->sources->set);
	double sample_bytes = 0;
	int ret = 0;

	set->ctx = lt_context_ref(first->ctx);
	for (; set->count < first->count; set->count++)
		if (!(set->fields[set->count].name = strdup(first->fields[set->count].name)))
			return lt_fail_nomem(err);
	set->crcs.keep_cached = true;
	m->crop_axes = crop_axes(first);
	for (size_t i = 0; !ret && i < m->count; i++) {
		const struct lt_dataset *source = lt_dataset_whole(m->sources[i].set);

		sample_bytes += (double)m->interleave->weights[i] * (double)source->sample_bytes;
		set->cache_bytes = lt_max(set->cache_bytes, source->cache_bytes);
		m->crop_axes = crop_axes(source) == m->crop_axes ? m->crop_axes : 0;
		set->remote |= source->remote;
		set->mapped = set->mapped ? set->mapped : source->mapped;
		ret = lt_crcs_include(&set->crcs, &source->crcs, err);
	}
	set->sample_bytes = (uint64_t)ceil(sample_bytes / (double)m->interleave->total);
	return ret ? ret : share_cache(set->mixture, set->cache_bytes, err);
}

int lt_dataset_mix(struct lt_dataset **out, struct lt_dataset *const *sources, size_t count,
		   const struct lt_mix_opts *user, struct lt_error *err)
{
	struct lt_mix_opts opts;
	struct lt_dataset *set;
	int ret = lt_opts_copy(&opts, sizeof(opts), user, err);

	if (ret)
		return ret;
	if (!count || count > LT_WEIGHTS_MAX || !sources || !*sources)
		return lt_fail(err, -EINVAL, "a mixture has from 1 to %d sources", LT_WEIGHTS_MAX);
	if (opts.samples > INT64_MAX)
		return lt_fail(err, -EINVAL, "an epoch has fewer than 2^63 samples");
	set = calloc(1, sizeof(*set) + lt_dataset_whole(*sources)->count * sizeof(*set->fields));
	if (!set)
		return lt_fail_nomem(err);
	atomic_init(&set->refs, 1);
	set->mixture = calloc(1, sizeof(*set->mixture) + count * sizeof(*set->mixture->sources));
	ret = set->mixture ? init_mixture(set->mixture, sources, count, &opts, err) :
			     lt_fail_nomem(err);
	if (!ret)
		ret = sum_up(set, err);
	if (!ret)
		ret = lt_mixed_rows_init(set, err);
	if (ret)
		lt_dataset_unref(set);
	else
		*out = set;
	return ret;
}
