// SPDX-License-Identifier: MIT
/*
 * A safetensors save as a checkpoint: the shards that it finds under its name, whether it may
 * replace them, and the index of its own.
 */
#include <stdlib.h>

#include "base/error.h"
#include "base/shard-name.h"
#include "catalog/catalog.h"
#include "format/json.h"
#include "io/header.h"
#include "io/names.h"
#include "store/save.h"

/* In the metadata of an index that only leads to the whole file, while old shards are removed. */
#define WHOLE_MARK "ltsave:whole"
#define ABANDONED_AFTER_S 86400

struct old_index {
	json_t *root, *weight_map; /* the first is the caller's to drop, whatever happens */
	bool unreadable; /* there is a file, but it is no index */
	bool leads_to_file; /* it has WHOLE_MARK */
	const char *first_shard; /* a save's index has all its shards in the same folder */
};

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

/* Reads the index of the checkpoint @name. It is no error if there is none. */
static int read_index(struct old_index *index, struct lt_context *ctx, const char *name,
		      struct lt_error *err)
{
	struct lt_source *file;
	json_t *first;
	int ret = lt_scheme_open(&file, ctx, LT_PATH("%s" LT_INDEX_ENDING, name), err);

	*index = (struct old_index){ .first_shard = "" };
	if (ret)
		return ret == -ENOENT ? 0 : ret;
	ret = parse_index(&index->root, file, err);
	lt_source_unref(file);
	index->weight_map = json_object_get(index->root, "weight_map");
	index->unreadable = !json_is_object(index->weight_map);
	index->leads_to_file =
		json_object_get(json_object_get(index->root, "metadata"), WHOLE_MARK);
	first = json_object_iter_value(json_object_iter(index->weight_map));
	if (json_is_string(first) && !index->leads_to_file)
		index->first_shard = json_string_value(first);
	return ret;
}

int lt_slot_in_use(struct lt_context *ctx, const char *name, const char *hidden)
{
	struct old_index index;
	int ret = read_index(&index, ctx, name, NULL);

	if (!ret && index.unreadable)
		ret = -EBADMSG;
	/* Another user can have a hidden folder of their own for the same name. */
	if (!ret && lt_str_starts(lt_cstr(index.first_shard), LT_PATH("%s/", hidden)))
		ret = (unsigned char)lt_shard_slot(index.first_shard);
	json_decref(index.root);
	return ret;
}

/* What the save would delete. */
struct old_shards {
	struct lt_save *save;
	struct lt_opener opener;
	struct lt_str folder; /* with its slash */
	json_t *tensors, *files; /* sets of names */
};

#define IN_FOLDER(old, name) LT_PATH("%.*s%s", (int)(old)->folder.len, (old)->folder.data, name)

static int add(json_t *set, struct lt_str name, struct lt_error *err)
{
	return json_object_setn_new_nocheck(set, name.data, name.len, json_null()) ?
		       lt_fail_nomem(err) :
		       0;
}

static int add_file(struct old_shards *old, const char *name, struct lt_error *err)
{
	struct lt_checkpoint *c = &old->save->checkpoint;

	if (!c->old_shard)
		c->old_shard = strdup(IN_FOLDER(old, name));
	if (!c->old_shard)
		return lt_fail_nomem(err);
	return add(old->files, lt_cstr(name), err);
}

/* Other programs leave an index behind when they remove its shards. That holds nothing. */
static int add_indexed(struct old_shards *old, json_t *weight_map, struct lt_error *err)
{
	const char *tensor, *whole = old->save->txn->name;
	const char *packing = whole + lt_path_unpacked(whole).len;
	struct lt_name_info info;
	char name[PATH_MAX + 1];
	json_t *owner;

	json_object_foreach(weight_map, tensor, owner) {
		int ret = 0;

		if (!json_is_string(owner))
			continue;
		lt_path_format(name, "%s%s", json_string_value(owner), packing);
		if (!json_object_get(old->files, name)) {
			if (lt_probe(&info, old->opener, IN_FOLDER(old, name), true) == -ENOENT)
				continue;
			ret = add_file(old, name, err);
		}
		if (ret || (ret = add(old->tensors, lt_cstr(tensor), err)))
			return ret;
	}
	return 0;
}

