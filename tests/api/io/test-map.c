// SPDX-License-Identifier: MIT
/* Mappings, and tensors over them. */
#include <fcntl.h>
#include <unistd.h>

#include "../../support/support.h"

#define SIZE (100 * KiB + 17)

static char *content;

static void write_content(void)
{
	content = noise(SIZE, 1);
	write_file("f", content, SIZE);
}

static void check_file_is(const char *want)
{
	size_t size;
	char *got = read_file("f", &size);

	ck_assert_uint_eq(size, SIZE);
	check_bytes(got, want, SIZE);
	free(got);
}

START_TEST(any_offset_and_length_maps)
{
	const uint64_t offsets[] = { 0, 1, 4095, 4096, 4097, 65537, SIZE - 1, SIZE };
	struct lt_mapping *map;

	for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
		const uint64_t left = SIZE - offsets[i], lengths[] = { 0, left / 2, LT_TO_END };

		for (size_t j = 0; j < ARRAY_SIZE(lengths); j++) {
			OK(lt_mapping_open(&map, "f", offsets[i], lengths[j], NULL, &err));
			ck_assert_uint_eq(lt_mapping_size(map), j == 2 ? left : lengths[j]);
			check_bytes(lt_mapping_data(map), content + offsets[i],
				    lt_mapping_size(map));
			OK(lt_mapping_evict(map, 0, LT_TO_END, &err));
			lt_mapping_unref(map);
		}
	}
	FAILS(lt_mapping_open(&map, "f", 1, SIZE, NULL, &err), -ERANGE,
	      "f: 102417 bytes at offset 1 are not within");
	FAILS(lt_mapping_open(&map, "f", SIZE + 1, LT_TO_END, NULL, &err), -ERANGE, "not within");
	FAILS(lt_mapping_open(&map, "f", UINT64_MAX - 1, 4, NULL, &err), -ERANGE, "not within");
	FAILS(lt_mapping_open(&map, "f", 0, 1, OPTS(lt_mapping_opts, .flags = LT_MAP_PIN), &err),
	      -EINVAL, "flags");
}
END_TEST

START_TEST(typed_tensors_share_a_mapping_and_outlive_it)
{
	struct lt_tensor *a, *b, *loaded;
	struct lt_mapping *map;
	uint64_t offset, length;

	OK(lt_mapping_open(&map, "f", 5000, 9000, NULL, &err));
	OK(lt_mapping_tensor(&a, map, 0, LAYOUT(LT_F32, 10, 100), &err));
	OK(lt_mapping_tensor(&b, map, 4001, LAYOUT(LT_U8, 4999), &err));
	FAILS(lt_mapping_tensor(&loaded, map, 4002, LAYOUT(LT_U8, 4999), &err), -ERANGE,
	      "the mapping's 9000");
	ck_assert_ptr_eq(lt_tensor_mapping(b, &offset, &length), map);
	ck_assert(offset == 4001 && length == 4999);
	lt_mapping_unref(lt_mapping_ref(map));
	lt_mapping_unref(map);

	ck_assert_uint_eq(lt_tensor_flags(a), LT_TENSOR_MAPPED | LT_TENSOR_CONTIGUOUS);
	check_bytes(data_of(a), content + 5000, 4000);
	lt_tensor_unref(a);
	check_bytes(data_of(b), content + 9001, 4999);
	OK(lt_tensor_load(&loaded, b, NULL, &err));
	check_bytes(data_of(loaded), content + 9001, 4999);
	ck_assert_ptr_null(lt_tensor_mapping(loaded, NULL, NULL));
	lt_tensor_unref(loaded);

	/* Touching the view would now raise SIGBUS. */
	ck_assert(!truncate("f", 0));
	FAILS(lt_tensor_load(&loaded, b, NULL, &err), -ESTALE,
	      "f: tensor U8 [4999]: the file has been truncated");
	lt_tensor_unref(b);
}
END_TEST

START_TEST(private_changes_survive_eviction_and_never_reach_the_file)
{
	struct lt_tensor *view, *loaded;
	struct lt_mapping *map;

	OK(lt_mapping_open(&map, "f", 7, LT_TO_END,
			   OPTS(lt_mapping_opts, .flags = LT_MAP_COPY_ON_WRITE), &err));
	OK(lt_mapping_tensor(&view, map, 0, LAYOUT(LT_U8, 5), &err));
	memcpy(data_of(view), "mine", 5);
	OK(lt_mapping_evict(map, 0, LT_TO_END, &err));
	OK(lt_tensor_load(&loaded, view, NULL, &err));
	ck_assert_str_eq(data_of(loaded), "mine");
	FAILS(lt_mapping_sync(map, 0, LT_TO_END, &err), -EINVAL, "LT_MAP_SHARED_WRITE");
	lt_tensor_unref(loaded);
	lt_tensor_unref(view);
	lt_mapping_unref(map);
	check_file_is(content);
}
END_TEST

