// SPDX-License-Identifier: MIT
/* Opening a model's shards, and joining their tables. */
#include "catalog/shards.h"

#include <jansson.h>

#include "base/url.h"
#include "catalog/assemble/assembler.h"
#include "catalog/parallel.h"
#include "io/remote/headers.h"

/* The most names that one file can have among the shards. Each costs a copy of its header. */
#define ALIASES_MAX 16

struct join {
	const struct lt_shard_set *set;
	struct lt_opener opener;
	struct lt_table *shards; /* in the order of set->names */
	size_t members; /* that the joined table needs room for */
	pthread_mutex_t lock; /* guards @aliases, which the threads that open shards read */
	json_t *aliases; /* how many of the shards so far are each file, by its device and inode */
};

/* Whether the shard called @owner has the tensor that it is to supply. */
static bool owner_has(const struct join *j, const json_t *owner, struct lt_str tensor)
{
	const struct lt_listing *names = &j->set->names;
	const struct lt_listed *found = lt_listing_find(names, json_string_value(owner));

	return lt_table_find(&j->shards[found - names->entries], tensor);
}

/* Fails if @source's file has had all the names that it may. With @add, counts one more. */
static int check_aliases(struct join *j, struct lt_source *source, bool add, struct lt_error *err)
{
	const struct lt_file_facts *facts = &lt_source_base(source)->facts;
	const char *key = LT_PATH("%" PRIu64 " %" PRIu64, facts->device, facts->inode);
	json_int_t names;
	int ret = 0;

	pthread_mutex_lock(&j->lock);
	names = json_integer_value(json_object_get(j->aliases, key));
	if (names == ALIASES_MAX)
		ret = lt_fail(err, -E2BIG,
			      "%s: the shard %s goes by more names than the limit of %d",
			      j->set->label, source->name, ALIASES_MAX);
	else if (add && json_object_set_new(j->aliases, key, json_integer(names + 1)))
		ret = lt_fail_nomem(err);
	pthread_mutex_unlock(&j->lock);
	return ret;
}

/* An index's names are text, in which "%2e%2e" and "?" must not mean what they do in a URL. */
static char *path_of(const struct lt_shard_set *set, const char *name)
{
	char *escaped, *path;

	if (!set->owners || !lt_url_is_http(set->label))
		return lt_path_join(set->folder, name);
	escaped = lt_url_encode(lt_cstr(name), "/");
	path = escaped ? lt_path_join(set->folder, escaped) : NULL;
	free(escaped);
	return path;
}

static int open_shard(void *arg, size_t index, struct lt_error *err)
{
	struct join *j = arg;
	const struct lt_shard_set *set = j->set;
	const char *name =
		LT_PATH("%s%s", set->names.entries[index].name, set->ending ? set->ending : "");
	char *path = path_of(set, name);
	struct lt_source *source;
	int ret = path ? lt_source_open(&source, j->opener, path, err) : lt_fail_nomem(err);

	free(path);
	if (ret == -ENOENT)
		return lt_fail(err, ret, "%s: the shard %s is missing", set->label, name);
	if (ret)
		return ret;
	ret = check_aliases(j, source, false, err);
	if (!ret)
		ret = lt_catalog_source(&j->shards[index], source, err);
	lt_source_unref(source);
	return ret;
}

static int count_members(struct join *j, size_t more, struct lt_error *err)
{
	int ret = lt_members_check(j->members += more, err);

	return ret ? lt_fail_in(err, ret, "%s", j->set->label) : 0;
}

/* Shards are counted in order, so that the same one is blamed however their opens overlap. */
static int check_limits(void *arg, size_t index, struct lt_error *err)
{
	struct join *j = arg;
	int ret = check_aliases(j, j->shards[index].files[0], true, err);

	return ret ? ret : count_members(j, j->shards[index].count, err);
}

