// SPDX-License-Identifier: MIT
/* Messages, sizes and JSON. */
#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "tool.h"

void warn_about(const struct lt_error *err)
{
	progress_clear();
	fprintf(stderr, "tensor-inspect: %s\n", err->message);
}

int fail(struct lt_error *err, int code, const char *path, const struct lt_str *name,
	 const char *text, ...)
{
	char file[512], tensor[200];
	va_list list;
	int used;

	lt_str_escape(file, sizeof(file), str_of(path));
	lt_str_escape(tensor, sizeof(tensor), name ? *name : str_of(""));
	used = name ? sprintf(err->message, "%s: tensor '%s': ", file, tensor) :
		      sprintf(err->message, "%s: ", file);
	va_start(list, text);
	vsnprintf(err->message + used, sizeof(err->message) - (size_t)used, text, list);
	va_end(list);
	err->code = code;
	return code;
}

void warn_at(const char *path, const char *text, ...)
{
	struct lt_error warning;
	char message[sizeof(warning.message)];
	va_list list;

	va_start(list, text);
	vsnprintf(message, sizeof(message), text, list);
	va_end(list);
	fail(&warning, 0, path, NULL, "%s", message);
	warn_about(&warning);
}

bool has_scheme(const char *name)
{
	return !fnmatch("[[:alpha:]]*([[:alnum:]+.-])://*", name, FNM_EXTMATCH);
}

void die(const struct lt_error *err)
{
	warn_about(err);
	exit(EXIT_REFUSED);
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

const char *human_size(char buf[16], uint64_t nbytes)
{
	const char *prefix = "KMGTPE";
	double size = (double)nbytes / 1024;

	for (; size >= 1023.95; prefix++)
		size /= 1024;
	if (nbytes < 1024)
		snprintf(buf, 16, "%" PRIu64 " B", nbytes);
	else
		snprintf(buf, 16, "%.1f %ciB", size, *prefix);
	return buf;
}

const char *human_rate(char buf[16], double rate)
{
	if (rate < 0.9995e9)
		snprintf(buf, 16, rate < 1e7 ? "%.1f MB/s" : "%.0f MB/s", rate / 1e6);
	else
		snprintf(buf, 16, rate < 1e11 ? "%.2f GB/s" : "%.0f GB/s", rate / 1e9);
	return buf;
}

const char *percentage(char buf[16], uint64_t part, uint64_t whole)
{
	double share = part ? 100 * (double)part / (double)whole : 0;

	if (!part || part >= whole)
		return part ? "100%" : "0%";
	if (share < 0.1 || share > 99.9)
		return share < 0.1 ? "<0.1%" : ">99.9%";
	snprintf(buf, 16, "%.1f%%", share);
	return buf;
}

const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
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

json_t *number_json(double value)
{
	return isfinite(value) ? json_real(value) : json_null();
}

json_t *path_json(const char *path)
{
	json_t *value = json_string(path);
	char *text = value ? NULL : escaped(str_of(path));

	value = value ? value : must(json_string(text));
	free(text);
	return value;
}

void set_json(json_t *object, const char *key, json_t *value)
{
	if (json_object_set_new(object, key, value))
		die_out_of_memory();
}

void put_json(json_t *value)
{
	/* In ASCII, no character from a file can act on a terminal. 17 digits round-trip. */
	json_dumpf(must(value), stdout,
		   JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(17));
	json_decref(value);
}

void put_json_line(json_t *value)
{
	put_json(value);
	putchar('\n');
}

json_t *failures_json(const struct model *model)
{
	json_t *array = must(json_array());

	for (const struct failure *f = model->failures; f < model->failures + model->failure_count;
	     f++)
		json_array_append_new(array, must(json_pack("{s:s%,s:s}", "name", f->name,
							    f->name_len, "error", f->message)));
	return array;
}
