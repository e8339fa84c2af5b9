// SPDX-License-Identifier: MIT
/* Packing and unpacking files and folders. */
#include <dirent.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "format/format.h"
#include "io/codec/ltz.h"
#include "io/sums/summed.h"
#include "io/local/write/permissions.h"
#include "store/sink.h"
#include "io/local/write/workdir.h"
#include "store/files/visitor.h"
#include "io/walk.h"

struct region {
	uint64_t offset, nbytes;
	enum lt_dtype dtype;
};

struct copy {
	struct lt_survey survey;
	struct lt_stage stage;
	struct lt_sink sink;
	bool packing;
	const char *from;

	/* The tensors of the file that is being packed, by offset, and the next of them. */
	struct region *regions, *next, *end;
	uint64_t announced; /* up to here, the sink knows what comes */
	uint64_t size;

	char *stale; /* the last checksum file that proved to be of other content */
};

static int by_offset(const void *left, const void *right)
{
	const struct region *a = left, *b = right;

	return (a->offset > b->offset) - (a->offset < b->offset);
}

static int find_regions(struct copy *c, const struct lt_table *table, struct lt_source *file,
			struct lt_error *err)
{
	free(c->regions);
	c->next = c->end = c->regions = calloc(table->count + 1, sizeof(*c->regions));
	if (!c->regions)
		return lt_fail_nomem(err);
	for (const struct lt_entry *e = table->entries; e < table->entries + table->count; e++)
		if (e->dtype && e->storage->source == file && e->nbytes)
			*c->end++ = (struct region){ e->offset, e->nbytes, e->dtype };
	qsort(c->regions, (size_t)(c->end - c->regions), sizeof(*c->regions), by_offset);
	return 0;
}

static int announce(struct copy *c, struct lt_error *err)
{
	uint64_t at = c->announced;

	while (c->next < c->end && c->next->offset < at)
		c->next++;
	if (c->next < c->end && c->next->offset == at) {
		c->announced += c->next->nbytes;
		return lt_sink_announce(&c->sink, c->next->dtype, c->next->nbytes, err);
	}
	c->announced = c->next < c->end ? c->next->offset : c->size;
	return lt_sink_announce(&c->sink, LT_DTYPE_NONE, c->announced - at, err);
}

static int take(void *arg, const void *data, size_t len, struct lt_error *err)
{
	struct copy *c = arg;
	int ret = 0;

	for (size_t part, done = 0; !ret && done < len; done += part) {
		if (c->sink.position == c->announced && (ret = announce(c, err)))
			break;
		part = lt_min(len - done, c->announced - c->sink.position);
		ret = lt_sink_write(&c->sink, (const char *)data + done, part, err);
	}
	return ret;
}

/* Packs @file if it has a @table, and otherwise writes it as it reads. */
static int copy_file(struct copy *c, const struct lt_table *table, struct lt_source *file,
		     const char *to, const char *like, unsigned int flags, struct lt_error *err)
{
	int ret = find_regions(c, table ? table : &(struct lt_table){ 0 }, file, err);

	lt_survey_enter(&c->survey, lt_source_base(file)->size);
	c->announced = 0;
	c->size = file->size;
	flags |= c->survey.opts.flags & LT_STORE_KEEP_CACHED ? LT_OUTPUT_CACHED : 0;
	/* The new checksums must not vouch for a member that fails its own. */
	if (!ret && table)
		ret = lt_survey_check_archive(&c->survey, table, file, false, err);
	if (ret < 0 || (ret = lt_sink_open(&c->sink, to, like, file->size, table, flags, err)) ||
	    (ret = lt_survey_read(&c->survey, file, take, c, err)) ||
	    (ret = lt_sink_close(&c->sink, err)))
		return ret;
	/* The sync can have taken long, and it is not too late to stop. */
	ret = lt_survey_advance(&c->survey, 0, 0, err);
	if (ret)
		return ret;
	lt_survey_report(&c->survey,
			 (struct lt_report){ .path = file->name,
					     .checksums = table ? "ltz" : NULL,
					     .bytes_read = lt_source_base(file)->size,
					     .bytes_written = c->sink.output.position });
	return 0;
}

