// SPDX-License-Identifier: MIT
/* Checksum files: writing them, what is checked against them, and what a mismatch says. */
#include <sys/stat.h>
#include <unistd.h>

#include "../../support/fixtures.h"

#define MODEL "d/m.safetensors"

static struct lt_file *file;

static uint64_t sketch(const char *data, size_t size)
{
	uint64_t parity = 0, zeros = 0;

	for (uint64_t at = 0; at < size; at++) {
		uint64_t stripe = at / 256, word = at % 256 / 8, byte = (uint8_t)data[at];
		uint64_t by = (at % 8 * 8 + (stripe * stripe * 0x9e3779b97f4a7c15 >> 58) +
			       (word * word * 0x9e3779b97f4a7c15 >> 58)) %
			      64;

		parity ^= byte << by | byte >> (-by & 63);
		zeros += !byte && zeros < 65535;
	}
	return (parity ^ parity >> 48) << 16 >> 16 | zeros << 48;
}

static void check_sums(const char *path)
{
	size_t size, sums_size, block = 16, at = 32;
	char name[80], *data = read_file(path, &size), *sums;

	snprintf(name, sizeof(name), "%s.ltsum", path);
	sums = read_file(name, &sums_size);
	while (block < 64 * KiB && size > 64 * block)
		block *= 2;
	ck_assert_uint_eq(sums_size, 40 + (size + block - 1) / block * 16);
	check_bytes(sums, "\x89LTSUM\r\n\2\0\0\0\0\0\0\0", 16);
	ck_assert_uint_eq(number_at(sums + 16, 8), block);
	ck_assert_uint_eq(number_at(sums + 24, 8), size);
	for (size_t done = 0; done < size; done += block, at += 16) {
		size_t len = size - done < block ? size - done : block;

		if (number_at(sums + at, 8) != xxh3(data + done, len) ||
		    number_at(sums + at + 8, 8) != sketch(data + done, len))
			ck_abort_msg("%s: the entry at %zu is wrong", name, at);
	}
	ck_assert_uint_eq(number_at(sums + at, 8), xxh3(sums, at));
	free(sums);
	free(data);
}

/* By its path, and then by its folder. */
START_TEST(each_format_is_summed_and_checked)
{
	const struct fixture *s = make_fixture(_i % FIXTURE_KINDS);
	const char *path = _i < FIXTURE_KINDS ? s->path : "d";
	struct contents want = contents_of(s->path, s->raw);
	bool zip = strstr(s->path, ".npz");
	char text[96];

	ck_assert_int_eq(lt_file_verify(path, REPORTING(.raw = s->raw), &err), zip ? 0 : -ENODATA);
	ck_assert_str_eq(report_on(s->data_file)->checksums, zip ? "zip" : "");

	OK(lt_file_sum(path, REPORTING(.raw = s->raw), &err));
	ck_assert(reports.count == s->files && !reports.faults);
	for (struct report *r = reports.at; r < reports.at + reports.count; r++) {
		check_sums(r->path);
		snprintf(text, sizeof(text), "%.64s.ltsum", r->path);
		ck_assert(r->bytes_read == size_of(r->path) && r->bytes_written == size_of(text));
	}
	OK(lt_file_verify(path, REPORTING(.raw = s->raw), &err));
	ck_assert(reports.count == s->files && !reports.faults);
	ck_assert_str_eq(report_on(s->data_file)->checksums, "ltsum");
	OK(open_against(s->path, s->raw, &want));

	flip_bit(s->data_file, 10000, 3);
	FAILS(lt_file_verify(path, REPORTING(.raw = s->raw), &err), -EBADMSG, s->data_file);
	ck_assert(reports.count == s->files && reports.faults == 1);
	ck_assert_str_eq(report_on(s->data_file)->tensor, s->tensor);
	snprintf(text, sizeof(text), "%s: tensor '%s': damaged", s->data_file, s->tensor);
	FAILS(open_against(s->path, s->raw, &want), -EBADMSG, text);
}
END_TEST

