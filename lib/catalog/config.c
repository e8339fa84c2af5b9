// SPDX-License-Identifier: MIT
/* Reading a model's config.json, and the file that it names as its weights. */
#include <jansson.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/url.h"
#include "catalog/catalog.h"
#include "format/config.h"
#include "format/json.h"

#define KEY "transformers_weights"

/* Python writes NaN and Infinity, which are not JSON. No number matters here. */
static void zero_non_finite(char *text, size_t len)
{
	bool quoted = false;

	for (size_t i = 0; i < len; i++) {
		struct lt_str rest = { text + i, len - i };

		quoted ^= text[i] == '"';
		if (quoted) {
			i += text[i] == '\\';
		} else if (lt_str_starts(rest, "NaN") || lt_str_starts(rest, "Infinity")) {
			memset(text + i, ' ', strlen(text[i] == 'N' ? "NaN" : "Infinity"));
			text[i] = '0';
		}
	}
}

int lt_config_read(json_t **out, struct lt_opener opener, const char *path, const char *needle,
		   struct lt_error *err)
{
	struct lt_source *config;
	char *text = NULL;
	int ret;

	*out = NULL;
	opener.unchecked = true;
	ret = lt_source_open(&config, opener, path, err);
	if (ret)
		return ret == -ENOENT ? 0 : ret;
	ret = lt_json_read_text(&text, config, err);
	if (!ret && memmem(text, config->size, needle, strlen(needle))) {
		zero_non_finite(text, config->size);
		ret = lt_json_load(out, text, config->size, JSON_DECODE_INT_AS_REAL, err);
	}
	free(text);
	lt_source_unref(config);
	return ret ? lt_fail_in(err, ret, "%s", path) : 0;
}

/* In a URL, an escape could spell "..". */
static bool is_inside(const char *config, const char *name)
{
	return lt_name_stays_inside(name) && !(lt_url_is_http(config) && strpbrk(name, "%?#\\"));
}

int lt_config_weights(char **out, struct lt_opener opener, const char *path, struct lt_error *err)
{
	json_t *root, *value;
	const char *name;
	int ret = lt_config_read(&root, opener, path, "\"" KEY "\"", err);

	*out = NULL;
	if (ret)
		return ret;
	value = json_object_get(root, KEY);
	name = json_string_value(value);
	if (value && !json_is_null(value) && !(name && is_inside(path, name)))
		ret = lt_fail(err, -EBADMSG,
			      "%s: its " KEY
			      " names no file inside the folder; correct or remove it",
			      path);
	else if (name && !(*out = strdup(name)))
		ret = lt_fail_nomem_in(err, path);
	json_decref(root);
	return ret;
}

int lt_config_add(struct lt_table *table, struct lt_opener opener, const char *name,
		  struct lt_error *err)
{
	struct lt_source *config, *first = table->file_count ? table->files[0] : NULL;
	struct lt_str folder = lt_path_folder(first ? first->name : "");
	const char *beside = LT_PATH("%.*sconfig.json", (int)folder.len, folder.data);
	const char *path = table->config ? table->config : beside;
	int ret;

	if (!first || !lt_source_base(first)->facts.by_name)
		return lt_fail(err, -EINVAL,
			       "%s: only a model that is opened by a path has a config.json", name);
	if (table->bundles_config)
		return lt_fail(err, -ENOTSUP,
			       "%s: a config.json inside an archive is not read; unzip it first",
			       name);
	/* People edit it, so its checksums say nothing. */
	opener.unchecked = true;
	ret = lt_source_open(&config, opener, path, err);
	if (ret)
		return ret;
	ret = lt_config_parse(table, config, err);
	lt_source_unref(config);
	if (!ret)
		ret = lt_table_seal_meta(table, err);
	return ret ? lt_fail_in(err, ret, "%s", path) : 0;
}
