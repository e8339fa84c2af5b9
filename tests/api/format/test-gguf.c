// SPDX-License-Identifier: MIT
/* GGUF's typed metadata; and quantised tensors in maps, scans and saves. */
#include "../../support/fixtures.h"

enum { U8 = 0, I16 = 3, F32 = 6, BOOL = 7, STRING = 8, ARRAY = 9, U64 = 10, GGML_Q8_0 = 8 };
enum { WIDTH = 1024, BLOCK = 32, BLOCK_BYTES = 34, ROW_BYTES = WIDTH / BLOCK * BLOCK_BYTES };
/* Enough for more than one chunk. */
enum { MANY_ROWS = 4000 };

static FILE *out;
static bool big_endian;

static void put(uint64_t number, size_t size)
{
	for (size_t i = 0; i < size; i++)
		putc_unlocked((uint8_t)(number >> 8 * (big_endian ? size - 1 - i : i)), out);
}

static void put_text(const char *text)
{
	put(strlen(text), 8);
	fputs(text, out);
}

static void put_key(const char *key, int type)
{
	put_text(key);
	put(type, 4);
}

static void put_array(int type, size_t count)
{
	put(type, 4);
	put(count, 8);
}

static void put_header(size_t tensors, size_t pairs)
{
	out = fopen("m.gguf", "we");
	fputs("GGUF", out);
	put(3, 4);
	put(tensors, 8);
	put(pairs, 8);
}

static struct lt_file *open_metadata(void)
{
	struct lt_file *file;

	put_header(0, 6);
	put_key("most", U64);
	put(UINT64_MAX, 8);
	put_key("tenth", F32);
	put(0x3dcccccd, 4);
	put_key("truth", BOOL);
	put(2, 1);
	put_key("text", STRING);
	put_text("a\xff\"");
	put_key("numbers", ARRAY);
	put_array(I16, 2);
	put(-300, 2);
	put(7, 2);
	put_key("nested", ARRAY);
	put_array(ARRAY, 2);
	put_array(STRING, 1);
	put_text("deep");
	put_array(U8, 0);
	ck_assert(!fclose(out));
	OK(lt_file_open(&file, "m.gguf", NULL, &err));
	return file;
}

static struct lt_meta found(const struct lt_file *file, const char *key, enum lt_meta_type type,
			    enum lt_dtype dtype)
{
	struct lt_meta value;

	OK(lt_file_metadata_find(&value, file, key, &err));
	ck_assert_msg(value.type == type && value.dtype == dtype, "%s has another type", key);
	return value;
}

START_TEST(metadata_keeps_its_types)
{
	struct lt_file *file;
	struct lt_meta v, item;
	struct lt_str key;

	big_endian = _i;
	file = open_metadata();
	ck_assert_str_eq(lt_file_format(file), "gguf");
	ck_assert((uint64_t)found(file, "most", LT_META_INTEGER, LT_U64).integer == UINT64_MAX);
	ck_assert(found(file, "tenth", LT_META_REAL, LT_F32).real == 0.1F);
	ck_assert_int_eq(found(file, "truth", LT_META_BOOL, LT_BOOL).integer, 1);
	v = found(file, "text", LT_META_TEXT, LT_DTYPE_NONE);
	ck_assert(v.text.len == 3 && !strcmp(v.text.data, "a\xff\""));
	ck_assert(!lt_meta_item(&v, 0, &item));

	v = found(file, "numbers", LT_META_ARRAY, LT_I16);
	ck_assert(v.array.count == 2 && ((const int16_t *)v.array.items)[1] == 7);
	ck_assert(lt_meta_item(&v, 0, &item) && !lt_meta_item(&v, 2, &item));
	ck_assert(item.type == LT_META_INTEGER && item.dtype == LT_I16 && item.integer == -300);

	v = found(file, "nested", LT_META_ARRAY, LT_DTYPE_NONE);
	ck_assert(lt_meta_item(&v, 1, &item) && item.dtype == LT_U8 && !item.array.count);
	ck_assert(lt_meta_item(&v, 0, &v) && lt_meta_item(&v, 0, &v));
	ck_assert_str_eq(v.text.data, "deep");

	ck_assert(lt_file_metadata(file, 5, &key, &v) && !lt_file_metadata(file, 6, &key, &v));
	ck_assert_str_eq(key.data, "nested");
	FAILS(lt_file_metadata_find(&v, file, "mos", &err), -ENOENT, "m.gguf: no metadata has");
	lt_file_unref(file);
}
END_TEST

