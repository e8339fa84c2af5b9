/* SPDX-License-Identifier: MIT */
/* Where a process's control groups are, and the numbers in their files. */
#ifndef LT_BASE_CGROUP_H
#define LT_BASE_CGROUP_H

#include <stdbool.h>
#include <stdio.h>

struct lt_cgroup {
	const char *folder;
	bool v1; /* of version 1 of the kernel's interface, and not 2 */
	bool top; /* any groups above it are not mounted here */
};

typedef double lt_cgroup_measure_fn(const struct lt_cgroup *group);

/*
 * The least that @measure gives for a process's group with @controller and for those above it, or
 * INFINITY. @groups and @mounts are the process's "cgroup" and "mountinfo" files.
 */
double lt_cgroup_least(FILE *groups, FILE *mounts, const char *controller,
		       lt_cgroup_measure_fn *measure);

/*
 * The sum of the numbers on lines that start with one of the space-separated @keys. With no @keys,
 * the file's first number, divided by any second. NAN if there is none, as for "max" and -1.
 */
double lt_cgroup_number(FILE *file, const char *keys);

#endif
