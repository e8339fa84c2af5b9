// SPDX-License-Identifier: MIT
/* What datasets and loaders refuse, and how they say so. */
#include "../../support/samples.h"

#define REFUSED(code, text, ...) \
	FAILS(lt_dataset_new(&set, FIELD(__VA_ARGS__), 1, NULL, &err), code, text)
#define NO_LOADER(code, text, ...) \
	FAILS(lt_loader_new(&loader, set, OPTS(lt_loader_opts, __VA_ARGS__), &err), code, text)
#define VECTOR(path, ...) \
	vector(path, (int64_t[]){ __VA_ARGS__ }, ARRAY_SIZE(((int64_t[]){ __VA_ARGS__ })))

static struct lt_dataset *set;
static struct lt_loader *loader;
static const char zeros[256];

static struct lt_tensor *vector(const char *path, const int64_t *values, size_t count)
{
	char shape[32];

	snprintf(shape, sizeof(shape), "(%zu,)", count);
	return npy(path, "<i8", shape, values, count * sizeof(*values));
}

static struct lt_tensor *matrix(void)
{
	return npy("a", "|u1", "(6, 3)", zeros, 18);
}

START_TEST(shards_that_disagree_are_named)
{
	struct lt_tensor *a = matrix(), *empty = npy("e", "<f8", "(0,)", "", 0);

	REFUSED(-EINVAL,
		"field 'x': the shards disagree: b: tensor 'data' is U8 [2, 4], but a: tensor 'data' is U8 [6, 3]",
		SHARDS(empty, a, a, npy("b", "|u1", "(2, 4)", zeros, 8)));
	REFUSED(-EINVAL, "c: tensor 'data' is I8 [6, 3], but a:",
		SHARDS(a, npy("c", "|i1", "(6, 3)", zeros, 18)));
	REFUSED(-EINVAL, "d: tensor 'data' is U8 [18]",
		SHARDS(a, npy("d", "|u1", "(18,)", zeros, 18)));
	REFUSED(-EINVAL, "elements of another size",
		SHARDS(npy("f", "|S3", "(2,)", zeros, 6), npy("g", "|S4", "(2,)", zeros, 8)));
	REFUSED(-EINVAL, "h: tensor 'data' is a scalar", SHARDS(npy("h", "|u1", "()", zeros, 1)));
	REFUSED(-EINVAL, "shard 1 is NULL", SHARDS(a, NULL));
	a = MAKE(lt_tensor_expand, part(a, "[0, 0]"), (int64_t[]){ INT64_MAX }, 1);
	REFUSED(-EINVAL, "too many rows", SHARDS(a, a, a));
}
END_TEST

START_TEST(fields_must_have_as_many_samples)
{
	struct lt_tensor *a = matrix(), *six = VECTOR("six", 0, 1, 2, 3, 4, 5);
	struct lt_field fields[] = { *FIELD(SHARDS(a, a)), *FIELD(SHARDS(six, VECTOR("one", 7))) };
	struct lt_batch *batch;

	FAILS(lt_dataset_new(&set, fields, 2, NULL, &err), -EINVAL, "two fields are named 'x'");
	fields[1].name = NULL;
	FAILS(lt_dataset_new(&set, fields, 2, NULL, &err), -EINVAL, "field 1 has no name");
	fields[1].name = "y";
	FAILS(lt_dataset_new(&set, fields, 2, NULL, &err), -EINVAL,
	      "field 'x' has 12 samples, and field 'y' has 7: a: tensor 'data' has 6, but one: tensor 'data' has 1");
	fields[0].count = 1;
	FAILS(lt_dataset_new(&set, fields, 2, NULL, &err), -EINVAL,
	      "1 and 2 shards, starting with a: tensor 'data' and six:");
	FAILS(lt_dataset_new(&set, fields, 0, NULL, &err), -EINVAL, "needs a field");

	/* As many shards, cut at other places, could be pairs that were mixed up. */
	fields[0] = *FIELD(SHARDS(VECTOR("b", 10, 11), VECTOR("c", 12, 13, 14, 15, 17)));
	FAILS(lt_dataset_new(&set, fields, 2, NULL, &err), -EINVAL,
	      "b: tensor 'data' has 2, but six: tensor 'data' has 6; if that is meant");
	fields[1].flags = LT_FIELD_UNPAIRED;
	OK(lt_dataset_new(&set, fields, 2, NULL, &err));
	loader = LOADER(set, .batch_size = 7, .order = LT_ORDER_SHUFFLE);
	batch = next_batch(loader);
	for (size_t k = 0; k < 7; k++)
		ck_assert_int_eq(((int64_t *)data_of(lt_batch_tensor(batch, "x")))[k],
				 ((int64_t *)data_of(lt_batch_tensor(batch, "y")))[k] + 10);
	ck_assert(!lt_batch_tensor(batch, "z") && !lt_batch_lengths(batch, "y"));
	lt_batch_free(batch);
	lt_loader_free(loader);
	lt_dataset_unref(set);
}
END_TEST

