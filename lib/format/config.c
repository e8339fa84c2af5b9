// SPDX-License-Identifier: MIT
/*
 * Each value of a config.json goes under the dotted name of the keys that lead to it. This is JSON
 * as Python writes it, with NaN, Infinity and integers of any size, which jansson refuses.
 */
#include "format/config.h"

#include <locale.h>
#include <stdlib.h>

#include "format/json.h"
#include "io/header.h"

#define ROOT "config"
/* The labels of 22,000 classes take 2 MiB. */
#define TEXT_MAX (16 * MiB)
/* Each name repeats the keys above it, so names can be far longer than the text. */
#define NAMES_MAX (64 * MiB)

struct parser {
	struct lt_json json; /* over a copy that the table owns, as strings are decoded in place */
	const char *original;
	struct lt_table *table;
	locale_t locale;
	uint64_t name_bytes;
};

static struct lt_meta real(double value)
{
	return (struct lt_meta){ LT_META_REAL, LT_F64, .real = value };
}

/* The text from @start is a valid number. */
static struct lt_meta number(const struct parser *p, const char *start)
{
	char *end;
	int64_t integer;

	errno = 0;
	integer = strtoll(start, &end, 10);
	if (end == p->json.at && !errno)
		return (struct lt_meta){ LT_META_INTEGER, LT_I64, .integer = integer };
	return real(strtod_l(start, NULL, p->locale));
}

static int parse_value(struct parser *p, struct lt_meta *out, unsigned int depth);

static int parse_array(struct parser *p, struct lt_meta *out, unsigned int depth)
{
	struct lt_meta *items = NULL, *kept;
	size_t count = 0;
	int ret;

	while ((ret = lt_json_more(&p->json, ']', count)) > 0) {
		struct lt_meta *grown = lt_grow(items, count, sizeof(*items));

		items = grown ? grown : items;
		ret = grown ? parse_value(p, &items[count++], depth + 1) :
			      lt_fail_nomem(p->json.err);
		if (ret)
			break;
	}
	*out = (struct lt_meta){ .type = LT_META_ARRAY, .array.count = count };
	if (!ret && count) {
		out->array.items = kept = lt_table_alloc(p->table, count * sizeof(*items));
		if (kept)
			memcpy(kept, items, count * sizeof(*items));
		else
			ret = lt_fail_nomem(p->json.err);
	}
	free(items);
	return ret;
}

/* An object that has no name, being an array's item, is kept as its text. */
static int parse_as_text(struct parser *p, struct lt_meta *out)
{
	struct lt_json *j = &p->json;
	const char *start = j->at;
	int ret = lt_json_skip_value(j);

	if (ret)
		return ret;
	*out = lt_meta_text(
		lt_table_text(p->table, (struct lt_str){ p->original + (start - j->start),
							 (size_t)(j->at - start) }));
	return out->text.data ? 0 : lt_fail_nomem(j->err);
}

static int parse_value(struct parser *p, struct lt_meta *out, unsigned int depth)
{
	struct lt_json *j = &p->json;
	char first = lt_json_peek(j);
	const char *start = j->at;
	int ret = lt_json_check_depth(j, depth);

	if (ret)
		return ret;
	if (lt_json_take(j, '['))
		return parse_array(p, out, depth);
	if (first == '{')
		return parse_as_text(p, out);
	if (first == '"') {
		*out = (struct lt_meta){ .type = LT_META_TEXT };
		return lt_json_string(j, &out->text);
	}
	ret = lt_json_skip_value(j);
	if (ret)
		return ret;
	if (first == 't' || first == 'f')
		*out = (struct lt_meta){ LT_META_BOOL, LT_BOOL, .integer = first == 't' };
	else
		*out = first == 'n' ? (struct lt_meta){ .type = LT_META_NULL } : number(p, start);
	return 0;
}

static int join_name(struct lt_str *out, struct parser *p, struct lt_str parent, struct lt_str key)
{
	size_t len = parent.len + 1 + key.len;
	char *name;

	p->name_bytes += len;
	if (p->name_bytes > NAMES_MAX)
		return lt_fail(p->json.err, -E2BIG,
			       "the dotted names of its values take more than the limit of %d MiB",
			       (int)(NAMES_MAX / MiB));
	name = lt_table_alloc(p->table, len + 1);
	if (!name)
		return lt_fail_nomem(p->json.err);
	memcpy(name, parent.data, parent.len);
	name[parent.len] = '.';
	memcpy(name + parent.len + 1, key.data, key.len + 1);
	*out = (struct lt_str){ name, len };
	return 0;
}

/* After its opening brace. */
static int parse_object(struct parser *p, struct lt_str parent, unsigned int depth)
{
	struct lt_json *j = &p->json;
	int ret = lt_json_check_depth(j, depth);

	for (size_t n = 0; !ret && (ret = lt_json_more(j, '}', n)) > 0; n++) {
		struct lt_str key = lt_cstr(""), name;
		struct lt_meta value;

		ret = lt_json_key(j, &key);
		if (ret || (ret = join_name(&name, p, parent, key)))
			break;
		if (lt_json_take(j, '{'))
			ret = parse_object(p, name, depth + 1);
		else if (!(ret = parse_value(p, &value, depth + 1)))
			ret = lt_table_add_meta(p->table, name, value, j->err);
	}
	return ret;
}

static int parse_text(struct parser *p, size_t size, struct lt_error *err)
{
	char *copy = lt_table_alloc(p->table, size + LT_JSON_PADDING);
	struct lt_json *j = &p->json;
	int ret;

	if (!copy)
		return lt_fail_nomem(err);
	memset(mempcpy(copy, p->original, size), 0, LT_JSON_PADDING);
	*j = (struct lt_json){ .start = copy, .at = copy, .err = err, .is_config = true };
	lt_json_take_exactly(j, "\xef\xbb\xbf");
	if (!lt_json_take(j, '{'))
		return lt_json_expected(j, "'{'");
	ret = parse_object(p, lt_cstr(ROOT), 0);
	if (!ret && (lt_json_peek(j) || j->at != copy + size))
		return lt_json_expected(j, "the end");
	return ret;
}

int lt_config_parse(struct lt_table *table, struct lt_source *config, struct lt_error *err)
{
	struct parser p = { .table = table };
	char *text;
	int ret = lt_header_admit(config, 0, config->size, TEXT_MAX, "the JSON text", err);

	if (ret || (ret = lt_json_read_text(&text, config, err)))
		return ret;
	p.original = text;
	/* The caller's locale may have a decimal comma. This one takes no memory. */
	p.locale = newlocale(LC_ALL_MASK, "C", NULL);
	ret = parse_text(&p, config->size, err);
	freelocale(p.locale);
	free(text);
	return ret;
}
