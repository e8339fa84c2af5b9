// SPDX-License-Identifier: MIT
/* Reading one sample of the stacked fields, with the checks of any load. */
#include "base/error.h"
#include "catalog/catalog.h"
#include "dataset/dataset.h"
#include "dataset/safe-copy.h"
#include "dataset/stack.h"
#include "tensor/view.h"

#define SPARE_TIMES 8

int lt_stack_find(struct lt_tensor **out, const struct lt_field_state *f, uint64_t sample,
		  const struct lt_file *file, struct lt_error *err)
{
	const struct lt_tensor *first = f->stack->first;
	struct lt_tensor *t = file ? NULL : lt_tensor_ref(f->values.shards[sample].tensor);
	int ret = file ? lt_file_choose(&t, file, lt_column_path(&f->values, sample),
					f->stack->member, err) :
			 0;
	const char *detail = !ret && first ? lt_elements_mismatch(t, first) : NULL;

	if (!ret && first && (detail || t->rank != first->rank))
		ret = lt_fail(
			err, -EINVAL,
			"%s is %s, but the first sample, %s, is %s%s; samples may differ only in their sizes",
			LT_LABEL(t), LT_TYPE(t), LT_LABEL(first), LT_TYPE(first),
			detail ? detail : "");
	return lt_tensor_return(out, t, ret);
}

/* Whether it is one run of bytes, which are all that any CRC covers. */
static bool is_one_read(const struct lt_tensor *t)
{
	const struct lt_storage *storage = t->storage;

	if (!t->contiguous || t->quirks || lt_dtype_is_packed(t->dtype))
		return false;
	if (!storage->source)
		return lt_device_is_host(storage->device) && !storage->checked;
	return !storage->source->serial && (!storage->crc.end || lt_is_whole_member(t));
}

static int read_bytes(char *to, const struct lt_tensor *t, bool verify, struct lt_error *err)
{
	const struct lt_crc_range *crc = &t->storage->crc;
	struct lt_reader reader = { .source = t->storage->source };
	int changed, ret = lt_reader_read(&reader, to, t->nbytes, t->offset, err);

	if (!ret)
		ret = lt_reader_finish(&reader, err);
	if (!ret && verify && crc->end &&
	    lt_crc_term(to, t->nbytes, crc->end - t->offset - t->nbytes) != crc->expected)
		ret = lt_crc_mismatch_stored(err);
	/* A file that changed under the read explains any other failure, and voids a success. */
	changed = lt_source_check(reader.source, err);
	lt_reader_close(&reader);
	return changed ? changed : ret;
}

/* One large sample does not leave its memory behind for all the small ones after it. */
static int reserve(struct lt_held_sample *held, uint64_t nbytes, struct lt_context *ctx,
		   struct lt_error *err)
{
	uint64_t had = held->memory ? held->memory->size : 0;

	if (nbytes <= had && had <= lt_max(SPARE_TIMES * nbytes, LT_SMALL_FILE))
		return 0;
	lt_storage_unref(held->memory);
	held->memory = NULL;
	return lt_storage_alloc(&held->memory, ctx, (struct lt_device){ 0 },
				nbytes + (had ? nbytes / 4 : 0), err);
}

/* Setting up a load takes several times as long as reading a small sample. */
static int load(struct lt_held_sample *held, struct lt_tensor *t, const struct lt_field_state *f,
		struct lt_context *ctx, struct lt_error *err)
{
	bool verify = !(f->stack->file_flags & LT_FILE_NO_VERIFY);
	struct lt_load_opts opts = { .size = sizeof(opts),
				     .context = ctx,
				     .dtype = f->values.like->dtype,
				     .flags = LT_LOAD_KEEP_CACHED |
					      (verify ? 0 : LT_LOAD_NO_VERIFY) };
	struct lt_tensor *copy = NULL, **out = &held->tensor;
	int ret;

	if (!t->nbytes || !is_one_read(t))
		return lt_tensor_load(out, t, &opts, err);
	ret = reserve(held, t->nbytes, ctx, err);
	if (!ret)
		ret = lt_tensor_describe_copy(&copy, t, t->dtype, err);
	if (!ret)
		copy->storage = lt_storage_ref(held->memory);
	if (!ret && t->storage->source)
		ret = read_bytes(copy->storage->data, t, verify, err);
	else if (!ret && (ret = lt_safe_copy(copy->storage->data, lt_tensor_address(t), t->nbytes)))
		return lt_tensor_return(
			out, copy,
			lt_safe_copy_failed(&(struct lt_shard){ .tensor = t }, ret, err));
	return lt_tensor_return(out, copy, ret ? lt_fail_in(err, ret, "%s", LT_LABEL(t)) : 0);
}

static bool share_file(const struct lt_field_state *a, const struct lt_field_state *b,
		       uint64_t sample)
{
	return b->stack && a->values.paths && b->values.paths &&
	       a->stack->file_flags == b->stack->file_flags &&
	       (a->values.paths == b->values.paths ||
		!strcmp(lt_column_path(&a->values, sample), lt_column_path(&b->values, sample)));
}

/* Reads field @i's sample, and those of the later fields that are in the same file. */
static int read_file(struct lt_held_sample *out, const struct lt_dataset *set, size_t i,
		     uint64_t sample, char *buffer, struct lt_error *err)
{
	const struct lt_field_state *first = &set->fields[i], *f = first;
	struct lt_file *file = NULL;
	int ret = f->values.paths ? lt_path_list_open(&file, f->values.paths, sample,
						      f->stack->file_flags, buffer, set->ctx, err) :
				    0;

	for (; !ret && i < set->count; i++) {
		struct lt_tensor *stored = NULL;

		f = &set->fields[i];
		if (f != first && !share_file(first, f, sample))
			continue;
		ret = lt_stack_find(&stored, f, sample, file, err);
		if (!ret)
			ret = load(&out[i], stored, f, set->ctx, err);
		lt_tensor_unref(stored);
	}
	lt_file_unref(file);
	return ret ? lt_fail_in(err, ret, "field '%s', sample %" PRIu64, LT_SHOW(lt_cstr(f->name)),
				sample) :
		     0;
}

int lt_stack_read(struct lt_held_sample *out, const struct lt_dataset *set, uint64_t sample,
		  char *buffer, struct lt_error *err)
{
	int ret = 0;

	for (size_t i = 0; !ret && i < set->count; i++)
		if (set->fields[i].stack && !out[i].tensor)
			ret = read_file(out, set, i, sample, buffer, err);
	return ret;
}
