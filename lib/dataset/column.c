// SPDX-License-Identifier: MIT
/* Joining shards into a column, and choosing how each one's rows are read. */
#include "dataset/column.h"

#include <lazytensor/load.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "dataset/safe-copy.h"
#include "io/cache.h"
#include "io/cancel.h"
#include "io/disk-cache.h"
#include "tensor/view.h"

/* A row in a file is read whole, gaps and all, if that is cheap, or at most this many times it. */
#define GAPS_TIMES 8
/* Further files are read by system calls. A process has about 65,000 mappings for all its needs. */
#define MAPPINGS_MAX 16384

static atomic_uint mappings;

static bool same_rows(const struct lt_tensor *a, const struct lt_tensor *b)
{
	return !lt_elements_mismatch(a, b) && a->rank == b->rank &&
	       !memcmp(a->shape + 1, b->shape + 1, (a->rank - 1) * sizeof(*a->shape));
}

/* An empty shard agrees with any: numpy saves an empty list as F64 [0]. */
static int join(struct lt_column *c, struct lt_tensor *const *tensors, struct lt_error *err)
{
	for (size_t i = 0; i < c->count; i++) {
		struct lt_tensor *t = tensors[i];
		const char *detail;

		if (!t)
			return lt_fail(err, -EINVAL, "shard %zu is NULL", i);
		c->shards[i].tensor = lt_tensor_ref(t);
		if (!t->rank)
			return lt_fail(err, -EINVAL, "%s is a scalar, and so has no rows",
				       LT_LABEL(t));
		if (!c->starts[i])
			c->like = t;
		detail = lt_elements_mismatch(t, c->like);
		if (t->shape[0] && !same_rows(t, c->like))
			return lt_fail(err, -EINVAL,
				       "the shards disagree: %s is %s, but %s is %s%s", LT_LABEL(t),
				       LT_TYPE(t), LT_LABEL(c->like), LT_TYPE(c->like),
				       detail ? detail : "");
		if (!lt_add_fits(&c->starts[i + 1], c->starts[i], (uint64_t)t->shape[0]))
			return lt_fail(err, -EINVAL, "the shards have too many rows");
	}
	return 0;
}

/* The walk over one row, into C order. Returns how far it reaches, in bytes. */
static uint64_t walk_row(struct lt_iter *it, const struct lt_tensor *t, uint64_t row_bytes)
{
	uint64_t last = 0;

	lt_iter_init(it, t->shape + 1, t->rank - 1,
		     (const struct lt_tensor *[LT_OPERANDS]){ NULL, t });
	lt_iter_pack(it, 0, 0, it->rank);
	lt_iter_merge(it, 0, it->rank);
	if (lt_iter_is_run(it, 1))
		return row_bytes;
	for (uint32_t d = 0; d < it->rank; d++)
		last += (it->dims[d].size - 1) * it->dims[d].stride[1];
	return (last + 1) * t->itemsize;
}

/* Why a shard's rows cannot be read one at a time, or NULL if they can. */
static const char *why_copied(const struct lt_column *c, const struct lt_tensor *t)
{
	struct lt_source *source = t->storage->source;
	struct lt_iter it;
	uint64_t row_bytes = t->nbytes / (uint64_t)t->shape[0], span = walk_row(&it, t, row_bytes);

	if (!lt_device_is_host(t->storage->device))
		return "it is on a GPU";
	if (source && lt_source_is_sequential(source))
		return "it is compressed";
	if (t->quirks & ~LT_SWAPPED || (t->quirks && lt_dtype_is_quantised(t->dtype)))
		return "its stored bytes are not its values";
	if (lt_iter_is_run(&it, 1))
		return NULL;
	if (t->quirks || t->dtype == LT_BYTES || lt_dtype_is_packed(t->dtype) ||
	    lt_dtype_is_packed(c->conversion.to) ||
	    (source && !lt_tensor_in_memory(t) && span > lt_source_costs(source)->gap &&
	     span / GAPS_TIMES > row_bytes))
		return "each row is scattered, as in Fortran order";
	return NULL;
}

