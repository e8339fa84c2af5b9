/* SPDX-License-Identifier: MIT */
/* What the fuzz targets share. */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include <lazytensor/lazytensor.h>

#define MUST(condition) ((condition) ? (void)0 : broken(__FILE__, __LINE__, #condition))

/* Cuts an input into parts, so that a mutation can change the length of one. As in seeds.py. */
#define SEPARATOR "\n~~\n"

/* A target may change these. */
struct bytes {
	char *data;
	size_t size;
};

struct target {
	const char *name;
	void (*run)(struct bytes input);
};

/* targets.c; the last has no name. */
extern const struct target targets[];

/* cache.c */
void fuzz_cache(struct bytes input);

/* cgroup.c */
void fuzz_cgroup(struct bytes input);

/* hub.c */
void fuzz_hub(struct bytes input);

/* patterns.c */
void fuzz_patterns(struct bytes input);

/* remote.c */
void fuzz_upload(struct bytes input);
void fuzz_listing(struct bytes input);
void fuzz_profile(struct bytes input);
void fuzz_headers(struct bytes input);
void fuzz_url(struct bytes input);

/* views.c */
void fuzz_views(struct bytes input);

/* driver.c */
extern struct lt_context *context;
extern struct lt_error err;

__attribute__((noreturn)) void broken(const char *file, int line, const char *condition);
/* Takes the next part from @input. After the last, the data of both is NULL. */
struct bytes next_part(struct bytes *input);
/* The path of a file in this process's own folder, until the next call. */
const char *path_of(const char *name);
/* Makes that file, or removes it if the data is NULL. */
void put_file(const char *name, struct bytes content);

/* examine.c */

/* Passes @ret on. A failure must blame the input, and be fit to print. */
int judged(int ret);
/* Opens a file, and reads what it has in every way. Returns whether all of that succeeded. */
bool examine_memory(struct bytes file);
bool examine_path(const char *name);
bool examine_path_with(const char *name, struct lt_file_opts opts);
/* Takes a few batches. @offsets may be NULL. */
void examine_batches(struct lt_tensor *rows, struct lt_tensor *offsets);

/* repair.c: each makes the checksums match, as far as they can be found. */
void repair_ltz(struct bytes file);
void repair_ltsum(struct bytes sums, struct bytes data);
void repair_zip(struct bytes file);
void repair_state(struct bytes state);
/* A ZIP archive of parts that are names and contents in turn. The caller frees its data. */
struct bytes zip_of(struct bytes parts);

#endif
