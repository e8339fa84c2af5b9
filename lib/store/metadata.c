// SPDX-License-Identifier: MIT
/* Metadata to save. docs/python.md has the format of a state. */
#include "store/metadata.h"

#include <lazytensor/meta.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/path.h"
#include "catalog/assemble/ties.h"
#include "format/write.h"

#define REPLACEMENT "\xef\xbf\xbd"

static struct lt_str text_of(const json_t *string)
{
	return (struct lt_str){ json_string_value(string), json_string_length(string) };
}

static bool has(const struct lt_metadata *m, struct lt_str key)
{
	return json_object_getn(m->texts, key.len ? key.data : "", key.len);
}

static int add(struct lt_metadata *m, struct lt_str key, struct lt_str value, struct lt_error *err)
{
	if (!lt_utf8_valid(key) || !lt_utf8_valid(value))
		return lt_fail(err, -EINVAL, "the metadata '%s' is not UTF-8", LT_SHOW(key));
	if (has(m, key))
		return lt_fail(err, -EINVAL, "two metadata are named '%s'", LT_SHOW(key));
	if (json_object_setn_new_nocheck(
		    m->texts, key.len ? key.data : "", key.len,
		    json_stringn_nocheck(value.len ? value.data : "", value.len)))
		return lt_fail_nomem(err);
	return 0;
}

static size_t mend_utf8(char *out, struct lt_str text)
{
	char *end = out;
	uint32_t rune;

	for (size_t len, at = 0; at < text.len; at += lt_max(len, 1)) {
		len = lt_utf8_decode(text.data + at, text.len - at, &rune);
		end = len ? mempcpy(end, text.data + at, len) : stpcpy(end, REPLACEMENT);
	}
	return (size_t)(end - out);
}

/* safetensors has only UTF-8 text. Other text is mended, and JSON stands for the rest. */
static int add_value(struct lt_metadata *m, struct lt_str key, const struct lt_meta *value,
		     struct lt_error *err)
{
	bool is_text = value->type == LT_META_TEXT;
	size_t len = is_text ? strlen(REPLACEMENT) * value->text.len : lt_meta_json(NULL, 0, value);
	char *text = malloc(len + 1);
	int ret;

	if (!text)
		return lt_fail_nomem(err);
	len = is_text ? mend_utf8(text, value->text) : lt_meta_json(text, len + 1, value);
	ret = add(m, key, (struct lt_str){ text, len }, err);
	free(text);
	return ret;
}

static bool describes_shards(const struct lt_file *file, struct lt_str key)
{
	const char *first = lt_file_part(file, 0);

	if (lt_str_is(key, "total_size"))
		return first && lt_str_ends(lt_path_unpacked(first), ".json");
	return lt_str_starts(key, "split.") && !strcmp(lt_file_format(file), "gguf");
}

static bool has_same_names(const struct lt_file *file, struct lt_tensor *const *tensors,
			   size_t count)
{
	size_t index, stored = 0;

	for (size_t i = 0; i < count; i++) {
		if (lt_file_find(&index, file, tensors[i]->name, NULL))
			return false;
		stored += lt_file_tied_to(file, index) == index;
	}
	/* Tied names, which a save may leave out, are listed after all the stored ones. */
	return stored == lt_file_count(file) || lt_file_tied_to(file, stored) != stored;
}

static int add_origin(struct lt_metadata *m, const struct lt_file *file,
		      struct lt_tensor *const *tensors, size_t count, struct lt_error *err)
{
	struct lt_meta value;
	struct lt_str key;
	int ret = 0;

	for (size_t i = 0; !ret && lt_file_metadata(file, i, &key, &value); i++) {
		/* A state names every tensor, so it is of use only with them all. */
		if (lt_str_is(key, LT_STATE_KEY) && !has_same_names(file, tensors, count))
			continue;
		if (!has(m, key) && !describes_shards(file, key))
			ret = add_value(m, key, &value, err);
	}
	return ret;
}

static int list_pairs(struct lt_metadata *m, struct lt_error *err)
{
	struct lt_str key;
	json_t *value;

	m->pairs = calloc(json_object_size(m->texts) + 1, sizeof(*m->pairs));
	if (!m->pairs)
		return lt_fail_nomem(err);
	json_object_keylen_foreach(m->texts, key.data, key.len, value)
		m->pairs[m->count++] = (struct lt_pair){ key, text_of(value) };
	return 0;
}

static int compare_keys(const void *a, const void *b)
{
	return lt_str_compare(((const struct lt_pair *)a)->key, ((const struct lt_pair *)b)->key);
}

