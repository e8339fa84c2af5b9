// SPDX-License-Identifier: MIT
/* Opening a model that a folder has whole, in shards, packed, or in several of those forms. */
#include "catalog/forms.h"

#include <stdlib.h>

#include "base/error.h"
#include "catalog/shards.h"

/*
 * Whether an index that was listed, and then not found, may have been removed by a save in one
 * piece. A link that leads nowhere has not, and nor has an index that was read.
 */
static bool index_has_gone(const struct lt_table *table, struct lt_opener opener, const char *path)
{
	struct lt_name_info info;

	return !table->file_count && lt_str_ends(lt_cstr(path), LT_INDEX_ENDING) &&
	       (lt_probe(&info, opener, path, false) || info.kind != LT_NAME_LINK);
}

int lt_folder_open_child(struct lt_table *table, const struct lt_folder *f, const char *name,
			 struct lt_error *err)
{
	char *path = lt_path_join(lt_cstr(f->path), name);
	int ret = path ? lt_catalog_path(table, f->opener, path, err) : lt_fail_nomem(err);

	/* The whole name leads to the model in either form, even if it has changed back since. */
	if (ret == -ENOENT && index_has_gone(table, f->opener, path)) {
		path[strlen(path) - strlen(LT_INDEX_ENDING)] = 0;
		ret = lt_catalog_path(table, lt_opener_fresh(f->opener), path, err);
	}
	free(path);
	return ret;
}

static const struct lt_weights_name *find(const struct lt_folder *f, enum lt_weights_form form,
					  bool packed)
{
	for (size_t i = 0; i < f->count; i++)
		if (f->files[i].form == form && f->files[i].packed == packed)
			return &f->files[i];
	return NULL;
}

/* Collects the names of @first's set. */
static int list_set(struct lt_listing *names, const struct lt_folder *f,
		    const struct lt_weights_name *first, struct lt_error *err)
{
	const char *rest = first->name + first->digits_at + first->digits;

	for (const struct lt_weights_name *file = first; file < f->files + f->count; file++)
		if (file->packed == first->packed &&
		    (!lt_weights_same_set(file, first) || file->number > first->total))
			return lt_folder_refuse(f, -EINVAL, "several models", err);
	/* Some such sets end at the total, and some before it. */
	if (!first->number)
		return lt_fail(
			err, -ENOENT,
			"%s: shards numbered from 0 need their index, to tell whether all are there",
			f->path);
	for (const struct lt_weights_name *file = first; file < f->files + f->count; file++)
		if (file->packed == first->packed && file->number == names->count + 1 &&
		    lt_listing_add(names, file->name, LT_NAME_FILE, err))
			return -ENOMEM;
	if (names->count < first->total)
		return lt_fail(err, -ENOENT, "%s: the shard %.*s%0*zu%s is missing", f->path,
			       (int)first->digits_at, first->name, (int)first->digits,
			       names->count + 1, rest);
	return 0;
}

static int open_set(struct lt_table *table, const struct lt_folder *f,
		    const struct lt_weights_name *first, struct lt_error *err)
{
	struct lt_shard_set set = { .label = f->path, .folder = lt_cstr(f->path) };
	int ret = list_set(&set.names, f, first, err);

	if (!ret)
		ret = lt_shards_join(table, f->opener, &set, err);
	lt_listing_destroy(&set.names);
	return ret;
}

static bool has_part(const struct lt_table *table, const char *name)
{
	for (size_t i = 0; i < table->file_count; i++)
		if (!strcmp(lt_path_name(table->files[i]->name), name))
			return true;
	return false;
}

/*
 * transformers opens the whole file, and leaves an old index behind when it saves one. diffusers
 * opens the index. The index also wins where it has the "whole" file as one shard of several.
 */
static int open_either(struct lt_table *table, const struct lt_folder *f,
		       const struct lt_weights_name *whole, const struct lt_weights_name *index,
		       struct lt_error *err)
{
	int ret = lt_folder_open_child(table, f, index->name, err);

	if (lt_is_transient(ret))
		return ret;
	if (!ret && (lt_str_starts(lt_cstr(whole->name), "diffusion_pytorch_model.") ||
		     (table->file_count > 2 && has_part(table, whole->name))))
		return 0;
	lt_table_destroy(table);
	return lt_folder_open_child(table, f, whole->name, err);
}

/* A plain and a packed safetensors checkpoint are saved apart, so either may be the newer. */
static bool is_also_packed(const struct lt_folder *f)
{
	for (const struct lt_weights_name *file = f->files; file < f->files + f->count; file++)
		if (file->format == LT_WEIGHTS_SAFETENSORS && file->form != LT_FORM_SHARD &&
		    file->packed && !lt_str_ends(lt_cstr(file->name), LT_ZSTD_ENDING))
			return true;
	return false;
}

int lt_folder_open_forms(struct lt_table *table, const struct lt_folder *f, struct lt_error *err)
{
	const struct lt_weights_name *whole, *index, *shard;

	for (int packed = 0; packed < 2; packed++) {
		whole = find(f, LT_FORM_WHOLE, packed);
		index = find(f, LT_FORM_INDEX, packed);
		if (!whole && !index)
			continue;
		if (!packed && is_also_packed(f))
			return lt_folder_refuse(f, -EINVAL, "several models", err);
		if (whole && index)
			return open_either(table, f, whole, index, err);
		return lt_folder_open_child(table, f, whole ? whole->name : index->name, err);
	}
	shard = find(f, LT_FORM_SHARD, false);
	return open_set(table, f, shard ? shard : f->files, err);
}