static void check_json(const struct lt_meta *value, const char *want)
{
	size_t length = strlen(want);
	char got[64], cut[64];

	ck_assert_uint_eq(lt_meta_json(NULL, 0, value), length);
	for (size_t size = 0; size < length + 3; size++) {
		memset(got, '#', sizeof(got));
		memset(cut, '#', sizeof(cut));
		snprintf(cut, size, "%s", want);
		ck_assert_msg(lt_meta_json(got, size, value) == length &&
				      !memcmp(got, cut, sizeof(got)),
			      "%.64s is not %.64s", got, cut);
	}
}

START_TEST(json_is_cut_as_by_snprintf)
{
	static const char *const want[] = {
		"18446744073709551615", "0.1",	     "true",
		"\"a\\ufffd\\\"\"",	"[-300, 7]", "[[\"deep\"], []]",
	};
	struct lt_file *file = open_metadata();
	struct lt_meta value;
	struct lt_str key;

	for (size_t i = 0; i < ARRAY_SIZE(want); i++) {
		ck_assert(lt_file_metadata(file, i, &key, &value));
		check_json(&value, want[i]);
	}
	check_json(&(struct lt_meta){ .type = LT_META_NULL }, "null");
	check_json(&(struct lt_meta){ LT_META_REAL, LT_F64, .real = 0.1F }, "0.10000000149011612");
	lt_file_unref(file);
}
END_TEST

START_TEST(dtypes_tell_their_blocks_and_casts)
{
	size_t quantised = 0, dequantising = 0;

	for (enum lt_dtype dtype = LT_Q4_0; lt_dtype_name(dtype); dtype++, quantised++) {
		uint32_t block = lt_dtype_block(dtype);

		ck_assert(lt_dtype_kind(dtype) == LT_KIND_QUANTISED && block >= 32);
		ck_assert(lt_dtype_parse(lt_dtype_name(dtype)) == dtype);
		ck_assert(lt_dtype_nbytes(dtype, block) && !lt_dtype_nbytes(dtype, block + 16));
		ck_assert(lt_dtype_casts(dtype, dtype) && !lt_dtype_casts(LT_F32, dtype));
		ck_assert(!lt_dtype_casts(dtype, LT_C64) && !lt_dtype_casts(dtype, LT_BYTES));
		ck_assert(lt_dtype_casts(dtype, LT_I8) == lt_dtype_casts(dtype, LT_F32));
		dequantising += lt_dtype_casts(dtype, LT_F32);
	}
	ck_assert(quantised == 27 && dequantising == 23 && !lt_dtype_casts(LT_Q4_0, LT_Q8_0));
	ck_assert(lt_dtype_block(LT_Q6_K) == 256 && lt_dtype_nbytes(LT_Q6_K, 512) == 420);
	ck_assert(lt_dtype_block(LT_F4) == 2 && lt_dtype_block(LT_F6_E2M3) == 4);
	ck_assert(lt_dtype_block(LT_F32) == 1 && lt_dtype_block(LT_BYTES) == 1);
	for (int none = 0; none <= 1000; none += 1000)
		ck_assert(!lt_dtype_block(none) && !lt_dtype_casts(none, none) &&
			  !lt_dtype_casts(LT_F32, none) && !lt_dtype_casts(none, LT_F32));
}
END_TEST

/* A Q8_0 tensor in a file, with its little-endian blocks and its values in memory. */
struct sample {
	struct lt_tensor *lazy, *blocks, *values;
};

static struct sample write_sample(int64_t rows)
{
	struct sample s = { .blocks = MAKE(lt_tensor_new, LAYOUT(LT_Q8_0, rows, WIDTH),
					   (struct lt_device){ 0 }),
			    .values = MAKE(lt_tensor_new, LAYOUT(LT_F32, rows, WIDTH),
					   (struct lt_device){ 0 }) };
	char *block = data_of(s.blocks), *codes = noise(rows * WIDTH, 1);
	float *values = data_of(s.values);

