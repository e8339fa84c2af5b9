// SPDX-License-Identifier: MIT
/* The file that a model's config.json names as its weights. */
#include <jansson.h>
#include <stdlib.h>

#include "base/error.h"
#include "catalog/catalog.h"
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

static int parse(char **out, char *text, size_t len, struct lt_error *err)
{
	json_t *root, *value;
	const char *name;
	int ret;

	/* Few have the key, and the others need not be valid for the weights to open. */
	if (!memmem(text, len, "\"" KEY "\"", strlen(KEY) + 2))
		return 0;
	zero_non_finite(text, len);
	ret = lt_json_load(&root, text, len, JSON_DECODE_INT_AS_REAL, err);
	if (ret)
		return ret;
	value = json_object_get(root, KEY);
	name = json_string_value(value);
	if (value && !json_is_null(value) && !(name && lt_name_stays_inside(name)))
		ret = lt_fail(err, -EBADMSG,
			      "its " KEY " names no file inside the folder; correct or remove it");
	else if (name && !(*out = strdup(name)))
		ret = lt_fail_nomem(err);
	json_decref(root);
	return ret;
}

int lt_config_weights(char **out, struct lt_opener opener, const char *path, struct lt_error *err)
{
	struct lt_source *config;
	char *text;
	int ret;

	*out = NULL;
	opener.unchecked = true;
	ret = lt_source_open(&config, opener, path, err);
	if (ret)
		return ret == -ENOENT ? 0 : ret;
	ret = lt_json_read_text(&text, config, err);
	if (!ret) {
		ret = parse(out, text, config->size, err);
		free(text);
	}
	lt_source_unref(config);
	return ret ? lt_fail_in(err, ret, "%s", path) : 0;
}
