// SPDX-License-Identifier: MIT
/*
 * Two lists of files that each lack a different one are equally long, and pair up wrongly between
 * the two gaps. That shows as lists that have most names in common, and a pair whose names differ.
 */
#include <ctype.h>
#include <stdlib.h>

#include "base/error.h"
#include "catalog/catalog.h"
#include "dataset/pairing.h"
#include "dataset/shuffle.h"

struct name {
	uint64_t key;
	size_t index;
};

/* What sets path @i apart in its column, with any number at either end of that in full. */
static struct lt_str own_part(const struct lt_column *c, struct lt_common_part common, size_t i)
{
	struct lt_str stem = lt_path_stem(lt_column_path(c, i));
	size_t start = common.start, end = lt_max(stem.len - common.end, start);

	while (start && isdigit((unsigned char)stem.data[start - 1]))
		start--;
	while (end < stem.len && isdigit((unsigned char)stem.data[end]))
		end++;
	return (struct lt_str){ stem.data + start, end - start };
}

/* A number counts by its value. Numbers alone also match 7/image7 with 007/mask007. */
static uint64_t key_of(struct lt_str name, bool by_numbers)
{
	uint64_t key = 0;

	for (size_t i = 0; i < name.len;) {
		uint64_t number = 0;
		size_t start = i;

		for (; i < name.len && isdigit((unsigned char)name.data[i]); i++)
			number = 10 * number + (uint64_t)(name.data[i] - '0');
		if (i > start)
			key = lt_subkey(key, number);
		else if (by_numbers)
			i++;
		else
			key = lt_subkey(~key, (uint8_t)name.data[i++]);
	}
	return key;
}

static void list_names(struct name *out, const struct lt_column *c, bool by_numbers)
{
	struct lt_common_part common = lt_common_part_of(c, lt_path_stem);

	for (size_t i = 0; i < lt_column_files(c); i++)
		out[i] = (struct name){ key_of(own_part(c, common, i), by_numbers), i };
}

static int by_key(const void *left, const void *right)
{
	const struct name *a = left, *b = right;

	return (a->key > b->key) - (a->key < b->key);
}

/* Returns whether no key comes twice. */
static bool sort_names(struct name *names, size_t count)
{
	qsort(names, count, sizeof(*names), by_key);
	for (size_t i = 1; i < count; i++)
		if (names[i].key == names[i - 1].key)
			return false;
	return true;
}

/* A file that is in both lists, as in frames[:-1] and frames[1:], is there by the caller's choice.
 */
static size_t count_shared(const struct lt_column *a, const struct lt_column *b,
			   const struct name *x, const struct name *y, size_t count)
{
	size_t shared = 0;

	for (size_t i = 0, k = 0; i < count && k < count;) {
		int order = by_key(&x[i], &y[k]);

		shared += !order &&
			  strcmp(lt_column_path(a, x[i].index), lt_column_path(b, y[k].index)) != 0;
		i += order <= 0;
		k += order >= 0;
	}
	return shared;
}

/* The first pair that a gap has made wrong, or SIZE_MAX. @x has room for the names of both. */
static size_t first_after_gap(const struct lt_column *a, const struct lt_column *b, struct name *x,
			      bool by_numbers)
{
	size_t count = lt_column_files(a), first = SIZE_MAX, alike = 0;
	struct name *y = x + count;

	list_names(x, a, by_numbers);
	list_names(y, b, by_numbers);
	for (size_t i = count; i--;) {
		alike += x[i].key == y[i].key;
		first = x[i].key == y[i].key ? first : i;
	}
	/* Shards that are counted from 0 can go with some that are counted from 1. */
	if (alike == count || (!alike && !a->paths && !b->paths))
		return SIZE_MAX;
	if (!sort_names(x, count) || !sort_names(y, count))
		return SIZE_MAX;
	return 2 * count_shared(a, b, x, y, count) >= count ? first : SIZE_MAX;
}

/* Whether each pair has numbers of its own, whatever else differs: case3_rescan and case3. */
static bool numbers_agree(const struct lt_column *a, const struct lt_column *b, struct name *x)
{
	size_t count = lt_column_files(a);

	list_names(x, a, true);
	list_names(x + count, b, true);
	for (size_t i = 0; i < count; i++)
		if (x[i].key != x[count + i].key)
			return false;
	return sort_names(x, count);
}

int lt_pairing_check_gaps(const struct lt_column *a, const struct lt_column *b,
			  struct lt_error *err)
{
	struct name *names = calloc(2 * lt_column_files(a), sizeof(*names));
	size_t i;

	if (!names)
		return lt_fail_nomem(err);
	i = first_after_gap(a, b, names, false);
	if (i == SIZE_MAX)
		i = first_after_gap(a, b, names, true);
	else if (numbers_agree(a, b, names))
		i = SIZE_MAX;
	free(names);
	if (i == SIZE_MAX)
		return 0;
	return lt_fail(
		err, -EINVAL,
		"most of their names match, but %s goes with %s; see whether each list lacks a file, or if that is meant, set LT_FIELD_UNPAIRED (unpaired=True)",
		lt_column_path(a, i), lt_column_path(b, i));
}
