/* SPDX-License-Identifier: MIT */
/* What the commands of tensor-inspect share. */
#ifndef TOOL_H
#define TOOL_H

#include <lazytensor/lazytensor.h>
#include <stdio.h>

enum { EXIT_REFUSED = 1, EXIT_USAGE = 2 };

struct args {
	const char *path;
	struct lt_device device;
	const char *device_name;
	enum lt_engine engine;
	bool json, verify, keep_cached;
};

/* An open file, with its members sorted into those that can be read and those that cannot. */
struct model {
	struct lt_context *context;
	struct lt_file *file;
	struct lt_tensor **tensors; /* an entry becomes NULL if reading it fails */
	size_t count;
	struct failure {
		char *name;
		size_t name_len;
		char *message;
	} * failures;
	size_t failure_count;
	uint64_t direct_bytes; /* that loads have read around the page cache */
};

/* A 64-bit XXH3 of a tensor's values, or why there is none. */
typedef void digest_fn(size_t index, uint64_t digest, const struct lt_error *failure, void *arg);

int cmd_ls(const struct args *args);
int cmd_hash(const struct args *args);
int cmd_load(const struct args *args);

/* model.c */
void model_open(struct model *model, const struct args *args);
/* Warns, and moves a tensor to the failures. */
void model_fail(struct model *model, size_t index, const struct lt_error *err);
void model_close(struct model *model);
/* Loads @count tensors from @first. The array has NULL for each that failed. */
struct lt_tensor **model_load(struct model *model, size_t first, size_t count,
			      const struct args *args);
void free_tensors(struct lt_tensor **tensors, size_t count);

/* digest.c. Calls @fn once for each tensor that is not NULL. */
void digest_tensors(const struct model *model, struct lt_tensor *const *tensors, size_t count,
		    const struct args *args, digest_fn *fn, void *arg);

/* listing.c. @digests may be NULL. */
void print_listing(const struct model *model, const struct args *args, const uint64_t *digests);

/* output.c */
_Noreturn void die(const struct lt_error *err);
void warn_about(const struct lt_error *err);
/* Exits if @pointer, fresh from an allocator, is NULL. */
void *must(void *pointer);
void *new_array(size_t count, size_t size);
/* From malloc(). */
char *escaped(struct lt_str text);
/* Such as "1.5 MiB". */
const char *human_size(char buf[16], uint64_t nbytes);
#define HUMAN(nbytes) human_size((char[16]){ 0 }, nbytes)
/* Writes and drops a jansson value. */
struct json_t;
void put_json(struct json_t *value);
struct json_t *failures_json(const struct model *model);

#endif
