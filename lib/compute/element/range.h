/* SPDX-License-Identifier: MIT */
/* Checked casts: the values that lose only precision in a cast, and what the others become. */
#ifndef LT_COMPUTE_ELEMENT_RANGE_H
#define LT_COMPUTE_ELEMENT_RANGE_H

#include "compute/element/value.h"

/* Its values are of the working type that the source is read as. */
struct lt_cast_range {
	enum lt_dtype work;
	bool whole; /* the target is an integer */
	bool takes_inf, takes_nan;
	bool saturates;
	union lt_value least, most;
	/* A float source's most negative finite value, which masks use, and is no error; or 0. */
	union lt_value mask;
};

/* The first value that did not fit, or any of them. All zeros is none. */
struct lt_cast_fault {
	uint64_t found;
	union lt_value value;
};

/* Without branches, so that loops vectorise. */
#define LT_DEFINE_FITS(work, field, ...)                                                       \
	LT_ELEMENT bool lt_fits_##field(const struct lt_cast_range *r, LT_FIELD_TYPE(field) x) \
	{                                                                                      \
		return (x >= r->least.field) & (x <= r->most.field);                           \
	}
LT_REAL_WORK(LT_DEFINE_FITS, 0)
LT_INTEGER_WORK(LT_DEFINE_FITS, 0)

/* A cast to an integer saturates by itself, and no cast needs help with a NaN. */
#define LT_FIT_REAL(type, field, ...)                                                   \
	if (r->work == (type)) {                                                        \
		LT_FIELD_TYPE(field) x = v->field;                                      \
                                                                                        \
		if (lt_fits_##field(r, x) ? !r->whole || x == trunc(x) :                \
		    x != x		  ? r->takes_nan :                              \
					    r->takes_inf && fabs(x) == INFINITY)                       \
			return true;                                                    \
		if (!r->saturates && !(x < 0 && x == r->mask.field))                    \
			return false;                                                   \
		if (!r->whole && x == x)                                                \
			v->field = x < r->least.field ? r->least.field : r->most.field; \
	}

#define LT_FIT_INTEGER(type, field, ...)                                               \
	if (r->work == (type) && !lt_fits_##field(r, v->field)) {                      \
		if (!r->saturates)                                                     \
			return false;                                                  \
		v->field = v->field < r->least.field ? r->least.field : r->most.field; \
	}

/* Changes @v, if it may, to a value that casts as it should. False if it is an error. */
LT_ELEMENT bool lt_cast_fit(const struct lt_cast_range *r, union lt_value *v)
{
	LT_REAL_WORK(LT_FIT_REAL, 0)
	LT_INTEGER_WORK(LT_FIT_INTEGER, 0)
	return true;
}

#endif
