// SPDX-License-Identifier: MIT
/* Ordinary .zst files, which can only be read from the front. */
#include <unistd.h>

#include "../../support/fixtures.h"

#define USUAL (ZST_SIZED | ZST_CHECKED)
#define MANY ((size_t)30)

static struct lt_file *file;

/* Of noise, which zstd stores as it is: only a checksum can tell that a bit has flipped. */
static struct contents save_many(unsigned int flags)
{
	struct contents want;
	size_t sizes[MANY];

	for (size_t i = 0; i < MANY; i++)
		sizes[i] = 100001;
	save("m", model_blob(sizes, MANY));
	want = contents_of("m", NULL);
	zstd_file("m", flags);
	return want;
}

START_TEST(each_format_opens_in_any_framing)
{
	const struct fixture *s =
		make_fixture((int[]){ NPY, NPZ, NPZ_DEFLATED, SAFETENSORS, LLMC, RAW }[_i]);
	struct contents want = contents_of(s->path, s->raw);

	ck_assert(!link(s->path, "plain"));
	for (unsigned int flags = 0; flags < 16; flags++) {
		const char *path = zstd_file(s->path, flags);

		OK(open_against(path, s->raw, &want));
		OK(open_against(s->path, s->raw, &want));
		ck_assert_int_eq(lt_file_verify(path, REPORTING(.raw = s->raw), &err),
				 flags & ZST_CHECKED || strstr(path, ".npz") ? 0 : -ENODATA);
		if (flags & ZST_CHECKED)
			ck_assert_str_eq(report_on(path)->checksums, "zstd");
		ck_assert(!link("plain", s->path));
		if (flags % 15)
			continue;
		OK(lt_file_unpack(path, "back", NULL, &err));
		check_same_files("back", "plain");
	}
}
END_TEST

START_TEST(shards_open_through_their_index_or_folder)
{
	const struct fixture *s = make_fixture(SHARDED);
	struct contents want = contents_of(s->path, NULL);

	zstd_file("d/m-00001-of-00003.safetensors", USUAL);
	zstd_file(s->data_file, 0);
	zstd_file("d/m-00003-of-00003.safetensors", 15);
	OK(open_against(s->path, NULL, &want));
	OK(open_against("d", NULL, &want));
	FAILS(lt_file_verify("d", REPORTING(), &err), -ENODATA, s->data_file);
	ck_assert(reports.count == 5 && reports.faults == 1);
	ck_assert(!unlink(s->path));
	OK(open_against("d", NULL, &want));
}
END_TEST

START_TEST(views_are_read_in_every_way)
{
	const char *path = make_fixture(NPY)->path;
	struct lt_tensor *want = contents_of(path, NULL).tensors[0], *out;
	struct lt_tensor *lazy = keep(open_tensor(zstd_file(path, USUAL), "data", NULL));

	for (enum read_method method = 0; method < READ_METHODS; method++) {
		OK(read_as(method, part(lazy, "[400:, 3::7]"), part(want, "[400:, 3::7]"), 0));
		OK(read_as(method, part(lazy, "[2]"), part(want, "[2]"), 0));
		OK(read_as(method, MAKE(lt_tensor_transpose, lazy, 0, 1),
			   MAKE(lt_tensor_transpose, want, 0, 1), 0));
	}
	FAILS(lt_tensor_map(&out, lazy, 0, &err), -ENOTSUP, "it is compressed");
}
END_TEST

START_TEST(a_file_that_is_cut_anywhere_is_refused)
{
	struct contents want;

	save("a", counting_npy(10, 10));
	want = contents_of("a", NULL);
	zstd_file("a", (unsigned int[]){ 0, USUAL, USUAL | ZST_FRAMES }[_i]);
	for (size_t size = size_of("a.zst"); size-- > 4;) {
		ck_assert(!truncate("a.zst", (off_t)size));
		FAILS(open_against("a.zst", NULL, &want), -EBADMSG, "truncated");
	}
}
END_TEST

START_TEST(what_follows_the_frames_is_refused)
{
	struct contents want = save_many(USUAL);
	size_t size = size_of("m.zst");

	overwrite("m.zst", size, "and some more", 13);
	FAILS(open_against("m.zst", NULL, &want), -EBADMSG, "no frame starts at offset");
	ck_assert(!truncate("m.zst", (off_t)size / 2) && !truncate("m.zst", (off_t)size));
	FAILS(open_against("m.zst", NULL, &want), -EBADMSG, "as an incomplete download has");
}
END_TEST

