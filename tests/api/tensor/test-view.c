// SPDX-License-Identifier: MIT
/* Views, choosing tensors by name, and alias analysis. */
#include <sys/syscall.h>

#include "../../support/support.h"

#define DIMS(...) (int64_t[]){ __VA_ARGS__ }, ARRAY_SIZE(((int64_t[]){ __VA_ARGS__ }))

/* The file "m": U32 [4, 6, 10], counting in C order. */
static struct lt_tensor *cube(bool resident)
{
	uint32_t data[240];
	struct lt_tensor *t, *loaded;

	for (uint32_t i = 0; i < ARRAY_SIZE(data); i++)
		data[i] = i;
	save("m", npy_blob("<u4", false, "(4, 6, 10)", data, sizeof(data)));
	t = open_tensor("m", "data", NULL);
	if (!resident)
		return t;
	OK(lt_tensor_load(&loaded, t, NULL, &err));
	lt_tensor_unref(t);
	return loaded;
}

struct form {
	struct lt_tensor *view;
	int64_t first, shape[4], strides[4]; /* the shape ends at a 0 */
};

static void check_form(const struct form *f)
{
	const uint32_t *got = data_of(MAKE(lt_tensor_load, f->view, NULL));
	uint32_t rank = 0;

	while (rank < 4 && f->shape[rank])
		rank++;
	ck_assert_uint_eq(lt_tensor_rank(f->view), rank);
	check_bytes(lt_tensor_shape(f->view), f->shape, rank * sizeof(int64_t));
	ck_assert_str_eq(lt_tensor_name(f->view).data, "data");
	for (int64_t i = 0; i < (int64_t)lt_tensor_numel(f->view); i++) {
		int64_t want = f->first, rest = i;

		for (uint32_t d = rank; d--; rest /= f->shape[d])
			want += rest % f->shape[d] * f->strides[d];
		if (got[i] != want)
			ck_abort_msg("element %jd is %u, not %jd", (intmax_t)i, got[i],
				     (intmax_t)want);
	}
}

START_TEST(views_have_the_right_elements_and_outlive_their_parent)
{
	struct lt_tensor *t = cube(_i);
	const struct form forms[] = {
		{ MAKE(lt_tensor_narrow, t, 1, 2, 3), 20, { 4, 3, 10 }, { 60, 10, 1 } },
		{ MAKE(lt_tensor_select, t, -1, -2), 8, { 4, 6 }, { 60, 10 } },
		{ MAKE(lt_tensor_slice, t, 2, -9, 99, 4), 1, { 4, 6, 3 }, { 60, 10, 4 } },
		{ part(t, "[1, 1:6:2, ..., None]"), 70, { 3, 10, 1 }, { 20, 1 } },
		{ part(t, "[3, 5, 9]"), 239, { 0 }, { 0 } },
		{ MAKE(lt_tensor_permute, t, (int[]){ 2, 0, 1 }, 3),
		  0,
		  { 10, 4, 6 },
		  { 1, 60, 10 } },
		{ MAKE(lt_tensor_transpose, t, 0, -1), 0, { 10, 6, 4 }, { 1, 10, 60 } },
		{ MAKE(lt_tensor_reshape, part(t, "[..., :4]"), DIMS(-1, 2, 2)),
		  0,
		  { 24, 2, 2 },
		  { 10, 2, 1 } },
		{ MAKE(lt_tensor_squeeze, part(t, "[1:2, :, 3:4]"), NULL, 0), 63, { 6 }, { 10 } },
		{ MAKE(lt_tensor_unsqueeze, t, 1), 0, { 4, 1, 6, 10 }, { 60, 0, 10, 1 } },
		{ MAKE(lt_tensor_diagonal, t, 7, 1, 2), 7, { 4, 3 }, { 60, 11 } },
		{ MAKE(lt_tensor_windows, t, 2, 4, 3), 0, { 4, 6, 3, 4 }, { 60, 10, 3, 1 } },
		{ MAKE(lt_tensor_expand, part(t, "[:, 2, :1]"), DIMS(2, -1, 3)),
		  20,
		  { 2, 4, 3 },
		  { 0, 60, 0 } },
		{ MAKE(lt_tensor_reinterpret, MAKE(lt_tensor_reinterpret, t, LT_U8), LT_U32),
		  0,
		  { 4, 6, 10 },
		  { 60, 10, 1 } },
	};

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		ck_assert(lt_tensor_shares_storage(forms[i].view, t));
		ck_assert_int_eq(!(lt_tensor_flags(forms[i].view) & LT_TENSOR_LAZY), _i);
	}
	lt_tensor_unref(t);
	for (size_t i = 0; i < ARRAY_SIZE(forms); i++)
		check_form(&forms[i]);
}
END_TEST

