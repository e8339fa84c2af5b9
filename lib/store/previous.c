// SPDX-License-Identifier: MIT
/* The shards that a save finds under its name, and whether it may replace them. */
#include <dirent.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "catalog/catalog.h"
#include "format/json.h"
#include "io/header.h"
#include "store/save.h"

#define NUMBERS "-[0-9][0-9][0-9][0-9][0-9]-of-[0-9][0-9][0-9][0-9][0-9]"
#define NUMBERS_LEN (sizeof("-00001-of-00002") - 1)

struct lt_str lt_shard_stem(const char *name)
{
	struct lt_str stem = lt_path_unpacked(name);

	if (lt_str_ends(stem, lt_target_safetensors.ending))
		stem.len -= strlen(lt_target_safetensors.ending);
	return stem;
}

const char *lt_after_shard_name(const char *whole, const char *name)
{
	size_t stem = lt_shard_stem(whole).len;

	if (strncmp(name, whole, stem) != 0 || fnmatch(NUMBERS "*", name + stem, 0) ||
	    !lt_str_starts(lt_cstr(name + stem + NUMBERS_LEN), whole + stem))
		return NULL;
	return name + strlen(whole) + NUMBERS_LEN;
}

/* Text that is no index leaves *@out NULL. */
static int parse_index(json_t **out, struct lt_source *source, struct lt_error *err)
{
	char *text;
	int ret;

	if (source->size > LT_HEADER_MAX)
		return 0;
	text = malloc(source->size + 1);
	ret = text ? lt_source_read(source, text, source->size, 0, err) : lt_fail_nomem(err);
	if (!ret && lt_json_load(out, text, source->size, 0, NULL) == -ENOMEM)
		ret = lt_fail_nomem(err);
	free(text);
	return ret;
}

int lt_old_index_read(struct lt_old_index *index, const struct lt_stage *stage,
		      struct lt_error *err)
{
	const char *first;
	struct lt_disk *disk;
	int ret =
		lt_disk_open(&disk, stage->ctx, LT_PATH("%s" LT_INDEX_ENDING, stage->target), err);

	*index = (struct lt_old_index){ 0 };
	if (ret)
		return ret == -ENOENT ? 0 : ret;
	ret = parse_index(&index->root, &disk->source, err);
	lt_source_unref(&disk->source);
	index->weight_map = json_object_get(index->root, "weight_map");
	index->unreadable = !json_is_object(index->weight_map);
	/* A save's index has all its shards in one place. */
	first = json_string_value(json_object_iter_value(json_object_iter(index->weight_map)));
	if (json_object_get(json_object_get(index->root, "metadata"), LT_WHOLE_MARK)) {
		index->side = 'w';
	} else if (first && !fnmatch(".*" LT_STAGE_ENDING "/[ab]/*", first, FNM_PATHNAME)) {
		index->side = strchr(first, '/')[1];
		index->in_this_stage =
			lt_str_starts(lt_cstr(first), LT_PATH("%s/", lt_path_name(stage->hidden)));
	}
	return ret;
}

/* What would be lost. Both are sets. */
struct findings {
	struct lt_save *save;
	json_t *tensors, *files;
};

static int add(json_t *set, struct lt_str name, struct lt_error *err)
{
	return json_object_setn_new_nocheck(set, name.data, name.len, json_null()) ?
		       lt_fail_nomem(err) :
		       0;
}

static int add_file(struct findings *f, const char *name, struct lt_error *err)
{
	struct lt_save *s = f->save;

	if (!s->old_shard && !(s->old_shard = lt_path_join(lt_cstr(s->stage.folder), name)))
		return lt_fail_nomem(err);
	return add(f->files, lt_cstr(name), err);
}

/* Other programs leave an index behind when they remove its shards. That holds nothing. */
static int add_indexed(struct findings *f, json_t *weight_map, struct lt_error *err)
{
	const struct lt_stage *stage = &f->save->stage;
	const char *tensor, *packing = stage->target + lt_path_unpacked(stage->target).len;
	char name[PATH_MAX + 1];
	json_t *owner;

	json_object_foreach(weight_map, tensor, owner) {
		int ret = 0;

		if (!json_is_string(owner))
			continue;
		lt_path_format(name, "%s%s", json_string_value(owner), packing);
		if (!json_object_get(f->files, name)) {
			if (access(LT_PATH("%s/%s", stage->folder, name), F_OK) && errno == ENOENT)
				continue;
			ret = add_file(f, name, err);
		}
		if (ret || (ret = add(f->tensors, lt_cstr(tensor), err)))
			return ret;
	}
	return 0;
}

