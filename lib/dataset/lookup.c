// SPDX-License-Identifier: MIT
/*
 * Samples by their indices. Setting a loader up takes ten times as long as a cached row takes to
 * read, so a few such samples are read here, with the same reads and checks as a builder's. That
 * attempt gives up at anything unusual, failures included, and a loader then makes the batch or
 * says what is wrong.
 */
#include <fenv.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/opts.h"
#include "dataset/batch.h"
#include "dataset/gather.h"
#include "dataset/safe-copy.h"
#include "dataset/subset.h"
#include "io/cancel.h"

#define SAMPLES_MAX 64
#define BYTES_MAX (2 * MiB)
/* One system call copies many short runs from a mapping, but costs as much as this many reads. */
#define MAPPED_READS_MIN 3
#define MAPPED_LENGTH_MAX (4 * KiB)
/* A little over the probes in a row after which a column is assumed to be cached. */
#define TRIAL_SAMPLES ((size_t)288)

static bool is_near(const struct lt_read *read)
{
	const struct lt_shard *s = read->shard;

	return s->memory || (s->file && lt_source_is_near(s->file) &&
			     (!s->verified || lt_row_reader_is_ready(NULL, read)));
}

static bool find_addresses(struct lt_reads *reads, bool may_map)
{
	for (struct lt_read *r = reads->at; r < reads->at + reads->count; r++) {
		const char *memory = r->shard->memory;

		if (!memory && may_map && r->length <= MAPPED_LENGTH_MAX)
			memory = lt_shard_mapped(r->shard);
		if (!memory)
			return false;
		r->from = memory + r->offset;
	}
	return true;
}

static bool read_one(const struct lt_read *r, struct lt_reader *held)
{
	bool in_place = lt_read_is_verbatim(r), done;
	char *stored;

	if (!r->shard->file)
		return false;
	if (held->source != r->shard->file) {
		lt_reader_close(held);
		held->source = r->shard->file;
	}
	stored = in_place ? r->to : malloc(r->length);
	done = stored && !lt_reader_hold(held, NULL) &&
	       !lt_reader_read(held, stored, r->length, r->offset, NULL) &&
	       (in_place || !lt_read_copy(r, stored, NULL));
	if (!in_place)
		free(stored);
	return done;
}

static bool copy(struct lt_reads *reads, struct lt_dataset *set, const struct lt_column *c,
		 struct lt_reader *held)
{
	if (find_addresses(reads,
			   reads->count >= MAPPED_READS_MIN && c->fits && lt_safe_copy_is_quick()))
		return c->files || c->mapped ?
			       !lt_reads_copy_safely(reads, set, NULL) :
			       !lt_reads_copy_here(reads->at, reads->count, NULL, NULL);
	for (size_t i = 0; i < reads->count; i++)
		if (!read_one(&reads->at[i], held))
			return false;
	return true;
}

static unsigned int new_times(const struct lt_reads *reads)
{
	unsigned int sum = 0;

	for (size_t i = 0; i < reads->count; i++)
		sum += lt_shard_new_times(reads->at[i].shard);
	return sum;
}

/* Makes the reads of one column, checks their shards, and leaves @reads empty. */
static bool gather(struct lt_reads *reads, struct lt_dataset *set, struct lt_column *c)
{
	unsigned int times_before = new_times(reads);
	bool done = !reads->out_of_memory, converts = !c->conversion.plain;
	struct lt_reader held = { 0 };
	femode_t mode;

	for (size_t i = 0; done && i < reads->count; i++)
		done = is_near(&reads->at[i]);
	if (!done || !lt_reads_seem_cached(reads, c))
		return false;
	if (converts) {
		fegetmode(&mode);
		fesetmode(FE_DFL_MODE);
	}
	done = copy(reads, set, c, &held);
	if (converts)
		fesetmode(&mode);
	for (size_t i = 0; done && i < reads->count; i++)
		if (!i || reads->at[i].shard != reads->at[i - 1].shard)
			done = !lt_shard_check(reads->at[i].shard, NULL);
	lt_reader_close(&held);
	/* Blocks that match their checksums now may not have done so while they were read. */
	done = done && new_times(reads) == times_before;
	reads->count = 0;
	return done;
}