START_TEST(making_a_view_reads_nothing)
{
	struct lt_tensor *t = keep(cube(false)), *out;

	forbid_syscall(SYS_pread64, -1, EIO);
	forbid_syscall(SYS_preadv, -1, EIO);
	forbid_syscall(SYS_preadv2, -1, EIO);
	t = MAKE(lt_tensor_windows, MAKE(lt_tensor_transpose, part(t, "[1:, ::2]"), 0, 2), 0, 3, 1);
	ck_assert(lt_tensor_self_overlaps(t));
	FAILS(lt_tensor_load(&out, t, NULL, &err), -EIO, "m: tensor 'data'");
}
END_TEST

START_TEST(splits_are_all_or_none)
{
	struct lt_tensor *t = keep(cube(_i)), *parts[6] = { 0 }, *nibbles;

	FAILS(lt_tensor_split(parts, t, 1, DIMS(2, 3), &err), -EINVAL, "add up to 5");
	FAILS(lt_tensor_split(parts, t, 1, DIMS(7, -1), &err), -EINVAL, "negative");
	FAILS(lt_tensor_unbind(parts, t, 0, 5, &err), -EINVAL, "U32 [4, 6, 10]");
	/* The first part is whole bytes, and the second is not. */
	nibbles = MAKE(lt_tensor_reinterpret, t, LT_F4);
	FAILS(lt_tensor_split(parts, nibbles, 2, DIMS(2, 3, 75), &err), -EINVAL, "share bytes");
	FAILS(lt_tensor_broadcast(parts, (struct lt_tensor *[]){ t, nibbles }, 2, &err), -EINVAL,
	      "does not broadcast");
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		ck_assert_ptr_null(parts[i]);

	OK(lt_tensor_split(parts, t, 1, DIMS(1, 0, 5), &err));
	check_form(&(struct form){ keep(parts[0]), 0, { 4, 1, 10 }, { 60, 10, 1 } });
	ck_assert_uint_eq(lt_tensor_nbytes(MAKE(lt_tensor_load, keep(parts[1]), NULL)), 0);
	check_form(&(struct form){ keep(parts[2]), 10, { 4, 5, 10 }, { 60, 10, 1 } });
	OK(lt_tensor_unbind(parts, t, 1, 6, &err));
	for (int64_t i = 0; i < 6; i++)
		check_form(&(struct form){ keep(parts[i]), 10 * i, { 4, 10 }, { 60, 1 } });
	OK(lt_tensor_broadcast(parts,
			       (struct lt_tensor *[]){ part(t, "[:, :1, 0]"), part(t, "[0, 0]") },
			       2, &err));
	check_form(&(struct form){ keep(parts[0]), 0, { 4, 10 }, { 60, 0 } });
	check_form(&(struct form){ keep(parts[1]), 0, { 4, 10 }, { 0, 1 } });
}
END_TEST

START_TEST(shares_cover_a_dimension_with_the_longer_ones_first)
{
	struct lt_tensor *t = keep(cube(false)), *out;
	const int64_t starts[] = { 0, 3, 6, 8, 10 };

	for (size_t r = 0; r < 4; r++)
		check_form(&(struct form){ MAKE(lt_tensor_share, t, -1, r, 4),
					   starts[r],
					   { 4, 6, starts[r + 1] - starts[r] },
					   { 60, 10, 1 } });
	ck_assert_uint_eq(lt_tensor_numel(MAKE(lt_tensor_share, t, 0, 5, 8)), 0);
	FAILS(lt_tensor_share(&out, t, 0, 4, 4, &err), -ERANGE, "no rank 4 among 4");
	FAILS(lt_tensor_share(&out, t, 0, 0, 0, &err), -ERANGE, "no rank 0 among 0");
}
END_TEST

