/* SPDX-License-Identifier: MIT */
/* The CPU's inner loops. This folder is built once for each instruction set. */
#ifndef LT_COMPUTE_SIMD_KERNELS_H
#define LT_COMPUTE_SIMD_KERNELS_H

#include <lazytensor/stats.h>

#include "base/variant.h"
#include "compute/element/fold.h"
#include "compute/element/moments.h"
#include "compute/element/range.h"
#include "tensor/dtype.h"

/* The most elements in a run. A few buffers of them fit the first-level cache. */
#define LT_RUN 1024
/* The accumulators that a run is folded into. Fixed, so that every instruction set agrees. */
#define LT_LANES 32
/* The values that sum() adds as F32 before it widens their total, since widening costs the most. */
#define LT_SUM_ROWS 8
/* The most values that moments() and histogram() take. */
#define LT_STATS_RUN 4096

/* A row of packed codes is unpacked so many at a time, which is whole words for any size of code.
 */
#define LT_CODES_STEP 32

/* What packed codes are. All but the first have four bits. */
enum lt_code_kind {
	LT_CODES_UNSIGNED,
	LT_CODES_AWQ, /* unsigned, with the even ones of each eight in the lower half of the word */
	LT_CODES_E2M1,
};

struct lt_series;

/* A cast, or a comparison or basic arithmetic within a dtype, of @rows rows of @n elements. */
struct lt_fused {
	char *out;
	const char *x, *y;
	size_t out_pitch, x_pitch, y_pitch; /* in bytes */
	size_t rows, n;
	enum lt_op op;
	enum lt_dtype to, from;
	bool y_is_number; /* it has one F32 for each row */
};

/* Any data may be unaligned. Counts of packed elements are whole blocks. */
struct lt_kernels {
	/* From @dtype to its working type, and from any working type to @dtype. */
	void (*widen)(void *out, const void *in, size_t n, enum lt_dtype dtype);
	void (*narrow)(void *out, const void *in, size_t n, enum lt_dtype dtype,
		       enum lt_dtype work);
	void (*dequantise)(void *out, const void *in, size_t n, enum lt_dtype dtype);
	/* From a dtype whose working type is I32, straight to @work, which is F32 or I64. */
	void (*promote)(void *out, const void *in, size_t n, enum lt_dtype dtype,
			enum lt_dtype work);
	/* From such a dtype to F32, times @scale and then plus @shift. */
	void (*normalise)(void *out, const void *in, const float *scale, const float *shift,
			  size_t n, enum lt_dtype dtype);
	/* Whether values of the range's working type are all finite, and cast as they are. */
	bool (*all_fit)(const void *x, size_t n, const struct lt_cast_range *range);
	/* All three inputs are readable, whatever the op. @out may be one of them. */
	void (*map)(void *out, const void *const in[3], size_t n, enum lt_op op,
		    enum lt_dtype work);
	/* Values @first, @first + @step and so on, in the series' working type. */
	void (*series)(union lt_value *out, const struct lt_series *series, uint64_t first,
		       uint64_t step, size_t n);
	/*
	 * Folds x[j] and y[j], whose index is @first + j * @step, into totals[j]; or, @across, into
	 * totals[j % LT_LANES].
	 */
	void (*fold)(const struct lt_fold *f, union lt_value *totals, const void *x, const void *y,
		     uint64_t first, uint64_t step, size_t n, bool across);

	/* Combines LT_LANES accumulators, which it changes. */
	union lt_value (*join)(const struct lt_fold *f, union lt_value *lanes);

	/* The next seven read only F32, F16 and BF16, but that this one also casts from U8. */
	void (*fused)(const struct lt_fused *f);
	/*
	 * Makes a cast that lt_checks_as_it_casts(), of all but a tail of the elements. Returns how
	 * many, or 0 if any result is not finite.
	 */
	size_t (*cast_finite)(void *out, const void *x, size_t n, enum lt_dtype to,
			      enum lt_dtype from);
	/*
	 * As fold(), of @rows runs that are @pitch elements apart. It may add 0 to the totals up to
	 * the next multiple of LT_LANES.
	 */
	void (*sum)(union lt_value *totals, const void *x, size_t pitch, size_t rows, size_t n,
		    enum lt_dtype dtype, bool across);
	/* Sets each total to that of a whole line. */
	void (*sum_lines)(union lt_value *totals, const void *x, size_t pitch, size_t lines,
			  size_t n, enum lt_dtype dtype);
	/* Likewise, to its @least or greatest value. */
	void (*extremes)(union lt_value *totals, const void *x, size_t pitch, size_t lines,
			 size_t n, enum lt_dtype dtype, bool least);
	/* As fold(), not across, of @rows runs that are @pitch elements apart. */
	void (*column_extremes)(union lt_value *totals, const void *x, size_t pitch, size_t rows,
				size_t n, enum lt_dtype dtype, bool least);
	/* The first place that has @value or NaN, or else @n. */
	size_t (*find)(const void *x, size_t n, float value, enum lt_dtype dtype);

	/* To F32, a multiple of LT_CODES_STEP. It may read one byte past them. */
	void (*unpack_row)(void *out, const void *in, size_t n, unsigned int bits,
			   enum lt_code_kind kind);
	/* To F32, the code at bit @shift of each word of @low, which may run on into that of @high.
	 */
	void (*unpack_across)(void *out, const void *low, const void *high, size_t n,
			      unsigned int bits, unsigned int shift);
	/* Multiplies or divides the scales by @global, and adds @offset to the zero points. */
	void (*adjust_scales)(float *scales, float *zeros, size_t n, float global, bool divide,
			      float offset);
	/*
	 * Replaces each F32 by (value - zero) * scale. Those are shared by @group values, and the
	 * first group lacks its first @skipped.
	 */
	void (*rescale)(void *values, size_t n, const float *scales, const float *zeros,
			size_t group, size_t skipped);

	/* Of F32 or F64. Returns false if a value is not finite or the range is extreme. */
	bool (*moments)(struct lt_moments *out, const void *x, size_t n, enum lt_dtype work);
	/* Adds each value to the count of its lt_cell() less @first. @of is their moments. */
	void (*histogram)(uint64_t *counts, const void *x, const struct lt_moments *of,
			  enum lt_dtype work, double scale, double first);

	/*
	 * Units of @size bytes, a power of two up to 16. Strides are in units, and pitches in
	 * bytes.
	 */
	void (*move)(char *to, size_t to_stride, const char *from, size_t from_stride, size_t n,
		     size_t size);
	/* Unit c of row r goes to unit r of row c. */
	void (*transpose)(char *to, size_t to_pitch, const char *from, size_t from_pitch,
			  size_t rows, size_t columns, size_t size);
	/* Row i becomes row @indices[i]. */
	void (*gather)(char *to, size_t to_pitch, const char *from, size_t from_pitch,
		       const int64_t *indices, size_t n, size_t row_bytes);
	/* memcpy() around the cache. Other threads see it only after store_fence(). */
	void (*copy_nontemporal)(char *to, const char *from, size_t nbytes);
	void (*store_fence)(void);
};

extern const struct lt_kernels LT_VARIANTS(lt_kernels);

#endif
