// SPDX-License-Identifier: MIT
/* The arguments of options. */
#include <errno.h>
#include <fnmatch.h>
#include <math.h>
#include <strings.h>

#include "model/cast.h"
#include "util.h"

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

void parse_engine(void *field, const char *word)
{
	static const char *const names[] = { "auto", "uring", "threads", NULL };

	*(enum lt_engine *)field =
		parse_choice(word, names, "the engine is auto, uring or threads, not ");
}

void parse_order(void *field, const char *word)
{
	static const char *const names[] = { "sequential", "shuffle", "blocks", "lengths", NULL };

	*(enum lt_order *)field = parse_choice(
		word, names, "the order is sequential, shuffle, blocks or lengths, not ");
}

void parse_extras(void *field, const char *word)
{
	static const char *const names[] = { "positions", "labels", "mask", "cu_seqlens", NULL };

	*(uint64_t *)field |=
		1U << parse_choice(word, names,
				   "an extra is positions, labels, mask or cu_seqlens, not ");
}

void parse_dtype(void *field, const char *word)
{
	char problem[512] = "--as takes one of";

	*(enum lt_dtype *)field = lt_dtype_parse(word);
	if (is_real(lt_dtype_parse(word)))
		return;
	for (enum lt_dtype dtype = LT_BOOL; lt_dtype_name(dtype); dtype++)
		if (is_real(dtype))
			snprintf(problem + strlen(problem), sizeof(problem) - strlen(problem),
				 " %s,", lt_dtype_name(dtype));
	snprintf(problem + strlen(problem), sizeof(problem) - strlen(problem), " not ");
	bad_usage(problem, word);
}

void parse_device(void *field, const char *word)
{
	struct lt_error err;

	if (lt_device_parse(&(struct lt_device){ 0 }, word, &err))
		bad_usage("", err.message);
	*(const char **)field = word;
}

void parse_pattern(void *field, const char *word)
{
	struct patterns *list = field;

	list->items = must(reallocarray(list->items, list->count + 1, sizeof(*list->items)));
	list->items[list->count++] = word;
}

/* The ending is required, so that a mistyped command cannot overwrite a model with a picture. */
void parse_png_path(void *field, const char *word)
{
	if (fnmatch("*.png", word, FNM_CASEFOLD))
		bad_usage("the name of a PNG file ends in .png, unlike ", word);
	*(const char **)field = word;
}

static bool skip_char(const char **at, char c)
{
	*at += strspn(*at, " ");
	if (**at != c)
		return false;
	++*at;
	return true;
}

static bool read_number(const char **at, int64_t *out, int64_t least)
{
	const char *start = *at;
	char *end;

	errno = 0;
	*out = strtoll(start, &end, 10);
	*at = end;
	return end > start && !errno && *out >= least;
}

void parse_count(void *field, const char *word)
{
	const char *at = word;
	int64_t count;

	if (!read_number(&at, &count, 1) || *at)
		bad_usage("a count is a whole number from 1, not ", word);
	*(uint64_t *)field = (uint64_t)count;
}

void parse_crop(void *field, const char *word)
{
	struct crop *crop = field;
	const char *at = word;

	crop->rank = 0;
	do {
		int64_t size;

		if (crop->rank == ARRAY_SIZE(crop->sizes) || !read_number(&at, &size, 0) ||
		    (*at && *at != ','))
			bad_usage("a crop is sizes, such as 64,64,64, not ", word);
		crop->sizes[crop->rank++] = (uint64_t)size;
	} while (*at++);
}

void parse_token(void *field, const char *word)
{
	const char *at = word;
	int64_t token;

	if (!read_number(&at, &token, 0) || *at)
		bad_usage("a token is a whole number from 0, not ", word);
	*(struct lt_arg *)field = lt_arg_integer(token);
}

/* As Hugging Face has it, 5GB is decimal. So is 5G, and 5GiB is binary. */
void parse_size(void *field, const char *word)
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
	*(uint64_t *)field = (uint64_t)size;
}

void parse_sides(void *field, const char *word)
{
	const char *at = word;
	int64_t width, height;

	if (!read_number(&at, &width, 1) || !skip_char(&at, 'x') || !read_number(&at, &height, 1) ||
	    *at || width > SIDE_MAX || height > SIDE_MAX)
		bad_usage("a picture's size is such as 800x600, up to 4096x4096, not ", word);
	*(struct size *)field = (struct size){ (size_t)width, (size_t)height };
}

void parse_text(void *field, const char *word)
{
	*(const char **)field = word;
}

void parse_tolerance(void *field, const char *word)
{
	char *end;
	double value = strtod(word, &end);

	if (end == word || *end || !(value >= 0 && value < INFINITY))
		bad_usage("a tolerance is a number from 0, not ", word);
	*(double *)field = value;
}

static bool read_shape(const char **at, struct raw *raw)
{
	uint32_t *rank = &raw->layout.rank;

	*rank = 0;
	do {
		if (*rank == ARRAY_SIZE(raw->shape) ||
		    !read_number(at, &raw->shape[*rank], *rank ? 0 : -1))
			return false;
		++*rank;
	} while (skip_char(at, ','));
	return skip_char(at, ']');
}

/* DTYPE[SHAPE]@OFFSET, of which only the first is needed. */
void parse_raw(void *field, const char *word)
{
	struct raw *raw = field;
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
	    (skip_char(&at, '[') && !read_shape(&at, raw)) ||
	    (skip_char(&at, '@') && !read_number(&at, &offset, 0)) || *at)
		bad_usage("--raw takes a layout such as U16 or U8[-1,28,28]@16, not ", word);
	raw->offset = (uint64_t)offset;
}

void parse_weights(void *field, const char *word)
{
	struct weights *weights = field;
	char *end;

	weights->count = 0;
	for (const char *at = word; at; at = *end ? end + 1 : NULL) {
		double value = strtod(at, &end);

		if (end == at || (*end && *end != ',') || !isfinite((float)value))
			bad_usage("the weights are numbers, such as 0.25,0.75, not ", word);
		if (weights->count == INPUTS_MAX)
			bad_usage("there are more weights than a merge can have inputs", "");
		weights->items[weights->count++] = value;
	}
}
