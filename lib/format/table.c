// SPDX-License-Identifier: MIT
/* The table of a file's contents. */
#include "format/table.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/pages.h"
#include "format/format.h"

#define BLOCK_MIN 512
#define BLOCK_MAX (2 * MiB)
/* How many names are hashed ahead of their insertion, to hide the index's cache misses. */
#define LOOKAHEAD 16
#define REMARK_MAX 120

struct lt_owned {
	struct lt_owned *next;
	struct lt_storage *storage;
	int64_t memory[];
};

/* The index sees entries and metadata alike: as arrays of structs that start with a name. */
struct name_key {
	const char *array;
	size_t pitch;
	struct lt_str name;
};

void lt_table_destroy(struct lt_table *table)
{
	if (table->ties)
		lt_table_destroy(table->ties);
	for (struct lt_owned *next, *owned = table->owned; owned; owned = next) {
		next = owned->next;
		lt_storage_unref(owned->storage);
		free(owned);
	}
	lt_index_destroy(&table->names);
	free(table->entries);
	free(table->meta);
	free(table->files);
	free(table->kept_nesting);
	*table = (struct lt_table){ 0 };
}

int lt_table_reserve(struct lt_table *table, size_t count, struct lt_error *err)
{
	int ret = lt_members_check(count, err);

	if (ret)
		return ret;
	table->entries = lt_malloc_huge(count * sizeof(*table->entries));
	return table->entries ? 0 : lt_fail_nomem(err);
}

int lt_table_add_entry(struct lt_table *table, const struct lt_entry *entry, struct lt_error *err)
{
	struct lt_entry *entries = lt_grow(table->entries, table->count, sizeof(*entries));

	if (!entries)
		return lt_fail_nomem(err);
	table->entries = entries;
	entries[table->count++] = *entry;
	return 0;
}

static int by_position(const void *left, const void *right)
{
	const struct lt_entry *a = left, *b = right;

	if (a->offset != b->offset)
		return a->offset < b->offset ? -1 : 1;
	if (a->nbytes != b->nbytes)
		return a->nbytes < b->nbytes ? -1 : 1;
	return (a->name.data > b->name.data) - (a->name.data < b->name.data);
}

void lt_table_sort(struct lt_table *table)
{
	qsort(table->entries, table->count, sizeof(*table->entries), by_position);
}

static struct lt_owned *own(struct lt_table *table, size_t size)
{
	struct lt_owned *owned = lt_malloc_huge(sizeof(*owned) + size);

	if (owned) {
		*owned = (struct lt_owned){ .next = table->owned };
		table->owned = owned;
	}
	return owned;
}

void *lt_table_alloc(struct lt_table *table, size_t size)
{
	struct lt_owned *owned;

	size = lt_round_up(size, sizeof(int64_t));
	if (size > table->unused_size || !table->unused) {
		size_t block = lt_min(lt_max(4 * table->block_size, BLOCK_MIN), BLOCK_MAX);
		size_t room = block - sizeof(*owned);

		owned = own(table, lt_max(size, room));
		if (!owned || size > room)
			return owned ? owned->memory : NULL;
		table->unused = (char *)owned->memory;
		table->unused_size = room;
		table->block_size = block;
	}
	table->unused += size;
	table->unused_size -= size;
	return table->unused - size;
}

struct lt_str lt_table_text(struct lt_table *table, struct lt_str text)
{
	char *copy = lt_table_alloc(table, text.len + 1);

	if (copy)
		*(char *)mempcpy(copy, text.data, text.len) = '\0';
	return (struct lt_str){ copy, text.len };
}

struct lt_storage *lt_table_storage(struct lt_table *table, struct lt_source *source)
{
	struct lt_owned *owned = own(table, 0);

	return owned ? owned->storage = lt_storage_lazy(source) : NULL;
}

struct lt_storage *lt_table_next_storage(const struct lt_owned **cursor)
{
	struct lt_storage *storage = NULL;

	for (; *cursor && !storage; *cursor = (*cursor)->next)
		storage = (*cursor)->storage;
	return storage;
}