START_TEST(the_last_byte_is_checked_at_any_size)
{
	static const size_t sizes[] = { 1,	     15,	  16,	    17,
					1024,	     1025,	  64 * KiB, 2 * MiB,
					2 * MiB + 1, 4 * MiB - 1, 4 * MiB,  4 * MiB + 1 };
	size_t size = sizes[_i];
	const struct lt_layout *raw = LAYOUT(LT_U8, (int64_t)size);
	struct contents want;

	save("r", (struct blob){ noise(size, 1), size });
	want = contents_of("r", raw);
	OK(lt_file_sum("r", REPORTING(.raw = raw, .flags = LT_STORE_KEEP_CACHED), &err));
	check_sums("r");
	OK(open_against("r", raw, &want));
	flip_bit("r", size - 1, 7);
	FAILS(open_against("r", raw, &want), -EBADMSG, "damaged");
}
END_TEST

START_TEST(zeros_are_counted_up_to_the_most_that_fits)
{
	save("r", (struct blob){ calloc(1, 2 * MiB + 1000), 2 * MiB + 1000 });
	overwrite("r", 70000, "12", 2);
	OK(lt_file_sum("r", REPORTING(.raw = LAYOUT(LT_U8, 2 * MiB + 1000)), &err));
	check_sums("r");
}
END_TEST

START_TEST(a_folder_is_done_to_its_end_past_a_fault)
{
	make_fixture(SAFETENSORS);
	ck_assert(!mkdir("d/sub", 0700));
	save("d/sub/a.npy", counting_npy(3, 4));
	write_file("d/config.json", "{ not JSON", 10);
	write_file("d/broken.npy", "\x93NUMPY\1\0\x76", 9);
	FAILS(lt_file_sum("d", REPORTING(), &err), -EBADMSG, "d/broken.npy");
	ck_assert(reports.count == 3 && reports.faults == 1);
	check_sums(MODEL);
	check_sums("d/sub/a.npy");
	ck_assert(access("d/config.json.ltsum", F_OK) && access("d/broken.npy.ltsum", F_OK));

	ck_assert(!mkdir("empty", 0700));
	FAILS(lt_file_sum("empty", NULL, &err), -ENOEXEC, "no tensor file");
	FAILS(lt_file_verify("absent", NULL, &err), -ENOENT, "absent");
	FAILS(lt_file_verify("d", REPORTING(.flags = LT_STORE_NO_VERIFY), &err), -EINVAL, "flag");
}
END_TEST

START_TEST(files_named_after_their_json_source_count)
{
	make_fixture(MEGATRON);
	ck_assert(!rename("d/c.idx", "d/c.jsonl_text.idx") &&
		  !rename("d/c.bin", "d/c.jsonl_text.bin"));
	save("d/train.json.npy", counting_npy(3, 4));
	write_file("d/train.jsonl", "{}\n{}\n", 6);
	OK(lt_file_sum("d", REPORTING(), &err));
	ck_assert_uint_eq(reports.count, 3);
	check_sums("d/c.jsonl_text.bin");
	check_sums("d/train.json.npy");
}
END_TEST

START_TEST(a_missing_shard_is_a_fault)
{
	const struct fixture *s = make_fixture(SHARDED);

	SUM("d");
	ck_assert(!unlink(s->data_file));
	FAILS(lt_file_verify("d", NULL, &err), -ENOENT,
	      "m-00002-of-00003.safetensors: the file is missing");
	ck_assert(!unlink("d/m-00002-of-00003.safetensors.ltsum"));
	ck_assert(!_i || (!unlink(s->path) && !unlink("d/m.safetensors.index.json.ltsum")));
	FAILS(lt_file_verify("d", NULL, &err), -ENOENT, "m-00002-of-00003.safetensors is missing");
}
END_TEST

static int stop(const struct lt_report *report, void *count)
{
	ck_assert_uint_eq(report->size, sizeof(*report));
	return ++*(int *)count;
}

START_TEST(a_report_can_stop_the_work)
{
	const struct fixture *s = make_fixture(SHARDED);
	int count = 0;
	struct lt_store_opts *opts = OPTS(lt_store_opts, .report = stop, .report_arg = &count);

	FAILS(lt_file_sum("d", opts, &err), -ECANCELED, "stopped");
	FAILS(lt_file_verify(s->path, opts, &err), -ECANCELED, "stopped");
	FAILS(lt_file_pack("d", "packed", opts, &err), -ECANCELED, "packed: not written");
	ck_assert_int_eq(count, 3);
	ck_assert(access("packed", F_OK) && access("d/m-00002-of-00003.safetensors.ltsum", F_OK));
}
END_TEST

