/* SPDX-License-Identifier: MIT */
/* Reading and writing one element. A cast is lt_put() of lt_get(), and rounds once. */
#ifndef LT_COMPUTE_ELEMENT_CAST_H
#define LT_COMPUTE_ELEMENT_CAST_H

#include "compute/element/floats.h"

/* Codes of under 8 bits are packed from the lowest bit up, as in DLPack and PyTorch. */
LT_ELEMENT uint32_t lt_code_get(const void *data, uint64_t i, unsigned int bits)
{
	const uint8_t *p = (const uint8_t *)data + (bits == 8 ? i : i * bits / 8);
	unsigned int shift = (unsigned int)(i * bits % 8);

	return (p[0] | (shift + bits > 8 ? (uint32_t)p[1] << 8 : 0)) >> shift & ((1U << bits) - 1);
}

LT_ELEMENT void lt_code_put(void *data, uint64_t i, unsigned int bits, uint32_t code)
{
	uint8_t *p = (uint8_t *)data + (bits == 8 ? i : i * bits / 8);
	unsigned int shift = (unsigned int)(i * bits % 8), mask = ((1U << bits) - 1) << shift;

	p[0] = (uint8_t)((p[0] & ~mask) | code << shift);
	if (shift + bits > 8)
		p[1] = (uint8_t)((p[1] & ~mask >> 8) | code << shift >> 8);
}

/* clang-format off */

/* X(dtype, field, the value of element i of data) */
#define LT_GET_INTEGER(dtype, stored, field, least, most, X) X(dtype, field, ((const lt_##stored *)data)[i])
#define LT_GET_MINIFLOAT(dtype, e, m, bias, specials, X) \
	X(dtype, f32, lt_minifloat_decode(lt_code_get(data, i, 1 + (e) + (m)), e, m, bias, specials))
#define LT_GETS(X)                                                    \
	LT_INTEGERS(LT_GET_INTEGER, X)                                \
	LT_MINIFLOATS(LT_GET_MINIFLOAT, X)                            \
	X(LT_BOOL, i32, ((const lt_u8 *)data)[i] != 0)                \
	X(LT_F8_E8M0, f32, lt_e8m0_decode(((const lt_u8 *)data)[i]))  \
	X(LT_F16, f32, lt_f16_decode(((const lt_u16 *)data)[i]))      \
	X(LT_BF16, f32, lt_bf16_decode(((const lt_u16 *)data)[i]))    \
	X(LT_F32, f32, ((const lt_f32 *)data)[i])                     \
	X(LT_F64, f64, ((const lt_f64 *)data)[i])

