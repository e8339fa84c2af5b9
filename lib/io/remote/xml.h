/* SPDX-License-Identifier: MIT */
/* As much XML as S3's replies need: elements with no attributes, found by name, and their text. */
#ifndef LT_IO_REMOTE_XML_H
#define LT_IO_REMOTE_XML_H

#include "base/text.h"

/* The content of the next <@name>, which *@xml then moves past. Its data is NULL if none is left.
 */
struct lt_str lt_xml_next(struct lt_str *xml, const char *name);

static inline struct lt_str lt_xml_find(struct lt_str xml, const char *name)
{
	return lt_xml_next(&xml, name);
}

/* Content with its references replaced, from malloc(). Fails with -EIO if it is not plain text. */
int lt_xml_text(char **out, struct lt_str content, struct lt_error *err);

#endif
