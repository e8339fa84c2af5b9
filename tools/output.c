// SPDX-License-Identifier: MIT
/* Messages, sizes and JSON. */
#include <errno.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>

#include "tool.h"

void warn_about(const struct lt_error *err)
{
	fprintf(stderr, "tensor-inspect: %s\n", err->message);
}

void die(const struct lt_error *err)
{
	warn_about(err);
	exit(EXIT_REFUSED);
}

void *must(void *pointer)
{
	if (!pointer)
		die(&(struct lt_error){ -ENOMEM, "out of memory" });
	return pointer;
}

void *new_array(size_t count, size_t size)
{
	return must(calloc(count + 1, size));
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

void put_json(json_t *value)
{
	/* In ASCII, no character from a file can act on a terminal. */
	json_dumpf(must(value), stdout,
		   JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9));
	json_decref(value);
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
