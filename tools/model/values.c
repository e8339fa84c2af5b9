// SPDX-License-Identifier: MIT
/* A tensor's elements as text, one after another, in bounded memory. */
#include "model/values.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "model/cast.h"
#include "model/model.h"
#include "term/progress.h"
#include "util.h"

/* Elements are cast this many at a time, which is whole bytes in every dtype. */
#define BATCH 4096
#define NUMBER_MAX 40
/* A longer BYTES element is cut, unless everything is asked for. */
#define BYTES_SHOWN 32

/* Enough of a floating-point format to round to it. */
struct float_format {
	int bits, min_exponent; /* as FLT_MANT_DIG and FLT_MIN_EXP */
	int sure_digits; /* as FLT_DIG */
};

struct reader {
	const struct args *args;
	struct lt_scan *scan;
	struct lt_span span; /* the part of the last span that is not yet used */
	/* A batch of elements as stored, as cast by --as, and widened. The last two can be NULL. */
	struct lt_tensor *stored, *cast, *wide;
	uint64_t batch_size, itemsize;
	enum lt_dtype dtype; /* as shown */
	char *text;
};

static struct float_format format_of(enum lt_dtype dtype)
{
	switch (dtype) {
	case LT_F64:
	case LT_C128:
		return (struct float_format){ DBL_MANT_DIG, DBL_MIN_EXP, DBL_DIG };
	case LT_F16:
		return (struct float_format){ 11, -13, 3 };
	case LT_BF16:
		return (struct float_format){ 8, FLT_MIN_EXP, 2 };
	default:
		/* Also for 8 bits and fewer, where the shortest form misleads: 0.9 for 0.875. */
		return (struct float_format){ FLT_MANT_DIG, FLT_MIN_EXP, FLT_DIG };
	}
}

static double round_to(struct float_format f, double value)
{
	int exponent;

	frexp(value, &exponent);
	exponent = (exponent > f.min_exponent ? exponent : f.min_exponent) - f.bits;
	return ldexp(nearbyint(ldexp(value, -exponent)), exponent);
}

/* Returns the end of the text. JSON gets the exact value, as its readers parse doubles. */
static char *format_real(char *text, double value, enum lt_dtype dtype, bool json)
{
	struct float_format f = format_of(json ? LT_F64 : dtype);
	int length, digits = fabs(value) < ldexp(1, f.min_exponent) ? 1 : f.sure_digits;

	/* A NaN has a sign too, which is not shown. */
	if (!isfinite(value))
		return text + sprintf(text, json ? "\"%f\"" : "%f", isnan(value) ? NAN : value);
	if (value == trunc(value) && fabs(value) < (f.bits == DBL_MANT_DIG ? 1e16 : 1e9))
		return text + sprintf(text, "%.1f", value);
	/* %g drops trailing zeros, so a form shorter than the sure digits is found too. */
	do
		length = snprintf(text, NUMBER_MAX, "%.*g", digits, value);
	while (digits++ < DBL_DECIMAL_DIG && round_to(f, strtod(text, NULL)) != value);
	return text + length;
}

static void format_complex(const struct reader *r, const void *data, uint64_t i)
{
	bool json = r->args->json, single = r->dtype == LT_C64;
	double re = single ? ((const float *)data)[2 * i] : ((const double *)data)[2 * i];
	double im = single ? ((const float *)data)[2 * i + 1] : ((const double *)data)[2 * i + 1];
	const char *plus = signbit(im) && !isnan(im) ? "" : "+";
	char *end = format_real(stpcpy(r->text, json ? "[" : ""), re, r->dtype, json);

	end = stpcpy(end, json ? ", " : plus);
	stpcpy(format_real(end, im, r->dtype, json), json ? "]" : "j");
}

static void format_bytes(const struct reader *r, const unsigned char *bytes)
{
	bool cut = !r->args->json && !r->args->all && r->itemsize > BYTES_SHOWN;
	const char *quote = r->args->json || !r->itemsize ? "\"" : "";
	char *end = stpcpy(r->text, quote);

	for (uint64_t i = 0; i < (cut ? BYTES_SHOWN : r->itemsize); i++) {
		*end++ = "0123456789abcdef"[bytes[i] >> 4];
		*end++ = "0123456789abcdef"[bytes[i] & 15];
	}
	stpcpy(end, cut ? "..." : quote);
}

