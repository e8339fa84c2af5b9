// SPDX-License-Identifier: MIT
/* The kernels with wide accesses: that each is chosen, and gives what the CPU does. */
#include "gpu-launches.h"
#include "gpu-pairs.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): @name is declared */
#define EACH_OF(name, array) \
	for (__typeof__(&(array)[0]) name = (array); name < (array) + ARRAY_SIZE(array); name++)
/* NOLINTEND(bugprone-macro-parentheses) */

static const enum lt_dtype usual[] = { LT_F32, LT_F16, LT_BF16 };

static size_t size_of(enum lt_dtype dtype)
{
	return lt_dtype_nbytes(dtype, 1);
}

/*
 * Every code of a narrow dtype. Of a 32-bit one, every upper half, with lower halves on and beside
 * the ties of BF16 and F16; those of F8 are among the upper halves. Each code fills a pack of its
 * own, as a NaN takes its whole pack from the GPU's conversions; then all come again side by side.
 */
static struct pair all_codes(enum lt_dtype dtype)
{
	static const uint32_t lows[] = {
		0, 1, 0xfff, 0x1000, 0x3000, 0x7fff, 0x8000, 0x8001, 0xffff
	};
	size_t size = size_of(dtype), pack = size == 4 ? 4 : 8;
	size_t codes = size == 4 ? ARRAY_SIZE(lows) << 16 : (size_t)1 << 8 * size;
	struct lt_tensor *t =
		MAKE(lt_tensor_new, LAYOUT(dtype, (int64_t)(codes * (pack + 1))), CPU);
	char *data = data_of(t);

	for (size_t i = 0; i < codes * (pack + 1); i++) {
		uint32_t code = (uint32_t)(i < codes * pack ? i / pack : i - codes * pack);

		code = size == 4 ? code << 16 | lows[code >> 16] : code;
		memcpy(data + i * size, &code, size);
	}
	return pair_of(t);
}

/* A GPU's F16 instructions give one NaN for all. */
static double exactness(enum lt_dtype from, enum lt_dtype to)
{
	return from == LT_F16 || to == LT_F16 ? 0 : SAME_BITS;
}

static const struct {
	enum lt_dtype from, to[4];
} casts[] = {
	{ LT_F32, { LT_F16, LT_BF16, LT_F8_E4M3, LT_F8_E5M2 } },
	{ LT_F16, { LT_F32, LT_BF16, LT_F8_E4M3, LT_F8_E5M2 } },
	{ LT_BF16, { LT_F32, LT_F16, LT_F8_E4M3, LT_F8_E5M2 } },
	{ LT_F8_E4M3, { LT_F32, LT_F16, LT_BF16 } },
	{ LT_F8_E5M2, { LT_F32, LT_F16, LT_BF16 } },
	{ LT_U8, { LT_F32, LT_F16, LT_BF16, LT_I64 } },
	{ LT_U16, { LT_F32, LT_BF16, LT_I64 } },
	{ LT_I32, { LT_F32, LT_BF16, LT_I64 } },
};

static struct pair in_rows(struct pair x, int64_t columns)
{
	for (int side = 0; side < 2; side++)
		x.on[side] = MAKE(lt_tensor_reshape, x.on[side], (int64_t[]){ -1, columns }, 2);
	return x;
}

START_TEST(wide_casts_give_the_bits_of_the_cpu)
{
	enum lt_dtype from = casts[_i].from;
	struct pair x = all_codes(from);
	/* Rows with gaps are not one run. Between them, these have every code. */
	struct pair halves[] = { slice(in_rows(x, 64), ":, :32"), slice(in_rows(x, 64), ":, 32:") };

	EACH_OF(to, casts[_i].to) {
		if (!*to)
			break;
		opts.dtype = *to;
		TELL("%s to %s", lt_dtype_name(from), lt_dtype_name(*to));
		BOTH(exactness(from, *to), lt_copy, x.on[side]);
		check_launches("cast_%s_%s", lt_dtype_name(from), lt_dtype_name(*to));
		EACH_OF(half, halves) {
			BOTH(exactness(from, *to), lt_copy, half->on[side]);
			/* F32 does not hold every I32. */
			check_launches(from == LT_I32 && *to != LT_F32 ? "map" : "packs");
		}
	}
}
END_TEST

