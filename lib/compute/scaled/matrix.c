// SPDX-License-Identifier: MIT
/* Reading windows of stored matrices, and unpacking them. */
#include "compute/scaled/matrix.h"

#include <stdlib.h>

#include "base/error.h"
#include "compute/cpu/cpu.h"

/* Copying a gap of this size between two rows costs about what another read does. */
#define GAP_MAX (4 * KiB)
/* Rows are read so much at a time, to be unpacked while they are in the core's cache. */
#define BATCH_BYTES (96 * KiB)
/* The elements in the largest quantised block. */
#define STEP_MAX 256

/* The stored rows that hold a window, and the bytes of each that do. */
struct strip {
	uint64_t offset, length;
	uint64_t first, count;
};

bool lt_matrix_takes(enum lt_dtype dtype)
{
	return lt_dtype_is_real(dtype) && !lt_dtype_is_packed(dtype) &&
	       (lt_work_type(dtype) == LT_I32 || lt_work_type(dtype) == LT_F32 ||
		lt_work_type(dtype) == dtype);
}

/* How many numbers of a packed row are unpacked together, and the bytes that they take. */
static uint64_t step_of(const struct lt_stored_matrix *m)
{
	return lt_dtype_is_quantised(m->dtype) ? lt_dtypes[m->dtype].block_elems : LT_CODES_STEP;
}

static uint64_t packed_bytes(const struct lt_stored_matrix *m, uint64_t count)
{
	return lt_dtype_is_quantised(m->dtype) ? lt_dtype_bytes(m->dtype, count) :
						 count / 8 * m->bits;
}

static struct strip strip_of(const struct lt_stored_matrix *m, struct lt_window w)
{
	struct strip s = { .first = w.row, .count = w.rows };
	uint64_t from = w.column, to = w.column + w.columns;

	if (m->packing == LT_NOT_PACKED) {
		from = lt_dtype_bytes(m->dtype, from);
		to = lt_dtype_bytes(m->dtype, to);
	} else if (m->packing == LT_PACKED_IN_ROWS) {
		from = packed_bytes(m, lt_round_down(from, step_of(m)));
		to = lt_min(packed_bytes(m, lt_round_up(to, step_of(m))), m->pitch);
	} else {
		from *= sizeof(uint32_t);
		to *= sizeof(uint32_t);
		s.first = w.row * m->bits / 32;
		s.count = lt_div_up((w.row + w.rows) * m->bits, 32) - s.first;
	}
	s.offset = m->offset + w.matrix * m->size + s.first * m->pitch + from;
	s.length = to - from;
	return s;
}

struct lt_range lt_matrix_range(const struct lt_stored_matrix *m, struct lt_window w)
{
	struct strip s = strip_of(m, w);

	return (struct lt_range){ m->storage->source, s.offset,
				  (s.count - 1) * m->pitch + s.length };
}

/* Puts the rows @pitch apart, which is either their length or the matrix's own pitch. */
static int read_strip(char *buf, uint64_t pitch, const struct lt_stored_matrix *m, struct strip s,
		      struct lt_error *err)
{
	struct lt_reader reader = { .source = m->storage->source };
	int ret;

	if (pitch == m->pitch)
		return lt_source_read(reader.source, buf, (s.count - 1) * pitch + s.length,
				      s.offset, err);
	ret = lt_reader_hold(&reader, err);
	for (uint64_t i = 0; !ret && i < s.count; i++)
		ret = lt_reader_read(&reader, buf + i * pitch, s.length, s.offset + i * m->pitch,
				     err);
	lt_reader_close(&reader);
	return ret;
}

/*
 * GPTQ's writers subtract the ones from whole words, so a zero point of 0 borrows from its
 * neighbour. Numbers of 3 bits do not fill a word, and each wraps around by itself.
 */
