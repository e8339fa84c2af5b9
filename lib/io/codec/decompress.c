// SPDX-License-Identifier: MIT
/* Decoding in bounded memory. Reading backwards starts again from the front. */
#include "io/codec/decompress.h"

#include <stdlib.h>

#include "base/error.h"
#include "io/codec/crc.h"
#include "io/spare.h"

/* Input comes in growing reads, so that looking at a header costs one small one. */
#define INPUT_MIN (1 * KiB)
#define INPUT_MAX (256 * KiB)
/* Output goes in steps that are still in the cache when the CRC passes over them. */
#define OUTPUT_STEP (256 * KiB)
/* A ZIP archive takes about four passes to open. A small file may take any number. */
#define PASSES_MAX 16
#define SKIPPED_FREE (256 * MiB)

/* What decoding a shared stream has shown, so that each of its tensors need not find out again. */
struct verdict {
	uint64_t position; /* reads past this fail */
	struct lt_error error;
};

struct stream {
	struct lt_source source;
	struct lt_compressed packed;
	_Atomic(struct verdict *) verdict;
	bool rationed;
	uint64_t skipped; /* while it is rationed */
};

struct decoder {
	struct lt_spare spare;
	const struct lt_codec *codec;
	void *state;
	struct lt_flow flow;
	uint64_t fetched, position;
	uint64_t *bytes_read; /* the reader's */
	uint32_t crc;
	bool spent; /* it has failed, or reached the end */
	char input[INPUT_MAX];
	char skipped[64 * KiB];
};

static struct stream *stream_of(struct lt_source *source)
{
	return container_of(source, struct stream, source);
}

static void decoder_free(struct lt_spare *spare)
{
	struct decoder *d = container_of(spare, struct decoder, spare);

	d->codec->free(d->state);
	free(d);
}

static void stream_close(struct lt_reader *reader)
{
	struct decoder *d = reader->decoder;

	d->spare.from = d->position;
	d->spare.to = reader->source->size;
	if (stream_of(reader->source)->packed.shared && !d->spent && d->spare.from < d->spare.to)
		lt_spare_put(reader->source, &d->spare);
	else
		decoder_free(&d->spare);
}

static struct decoder *decoder_new(const struct lt_codec *codec)
{
	struct decoder *d = malloc(sizeof(*d));

	if (!d)
		return NULL;
	memset(d, 0, offsetof(struct decoder, input));
	d->spare.free = decoder_free;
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
	struct stream *s = stream_of(reader->source);
	struct lt_spare *spare = s->packed.shared ? lt_spare_take(&s->source, offset) : NULL;
	struct decoder *d =
		spare ? container_of(spare, struct decoder, spare) : decoder_new(s->packed.codec);

	if (!d)
		return lt_fail_nomem(err);
	lt_reader_close(reader);
	d->bytes_read = &reader->bytes_read;
	reader->decoder = d;
	return 0;
}

/* Decodes up to @len bytes. Returns how many, which is 0 only once the input is spent. */
static ssize_t step(struct stream *s, struct decoder *d, char *out, size_t len,
		    struct lt_error *err)
{
	struct lt_flow *flow = &d->flow;
	size_t had;
	int ret;

	flow->out = out;
	flow->out_left = lt_min(len, OUTPUT_STEP);
	do {
		if (!flow->in_left) {
			flow->in = d->input;
			flow->in_left = lt_min(lt_min(INPUT_MIN + 3 * d->fetched, INPUT_MAX),
					       s->packed.length - d->fetched);
			ret = lt_source_read(s->source.parent, d->input, flow->in_left,
					     s->packed.offset + d->fetched, err);
			if (ret)
				return ret;
			d->fetched += flow->in_left;
			*d->bytes_read += flow->in_left;
		}
		had = flow->in_left;
		ret = s->packed.codec->step(d->state, flow, err);
		if (ret)
			return ret;
	} while (flow->out == out && flow->in_left < had);

	len = (size_t)(flow->out - out);
	if (!s->packed.whole)
		d->crc = lt_crc32(d->crc, out, len);
	d->position += len;
	return (ssize_t)len;
}

/* Decodes up to @end, into @out if there is one. */
static int decode_to(struct stream *s, struct decoder *d, char *out, uint64_t end,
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
				       s->packed.codec->name, d->position, s->packed.size);
		if (out)
			out += got;
	}
	return 0;
}

/* Passes @ret on. With no error, the whole has been checked. */
static int conclude(struct stream *s, struct decoder *d, int ret, const struct lt_error *why,
		    struct lt_error *err)
{
	struct verdict *none = NULL, *v = NULL;

	d->spent = true;
	if (s->packed.shared && (!ret || ret == -EBADMSG) && (v = calloc(1, sizeof(*v)))) {
		v->position = d->position + OUTPUT_STEP;
		if (ret)
			v->error = *why;
		if (!atomic_compare_exchange_strong(&s->verdict, &none, v))
			free(v);
	}
	return ret ? lt_fail(err, ret, "%s", why->message) : 0;
}

