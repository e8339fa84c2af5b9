// SPDX-License-Identifier: MIT
/* How much memory and CPU time this process may use, by the machine and its control groups. */
#include <fnmatch.h>
#include <lazytensor/context.h>
#include <limits.h>
#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/pages.h"

/* Reads one limit from a group's @folder, in version 1 or 2 of the kernel's interface. */
typedef double read_limit_fn(const char *folder, bool v1);

/*
 * The number in a group's file, or the ratio of the two in cpu.max. No limit is written as "max"
 * or as -1, and gives infinity, as a missing file does.
 */
static double read_number(const char *folder, const char *name)
{
	char path[PATH_MAX], first[32], second[32] = "1";
	FILE *file;
	int count;

	snprintf(path, sizeof(path), "%s/%s", folder, name);
	file = fopen(path, "re");
	if (!file)
		return INFINITY;
	count = fscanf(file, "%31[0-9] %31[0-9]", first, second);
	fclose(file);
	return count > 0 ? strtod(first, NULL) / strtod(second, NULL) : INFINITY;
}

static double read_memory_limit(const char *folder, bool v1)
{
	return read_number(folder, v1 ? "memory.limit_in_bytes" : "memory.max");
}

static double read_cpu_quota(const char *folder, bool v1)
{
	double quota = read_number(folder, v1 ? "cpu.cfs_quota_us" : "cpu.max");

	return v1 && quota < INFINITY ? quota / read_number(folder, "cpu.cfs_period_us") : quota;
}

/*
 * The tightest limit of the process's group and of all above it. Going up also finds the limit in
 * a container, which has its own group mounted as the root, but is told the path on the host.
 */
static double group_limit(const char *controller, read_limit_fn *read_limit)
{
	FILE *groups = fopen("/proc/self/cgroup", "re");
	char line[PATH_MAX / 4], folder[PATH_MAX / 2], v1_pattern[32];
	double least = INFINITY;

	if (!groups)
		return least;
	/* A line is "0::PATH" in version 2, and "ID:CONTROLLER,...:PATH" in version 1. */
	snprintf(v1_pattern, sizeof(v1_pattern), "*[:,]%s[:,]*", controller);
	while (fgets(line, sizeof(line), groups)) {
		bool v1 = strncmp(line, "0::", 3) != 0;
		char *path = strchrnul(line, '/');

		if (v1 && fnmatch(v1_pattern, line, 0))
			continue;
		for (char *end = strchrnul(path, '\n'); end; end = strrchr(path, '/')) {
			*end = '\0';
			snprintf(folder, sizeof(folder), "/sys/fs/cgroup/%s%s",
				 v1 ? controller : ".", path);
			least = fmin(least, read_limit(folder, v1));
		}
	}
	fclose(groups);
	return least;
}

uint64_t lt_memory_limit(void)
{
	double installed = (double)sysconf(_SC_PHYS_PAGES) * (double)lt_page_size();

	return (uint64_t)fmin(installed, group_limit("memory", read_memory_limit));
}

double lt_cpu_quota(void)
{
	return group_limit("cpu", read_cpu_quota);
}

uint32_t lt_cpu_count(void)
{
	cpu_set_t cpus;

	/* The call fails only if the machine has more CPUs than the set can hold. */
	return sched_getaffinity(0, sizeof(cpus), &cpus) ? CPU_SETSIZE : CPU_COUNT(&cpus);
}
