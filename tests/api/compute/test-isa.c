// SPDX-License-Identifier: MIT
/* An instruction set gives the portable kernels' results, bit for bit. Built once for each ISA. */
#include <math.h>

#include "../../support/support.h"

#define GUARD ((size_t)128)
#define PAINT 0xa5
#define WITH(...) OPTS(lt_compute_opts, __VA_ARGS__)

/* A matrix at a new misalignment each time, between guard bytes. */
struct matrix {
	struct lt_tensor *t;
	unsigned char *memory, *data;
};

static struct lt_context *portable, *tested;
static const enum lt_dtype working[] = { LT_F32, LT_F64, LT_I32,  LT_I64, LT_U64,
					 LT_U32, LT_F16, LT_BF16, LT_I8 };
static const enum lt_dtype units[] = { LT_U8, LT_U16, LT_U32, LT_U64, LT_C128 };
static const unsigned char widths[] = {
	[LT_U16] = 16, [LT_I16] = 16, [LT_F16] = 16,   [LT_BF16] = 16,	 [LT_U32] = 32,
	[LT_I32] = 32, [LT_F32] = 32, [LT_U64] = 64,   [LT_I64] = 64,	 [LT_F64] = 64,
	[LT_C64] = 64, [LT_F4] = 4,   [LT_C128] = 128, [LT_F6_E2M3] = 6, [LT_F6_E3M2] = 6,
};

static size_t bits_of(enum lt_dtype dtype)
{
	return widths[dtype] ? widths[dtype] : 8;
}

static struct matrix blank(enum lt_dtype dtype, int64_t rows, int64_t columns)
{
	static size_t skew;
	size_t nbytes = rows * columns * bits_of(dtype) / 8;
	struct matrix m = { .memory = malloc(nbytes + 3 * GUARD) };

	ck_assert_ptr_nonnull(m.memory);
	memset(m.memory, PAINT, nbytes + 3 * GUARD);
	skew = (skew + 11) % 67;
	m.data = m.memory + GUARD + (skew - (uintptr_t)m.memory) % 64;
	OK(lt_tensor_wrap(&m.t, m.data, nbytes, LAYOUT(dtype, rows, columns), NULL, &err));
	return m;
}

static void drop(struct matrix m)
{
	const unsigned char *before = m.data - GUARD, *after = m.data + lt_tensor_nbytes(m.t);

	for (size_t i = 0; i < GUARD; i++)
		if (before[i] != PAINT || after[i] != PAINT)
			ck_abort_msg("a guard byte was overwritten");
	lt_tensor_unref(m.t);
	free(m.memory);
}

static struct matrix noisy(enum lt_dtype dtype, int64_t rows, int64_t columns, int seed)
{
	struct matrix m = blank(dtype, rows, columns);
	char *bytes = noise(lt_tensor_nbytes(m.t), seed);

	memcpy(m.data, bytes, lt_tensor_nbytes(m.t));
	free(bytes);
	return m;
}

/* Values whose sums stay finite, and whose products do not vanish. */
static struct matrix tame(enum lt_dtype dtype, int64_t rows, int64_t columns, int seed)
{
	struct matrix m = noisy(dtype, rows, columns, seed);

	if (lt_dtype_kind(dtype) == LT_KIND_FLOAT)
		OK(lt_fill_uniform(m.t, lt_arg_real(-2.7), lt_arg_real(2.7), seed, 0,
				   WITH(.context = portable), &err));
	else
		for (size_t i = 0; i < lt_tensor_nbytes(m.t); i += bits_of(dtype) / 8)
			m.data[i] |= 1;
	return m;
}

/* Number @i of 32 special values, or past those one from @r that is at or beside a rounding tie. */
static uint64_t edge(enum lt_dtype dtype, size_t i, uint64_t r)
{
	static const double reals[] = { 0,	  0.5,	     1,	       1.5,    2.5,    448,
					65504,	  65520,     0x1p31,   0x1p32, 0x1p63, 0x1p64,
					0x1p-149, 0x1p-1074, INFINITY, NAN };
	size_t bits = bits_of(dtype), fraction = bits == 32 ? 23 : 52;
	uint64_t top = 1ULL << (bits - 1), tie = 1ULL << (r >> 8) % (bits - 1), sign = r & 1;
	const uint64_t integers[] = { 0,  1,   2,   3,	 7,	31,	 32,	  63,
				      64, 127, 128, 255, 65535, top / 2, top - 1, top };
	uint64_t v = ((r * 0x9e3779b97f4a7c15 & -tie) | tie) + (r >> 16) % 3 - 1, exponent;

	if (lt_dtype_kind(dtype) != LT_KIND_FLOAT) {
		v = i < 32 ? integers[i / 2] : (v & (2 * top - 1)) >> (r >> 24) % bits;
		return (i < 32 ? i % 2 : sign) ? -v : v;
	}
	if (i < 32) {
		double real = i % 2 ? -reals[i / 2] : reals[i / 2];

		memcpy(&v, bits == 32 ? (void *)&(float){ (float)real } : &real, bits / 8);
		return v;
	}
	/* Mostly within the ranges of the narrow floats, the integers and F32. */
	exponent = (uint64_t[]){ 24, 66, 152, 1024 }[r >> 1 & 3];
	exponent = (bits == 32 ? 127 : 1023) + (r >> 24) % (2 * exponent) - exponent;
	return sign * top | (exponent << fraction & (top - 1)) | (v & ((1ULL << fraction) - 1));
}

