/* SPDX-License-Identifier: MIT */
/* The findings of tensor-inspect doctor. */
#ifndef DOCTOR_H
#define DOCTOR_H

#include "machine/machine.h"
#include "model/model.h"

struct doctor {
	const struct args *args;
	struct json_t *report, *checks; /* the second is within the first */
};

/* Adds a line to the report: what was checked, and what was found. */
__attribute__((format(printf, 3, 4))) void add_check(struct doctor *d, const char *name,
						     const char *text, ...);
/* What to change about the last check. */
__attribute__((format(printf, 2, 3))) void add_advice(struct doctor *d, const char *text, ...);

/* doctor-remote.c. Rates are those that a load can hope for, or 0 where that is not known. */
void check_libcurl(struct doctor *d);
double check_url(struct doctor *d, const struct lt_file *file);
/* Follows the check that names @mount, which has @path. False if that is local. */
bool check_mount(struct doctor *d, double *rate, const struct mount *mount, const char *path);

/* Examines the model's storage, and times a load of it. False if that fails. */
bool examine_model(struct doctor *d, struct model *model);

#endif
