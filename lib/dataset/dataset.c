// SPDX-License-Identifier: MIT
/* Making datasets, and checking that their parts agree. */
#include "dataset/dataset.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/opts.h"
#include "base/text.h"
#include "compute/call.h"
#include "compute/range.h"
#include "dataset/mixture.h"
#include "dataset/row-reader.h"
#include "dataset/stack.h"
#include "io/cache.h"
#include "io/cancel.h"
#include "tensor/view.h"

#define COPY_BYTES GiB
#define BOUNCE_BUFFERS_MIN 16

static int check_field(const struct lt_field *f, struct lt_error *err)
{
	bool pads = f->pad_multiple || f->pad.dtype || f->pad.tensor;

	if (f->reserved)
		return lt_fail_reserved(err);
	if (!f->count || !f->shards)
		return lt_fail(err, -EINVAL, "it has no shards");
	if (f->stride && !f->window)
		return lt_fail(err, -EINVAL, "a stride needs a window");
	if ((pads || f->max_length || f->flags & LT_FIELD_PACKED) && !f->offsets &&
	    !(f->flags & LT_FIELD_WHOLE))
		return lt_fail(err, -EINVAL, "padding, packing and max_length need offsets");
	if (pads && f->flags & LT_FIELD_PACKED)
		return lt_fail(err, -EINVAL, "packed samples are not padded");
	if (f->pad.tensor || f->pad_multiple > INT32_MAX)
		return lt_fail(err, -EINVAL, "pad must be a number, and pad_multiple below 2^31");
	return lt_flags_check(f->flags,
			      LT_FIELD_PACKED | LT_FIELD_UNPAIRED | LT_FIELD_SATURATE |
				      LT_FIELD_ORDERED | LT_FIELD_DOCUMENTS,
			      err);
}

/* lt_full() checks a number for an integer dtype, but lets it overflow a floating-point one. */
static int fit_pad(struct lt_arg *pad, const struct lt_column *c, struct lt_error *err)
{
	enum lt_dtype dtype = c->conversion.to;
	struct lt_cast_range range;
	struct lt_operand real;

	if (!lt_dtype_is_float(dtype) || lt_number(&real, *pad, LT_F64, NULL) ||
	    !lt_cast_range_init(&range, LT_F64, dtype, c->flags & LT_FIELD_SATURATE) ||
	    lt_fits_f64(&range, real.number.f64))
		return 0;
	if (!lt_cast_fit(&range, &real.number))
		return lt_cast_fail(&(struct lt_cast_fault){ .value = real.number }, &range, dtype,
				    err);
	*pad = lt_arg_real(real.number.f64);
	return 0;
}

static int init_pad(struct lt_field_state *f, struct lt_arg pad, struct lt_error *err)
{
	enum lt_dtype dtype = f->values.conversion.to;
	int64_t block = lt_dtypes[dtype].block_elems;
	struct lt_layout layout = {
		.size = sizeof(layout), .dtype = dtype, .rank = 1, .shape = &block
	};
	int ret = fit_pad(&pad, &f->values, err);

	if (!ret)
		ret = lt_full(&f->pad, &layout, (struct lt_device){ 0 }, pad, NULL, err);
	return ret ? lt_fail_in(err, ret, "its pad") : 0;
}

static int init_ragged(struct lt_field_state *f, const struct lt_field *field, struct lt_error *err)
{
	f->firsts = calloc(field->count, sizeof(*f->firsts));
	if (!f->firsts)
		return lt_fail_nomem(err);
	for (size_t i = 0; i < field->count; i++)
		f->firsts[i] = f->offsets.starts[i] - i;
	f->samples = lt_column_rows(&f->offsets) - field->count;
	f->pad_multiple = lt_max(field->pad_multiple, 1);
	f->packed = field->flags & LT_FIELD_PACKED;
	return 0;
}

/* Labels that were padded with 0 would be trained on. */
static struct lt_arg pad_of(const struct lt_field_state *f, const struct lt_field *field)
{
	if (field->pad.dtype || !(f->stack || lt_field_is_padded(f)) ||
	    strcmp(f->name, "labels") != 0 ||
	    lt_dtype_kind(f->values.conversion.to) != LT_KIND_SIGNED)
		return field->pad;
	return lt_arg_integer(LT_IGNORED_LABEL);
}

