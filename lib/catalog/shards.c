// SPDX-License-Identifier: MIT
/* Joining shards. An index decides which files count, and which copy of a name. */
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "catalog/catalog.h"
#include "format/format.h"
#include "format/json.h"
#include "io/header.h"

/* Each name costs a copy of the file's header. */
#define ALIASES_MAX 16

struct shard {
	const char *name;
	struct lt_table table;
};

struct set {
	const char *label; /* the index or the folder */
	struct lt_str folder;
	struct lt_opener opener;
	const char *ending; /* that the files have after the names in the index */
	json_t *weight_map; /* tensor name to file name; NULL if there is no index */
	struct shard *shards; /* sorted by name */
	size_t count;
	json_t *opened; /* how often each file was, by device and inode */
};

static int by_name(const void *a, const void *b)
{
	return strverscmp(((const struct shard *)a)->name, ((const struct shard *)b)->name);
}

static struct shard *shard_named(const struct set *set, const json_t *name)
{
	struct shard key = { .name = json_string_value(name) };

	return bsearch(&key, set->shards, set->count, sizeof(key), by_name);
}

static int count_alias(const struct set *set, struct lt_source *source, struct lt_error *err)
{
	const struct lt_file_facts *facts = &lt_source_base(source)->facts;
	const char *key = LT_PATH("%ju %ju", (uintmax_t)facts->device, (uintmax_t)facts->inode);
	json_int_t times = json_integer_value(json_object_get(set->opened, key));

	if (times == ALIASES_MAX)
		return lt_fail(err, -E2BIG,
			       "%s: the shard %s goes by more names than the limit of %d",
			       set->label, source->name, ALIASES_MAX);
	return json_object_set_new(set->opened, key, json_integer(times + 1)) ? lt_fail_nomem(err) :
										0;
}

static int open_shard(const struct set *set, struct shard *shard, struct lt_error *err)
{
	char *path = lt_path_join(set->folder, LT_PATH("%s%s", shard->name, set->ending));
	struct lt_source *source;
	int ret = path ? lt_source_open(&source, set->opener, path, err) : lt_fail_nomem(err);

	free(path);
	if (ret == -ENOENT)
		return lt_fail(err, ret, "%s: the shard %s%s is missing", set->label, shard->name,
			       set->ending);
	if (ret)
		return ret;
	ret = count_alias(set, source, err);
	if (!ret)
		ret = lt_catalog_source(&shard->table, source, err);
	lt_source_unref(source);
	return ret;
}

/* Takes what the index gives to this shard, and what it does not mention. */
static int take_shard(struct lt_table *table, const struct set *set, struct shard *shard,
		      struct lt_error *err)
{
	struct lt_table *from = &shard->table;
	int ret = 0;

	lt_table_absorb(table, from);
	for (const struct lt_entry *e = from->entries; e < from->entries + from->count; e++) {
		json_t *owner = json_object_getn(set->weight_map, e->name.data, e->name.len);

		if (!owner || !strcmp(json_string_value(owner), shard->name))
			table->entries[table->count++] = *e;
	}
	for (size_t i = 0; i < from->file_count && !ret; i++)
		ret = lt_table_add_file(table, from->files[i], err);
	for (size_t i = 0; i < from->meta_count && !ret; i++)
		if (!lt_str_is(from->meta[i].key, "split.no") ||
		    from->format != lt_format_gguf.name)
			ret = lt_table_add_meta(table, from->meta[i].key, from->meta[i].value, err);
	return ret ? lt_fail_in(err, ret, "%s", set->label) : 0;
}

/* A name that its shard lacks is listed, as unreadable. */
static int add_absentees(struct lt_table *table, const struct set *set, struct lt_error *err)
{
	struct lt_error why;
	struct lt_str name;
	json_t *owner;

	json_object_keylen_foreach(set->weight_map, name.data, name.len, owner) {
		struct shard *shard = shard_named(set, owner);
		struct lt_entry *entry;
		int ret;

		if (lt_table_find(&shard->table, name))
			continue;
		entry = &table->entries[table->count++];
		*entry = (struct lt_entry){ .name = lt_table_text(table, name) };
		if (!entry->name.data)
			return lt_fail_nomem(err);
		lt_error_set(&why, -EBADMSG, "the index puts it in %s, which does not have it",
			     shard->name);
		ret = lt_table_spoil(table, entry, set->label, &why, err);
		if (ret)
			return ret;
	}
	return 0;
}

