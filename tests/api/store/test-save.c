// SPDX-License-Identifier: MIT
/* Saves from every kind of tensor to every kind of file. */
#include <unistd.h>

#include "../../support/saved.h"

#define ROWS 301
#define COLUMNS 67
#define COUNT ((size_t)ROWS * COLUMNS)

static void check_shape(const struct lt_tensor *got, const struct lt_tensor *want)
{
	ck_assert_uint_eq(lt_tensor_rank(got), lt_tensor_rank(want));
	check_bytes(lt_tensor_shape(got), lt_tensor_shape(want),
		    lt_tensor_rank(want) * sizeof(int64_t));
}

/* Saves @t, and after it a neighbour that shows if it took too many bytes or too few. */
static void check_target(const struct target *to, struct lt_tensor *t, enum lt_dtype dtype,
			 const void *want, size_t size)
{
	struct lt_save_item items[] = { { .tensor = t, .name = "x", .dtype = dtype },
					AS("y", noisy(LAYOUT(LT_U8, 5), 1)) };
	struct lt_tensor *got;

	OK(lt_file_save(to->path, items, to->single ? 1 : 2,
			OPTS(lt_save_opts, .flags = to->flags, .shard_bytes = to->shard_bytes),
			&err));
	got = stored(to->path, to->single ? NULL : "x");
	ck_assert_int_eq(lt_tensor_dtype(got), dtype ? dtype : lt_tensor_dtype(t));
	check_shape(got, t);
	check_values(got, want, size);
	if (!to->single)
		check_stored_noise(to->path, "y", 5, 1);
}

static void check_targets(struct lt_tensor *t, enum lt_dtype dtype, const void *want, size_t size)
{
	for (size_t i = 0; i < ARRAY_SIZE(targets); i++)
		check_target(&targets[i], t, dtype, want, size);
}

enum { HOST, LAZY, FOREIGN, IN_DEFLATED, IN_PACKED, MAPPED, HOMES };

/* A matrix whose element number i is i. */
static struct lt_tensor *matrix_in(int home)
{
	struct lt_tensor *t = counting_tensor(LAYOUT(LT_U32, ROWS, COLUMNS), 0);
	struct blob blob;

	if (home == HOST)
		return t;
	blob = home == FOREIGN || home == IN_DEFLATED ?
		       counting_npy(ROWS, COLUMNS) :
		       npy_blob("=u4", false, "(301, 67)", data_of(t), 4 * COUNT);
	save("source", home == IN_DEFLATED ? zip_blob(&blob, 1, DEFLATED) : blob);
	if (home == IN_PACKED)
		OK(lt_file_pack("source", "source.ltz", NULL, &err));
	t = stored(home == IN_PACKED ? "source.ltz" : "source", NULL);
	return home == MAPPED ? MAKE(lt_tensor_map, t, 0) : t;
}

START_TEST(a_matrix_is_saved_from_wherever_it_is)
{
	check_targets(matrix_in(_i), LT_DTYPE_NONE, data_of(matrix_in(HOST)), 4 * COUNT);
}
END_TEST

/* @view has two dimensions, and its element (r, c) is first + r * down + c * across. */
static void check_view(const struct target *to, struct lt_tensor *view, uint32_t first,
		       uint32_t down, uint32_t across)
{
	uint32_t count = (uint32_t)lt_tensor_numel(view), *want = calloc(count, sizeof(*want));
	uint32_t columns = (uint32_t)lt_tensor_shape(view)[1];

	for (uint32_t i = 0; i < count; i++)
		want[i] = first + i / columns * down + i % columns * across;
	check_target(to, view, LT_DTYPE_NONE, want, count * sizeof(*want));
	free(want);
}

