// SPDX-License-Identifier: MIT
/* Packing and unpacking files and folders. */
#include <fnmatch.h>
#include <stdlib.h>

#include "base/error.h"
#include "format/format.h"
#include "io/codec/ltz.h"
#include "io/sums/summed.h"
#include "store/files/visitor.h"
#include "store/sink.h"

struct copy {
	struct lt_visitor visitor;
	struct lt_txn *txn;
	struct lt_sink sink;
	bool packing;
	const char *from;

	/* The last checksum file that proved to be of other content. */
	char stale_sums[PATH_MAX + 1];
	/* The checksum file of the last index that was given another name. */
	char renamed_sums[PATH_MAX + 1];
};

/* One file on its way to the sink, which is told where each of its tensors starts. */
struct transfer {
	struct lt_sink *sink;
	struct lt_extent *tensors; /* only if it is being packed */
	size_t count, next;
	uint64_t announced; /* up to here, the sink knows what comes */
	uint64_t size;
};

static int announce(struct transfer *t, struct lt_error *err)
{
	uint64_t at = t->announced;
	enum lt_dtype dtype = LT_DTYPE_NONE;

	while (t->next < t->count && t->tensors[t->next].offset < at)
		t->next++;
	t->announced = t->next < t->count ? t->tensors[t->next].offset : t->size;
	if (t->announced == at) {
		t->announced += t->tensors[t->next].length;
		dtype = t->tensors[t->next].dtype;
	}
	return lt_sink_announce(t->sink, dtype, t->announced - at, err);
}

static int consume(void *arg, const void *data, size_t len, struct lt_error *err)
{
	struct transfer *t = arg;
	int ret = 0;

	for (size_t part, done = 0; !ret && done < len; done += part) {
		if (t->sink->position == t->announced)
			ret = announce(t, err);
		part = lt_min(len - done, t->announced - t->sink->position);
		if (!ret)
			ret = lt_sink_write(t->sink, (const char *)data + done, part, err);
	}
	return ret;
}

/*
 * Writes @file as the member @to, or as the transaction's own name if that is NULL. It needs a
 * @table to be packed.
 */
static int copy_file(struct copy *c, const struct lt_table *table, struct lt_source *file,
		     const char *to, const char *like, enum lt_sink_form form, struct lt_error *err)
{
	struct lt_txn_member member = { .name = to, .like = like, .min_size = file->size };
	struct transfer t = { .sink = &c->sink, .size = file->size };
	int ret = table ? lt_table_extents(&t.tensors, &t.count, table, file, err) : 0;

	lt_visitor_enter(&c->visitor, lt_source_base(file)->size);
	/* The new checksums must not vouch for a member that fails its own. */
	if (!ret && table)
		ret = lt_visitor_check_archive(&c->visitor, table, file, false, err);
	if (ret >= 0)
		ret = lt_sink_open(&c->sink, c->visitor.opts.context, c->txn, member, form, err);
	if (!ret)
		ret = lt_visitor_read(&c->visitor, file, consume, &t, err);
	free(t.tensors);
	if (!ret)
		ret = lt_sink_close(&c->sink, err);
	/* The sync can have taken long, and it is not too late to stop. */
	if (!ret)
		ret = lt_visitor_advance(&c->visitor, 0, 0, err);
	if (ret)
		return ret;
	lt_visitor_report(&c->visitor,
			  (struct lt_report){ .path = file->name,
					      .checksums = table ? "ltz" : NULL,
					      .bytes_read = lt_source_base(file)->size,
					      .bytes_written = c->sink.output.position });
	return 0;
}

/* The table's file that has this path, or NULL. */
static struct lt_source *find_file(const struct lt_table *table, const char *path)
{
	for (size_t i = 0; i < table->file_count; i++)
		if (!strcmp(table->files[i]->name, path))
			return table->files[i];
	return NULL;
}

static bool is_packed(struct lt_source *file)
{
	return lt_source_is_ltz(file) || file->serial;
}

static int pack_one(struct copy *c, struct lt_error *err)
{
	const struct lt_store_opts *opts = &c->visitor.opts;
	struct lt_table table = { 0 };
	struct lt_source *file = NULL;
	int ret = lt_catalog_open(&table, c->visitor.opener, c->from, opts->raw, opts->raw_offset,
				  err);

	if (!ret)
		file = table.file_count == 1 ? table.files[0] : find_file(&table, c->from);
	if (!ret && (!file || lt_str_ends(lt_cstr(file->name), ".json")))
		ret = lt_fail(
			err, -EINVAL,
			"%s is made of several files; pack their folder, or convert it to one .safetensors.ltz",
			c->from);
	if (!ret)
		ret = copy_file(c, &table, file, NULL, c->from, LT_SINK_PACKED, err);
	lt_table_destroy(&table);
	return ret;
}

static int open_packed(struct lt_source **out, struct copy *c, const char *path,
		       struct lt_error *err)
{
	struct lt_opener opener = c->visitor.opener;
	int ret;