/*
 * Up to 16 bits, every pattern in turn. Otherwise edge values, where operands 0 and 1 start with
 * every pair of special ones.
 */
static struct matrix edgy(enum lt_dtype dtype, int64_t rows, int64_t columns, int operand)
{
	struct matrix m = blank(dtype, rows, columns);
	size_t bits = bits_of(dtype), n = rows * columns;
	uint64_t *random = (uint64_t *)noise(n * 8, operand);

	memset(m.data, 0, n * bits / 8);
	for (size_t i = 0; i < n; i++) {
		size_t special = (size_t[]){ i, i / 32, i + i / 32 }[operand] % 32;
		uint64_t v = bits > 16 ? edge(dtype, i < 1024 ? special : i, random[i]) :
					 i * (1 + 40502 * operand) + (i >> bits);

		if (bits >= 8)
			memcpy(m.data + i * bits / 8, &v, bits / 8);
		for (size_t b = 0; bits < 8 && b < bits; b++)
			m.data[(i * bits + b) / 8] |= (v >> b & 1) << (i * bits + b) % 8;
	}
	free(random);
	return m;
}

static bool is_nan(enum lt_dtype dtype, void *element)
{
	struct lt_tensor *t;
	double value = 0;

	if (lt_dtype_kind(dtype) != LT_KIND_FLOAT || bits_of(dtype) < 8)
		return false;
	OK(lt_tensor_wrap(&t, element, bits_of(dtype) / 8, LAYOUT(dtype, 1), NULL, &err));
	OK(lt_item(&value, t, WITH(.context = portable), &err));
	lt_tensor_unref(t);
	return isnan(value);
}

static void compare(struct matrix got, struct matrix want, const char *what)
{
	enum lt_dtype dtype = lt_tensor_dtype(got.t);
	size_t size = (bits_of(dtype) + 7) / 8, nbytes = lt_tensor_nbytes(got.t);

	for (size_t i = memcmp(got.data, want.data, nbytes) ? 0 : nbytes; i < nbytes; i += size) {
		unsigned long long a = 0, b = 0;

		if (!memcmp(got.data + i, want.data + i, size) ||
		    (is_nan(dtype, got.data + i) && is_nan(dtype, want.data + i)))
			continue;
		memcpy(&a, got.data + i, size < 8 ? size : 8);
		memcpy(&b, want.data + i, size < 8 ? size : 8);
		ck_abort_msg("%s: %s element %zu is %#llx, not %#llx", what, lt_dtype_name(dtype),
			     i / size, a, b);
	}
	drop(got);
	drop(want);
}

/*
 * Makes @call, which takes `opts`, with each instruction set. The rest describes it for printf().
 */
#define SAME(type, rows, columns, call, ...)                                                       \
	do {                                                                                       \
		struct matrix got = blank(type, rows, columns), want = blank(type, rows, columns); \
		struct lt_compute_opts *opts = WITH(.context = tested, .dest = got.t);             \
		char what[80];                                                                     \
                                                                                                   \
		snprintf(what, sizeof(what), __VA_ARGS__);                                         \
		OK(call);                                                                          \
		opts = WITH(.context = portable, .dest = want.t);                                  \
		OK(call);                                                                          \
		compare(got, want, what);                                                          \
	} while (0)

START_TEST(casts_agree)
{
	int64_t n = (bits_of(_i) == 16 ? 65536 : bits_of(_i) > 16 ? 16384 : 1024) + 124;
	struct matrix x = edgy(_i, 1, n - (bits_of(_i) < 8 ? 0 : 1), 0), whole = edgy(_i, 1, n, 0);

	for (enum lt_dtype to = LT_BOOL; to < LT_BYTES; to++) {
		struct lt_tensor *from = bits_of(to) < 8 ? whole.t : x.t;

		if (lt_dtype_kind(to) != LT_KIND_COMPLEX)
			SAME(to, 1, lt_tensor_numel(from), lt_copy(NULL, from, opts, &err),
			     "from %s", lt_dtype_name(_i));
	}
	drop(x);
	drop(whole);
}
END_TEST

