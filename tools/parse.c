// SPDX-License-Identifier: MIT
/* The values of options. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "tool.h"

#define SIDE_MAX 4096

void bad_usage(const char *problem, const char *word)
{
	char shown[256];

	lt_str_escape(shown, sizeof(shown), str_of(word));
	fprintf(stderr, "tensor-inspect: %s%s\nTry 'tensor-inspect --help'.\n", problem, shown);
	exit(EXIT_USAGE);
}

static unsigned int parse_choice(const char *word, const char *const *names, const char *problem)
{
	for (unsigned int i = 0; names[i]; i++)
		if (!strcmp(word, names[i]))
			return i;
	bad_usage(problem, word);
}

enum lt_engine parse_engine(const char *word)
{
	static const char *const names[] = { "auto", "uring", "threads", NULL };

	return parse_choice(word, names, "the engine is auto, uring or threads, not ");
}

enum lt_order parse_order(const char *word)
{
	static const char *const names[] = { "sequential", "shuffle", "blocks", NULL };

	return parse_choice(word, names, "the order is sequential, shuffle or blocks, not ");
}

enum lt_dtype parse_dtype(const char *name)
{
	char problem[512] = "--as takes one of";

	if (is_real(lt_dtype_parse(name)))
		return lt_dtype_parse(name);
	for (enum lt_dtype dtype = LT_BOOL; lt_dtype_name(dtype); dtype++)
		if (is_real(dtype))
			snprintf(problem + strlen(problem), sizeof(problem) - strlen(problem),
				 " %s,", lt_dtype_name(dtype));
	snprintf(problem + strlen(problem), sizeof(problem) - strlen(problem), " not ");
	bad_usage(problem, name);
}

static bool take(const char **at, char c)
{
	*at += strspn(*at, " ");
	if (**at != c)
		return false;
	++*at;
	return true;
}

static bool take_number(const char **at, int64_t *out, int64_t least)
{
	const char *start = *at;
	char *end;

	errno = 0;
	*out = strtoll(start, &end, 10);
	*at = end;
	return end > start && !errno && *out >= least;
}

uint64_t parse_count(const char *word)
{
	const char *at = word;
	int64_t count;

	if (!take_number(&at, &count, 1) || *at)
		bad_usage("a count is a whole number from 1, not ", word);
	return (uint64_t)count;
}

/* As Hugging Face has it, 5GB is decimal. So is 5G, and 5GiB is binary. */
uint64_t parse_size(const char *word)
{
	static const char prefixes[] = "KMGT";
	char *unit;
	double size = strtod(word, &unit);

	unit += strspn(unit, " ");
	for (size_t i = 0; prefixes[i]; i++) {
		if (strncasecmp(unit, prefixes + i, 1) != 0)
			continue;
		size *= pow(strcasecmp(++unit, "iB") ? 1000 : 1024, (double)i + 1);
		unit += !strcasecmp(unit, "iB");
		break;
	}
	if (!(size >= 1 && size < 0x1p63) || (*unit && strcasecmp(unit, "B") != 0))
		bad_usage("a size is such as 500MB, 2GiB or a number of bytes, not ", word);
	return (uint64_t)size;
}

struct size parse_sides(const char *word)
{
	const char *at = word;
	int64_t width, height;

	if (!take_number(&at, &width, 1) || !take(&at, 'x') || !take_number(&at, &height, 1) ||
	    *at || width > SIDE_MAX || height > SIDE_MAX)
		bad_usage("a picture's size is such as 800x600, up to 4096x4096, not ", word);
	return (struct size){ (size_t)width, (size_t)height };
}

double parse_tolerance(const char *word)
{
	char *end;
	double value = strtod(word, &end);

	if (end == word || *end || !(value >= 0 && value < INFINITY))
		bad_usage("a tolerance is a number from 0, not ", word);
	return value;
}

static bool take_shape(const char **at, struct raw *raw)
{
	uint32_t *rank = &raw->layout.rank;

	*rank = 0;
	do {
		if (*rank == ARRAY_SIZE(raw->shape) ||
		    !take_number(at, &raw->shape[*rank], *rank ? 0 : -1))
			return false;
		++*rank;
	} while (take(at, ','));
	return take(at, ']');
}

/* DTYPE[SHAPE]@OFFSET, of which only the first is needed. */
void parse_raw(struct raw *raw, const char *word)
{
	const char *at = word + strcspn(word, " [@");
	char *name = must(strndup(word, (size_t)(at - word)));
	int64_t offset = 0;

	raw->shape[0] = -1;
	raw->layout = (struct lt_layout){ .size = sizeof(raw->layout),
					  .dtype = lt_dtype_parse(name),
					  .rank = 1,
					  .shape = raw->shape };
	free(name);
	if (!raw->layout.dtype || raw->layout.dtype == LT_BYTES ||
	    (take(&at, '[') && !take_shape(&at, raw)) ||
	    (take(&at, '@') && !take_number(&at, &offset, 0)) || *at)
		bad_usage("--raw takes a layout such as U16 or U8[-1,28,28]@16, not ", word);
	raw->offset = (uint64_t)offset;
}
