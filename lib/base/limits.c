// SPDX-License-Identifier: MIT
/*
 * How much memory and CPU time this process may use, by the machine and its control groups. What
 * is not limited or cannot be read is NAN, which fmin() and fmax() pass over.
 */
#include <lazytensor/context.h>
#include <limits.h>
#include <math.h>
#include <sched.h>
#include <unistd.h>

#include "base/cgroup.h"
#include "base/pages.h"

static FILE *open_in(const char *folder, const char *name)
{
	char path[PATH_MAX + NAME_MAX];

	snprintf(path, sizeof(path), "%s/%s", folder, name);
	return fopen(path, "re");
}

static double read_number(const char *folder, const char *name, const char *keys)
{
	FILE *file = open_in(folder, name);
	double number = file ? lt_cgroup_number(file, keys) : NAN;

	if (file)
		fclose(file);
	return number;
}

static double least_of_groups(const char *controller, lt_cgroup_measure_fn *measure)
{
	FILE *groups = open_in("/proc/self", "cgroup"),
	     *mounts = open_in("/proc/self", "mountinfo");
	double least =
		groups && mounts ? lt_cgroup_least(groups, mounts, controller, measure) : INFINITY;

	if (groups)
		fclose(groups);
	if (mounts)
		fclose(mounts);
	return least;
}

static double installed_memory(void)
{
	return (double)sysconf(_SC_PHYS_PAGES) * (double)lt_page_size();
}

/* Whether a group of version 1 is the machine's own, whose statistics can be slow to read. */
static bool is_root(const struct lt_cgroup *group)
{
	FILE *only_there = open_in(group->folder, "release_agent");

	if (only_there)
		fclose(only_there);
	return only_there;
}

static double memory_limit(const struct lt_cgroup *group)
{
	double limit;

	/* Past memory.high, the group's cache is reclaimed and its processes are slowed. */
	if (!group->v1)
		return fmin(read_number(group->folder, "memory.max", NULL),
			    read_number(group->folder, "memory.high", NULL));
	limit = read_number(group->folder, "memory.limit_in_bytes", NULL);
	if (!group->top || is_root(group))
		return limit;
	/* Version 1 also tells of the groups that a container cannot see. */
	return fmin(limit, read_number(group->folder, "memory.stat", "hierarchical_memory_limit"));
}

/* The two lists of file pages have neither what is locked nor what is in tmpfs. */
static double memory_left(const struct lt_cgroup *group)
{
	double limit = memory_limit(group), used, reclaimable;

	if (!(limit < installed_memory()))
		return NAN;
	used = read_number(group->folder, group->v1 ? "memory.usage_in_bytes" : "memory.current",
			   NULL);
	reclaimable = read_number(group->folder, "memory.stat",
				  group->v1 ? "total_active_file total_inactive_file" :
					      "active_file inactive_file slab_reclaimable");
	return fmax(limit - fmax(used - fmax(reclaimable, 0), 0), 0);
}

static double cpu_quota(const struct lt_cgroup *group)
{
	double quota = read_number(group->folder, group->v1 ? "cpu.cfs_quota_us" : "cpu.max", NULL);

	if (!group->v1 || isnan(quota))
		return quota;
	return quota / read_number(group->folder, "cpu.cfs_period_us", NULL);
}

uint64_t lt_memory_limit(void)
{
	return (uint64_t)fmin(installed_memory(), least_of_groups("memory", memory_limit));
}

uint64_t lt_memory_available(void)
{
	double machine = 1024 * read_number("/proc", "meminfo", "MemAvailable:");

	return (uint64_t)fmin(fmin(machine, installed_memory()),
			      least_of_groups("memory", memory_left));
}

double lt_cpu_quota(void)
{
	return least_of_groups("cpu", cpu_quota);
}

uint32_t lt_cpu_count(void)
{
	cpu_set_t cpus;

	/* The call fails only if the machine has more CPUs than the set can hold. */
	return sched_getaffinity(0, sizeof(cpus), &cpus) ? CPU_SETSIZE : CPU_COUNT(&cpus);
}