START_TEST(a_damaged_megatron_index_is_blamed_by_every_name)
{
	make_fixture(MEGATRON);
	SUM("d");
	flip_bit("d/c.idx.ltsum", 40, 0);
	FAILS(open_against("d/c", NULL, NULL), -EBADMSG, "d/c.idx: its checksum file is damaged");
	FAILS(open_against("d/c.bin", NULL, NULL), -EBADMSG,
	      "d/c.idx: its checksum file is damaged");
}
END_TEST

/* Whichever of the two was summed. */
START_TEST(a_link_is_checked_like_its_target)
{
	struct contents want = contents_of(make_fixture(SAFETENSORS)->path, NULL);

	ck_assert(!symlink(MODEL, "link"));
	SUM(_i ? "link" : MODEL);
	OK(open_against("link", NULL, &want));
	flip_bit(MODEL, 50000, 0);
	FAILS(open_against("link", NULL, &want), -EBADMSG, "link: tensor 't1': damaged");
	FAILS(lt_file_verify("link", NULL, &err), -EBADMSG, "damaged");
	SUM("link");
	OK(lt_file_verify("link", NULL, &err));
}
END_TEST

START_TEST(every_way_to_read_is_checked)
{
	struct lt_tensor *want = save_matrix("a");

	SUM("a");
	if (_i)
		flip_bit("a", size_of("a") / 2, 0);
	hold_warm("a");
	check_views("a", NULL, want, 0, _i, NULL);
}
END_TEST

START_TEST(a_mismatch_names_its_block_and_spares_the_rest)
{
	struct contents want = contents_of(make_fixture(SAFETENSORS)->path, NULL);
	size_t start = size_of(MODEL) - 103001;
	struct lt_tensor *lazy;

	SUM(MODEL);
	flip_bit(MODEL, 51234, 0);
	OK(lt_file_open(&file, MODEL, NULL, &err));
	ck_assert_uint_eq(load_against(file, &want), 2);
	ck_assert(strstr(err.message,
			 MODEL ": tensor 't1': damaged: the 2048 bytes at offset 51200"));
	ck_assert(strstr(err.message, "'tensor-inspect sum' on it, or delete " MODEL ".ltsum"));
	lazy = MAKE(lt_file_tensor, file, "t1");
	lt_file_unref(file);
	for (size_t i = 0; i < 4; i++) {
		int64_t at = (int64_t)((size_t[]){ 51199, 51200, 53247, 53248 }[i] - start);

		ck_assert_int_eq(read_as(LOAD, MAKE(lt_tensor_narrow, lazy, 0, at, 1),
					 MAKE(lt_tensor_narrow, want.tensors[1], 0, at, 1), 0),
				 i == 1 || i == 2 ? -EBADMSG : 0);
	}

	flip_bit(MODEL, 1000, 0);
	FAILS(lt_file_open(&file, MODEL, NULL, &err), -EBADMSG, "the header, and hold tensor 't0'");
}
END_TEST

START_TEST(verify_names_every_damaged_tensor)
{
	make_fixture(SAFETENSORS);
	SUM(MODEL);
	flip_bit(MODEL, 3000, 0);
	flip_bit(MODEL, size_of(MODEL) - 1, 0);
	FAILS(lt_file_verify(MODEL, REPORTING(), &err), -EBADMSG, "damaged");
	ck_assert(reports.count == 2 && reports.faults == 2);
	ck_assert_int_eq(reports.at[0].tensor[1] + reports.at[1].tensor[1], '0' + '2');
}
END_TEST

