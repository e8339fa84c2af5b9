// SPDX-License-Identifier: MIT
/* Opening files and looking tensors up. */
#include <fnmatch.h>
#include <lazytensor/file.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/opts.h"
#include "catalog/catalog.h"
#include "format/format.h"
#include "io/disk.h"

struct lt_file {
	lt_refs refs;
	struct lt_table table;
	struct lt_source *buffer; /* kept so that it is released after the file, tensors or none */
	char name[];
};

int lt_catalog_source(struct lt_table *table, struct lt_source *source, struct lt_error *err)
{
	char buf[LT_HEAD_MAX];
	struct lt_str head;
	int ret = lt_format_head(&head, buf, source, err);

	return ret ? ret : lt_format_parse(table, source, head, err);
}

/* Megatron's bare tokens could pass for anything, so their index comes first. */
static int open_disk(struct lt_disk **out, struct lt_context *ctx, const char *path,
		     struct lt_error *err)
{
	struct lt_str name = lt_cstr(path);
	int ret;

	if (lt_str_ends(name, ".bin") &&
	    (*out = lt_catalog_pair(ctx, (struct lt_str){ path, name.len - 4 })))
		return 0;
	ret = lt_disk_open(out, ctx, path, err);
	return ret == -ENOENT && (*out = lt_catalog_pair(ctx, name)) ? 0 : ret;
}

int lt_catalog_path(struct lt_table *table, struct lt_context *ctx, const char *path,
		    struct lt_error *err)
{
	char buf[LT_HEAD_MAX];
	struct lt_disk *disk;
	struct lt_str head;
	int ret = open_disk(&disk, ctx, path, err);

	if (ret)
		return ret == -EISDIR ? lt_catalog_folder(table, ctx, path, err) : ret;
	ret = lt_format_head(&head, buf, &disk->source, err);
	if (!ret && lt_format_is_json(head))
		ret = lt_catalog_index(table, &disk->source, err);
	else if (!ret)
		ret = lt_format_parse(table, &disk->source, head, err);
	lt_source_unref(&disk->source);
	return ret;
}

/* From @source if there is one, and otherwise from the path @name. */
static int file_new(struct lt_file **out, const struct lt_file_opts *opts, struct lt_source *source,
		    const char *name, struct lt_error *err)
{
	size_t size = strlen(name) + 1;
	struct lt_file *file = calloc(1, sizeof(*file) + size);
	int ret;

	if (!file)
		return lt_fail_nomem(err);
	atomic_init(&file->refs, 1);
	memcpy(file->name, name, size);
	if (opts->raw_offset && !opts->raw)
		ret = lt_fail(err, -EINVAL, "%s: raw_offset needs a raw layout", name);
	else if (!source)
		ret = lt_catalog_path(&file->table, opts->context, name, err);
	else if (!opts->raw)
		ret = lt_catalog_source(&file->table, source, err);
	else if ((ret = lt_raw_parse(&file->table, source, opts->raw, opts->raw_offset, err)))
		lt_fail_in(err, ret, "%s", name);
	if (ret)
		lt_file_unref(file);
	else
		*out = file;
	return ret;
}

int lt_file_open(struct lt_file **out, const char *path, const struct lt_file_opts *user,
		 struct lt_error *err)
{
	struct lt_file_opts opts;
	struct lt_disk *disk;
	int ret = lt_opts_copy(&opts, sizeof(opts), user, err);

	if (ret || !opts.raw)
		return ret ? ret : file_new(out, &opts, NULL, path, err);
	ret = lt_disk_open(&disk, opts.context, path, err);
	if (ret)
		return ret;
	ret = file_new(out, &opts, &disk->source, path, err);
	lt_source_unref(&disk->source);
	return ret;
}

int lt_file_open_fd(struct lt_file **out, int fd, const struct lt_file_opts *user,
		    struct lt_error *err)
{
	struct lt_file_opts opts;
	struct lt_disk *disk;
	int ret = lt_opts_copy(&opts, sizeof(opts), user, err);

