/* SPDX-License-Identifier: MIT */
/* A survey of files that are each a sample: what they have in common, and which ones are odd. */
#ifndef SURVEY_H
#define SURVEY_H

#include "args.h"

/* One file's tensor of some kind. */
struct occurrence {
	size_t file;
	bool all_zeros;
};

/* The tensors that have one name, dtype and rank. */
struct kind {
	char *name; /* escaped */
	struct lt_tensor *first;
	size_t name_number; /* the same for all kinds of a name */
	struct occurrence *occurrences; /* in the order of the files */
	int64_t *shapes; /* one for each of those */
	size_t count;
	uint64_t nbytes;

	/* Over the finite values, if they are read. */
	uint64_t finite, nan, inf;
	double min, max, mean, squares;

	/* What judge_survey() finds. */
	bool odd; /* few files have it, so it is listed with those */
	int64_t *lowest, *highest; /* for each axis, but for odd shapes */
};

struct finding {
	size_t file, number;
	char *text; /* escaped */
};

struct survey {
	const struct args *args;
	bool reads_values;
	char **paths;
	bool *opened;
	size_t count, opened_count;
	struct kind *kinds;
	size_t kind_count, name_count;
	struct finding *findings;
	size_t finding_count;
	size_t failures, nonfinite; /* files or tensors that could not be read; that fail --check */
};

/* survey.c. Returns the exit status, or -1 if the path is neither a pattern nor such a folder. */
int survey_samples(const struct args *args, bool reads_values);
/* Takes over @text. */
void add_finding(struct survey *survey, size_t file, char *text);

/* judge.c. Adds findings on the files that are unlike the rest, and sorts all by file. */
void judge_survey(struct survey *survey);
/* Returns text such as "[3, 10..250]", for free(). */
char *ranges_text(const int64_t *lowest, const int64_t *highest, uint32_t rank);

/* report.c */
void print_survey(const struct survey *survey);

#endif
