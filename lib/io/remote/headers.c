// SPDX-License-Identifier: MIT
/* Parses the few headers that matter here, and escapes the parts of URLs. */
#include "io/remote/headers.h"

#include <strings.h>

#include "base/util.h"

#define UNRESERVED "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~"

static bool is_blank(char c)
{
	return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

struct lt_str lt_str_trim(struct lt_str text)
{
	for (; text.len && is_blank(*text.data); text.len--)
		text.data++;
	while (text.len && is_blank(text.data[text.len - 1]))
		text.len--;
	return text;
}

/* Takes what comes before the first @mark, and the mark; or all, if there is none. */
static struct lt_str take_until(struct lt_str *text, char mark)
{
	const char *end = text->len ? memchr(text->data, mark, text->len) : NULL;
	struct lt_str taken = { text->data, end ? (size_t)(end - text->data) : text->len };

	if (text->len)
		*text = (struct lt_str){ text->data + taken.len + !!end,
					 text->len - taken.len - !!end };
	return taken;
}

struct lt_str lt_str_take_line(struct lt_str *text)
{
	return take_until(text, '\n');
}

bool lt_str_is_nocase(struct lt_str text, const char *other)
{
	return text.len == strlen(other) && (!text.len || lt_str_ends(text, other));
}

bool lt_str_has_controls(struct lt_str text)
{
	for (size_t i = 0; i < text.len; i++)
		if ((unsigned char)text.data[i] < ' ' || text.data[i] == 0x7f)
			return true;
	return false;
}

struct lt_str lt_header_find(struct lt_str headers, const char *name)
{
	while (headers.len) {
		struct lt_str line = lt_str_take_line(&headers);

		if (lt_str_is_nocase(take_until(&line, ':'), name))
			return lt_str_trim(line);
	}
	return (struct lt_str){ 0 };
}

bool lt_header_number(uint64_t *out, struct lt_str text)
{
	*out = 0;
	for (size_t i = 0; i < text.len; i++)
		if (text.data[i] < '0' || text.data[i] > '9' || !lt_mul_fits(out, *out, 10) ||
		    !lt_add_fits(out, *out, (uint64_t)(text.data[i] - '0')))
			return false;
	return text.len;
}

struct lt_str lt_etag_bare(struct lt_str etag)
{
	size_t weak = lt_str_starts(etag, "W/") ? 2 : 0;

	if (etag.len >= weak + 2 && etag.data[weak] == '"' && etag.data[etag.len - 1] == '"')
		return (struct lt_str){ etag.data + weak + 1, etag.len - weak - 2 };
	return etag;
}

bool lt_header_range(struct lt_content_range *out, struct lt_str text)
{
	return lt_str_is_nocase(take_until(&text, ' '), "bytes") &&
	       lt_header_number(&out->from, take_until(&text, '-')) &&
	       lt_header_number(&out->to, take_until(&text, '/')) &&
	       lt_header_number(&out->size, text) && out->from < ++out->to && out->to <= out->size;
}

uint64_t lt_header_rate_limit(struct lt_str text)
{
	uint64_t seconds;

	while (text.len) {
		struct lt_str parameter = lt_str_trim(take_until(&text, ';'));

		if (lt_str_is(take_until(&parameter, '='), "t") &&
		    lt_header_number(&seconds, take_until(&parameter, ',')))
			return seconds;
	}
	return 0;
}

char *lt_url_encode(struct lt_str text, const char *kept)
{
	char *encoded = malloc(3 * text.len + 1), *to = encoded;

	if (!encoded)
		return NULL;
	for (size_t i = 0; i < text.len; i++) {
		char c = text.data[i];

		if (c && (strchr(UNRESERVED, c) || strchr(kept, c)))
			*to++ = c;
		else
			to += snprintf(to, 4, "%%%02X", (unsigned char)c);
	}
	*to = '\0';
	return encoded;
}

size_t lt_url_decode(char *text, bool plus)
{
	static const char hex[] = "0123456789abcdefABCDEF";
	char *to = text;

	for (const char *at = text; *at; at++) {
		if (*at == '%' && at[1] && at[2] && strchr(hex, at[1]) && strchr(hex, at[2])) {
			*to++ = (char)strtol((char[]){ at[1], at[2], 0 }, NULL, 16);
			at += 2;
		} else {
			*to++ = (char)(plus && *at == '+' ? ' ' : *at);
		}
	}
	*to = '\0';
	return (size_t)(to - text);
}
