// SPDX-License-Identifier: MIT
/* Errors, memory, strings and the clock. */
#include "util.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdarg.h>
#include <time.h>

#include "term/progress.h"

void warn_about(const struct lt_error *err)
{
	progress_clear();
	fprintf(stderr, "tensor-inspect: %s\n", err->message);
}

static __attribute__((format(printf, 4, 0))) void write_message(struct lt_error *err,
								const char *path,
								const struct lt_str *name,
								const char *text, va_list list)
{
	char plain[512], file[512], tensor[200];
	int used;

	lt_path_redact(plain, sizeof(plain), path);
	lt_str_escape(file, sizeof(file), str_of(plain));
	lt_str_escape(tensor, sizeof(tensor), name ? *name : str_of(""));
	used = name ? sprintf(err->message, "%s: tensor '%s': ", file, tensor) :
		      sprintf(err->message, "%s: ", file);
	vsnprintf(err->message + used, sizeof(err->message) - (size_t)used, text, list);
}

int fail(struct lt_error *err, int code, const char *path, const struct lt_str *name,
	 const char *text, ...)
{
	va_list list;

	va_start(list, text);
	write_message(err, path, name, text, list);
	va_end(list);
	err->code = code;
	return code;
}

void warn_at(const char *path, const char *text, ...)
{
	struct lt_error warning;
	va_list list;

	va_start(list, text);
	write_message(&warning, path, NULL, text, list);
	va_end(list);
	warn_about(&warning);
}

bool has_scheme(const char *name)
{
	return !fnmatch("[[:alpha:]]*([[:alnum:]+.-])://*", name, FNM_EXTMATCH);
}

void die(const struct lt_error *err)
{
	warn_about(err);
	deliver_signals();
	exit(EXIT_REFUSED);
}

void die_at(const char *path, const struct lt_str *name, const char *text, ...)
{
	struct lt_error err;
	va_list list;

	va_start(list, text);
	write_message(&err, path, name, text, list);
	va_end(list);
	die(&err);
}

void check(int ret, const struct lt_error *err)
{
	if (ret < 0)
		die(err);
}

double now(void)
{
	struct timespec t;

	clock_gettime(CLOCK_MONOTONIC, &t);
	return (double)t.tv_sec + (double)t.tv_nsec / 1e9;
}

void die_out_of_memory(void)
{
	die(&(struct lt_error){ -ENOMEM, "out of memory" });
}

void *must(void *pointer)
{
	if (!pointer)
		die_out_of_memory();
	return pointer;
}

void *grown(void *array, size_t count, size_t size)
{
	return count & (count - 1) ? array : must(reallocarray(array, 2 * count + 1, size));
}

void *new_array(size_t count, size_t size)
{
	return must(calloc(count + 1, size));
}

struct lt_str str_of(const char *text)
{
	return (struct lt_str){ text, strlen(text) };
}

char *escaped(struct lt_str text)
{
	size_t size = lt_str_escape(NULL, 0, text) + 1;
	char *out = must(malloc(size));

	lt_str_escape(out, size, text);
	return out;
}

char *redacted(const char *path)
{
	size_t size = lt_path_redact(NULL, 0, path) + 1;
	char *out = must(malloc(size));

	lt_path_redact(out, size, path);
	return out;
}

char *shown_path(const char *path)
{
	char *plain = redacted(path), *shown = escaped(str_of(plain));

	free(plain);
	return shown;
}

char *format(const char *text, ...)
{
	va_list list;
	char *out;

	va_start(list, text);
	if (vasprintf(&out, text, list) < 0)
		out = NULL;
	va_end(list);
	return must(out);
}
