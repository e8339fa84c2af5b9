// SPDX-License-Identifier: MIT
/* ONNX models: attaching members to their external data. A bad file costs only its members. */
#include "format/onnx/onnx.h"

#include <stdlib.h>

#include "catalog/assemble/assembler.h"
#include "catalog/confine.h"

/* Some exporters write a file for each tensor. */
#define FILES_MAX 65536

/* A file of data, or the reason why there is none. */
struct data_file {
	struct lt_storage *storage;
	struct lt_error why;
};

static int by_location(const void *left, const void *right)
{
	struct lt_str a = ((const struct lt_onnx_external *)left)->location;
	struct lt_str b = ((const struct lt_onnx_external *)right)->location;

	if (a.len != b.len)
		return a.len < b.len ? -1 : 1;
	return memcmp(a.data, b.data, a.len);
}

static int open_data(struct data_file *file, struct lt_table *table, struct lt_opener opener,
		     struct lt_str location, struct lt_error *err)
{
	struct lt_source *source;
	int ret;

	file->storage = NULL;
	opener.headerless = true;
	ret = lt_open_confined(&source, opener, table->files[0], location, &file->why);
	if (ret) {
		lt_fail_in(&file->why, ret, "cannot open its external data");
		return lt_is_transient(ret) ? lt_fail(err, ret, "%s", file->why.message) : 0;
	}
	ret = lt_table_add_file(table, source, err);
	if (!ret && !(file->storage = lt_table_storage(table, source)))
		ret = lt_fail_nomem(err);
	lt_source_unref(source);
	return ret;
}

static int attach(struct lt_table *table, const struct lt_onnx_external *external,
		  const struct data_file *file, struct lt_error *err)
{
	struct lt_entry *entry = lt_table_find(table, external->entry.name);
	const char *model = table->files[0]->name;
	const struct lt_source *data;
	struct lt_error why;

	if (entry->ambiguous)
		return 0;
	if (!file->storage)
		return lt_table_mark_unreadable(table, entry, model, &file->why, err);
	data = file->storage->source;
	if (external->units.end > data->size) {
		lt_error_set(&why, -EBADMSG,
			     "truncated: its data ends at byte %" PRIu64
			     " of %s, which has %" PRIu64,
			     external->units.end, data->name, data->size);
		return lt_table_mark_unreadable(table, entry, model, &why, err);
	}
	*entry = external->entry;
	return lt_onnx_attach(table, entry, file->storage, &external->units, err);
}

static bool starts_file(const struct lt_onnx_external *sorted, size_t i)
{
	return !i || by_location(&sorted[i - 1], &sorted[i]);
}

static int attach_all(struct lt_table *table, struct lt_opener opener,
		      const struct lt_onnx_external *sorted, size_t count, struct lt_error *err)
{
	struct data_file file = { 0 };
	size_t files = 0;
	int ret = 0;

	for (size_t i = 0; i < count; i++)
		files += starts_file(sorted, i);
	if (files > FILES_MAX)
		return lt_fail(err, -E2BIG,
			       "its external data is in %zu files, over the limit of %d", files,
			       FILES_MAX);
	for (size_t i = 0; !ret && i < count; i++) {
		if (starts_file(sorted, i))
			ret = open_data(&file, table, opener, sorted[i].location, err);
		if (!ret)
			ret = attach(table, &sorted[i], &file, err);
	}
	return ret;
}

static int add_external_data(struct lt_table *table, struct lt_opener opener, const char *path,
			     struct lt_error *err)
{
	struct lt_onnx_external *sorted;
	size_t count = 0;
	int ret;

	if (!table->externals || !lt_source_base(table->files[0])->facts.by_name)
		return 0;
	for (const struct lt_onnx_external *e = table->externals; e; e = e->next)
		count++;
	sorted = calloc(count, sizeof(*sorted));
	if (!sorted)
		return lt_fail_nomem_in(err, table->files[0]->name);
	for (size_t i = 0; i < count; i++, table->externals = table->externals->next)
		sorted[i] = *table->externals;
	qsort(sorted, count, sizeof(*sorted), by_location);
	ret = attach_all(table, opener, sorted, count, err);
	free(sorted);
	return ret ? lt_fail_in(err, ret, "%s", table->files[0]->name) : 0;
}

const struct lt_assembler lt_assembler_onnx = { .extend = add_external_data };
