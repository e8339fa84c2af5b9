// SPDX-License-Identifier: MIT
/*
 * Deflate or zstd data as a sequential source, decoded in bounded memory.
 *
 * Each reader has a decoder of its own, which only moves forward: a read behind it starts another
 * from the front. A decoder is finished once it has failed or checked the end. An unfinished one is
 * kept when its reader closes, for a later read to continue with. If many tensors share the data,
 * the first decoder to finish publishes its outcome for all. That pointer is set once, by
 * compare-and-swap, so nothing here needs a lock.
 */
#include "io/codec/decompress.h"

#include <stdlib.h>

#include "base/error.h"
#include "io/cache.h"
#include "io/codec/crc.h"
#include "io/idle-decoders.h"

/* Input comes in growing reads, so that looking at a header costs one small one. */
#define INPUT_MIN (1 * KiB)
#define INPUT_MAX (256 * KiB)
/* Output goes in steps that are still in the cache when the CRC passes over them. */
#define OUTPUT_STEP (256 * KiB)
/* Before this, starting one tensor's data again costs less than another's decoder is worth. */
#define KEPT_FROM (64 * KiB)
/* A ZIP archive takes up to four passes to open. A small file may take any number. */
#define PASSES_MAX 16
#define SKIPPED_FREE (256 * MiB)
/* An archive can have any number of members. */
#define SKIPPED_FREE_IN_MEMBER (1 * MiB)

/* What decoding shared data has shown, so that each of its tensors need not find out again. */
struct outcome {
	uint64_t position; /* reads past this fail */
	struct lt_error error;
};

struct decompressed {
	struct lt_source source;
	struct lt_compressed data;
	_Atomic(struct outcome *) outcome;
	struct lt_crc_range *ranges; /* that have CRCs of their own, in order */
	size_t range_count;
	bool limited;
	uint64_t skipped; /* bytes decoded and thrown away, while passes are limited */
};

struct decoder {
	struct lt_idle_decoder idle;
	const struct lt_codec *codec;
	void *state;
	struct lt_codec_buffers io;
	uint64_t consumed, position;
	uint64_t *bytes_read; /* the reader's */
	uint32_t crc;
	size_t range; /* the first that it has not passed */
	uint32_t range_crc;
	bool range_differs;
	bool finished; /* it has failed, or reached the end */
	char input[INPUT_MAX];
	char skipped[64 * KiB];
};

static struct decompressed *decompressed_of(struct lt_source *source)
{
	return container_of(source, struct decompressed, source);
}

static void decoder_free(struct lt_idle_decoder *idle)
{
	struct decoder *d = container_of(idle, struct decoder, idle);

	d->codec->free(d->state);
	free(d);
}

static void decompress_close(struct lt_reader *reader)
{
	struct decoder *d = reader->decoder;

	d->idle.from = d->position;
	d->idle.to = reader->source->size;
	if ((decompressed_of(reader->source)->data.shared || d->position >= KEPT_FROM) &&
	    !d->finished && d->idle.from < d->idle.to)
		lt_idle_put(reader->source, &d->idle);
	else
		decoder_free(&d->idle);
}

static struct decoder *decoder_new(const struct lt_codec *codec)
{
	struct decoder *d = malloc(sizeof(*d));

	if (!d)
		return NULL;
	memset(d, 0, offsetof(struct decoder, input));
	d->idle.free = decoder_free;
	d->codec = codec;
	d->state = codec->new ();
	if (d->state)
		return d;
	free(d);
	return NULL;
}

/* Gives the reader a decoder that has not passed @offset. */
static int restart(struct lt_reader *reader, uint64_t offset, struct lt_error *err)
{
	struct decompressed *s = decompressed_of(reader->source);
	struct lt_idle_decoder *idle = lt_idle_find(&s->source, offset);
	struct decoder *d =
		idle ? container_of(idle, struct decoder, idle) : decoder_new(s->data.codec);

	if (!d)
		return lt_fail_nomem(err);
	lt_reader_close(reader);
	d->bytes_read = &reader->bytes_read;
	reader->decoder = d;
	return 0;
}

/* Takes the @len bytes at the decoder's position. */
static void check_ranges(const struct decompressed *s, struct decoder *d, const char *data,
			 size_t len)
{
	for (uint64_t end = d->position + len; d->range < s->range_count; d->range++) {
		const struct lt_crc_range *r = &s->ranges[d->range];
		uint64_t from = lt_max(r->offset, d->position), to = lt_min(r->end, end);

		if (from < to)
			d->range_crc =
				lt_crc32(d->range_crc, data + (from - d->position), to - from);
		if (r->end > end)
			return;
		d->range_differs |= d->range_crc != r->expected;
		d->range_crc = 0;
	}
}

