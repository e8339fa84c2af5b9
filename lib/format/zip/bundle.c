// SPDX-License-Identifier: MIT
/* Finding the tensor files among an archive's members, and joining their tables. */
#include "format/zip/bundle.h"

#include <stdlib.h>

#include "format/weights-name.h"
#include "io/cancel.h"
#include "io/header.h"

#define NO_TENSORS "a ZIP archive with no npy arrays or PyTorch checkpoint in it"

const char lt_bundle_format[] = "zip";

/* Archives that other programs have to read. Some hold checkpoints, which are not their weights. */
static const struct {
	const char *member, *what;
} foreign[] = {
	{ "archive_format",
	  "a torch.export archive (.pt2), which is not supported; load it with torch.export.load, and save its state_dict" },
	{ ".data/extern_modules",
	  "a torch.package archive, which is not supported; load it with PackageImporter, and save the model's state_dict()" },
};

static int refuse_foreign(struct lt_str path, struct lt_error *err)
{
	const char *slash = memchr(path.data, '/', path.len);
	size_t len = slash ? (size_t)(slash + 1 - path.data) : 0;

	for (size_t i = 0; i < ARRAY_SIZE(foreign); i++)
		if (lt_str_is((struct lt_str){ path.data + len, path.len - len },
			      foreign[i].member))
			return lt_fail(err, -ENOTSUP, "%s", foreign[i].what);
	return 0;
}

/* What macOS adds has the names of the real files. */
static bool is_litter(struct lt_str path)
{
	return lt_str_starts(path, "._") || memmem(path.data, path.len, "/._", 3) ||
	       lt_str_starts(path, "__MACOSX/");
}

/* Tells what a member's content is. *@format is NULL, and it fails, unless that is read here. */
static int examine(const struct lt_format **format, const struct lt_zip *zip,
		   const struct lt_zip_member *m, struct lt_error *err)
{
	char buf[LT_HEAD_MAX];
	struct lt_str head = { buf, lt_min(m->size, sizeof(buf)) };
	const struct lt_format *found;
	struct lt_source *source;
	uint64_t start;
	int ret = lt_zip_locate(&source, &start, zip, m, err);

	*format = NULL;
	if (ret)
		return ret;
	ret = lt_source_read(source, buf, head.len, start, err);
	lt_source_unref(source);
	if (ret)
		return ret;
	found = lt_format_recognise(head);
	if (!found)
		return lt_fail_unrecognised(head, err);
	if (found != &lt_format_npy && found != &lt_format_archive && found != &lt_format_torch &&
	    found != &lt_format_safetensors && found != &lt_format_gguf)
		return lt_fail(err, -ENOTSUP,
			       "%s files are not read from an archive; unzip it first",
			       found->name);
	*format = found;
	return 0;
}

/* A failure that is not the member's own ends the open. */
static bool is_fatal(int code)
{
	return lt_is_transient(code) || code == -ECANCELED || code == -ETIMEDOUT || code == -ESTALE;
}

static int consider(struct lt_bundle *bundle, struct lt_table *table, const struct lt_zip *zip,
		    const struct lt_zip_member *m, struct lt_error *err)
{
	struct lt_bundled file = { .member = *m }, *files;
	struct lt_error why;
	int ret = 0;

	if (is_litter(m->raw_name) || lt_str_ends(m->raw_name, "/"))
		return 0;
	if (lt_str_ends(m->raw_name, ".npy"))
		file.format = &lt_format_npy;
	else if (!lt_bundle_is_config(m->raw_name))
		ret = examine(&file.format, zip, m, &why);
	if (is_fatal(ret))
		return lt_fail(err, ret, "%s", why.message);
	if (file.format == &lt_format_npy) {
		bundle->has_arrays = true;
		return 0;
	}
	ret = refuse_foreign(m->raw_name, err);
	if (!ret)
		ret = lt_zip_name(&file.path, m, table, err);
	if (ret)
		return ret;
	table->bundles_config |= lt_str_ends(file.path, "config.json");
	if (!file.format && !lt_bundle_is_config(file.path) &&
	    !lt_weights_are_likely(file.path.data))
		return 0;
	files = lt_grow(bundle->files, bundle->count, sizeof(*files));
	if (!files)
		return lt_fail_nomem(err);
	bundle->files = files;
	files[bundle->count++] = file;
	return 0;
}

static int add_fault(struct lt_table *table, struct lt_str name, const struct lt_error *full,
		     struct lt_error *err)
{
	size_t size = strlen(full->message) + 1;
	struct lt_fault *fault = lt_table_alloc(table, sizeof(*fault) + size);

