// SPDX-License-Identifier: MIT
/* Pairing the shards of two columns by their files' names. */
#include "dataset/pairing.h"

#include "base/checksum.h"
#include "base/error.h"
#include "catalog/catalog.h"
#include "dataset/shuffle.h"

/* Whether it was a pattern, and not the caller, that put shard @i after the one before. */
static bool follows_by_pattern(const struct lt_column *c, size_t i)
{
	size_t before;

	if (c->paths)
		return c->paths->follows[i];
	before = c->shards[i - 1].tensor->storage->match;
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
	struct name_hash a0 = hash_name(lt_column_path(a, i - 1)),
			 a1 = hash_name(lt_column_path(a, i));
	struct name_hash b0 = hash_name(lt_column_path(b, i - 1)),
			 b1 = hash_name(lt_column_path(b, i));

	return a1.sum - b1.sum == a0.sum - b0.sum &&
	       (a1.numbers == b1.numbers) == (a0.numbers == b0.numbers);
}

static bool all_named(const struct lt_column *c)
{
	for (size_t i = 0; i < lt_column_files(c); i++)
		if (!lt_column_path(c, i))
			return false;
	return true;
}

/* The first pair that is named unlike the one before it, by no choice of the caller's; or 0. */
static size_t first_misnamed(const struct lt_column *a, const struct lt_column *b)
{
	for (size_t i = 1; i < lt_min(lt_column_files(a), lt_column_files(b)); i++)
		if ((follows_by_pattern(a, i) || follows_by_pattern(b, i)) &&
		    !differ_alike(a, b, i))
			return i;
	return 0;
}

struct lt_common_part lt_common_part_of(const struct lt_column *c,
					struct lt_str (*part)(const char *path))
{
	struct lt_str first = part(lt_column_path(c, 0));
	struct lt_common_part common = { first.len, first.len };

	for (size_t i = 1; i < lt_column_files(c); i++) {
		struct lt_str path = part(lt_column_path(c, i));
		size_t start = 0, end = 0;

		while (start < lt_min(common.start, path.len) &&
		       path.data[start] == first.data[start])
			start++;
		while (end < lt_min(common.end, path.len) &&
		       path.data[path.len - 1 - end] == first.data[first.len - 1 - end])
			end++;
		common = (struct lt_common_part){ start, end };
	}
	return common;
}

static uint64_t hash_own_part(const struct lt_column *c, struct lt_common_part common, size_t i)
{
	const char *path = lt_column_path(c, i);
	size_t rest = strlen(path) - common.start;

	return lt_checksum(path + common.start, rest - lt_min(rest, common.end));
}

/*
 * Lists that come from reading folders have their names in any order. If two have the same names,
 * but for what all of each have in common, returns the first pair that differs; or else SIZE_MAX.
 */
static size_t first_permuted(const struct lt_column *a, const struct lt_column *b)
{
	struct lt_common_part of_a = lt_common_part_of(a, lt_cstr),
			      of_b = lt_common_part_of(b, lt_cstr);
	size_t first = SIZE_MAX;
	uint64_t sum = 0;

	for (size_t i = 0; i < lt_column_files(a); i++) {
		uint64_t difference = hash_own_part(a, of_a, i) - hash_own_part(b, of_b, i);

		first = difference ? lt_min(first, i) : first;
		sum += difference;
	}
	return sum ? SIZE_MAX : first;
}

void lt_pairing_explain(const struct lt_column *a, const struct lt_column *b, struct lt_error *err)
{
	const struct lt_column *longer = lt_column_files(a) > lt_column_files(b) ? a : b;
	size_t i = all_named(a) && all_named(b) ? first_misnamed(a, b) : 0;
	const char *left = lt_column_path(longer, lt_column_files(longer == a ? b : a));

	if (i)
		lt_fail(err, -EINVAL, "%s goes with %s, but then %s with %s",
			lt_column_path(a, i - 1), lt_column_path(b, i - 1), lt_column_path(a, i),
			lt_column_path(b, i));
	else
		lt_fail(err, -EINVAL, "%s is left over, if the first of each are a pair",
			left ? left : "a tensor");
}

static int check_order(const struct lt_column *c, struct lt_error *err)
{
	for (size_t i = 1; !(c->flags & LT_FIELD_ORDERED) && i < lt_column_files(c); i++)
		if (follows_by_pattern(c, i) &&
		    strcmp(lt_column_path(c, i - 1), lt_column_path(c, i)) > 0 &&
		    strverscmp(lt_column_path(c, i - 1), lt_column_path(c, i)) < 0)
			return lt_fail(
				err, -EINVAL,
				"%s comes before %s by number, but after it as sorted text; list the files in the order that you mean, or if that is by number, set LT_FIELD_ORDERED (ordered=True)",
				lt_column_path(c, i - 1), lt_column_path(c, i));
	return 0;
}

int lt_pairing_check(const struct lt_column *a, const struct lt_column *b, struct lt_error *err)
{
	int ret;

	if (a->paths && a->paths == b->paths)
		return 0;
	if (lt_column_files(a) == lt_column_files(b) && all_named(a) && all_named(b)) {
		size_t i = first_misnamed(a, b), moved = i ? SIZE_MAX : first_permuted(a, b);

		if (moved != SIZE_MAX && !((a->flags | b->flags) & LT_FIELD_UNPAIRED))
			return lt_fail(
				err, -EINVAL,
				"they have like names in different orders, so that %s goes with %s; sort both lists, or if that is meant, set LT_FIELD_UNPAIRED (unpaired=True)",
				lt_column_path(a, moved), lt_column_path(b, moved));
		if (!i)
			return (a->flags | b->flags) & LT_FIELD_UNPAIRED ?
				       0 :
				       lt_pairing_check_gaps(a, b, err);
		if (!((a->flags | b->flags) & LT_FIELD_UNPAIRED))
			return lt_fail(
				err, -EINVAL,
				"%s goes with %s, but then %s with %s; see whether each lacks a file, or if their names need not match, set LT_FIELD_UNPAIRED (unpaired=True)",
				lt_column_path(a, i - 1), lt_column_path(b, i - 1),
				lt_column_path(a, i), lt_column_path(b, i));
	}
	ret = check_order(a, err);
	return ret ? ret : check_order(b, err);
}
