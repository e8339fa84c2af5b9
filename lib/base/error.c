// SPDX-License-Identifier: MIT
/* Error messages. */
#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

const char *lt_strerror(int code)
{
	const char *text = strerrordesc_np(-code);

	return text ? text : "Unknown error";
}

void lt_error_set(struct lt_error *err, int code, const char *fmt, ...)
{
	/* The error may be that memory has run out, so only a long message asks for any. */
	char usual[2 * sizeof(err->message)] = "", *whole = NULL;
	va_list args;
	int len;

	if (!err)
		return;
	va_start(args, fmt);
	len = vsnprintf(usual, sizeof(usual), fmt, args);
	va_end(args);
	if (len >= (int)sizeof(usual) && (whole = malloc((size_t)len + 1))) {
		va_start(args, fmt);
		vsnprintf(whole, (size_t)len + 1, fmt, args);
		va_end(args);
	}
	if (!whole && (size_t)len >= sizeof(usual))
		len = (int)strnlen(usual, sizeof(usual));

	err->code = code;
	lt_str_abridge(err->message, sizeof(err->message),
		       (struct lt_str){ whole ? whole : usual, (size_t)len });
	free(whole);
}