/* A shard that is damaged holds nothing. One that we may not read counts as an unknown tensor. */
static int add_shard(struct old_shards *old, const char *name, struct lt_error *err)
{
	struct lt_table table = { 0 };
	struct lt_source *source;
	int ret = lt_source_open(&source, old->opener, IN_FOLDER(old, name), err);

	if (!ret) {
		ret = lt_catalog_source(&table, source, err);
		lt_source_unref(source);
	}
	for (size_t i = 0; !ret && i < table.count; i++)
		ret = add(old->tensors, table.entries[i].name, err);
	lt_table_destroy(&table);
	if (ret == -EACCES)
		ret = add(old->tensors, lt_cstr(name), err);
	return lt_is_transient(ret) ? ret : add_file(old, name, err);
}

/* Shards are removed by their names, so those that no index has would go too. */
static int add_unindexed(struct old_shards *old, struct lt_error *err)
{
	const char *whole = lt_path_name(old->save->txn->name);
	struct lt_listing listing;
	int ret = lt_list(&listing, old->opener, IN_FOLDER(old, ""), err);

	/* An object store has no folder until something is in it. */
	if (ret)
		return ret == -ENOENT ? 0 : lt_fail_in(err, ret, "cannot list its folder");
	for (size_t i = 0; !ret && i < listing.count; i++) {
		const char *name = listing.entries[i].name;

		/* Those of another save that was killed, or is under way, are no model yet. */
		if (old->save->txn->shard_tag && lt_shard_tag_in(whole, name))
			continue;
		if (lt_is_shard_name(whole, name, "") && !json_object_get(old->files, name))
			ret = add_shard(old, name, err);
	}
	lt_listing_destroy(&listing);
	return ret;
}

/*
 * With no lock, tagged shards that the old index does not name may be those of a save that is under
 * way. They are left until they are too old for that.
 */
static bool is_replaced(const char *whole, const char *name, const char *indexed)
{
	const char *tag = lt_shard_tag_in(whole, name), *old_tag = lt_shard_tag_in(whole, indexed);

	if (!lt_is_shard_name(whole, name, "") && !lt_is_shard_name(whole, name, LT_SUMS_ENDING))
		return false;
	return !tag || (old_tag && !strncmp(tag, old_tag, LT_SHARD_TAG_LEN)) ||
	       time(NULL) - lt_shard_tag_time(tag) > ABANDONED_AFTER_S;
}

static int note_replaced(struct old_shards *old, const char *indexed, struct lt_error *err)
{
	const char *whole = lt_path_name(old->save->txn->name);
	struct lt_checkpoint *c = &old->save->checkpoint;
	struct lt_listing listing;
	int ret = lt_list(&listing, old->opener, IN_FOLDER(old, ""), err);

	if (ret)
		return ret == -ENOENT ? 0 : lt_fail_in(err, ret, "cannot list its folder");
	for (const struct lt_listed *e = listing.entries;
	     !ret && e < listing.entries + listing.count; e++) {
		if (e->kind != LT_NAME_FILE)
			continue;
		c->had_file |= !strcmp(e->name, whole);
		if (is_replaced(whole, e->name, indexed))
			ret = lt_listing_add(&c->replaced, e->name, e->kind, err);
	}
	lt_listing_destroy(&listing);
	return ret;
}

static bool comes_from_one_shard(const struct old_shards *old)
{
	const struct lt_file *origin = old->save->opts.origin;
	const char *path = origin ? lt_file_part(origin, 0) : NULL;

	return path && json_object_get(old->files, lt_path_name(path)) &&
	       json_object_size(old->files) > 1;
}

/* A model may grow by any amount, as when an optimiser's state joins it, if none of it goes. */
static int compare(const struct old_shards *old, struct lt_error *err)
{
	const struct lt_save *s = old->save;
	size_t had = json_object_size(old->tensors), kept = 0;

	for (size_t i = 0; i < s->count; i++)
		kept += !!json_object_getn(old->tensors, s->tensors[i]->name.data,
					   s->tensors[i]->name.len);
	if (kept == had || (2 * kept > lt_max(had, s->count) && !comes_from_one_shard(old)))
		return 0;
	return lt_fail(
		err, -EEXIST,
		"it would delete shards that hold other tensors: they have %zu tensors, this save has %zu, and %zu names are in both; choose another name, or overwrite them (--force, overwrite=True, LT_SAVE_OVERWRITE)",
		had, s->count, kept);
}

