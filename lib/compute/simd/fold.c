// SPDX-License-Identifier: MIT
/* The kernels that fold a run of elements into accumulators, and join those. */
#include "compute/simd/isa.h"

/* Folds @count elements from @start into as many accumulators. */
#define FOLD_INTO(into, start, count, combiner, term)                                        \
	LT_EACH(j, count) {                                                                  \
		__attribute__((unused)) A x = xs[(start) + j], y = ys[(start) + j];          \
		__attribute__((unused)) A i = base + (A)(int32_t)((start) + j) * index_step; \
		A had = (into)[j], t = (term);                                               \
		(into)[j] = LT_COMBINE_##combiner(had, t);                                   \
	}

/* Unrolled into single vectors of an array of its own, the lanes stay in registers. */
#define GROUP (VECTOR_BYTES / 4)
#define CASE(fold, combiner, term, ...)                                                       \
	case fold:                                                                            \
		if (across && n >= LT_LANES) {                                                \
			memcpy(lanes, totals, sizeof(lanes));                                 \
			for (; done + LT_LANES <= n; done += LT_LANES) {                      \
				UNROLLED(size_t g = 0; g < LT_LANES; g += GROUP)              \
					FOLD_INTO(lanes + g, done + g, GROUP, combiner, term) \
			}                                                                     \
			memcpy(totals, lanes, sizeof(lanes));                                 \
		}                                                                             \
		FOLD_INTO(totals, done, n - done, combiner, term)                             \
		break;

#define DEFINE_FOLD(work, field, total, rows)                                                  \
	static void fold_##field(const struct lt_fold *given, lt_##total *totals,              \
				 const lt_##field *xs, const lt_##field *ys, uint64_t first,   \
				 uint64_t step, size_t n, bool across)                         \
	{                                                                                      \
		typedef LT_FIELD_TYPE(total) A;                                                \
		const struct lt_fold copy = *given, *f = &copy; /* that no store can change */ \
		A lanes[LT_LANES], base = (A)first, index_step = (A)step;                      \
		size_t done = 0;                                                               \
                                                                                               \
		switch (f->kind) {                                                             \
			rows(CASE, 0) default : break;                                         \
		}                                                                              \
	}

LT_FOLD_TYPES(DEFINE_FOLD) /* NOLINT(misc-redundant-expression) */

void KERNEL(fold)(const struct lt_fold *f, union lt_value *totals, const void *x, const void *y,
		  uint64_t first, uint64_t step, size_t n, bool across)
{
#define CALL(type, field, total, ...) \
	if (f->work == (type))        \
		fold_##field(f, &totals->total, x, y, first, step, n, across);
	LT_FOLD_TYPES(CALL)
}

/* Short rows spend much of their time joining, so the commonest case stays in registers. */
static double join_sums(const union lt_value *lanes)
{
	typedef double pair __attribute__((vector_size(16)));
	pair pairs[LT_LANES / 2];

	UNROLLED(size_t i = 0; i < LT_LANES / 2; i++)
		pairs[i] = (pair){ lanes[2 * i].f64, lanes[2 * i + 1].f64 };
	UNROLLED(size_t half = LT_LANES / 4; half; half /= 2)
		UNROLLED(size_t i = 0; i < half; i++)
			pairs[i] += pairs[half + i];
	return pairs[0][0] + pairs[0][1];
}

union lt_value KERNEL(join)(const struct lt_fold *f, union lt_value *lanes)
{
	struct lt_fold join = lt_fold_joining(f);

	if (join.kind == LT_FOLD_SUM && join.work == LT_F64)
		return (union lt_value){ .f64 = join_sums(lanes) };
	for (size_t half = LT_LANES / 2; half; half /= 2)
		KERNEL(fold)(&join, lanes, lanes + half, lanes + half, 0, 0, half, false);
	return lanes[0];
}
