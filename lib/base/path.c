// SPDX-License-Identifier: MIT
/* Splits, joins and matches paths as text. Nothing here touches the filesystem. */
#include "base/path.h"

#include <stdarg.h>
#include <stdio.h>

const char *lt_path_format(char *buf, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	vsnprintf(buf, PATH_MAX + 1, fmt, args);
	va_end(args);
	return buf;
}

const char *lt_path_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

struct lt_str lt_path_unpacked(const char *path)
{
	struct lt_str name = lt_cstr(path);

	if (lt_str_ends(name, LT_PACKED_ENDING) || lt_str_ends(name, LT_ZSTD_ENDING))
		name.len = (size_t)(strrchr(path, '.') - path);
	return name;
}

static bool matches_with(const char *pattern, const char *open, const char *close,
			 struct lt_str choice, const char *path, int flags)
{
	char chosen[128];

	snprintf(chosen, sizeof(chosen), "%.*s%.*s%s", (int)(open - 1 - pattern), pattern,
		 (int)choice.len, choice.data, close + 1);
	return lt_path_matches(chosen, path, flags);
}

/* Tries each choice of an innermost group in its place. */
bool lt_path_matches(const char *pattern, const char *path, int flags)
{
	const char *close = strchr(pattern, ')'), *open;

	if (!close)
		return !fnmatch(pattern, path, flags);
	open = memrchr(pattern, '(', (size_t)(close - pattern));
	for (const char *at = open; at < close;) {
		struct lt_str choice = { at + 1, strcspn(at + 1, "|)") };

		if (matches_with(pattern, open, close, choice, path, flags))
			return true;
		at += choice.len + 1;
	}
	return open[-1] == '?' && matches_with(pattern, open, close, lt_cstr(""), path, flags);
}

char *lt_path_join(struct lt_str folder, const char *name)
{
	const char *slash = folder.len && folder.data[folder.len - 1] != '/' ? "/" : "";
	char *path;

	if (asprintf(&path, "%.*s%s%s", (int)folder.len, folder.data, slash, name) < 0)
		return NULL;
	return path;
}
