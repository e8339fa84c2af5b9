// SPDX-License-Identifier: MIT
/* Opening files and looking tensors up. */
#include <fnmatch.h>
#include <lazytensor/file.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/monitor.h"
#include "base/opts.h"
#include "catalog/assemble/assembler.h"
#include "catalog/assemble/scaled/nesting.h"
#include "catalog/call.h"
#include "catalog/catalog.h"
#include "format/format.h"
#include "io/first-bytes.h"
#include "io/url-scope.h"

#define KNOWN_FLAGS                                                                          \
	(LT_FILE_NO_VERIFY | LT_FILE_SAFETENSORS_ONLY | LT_FILE_LIST_TIES | LT_FILE_DECODE | \
	 LT_FILE_CONFIG | LT_FILE_PICKLES | LT_FILE_NULLS)

struct lt_file {
	lt_refs refs;
	struct lt_table table;
	size_t count; /* of members: the table's entries, and then its ties if those are listed */
	struct lt_source *buffer; /* kept so that it is released after the file, tensors or none */
	char name[];
};

int lt_open_call_begin(struct lt_open_call *call, const struct lt_file_opts *user,
		       struct lt_error *err)
{
	struct lt_file_opts opts;
	int ret = lt_opts_copy(&opts, sizeof(opts), user, err);

	if (!ret)
		ret = lt_flags_check(opts.flags, KNOWN_FLAGS, err);
	if (ret)
		return ret;
	*call = (struct lt_open_call){
		.opts = opts,
		.opener = { .ctx = opts.context,
			    .unchecked = opts.flags & LT_FILE_NO_VERIFY,
			    .pickles = opts.flags & LT_FILE_PICKLES,
			    .listings = &call->listings },
		.token = { .timeout_ms = opts.timeout_ms,
			   .report = opts.progress,
			   .report_arg = opts.progress_arg,
			   .progress.size = sizeof(struct lt_progress),
			   .started = opts.timeout_ms ? lt_now() : 0 },
	};
	call->outer_token = lt_cancel_enter(&call->token);
	return 0;
}

void lt_open_call_end(struct lt_open_call *call)
{
	lt_cancel_enter(call->outer_token);
	lt_listings_destroy(&call->listings);
}

int lt_open_call_result(int ret, const char *name, struct lt_error *err)
{
	int stopped = lt_cancel_check(err);

	return stopped ? lt_fail_in(err, stopped, "%s", name) : ret;
}

static int parse(struct lt_table *table, const struct lt_file_opts *opts, struct lt_source *source,
		 struct lt_error *err)
{
	int ret;

	if (opts->flags & LT_FILE_SAFETENSORS_ONLY)
		return lt_catalog_safetensors(table, source, err);
	lt_source_ref(source);
	ret = lt_source_unpack(&source, opts->raw, err);
	if (ret)
		return ret;
	ret = opts->raw ? lt_catalog_raw(table, source, opts->raw, opts->raw_offset, err) :
			  lt_catalog_source(table, source, err);
	lt_source_unref(source);
	return ret;
}

static int read_table(struct lt_table *table, const struct lt_open_call *call,
		      struct lt_source *source, const char *name, struct lt_error *err)
{
	const struct lt_file_opts *opts = &call->opts;
	char *pinned;
	int ret;

	if (opts->raw_offset && !opts->raw)
		return lt_fail(err, -EINVAL, "%s: raw_offset needs a raw layout", name);
	if (opts->raw && opts->flags & LT_FILE_SAFETENSORS_ONLY)
		return lt_fail(err, -EINVAL, "%s: a raw file is not a safetensors file", name);
	if (source)
		return parse(table, opts, source, err);
	if (!(opts->flags & LT_FILE_SAFETENSORS_ONLY))
		return lt_catalog_open(table, call->opener, name, opts->raw, opts->raw_offset, err);
	ret = lt_scheme_pin(&pinned, NULL, opts->context, name, err);
	if (ret)
		return ret;
	/* A packed file of that name must not stand in. */
	ret = lt_source_open_stored(&source, call->opener, pinned, err);
	free(pinned);
	if (ret)
		return ret;
	ret = lt_catalog_safetensors(table, source, err);
	lt_source_unref(source);
	return ret;
}

