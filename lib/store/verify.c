// SPDX-License-Identifier: MIT
/* Checking files against whatever checksums they have. */
#include <lazytensor/file.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "store/survey.h"

static size_t scan_all(struct lt_survey *s, const char *path, struct lt_tensor **tensors,
		       size_t count)
{
	struct lt_scan_opts opts = { .size = sizeof(opts),
				     .context = s->opts.context,
				     .flags = s->opts.flags & LT_STORE_KEEP_CACHED ?
						      LT_SCAN_KEEP_CACHED :
						      0 };
	struct lt_error why;
	struct lt_scan *scan;
	struct lt_span span;
	size_t faults = 0;
	int ret = lt_scan_start(&scan, tensors, count, &opts, &why);

	if (ret) {
		lt_survey_fault(s, path, (struct lt_str){ 0 }, &why);
		return 1;
	}
	while ((ret = lt_scan_next(scan, LT_FOREVER, &span, &why))) {
		if (ret < 0)
			lt_survey_fault(s, path, tensors[span.index]->name, &why);
		faults += ret < 0;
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

struct member_key {
	struct lt_tensor **tensors;
	const struct lt_storage *storage;
};

static bool same_member(const void *opaque, size_t position)
{
	const struct member_key *key = opaque;

	return key->tensors[position]->storage == key->storage;
}

/* Returns how many faults it has reported. A member that has many views is read once. */
static size_t check_tensors(struct lt_survey *s, const struct lt_table *table,
			    struct lt_source *file)
{
	struct lt_tensor **tensors = calloc(table->count + 1, sizeof(struct lt_tensor *));
	struct lt_index members = { 0 };
	size_t count = 0, faults = 1;
	struct lt_error why;
	int ret = tensors && !lt_index_init(&members, table->count) ? 0 : lt_fail_nomem(&why);

	for (size_t i = 0; !ret && i < table->count; i++) {
		const struct lt_entry *e = &table->entries[i];
		uint32_t hash = lt_hash(&e->storage, sizeof(void *));
		struct lt_bucket *bucket;

		if (!lt_entry_is_in(e, file))
			continue;
		bucket = lt_index_find(&members, hash, same_member,
				       &(struct member_key){ tensors, e->storage });
		if (bucket->number && e->storage->crc.length)
			continue;
		ret = stored_bytes(&tensors[count++], e, &why);
		*bucket = (struct lt_bucket){ hash, (uint32_t)count };
	}
	if (ret)
		lt_survey_fault(s, file->name, (struct lt_str){ 0 }, &why);
	else
		faults = scan_all(s, file->name, tensors, count);
	lt_index_destroy(&members);
	lt_tensors_free(tensors, count);
	return faults;
}

/* PyTorch can be told to leave them out. */
static bool has_crcs(const struct lt_table *table, struct lt_source *file)
{
	for (size_t i = 0; i < table->count; i++)
		if (lt_entry_is_in(&table->entries[i], file) &&
		    table->entries[i].storage->crc.length)
			return true;
	return table->format && !strcmp(table->format, "npz") &&
	       !lt_str_ends(lt_cstr(file->name), ".json");
}

/* NULL if there are none. */
static const char *join_remarks(char *buf, size_t size, const struct lt_table *table,
				const struct lt_source *file)
{
	size_t len = 0;

	for (const struct lt_remark *r = table->remarks; r && len < size; r = r->next)
		if (r->file == file)
			len += (size_t)snprintf(buf + len, size - len, "%s%s", len ? "; " : "",
						r->text);
	return len ? buf : NULL;
}

/* A member of a kind that is not read, such as a pickle, is not damaged. */
static size_t check_members(struct lt_survey *s, const struct lt_table *table, const char *path)
{
	struct lt_error why;
	size_t faults = 0;

	for (const struct lt_entry *e = table->entries; e < table->entries + table->count; e++) {
		if (e->dtype || e->fault->code == -ENOTSUP || e->fault->code == -E2BIG)
			continue;
		lt_error_set(&why, e->fault->code, "%s", e->fault->message);
		lt_survey_fault(s, path, e->name, &why);
		faults++;
	}
	return faults;
}

static void verify_file(struct lt_survey *s, const struct lt_table *table, struct lt_source *file)
{
	bool zip = has_crcs(table, file);
	char remarks[512];
	struct lt_report report = {
		.path = file->name,
		.checksums = file->guard ? file->guard :
			     zip	 ? "zip" :
					   NULL,
		.bytes_read = lt_source_base(file)->size,
		.remarks = join_remarks(remarks, sizeof(remarks), table, file),
	};
	size_t faults = table->file_count && file == table->files[0] ?
				check_members(s, table, file->name) :
				0;
	struct lt_error why;
	/* One pass checks every byte. Only a failure needs the second, by tensor, to name them. */
	int ret = file->guard ? lt_survey_read(s, file, lt_take_nothing, NULL, &why) : 0;

	if (ret || zip || !file->guard)
		faults += check_tensors(s, table, file);
	if (ret && !faults)
		lt_survey_fault(s, file->name, (struct lt_str){ 0 }, &why);
	if (!ret && !faults)
		lt_survey_report(s, report);
}

int lt_file_verify(const char *path, const struct lt_store_opts *opts, struct lt_error *err)
{
	struct lt_survey s;
	int ret = lt_survey_init(&s, opts, LT_STORE_KEEP_CACHED, err);

	return ret ? ret : lt_survey_run(&s, path, verify_file, err);
}
