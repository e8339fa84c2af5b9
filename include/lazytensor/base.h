/* SPDX-License-Identifier: MIT */
/* Errors, text and the conventions that every call shares. */
#ifndef LAZYTENSOR_BASE_H
#define LAZYTENSOR_BASE_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A timeout, in milliseconds, that never expires. A timeout of 0 polls. */
#define LT_FOREVER (-1)

/**
 * Why a call failed. Calls return a negative errno value, and fill this in if they are given one.
 * The message names the file and the cause. It is one line of UTF-8 with no control characters.
 */
struct lt_error {
	int code;
	char message[1020];
};

/** UTF-8 text that may hold NUL bytes. Text from the library also has a NUL after its end. */
struct lt_str {
	const char *data;
	size_t len;
};

/** Called once, when the library no longer refers to memory that the caller lent it. */
typedef void lt_release_fn(void *arg);

/** The version of the library in use, such as "0.1.0". */
const char *lt_version(void);

/**
 * Write @p text in a form that is safe on a terminal: control characters, direction overrides and
 * invalid UTF-8 become backslash escapes. Truncates and returns as snprintf() does.
 */
size_t lt_str_escape(char *buf, size_t size, struct lt_str text);

/**
 * Write @p path in a form that is safe to show or store: a URL loses its password, query and
 * fragment, and any other path is unchanged. Truncates and returns as snprintf() does.
 */
size_t lt_path_redact(char *buf, size_t size, const char *path);

#ifdef __cplusplus
}
#endif

#endif
