// SPDX-License-Identifier: MIT
/* What --as makes of a tensor, worked out before anything is read. */
#include "model/cast.h"

#include <inttypes.h>

#include "term/output.h"
#include "util.h"

bool is_real(enum lt_dtype dtype)
{
	return lt_dtype_casts(LT_F32, dtype);
}

bool is_opaque(enum lt_dtype dtype)
{
	return lt_dtype_kind(dtype) != LT_KIND_COMPLEX && !lt_dtype_casts(dtype, LT_F32);
}

bool is_quantised(const struct lt_tensor *t)
{
	return lt_dtype_kind(lt_tensor_dtype(t)) == LT_KIND_QUANTISED;
}

uint64_t dtype_bits(enum lt_dtype dtype)
{
	return lt_dtype_nbytes(dtype, 8);
}

enum lt_dtype widest_dtype(enum lt_dtype dtype)
{
	switch (lt_dtype_kind(dtype)) {
	case LT_KIND_SIGNED:
		return LT_I64;
	case LT_KIND_BOOL:
	case LT_KIND_UNSIGNED:
		return LT_U64;
	default:
		return LT_F64;
	}
}

uint64_t cast_nbytes(const struct lt_tensor *t, enum lt_dtype as)
{
	uint64_t count = lt_tensor_numel(t);

	if (lt_tensor_dtype_as(t, as) == lt_tensor_dtype(t))
		return lt_tensor_nbytes(t);
	return count / 8 * dtype_bits(as) + count % 8 * dtype_bits(as) / 8;
}

/* The library would refuse the whole load or scan for one such tensor. */
int cast_check(const struct lt_tensor *t, const struct args *args, struct lt_error *err)
{
	uint64_t count = lt_tensor_numel(t);
	struct lt_str name = lt_tensor_name(t);

	if (!lt_dtype_casts(lt_tensor_dtype(t), lt_tensor_dtype_as(t, args->as)))
		return fail(err, -ENOTSUP, args->path, &name,
			    "dequantising %s is not supported; it loads only as stored",
			    lt_dtype_name(lt_tensor_dtype(t)));
	if (lt_tensor_dtype_as(t, args->as) == lt_tensor_dtype(t) ||
	    !(count % 8 * dtype_bits(args->as) % 8))
		return 0;
	return fail(err, -EINVAL, args->path, &name,
		    "as %s, %" PRIu64 " element%s would not be a whole number of bytes",
		    lt_dtype_name(args->as), count, plural(count));
}