	put_header(1, 0);
	put_text("w");
	put(2, 4);
	put(WIDTH, 8);
	put(rows, 8);
	put(GGML_Q8_0, 4);
	put(0, 8);
	while (ftell(out) % 32)
		put(0, 1);
	for (int64_t at = 0; at < rows * WIDTH; at += BLOCK, block += BLOCK_BYTES) {
		/* An F16 whose exponent is that of 1 goes up in steps of 1/1024. */
		uint16_t steps = at / BLOCK % 1021, scale = 0x3c00 + steps;

		put(scale, 2);
		fwrite_unlocked(codes + at, 1, BLOCK, out);
		memcpy(mempcpy(block, &scale, 2), codes + at, BLOCK);
		for (int64_t i = at; i < at + BLOCK; i++)
			values[i] = (float)((1024 + steps) * (int8_t)codes[i]) / 1024;
	}
	ck_assert(!fclose(out));
	free(codes);
	s.lazy = keep(open_tensor("m.gguf", "w", NULL));
	return s;
}

static void check_scan(struct lt_tensor *lazy, struct lt_tensor *want)
{
	enum lt_dtype dtype = lt_tensor_dtype(want);
	uint64_t unit = lt_dtype_nbytes(dtype, lt_dtype_block(dtype)), total = 0;
	const char *bytes = data_of(MAKE(lt_contiguous, want, NULL));
	struct lt_scan *scan;
	struct lt_span span;
	int ret;

	OK(lt_scan_start(&scan, &lazy, 1, OPTS(lt_scan_opts, .dtypes = &dtype), &err));
	for (; (ret = lt_scan_next(scan, LT_FOREVER, &span, &err)) > 0; total += span.nbytes) {
		ck_assert(span.offset % unit == 0 && span.nbytes % unit == 0);
		check_bytes(span.data, bytes + span.offset, span.nbytes);
	}
	ck_assert_msg(!ret && total == lt_tensor_nbytes(want), "%s", err.message);
	lt_scan_free(scan);
}

START_TEST(scans_give_whole_blocks_or_values)
{
	static const char *const views[] = { "...", ":, 32:", "5::97, 64:128" };
	struct sample s;

	big_endian = _i;
	s = write_sample(MANY_ROWS);
	for (size_t i = 0; i < ARRAY_SIZE(views); i++) {
		make_cold("m.gguf");
		check_scan(part(s.lazy, views[i]), part(s.blocks, views[i]));
		hold_warm("m.gguf");
		check_scan(part(s.lazy, views[i]), part(s.blocks, views[i]));
		check_scan(part(s.lazy, views[i]), part(s.values, views[i]));
		release_warm();
	}
}
END_TEST

START_TEST(a_map_has_the_blocks_as_stored)
{
	struct sample s = write_sample(9);
	struct lt_tensor *rows = MAKE(lt_tensor_map, part(s.lazy, "2:7"), 0), *t;
	struct lt_tensor *bytes = MAKE(lt_tensor_reinterpret, rows, LT_U8);

	ck_assert(!lt_tensor_itemsize(rows) && lt_tensor_strides(rows)[0] == WIDTH);
	ck_assert_int_eq(lt_tensor_shape(bytes)[1], ROW_BYTES);
	check_equal(rows, part(s.blocks, "2:7"));
	check_equal(MAKE(lt_copy, MAKE(lt_tensor_reinterpret, bytes, LT_Q8_0),
			 OPTS(lt_compute_opts, .dtype = LT_F32)),
		    part(s.values, "2:7"));
	FAILS(lt_tensor_reinterpret(&t, part(bytes, ":, :17"), LT_Q8_0, &err), -EINVAL, "blocks");
	ck_assert(lt_tensor_overlaps(part(rows, ":, :64"), part(rows, "1, 32:")));
	ck_assert(!lt_tensor_overlaps(part(rows, ":, :64"), part(rows, ":, 64:")));
}
END_TEST