static int init_field(struct lt_field_state *f, const struct lt_field *field,
		      struct lt_column_setup *setup, struct lt_error *err)
{
	int ret = check_field(field, err);

	if (!ret)
		ret = lt_documents_check(field, err);
	if (!ret && lt_is_cropped(field))
		ret = lt_crop_init(f, field, setup, err);
	else if (!ret && field->offsets)
		ret = lt_offsets_init(f, field, setup, err);
	else if (!ret)
		ret = lt_column_init(&f->values, field->shards, field->count, field, setup, err);
	if (ret)
		return ret;
	if (f->values.like->rank == LT_RANK_MAX && (field->window || field->offsets))
		return lt_fail(err, -EINVAL, "%s has no room for another dimension",
			       LT_LABEL(f->values.like));
	f->unpaired = field->window || field->row_offset || field->flags & LT_FIELD_UNPAIRED;
	f->window = field->window;
	f->stride = field->stride ? field->stride : lt_max(field->window, 1);
	f->row_offset = field->row_offset;
	ret = field->offsets && !field->window ? init_ragged(f, field, err) : 0;
	if (!ret)
		ret = lt_documents_init(f, field, setup->ctx, err);
	return ret || !pad_of(f, field).dtype ? ret : init_pad(f, pad_of(f, field), err);
}

static int init_with_lists(struct lt_field_state *f, struct lt_field field,
			   struct lt_column_setup *setup, struct lt_error *err)
{
	struct lt_tensor **offsets;
	int ret = lt_lists_offsets(&offsets, &field, err);

	if (offsets)
		field.offsets = offsets;
	if (!ret)
		ret = init_field(f, &field, setup, err);
	free(offsets);
	return ret;
}

static int init_stacked(struct lt_dataset *set, const struct lt_field *field, struct lt_error *err)
{
	struct lt_field_state *f = &set->fields[set->count - 1];
	int ret = lt_stack_init(set, field, err);

	return ret || !pad_of(f, field).dtype ? ret : init_pad(f, pad_of(f, field), err);
}

static uint64_t shard_samples(const struct lt_field_state *f, size_t i)
{
	return f->firsts ? f->offsets.shards[i].tensor->numel - 1 :
			   f->values.starts[i + 1] - f->values.starts[i];
}

static const struct lt_tensor *first_shard(const struct lt_field_state *f)
{
	return f->stack ? f->stack->first : f->values.shards->tensor;
}

/* Fields with as many shards are most likely pairs of files, which may have been mixed up. */
static int compare(const struct lt_field_state *a, const struct lt_field_state *b,
		   struct lt_error *err)
{
	bool paired = a->values.count == b->values.count && !a->unpaired && !b->unpaired;
	size_t i = 0;

	while (paired && i < a->values.count && shard_samples(a, i) == shard_samples(b, i))
		i++;
	if (paired && i < a->values.count)
		lt_fail(err, -EINVAL, "%s has %" PRIu64 ", but %s has %" PRIu64 "%s",
			LT_LABEL(a->values.shards[i].tensor), shard_samples(a, i),
			LT_LABEL(b->values.shards[i].tensor), shard_samples(b, i),
			a->samples == b->samples ? "; if that is meant, set LT_FIELD_UNPAIRED" :
						   "");
	else if (a->samples != b->samples && a->stack && b->stack)
		lt_pairing_explain(&a->values, &b->values, err);
	else if (a->samples != b->samples)
		lt_fail(err, -EINVAL, "they have %zu and %zu shards, starting with %s and %s",
			lt_column_files(&a->values), lt_column_files(&b->values),
			LT_LABEL(first_shard(a)), LT_LABEL(first_shard(b)));
	else
		return 0;
	return lt_fail_in(
		err, -EINVAL, "field '%s' has %" PRIu64 " samples, and field '%s' has %" PRIu64,
		LT_SHOW(lt_cstr(a->name)), a->samples, LT_SHOW(lt_cstr(b->name)), b->samples);
}

