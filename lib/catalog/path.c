// SPDX-License-Identifier: MIT
/* From a path or a source to a table, by whichever name its files go. */
#include <unistd.h>

#include "base/error.h"
#include "catalog/catalog.h"
#include "catalog/checked.h"
#include "format/format.h"
#include "io/codec/decompress.h"
#include "io/sums/summed.h"

static int parse(struct lt_table *table, struct lt_source *source, bool may_be_index,
		 struct lt_error *err)
{
	char buf[LT_HEAD_MAX];
	struct lt_str head;
	int ret = lt_format_head(&head, buf, source, err);

	if (ret)
		return ret;
	if (may_be_index && lt_format_is_json(head))
		return lt_catalog_index(table, source, err);
	lt_stream_ration(source->serial, true);
	ret = lt_format_parse(table, source, head, err);
	lt_stream_ration(source->serial, false);
	return ret;
}

/* The block that ends a header also starts the data, so say whose it could be. */
static void name_suspect(struct lt_summed *summed, struct lt_error *err)
{
	uint64_t end = summed->bad_end, start = lt_round_down(end - 1, summed->sums.block);
	struct lt_table table = { 0 };
	const struct lt_entry *first = NULL;
	size_t count = 0;

	if (parse(&table, summed->source.parent, false, NULL))
		table.count = 0;
	for (size_t i = table.count; i--;) {
		const struct lt_entry *e = &table.entries[i];

		if (e->dtype && e->storage->source == summed->source.parent && e->offset < end &&
		    e->offset + e->nbytes > start) {
			first = e;
			count++;
		}
	}
	if (first)
		lt_fail(err, err->code,
			"%s (those bytes are read with the header, and hold tensor '%s'%s)",
			err->message, LT_SHOW(first->name), count > 1 ? " and others" : "");
	lt_table_destroy(&table);
}

static int parse_checked(struct lt_table *table, struct lt_source *source, bool may_be_index,
			 struct lt_error *err)
{
	struct lt_summed *summed = lt_source_summed(source);
	int ret;

	lt_checked_prepare(source);
	ret = parse(table, source, may_be_index, err);
	if (ret == -EBADMSG && err && summed && summed->bad_end)
		name_suspect(summed, err);
	return lt_checked_conclude(table, source, ret, err);
}

int lt_catalog_source(struct lt_table *table, struct lt_source *source, struct lt_error *err)
{
	return parse_checked(table, source, false, err);
}

int lt_catalog_safetensors(struct lt_table *table, struct lt_source *source, struct lt_error *err)
{
	const struct lt_format *format;
	char buf[LT_HEAD_MAX];
	struct lt_str head;
	int ret;

	/* The stored bytes decide, so that a packed file is refused as well. */
	ret = lt_format_head(&head, buf, lt_source_base(source), err);
	if (ret)
		return ret;
	format = lt_format_recognise(head);
	if (!format && lt_name_stranger(head, err) == -ENOEXEC)
		return lt_fail_in(err, -ENOEXEC, "%s", source->name);
	if (format != &lt_format_safetensors)
		return lt_fail(
			err, -ENOEXEC,
			"%s: not a plain safetensors file, and only those are taken here; 'tensor-inspect convert' makes one",
			source->name);
	ret = parse_checked(table, source, false, err);
	/* Bytes that belong to no tensor could be another format's, such as a ZIP directory. */
	if (!ret && table->remarks)
		return lt_fail(
			err, -EBADMSG,
			"%s: not a valid safetensors file: %s; 'tensor-inspect convert' makes one",
			source->name, table->remarks->text);
	return ret;
}

int lt_catalog_open_safetensors(struct lt_table *table, struct lt_opener opener, const char *path,
				struct lt_error *err)
{
	struct lt_source *source;
	int ret;

	/* A packed file of that name must not stand in. */
	if (access(path, F_OK))
		return lt_fail_sys(err, lt_errno(), "%s", path);
	ret = lt_source_open(&source, opener, path, err);
	if (ret)
		return ret;
	ret = lt_catalog_safetensors(table, source, err);
	lt_source_unref(source);
	return ret;
}

int lt_catalog_raw(struct lt_table *table, struct lt_source *source, const struct lt_layout *raw,
		   uint64_t raw_offset, struct lt_error *err)
{
	int ret = lt_table_add_file(table, source, err);

	if (ret || (ret = lt_raw_parse(table, source, raw, raw_offset, err)))
		return lt_fail_in(err, ret, "%s", source->name);
	return 0;
}