START_TEST(a_flat_kernel_takes_any_length_in_one_launch)
{
	static const int lengths[] = { 2, 7, 8, 9, 31, 32, 33, 63, 100, 4095, 4096, 8200 };
	struct pair x = slice(sample(LT_BF16, 1, 9000, 1, true), "0");
	char text[32];

	EACH_OF(length, lengths) {
		TELL("%d elements", *length);
		snprintf(text, sizeof(text), "8:%d", 8 + *length);
		opts.dtype = LT_F8_E4M3;
		BOTH(SAME_BITS, lt_copy, slice(x, text).on[side]);
		opts.dtype = LT_F32;
		BOTH(SAME_BITS, lt_copy, slice(x, text).on[side]);
		check_launches("cast_BF16_F8_E4M3 cast_BF16_F32");
	}
	/* A misaligned pack would be fatal. */
	BOTH(SAME_BITS, lt_copy, slice(x, "2:").on[side]);
	shift = 2;
	BOTH(SAME_BITS, lt_copy, x.on[side]);
	check_launches("map map");
}
END_TEST

/* In place, a pack that is left to the element code must not have been written yet. */
START_TEST(flat_arithmetic_agrees_even_in_place)
{
	EACH_OF(dtype, usual) {
		struct pair x = sample(*dtype, 3, 1001, 1, true),
			    y = sample(*dtype, 3, 1001, 2, true);

		for (enum lt_op op = LT_OP_ADD; op <= LT_OP_MUL; op++) {
			struct lt_tensor *want = MAKE(lt_binary, op, lt_arg_tensor(x.on[0]),
						      lt_arg_tensor(y.on[0]), NULL);

			TELL("op %u of %s", op, lt_dtype_name(*dtype));
			opts.dest = guarded(want);
			OK(lt_copy(NULL, x.on[1], &opts, &err));
			OK(lt_binary(NULL, op, lt_arg_tensor(opts.dest), lt_arg_tensor(y.on[1]),
				     &opts, &err));
			compare(want, 0, __LINE__);
			check_launches("arithmetic_%s", lt_dtype_name(*dtype));
		}
	}
}
END_TEST

/* Whole numbers, so that the sum is exact in any order, and shows one term too many or too few. */
static struct pair whole_numbers(enum lt_dtype dtype, int64_t rows, int64_t columns)
{
	struct lt_tensor *t = MAKE(lt_tensor_new, LAYOUT(LT_I16, rows, columns), CPU);

	OK(lt_fill_uniform(t, lt_arg_integer(1), lt_arg_integer(200), 1, 0, NULL, &err));
	return pair_of(cast(t, dtype));
}

static void check_sum(struct pair x, int dim)
{
	TELL("%s along %d", lt_dtype_name(lt_tensor_dtype(x.on[0])), dim);
	opts.dtype = LT_F64;
	BOTH(SAME_BITS, lt_reduce, LT_REDUCE_SUM, x.on[side], dim < 0 ? NULL : &dim, 1);
}

START_TEST(sums_load_packs_wherever_rows_start_and_end)
{
	enum lt_dtype dtype = _i < 3 ? usual[_i] : LT_F64;
	struct pair x = whole_numbers(dtype, 301, 1000);
	const char *name = lt_dtype_name(dtype);

	check_sum(x, -1);
	check_launches("sum_rows_%s sum_rows_F64 sum_rows_F64", name);
	check_sum(slice(x, "5, 3:202"), -1);
	check_launches("sum_rows_%s", name);
	check_sum(whole_numbers(dtype, 9, 4099), 1);
	check_launches("sum_rows_%s sum", name);
	check_sum(slice(x, ":, 1:66"), 1);
	check_launches("sum_rows_%s", name);
	check_sum(slice(x, ":, 1:"), 0);
	check_launches("sum sum");
	if (dtype == LT_F64)
		return;
	check_sum(x, 0);
	check_launches("sum_columns_%s sum", name);
	check_sum(slice(x, ":99, 8:80"), 0);
	check_launches("sum_columns_%s", name);
	for (int side = 0; side < 2; side++)
		x.on[side] = MAKE(lt_tensor_reshape, x.on[side], (int64_t[]){ 5, 301, 200 }, 3);
	check_sum(x, 1);
	check_launches("sum_columns_%s sum", name);
}
END_TEST