START_TEST(options_of_a_field_must_go_together)
{
	struct lt_tensor *a = matrix(), *const *offsets = LIST(VECTOR("o", 0, 6));
	struct lt_field unsized = { .name = "x", SHARDS(a) };

	FAILS(lt_dataset_new(&set, &unsized, 1, NULL, &err), -EINVAL, "size field is 0");
	REFUSED(-EINVAL, "field 'x': it has no shards", .count = 1);
	REFUSED(-EINVAL, "reserved", SHARDS(a), .reserved = 1);
	REFUSED(-EINVAL, "flags 0x4", SHARDS(a), .flags = 4);
	REFUSED(-EINVAL, "a stride needs a window", SHARDS(a), .stride = 1);
	REFUSED(-EINVAL, "the 6 rows of its shards, such as a:", SHARDS(a), .window = 7);
	REFUSED(-EINVAL, "windows are full", SHARDS(a), .window = 1, .offsets = offsets,
		.max_length = 1);
	REFUSED(-EINVAL, "need offsets", SHARDS(a), .max_length = 1);
	REFUSED(-EINVAL, "need offsets", SHARDS(a), .pad = lt_arg_integer(0));
	REFUSED(-EINVAL, "need offsets", SHARDS(a), .flags = LT_FIELD_PACKED);
	REFUSED(-EINVAL, "are not padded", SHARDS(a), .offsets = offsets, .pad_multiple = 2,
		.flags = LT_FIELD_PACKED);
	REFUSED(-EINVAL, "must be a number", SHARDS(a), .offsets = offsets,
		.pad = lt_arg_tensor(a));
	REFUSED(-EINVAL, "below 2^31", SHARDS(a), .offsets = offsets, .pad_multiple = 1U << 31);
	REFUSED(-ERANGE, "field 'x': its pad", SHARDS(a), .offsets = offsets,
		.pad = lt_arg_integer(-100));
}
END_TEST

START_TEST(conversions_must_be_possible)
{
	struct lt_tensor *a = matrix(), *c = npy("c", "<c8", "(2,)", zeros, 16);
	struct lt_tensor *scale = MAKE(lt_tensor_load, a, NULL);

	REFUSED(-EINVAL, "no dtype number 99", SHARDS(a), .dtype = 99);
	REFUSED(-ENOTSUP, "c: tensor 'data': C64 [2] cannot be cast", SHARDS(c), .dtype = LT_F32);
	REFUSED(-EINVAL, "needs real numbers", SHARDS(c), .scale = lt_arg_real(2));
	REFUSED(-EINVAL, "to deliver, not U8", SHARDS(a), .shift = lt_arg_real(2));
	REFUSED(-EINVAL, "a row of a: tensor 'data' is not a whole", SHARDS(a), .dtype = LT_F4);
	REFUSED(-EINVAL, "U8 [6, 3] does not broadcast to rows of [3]", SHARDS(a), .dtype = LT_F32,
		.scale = lt_arg_tensor(scale));
	REFUSED(-EINVAL, "U8 [2] does not broadcast", SHARDS(a), .dtype = LT_F32,
		.shift = lt_arg_tensor(part(scale, "[0, :2]")));
	REFUSED(-ENODATA, "is lazy", SHARDS(a), .dtype = LT_F32,
		.scale = lt_arg_tensor(part(a, "[0]")));
}
END_TEST