static int apply(enum lt_op op, const struct matrix *x, const struct lt_compute_opts *opts)
{
	struct lt_arg a = lt_arg_tensor(x[op == LT_OP_WHERE ? 3 : 0].t), b = lt_arg_tensor(x[1].t);

	if (op < LT_OP_ADD)
		return lt_unary(NULL, op, x->t, opts, &err);
	if (op < LT_OP_WHERE)
		return lt_binary(NULL, op, a, b, opts, &err);
	return lt_ternary(NULL, op, a, b, lt_arg_tensor(x[2].t), opts, &err);
}

START_TEST(ops_agree)
{
	enum lt_dtype dtype = working[_i];
	int64_t n = 4096 + 127;
	struct matrix x[] = { edgy(dtype, 1, n, 0), edgy(dtype, 1, n, 1), edgy(dtype, 1, n, 2),
			      noisy(LT_BOOL, 1, n, 0) };

	for (int64_t i = 0; i < n; i++)
		x[3].data[i] &= 0x81;
	for (enum lt_op op = LT_OP_NEG; op <= LT_OP_CLAMP; op++) {
		bool truth =
			(op >= LT_OP_NOT && op < LT_OP_ADD) || (op >= LT_OP_EQ && op <= LT_OP_XOR);
		bool real = (op >= LT_OP_RECIPROCAL && op <= LT_OP_ERF) || op == LT_OP_DIV ||
			    op == LT_OP_ATAN2;

		if (!real || lt_dtype_kind(dtype) == LT_KIND_FLOAT)
			SAME(truth ? LT_BOOL : dtype, 1, n, apply(op, x, opts), "op %u of %s", op,
			     lt_dtype_name(dtype));
	}
	for (size_t i = 0; i < ARRAY_SIZE(x); i++)
		drop(x[i]);
}
END_TEST

static const double norms[] = { 0, 1, 2, 2.5, INFINITY };

/* The norms are numbered after the reductions. */
static int reduce(int op, struct lt_tensor **out, const struct matrix *x, int dim,
		  struct lt_compute_opts *opts)
{
	opts->flags = LT_COMPUTE_KEEP_DIMS;
	if (op < LT_REDUCE_DOT)
		return lt_reduce(out, op, x->t, &dim, 1, opts, &err);
	if (op <= LT_REDUCE_DISTANCE)
		return lt_reduce_pair(out, op, x[0].t, x[1].t, &dim, 1, opts, &err);
	return lt_norm(out, x->t, norms[op - LT_REDUCE_DISTANCE - 1], &dim, 1, opts, &err);
}

static void check_reductions(const struct matrix *x, int dim)
{
	for (int op = LT_REDUCE_SUM; op <= LT_REDUCE_DISTANCE + (int)ARRAY_SIZE(norms); op++) {
		struct lt_tensor *like;

		OK(reduce(op, &like, x, dim, WITH(.context = portable)));
		SAME(lt_tensor_dtype(like), lt_tensor_shape(like)[0], lt_tensor_shape(like)[1],
		     reduce(op, NULL, x, dim, opts), "reduction %d along %d", op, dim);
		lt_tensor_unref(like);
	}
}

static void check_stats(struct lt_tensor *x)
{
	struct lt_stats s[2] = { { .size = sizeof(*s) }, { .size = sizeof(*s) } };

	for (int i = 0; i < 2; i++) {
		double *reals[] = { &s[i].min, &s[i].max, &s[i].mean, &s[i].std };

		OK(lt_tensor_stats(&s[i], x,
				   OPTS(lt_stats_opts, .context = i ? portable : tested,
					.flags = LT_STATS_HISTOGRAM),
				   &err));
		for (size_t k = 0; k < ARRAY_SIZE(reals); k++)
			*reals[k] = isnan(*reals[k]) ? NAN : *reals[k];
	}
	check_bytes(&s[0], &s[1], sizeof(*s));
}

START_TEST(reductions_and_statistics_agree)
{
	static const int64_t shapes[][2] = { { 3, 1103 }, { 35, 63 }, { 101, 7 }, { 47, 149 } };

	for (size_t i = 0; i < 2 * ARRAY_SIZE(shapes); i++) {
		struct matrix x[2];

		for (int k = 0; k < 2; k++)
			x[k] = (i % 2 ? edgy : tame)(working[_i], shapes[i / 2][0],
						     shapes[i / 2][1], k);
		check_reductions(x, 0);
		check_reductions(x, 1);
		check_stats(x->t);
		for (int k = 0; k < 2; k++)
			ck_assert_int_eq(
				lt_allclose(x[0].t, x[k].t, 0.1, 6, WITH(.context = tested), &err),
				lt_allclose(x[0].t, x[k].t, 0.1, 6, WITH(.context = portable),
					    &err));
		drop(x[0]);
		drop(x[1]);
	}
}
END_TEST

