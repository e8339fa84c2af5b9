// SPDX-License-Identifier: MIT
/* The machine's settings and limits, from /proc and /sys. */
#include "machine/machine.h"

#include <limits.h>
#include <mntent.h>

#include "util.h"

char *read_setting(const char *path, const char *key)
{
	FILE *file = fopen(path, "re");
	char *line = NULL, *value = NULL;
	size_t size = 0;

	if (!file)
		return NULL;
	while (!value && getline(&line, &size, file) > 0)
		if (!strncmp(line, key, strlen(key)))
			value = must(
				strndup(line + strlen(key), strcspn(line + strlen(key), "\n")));
	free(line);
	fclose(file);
	return value;
}

bool find_mount(struct mount *out, const char *path)
{
	char real[PATH_MAX];
	FILE *table = realpath(path, real) ? setmntent("/proc/self/mounts", "re") : NULL;
	const struct mntent *m;
	size_t longest = 0;
	bool found = false;

	if (!table)
		return false;
	/* A later mount covers an earlier one. */
	while ((m = getmntent(table))) {
		size_t length = strcmp(m->mnt_dir, "/") ? strlen(m->mnt_dir) : 0;

		if (length < longest || strncmp(real, m->mnt_dir, length) != 0 ||
		    (real[length] && real[length] != '/'))
			continue;
		longest = length;
		found = true;
		lt_str_escape(out->type, sizeof(out->type), str_of(m->mnt_type));
		lt_str_escape(out->source, sizeof(out->source), str_of(m->mnt_fsname));
	}
	endmntent(table);
	return found;
}
