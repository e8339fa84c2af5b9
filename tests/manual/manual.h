/* SPDX-License-Identifier: MIT */
/* The manual's examples, each included between what it takes for granted and a check of its work.
 */
#ifndef MANUAL_H
#define MANUAL_H

#include "../support/fixtures.h"

/* Defines a test. Its body has a variable ret, and returns 0 or a negative errno value. */
#define EXAMPLE(name)                                                \
	static int run_##name(int ret);                              \
	START_TEST(name)                                             \
	{                                                            \
		OK(run_##name(0));                                   \
	}                                                            \
	END_TEST                                                     \
	__attribute__((constructor)) static void enlist_##name(void) \
	{                                                            \
		enlist(name);                                        \
	}                                                            \
	static int run_##name(int ret)

void enlist(const TTest *example);
void add_examples(TCase *tests);

/* A host matrix of F32 that counts from 0, and is kept. */
struct lt_tensor *matrix(int64_t rows, int64_t columns);
/* The same as the lazy tensor @name of a new file. */
struct lt_tensor *stored(const char *path, const char *name, int64_t rows, int64_t columns);
/* One element, on any device, such as "[1, 2]". */
double at(struct lt_tensor *t, const char *index);

/* Sends standard output and error to a file, until printed() returns what it has. */
void capture(void);
const char *printed(size_t *size);

#endif
