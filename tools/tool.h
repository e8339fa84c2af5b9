/* SPDX-License-Identifier: MIT */
/* What the commands of tensor-inspect share. */
#ifndef TOOL_H
#define TOOL_H

#include <lazytensor/lazytensor.h>
#include <signal.h>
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

struct size {
	size_t width, height;
};

struct patterns {
	const char **items;
	size_t count;
};

struct args {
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

/* An open file, with its members sorted into those that can be read and those that cannot. */
struct model {
	struct lt_context *context;
	struct lt_file *file;
	struct lt_tensor **tensors; /* an entry becomes NULL if reading it fails */
	size_t count;
	size_t tied_count; /* how many of those, at the end, are tied names */
	bool picks_ties; /* even without --only, which can always pick them; set before model_pick()
			  */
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

/* A tensor's NaNs, or its infinities. */
struct nonfinite {
	uint64_t count, first; /* in C order */
};

enum style { PLAIN, BOLD, ALERT, RED, GREEN, YELLOW };

struct column {
	const char *title;
	bool right;
	size_t drop_order; /* its turn, from 1, to be left out of a table that is too wide; 0 for
			    * never
			    */
	int width; /* 0 if it is empty or left out */
};

struct cell {
	const char *text; /* escaped, or NULL */
	enum style style;
	char buf[64];
};

struct table {
	struct column *columns;
	size_t column_count;
	size_t names; /* the column that is narrowed last, and whose title stands for all having one
		       */
	size_t row_count;
	void (*fill)(struct cell *cells, size_t row, void *arg);
	void *arg;
};

/* Receives the values from @position on. Returns whether to go on. */
typedef bool doubles_fn(const double *values, size_t count, uint64_t position, void *arg);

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
int cmd_cache(const struct args *args);
int cmd_doctor(const struct args *args);

/* cast.c */
bool is_real(enum lt_dtype dtype);
/* Whether its values cannot be had, but only its bytes. */
bool is_opaque(enum lt_dtype dtype);
bool is_quantised(const struct lt_tensor *t);
/* Of any dtype but BYTES. */
uint64_t dtype_bits(enum lt_dtype dtype);
enum lt_dtype widest_dtype(enum lt_dtype dtype);
/* Under a whole-file --as, which may be LT_DTYPE_NONE. */
uint64_t cast_nbytes(const struct lt_tensor *t, enum lt_dtype as);
int cast_check(const struct lt_tensor *t, const struct args *args, struct lt_error *err);

/* model.c */
/* With a new context, which the caller owns. */
struct lt_file_opts file_opts(const struct args *args);
/* Opens the file, and takes none of its members. */
void model_open_file(struct model *model, const struct args *args);
/* How many members of a file are stored. Its tied names follow those. */
size_t stored_count(const struct lt_file *file);
/* Takes the members that --only picks. Each pattern must match here, or in any @other file. */
void model_pick(struct model *model, const struct args *args, const struct lt_file *other);
/* Both of those. Members that --as cannot convert are failures. */
void model_open(struct model *model, const struct args *args);
/* Of the tensors that have not failed, as a whole-file --as would make them. */
uint64_t model_nbytes(const struct model *model, enum lt_dtype as);
size_t model_readable(const struct model *model);
/* "uring" or "threads". */
const char *engine_name(struct lt_context *context, const char **reason);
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
int format_values(struct lt_context *context, struct lt_tensor *t, const struct args *args,
		  value_fn *fn, void *arg, struct lt_error *err);

void *data_of(const struct lt_tensor *t);

int scan_doubles(struct lt_tensor *t, const struct args *args, doubles_fn *fn, void *arg,
		 struct lt_error *err);
/* Such as "3 NaN, first at [0, 5]". From malloc(). */
char *nonfinite_text(const struct lt_tensor *t, const struct nonfinite *found, const char *what);
/* The index of the first, or null. */
struct json_t *nonfinite_json(const struct lt_tensor *t, const struct nonfinite *found);

/* heat.c. Prints @heading and a heat map of @t, or what went into its PNG. */
int print_heat(struct lt_tensor *t, const struct args *args, const char *heading,
	       struct lt_error *err);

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
__attribute__((format(printf, 2, 3))) void set_cell(struct cell *cell, const char *text, ...);
void print_table(const struct table *table);

/* tree.c */
void print_tree(const struct row *rows, size_t count, const struct args *args);

/* rows.c */
/* The tensors that have not failed, with layer 2 before layer 10. */
struct row *rows_new(const struct model *model, size_t *count);
void rows_free(struct row *rows, size_t count);
/* From malloc(). */
char *shape_text(const struct lt_tensor *t);
/* @alarm follows, loudly. */
void print_summary(const struct model *model, const struct args *args, const char *alarm);
/* An object with the name, @dtype and the shape. */
struct json_t *tensor_json(const struct lt_tensor *t, enum lt_dtype dtype);

/* index.c */
/* What an index takes of one dimension. */
struct index_range {
	int64_t start, length, step;
};

/* Any columns of a quantised tensor, as F32, from the blocks that they lie in. */
int load_columns(struct lt_tensor **out, const struct lt_tensor *t, struct index_range range,
		 const struct args *args, struct lt_error *err);
/* A view; or, if that would split blocks, its values, loaded as F32. */
int index_quantised(struct lt_tensor **out, struct lt_tensor *t, const char *index,
		    const struct args *args, struct lt_error *err);

/* listing.c. @digests may be NULL. */
void print_listing(const struct model *model, const struct args *args, const uint64_t *digests);

/* terminal.c */
/* Whether it is one that takes escape sequences. */
bool is_terminal(int fd);
bool has_colour(void);
/* $COLUMNS or $LINES, or else the terminal's; 0 if there is neither. */
int columns_of(int fd);
int output_columns(void);
int output_lines(void);
int text_width(const char *text);
/* The last @width characters. */
const char *text_tail(const char *text, int width);
void print_styled(enum style style, const char *text);
/* Escaped, and without its start if the line would have no room for @beside characters more. */
void print_path(const char *path, int beside);
/* From column @indent, where the line is now, to the end of a line. */
void print_wrapped(const char *text, int indent);

/* progress.c. The line goes to standard error, if that is a terminal and the work takes long. */
void progress_begin(const char *verb, uint64_t total);
void progress_set(uint64_t done, uint64_t total);
void progress_add(uint64_t nbytes);
/* Also stops the library's call once the tool has been interrupted. */
lt_progress_fn progress_callback;
/* Makes way for other output, until the next update. */
void progress_clear(void);
void progress_end(void);
/* How long to wait, in milliseconds, between two updates. */
#define PROGRESS_MS 100
/* Ctrl-C and its like. */
void termination_signals(sigset_t *set);
void catch_signals(void);
/* From now on there is output to clean up: those signals are only noted, and delivered later. */
void defer_signals(void);
bool interrupted(void);
void deliver_signals(void);

/* output.c */
_Noreturn void die(const struct lt_error *err);
_Noreturn void die_out_of_memory(void);
void warn_about(const struct lt_error *err);
/* Prints a warning that names @path. */
__attribute__((format(printf, 2, 3))) void warn_at(const char *path, const char *text, ...);
/* Whether @name is such as "https://host/file", which only the library can make sense of. */
bool has_scheme(const char *name);
/* Fills in @err as the library would. @name may be NULL. Returns @code. */
__attribute__((format(printf, 5, 6))) int fail(struct lt_error *err, int code, const char *path,
					       const struct lt_str *name, const char *text, ...);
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
/* Such as "2.15 GB/s". */
const char *human_rate(char buf[16], double bytes_per_second);
#define RATE(rate) human_rate((char[16]){ 0 }, rate)
/* It is "0%" or "100%" only if that is exact. */
const char *percentage(char buf[16], uint64_t part, uint64_t whole);
#define PERCENT(part, whole) percentage((char[16]){ 0 }, part, whole)
const char *plural(uint64_t count);
/* From malloc(). */
__attribute__((format(printf, 1, 2))) char *format(const char *text, ...);
/* Null for what JSON has no number for. */
struct json_t *number_json(double value);
/* Escaped if it is not UTF-8. */
struct json_t *path_json(const char *path);
void set_json(struct json_t *object, const char *key, struct json_t *value);
/* Writes and drops a jansson value. */
void put_json(struct json_t *value);
void put_json_line(struct json_t *value);
struct json_t *failures_json(const struct model *model);

#endif