static bool is_packed(struct lt_source *file)
{
	return lt_source_is_ltz(file) || file->serial;
}

static int pack_one(struct copy *c, struct lt_error *err)
{
	const struct lt_store_opts *opts = &c->survey.opts;
	struct lt_table table = { 0 };
	struct lt_source *file = NULL;
	int ret = lt_catalog_open(&table, c->survey.opener, c->from, opts->raw, opts->raw_offset,
				  err);

	if (!ret)
		file = table.file_count == 1 ? table.files[0] : lt_survey_file(&table, c->from);
	if (!ret && (!file || lt_str_ends(lt_cstr(file->name), ".json")))
		ret = lt_fail(
			err, -EINVAL,
			"%s is made of several files; pack their folder, or convert it to one .safetensors.ltz",
			c->from);
	if (!ret)
		ret = copy_file(c, &table, file, LT_IN_STAGE(&c->stage, "data"), c->from, 0, err);
	lt_table_destroy(&table);
	return ret ? ret : lt_stage_publish(&c->stage, NULL, err);
}

static int open_packed(struct lt_source **out, struct copy *c, const char *path,
		       struct lt_error *err)
{
	struct lt_opener opener = c->survey.opener;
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
	unsigned int flags = access(LT_SUMS_OF(c->stage.target), F_OK) ? 0 : LT_OUTPUT_SUMS;
	struct lt_source *file;
	int ret = open_packed(&file, c, c->from, err);

	if (ret)
		return ret;
	if (c->survey.opener.unchecked && lt_disk_has_sums(lt_source_disk(lt_source_base(file))))
		flags = 0;
	ret = check_ending(c->stage.target, file, err);
	if (!ret)
		ret = copy_file(c, NULL, file, LT_IN_STAGE(&c->stage, "data"), c->from, flags, err);
	lt_source_unref(file);
	return ret ? ret : lt_stage_publish(&c->stage, lt_sink_sums(&c->sink), err);
}

static int copy_as_it_is(struct copy *c, const char *from, const char *to, struct lt_error *err)
{
	struct lt_disk *disk;
	int ret = lt_disk_open(&disk, c->survey.opener.ctx, from, err);

	if (ret)
		return ret;
	ret = copy_file(c, NULL, &disk->source, to, from, 0, err);
	lt_source_unref(&disk->source);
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
		if (lt_is_staged(table->files[i]))
			return lt_fail(
				err, -EBUSY,
				"%s: a save is under way, or was cut off with its shards still hidden; convert it to a new folder first",
				from);
		all_plain &= !is_packed(table->files[i]);
	}
	return copy_as_it_is(c, from, all_plain ? packed_name(renamed, to) : to, err);
}

static int pack_other(struct copy *c, const char *from, const char *to, struct lt_error *err)
{
	char buf[PATH_MAX + 1];
	const char *renamed = packed_name(buf, to);
	/* An index comes before its checksum file, which follows it. */
	bool follows =
		renamed != to &&
		!access(LT_PATH("%.*s", (int)(strrchr(renamed, '.') - renamed), renamed), F_OK);

	return copy_as_it_is(c, from, follows ? renamed : to, err);
}

static int pack_found(struct copy *c, const char *from, const char *to, struct lt_error *err)
{
	struct lt_table table = { 0 };
	struct lt_source *file;
	int ret;

	/* Once the file is unpacked, nothing would show that it was written after them. */
	if (c->stale && !strcmp(from, c->stale))
		return 0;
	ret = lt_survey_open(&c->survey, &table, from, err);
	file = lt_survey_file(&table, from);
	if (file && lt_str_ends(lt_cstr(from), ".json"))
		ret = pack_index(c, &table, from, to, err);
	else if (file && !is_packed(file))
		ret = copy_file(c, &table, file, LT_PATH("%s" LT_PACKED_ENDING, to), from, 0, err);
	else if (ret >= 0)
		ret = pack_other(c, from, to, err);
	if (!ret && file && lt_source_stale_sums(file)) {
		free(c->stale);
		c->stale = strdup(LT_SUMS_OF(from));
		ret = c->stale ? 0 : lt_fail_nomem(err);
	}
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
	ret = copy_file(c, NULL, file, LT_PATH("%.*s", (int)lt_path_unpacked(to).len, to), from, 0,
			err);
	lt_source_unref(file);
	return ret;
}

