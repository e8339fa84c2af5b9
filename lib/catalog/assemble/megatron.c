// SPDX-License-Identifier: MIT
/* Megatron's datasets: pairing an .idx with the .bin that holds its bare tokens. */
#include "catalog/assemble/assembler.h"
#include "io/sums/summed.h"

/* Returns 1 with "@prefix.idx" if that is a Megatron index, 0 if it is not, or an error. */
static int open_index(struct lt_source **out, struct lt_opener opener, struct lt_str prefix,
		      struct lt_error *err)
{
	char buf[LT_HEAD_MAX];
	struct lt_error why;
	struct lt_str head;
	int ret;

	opener.optional = true;
	ret = lt_source_open(out, opener, LT_PATH("%.*s.idx", (int)prefix.len, prefix.data), &why);
	/* One that is damaged counts, so that its own error is the one reported. */
	if (ret == -EBADMSG || ret == -ESTALE || ret == -ENOTSUP || lt_is_transient(ret))
		return lt_fail(err, ret, "%s", why.message);
	if (ret)
		return 0;
	ret = lt_format_head(&head, buf, *out, &why);
	if (ret ? !lt_is_transient(ret) : lt_format_megatron.recognise(head))
		return 1;
	lt_source_unref(*out);
	return ret ? lt_fail(err, ret, "%s", why.message) : 0;
}

/* Bare tokens could pass for any format, so their index is looked for before they are read. */
static int open_by_tokens(struct lt_source **out, struct lt_opener opener, const char *path,
			  bool absent, struct lt_error *err)
{
	struct lt_str name = lt_path_unpacked(path);

	if (!lt_str_ends(name, ".bin"))
		return 0;
	return open_index(out, opener, (struct lt_str){ path, name.len - strlen(".bin") }, err);
}

static int open_by_prefix(struct lt_source **out, struct lt_opener opener, const char *path,
			  struct lt_error *err)
{
	return open_index(out, opener, lt_cstr(path), err);
}

/* This goes by the name as given: where both files are links, their targets can lie apart. */
static int open_tokens(struct lt_source **out, struct lt_opener opener, struct lt_source *index,
		       struct lt_error *err)
{
	struct lt_str name = lt_path_unpacked(index->name);
	int ret;

	if (!lt_source_base(index)->facts.by_name || !lt_str_ends(name, ".idx"))
		return lt_fail(
			err, -ENOTSUP,
			"a Megatron index opens only by a path that ends in .idx, which leads to its .bin");
	opener.headerless = true;
	ret = lt_source_open(out, opener,
			     LT_PATH("%.*s%s", (int)name.len - 3, name.data,
				     name.data[name.len - 3] == 'I' ? "BIN" : "bin"),
			     err);
	return ret ? lt_fail_in(err, ret, "cannot open its tokens") : 0;
}

/* The parser has left the first entry, that of the tokens, with no storage. */
static int attach_tokens(struct lt_table *table, struct lt_source *tokens, struct lt_error *err)
{
	struct lt_entry *entry = table->entries;
	int ret = lt_table_add_file(table, tokens, err);

	if (ret)
		return ret;
	/* An appender commits its tokens before their index, and removes its mark after that. */
	if (entry->nbytes > tokens->size ||
	    (entry->nbytes < tokens->size && !lt_source_base(tokens)->facts.has_end_mark))
		return lt_fail(err, -EBADMSG,
			       "it describes %" PRIu64 " bytes of %s tokens, but %s has %" PRIu64,
			       entry->nbytes, lt_dtype_name(entry->dtype), tokens->name,
			       tokens->size);
	if (entry->nbytes < tokens->size && lt_source_summed(tokens) &&
	    (ret = lt_summed_shorten(lt_source_summed(tokens), entry->nbytes, err)))
		return lt_fail_in(err, ret, "%s", tokens->name);
	entry->storage = lt_table_storage(table, tokens);
	return entry->storage ? 0 : lt_fail_nomem(err);
}

static int add_tokens(struct lt_table *table, struct lt_opener opener, const char *path,
		      struct lt_error *err)
{
	struct lt_source *tokens = NULL;
	int ret;

	if (table->format != lt_format_megatron.name || table->file_count != 1)
		return 0;
	ret = open_tokens(&tokens, opener, table->files[0], err);
	if (!ret) {
		ret = attach_tokens(table, tokens, err);
		lt_source_unref(tokens);
	}
	return ret ? lt_fail_in(err, ret, "%s", table->files[0]->name) : 0;
}

const struct lt_assembler lt_assembler_megatron = {
	.open_before = open_by_tokens,
	.open_after = open_by_prefix,
	.extend = add_tokens,
	.format = &lt_format_megatron,
	.main_tensor = "tokens",
};