/* Decodes up to @len bytes. Returns how many, which is 0 only once the input is used up. */
static ssize_t step(struct decompressed *s, struct decoder *d, char *out, size_t len,
		    struct lt_error *err)
{
	struct lt_codec_buffers *io = &d->io;
	size_t had;
	int ret;

	io->out = out;
	io->out_left = lt_min(len, OUTPUT_STEP);
	do {
		if (!io->in_left) {
			uint64_t at = s->data.offset + d->consumed;

			lt_cache_sequential(s->source.parent, s->data.offset, at,
					    s->data.offset + s->data.length);
			io->in = d->input;
			io->in_left = lt_min(lt_min(INPUT_MIN + 3 * d->consumed, INPUT_MAX),
					     s->data.length - d->consumed);
			ret = lt_source_read(s->source.parent, d->input, io->in_left, at, err);
			if (ret)
				return ret;
			d->consumed += io->in_left;
			*d->bytes_read += io->in_left;
		}
		had = io->in_left;
		ret = s->data.codec->step(d->state, io, err);
		if (ret)
			return ret;
	} while (io->out == out && io->in_left < had);

	len = (size_t)(io->out - out);
	if (!s->data.whole)
		d->crc = lt_crc32(d->crc, out, len);
	check_ranges(s, d, out, len);
	d->position += len;
	return (ssize_t)len;
}

/* Decodes up to @end, into @out if there is one. */
static int decode_to(struct decompressed *s, struct decoder *d, char *out, uint64_t end,
		     struct lt_error *err)
{
	while (d->position < end) {
		size_t want = lt_min(end - d->position, out ? SIZE_MAX : sizeof(d->skipped));
		ssize_t got = step(s, d, out ? out : d->skipped, want, err);

		if (got < 0)
			return (int)got;
		if (!got)
			return lt_fail(err, -EBADMSG,
				       "corrupt: the %s data ends after %" PRIu64 " of %" PRIu64
				       " bytes",
				       s->data.codec->name, d->position, s->data.size);
		if (out)
			out += got;
	}
	return 0;
}

/* Passes @ret on. With no error, the whole has been checked. */
static int finish_decoder(struct decompressed *s, struct decoder *d, int ret,
			  const struct lt_error *why, struct lt_error *err)
{
	struct outcome *none = NULL, *known = NULL;

	d->finished = true;
	if (s->data.shared && (!ret || ret == -EBADMSG) && (known = calloc(1, sizeof(*known)))) {
		known->position = d->position + OUTPUT_STEP;
		if (ret)
			known->error = *why;
		if (!atomic_compare_exchange_strong(&s->outcome, &none, known))
			free(known);
	}
	return ret ? lt_fail(err, ret, "%s", why->message) : 0;
}

void lt_decompress_limit_passes(struct lt_source *source, bool on)
{
	if (!source)
		return;
	decompressed_of(source)->limited = on;
	decompressed_of(source)->skipped = 0;
}

static int by_offset(const void *left, const void *right)
{
	const struct lt_crc_range *a = left, *b = right;

	return (a->offset > b->offset) - (a->offset < b->offset);
}

void lt_decompress_check_ranges(struct lt_source *source, struct lt_crc_range *ranges, size_t count)
{
	struct decompressed *s = decompressed_of(source);

	qsort(ranges, count, sizeof(*ranges), by_offset);
	s->ranges = ranges;
	/* The storages of one member repeat its range. */
	for (size_t i = 0; i < count; i++)
		if (!i || ranges[i].offset >= ranges[s->range_count - 1].end)
			ranges[s->range_count++] = ranges[i];
	/* Those that the parser has left have passed ranges unchecked. */
	lt_idle_drop(source);
}

static int charge_skip(struct decompressed *s, uint64_t length, struct lt_error *err)
{
	s->skipped += length;
	if (s->skipped <= (s->data.whole ? SKIPPED_FREE : SKIPPED_FREE_IN_MEMBER) ||
	    s->skipped / PASSES_MAX <= s->data.size)
		return 0;
	return lt_fail(
		err, -E2BIG,
		"its headers are so far out of order that decoding them is over the limit of %d passes; unpack it first",
		PASSES_MAX);
}