START_TEST(views_are_saved_in_c_order)
{
	const struct target *to = &targets[_i % ARRAY_SIZE(targets)];
	struct lt_tensor *t = matrix_in(_i % HOMES);

	check_view(to, part(t, "[3:200]"), 3 * COLUMNS, COLUMNS, 1);
	check_view(to, part(t, "[1::3, 2::5]"), COLUMNS + 2, 3 * COLUMNS, 5);
	check_view(to, MAKE(lt_tensor_transpose, t, 0, 1), 0, 1, COLUMNS);
	check_view(to, MAKE(lt_tensor_expand, part(t, "[7]"), (int64_t[]){ 9, -1 }, 2), 7 * COLUMNS,
		   0, 1);
}
END_TEST

START_TEST(scalars_and_empty_tensors_keep_their_shapes)
{
	struct lt_tensor *t = matrix_in(_i);

	check_targets(part(t, "[2, 3]"), LT_DTYPE_NONE, &(uint32_t){ 2 * COLUMNS + 3 }, 4);
	check_targets(part(t, _i ? "[:0]" : "[:, :0]"), LT_DTYPE_NONE, "", 0);
}
END_TEST

START_TEST(a_writable_mapping_is_saved_as_it_was_changed)
{
	struct lt_tensor *t = MAKE(lt_tensor_map, matrix_in(LAZY),
				   _i ? LT_MAP_SHARED_WRITE : LT_MAP_COPY_ON_WRITE);

	memset(data_of(t), 0xee, 5000);
	check_target(targets, t, LT_DTYPE_NONE, data_of(t), 4 * COUNT);
}
END_TEST

static struct lt_tensor *patterned(enum lt_dtype dtype, bool lazy)
{
	size_t size;
	char *data = pattern(dtype, 4000, &size);

	if (!lazy)
		return MAKE(lt_tensor_wrap, data, size, LAYOUT(dtype, 4000),
			    OPTS(lt_wrap_opts, .release = free, .release_arg = data));
	save("source", typed_blob(dtype, 4000, data, size, 1, 1));
	free(data);
	return stored("source", NULL);
}

START_TEST(an_item_is_cast_on_the_way)
{
	static const enum lt_dtype casts[][2] = {
		{ LT_BF16, LT_F32 },	    { LT_F4, LT_F16 }, { LT_F64, LT_I16 },
		{ LT_F32, LT_BF16 },	    { LT_F32, LT_F4 }, { LT_F4, LT_F4 },
		{ LT_F6_E2M3, LT_F6_E2M3 },
	};
	const enum lt_dtype *cast = casts[_i / 2];
	struct lt_tensor *t = patterned(cast[0], _i % 2), *want = patterned(cast[1], false);

	for (size_t i = _i % 2; i < ARRAY_SIZE(targets); i += 2)
		if (_i / 2 < 3 || !targets[i].numpy)
			check_target(&targets[i], t, cast[1], data_of(want),
				     lt_tensor_nbytes(want));
}
END_TEST

START_TEST(the_dtype_of_the_options_is_for_floats_that_have_none)
{
	struct lt_tensor *floats = patterned(LT_F32, false), *ints = patterned(LT_I16, false);

	OK(lt_file_save("m.safetensors",
			ITEMS(AS("cast", floats), AS("ints", ints),
			      { .tensor = floats, .name = "own", .dtype = LT_F64 }),
			OPTS(lt_save_opts, .dtype = LT_BF16), &err));
	check_values(stored("m.safetensors", "cast"), data_of(patterned(LT_BF16, false)), 8000);
	check_values(stored("m.safetensors", "ints"), data_of(ints), 8000);
	check_values(stored("m.safetensors", "own"), data_of(patterned(LT_F64, false)), 32000);
}
END_TEST

START_TEST(every_dtype_keeps_its_bits)
{
	for (enum lt_dtype dtype = LT_BOOL; dtype < LT_BYTES; dtype++) {
		struct lt_tensor *t = noisy(LAYOUT(dtype, 3, 8), dtype);

		if (dtype != LT_C128)
			check_target(&targets[3], t, dtype, data_of(t), lt_tensor_nbytes(t));
		if (dtype != LT_BF16 && dtype <= LT_C128)
			check_target(&targets[0], t, dtype, data_of(t), lt_tensor_nbytes(t));
	}
}
END_TEST

