// SPDX-License-Identifier: MIT
/* No declaration is read, so a reply can define no entity, and its text is never longer than it. */
#include "io/remote/xml.h"

#include "base/error.h"
#include "base/util.h"

#define TAG_MAX 64
#define RUNE_MAX 0x10ffff

/* Moves *@xml past the first @tag, and returns where that starts; or NULL. */
static const char *take_tag(struct lt_str *xml, const char *slash, const char *name)
{
	char tag[TAG_MAX];
	size_t len = (size_t)snprintf(tag, sizeof(tag), "<%s%s>", slash, name);
	const char *at = xml->len ? memmem(xml->data, xml->len, tag, len) : NULL;

	if (at)
		*xml = (struct lt_str){ at + len, xml->len - (size_t)(at + len - xml->data) };
	return at;
}

struct lt_str lt_xml_next(struct lt_str *xml, const char *name)
{
	const char *start = take_tag(xml, "", name) ? xml->data : NULL;
	const char *end = start ? take_tag(xml, "/", name) : NULL;

	return end ? (struct lt_str){ start, (size_t)(end - start) } : (struct lt_str){ 0 };
}

/* The character that the reference at *@at stands for, or 0. Moves past it. */
static uint32_t take_reference(char **at)
{
	static const char *const names[] = { "&amp;", "&lt;", "&gt;", "&quot;", "&apos;" };
	unsigned long rune;
	bool hex;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (!strncmp(*at, names[i], strlen(names[i]))) {
			*at += strlen(names[i]);
			return (uint32_t) "&<>\"'"[i];
		}
	}
	if ((*at)[1] != '#')
		return 0;
	hex = (*at)[2] == 'x';
	rune = strtoul(*at + 2 + hex, at, hex ? 16 : 10);
	return *(*at)++ == ';' && rune <= RUNE_MAX ? (uint32_t)rune : 0;
}

int lt_xml_text(char **out, struct lt_str content, struct lt_error *err)
{
	char *text = strndup(content.data ? content.data : "", content.len), *to = text;
	bool plain;

	if (!text)
		return lt_fail_nomem(err);
	plain = strlen(text) == content.len && !strchr(text, '<');
	for (char *at = text; plain && *at;) {
		uint32_t rune;

		if (*at != '&')
			*to++ = *at++;
		else if ((plain = (rune = take_reference(&at))))
			to += lt_utf8_encode(to, rune);
	}
	if (!plain) {
		free(text);
		return lt_fail(err, -EIO, "the server's reply is not XML as S3 writes it");
	}
	*to = '\0';
	*out = text;
	return 0;
}
