// SPDX-License-Identifier: MIT
/* The kernels that cast a run of elements to their working type, and from it. */
#include "compute/simd/isa.h"

#define BLOCK(dtype) \
	((dtype) == LT_F4 ? 2U : (dtype) == LT_F6_E2M3 || (dtype) == LT_F6_E3M2 ? 4U : 1U)

/*
 * Runs @body for element i of data, which is element k of the other side. A packed block's elements
 * share bytes, so a block is one iteration of the loop.
 */
#define CASE(dtype, base, body)                                                          \
	case dtype:                                                                      \
		if (BLOCK(dtype) == 1) {                                                 \
			LT_EACH(i, n) {                                                  \
				__typeof__(base) data = (base);                          \
				size_t k = i;                                            \
				body;                                                    \
			}                                                                \
			break;                                                           \
		}                                                                        \
		for (size_t b = 0; b < n / BLOCK(dtype); b++) {                          \
			UNROLLED(size_t i = 0; i < BLOCK(dtype); i++) {                  \
				__typeof__(base) data = (base) + b * (BLOCK(dtype) - 1); \
				size_t k = b * BLOCK(dtype) + i;                         \
				body;                                                    \
			}                                                                \
		}                                                                        \
		break;

static void cast_fused(void *out, const void *in, size_t n, enum lt_dtype to, enum lt_dtype from)
{
	KERNEL(fused)
	(&(struct lt_fused){ .out = out, .x = in, .rows = 1, .n = n, .to = to, .from = from });
}

#define WIDEN(dtype, field, value) CASE(dtype, from, ((lt_##field *)out)[k] = (value))

void KERNEL(widen)(void *out, const void *in, size_t n, enum lt_dtype dtype)
{
	const char *from = in;

	if (lt_dtype_is_common_float(dtype)) {
		cast_fused(out, in, n, LT_F32, dtype);
		return;
	}
	switch (dtype) {
		LT_GETS(WIDEN) /* NOLINT(bugprone-signed-char-misuse) */
	default:
		break;
	}
}

#define FROM_SMALL(type, store)                                \
	if (dtype == (type) && lt_work_type(type) == LT_I32) { \
		LT_EACH(i, n)                                  \
			(store);                               \
	}
#define TO_FLOAT(type, field, value) FROM_SMALL(type, ((lt_f32 *)out)[i] = (float)(value))
#define TO_INTEGER(type, field, value) FROM_SMALL(type, ((lt_i64 *)out)[i] = (int64_t)(value))
#define NORMALISE(type, field, value) \
	FROM_SMALL(type, ((lt_f32 *)out)[i] = (float)(value)*scale[i] + shift[i])

void KERNEL(promote)(void *out, const void *data, size_t n, enum lt_dtype dtype, enum lt_dtype work)
{
	if (work == LT_F32) {
		LT_GETS(TO_FLOAT);
	} else {
		LT_GETS(TO_INTEGER);
	}
}

void KERNEL(normalise)(void *out, const void *data, const float *scale, const float *shift,
		       size_t n, enum lt_dtype dtype)
{
	LT_GETS(NORMALISE);
}

LT_ELEMENT union lt_value value_at(const void *in, size_t i, enum lt_dtype work)
{
	union lt_value v;

	if (work == LT_F32)
		v.f32 = ((const lt_f32 *)in)[i];
	else if (work == LT_F64)
		v.f64 = ((const lt_f64 *)in)[i];
	else if (work == LT_I32)
		v.i32 = ((const lt_i32 *)in)[i];
	else
		v.u64 = ((const lt_u64 *)in)[i];
	return v;
}

/* A function for each row, as inlining all of lt_put() in every loop is slow to compile. */
#define DEFINE_PUT(dtype, store)                                                                \
	LT_ELEMENT void put_##dtype(void *data, size_t i, union lt_value v, enum lt_dtype work) \
	{                                                                                       \
		(store);                                                                        \
	}

LT_PLAIN_PUTS(DEFINE_PUT)
LT_NARROW_PUTS(DEFINE_PUT)

static void to_narrow_float(char *to, const lt_f32 *in, size_t n, enum lt_dtype dtype)
{
	if (lt_dtype_is_common_float(dtype)) {
		cast_fused(to, in, n, dtype, LT_F32);
		return;
	}
#define ENCODE(dtype, ...) CASE(dtype, to, put_##dtype(data, i, value_at(in, k, LT_F32), LT_F32))
	switch (dtype) {
		LT_NARROW_PUTS(ENCODE)
	default:
		break;
	}
}

#define STEP 256

LT_ELEMENT void narrow(char *to, const void *in, size_t n, enum lt_dtype dtype, enum lt_dtype work)
{
	float odd[STEP];

#define CONVERT(dtype, store)                                            \
	case dtype:                                                      \
		LT_EACH(i, n)                                            \
			put_##dtype(to, i, value_at(in, i, work), work); \
		return;
	switch (dtype) {
		LT_PLAIN_PUTS(CONVERT)
	default:
		break;
	}
	if (work == LT_F32) {
		to_narrow_float(to, in, n, dtype);
		return;
	}
	for (size_t done = 0; done < n; done += STEP) {
		size_t count = lt_min(STEP, n - done);

		LT_EACH(i, count)
			odd[i] = lt_odd_float(value_at(in, done + i, work), work);
		to_narrow_float(to + lt_dtype_bytes(dtype, done), odd, count, dtype);
	}
}

void KERNEL(narrow)(void *out, const void *in, size_t n, enum lt_dtype dtype, enum lt_dtype work)
{
#define FROM(type, ...)     \
	if (work == (type)) \
		narrow(out, in, n, dtype, type);
	LT_REAL_WORK(FROM, 0)
	LT_INTEGER_WORK(FROM, 0)
}
