// SPDX-License-Identifier: MIT
/* Opening a file with all that is stacked on it. */
#include "io/open.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/path.h"
#include "io/codec/ltz.h"
#include "io/codec/zst.h"
#include "io/names.h"
#include "io/sums/end-mark.h"
#include "io/sums/summed.h"

struct lt_opener lt_opener_of(struct lt_source *source)
{
	return (struct lt_opener){ .ctx = source->ctx,
				   .unchecked = lt_source_base(source)->facts.unchecked };
}

/* Whether asking about @path would take a request, as opening it does. */
static bool asking_is_slow(struct lt_opener opener, const char *path)
{
	return lt_scheme_of(path)->depth && !opener.listings;
}

/* Returns 1, 0 if there is no such file, or an error. */
static int open_if_there(struct lt_source **out, struct lt_opener opener, const char *path,
			 struct lt_error *err)
{
	int ret;

	if (!asking_is_slow(opener, path) && !lt_name_may_exist(opener, path))
		return 0;
	ret = lt_scheme_open(out, opener.ctx, path, err);
	if (ret)
		return ret == -ENOENT ? 0 : ret;
	return 1;
}

int lt_sums_pending(struct lt_source **out, struct lt_context *ctx, const char *path,
		    struct lt_error *err)
{
	const char *sums = LT_STAGED(path, "sums"), *data = LT_STAGED(path, "data");
	struct lt_opener opener = { .ctx = ctx };
	int ret = open_if_there(out, opener, sums, err);

	/* They are their writer's alone for a moment, while the data is still beside them. */
	if (ret == -EACCES && lt_name_exists(opener, data))
		return 0;
	if (ret == -EACCES)
		ret = open_if_there(out, opener, sums, err);
	if (ret <= 0)
		return ret;
	/* A save that gives up removes its checksums before its data, so look in reverse. */
	ret = lt_probe(&(struct lt_name_info){ 0 }, opener, data, true);
	if (ret == -ENOENT && !lt_source_replaced(*out))
		return 1;
	lt_source_unref(*out);
	return ret && ret != -ENOENT ? lt_fail_sys(err, ret, "%s", data) : 0;
}

/* Whether the hidden folder of a save to @path may be there. Only local saves have one. */
static bool may_have_save(struct lt_opener opener, const char *path)
{
	char *folder = (char *)LT_STAGED(path, "");

	folder[strlen(folder) - 1] = '\0';
	return !lt_scheme_of(path)->depth && lt_name_may_exist(opener, folder);
}

/* Returns 1 with @file under the checksums that go with @path, 0 if it has none, or an error. */
static int stack_sums(struct lt_source **out, struct lt_opener opener, struct lt_source *file,
		      const char *path, bool *growing, struct lt_error *err)
{
	const char *name = LT_SUMS_OF(path);
	struct lt_unused_sums *unused = &file->facts.unused_sums;
	struct lt_source *sums;
	int ret = may_have_save(opener, path) ? lt_sums_pending(&sums, file->ctx, path, err) : 0;

	if (ret < 0)
		return ret;
	if (ret) {
		bool none = !sums->size;

		ret = none ? 0 : lt_summed_open(out, file, sums, growing, err);
		lt_source_unref(sums);
		/* An appender's checksums count only once its header has been written. */
		if (!ret || !*growing)
			return ret ? ret : !none;
		free(unused->path);
		*unused = (struct lt_unused_sums){ 0 };
	}
	ret = open_if_there(&sums, opener, name, err);
	/* Whoever has been let in to the file alone can read it with any other program. */
	if (ret == -EACCES) {
		*unused =
			(struct lt_unused_sums){ .path = strdup(name), .why = LT_SUMS_UNREADABLE };
		return unused->path ? 0 : lt_fail_nomem(err);
	}
	if (ret <= 0)
		return ret;
	ret = lt_summed_open(out, file, sums, growing, err);
	lt_source_unref(sums);
	return ret ? ret : 1;
}

static const char *real_name(struct lt_source *file)
{
	const struct lt_scheme *scheme = lt_scheme_of(file->name);

	return scheme->real_name ? scheme->real_name(file) : NULL;
}

/* Returns as stack_sums(). The checksums of a link lie beside the link, or beside its target. */
static int find_sums(struct lt_source **out, struct lt_opener opener, struct lt_source *file,
		     bool *growing, struct lt_error *err)
{
	const char *target = real_name(file);
	struct lt_name_info info;
	int ret;

	/* A file that is newer than the listing can have checksums that are newer too. */
	if (!lt_listing_has(opener, file->name))
		opener = lt_opener_fresh(opener);
	ret = stack_sums(out, opener, file, file->name, growing, err);
	if (ret || file->facts.unused_sums.path || !target || !strcmp(target, file->name))
		return ret;
	if (lt_probe(&info, opener, file->name, false) || info.kind != LT_NAME_LINK)
		return 0;
	return stack_sums(out, opener, file, target, growing, err);
}

/*
 * For a file that is not of the size that its checksums cover. A header gives the size, so its
 * parser will refuse one that is only cut short.
 */
