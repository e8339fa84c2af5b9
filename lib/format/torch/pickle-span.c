// SPDX-License-Identifier: MIT
/*
 * The bytes of large numpy arrays, which stay in the pickle. Where they are text, each takes one
 * byte or two, so reading the pickle leaves marks from which any range can be decoded.
 */
#include <stdlib.h>

#include "format/torch/pickle.h"
#include "io/derived.h"

/* The most steps that are decoded at once. */
#define STEPS_MAX 16
#define TOP_BITS 0x8080808080808080ULL

struct text_source {
	struct lt_source source;
	uint64_t offset;
	uint32_t marks[];
};

static bool starts_character(uint8_t byte)
{
	return (byte & 0xc0) != 0x80;
}

static uint64_t count_characters(const uint8_t *text, size_t len)
{
	uint64_t count = 0, word;
	size_t at = 0;

	for (; at + sizeof(word) <= len; at += sizeof(word)) {
		memcpy(&word, text + at, sizeof(word));
		/* The product sums a bit of each byte in the top one. */
		count += ((~word | word << 1) & TOP_BITS) / 0x80 * (TOP_BITS / 0x80) >> 56;
	}
	for (; at < len; at++)
		count += starts_character(text[at]);
	return count;
}

void lt_py_span_read(struct lt_py_span *span, struct lt_cursor *cursor, uint64_t length,
		     bool as_text)
{
	uint8_t buf[LT_SPAN_STEP];

	*span = (struct lt_py_span){ cursor->at, as_text ? 0 : length, 0 };
	if (!as_text) {
		lt_cursor_skip(cursor, length);
		return;
	}
	for (uint64_t n, at = 0; at < length && !cursor->ret; at += n) {
		uint64_t to_mark = span->mark_count * LT_SPAN_STEP - span->size;

		/* So many bytes cannot hold the character after the mark. */
		n = lt_min(length - at, lt_max(to_mark, 1));
		lt_cursor_read(cursor, buf, n);
		if (!to_mark && starts_character(*buf))
			span->marks[span->mark_count++] = (uint32_t)at;
		span->size += count_characters(buf, n);
	}
	span->marks[span->mark_count++] = (uint32_t)length;
}

static size_t text_needs(struct lt_source *source, uint64_t offset, uint64_t *length,
			 struct lt_range ranges[LT_NEEDS_MAX])
{
	const struct text_source *s = container_of(source, struct text_source, source);
	uint64_t first = offset / LT_SPAN_STEP;
	uint64_t end = lt_min(lt_div_up(offset + *length, LT_SPAN_STEP), first + STEPS_MAX);

	*length = lt_min(*length, end * LT_SPAN_STEP - offset);
	/* Whatever lies beyond two bytes for each character is damage, which make will meet. */
	*ranges = (struct lt_range){ source->parent, s->offset + s->marks[first],
				     lt_min(s->marks[end] - s->marks[first],
					    2 * (end - first) * LT_SPAN_STEP) };
	return 1;
}

/*
 * Every byte is stored, and only the last of a character moves on. No step then waits for the byte
 * before it to be judged, and no branch depends on the data.
 */
static int text_make(struct lt_source *source, char *out, uint64_t offset, uint64_t length,
		     const char *const *in, struct lt_error *err)
{
	const uint8_t *at = (const uint8_t *)*in, *end;
	struct lt_range ranges[LT_NEEDS_MAX];
	unsigned int lead = 0, bad = 0;
	uint64_t done = 0;

	text_needs(source, offset, &length, ranges);
	end = at + ranges->length;
	for (uint64_t skip = offset % LT_SPAN_STEP; skip && at < end; at++)
		skip -= *at < 0xc0;
	for (; done < length && at < end; at++) {
		unsigned int byte = *at;

		bad |= (byte >> 6 == 2) ^ (lead >> 1 == 0xc2 >> 1);
		bad |= (byte >= 0xc0) & (byte >> 1 != 0xc2 >> 1);
		out[done] = (char)(byte | (lead & byte >> 7) << 6);
		done += byte < 0xc0;
		lead = byte;
	}
	if (bad || done < length)
		return lt_fail(err, -EBADMSG,
			       "corrupt pickle: the text of its bytes is not Latin-1");
	return 0;
}

static const struct lt_derived_ops text_ops = {
	.ops = { .readv = lt_derived_readv, .needs = text_needs },
	.make = text_make,
};

int lt_py_span_source(struct lt_source **out, struct lt_source *parent,
		      const struct lt_py_span *span, struct lt_error *err)
{
	size_t size = span->mark_count * sizeof(*span->marks);
	struct text_source *s = calloc(1, sizeof(*s) + size);
	int ret;

	if (!s)
		return lt_fail_nomem(err);
	s->offset = span->offset;
	memcpy(s->marks, span->marks, size);
	ret = lt_source_stack(&s->source, &text_ops.ops, parent, span->size, err);
	if (ret)
		free(s);
	else
		*out = &s->source;
	return ret;
}
