// SPDX-License-Identifier: MIT
/* Finding the values that a cast has to examine: beforehand, or as it casts. */
#include "compute/simd/floats.h"

/* The flags are as wide as the values, so that no lanes have to be packed. */
#define DEFINE_ALL_FIT(field, flag)                                                                \
	static bool all_fit_##field(const lt_##field *x, size_t n,                                 \
				    const struct lt_cast_range *range)                             \
	{                                                                                          \
		const struct lt_cast_range r = *range;                                             \
		flag outside = 0;                                                                  \
                                                                                                   \
		_Pragma("omp simd reduction(|:outside)") for (size_t i = 0; i < n; i++) outside |= \
			lt_fits_##field(&r, x[i]) ? 0 : -1;                                        \
		return !outside;                                                                   \
	}

DEFINE_ALL_FIT(f32, int32_t)
DEFINE_ALL_FIT(f64, int64_t)
DEFINE_ALL_FIT(i32, int32_t)
DEFINE_ALL_FIT(i64, int64_t)
DEFINE_ALL_FIT(u64, int64_t)

#define DEFINE_ALL_WHOLE(field, flag)                                                     \
	static bool all_whole_##field(const lt_##field *x, size_t n)                      \
	{                                                                                 \
		flag fractions = 0;                                                       \
                                                                                          \
		_Pragma("omp simd reduction(|:fractions)") for (size_t i = 0; i < n; i++) \
		{                                                                         \
			LT_FIELD_TYPE(field) v = x[i];                                    \
			fractions |= v == rint(v) ? 0 : -1;                               \
		}                                                                         \
		return !fractions;                                                        \
	}

DEFINE_ALL_WHOLE(f32, int32_t)
DEFINE_ALL_WHOLE(f64, int64_t)

bool KERNEL(all_fit)(const void *x, size_t n, const struct lt_cast_range *r)
{
	if (r->work == LT_F32)
		return all_fit_f32(x, n, r) && (!r->whole || all_whole_f32(x, n));
	if (r->work == LT_F64)
		return all_fit_f64(x, n, r) && (!r->whole || all_whole_f64(x, n));
	return r->work == LT_I32 ? all_fit_i32(x, n, r) :
	       r->work == LT_I64 ? all_fit_i64(x, n, r) :
				   all_fit_u64(x, n, r);
}

/* Elements in one iteration: a vector of the narrowest results. */
#define STEP (4 * WIDTH)

LT_ELEMENT void cast_step(char *out, const char *x, enum lt_dtype to, enum lt_dtype from)
{
	float wide[STEP] __attribute__((aligned(VECTOR_BYTES)));

	if (from == LT_F64 && to == LT_F32) {
		LT_EACH(i, STEP)
			((lt_f32 *)out)[i] = (float)((const lt_f64 *)x)[i];
		return;
	}
	if (from == LT_F64) {
		LT_EACH(i, STEP)
			wide[i] = lt_odd_float((union lt_value){ .f64 = ((const lt_f64 *)x)[i] },
					       LT_F64);
	} else {
		UNROLLED(size_t i = 0; i < STEP; i += WIDTH)
			*(stored_floats *)&wide[i] = load_floats(x + i * element_size(from), from);
	}
	if (lt_dtype_is_common_float(to)) {
		UNROLLED(size_t i = 0; i < STEP; i += 2 * WIDTH)
			store_floats(out + 2 * i, *(stored_floats *)&wide[i],
				     *(stored_floats *)&wide[i + WIDTH], to);
		return;
	}
	LT_EACH(i, STEP)
		lt_put(to, out, i, (union lt_value){ .f32 = wide[i] }, LT_F32);
}

/*
 * Looks at the results, which take fewer vectors. For each result in a word, @signs has its sign
 * bit, and adding @lift to its magnitude carries into that bit from inf or NaN. The FNUZ types' NaN
 * is a negative zero, so there it is the one result with that bit that does not carry.
 */
LT_ELEMENT size_t cast_finite(char *out, const char *x, size_t n, enum lt_dtype to, size_t size,
			      uint32_t signs, uint32_t lift, enum lt_dtype from)
{
	size_t in = from == LT_F64 ? sizeof(double) : element_size(from), done = 0;
	words carries = { 0 };
	uint32_t any = 0;

	for (; done + STEP <= n; done += STEP) {
		prefetch_ahead(x + done * in, STEP * in);
		cast_step(out + done * size, x + done * in, to, from);
		UNROLLED(size_t at = 0; at < STEP * size; at += VECTOR_BYTES) {
			words results = (words)load_floats(out + done * size + at, LT_F32);
			words lifted = (results & ~signs) + lift;

			carries |= to == LT_F8_E4M3FNUZ || to == LT_F8_E5M2FNUZ ?
					   results & ~lifted :
					   lifted;
		}
	}
	for (size_t i = 0; i < WIDTH; i++)
		any |= carries[i];
	return any & signs ? 0 : done;
}

size_t KERNEL(cast_finite)(void *out, const void *x, size_t n, enum lt_dtype to, enum lt_dtype from)
{
#define TO(dtype, ...)                                                              \
	if (to == (dtype))                                                          \
		return from == LT_F64 ?                                             \
			       cast_finite(out, x, n, dtype, __VA_ARGS__, LT_F64) : \
			       FOR_DTYPE(from, cast_finite, out, x, n, dtype, __VA_ARGS__);
	TO(LT_F16, 2, 0x80008000, 0x04000400)
	TO(LT_BF16, 2, 0x80008000, 0x00800080)
	TO(LT_F8_E4M3, 1, 0x80808080, 0x01010101)
	TO(LT_F8_E5M2, 1, 0x80808080, 0x04040404)
	TO(LT_F8_E4M3FNUZ, 1, 0x80808080, 0x7f7f7f7f)
	TO(LT_F8_E5M2FNUZ, 1, 0x80808080, 0x7f7f7f7f)
	return cast_finite(out, x, n, LT_F32, 4, 0x80000000, 0x00800000, LT_F64);
}