	if (!fault)
		return lt_fail_nomem(err);
	fault->code = full->code;
	memcpy(fault->message, full->message, size);
	return lt_table_add_entry(table, &(struct lt_entry){ .name = name, .fault = fault }, err);
}

/* Lists @name as unreadable, for a @cause that lies in @file. */
static int add_unreadable(struct lt_table *table, const struct lt_zip *zip,
			  const struct lt_bundled *file, struct lt_str name, int code,
			  const char *cause, struct lt_error *err)
{
	struct lt_error full;
	size_t len;

	/* A message of the member's table starts with the archive's name too. */
	lt_error_set(&full, code, "%s: ", zip->source->name);
	len = lt_str_starts(lt_cstr(cause), full.message) ? strlen(full.message) : 0;
	lt_error_set(&full, code, "%s: member '%s': %s", zip->source->name, LT_SHOW(file->path),
		     cause + len);
	return add_fault(table, name, &full, err);
}

static int add_prefix(struct lt_str *name, struct lt_str prefix, struct lt_table *table,
		      const struct lt_zip *zip, struct lt_error *err)
{
	size_t len = prefix.len + 1 + name->len;
	char *text;
	int ret;

	if (!prefix.len)
		return 0;
	/* A long path is stored once, and is repeated here for each of its tensors. */
	ret = lt_header_charge(zip->source, prefix.len, "naming its tensors", err);
	if (ret)
		return ret;
	text = lt_table_alloc(table, len + 1);
	if (!text)
		return lt_fail_nomem(err);
	memcpy(text, prefix.data, prefix.len);
	text[prefix.len] = '/';
	*(char *)mempcpy(text + prefix.len + 1, name->data, name->len) = '\0';
	*name = (struct lt_str){ text, len };
	return 0;
}

/* It comes last, as only parsing shows which of the files have tensors. */
static int add_prefixes(struct lt_table *table, const struct lt_zip *zip, struct lt_bundle *bundle,
			struct lt_error *err)
{
	int ret = lt_bundle_name(bundle, table, err);

	for (struct lt_bundled *f = bundle->files; f < bundle->files + bundle->count; f++) {
		for (size_t i = f->first_entry; !ret && i < f->first_entry + f->entry_count; i++)
			ret = add_prefix(&table->entries[i].name, f->prefix, table, zip, err);
		for (size_t i = f->first_meta; !ret && i < f->first_meta + f->meta_count; i++)
			ret = add_prefix(&table->meta[i].key, f->prefix, table, zip, err);
	}
	return ret;
}

static int join(struct lt_table *table, struct lt_table *inner, const struct lt_zip *zip,
		struct lt_bundled *file, struct lt_error *err)
{
	int ret = lt_members_check(table->count + inner->count, err);

	for (struct lt_remark *remark = inner->remarks; remark; remark = remark->next)
		remark->file = zip->source;
	lt_table_absorb(table, inner);
	table->bundles_config |= inner->bundles_config;
	table->bundles_checkpoint = lt_table_is_checkpoint(inner);
	file->first_entry = table->count;
	file->entry_count = inner->count;
	file->first_meta = table->meta_count;
	file->meta_count = inner->meta_count;
	for (size_t i = 0; !ret && i < inner->count; i++) {
		struct lt_entry *e = &inner->entries[i];

		e->ambiguous = false;
		if (e->dtype)
			ret = lt_table_add_entry(table, e, err);
		else
			ret = add_unreadable(table, zip, file, e->name, e->fault->code,
					     e->fault->message, err);
	}
	for (size_t i = 0; !ret && i < inner->meta_count; i++)
		ret = lt_table_add_meta(table, inner->meta[i].key, inner->meta[i].value, err);
	return ret;
}

static int parse_file(struct lt_table *inner, const struct lt_zip *zip,
		      const struct lt_bundled *file, struct lt_error *err)
{
	const struct lt_format *format;
	int ret;

	if (file->shards_found < file->shards_needed)
		return lt_fail(err, -EBADMSG, "the archive has only %zu of its model's %zu shards",
			       file->shards_found, file->shards_needed);
	if (file->format)
		return lt_bundled_parse(inner, zip, file, err);
	if (lt_str_is(lt_cstr(lt_path_name(file->path.data)), LT_TORCH_PICKLE))
		return lt_fail_extracted(err);
	ret = examine(&format, zip, &file->member, err);
	return ret ? ret : lt_fail_changed(err);
}

/* Returns 1 if it has been read, 0 if it has been passed over or is unreadable, or an error. */
static int add_file(struct lt_table *table, const struct lt_zip *zip, struct lt_bundled *file,
		    struct lt_error *first, struct lt_error *err)
{
	struct lt_table inner = { .depth = table->depth + 1 };
	struct lt_error why;
	int parsed, ret;

