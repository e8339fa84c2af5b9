// SPDX-License-Identifier: MIT
/* Numbers as text for people, and JSON for programs. */
#include "term/output.h"

#include <inttypes.h>
#include <math.h>

#include "util.h"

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

json_t *number_json(double value)
{
	return isfinite(value) ? json_real(value) : json_null();
}

json_t *path_json(const char *path)
{
	char *plain = redacted(path);
	json_t *value = json_string(plain);
	char *text = value ? NULL : shown_path(path);

	value = value ? value : must(json_string(text));
	free(plain);
	free(text);
	return value;
}

void set_json(json_t *object, const char *key, json_t *value)
{
	if (json_object_set_new(object, key, value))
		die_out_of_memory();
}

void append_json(json_t *array, json_t *value)
{
	if (json_array_append_new(array, value))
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
