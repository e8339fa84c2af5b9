// SPDX-License-Identifier: MIT
/* Checked reads, and what a mismatch means. */
#include "io/sums/summed.h"

#include <stdlib.h>

#include "base/checksum.h"
#include "base/error.h"
#include "base/path.h"
#include "io/blocks.h"
#include "io/disk-cache.h"
#include "io/sums/end-mark.h"

/* A hash follows each read of this much, while that is still in the core's cache. */
#define STEP (256 * KiB)

#define SUM_AGAIN "run 'tensor-inspect sum' on it, or delete %s"

static struct lt_summed *summed_of(struct lt_source *source)
{
	return container_of(source, struct lt_summed, source);
}

static struct lt_block summed_block(struct lt_source *source, uint64_t offset)
{
	uint64_t block = summed_of(source)->sums.block, start = lt_round_down(offset, block);

	return (struct lt_block){ start / block, start, lt_min(source->size - start, block) };
}

static enum lt_history history_of(struct lt_summed *s)
{
	if (s->history < 0)
		s->history = (int)lt_sums_history(s->sums_path, &s->sums, s->source.parent);
	return (enum lt_history)s->history;
}

/* What was written after the open does not go with the header, nor with earlier reads. */
static void set_aside(struct lt_summed *s)
{
	if (s->binding || lt_source_touched(s->source.parent))
		return;
	s->source.parent->facts.growing = false;
	s->replaced = true;
}

static int judge(struct lt_summed *s, struct lt_error *err)
{
	int ret;

	if (s->judged || s->replaced)
		return 0;
	ret = lt_file_looks_replaced(s->source.parent, &s->sums, history_of(s), s->extents, err);
	if (ret < 0)
		return ret;
	if (ret)
		set_aside(s);
	s->judged = true;
	return 0;
}

/* Returns 0 if the checksums are not this file's. */
static int mismatch(struct lt_summed *s, uint64_t offset, struct lt_error *err)
{
	struct lt_block block = summed_block(&s->source, offset);
	int ret = 0;

	if (history_of(s) == LT_OTHER_INODE)
		ret = lt_block_looks_edited(s->source.parent, &s->sums, offset, err);
	if (ret < 0)
		return ret;
	if (ret)
		set_aside(s);
	ret = judge(s, err);
	if (ret || s->replaced)
		return ret;
	s->bad_end = offset + block.size;
	lt_cached_forget(s->source.parent, offset);
	ret = lt_source_check(s->source.parent, err);
	if (ret)
		return ret;
	return lt_fail(
		err, -EBADMSG,
		"damaged: the %" PRIu64 " bytes at offset %" PRIu64
		" do not match their checksum; restore the file from a copy or, if another program has edited or replaced it, " SUM_AGAIN,
		block.size, offset, s->sums_path);
}

static int summed_read_blocks(struct lt_source *source, struct lt_block_buffer *w, char *out,
			      size_t len, uint64_t offset, struct lt_error *err)
{
	struct lt_summed *s = summed_of(source);
	uint64_t end = offset + len, good;

	if (offset < s->head_size) {
		len = lt_min(len, s->head_size - offset);
		out = mempcpy(out, s->head + offset, len);
		offset += len;
	}
	for (; offset < end; offset += len, out += len) {
		int ret;

		len = lt_min(end - offset, STEP);
		ret = lt_source_read(source->parent, out, len, offset, err);
		if (ret)
			return ret;
		if (s->replaced)
			continue;
		good = lt_sums_match(&s->sums, &(struct iovec){ out, len }, offset, offset + len);
		if (good < offset + len && (ret = mismatch(s, good, err)))
			return ret;
	}
	return 0;
}

static size_t summed_needs(struct lt_source *source, uint64_t offset, uint64_t *length,
			   struct lt_range ranges[LT_NEEDS_MAX])
{
	uint64_t from = summed_block(source, offset).offset;
	struct lt_block last = summed_block(source, offset + *length - 1);

	ranges[0] = (struct lt_range){ source->parent, from, last.offset + last.size - from };
	return 1;
}

/* Every byte that was read has matched its checksum, whatever was done to the file meanwhile. */
static int summed_check(struct lt_source *source, struct lt_error *err)
{
	struct lt_source *file = source->parent;

	if (file->ops->check_summed && !summed_of(source)->replaced)
		return file->ops->check_summed(file, err);
	return lt_source_check(file, err);
}

static void summed_free(struct lt_source *source)
{
	struct lt_summed *s = summed_of(source);

	lt_sums_destroy(&s->sums);
	free(s->sums_path);
	free(s->head);
	free(s);
}

static const struct lt_source_ops summed_ops = {
	.readv = lt_blocks_readv,
	.block = summed_block,
	.read_blocks = summed_read_blocks,
	.needs = summed_needs,
	.check = summed_check,
	.free = summed_free,
};

