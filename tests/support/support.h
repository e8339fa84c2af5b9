/* SPDX-License-Identifier: MIT */
/* What the C tests share. Each test runs in a process and a scratch folder of its own. */
#ifndef SUPPORT_H
#define SUPPORT_H

#include <check.h>
#include <errno.h>
#include <lazytensor/lazytensor.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KiB ((size_t)1 << 10)
#define MiB ((size_t)1 << 20)
#define ARRAY_SIZE(a) (sizeof(a) / sizeof((a)[0]))

extern struct lt_error err;

/* Each test program defines this. It may call skip(). */
void add_tests(TCase *tests);
/* Exits with automake's status for a skipped test. */
_Noreturn void skip(const char *why);

#define OK(call) ck_assert_msg((call) == 0, "%s failed: %s", #call, err.message)
#define FAILS(call, code, text) check_failure(call, code, text, __FILE__, __LINE__)
void check_failure(int ret, int code, const char *text, const char *file, int line);

#define LAYOUT(type, ...)                                                       \
	(&(struct lt_layout){ .size = sizeof(struct lt_layout),                 \
			      .dtype = (type),                                  \
			      .rank = ARRAY_SIZE(((int64_t[]){ __VA_ARGS__ })), \
			      .shape = (int64_t[]){ __VA_ARGS__ } })
#define OPTS(type, ...) (&(struct type){ .size = sizeof(struct type), __VA_ARGS__ })

/* Reproducible bytes, in memory from malloc(). */
char *noise(size_t size, uint64_t seed);
void check_bytes(const void *got, const void *want, size_t size);
void check_noise(const void *got, size_t size, uint64_t seed);
void *data_of(const struct lt_tensor *tensor);

void write_file(const char *path, const void *data, size_t size);
char *read_file(const char *path, size_t *size);
void overwrite(const char *path, size_t offset, const void *data, size_t size);
void flip_bit(const char *path, size_t offset, unsigned int bit);
void check_same_files(const char *path, const char *other);
/* Drops a file from the page cache. */
void make_cold(const char *path);
/*
 * Keeps a file in the page cache until release_warm(). Some kernels reclaim idle pages with memory
 * to spare, but not those that a pipe refers to.
 */
void hold_warm(const char *path);
void release_warm(void);
/* By mincore(), with none of the library's code. */
size_t cached_bytes(const char *path, size_t size);
/* Whether this folder has direct I/O, and its files can leave memory. */
bool can_be_cold(void);
/* A field of /proc/self/status, such as "VmLck:", in bytes. */
size_t status_bytes(const char *field);
bool readable(int fd, int timeout_ms);
/*
 * From now on, a system call fails with @error in this process; if @third >= 0, only with that
 * argument.
 */
void forbid_syscall(int number, int third, int error);

/* Has the tensor dropped when the test ends, and returns it. */
struct lt_tensor *keep(struct lt_tensor *tensor);
/* Drops the tensors that have been kept so far. */
void drop_kept(void);
/* The tensor that a call makes, which must succeed. It is kept. */
#define MAKE(...) MAKE_NUMBERED(__COUNTER__, __VA_ARGS__)
#define MAKE_NUMBERED(number, ...) MAKE_AS(number, __VA_ARGS__)
#define MAKE_AS(number, call, ...)                                                                 \
	__extension__({                                                                            \
		struct lt_tensor *made##number;                                                    \
		ck_assert_msg(!call(&made##number, __VA_ARGS__, &err), #call ": %s", err.message); \
		keep(made##number);                                                                \
	})
/* The view that lt_tensor_index() makes, which must succeed. It is kept. */
struct lt_tensor *part(const struct lt_tensor *tensor, const char *text);

struct lt_tensor *open_tensor(const char *path, const char *name, struct lt_context *ctx);
/* An item for each of a file's tensors. */
struct lt_load_item *open_items(const char *path, size_t *count, struct lt_context *ctx);
void free_items(struct lt_load_item *items, size_t count);

/* writers.c: files written from their specifications, with none of the library's code. */

struct blob {
	char *data;
	size_t size;
};

/* @shape is Python, such as "(3, 4)". */
struct blob npy_blob(const char *descr, bool fortran, const char *shape, const void *data,
		     size_t size);
/* Writes the blob and frees it. */
void save(const char *path, struct blob blob);

/* U8 tensors "t0", "t1"..., where tensor i is noise(sizes[i], i). */
struct blob model_blob(const size_t *sizes, size_t count);
/* Loads such a model, and checks every byte on the host with the help of @fetch, if given. */
void check_model(const char *path, const struct lt_load_opts *opts, struct lt_progress *progress,
		 void (*fetch)(void *to, const struct lt_tensor *from));

/* @copies tensors "t0", "t1"... of @count elements, after a header that is @padding longer. */
struct blob typed_blob(enum lt_dtype dtype, size_t count, const void *data, size_t size,
		       size_t copies, int padding);

/* Sizes around every threshold of the planner. */
extern const size_t awkward_sizes[14];

enum { STORED = 0, DEFLATED = 8, ZSTD = 93 };

/* Members "m0.npy", "m1.npy"... It frees the blobs. */
struct blob zip_blob(struct blob *members, size_t count, int method);
struct blob named_zip_blob(struct blob *members, const char *const *names, size_t count,
			   int method);

/*
 * A matrix of @rows by @columns whose element number i, in C order, is i. Big-endian and Fortran.
 */
struct blob counting_npy(size_t rows, size_t columns);

/* dcp.c */

struct dcp_matrix {
	const char *name;
	enum lt_dtype dtype; /* F32 or I32 */
	size_t rows, columns;
	size_t row_cuts, column_cuts; /* into so many chunks, which go to the ranks in turn */
	const void *values;
};

/* Into a folder that is there, with the value "step", which is 7. */
void write_dcp(const char *folder, size_t ranks, const struct dcp_matrix *matrices, size_t count);
void check_counting(const void *got, size_t offset, size_t nbytes);

/* random-views.c */

/* Small whole numbers in no order, which every dtype holds exactly. */
unsigned int pattern_at(size_t place);
/* The first @count of them, in memory from malloc(). */
char *pattern(enum lt_dtype dtype, size_t count, size_t *size);
/* Loads or scans a random view of a random source, and checks every byte in and around it. */
void check_random_view(uint64_t seed, struct lt_context *ctx, bool gpu);
/* How many seeds to try: LT_TEST_SEEDS, or else @fallback. */
int seed_count(int fallback);

#endif