static int add_tie(json_t *ties, struct lt_str name, struct lt_str stored)
{
	json_t *names = json_object_getn(ties, stored.data, stored.len);

	if (!names) {
		names = json_array();
		if (json_object_setn_new_nocheck(ties, stored.data, stored.len, names))
			return -ENOMEM;
	}
	return json_array_append_new(names, json_stringn_nocheck(name.data, name.len)) ? -ENOMEM :
											 0;
}

/* A state that cannot be read is copied to every shard as it is. */
static int read_state(struct lt_metadata *m, struct lt_pair *state, struct lt_error *err)
{
	struct lt_table ties = { 0 };
	int ret = lt_ties_parse(&ties, &m->nested, state->value, NULL);

	if (!ret) {
		m->state = state;
		m->ties = json_object();
		ret = m->ties ? 0 : -ENOMEM;
	}
	for (size_t i = 0; !ret && i < ties.meta_count; i++)
		ret = add_tie(m->ties, ties.meta[i].key, ties.meta[i].value.text);
	lt_table_destroy(&ties);
	return ret == -ENOMEM ? lt_fail_nomem(err) : 0;
}

int lt_metadata_init(struct lt_metadata *m, const struct lt_save_opts *opts,
		     struct lt_tensor *const *tensors, size_t count, size_t shards,
		     struct lt_error *err)
{
	int ret = 0;

	if (!opts->metadata_count && !opts->metadata && !opts->origin)
		return 0;
	if (opts->metadata_count && !opts->metadata)
		return lt_fail(err, -EINVAL, "there is a metadata_count, and no metadata");
	m->texts = json_object();
	if (!m->texts)
		return lt_fail_nomem(err);
	for (size_t i = 0; !ret && i < opts->metadata_count; i++)
		ret = add(m, opts->metadata[i].key, opts->metadata[i].value, err);
	if (!ret && opts->origin)
		ret = add_origin(m, opts->origin, tensors, count, err);
	/* accelerate refuses a file that has any metadata, unless that includes this. */
	if (!ret && json_object_size(m->texts) && !has(m, lt_cstr("format")) &&
	    !(opts->flags & LT_SAVE_VERBATIM))
		ret = add(m, lt_cstr("format"), lt_cstr("pt"), err);
	/* With no pairs at all, a verbatim save writes no empty object. */
	if (ret || !(json_object_size(m->texts) || opts->metadata))
		return ret;
	ret = list_pairs(m, err);
	if (!ret && opts->flags & LT_SAVE_VERBATIM)
		qsort(m->pairs, m->count, sizeof(*m->pairs), compare_keys);
	for (size_t i = 0; !ret && shards > 1 && i < m->count; i++)
		if (lt_str_is(m->pairs[i].key, LT_STATE_KEY))
			ret = read_state(m, &m->pairs[i], err);
	return ret;
}

static void write_part(FILE *out, const struct lt_metadata *m, struct lt_tensor *const *tensors,
		       size_t count)
{
	const char *comma = "";

	fprintf(out, "{\"version\":%d,\"ties\":{", m->nested ? 2 : 1);
	for (size_t i = 0; i < count; i++) {
		struct lt_str stored = tensors[i]->name;
		json_t *names = json_object_getn(m->ties, stored.data, stored.len);

		for (size_t k = 0; k < json_array_size(names); k++, comma = ",") {
			fputs(comma, out);
			lt_json_write_string(out, text_of(json_array_get(names, k)));
			fputc(':', out);
			lt_json_write_string(out, stored);
		}
	}
	fprintf(out, "},\"root\":%s}", m->nested ? "{\"part\":true}" : "null");
}

/* Readers take each key from the last shard that has it. The others get only their own ties. */
int lt_metadata_enter_shard(struct lt_metadata *m, struct lt_tensor *const *tensors, size_t count,
			    bool last, struct lt_error *err)
{
	struct lt_text part = { 0 };
	int ret;

	if (!m->state)
		return 0;
	if (last) {
		m->state->value = text_of(json_object_get(m->texts, LT_STATE_KEY));
		return 0;
	}
	ret = lt_text_open(&part, err);
	if (!ret)
		write_part(part.stream, m, tensors, count);
	ret = lt_text_close(&part, ret, err);
	free(m->part);
	m->part = part.data;
	m->state->value = (struct lt_str){ part.data, part.len };
	return ret;
}

void lt_metadata_destroy(struct lt_metadata *m)
{
	json_decref(m->texts);
	json_decref(m->ties);
	free(m->pairs);
	free(m->part);
}