static bool allocate(struct lt_batch *batch, struct lt_batch_field *out,
		     const struct lt_field_state *f, const int64_t *leading, uint32_t lead)
{
	uint64_t size;

	if (lt_batch_describe(batch, out, f, leading, lead, NULL) ||
	    out->values->nbytes > BYTES_MAX)
		return false;
	size = out->values->nbytes;
	if (out->lengths) {
		out->lengths->offset = lt_round_up(size, 64);
		size = out->lengths->offset + out->lengths->nbytes;
	}
	if (lt_storage_malloc(&out->values->storage, size, NULL))
		return false;
	if (out->lengths)
		out->lengths->storage = lt_storage_ref(out->values->storage);
	return true;
}

/* For a batch of one sample, which needs no padding. */
static bool add_ragged(struct lt_reads *reads, struct lt_dataset *set, struct lt_field_state *f,
		       struct lt_batch *batch, struct lt_batch_field *out)
{
	uint64_t sample = (uint64_t)batch->indices[0];
	size_t shard = lt_field_shard(f, sample);
	int64_t bounds[2];

	lt_reads_add(reads, &f->offsets, &f->offsets.conversion, sample + shard, 2, (char *)bounds);
	if (!gather(reads, set, &f->offsets) ||
	    lt_offsets_bounds(f, shard, sample - f->firsts[shard], bounds, NULL) ||
	    !allocate(batch, out, f, (int64_t[]){ f->packed ? bounds[1] : 1, bounds[1] },
		      f->packed ? 1 : 2))
		return false;
	memcpy(lt_tensor_address(out->lengths), &bounds[1], sizeof(*bounds));
	lt_reads_add(reads, &f->values, &f->values.conversion, (uint64_t)bounds[0],
		     (uint64_t)bounds[1], lt_tensor_address(out->values));
	return true;
}

static bool add_rows(struct lt_reads *reads, const struct lt_field_state *f, struct lt_batch *batch,
		     struct lt_batch_field *out, const struct lt_sample_opts *opts)
{
	if (!allocate(batch, out, f, (int64_t[]){ (int64_t)batch->size, (int64_t)f->window },
		      f->window ? 2 : 1))
		return false;
	lt_reads_add_each(reads, &f->values, &f->values.conversion, batch->indices, batch->size,
			  lt_windows_origin(f, opts->seed, opts->epoch), f->stride,
			  lt_max(f->window, 1), lt_tensor_address(out->values));
	return true;
}

static bool is_plain(const struct lt_dataset *set, size_t count)
{
	if (count > SAMPLES_MAX || set->mixture || set->crops || set->remote || set->crcs.damage ||
	    !lt_crcs_passed(&set->crcs))
		return false;
	for (const struct lt_field_state *f = set->fields; f < set->fields + set->count; f++)
		if (f->stack || f->documents.extras || f->documents.packing.starts ||
		    (f->firsts && (count > 1 || f->pad_multiple > 1)))
			return false;
	return true;
}

/* NULL if it takes a loader. */
static struct lt_batch *read_here(struct lt_dataset *dataset, const int64_t *indices, size_t count,
				  const struct lt_sample_opts *opts)
{
	struct lt_dataset *set = lt_dataset_whole(dataset);
	struct lt_batch *batch = is_plain(set, count) ? lt_batch_new(set->count, count, 0) : NULL;
	struct lt_reads reads = { 0 };
	bool done = true;

	if (!batch)
		return NULL;
	memcpy(batch->indices, indices, count * sizeof(*indices));
	lt_subset_resolve(dataset->subset, (uint64_t *)batch->indices, count);
	for (size_t i = 0; done && i < set->count; i++) {
		struct lt_field_state *f = &set->fields[i];

		done = f->firsts ? add_ragged(&reads, set, f, batch, &batch->fields[i]) :
				   add_rows(&reads, f, batch, &batch->fields[i], opts);
		done = done && gather(&reads, set, &f->values);
	}
	free(reads.at);
	if (!done)
		lt_batch_free(batch);
	return done ? batch : NULL;
}

