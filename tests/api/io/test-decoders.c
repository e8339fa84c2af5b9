// SPDX-License-Identifier: MIT
/* What threads share when files are packed: spare decoders, and the chunks under a dataset. */
#include <pthread.h>

#include "../../support/fixtures.h"

#define THREADS 4

static struct lt_context *ctx;

static void make_context(void)
{
	OK(lt_context_new(&ctx, OPTS(lt_context_opts, .threads = THREADS), &err));
}

static void drop_context(void)
{
	lt_context_unref(ctx);
}

struct reader {
	pthread_t thread;
	struct lt_tensor *shared;
	const char *path;
	size_t number, right;
};

/* Half of the reads are from a file of its own, whose spares go when that is closed. */
static void *read_rows(void *arg)
{
	struct reader *r = arg;

	for (size_t i = 0; i < 12; i++) {
		size_t row = (i * 37 + r->number * 101) % 300;
		struct lt_tensor *own = NULL, *view = NULL, *got = NULL;
		struct lt_file *file = NULL;
		uint32_t *values;

		if (i % 2 &&
		    !lt_file_open(&file, r->path, OPTS(lt_file_opts, .context = ctx), NULL))
			lt_file_tensor(&own, file, "data", NULL);
		if ((own || i % 2 == 0) &&
		    !lt_tensor_select(&view, own ? own : r->shared, 0, (int64_t)row, NULL) &&
		    !lt_tensor_load(&got, view, NULL, NULL) &&
		    !lt_tensor_data((void **)&values, got, NULL))
			r->right += values[0] == row * 500 && values[499] == row * 500 + 499;
		lt_tensor_unref(got);
		lt_tensor_unref(view);
		lt_tensor_unref(own);
		lt_file_unref(file);
	}
	return NULL;
}

START_TEST(threads_read_one_file_at_once)
{
	const char *path = (const char *[]){ "s0", "s0.ltz", "s0.zst" }[_i];
	struct reader readers[THREADS];
	struct lt_tensor *shared;

	save_counting(1, 300, 500);
	if (_i == 2)
		zstd_file("s0", ZST_SIZED | ZST_CHECKED);
	else
		OK(_i ? lt_file_pack("s0", path, NULL, &err) : lt_file_sum(path, NULL, &err));
	shared = keep(open_tensor(path, "data", ctx));
	for (size_t i = 0; i < THREADS; i++) {
		readers[i] = (struct reader){ .shared = shared, .path = path, .number = i };
		ck_assert(!pthread_create(&readers[i].thread, NULL, read_rows, &readers[i]));
	}
	for (size_t i = 0; i < THREADS; i++) {
		ck_assert(!pthread_join(readers[i].thread, NULL));
		ck_assert_uint_eq(readers[i].right, 12);
	}
}
END_TEST

/* Shards "s0", "s1"... */
static void pack_counting(size_t shards, size_t rows, size_t width)
{
	save_counting(shards, rows, width);
	for (size_t i = 0; i < shards; i++) {
		char path[32], packed[32];

		snprintf(path, sizeof(path), "s%zu", i);
		snprintf(packed, sizeof(packed), "p%zu.ltz", i);
		PACK(path, packed);
	}
}

static struct lt_loader *shuffled(const char *pattern, struct lt_field field, const char *index,
				  uint64_t copy_bytes)
{
	struct lt_tensor **shards;
	struct lt_loader *loader;
	struct lt_dataset *set;

	OK(lt_tensors_open(&shards, &field.count, &pattern, 1, NULL,
			   OPTS(lt_file_opts, .context = ctx), &err));
	for (size_t i = 0; i < field.count; i++)
		shards[i] = lt_tensor_ref(part(keep(shards[i]), index));
	field.shards = shards;
	OK(lt_dataset_new(&set, &field, 1, OPTS(lt_dataset_opts, .copy_bytes = copy_bytes), &err));
	loader = LOADER(set, .batch_size = 16, .order = LT_ORDER_SHUFFLE, .seed = 5);
	lt_dataset_unref(set);
	lt_tensors_free(shards, field.count);
	return loader;
}

/* Frees both. Returns the number of samples. */
static size_t check_alike(struct lt_loader *packed, struct lt_loader *plain)
{
	size_t total = 0;

	for (struct lt_batch *a, *b; (b = next_batch(plain));) {
		a = next_batch(packed);
		ck_assert_ptr_nonnull(a);
		check_equal(lt_batch_tensor(a, "x"), lt_batch_tensor(b, "x"));
		if (lt_batch_lengths(b, "x"))
			check_equal(lt_batch_lengths(a, "x"), lt_batch_lengths(b, "x"));
		total += lt_batch_size(a);
		lt_batch_free(a);
		lt_batch_free(b);
	}
	ck_assert_ptr_null(next_batch(packed));
	lt_loader_free(packed);
	lt_loader_free(plain);
	return total;
}

