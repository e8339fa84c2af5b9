// SPDX-License-Identifier: MIT
/* Taking a prefix off the names that have it, such as the "module." of a wrapped model. */
#include "catalog/assemble/assembler.h"
#include "catalog/assemble/ties.h"

static bool strip(struct lt_str *name, const char *prefix)
{
	size_t len = strlen(prefix);

	if (name->len <= len || !lt_str_starts(*name, prefix))
		return false;
	*name = (struct lt_str){ name->data + len, name->len - len };
	return true;
}

static bool strip_entries(struct lt_table *table, const char *prefix)
{
	bool any = false;

	for (struct lt_entry *e = table->entries; e && e < table->entries + table->count; e++) {
		e->stripped = strip(&e->name, prefix);
		any |= e->stripped;
	}
	return any;
}

/* A saved state goes by the stored names, so it no longer applies. Its ties stay in the table. */
static void remove_state(struct lt_table *table)
{
	size_t kept = 0;

	for (size_t i = 0; i < table->meta_count; i++)
		if (!lt_str_is(table->meta[i].key, LT_STATE_KEY))
			table->meta[kept++] = table->meta[i];
	table->meta_count = kept;
	table->nested_state = false;
}

static int reseal(struct lt_table *table, struct lt_error *err)
{
	struct lt_table *ties = table->ties;
	int ret = lt_table_reseal(table, err);

	if (!ret && ties)
		ret = lt_table_reseal(ties, err);
	for (size_t i = 0; !ret && ties && i < ties->count; i++)
		if (lt_table_find(table, ties->entries[i].name))
			ret = lt_fail(err, -EBADMSG, "two tensors are named '%s'",
				      LT_SHOW(ties->entries[i].name));
	return ret;
}

static int strip_prefix(struct lt_table *table, const struct lt_file_opts *opts,
			struct lt_error *err)
{
	const char *prefix = opts->strip_prefix;
	struct lt_table *ties = table->ties;
	bool any;
	int ret;

	if (!prefix || !*prefix)
		return 0;
	any = strip_entries(table, prefix);
	if (ties)
		any |= strip_entries(ties, prefix);
	if (!any)
		return 0;
	for (size_t i = 0; ties && i < ties->count; i++) {
		ties->meta[i].key = ties->entries[i].name;
		strip(&ties->meta[i].value.text, prefix);
	}
	table->stripped_len = strlen(prefix);
	remove_state(table);
	ret = reseal(table, err);
	if (ret == -EBADMSG)
		return lt_fail_in(err, -EINVAL, "%s: without the prefix '%s'",
				  table->files[0]->name, LT_SHOW(lt_cstr(prefix)));
	return ret;
}

const struct lt_assembler lt_assembler_prefix = { .finish = strip_prefix };