static int copy_found(void *arg, const struct lt_found *found, struct lt_error *err)
{
	struct copy *c = arg;
	const char *to = LT_PATH("%s/%s", LT_IN_STAGE(&c->stage, "data"), found->within);
	int ret = lt_survey_go_on(&c->survey, err);

	if (ret)
		return ret;
	if (found->fault)
		return lt_fail(err, found->fault->code, "%s", found->fault->message);
	if (found->leaving)
		return lt_sync_folder(to, err);
	if (S_ISDIR(found->st.st_mode)) {
		ret = lt_make_folder_like(to, found->path, &found->st);
		return ret ? lt_fail_sys(err, ret, "cannot make a folder") : 0;
	}
	ret = (c->packing ? pack_found : unpack_found)(c, found->path, to, err);
	if (ret == -EEXIST)
		return lt_fail(err, ret, "%s is there both packed and not; remove one of the two",
			       found->path);
	return ret;
}

static int not_dots(const struct dirent *entry)
{
	return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

static int copy_folder(struct copy *c, struct lt_error *err)
{
	struct dirent **entries = NULL;
	int ret, count = scandir(c->stage.target, &entries, not_dots, NULL);
	bool vacant = !count || (count < 0 && errno == ENOENT);

	if (count < 0 && lt_is_mishap(lt_errno()))
		return lt_fail_sys(err, lt_errno(), "cannot list it");
	while (count > 0)
		free(entries[--count]);
	free(entries);
	if (!vacant)
		return lt_fail(err, -EEXIST, "it exists, and a folder is %s to a new one",
			       c->packing ? "packed" : "unpacked");
	if ((ret = lt_survey_measure(&c->survey, c->from, err)) ||
	    (ret = lt_walk(c->from, copy_found, c, err)))
		return ret;
	return lt_stage_publish(&c->stage, NULL, err);
}

static int run(const char *from, const char *to, const struct lt_store_opts *opts, bool packing,
	       struct lt_error *err)
{
	struct copy c = { .packing = packing, .from = from };
	bool folder = lt_is_folder(from);
	size_t len = strlen(to);
	int ret = lt_survey_init(&c.survey, opts, LT_STORE_KEEP_CACHED | LT_STORE_NO_VERIFY, err);

	if (ret)
		return ret;
	if (folder && c.survey.opts.raw)
		return lt_fail(err, -EISDIR, "%s: a folder, and a raw layout is for a file", from);
	/* The name would mislead every other program, and may be that of another model. */
	if (!folder && (packing ? !lt_str_ends(lt_cstr(to), LT_PACKED_ENDING) :
				  lt_path_matches("*.@(ltz|zst)", to, FNM_CASEFOLD)))
		return lt_fail(err, -EINVAL, "%s: not written: the name of %s", to,
			       packing ? "a packed file must end in .ltz" :
					 "an unpacked file must not end in .ltz or .zst");
	while (folder && len > 1 && to[len - 1] == '/')
		len--;
	/* A packed file always has checksums, which must not hide what the old ones show. */
	c.survey.opener.unchecked &= !packing;
	c.sink.ctx = c.survey.opts.context;
	c.stage.waiting = (struct lt_waiting){ lt_survey_idle, &c.survey };
	ret = lt_stage_open(&c.stage, c.sink.ctx, LT_PATH("%.*s", (int)len, to), err);
	if (!ret && folder)
		ret = copy_folder(&c, err);
	else if (!ret && !(ret = lt_stage_check_file(&c.stage, err)))
		ret = packing ? pack_one(&c, err) : unpack_one(&c, err);
	lt_sink_destroy(&c.sink);
	lt_stage_close(&c.stage);
	free(c.regions);
	free(c.stale);
	return ret ? lt_stage_fail(&c.stage, ret, to, err) : 0;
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