/* The checksum is at the end, and does not say where the damage is. */
START_TEST(damage_fails_every_tensor)
{
	struct contents want = save_many(USUAL | (_i % 2 ? ZST_FRAMES : 0));
	struct lt_tensor *front = part(want.tensors[0], "[:10]");

	flip_bit("m.zst", _i < 2 ? size_of("m.zst") - 5000 : 5000, 0);
	OK(lt_file_open(&file, "m.zst", NULL, &err));
	ck_assert_uint_eq(load_against(file, &want), (1U << MANY) - 1);
	lt_file_unref(file);
	for (enum read_method method = 0; method < READ_METHODS; method++) {
		struct lt_tensor *lazy = part(keep(open_tensor("m.zst", "t0", NULL)), "[:10]");

		OK(read_as(method, lazy, front, LT_LOAD_NO_VERIFY));
		FAILS(read_as(method, lazy, front, 0), -EBADMSG,
		      "m.zst: tensor 't0': corrupt zstd");
	}
	FAILS(lt_file_verify("m.zst", NULL, &err), -EBADMSG, "corrupt zstd data");
	FAILS(lt_file_unpack("m.zst", "back", NULL, &err), -EBADMSG, "corrupt zstd data");
}
END_TEST

START_TEST(damage_fails_the_members_of_an_archive_and_batches)
{
	const char *path = make_fixture(_i ? NPZ_DEFLATED : NPZ)->path;
	struct lt_dataset *set;
	struct lt_tensor *out;

	path = zstd_file(path, USUAL);
	flip_bit(path, size_of(path) - 1, 0);
	if (lt_file_open(&file, path, NULL, &err)) {
		FAILS(err.code, -EBADMSG, "corrupt zstd data");
	} else {
		FAILS(lt_tensor_load(&out, part(MAKE(lt_file_tensor, file, "m1"), "[:9]"), NULL,
				     &err),
		      -EBADMSG, "corrupt zstd data");
		lt_file_unref(file);
	}
	save_many(USUAL);
	flip_bit("m.zst", 5000, 0);
	FAILS(lt_dataset_new(&set, FIELD(SHARDS(keep(open_tensor("m.zst", "t0", NULL)))), 1, NULL,
			     &err),
	      -EBADMSG, "corrupt zstd data");
}
END_TEST

START_TEST(a_checksum_file_guards_one_without_its_own)
{
	struct contents want = save_many(ZST_SIZED);

	SUM("m.zst");
	OK(open_against("m.zst", NULL, &want));
	flip_bit("m.zst", size_of("m.zst") / 2 + 70000, 0);
	FAILS(open_against("m.zst", NULL, &want), -EBADMSG, "damaged");
	FAILS(lt_file_verify("m.zst", NULL, &err), -EBADMSG, "damaged");
}
END_TEST

START_TEST(a_window_over_the_limit_says_what_to_do)
{
	struct contents want = save_many(_i ? ZST_SIZED : 0);

	overwrite("m.zst", 5, &(uint8_t){ (28 - 10) << 3 }, 1);
	FAILS(open_against("m.zst", NULL, &want), -E2BIG, "zstd -d --long=31");
}
END_TEST

static uint64_t bytes_read_for(const struct lt_load_item *items, size_t count)
{
	struct lt_progress progress = { .size = sizeof(progress) };
	struct lt_load *load;

	OK(lt_load_start(&load, items, count, NULL, &err));
	OK(lt_load_wait(load, LT_FOREVER, &err));
	OK(lt_load_progress(&progress, load, &err));
	lt_load_free(load);
	return progress.bytes_read;
}

/* One pass finds the checksum, and one the tensors, in one load or in one each. */
/* Only a first load that stops short has to go on to the checksum, and come back. */
START_TEST(many_tensors_take_at_most_two_passes)
{
	unsigned int flags = (unsigned int)_i % 4;
	size_t count, step = _i < 4 ? MANY : 1;
	struct lt_load_item *items;
	uint64_t total = 0;

	save_many(flags);
	items = open_items("m.zst", &count, NULL);
	for (size_t i = 0; i < count; i += step)
		total += bytes_read_for(items + i, step);
	ck_assert_uint_gt(total, size_of("m.zst") / 2);
	ck_assert_uint_le(total, size_of("m.zst") * (flags == USUAL && step == 1 ? 2 : 1));
	free_items(items, count);
}
END_TEST