/* X(dtype, what stores v, of the working type work, as element i of data). Integers wrap. */
#define LT_PUT_INTEGER(dtype, stored, field, least, most, X) \
	X(dtype, ((lt_##stored *)data)[i] = LT_TO_INTEGER(lt_##stored, v, work, least, most))
#define LT_PLAIN_PUTS(X)                                              \
	LT_INTEGERS(LT_PUT_INTEGER, X)                                \
	X(LT_BOOL, ((lt_u8 *)data)[i] = LT_VALUE_AS(bool, v, work))   \
	X(LT_F32, ((lt_f32 *)data)[i] = LT_VALUE_AS(float, v, work))  \
	X(LT_F64, ((lt_f64 *)data)[i] = LT_VALUE_AS(double, v, work))

/* The rows that store the floats that are narrower than F32, which read only v.f32. */
#define LT_PUT_MINIFLOAT(dtype, e, m, bias, specials, X) \
	X(dtype, lt_code_put(data, i, 1 + (e) + (m), lt_minifloat_encode(v.f32, e, m, bias, specials)))
#define LT_NARROW_PUTS(X)                                                  \
	LT_MINIFLOATS(LT_PUT_MINIFLOAT, X)                                 \
	X(LT_F8_E8M0, ((lt_u8 *)data)[i] = (uint8_t)lt_e8m0_encode(v.f32)) \
	X(LT_F16, ((lt_u16 *)data)[i] = lt_f16_encode(v.f32))              \
	X(LT_BF16, ((lt_u16 *)data)[i] = lt_bf16_encode(v.f32))

/* clang-format on */

/* C's own conversion of a value whose working type is @work. */
#define LT_VALUE_AS(type, v, work)          \
	((work) == LT_F32 ? (type)(v).f32 : \
	 (work) == LT_F64 ? (type)(v).f64 : \
	 (work) == LT_I32 ? (type)(v).i32 : \
	 (work) == LT_I64 ? (type)(v).i64 : \
			    (type)(v).u64)

/* Towards zero, held within the type's range, with NaN as 0. */
#define LT_SATURATE(type, real, x, least, most)                             \
	((x) >= (real)(most) ? (type)(most) :                               \
			       (type)((x) > (real)(least) ? (x) :           \
				      (x) == (x)	  ? (real)(least) : \
							    0))

/* Rounds @v to odd, for the floats that are narrower than F32. */
LT_ELEMENT float lt_odd_float(union lt_value v, enum lt_dtype work)
{
	return work == LT_F32 ? v.f32 :
	       work == LT_F64 ? lt_odd_from_double(v.f64) :
	       work == LT_I32 ? lt_odd_from_i32(v.i32) :
	       work == LT_I64 ? lt_odd_from_i64(v.i64) :
				lt_odd_from_u64(v.u64);
}

#define LT_TO_INTEGER(type, v, work, least, most)                             \
	((work) == LT_F32 ? LT_SATURATE(type, float, (v).f32, least, most) :  \
	 (work) == LT_F64 ? LT_SATURATE(type, double, (v).f64, least, most) : \
	 (work) == LT_I32 ? (type)(v).i32 :                                   \
			    (type)(v).u64)

/* Element @i, in the dtype's working type. */
LT_ELEMENT union lt_value lt_get(enum lt_dtype dtype, const void *data, uint64_t i)
{
	union lt_value v = { 0 };

#define LT_CASE(dtype, field, value) \
	case dtype:                  \
		v.field = (value);   \
		break;
	switch (dtype) {
		LT_GETS(LT_CASE) /* NOLINT(bugprone-signed-char-misuse) */
	default:
		break;
	}
#undef LT_CASE
	return v;
}

/* Stores @v, whose working type is @work, as element @i. */
LT_ELEMENT void lt_put(enum lt_dtype dtype, void *data, uint64_t i, union lt_value v,
		       enum lt_dtype work)
{
#define LT_CASE(dtype, store) \
	case dtype:           \
		(store);      \
		return;
	switch (dtype) {
		LT_PLAIN_PUTS(LT_CASE)
	default:
		v.f32 = lt_odd_float(v, work);
	}
	switch (dtype) {
		LT_NARROW_PUTS(LT_CASE)
	default:
		break;
	}
#undef LT_CASE
}

/* From one working type to another. */
LT_ELEMENT union lt_value lt_convert(union lt_value v, enum lt_dtype from, enum lt_dtype to)
{
	union lt_value out = v;

	if (from == to)
		return v;
	if (to == LT_F32)
		out.f32 = LT_VALUE_AS(float, v, from);
	else if (to == LT_F64)
		out.f64 = LT_VALUE_AS(double, v, from);
	else if (to == LT_I32)
		out.i32 = LT_TO_INTEGER(int32_t, v, from, INT32_MIN, INT32_MAX);
	else if (to == LT_I64)
		out.i64 = LT_TO_INTEGER(int64_t, v, from, INT64_MIN, INT64_MAX);
	else
		out.u64 = LT_TO_INTEGER(uint64_t, v, from, 0, UINT64_MAX);
	return out;
}

/* What @v is once it has been stored as @dtype and read back. */
LT_ELEMENT union lt_value lt_round_to(enum lt_dtype dtype, union lt_value v, enum lt_dtype work)
{
	union lt_value stored = { 0 };

	lt_put(dtype, &stored, 0, v, work);
	return lt_get(dtype, &stored, 0);
}

#endif
