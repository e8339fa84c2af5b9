// SPDX-License-Identifier: MIT
/* The memory limit. */
#include "base/memory.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/pages.h"

/* The least that @group or one above it has in @file. Where there is no limit, that says "max". */
static uint64_t least_limit(const char *root, char *group, const char *file)
{
	uint64_t least = UINT64_MAX;

	for (char *cut = strchr(group, '\0'); cut; cut = strrchr(group, '/')) {
		char path[PATH_MAX], text[32];
		FILE *limit;

		*cut = '\0';
		snprintf(path, sizeof(path), "%s%s/%s", root, group, file);
		limit = fopen(path, "re");
		if (!limit)
			continue;
		if (fscanf(limit, "%31[0-9]", text) == 1)
			least = lt_min(least, strtoull(text, NULL, 10));
		fclose(limit);
	}
	return least;
}

uint64_t lt_memory_limit(void)
{
	uint64_t limit = (uint64_t)sysconf(_SC_PHYS_PAGES) * lt_page_size();
	FILE *groups = fopen("/proc/self/cgroup", "re");
	char line[PATH_MAX / 2], *group;

	while (groups && fgets(line, sizeof(line), groups)) {
		line[strcspn(line, "\n")] = '\0';
		if (!strncmp(line, "0::", 3))
			limit = lt_min(limit,
				       least_limit("/sys/fs/cgroup", line + 3, "memory.max"));
		else if ((group = strstr(line, ":memory:")))
			limit = lt_min(limit, least_limit("/sys/fs/cgroup/memory", group + 8,
							  "memory.limit_in_bytes"));
	}
	if (groups)
		fclose(groups);
	return limit;
}
