// SPDX-License-Identifier: MIT
/* The syntax of AWS's shared files, config and credentials. */
#include "io/remote/headers.h"
#include "io/remote/s3.h"

static struct lt_str after(struct lt_str text, size_t count)
{
	return (struct lt_str){ text.data + count, text.len - count };
}

/* @line starts with its bracket. */
static bool is_section(struct lt_str line, const char *kind, const char *name)
{
	const char *end = memchr(line.data, ']', line.len);
	struct lt_str title;

	if (!end)
		return false;
	title = lt_str_trim((struct lt_str){ line.data + 1, (size_t)(end - line.data) - 1 });
	if (kind) {
		struct lt_str rest;

		if (!lt_str_starts(title, kind))
			return false;
		rest = after(title, strlen(kind));
		title = lt_str_trim(rest);
		if (title.len == rest.len)
			return false;
	}
	if (title.len >= 2 && *title.data == '"' && title.data[title.len - 1] == '"')
		title = (struct lt_str){ title.data + 1, title.len - 2 };
	return lt_str_is(title, name);
}

struct lt_str lt_profile_find(struct lt_str text, const char *kind, const char *name,
			      const char *parent, const char *key)
{
	struct lt_str found = { 0 }, outer = { 0 };
	size_t outer_indent = 0;
	bool inside = false;

	if (lt_str_starts(text, "\xef\xbb\xbf"))
		text = after(text, 3);
	while (text.len) {
		struct lt_str whole = lt_str_take_line(&text), line = lt_str_trim(whole), word;
		size_t indent = (size_t)(line.data - whole.data);
		const char *equals = memchr(line.data, '=', line.len);
		bool nested = outer.data && indent > outer_indent;

		if (!line.len || *line.data == '#' || *line.data == ';')
			continue;
		if (*line.data == '[') {
			inside = is_section(line, kind, name);
			outer.data = NULL;
			if (inside && !key)
				return line;
		} else if (inside && equals) {
			word = lt_str_trim(
				(struct lt_str){ line.data, (size_t)(equals - line.data) });
			if (nested == !!parent && lt_str_is_nocase(word, key) &&
			    (!parent || lt_str_is_nocase(outer, parent)))
				found = lt_str_trim(after(line, (size_t)(equals + 1 - line.data)));
			if (!nested) {
				outer = word;
				outer_indent = indent;
			}
		}
	}
	return found;
}