struct lt_summed *lt_source_summed(struct lt_source *source)
{
	return source->ops == &summed_ops ? summed_of(source) : NULL;
}

struct lt_summed *lt_source_find_summed(struct lt_source *source)
{
	while (source && !lt_source_summed(source))
		source = source->parent;
	return source ? summed_of(source) : NULL;
}

int lt_summed_stands(struct lt_summed *s, struct lt_error *err)
{
	int ret = judge(s, err);

	return ret ? ret : !s->replaced && history_of(s) != LT_OTHER_INODE;
}

int lt_summed_recheck(struct lt_source *source, atomic_uint *writes_seen,
		      const atomic_uchar *passed, uint64_t offset, uint64_t end,
		      struct lt_error *err)
{
	struct lt_summed *s = summed_of(source);
	unsigned int now = s->source.parent->facts.possible_writes;
	uint64_t first;
	char *buf;
	int ret;

	if (*writes_seen == now || s->replaced)
		return 0;
	buf = malloc(s->sums.block);
	ret = buf ? 0 : lt_fail_nomem(err);
	first = offset / s->sums.block;
	for (uint64_t i = 0; !ret && (first + i) * s->sums.block < end; i++) {
		struct lt_block b = summed_block(source, (first + i) * s->sums.block);

		if (passed[i / 8] >> i % 8 & 1)
			ret = summed_read_blocks(source, NULL, buf, b.size, b.offset, err);
	}
	free(buf);
	if (ret == -EBADMSG)
		return lt_fail_changed(err);
	if (!ret)
		*writes_seen = now;
	return ret;
}

const char *lt_source_stale_sums(struct lt_source *source)
{
	struct lt_summed *s = lt_source_find_summed(source);
	const struct lt_unused_sums *unused = &lt_source_base(source)->facts.unused_sums;

	if (s)
		return s->replaced ? s->sums_path : NULL;
	return unused->why != LT_SUMS_UNREADABLE ? unused->path : NULL;
}

static uint64_t digest(struct lt_source *source, bool may_read)
{
	struct lt_summed *s = lt_source_summed(source);
	uint64_t pair[2] = { 0 };

	if (s && may_read)
		return lt_summed_stands(s, NULL) > 0 ? lt_sums_digest(&s->sums) : 0;
	/* The file's start tells of a rewrite that has put the time back. */
	if (s && history_of(s) == LT_SAME_TIME)
		return lt_sums_digest(&s->sums) ^ source->parent->facts.start_hash;
	if (s || source->checksum_digest)
		return source->checksum_digest;
	for (size_t i = 0; i < source->input_count; i++) {
		pair[1] = digest(source->inputs[i], may_read);
		if (!pair[1])
			return 0;
		pair[0] = i ? lt_checksum(pair, sizeof(pair)) : pair[1];
	}
	return pair[0];
}

uint64_t lt_source_digest(struct lt_source *source)
{
	return source ? digest(source, true) : 0;
}

uint64_t lt_source_known_digest(struct lt_source *source)
{
	return digest(source, false);
}

int lt_fail_other_size(const struct lt_source *file, struct lt_error *err)
{
	uint64_t has = file->size, had = file->facts.unused_sums.size;

	return lt_fail(
		err, -EBADMSG,
		"%s: it has %" PRIu64 " bytes, and its checksums cover %" PRIu64
		"; restore the file from a copy or, if another program has edited or replaced it, " SUM_AGAIN,
		has < had ? "truncated" : "damaged", has, had, file->facts.unused_sums.path);
}

/* Leaves the verdict to the opener, which knows whether a header will vouch for the size. */
static int other_size(struct lt_summed *s, struct lt_error *err)
{
	struct lt_unused_sums *unused = &s->source.parent->facts.unused_sums;
	int ret = lt_file_looks_replaced(s->source.parent, &s->sums, LT_HISTORY_UNKNOWN, NULL, err);

	if (ret < 0)
		return ret;
	free(unused->path);
	*unused = (struct lt_unused_sums){ s->sums_path,
					   ret ? LT_SUMS_OTHER_CONTENT : LT_SUMS_OTHER_SIZE,
					   s->sums.size };
	s->sums_path = NULL;
	return lt_fail_other_size(s->source.parent, err);
}

static int keep_head(struct lt_summed *s, struct lt_error *err)
{
	size_t size = lt_min(lt_max(LT_GROWING_HEAD, s->sums.block), s->sums.size);
	int ret;

	s->head = malloc(size + 1);
	ret = s->head ? summed_read_blocks(&s->source, NULL, s->head, size, 0, err) :
			lt_fail_nomem(err);
	s->head_size = size;
	return ret;
}