START_TEST(a_view_that_cannot_be_says_why)
{
	struct lt_tensor *t = keep(cube(_i)), *out;

	FAILS(lt_tensor_narrow(&out, t, 1, 4, 3, &err), -ERANGE, "U32 [4, 6, 10]");
	FAILS(lt_tensor_narrow(&out, t, 1, 1, INT64_MAX, &err), -ERANGE, "outside");
	FAILS(lt_tensor_select(&out, t, 3, 0, &err), -ERANGE, "no dimension 3");
	FAILS(lt_tensor_select(&out, t, 0, INT64_MIN, &err), -ERANGE, "outside");
	FAILS(lt_tensor_slice(&out, t, 0, 0, 4, 0, &err), -EINVAL, "step must be positive");
	FAILS(lt_tensor_index(&out, t, "[1, x]", &err), -EINVAL, "see character");
	FAILS(lt_tensor_index(&out, t, "[..., ...]", &err), -EINVAL, "more than one ellipsis");
	FAILS(lt_tensor_index(&out, t, "[0, 0, 0, 0]", &err), -ERANGE, "too many dimensions");
	FAILS(lt_tensor_permute(&out, t, (int[]){ 0, 1, -3 }, 3, &err), -EINVAL, "named twice");
	FAILS(lt_tensor_reshape(&out, t, DIMS(7, -1), &err), -EINVAL,
	      "cannot be reshaped to [7, -1]");
	FAILS(lt_tensor_reshape(&out, part(t, "[..., :4]"), DIMS(96), &err), -ENOTSUP,
	      "has no view");
	FAILS(lt_tensor_squeeze(&out, t, (int[]){ 1 }, 1, &err), -EINVAL, "does not have size 1");
	FAILS(lt_tensor_diagonal(&out, t, 0, 1, -2, &err), -EINVAL, "two different dimensions");
	FAILS(lt_tensor_windows(&out, t, 0, 5, 1, &err), -ERANGE, "no windows");
	FAILS(lt_tensor_expand(&out, t, DIMS(4, 7, 10), &err), -EINVAL, "cannot be expanded");
	FAILS(lt_tensor_reinterpret(&out, part(t, "[..., :3]"), LT_U64, &err), -EINVAL,
	      "cannot be viewed as U64");
}
END_TEST

START_TEST(a_glob_picks_tensors_in_stored_order)
{
	struct lt_tensor **found;
	struct lt_file *file;
	size_t count;

	save("m", typed_blob(LT_U8, 1, "x", 1, 23, 0));
	OK(lt_file_open(&file, "m", NULL, &err));
	FAILS(lt_file_glob(&found, &count, file, "1*", &err), -ENOENT, "matches '1*'");
	OK(lt_file_glob(&found, &count, file, "t*[2]", &err));
	lt_file_unref(file);
	ck_assert_uint_eq(count, 3);
	for (size_t i = 0; i < count; i++)
		ck_assert_str_eq(lt_tensor_name(found[i]).data,
				 ((const char *[]){ "t2", "t12", "t22" })[i]);
	lt_tensors_free(found, count);
	lt_tensors_free(NULL, 0);
}
END_TEST

START_TEST(overlap_is_by_bytes_and_not_by_ranges)
{
	struct lt_tensor *t = keep(cube(_i)), *even = part(t, "[..., ::2]");

	ck_assert(lt_tensor_overlaps(even, part(t, "[..., ::3]")));
	ck_assert(!lt_tensor_overlaps(even, part(t, "[..., 1::2]")));
	ck_assert(!lt_tensor_overlaps(part(t, "[:, :3]"), part(t, "[:, 3:]")));
	ck_assert(!lt_tensor_overlaps(t, part(t, "[2:2]")));
	ck_assert(lt_tensor_self_overlaps(MAKE(lt_tensor_windows, t, 1, 3, 2)));
	ck_assert(!lt_tensor_self_overlaps(MAKE(lt_tensor_windows, t, 1, 3, 3)));
	ck_assert_int_eq(lt_tensor_is_writable(even), _i);
	ck_assert(!lt_tensor_is_writable(MAKE(lt_tensor_expand, t, DIMS(2, 4, 6, 10))));
}
END_TEST

