// SPDX-License-Identifier: MIT
/* Checked reads, and what a mismatch means. */
#include "io/summed.h"

#include <stdlib.h>

#include "base/error.h"
#include "io/blocks.h"

/* A hash follows each read of this much, while that is still in the core's cache. */
#define STEP (256 * KiB)
#define SAMPLES 64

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

/* Whether another program has written other bytes there. Zeros are what failures leave. */
static bool holds_other_content(struct lt_summed *s, uint64_t number, char *buf)
{
	struct lt_block b = summed_block(&s->source, number * s->sums.block);

	return !lt_source_read(s->source.parent, buf, b.size, b.offset, NULL) &&
	       lt_sums_match(&s->sums, &(struct iovec){ buf, b.size }, b.offset,
			     b.offset + b.size) == b.offset &&
	       (*buf || memcmp(buf, buf + 1, b.size - 1) != 0);
}

/*
 * Accidents hit few blocks, and new content most. Times only tip the scale, as copying changes
 * them. Samples the whole blocks that the file still has.
 */
static bool looks_rewritten(struct lt_summed *s)
{
	uint64_t has = s->source.parent->size, other = 0, samples;
	uint64_t blocks =
		has < s->sums.size ? has / s->sums.block : lt_div_up(s->sums.size, s->sums.block);
	char *buf = malloc(s->sums.block);

	samples = lt_min(blocks, SAMPLES);
	for (uint64_t i = 0; buf && i < samples; i++)
		other += holds_other_content(s, i * blocks / samples, buf);
	free(buf);
	if (has < s->sums.size)
		return other;
	return other > 1 && other * (s->modified_since ? 8 : 2) >= samples;
}

static int mismatch(struct lt_summed *s, uint64_t offset, struct lt_error *err)
{
	struct lt_block block = summed_block(&s->source, offset);

	s->bad_end = offset + block.size;
	if (!s->verdict)
		s->verdict = looks_rewritten(s) ? -ESTALE : -EBADMSG;
	if (s->verdict == -ESTALE)
		return lt_fail(
			err, -ESTALE,
			"rewritten since its checksums were made: much of it differs, as at offset %" PRIu64
			"; if that is intended, " SUM_AGAIN,
			offset, s->sums_path);
	return lt_fail(
		err, -EBADMSG,
		"damaged: the %" PRIu64 " bytes at offset %" PRIu64
		" do not match their checksum; restore the file from a copy or, if it was edited on purpose, " SUM_AGAIN,
		block.size, offset, s->sums_path);
}

static int summed_fetch(struct lt_source *source, struct lt_block_buffer *w, char *out, size_t len,
			uint64_t offset, struct lt_error *err)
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
		good = lt_sums_match(&s->sums, &(struct iovec){ out, len }, offset, offset + len);
		if (good < offset + len)
			return mismatch(s, good, err);
	}
	return 0;
}

static bool summed_advise(struct lt_source *source, uint64_t offset, uint64_t length)
{
	uint64_t from = summed_block(source, offset).offset;
	struct lt_block last = summed_block(source, offset + length - 1);

	return lt_source_advise(source->parent, from, last.offset + last.size - from);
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
	.fetch = summed_fetch,
	.advise = summed_advise,
	.free = summed_free,
};

struct lt_summed *lt_source_summed(struct lt_source *source)
{
	return source->ops == &summed_ops ? summed_of(source) : NULL;
}

static int check_size(struct lt_summed *s, struct lt_error *err)
{
	uint64_t has = s->source.parent->size, had = s->sums.size;

	if (has == had || (has > had && s->sums.growing))
		return 0;
	if (has < had && !looks_rewritten(s))
		return lt_fail(
			err, -EBADMSG,
			"truncated: it has %" PRIu64 " bytes, and its checksums cover %" PRIu64
			"; restore the file from a copy or, if it was cut or rewritten on purpose, " SUM_AGAIN,
			has, had, s->sums_path);
	return lt_fail(err, -ESTALE,
		       "rewritten since its checksums were made: it has %" PRIu64
		       " bytes, and had %" PRIu64 "; if that is intended, " SUM_AGAIN,
		       has, had, s->sums_path);
}

static int keep_head(struct lt_summed *s, struct lt_error *err)
{
	size_t size = lt_min(lt_max(LT_GROWING_HEAD, s->sums.block), s->sums.size);
	int ret;

	s->head = malloc(size + 1);
	ret = s->head ? summed_fetch(&s->source, NULL, s->head, size, 0, err) : lt_fail_nomem(err);
	s->head_size = size;
	return ret;
}

int lt_summed_new(struct lt_source **out, struct lt_disk *disk, struct lt_disk *file, bool *growing,
		  struct lt_error *err)
{
	struct lt_summed *s = calloc(1, sizeof(*s));
	int ret;

	if (!s)
		return lt_fail_nomem(err);
	ret = lt_sums_read(&s->sums, &file->source, err);
	if (ret == -EBADMSG || ret == -ENOTSUP)
		lt_fail(err, ret,
			"its checksum file %s: %s; %sto trust the file as it is, " SUM_AGAIN,
			ret == -EBADMSG ? "is damaged" : "is too new", err ? err->message : "",
			ret == -EBADMSG ? "" : "upgrade or, ", file->source.name);
	else if (ret)
		lt_fail_in(err, ret, "%s", file->source.name);
	else if (!(s->sums_path = strdup(file->source.name)))
		ret = lt_fail_nomem(err);
	if (ret ||
	    (ret = lt_source_stack(&s->source, &summed_ops, &disk->source, s->sums.size, err))) {
		summed_free(&s->source);
		return ret;
	}
	s->source.guard = "ltsum";
	s->source.guard_digest = lt_sums_digest(&s->sums);
	s->modified_since = disk->mtime >= file->mtime;
	*growing = s->sums.growing;
	if ((ret = check_size(s, err)) || (*growing && (ret = keep_head(s, err)))) {
		lt_source_unref(&s->source);
		return ret;
	}
	if (*growing)
		lt_disk_allow_growth(disk, s->sums.size);
	*out = &s->source;
	return 0;
}