int lt_file_new(struct lt_file **out, const struct lt_open_call *call, struct lt_source *source,
		const char *name, struct lt_error *err)
{
	size_t size = lt_path_redact(NULL, 0, name) + 1;
	struct lt_file *file = calloc(1, sizeof(*file) + size);
	struct lt_first_bytes first_bytes, *outer_bytes;
	const char *outer_scope;
	int ret;

	if (!file)
		return lt_fail_nomem_in(err, name);
	atomic_init(&file->refs, 1);
	lt_path_redact(file->name, size, name);
	file->table.no_verify = call->opts.flags & LT_FILE_NO_VERIFY;
	file->table.reads_nulls = call->opts.flags & LT_FILE_NULLS;
	outer_scope = lt_url_scope_enter(name);
	outer_bytes = lt_first_bytes_enter(&first_bytes);
	/* Only HTTP has a use for the secrets. Any other scheme is to see them, and refuse. */
	ret = read_table(&file->table, call, source, lt_url_is_http(name) ? file->name : name, err);
	if (!ret)
		ret = lt_assemblers_call(finish, &file->table, &call->opts, err);
	if (!ret && call->opts.flags & LT_FILE_CONFIG)
		ret = lt_config_add(&file->table, call->opener, file->name, err);
	lt_first_bytes_enter(outer_bytes);
	lt_url_scope_enter(outer_scope);
	ret = lt_open_call_result(ret, name, err);
	if (ret) {
		lt_file_unref(file);
		return ret == -ENOMEM ? lt_fail_nomem_in(err, name) : ret;
	}
	file->count = file->table.count;
	if (call->opts.flags & LT_FILE_LIST_TIES && file->table.ties)
		file->count += file->table.ties->count;
	*out = file;
	return 0;
}

const struct lt_table *lt_file_table(const struct lt_file *file)
{
	return &file->table;
}

int lt_file_open(struct lt_file **out, const char *path, const struct lt_file_opts *opts,
		 struct lt_error *err)
{
	struct lt_open_call call;
	int ret = lt_open_call_begin(&call, opts, err);

	if (ret)
		return ret;
	ret = lt_file_new(out, &call, NULL, path, err);
	lt_open_call_end(&call);
	return ret;
}

int lt_file_open_fd(struct lt_file **out, int fd, const struct lt_file_opts *opts,
		    struct lt_error *err)
{
	struct lt_open_call call;
	struct lt_source *source;
	int ret = lt_open_call_begin(&call, opts, err);

	if (ret)
		return ret;
	ret = lt_source_open_fd(&source, call.opts.context, fd, call.opts.name, err);
	if (!ret) {
		ret = lt_file_new(out, &call, source, source->name, err);
		lt_source_unref(source);
	}
	lt_open_call_end(&call);
	return ret;
}

int lt_file_open_memory(struct lt_file **out, const void *data, size_t nbytes,
			const struct lt_file_opts *opts, struct lt_error *err)
{
	struct lt_open_call call;
	struct lt_memory *memory;
	int ret = lt_open_call_begin(&call, opts, err);

	if (ret)
		return ret;
	ret = lt_memory_new(&memory, lt_context_or_default(call.opts.context),
			    call.opts.name ? call.opts.name : "buffer", data, nbytes, err);
	if (ret)
		goto out_end_call;
	ret = lt_file_new(out, &call, &memory->source, memory->source.name, err);
	if (!ret) {
		memory->release = call.opts.release;
		memory->release_arg = call.opts.release_arg;
		(*out)->buffer = lt_source_ref(&memory->source);
	}
	lt_source_unref(&memory->source);
out_end_call:
	lt_open_call_end(&call);
	return ret;
}

struct lt_file *lt_file_ref(struct lt_file *file)
{
	if (file)
		lt_refs_get(&file->refs);
	return file;
}

void lt_file_unref(struct lt_file *file)
{
	if (!file || !lt_refs_put(&file->refs))
		return;
	lt_table_destroy(&file->table);
	lt_source_unref(file->buffer);
	free(file);
}