/* A shard that is damaged holds nothing. One that we may not read counts as an unknown tensor. */
static int add_shard(struct findings *f, const char *name, struct lt_error *err)
{
	struct lt_opener opener = { .ctx = f->save->opts.context, .unchecked = true };
	struct lt_table table = { 0 };
	struct lt_source *source;
	int ret =
		lt_source_open(&source, opener, LT_PATH("%s/%s", f->save->stage.folder, name), err);

	if (!ret) {
		ret = lt_catalog_source(&table, source, err);
		lt_source_unref(source);
	}
	for (size_t i = 0; !ret && i < table.count; i++)
		ret = add(f->tensors, table.entries[i].name, err);
	lt_table_destroy(&table);
	if (ret == -EACCES)
		ret = add(f->tensors, lt_cstr(name), err);
	return lt_is_mishap(ret) ? ret : add_file(f, name, err);
}

/* Shards are removed by their names, so those that no index has would go too. */
static int add_unindexed(struct findings *f, struct lt_error *err)
{
	const struct lt_stage *stage = &f->save->stage;
	struct dirent **entries;
	int ret = 0, count = scandir(stage->folder, &entries, NULL, NULL);

	if (count < 0)
		return lt_fail_sys(err, lt_errno(), "cannot list its folder");
	for (int i = 0; i < count; free(entries[i++])) {
		const char *name = entries[i]->d_name;
		const char *rest = lt_after_shard_name(lt_path_name(stage->target), name);

		if (!ret && rest && !*rest && !json_object_get(f->files, name))
			ret = add_shard(f, name, err);
	}
	free(entries);
	return ret;
}

static bool comes_from_one_shard(const struct findings *f)
{
	const struct lt_file *origin = f->save->opts.origin;
	const char *path = origin ? lt_file_part(origin, 0) : NULL;

	return path && json_object_get(f->files, lt_path_name(path)) &&
	       json_object_size(f->files) > 1;
}

/* A model may grow by any amount, as when an optimiser's state joins it, if none of it goes. */
static int compare(const struct findings *f, struct lt_error *err)
{
	const struct lt_save *s = f->save;
	size_t old = json_object_size(f->tensors), kept = 0;

	for (size_t i = 0; i < s->count; i++)
		kept += !!json_object_getn(f->tensors, s->tensors[i]->name.data,
					   s->tensors[i]->name.len);
	if (kept == old || (2 * kept > lt_max(old, s->count) && !comes_from_one_shard(f)))
		return 0;
	return lt_fail(
		err, -EEXIST,
		"it would delete shards that hold other tensors: they have %zu tensors, this save has %zu, and %zu names are in both; choose another name, or overwrite them (--force, overwrite=True, LT_SAVE_OVERWRITE)",
		old, s->count, kept);
}

int lt_save_check_previous(struct lt_save *s, struct lt_error *err)
{
	struct findings f = { .save = s };
	struct lt_old_index index;
	int ret;

	if (s->shards == 1 && access(LT_PATH("%s" LT_INDEX_ENDING, s->stage.target), F_OK) &&
	    lt_is_absence(errno))
		return 0;
	ret = lt_old_index_read(&index, &s->stage, err);
	s->old_side = index.side;
	if (ret || index.side == 'w')
		goto out;
	f.tensors = json_object();
	f.files = json_object();
	ret = f.tensors && f.files ? add_indexed(&f, index.weight_map, err) : lt_fail_nomem(err);
	/* Beside an index into the stage lie only the shards that its save had replaced. */
	if (!ret && !index.side)
		ret = add_unindexed(&f, err);
	if (!ret && !(s->opts.flags & LT_SAVE_OVERWRITE))
		ret = compare(&f, err);
out:
	json_decref(f.tensors);
	json_decref(f.files);
	json_decref(index.root);
	return ret;
}

const char *lt_save_old_file(const struct lt_save *s)
{
	return s->old_shard && access(s->stage.target, F_OK) ? s->old_shard : s->stage.target;
}
