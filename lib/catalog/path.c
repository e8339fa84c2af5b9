// SPDX-License-Identifier: MIT
/* From a path or a source to a table, by whichever name its files go. */
#include "catalog/assemble/assembler.h"
#include "catalog/assemble/distributed/distributed.h"
#include "io/codec/decompress.h"
#include "io/sums/summed.h"
#include "tensor/quirks.h"

static bool is_named_as_file(const char *path)
{
	return lt_path_matches(
		"*.@(safetensors|json|gguf|np[yz]|bin|idx|pt|pth|ckpt|onnx|arrow|zip|ltz|zst)",
		path, 0);
}

/* With an @opener, @source may also be a file that only describes others. */
static int parse(struct lt_table *table, const struct lt_opener *opener, struct lt_source *source,
		 struct lt_error *err)
{
	char buf[LT_HEAD_MAX];
	struct lt_str head;
	int ret = lt_format_head(&head, buf, source, err);

	if (!ret && opener)
		ret = lt_assemblers_call(parse, table, *opener, source, head, err);
	if (ret)
		return ret < 0 ? ret : 0;
	lt_decompress_limit_passes(source->serial, true);
	ret = lt_format_parse(table, source, head, err);
	lt_decompress_limit_passes(source->serial, false);
	return ret;
}