static int decompress_read(struct lt_reader *reader, void *buf, size_t len, uint64_t offset,
			   struct lt_error *err)
{
	struct decompressed *s = decompressed_of(reader->source);
	struct decoder *d = reader->decoder;
	struct outcome *known = s->outcome;
	struct lt_error why;
	int ret;

	if (known && known->error.code && offset > known->position)
		return lt_fail(err, known->error.code, "%s", known->error.message);
	ret = !d || d->finished || offset < d->position ? restart(reader, offset, err) : 0;
	if (ret)
		return ret;
	d = reader->decoder;
	if (s->limited && (ret = charge_skip(s, offset - d->position, err)))
		return ret;
	ret = decode_to(s, d, NULL, offset, &why);
	if (!ret)
		ret = decode_to(s, d, buf, offset + len, &why);
	return ret ? finish_decoder(s, d, ret, &why, err) : 0;
}

static int check_end(struct decompressed *s, struct decoder *d, struct lt_error *err)
{
	ssize_t extra = step(s, d, d->skipped, 1, err);

	if (extra < 0)
		return (int)extra;
	if (extra || !d->io.ended)
		return lt_fail(err, -EBADMSG,
			       "corrupt: the %s data does not end after the %" PRIu64
			       " bytes recorded",
			       s->data.codec->name, s->data.size);
	if (d->crc != s->data.crc)
		return lt_crc_mismatch(err);
	if (d->range_differs)
		return lt_fail(
			err, -EBADMSG,
			"corrupt: the member does not match its own CRC-32 checksums, so it was damaged or changed before it was zipped; unzip it to read the tensors that are sound");
	return 0;
}

/* The checksum of shared data is at its end, which is decoded once for all its tensors. */
static int decompress_finish(struct lt_reader *reader, struct lt_error *err)
{
	struct decompressed *s = decompressed_of(reader->source);
	struct decoder *d = reader->decoder;
	struct outcome *known = s->outcome;
	bool at_end = d && !d->finished && d->position == s->data.size;
	struct lt_error why;
	int ret;

	if (known && known->error.code)
		return lt_fail(err, known->error.code, "%s", known->error.message);
	if (!at_end && (known || (s->data.whole && !s->data.has_checksums)))
		return 0;
	ret = decompress_read(reader, NULL, 0, s->data.size, err);
	return ret ? ret :
		     finish_decoder(s, reader->decoder, check_end(s, reader->decoder, &why), &why,
				    err);
}

static int measure(struct decompressed *s, struct lt_error *err)
{
	struct lt_reader reader = { .source = &s->source };
	struct decoder *d;
	ssize_t got = restart(&reader, 0, err);

	if (got)
		return (int)got;
	d = reader.decoder;
	while ((got = step(s, d, d->skipped, sizeof(d->skipped), err)) > 0)
		;
	s->source.size = s->data.size = d->position;
	if (!got)
		got = decompress_finish(&reader, err);
	lt_reader_close(&reader);
	return (int)got;
}

static void decompress_free(struct lt_source *source)
{
	free(decompressed_of(source)->outcome);
	free(decompressed_of(source)->ranges);
	free(decompressed_of(source));
}

int lt_decompress_open(struct lt_source **out, struct lt_source *parent,
		       const struct lt_compressed *data, struct lt_error *err)
{
	static const struct lt_source_ops ops = {
		.decode = decompress_read,
		.finish = decompress_finish,
		.close = decompress_close,
		.free = decompress_free,
	};
	bool unknown = data->whole && data->size == LT_SIZE_UNKNOWN;
	struct decompressed *s;
	int ret;

	if (!unknown && data->size / data->codec->max_ratio > data->length)
		return lt_fail(err, -EBADMSG,
			       "corrupt: %" PRIu64 " bytes of %s data cannot hold the %" PRIu64
			       " recorded",
			       data->length, data->codec->name, data->size);
	s = calloc(1, sizeof(*s));
	if (!s || lt_source_stack(&s->source, &ops, parent, data->size, err)) {
		free(s);
		return lt_fail_nomem(err);
	}
	s->data = *data;
	if (data->shared)
		s->source.serial = &s->source;
	s->source.checked_at_end = data->shared && (data->has_checksums || !data->whole);
	if (data->has_checksums && !parent->checksum_kind)
		s->source.checksum_kind = data->codec->name;
	ret = unknown ? measure(s, err) : 0;
	if (ret)
		lt_source_unref(&s->source);
	else
		*out = &s->source;
	return ret;
}
