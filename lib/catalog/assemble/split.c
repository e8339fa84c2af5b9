// SPDX-License-Identifier: MIT
/* GGUF models in several files, each of which says which of how many it is. */
#include <stdlib.h>

#include "base/shard-name.h"
#include "catalog/assemble/assembler.h"
#include "catalog/shards.h"

/* It is a 16-bit number, and has five digits in a name. */
#define PARTS_MAX UINT16_MAX

/* For "model-00002-of-00003.x", packed or not, points at "00002"; otherwise NULL. */
static const char *part_number(const char *name)
{
	const char *dot = memrchr(name, '.', lt_path_unpacked(name).len);

	if (!dot || (size_t)(dot - name) < LT_SHARD_NUMBERS_LEN ||
	    fnmatch(LT_SHARD_NUMBERS ".*", dot - LT_SHARD_NUMBERS_LEN, 0))
		return NULL;
	return dot - LT_SHARD_NUMBERS_LEN + 1;
}

/* The integer that a GGUF file has under @key, or -1 if it has none. */
static int64_t number_of(const struct lt_table *table, const char *key)
{
	const struct lt_meta *value = lt_table_find_meta(table, lt_cstr(key));

	if (table->format != lt_format_gguf.name || !value || value->type != LT_META_INTEGER)
		return -1;
	return value->integer;
}

static bool is_part(const struct lt_table *table)
{
	return number_of(table, "split.count") > 1;
}

static int check_part(const struct lt_table *part, const struct lt_table *first, size_t index,
		      size_t count, struct lt_error *err)
{
	int64_t number = number_of(part, "split.no"), total = number_of(part, "split.count");
	bool split = is_part(part);

	if (total >= 0 && (number != (int64_t)index || total != (int64_t)count))
		return lt_fail(
			err, -EBADMSG,
			"%s: it is named as part %zu of %zu, and says that it is part %" PRIu64
			" of %" PRId64,
			part->files[0]->name, index + 1, count, (uint64_t)number + 1, total);
	if (split != is_part(first))
		return lt_fail(
			err, -EBADMSG,
			"%s: it is named as part %zu of %zu, and is no part of a split model",
			(split ? first : part)->files[0]->name, split ? 1 : index + 1, count);
	if (number_of(part, "split.tensors.count") != number_of(first, "split.tensors.count"))
		return lt_fail(
			err, -EBADMSG,
			"%s: it and the first part disagree on the number of tensors, and so are of different models",
			part->files[0]->name);
	return 0;
}

/* Each part has its own number, so the whole model has none. */
static void drop_part_number(struct lt_table *table)
{
	size_t kept = 0;

	for (size_t i = 0; i < table->meta_count; i++)
		if (!lt_str_is(table->meta[i].key, "split.no"))
			table->meta[kept++] = table->meta[i];
	table->meta_count = kept;
}

static int check_parts(struct lt_table *table, const struct lt_table *parts, size_t count,
		       struct lt_error *err)
{
	int64_t total = number_of(table, "split.tensors.count");

	for (size_t i = 0; i < count; i++) {
		int ret = check_part(&parts[i], parts, i, count, err);

		if (ret)
			return ret;
	}
	if (table->format == lt_format_gguf.name)
		drop_part_number(table);
	if (total < 0 || total == (int64_t)table->count)
		return 0;
	return lt_fail(err, -EBADMSG,
		       "%s: its parts should have %" PRId64
		       " tensors, and have %zu; they may be of different models",
		       table->files[0]->name, total, table->count);
}

/* If @table is that of one part, replaces it with that of all the parts. */
static int join_parts(struct lt_table *table, struct lt_opener opener, const char *path,
		      struct lt_error *err)
{
	struct lt_shard_set set = { .label = path };
	const char *name, *number;
	size_t count;
	int ret = 0;

	if (!path || table->file_count != 1 || !is_part(table))
		return 0;
	count = (size_t)number_of(table, "split.count");
	name = lt_path_name(path);
	number = part_number(name);
	if (!number || count > PARTS_MAX ||
	    strtoul(number + strlen("00000-of-"), NULL, 10) != count)
		return lt_fail(
			err, -ENOENT,
			"%s: one of the %zu parts of a split model, whose names must end as in -00001-of-%05zu.gguf for the others to be found",
			path, count, count);
	if (!(number_of(table, "split.no") >= 0 && strtoul(number, NULL, 10) - 1 < count))
		return lt_fail(err, -EBADMSG, "%s: one of %zu parts, with no number among them",
			       path, count);
	lt_table_destroy(table);
	set.folder = lt_path_folder(path);
	for (size_t i = 1; !ret && i <= count; i++)
		ret = lt_listing_add(
			&set.names,
			LT_PATH("%.*s%05zu%s", (int)(number - name), name, i, number + 5),
			LT_NAME_FILE, err);
	if (!ret)
		ret = lt_shards_join(table, opener, &set, err);
	lt_listing_destroy(&set.names);
	return ret;
}

const struct lt_assembler lt_assembler_split = { .extend = join_parts, .joined = check_parts };