static int add_field(struct lt_dataset *set, const struct lt_field *field,
		     struct lt_column_setup *setup, struct lt_error *err)
{
	struct lt_field_state *f = &set->fields[set->count];
	int ret;

	if (!field->name)
		return lt_fail(err, -EINVAL, "field %zu has no name", set->count);
	for (size_t i = 0; i < set->count; i++)
		if (!strcmp(set->fields[i].name, field->name))
			return lt_fail(err, -EINVAL, "two fields are named '%s'",
				       LT_SHOW(lt_cstr(field->name)));
	set->count++;
	f->name = strdup(field->name);
	if (!f->name)
		ret = lt_fail_nomem(err);
	else if (field->flags & LT_FIELD_STACK || field->paths || field->member ||
		 field->file_flags)
		ret = init_stacked(set, field, err);
	else
		ret = init_with_lists(f, *field, setup, err);
	return ret ? lt_fail_in(err, ret, "field '%s'", LT_SHOW(lt_cstr(field->name))) : 0;
}

static int compare_with_earlier(const struct lt_dataset *set, const struct lt_field_state *f,
				struct lt_error *err)
{
	for (const struct lt_field_state *other = set->fields; other < f; other++) {
		int ret = lt_documents_compare(other, f, err);

		if (!ret)
			ret = compare(other, f, err);
		if (!ret)
			ret = lt_windows_compare(other, f, err);
		if (ret)
			return ret;
		ret = lt_pairing_check(&other->values, &f->values, err);
		if (ret)
			return lt_fail_in(err, ret,
					  "fields '%s' and '%s' could be paired in two ways",
					  LT_SHOW(lt_cstr(other->name)), LT_SHOW(lt_cstr(f->name)));
	}
	return 0;
}

/* Small columns have first claim on the page cache: a short row costs a seek all the same. */
static bool fits(const struct lt_dataset *set, const struct lt_column *c, uint64_t room)
{
	for (size_t i = 0; i < 2 * set->count; i++) {
		const struct lt_field_state *f = &set->fields[i / 2];
		uint64_t bytes = (i % 2 ? &f->offsets : &f->values)->file_bytes;

		if (bytes > c->file_bytes)
			continue;
		if (bytes > room)
			return false;
		room -= bytes;
	}
	return c->remote_bytes <= lt_max(c->disk_room, LT_CACHE_SIZE / 2);
}

/* Estimates, which steer only how it is read. */
static void estimate_sizes(struct lt_dataset *set, uint64_t cache_bytes)
{
	double sample_bytes = sizeof(int64_t);

	for (struct lt_field_state *f = set->fields; f < set->fields + set->count; f++) {
		uint64_t rows =
			f->firsts ? lt_column_rows(&f->values) / lt_max(f->samples, 1) : f->window;

		sample_bytes += (double)lt_max(rows, 1) * (double)f->values.conversion.row_bytes;
		set->remote |= f->values.remote_bytes || f->offsets.remote_bytes;
		set->on_disk |= f->values.files || f->offsets.files || set->remote;
		f->values.fits = fits(set, &f->values, cache_bytes);
		f->offsets.fits = fits(set, &f->offsets, cache_bytes);
		set->cached_bytes += f->values.fits * f->values.file_bytes +
				     f->offsets.fits * f->offsets.file_bytes;
	}
	set->cache_bytes = cache_bytes;
	set->sample_bytes = (uint64_t)fmin(sample_bytes, (double)GiB);
}

static struct lt_context *context_of(const struct lt_field *fields, size_t count)
{
	for (const struct lt_field *f = fields; f < fields + count; f++)
		for (size_t i = 0; f->shards && i < f->count; i++)
			if (f->shards[i] && lt_tensor_context(f->shards[i]))
				return lt_tensor_context(f->shards[i]);
	return NULL;
}

