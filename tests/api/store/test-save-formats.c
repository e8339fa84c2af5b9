// SPDX-License-Identifier: MIT
/* The bytes that saves write, against the formats' specifications. */
#include <zlib.h>

#include "../../support/saved.h"

#define NATIVE (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? "<u4" : ">u4")

static uint64_t get(const char *at, int size)
{
	uint64_t value = 0;

	while (size--)
		value = value << 8 | (unsigned char)at[size];
	return value;
}

static void check_blob(const char *path, struct blob want)
{
	check_file(path, want.data, want.size);
	free(want.data);
}

START_TEST(an_npy_is_as_numpy_writes_it)
{
	struct lt_tensor *t = part(counting_tensor(LAYOUT(LT_U32, 2, 3), 0),
				   (const char *[]){ "[:]", "[1]", "[1, 1]", "[:0]" }[_i]);

	OK(lt_file_save("m.npy", ITEMS(AS(NULL, t)), NULL, &err));
	check_blob("m.npy",
		   npy_blob(NATIVE, false, (const char *[]){ "(2, 3)", "(3,)", "()", "(0, 3)" }[_i],
			    data_of(t), lt_tensor_nbytes(t)));
}
END_TEST

static void check_inflates(const char *packed, size_t size, struct blob want)
{
	char *got = malloc(want.size + 1);
	z_stream z = { .next_in = (Bytef *)packed,
		       .avail_in = (uInt)size,
		       .next_out = (Bytef *)got,
		       .avail_out = (uInt)want.size + 1 };

	ck_assert_int_eq(inflateInit2(&z, -15), Z_OK);
	ck_assert_int_eq(inflate(&z, Z_FINISH), Z_STREAM_END);
	ck_assert(z.total_in == size && z.total_out == want.size);
	check_bytes(got, want.data, want.size);
	inflateEnd(&z);
	free(got);
}

/* Follows a directory entry to its member, and returns the next entry. */
static const char *check_member(const char *zip, const char *entry, const char *name, int method,
				struct blob want)
{
	size_t len = strlen(name) + 4;
	const char *sizes = entry + 46 + len + 4, *local = zip + get(sizes + 16, 8);
	const char *data = local + 30 + len + get(local + 28, 2);
	uint64_t packed = get(sizes + 8, 8), crc = crc32_z(0, (Bytef *)want.data, want.size);

	check_bytes(entry, "PK\1\2", 4);
	check_bytes(local, "PK\3\4", 4);
	ck_assert(get(entry + 28, 2) == len && get(local + 26, 2) == len);
	check_bytes(entry + 46, name, len - 4);
	check_bytes(entry + 46 + len - 4, ".npy", 4);
	check_bytes(local + 30, entry + 46, len);
	ck_assert(get(entry + 10, 2) == (uint64_t)method && get(local + 8, 2) == (uint64_t)method);
	ck_assert(get(entry + 16, 4) == crc && get(sizes, 8) == want.size);
	/* For readers that have only the member's own header. */
	ck_assert(!(get(local + 6, 2) & 8) && get(local + 14, 4) == crc);
	ck_assert(get(local + 18, 4) == packed && get(local + 22, 4) == want.size);
	check_bytes(data + packed, "PK", 2);
	if (method == DEFLATED) {
		check_inflates(data, packed, want);
	} else {
		ck_assert(packed == want.size && (data - zip) % 64 == 0);
		check_bytes(data, want.data, want.size);
	}
	free(want.data);
	return entry + 46 + len + get(entry + 30, 2);
}