void lt_table_absorb(struct lt_table *table, struct lt_table *from)
{
	struct lt_remark **last = &from->remarks;
	struct lt_owned **tail = &from->owned;

	while (*last)
		last = &(*last)->next;
	*last = table->remarks;
	table->remarks = from->remarks;
	table->omits_arrays |= from->omits_arrays;
	while (*tail)
		tail = &(*tail)->next;
	*tail = table->owned;
	table->owned = from->owned;
	from->owned = NULL;
}

int lt_table_mark_unreadable(struct lt_table *table, struct lt_entry *entry, const char *file,
			     const struct lt_error *why, struct lt_error *err)
{
	struct lt_error full;
	struct lt_fault *fault;
	size_t size;

	lt_error_set(&full, why->code, "%s: tensor '%s': %s", file, LT_SHOW(entry->name),
		     why->message);
	size = strlen(full.message) + 1;
	fault = lt_table_alloc(table, sizeof(*fault) + size);
	if (!fault)
		return lt_fail_nomem(err);
	fault->code = full.code;
	memcpy(fault->message, full.message, size);
	entry->dtype = LT_DTYPE_NONE;
	entry->fault = fault;
	return 0;
}

int lt_table_add_file(struct lt_table *table, struct lt_source *file, struct lt_error *err)
{
	struct lt_source **files =
		reallocarray(table->files, table->file_count + 1, sizeof(struct lt_source *));

	if (files)
		table->files = files;
	if (!files || !lt_table_storage(table, file))
		return lt_fail_nomem(err);
	files[table->file_count++] = file;
	return 0;
}

int lt_table_add_vector(struct lt_table *table, const char *name, struct lt_source *source,
			uint64_t offset, enum lt_dtype dtype, uint64_t count, struct lt_error *err)
{
	int64_t *shape = lt_table_alloc(table, sizeof(*shape));
	struct lt_entry entry = {
		.name = lt_cstr(name),
		.shape = shape,
		.storage = source ? lt_table_storage(table, source) : NULL,
		.offset = offset,
		.nbytes = lt_dtype_bytes(dtype, count),
		.rank = 1,
		.dtype = dtype,
	};

	if ((source && !entry.storage) || !shape)
		return lt_fail_nomem(err);
	*shape = (int64_t)count;
	return lt_table_add_entry(table, &entry, err);
}

int lt_table_add_meta(struct lt_table *table, struct lt_str key, struct lt_meta value,
		      struct lt_error *err)
{
	struct lt_keyed *meta;

	if (table->meta_count == LT_MEMBERS_MAX)
		return lt_fail(err, -E2BIG, "there are more metadata keys than the limit of %d",
			       LT_MEMBERS_MAX);
	meta = lt_grow(table->meta, table->meta_count, sizeof(*meta));
	if (!meta)
		return lt_fail_nomem(err);
	table->meta = meta;
	meta[table->meta_count++] = (struct lt_keyed){ key, value };
	return 0;
}

int lt_table_remark(struct lt_table *table, const struct lt_source *file, struct lt_error *err,
		    const char *fmt, ...)
{
	struct lt_remark *remark = lt_table_alloc(table, sizeof(*remark) + REMARK_MAX);
	va_list args;

	if (!remark)
		return lt_fail_nomem(err);
	*remark = (struct lt_remark){ table->remarks, file };
	table->remarks = remark;
	va_start(args, fmt);
	vsnprintf(remark->text, REMARK_MAX, fmt, args);
	va_end(args);
	return 0;
}

int lt_table_remark_tail(struct lt_table *table, struct lt_source *file, uint64_t end,
			 struct lt_error *err)
{
	int ret;

	if (file->size <= end)
		return 0;
	ret = lt_format_check_tail(table->format, file, end, err);
	if (ret)
		return ret;
	table->has_tail = true;
	return lt_table_remark(table, file, err,
			       "it has %" PRIu64 " trailing byte%s, which nothing reads",
			       file->size - end, file->size - end == 1 ? "" : "s");
}

