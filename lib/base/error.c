// SPDX-License-Identifier: MIT
/* Formats an error's message into its fixed buffer, escaped, and shortened if need be. */
#include "base/error.h"

#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/url.h"

const char *lt_strerror(int code)
{
	/* Not translated, as the rest of a message is not. The C locale is no allocation. */
	return strerror_l(-code, newlocale(LC_ALL_MASK, "C", NULL));
}

void lt_error_set(struct lt_error *err, int code, const char *fmt, ...)
{
	/* The error may be that memory has run out, so only a long message asks for any. */
	char small[2 * sizeof(err->message)] = "", *whole = NULL, *text;
	va_list args;
	int len;

	if (!err)
		return;
	va_start(args, fmt);
	len = vsnprintf(small, sizeof(small), fmt, args);
	va_end(args);
	if (len >= (int)sizeof(small) && (whole = malloc((size_t)len + 1))) {
		va_start(args, fmt);
		vsnprintf(whole, (size_t)len + 1, fmt, args);
		va_end(args);
	}
	if (!whole && (size_t)len >= sizeof(small))
		len = (int)strnlen(small, sizeof(small));

	text = whole ? whole : small;
	err->code = code;
	lt_str_abridge(err->message, sizeof(err->message),
		       (struct lt_str){ text, lt_url_scrub(text, (size_t)len) });
	free(whole);
}
