// SPDX-License-Identifier: MIT
/* Paths. */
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

char *lt_path_join(struct lt_str folder, const char *name)
{
	const char *slash = folder.len && folder.data[folder.len - 1] != '/' ? "/" : "";
	char *path;

	if (asprintf(&path, "%.*s%s%s", (int)folder.len, folder.data, slash, name) < 0)
		return NULL;
	return path;
}
