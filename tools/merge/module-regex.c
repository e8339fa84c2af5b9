// SPDX-License-Identifier: MIT
/* Putting Python's regular expressions in POSIX's terms, where those mean the same. */
#include "merge/module-regex.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

/* Beyond these, and with counted repeats, compiling an expression can take any time. */
#define LENGTH_MAX 1000
#define GROUPS_MAX 8

#define BEFORE "^(.*[.])?("
#define AFTER ")$"

static bool is_plain(char c)
{
	return isalnum((unsigned char)c) || c == '_' || c == '-' || c == '.';
}

/* These three append to *@out, and return where the key goes on; or NULL to refuse it. */

static const char *put_escape(char **out, const char *at)
{
	if (at[1] == 'd' || at[1] == 'w')
		*out = stpcpy(*out, at[1] == 'd' ? "[0-9]" : "[[:alnum:]_]");
	else if (at[1] && strchr("._-", at[1]))
		*out += sprintf(*out, "[%c]", at[1]);
	else
		return NULL;
	return at + 2;
}

static const char *put_set(char **out, const char *at)
{
	const char *first = at + 1 + (at[1] == '^'), *end = first;

	while (is_plain(*end) || *end == '|' || *end == ',')
		end++;
	if (end == first || *end != ']')
		return NULL;
	*out = mempcpy(*out, at, (size_t)(end + 1 - at));
	return end + 1;
}

/* A lazy repeat matches the same names as a greedy one. */
static const char *put_repeat(char **out, const char *at)
{
	*(*out)++ = *at++;
	at += *at == '?';
	return *at && strchr("*+?", *at) ? NULL : at;
}

static bool translate(char *out, const char *at)
{
	size_t groups = 0, depth = 0;

	while (at && *at) {
		if (*at == '\\') {
			at = put_escape(&out, at);
		} else if (*at == '[') {
			at = put_set(&out, at);
		} else if (strchr("*+?", *at)) {
			at = put_repeat(&out, at);
		} else if (*at == '(') {
			*out++ = '(';
			at += strncmp(at, "(?:", 3) ? 1 : 3;
			depth++;
			if (++groups > GROUPS_MAX || *at == '?')
				return false;
		} else if (is_plain(*at) || strchr("^$|", *at) || (*at == ')' && depth--)) {
			*out++ = *at++;
		} else {
			return false;
		}
	}
	*out = '\0';
	return at;
}

bool module_key_is_plain(const char *key)
{
	while (is_plain(*key))
		key++;
	return !*key;
}

bool module_regex_compile(regex_t *out, const char *key)
{
	char posix[sizeof(BEFORE AFTER) + 6 * (size_t)LENGTH_MAX] = BEFORE;

	if (strlen(key) > LENGTH_MAX || !translate(posix + strlen(BEFORE), key))
		return false;
	memcpy(posix + strlen(posix), AFTER, sizeof(AFTER));
	return !regcomp(out, posix, REG_EXTENDED | REG_NOSUB);
}