static int open_shards(struct join *j, struct lt_error *err)
{
	const struct lt_shard_set *set = j->set;
	struct lt_open_jobs jobs = { set->names.count, open_shard, check_limits, j };
	int ret = lt_open_parallel(&jobs, j->opener.ctx, set->label, err);
	size_t absent = 0;
	struct lt_str name;
	json_t *owner;

	if (ret)
		return ret;
	json_object_keylen_foreach(set->owners, name.data, name.len, owner)
		absent += !owner_has(j, owner, name);
	return count_members(j, absent, err);
}

/* Adds the tensors that are to come from this shard, and those that have no owner. */
static int add_shard(struct lt_table *table, const struct join *j, size_t index,
		     struct lt_error *err)
{
	struct lt_table *from = &j->shards[index];
	int ret = 0;

	lt_table_absorb(table, from);
	for (const struct lt_entry *e = from->entries; e < from->entries + from->count; e++) {
		json_t *owner = json_object_getn(j->set->owners, e->name.data, e->name.len);

		if (!owner || !strcmp(json_string_value(owner), j->set->names.entries[index].name))
			table->entries[table->count++] = *e;
	}
	for (size_t i = 0; i < from->file_count && !ret; i++)
		ret = lt_table_add_file(table, from->files[i], err);
	for (size_t i = 0; i < from->meta_count && !ret; i++)
		ret = lt_table_add_meta(table, from->meta[i].key, from->meta[i].value, err);
	return ret ? lt_fail_in(err, ret, "%s", j->set->label) : 0;
}

/* A tensor that its owner lacks is listed, as unreadable. */
static int add_absent(struct lt_table *table, const struct join *j, struct lt_error *err)
{
	struct lt_error why;
	struct lt_str name;
	json_t *owner;

	json_object_keylen_foreach(j->set->owners, name.data, name.len, owner) {
		struct lt_entry *entry;
		int ret;

		if (owner_has(j, owner, name))
			continue;
		entry = &table->entries[table->count++];
		*entry = (struct lt_entry){ .name = lt_table_text(table, name) };
		if (!entry->name.data)
			return lt_fail_nomem(err);
		lt_error_set(&why, -EBADMSG, "the index puts it in %s, which does not have it",
			     json_string_value(owner));
		ret = lt_table_mark_unreadable(table, entry, j->set->label, &why, err);
		if (ret)
			return ret;
	}
	return 0;
}

static int join_tables(struct lt_table *table, const struct join *j, struct lt_error *err)
{
	static const struct lt_error ambiguous = {
		-EBADMSG, "several shards have it, and no index says which copy counts"
	};
	int ret = lt_table_reserve(table, j->members, err);

	table->format = j->set->names.count ? j->shards[0].format : lt_format_safetensors.name;
	for (size_t i = 0; i < j->set->names.count && !ret; i++)
		ret = add_shard(table, j, i, err);
	if (!ret)
		ret = add_absent(table, j, err);
	if (!ret)
		ret = lt_table_seal(table, LT_DUPLICATES_MARK, err);
	for (size_t i = 0; i < table->count && !ret; i++)
		if (table->entries[i].ambiguous)
			ret = lt_table_mark_unreadable(table, &table->entries[i], j->set->label,
						       &ambiguous, err);
	return ret;
}

int lt_shards_join(struct lt_table *table, struct lt_opener opener, struct lt_shard_set *set,
		   struct lt_error *err)
{
	struct join j = { .set = set,
			  .opener = opener,
			  .shards = calloc(set->names.count + 1, sizeof(*j.shards)),
			  .aliases = json_object() };
	int ret;

	lt_listing_sort(&set->names);
	ret = j.shards && j.aliases ? open_shards(&j, err) : lt_fail_nomem(err);
	if (!ret)
		ret = join_tables(table, &j, err);
	if (!ret)
		ret = lt_assemblers_call(joined, table, j.shards, set->names.count, err);
	for (size_t i = 0; j.shards && i < set->names.count; i++)
		lt_table_destroy(&j.shards[i]);
	free(j.shards);
	json_decref(j.aliases);
	return ret;
}