const char *lt_file_format(const struct lt_file *file)
{
	return file->table.format;
}

const char *lt_file_part(const struct lt_file *file, size_t index)
{
	return index < file->table.file_count ? file->table.files[index]->name : NULL;
}

uint64_t lt_file_fingerprint(const struct lt_file *file)
{
	uint64_t fingerprint = 0;

	for (size_t i = 0; i < file->table.file_count; i++)
		fingerprint = lt_source_fingerprint(fingerprint, file->table.files[i]);
	return fingerprint;
}

size_t lt_file_count(const struct lt_file *file)
{
	return file->count;
}

bool lt_file_omits_arrays(const struct lt_file *file)
{
	return file->table.omits_arrays;
}

bool lt_file_has_scales(const struct lt_file *file)
{
	return file->table.has_scales;
}

bool lt_file_has_metadata(const struct lt_file *file)
{
	return file->table.meta_count || file->table.has_meta_object;
}

bool lt_file_has_nested_state(const struct lt_file *file)
{
	return file->table.nested_state;
}

int lt_file_nesting(char **out, const struct lt_file *file, struct lt_error *err)
{
	const char *kept = file->table.kept_nesting;
	char *text = NULL;
	struct lt_table table = { .nesting = &text };
	int ret;

	if (!kept && file->table.format == lt_dcp_format)
		return lt_fail(err, -ENODATA, "%s: its nesting is a saved state", file->name);
	if (!kept && (!lt_table_is_checkpoint(&file->table) || file->table.file_count != 1))
		return lt_fail(err, -ENODATA, "%s: it is not a PyTorch checkpoint in one file",
			       file->name);
	if (file->table.stripped_len)
		return lt_fail(err, -ENODATA, "%s: its tensors do not have their stored names",
			       file->name);
	/* Few callers want it, so an open does not keep the pickle. */
	if (kept)
		ret = (text = strdup(kept)) ? 0 : lt_fail_nomem_in(err, file->name);
	else
		ret = lt_catalog_source(&table, file->table.files[0], err);
	lt_table_destroy(&table);
	if (!ret && !text)
		ret = lt_fail(err, -ESTALE, "%s: it has changed since it was opened", file->name);
	if (!ret && file->table.renames && !lt_nesting_rename(text, &file->table))
		ret = lt_fail(err, -ENODATA, "%s: its nesting has no place for its decoded weights",
			      file->name);
	if (ret)
		free(text);
	else
		*out = text;
	return ret;
}

/* Tied names are numbered after the stored ones, whether or not they count as members. */
static const struct lt_entry *entry_at(const struct lt_table *table, size_t index)
{
	return index < table->count ? &table->entries[index] :
				      &table->ties->entries[index - table->count];
}

static int find_entry(size_t *index, const struct lt_file *file, struct lt_str name, bool tied_too,
		      struct lt_error *err)
{
	const struct lt_table *table = &file->table;
	const struct lt_entry *entry = lt_table_find(table, name);

	if (!entry && tied_too && table->ties) {
		table = table->ties;
		entry = lt_table_find(table, name);
	}
	if (!entry && table->skipped)
		return lt_fail(err, -ENOENT,
			       "%s: no tensor is named '%s'; these columns are skipped: %s",
			       file->name, LT_SHOW(name), table->skipped);
	if (!entry)
		return lt_fail(err, -ENOENT, "%s: no tensor is named '%s'", file->name,
			       LT_SHOW(name));
	*index = (size_t)(entry - table->entries) + (table == &file->table ? 0 : file->table.count);
	return 0;
}

static int make_tensor(struct lt_tensor **out, const struct lt_file *file, size_t index,
		       struct lt_error *err)
{
	const struct lt_entry *entry = entry_at(&file->table, index);
	int ret;

	if (!entry->dtype)
		return lt_fail(err, entry->fault->code, "%s", entry->fault->message);
	ret = lt_entry_tensor(out, entry, err);
	return ret ? lt_fail_in(err, ret, "%s: tensor '%s'", file->name, LT_SHOW(entry->name)) : 0;
}

struct lt_str lt_file_name(const struct lt_file *file, size_t index)
{
	return index < file->count ? entry_at(&file->table, index)->name : (struct lt_str){ 0 };
}