/* The block that ends a header also starts the data, so say whose it could be. */
static void name_suspect(struct lt_summed *summed, struct lt_error *err)
{
	uint64_t end = summed->bad_end, start = lt_round_down(end - 1, summed->sums.block);
	struct lt_table table = { 0 };
	const struct lt_entry *first = NULL;
	size_t count = 0;

	if (parse(&table, NULL, summed->source.parent, NULL))
		table.count = 0;
	for (size_t i = table.count; i--;) {
		const struct lt_entry *e = &table.entries[i];

		if (e->dtype && e->storage && e->storage->source == summed->source.parent &&
		    e->offset < end && e->offset + e->nbytes > start) {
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

static int by_offset(const void *left, const void *right)
{
	const struct lt_extent *a = left, *b = right;

	return (a->offset > b->offset) - (a->offset < b->offset);
}

int lt_table_extents(struct lt_extent **out, size_t *count, const struct lt_table *table,
		     const struct lt_source *file, struct lt_error *err)
{
	*count = 0;
	*out = calloc(table->count + 1, sizeof(**out));
	if (!*out)
		return lt_fail_nomem(err);
	for (const struct lt_entry *e = table->entries; e && e < table->entries + table->count; e++)
		if (e->dtype && e->nbytes && e->storage->source == file)
			(*out)[(*count)++] = (struct lt_extent){ e->offset, e->nbytes, e->dtype,
								 e->quirks & LT_SWAPPED };
	qsort(*out, *count, sizeof(**out), by_offset);
	return 0;
}

/* Lets a checksum mismatch be judged by where the tensors lie. */
static int list_extents(struct lt_extent **out, size_t *count, struct lt_source *file,
			struct lt_error *err)
{
	struct lt_table table = { 0 };
	int ret = lt_catalog_source(&table, file, err);

	if (!ret)
		ret = lt_table_extents(out, count, &table, file, err);
	lt_table_destroy(&table);
	return ret;
}

/*
 * Takes what parsing @source has returned. A file of another size than its checksums cover has been
 * replaced, and not damaged, only if it is whole and has no trailing bytes.
 */
static int judge_stale_sums(const struct lt_table *table, struct lt_source *source, int parsed,
			    struct lt_error *err)
{
	struct lt_error size;

	if (!lt_source_is_file(source) || !lt_source_stale_sums(source))
		return parsed;
	if (!parsed && table->has_tail)
		return lt_fail_in(err, lt_fail_other_size(source, err), "%s", source->name);
	/* What the parser says stands, as it may be of a shard or of another kind of file. */
	if (parsed != -EBADMSG && parsed != -ENOEXEC)
		return parsed;
	if (source->facts.unused_sums.why == LT_SUMS_OTHER_CONTENT || table->file_count > 1)
		return parsed;
	lt_fail_other_size(source, &size);
	return lt_fail(err, size.code, "%s: %s (%s)", source->name, size.message,
		       err ? err->message : "");
}

/* @path is what the model was asked for by, or NULL if @source is to be taken as one file. */
static int assemble(struct lt_table *table, struct lt_opener opener, const char *path,
		    struct lt_source *source, struct lt_error *err)
{
	struct lt_summed *summed = lt_source_summed(source);
	int ret;

	if (summed)
		summed->extents = list_extents;
	ret = parse(table, path ? &opener : NULL, source, err);
	if (ret == -EBADMSG && err && summed && summed->bad_end)
		name_suspect(summed, err);
	ret = judge_stale_sums(table, source, ret, err);
	return ret ? ret : lt_assemblers_call(extend, table, opener, path, err);
}

int lt_catalog_source(struct lt_table *table, struct lt_source *source, struct lt_error *err)
{
	return assemble(table, lt_opener_of(source), NULL, source, err);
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
	if (!format && lt_fail_unrecognised(head, err) == -ENOEXEC)
		return lt_fail_in(err, -ENOEXEC, "%s", source->name);
	if (format != &lt_format_safetensors)
		return lt_fail(
			err, -ENOEXEC,
			"%s: not a plain safetensors file, and only those are taken here; 'tensor-inspect convert' makes one",
			source->name);
	ret = lt_catalog_source(table, source, err);
	/* Bytes that belong to no tensor could be another format's, such as a ZIP directory. */
	if (!ret && table->remarks)
		return lt_fail(
			err, -EBADMSG,
			"%s: not a valid safetensors file: %s; 'tensor-inspect convert' makes one",
			source->name, table->remarks->text);
	for (size_t i = 0; !ret && i < table->count; i++)
		if (!table->entries[i].dtype)
			ret = lt_fail(err, table->entries[i].fault->code, "%s",
				      table->entries[i].fault->message);
	return ret;
}

int lt_catalog_raw(struct lt_table *table, struct lt_source *source, const struct lt_layout *raw,
		   uint64_t raw_offset, struct lt_error *err)
{
	int ret = lt_table_add_file(table, source, err);

	if (!ret)
		ret = lt_raw_parse(table, source, raw, raw_offset, err);
	return ret ? lt_fail_in(err, ret, "%s", source->name) : 0;
}

/*
 * Where each question is a request, a name that ends as files' do is opened before it is asked
 * about. Returns 1, 0 if no such file is there, or an error.
 */
static int open_likely_file(struct lt_source **out, struct lt_opener opener, const char *path,
			    struct lt_error *err)
{
	int ret;

	if (!lt_scheme_of(path)->depth || !is_named_as_file(path))
		return 0;
	ret = lt_assemblers_call(open_before, out, opener, path, false, err);
	if (ret)
		return ret;
	ret = lt_source_open_stored(out, opener, path, err);
	if (ret)
		return ret == -ENOENT || ret == -EISDIR ? 0 : ret;
	ret = lt_source_unpack(out, opener.headerless, err);
	return ret ? ret : 1;
}

/*
 * Opens the file that is to be parsed for @path. Fails with -EISDIR for a folder, or with -EAGAIN
 * to be called again.
 */
static int open_source(struct lt_source **out, struct lt_opener opener, const char *path,
		       struct lt_error *err)
{
	struct lt_name_info info;
	int ret = open_likely_file(out, opener, path, err);
	bool absent;

	if (ret)
		return ret < 0 ? ret : 0;
	ret = lt_probe(&info, opener, path, true);
	absent = lt_is_absence(ret);
	/* An object store has nothing to open at the name of a folder. */
	if (!ret && info.kind == LT_NAME_FOLDER)
		return -EISDIR;
	ret = lt_assemblers_call(open_before, out, opener, path, absent, err);
	if (ret)
		return ret < 0 ? ret : 0;
	ret = lt_source_open(out, opener, path, err);
	if (ret != -ENOENT)
		return ret;
	ret = lt_assemblers_call(open_after, out, opener, path, err);
	if (!ret)
		return -ENOENT;
	return ret < 0 ? ret : 0;
}

/* A web server may have files below a name, and nothing at it. @ret and @err stand if it has none.
 */
static int try_as_folder(struct lt_table *table, struct lt_opener opener, const char *path, int ret,
			 struct lt_error *err)
{
	struct lt_listing found;

	if ((ret != -ENOENT && ret != -EACCES) || lt_scheme_of(path)->list ||
	    is_named_as_file(path) || lt_folder_guess(&found, opener, path, NULL))
		return ret;
	lt_listing_destroy(&found);
	return lt_catalog_folder(table, opener, path, err);
}

/* Fails with -EAGAIN if a save has replaced the model while it was being opened. */
static int try_path(struct lt_table *table, struct lt_opener opener, const char *path,
		    struct lt_error *err)
{
	struct lt_source *source;
	int ret = open_source(&source, opener, path, err);

	if (ret == -ENOENT) {
		int found = lt_pattern_open_ranks(table, opener, path, err);

		if (found)
			return found < 0 ? found : 0;
	}
	if (ret)
		return ret == -EISDIR ? lt_catalog_folder(table, opener, path, err) :
					try_as_folder(table, opener, path, ret, err);
	ret = assemble(table, opener, path, source, err);
	/* Shards change after their index, so if that still stands they are of one save. */
	if ((ret || table->file_count > 1) && lt_source_replaced(lt_source_base(source))) {
		lt_table_destroy(table);
		ret = -EAGAIN;
	}
	lt_source_unref(source);
	return ret;
}

int lt_catalog_path(struct lt_table *table, struct lt_opener opener, const char *path,
		    struct lt_error *err)
{
	for (int tries = 0; tries < LT_OPEN_TRIES; tries++) {
		int ret = try_path(table, tries ? lt_opener_fresh(opener) : opener, path, err);

		if (ret != -EAGAIN)
			return ret;
	}
	return lt_fail(err, -ESTALE, "%s: it keeps being replaced while it is opened", path);
}

static int open_pinned(struct lt_table *table, struct lt_opener opener, const char *path,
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

int lt_catalog_open(struct lt_table *table, struct lt_opener opener, const char *path,
		    const struct lt_layout *raw, uint64_t raw_offset, struct lt_error *err)
{
	char *pinned;
	int ret = lt_scheme_pin(&pinned, NULL, opener.ctx, path, err);

	if (ret)
		return ret;
	ret = open_pinned(table, opener, pinned, raw, raw_offset, err);
	free(pinned);
	return ret;
}

bool lt_name_stays_inside(const char *name)
{
	/* With no folder before it, a name could be a URL itself. */
	if (!*name || *name == '/' || strstr(name, "://"))
		return false;
	for (const char *part = name; *part; part += strspn(part, "/")) {
		size_t len = strcspn(part, "/");

		if (lt_str_is((struct lt_str){ part, len }, ".."))
			return false;
		part += len;
	}
	return true;
}