void lt_decompress_limit_passes(struct lt_source *source, bool on)
{
	if (!source)
		return;
	stream_of(source)->rationed = on;
	stream_of(source)->skipped = 0;
}

static int charge_skip(struct stream *s, uint64_t length, struct lt_error *err)
{
	s->skipped += length;
	if (s->skipped <= SKIPPED_FREE || s->skipped / PASSES_MAX <= s->packed.size)
		return 0;
	return lt_fail(
		err, -E2BIG,
		"its headers are so far out of order that decoding them is over the limit of %d passes; unpack it first",
		PASSES_MAX);
}

static int stream_decode(struct lt_reader *reader, void *buf, size_t len, uint64_t offset,
			 struct lt_error *err)
{
	struct stream *s = stream_of(reader->source);
	struct decoder *d = reader->decoder;
	struct verdict *v = s->verdict;
	struct lt_error why;
	int ret;

	if (v && v->error.code && offset > v->position)
		return lt_fail(err, v->error.code, "%s", v->error.message);
	ret = !d || d->spent || offset < d->position ? restart(reader, offset, err) : 0;
	if (ret)
		return ret;
	d = reader->decoder;
	if (s->rationed && (ret = charge_skip(s, offset - d->position, err)))
		return ret;
	if ((ret = decode_to(s, d, NULL, offset, &why)) ||
	    (ret = decode_to(s, d, buf, offset + len, &why)))
		return conclude(s, d, ret, &why, err);
	return 0;
}

static int check_end(struct stream *s, struct decoder *d, struct lt_error *err)
{
	ssize_t extra = step(s, d, d->skipped, 1, err);

	if (extra < 0)
		return (int)extra;
	if (extra || !d->flow.ended)
		return lt_fail(err, -EBADMSG,
			       "corrupt: the %s data does not end after the %" PRIu64
			       " bytes recorded",
			       s->packed.codec->name, s->packed.size);
	return d->crc == s->packed.crc ? 0 : lt_crc_mismatch(err);
}

/* A shared stream's checksum is at its end, and is gone to once for all its tensors. */
static int stream_finish(struct lt_reader *reader, struct lt_error *err)
{
	struct stream *s = stream_of(reader->source);
	struct decoder *d = reader->decoder;
	struct verdict *v = s->verdict;
	bool at_end = d && !d->spent && d->position == s->packed.size;
	struct lt_error why;
	int ret;

	if (v && v->error.code)
		return lt_fail(err, v->error.code, "%s", v->error.message);
	if (!at_end && (v || (s->packed.whole && !s->packed.guarded)))
		return 0;
	ret = stream_decode(reader, NULL, 0, s->packed.size, err);
	return ret ? ret :
		     conclude(s, reader->decoder, check_end(s, reader->decoder, &why), &why, err);
}

static int measure(struct stream *s, struct lt_error *err)
{
	struct lt_reader reader = { .source = &s->source };
	struct decoder *d;
	ssize_t got = restart(&reader, 0, err);

	if (got)
		return (int)got;
	d = reader.decoder;
	while ((got = step(s, d, d->skipped, sizeof(d->skipped), err)) > 0)
		;
	s->source.size = s->packed.size = d->position;
	if (!got)
		got = stream_finish(&reader, err);
	lt_reader_close(&reader);
	return (int)got;
}

static void stream_free(struct lt_source *source)
{
	free(stream_of(source)->verdict);
	free(stream_of(source));
}

int lt_decompress_open(struct lt_source **out, struct lt_source *parent,
		       const struct lt_compressed *packed, struct lt_error *err)
{
	static const struct lt_source_ops ops = {
		.decode = stream_decode,
		.finish = stream_finish,
		.close = stream_close,
		.free = stream_free,
	};
	bool unknown = packed->whole && packed->size == LT_SIZE_UNKNOWN;
	struct stream *s;
	int ret;

	if (!unknown && packed->size / packed->codec->max_ratio > packed->length)
		return lt_fail(err, -EBADMSG,
			       "corrupt: %" PRIu64 " bytes of %s data cannot hold the %" PRIu64
			       " recorded",
			       packed->length, packed->codec->name, packed->size);
	s = calloc(1, sizeof(*s));
	if (!s || lt_source_stack(&s->source, &ops, parent, packed->size, err)) {
		free(s);
		return lt_fail_nomem(err);
	}
	s->packed = *packed;
	if (packed->shared)
		s->source.serial = &s->source;
	s->source.checked_at_end = packed->shared && (packed->guarded || !packed->whole);
	if (packed->guarded && !parent->guard)
		s->source.guard = packed->codec->name;
	ret = unknown ? measure(s, err) : 0;
	if (ret)
		lt_source_unref(&s->source);
	else
		*out = &s->source;
	return ret;
}
