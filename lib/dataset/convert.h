/* SPDX-License-Identifier: MIT */
/* From stored elements to delivered ones: byte order, cast, scale and shift, in one pass. */
#ifndef LT_DATASET_CONVERT_H
#define LT_DATASET_CONVERT_H

#include <lazytensor/dataset.h>

#include "compute/cpu/cpu.h"
#include "tensor/tensor.h"

struct lt_conversion {
	struct lt_cpu cpu;
	enum lt_dtype from, to, work;
	bool plain; /* the bytes stay as they are */
	/* Both NULL, or a value for each element of @period, which is whole rows. */
	struct lt_tensor *scale, *shift;
	uint64_t period;
	bool uniform; /* both were given as numbers */
	bool checked; /* some values may be outside @range */
	struct lt_cast_range range;
	uint64_t row_bytes; /* once converted; set by the column */
};

/* For the rows of @like. Takes the dtype, scale, shift and flags of @field. */
int lt_conversion_init(struct lt_conversion *c, const struct lt_tensor *like,
		       const struct lt_field *field, struct lt_context *ctx, struct lt_error *err);
void lt_conversion_destroy(struct lt_conversion *c);

/* What @nbytes become. */
static inline uint64_t lt_conversion_bytes(const struct lt_conversion *c, uint64_t nbytes)
{
	return c->plain ? nbytes : lt_dtype_bytes(c->to, lt_dtype_count(c->from, nbytes));
}

/*
 * @count elements, @stride apart, the first of which is @phase elements past the start of a row.
 * Fails with -ERANGE for a value that does not fit.
 */
int lt_conversion_run(const struct lt_conversion *c, char *to, const char *from, uint64_t count,
		      uint64_t stride, uint64_t phase, struct lt_error *err);
/* As lt_conversion_run(), for contiguous bytes, which may be in the foreign order. */
int lt_conversion_copy(const struct lt_conversion *c, char *to, const char *from, uint64_t nbytes,
		       uint64_t phase, bool swapped, struct lt_error *err);

#endif