/* The names have every length modulo 64, and the first member is many chunks of noise. */
START_TEST(npz_members_are_aligned_or_inflate_with_zlib)
{
	char names[66][67] = { 0 }, shape[32], *zip;
	struct lt_save_item items[66];
	const char *entry, *end64;
	size_t size;

	for (size_t i = 0; i < ARRAY_SIZE(items); i++)
		items[i] = (struct lt_save_item)AS(
			memset(names[i], 'n', i + 1),
			noisy(LAYOUT(LT_U8, i ? (int64_t)(i - 1) * 7 : 3000001), i));
	OK(lt_file_save("m.npz", items, ARRAY_SIZE(items),
			OPTS(lt_save_opts, .flags = _i ? LT_SAVE_DEFLATE : 0), &err));
	zip = read_file("m.npz", &size);
	check_bytes(zip + size - 22, "PK\5\6", 4);
	check_bytes(zip + size - 42, "PK\6\7", 4);
	end64 = zip + get(zip + size - 34, 8);
	check_bytes(end64, "PK\6\6", 4);
	ck_assert_uint_eq(get(end64 + 32, 8), ARRAY_SIZE(items));
	entry = zip + get(end64 + 48, 8);
	for (size_t i = 0; i < ARRAY_SIZE(items); i++) {
		size = lt_tensor_nbytes(items[i].tensor);
		snprintf(shape, sizeof(shape), "(%zu,)", size);
		entry = check_member(zip, entry, names[i], _i ? DEFLATED : STORED,
				     npy_blob("|u1", false, shape, data_of(items[i].tensor), size));
	}
	ck_assert_ptr_eq(entry, end64);
	free(zip);
}
END_TEST

START_TEST(safetensors_data_starts_on_4096_with_wide_elements_first)
{
	struct lt_save_item items[] = {
		AS("u", noisy(LAYOUT(LT_U8, 3), 0)),  AS("h", noisy(LAYOUT(LT_BF16, 1, 3), 1)),
		AS("n", noisy(LAYOUT(LT_F4, 2), 2)),  AS("f", noisy(LAYOUT(LT_F32, 1), 3)),
		AS("c", noisy(LAYOUT(LT_C64, 1), 4)),
	};
	struct lt_pair metadata[] = { { STR("k"), STR("a\"\n") } };
	struct blob want;
	FILE *out = open_memstream(&want.data, &want.size);

	fwrite("\xf8\x0f\0\0\0\0\0", 1, 8, out);
	fprintf(out, "%-4088s",
		"{\"__metadata__\":{\"k\":\"a\\\"\\u000a\",\"format\":\"pt\"},"
		"\"c\":{\"dtype\":\"C64\",\"shape\":[1],\"data_offsets\":[0,8]},"
		"\"f\":{\"dtype\":\"F32\",\"shape\":[1],\"data_offsets\":[8,12]},"
		"\"h\":{\"dtype\":\"BF16\",\"shape\":[1,3],\"data_offsets\":[12,18]},"
		"\"u\":{\"dtype\":\"U8\",\"shape\":[3],\"data_offsets\":[18,21]},"
		"\"n\":{\"dtype\":\"F4\",\"shape\":[2],\"data_offsets\":[21,22]}}");
	for (const char *i = "43102"; *i; i++)
		fwrite(data_of(items[*i - '0'].tensor), 1, lt_tensor_nbytes(items[*i - '0'].tensor),
		       out);
	fclose(out);
	OK(lt_file_save("m.safetensors", items, ARRAY_SIZE(items),
			OPTS(lt_save_opts, .metadata = metadata, .metadata_count = 1), &err));
	check_blob("m.safetensors", want);
}
END_TEST