struct lookup {
	struct lt_dataset *dataset;
	struct lt_loader_opts opts;
	struct lt_batch *batch;
};

static int run_loader(void *arg, struct lt_error *err)
{
	struct lookup *l = arg;
	struct lt_loader *loader;
	int ret = lt_loader_new(&loader, l->dataset, &l->opts, err);

	if (ret)
		return ret;
	while ((ret = lt_loader_next(loader, LT_CANCEL_POLL_MS, &l->batch, err)) == -EAGAIN &&
	       !(ret = lt_cancel_check(err)))
		;
	lt_loader_free(loader);
	return ret < 0 ? ret : 0;
}

static int read_by_loader(struct lt_batch **out, struct lt_dataset *dataset, const int64_t *indices,
			  size_t count, const struct lt_sample_opts *opts, struct lt_error *err)
{
	struct lookup l = { dataset,
			    { .size = sizeof(l.opts),
			      .batch_size = count,
			      .seed = opts->seed,
			      .epoch = opts->epoch,
			      .world = 1,
			      .depth = 1 },
			    NULL };
	struct lt_layout layout = { .size = sizeof(layout),
				    .dtype = LT_I64,
				    .rank = 1,
				    .shape = &(int64_t){ (int64_t)count } };
	int ret = lt_tensor_wrap(&l.opts.indices, (void *)indices, count * sizeof(*indices),
				 &layout, NULL, err);

	if (!ret)
		ret = lt_cancel_run(run_loader, &l, opts->progress, opts->progress_arg, err);
	lt_tensor_unref(l.opts.indices);
	if (ret)
		lt_batch_free(l.batch);
	else
		*out = l.batch;
	return ret;
}

/*
 * A column's first batch asks whether each row is cached, which costs more than a short row's copy.
 * So a long one is preceded by a few of its samples, from all over it.
 */
static int read_trial(struct lt_dataset *dataset, const int64_t *indices, size_t count,
		      const struct lt_sample_opts *opts, struct lt_error *err)
{
	const struct lt_dataset *set = lt_dataset_whole(dataset);
	int64_t trial[TRIAL_SAMPLES];
	struct lt_batch *batch = NULL;
	int ret;

	if (count < 8 * TRIAL_SAMPLES || set->mixture || set->crops || set->remote ||
	    !set->fields->values.files || set->fields->values.probes_needed)
		return 0;
	for (size_t i = 0; i < TRIAL_SAMPLES; i++)
		trial[i] = indices[i * (count / TRIAL_SAMPLES)];
	ret = read_by_loader(&batch, dataset, trial, TRIAL_SAMPLES, opts, err);
	lt_batch_free(batch);
	return ret;
}

int lt_dataset_read(struct lt_batch **out, struct lt_dataset *dataset, const int64_t *indices,
		    size_t count, const struct lt_sample_opts *user, struct lt_error *err)
{
	uint64_t samples = lt_dataset_samples(dataset);
	struct lt_sample_opts opts;
	struct lt_batch *batch;
	int ret = lt_opts_copy(&opts, sizeof(opts), user, err);

	if (ret)
		return ret;
	if (!count || count > INT32_MAX)
		return lt_fail(err, -EINVAL, "a batch has from 1 to 2^31 - 1 samples, not %zu",
			       count);
	for (size_t i = 0; i < count; i++)
		if ((uint64_t)indices[i] >= samples)
			return lt_fail(err, -ERANGE,
				       "there is no sample %" PRId64 " among %" PRIu64, indices[i],
				       samples);
	batch = read_here(dataset, indices, count, &opts);
	if (batch) {
		*out = batch;
		return 0;
	}
	ret = read_trial(dataset, indices, count, &opts, err);
	return ret ? ret : read_by_loader(out, dataset, indices, count, &opts, err);
}
