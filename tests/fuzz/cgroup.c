// SPDX-License-Identifier: MIT
/* The kernel's files on control groups. No folder that they name is opened. */
#include "base/cgroup.h"

#include <math.h>
#include <string.h>

#include "fuzz.h"

/* The length of the last folder, while the walk is on its way up one mount. */
static size_t below;
static double least;

static double measure(const struct lt_cgroup *group)
{
	size_t len = strlen(group->folder);

	MUST(!below || len < below);
	MUST(group->top || len < 3 || strcmp(group->folder + len - 3, "/..") != 0);
	below = group->top ? 0 : len;
	least = fmin(least, (double)len);
	return (double)len;
}

static FILE *file_of(struct bytes part)
{
	FILE *file = part.size ? fmemopen(part.data, part.size, "r") : fmemopen("\n", 1, "r");

	MUST(file);
	return file;
}

/* A process's cgroup file, its mountinfo, and a file of a group. */
void fuzz_cgroup(struct bytes input)
{
	FILE *groups = file_of(next_part(&input)), *mounts = file_of(next_part(&input));
	FILE *numbers = file_of(input);
	double number;

	least = INFINITY;
	number = lt_cgroup_least(groups, mounts, "cpu", measure);
	MUST(number == least && !below);
	for (int keyed = 0; keyed < 2; keyed++) {
		rewind(numbers);
		number = lt_cgroup_number(numbers, keyed ? "active_file inactive_file" : NULL);
		MUST(isnan(number) || (isfinite(number) && number >= 0));
	}
	fclose(numbers);
	fclose(mounts);
	fclose(groups);
}