size_t lt_file_tied_to(const struct lt_file *file, size_t index)
{
	const struct lt_table *table = &file->table;

	if (index >= table->count && index < file->count)
		lt_file_find(&index, file, table->ties->meta[index - table->count].value.text,
			     NULL);
	return index;
}

int lt_file_find(size_t *index, const struct lt_file *file, struct lt_str name,
		 struct lt_error *err)
{
	return find_entry(index, file, name, file->count > file->table.count, err);
}

int lt_file_tensor(struct lt_tensor **out, const struct lt_file *file, const char *name,
		   struct lt_error *err)
{
	size_t index;
	int ret = find_entry(&index, file, lt_cstr(name), true, err);

	return ret ? ret : make_tensor(out, file, index, err);
}

int lt_file_tensor_at(struct lt_tensor **out, const struct lt_file *file, size_t index,
		      struct lt_error *err)
{
	if (index >= file->count)
		return lt_fail(err, -ENOENT, "%s: no member %zu among %zu", file->name, index,
			       file->count);
	return make_tensor(out, file, index, err);
}

/* A pattern cannot hold a NUL, but a wildcard can stand for one. */
static int name_matches(struct lt_str name, const char *pattern)
{
	char *text;
	int ret;

	if (!memchr(name.data, 0, name.len))
		return !fnmatch(pattern, name.data, 0);
	text = malloc(name.len + 1);
	if (!text)
		return -ENOMEM;
	for (size_t i = 0; i <= name.len; i++)
		text[i] = (char)(name.data[i] || i == name.len ? name.data[i] : '\1');
	ret = !fnmatch(pattern, text, 0);
	free(text);
	return ret;
}

int lt_file_matches(const struct lt_file *file, size_t index, const char *pattern,
		    struct lt_error *err)
{
	struct lt_str name = lt_file_name(file, index);
	size_t len = file->table.stripped_len;
	int ret = name.data ? name_matches(name, pattern) : 0;

	if (!ret && name.data && entry_at(&file->table, index)->stripped)
		ret = name_matches((struct lt_str){ name.data - len, name.len + len }, pattern);
	return ret < 0 ? lt_fail_nomem_in(err, file->name) : ret;
}

int lt_file_glob(struct lt_tensor ***out, size_t *count, const struct lt_file *file,
		 const char *pattern, struct lt_error *err)
{
	struct lt_tensor **found = calloc(file->count + 1, sizeof(struct lt_tensor *));
	size_t n = 0;
	int ret = found ? 0 : lt_fail_nomem_in(err, file->name);

	for (size_t i = 0; !ret && i < file->count; i++) {
		ret = lt_file_matches(file, i, pattern, err);
		if (ret > 0)
			ret = lt_file_tensor_at(&found[n++], file, i, err);
	}
	if (!ret && !n)
		ret = lt_fail(err, -ENOENT, "%s: no tensor's name matches '%s'", file->name,
			      LT_SHOW(lt_cstr(pattern)));
	if (ret) {
		lt_tensors_free(found, n);
		return ret;
	}
	*out = found;
	*count = n;
	return 0;
}

void lt_tensors_free(struct lt_tensor **tensors, size_t count)
{
	for (size_t i = 0; tensors && i < count; i++)
		lt_tensor_unref(tensors[i]);
	free(tensors);
}

bool lt_file_metadata(const struct lt_file *file, size_t index, struct lt_str *key,
		      struct lt_meta *value)
{
	if (index >= file->table.meta_count)
		return false;
	*key = file->table.meta[index].key;
	*value = file->table.meta[index].value;
	return true;
}

int lt_file_metadata_find(struct lt_meta *value, const struct lt_file *file, const char *key,
			  struct lt_error *err)
{
	const struct lt_meta *found = lt_table_find_meta(&file->table, lt_cstr(key));

	if (!found && !err)
		return -ENOENT;
	if (!found)
		return lt_fail(err, -ENOENT, "%s: no metadata has the key '%s'", file->name,
			       LT_SHOW(lt_cstr(key)));
	*value = *found;
	return 0;
}