START_TEST(a_sum_of_any_size_takes_three_launches)
{
	struct lt_tensor *x = MAKE(lt_full, LAYOUT(LT_BF16, (1 << 24) + (1 << 20) + 3), GPU,
				   lt_arg_real(3), &opts);
	double total;

	forget_launches();
	opts.dtype = LT_F64;
	OK(lt_item(&total, MAKE(lt_reduce, LT_REDUCE_SUM, x, NULL, 0, &opts), &opts, &err));
	ck_assert(total == 3.0 * (double)lt_tensor_numel(x));
	check_launches("sum_rows_BF16 sum_rows_F64 sum_rows_F64");
}
END_TEST

static struct pair noise_of(enum lt_dtype dtype, int64_t batch, int64_t rows, int64_t columns)
{
	struct lt_tensor *t = MAKE(lt_tensor_new, LAYOUT(dtype, batch, rows, columns), CPU);

	memcpy(data_of(t), data_of(noise_tensor(lt_tensor_nbytes(t), 1)), lt_tensor_nbytes(t));
	return pair_of(t);
}

static struct pair swapped(struct pair x, int a, int b)
{
	for (int side = 0; side < 2; side++)
		x.on[side] = MAKE(lt_tensor_transpose, x.on[side], a, b);
	return x;
}

/* Rows that are aligned on both sides can still end within a pack. */
static void check_ragged_transpose(struct pair x)
{
	struct lt_tensor *want = cast(turned(x).on[0], lt_tensor_dtype(x.on[0]));

	OK(lt_fill(want, lt_arg_integer(0), NULL, &err));
	OK(lt_copy(NULL, part(turned(x).on[0], ":-5, :-3"),
		   OPTS(lt_compute_opts, .dest = part(want, ":-5, :-3")), &err));
	opts.dest = guarded(want);
	CU(cuMemsetD8Async, address_of(opts.dest), 0, lt_tensor_nbytes(want), stream);
	opts.dest = part(opts.dest, ":-5, :-3");
	OK(lt_copy(NULL, part(turned(x).on[1], ":-5, :-3"), &opts, &err));
	compare(want, SAME_BITS, __LINE__);
}

START_TEST(transposes_agree_to_their_edges)
{
	enum lt_dtype dtype = (enum lt_dtype[]){ LT_U8, LT_BF16, LT_F32, LT_F64 }[_i];
	struct pair x = noise_of(dtype, 16, 272, 304);
	const struct pair views[] = {
		turned(slice(x, "1")),		turned(slice(x, "1, :16, :16")),
		turned(slice(x, "1, :, :299")), turned(slice(x, "1, :269")),
		turned(slice(x, "1, 3:, 1:")),	swapped(slice(x, ":3"), 1, 2),
		turned(slice(x, ":, :3")),	turned(slice(noise_of(dtype, 1, 37, 531), "0")),
	};

	for (size_t i = 0; i < 2 * ARRAY_SIZE(views); i++) {
		TELL("case %zu", i);
		shift = i & 1;
		BOTH(SAME_BITS, lt_copy, views[i / 2].on[side]);
		check_launches("transpose_U%zu", 8 * size_of(dtype));
	}
	shift = 0;
	check_ragged_transpose(slice(x, "2"));
	check_launches("transpose_U%zu", 8 * size_of(dtype));
	/* Most of a tile's threads would have nothing to do. */
	BOTH(SAME_BITS, lt_copy, turned(slice(x, "0, :, :3")).on[side]);
	check_launches("units");
}
END_TEST

void add_fast_kernel_tests(TCase *tests)
{
	tcase_add_loop_test(tests, wide_casts_give_the_bits_of_the_cpu, 0, ARRAY_SIZE(casts));
	tcase_add_test(tests, a_flat_kernel_takes_any_length_in_one_launch);
	tcase_add_test(tests, flat_arithmetic_agrees_even_in_place);
	tcase_add_loop_test(tests, sums_load_packs_wherever_rows_start_and_end, 0, 4);
	tcase_add_test(tests, a_sum_of_any_size_takes_three_launches);
	tcase_add_loop_test(tests, transposes_agree_to_their_edges, 0, 4);
}
