// SPDX-License-Identifier: MIT
/* Making a saved state name the decoded weights, in place of the entries that stored them. */
#include "catalog/assemble/scaled/state.h"

#include <jansson.h>
#include <stdlib.h>

#include "catalog/assemble/ties.h"
#include "format/json.h"

static struct lt_str text_of(const json_t *string)
{
	return (struct lt_str){ json_string_value(string), json_string_length(string) };
}

/* A key is the end of its tensor's name, and changes as that does. */
static int rename_pair(json_t *pair, json_t *name, struct lt_str to)
{
	json_t *key = json_array_get(pair, 0);
	size_t from_len = json_string_length(name), key_len = json_string_length(key);

	if (key_len && key_len <= from_len && from_len - key_len < to.len &&
	    json_string_setn_nocheck(key, to.data + from_len - key_len,
				     to.len - (from_len - key_len)))
		return -ENOMEM;
	return json_string_setn_nocheck(name, to.data, to.len) ? -ENOMEM : 0;
}

/* Returns 1 if @node is a pair of a key and a tensor that has gone. */
static int amend(json_t *node, lt_rename_fn *new_name, void *arg)
{
	json_t *name = json_object_get(json_array_get(node, 1), "tensor"), *child;
	const char *key;
	int ret = 0;

	if (json_is_string(name) && json_is_string(json_array_get(node, 0))) {
		struct lt_str to = new_name(arg, text_of(name));

		if (!to.data)
			return 1;
		if (!lt_str_equal(to, text_of(name)))
			return rename_pair(node, name, to);
	}
	json_object_foreach(node, key, child)
		if (amend(child, new_name, arg) < 0)
			return -ENOMEM;
	/* From the back, so that a removal moves only what stays. */
	for (size_t i = json_array_size(node); !ret && i--;) {
		ret = amend(json_array_get(node, i), new_name, arg);
		if (ret > 0)
			ret = json_array_remove(node, i);
	}
	return ret;
}

/* A tie between names that have changed is no longer one: each has become an entry, or gone. */
static void remove_ties(json_t *ties, lt_rename_fn *new_name, void *arg)
{
	struct lt_str name;
	json_t *stored;
	void *next;

	json_object_keylen_foreach_safe(ties, next, name.data, name.len, stored)
		if (new_name(arg, name).data != name.data ||
		    new_name(arg, text_of(stored)).data != text_of(stored).data)
			json_object_deln(ties, name.data, name.len);
}

int lt_state_rename(struct lt_table *table, lt_rename_fn *new_name, void *arg, struct lt_error *err)
{
	struct lt_meta *state = (struct lt_meta *)lt_table_find_meta(table, lt_cstr(LT_STATE_KEY));
	struct lt_str copy = { 0 };
	char *text = NULL;
	json_t *root;
	int ret;

	if (!state || state->type != LT_META_TEXT)
		return 0;
	ret = lt_json_load(&root, state->text.data, state->text.len, JSON_ALLOW_NUL, err);
	if (ret)
		return lt_fail_in(err, ret, "its weights cannot be decoded within its saved state");
	remove_ties(json_object_get(root, "ties"), new_name, arg);
	if (!amend(json_object_get(root, "root"), new_name, arg))
		text = json_dumps(root, JSON_COMPACT | JSON_ENSURE_ASCII);
	if (text)
		copy = lt_table_text(table, lt_cstr(text));
	free(text);
	json_decref(root);
	if (!copy.data)
		return lt_fail_nomem(err);
	state->text = copy;
	return 0;
}