START_TEST(foreign_blocks_must_be_loaded)
{
	struct lt_tensor *t;
	struct sample s;

	big_endian = __BYTE_ORDER == __LITTLE_ENDIAN;
	s = write_sample(2);
	FAILS(lt_tensor_map(&t, s.lazy, 0, &err), -ENOTSUP, "foreign byte order; load it");
	FAILS(lt_tensor_reinterpret(&t, s.lazy, LT_U8, &err), -EINVAL, "load it first");
	check_equal(MAKE(lt_tensor_load, s.lazy, NULL), s.blocks);
}
END_TEST

START_TEST(a_load_takes_a_floating_dest_as_its_cast)
{
	struct sample s = write_sample(3);
	struct lt_load_item items[] = {
		{ .source = s.lazy },
		{ .source = s.lazy, .dtype = LT_Q8_0 },
		{ .source = s.lazy,
		  .dest = MAKE(lt_tensor_new, LAYOUT(LT_F32, 3, WIDTH), (struct lt_device){ 0 }) },
	};
	struct lt_tensor *t;
	struct lt_load *load;
	size_t index;

	OK(lt_load_start(&load, items, 3, OPTS(lt_load_opts, .dtype = LT_F32), &err));
	for (size_t i = 0; i < 3; i++) {
		ck_assert_int_eq(lt_load_next(load, LT_FOREVER, &index, &t, &err), 1);
		check_equal(keep(t), index == 1 ? s.blocks : s.values);
	}
	lt_load_free(load);
	items[2].dest = MAKE(lt_tensor_new, LAYOUT(LT_I32, 3, WIDTH), (struct lt_device){ 0 });
	FAILS(lt_load_start(&load, items, 3, NULL, &err), -EINVAL, "dtype asks for a cast");
}
END_TEST

START_TEST(saves_and_appends_dequantise)
{
	struct sample s = write_sample(6);
	struct lt_save_item item = { .tensor = _i ? s.blocks : s.lazy, .name = "w" };
	struct lt_appender *appender;

	FAILS(lt_file_save("a.safetensors", &item, 1, NULL, &err), -ENOTSUP, "has no Q8_0");
	FAILS(lt_file_save("a.npy", &item, 1, NULL, &err), -ENOTSUP, "has no Q8_0");
	OK(lt_file_save("a.npy", &item, 1, OPTS(lt_save_opts, .dtype = LT_F32), &err));
	check_equal(contents_of("a.npy", NULL).tensors[0], s.values);

	OK(lt_appender_open(&appender, "a.npy", NULL, NULL, &err));
	OK(lt_appender_write(appender, item.tensor, &err));
	OK(lt_appender_commit(appender, &err));
	lt_appender_free(appender);
	check_equal(part(contents_of("a.npy", NULL).tensors[0], "6:"), s.values);

	item.tensor = s.values;
	FAILS(lt_file_save("b.safetensors", &item, 1, OPTS(lt_save_opts, .dtype = LT_Q8_0), &err),
	      -ENOTSUP, "quantising is not supported");
}
END_TEST

START_TEST(layouts_are_rows_of_whole_blocks)
{
	struct lt_device host = { 0 };
	struct lt_tensor *t;

	FAILS(lt_tensor_new(&t, LAYOUT(LT_Q4_K, 2, 128), host, &err), -EINVAL, "blocks of 256");
	FAILS(lt_tensor_new(&t, OPTS(lt_layout, .dtype = LT_Q4_K), host, &err), -EINVAL, "blocks");
	FAILS(lt_full(&t, LAYOUT(LT_Q4_K, 256), host, lt_arg_real(0), NULL, &err), -ENOTSUP,
	      "real numbers");
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, metadata_keeps_its_types, 0, 2);
	tcase_add_test(tests, json_is_cut_as_by_snprintf);
	tcase_add_test(tests, dtypes_tell_their_blocks_and_casts);
	tcase_add_loop_test(tests, scans_give_whole_blocks_or_values, 0, 2);
	tcase_add_test(tests, a_map_has_the_blocks_as_stored);
	tcase_add_test(tests, foreign_blocks_must_be_loaded);
	tcase_add_test(tests, a_load_takes_a_floating_dest_as_its_cast);
	tcase_add_loop_test(tests, saves_and_appends_dequantise, 0, 2);
	tcase_add_test(tests, layouts_are_rows_of_whole_blocks);
}