START_TEST(offsets_must_fit_their_shard)
{
	struct lt_tensor *a = matrix();
	struct lt_batch *batch;

	REFUSED(-EBADMSG, "b: tensor 'data' runs from 1 to 6", SHARDS(a),
		.offsets = LIST(VECTOR("b", 1, 6)));
	REFUSED(-EBADMSG,
		"d: tensor 'data' runs from 0 to 5, but offsets must run from 0 to the 6 rows of a:",
		SHARDS(a, a), .offsets = LIST(VECTOR("c", 0, 6), VECTOR("d", 0, 5)));
	REFUSED(-EINVAL, "e: tensor 'data' is F32 [2], but offsets are", SHARDS(a),
		.offsets = LIST(npy("e", "<f4", "(2,)", (float[]){ 0, 6 }, 8)));
	REFUSED(-EINVAL, "f: tensor 'data' is I64 [0]", SHARDS(a),
		.offsets = LIST(vector("f", (int64_t[]){ 0 }, 0)));
	REFUSED(-EINVAL, "a: tensor 'data' is U8 [6, 3], but offsets", SHARDS(a),
		.offsets = LIST(a));
	REFUSED(-EINVAL, "shard 0 is NULL", SHARDS(a), .offsets = LIST(NULL));

	/* Those between the ends are checked as they are used. */
	set = dataset_of(FIELD(SHARDS(a), .offsets = LIST(VECTOR("g", 0, 4, 2, 7, -1, 6))));
	loader = LOADER(set, .batch_size = 1);
	lt_batch_free(next_batch(loader));
	for (uint64_t i = 1; i < 5; i++) {
		char text[64];

		snprintf(text, sizeof(text), "g: tensor 'data': corrupt offsets: sample %d ",
			 (int)i);
		OK(lt_loader_seek(loader, 0, i, &err));
		FAILS(lt_loader_next(loader, LT_FOREVER, &batch, &err), -EBADMSG, text);
	}
	lt_loader_free(loader);
	lt_dataset_unref(set);
}
END_TEST

START_TEST(copies_stay_within_their_limit)
{
	struct blob member = counting_npy(100, 1);
	struct lt_field fields[2];
	struct lt_tensor *packed, *turned;

	save("z", zip_blob(&member, 1, DEFLATED));
	save("f", counting_npy(100, 50));
	packed = keep(open_tensor("z", "m0", NULL));
	turned = keep(open_tensor("f", "data", NULL));
	fields[0] = *FIELD(.shards = &packed, .count = 1);
	fields[1] = *OPTS(lt_field, .name = "y", .shards = &turned, .count = 1);
	FAILS(lt_dataset_new(&set, fields, 2, OPTS(lt_dataset_opts, .copy_bytes = 399), &err),
	      -E2BIG, "z: tensor 'm0' must be held in memory, since it is compressed");
	FAILS(lt_dataset_new(&set, fields, 2, OPTS(lt_dataset_opts, .copy_bytes = 20399), &err),
	      -E2BIG, "f: tensor 'data' must be held in memory, since each row is scattered");
	OK(lt_dataset_new(&set, fields, 2, OPTS(lt_dataset_opts, .copy_bytes = 20400), &err));
	lt_dataset_unref(set);
	write_file("z", "", 0);
	REFUSED(-ESTALE, "z: tensor 'm0'", SHARDS(packed));
}
END_TEST

