// SPDX-License-Identifier: MIT
/* An index has each of its three arrays in one piece, so it is held whole and written whole. */
#include "store/append-index.h"

#include <stdlib.h>

#include "io/in-place.h"
#include "store/append-formats.h"

static int load_member(struct lt_tensor **out, const struct lt_table *table, const char *name,
		       struct lt_error *err)
{
	struct lt_tensor *lazy;
	int ret = lt_entry_tensor(&lazy, lt_table_find(table, lt_cstr(name)), err);

	if (ret)
		return ret;
	ret = lt_tensor_load(out, lazy, NULL, err);
	lt_tensor_unref(lazy);
	return ret;
}

static int read_lengths(struct lt_megatron_index *content, const struct lt_table *table,
			struct lt_error *err)
{
	struct lt_tensor *lengths = NULL;
	uint64_t tokens = 0;
	void *data;
	int ret = load_member(&lengths, table, "lengths", err);

	if (!ret)
		ret = lt_tensor_data(&data, lengths, err);
	for (int64_t i = 0; !ret && i < lengths->shape[0]; i++) {
		tokens += ((const uint32_t *)data)[i];
		ret = lt_megatron_add_sequence(content, ((const uint32_t *)data)[i], err);
	}
	lt_tensor_unref(lengths);
	/* The next index gets its positions from the lengths. */
	if (!ret && tokens != (uint64_t)table->entries->shape[0])
		return lt_fail(err, -EBADMSG,
			       "corrupt index: its lengths do not add up to its tokens");
	return ret;
}

static int read_index(struct lt_append_index *index, const struct lt_table *table,
		      struct lt_error *err)
{
	struct lt_megatron_index *content = &index->content;
	void *data;
	int ret;

	if (!lt_table_find(table, lt_cstr("documents")) || lt_table_find(table, lt_cstr("modes")))
		return lt_fail(err, -ENOTSUP,
			       "nothing can be added to an index that is fairseq's, or has modes");
	ret = read_lengths(content, table, err);
	if (!ret)
		ret = load_member(&index->old_starts, table, "documents", err);
	if (ret || (ret = lt_tensor_data(&data, index->old_starts, err)))
		return ret;
	content->old_starts = data;
	content->old_count = (uint64_t)index->old_starts->shape[0];
	if (!content->old_count ||
	    (uint64_t)content->old_starts[content->old_count - 1] != content->sequences)
		return lt_fail(err, -ENOTSUP,
			       "its last document does not end with its last sequence");
	index->is_stored = true;
	return 0;
}

int lt_append_index_init(struct lt_append_index *index, const char *path, enum lt_dtype dtype,
			 const struct lt_table *table, struct lt_error *err)
{
	int ret = lt_resolve_path(&index->path, LT_IDX_OF(path), err);

	index->content.dtype = dtype;
	return ret || !table ? ret : read_index(index, table, err);
}

int lt_append_index_add(struct lt_append_index *index, uint64_t length, struct lt_error *err)
{
	index->is_stored = false;
	return lt_megatron_add_sequence(&index->content, (uint32_t)length, err);
}

int lt_append_index_commit(struct lt_append_index *index, struct lt_context *ctx,
			   struct lt_error *err)
{
	struct lt_text text = { 0 };
	int ret;

	if (index->is_stored)
		return 0;
	ret = lt_megatron_image(&text, &index->content, err);
	if (!ret)
		ret = lt_replace_file(ctx, index->path, (struct lt_str){ text.data, text.len },
				      err);
	free(text.data);
	index->is_stored = !ret;
	return ret ? lt_fail_in(err, ret, "%s", lt_path_name(index->path)) : 0;
}

void lt_append_index_destroy(struct lt_append_index *index)
{
	lt_tensor_unref(index->old_starts);
	free(index->content.lengths);
	free(index->path);
}
