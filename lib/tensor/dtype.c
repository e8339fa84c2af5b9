// SPDX-License-Identifier: MIT
/* The dtype table. */
#include "tensor/dtype.h"

#include <byteswap.h>
#include <string.h>
#include <strings.h>

#include "base/util.h"

const struct lt_dtype_info lt_dtypes[LT_DTYPE_COUNT] = {
	[LT_BOOL] = { "BOOL", 1, 1, 1, LT_KIND_BOOL },
	[LT_U8] = { "U8", 1, 1, 1, LT_KIND_UNSIGNED },
	[LT_I8] = { "I8", 1, 1, 1, LT_KIND_SIGNED },
	[LT_U16] = { "U16", 1, 2, 2, LT_KIND_UNSIGNED },
	[LT_I16] = { "I16", 1, 2, 2, LT_KIND_SIGNED },
	[LT_U32] = { "U32", 1, 4, 4, LT_KIND_UNSIGNED },
	[LT_I32] = { "I32", 1, 4, 4, LT_KIND_SIGNED },
	[LT_U64] = { "U64", 1, 8, 8, LT_KIND_UNSIGNED },
	[LT_I64] = { "I64", 1, 8, 8, LT_KIND_SIGNED },
	[LT_F16] = { "F16", 1, 2, 2, LT_KIND_FLOAT },
	[LT_BF16] = { "BF16", 1, 2, 2, LT_KIND_FLOAT },
	[LT_F32] = { "F32", 1, 4, 4, LT_KIND_FLOAT },
	[LT_F64] = { "F64", 1, 8, 8, LT_KIND_FLOAT },
	[LT_C64] = { "C64", 1, 8, 4, LT_KIND_COMPLEX },
	[LT_C128] = { "C128", 1, 16, 8, LT_KIND_COMPLEX },
	[LT_F8_E4M3] = { "F8_E4M3", 1, 1, 1, LT_KIND_FLOAT },
	[LT_F8_E5M2] = { "F8_E5M2", 1, 1, 1, LT_KIND_FLOAT },
	[LT_F8_E4M3FNUZ] = { "F8_E4M3FNUZ", 1, 1, 1, LT_KIND_FLOAT },
	[LT_F8_E5M2FNUZ] = { "F8_E5M2FNUZ", 1, 1, 1, LT_KIND_FLOAT },
	[LT_F8_E8M0] = { "F8_E8M0", 1, 1, 1, LT_KIND_FLOAT },
	[LT_F6_E2M3] = { "F6_E2M3", 4, 3, 1, LT_KIND_FLOAT },
	[LT_F6_E3M2] = { "F6_E3M2", 4, 3, 1, LT_KIND_FLOAT },
	[LT_F4] = { "F4", 2, 1, 1, LT_KIND_FLOAT },
	[LT_BYTES] = { "BYTES", 1, 0, 1, LT_KIND_OPAQUE },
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

enum lt_dtype lt_dtype_parse(const char *name)
{
	for (enum lt_dtype dtype = LT_BOOL; dtype < LT_DTYPE_COUNT; dtype++)
		if (!strcasecmp(name, lt_dtypes[dtype].name))
			return dtype;
	return LT_DTYPE_NONE;
}

#define SWAP_EACH(bits)                                   \
	for (uint##bits##_t v; p < end; p += sizeof(v)) { \
		memcpy(&v, p, sizeof(v));                 \
		v = bswap_##bits(v);                      \
		memcpy(p, &v, sizeof(v));                 \
	}

void lt_swap_bytes(void *data, size_t nbytes, unsigned int word)
{
	char *p = data, *end = p + nbytes;

	if (word == 2) {
		SWAP_EACH(16)
	} else if (word == 4) {
		SWAP_EACH(32)
	} else {
		SWAP_EACH(64)
	}
}
