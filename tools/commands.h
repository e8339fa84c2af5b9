/* SPDX-License-Identifier: MIT */
/* The tables that describe the command line. Each ends with a row that has no name. */
#ifndef COMMANDS_H
#define COMMANDS_H

#include "args.h"

/* Each command has a bit, so that an option can list the commands that accept it. */
enum {
	CMD_LS = 1 << 0,
	CMD_SHOW = 1 << 1,
	CMD_STATS = 1 << 2,
	CMD_DIFF = 1 << 3,
	CMD_HASH = 1 << 4,
	CMD_CONVERT = 1 << 5,
	CMD_PACK = 1 << 6,
	CMD_UNPACK = 1 << 7,
	CMD_SUM = 1 << 8,
	CMD_VERIFY = 1 << 9,
	CMD_LOAD = 1 << 10,
	CMD_BATCHES = 1 << 11,
	CMD_CACHE = 1 << 12,
	CMD_DOCTOR = 1 << 13,
	CMD_MERGE = 1 << 14,
	CMD_ALL = ~0,
};

int cmd_ls(const struct args *args);
int cmd_hash(const struct args *args);
int cmd_load(const struct args *args);
int cmd_stats(const struct args *args);
int cmd_show(const struct args *args);
int cmd_batches(const struct args *args);
int cmd_convert(const struct args *args);
int cmd_merge(const struct args *args);
int cmd_diff(const struct args *args);
int cmd_sum(const struct args *args);
int cmd_verify(const struct args *args);
int cmd_pack(const struct args *args);
int cmd_unpack(const struct args *args);
int cmd_cache(const struct args *args);
int cmd_doctor(const struct args *args);

#define ANY_WORDS (1 << 30)
#define OPTIONS_MAX 64

/* These look at what a weight means, and so decode it unless told not to. */
#define BY_VALUES (CMD_SHOW | CMD_STATS | CMD_DIFF)

struct command {
	const char *name;
	int (*run)(const struct args *args); /* returns the exit status */
	int bit;
	int paths, extra_words; /* how many of each may follow the command's name */
	const char *words, *help, *examples;
};

struct cli_option {
	const char *name;
	const char *argument; /* what --help calls it; NULL for a switch, which sets a bool */
	void (*parse)(void *field, const char *argument);
	size_t offset; /* of its field in struct args */
	int commands; /* the CMD_* that accept it */
	const char *help;
};

extern const struct command commands[];
extern const struct cli_option options[];

/* Prints the help of one command, or of the whole tool if @command is NULL. */
void print_help(const struct command *command);

#endif