/* The later views are cut from a mapping of the whole file. */
START_TEST(a_tensor_over_a_views_mapping_keeps_its_writes_without_the_view)
{
	struct lt_tensor *lazy, *view, *over[20];
	struct lt_file *file;

	OK(lt_file_open(&file, "f", OPTS(lt_file_opts, .raw = LAYOUT(LT_U8, -1), .raw_offset = 7),
			&err));
	lazy = MAKE(lt_file_tensor_at, file, 0);
	lt_file_unref(file);
	for (size_t i = 0; i < ARRAY_SIZE(over); i++) {
		struct lt_mapping *map;
		uint64_t offset;

		OK(lt_tensor_map(&view, lazy, LT_MAP_COPY_ON_WRITE, &err));
		map = lt_tensor_mapping(view, &offset, NULL);
		OK(lt_mapping_tensor(&over[i], map, offset, LAYOUT(LT_U8, SIZE - 7), &err));
		memcpy(data_of(over[i]), content, SIZE - 7);
		lt_tensor_unref(view);
	}
	for (size_t i = 0; i < ARRAY_SIZE(over); i++) {
		check_bytes(data_of(over[i]), content, SIZE - 7);
		lt_tensor_unref(over[i]);
	}
}
END_TEST

START_TEST(shared_changes_reach_the_file)
{
	struct lt_mapping_opts *opts = OPTS(lt_mapping_opts, .flags = LT_MAP_SHARED_WRITE);
	int fd = open("f", O_RDWR), read_only = open("f", O_RDONLY);
	struct lt_mapping *map;

	FAILS(lt_mapping_open_fd(&map, read_only, 0, 5, opts, &err), -EACCES,
	      "not open for reading and writing");
	OK(_i ? lt_mapping_open_fd(&map, fd, 4094, 5, opts, &err) :
		lt_mapping_open(&map, "f", 4094, 5, opts, &err));
	close(fd);
	memcpy(lt_mapping_data(map), "ours", 5);
	OK(lt_mapping_sync(map, 0, LT_TO_END, &err));
	lt_mapping_unref(map);
	memcpy(content + 4094, "ours", 5);
	check_file_is(content);
}
END_TEST

START_TEST(read_only_views_of_a_file_share_one_mapping)
{
	struct lt_tensor *views[2], *private, *shared;
	struct lt_load_item *items;
	size_t count;

	save("m", model_blob((size_t[]){ 5000, 6000 }, 2));
	items = open_items("m", &count, NULL);
	for (int i = 0; i < 2; i++)
		OK(lt_tensor_map(&views[i], items[i].source, LT_MAP_PREFETCH, &err));
	ck_assert_ptr_eq(lt_tensor_mapping(views[0], NULL, NULL),
			 lt_tensor_mapping(views[1], NULL, NULL));
	ck_assert_ptr_eq((char *)data_of(views[0]) + 5000, data_of(views[1]));
	ck_assert_str_eq(lt_tensor_name(views[1]).data, "t1");

	OK(lt_tensor_map(&private, items[1].source, LT_MAP_COPY_ON_WRITE, &err));
	check_noise(data_of(private), 6000, 1);
	memset(data_of(private), 0, 6000);
	OK(lt_tensor_map(&shared, items[0].source, LT_MAP_SHARED_WRITE, &err));
	memcpy(data_of(shared), content, 5000);
	/* Our own writes do not make the file stale. */
	OK(lt_tensor_load(&items[0].dest, items[0].source, NULL, &err));
	check_bytes(data_of(items[0].dest), content, 5000);
	free_items(items, count);

	check_bytes(data_of(views[0]), content, 5000);
	check_noise(data_of(views[1]), 6000, 1);
	for (int i = 0; i < 2; i++)
		lt_tensor_unref(views[i]);
	lt_tensor_unref(private);
	lt_tensor_unref(shared);
}
END_TEST

START_TEST(after_our_own_writes_a_rewrite_is_still_noticed)
{
	struct lt_tensor *lazy, *t;

	save("m", model_blob((size_t[]){ 5000 }, 1));
	lazy = open_tensor("m", "t0", NULL);
	OK(lt_tensor_map(&t, lazy, LT_MAP_SHARED_WRITE, &err));
	memcpy(data_of(t), content, 5000);
	lt_tensor_unref(t);
	OK(lt_tensor_load(&t, lazy, NULL, &err));
	check_bytes(data_of(t), content, 5000);
	lt_tensor_unref(t);

	usleep(20000); /* past the tick of the filesystem's clock */
	save("m", model_blob((size_t[]){ 5000 }, 1));
	FAILS(lt_tensor_load(&t, lazy, NULL, &err), -ESTALE, "the file has changed");
	lt_tensor_unref(lazy);
}
END_TEST