/* Opens "@prefix.idx", and returns as lt_catalog_pair(). */
static int open_pair(struct lt_source **out, struct lt_opener opener, struct lt_str prefix,
		     struct lt_error *err)
{
	char buf[LT_HEAD_MAX];
	struct lt_error why;
	struct lt_str head;
	int ret = lt_source_open(out, opener, LT_PATH("%.*s.idx", (int)prefix.len, prefix.data),
				 &why);

	/* One that is damaged counts, so that its own error is the one reported. */
	if (ret == -EBADMSG || ret == -ESTALE || ret == -ENOTSUP || lt_is_mishap(ret))
		return lt_fail(err, ret, "%s", why.message);
	if (ret)
		return 0;
	ret = lt_format_head(&head, buf, *out, &why);
	if (ret ? !lt_is_mishap(ret) : lt_format_megatron.recognise(head))
		return 1;
	lt_source_unref(*out);
	return ret ? lt_fail(err, ret, "%s", why.message) : 0;
}

int lt_catalog_pair(struct lt_source **out, struct lt_opener opener, const char *path,
		    struct lt_error *err)
{
	struct lt_str name = lt_path_unpacked(path);

	return lt_str_ends(name, ".bin") ?
		       open_pair(out, opener, (struct lt_str){ path, name.len - 4 }, err) :
		       0;
}

/* What stands for a checkpoint, or for its index, once their folder has been packed. */
static const char *packed_index(char *buf, const char *path)
{
	size_t len = strlen(path) -
		     (lt_str_ends(lt_cstr(path), LT_INDEX_ENDING) ? strlen(LT_INDEX_ENDING) : 0);

	return lt_path_format(buf, "%.*s" LT_PACKED_ENDING LT_INDEX_ENDING, (int)len, path);
}

static int open_source(struct lt_source **out, struct lt_opener opener, const char *path,
		       struct lt_error *err)
{
	const char *index = LT_PATH("%s" LT_INDEX_ENDING, path);
	char packed[PATH_MAX + 1];
	int ret;

	/* Megatron's bare tokens could pass for anything, so their index comes first. */
	if ((ret = lt_catalog_pair(out, opener, path, err)))
		return ret < 0 ? ret : 0;
	/* A save in shards goes by the name that it would have had in one piece. */
	if (access(path, F_OK) && !access(index, F_OK) &&
	    (ret = lt_source_open(out, opener, index, err)) != -ENOENT)
		return ret;
	ret = lt_source_open(out, opener, path, err);
	if (ret != -ENOENT)
		return ret;
	if (!access(packed_index(packed, path), F_OK))
		return lt_source_open(out, opener, packed, err);
	ret = open_pair(out, opener, lt_cstr(path), err);
	return ret > 0 ? 0 : ret ? ret : -ENOENT;
}

/* A save that changes between one piece and shards moves from one name to the other. */
static bool is_under_either_name(const char *path)
{
	return !access(path, F_OK) || !access(LT_PATH("%s" LT_INDEX_ENDING, path), F_OK) ||
	       !access(path, F_OK);
}

int lt_catalog_path(struct lt_table *table, struct lt_opener opener, const char *path,
		    struct lt_error *err)
{
	for (int tries = 0; tries < LT_OPEN_TRIES; tries++) {
		struct lt_source *source;
		bool overtaken;
		int ret = open_source(&source, opener, path, err);

		if (ret == -ENOENT && tries + 1 < LT_OPEN_TRIES && is_under_either_name(path))
			continue;
		if (ret)
			return ret == -EISDIR ? lt_catalog_folder(table, opener, path, err) : ret;
		ret = parse_checked(table, source, true, err);
		/* Shards change after their index, so if that stands they are of one save. */
		overtaken = (ret || table->file_count > 1) &&
			    lt_source_replaced(lt_source_base(source));
		lt_source_unref(source);
		if (!ret && table->file_count == 1 && lt_split_is_part(table))
			return lt_catalog_split(table, opener, path, err);
		if (!overtaken)
			return ret;
		lt_table_destroy(table);
	}
	return lt_fail(err, -ESTALE, "%s: it keeps being replaced while it is opened", path);
}

int lt_catalog_open(struct lt_table *table, struct lt_opener opener, const char *path,
		    const struct lt_layout *raw, uint64_t raw_offset, struct lt_error *err)
{
	struct lt_source *source;
	int ret;

	if (!raw)
		return lt_catalog_path(table, opener, path, err);
	opener.headerless = true;
	ret = lt_source_open(&source, opener, path, err);
	if (ret)
		return ret;
	ret = lt_catalog_raw(table, source, raw, raw_offset, err);
	lt_source_unref(source);
	return ret;
}