/* Rows cross chunks and windows cross shards. The least cache has 16 chunks, and these are 20. */
START_TEST(batches_are_those_of_the_original)
{
	const struct {
		const struct lt_field *field;
		const char *index;
		size_t samples;
	} cases[] = {
		{ FIELD(), "[:]", 240 },
		{ FIELD(.dtype = LT_F32), "[1::2, 5:900]", 120 },
		{ FIELD(.window = 5, .stride = 7), "[:]", 34 },
	};

	pack_counting(10, 24, 3001);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		ck_assert_uint_eq(
			check_alike(shuffled("p*", *cases[i].field, cases[i].index, (uint64_t)_i),
				    shuffled("s*", *cases[i].field, cases[i].index, 0)),
			cases[i].samples);
}
END_TEST

START_TEST(samples_of_varying_length_are_those_of_the_original)
{
	struct lt_loader *loaders[2];

	make_fixture(MEGATRON);
	PACK("d", "p");
	for (size_t i = 0; i < 2; i++) {
		int64_t ends[101] = { 0 };
		const char *path = i ? "d/c" : "p/c";
		struct lt_tensor *offsets = keep(open_tensor(path, "offsets", ctx));

		for (int64_t j = 0; _i && j <= 100; j++)
			ends[j] = 5 * j * j;
		if (_i && !i) {
			save("o", npy_blob("<i8", false, "(101,)", ends, sizeof(ends)));
			PACK("o", "o.ltz");
		}
		if (_i)
			offsets = keep(open_tensor(i ? "o" : "o.ltz", "data", ctx));
		loaders[i] = shuffled(path, *FIELD(.offsets = &offsets), "[:]", 0);
	}
	ck_assert_uint_eq(check_alike(loaders[0], loaders[1]), _i ? 100 : 1000);
}
END_TEST

/* Returns why making the dataset failed, or one of its batches. */
static int run_epoch(const struct lt_field *field)
{
	struct lt_loader *loader;
	struct lt_dataset *set;
	struct lt_batch *batch;
	int ret = lt_dataset_new(&set, field, 1, NULL, &err);

	if (ret)
		return ret;
	loader = LOADER(set, .batch_size = 4096, .order = LT_ORDER_SHUFFLE);
	while ((ret = lt_loader_next(loader, LT_FOREVER, &batch, &err)) > 0)
		lt_batch_free(batch);
	lt_loader_free(loader);
	lt_dataset_unref(set);
	return ret;
}

START_TEST(no_kind_of_field_hides_damage)
{
	const char *path = _i ? "a.ltz" : "a", *ends_path = _i ? "o.ltz" : "o";
	struct lt_tensor *rows, *offsets, *zeros;
	static int64_t ends[40001];

	for (int64_t i = 0; i <= 40000; i++)
		ends[i] = i;
	save("o", npy_blob("<i8", false, "(40001,)", ends, sizeof(ends)));
	save_counting(1, 40000, 3);
	ck_assert(!rename("s0", "a"));
	for (const char *const *p = (const char *[]){ "a", path, "o", ends_path, NULL }; *p;
	     p += 2) {
		OK(_i ? lt_file_pack(p[0], p[1], NULL, &err) : lt_file_sum(*p, NULL, &err));
		flip_bit(p[1], size_of(p[1]) - 100, 0);
	}
	rows = keep(open_tensor(path, "data", ctx));
	FAILS(run_epoch(FIELD(SHARDS(rows), .dtype = LT_F32)), -EBADMSG, "damaged");
	FAILS(run_epoch(FIELD(SHARDS(rows), .window = 3)), -EBADMSG, "damaged");
	FAILS(run_epoch(FIELD(SHARDS(part(rows, "[::2, ::2]")))), -EBADMSG, "damaged");
	FAILS(run_epoch(FIELD(SHARDS(MAKE(lt_tensor_transpose, rows, 0, 1)))), -EBADMSG, "damaged");
	offsets = MAKE(lt_tensor_wrap, ends, sizeof(ends), LAYOUT(LT_I64, 40001), NULL);
	FAILS(run_epoch(FIELD(SHARDS(rows), .offsets = &offsets)), -EBADMSG, "damaged");

	zeros = MAKE(lt_tensor_new, LAYOUT(LT_U8, 40000), (struct lt_device){ 0 });
	memset(data_of(zeros), 0, 40000);
	OK(run_epoch(FIELD(SHARDS(zeros), .offsets = &offsets)));
	offsets = keep(open_tensor(ends_path, "data", ctx));
	FAILS(run_epoch(FIELD(SHARDS(zeros), .offsets = &offsets)), -EBADMSG, "damaged");
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, make_context, drop_context);
	tcase_add_loop_test(tests, threads_read_one_file_at_once, 0, 3);
	tcase_add_loop_test(tests, batches_are_those_of_the_original, 0, 2);
	tcase_add_loop_test(tests, samples_of_varying_length_are_those_of_the_original, 0, 2);
	tcase_add_loop_test(tests, no_kind_of_field_hides_damage, 0, 2);
}
