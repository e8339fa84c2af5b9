/* SPDX-License-Identifier: MIT */
/* What the commands of tensor-inspect share. */
#ifndef TOOL_H
#define TOOL_H

#include <lazytensor/lazytensor.h>
#include <stdio.h>

#define ARRAY_SIZE(a) (sizeof(a) / sizeof((a)[0]))

struct json_t;

enum { EXIT_REFUSED = 1, EXIT_USAGE = 2 };

/* A file with no header. Its layout has no dtype unless --raw was given. */
struct raw {
	struct lt_layout layout;
	int64_t shape[64];
	uint64_t offset;
};

struct args {
	const char *path;
	const char *other; /* the second path */
	const char *name, *index; /* the words after the path, or NULL */
	const char **only; /* patterns */
	size_t only_count;
	enum lt_dtype as;
	struct lt_device device;
	const char *device_name;
	enum lt_engine engine;
	struct raw raw;
	uint64_t batch, window, steps, shard_size;
	double atol, rtol;
	enum lt_order order;
	bool json, verify, no_verify, no_checksums, deflate, force, keep_cached, all;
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

/* A line of a table, with its text escaped. */
struct row {
	const struct lt_tensor *tensor;
	size_t index; /* in the model */
	char *name, *shape;
};

/* Between two tensors. The relative one is to the second. */
struct difference {
	uint64_t changed; /* elements that are beyond the tolerances */
	double max_abs, max_rel;
};

/* Receives an element as text, which lasts until it returns. */
typedef void value_fn(const char *text, void *arg);

/* A 64-bit XXH3 of a tensor's values, or why there is none. */
typedef void digest_fn(size_t index, uint64_t digest, const struct lt_error *failure, void *arg);

int cmd_ls(const struct args *args);
int cmd_hash(const struct args *args);
int cmd_load(const struct args *args);
int cmd_stats(const struct args *args);
int cmd_show(const struct args *args);
int cmd_batches(const struct args *args);
int cmd_convert(const struct args *args);
int cmd_diff(const struct args *args);
int cmd_sum(const struct args *args);
int cmd_verify(const struct args *args);
int cmd_pack(const struct args *args);
int cmd_unpack(const struct args *args);

/* parse.c. Each exits on a bad value. */
_Noreturn void bad_usage(const char *problem, const char *word);
enum lt_engine parse_engine(const char *word);
enum lt_order parse_order(const char *word);
enum lt_dtype parse_dtype(const char *name);
uint64_t parse_count(const char *word);
uint64_t parse_size(const char *word);
double parse_tolerance(const char *word);
void parse_raw(struct raw *raw, const char *word);

/* cast.c */
bool is_real(enum lt_dtype dtype);
/* Whether its values cannot be had, but only its bytes. */
bool is_opaque(enum lt_dtype dtype);
bool is_quantised(const struct lt_tensor *t);
/* Of any dtype but BYTES. */
uint64_t dtype_bits(enum lt_dtype dtype);
/* What a tensor becomes under a whole-file --as, which may be LT_DTYPE_NONE. */
enum lt_dtype cast_dtype(const struct lt_tensor *t, enum lt_dtype as);
uint64_t cast_nbytes(const struct lt_tensor *t, enum lt_dtype as);
int cast_check(const struct lt_tensor *t, const struct args *args, struct lt_error *err);

/* model.c */
/* With a new context, which the caller owns. */
struct lt_file_opts file_opts(const struct args *args);
/* Opens the file, and takes none of its members. */
void model_open_file(struct model *model, const struct args *args);
/* Takes the members that --only picks. Each pattern must match here, or in any @other file. */
void model_pick(struct model *model, const struct args *args, const struct lt_file *other);
/* Both of those. Members that --as cannot convert are failures. */
void model_open(struct model *model, const struct args *args);
/* LT_LOAD_* and LT_SCAN_*, as the options ask. */
uint64_t load_flags(const struct args *args);
uint64_t scan_flags(const struct args *args);
/* Warns, and moves a tensor to the failures. */
void model_fail(struct model *model, size_t index, const struct lt_error *err);
void model_close(struct model *model);
/* Loads @count tensors from @first. The array has NULL for each that failed. */
struct lt_tensor **model_load(struct model *model, size_t first, size_t count,
			      const struct args *args);
/* Not lt_tensors_free(), which is for arrays that the library allocated. */
void free_tensors(struct lt_tensor **tensors, size_t count);

/* digest.c. Calls @fn once for each tensor that is not NULL, cast as --as asks. */
void digest_tensors(const struct model *model, struct lt_tensor *const *tensors, size_t count,
		    const struct args *args, digest_fn *fn, void *arg);

/* compare.c. Adds @count elements to @d. Both dtypes are real or both complex, in whole bytes. */
void compare_runs(struct difference *d, const char *a, enum lt_dtype a_dtype, const char *b,
		  enum lt_dtype b_dtype, uint64_t count, const struct args *args);

/* values.c. Calls @fn, unless it is NULL, for each element in C order, cast as --as asks. */
int each_value(struct lt_context *context, struct lt_tensor *t, const struct args *args,
	       value_fn *fn, void *arg, struct lt_error *err);

/* grid.c */
bool is_elided(const struct lt_tensor *t, const struct args *args);
/* Prints @heading and the values, as JSON or as aligned text, once they have been read. */
int print_grid(struct lt_context *context, struct lt_tensor *t, const struct args *args,
	       const char *heading, struct lt_error *err);

/* histogram.c */
enum { HISTOGRAM_CELLS = 10 };
/* Bars from the minimum to the maximum, in UTF-8. */
struct sparkline {
	char text[3 * HISTOGRAM_CELLS + 1];
};
struct sparkline histogram_text(const struct lt_stats *stats);
struct json_t *histogram_json(const struct lt_stats *stats);

/* table.c */
/* The tensors that have not failed, with layer 2 before layer 10. */
struct row *rows_new(const struct model *model, size_t *count);
void rows_free(struct row *rows, size_t count);
/* From malloc(). */
char *shape_text(const struct lt_tensor *t);
/* Makes a column wide enough for @text, within reason. */
void widen(int *column, const char *text);
void print_padded(const char *text, int column);
/* Leaves the line open. */
void print_summary(const struct model *model, const struct args *args);
/* An object with the name, @dtype and the shape. */
struct json_t *tensor_json(const struct lt_tensor *t, enum lt_dtype dtype);

/* index.c */
/* What an index takes of one dimension. */
struct cut {
	int64_t start, length, step;
};

/* Any columns of a quantised tensor, as F32, from the blocks that they lie in. */
int load_columns(struct lt_tensor **out, const struct lt_tensor *t, struct cut cut,
		 const struct args *args, struct lt_error *err);
/* A view; or, if that would split blocks, its values, loaded as F32. */
int index_quantised(struct lt_tensor **out, struct lt_tensor *t, const char *index,
		    const struct args *args, struct lt_error *err);

/* listing.c. @digests may be NULL. */
void print_listing(const struct model *model, const struct args *args, const uint64_t *digests);
/* From malloc(). */
char *meta_json(const struct lt_meta *value);

/* output.c */
_Noreturn void die(const struct lt_error *err);
void warn_about(const struct lt_error *err);
/* Fills in @err as the library would. @name may be NULL. Returns @code. */
__attribute__((format(printf, 5, 6))) int fail(struct lt_error *err, int code, const char *path,
					       const struct lt_str *name, const char *format, ...);
/* In seconds, from some fixed moment. */
double now(void);
/* Exits if @pointer, fresh from an allocator, is NULL. */
void *must(void *pointer);
void *new_array(size_t count, size_t size);
struct lt_str str_of(const char *text);
/* From malloc(). */
char *escaped(struct lt_str text);
/* Such as "1.5 MiB". */
const char *human_size(char buf[16], uint64_t nbytes);
#define HUMAN(nbytes) human_size((char[16]){ 0 }, nbytes)
/* $COLUMNS, or else the width of the terminal; 0 if there is neither. */
int output_columns(void);
/* Null for what JSON has no number for. */
struct json_t *number_json(double value);
/* Escaped if it is not UTF-8. */
struct json_t *path_json(const char *path);
void set_json(struct json_t *object, const char *key, struct json_t *value);
/* Writes and drops a jansson value. */
void put_json(struct json_t *value);
struct json_t *failures_json(const struct model *model);

#endif