/* Notes what shards are there, and refuses another model's. */
static int check_previous(struct lt_save *s, struct lt_error *err)
{
	const char *name = s->txn->name;
	struct lt_listings listings = { 0 };
	struct old_shards old = { .save = s,
				  .opener = { .ctx = s->opts.context, .unchecked = true },
				  .folder = lt_path_folder(name) };
	struct lt_name_info info;
	struct old_index index;
	int ret;

	ret = s->shards == 1 ?
		      lt_probe(&info, old.opener, LT_PATH("%s" LT_INDEX_ENDING, name), true) :
		      0;
	/* A bucket that may not be listed refuses a key that is not there. The file hides any
	 * index. */
	if (lt_is_absence(ret) || (ret == -EACCES && s->txn->shard_tag))
		return 0;
	if (!lt_utf8_valid(lt_cstr(lt_path_name(name))))
		return lt_fail(err, -EINVAL, "its name is not UTF-8, as a shard index needs");
	ret = read_index(&index, s->opts.context, name, err);
	s->checkpoint.old_slot = lt_shard_slot(index.first_shard);
	s->checkpoint.old_leads_to_file = index.leads_to_file;
	s->checkpoint.had_index = index.root || index.unreadable;
	old.opener.listings = &listings;
	if (!ret && s->txn->shard_tag)
		ret = note_replaced(&old, index.first_shard, err);
	if (ret || index.leads_to_file)
		goto out;
	old.tensors = json_object();
	old.files = json_object();
	ret = old.tensors && old.files ? add_indexed(&old, index.weight_map, err) :
					 lt_fail_nomem(err);
	/* Beside an index that names a slot lie only the shards that its save had replaced. */
	if (!ret && !s->checkpoint.old_slot)
		ret = add_unindexed(&old, err);
	if (!ret && !(s->opts.flags & LT_SAVE_OVERWRITE))
		ret = compare(&old, err);
out:
	lt_listings_destroy(&listings);
	json_decref(old.tensors);
	json_decref(old.files);
	json_decref(index.root);
	return ret;
}

/* An index names packed shards as they are once unpacked. */
static void print_index(FILE *out, const struct lt_save *s, const char *prefix)
{
	const char *whole = lt_path_name(s->txn->name);

	fprintf(out,
		"{\n  \"metadata\": {\n%s    \"total_size\": %" PRIu64
		"\n  },\n  \"weight_map\": {",
		prefix ? "" : "    \"" WHOLE_MARK "\": true,\n", s->bytes_total);
	for (size_t shard = 0; shard < s->shards; shard++) {
		const char *name = LT_TAGGED_SHARD_NAME(whole, s->txn->shard_tag, shard, s->shards);
		struct lt_str file =
			lt_path_unpacked(prefix ? LT_PATH("%s%s", prefix, name) : whole);

		for (size_t i = s->shard_starts[shard]; i < s->shard_starts[shard + 1]; i++) {
			fputs(i ? ",\n    " : "\n    ", out);
			lt_json_write_string(out, s->tensors[i]->name);
			fputs(": ", out);
			lt_json_write_string(out, file);
		}
	}
	fputs("\n  }\n}\n", out);
}

static int make_index(void *save, struct lt_text *text, const char *prefix, struct lt_error *err)
{
	int ret = lt_text_open(text, err);

	if (!ret)
		print_index(text->stream, save, prefix);
	return lt_text_close(text, ret, err);
}

int lt_save_as_checkpoint(struct lt_save *s, struct lt_error *err)
{
	s->checkpoint.shards = s->shards;
	s->checkpoint.make_index = make_index;
	s->checkpoint.check_cancelled = lt_save_check_cancelled;
	s->checkpoint.arg = s;
	s->txn->checkpoint = &s->checkpoint;
	return check_previous(s, err);
}