static bool has_name(const void *opaque, size_t position)
{
	const struct name_key *key = opaque;

	return lt_str_equal(*(const struct lt_str *)(key->array + position * key->pitch),
			    key->name);
}

int lt_table_seal_meta(struct lt_table *table, struct lt_error *err)
{
	struct name_key key = { .array = (char *)table->meta, .pitch = sizeof(*table->meta) };
	struct lt_index keys;
	uint32_t kept = 0;

	if (lt_index_init(&keys, table->meta_count))
		return lt_fail_nomem(err);
	for (size_t i = 0; i < table->meta_count; i++) {
		uint32_t hash = lt_hash(table->meta[i].key.data, table->meta[i].key.len);
		struct lt_bucket *bucket;

		key.name = table->meta[i].key;
		bucket = lt_index_find(&keys, hash, has_name, &key);
		if (!bucket->number)
			*bucket = (struct lt_bucket){ hash, ++kept };
		table->meta[bucket->number - 1] = table->meta[i];
	}
	table->meta_count = kept;
	lt_index_destroy(&keys);
	return 0;
}

int lt_table_seal(struct lt_table *table, enum lt_duplicates duplicates, struct lt_error *err)
{
	struct lt_entry *entries = table->entries;
	struct name_key key = { .array = (char *)entries, .pitch = sizeof(*entries) };
	uint32_t hashes[LOOKAHEAD], kept = 0;

	if (lt_index_init(&table->names, table->count))
		return lt_fail_nomem(err);
	for (size_t first = 0; first < table->count; first += LOOKAHEAD) {
		size_t batch = lt_min(LOOKAHEAD, table->count - first);

		for (size_t i = 0; i < batch; i++) {
			hashes[i] =
				lt_hash(entries[first + i].name.data, entries[first + i].name.len);
			lt_index_prefetch(&table->names, hashes[i]);
		}
		for (size_t i = 0; i < batch; i++) {
			struct lt_bucket *bucket;

			key.name = entries[first + i].name;
			bucket = lt_index_find(&table->names, hashes[i], has_name, &key);
			if (!bucket->number)
				*bucket = (struct lt_bucket){ hashes[i], ++kept };
			else if (duplicates == LT_DUPLICATES_REFUSE)
				return lt_fail(err, -EBADMSG, "two tensors are named '%s'",
					       LT_SHOW(key.name));
			else
				entries[first + i].ambiguous = duplicates == LT_DUPLICATES_MARK;
			if (bucket->number - 1 != first + i)
				entries[bucket->number - 1] = entries[first + i];
		}
	}
	table->count = kept;
	return lt_table_seal_meta(table, err);
}

struct lt_entry *lt_table_find(const struct lt_table *table, struct lt_str name)
{
	struct name_key key = { (char *)table->entries, sizeof(*table->entries), name };
	struct lt_bucket *bucket =
		lt_index_find(&table->names, lt_hash(name.data, name.len), has_name, &key);

	return bucket->number ? &table->entries[bucket->number - 1] : NULL;
}

const struct lt_meta *lt_table_find_meta(const struct lt_table *table, struct lt_str key)
{
	for (size_t i = 0; i < table->meta_count; i++)
		if (lt_str_equal(table->meta[i].key, key))
			return &table->meta[i].value;
	return NULL;
}

int lt_entry_tensor(struct lt_tensor **out, const struct lt_entry *entry, struct lt_error *err)
{
	const int64_t *next = entry->shape + entry->rank;
	struct lt_layout layout = {
		.dtype = entry->dtype,
		.rank = entry->rank,
		.shape = entry->shape,
		.strides = entry->strided ? next : NULL,
		.itemsize = entry->itemsize,
	};
	struct lt_naming naming = { .name = entry->name };
	int ret;

	if (entry->has_descr)
		naming.descr = (const char *)(entry->strided ? next + entry->rank : next);
	ret = lt_tensor_describe(out, &layout, naming, err);
	if (ret)
		return ret;
	(*out)->storage = lt_storage_ref(entry->storage);
	(*out)->offset = entry->offset;
	(*out)->quirks = entry->quirks;
	(*out)->listed = true;
	return 0;
}
