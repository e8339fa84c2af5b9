// SPDX-License-Identifier: MIT
/* The row for each dtype, and the public questions that the rows answer. */
#include "tensor/dtype.h"

#include <strings.h>

#include "base/util.h"

const struct lt_dtype_info lt_dtypes[LT_DTYPE_COUNT] = {
	[LT_BOOL] = { "BOOL", 1, 1, 1, .kind = LT_KIND_BOOL },
	[LT_U8] = { "U8", 1, 1, 1, .kind = LT_KIND_UNSIGNED },
	[LT_I8] = { "I8", 1, 1, 1, .kind = LT_KIND_SIGNED },
	[LT_U16] = { "U16", 1, 2, 2, .kind = LT_KIND_UNSIGNED },
	[LT_I16] = { "I16", 1, 2, 2, .kind = LT_KIND_SIGNED },
	[LT_U32] = { "U32", 1, 4, 4, .kind = LT_KIND_UNSIGNED },
	[LT_I32] = { "I32", 1, 4, 4, .kind = LT_KIND_SIGNED },
	[LT_U64] = { "U64", 1, 8, 8, .kind = LT_KIND_UNSIGNED },
	[LT_I64] = { "I64", 1, 8, 8, .kind = LT_KIND_SIGNED },
	[LT_F16] = { "F16", 1, 2, 2, .kind = LT_KIND_FLOAT },
	[LT_BF16] = { "BF16", 1, 2, 2, .kind = LT_KIND_FLOAT },
	[LT_F32] = { "F32", 1, 4, 4, .kind = LT_KIND_FLOAT },
	[LT_F64] = { "F64", 1, 8, 8, .kind = LT_KIND_FLOAT },
	[LT_C64] = { "C64", 1, 8, 4, .kind = LT_KIND_COMPLEX },
	[LT_C128] = { "C128", 1, 16, 8, .kind = LT_KIND_COMPLEX },
	[LT_F8_E4M3] = { "F8_E4M3", 1, 1, 1, .kind = LT_KIND_FLOAT },
	[LT_F8_E5M2] = { "F8_E5M2", 1, 1, 1, .kind = LT_KIND_FLOAT },
	[LT_F8_E4M3FNUZ] = { "F8_E4M3FNUZ", 1, 1, 1, .kind = LT_KIND_FLOAT },
	[LT_F8_E5M2FNUZ] = { "F8_E5M2FNUZ", 1, 1, 1, .kind = LT_KIND_FLOAT },
	[LT_F8_E8M0] = { "F8_E8M0", 1, 1, 1, .kind = LT_KIND_FLOAT },
	[LT_F6_E2M3] = { "F6_E2M3", 4, 3, 1, .kind = LT_KIND_FLOAT },
	[LT_F6_E3M2] = { "F6_E3M2", 4, 3, 1, .kind = LT_KIND_FLOAT },
	[LT_F4] = { "F4", 2, 1, 1, .kind = LT_KIND_FLOAT },
	[LT_BYTES] = { "BYTES", 1, 0, 1, .kind = LT_KIND_OPAQUE },
	[LT_Q4_0] = { "Q4_0", 32, 18, 1, LT_KIND_QUANTISED, true, 0, .scales = 1 },
	[LT_Q4_1] = { "Q4_1", 32, 20, 1, LT_KIND_QUANTISED, true, 0, .scales = 2 },
	[LT_Q5_0] = { "Q5_0", 32, 22, 1, LT_KIND_QUANTISED, true, 0, .scales = 1 },
	[LT_Q5_1] = { "Q5_1", 32, 24, 1, LT_KIND_QUANTISED, true, 0, .scales = 2 },
	[LT_Q8_0] = { "Q8_0", 32, 34, 1, LT_KIND_QUANTISED, true, 0, .scales = 1 },
	[LT_Q8_1] = { "Q8_1", 32, 36, 1, .kind = LT_KIND_QUANTISED },
	[LT_Q2_K] = { "Q2_K", 256, 84, 1, LT_KIND_QUANTISED, true, 80, .scales = 2 },
	[LT_Q3_K] = { "Q3_K", 256, 110, 1, LT_KIND_QUANTISED, true, 108, .scales = 1 },
	[LT_Q4_K] = { "Q4_K", 256, 144, 1, LT_KIND_QUANTISED, true, 0, .scales = 2 },
	[LT_Q5_K] = { "Q5_K", 256, 176, 1, LT_KIND_QUANTISED, true, 0, .scales = 2 },
	[LT_Q6_K] = { "Q6_K", 256, 210, 1, LT_KIND_QUANTISED, true, 208, .scales = 1 },
	[LT_Q8_K] = { "Q8_K", 256, 292, 1, .kind = LT_KIND_QUANTISED },
	[LT_IQ2_XXS] = { "IQ2_XXS", 256, 66, 1, LT_KIND_QUANTISED, true, .lattice = true },
	[LT_IQ2_XS] = { "IQ2_XS", 256, 74, 1, LT_KIND_QUANTISED, true, .lattice = true },
	[LT_IQ3_XXS] = { "IQ3_XXS", 256, 98, 1, LT_KIND_QUANTISED, true, .lattice = true },
	[LT_IQ1_S] = { "IQ1_S", 256, 50, 1, LT_KIND_QUANTISED, true, .lattice = true },
	[LT_IQ4_NL] = { "IQ4_NL", 32, 18, 1, LT_KIND_QUANTISED, true, 0, .scales = 1 },
	[LT_IQ3_S] = { "IQ3_S", 256, 110, 1, LT_KIND_QUANTISED, true, .lattice = true },
	[LT_IQ2_S] = { "IQ2_S", 256, 82, 1, LT_KIND_QUANTISED, true, .lattice = true },
	[LT_IQ4_XS] = { "IQ4_XS", 256, 136, 1, LT_KIND_QUANTISED, true, 0, .scales = 2 },
	[LT_IQ1_M] = { "IQ1_M", 256, 56, 1, LT_KIND_QUANTISED, true, .lattice = true },
	[LT_TQ1_0] = { "TQ1_0", 256, 54, 1, LT_KIND_QUANTISED, true, 52, .scales = 1 },
	[LT_TQ2_0] = { "TQ2_0", 256, 66, 1, LT_KIND_QUANTISED, true, 64, .scales = 1 },
	[LT_MXFP4] = { "MXFP4", 32, 17, 1, LT_KIND_QUANTISED, true, 0, .scales = 0 },
	[LT_NVFP4] = { "NVFP4", 64, 36, 1, LT_KIND_QUANTISED, true, 0, .scales = 0 },
	[LT_Q1_0] = { "Q1_0", 128, 18, 1, .kind = LT_KIND_QUANTISED },
	[LT_Q2_0] = { "Q2_0", 64, 18, 1, .kind = LT_KIND_QUANTISED },
};

