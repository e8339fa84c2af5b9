// SPDX-License-Identifier: MIT
/* UTF-8, and escaping for terminals. */
#include "base/text.h"

#include <stdio.h>
#include <strings.h>

#include "base/error.h"

#define ESCAPE_MAX sizeof("\\u0000")

bool lt_str_ends(struct lt_str s, const char *suffix)
{
	size_t len = strlen(suffix);

	return s.len >= len && !strncasecmp(s.data + s.len - len, suffix, len);
}

size_t lt_utf8_decode(const char *s, size_t len, uint32_t *rune)
{
	static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	uint8_t lead = (uint8_t)s[0];
	size_t n = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
	uint32_t r = lead & (0x7f >> n);

	*rune = lead;
	if (lead < 0x80)
		return 1;
	if (lead < 0xc0 || lead > 0xf4 || n > len)
		return 0;
	for (size_t i = 1; i < n; i++) {
		if ((s[i] & 0xc0) != 0x80)
			return 0;
		r = r << 6 | (s[i] & 0x3f);
	}
	if (r < least[n] || r > 0x10ffff || (r >= 0xd800 && r <= 0xdfff))
		return 0;
	*rune = r;
	return n;
}

size_t lt_utf8_encode(char *out, uint32_t rune)
{
	static const uint8_t lead[] = { 0, 0, 0xc0, 0xe0, 0xf0 };
	size_t n = rune < 0x80 ? 1 : rune < 0x800 ? 2 : rune < 0x10000 ? 3 : 4;

	for (size_t i = n - 1; i > 0; i--, rune >>= 6)
		out[i] = (char)(0x80 | (rune & 0x3f));
	out[0] = (char)(lead[n] | rune);
	return n;
}

bool lt_utf8_valid(struct lt_str s)
{
	uint32_t rune;

	for (size_t i = 0, n; i < s.len; i += n) {
		n = lt_utf8_decode(s.data + i, s.len - i, &rune);
		if (!n)
			return false;
	}
	return true;
}

/* C1 controls, line separators, and the marks that reorder the text around them. */
static bool moves_text(uint32_t r)
{
	return (r >= 0x80 && r <= 0x9f) || r == 0x61c || r == 0x200e || r == 0x200f ||
	       (r >= 0x2028 && r <= 0x202e) || (r >= 0x2066 && r <= 0x2069);
}

/* Moves the first character of @text to @out, escaped, and returns the length there. */
static size_t escape_one(char out[ESCAPE_MAX], struct lt_str *text)
{
	uint32_t rune;
	size_t len, used = lt_utf8_decode(text->data, text->len, &rune);

	if (!used || rune < 0x20 || rune == 0x7f) {
		len = (size_t)snprintf(out, ESCAPE_MAX, "\\x%02x", rune & 0xff);
		used = 1;
	} else if (moves_text(rune)) {
		len = (size_t)snprintf(out, ESCAPE_MAX, "\\u%04x", rune & 0xffff);
	} else {
		memcpy(out, text->data, used);
		len = used;
	}
	text->data += used;
	text->len -= used;
	return len;
}

size_t lt_str_escape(char *buf, size_t size, struct lt_str text)
{
	size_t total = 0, written = 0;
	char one[ESCAPE_MAX];

	while (text.len) {
		size_t len = escape_one(one, &text);

		if (size && total + len < size) {
			memcpy(buf + total, one, len);
			written += len;
		}
		total += len;
	}
	if (size)
		buf[written] = '\0';
	return total;
}

const char *lt_str_abridge(char *buf, size_t size, struct lt_str text)
{
	/* Escaping never shortens, so no more than @size bytes from either end can show. */
	struct lt_str start = { text.data, text.len < size ? text.len : size };
	char one[ESCAPE_MAX];
	size_t head, left;

	if (lt_str_escape(buf, size, start) < size)
		return buf;
	lt_str_escape(buf, size / 3, start);
	head = (size_t)(stpcpy(buf + strlen(buf), "...") - buf);
	text = (struct lt_str){ text.data + text.len - start.len, start.len };
	left = lt_str_escape(NULL, 0, text);
	while (head + left >= size)
		left -= escape_one(one, &text);
	lt_str_escape(buf + head, size - head, text);
	return buf;
}

int lt_text_open(struct lt_text *text, struct lt_error *err)
{
	text->stream = open_memstream(&text->data, &text->len);
	return text->stream ? 0 : lt_fail_nomem(err);
}

int lt_text_close(struct lt_text *text, int ret, struct lt_error *err)
{
	bool failed;

	if (!text->stream)
		return ret;
	failed = ferror(text->stream);
	failed |= fclose(text->stream) || !text->data;
	text->stream = NULL;
	return !ret && failed ? lt_fail_nomem(err) : ret;
}
