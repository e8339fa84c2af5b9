// SPDX-License-Identifier: MIT
/* Giving a tensor the other names that a saved state ties to it. */
#include "catalog/assemble/ties.h"

#include "catalog/assemble/assembler.h"
#include "format/json.h"

#define VERSION_MAX 2
#define DAMAGED "its metadata '" LT_STATE_KEY "' is damaged"

static int parse_version(struct lt_json *j)
{
	int64_t version = 0;
	int ret = lt_json_size(j, &version);

	if (!ret && (!version || version > VERSION_MAX))
		return lt_fail(j->err, -ENOTSUP,
			       "its state is of version %" PRId64 "; only 1 and 2 are known",
			       version);
	return ret;
}

/* The root comes after the ties and is not read, as it can be large and is Python's to judge. */
static int parse_state(struct lt_table *ties, bool *nested, struct lt_json *j)
{
	bool has_version = false, has_ties = false;
	struct lt_str key = { 0 };
	int ret;

	if (!lt_json_take(j, '{'))
		return lt_json_expected(j, "an object");
	for (size_t n = 0; (ret = lt_json_more(j, '}', n)) > 0; n++) {
		ret = lt_json_key(j, &key);
		if (ret)
			return ret;
		if (lt_str_is(key, "root")) {
			*nested = lt_json_peek(j) != 'n';
			if (has_version && has_ties)
				return 0;
		}
		if (lt_str_is(key, "version")) {
			has_version = true;
			ret = parse_version(j);
		} else if (lt_str_is(key, "ties")) {
			has_ties = true;
			ret = lt_json_take(j, '{') ? lt_json_metadata(j, ties) :
						     lt_json_expected(j, "an object of ties");
		} else {
			ret = lt_json_skip_value(j);
		}
		if (ret)
			return ret;
	}
	if (!ret && !(has_version && has_ties))
		return lt_fail(j->err, -EBADMSG, "it has no %s", has_version ? "ties" : "version");
	return ret;
}

int lt_ties_parse(struct lt_table *ties, bool *nested, struct lt_str state, struct lt_error *err)
{
	/* The reader decodes strings in place, so it needs a copy. */
	char *text = lt_table_alloc(ties, state.len + LT_JSON_PADDING);
	struct lt_json j = { .start = text, .at = text, .err = err };
	int ret;

	if (!text)
		return lt_fail_nomem(err);
	memcpy(text, state.data, state.len);
	memset(text + state.len, 0, LT_JSON_PADDING);
	*nested = false;
	ret = parse_state(ties, nested, &j);
	return ret == -EBADMSG ? lt_fail_in(err, ret, DAMAGED) : ret;
}

/* A shard that is opened alone has the ties of the others too, so those are dropped. */
static int add_entries(struct lt_table *ties, const struct lt_table *table, struct lt_error *err)
{
	int ret = lt_table_reserve(ties, ties->meta_count, err);

	if (ret)
		return ret;
	for (size_t i = 0; i < ties->meta_count; i++) {
		struct lt_keyed tie = ties->meta[i];
		const struct lt_entry *stored = lt_table_find(table, tie.value.text);

		if (!stored || lt_table_find(table, tie.key))
			continue;
		ties->meta[ties->count] = tie;
		ties->entries[ties->count] = *stored;
		ties->entries[ties->count++].name = tie.key;
	}
	ties->meta_count = ties->count;
	ret = lt_table_seal(ties, LT_DUPLICATES_REFUSE, err);
	return ret == -EBADMSG ? lt_fail_in(err, ret, DAMAGED) : ret;
}

/* A state that cannot be read is an error only for a caller who has asked for its ties. */
static int resolve_ties(struct lt_table *table, const struct lt_file_opts *opts,
			struct lt_error *err)
{
	const struct lt_meta *state = lt_table_find_meta(table, lt_cstr(LT_STATE_KEY));
	struct lt_table *ties;
	bool nested = false;
	int ret;

	if (!state)
		return 0;
	ties = lt_table_alloc(table, sizeof(*ties));
	if (!ties)
		return lt_fail_nomem(err);
	*ties = (struct lt_table){ 0 };
	if (state->type == LT_META_TEXT)
		ret = lt_ties_parse(ties, &nested, state->text, err);
	else
		ret = lt_fail(err, -EBADMSG, DAMAGED ": it is not text");
	if (!ret && ties->meta_count)
		ret = add_entries(ties, table, err);
	table->nested_state = ret || nested;
	if (!ret && ties->count) {
		table->ties = ties;
		return 0;
	}
	lt_table_destroy(ties);
	if (!ret || (!(opts->flags & LT_FILE_LIST_TIES) && ret != -ENOMEM))
		return 0;
	return lt_fail_in(err, ret, "%s", table->files[0]->name);
}

const struct lt_assembler lt_assembler_ties = { .finish = resolve_ties };
