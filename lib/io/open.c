// SPDX-License-Identifier: MIT
/* Opening a file with all that is stacked on it. */
#include "io/open.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "base/path.h"
#include "io/codec/ltz.h"
#include "io/codec/zst.h"
#include "io/sums/summed.h"

struct lt_opener lt_opener_of(struct lt_source *source)
{
	return (struct lt_opener){ .ctx = source->ctx,
				   .unchecked = lt_source_base(source)->facts.unchecked };
}

/* Returns 1, 0 if there is no such file, or an error. */
static int open_if_there(struct lt_disk **out, struct lt_context *ctx, const char *path,
			 struct lt_error *err)
{
	int ret;

	/* A server that does not answer has not said that there is none. */
	if (access(path, F_OK) && errno != EIO && errno != ESTALE && errno != ETIMEDOUT &&
	    errno != ENOTCONN && errno != ENOMEM)
		return 0;
	ret = lt_disk_open(out, ctx, path, err);
	return ret == -ENOENT ? 0 : ret ? ret : 1;
}

int lt_sums_pending(struct lt_disk **out, struct lt_context *ctx, const char *path,
		    struct lt_error *err)
{
	int ret = open_if_there(out, ctx, LT_STAGED(path, "sums"), err);

	/* They are their writer's alone for a moment, while the data is still beside them. */
	if (ret == -EACCES && !access(LT_STAGED(path, "data"), F_OK))
		return 0;
	if (ret == -EACCES)
		ret = open_if_there(out, ctx, LT_STAGED(path, "sums"), err);
	if (ret <= 0)
		return ret;
	/* A save that gives up removes its checksums before its data, so look in reverse. */
	if (!access(LT_STAGED(path, "data"), F_OK))
		ret = 0;
	else if (errno != ENOENT)
		ret = lt_fail_sys(err, lt_errno(), "%s", LT_STAGED(path, "data"));
	else
		ret = !lt_source_replaced(&(*out)->source);
	if (ret <= 0)
		lt_source_unref(&(*out)->source);
	return ret;
}

static void forget_unused(struct lt_disk *disk)
{
	free(disk->source.facts.unused_sums.path);
	disk->source.facts.unused_sums = (struct lt_unused_sums){ 0 };
}

/* Returns 1 with the checksums that go with @path, 0 if it has none, or an error. */
static int stack_sums(struct lt_source **out, struct lt_disk *disk, const char *path, bool *growing,
		      struct lt_error *err)
{
	const char *name = LT_PATH("%s" LT_SUMS_ENDING, path);
	struct lt_context *ctx = disk->source.ctx;
	struct lt_disk *file;
	int ret = lt_sums_pending(&file, ctx, path, err);

	if (ret > 0) {
		bool none = !file->source.size;

		ret = none ? 0 : lt_summed_new(out, disk, file, growing, err);
		lt_source_unref(&file->source);
		/* An appender's count only once its header has been written. */
		if (!ret || !*growing)
			return ret ? ret : !none;
		forget_unused(disk);
	} else if (ret) {
		return ret;
	}
	ret = open_if_there(&file, ctx, name, err);
	/* Whoever has been let in to the file alone can read it with any other program. */
	if (ret == -EACCES) {
		disk->source.facts.unused_sums =
			(struct lt_unused_sums){ .path = strdup(name), .why = LT_SUMS_UNREADABLE };
		return disk->source.facts.unused_sums.path ? 0 : lt_fail_nomem(err);
	}
	if (ret <= 0)
		return ret;
	ret = lt_summed_new(out, disk, file, growing, err);
	lt_source_unref(&file->source);
	return ret ? ret : 1;
}

/* Returns as stack_sums(). */
static int find_sums(struct lt_source **out, struct lt_disk *disk, bool *growing,
		     struct lt_error *err)
{
	const char *path = disk->source.name;
	int ret = stack_sums(out, disk, path, growing, err);

	if (!ret && !disk->source.facts.unused_sums.path && disk->path &&
	    readlink(path, (char[1]){ 0 }, 1) > 0)
		ret = stack_sums(out, disk, disk->path, growing, err);
	return ret;
}

/*
 * For a file that is not of the size that its checksums cover. A header gives the size, so its
 * parser will refuse one that is only cut short.
 */
static bool may_be_replaced(const struct lt_disk *disk, struct lt_opener opener, bool growing)
{
	const struct lt_unused_sums *unused = &disk->source.facts.unused_sums;
	struct lt_str name = lt_cstr(disk->source.name);

	if (unused->why == LT_SUMS_OTHER_CONTENT)
		return true;
	if (lt_str_ends(name, LT_ZSTD_ENDING))
		return false;
	return !opener.headerless || (disk->source.size > unused->size && !growing);
}

/* Sets *@again if a writer may have come between the file and its checksums. */
static int open_checked(struct lt_source **out, struct lt_opener opener, const char *path,
			bool last_try, bool *again, struct lt_error *err)
{
	struct lt_disk *disk;
	bool growing = false;
	int ret = lt_disk_open(&disk, opener.ctx, path, err);

	*again = false;
	if (ret)
		return ret;
	disk->source.facts.unchecked = opener.unchecked;
	if (!opener.unchecked)
		ret = find_sums(out, disk, &growing, err);
	if (ret == -EBADMSG && disk->source.facts.unused_sums.path && (!growing || last_try) &&
	    may_be_replaced(disk, opener, growing) && !lt_source_replaced(&disk->source) &&
	    !lt_source_touched(&disk->source))
		ret = 0;
	if (ret >= 0 && disk->source.ops->sample)
		disk->source.ops->sample(&disk->source);
	if (!ret) {
		*out = &disk->source;
		return 0;
	}
	*again = ret < 0 && growing;
	if (lt_source_replaced(&disk->source)) {
		if (ret > 0)
			lt_source_unref(*out);
		ret = lt_fail(err, -ESTALE, "the file keeps being replaced while it is opened");
		*again = true;
	}
	lt_source_unref(&disk->source);
	return ret > 0 ? 0 : lt_fail_in(err, ret, "%s", path);
}

bool lt_disk_has_sums(const struct lt_disk *disk)
{
	return !access(LT_PATH("%s" LT_SUMS_ENDING, disk->source.name), F_OK) ||
	       (disk->path && !access(LT_PATH("%s" LT_SUMS_ENDING, disk->path), F_OK));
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
		bool again = !i || !access(name, F_OK);

		for (int tries = 0; again && tries < LT_OPEN_TRIES; tries++)
			ret = open_checked(out, opener, name, tries + 1 == LT_OPEN_TRIES, &again,
					   err);
	}
	return ret ? ret : lt_source_unpack(out, opener.headerless, err);
}