START_TEST(shards_fill_in_order_and_a_large_tensor_has_its_own)
{
	static const char index[] =
		"{\n  \"metadata\": {\n    \"total_size\": 401\n  },\n  \"weight_map\": {\n"
		"    \"a\": \"m-00001-of-00003.safetensors\",\n"
		"    \"b\": \"m-00001-of-00003.safetensors\",\n"
		"    \"c\": \"m-00002-of-00003.safetensors\",\n"
		"    \"d\": \"m-00002-of-00003.safetensors\",\n"
		"    \"e\": \"m-00003-of-00003.safetensors\"\n  }\n}\n";
	struct lt_tensor *t = noisy(LAYOUT(LT_U8, 300), 0);

	OK(lt_file_save(_i ? "m.safetensors.index.json" : "m.safetensors",
			ITEMS(AS("a", part(t, "[:60]")), AS("b", part(t, "[:40]")), AS("c", t),
			      AS("d", part(t, "[:0]")), AS("e", part(t, "[:1]"))),
			OPTS(lt_save_opts, .shard_bytes = 100), &err));
	check_file("m.safetensors.index.json", index, sizeof(index) - 1);
	check_stored_noise("m-00002-of-00003.safetensors", "c", 300, 0);
}
END_TEST

START_TEST(a_packed_save_unpacks_to_the_plain_one)
{
	const struct target *plain = &targets[_i], *packed = plain + ARRAY_SIZE(targets) / 2;
	struct lt_save_item items[] = { AS("x", noisy(LAYOUT(LT_F32, 70001), 0)),
					AS("y", noisy(LAYOUT(LT_U8, 3), 1)),
					AS("z", counting_tensor(LAYOUT(LT_U32, 900), 0)) };
	struct lt_save_opts *opts = OPTS(lt_save_opts, .flags = plain->flags);

	OK(lt_file_save(plain->path, items, plain->single ? 1 : 3, opts, &err));
	OK(lt_file_save(packed->path, items, plain->single ? 1 : 3, opts, &err));
	check_verified(packed->path, "ltz");
	OK(lt_file_unpack(packed->path, "unpacked", NULL, &err));
	check_same_output("unpacked", plain);
}
END_TEST

static void check_text(struct lt_str got, struct lt_str want)
{
	ck_assert_uint_eq(got.len, want.len);
	check_bytes(got.data, want.data, want.len);
}

static void check_metadata(const char *path, const struct lt_pair *want, size_t count)
{
	struct lt_meta value;
	struct lt_str key;
	struct lt_file *file;

	OK(lt_file_open(&file, path, NULL, &err));
	for (size_t i = 0; i < count; i++) {
		ck_assert(lt_file_metadata(file, i, &key, &value));
		check_text(key, want[i].key);
		check_text(value.text, want[i].value);
	}
	ck_assert(!lt_file_metadata(file, count, &key, &value));
	lt_file_unref(file);
}

START_TEST(metadata_is_kept_in_every_shard)
{
	struct lt_pair pairs[] = { { STR("format"), STR("pt") },
				   { STR(""), { NULL, 0 } },
				   { STR("\\\"\t\0é"), STR("\x7f😀\0") } };
	struct lt_tensor *t = noisy(LAYOUT(LT_U8, 3), 0);

	OK(lt_file_save(
		"m.safetensors", ITEMS(AS("x", t), AS("y", t)),
		OPTS(lt_save_opts, .metadata = pairs, .metadata_count = 3, .shard_bytes = _i),
		&err));
	check_metadata(_i ? "m-00001-of-00002.safetensors" : "m.safetensors", pairs, 3);
	if (_i)
		check_metadata("m-00002-of-00002.safetensors", pairs, 3);
}
END_TEST

START_TEST(odd_names_come_back)
{
	static const struct lt_str names[] = {
		STR(""),      STR("a/b"),  STR("../up"),  STR("dir/"),	 STR("x.npy"),
		STR("\"\\'"), STR("\n\t"), STR("é日本😀"), STR("\x7f *"), STR("nul\0in"),
	};
	const struct target *to = &targets[_i];
	size_t count = ARRAY_SIZE(names) - (to->numpy || to->shard_bytes);
	struct lt_save_item items[ARRAY_SIZE(names)];
	struct lt_file *file;

	for (size_t i = 0; i < count; i++)
		items[i] = (struct lt_save_item){ .tensor = noisy(LAYOUT(LT_U8, 9), i),
						  .name = names[i].data,
						  .name_len = names[i].len };
	OK(lt_file_save(to->path, items, count,
			OPTS(lt_save_opts, .flags = to->flags, .shard_bytes = 50 * to->shard_bytes),
			&err));
	OK(lt_file_open(&file, to->path, NULL, &err));
	ck_assert_uint_eq(lt_file_count(file), count);
	for (size_t i = 0; i < count; i++) {
		check_text(lt_file_name(file, i), names[i]);
		check_values(MAKE(lt_file_tensor_at, file, i), data_of(items[i].tensor), 9);
	}
	lt_file_unref(file);
}
END_TEST