static void add_ones(char *row, uint64_t length, unsigned int bits)
{
	uint32_t mask = (1U << bits) - 1;

	for (uint64_t at = 0; 32 % bits == 0 && at < length; at += sizeof(uint32_t))
		lt_put_le32(row + at, lt_le32(row + at) + UINT32_MAX / mask);
	for (uint64_t at = 0; 32 % bits && at + bits <= 8 * length; at += bits) {
		uint32_t word = lt_le32(row + at / 8), code = word >> at % 8;

		lt_put_le32(row + at / 8, word ^ ((code ^ (code + 1)) & mask) << at % 8);
	}
}

/* @in is the start of a step, @skip numbers before the first that is wanted. */
static void unpack_row(char *out, const char *in, uint64_t skip, uint64_t count,
		       const struct lt_stored_matrix *m, const struct lt_kernels *kernels)
{
	uint64_t step = step_of(m);
	float edge[STEP_MAX];

	for (uint64_t n; count; count -= n, out += n * sizeof(float), skip = 0) {
		bool is_edge = skip || count < step;
		uint64_t unpacked = is_edge ? step : lt_round_down(count, step);
		void *to = is_edge ? (char *)edge : out;

		if (lt_dtype_is_quantised(m->dtype))
			kernels->dequantise(to, in, unpacked, m->dtype);
		else
			kernels->unpack_row(to, in, unpacked, m->bits, m->kind);
		in += packed_bytes(m, unpacked);
		n = lt_min(count, unpacked - skip);
		if (is_edge)
			memcpy(out, edge + skip, n * sizeof(float));
	}
}

static void widen_row(char *out, const char *in, uint64_t count, enum lt_dtype dtype,
		      const struct lt_kernels *kernels)
{
	if (lt_work_type(dtype) == LT_F32)
		kernels->widen(out, in, count, dtype);
	else if (lt_work_type(dtype) == LT_I32)
		kernels->promote(out, in, count, dtype, LT_F32);
	else
		kernels->narrow(out, in, count, LT_F32, dtype);
}

static void unpack(char *out, uint64_t out_pitch, char *buf, uint64_t pitch,
		   const struct lt_stored_matrix *m, struct lt_window w)
{
	const struct lt_kernels *kernels = lt_kernels_of(m->storage->source->ctx);
	struct strip s = strip_of(m, w);

	for (uint64_t i = 0; i < w.rows; i++, out += out_pitch) {
		uint64_t bit = (w.row + i) * m->bits;
		char *in =
			buf + (m->packing == LT_PACKED_IN_COLUMNS ? bit / 32 - s.first : i) * pitch;

		if (m->stored_less_one)
			add_ones(in, s.length, m->bits);
		if (m->packing == LT_NOT_PACKED)
			widen_row(out, in, w.columns, m->dtype, kernels);
		else if (m->packing == LT_PACKED_IN_ROWS)
			unpack_row(out, in, w.column % step_of(m), w.columns, m, kernels);
		else
			kernels->unpack_across(out, in, in + pitch, w.columns, m->bits, bit % 32);
	}
}

int lt_matrix_read(void *out, uint64_t out_pitch, const struct lt_stored_matrix *m,
		   struct lt_window w, struct lt_error *err)
{
	uint64_t length = strip_of(m, w).length;
	uint64_t pitch = m->pitch - length <= GAP_MAX ? m->pitch : length;
	uint64_t stored = lt_max(BATCH_BYTES / pitch, 1), end = w.row + w.rows;
	uint64_t batch = m->packing == LT_PACKED_IN_COLUMNS ? stored * 32 / m->bits : stored;
	/* Numbers in columns can begin and end within a row, and kernels read whole steps. */
	char *buf =
		malloc(lt_min(stored + 2, strip_of(m, w).count + 1) * pitch + LT_CODES_STEP + 4);
	int ret = buf ? 0 : lt_fail_nomem(err);

	for (char *to = out; !ret && w.row < end; w.row += w.rows, to += w.rows * out_pitch) {
		w.rows = lt_min(batch, end - w.row);
		ret = read_strip(buf, pitch, m, strip_of(m, w), err);
		if (!ret)
			unpack(to, out_pitch, buf, pitch, m, w);
	}
	free(buf);
	return ret;
}