/* Real numbers have been widened to 64 bits. */
static void format_element(const struct reader *r, const void *data, uint64_t i)
{
	switch (lt_dtype_kind(r->dtype)) {
	case LT_KIND_BOOL:
		stpcpy(r->text, ((const uint64_t *)data)[i] ? "true" : "false");
		break;
	case LT_KIND_UNSIGNED:
		sprintf(r->text, "%" PRIu64, ((const uint64_t *)data)[i]);
		break;
	case LT_KIND_SIGNED:
		sprintf(r->text, "%" PRId64, ((const int64_t *)data)[i]);
		break;
	case LT_KIND_FLOAT:
		format_real(r->text, ((const double *)data)[i], r->dtype, r->args->json);
		break;
	case LT_KIND_COMPLEX:
		format_complex(r, data, i);
		break;
	default:
		format_bytes(r, (const unsigned char *)data + i * r->itemsize);
		break;
	}
}

void *data_of(const struct lt_tensor *t)
{
	void *data = NULL;

	lt_tensor_data(&data, t, NULL);
	return data;
}

void copy_values(struct lt_tensor *dest, struct lt_tensor *source, const struct args *args)
{
	struct lt_compute_opts opts = { .size = sizeof(opts),
					.context = args->context,
					.dest = dest };
	struct lt_error err;

	check(lt_copy(NULL, source, &opts, &err), &err);
}

static struct lt_tensor *new_batch(const struct reader *r, enum lt_dtype dtype)
{
	struct lt_layout layout = {
		.size = sizeof(layout),
		.dtype = dtype,
		.rank = 1,
		.shape = &(int64_t){ (int64_t)r->batch_size },
		/* A file's elements can be empty, but those of a new tensor cannot. */
		.itemsize = dtype == LT_BYTES ? r->itemsize + !r->itemsize : 0,
	};
	struct lt_error err;
	struct lt_tensor *t;

	check(lt_tensor_new(&t, &layout, (struct lt_device){ LT_DEVICE_CPU, 0 }, &err), &err);
	/* The whole batch is cast, even where the tensor ends within it. */
	memset(data_of(t), 0, lt_tensor_nbytes(t));
	return t;
}

/* Casting whole batches here, and not in the scan, lets an odd count of values be shown as F4. */
static void make_batches(struct reader *r, const struct lt_tensor *t)
{
	r->itemsize = lt_tensor_itemsize(t);
	r->batch_size = lt_dtype_kind(r->dtype) == LT_KIND_OPAQUE ? 1 : BATCH;
	r->stored = new_batch(r, lt_tensor_dtype(t));
	if (r->dtype != lt_tensor_dtype(t))
		r->cast = new_batch(r, r->dtype);
	if (is_real(r->dtype))
		r->wide = new_batch(r, widest_dtype(r->dtype));
	r->text = new_array(r->itemsize + NUMBER_MAX, 2);
}

/* Fills the batch, or as much of it as the tensor has left. */
static void read_batch(struct reader *r)
{
	uint64_t filled = 0, size = lt_tensor_nbytes(r->stored);
	struct lt_error err;

	while (filled < size && (r->span.nbytes || !r->span.last)) {
		size_t length = size - filled < r->span.nbytes ? size - filled : r->span.nbytes;

		if (!length) {
			check(lt_scan_next(r->scan, LT_FOREVER, &r->span, &err), &err);
			continue;
		}
		memcpy((char *)data_of(r->stored) + filled, r->span.data, length);
		r->span.data = (const char *)r->span.data + length;
		r->span.nbytes -= length;
		filled += length;
	}
}

static void format_batch(const struct reader *r, uint64_t count, value_fn *fn, void *arg)
{
	struct lt_tensor *shown = r->cast ? r->cast : r->stored;

	if (r->cast)
		copy_values(r->cast, r->stored, r->args);
	if (r->wide)
		copy_values(r->wide, shown, r->args);
	for (uint64_t i = 0; i < count; i++) {
		format_element(r, data_of(r->wide ? r->wide : shown), i);
		fn(r->text, arg);
	}
}

void format_values(struct lt_tensor *t, const struct args *args, value_fn *fn, void *arg)
{
	struct lt_scan_opts opts = scan_opts(NULL, args);
	struct reader r = { .args = args, .dtype = args->as ? args->as : lt_tensor_dtype(t) };
	uint64_t count, left = lt_tensor_numel(t);
	struct lt_error err;

	check(lt_scan_start(&r.scan, &t, 1, &opts, &err), &err);
	make_batches(&r, t);
	/* Once the output has failed, the rest of a huge tensor is not worth formatting. */
	for (; left && !ferror(stdout); left -= count) {
		count = left < r.batch_size ? left : r.batch_size;
		read_batch(&r);
		if (fn)
			format_batch(&r, count, fn, arg);
		progress_add(lt_tensor_nbytes(r.stored));
	}
	/* A checksum's verdict can follow the last byte. */
	if (!left)
		read_batch(&r);

	free(r.text);
	lt_tensor_unref(r.wide);
	lt_tensor_unref(r.cast);
	lt_tensor_unref(r.stored);
	lt_scan_free(r.scan);
}
