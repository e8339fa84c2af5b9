// SPDX-License-Identifier: MIT
/* Checking files against whatever checksums they have. */
#include <lazytensor/file.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "io/sums/summed.h"
#include "store/files/visitor.h"

/* What is to be read. A member that has many views is there once. */
struct checklist {
	struct lt_tensor **tensors;
	size_t count, named; /* those that a name leads to come first */
	struct lt_index members;
	const struct lt_storage *sought;
};

static size_t scan_all(struct lt_visitor *v, const char *path, const struct checklist *list)
{
	struct lt_scan_opts opts = lt_visitor_scan_opts(v);
	struct lt_error why;
	struct lt_scan *scan;
	struct lt_span span;
	uint64_t left = 0;
	size_t faults = 0;
	int ret = lt_scan_start(&scan, list->tensors, list->count, &opts, &why);

	if (ret) {
		lt_visitor_fault(v, path, (struct lt_str){ 0 }, &why);
		return 1;
	}
	for (size_t i = 0; i < list->count; i++)
		left += list->tensors[i]->nbytes;
	while ((ret = lt_scan_next(scan, LT_FOREVER, &span, &why))) {
		if (ret > 0 && !lt_visitor_advance(v, span.nbytes, left, &why)) {
			left -= span.nbytes;
			continue;
		}
		lt_visitor_fault(v, path,
				 span.index < list->named ? list->tensors[span.index]->name :
							    (struct lt_str){ 0 },
				 &why);
		faults++;
		if (v->stopped)
			break;
	}
	lt_scan_free(scan);
	return faults;
}

/* The bytes that it lies in, so that strides cost nothing; in an archive, its whole member's. */
static int stored_bytes(struct lt_tensor **out, const struct lt_entry *e, struct lt_error *err)
{
	const struct lt_crc_range *member = &e->storage->crc;
	int64_t size = (int64_t)(member->length ? member->length : e->nbytes);
	struct lt_entry bytes = {
		.name = e->name,
		.shape = &size,
		.storage = e->storage,
		.offset = member->length ? member->offset : e->offset,
		.rank = 1,
		.dtype = LT_U8,
	};

	return lt_entry_tensor(out, &bytes, err);
}

/* Goes through the members of @file whose CRCs are checked as they are read. */
static struct lt_storage *next_member(const struct lt_owned **cursor, struct lt_source *file)
{
	struct lt_storage *storage;

	while ((storage = lt_table_next_storage(cursor)))
		if (lt_source_base(storage->source) == lt_source_base(file) &&
		    storage->crc.length && (storage->crc.end || storage->source != file))
			break;
	return storage;
}

static bool same_member(const void *opaque, size_t position)
{
	const struct checklist *list = opaque;

	return list->tensors[position]->storage == list->sought;
}

static int add_check(struct checklist *list, const struct lt_entry *e, struct lt_error *err)
{
	uint32_t hash = lt_hash(&e->storage, sizeof(void *));
	struct lt_bucket *bucket;

	list->sought = e->storage;
	bucket = lt_index_find(&list->members, hash, same_member, list);
	if (bucket->number && e->storage->crc.length)
		return 0;
	*bucket = (struct lt_bucket){ hash, (uint32_t)++list->count };
	return stored_bytes(&list->tensors[list->count - 1], e, err);
}

static int list_checks(struct checklist *list, const struct lt_table *table, struct lt_source *file,
		       struct lt_error *err)
{
	const struct lt_owned *cursor = table->owned;
	struct lt_entry unnamed = { .name = lt_cstr("") };
	size_t most = table->count;
	int ret = 0;

	while (next_member(&cursor, file))
		most++;
	list->tensors = calloc(most + 1, sizeof(struct lt_tensor *));
	if (!list->tensors || lt_index_init(&list->members, most))
		return lt_fail_nomem(err);
	for (size_t i = 0; !ret && i < table->count; i++)
		if (lt_entry_is_in(&table->entries[i], file))
			ret = add_check(list, &table->entries[i], err);
	list->named = list->count;
	/* A tensor of a kind that is not read, such as a sparse one, has members too. */
	for (cursor = table->owned; !ret && (unnamed.storage = next_member(&cursor, file));)
		ret = add_check(list, &unnamed, err);
	for (size_t i = list->named; !ret && i < list->count; i++)
		list->tensors[i]->storage->whole_file = true;
	return ret;
}

/* Returns how many faults it has reported. */
static size_t check_tensors(struct lt_visitor *v, const struct lt_table *table,
			    struct lt_source *file)
{
	struct checklist list = { 0 };
	struct lt_error why;
	size_t faults = 1;

