/* SPDX-License-Identifier: MIT */
/* What the command line has asked for. */
#ifndef ARGS_H
#define ARGS_H

#include <lazytensor/lazytensor.h>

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

/* Each option has a field here, which its row in commands.c names. */
struct args {
	struct lt_context *context; /* for all the work, with the engine that was asked for */
	const char *path;
	const char *other; /* the second path */
	char *const *paths; /* all of them, for a command that takes any number */
	size_t path_count;
	const char *name, *index; /* the words after the path, or NULL */
	struct patterns only;
	enum lt_dtype as;
	struct lt_device device;
	const char *device_name;
	enum lt_engine engine;
	struct raw raw;
	uint64_t batch, window, steps, shard_size, hold, depth;
	const char *png;
	struct size size;
	double atol, rtol;
	enum lt_order order;
	bool json, saturate, verify, no_verify, no_checksums, deflate, force, keep_cached, all;
	bool flat, names, heat, tensors, prefetch, evict, pin, help, version;
};

#endif
