/* SPDX-License-Identifier: MIT */
/* Marks: the rows of a batch at which a run starts, be it of a document or of padding. */
#ifndef LT_DATASET_MARKS_H
#define LT_DATASET_MARKS_H

#include "base/util.h"

enum lt_mark {
	LT_MARK_DOCUMENT,
	LT_MARK_PADDING,
	LT_MARK_TARGETS, /* a window of targets, whose first has its input in the same sample */
	LT_MARK_KINDS,
};

/* A bit of each kind for each row, so that they can be found in any order. Start it zeroed. */
struct lt_marks {
	uint64_t (*words)[LT_MARK_KINDS];
	size_t room;
	uint64_t rows;
};

static inline void lt_mark(struct lt_marks *m, uint64_t row, enum lt_mark kind)
{
	m->words[row / 64][kind] |= (uint64_t)1 << row % 64;
}

static inline bool lt_is_marked(const struct lt_marks *m, uint64_t row, enum lt_mark kind)
{
	return m->words[row / 64][kind] >> row % 64 & 1;
}

/* The first row from @row on that has any mark, or else the number of rows. */
static inline uint64_t lt_marks_next(const struct lt_marks *m, uint64_t row)
{
	for (; row < m->rows; row = (row | 63) + 1) {
		const uint64_t *w = m->words[row / 64];
		uint64_t any =
			(w[LT_MARK_DOCUMENT] | w[LT_MARK_PADDING] | w[LT_MARK_TARGETS]) >> row % 64;

		if (any)
			return row + (uint64_t)__builtin_ctzll(any);
	}
	return m->rows;
}

#endif
