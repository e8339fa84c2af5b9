// SPDX-License-Identifier: MIT
/*
 * Making a checkpoint's nesting name the decoded weights. Its tensors' nodes come in the order of
 * the entries. The text is edited in place, as a JSON library would not take all of its integers.
 */
#include "catalog/assemble/scaled/nesting.h"

#define TENSOR_NODE "{\"tensor\":null"

int lt_nesting_note_renames(struct lt_table *table, lt_rename_fn *new_name, void *arg,
			    struct lt_error *err)
{
	table->renames = lt_table_alloc(table, table->count * sizeof(*table->renames));
	if (!table->renames)
		return lt_fail_nomem(err);
	table->rename_count = table->count;
	for (size_t i = 0; i < table->count; i++) {
		struct lt_str name = table->entries[i].name;

		table->renames[i] = (struct lt_rename){ name, new_name(arg, name) };
	}
	return 0;
}

/* From the opening quote to the closing one. */
static char *string_end(char *at)
{
	for (at++; *at != '"'; at++)
		at += *at == '\\';
	return at;
}

/* Blanks the item of a list from @start up to @end, and one comma beside it. */
static void remove_item(char *start, char *end)
{
	if (*end == ',') {
		end++;
	} else {
		while (start[-1] == ' ')
			start--;
		start -= start[-1] == ',';
	}
	memset(start, ' ', (size_t)(end - start));
}

/* A key is the end of its tensor's name. What decoding changes of that needs no escapes. */
static bool rename_key(char *open, char *close, struct lt_rename r)
{
	struct lt_str key = { open + 1, (size_t)(close - open - 1) };
	size_t same = 0, old;

	while (same < lt_min(r.from.len, r.to.len) && r.from.data[same] == r.to.data[same])
		same++;
	old = r.from.len - same;
	if (r.to.len > r.from.len || !lt_str_ends(key, r.from.data + same))
		return false;
	memset(close - old, ' ', old + 1);
	*(char *)mempcpy(close - old, r.to.data + same, r.to.len - same) = '"';
	return true;
}

/* @open and @close are the quotes of the last string before @node. */
static bool rename_node(char *node, char *open, char *close, struct lt_rename r)
{
	char *end = strchr(node, '}') + 1;

	if (r.to.data && lt_str_equal(r.from, r.to))
		return true;
	if (!open || open[-1] != '[' || close + strlen("\",") != node || *end != ']')
		return false;
	if (r.to.data)
		return rename_key(open, close, r);
	remove_item(open - 1, end + 1);
	return true;
}

bool lt_nesting_rename(char *text, const struct lt_table *table)
{
	char *open = NULL, *close = NULL;
	size_t count = 0;

	for (char *at = text; *at; at++) {
		if (*at == '"') {
			open = at;
			at = close = string_end(at);
		} else if (!strncmp(at, TENSOR_NODE, strlen(TENSOR_NODE))) {
			if (count == table->rename_count ||
			    !rename_node(at, open, close, table->renames[count++]))
				return false;
		}
	}
	return count == table->rename_count;
}