	if (table->nesting && !*table->nesting)
		inner.nesting = table->nesting;
	parsed = parse_file(&inner, zip, file, &why);
	ret = parsed ? 0 : join(table, &inner, zip, file, err);
	lt_table_destroy(&inner);
	if (!parsed)
		return ret ? ret : 1;
	if (is_fatal(parsed))
		return lt_fail(err, parsed, "member '%s': %s", LT_SHOW(file->path), why.message);
	/* Documents and source code come as ZIP archives too. */
	file->left_out = parsed == -ENOEXEC && !lt_weights_are_likely(file->path.data);
	if (file->left_out)
		return 0;
	if (!first->code)
		lt_error_set(first, parsed, "member '%s': %s", LT_SHOW(file->path), why.message);
	return add_unreadable(table, zip, file, file->path, parsed, why.message, err);
}

static int add_arrays(struct lt_table *table, struct lt_zip *zip, struct lt_error *err)
{
	struct lt_table arrays = { 0 };
	int ret = lt_npz_parse(&arrays, zip, err);

	lt_table_absorb(table, &arrays);
	/* It lists every member that cannot be unpacked, and a checkpoint has been listed already.
	 */
	for (size_t i = 0; !ret && i < arrays.count; i++)
		if (arrays.entries[i].dtype || !lt_weights_are_likely(arrays.entries[i].name.data))
			ret = lt_table_add_entry(table, &arrays.entries[i], err);
	lt_table_destroy(&arrays);
	return ret;
}

static int seal(struct lt_table *table, const struct lt_zip *zip, struct lt_error *err)
{
	static const struct lt_error ambiguous = {
		-EBADMSG, "several members of the archive have it; unzip that, and open one"
	};
	int ret = lt_table_seal(table, LT_DUPLICATES_MARK, err);

	for (size_t i = 0; !ret && i < table->count; i++) {
		struct lt_entry *e = &table->entries[i];

		if (e->ambiguous)
			ret = lt_table_mark_unreadable(table, e, zip->source->name, &ambiguous,
						       err);
	}
	return ret;
}

static int add_files(struct lt_table *table, struct lt_zip *zip, struct lt_bundle *bundle,
		     struct lt_error *err)
{
	struct lt_error first = { 0 };
	size_t chosen = bundle->has_arrays, read = bundle->has_arrays;
	int ret = lt_bundle_choose(bundle, table, err);

	for (size_t i = 0; ret >= 0 && i < bundle->count; i++) {
		ret = lt_cancel_check(err);
		if (!ret && !bundle->files[i].left_out)
			ret = add_file(table, zip, &bundle->files[i], &first, err);
		chosen += !bundle->files[i].left_out;
		read += ret > 0;
	}
	if (ret < 0)
		return ret;
	if (!read && first.code)
		return lt_fail(err, first.code, "%s", first.message);
	if (!read)
		return lt_fail(err, -ENOEXEC, NO_TENSORS);
	table->format = lt_bundle_format;
	table->bundles_checkpoint &= chosen == 1;
	ret = add_prefixes(table, zip, bundle, err);
	if (!ret && bundle->has_arrays)
		ret = add_arrays(table, zip, err);
	return ret ? ret : seal(table, zip, err);
}

static bool has_content(const struct lt_bundle *bundle)
{
	for (size_t i = 0; i < bundle->count; i++)
		if (bundle->files[i].format)
			return true;
	return false;
}

static bool has_likely_names(const struct lt_bundle *bundle)
{
	for (size_t i = 0; i < bundle->count; i++)
		if (!lt_bundle_is_config(bundle->files[i].path))
			return true;
	return false;
}

static int parse(struct lt_table *table, struct lt_zip *zip, struct lt_bundle *bundle,
		 struct lt_error *err)
{
	struct lt_zip_member member;
	int ret = 0;

	while (!ret && (ret = lt_zip_next(zip, &member, err)) > 0)
		ret = consider(bundle, table, zip, &member, err);
	zip->cursor = 0;
	if (ret)
		return ret;
	if (!has_content(bundle) && (bundle->has_arrays || !has_likely_names(bundle)))
		return lt_npz_parse(table, zip, err);
	if (table->depth >= LT_BUNDLE_DEPTH_MAX)
		return lt_fail(
			err, -E2BIG,
			"archives of checkpoints are nested deeper than the limit of %d; unzip the outer one",
			LT_BUNDLE_DEPTH_MAX);
	return add_files(table, zip, bundle, err);
}

int lt_bundle_parse(struct lt_table *table, struct lt_zip *zip, struct lt_error *err)
{
	struct lt_bundle bundle = { 0 };
	int ret = parse(table, zip, &bundle, err);

	free(bundle.files);
	return ret;
}