int lt_next_loaded(struct lt_load *load, size_t *index, struct lt_tensor **copy,
		   struct lt_error *err)
{
	struct lt_error why;
	int ret;

	while ((ret = lt_load_next(load, LT_CANCEL_POLL_MS, index, copy, &why)) == -EAGAIN)
		if ((ret = lt_cancel_check(err)))
			return ret;
	return ret < 0 ? lt_fail(err, ret, "%s", why.message) : ret;
}

/* All in one load, so that compressed members decode side by side. */
static int load_copies(struct lt_column *c, struct lt_load_item *items, size_t *owners,
		       struct lt_column_setup *setup, struct lt_error *err)
{
	struct lt_load_opts opts = { .size = sizeof(opts), .context = setup->ctx };
	struct lt_tensor *copy;
	struct lt_load *load;
	size_t count = 0, index;
	int ret;

	for (size_t i = 0; i < c->count; i++) {
		struct lt_tensor *t = c->shards[i].tensor;
		const char *why = t->nbytes ? why_copied(c, t) : NULL;

		if (!why)
			continue;
		if (t->nbytes > setup->copy_bytes - setup->copied)
			return lt_fail(
				err, -E2BIG,
				"%s must be held in memory, since %s, and that would pass the copy_bytes limit of %" PRIu64
				"; raise the limit, or save it uncompressed and in C order",
				LT_LABEL(t), why, setup->copy_bytes);
		setup->copied += t->nbytes;
		items[count].source = t;
		owners[count++] = i;
	}
	ret = count ? lt_load_start(&load, items, count, &opts, err) : 0;
	if (ret || !count)
		return ret;
	while ((ret = lt_next_loaded(load, &index, &copy, err)) > 0)
		c->shards[owners[index]].copy = copy;
	lt_load_free(load);
	return ret;
}

static int make_copies(struct lt_column *c, struct lt_column_setup *setup, struct lt_error *err)
{
	struct lt_load_item *items = calloc(c->count, sizeof(*items));
	size_t *owners = calloc(c->count, sizeof(*owners));
	int ret = items && owners ? load_copies(c, items, owners, setup, err) : lt_fail_nomem(err);

	free(items);
	free(owners);
	return ret;
}

/* Whether all the files under a source are ones that the kernel caches. */
static bool uses_page_cache(struct lt_source *source)
{
	for (size_t i = 0; i < source->input_count; i++)
		if (!uses_page_cache(source->inputs[i]))
			return false;
	return !lt_source_is_file(source) || lt_source_can_map(source);
}

static void count_remote(struct lt_column *c, const struct lt_shard *s)
{
	uint64_t room = lt_cached_limit(lt_source_base(s->source)) / 8 * 7;

	c->disk_room = c->remote_bytes ? lt_min(c->disk_room, room) : room;
	c->remote_bytes += lt_min(s->end - s->offset, INT64_MAX - c->remote_bytes);
}

static int locate(struct lt_column *c, struct lt_shard *s, struct lt_error *err)
{
	const struct lt_tensor *t = s->copy ? s->copy : s->tensor;
	uint64_t stride = (uint64_t)t->strides[0];
	struct lt_iter it;

	s->source = lt_tensor_source(t);
	s->memory = (const char *)lt_tensor_in_memory(t); /* NOLINT(performance-no-int-to-ptr) */
	s->file = s->memory ? NULL : lt_source_stored(s->source);
	s->can_map = s->file && lt_source_can_map(s->file);
	c->always_probe |= !s->memory && !uses_page_cache(s->source);
	s->offset = s->memory ? 0 : t->offset;
	s->end = s->offset + t->span;
	s->pitch = t->contiguous ? c->row_bytes :
		   t->itemsize	 ? stride * t->itemsize :
				   lt_dtype_bytes(t->dtype, stride);
	s->span = walk_row(&it, t, c->row_bytes);
	s->swapped = t->quirks;
	s->remote = !s->memory && lt_cache_serves(s->source);
	if (s->remote)
		count_remote(c, s);
	if (s->file) {
		c->file_bytes += lt_min(t->span, INT64_MAX - c->file_bytes);
		c->files++;
	}
	if (c->cropped || lt_iter_is_run(&it, 1))
		return 0;
	s->walk = malloc(sizeof(it));
	if (!s->walk)
		return lt_fail_nomem(err);
	lt_iter_copy(s->walk, &it);
	return 0;
}

