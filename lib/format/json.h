/* SPDX-License-Identifier: MIT */
/* A single-pass JSON reader that decodes strings in place. It is the hot path of open. */
#ifndef LT_FORMAT_JSON_H
#define LT_FORMAT_JSON_H

#include "base/error.h"
#include "base/text.h"
#include "base/util.h"

/* This many NULs must follow the text, so that nothing needs a bounds check. */
#define LT_JSON_PADDING 32

struct lt_json {
	char *start, *at;
	struct lt_error *err;
	bool is_config; /* it is a file of its own, and may have Python's NaN and Infinity */
};

static inline int lt_json_expected(struct lt_json *j, const char *what)
{
	return lt_fail(j->err, -EBADMSG, "%sexpected %s at byte %td of its JSON",
		       j->is_config ? "" : "corrupt header: ", what, j->at - j->start);
}

int lt_json_string_slow(struct lt_json *j, struct lt_str *out);
/* Fails if an array or object at @depth, which counts from 0, is nested too deeply. */
int lt_json_check_depth(struct lt_json *j, unsigned int depth);
int lt_json_skip_value(struct lt_json *j);

/*
 * Adds the rest of an object of strings, whose brace has been taken, to @table as metadata. The
 * strings stay in the JSON text, so the table must own that.
 */
struct lt_table;
int lt_json_metadata(struct lt_json *j, struct lt_table *table);

/* Reads all of a JSON file into memory from malloc(), if it is within the limits on headers. */
struct lt_source;
int lt_json_read_text(char **out, struct lt_source *source, struct lt_error *err);

/* Parses a shard index or a config into a tree of bounded size. @flags are jansson's. */
struct json_t;
int lt_json_load(struct json_t **out, const char *text, size_t len, size_t flags,
		 struct lt_error *err);

static inline char lt_json_peek(struct lt_json *j)
{
	/* A header can be padded with thousands of spaces, and text has one at a time. */
	if (*j->at == ' ' && *++j->at == ' ')
		j->at += strspn(j->at, " ");
	while (*j->at <= ' ' &&
	       (*j->at == ' ' || *j->at == '\n' || *j->at == '\t' || *j->at == '\r'))
		j->at++;
	return *j->at;
}

static inline bool lt_json_take(struct lt_json *j, char c)
{
	if (*j->at != c && lt_json_peek(j) != c)
		return false;
	j->at++;
	return true;
}

/* Takes @text, of at most LT_JSON_PADDING bytes, if it comes next exactly as given. */
static inline bool lt_json_take_exactly(struct lt_json *j, const char *text)
{
	if (memcmp(j->at, text, strlen(text)) != 0)
		return false;
	j->at += strlen(text);
	return true;
}

/*
 * Steps through an array or object whose opening bracket has been taken: returns 1 before element
 * number @n, 0 after the closing bracket, or an error.
 */
static inline int lt_json_more(struct lt_json *j, char close, size_t n)
{
	if (n && lt_json_take(j, ','))
		return 1;
	if (lt_json_take(j, close))
		return 0;
	return n ? lt_json_expected(j, close == '}' ? "',' or '}'" : "',' or ']'") : 1;
}

/* The result is valid UTF-8, and has a NUL after it. */
static inline int lt_json_string(struct lt_json *j, struct lt_str *out)
{
	const uint64_t ones = 0x0101010101010101;
	uint64_t v, special;
	char *p;

	if (!lt_json_take(j, '"'))
		return lt_json_expected(j, "a string");
	/* Eight bytes at a time, to the first quote, backslash, control or non-ASCII byte. */
	for (p = j->at;; p += 8) {
		v = lt_le64(p);
		special = ((v ^ ones * '"') - ones) | ((v ^ ones * '\\') - ones) |
			  (v - ones * ' ') | v;
		special &= ones * 0x80;
		if (special)
			break;
	}
	p += __builtin_ctzll(special) / 8;
	if (*p != '"')
		return lt_json_string_slow(j, out);
	*p = '\0';
	*out = (struct lt_str){ j->at, (size_t)(p - j->at) };
	j->at = p + 1;
	return 0;
}

static inline int lt_json_key(struct lt_json *j, struct lt_str *out)
{
	int ret = lt_json_string(j, out);

	return ret || lt_json_take(j, ':') ? ret : lt_json_expected(j, "':'");
}

/* A whole number from 0 to INT64_MAX. */
static inline int lt_json_size(struct lt_json *j, int64_t *out)
{
	char first = lt_json_peek(j), *p = j->at;
	uint64_t n = 0;

	for (; (unsigned char)(*p - '0') < 10; p++)
		n = n * 10 + (uint64_t)(*p - '0');
	/* Nineteen digits cannot wrap. */
	if (p == j->at || p - j->at > (first == '0' ? 1 : 19) || n > INT64_MAX)
		return lt_json_expected(j, "a whole number below 2^63");
	j->at = p;
	*out = (int64_t)n;
	return 0;
}

#endif