/* For a token file with bytes after its commit. Without an end mark, they are another program's. */
static int check_tail(struct lt_summed *s, bool *growing, struct lt_error *err)
{
	struct lt_source *file = s->source.parent;
	uint64_t unused;
	int ret = lt_end_mark_read(&unused, file, err);

	file->facts.has_end_mark = ret > 0;
	if (ret)
		return ret < 0 ? ret : 0;
	*growing = false;
	ret = lt_end_mark_check_none(file, s->sums.size, err);
	return ret ? ret : other_size(s, err);
}

static int check_size(struct lt_summed *s, struct lt_error *err)
{
	uint64_t size = s->source.parent->size;
	int ret = size == s->sums.size ? 0 : -EBADMSG;

	if (s->sums.growing && size >= s->sums.size)
		ret = keep_head(s, err);
	return ret == -EBADMSG && size != s->sums.size ? other_size(s, err) : ret;
}

int lt_summed_shorten(struct lt_summed *s, uint64_t size, struct lt_error *err)
{
	struct lt_source *file = s->source.parent;
	struct lt_block last = summed_block(&s->source, size);
	char *buf = malloc(last.size);
	int ret = buf ? summed_read_blocks(&s->source, NULL, buf, last.size, last.offset, err) :
			lt_fail_nomem(err);

	if (!ret) {
		lt_sums_fill(&s->sums, buf, size - last.offset, last.offset);
		file->size = s->source.size = s->sums.size = size;
		s->head_size = lt_min(s->head_size, size);
		lt_sums_seal(&s->sums);
		if (file->ops->sample)
			file->ops->sample(file);
	}
	free(buf);
	return (ret == -ESTALE || ret == -EBADMSG) && lt_source_touched(file) ? -EAGAIN : ret;
}

static int read_sums(struct lt_summed *s, struct lt_source *sums, struct lt_source *file,
		     struct lt_error *err)
{
	int ret = lt_sums_read(&s->sums, sums, file, err);
	bool damaged = ret == -EBADMSG;

	if (damaged || ret == -ENOTSUP)
		return lt_fail(err, ret,
			       "its checksum file %s: %s; %sto trust the file as it is, " SUM_AGAIN,
			       damaged ? "is damaged" : "is too new", err ? err->message : "",
			       damaged ? "" : "upgrade or, ", sums->name);
	if (ret)
		return lt_fail_in(err, ret, "%s", sums->name);
	s->sums_path = strdup(sums->name);
	return s->sums_path ? 0 : lt_fail_nomem(err);
}

static int refuse_other_version(struct lt_source *file, const struct lt_source *sums,
				struct lt_error *err)
{
	struct lt_unused_sums *unused = &file->facts.unused_sums;

	free(unused->path);
	*unused = (struct lt_unused_sums){ strdup(sums->name), LT_SUMS_OTHER_CONTENT, file->size };
	if (!unused->path)
		return lt_fail_nomem(err);
	return lt_fail(err, -EBADMSG, "its checksum file is of another version of it");
}

int lt_summed_open(struct lt_source **out, struct lt_source *file, struct lt_source *sums,
		   bool *growing, struct lt_error *err)
{
	struct lt_summed *s = calloc(1, sizeof(*s));
	bool resized, is_tied = sums->facts.made_for && file->facts.etag;
	int ret;

	if (!s)
		return lt_fail_nomem(err);
	if (is_tied && sums->facts.made_for != file->facts.etag)
		ret = refuse_other_version(file, sums, err);
	else
		ret = read_sums(s, sums, file, err);
	if (!ret)
		ret = lt_source_stack(&s->source, &summed_ops, file, s->sums.size, err);
	if (ret) {
		/* Its count may have been read after a commit, and its size before. */
		*growing |= s->sums.journalled;
		summed_free(&s->source);
		return ret;
	}
	s->source.checksum_kind = "ltsum";
	s->source.max_block = s->sums.block;
	s->history = -1;
	*growing = s->sums.growing;
	resized = file->size != s->sums.size;
	/* An appender's pending checksums are told from those that count by failing. */
	s->binding = resized || (*growing && !lt_str_ends(lt_cstr(s->sums_path), LT_SUMS_ENDING));
	s->binding |= is_tied;
	s->judged = is_tied;
	ret = s->sums.marks_end && file->size > s->sums.size ? check_tail(s, growing, err) : 0;
	if (!ret)
		ret = check_size(s, err);
	if (ret) {
		lt_source_unref(&s->source);
		return ret;
	}
	/* The file now ends where its checksums do, and nothing after that is a change. */
	if (*growing && !s->replaced) {
		file->facts.growing = true;
		file->size = s->sums.size;
	}
	file->facts.summed = true;
	*out = &s->source;
	return 0;
}
