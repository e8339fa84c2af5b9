// SPDX-License-Identifier: MIT
/* Sorting a model's tensors into layers and experts, by the numbers in their names. */
#include <lazytensor/streamer.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/util.h"

struct entry {
	struct lt_tensor *tensor;
	const char *name;
	size_t length; /* of the start of the name, which says which group it is in */
	size_t index;
	bool expert;
};

static bool is_separator(char c)
{
	return c == '.' || c == '/';
}

static size_t count_digits(const char *text, size_t length)
{
	size_t count = 0;

	while (count < length && text[count] >= '0' && text[count] <= '9')
		count++;
	return count;
}

static bool is_word(const char *text, size_t length, const char *word)
{
	return length == strlen(word) && !memcmp(text, word, length);
}

/* "h.3.mlp.weight" is in "h.3", and "h.3.mlp.experts.5.weight" in "h.3.mlp.experts.5". */
static struct entry classify(struct lt_tensor *tensor, size_t index)
{
	struct lt_str name = lt_tensor_name(tensor);
	struct entry e = { .tensor = tensor, .name = name.data, .index = index };
	bool after_experts = false;

	for (size_t start = 0, end; start < name.len && !e.expert; start = end + 1) {
		const char *part = name.data + start;

		for (end = start; end < name.len && !is_separator(name.data[end]);)
			end++;
		if (end > start && count_digits(part, end - start) == end - start &&
		    (!e.length || after_experts)) {
			e.length = end;
			e.expert = after_experts;
		}
		after_experts = is_word(part, end - start, "experts");
	}
	return e;
}

/* By their text, but a longer number comes after a shorter one. */
static int compare_groups(const struct entry *a, const struct entry *b)
{
	for (size_t i = 0, step; i < a->length && i < b->length; i += step) {
		size_t x = count_digits(a->name + i, a->length - i),
		       y = count_digits(b->name + i, b->length - i);
		int order;

		if (x && y && x != y)
			return x < y ? -1 : 1;
		step = lt_max(lt_min(x, y), 1);
		order = memcmp(a->name + i, b->name + i, step);
		if (order)
			return order;
	}
	return (a->length > b->length) - (a->length < b->length);
}

static int by_group(const void *a, const void *b)
{
	const struct entry *x = a, *y = b;
	int order = compare_groups(x, y);

	return order ? order : (x->index > y->index) - (x->index < y->index);
}

static bool begins_group(const struct entry *entries, size_t i)
{
	return entries[i].length && (!i || compare_groups(&entries[i - 1], &entries[i]));
}

/* The groups and their arrays of tensors are one allocation. */
static struct lt_group *make_groups(size_t *group_count, const struct entry *entries, size_t count)
{
	struct lt_group *groups, *group;
	struct lt_tensor **tensors;
	size_t total = 1;

	for (size_t i = 0; i < count; i++)
		total += begins_group(entries, i);
	group = groups = calloc(1, total * sizeof(*groups) + count * sizeof(struct lt_tensor *));
	if (!groups)
		return NULL;
	tensors = (struct lt_tensor **)(groups + total);
	group->tensors = tensors;
	for (size_t i = 0; i < count; i++) {
		if (begins_group(entries, i))
			*++group =
				(struct lt_group){ .tensors = tensors + i,
						   .flags = entries[i].expert ? LT_GROUP_ON_DEMAND :
										0 };
		tensors[i] = entries[i].tensor;
		group->count++;
	}
	*group_count = total;
	return groups;
}

int lt_group_by_layer(struct lt_group **out, size_t *group_count, struct lt_tensor *const *tensors,
		      size_t count, struct lt_error *err)
{
	struct lt_group *groups;
	struct entry *entries;

	for (size_t i = 0; i < count; i++)
		if (!tensors || !tensors[i])
			return lt_fail(err, -EINVAL, "tensor %zu is NULL", i);
	entries = calloc(count + 1, sizeof(*entries));
	if (!entries)
		return lt_fail_nomem(err);
	for (size_t i = 0; i < count; i++)
		entries[i] = classify(tensors[i], i);
	qsort(entries, count, sizeof(*entries), by_group);
	groups = make_groups(group_count, entries, count);
	free(entries);
	if (!groups)
		return lt_fail_nomem(err);
	*out = groups;
	return 0;
}
