// SPDX-License-Identifier: MIT
/* Pairing the shards of two columns by their files' names. */
#include "base/error.h"
#include "catalog/catalog.h"
#include "dataset/column.h"
#include "dataset/shuffle.h"

static const char *path_of(const struct lt_column *c, size_t i)
{
	return lt_tensor_origin(c->shards[i].tensor, NULL);
}

/* Whether it was a pattern, and not the caller, that put shard @i after the one before. */
static bool follows_by_pattern(const struct lt_column *c, size_t i)
{
	size_t before = c->shards[i - 1].tensor->storage->match;

	return before && c->shards[i].tensor->storage->match == before + 1;
}

/* Two hashes of a name: of its numbers and characters in any order, and of its numbers in turn. */
struct name_hash {
	uint64_t sum, numbers;
};

static struct name_hash hash_name(const char *path)
{
	struct lt_str name = lt_path_stem(path);
	struct name_hash hash = { 0 };

	for (size_t i = 0; i < name.len;) {
		uint64_t number = 0;
		size_t start = i;

		for (; i < name.len && name.data[i] >= '0' && name.data[i] <= '9'; i++)
			number = 10 * number + (uint64_t)(name.data[i] - '0');
		if (i > start)
			hash.numbers = lt_subkey(hash.numbers, number);
		hash.sum +=
			i > start ? lt_subkey(0, number) : lt_subkey(1, (uint8_t)name.data[i++]);
	}
	return hash;
}

/*
 * The names of a pair differ as those of the pair before do, by "image" for "mask" perhaps, and so
 * their sums differ by as much. The sums alone would take 1_2 for 2_1.
 */
static bool differ_alike(const struct lt_column *a, const struct lt_column *b, size_t i)
{
	struct name_hash a0 = hash_name(path_of(a, i - 1)), a1 = hash_name(path_of(a, i));
	struct name_hash b0 = hash_name(path_of(b, i - 1)), b1 = hash_name(path_of(b, i));

	return a1.sum - b1.sum == a0.sum - b0.sum &&
	       (a1.numbers == b1.numbers) == (a0.numbers == b0.numbers);
}

static bool all_named(const struct lt_column *c)
{
	for (size_t i = 0; i < c->count; i++)
		if (!path_of(c, i))
			return false;
	return true;
}

/* The first pair that is named unlike the one before it, by no choice of the caller's; or 0. */
static size_t first_misnamed(const struct lt_column *a, const struct lt_column *b)
{
	for (size_t i = 1; i < a->count; i++)
		if ((follows_by_pattern(a, i) || follows_by_pattern(b, i)) &&
		    !differ_alike(a, b, i))
			return i;
	return 0;
}

static int check_order(const struct lt_column *c, struct lt_error *err)
{
	for (size_t i = 1; !(c->flags & LT_FIELD_ORDERED) && i < c->count; i++)
		if (follows_by_pattern(c, i) && strcmp(path_of(c, i - 1), path_of(c, i)) > 0 &&
		    strverscmp(path_of(c, i - 1), path_of(c, i)) < 0)
			return lt_fail(
				err, -EINVAL,
				"%s comes before %s by number, but after it as sorted text; list the files in the order that you mean, or if that is by number, set LT_FIELD_ORDERED (ordered=True)",
				path_of(c, i - 1), path_of(c, i));
	return 0;
}

int lt_pairing_check(const struct lt_column *a, const struct lt_column *b, struct lt_error *err)
{
	int ret;

	if (a->count == b->count && all_named(a) && all_named(b)) {
		size_t i = first_misnamed(a, b);

		if (!i)
			return 0;
		if (!((a->flags | b->flags) & LT_FIELD_UNPAIRED))
			return lt_fail(
				err, -EINVAL,
				"%s goes with %s, but then %s with %s; list the files of both in pairs, or if their names need not match, set LT_FIELD_UNPAIRED (unpaired=True)",
				path_of(a, i - 1), path_of(b, i - 1), path_of(a, i), path_of(b, i));
	}
	ret = check_order(a, err);
	return ret ? ret : check_order(b, err);
}