	opener.headerless = lt_str_ends(lt_cstr(path), LT_PACKED_ENDING);
	ret = lt_source_open(out, opener, path, err);
	if (ret || is_packed(*out))
		return ret;
	lt_source_unref(*out);
	return lt_fail(err, -ENOEXEC, "%s is neither an .ltz nor a .zst file", path);
}

/* Whoever gives the ending of another format expects a conversion. */
static int check_ending(const char *to, struct lt_source *file, struct lt_error *err)
{
	static const struct {
		const char *pattern;
		const struct lt_format *format;
	} endings[] = { { "*.npy", &lt_format_npy },
			{ "*.npz", &lt_format_archive },
			{ "*.gguf", &lt_format_gguf },
			{ "*.safetensors", &lt_format_safetensors } };
	const struct lt_format *format;
	char buf[LT_HEAD_MAX];
	struct lt_str head;
	int ret = lt_format_head(&head, buf, file, err);

	format = ret ? NULL : lt_format_recognise(head);
	for (size_t i = 0; format && i < ARRAY_SIZE(endings); i++)
		if (format != endings[i].format &&
		    lt_path_matches(endings[i].pattern, to, FNM_CASEFOLD))
			return lt_fail(
				err, -EINVAL,
				"%s does not hold a %s file; unpacking keeps the format, and converting changes it",
				file->name, endings[i].pattern + 1);
	return ret;
}

static int unpack_one(struct copy *c, struct lt_error *err)
{
	/* Whoever kept checksums of the file that this replaces still has them. */
	bool with_sums = lt_name_exists(c->visitor.opener, LT_SUMS_OF(c->txn->name));
	struct lt_source *file;
	int ret = open_packed(&file, c, c->from, err);

	if (ret)
		return ret;
	if (c->visitor.opener.unchecked && lt_source_has_sums(lt_source_base(file)))
		with_sums = false;
	ret = check_ending(c->txn->name, file, err);
	if (!ret)
		ret = copy_file(c, NULL, file, NULL, c->from,
				with_sums ? LT_SINK_SUMMED : LT_SINK_PLAIN, err);
	lt_source_unref(file);
	return ret;
}

static int copy_as_it_is(struct copy *c, const char *from, const char *to, struct lt_error *err)
{
	struct lt_source *file;
	int ret = lt_scheme_open(&file, c->visitor.opener.ctx, from, err);

	if (ret)
		return ret;
	ret = copy_file(c, NULL, file, to, from, LT_SINK_PLAIN, err);
	lt_source_unref(file);
	return ret;
}

/* The name that a packed save would give this index, or its checksum file. */
static const char *packed_name(char *buf, const char *path)
{
	const char *mark = strstr(lt_path_name(path), ".safetensors" LT_INDEX_ENDING);
	int stem = mark ? (int)(mark - path + strlen(".safetensors")) : 0;

	if (!mark || !lt_path_matches(LT_INDEX_ENDING "?(" LT_SUMS_ENDING ")", path + stem, 0))
		return path;
	return lt_path_format(buf, "%.*s" LT_PACKED_ENDING "%s", stem, path, path + stem);
}

/* With that name, a later packed save to the folder replaces it, and a plain one does not. */
static int pack_index(struct copy *c, const struct lt_table *table, const char *from,
		      const char *to, struct lt_error *err)
{
	char renamed[PATH_MAX + 1];
	bool all_plain = true;

	for (size_t i = 1; i < table->file_count; i++) {
		if (lt_is_in_slot(table->files[i]))
			return lt_fail(
				err, -EBUSY,
				"%s: a save is under way, or was cut off with its shards still hidden; convert it to a new folder first",
				from);
		all_plain &= !is_packed(table->files[i]);
	}
	if (!all_plain)
		return copy_as_it_is(c, from, to, err);
	lt_path_format(c->renamed_sums, "%s" LT_SUMS_ENDING, from);
	return copy_as_it_is(c, from, packed_name(renamed, to), err);
}

static int pack_found(struct copy *c, const char *from, const char *to, struct lt_error *err)
{
	struct lt_table table = { 0 };
	char renamed[PATH_MAX + 1];
	struct lt_source *file;
	int ret;

	/* Once the file is unpacked, nothing would show that it was written after them. */
	if (!strcmp(from, c->stale_sums))
		return 0;
	/* The walk comes to an index before its checksum file, whose name has to follow. */
	if (!strcmp(from, c->renamed_sums))
		return copy_as_it_is(c, from, packed_name(renamed, to), err);
	ret = lt_visitor_open(&c->visitor, &table, from, err);
	file = find_file(&table, from);
	if (file && lt_str_ends(lt_cstr(from), ".json"))
		ret = pack_index(c, &table, from, to, err);
	else if (file && !is_packed(file) && !lt_is_dcp_metadata(&table, file))
		ret = copy_file(c, &table, file, LT_PATH("%s" LT_PACKED_ENDING, to), from,
				LT_SINK_PACKED, err);
	else if (ret >= 0)
		ret = copy_as_it_is(c, from, to, err);
	if (!ret && file && lt_source_stale_sums(file))
		lt_path_format(c->stale_sums, "%s" LT_SUMS_ENDING, from);
	lt_table_destroy(&table);
	return ret;
}

