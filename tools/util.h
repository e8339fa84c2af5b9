/* SPDX-License-Identifier: MIT */
/* Errors, memory, strings and the clock. Running out of memory ends the process. */
#ifndef UTIL_H
#define UTIL_H

#include <lazytensor/lazytensor.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ARRAY_SIZE(a) (sizeof(a) / sizeof((a)[0]))

enum { EXIT_REFUSED = 1, EXIT_USAGE = 2 };

/* Fills in @err as the library would. @name, of a tensor, may be NULL. Returns @code. */
__attribute__((format(printf, 5, 6))) int fail(struct lt_error *err, int code, const char *path,
					       const struct lt_str *name, const char *text, ...);
/* These print a message to standard error. Those named die then exit with EXIT_REFUSED. */
void warn_about(const struct lt_error *err);
__attribute__((format(printf, 2, 3))) void warn_at(const char *path, const char *text, ...);
_Noreturn void die(const struct lt_error *err);
__attribute__((format(printf, 3, 4))) _Noreturn void
die_at(const char *path, const struct lt_str *name, const char *text, ...);
_Noreturn void die_out_of_memory(void);
/* Dies with @err if @ret, which a call has just returned, is negative. */
void check(int ret, const struct lt_error *err);

/* Returns @pointer, which an allocator has just given, or exits if it is NULL. */
void *must(void *pointer);
/* Returns @count zeroed elements and one more, for free(). */
void *new_array(size_t count, size_t size);
/* Returns @array, which has @count elements and has come only from here, with room for one more. */
void *grown(void *array, size_t count, size_t size);
/* These two return text for free(). Escaped text is safe to print on a terminal. */
__attribute__((format(printf, 1, 2))) char *format(const char *text, ...);
char *escaped(struct lt_str text);
struct lt_str str_of(const char *text);
/* Whether @name is such as "https://host/file", which only the library can make sense of. */
bool has_scheme(const char *name);
/* From malloc(). The first is @path without a URL's secrets, and the second is also escaped. */
char *redacted(const char *path);
char *shown_path(const char *path);

/* The time in seconds, from some fixed moment. */
double now(void);

#endif