	if (list_checks(&list, table, file, &why))
		lt_visitor_fault(v, file->name, (struct lt_str){ 0 }, &why);
	else
		faults = scan_all(v, file->name, &list);
	lt_index_destroy(&list.members);
	lt_tensors_free(list.tensors, list.count);
	return faults;
}

/* NULL if there are none. */
static const char *join_remarks(char *buf, size_t size, const struct lt_table *table,
				struct lt_source *file)
{
	size_t len = 0;

	if (lt_source_stale_sums(file))
		len = (size_t)snprintf(buf, size, "its checksum file is of other content");

	for (const struct lt_remark *r = table->remarks; r && len < size; r = r->next)
		if (r->file == file)
			len += (size_t)snprintf(buf + len, size - len, "%s%s", len ? "; " : "",
						r->text);
	return len ? buf : NULL;
}

/* A member of a kind that is not read, such as a pickle, is not damaged. */
static size_t check_members(struct lt_visitor *v, const struct lt_table *table, const char *path)
{
	struct lt_error why;
	size_t faults = 0;

	for (const struct lt_entry *e = table->entries; e < table->entries + table->count; e++) {
		if (e->dtype || e->fault->code == -ENOTSUP || e->fault->code == -E2BIG)
			continue;
		lt_error_set(&why, e->fault->code, "%s", e->fault->message);
		lt_visitor_fault(v, path, e->name, &why);
		faults++;
	}
	return faults;
}

/* An index holds no tensor, and is checked by opening its shards. */
static void fault_unchecked(struct lt_visitor *v, const struct lt_table *table,
			    struct lt_source *file)
{
	const struct lt_source *base = lt_source_base(file);
	const char *stale = lt_source_stale_sums(file);
	struct lt_error why;

	if (table->file_count > 1 && lt_str_ends(lt_cstr(file->name), ".json"))
		return;
	if (stale)
		lt_error_set(
			&why, -ESTALE,
			"%s: not checked: %s is of other content, as when another program has replaced the file; if so, run 'tensor-inspect sum' on it, and otherwise restore it from a copy",
			file->name, stale);
	else if (base->facts.unused_sums.path)
		lt_error_set(&why, -EACCES,
			     "%s: not checked: you may not read %s; give it the file's permissions",
			     file->name, base->facts.unused_sums.path);
	else
		lt_error_set(
			&why, -ENODATA,
			"%s: not checked: it is readable, but has no checksums; 'tensor-inspect sum' makes them",
			file->name);
	lt_visitor_fault(v, file->name, (struct lt_str){ 0 }, &why);
}

/* Of the kind that covers every byte, once they have all been read. */
static const char *checksums_of(struct lt_source *file)
{
	if (!file->guard || !lt_source_stale_sums(file) || strcmp(file->guard, "ltsum") != 0)
		return file->guard;
	return file->checked_at_end ? "zstd" : NULL;
}

static void verify_file(struct lt_visitor *v, const struct lt_table *table, struct lt_source *file)
{
	char remarks[1024];
	struct lt_report report = { .path = file->name, .bytes_read = lt_source_base(file)->size };
	size_t faults = table->file_count && file == table->files[0] ?
				check_members(v, table, file->name) :
				0;
	struct lt_error why;
	/* One pass checks every byte. Only a failure needs the second, by tensor, to name them. */
	int ret = file->guard ? lt_visitor_read(v, file, lt_consume_nothing, NULL, &why) : 0;
	bool zip = false;

	if (!ret && (ret = lt_visitor_check_archive(v, table, file, !file->guard, &why)) > 0) {
		zip = true;
		ret = 0;
	}
	if (ret != -ECANCELED && (ret || (!zip && !file->guard)))
		faults += check_tensors(v, table, file);
	if (ret && !faults)
		lt_visitor_fault(v, file->name, (struct lt_str){ 0 }, &why);
	if (ret || faults)
		return;
	report.checksums = checksums_of(file) ? checksums_of(file) : zip ? "zip" : NULL;
	report.remarks = join_remarks(remarks, sizeof(remarks), table, file);
	lt_visitor_report(v, report);
	if (!report.checksums)
		fault_unchecked(v, table, file);
}

int lt_file_verify(const char *path, const struct lt_store_opts *opts, struct lt_error *err)
{
	struct lt_visitor v;
	int ret = lt_visitor_init(&v, opts, LT_STORE_KEEP_CACHED, err);

	return ret ? ret : lt_visitor_run(&v, path, verify_file, err);
}
