// SPDX-License-Identifier: MIT
/* The machine's settings and limits, from /proc and /sys. */
#include "machine/machine.h"

#include <limits.h>
#include <math.h>
#include <mntent.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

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

/* A number, or the ratio of two as in cpu.max. Infinity for "max", or if there is none. */
static double read_limit(const char *path, const char *key)
{
	char *end = NULL, *text = read_setting(path, key);
	double value = text ? strtod(text, &end) : 0;

	if (end == text)
		value = INFINITY;
	else if (strtod(end, NULL) > 0)
		value /= strtod(end, NULL);
	free(text);
	return value;
}

/* The tightest of the process's control group and those above it. */
static double group_limit(const char *name)
{
	char *slash, *group = read_setting("/proc/self/cgroup", "0::");
	double least = INFINITY;

	while (group) {
		char *path = format("/sys/fs/cgroup%s/%s", group, name);

		least = fmin(least, read_limit(path, ""));
		free(path);
		slash = strrchr(group, '/');
		if (!slash)
			break;
		*slash = '\0';
	}
	free(group);
	return least;
}

uint64_t memory_available(void)
{
	double nbytes = fmin(1024 * read_limit("/proc/meminfo", "MemAvailable:"),
			     group_limit("memory.max"));

	return nbytes < 0x1p63 ? (uint64_t)nbytes : UINT64_MAX;
}

int usable_cpus(void)
{
	cpu_set_t set;

	return sched_getaffinity(0, sizeof(set), &set) ? 1 : CPU_COUNT(&set);
}

double cpu_quota(void)
{
	return group_limit("cpu.max");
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
