/* SPDX-License-Identifier: MIT */
/* The text of replies' headers, and of URLs' escapes. Nothing here trusts its input. */
#ifndef LT_IO_REMOTE_HEADERS_H
#define LT_IO_REMOTE_HEADERS_H

#include "base/text.h"

/* Without the spaces, tabs and line ends around it. */
struct lt_str lt_str_trim(struct lt_str text);
/* Takes the first line off *@text, and returns it without its "\n". */
struct lt_str lt_str_take_line(struct lt_str *text);
bool lt_str_is_nocase(struct lt_str text, const char *other);
/* Whether it has a control character, and so could end a header. */
bool lt_str_has_controls(struct lt_str text);

/* In lines of "Name: value". The data is NULL if there is no such name. */
struct lt_str lt_header_find(struct lt_str headers, const char *name);

/* False unless it is all digits, and at most INT64_MAX. */
bool lt_header_number(uint64_t *out, struct lt_str text);

/* Without its quotes, or the mark of a weak one. */
struct lt_str lt_etag_bare(struct lt_str etag);

struct lt_content_range {
	uint64_t from, to, size;
};

/* False unless it is "bytes FIRST-LAST/SIZE", with those in order. */
bool lt_header_range(struct lt_content_range *out, struct lt_str text);

/* The seconds that a RateLimit header says are left of its window, or 0. */
uint64_t lt_header_rate_limit(struct lt_str text);

/* Escapes all but letters, digits, "-._~" and the bytes of @kept. From malloc(), or NULL. */
char *lt_url_encode(struct lt_str text, const char *kept);
/* Undoes escapes in place, and with @plus, makes a space of "+". Returns the new length. */
size_t lt_url_decode(char *text, bool plus);

#endif