START_TEST(a_stored_member_maps_in_place_with_its_strides)
{
	struct blob member = npy_blob("<u2", true, "(20, 30)", content, 1200);
	struct lt_tensor *lazy, *view;
	uint64_t offset;

	save("z", zip_blob(&member, 1, STORED));
	lazy = open_tensor("z", "m0", NULL);
	FAILS(lt_tensor_map(&view, lazy, LT_MAP_SHARED_WRITE, &err), -ENOTSUP,
	      "break the archive's checksum");
	OK(lt_tensor_map(&view, lazy, 0, &err));
	ck_assert_ptr_nonnull(lt_tensor_mapping(view, &offset, NULL));
	ck_assert_uint_eq(offset, 30 + strlen("m0.npy") + 128);
	ck_assert_uint_eq(lt_tensor_flags(view), LT_TENSOR_MAPPED);
	check_bytes(lt_tensor_strides(view), (int64_t[]){ 1, 20 }, 16);
	check_bytes(data_of(view), content, 1200);
	FAILS(lt_tensor_map(&lazy, view, 0, &err), -EINVAL, "resident already");
	lt_tensor_unref(view);
	lt_tensor_unref(lazy);
}
END_TEST

START_TEST(what_would_need_a_copy_is_refused_with_the_reason)
{
	struct blob member = counting_npy(2, 2);
	struct lt_tensor *view, *lazy;

	save("z", zip_blob(&member, 1, _i ? DEFLATED : STORED));
	lazy = open_tensor("z", "m0", NULL);
	FAILS(lt_tensor_map(&view, lazy, 0, &err), -ENOTSUP,
	      _i ? "z: tensor 'm0' cannot be mapped: it is compressed" : "foreign byte order");
	lt_tensor_unref(lazy);
}
END_TEST

START_TEST(alignment_can_be_demanded)
{
	static const struct {
		enum lt_dtype dtype;
		uint64_t alignment;
	} kinds[] = { { LT_U8, 1 }, { LT_BF16, 2 }, { LT_F32, 4 }, { LT_I64, 8 } };

	for (uint64_t n = 0; n < 9 * ARRAY_SIZE(kinds); n++) {
		uint64_t offset = n % 9, alignment = kinds[n / 9].alignment;
		struct lt_file_opts opts = { .size = sizeof(opts),
					     .raw = LAYOUT(kinds[n / 9].dtype, 32),
					     .raw_offset = _i ? 0 : offset };
		struct lt_tensor *lazy, *view;
		struct lt_file *file;

		OK(_i ? lt_file_open_memory(&file, content + offset, KiB, &opts, &err) :
			lt_file_open(&file, "f", &opts, &err));
		lazy = MAKE(lt_file_tensor_at, file, 0);
		lt_file_unref(file);
		check_bytes(data_of(MAKE(lt_tensor_map, lazy, 0)), content + offset, 32);
		if (offset % alignment) {
			FAILS(lt_tensor_map(&view, lazy, LT_MAP_ALIGNED, &err), -ENOTSUP,
			      "cannot be mapped: it is not aligned to the");
			continue;
		}
		view = MAKE(lt_tensor_map, lazy, LT_MAP_ALIGNED);
		ck_assert_uint_eq((uintptr_t)data_of(view) % alignment, 0);
		check_bytes(data_of(view), content + offset, 32);
	}
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, write_content, NULL);
	tcase_add_test(tests, any_offset_and_length_maps);
	tcase_add_loop_test(tests, alignment_can_be_demanded, 0, 2);
	tcase_add_test(tests, typed_tensors_share_a_mapping_and_outlive_it);
	tcase_add_test(tests, private_changes_survive_eviction_and_never_reach_the_file);
	tcase_add_test(tests, a_tensor_over_a_views_mapping_keeps_its_writes_without_the_view);
	tcase_add_loop_test(tests, shared_changes_reach_the_file, 0, 2);
	tcase_add_test(tests, read_only_views_of_a_file_share_one_mapping);
	tcase_add_test(tests, after_our_own_writes_a_rewrite_is_still_noticed);
	tcase_add_test(tests, a_stored_member_maps_in_place_with_its_strides);
	tcase_add_loop_test(tests, what_would_need_a_copy_is_refused_with_the_reason, 0, 2);
}
