// SPDX-License-Identifier: MIT
/*
 * Values that are not stored as a tensor's bytes: varints, values that each have a tag, and
 * integers of a few bits. A sequential source decodes them, so that an open need not read them.
 */
#include <stdlib.h>

#include "format/onnx/onnx.h"

/* The units from one mark to the next. */
#define MARK_STEP 16384
#define YIELD_MAX 8

struct decoded {
	struct lt_source source;
	struct lt_onnx_units units;
	uint64_t count; /* of units */
	unsigned int yield;
	bool is_signed;
	/*
	 * Where every MARK_STEP-th varint lies, or 0 until some reader has come by. With these,
	 * slice after slice of one tensor takes linear time.
	 */
	_Atomic uint64_t marks[];
};

struct decoder {
	struct lt_cursor cursor;
	uint64_t next; /* the unit that the cursor is at */
};

unsigned int lt_onnx_unit_yield(const struct lt_onnx_units *units, enum lt_dtype dtype)
{
	if (units->bits)
		return 8 / units->bits;
	return units->stored ? units->stored : lt_dtypes[dtype].block_bytes;
}

/* One byte for each integer in @byte, of which the first is in the low bits. */
static uint64_t widen(const struct decoded *d, uint64_t byte)
{
	unsigned int bits = d->units.bits;
	uint64_t sign = d->is_signed ? 1U << (bits - 1) : 0, wide = 0;

	for (unsigned int i = 0; i < d->yield; i++, byte >>= bits)
		wide |= ((((byte & ((1U << bits) - 1)) ^ sign) - sign) & 0xff) << 8 * i;
	return wide;
}

static inline uint64_t read_stored(struct lt_cursor *c, unsigned int stored)
{
	if (!stored)
		return lt_wire_varint(c);
	if (stored == 1 && c->at < c->filled)
		return (uint8_t)c->window[c->at++ % LT_CURSOR_WINDOW];
	return lt_cursor_number(c, stored);
}

/* Returns what the next unit yields, in its low bytes. */
static inline uint64_t read_unit(struct decoded *d, struct decoder *state)
{
	struct lt_cursor *c = &state->cursor;
	uint64_t value;

	if (!d->units.stored && !(state->next % MARK_STEP))
		atomic_store_explicit(&d->marks[state->next / MARK_STEP], c->at,
				      memory_order_relaxed);
	if (c->at >= c->end)
		lt_cursor_fail(c, -EBADMSG,
			       "corrupt: its shape needs %" PRIu64 " values, and it has %" PRIu64,
			       d->count, state->next);
	/* The open has seen the tags. */
	c->at += !!d->units.tag;
	value = read_stored(c, d->units.stored);
	if (++state->next == d->count && c->at != c->end)
		lt_cursor_fail(c, -EBADMSG,
			       "corrupt: it has more than the %" PRIu64 " values of its shape",
			       d->count);
	return d->units.bits ? widen(d, value) : value;
}

static void jump(struct decoder *state, uint64_t unit, uint64_t at)
{
	if (at < state->cursor.at)
		state->cursor.filled = 0;
	state->cursor.at = at;
	state->next = unit;
}

static void seek(struct decoded *d, struct decoder *state, uint64_t unit)
{
	uint64_t mark = unit / MARK_STEP, at;

	if (d->units.stored) {
		jump(state, unit, d->units.start + unit * (d->units.stored + !!d->units.tag));
		return;
	}
	while (!(at = atomic_load_explicit(&d->marks[mark], memory_order_relaxed)))
		mark--;
	if (state->next > unit || state->next < mark * MARK_STEP)
		jump(state, mark * MARK_STEP, at);
	while (!state->cursor.ret && state->next < unit)
		read_unit(d, state);
}

static void decode_range(struct decoded *d, struct decoder *state, char *out, size_t len,
			 uint64_t offset)
{
	size_t skip = offset % d->yield;

	seek(d, state, offset / d->yield);
	while (len && !state->cursor.ret) {
		uint64_t bytes = htole64(read_unit(d, state) >> 8 * skip);
		size_t part = lt_min(len, d->yield - skip);

		/* A copy of a fixed size is one store, and the next unit overwrites the excess. */
		if (len >= YIELD_MAX)
			memcpy(out, &bytes, YIELD_MAX);
		else
			memcpy(out, &bytes, part);
		out += part;
		len -= part;
		skip = 0;
	}
}

static void decoded_close(struct lt_reader *reader)
{
	struct decoder *state = reader->decoder;

	lt_cursor_close(&state->cursor);
	free(state);
	reader->decoder = NULL;
}

static int decoded_decode(struct lt_reader *reader, void *buf, size_t len, uint64_t offset,
			  struct lt_error *err)
{
	struct decoded *d = container_of(reader->source, struct decoded, source);
	struct decoder *state = reader->decoder;
	int ret;

	if (!state) {
		reader->decoder = state = calloc(1, sizeof(*state));
		if (!state)
			return lt_fail_nomem(err);
		lt_cursor_open(&state->cursor, d->source.parent, d->units.start, d->units.end,
			       "its data", INT64_MAX, err);
	}
	state->cursor.err = err;
	state->cursor.reader.bytes_read = 0;
	decode_range(d, state, buf, len, offset);
	reader->bytes_read += state->cursor.reader.bytes_read;
	ret = state->cursor.ret;
	if (ret)
		decoded_close(reader);
	return ret;
}

static struct lt_storage *decoded_storage(struct lt_table *table, const struct lt_entry *entry,
					  struct lt_source *file, const struct lt_onnx_units *units)
{
	static const struct lt_source_ops ops = { .decode = decoded_decode,
						  .close = decoded_close };
	unsigned int yield = lt_onnx_unit_yield(units, entry->dtype);
	uint64_t count = lt_div_up(entry->nbytes, yield);
	size_t marks = units->stored ? 1 : count / MARK_STEP + 1;
	struct decoded *d = calloc(1, sizeof(*d) + marks * sizeof(*d->marks));
	struct lt_storage *storage;

	if (!d || lt_source_stack(&d->source, &ops, file, entry->nbytes, NULL)) {
		free(d);
		return NULL;
	}
	d->units = *units;
	d->count = count;
	d->yield = yield;
	d->is_signed = entry->dtype == LT_I8;
	d->marks[0] = units->start;
	storage = lt_table_storage(table, &d->source);
	lt_source_unref(&d->source);
	return storage;
}

int lt_onnx_attach(struct lt_table *table, struct lt_entry *entry, struct lt_storage *file,
		   const struct lt_onnx_units *units, struct lt_error *err)
{
	bool plain = !entry->nbytes || (units->stored && !units->tag && !units->bits);

	entry->offset = plain ? units->start : 0;
	entry->storage = plain ? file : decoded_storage(table, entry, file->source, units);
	return entry->storage ? 0 : lt_fail_nomem(err);
}