START_TEST(a_tensor_has_its_own_name_by_default)
{
	save("source", model_blob((size_t[]){ 5, 6 }, 2));
	OK(lt_file_save("m.npz",
			ITEMS(AS(NULL, MAKE(lt_tensor_load, stored("source", "t1"), NULL)),
			      AS(NULL, part(stored("source", "t0"), "[:4]"))),
			NULL, &err));
	check_stored_noise("m.npz", "t0", 4, 0);
	check_stored_noise("m.npz", "t1", 6, 1);
}
END_TEST

/* An array of two elements of 8 bytes, whose descr is any Python. */
static struct blob described_npy(const char *descr, int version)
{
	struct blob blob;
	FILE *out = open_memstream(&blob.data, &blob.size);
	char dict[128];

	snprintf(dict, sizeof(dict), "{'descr': %s, 'fortran_order': False, 'shape': (2,), }",
		 descr);
	fprintf(out, "\x93NUMPY%c%c", version, 0);
	fwrite(version == 1 ? "\x76" : "\x74\0\0", 1, version == 1 ? 2 : 4, out);
	fprintf(out, "%-*s\n0123456789abcdef", version == 1 ? 117 : 115, dict);
	fclose(out);
	return blob;
}

START_TEST(strings_dates_and_records_keep_their_descr)
{
	const char *descr =
		(const char *[]){ "'|S8'", "'>U2'", "'<M8[ns]'",
				  "[('a', '>i4'), ('b', '<f2', (2,))]", "[('日', '<f8')]" }[_i];
	struct lt_tensor *lazy, *sources[5];

	save("source", described_npy(descr, _i == 4 ? 3 : 1));
	sources[0] = lazy = stored("source", NULL);
	sources[1] = MAKE(lt_tensor_load, lazy, NULL);
	sources[2] = MAKE(lt_tensor_map, lazy, 0);
	sources[3] = part(part(sources[1], "[None]"), "[0]");
	OK(lt_file_save("m.npz", ITEMS(AS("x", lazy)), NULL, &err));
	sources[4] = stored("m.npz", "x");
	for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
		OK(lt_file_save("m.npy", ITEMS(AS(NULL, sources[i])), NULL, &err));
		check_same_files("m.npy", "source");
	}
}
END_TEST

START_TEST(bytes_from_elsewhere_are_saved_as_void)
{
	struct lt_layout *layout = LAYOUT(LT_BYTES, 2);
	struct lt_tensor *t;

	layout->itemsize = 5;
	t = noisy(layout, 0);
	OK(lt_file_save("m.npy", ITEMS(AS(NULL, t)), NULL, &err));
	check_blob("m.npy", npy_blob("|V5", false, "(2,)", data_of(t), 10));
}
END_TEST

