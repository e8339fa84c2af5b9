// SPDX-License-Identifier: MIT
/* Finding a distributed checkpoint among the files of a folder, or of a pattern. */
#include "catalog/assemble/distributed/distributed.h"
#include "format/format.h"

#define DIGITS "0123456789"
#define HUB_SHARD "shard-[0-9]*-model-*-of-*.safetensors*"

/* What trainers keep beside a distributed checkpoint, and no model goes by. */
static bool is_trainer_file(const struct lt_weights_name *file)
{
	return lt_weights_is_side_file(file) ||
	       lt_path_matches("@(common|meta|metadata|train*|extra_state*|dataloader*|rng*).*",
			       file->whole, FNM_CASEFOLD);
}

static const char *find_other_model(const struct lt_folder *f)
{
	for (const struct lt_weights_name *file = f->files; file < f->files + f->count; file++)
		if ((file->format != LT_WEIGHTS_UNKNOWN || file->form == LT_FORM_INDEX) &&
		    file->format != LT_WEIGHTS_NUMPY && !lt_weights_is_dcp_data(file) &&
		    !is_trainer_file(file))
			return file->name;
	return NULL;
}

/* Returns 1, 0 or an error. Other programs have files of such a name too. */
static int is_metadata(const struct lt_folder *f, const char *name, struct lt_error *err)
{
	struct lt_opener opener = f->opener;
	struct lt_source *source;
	char buf[LT_HEAD_MAX];
	struct lt_str head;
	int ret;

	opener.unchecked = true;
	ret = lt_source_open(&source, opener, LT_PATH("%s/%s", f->path, name), err);
	if (!ret) {
		ret = lt_format_head(&head, buf, source, err);
		lt_source_unref(source);
	}
	if (ret)
		return lt_is_transient(ret) ? ret : 0;
	return lt_dcp_recognise(head);
}

int lt_folder_open_dcp(struct lt_table *table, const struct lt_folder *f, struct lt_error *err)
{
	const char *whole = NULL, *of_rank = NULL, *name, *other;
	struct lt_folder chosen = *f;
	bool has_data = false;
	int ret;

	for (size_t i = 0; i < f->listing.count; i++) {
		const struct lt_listed *e = &f->listing.entries[i];

		if (e->kind == LT_NAME_FOLDER)
			continue;
		if (!strcmp(e->name, LT_DCP_METADATA))
			whole = e->name;
		else if (!of_rank && lt_path_matches(LT_DCP_RANK_METADATA, e->name, 0))
			of_rank = e->name;
	}
	for (size_t i = 0; i < f->count; i++)
		has_data |= lt_weights_is_dcp_data(&f->files[i]);
	name = whole ? whole : of_rank;
	ret = !name ? 0 : has_data ? 1 : is_metadata(f, name, err);
	if (ret <= 0)
		return ret;
	other = whole && of_rank ? of_rank : f->opener.pickles ? NULL : find_other_model(f);
	if (other)
		return lt_fail(
			err, -EINVAL,
			"%s: the folder holds several models (the distributed checkpoint %s, %s); open one by its path",
			f->path, name, other);
	chosen.opener.in_folder = true;
	ret = lt_folder_open_child(table, &chosen, name, err);
	if (ret == -ENOEXEC || (ret == -ENOTSUP && !table->format))
		return lt_fail(err, -EBADMSG,
			       "%s: its %s is damaged, and is not a distributed checkpoint's",
			       f->path, name);
	return ret ? ret : 1;
}

/* Where the one number starts that tells two names apart; or -1 if more than that does. */
static ssize_t find_differing_number(const char *a, const char *b)
{
	size_t at = 0;

	while (a[at] && a[at] == b[at])
		at++;
	while (at && strchr(DIGITS, a[at - 1]))
		at--;
	if (!strspn(a + at, DIGITS) || !strspn(b + at, DIGITS) ||
	    strcmp(a + at + strspn(a + at, DIGITS), b + at + strspn(b + at, DIGITS)) != 0)
		return -1;
	return (ssize_t)at;
}

static bool are_of_ranks(const struct lt_weights_name *const *files, size_t count)
{
	ssize_t at = count > 1 ? find_differing_number(files[0]->name, files[1]->name) : -1;
	bool hub = true, saved = at >= 0;

	for (size_t i = 0; i < count; i++) {
		hub &= lt_path_matches(HUB_SHARD, files[i]->name, 0);
		saved &= files[i]->format != LT_WEIGHTS_SAFETENSORS &&
			 !lt_weights_is_dcp_data(files[i]);
		saved &= !i || find_differing_number(files[0]->name, files[i]->name) == at;
	}
	return count && (hub || saved);
}

int lt_folder_open_ranks(struct lt_table *table, const struct lt_folder *f, struct lt_error *err)
{
	const struct lt_weights_name **files = calloc(f->count + 1, sizeof(void *));
	struct lt_listing paths = { 0 };
	size_t count = 0;
	int ret = files ? 0 : lt_fail_nomem_in(err, f->path);

	for (size_t i = 0; !ret && i < f->count; i++)
		if (!is_trainer_file(&f->files[i]))
			files[count++] = &f->files[i];
	if (!are_of_ranks(files, count))
		count = 0;
	for (size_t i = 0; !ret && i < count; i++) {
		char *path = lt_path_join(lt_cstr(f->path), files[i]->name);

		ret = path ? lt_listing_add(&paths, path, LT_NAME_FILE, err) : lt_fail_nomem(err);
		free(path);
	}
	if (!ret && count)
		ret = lt_rank_files_open(table, f->opener, f->path, &paths, err);
	lt_listing_destroy(&paths);
	free(files);
	return ret;
}

int lt_pattern_open_ranks(struct lt_table *table, struct lt_opener opener, const char *pattern,
			  struct lt_error *err)
{
	struct lt_listing paths = { 0 };
	struct lt_error why;
	int ret = strpbrk(pattern, "*?[") ? lt_pattern_expand(&paths, opener, pattern, &why) : 0;

	if (lt_is_transient(ret))
		lt_fail(err, ret, "%s", why.message);
	else
		ret = !ret && paths.count ?
			      lt_rank_files_open(table, opener, pattern, &paths, err) :
			      0;
	lt_listing_destroy(&paths);
	return ret;
}