static bool may_be_replaced(const struct lt_source *file, struct lt_opener opener, bool growing)
{
	const struct lt_unused_sums *unused = &file->facts.unused_sums;
	struct lt_str name = lt_cstr(file->name);

	if (unused->why == LT_SUMS_OTHER_CONTENT)
		return true;
	if (lt_str_ends(name, LT_ZSTD_ENDING))
		return false;
	return !opener.headerless || (file->size > unused->size && !growing);
}

/* Without checksums, an end mark still tells where the committed rows end. */
static int end_at_commit(struct lt_source *file, bool *growing, struct lt_error *err)
{
	uint64_t committed;
	int ret = lt_end_mark_read(&committed, file, err);

	*growing |= ret == -ESTALE;
	if (ret <= 0)
		return ret;
	file->facts.growing = file->facts.has_end_mark = true;
	file->size = committed;
	return 0;
}

/* Sets *@again if a writer may have come between the file and its checksums. */
static int try_open(struct lt_source **out, struct lt_opener opener, const char *path,
		    bool last_try, bool *again, struct lt_error *err)
{
	struct lt_source *file;
	bool growing = false;
	int ret = lt_scheme_open(&file, opener.ctx, path, err);

	*again = false;
	if (ret)
		return ret;
	file->facts.unchecked = opener.unchecked;
	if (!opener.unchecked)
		ret = find_sums(out, opener, file, &growing, err);
	if (ret == -EBADMSG && file->facts.unused_sums.path && (!growing || last_try) &&
	    may_be_replaced(file, opener, growing) && !lt_source_replaced(file) &&
	    !lt_source_touched(file))
		ret = 0;
	if (!ret && opener.headerless)
		ret = end_at_commit(file, &growing, err);
	if (ret >= 0 && file->ops->sample)
		file->ops->sample(file);
	if (!ret) {
		*out = file;
		return 0;
	}
	/* An appender that has been freed leaves checksums that do not say that the file grew. */
	*again = ret < 0 && (growing || (file->facts.unused_sums.path && lt_source_touched(file)));
	/* Asking would cost a request, and no read of a remote file that was replaced succeeds. */
	if ((ret == -EBADMSG || !lt_scheme_of(path)->depth) && lt_source_replaced(file)) {
		if (ret > 0)
			lt_source_unref(*out);
		ret = lt_fail(err, -ESTALE, "the file keeps being replaced while it is opened");
		*again = true;
	}
	lt_source_unref(file);
	return ret > 0 ? 0 : lt_fail_in(err, ret, "%s", path);
}

int lt_source_open_stored(struct lt_source **out, struct lt_opener opener, const char *path,
			  struct lt_error *err)
{
	for (int tries = 1;; tries++) {
		bool again;
		int ret = try_open(out, opener, path, tries == LT_OPEN_TRIES, &again, err);

		if (!again || tries == LT_OPEN_TRIES)
			return ret;
		opener = lt_opener_fresh(opener);
	}
}

bool lt_source_has_sums(struct lt_source *file)
{
	struct lt_opener opener = lt_opener_of(file);
	const char *target = real_name(file);

	return lt_name_exists(opener, LT_SUMS_OF(file->name)) ||
	       (target && lt_name_exists(opener, LT_SUMS_OF(target)));
}

/* Other content under that name, such as a web page, is left for the formats to name. */
static bool nearly_ltz(const char magic[8])
{
	return !memcmp(magic, LT_LTZ_MAGIC, 4) || !memcmp(magic + 4, &LT_LTZ_MAGIC[4], 4);
}

int lt_source_unpack(struct lt_source **source, bool headerless, struct lt_error *err)
{
	struct lt_source *parent = *source, *stored = lt_source_unchecked(parent);
	bool named_zst = lt_str_ends(lt_cstr(parent->name), LT_ZSTD_ENDING);
	char magic[8] = { 0 };
	/* A damaged magic is found with the header, which can also tell what else is hit. */
	int ret = lt_source_read(stored, magic, lt_min(stored->size, sizeof(magic)), 0, err);

	if (!ret && !memcmp(magic, LT_LTZ_MAGIC, sizeof(magic)))
		ret = lt_ltz_open(source, parent, err);
	else if (!ret && lt_zst_recognise(magic) && (named_zst || !headerless))
		ret = lt_zst_open(source, parent, err);
	else if (!ret && lt_str_ends(lt_cstr(parent->name), LT_PACKED_ENDING) &&
		 (headerless || nearly_ltz(magic)))
		ret = lt_fail(err, -EBADMSG, "damaged: it does not start as .ltz files do");
	else if (!ret)
		return 0;
	if (ret)
		lt_fail_in(err, ret, "%s", parent->name);
	lt_source_unref(parent);
	return ret;
}

int lt_source_open(struct lt_source **out, struct lt_opener opener, const char *path,
		   struct lt_error *err)
{
	static const char *const endings[] = { "", LT_PACKED_ENDING, LT_ZSTD_ENDING };
	int ret = -ENOENT;

	for (size_t i = 0; ret == -ENOENT && i < ARRAY_SIZE(endings); i++) {
		const char *name = LT_PATH("%s%s", path, endings[i]);

		/* An expected file may be newer than a listing that lacks it. */
		if ((!i && !opener.optional) || lt_name_may_exist(opener, name))
			ret = lt_source_open_stored(out, opener, name, err);
	}
	return ret ? ret : lt_source_unpack(out, opener.headerless, err);
}
