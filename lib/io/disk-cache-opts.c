// SPDX-License-Identifier: MIT
/* Which disk cache a context's options, or else the environment, ask for. */
#include <strings.h>

#include "base/error.h"
#include "base/path.h"
#include "io/cache-folder.h"
#include "io/disk-cache.h"

#define FOLDER_VARIABLE "LAZYTENSOR_CACHE_DIR"
#define SIZE_VARIABLE "LAZYTENSOR_CACHE_SIZE"
#define LIMIT_MIN (8 * LT_CACHE_BLOCK)

/* Returns 0 for text that is not such as "50GB", "1.5 TiB" or a number of bytes. */
static uint64_t parse_size(const char *text)
{
	static const char *const units[] = { "", "K", "M", "G", "T" };
	char *unit;
	double size = strtod(text, &unit), decimal = 1, binary = 1;

	unit += strspn(unit, " ");
	for (size_t i = 0; i < ARRAY_SIZE(units); i++, decimal *= 1000, binary *= 1024) {
		const char *rest = unit + !!i;
		double bytes;

		if (strncasecmp(unit, units[i], !!i) != 0)
			continue;
		bytes = size * (i && !strcasecmp(rest, "iB")	 ? binary :
				!*rest || !strcasecmp(rest, "B") ? decimal :
								   0);
		if (bytes >= 1 && bytes < 0x1p63)
			return (uint64_t)bytes;
	}
	return 0;
}

int lt_cache_folder_choose(struct lt_cache_folder *folder, const struct lt_context_opts *opts,
			   struct lt_error *err)
{
	const char *path = opts->disk_cache, *size = secure_getenv(SIZE_VARIABLE);
	uint64_t limit = opts->disk_cache_bytes;
	int ret;

	if (!path) {
		path = secure_getenv(FOLDER_VARIABLE);
		limit = size ? parse_size(size) : 0;
	}
	if (!path || !*path)
		return 0;
	if (limit < LIMIT_MIN)
		return lt_fail(err, -EINVAL,
			       "the disk cache %s needs a size of at least %" PRIu64 " MiB, in %s",
			       path, LIMIT_MIN / MiB,
			       opts->disk_cache ? "disk_cache_bytes" :
						  SIZE_VARIABLE ", such as 50GB");
	ret = lt_cache_folder_open(folder, path, limit, err);
	return ret ? ret : 1;
}

int lt_cached_adopt_opts(struct lt_context_opts *opts, struct lt_error *err)
{
	struct lt_cache_folder folder;
	int ret;

	if (!opts->disk_cache || !*opts->disk_cache) {
		opts->disk_cache = NULL;
		return opts->disk_cache_bytes ?
			       lt_fail(err, -EINVAL, "disk_cache_bytes needs a disk_cache") :
			       0;
	}
	ret = lt_cache_folder_choose(&folder, opts, err);
	opts->disk_cache = NULL;
	if (ret <= 0)
		return ret;
	folder.path[lt_path_folder(folder.path).len] = '\0';
	opts->disk_cache = folder.path;
	return 0;
}
