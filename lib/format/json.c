// SPDX-License-Identifier: MIT
/* The JSON reader's slow paths: escapes and skipped values. Also jansson, with limits. */
#include "format/json.h"

#include <jansson.h>

#include <ctype.h>

#include "format/table.h"
#include "io/header.h"

#define NESTING_MAX 128
/* jansson takes some 200 bytes for the two of an empty object. A real index has three objects. */
#define CONTAINERS_MAX 100000
#define DIGITS "0123456789"

static bool accept_code_unit(struct lt_json *j, uint32_t *unit)
{
	if (!lt_json_take_exactly(j, "\\u"))
		return false;
	*unit = 0;
	for (int i = 0; i < 4; i++, j->at++) {
		if (!isxdigit((unsigned char)*j->at))
			return false;
		*unit = *unit << 4 | (uint32_t)((*j->at & 0xf) + (*j->at > '9' ? 9 : 0));
	}
	return true;
}

static bool accept_escape(struct lt_json *j, uint32_t *rune)
{
	static const char letters[] = "\"\\/bfnrt", values[] = "\"\\/\b\f\n\r\t";
	const char *letter = j->at[1] ? strchr(letters, j->at[1]) : NULL;
	uint32_t low;

	if (letter) {
		*rune = (uint8_t)values[letter - letters];
		j->at += 2;
		return true;
	}
	if (!accept_code_unit(j, rune))
		return false;
	if (*rune < 0xd800 || *rune > 0xdfff)
		return true;
	if (*rune > 0xdbff || !accept_code_unit(j, &low) || low < 0xdc00 || low > 0xdfff)
		return false;
	*rune = 0x10000 + ((*rune & 0x3ff) << 10 | (low & 0x3ff));
	return true;
}

/* After the opening quote. Decoded text is never longer than its source. */
int lt_json_string_slow(struct lt_json *j, struct lt_str *out)
{
	char *start = j->at, *end = start;

	while (*j->at != '"') {
		uint32_t rune;
		size_t len = lt_utf8_decode(j->at, 4, &rune);

		if (!len || rune < ' ')
			return lt_json_expected(j, "UTF-8 text or a closing quote");
		if (rune != '\\')
			j->at += len;
		else if (!accept_escape(j, &rune))
			return lt_json_expected(j, "a valid escape");
		end += lt_utf8_encode(end, rune);
	}
	j->at++;
	*end = '\0';
	*out = (struct lt_str){ start, (size_t)(end - start) };
	return 0;
}

static bool accept_digits(struct lt_json *j)
{
	size_t len = strspn(j->at, DIGITS);

	j->at += len;
	return len;
}

static bool accept_number(struct lt_json *j)
{
	if (j->is_config && lt_json_take_exactly(j, "NaN"))
		return true;
	lt_json_take_exactly(j, "-");
	if (j->is_config && lt_json_take_exactly(j, "Infinity"))
		return true;
	if (!accept_digits(j) || (lt_json_take_exactly(j, ".") && !accept_digits(j)))
		return false;
	if (*j->at != 'e' && *j->at != 'E')
		return true;
	j->at += j->at[1] == '+' || j->at[1] == '-' ? 2 : 1;
	return accept_digits(j);
}

int lt_json_check_depth(struct lt_json *j, unsigned int depth)
{
	if (depth >= NESTING_MAX)
		return lt_fail(j->err, -E2BIG, "%s JSON is nested more than %d deep",
			       j->is_config ? "its" : "the header's", NESTING_MAX);
	return 0;
}

static int skip(struct lt_json *j, unsigned int depth)
{
	char open = lt_json_peek(j);
	struct lt_str text;
	int ret;

	if (open == '"')
		return lt_json_string(j, &text);
	if (open != '{' && open != '[') {
		if (lt_json_take_exactly(j, "null") || lt_json_take_exactly(j, "true") ||
		    lt_json_take_exactly(j, "false") || accept_number(j))
			return 0;
		return lt_json_expected(j, "a value");
	}
	ret = lt_json_check_depth(j, depth);
	if (ret)
		return ret;

	j->at++;
	for (size_t n = 0; (ret = lt_json_more(j, open == '{' ? '}' : ']', n)) > 0; n++) {
		ret = open == '{' ? lt_json_key(j, &text) : 0;
		if (ret || (ret = skip(j, depth + 1)))
			break;
	}
	return ret;
}

int lt_json_skip_value(struct lt_json *j)
{
	return skip(j, 0);
}

int lt_json_metadata(struct lt_json *j, struct lt_table *table)
{
	struct lt_str key, value;
	int ret;

	for (size_t n = 0; (ret = lt_json_more(j, '}', n)) > 0; n++) {
		ret = lt_json_key(j, &key);
		if (!ret)
			ret = lt_json_string(j, &value);
		if (!ret)
			ret = lt_table_add_meta(table, key, lt_meta_text(value), j->err);
		if (ret)
			break;
	}
	return ret;
}

/* Bounds the tree that jansson would make. Whether it is JSON is left to that. */
static int check_size(const char *text, size_t len, struct lt_error *err)
{
	size_t containers = 0, commas = 0;
	bool quoted = false;
	long depth = 0;

	for (size_t i = 0; i < len; i++) {
		char c = text[i];

		quoted ^= c == '"';
		i += quoted && c == '\\';
		if (quoted)
			continue;
		commas += c == ',';
		depth -= c == ']' || c == '}';
		if (c != '[' && c != '{')
			continue;
		if (++depth > NESTING_MAX)
			return lt_fail(err, -E2BIG, "the index's JSON is nested more than %d deep",
				       NESTING_MAX);
		if (++containers > CONTAINERS_MAX)
			return lt_fail(err, -E2BIG,
				       "the index has more arrays and objects than the limit of %d",
				       CONTAINERS_MAX);
	}
	if (commas >= LT_MEMBERS_MAX)
		return lt_fail(err, -E2BIG, "the index has more values than the limit of %d",
			       LT_MEMBERS_MAX);
	return 0;
}

int lt_json_read_text(char **out, struct lt_source *source, struct lt_error *err)
{
	int ret = lt_header_admit(source, 0, source->size, LT_HEADER_MAX, "the JSON text", err);

	if (ret)
		return ret;
	*out = malloc(source->size + 1);
	if (!*out)
		return lt_fail_nomem(err);
	ret = lt_source_read(source, *out, source->size, 0, err);
	if (ret) {
		free(*out);
		*out = NULL;
	}
	return ret;
}

struct feed {
	const char *at, *end;
	bool out_of_memory;
};

/*
 * Short of memory, jansson blames the text or goes on without a character, and its next number
 * clears errno. So it gets one byte at a time, and none after an allocation has failed.
 */
static size_t next_byte(void *out, size_t room, void *arg)
{
	struct feed *feed = arg;

	feed->out_of_memory |= errno == ENOMEM;
	if (feed->out_of_memory || feed->at == feed->end)
		return 0;
	*(char *)out = *feed->at++;
	return 1;
}

int lt_json_load(json_t **out, const char *text, size_t len, size_t flags, struct lt_error *err)
{
	struct feed feed = { text, text + len, false };
	json_error_t why;
	int ret = check_size(text, len, err);

	if (ret)
		return ret;
	errno = 0;
	*out = json_load_callback(next_byte, &feed, flags, &why);
	if (feed.out_of_memory || errno == ENOMEM) {
		json_decref(*out);
		*out = NULL;
		return lt_fail_nomem(err);
	}
	if (!*out)
		return lt_fail(err, -EBADMSG, "invalid JSON at line %d, column %d: %s", why.line,
			       why.column, why.text);
	return 0;
}
