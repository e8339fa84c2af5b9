/* SPDX-License-Identifier: MIT */
/* The tables that describe the command line. Each ends with a row that has no name. */
#ifndef COMMAND_H
#define COMMAND_H

#include "tool.h"

#define ANY_WORDS (1 << 30)

struct command {
	const char *name;
	int (*run)(const struct args *args);
	const char *options; /* the letters of those that it takes */
	int paths, extra_words; /* how many of those may follow */
	const char *words, *help, *examples;
};

struct flag {
	char letter; /* only for the code: -h is the one short option */
	const char *name, *value, *help;
};

extern const struct command commands[];
extern const struct flag flags[];

/* Of them all, if @command is NULL. */
void print_help(const struct command *command);

#endif
