// SPDX-License-Identifier: MIT
/* From a batch's marks to its positions, labels, mask and cu_seqlens. */
#include "dataset/extras.h"

#include <lazytensor/view.h>

#include "base/error.h"
#include "dataset/documents.h"

/* The numbers of the bits of enum lt_extra. */
enum { POSITIONS, LABELS, MASK, CU_SEQLENS };

/* Loops over this many elements become vector instructions. */
#define LANES 16

static int clear_marks(struct lt_marks *m, uint64_t rows, struct lt_error *err)
{
	size_t words = rows / 64 + 1;

	m->rows = rows;
	if (words <= m->room) {
		memset(m->words, 0, words * sizeof(*m->words));
		return 0;
	}
	free(m->words);
	m->words = calloc(words, sizeof(*m->words));
	m->room = m->words ? words : 0;
	return m->words ? 0 : lt_fail_nomem(err);
}

int lt_extras_describe(struct lt_batch_field *out, uint64_t extras, uint32_t lead,
		       struct lt_marks *marks, struct lt_error *err)
{
	struct lt_layout layout = { .dtype = LT_I64, .rank = lead, .shape = out->values->shape };
	struct lt_naming naming = { out->values->name, NULL };
	uint64_t rows = (uint64_t)layout.shape[0];
	int64_t bounds;
	int ret = 0;

	if (lead > 1 && !lt_mul_fits(&rows, rows, (uint64_t)layout.shape[1]))
		return lt_fail_nomem(err);
	for (int i = 0; !ret && i < CU_SEQLENS; i++)
		if (extras >> i & 1)
			ret = lt_tensor_describe(&out->extras[i], &layout, naming, err);
	if (!ret && extras & LT_EXTRA_CU_SEQLENS) {
		if (rows > INT32_MAX)
			return lt_fail(err, -ERANGE,
				       "cu_seqlens is I32, and cannot count a batch's %" PRIu64
				       " rows",
				       rows);
		bounds = (int64_t)rows + 1;
		layout = (struct lt_layout){ .dtype = LT_I32, .rank = 1, .shape = &bounds };
		ret = lt_tensor_describe(&out->extras[CU_SEQLENS], &layout, naming, err);
	}
	return ret ? ret : clear_marks(marks, rows, err);
}

/* Up to LT_RUN tokens: where they lie if they are I64, or else in @buf. */
static const int64_t *as_i64(void *buf, struct lt_tokens tokens, uint64_t at, size_t count)
{
	struct lt_operand from = { .data = (char *)tokens.data, .dtype = tokens.conversion->to };

	return lt_fetch(&tokens.conversion->cpu, buf, &from, at, 1, count, LT_I64);
}

/* Without a comparison, as x86-64's first vector instructions have none of 64 bits. */
static bool lanes_have(const int64_t *tokens, int64_t token)
{
	uint64_t any = 0;

	for (int i = 0; i < LANES; i++) {
		uint64_t differs = (uint64_t)(tokens[i] ^ token);

		any |= (differs - 1) & ~differs;
	}
	return any >> 63;
}

void lt_extras_mark_ends(struct lt_marks *marks, uint64_t row, struct lt_tokens tokens,
			 uint64_t count, int64_t end_token)
{
	LT_RUN_BUFFER(buf);

	for (uint64_t done = 0; done < count; done += LT_RUN) {
		size_t n = lt_min(count - done, LT_RUN);
		const int64_t *run = as_i64(buf, tokens, done, n);

		for (size_t at = 0; at < n; at += LANES) {
			if (at + LANES <= n && !lanes_have(run + at, end_token))
				continue;
			for (size_t i = at; i < lt_min(at + LANES, n); i++)
				if (run[i] == end_token)
					lt_mark(marks, row + done + i, LT_MARK_DOCUMENT);
		}
	}
}

static void copy_labels(int64_t *to, struct lt_tokens tokens, uint64_t count)
{
	for (uint64_t done = 0; done < count; done += LT_RUN) {
		size_t n = lt_min(count - done, LT_RUN);
		const int64_t *run = as_i64(to + done, tokens, done, n);

		if (run != to + done)
			memcpy(to + done, run, n * sizeof(*run));
	}
}

static inline void fill(int64_t *to, uint64_t count, int64_t value, int64_t step)
{
	for (; count >= LANES; count -= LANES, to += LANES, value += LANES * step)
		for (int64_t i = 0; i < LANES; i++)
			to[i] = value + i * step;
	for (; count; count--, value += step)
		*to++ = value;
}

static void write_run(void *const to[LT_EXTRAS], const struct lt_marks *marks, uint64_t row,
		      uint64_t count)
{
	bool padding = lt_is_marked(marks, row, LT_MARK_PADDING);

	if (to[POSITIONS])
		fill((int64_t *)to[POSITIONS] + row, count, 0, 1);
	if (to[MASK])
		fill((int64_t *)to[MASK] + row, count, !padding, 0);
	if (to[LABELS])
		fill((int64_t *)to[LABELS] + row,
		     padding ? count : lt_is_marked(marks, row, LT_MARK_DOCUMENT), LT_IGNORED_LABEL,
		     0);
}

int lt_extras_write(struct lt_batch_field *out, void *const to[LT_EXTRAS],
		    const struct lt_marks *marks, struct lt_tokens tokens, struct lt_error *err)
{
	struct lt_tensor *roomy = out->extras[CU_SEQLENS];
	int32_t *ends = to[CU_SEQLENS];
	int64_t runs = 0;
	int ret;

	if (to[LABELS])
		copy_labels(to[LABELS], tokens, marks->rows);
	for (uint64_t row = 0, end; row < marks->rows; row = end) {
		end = lt_marks_next(marks, row + 1);
		write_run(to, marks, row, end - row);
		out->max_seqlen = lt_max(out->max_seqlen, end - row);
		if (ends)
			ends[++runs] = (int32_t)end;
	}
	if (!ends)
		return 0;
	ends[0] = 0;
	ret = lt_tensor_narrow(&out->extras[CU_SEQLENS], roomy, 0, 0, runs + 1, err);
	if (!ret)
		lt_tensor_unref(roomy);
	return ret;
}
