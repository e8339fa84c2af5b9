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
	va_list args;
	char *text;
	int len;

	if (!err)
		return;
	va_start(args, fmt);
	len = vasprintf(&text, fmt, args);
	va_end(args);

	err->code = code;
	if (len < 0) {
		snprintf(err->message, sizeof(err->message), "%s", lt_strerror(code));
		return;
	}
	lt_str_abridge(err->message, sizeof(err->message), (struct lt_str){ text, (size_t)len });
	free(text);
}