static int init_blocks(struct lt_shard *s, struct lt_column_setup *setup, struct lt_error *err)
{
	uint64_t count;

	s->first_block = s->source->ops->block(s->source, s->offset).number;
	count = s->source->ops->block(s->source, s->end - 1).number + 1 - s->first_block;
	if (s->file) {
		s->verified = calloc(lt_div_up(count, 8), 1);
		return s->verified ? 0 : lt_fail_nomem(err);
	}
	s->first_chunk = setup->packed_blocks;
	setup->packed_blocks += count;
	setup->largest_block = lt_max(setup->largest_block, s->source->max_block);
	return 0;
}

/* A line starts "START-END PERMISSIONS OFFSET DEVICE INODE", and the last two are 0 for no file. */
static void add_maps_line(struct lt_address_space *s, char *line)
{
	uint64_t start = strtoull(line, &line, 16), end = strtoull(line + 1, &line, 16), *grown;

	for (int i = 0; line && i < 2; i++)
		line = strchr(line + 1, ' ');
	if (!line || strncmp(line, " 00:00 0", 8) != 0)
		return;
	if (s->count && s->bounds[s->count - 1] == start) {
		s->bounds[s->count - 1] = end;
	} else if ((grown = lt_grow(s->bounds, s->count / 2, 2 * sizeof(*grown)))) {
		s->bounds = grown;
		s->bounds[s->count++] = start;
		s->bounds[s->count++] = end;
	}
}

static void read_maps(struct lt_address_space *s)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	char *line = NULL;
	size_t size = 0;

	s->known = true;
	if (!maps)
		return;
	while (getline(&line, &size, maps) > 0)
		add_maps_line(s, line);
	free(line);
	fclose(maps);
}

/* Whether the caller's memory maps a file, as a numpy memmap does. True if that is unknown. */
static bool may_be_mapped(struct lt_address_space *s, const void *data, uint64_t length)
{
	uint64_t start = (uintptr_t)data;
	size_t i;

	if (!s->known)
		read_maps(s);
	i = lt_starts_find(s->bounds, s->count, start) / 2 * 2;
	return !s->count || start < s->bounds[i] || start + length > s->bounds[i + 1];
}

static int measure_rows(struct lt_column *c, struct lt_error *err)
{
	const struct lt_tensor *t = c->like;

	if (t->rank == 1 && lt_dtype_is_quantised(t->dtype))
		return lt_fail(err, -EINVAL, "%s: the rows of %s are not whole blocks; reshape it",
			       LT_LABEL(t), LT_TYPE(t));
	if (!lt_shape_nbytes(&c->row_bytes, t->dtype, t->itemsize, t->shape + 1, t->rank - 1) ||
	    !lt_shape_nbytes(&c->conversion.row_bytes, c->conversion.to, t->itemsize, t->shape + 1,
			     t->rank - 1))
		return lt_fail(err, -EINVAL, "a row of %s is not a whole number of bytes",
			       LT_LABEL(t));
	return 0;
}

int lt_shard_init(struct lt_column *c, struct lt_shard *s, struct lt_column_setup *setup,
		  struct lt_error *err)
{
	int ret = s->tensor->nbytes ? locate(c, s, err) : 0;