/* Gives the number of members that the shards have, or that the index says they have. */
static int open_shards(size_t *members, struct set *set, struct lt_error *err)
{
	struct lt_str name;
	json_t *owner;
	int ret = (set->opened = json_object()) ? 0 : lt_fail_nomem(err);

	*members = 0;
	qsort(set->shards, set->count, sizeof(*set->shards), by_name);
	for (size_t i = 0; i < set->count && !ret && *members <= LT_MEMBERS_MAX; i++) {
		ret = open_shard(set, &set->shards[i], err);
		if (!ret)
			ret = lt_split_check_part(&set->shards[i].table, &set->shards->table, i,
						  set->count, err);
		*members += set->shards[i].table.count;
	}
	json_decref(set->opened);
	if (ret)
		return ret;
	if (*members <= LT_MEMBERS_MAX)
		json_object_keylen_foreach(set->weight_map, name.data, name.len, owner)
			*members += !lt_table_find(&shard_named(set, owner)->table, name);
	ret = lt_members_check(*members, err);
	return ret ? lt_fail_in(err, ret, "%s", set->label) : 0;
}

static int join(struct lt_table *table, struct set *set, struct lt_error *err)
{
	static const struct lt_error ambiguous = {
		-EBADMSG, "several shards have it, and no index says which copy counts"
	};
	size_t most;
	int ret = open_shards(&most, set, err);

	if (!ret)
		ret = lt_table_reserve(table, most, err);
	for (size_t i = 0; i < set->count && !ret; i++)
		ret = take_shard(table, set, &set->shards[i], err);
	if (!ret)
		ret = add_absentees(table, set, err);
	if (!ret)
		ret = lt_table_seal(table, LT_DUPLICATES_MARK, err);
	for (size_t i = 0; i < table->count && !ret; i++)
		if (table->entries[i].ambiguous)
			ret = lt_table_spoil(table, &table->entries[i], set->label, &ambiguous,
					     err);

	table->format = set->count ? set->shards[0].table.format : lt_format_safetensors.name;
	if (!ret)
		ret = lt_split_check_whole(table, err);
	for (size_t i = 0; i < set->count; i++)
		lt_table_destroy(&set->shards[i].table);
	return ret;
}

int lt_catalog_shards(struct lt_table *table, struct lt_opener opener, const char *label,
		      struct lt_str folder, const char *const *names, size_t count,
		      struct lt_error *err)
{
	struct set set = {
		.label = label, .folder = folder, .opener = opener, .ending = "", .count = count
	};
	int ret;

	set.shards = calloc(count, sizeof(*set.shards));
	if (!set.shards)
		return lt_fail_nomem(err);
	for (size_t i = 0; i < count; i++)
		set.shards[i].name = names[i];
	ret = join(table, &set, err);
	free(set.shards);
	return ret;
}

bool lt_name_stays_inside(const char *name)
{
	if (!*name || *name == '/')
		return false;
	for (const char *part = name; *part; part += strspn(part, "/")) {
		size_t len = strcspn(part, "/");

		if (lt_str_is((struct lt_str){ part, len }, ".."))
			return false;
		part += len;
	}
	return true;
}

/* Collects the index's file names, as the keys of @files. */
static int list_files(json_t *files, json_t *weight_map, struct lt_error *err)
{
	const char *tensor;
	json_t *owner;

	json_object_foreach(weight_map, tensor, owner) {
		const char *name = json_string_value(owner);

		if (!name || strlen(name) != json_string_length(owner))
			return lt_fail(err, -EBADMSG, "weight_map has no file name for '%s'",
				       tensor);
		if (!lt_name_stays_inside(name))
			return lt_fail(err, -EBADMSG,
				       "the shard '%s' is not a file inside the index's folder",
				       name);
		if (!json_object_get(files, name) && json_object_set_new(files, name, json_null()))
			return lt_fail_nomem(err);
	}
	return 0;
}

