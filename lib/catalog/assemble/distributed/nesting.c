// SPDX-License-Identifier: MIT
/*
 * The nested state that a distributed checkpoint was flattened from, as lt_file_nesting(3) has it.
 * It is built as a tree of JSON objects and arrays, whose leaves are the numbers of items.
 */
#include <jansson.h>

#include "catalog/assemble/distributed/distributed.h"
#include "format/write.h"

/* An empty dict in a list leaves no item, but only a gap. This bounds those in all. */
#define GAPS_MAX (1 << 20)

struct tree {
	json_t *root;
	size_t gaps;
};

/* Returns the child of @node at @key, which takes @fresh if there is none; or NULL. */
static json_t *descend(struct tree *tree, json_t *node, const struct lt_meta *key, json_t *fresh)
{
	bool is_text = key->type == LT_META_TEXT;
	size_t index = is_text ? 0 : (size_t)key->integer;
	json_t *child = is_text ? json_object_getn(node, key->text.data, key->text.len) :
				  json_array_get(node, index);

	if (child && !json_is_null(child)) {
		bool same = fresh && !json_is_integer(fresh) &&
			    json_typeof(child) == json_typeof(fresh);

		json_decref(fresh);
		return same ? child : NULL;
	}
	if (is_text)
		return json_object_setn_new_nocheck(node, key->text.data, key->text.len, fresh) ?
			       NULL :
			       fresh;
	while (json_array_size(node) <= index && !json_array_append_new(node, json_null()))
		if (json_array_size(node) <= index && ++tree->gaps > GAPS_MAX)
			break;
	return json_array_set_new(node, index, fresh) ? NULL : fresh;
}

/* False if the item's place is another's too, or if memory is short. */
static bool insert(struct tree *tree, const struct lt_dcp_item *item, size_t number, bool flat)
{
	struct lt_meta name = lt_meta_text(item->name);
	const struct lt_meta *path = item->path && !flat ? item->path : &name;
	uint32_t len = path == &name ? 1 : item->path_len;
	json_t *node = tree->root;

	for (uint32_t i = 0; node && i < len; i++)
		node = descend(tree, node, &path[i],
			       i + 1 == len			? json_integer((json_int_t)number) :
			       path[i + 1].type == LT_META_TEXT ? json_object() :
								  json_array());
	return node;
}

static json_t *build(const struct lt_dcp_leaf *leaves, size_t count, bool flat)
{
	struct tree tree = { .root = json_object() };

	for (size_t i = 0; i < count; i++) {
		if (!insert(&tree, leaves[i].item, i, flat)) {
			json_decref(tree.root);
			return NULL;
		}
	}
	return tree.root;
}

static void write_node(FILE *out, json_t *node, const struct lt_dcp_leaf *leaves)
{
	const char *comma = "";
	struct lt_str key;
	json_t *child;

	if (json_is_integer(node)) {
		const char *text = leaves[json_integer_value(node)].text;

		fputs(text ? text : "{\"tensor\":null}", out);
	} else if (json_is_array(node)) {
		fputc('[', out);
		for (size_t i = 0; i < json_array_size(node); i++, comma = ",") {
			fputs(comma, out);
			write_node(out, json_array_get(node, i), leaves);
		}
		fputc(']', out);
	} else if (json_is_object(node)) {
		fputs("{\"dict\":[", out);
		json_object_keylen_foreach(node, key.data, key.len, child) {
			fprintf(out, "%s[", comma);
			lt_json_write_string(out, key);
			fputc(',', out);
			write_node(out, child, leaves);
			fputc(']', out);
			comma = ",";
		}
		fputs("]}", out);
	} else {
		fputs("null", out);
	}
}

int lt_dcp_nesting(struct lt_table *table, const struct lt_dcp_leaf *leaves, size_t count,
		   struct lt_error *err)
{
	struct lt_text text = { 0 };
	json_t *root;
	int ret;

	errno = 0;
	root = build(leaves, count, false);
	/* Paths that contradict each other leave the items under their whole names. */
	if (!root && errno != ENOMEM)
		root = build(leaves, count, true);
	if (!root)
		return lt_fail_nomem(err);
	ret = lt_text_open(&text, err);
	if (!ret)
		write_node(text.stream, root, leaves);
	ret = lt_text_close(&text, ret, err);
	json_decref(root);
	table->kept_nesting = text.data;
	return ret;
}