static int unpack_found(struct copy *c, const char *from, const char *to, struct lt_error *err)
{
	const char *mark = strstr(lt_path_name(to), LT_PACKED_ENDING LT_INDEX_ENDING);
	struct lt_source *file;
	int ret;

	/* The index of a packed save names the shards as they are once unpacked. */
	if (mark)
		return copy_as_it_is(
			c, from,
			LT_PATH("%.*s%s", (int)(mark - to), to, mark + strlen(LT_PACKED_ENDING)),
			err);
	if (!lt_str_ends(lt_cstr(from), LT_PACKED_ENDING))
		return copy_as_it_is(c, from, to, err);
	ret = open_packed(&file, c, from, err);
	if (ret)
		return ret;
	ret = copy_file(c, NULL, file, LT_PATH("%.*s", (int)lt_path_unpacked(to).len, to), from,
			LT_SINK_PLAIN, err);
	lt_source_unref(file);
	return ret;
}

static int copy_found(void *arg, const struct lt_found *found, struct lt_error *err)
{
	struct copy *c = arg;
	const char *to = found->within + strspn(found->within, "/");
	struct lt_txn_member folder = { .name = to, .like = found->path, .is_folder = true };
	int ret = lt_visitor_check_stopped(&c->visitor, err);

	if (ret)
		return ret;
	if (found->fault)
		return lt_fail(err, found->fault->code, "%s", found->fault->message);
	if (found->is_folder)
		return found->leaving ? 0 : c->txn->ops->create(c->txn, &folder, err);
	ret = (c->packing ? pack_found : unpack_found)(c, found->path, to, err);
	if (ret == -EEXIST)
		return lt_fail(err, ret, "%s is there both packed and not; remove one of the two",
			       found->path);
	return ret;
}

static int begin(struct copy *c, const char *to, bool folder, struct lt_error *err)
{
	struct lt_txn_opts opts = {
		.ctx = c->visitor.opts.context,
		.is_folder = folder,
		.keep_cached = c->visitor.opts.flags & LT_STORE_KEEP_CACHED,
		.waiting = { lt_visitor_idle, &c->visitor },
		.interrupt = { lt_visitor_idle, &c->visitor },
	};
	size_t len = strlen(to);
	int ret;

	while (folder && len > 1 && to[len - 1] == '/')
		len--;
	ret = lt_txn_begin(&c->txn, LT_PATH("%.*s", (int)len, to), &opts, err);
	if (ret == -ENOTEMPTY)
		return lt_fail(err, -EEXIST, "it exists, and a folder is %s to a new one",
			       c->packing ? "packed" : "unpacked");
	return ret;
}

static int run(const char *from, const char *to, const struct lt_store_opts *opts, bool packing,
	       struct lt_error *err)
{
	struct copy c = { .packing = packing, .from = from };
	int ret = lt_visitor_init(&c.visitor, opts, LT_STORE_KEEP_CACHED | LT_STORE_NO_VERIFY, err);
	bool folder = !ret && lt_name_is_folder(c.visitor.opener, from);

	if (ret)
		return ret;
	if (folder && c.visitor.opts.raw)
		return lt_fail(err, -EISDIR, "%s: a folder, and a raw layout is for a file", from);
	/* The name would mislead every other program, and may be that of another model. */
	if (!folder && (packing ? !lt_str_ends(lt_cstr(to), LT_PACKED_ENDING) :
				  lt_path_matches("*.@(ltz|zst)", to, FNM_CASEFOLD)))
		return lt_fail(err, -EINVAL, "%s: not written: the name of %s", to,
			       packing ? "a packed file must end in .ltz" :
					 "an unpacked file must not end in .ltz or .zst");
	/* A packed file always has checksums, which must not hide what the old ones show. */
	c.visitor.opener.unchecked &= !packing;
	ret = begin(&c, to, folder, err);
	if (!ret && folder)
		ret = lt_visitor_walk(&c.visitor, from, copy_found, &c, err);
	else if (!ret)
		ret = packing ? pack_one(&c, err) : unpack_one(&c, err);
	if (!ret)
		ret = c.txn->ops->commit(c.txn, err);
	lt_sink_destroy(&c.sink);
	return lt_txn_end(c.txn, ret, to, err);
}

int lt_file_pack(const char *from, const char *to, const struct lt_store_opts *opts,
		 struct lt_error *err)
{
	return run(from, to, opts, true, err);
}

int lt_file_unpack(const char *from, const char *to, const struct lt_store_opts *opts,
		   struct lt_error *err)
{
	return run(from, to, opts, false, err);
}