/* Backwards, from two files by turns, with a tensor of a third among them. */
START_TEST(the_order_of_a_load_costs_no_more_passes)
{
	struct contents want = save_many(USUAL);
	struct lt_load_item items[2 * MANY + 1] = { 0 };

	for (size_t i = 0; i < 2; i++) {
		OK(lt_file_open(&file, "m.zst", NULL, &err));
		for (size_t j = 0; j < MANY; j++)
			items[2 * (MANY - 1 - j) + i].source = MAKE(lt_file_tensor_at, file, j);
		lt_file_unref(file);
	}
	items[2 * MANY] = items[7];
	items[7].source = want.tensors[0];
	for (size_t i = 0; i < ARRAY_SIZE(items); i++)
		items[i].dest = MAKE(lt_tensor_new, LAYOUT(LT_U8, 100001), (struct lt_device){ 0 });
	ck_assert_uint_le(bytes_read_for(items, ARRAY_SIZE(items)), 2 * size_of("m.zst") + 100001);
	for (size_t i = 0; i < 2 * MANY; i++)
		check_equal(items[i == 7 ? 2 * MANY : i].dest, want.tensors[MANY - 1 - i / 2]);
	check_equal(items[7].dest, want.tensors[0]);
}
END_TEST

/* A block's header gets the one type that is reserved, in the middle of a tensor of two chunks. */
START_TEST(a_stream_that_breaks_off_ends_the_load)
{
	struct contents want;
	size_t size, at = 6;
	char *data;

	save("m", model_blob((size_t[]){ 1000, 4 * MiB + 200 * KiB, 0, 1000, 1000 }, 5));
	want = contents_of("m", NULL);
	data = read_file(zstd_file("m", ZST_SIZED), &size);
	for (at += 4; at < (_i ? 4 * MiB + 64 * KiB : MiB);)
		at += 3 + (number_at(data + at, 3) >> 3);
	data[at] |= 6;
	save("m.zst", (struct blob){ data, size });
	OK(lt_file_open(&file, "m.zst", NULL, &err));
	ck_assert_uint_eq(load_against(file, &want) & 0x1a, 0x1a);
	ck_assert_int_eq(err.code, -EBADMSG);
	lt_file_unref(file);
}
END_TEST

START_TEST(a_cancelled_load_ends_and_the_next_one_works)
{
	struct contents want = save_many(USUAL);
	struct lt_load_item items[MANY] = { 0 };

	OK(lt_file_open(&file, "m.zst", NULL, &err));
	for (size_t i = 0; i < MANY; i++)
		items[i].source = MAKE(lt_file_tensor_at, file, i);
	for (size_t before = 0; before < 3; before++) {
		struct lt_tensor *got;
		struct lt_load *load;
		size_t index;

		OK(lt_load_start(&load, items, MANY, NULL, &err));
		for (size_t i = 0; i < MANY; i++) {
			int ret;

			if (i == before)
				lt_load_cancel(load);
			ret = lt_load_next(load, LT_FOREVER, &index, &got, &err);
			ck_assert_msg(ret == 1 || (ret == -ECANCELED && i >= before), "%d", ret);
			if (ret == 1)
				check_equal(keep(got), want.tensors[index]);
		}
		ck_assert_int_eq(lt_load_next(load, LT_FOREVER, NULL, NULL, &err), 0);
		lt_load_free(load);
	}
	ck_assert_uint_eq(load_against(file, &want), 0);
	lt_file_unref(file);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, each_format_opens_in_any_framing, 0, 6);
	tcase_add_test(tests, shards_open_through_their_index_or_folder);
	tcase_add_test(tests, views_are_read_in_every_way);
	tcase_add_loop_test(tests, a_file_that_is_cut_anywhere_is_refused, 0, 3);
	tcase_add_test(tests, what_follows_the_frames_is_refused);
	tcase_add_loop_test(tests, damage_fails_every_tensor, 0, 4);
	tcase_add_loop_test(tests, damage_fails_the_members_of_an_archive_and_batches, 0, 2);
	tcase_add_test(tests, a_checksum_file_guards_one_without_its_own);
	tcase_add_loop_test(tests, a_window_over_the_limit_says_what_to_do, 0, 2);
	tcase_add_loop_test(tests, many_tensors_take_at_most_two_passes, 0, 8);
	tcase_add_test(tests, the_order_of_a_load_costs_no_more_passes);
	tcase_add_loop_test(tests, a_stream_that_breaks_off_ends_the_load, 0, 2);
	tcase_add_test(tests, a_cancelled_load_ends_and_the_next_one_works);
}
