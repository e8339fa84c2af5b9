/* SPDX-License-Identifier: MIT */
/* Text that comes from files, and so cannot be trusted. */
#ifndef LT_BASE_TEXT_H
#define LT_BASE_TEXT_H

#include <lazytensor/base.h>
#include <stdio.h>
#include <string.h>

static inline struct lt_str lt_cstr(const char *s)
{
	return (struct lt_str){ s, strlen(s) };
}

static inline bool lt_str_equal(struct lt_str a, struct lt_str b)
{
	return a.len == b.len && (!a.len || !memcmp(a.data, b.data, a.len));
}

/* By bytes, as for qsort(). */
static inline int lt_str_compare(struct lt_str a, struct lt_str b)
{
	int order = a.len && b.len ? memcmp(a.data, b.data, a.len < b.len ? a.len : b.len) : 0;

	return order ? order : (a.len > b.len) - (a.len < b.len);
}

static inline bool lt_str_is(struct lt_str s, const char *text)
{
	return lt_str_equal(s, lt_cstr(text));
}

static inline bool lt_str_starts(struct lt_str s, const char *prefix)
{
	size_t len = strlen(prefix);

	return s.len >= len && !memcmp(s.data, prefix, len);
}

/* Ignores ASCII letter case, as file names call for. */
bool lt_str_ends(struct lt_str s, const char *suffix);

/* The length of the UTF-8 sequence at @s, whose value goes to @rune; or 0 if it is invalid. */
size_t lt_utf8_decode(const char *s, size_t len, uint32_t *rune);
/* Writes up to four bytes, and returns how many. */
size_t lt_utf8_encode(char *out, uint32_t rune);
bool lt_utf8_valid(struct lt_str s);

/* As lt_str_escape(), but text that is too long loses its middle. Returns @buf. */
const char *lt_str_abridge(char *buf, size_t size, struct lt_str text);

/* A name as an argument for "%s". */
#define LT_SHOW(str) lt_str_abridge((char[200]){ 0 }, 200, str)

/* Text that is built with stdio. Start it zeroed. */
struct lt_text {
	FILE *stream;
	char *data;
	size_t len;
};

int lt_text_open(struct lt_text *text, struct lt_error *err);
/* If @ret is 0, text->data is then complete. Either way it is the caller's to free. */
int lt_text_close(struct lt_text *text, int ret, struct lt_error *err);

#endif
