/* SPDX-License-Identifier: MIT */
/* What the tests of saves and appends share. */
#ifndef SAVED_H
#define SAVED_H

#include "support.h"

/* The items and their count, from initialisers. */
#define ITEMS(...) \
	(struct lt_save_item[]){ __VA_ARGS__ }, ARRAY_SIZE(((struct lt_save_item[]){ __VA_ARGS__ }))
#define AS(key, t)                           \
	{                                    \
		.tensor = (t), .name = (key) \
	}
#define STR(literal)                         \
	{                                    \
		literal, sizeof(literal) - 1 \
	}

struct target {
	const char *path;
	uint64_t flags, shard_bytes;
	bool single; /* it holds one tensor */
	bool numpy; /* it has numpy's dtypes */
};

/* Every kind of output. The second half is the first, packed. */
extern const struct target targets[10];

/* Host tensors, which are kept. The elements of the second are U32, and count up from @first. */
struct lt_tensor *noisy(const struct lt_layout *layout, uint64_t seed);
struct lt_tensor *counting_tensor(const struct lt_layout *layout, uint32_t first);
/* A lazy tensor, which is kept. NULL names a file's only one. */
struct lt_tensor *stored(const char *path, const char *name);

void check_values(struct lt_tensor *tensor, const void *want, size_t size);
void check_stored_noise(const char *path, const char *name, size_t size, uint64_t seed);
void check_file(const char *path, const void *want, size_t size);
/* That @path is what was saved as @to: byte for byte or, as deflating can vary, value for value. */
void check_same_output(const char *path, const struct target *to);
/* Verifies a path, all of whose files must have such @checksums; NULL for none. */
void check_verified(const char *path, const char *checksums);
/* @names is all that is in the current folder, hidden or not, in order and with spaces between. */
void check_folder(const char *names);

#endif
