// SPDX-License-Identifier: MIT
/* Small loads that the calling thread does itself. */
#include <fenv.h>
#include <unistd.h>

#include "../../support/saved.h"

#define SIDE 512
#define CACHED(more) OPTS(lt_load_opts, .flags = LT_LOAD_KEEP_CACHED | (more))

static void save_square(const char *path, uint64_t flags)
{
	OK(lt_file_save(path, ITEMS(AS("x", counting_tensor(LAYOUT(LT_U32, SIDE, SIDE), 0))),
			OPTS(lt_save_opts, .flags = flags), &err));
}

static size_t threads(void)
{
	return status_bytes("Threads:");
}

START_TEST(views_load_with_no_worker)
{
	static const struct {
		const char *index;
		uint32_t first, rows, columns, row_step, column_step;
	} views[] = {
		{ "[...]", 0, SIDE, SIDE, SIDE, 1 },
		{ "[3:5]", 3 * SIDE, 2, SIDE, SIDE, 1 },
		{ "[:, 7:9]", 7, SIDE, 2, SIDE, 1 },
		{ "[1::100, 2::3]", SIDE + 2, 6, 170, 100 * SIDE, 3 },
	};
	struct lt_tensor *square;
	struct lt_context *ctx;
	size_t before;

	save_square("m.safetensors", _i ? LT_SAVE_NO_CHECKSUMS : 0);
	OK(lt_context_new(&ctx, NULL, &err));
	square = open_tensor("m.safetensors", "x", ctx);
	before = threads();
	for (size_t v = 0; v < ARRAY_SIZE(views); v++) {
		struct lt_tensor *got =
			MAKE(lt_tensor_load, part(square, views[v].index), CACHED(0));
		const uint32_t *at = data_of(got);
		size_t wrong = 0;

		ck_assert_uint_eq(lt_tensor_numel(got), (uint64_t)views[v].rows * views[v].columns);
		for (uint32_t i = 0; i < views[v].rows; i++)
			for (uint32_t k = 0; k < views[v].columns; k++)
				wrong += *at++ != views[v].first + i * views[v].row_step +
							  k * views[v].column_step;
		ck_assert_uint_eq(wrong, 0);
	}
	MAKE(lt_tensor_load, square, NULL);
	ck_assert_uint_le(threads(), before);
	MAKE(lt_tensor_load, square, OPTS(lt_load_opts, .dtype = LT_F64));
	ck_assert_uint_gt(threads(), before);
	lt_tensor_unref(square);
	lt_context_unref(ctx);
}
END_TEST

START_TEST(a_small_cached_load_is_done_as_it_starts_whatever_the_rounding_mode)
{
	/* 2^24 + 1 is halfway between two floats, and goes to the even one. */
	struct lt_tensor *odd = counting_tensor(LAYOUT(LT_U32, 1), 0), *got;
	struct lt_load_item item = { .dtype = LT_F32 };
	struct lt_load *load;

	*(uint32_t *)data_of(odd) = (1 << 24) + 1;
	OK(lt_file_save("m.safetensors", ITEMS(AS("x", odd)), NULL, &err));
	item.source = stored("m.safetensors", "x");
	MAKE(lt_tensor_load, item.source, CACHED(0));
	fesetround(FE_UPWARD);
	OK(lt_load_start(&load, &item, 1, NULL, &err));
	ck_assert_int_eq(fegetround(), FE_UPWARD);
	fesetround(FE_TONEAREST);
	ck_assert_int_eq(lt_load_next(load, 0, NULL, &got, &err), 1);
	ck_assert(*(const float *)data_of(got) == 0x1p24F);
	lt_tensor_unref(got);
	lt_load_free(load);
}
END_TEST

START_TEST(damage_is_found_unless_checks_are_off)
{
	const char *path = _i ? "m.npz" : "m.safetensors";
	struct lt_tensor *out;

	save_square(path, _i ? LT_SAVE_NO_CHECKSUMS : 0);
	flip_bit(path, 700 * KiB, 0);
	FAILS(lt_tensor_load(&out, stored(path, "x"), CACHED(0), &err), -EBADMSG, path);
	MAKE(lt_tensor_load, stored(path, "x"), CACHED(LT_LOAD_NO_VERIFY));
}
END_TEST

START_TEST(a_file_that_has_changed_fails_even_where_it_still_reads)
{
	struct lt_tensor *out, *view;

	save_square("m.safetensors", LT_SAVE_NO_CHECKSUMS);
	view = part(stored("m.safetensors", "x"), _i ? "[:2, :2]" : "[0]");
	ck_assert(!truncate("m.safetensors", 64 * KiB));
	FAILS(lt_tensor_load(&out, view, CACHED(0), &err), -ESTALE, "truncated");
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, views_load_with_no_worker, 0, 2);
	tcase_add_test(tests, a_small_cached_load_is_done_as_it_starts_whatever_the_rounding_mode);
	tcase_add_loop_test(tests, damage_is_found_unless_checks_are_off, 0, 2);
	tcase_add_loop_test(tests, a_file_that_has_changed_fails_even_where_it_still_reads, 0, 2);
}