	if (ret || (ret = lt_disk_open_fd(&disk, opts.context, fd, opts.name, err)))
		return ret;
	ret = file_new(out, &opts, &disk->source, disk->source.name, err);
	lt_source_unref(&disk->source);
	return ret;
}

int lt_file_open_memory(struct lt_file **out, const void *data, size_t nbytes,
			const struct lt_file_opts *user, struct lt_error *err)
{
	struct lt_file_opts opts;
	struct lt_memory *memory;
	int ret = lt_opts_copy(&opts, sizeof(opts), user, err);

	if (!ret)
		ret = lt_memory_new(&memory, lt_context_or_default(opts.context),
				    opts.name ? opts.name : "buffer", data, nbytes, err);
	if (ret)
		return ret;
	ret = file_new(out, &opts, &memory->source, memory->source.name, err);
	if (ret) {
		lt_source_unref(&memory->source);
		return ret;
	}
	memory->release = opts.release;
	memory->release_arg = opts.release_arg;
	(*out)->buffer = &memory->source;
	return 0;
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

size_t lt_file_count(const struct lt_file *file)
{
	return file->table.count;
}

struct lt_str lt_file_name(const struct lt_file *file, size_t index)
{
	return index < file->table.count ? file->table.entries[index].name : (struct lt_str){ 0 };
}

int lt_file_find(size_t *index, const struct lt_file *file, struct lt_str name,
		 struct lt_error *err)
{
	const struct lt_entry *entry = lt_table_find(&file->table, name);

	if (!entry)
		return lt_fail(err, -ENOENT, "%s: no tensor is named '%s'", file->name,
			       LT_SHOW(name));
	*index = (size_t)(entry - file->table.entries);
	return 0;
}

int lt_file_tensor(struct lt_tensor **out, const struct lt_file *file, const char *name,
		   struct lt_error *err)
{
	size_t index;
	int ret = lt_file_find(&index, file, lt_cstr(name), err);

	return ret ? ret : lt_file_tensor_at(out, file, index, err);
}

int lt_file_tensor_at(struct lt_tensor **out, const struct lt_file *file, size_t index,
		      struct lt_error *err)
{
	const struct lt_entry *entry;
	struct lt_layout layout;
	int ret;

	if (index >= file->table.count)
		return lt_fail(err, -ENOENT, "%s: no member %zu among %zu", file->name, index,
			       file->table.count);
	entry = &file->table.entries[index];
	if (!entry->dtype)
		return lt_fail(err, entry->fault->code, "%s", entry->fault->message);

	layout = (struct lt_layout){
		.dtype = entry->dtype,
		.rank = entry->rank,
		.shape = entry->shape,
		.strides = entry->strided ? entry->shape + entry->rank : NULL,
		.itemsize = entry->itemsize,
	};
	ret = lt_tensor_describe(out, &layout, entry->name, err);
	if (ret)
		return lt_fail_in(err, ret, "%s: tensor '%s'", file->name, LT_SHOW(entry->name));
	(*out)->storage = lt_storage_ref(entry->storage);
	(*out)->offset = entry->offset;
	(*out)->swapped = entry->swapped;
	return 0;
}

/* A pattern cannot hold a NUL, but a wildcard can stand for one. */
static int matches(const char *pattern, struct lt_str name)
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

int lt_file_glob(struct lt_tensor ***out, size_t *count, const struct lt_file *file,
		 const char *pattern, struct lt_error *err)
{
	struct lt_tensor **found = calloc(file->table.count + 1, sizeof(struct lt_tensor *));
	size_t n = 0;
	int ret = found ? 0 : lt_fail_nomem(err);

	for (size_t i = 0; !ret && i < file->table.count; i++) {
		ret = matches(pattern, file->table.entries[i].name);
		if (ret)
			ret = ret < 0 ? lt_fail_nomem(err) :
					lt_file_tensor_at(&found[n++], file, i, err);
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
		      struct lt_str *value)
{
	if (index >= file->table.meta_count)
		return false;
	*key = file->table.meta[index].key;
	*value = file->table.meta[index].value;
	return true;
}