START_TEST(transposes_and_fills_agree)
{
	static const int64_t sides[] = { 1, 15, 17, 33, 64, 79, 193 };
	enum lt_dtype dtype = units[_i];

	for (size_t i = 0; i < ARRAY_SIZE(sides) * ARRAY_SIZE(sides); i++) {
		int64_t rows = sides[i / ARRAY_SIZE(sides)], columns = sides[i % ARRAY_SIZE(sides)];
		struct matrix x = noisy(dtype, columns, rows, 0), one = noisy(dtype, 1, 1, 1);
		struct lt_tensor *turned;

		OK(lt_tensor_transpose(&turned, x.t, 0, 1, &err));
		SAME(dtype, rows, columns, lt_copy(NULL, turned, opts, &err), "transpose %zu", i);
		SAME(dtype, rows, columns, lt_copy(NULL, one.t, opts, &err), "broadcast %zu", i);
		if (dtype != LT_C128)
			SAME(dtype, rows, columns,
			     lt_fill(opts->dest, lt_arg_integer(77), opts, &err), "fill %zu", i);
		lt_tensor_unref(turned);
		drop(x);
		drop(one);
	}
}
END_TEST

START_TEST(series_agree)
{
	struct lt_arg one = lt_arg_integer(1), top = lt_arg_integer(100);
	enum lt_dtype dtype = working[_i];

	SAME(dtype, 1, 127, lt_fill_range(opts->dest, one, one, opts, &err), "range");
	SAME(dtype, 1, 1103, lt_fill_uniform(opts->dest, one, top, 5, 9, opts, &err), "uniform");
	if (lt_dtype_kind(dtype) == LT_KIND_FLOAT)
		SAME(dtype, 1, 1103, lt_fill_normal(opts->dest, 1, 2, 5, 9, opts, &err), "normal");
}
END_TEST

START_TEST(gathers_agree)
{
	int64_t picks[] = { 6, 0, 3, 3, 5, 1, 6, 2, 4, 0, 6 };
	struct lt_tensor *indices;

	OK(lt_tensor_wrap(&indices, picks, sizeof(picks), LAYOUT(LT_I64, ARRAY_SIZE(picks)), NULL,
			  &err));
	for (int size = 1; size < 600; size += size < 130 || size % 64 != 1 ? 1 : 62) {
		struct matrix x = noisy(LT_U8, 7, size, size);

		SAME(LT_U8, ARRAY_SIZE(picks), size, lt_gather_rows(NULL, x.t, indices, opts, &err),
		     "rows of %d", size);
		drop(x);
	}
	lt_tensor_unref(indices);
}
END_TEST

/* From 32 MiB, stores go around the cache. A copy and a cast reach them by different paths. */
START_TEST(large_outputs_agree)
{
	struct matrix x = noisy(_i ? LT_I32 : LT_I64, 1, 4099, 0);

	SAME(LT_I64, 1025, 4099, lt_copy(NULL, x.t, opts, &err), "streaming");
	drop(x);
}
END_TEST

static void make_contexts(void)
{
	OK(lt_context_new(&portable, OPTS(lt_context_opts, .isa = LT_ISA_PORTABLE), &err));
	OK(lt_context_new(&tested, OPTS(lt_context_opts, .isa = ISA), &err));
	ck_assert(lt_context_isa(portable) == LT_ISA_PORTABLE && lt_context_isa(tested) == ISA);
}

static void drop_contexts(void)
{
	lt_context_unref(portable);
	lt_context_unref(tested);
}

void add_tests(TCase *tests)
{
	if (lt_context_new(&tested, OPTS(lt_context_opts, .isa = ISA), &err))
		skip(err.message);
	lt_context_unref(tested);
	tcase_add_checked_fixture(tests, make_contexts, drop_contexts);
	tcase_add_loop_test(tests, casts_agree, LT_BOOL, LT_C64);
	tcase_add_loop_test(tests, casts_agree, LT_F8_E4M3, LT_BYTES);
	tcase_add_loop_test(tests, ops_agree, 0, ARRAY_SIZE(working));
	tcase_add_loop_test(tests, reductions_and_statistics_agree, 0, ARRAY_SIZE(working));
	tcase_add_loop_test(tests, transposes_and_fills_agree, 0, ARRAY_SIZE(units));
	tcase_add_loop_test(tests, series_agree, 0, ARRAY_SIZE(working));
	tcase_add_test(tests, gathers_agree);
	tcase_add_loop_test(tests, large_outputs_agree, 0, 2);
}