const char *lt_dtype_name(enum lt_dtype dtype)
{
	return dtype < LT_DTYPE_COUNT ? lt_dtypes[dtype].name : NULL;
}

enum lt_dtype_kind lt_dtype_kind(enum lt_dtype dtype)
{
	return dtype < LT_DTYPE_COUNT ? lt_dtypes[dtype].kind : LT_KIND_OPAQUE;
}

uint64_t lt_dtype_nbytes(enum lt_dtype dtype, uint64_t count)
{
	uint64_t nbytes;

	if (!lt_dtype_name(dtype) || count % lt_dtypes[dtype].block_elems ||
	    !lt_mul_fits(&nbytes, count / lt_dtypes[dtype].block_elems,
			 lt_dtypes[dtype].block_bytes))
		return 0;
	return nbytes;
}

uint32_t lt_dtype_block(enum lt_dtype dtype)
{
	return dtype < LT_DTYPE_COUNT ? lt_dtypes[dtype].block_elems : 0;
}

bool lt_dtype_casts(enum lt_dtype from, enum lt_dtype to)
{
	if (!lt_dtype_name(from) || from == to)
		return lt_dtype_name(from);
	return lt_dtype_is_real(to) && (lt_dtype_is_real(from) || lt_dtypes[from].dequantises);
}

enum lt_dtype lt_dtype_parse(const char *name)
{
	for (enum lt_dtype dtype = LT_BOOL; dtype < LT_DTYPE_COUNT; dtype++)
		if (!strcasecmp(name, lt_dtypes[dtype].name))
			return dtype;
	return LT_DTYPE_NONE;
}