START_TEST(aliases_show_across_opens_and_mappings_of_one_file)
{
	struct lt_tensor *one = keep(cube(false)), *two = keep(open_tensor("m", "data", NULL));
	struct lt_tensor *shared = MAKE(lt_tensor_map, two, LT_MAP_SHARED_WRITE);
	struct lt_tensor *private = MAKE(lt_tensor_map, two, LT_MAP_COPY_ON_WRITE);
	struct lt_tensor *plain = MAKE(lt_tensor_map, part(one, "[2]"), 0);
	struct lt_load *load;

	ck_assert(lt_tensor_overlaps(one, two) && lt_tensor_overlaps(one, shared));
	ck_assert(!lt_tensor_overlaps(part(one, "[:, 0]"), part(two, "[:, 1]")));
	ck_assert(lt_tensor_overlaps(plain, part(shared, "[2, 5, 9]")));
	ck_assert(!lt_tensor_overlaps(plain, part(shared, "[3]")));
	ck_assert(!lt_tensor_overlaps(private, one) && lt_tensor_overlaps(private, shared));
	ck_assert(!lt_tensor_overlaps(one, MAKE(lt_tensor_load, one, NULL)));
	ck_assert(!lt_tensor_is_writable(plain) && lt_tensor_is_writable(private));
	FAILS(lt_load_start(&load,
			    &(struct lt_load_item){ .source = part(one, "[:2]"),
						    .dest = part(shared, "[1:3]") },
			    1, NULL, &err),
	      -EINVAL, "overlaps the source of tensor 'data'");
}
END_TEST

START_TEST(a_sliced_view_maps_in_place)
{
	struct lt_tensor *view = part(keep(cube(false)), "[1::2, 2:5, 3]");
	struct lt_tensor *mapped = MAKE(lt_tensor_map, view, _i ? LT_MAP_COPY_ON_WRITE : 0);
	const uint32_t *data = data_of(mapped);
	uint64_t offset, length;

	check_bytes(lt_tensor_strides(mapped), (int64_t[]){ 120, 10 }, 2 * sizeof(int64_t));
	ck_assert(data[0] == 83 && data[140] == 223);
	ck_assert_ptr_nonnull(lt_tensor_mapping(mapped, &offset, &length));
	ck_assert_uint_eq(length, 141 * sizeof(*data));
	check_form(&(struct form){ mapped, 83, { 2, 3 }, { 120, 10 } });
	check_form(&(struct form){ part(mapped, "[1]"), 203, { 3 }, { 10 } });
}
END_TEST

START_TEST(long_interleaved_views_are_told_apart)
{
	struct lt_tensor *t =
		MAKE(lt_tensor_new, LAYOUT(LT_F32, 12000000), (struct lt_device){ 0 });

	ck_assert(!lt_tensor_overlaps(part(t, "[0::6]"), part(t, "[1::4]")));
	ck_assert(lt_tensor_overlaps(part(t, "[0::6]"), part(t, "[2::4]")));
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, views_have_the_right_elements_and_outlive_their_parent, 0, 2);
	tcase_add_test(tests, making_a_view_reads_nothing);
	tcase_add_test(tests, long_interleaved_views_are_told_apart);
	tcase_add_loop_test(tests, splits_are_all_or_none, 0, 2);
	tcase_add_test(tests, shares_cover_a_dimension_with_the_longer_ones_first);
	tcase_add_loop_test(tests, a_view_that_cannot_be_says_why, 0, 2);
	tcase_add_test(tests, a_glob_picks_tensors_in_stored_order);
	tcase_add_loop_test(tests, overlap_is_by_bytes_and_not_by_ranges, 0, 2);
	tcase_add_test(tests, aliases_show_across_opens_and_mappings_of_one_file);
	tcase_add_loop_test(tests, a_sliced_view_maps_in_place, 0, 2);
}
