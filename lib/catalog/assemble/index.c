// SPDX-License-Identifier: MIT
/* Shard indexes: JSON files whose weight_map says which file each tensor of a model is in. */
#include <jansson.h>
#include <math.h>

#include "catalog/assemble/assembler.h"
#include "catalog/shards.h"
#include "format/json.h"
#include "io/header.h"

/* A save in shards goes by the name that it would have had in one piece. */
static int open_by_whole_name(struct lt_source **out, struct lt_opener opener, const char *path,
			      bool absent, struct lt_error *err)
{
	const char *index = absent ? LT_PATH("%s" LT_INDEX_ENDING, path) : NULL;
	int ret;

	if (!index || !lt_name_may_exist(opener, index))
		return 0;
	ret = lt_source_open(out, opener, index, err);
	if (ret == -ENOENT)
		return 0;
	return ret ? ret : 1;
}

/* Once a folder has been packed, "x.ltz.index.json" stands for "x" and for "x.index.json". */
static int open_packed_index(struct lt_source **out, struct lt_opener opener, const char *path,
			     struct lt_error *err)
{
	size_t len = strlen(path) -
		     (lt_str_ends(lt_cstr(path), LT_INDEX_ENDING) ? strlen(LT_INDEX_ENDING) : 0);
	const char *packed = LT_PATH("%.*s" LT_PACKED_ENDING LT_INDEX_ENDING, (int)len, path);
	int ret;

	if (lt_name_may_exist(opener, packed)) {
		ret = lt_source_open(out, opener, packed, err);
		return ret ? ret : 1;
	}
	/*
	 * A save that changes between one piece and shards moves from one name to the other, and
	 * can do so between two probes. Asking for the first name again covers both directions.
	 */
	if (lt_name_exists(opener, path) ||
	    lt_name_exists(opener, LT_PATH("%s" LT_INDEX_ENDING, path)) ||
	    lt_name_exists(opener, path))
		return -EAGAIN;
	return 0;
}

/* Collects the index's file names, each once. @seen has them as its keys. */
static int list_files(struct lt_listing *names, json_t *seen, json_t *weight_map,
		      struct lt_error *err)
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
		if (json_object_get(seen, name))
			continue;
		if (json_object_set_new(seen, name, json_null()) ||
		    lt_listing_add(names, name, LT_NAME_FILE, err))
			return lt_fail_nomem(err);
	}
	return 0;
}

/*
 * Python writes these, which are not JSON. They are read as strings that no text begins as, and
 * which are spelled out again in an array or an object.
 */
static const struct {
	const char *word, *string;
	double value;
} non_finite[] = {
	{ "NaN", "\"\\u0000NaN\"", NAN },
	{ "Infinity", "\"\\u0000Infinity\"", INFINITY },
	{ "-Infinity", "\"\\u0000-Infinity\"", -INFINITY },
};

/* Puts the strings for the words, or with @back the reverse. Returns the length; @out may be NULL.
 */
static size_t swap_non_finite(char *out, struct lt_str text, bool back)
{
	bool quoted = false;
	size_t len = 0;

	while (text.len) {
		struct lt_str piece = { text.data,
					quoted && *text.data == '\\' && text.len > 1 ? 2 : 1 };
		size_t taken = piece.len;

		for (size_t i = 0; !quoted && i < ARRAY_SIZE(non_finite); i++) {
			const char *from = back ? non_finite[i].string : non_finite[i].word;

			if (!lt_str_starts(text, from))
				continue;
			piece = lt_cstr(back ? non_finite[i].word : non_finite[i].string);
			taken = strlen(from);
		}
		quoted ^= taken == 1 && *text.data == '"';
		if (out)
			memmove(out + len, piece.data, piece.len);
		len += piece.len;
		text = (struct lt_str){ text.data + taken, text.len - taken };
	}
	return len;
}

static int load_json(json_t **out, struct lt_str text, struct lt_error *err)
{
	const size_t flags = JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL;
	int ret = lt_json_load(out, text.data, text.len, flags, err);
	size_t len = ret == -EBADMSG ? swap_non_finite(NULL, text, false) : text.len;
	char *swapped;

	if (len == text.len || len > LT_HEADER_MAX)
		return ret;
	swapped = malloc(len);
	if (!swapped)
		return lt_fail_nomem(err);
	swap_non_finite(swapped, text, false);
	ret = lt_json_load(out, swapped, len, flags, err);
	free(swapped);
	return ret;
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
	for (size_t i = 0; json_string_length(json) && i < ARRAY_SIZE(non_finite); i++)
		if (!*json_string_value(json) &&
		    !strcmp(json_string_value(json) + 1, non_finite[i].word))
			return (struct lt_meta){ LT_META_REAL, LT_F64,
						 .real = non_finite[i].value };
	dump = json_is_string(json) ? NULL : json_dumps(json, JSON_COMPACT);
	if (dump)
		dump[swap_non_finite(dump, lt_cstr(dump), true)] = '\0';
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

/* @text is the whole of @index. */
static int parse_json(json_t **out, struct lt_table *table, struct lt_source *index,
		      const char *text, struct lt_error *err)
{
	size_t bom =
		lt_str_starts((struct lt_str){ text, index->size }, LT_BOM) ? strlen(LT_BOM) : 0;
	int ret = load_json(out, (struct lt_str){ text + bom, index->size - bom }, err);

	if (ret)
		return ret;
	if (!json_is_object(json_object_get(*out, "weight_map")))
		return lt_fail(err, -ENOEXEC,
			       "JSON text with no weight_map, and so not a shard index");
	if (bom)
		ret = lt_table_remark(table, index, err, "it starts with a byte-order mark");
	if (!ret && memmem(text, index->size, "\r\n", 2))
		ret = lt_table_remark(table, index, err, "its lines end in CRLF");
	return ret;
}

/* Puts the index and its metadata in the table, and its shards in @set. */
static int read_index(json_t **root, struct lt_shard_set *set, struct lt_table *table,
		      struct lt_source *index, struct lt_error *err)
{
	json_t *seen;
	char *text;
	int ret = lt_json_read_text(&text, index, err);

	if (ret)
		return ret;
	ret = parse_json(root, table, index, text, err);
	free(text);
	if (!ret)
		ret = lt_table_add_file(table, index, err);
	if (ret)
		return ret;
	set->owners = json_object_get(*root, "weight_map");
	seen = json_object();
	ret = seen ? list_files(&set->names, seen, set->owners, err) : lt_fail_nomem(err);
	json_decref(seen);
	return ret ? ret : add_metadata(table, json_object_get(*root, "metadata"), err);
}

static int parse_index(struct lt_table *table, struct lt_opener opener, struct lt_source *index,
		       struct lt_str head, struct lt_error *err)
{
	/* Shards lie beside the path as given: in a Hugging Face cache, its target is elsewhere. */
	struct lt_shard_set set = { .label = index->name, .folder = lt_path_folder(index->name) };
	json_t *root = NULL;
	int ret;

	if (!lt_format_is_json(head))
		return 0;
	if (lt_str_ends(lt_cstr(index->name), LT_PACKED_ENDING LT_INDEX_ENDING))
		set.ending = LT_PACKED_ENDING;
	ret = read_index(&root, &set, table, index, err);
	if (ret)
		ret = lt_fail_in(err, ret, "%s", index->name);
	else
		ret = lt_shards_join(table, opener, &set, err);
	lt_listing_destroy(&set.names);
	json_decref(root);
	return ret ? ret : 1;
}

const struct lt_assembler lt_assembler_index = {
	.open_before = open_by_whole_name,
	.open_after = open_packed_index,
	.parse = parse_index,
};