START_TEST(a_scan_goes_on_past_damage_and_lends_none_of_it)
{
	struct contents want = contents_of(make_fixture(SAFETENSORS)->path, NULL);
	enum lt_dtype dtypes[3] = { _i & 2 ? LT_F32 : LT_U8, LT_U8, LT_U8 };
	struct lt_tensor *lazy[3];
	unsigned int ended = 0;
	struct lt_scan *scan;
	struct lt_span span;

	SUM(MODEL);
	flip_bit(MODEL, 50000, 0);
	want.tensors[0] = MAKE(lt_copy, want.tensors[0], OPTS(lt_compute_opts, .dtype = *dtypes));
	for (size_t i = 0; i < 3; i++)
		lazy[i] = keep(open_tensor(MODEL, (const char *[]){ "t0", "t1", "t2" }[i], NULL));
	OK(lt_scan_start(
		&scan, lazy, 3,
		OPTS(lt_scan_opts, .dtypes = dtypes, .flags = _i & 1 ? LT_SCAN_ORDERED : 0), &err));
	for (int ret; (ret = lt_scan_next(scan, LT_FOREVER, &span, &err));) {
		ck_assert_int_eq(ret, span.index == 1 ? -EBADMSG : 1);
		if (ret == 1)
			check_bytes(span.data,
				    (char *)data_of(want.tensors[span.index]) + span.offset,
				    span.nbytes);
		ended += (unsigned int)(ret < 0 || span.last) << 4 * span.index;
	}
	ck_assert_uint_eq(ended, 0x111);
	lt_scan_free(scan);
}
END_TEST

START_TEST(batches_are_checked)
{
	struct lt_loader *loader;
	struct lt_dataset *set;
	struct lt_batch *batch;

	save_counting(1, 1000, 100);
	SUM("s0");
	flip_bit("s0", 128 + 550 * 400, 0);
	set = open_counting(NULL);
	loader = LOADER(set, .batch_size = 100,
			.flags = (uint64_t[]){ 0, LT_LOADER_NO_MAP, LT_LOADER_IMMUTABLE }[_i]);
	for (size_t i = 0; i < 5; i++)
		ck_assert_uint_eq(check_batch(next_batch(loader)), 100);
	for (size_t i = 0; i < 2; i++)
		FAILS(lt_loader_next(loader, LT_FOREVER, &batch, &err), -EBADMSG,
		      "s0: tensor 'data': damaged: the 8192 bytes at offset 212992");
	OK(lt_loader_seek(loader, 0, 600, &err));
	ck_assert_uint_eq(check_epoch(loader), 400);
	lt_loader_free(loader);
	lt_dataset_unref(set);
}
END_TEST

START_TEST(patterns_pass_over_checksum_files)
{
	struct lt_tensor **tensors;
	size_t count;

	save_counting(3, 2, 2);
	SUM(".");
	check_sums("s2");
	OK(lt_tensors_open(&tensors, &count, (const char *[]){ "s*" }, 1, NULL, NULL, &err));
	ck_assert_uint_eq(count, 3);
	lt_tensors_free(tensors, count);
	FAILS(lt_tensors_open(&tensors, &count, (const char *[]){ "s?.*" }, 1, NULL, NULL, &err),
	      -ENOENT, "only checksum files match");
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, a_report_can_stop_the_work);
	tcase_add_test(tests, a_damaged_megatron_index_is_blamed_by_every_name);
	/* A folder does not say how a raw file is laid out. */
	tcase_add_loop_test(tests, each_format_is_summed_and_checked, 0, FIXTURE_KINDS + RAW);
	tcase_add_loop_test(tests, the_last_byte_is_checked_at_any_size, 0, 12);
	tcase_add_test(tests, zeros_are_counted_up_to_the_most_that_fits);
	tcase_add_test(tests, a_folder_is_done_to_its_end_past_a_fault);
	tcase_add_test(tests, files_named_after_their_json_source_count);
	tcase_add_loop_test(tests, a_missing_shard_is_a_fault, 0, 2);
	tcase_add_loop_test(tests, a_link_is_checked_like_its_target, 0, 2);
	tcase_add_loop_test(tests, every_way_to_read_is_checked, 0, 2);
	tcase_add_test(tests, a_mismatch_names_its_block_and_spares_the_rest);
	tcase_add_test(tests, verify_names_every_damaged_tensor);
	tcase_add_loop_test(tests, a_scan_goes_on_past_damage_and_lends_none_of_it, 0, 4);
	tcase_add_loop_test(tests, batches_are_checked, 0, 3);
	tcase_add_test(tests, patterns_pass_over_checksum_files);
}