/* Arrays and objects are kept as JSON text. Out of memory, its text is NULL. */
static struct lt_meta value_of(struct lt_table *table, const json_t *json)
{
	struct lt_str text;
	char *dump;

	if (json_is_null(json))
		return (struct lt_meta){ .type = LT_META_NULL };
	if (json_is_boolean(json))
		return (struct lt_meta){ LT_META_BOOL, LT_BOOL, .integer = json_is_true(json) };
	if (json_is_integer(json))
		return (struct lt_meta){ LT_META_INTEGER, LT_I64,
					 .integer = json_integer_value(json) };
	if (json_is_real(json))
		return (struct lt_meta){ LT_META_REAL, LT_F64, .real = json_real_value(json) };
	dump = json_is_string(json) ? NULL : json_dumps(json, JSON_COMPACT);
	text = dump ? lt_cstr(dump) :
		      (struct lt_str){ json_string_value(json), json_string_length(json) };
	if (text.data)
		text = lt_table_text(table, text);
	free(dump);
	return lt_meta_text(text);
}

static int add_metadata(struct lt_table *table, json_t *metadata, struct lt_error *err)
{
	const char *name;
	json_t *json;

	json_object_foreach(metadata, name, json) {
		struct lt_str key = lt_table_text(table, lt_cstr(name));
		struct lt_meta value = value_of(table, json);

		if (!key.data || (value.type == LT_META_TEXT && !value.text.data) ||
		    lt_table_add_meta(table, key, value, err))
			return lt_fail_nomem(err);
	}
	return 0;
}

static int read_index(json_t **out, struct lt_table *table, struct lt_source *index,
		      struct lt_error *err)
{
	size_t bom;
	char *text;
	int ret = lt_header_admit(index, 0, index->size, LT_HEADER_MAX, "the JSON text", err);

	if (ret)
		return ret;
	text = malloc(index->size);
	ret = text ? lt_source_read(index, text, index->size, 0, err) : lt_fail_nomem(err);
	if (!ret) {
		bom = lt_str_starts((struct lt_str){ text, index->size }, LT_BOM) ? strlen(LT_BOM) :
										    0;
		ret = lt_json_load(out, text + bom, index->size - bom,
				   JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, err);
		if (!ret && !json_is_object(json_object_get(*out, "weight_map")))
			ret = lt_fail(err, -ENOEXEC,
				      "JSON text with no weight_map, and so not a shard index");
		if (!ret && bom)
			ret = lt_table_remark(table, index, err,
					      "it starts with a byte-order mark");
		if (!ret && memmem(text, index->size, "\r\n", 2))
			ret = lt_table_remark(table, index, err, "its lines end in CRLF");
	}
	free(text);
	return ret;
}

int lt_catalog_index(struct lt_table *table, struct lt_source *index, struct lt_error *err)
{
	/* Shards lie beside the path as given: in a Hugging Face cache, its target is elsewhere. */
	bool packed = lt_str_ends(lt_cstr(index->name), LT_PACKED_ENDING LT_INDEX_ENDING);
	const char *name;
	struct set set = {
		.label = index->name,
		.folder = lt_path_folder(index->name),
		.opener = lt_opener_of(index),
		.ending = packed ? LT_PACKED_ENDING : "",
	};
	json_t *root = NULL, *files = json_object(), *unused;
	int ret = files ? read_index(&root, table, index, err) : lt_fail_nomem(err);

	set.weight_map = json_object_get(root, "weight_map");
	if (!ret)
		ret = lt_table_add_file(table, index, err);
	if (!ret)
		ret = list_files(files, set.weight_map, err);
	if (!ret)
		ret = add_metadata(table, json_object_get(root, "metadata"), err);
	if (!ret && !(set.shards = calloc(json_object_size(files) + 1, sizeof(*set.shards))))
		ret = lt_fail_nomem(err);

	if (ret) {
		ret = lt_fail_in(err, ret, "%s", index->name);
	} else {
		json_object_foreach(files, name, unused)
			set.shards[set.count++].name = name;
		ret = join(table, &set, err);
	}
	free(set.shards);
	json_decref(files);
	json_decref(root);
	return ret;
}