START_TEST(options_of_a_loader_must_go_together)
{
	struct lt_tensor *a = matrix();

	set = dataset_of(FIELD(SHARDS(a)));
	FAILS(lt_loader_new(&loader, set, NULL, &err), -EINVAL, "batch_size must be");
	NO_LOADER(-EINVAL, "batch_size must be", .batch_size = 1U << 31);
	NO_LOADER(-EINVAL, "no order number 9", .batch_size = 1, .order = 9);
	NO_LOADER(-EINVAL, "no tail number 3", .batch_size = 1, .tail = 3);
	NO_LOADER(-EINVAL, "no rank 1 in a world of 1", .batch_size = 1, .rank = 1);
	NO_LOADER(-EINVAL, "no rank 2 in a world of 2", .batch_size = 1, .rank = 2, .world = 2);
	NO_LOADER(-EINVAL, "depth can be at most", .batch_size = 1, .depth = 65537);
	NO_LOADER(-EINVAL, "need LT_ORDER_BLOCKS", .batch_size = 1, .block_size = 4);
	NO_LOADER(-EINVAL, "need LT_ORDER_BLOCKS", .batch_size = 1, .blocks_mixed = 4);
	NO_LOADER(-EINVAL, "a stream needs", .batch_size = 1, .stream = &set);
	NO_LOADER(-EINVAL, "flags 0x4", .batch_size = 1, .flags = 4);
	NO_LOADER(-EINVAL, "device", .batch_size = 1, .device.type = 99);
	NO_LOADER(-EINVAL, "6 samples, and a step takes 8", .batch_size = 4, .world = 2,
		  .tail = LT_TAIL_DROP);
	NO_LOADER(-ERANGE, "i: tensor 'data': index 6, at 1,", .batch_size = 1,
		  .indices = VECTOR("i", 0, 6));
	NO_LOADER(-ERANGE, "index -1, at 0,", .batch_size = 1, .indices = VECTOR("j", -1));
	NO_LOADER(-EINVAL, "a vector of integers", .batch_size = 1, .indices = a);
	NO_LOADER(-EINVAL, "a vector of integers", .batch_size = 1,
		  .indices = npy("f", "<f4", "(1,)", zeros, 4));
	NO_LOADER(-EINVAL, "there are 0 samples", .batch_size = 1, .indices = part(a, "[:0, 0]"));
	lt_dataset_unref(set);

	set = dataset_of(FIELD(SHARDS(part(a, "[:0]"))));
	NO_LOADER(-EINVAL, "there are 0 samples", .batch_size = 1, .order = LT_ORDER_BLOCKS);
	lt_dataset_unref(set);
}
END_TEST

START_TEST(a_loader_that_may_touch_no_mapping_refuses_a_mapped_shard)
{
	struct lt_tensor *a = matrix(), *offsets = VECTOR("o", 0, 6);

	set = dataset_of(FIELD(SHARDS(_i ? a : MAKE(lt_tensor_map, a, 0)),
			       .offsets = LIST(_i ? MAKE(lt_tensor_map, offsets, 0) : offsets)));
	NO_LOADER(-EINVAL, _i ? "o: tensor 'data' is mapped" : "a: tensor 'data' is mapped",
		  .batch_size = 1, .flags = LT_LOADER_NO_MAP);
	lt_dataset_unref(set);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, shards_that_disagree_are_named);
	tcase_add_test(tests, fields_must_have_as_many_samples);
	tcase_add_test(tests, options_of_a_field_must_go_together);
	tcase_add_test(tests, conversions_must_be_possible);
	tcase_add_test(tests, offsets_must_fit_their_shard);
	tcase_add_test(tests, copies_stay_within_their_limit);
	tcase_add_test(tests, options_of_a_loader_must_go_together);
	tcase_add_loop_test(tests, a_loader_that_may_touch_no_mapping_refuses_a_mapped_shard, 0, 2);
}
