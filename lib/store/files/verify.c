// SPDX-License-Identifier: MIT
/* Checking files against whatever checksums they have. */
#include <lazytensor/file.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "compute/joined/joined.h"
#include "format/format.h"
#include "io/disk-cache.h"
#include "io/sums/summed.h"
#include "load/scan-all.h"
#include "store/files/visitor.h"

/* What is to be read. A member that has many views is there once. */
struct checklist {
	struct lt_pass pass;
	struct lt_source *file;
	size_t named; /* so many tensors come first that a name leads to */
	size_t faults; /* that have been reported */
	struct lt_index members;
	const struct lt_storage *sought;
};

static int report_fault(struct lt_pass *pass, size_t index, struct lt_error *why)
{
	struct checklist *list = container_of(pass, struct checklist, pass);
	struct lt_str name =
		index < list->named ? pass->tensors[index]->name : (struct lt_str){ 0 };

	lt_visitor_fault(pass->visitor, list->file->name, name, why);
	list->faults++;
	return lt_visitor_check_stopped(pass->visitor, why);
}

/* Whether any bytes of @source come from what @file is stored in. */
static bool reads_from(struct lt_source *source, struct lt_source *file)
{
	for (size_t i = 0; i < source->input_count; i++)
		if (reads_from(source->inputs[i], file))
			return true;
	return source == lt_source_base(file);
}

/* Goes through the members of @file whose CRCs are checked as they are read. */
static struct lt_storage *next_member(const struct lt_owned **cursor, struct lt_source *file)
{
	struct lt_storage *storage;

	while ((storage = lt_table_next_storage(cursor)))
		if (storage->crc.length && reads_from(storage->source, file) &&
		    (storage->crc.end || storage->source != file))
			break;
	return storage;
}

static bool same_member(const void *opaque, size_t position)
{
	const struct checklist *list = opaque;

	return list->pass.tensors[position]->storage == list->sought;
}

/* Adds the bytes that it lies in, so that strides cost nothing; in an archive, its whole member. */
static int add_check(struct checklist *list, const struct lt_entry *e, struct lt_error *err)
{
	const struct lt_crc_range *member = &e->storage->crc;
	uint32_t hash = lt_hash(&e->storage, sizeof(void *));
	struct lt_bucket *bucket;

	list->sought = e->storage;
	bucket = lt_index_find(&list->members, hash, same_member, list);
	if (bucket->number && member->length)
		return 0;
	*bucket = (struct lt_bucket){ hash, (uint32_t)++list->pass.count };
	return lt_storage_bytes(&list->pass.tensors[list->pass.count - 1], e->storage,
				member->length ? member->offset : e->offset,
				member->length ? member->length : e->nbytes, e->name, err);
}

static int list_checks(struct checklist *list, const struct lt_table *table, struct lt_source *file,
		       struct lt_error *err)
{
	const struct lt_owned *cursor = table->owned;
	struct lt_entry unnamed = { .name = lt_cstr("") };
	int ret = lt_pass_add_parts(&list->pass, table, file, err);
	size_t most = table->count + list->pass.count;
	struct lt_tensor **all;

	if (ret)
		return ret;
	while (next_member(&cursor, file))
		most++;
	all = reallocarray(list->pass.tensors, most + 1, sizeof(struct lt_tensor *));
	if (all)
		list->pass.tensors = all;
	if (!all || lt_index_init(&list->members, most))
		return lt_fail_nomem(err);
	memset(all + list->pass.count, 0, (most - list->pass.count) * sizeof(struct lt_tensor *));
	for (const struct lt_entry *e = table->entries;
	     !ret && e && e < table->entries + table->count; e++)
		if (e->dtype && !lt_source_joined(e->storage->source) &&
		    reads_from(e->storage->source, file))
			ret = add_check(list, e, err);
	list->named = list->pass.count;
	/* A tensor of a kind that is not read, such as a nested one, has members too. */
	for (cursor = table->owned; !ret && (unnamed.storage = next_member(&cursor, file));)
		ret = add_check(list, &unnamed, err);
	for (size_t i = list->named; !ret && i < list->pass.count; i++)
		list->pass.tensors[i]->storage->whole_file = true;
	return ret;
}

/* Returns how many faults it has reported. */
static size_t check_tensors(struct lt_visitor *v, const struct lt_table *table,
			    struct lt_source *file)
{
	struct checklist list = { .pass = { v, .on_fault = report_fault }, .file = file };
	struct lt_error why;

	if (list_checks(&list, table, file, &why) || lt_pass_run(&list.pass, &why))
		report_fault(&list.pass, SIZE_MAX, &why);
	lt_index_destroy(&list.members);
	lt_tensors_free(list.pass.tensors, list.pass.count);
	return list.faults;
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

	for (const struct lt_entry *e = table->entries; e && e < table->entries + table->count;
	     e++) {
		if (e->dtype || e->fault->code == -ENOTSUP || e->fault->code == -E2BIG)
			continue;
		lt_error_set(&why, e->fault->code, "%s", e->fault->message);
		lt_visitor_fault(v, path, e->name, &why);
		faults++;
	}
	return faults;
}

/* An index holds no tensor, and is checked by opening its shards. */
static void report_unchecked(struct lt_visitor *v, const struct lt_table *table,
			     struct lt_source *file)
{
	const struct lt_source *base = lt_source_base(file);
	const char *stale = lt_source_stale_sums(file);
	struct lt_error why;

	if (lt_is_dcp_metadata(table, file) ||
	    (table->file_count > 1 && lt_str_ends(lt_cstr(file->name), ".json")))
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
	if (!file->checksum_kind || !lt_source_stale_sums(file) ||
	    strcmp(file->checksum_kind, "ltsum") != 0)
		return file->checksum_kind;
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
	bool zip;
	int ret;

	/* A copy can be sound where the stored file has been damaged since. */
	lt_cached_bypass(lt_source_base(file));
	/* One pass checks every byte. Only a failure needs the second, by tensor, to name them. */
	ret = file->checksum_kind ? lt_visitor_read(v, file, NULL, NULL, &why) : 0;
	if (!ret)
		ret = lt_visitor_check_archive(v, table, file, !file->checksum_kind, &why);
	zip = ret > 0;
	ret = zip ? 0 : ret;
	/* The members of a bundle can have checksums within them too. */
	if (ret != -ECANCELED &&
	    (ret || (!zip && !file->checksum_kind) || (zip && table->format == lt_bundle_format)))
		faults += check_tensors(v, table, file);
	if (ret && !faults)
		lt_visitor_fault(v, file->name, (struct lt_str){ 0 }, &why);
	if (ret || faults)
		return;
	report.checksums = checksums_of(file);
	if (!report.checksums && zip)
		report.checksums = "zip";
	report.remarks = join_remarks(remarks, sizeof(remarks), table, file);
	lt_visitor_report(v, report);
	if (!report.checksums)
		report_unchecked(v, table, file);
}

int lt_file_verify(const char *path, const struct lt_store_opts *opts, struct lt_error *err)
{
	struct lt_visitor v;
	int ret = lt_visitor_init(&v, opts, LT_STORE_KEEP_CACHED, err);

	return ret ? ret : lt_visitor_run(&v, path, verify_file, err);
}
