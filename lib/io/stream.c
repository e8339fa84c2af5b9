// SPDX-License-Identifier: MIT
/* Decoding in bounded memory. Reading backwards starts again from the front. */
#include "io/stream.h"

#include <stdlib.h>

#include "base/error.h"
#include "io/crc.h"

/* Input comes in growing reads, so that looking at a header costs one small one. */
#define INPUT_MIN (1 * KiB)
#define INPUT_MAX (256 * KiB)
/* Output goes in steps that are still in the cache when the CRC passes over them. */
#define OUTPUT_STEP (256 * KiB)

struct stream {
	struct lt_source source;
	struct lt_source *parent;
	struct lt_packed packed;
};

struct decoder {
	void *state;
	struct lt_flow flow;
	uint64_t fetched, position;
	uint64_t *bytes_read; /* the reader's */
	uint32_t crc;
	char input[INPUT_MAX];
	char skipped[64 * KiB];
};

static struct stream *stream_of(struct lt_source *source)
{
	return container_of(source, struct stream, source);
}

static void stream_close(struct lt_reader *reader)
{
	struct decoder *d = reader->decoder;

	stream_of(reader->source)->packed.codec->free(d->state);
	free(d);
}

static int restart(struct lt_reader *reader, struct lt_error *err)
{
	struct decoder *d;

	lt_reader_close(reader);
	d = malloc(sizeof(*d));
	if (!d)
		return lt_fail_nomem(err);
	memset(d, 0, offsetof(struct decoder, input));
	d->state = stream_of(reader->source)->packed.codec->new ();
	if (!d->state) {
		free(d);
		return lt_fail_nomem(err);
	}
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
			ret = lt_source_read(s->parent, d->input, flow->in_left,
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

static int seek(struct lt_reader *reader, uint64_t offset, struct lt_error *err)
{
	struct decoder *d = reader->decoder;
	int ret = !d || offset < d->position ? restart(reader, err) : 0;

	return ret ? ret : decode_to(stream_of(reader->source), reader->decoder, NULL, offset, err);
}

static int stream_decode(struct lt_reader *reader, void *buf, size_t len, uint64_t offset,
			 struct lt_error *err)
{
	int ret = seek(reader, offset, err);

	return ret ? ret :
		     decode_to(stream_of(reader->source), reader->decoder, buf, offset + len, err);
}

static int stream_finish(struct lt_reader *reader, struct lt_error *err)
{
	struct stream *s = stream_of(reader->source);
	int ret = seek(reader, s->packed.size, err);
	struct decoder *d = reader->decoder;
	ssize_t extra;

	if (ret)
		return ret;
	extra = step(s, d, d->skipped, 1, err);
	if (extra < 0)
		return (int)extra;
	if (extra || !d->flow.ended)
		return lt_fail(err, -EBADMSG,
			       "corrupt: the %s data does not end after the %" PRIu64
			       " bytes recorded",
			       s->packed.codec->name, s->packed.size);
	return d->crc == s->packed.crc ? 0 : lt_crc_mismatch(err);
}

static int stream_check(struct lt_source *source, struct lt_error *err)
{
	return lt_source_check(stream_of(source)->parent, err);
}

static void stream_free(struct lt_source *source)
{
	lt_source_unref(stream_of(source)->parent);
	free(stream_of(source));
}

int lt_stream_new(struct lt_source **out, struct lt_source *parent, const struct lt_packed *packed,
		  struct lt_error *err)
{
	static const struct lt_source_ops ops = {
		.decode = stream_decode,
		.finish = stream_finish,
		.close = stream_close,
		.check = stream_check,
		.free = stream_free,
	};
	struct stream *s;

	if (packed->size / packed->codec->max_ratio > packed->length)
		return lt_fail(err, -EBADMSG,
			       "corrupt: %" PRIu64 " bytes of %s data cannot hold the %" PRIu64
			       " recorded",
			       packed->length, packed->codec->name, packed->size);
	s = calloc(1, sizeof(*s));
	if (!s || lt_source_init(&s->source, &ops, parent->ctx, parent->name, packed->size, err)) {
		free(s);
		return lt_fail_nomem(err);
	}
	s->parent = lt_source_ref(parent);
	s->packed = *packed;
	*out = &s->source;
	return 0;
}
