/* SPDX-License-Identifier: MIT */
/* What the command line has asked for, and the parsers of its options. */
#ifndef ARGS_H
#define ARGS_H

#include <lazytensor/lazytensor.h>

/* Of a merge. Each takes 4 MiB or more to be read through. */
#define INPUTS_MAX 32

/* A file with no header. Its layout has no dtype unless --raw was given. */
struct raw {
	struct lt_layout layout;
	int64_t shape[64];
	uint64_t offset;
};

struct size {
	size_t width, height;
};

struct patterns {
	const char **items;
	size_t count;
};

struct weights {
	double items[INPUTS_MAX];
	size_t count;
};

struct crop {
	uint64_t sizes[64];
	size_t rank;
};

/* Each option has a field here, which its row in commands.c names. */
struct args {
	struct lt_context *context; /* for all the work, with the engine that was asked for */
	const char *path;
	const char
		*other; /* the second path; or for merge the last, which is not among the paths */
	char *const *paths; /* all of them, for a command that takes any number */
	size_t path_count;
	const char *name, *index; /* the words after the path, or NULL */
	struct patterns only, exclude, copy, mix;
	struct weights weights;
	const char *strip_prefix;
	enum lt_dtype as;
	struct lt_device device;
	const char *device_name;
	enum lt_engine engine;
	struct raw raw;
	uint64_t batch, window, steps, shard_size, hold, depth;
	const char *offsets; /* the name of a tensor beside the one that is batched */
	struct lt_arg end_token;
	uint64_t extras;
	struct crop crop;
	uint64_t crops, row_offset;
	bool stack, whole, jitter, pad_left;
	const char *png;
	struct size size;
	double atol, rtol;
	enum lt_order order;
	bool untie, config;
	bool json, saturate, verify, no_verify, no_checksums, deflate, force, keep_cached, all;
	bool decode, stored, flat, names, heat, tensors, prefetch, evict, pin, check, help, version;
};

/* Prints @problem and the escaped @word, and exits with EXIT_USAGE. */
_Noreturn void bad_usage(const char *problem, const char *word);

/* Each of these sets @field, of the type beside it, or exits. */
void parse_count(void *field, const char *word); /* uint64_t */
void parse_crop(void *field, const char *word); /* struct crop */
void parse_device(void *field, const char *word); /* const char * */
void parse_dtype(void *field, const char *word); /* enum lt_dtype */
void parse_engine(void *field, const char *word); /* enum lt_engine */
void parse_extras(void *field, const char *word); /* uint64_t, of LT_EXTRA_* */
void parse_order(void *field, const char *word); /* enum lt_order */
void parse_pattern(void *field, const char *word); /* struct patterns, which it adds to */
void parse_png_path(void *field, const char *word); /* const char * */
void parse_raw(void *field, const char *word); /* struct raw */
void parse_sides(void *field, const char *word); /* struct size */
void parse_size(void *field, const char *word); /* uint64_t */
void parse_text(void *field, const char *word); /* const char * */
void parse_token(void *field, const char *word); /* struct lt_arg */
void parse_tolerance(void *field, const char *word); /* double */
void parse_weights(void *field, const char *word); /* struct weights */

#endif