START_TEST(a_file_can_have_no_tensors)
{
	for (const struct target *to = targets; to < targets + ARRAY_SIZE(targets); to++) {
		struct lt_load_item *items;
		size_t count;

		if (to->single)
			continue;
		OK(lt_file_save(
			to->path, NULL, 0,
			OPTS(lt_save_opts, .flags = to->flags, .shard_bytes = to->shard_bytes),
			&err));
		items = open_items(to->path, &count, NULL);
		ck_assert_uint_eq(count, 0);
		free_items(items, count);
	}
}
END_TEST

/* The writer has eight buffers of 4 MiB. */
START_TEST(a_file_can_end_anywhere_in_a_buffer)
{
	size_t size = (size_t[]){ 4 * MiB - 1, 4 * MiB, 4 * MiB + 1, 36 * MiB }[_i] - 128, has;
	struct lt_tensor *t = noisy(LAYOUT(LT_U8, (int64_t)size), 3);
	char *got;

	OK(lt_file_save("m.npy", ITEMS(AS("x", t)),
			OPTS(lt_save_opts, .flags = _i == 2 ? LT_SAVE_KEEP_CACHED : 0), &err));
	got = read_file("m.npy", &has);
	ck_assert_uint_eq(has, 128 + size);
	check_bytes(got + 128, data_of(t), size);
	check_verified("m.npy", "ltsum");
	free(got);
}
END_TEST

static void save_with(const char *path, const struct target *to, struct lt_tensor *t,
		      uint32_t threads, uint64_t snapshot_bytes)
{
	struct lt_save_item items[] = { AS("x", t), AS("y", part(t, "[::7]")) };
	struct lt_save_opts *opts = OPTS(lt_save_opts, .flags = to->flags,
					 .snapshot_bytes = snapshot_bytes, .dtype = LT_F16);
	size_t count = to->single ? 1 : 2;
	struct lt_save *job;

	OK(lt_context_new(&opts->context, OPTS(lt_context_opts, .threads = threads), &err));
	if (snapshot_bytes) {
		OK(lt_save_start(&job, path, items, count, opts, &err));
		OK(lt_save_wait(job, LT_SAVE_DURABLE, LT_FOREVER, &err));
		lt_save_free(job);
	} else {
		OK(lt_file_save(path, items, count, opts, &err));
	}
	lt_context_unref(opts->context);
}

START_TEST(output_depends_on_neither_threads_nor_snapshots)
{
	const struct target *to = &targets[(int[]){ 0, 2, 6, 7, 8 }[_i]];
	size_t size;
	char *data = pattern(LT_F32, 1200001, &size), other[32];
	struct lt_tensor *t = MAKE(lt_tensor_wrap, data, size, LAYOUT(LT_F32, 1200001),
				   OPTS(lt_wrap_opts, .release = free, .release_arg = data));

	snprintf(other, sizeof(other), "other-%s", to->path);
	save_with(to->path, to, t, 1, 0);
	save_with(other, to, t, 5, 0);
	check_same_output(other, to);
	ck_assert(!unlink(other));
	save_with(other, to, t, 3, MiB + 77);
	check_same_output(other, to);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_matrix_is_saved_from_wherever_it_is, 0, HOMES);
	tcase_add_loop_test(tests, views_are_saved_in_c_order, 0, 2 * HOMES);
	tcase_add_loop_test(tests, scalars_and_empty_tensors_keep_their_shapes, HOST, LAZY + 1);
	tcase_add_loop_test(tests, a_writable_mapping_is_saved_as_it_was_changed, 0, 2);
	tcase_add_loop_test(tests, an_item_is_cast_on_the_way, 0, 14);
	tcase_add_test(tests, the_dtype_of_the_options_is_for_floats_that_have_none);
	tcase_add_test(tests, every_dtype_keeps_its_bits);
	tcase_add_test(tests, a_file_can_have_no_tensors);
	tcase_add_loop_test(tests, a_file_can_end_anywhere_in_a_buffer, 0, 4);
	tcase_add_loop_test(tests, output_depends_on_neither_threads_nor_snapshots, 0, 5);
}
