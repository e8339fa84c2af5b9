// SPDX-License-Identifier: MIT
/* Looking through a run for values that a cast has to examine. */
#include "compute/simd/isa.h"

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