	s->column = c;
	s->number = setup->shards++;
	if (!ret && !s->memory && s->source && lt_source_has_blocks(s->source)) {
		c->has_blocks = true;
		ret = init_blocks(s, setup, err);
	}
	if (!s->memory || s->copy)
		return ret;
	if (s->tensor->storage->mapping)
		setup->mapped = s->tensor;
	c->mapped |= may_be_mapped(&setup->addresses, s->memory, s->tensor->span);
	return ret;
}

int lt_column_alloc(struct lt_column *c, size_t count, const struct lt_field *field,
		    struct lt_error *err)
{
	c->shards = calloc(count, sizeof(*c->shards));
	c->starts = calloc(count + 1, sizeof(*c->starts));
	if (!c->shards || !c->starts)
		return lt_fail_nomem(err);
	c->count = count;
	c->flags = field->flags;
	return 0;
}

int lt_column_prepare(struct lt_column *c, const struct lt_field *field,
		      struct lt_column_setup *setup, struct lt_error *err)
{
	int ret = lt_conversion_init(&c->conversion, c->like, field, setup->ctx, err);

	if (ret)
		return lt_fail_in(err, ret, "%s", LT_LABEL(c->like));
	ret = measure_rows(c, err);
	return ret ? ret : make_copies(c, setup, err);
}

int lt_column_init(struct lt_column *c, struct lt_tensor *const *tensors, size_t count,
		   const struct lt_field *field, struct lt_column_setup *setup,
		   struct lt_error *err)
{
	int ret = lt_column_alloc(c, count, field, err);

	if (!ret)
		ret = join(c, tensors, err);
	if (!ret)
		ret = lt_column_prepare(c, field, setup, err);
	for (struct lt_shard *s = c->shards; !ret && s < c->shards + count; s++) {
		s->end_row = c->starts[s - c->shards + 1];
		ret = lt_shard_init(c, s, setup, err);
		if (!ret)
			ret = lt_segments_init(c, s, setup, err);
	}
	return ret;
}

static void destroy_shard(struct lt_shard *s)
{
	for (size_t i = 0; s->segments && i < s->segments->input_count; i++)
		destroy_shard(&s->inputs[i]);
	free(s->inputs);
	mappings -= !!s->mapping;
	lt_mapping_unref(s->mapping);
	lt_tensor_unref(s->tensor);
	lt_tensor_unref(s->copy);
	free(s->walk);
	free(s->verified);
}

void lt_column_destroy(struct lt_column *c)
{
	for (size_t i = 0; i < c->count; i++)
		destroy_shard(&c->shards[i]);
	lt_conversion_destroy(&c->conversion);
	lt_path_list_unref(c->paths);
	free(c->shards);
	free(c->starts);
}

const char *lt_shard_mapped(struct lt_shard *s)
{
	struct lt_mapping *map, *none = NULL;

	if (!s->mapping && mappings < MAPPINGS_MAX && !lt_mapping_shared(&map, s->file, NULL)) {
		if (atomic_compare_exchange_strong(&s->mapping, &none, map))
			mappings++;
		else
			lt_mapping_unref(map);
	}
	map = s->mapping;
	return map ? map->base : NULL;
}

int lt_column_peek(int64_t *out, const struct lt_column *c, uint64_t row, struct lt_error *err)
{
	uint64_t offset;
	const struct lt_shard *s = lt_column_locate(c, row, &offset);
	char stored[sizeof(*out)];
	int ret = s->memory ? 0 : lt_source_read(s->source, stored, c->row_bytes, offset, err);

	if (ret)
		return lt_fail_in(err, ret, "%s", LT_LABEL(s->tensor));
	if (s->memory && !c->mapped)
		memcpy(stored, s->memory + offset, c->row_bytes);
	else if (s->memory)
		ret = lt_safe_copy(stored, s->memory + offset, c->row_bytes);
	if (ret)
		return lt_safe_copy_failed(s, ret, err);
	return lt_conversion_copy(&c->conversion, (char *)out, stored, c->row_bytes, 0, s->swapped,
				  err);
}