START_TEST(a_query_names_the_format_that_the_save_then_writes)
{
	enum {
		NPZ = LT_TARGET_NAMES | LT_TARGET_DEFLATE | LT_TARGET_CHECKSUMS,
		VERBATIM = LT_TARGET_NAMES | LT_TARGET_METADATA,
		SAFETENSORS = VERBATIM | LT_TARGET_SHARDS,
		PACKED = LT_TARGET_PACKED | LT_TARGET_CHECKSUMS,
	};
	static const struct {
		const char *path, *format;
		uint64_t target_flags, save_flags;
	} cases[] = {
		{ "m.npy", "npy", 0, 0 },
		{ "m.NPZ", "npz", NPZ, 0 },
		{ "m.npy.LTZ", "npy", PACKED, 0 },
		{ "m.safetensors", "safetensors", SAFETENSORS, 0 },
		{ "m.ltz", "safetensors", SAFETENSORS | PACKED, 0 },
		{ "m.npz", "safetensors", VERBATIM, LT_SAVE_VERBATIM },
	};
	const struct lt_save_opts *opts = OPTS(lt_save_opts, .flags = cases[_i].save_flags);
	struct lt_save_info info = { .size = sizeof(info) };
	struct lt_file *file;

	OK(lt_save_query(&info, cases[_i].path, NULL, 0, opts, &err));
	ck_assert_str_eq(info.format, cases[_i].format);
	ck_assert_uint_eq(info.flags, cases[_i].target_flags);
	ck_assert(!info.shards && !info.bytes);
	check_folder("");

	OK(lt_file_save(cases[_i].path, ITEMS(AS("x", noisy(LAYOUT(LT_U8, 9), 0))), opts, &err));
	OK(lt_file_open(&file, cases[_i].path, NULL, &err));
	ck_assert_str_eq(lt_file_format(file), info.format);
	lt_file_unref(file);
}
END_TEST

START_TEST(a_query_counts_shards_after_casts_and_refuses_what_the_save_would)
{
	struct lt_tensor *t = noisy(LAYOUT(LT_F32, 100), 0);
	struct lt_save_item items[] = { AS("a", t), AS("b", t), AS("c", t) };
	struct lt_save_info info = { .size = sizeof(info) };

	OK(lt_save_query(&info, "m.safetensors", items, 3,
			 OPTS(lt_save_opts, .shard_bytes = 400, .dtype = LT_BF16), &err));
	ck_assert_uint_eq(info.shards, 2);
	ck_assert_uint_eq(info.bytes, 600);
	OK(lt_save_query(&info, "no/such/folder.npz", items, 3, NULL, &err));
	ck_assert_uint_eq(info.shards, 1);
	ck_assert_uint_eq(info.bytes, 1200);

	FAILS(lt_save_query(&info, "m.pt", NULL, 0, NULL, &err), -EINVAL,
	      "m.pt: not written: the name must end in");
	FAILS(lt_save_query(&info, "m.npy", items, 3, NULL, &err), -ENOTSUP,
	      "there are 3; pick one, or");
	FAILS(lt_save_query(&info, "m.npz", ITEMS(AS("a", t), AS("a", t)), NULL, &err), -EINVAL,
	      "two tensors are named 'a'");
	check_folder("");
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_query_names_the_format_that_the_save_then_writes, 0, 6);
	tcase_add_test(tests, a_query_counts_shards_after_casts_and_refuses_what_the_save_would);
	tcase_add_loop_test(tests, an_npy_is_as_numpy_writes_it, 0, 4);
	tcase_add_loop_test(tests, npz_members_are_aligned_or_inflate_with_zlib, 0, 2);
	tcase_add_test(tests, safetensors_data_starts_on_4096_with_wide_elements_first);
	tcase_add_loop_test(tests, shards_fill_in_order_and_a_large_tensor_has_its_own, 0, 2);
	tcase_add_loop_test(tests, a_packed_save_unpacks_to_the_plain_one, 0, 4);
	tcase_add_loop_test(tests, metadata_is_kept_in_every_shard, 0, 2);
	tcase_add_loop_test(tests, odd_names_come_back, 1, 5);
	tcase_add_test(tests, a_tensor_has_its_own_name_by_default);
	tcase_add_loop_test(tests, strings_dates_and_records_keep_their_descr, 0, 5);
	tcase_add_test(tests, bytes_from_elsewhere_are_saved_as_void);
}