static int init_dataset(struct lt_dataset *set, struct lt_field *fields, size_t count,
			const struct lt_dataset_opts *opts, struct lt_error *err)
{
	struct lt_column_setup setup = {
		.ctx = lt_context_or_default(opts->context ? opts->context :
							     context_of(fields, count)),
		.copy_bytes = opts->copy_bytes ? opts->copy_bytes : COPY_BYTES,
	};
	int ret = 0;

	set->ctx = lt_context_ref(setup.ctx);
	lt_documents_share_end_token(set, fields, count);
	for (size_t i = 0; !ret && i < count; i++)
		ret = add_field(set, &fields[i], &setup, err);
	if (!ret)
		ret = lt_documents_share_packing(set, err);
	if (!ret)
		ret = lt_crops_init(set, err);
	if (!ret)
		ret = lt_windows_count(set, err);
	for (size_t i = 0; !ret && i < count; i++)
		ret = compare_with_earlier(set, &set->fields[i], err);
	free(setup.addresses.bounds);
	set->shards = setup.shards;
	set->mapped = setup.mapped;
	if (!ret && setup.packed_blocks)
		ret = lt_chunk_cache_new(&set->chunks, setup.packed_blocks, setup.largest_block,
					 setup.copy_bytes - setup.copied, err);
	if (ret)
		return ret;
	estimate_sizes(set, opts->cache_bytes ? opts->cache_bytes : lt_memory_limit() / 2);
	set->bounce_buffers =
		lt_buffer_pool_new(set->ctx, (struct lt_device){ 0 },
				   lt_max(set->ctx->opts.threads + 1, BOUNCE_BUFFERS_MIN), NULL);
	return set->bounce_buffers ? lt_crcs_find(set, err) : lt_fail_nomem(err);
}

struct description {
	struct lt_dataset *set;
	struct lt_field *fields;
	size_t count;
	const struct lt_dataset_opts *opts;
};

static int init_described(void *arg, struct lt_error *err)
{
	const struct description *d = arg;

	return init_dataset(d->set, d->fields, d->count, d->opts, err);
}

int lt_dataset_new(struct lt_dataset **out, const struct lt_field *user, size_t count,
		   const struct lt_dataset_opts *user_opts, struct lt_error *err)
{
	struct lt_dataset_opts opts;
	struct lt_dataset *set;
	struct lt_field *fields;
	int ret = lt_opts_copy(&opts, sizeof(opts), user_opts, err);

	if (ret)
		return ret;
	if (!count || !user)
		return lt_fail(err, -EINVAL, "a dataset needs a field");
	fields = calloc(count, sizeof(*fields));
	set = fields ? calloc(1, sizeof(*set) + count * sizeof(*set->fields)) : NULL;
	if (!set) {
		free(fields);
		return lt_fail_nomem(err);
	}
	atomic_init(&set->refs, 1);
	/* The caller's array is laid out by the caller's size of the struct. */
	for (size_t i = 0; !ret && i < count; i++)
		ret = lt_opts_copy(&fields[i], sizeof(*fields), (const char *)user + i * user->size,
				   err);
	if (!ret)
		ret = lt_cancel_run(init_described,
				    &(struct description){ set, fields, count, &opts },
				    opts.progress, opts.progress_arg, err);
	free(fields);
	if (ret)
		lt_dataset_unref(set);
	else
		*out = set;
	return ret;
}

struct lt_dataset *lt_dataset_ref(struct lt_dataset *set)
{
	if (set)
		lt_refs_get(&set->refs);
	return set;
}

void lt_dataset_unref(struct lt_dataset *set)
{
	if (!set || !lt_refs_put(&set->refs))
		return;
	for (struct lt_field_state *f = set->fields; f < set->fields + set->count; f++) {
		lt_column_destroy(&f->values);
		lt_column_destroy(&f->offsets);
		lt_documents_destroy(&f->documents);
		lt_crop_free(f->crop);
		lt_stack_free(f->stack);
		lt_tensor_unref(f->pad);
		free(f->firsts);
		free(f->name);
	}
	free(set->crops);
	lt_subset_free(set->subset);
	lt_mixture_free(set->mixture);
	lt_buffer_pool_free(set->bounce_buffers);
	lt_crcs_destroy(&set->crcs);
	lt_chunk_cache_free(set->chunks);
	lt_context_unref(set->ctx);
	free(set);
}

uint64_t lt_dataset_samples(const struct lt_dataset *set)
{
	if (set->subset)
		return set->subset->samples;
	if (set->crops)
		return set->crops->samples;
	return set->mixture ? set->mixture->samples : set->fields->samples;
}
