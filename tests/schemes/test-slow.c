// SPDX-License-Identifier: MIT
/* Every way of reading and writing, through a scheme with no descriptors and slow requests. */
#include <sys/stat.h>
#include <unistd.h>

#include "../support/support.h"
#include "slow.h"

/* More than any number of workers that would each block on a request. */
#define MANY 8
#define SHARDS 40

static struct lt_context *ctx;

static void make_context(void)
{
	OK(lt_context_new(&ctx, OPTS(lt_context_opts, .threads = 2, .chunk_bytes = MiB), &err));
}

static void drop_context(void)
{
	drop_kept();
	lt_context_unref(ctx);
}

/* Packs to about three quarters, so that a packed file is far larger than what its open reads. */
static uint32_t element(uint64_t i)
{
	i = (i + 1) * 0x9e3779b97f4a7c15;
	return (uint32_t)((i ^ i >> 32) * 0xd6e8feb86659fd93 >> 40);
}

/* A matrix of I32 whose element number i, in C order, is element(i) times @factor. */
static void write_matrix(const char *path, size_t rows, size_t columns, uint32_t factor)
{
	uint32_t *values = malloc(rows * columns * sizeof(*values));
	char shape[48];

	for (size_t i = 0; i < rows * columns; i++)
		values[i] = element(i) * factor;
	snprintf(shape, sizeof(shape), "(%zu, %zu)", rows, columns);
	save(path, npy_blob("<i4", false, shape, values, rows * columns * sizeof(*values)));
	free(values);
}

/* Whether @rows rows of @count values are those from @first on, of rows that are @pitch apart. */
static void check_rows(const uint32_t *got, size_t first, size_t rows, size_t count, size_t pitch,
		       uint32_t factor)
{
	for (size_t row = 0; row < rows; row++)
		for (size_t i = 0; i < count; i++)
			if (*got++ != element(first + row * pitch + i) * factor)
				ck_abort_msg("row %zu has %u at %zu", row, got[-1], i);
}

static const uint32_t *loaded(struct lt_tensor *tensor)
{
	return data_of(MAKE(lt_tensor_load, tensor, NULL));
}

enum form { PLAIN, SUMMED, PACKED, FORMS };

/* Gives a file a form, and opens it through the scheme. */
static struct lt_tensor *open_as(const char *path, enum form form)
{
	char name[80], packed[64];
	struct lt_tensor *tensor;

	snprintf(packed, sizeof(packed), "%s.ltz", path);
	snprintf(name, sizeof(name), "slow://%s", form == PACKED ? packed : path);
	if (form == SUMMED)
		OK(lt_file_sum(path, NULL, &err));
	if (form == PACKED)
		OK(lt_file_pack(path, packed, NULL, &err));
	tensor = keep(open_tensor(name, "data", ctx));
	slow_counts();
	return tensor;
}

/* Shard i has the one tensor "t<i>", which is noise(@size, i). */
static void write_shards(size_t size)
{
	FILE *index;

	ck_assert(!mkdir("model", 0700));
	index = fopen("model/model.safetensors.index.json", "w");
	fprintf(index, "{\"weight_map\":{");
	for (int i = 0; i < SHARDS; i++) {
		char name[64], header[128], *data = noise(size, (uint64_t)i);
		uint64_t length = (uint64_t)snprintf(
			header, sizeof(header),
			"{\"t%d\":{\"dtype\":\"U8\",\"shape\":[%zu],\"data_offsets\":[0,%zu]}}", i,
			size, size);
		FILE *shard;

		snprintf(name, sizeof(name), "model/model-%05d-of-%05d.safetensors", i + 1, SHARDS);
		fprintf(index, "%s\"t%d\":\"%s\"", i ? "," : "", i, name + strlen("model/"));
		shard = fopen(name, "w");
		fwrite(&length, sizeof(length), 1, shard);
		fwrite(header, length, 1, shard);
		fwrite(data, size, 1, shard);
		ck_assert(!fclose(shard));
		free(data);
	}
	fprintf(index, "}}");
	ck_assert(!fclose(index));
}

START_TEST(a_sharded_model_opens_from_one_listing_and_loads)
{
	struct slow_counts counts;
	struct lt_load_item *items;
	struct lt_tensor *tensor;
	struct lt_load *load;
	size_t count, index;

	write_shards(300 * KiB);
	if (_i == SUMMED)
		OK(lt_file_sum("model", NULL, &err));
	slow_hold(SLOW_OPEN_SHARD, MANY);
	items = open_items("slow://model", &count, ctx);
	counts = slow_counts();
	ck_assert_uint_eq(count, SHARDS);
	ck_assert_uint_eq(counts.requests[SLOW_LIST], 1);
	ck_assert_uint_lt(counts.requests[SLOW_PROBE], 5);
	ck_assert_uint_ge(counts.held, MANY);

	slow_hold(SLOW_READ, MANY);
	OK(lt_load_start(&load, items, count, NULL, &err));
	for (size_t i = 0; i < count; i++) {
		ck_assert_msg(lt_load_next(load, LT_FOREVER, &index, &tensor, &err) == 1, "%s",
			      err.message);
		check_noise(data_of(tensor), 300 * KiB,
			    strtoul(lt_tensor_name(items[index].source).data + 1, NULL, 10));
		lt_tensor_unref(tensor);
	}
	ck_assert_uint_ge(slow_counts().held, MANY);
	lt_load_free(load);
	free_items(items, count);
}
END_TEST

START_TEST(a_large_tensor_is_read_once_by_many_requests)
{
	struct slow_counts counts;
	struct lt_tensor *tensor;

	write_matrix("a.npy", 4096, 2048, 1);
	tensor = open_as("a.npy", _i);
	slow_hold(SLOW_READ, MANY);
	check_rows(loaded(tensor), 0, 4096, 2048, 2048, 1);
	counts = slow_counts();
	ck_assert_uint_ge(counts.held, MANY);
	ck_assert_uint_lt(counts.bytes_read, 36 * MiB);
	ck_assert_uint_lt(counts.requests[SLOW_READ], 100);
}
END_TEST

START_TEST(a_slice_reads_its_runs_side_by_side)
{
	const size_t columns = 512 * KiB;
	struct slow_counts counts;
	struct lt_tensor *slice;

	write_matrix("a.npy", 24, columns, 1);
	slice = part(open_as("a.npy", _i), ":, 1000:1500");
	/* The first run is in the cache, as it came with the header. */
	slow_hold(SLOW_READ, MANY);
	check_rows(loaded(slice), 1000, 24, 500, columns, 1);
	counts = slow_counts();
	ck_assert_uint_ge(counts.held, MANY);
	ck_assert_uint_lt(counts.bytes_read, 24 * columns * sizeof(int32_t) / 3);
}
END_TEST

/* Takes @steps batches of 32 rows, each of which has @columns values. */
static void check_order(enum lt_order order, struct lt_tensor *rows, size_t columns,
			uint32_t factor, int steps)
{
	struct lt_dataset *set;
	struct lt_loader *loader;
	struct lt_batch *batch;

	OK(lt_dataset_new(&set, OPTS(lt_field, .name = "x", .shards = &rows, .count = 1), 1, NULL,
			  &err));
	OK(lt_loader_new(&loader, set, OPTS(lt_loader_opts, .batch_size = 32, .order = order),
			 &err));
	while (steps--) {
		const uint32_t *got;

		ck_assert_msg(lt_loader_next(loader, LT_FOREVER, &batch, &err) == 1, "%s",
			      err.message);
		got = data_of(lt_batch_tensor(batch, "x"));
		for (size_t i = 0; i < lt_batch_size(batch); i++)
			check_rows(got + i * columns, (size_t)lt_batch_indices(batch)[i] * columns,
				   1, columns, 0, factor);
		lt_batch_free(batch);
	}
	lt_loader_free(loader);
	lt_dataset_unref(set);
}

static void check_batches(struct lt_tensor *rows, size_t columns, uint32_t factor, int steps)
{
	check_order(LT_ORDER_SHUFFLE, rows, columns, factor, steps);
}

START_TEST(an_epoch_of_short_rows_is_read_once_in_long_requests)
{
	struct slow_counts counts;

	write_matrix("a.npy", 16384, 128, 1);
	check_order(_i / FORMS, open_as("a.npy", _i % FORMS), 128, 1, 16384 / 32);
	counts = slow_counts();
	ck_assert_uint_le(counts.bytes_read, 9 * MiB);
	ck_assert_uint_le(counts.requests[SLOW_READ], 16384 / 64);
}
END_TEST

static void use_disk_cache(void)
{
	lt_context_unref(ctx);
	OK(lt_context_new(&ctx,
			  OPTS(lt_context_opts, .threads = 2, .chunk_bytes = MiB,
			       .disk_cache = "cache", .disk_cache_bytes = 64 * MiB),
			  &err));
}

START_TEST(contexts_that_share_a_disk_cache_fetch_each_block_once)
{
	struct lt_load *loads[3];
	struct lt_tensor *result;
	struct stat stored;
	size_t index;

	write_matrix("a.npy", 4096, 1024, 1);
	open_as("a.npy", _i);
	ck_assert_int_eq(stat(_i == PACKED ? "a.npy.ltz" : "a.npy", &stored), 0);
	for (size_t i = 0; i < ARRAY_SIZE(loads); i++) {
		struct lt_load_item item = { 0 };

		use_disk_cache();
		item.source = keep(open_tensor(_i == PACKED ? "slow://a.npy.ltz" : "slow://a.npy",
					       "data", ctx));
		OK(lt_load_start(&loads[i], &item, 1, NULL, &err));
	}
	for (size_t i = 0; i < ARRAY_SIZE(loads); i++) {
		ck_assert_int_eq(lt_load_next(loads[i], LT_FOREVER, &index, &result, &err), 1);
		check_rows(data_of(keep(result)), 0, 4096, 1024, 1024, 1);
		lt_load_free(loads[i]);
	}
	/* The rest is the checksum file. */
	ck_assert_uint_lt(slow_counts().bytes_read - (uint64_t)stored.st_size, 8 * KiB);
}
END_TEST

START_TEST(a_disk_cache_makes_the_second_epoch_local)
{
	write_matrix("a.npy", 16384, 128, 1);
	use_disk_cache();
	check_order(_i / PACKED, open_as("a.npy", _i % PACKED), 128, 1, 16384 / 32);
	ck_assert_uint_le(slow_counts().requests[SLOW_READ], 4);
	use_disk_cache();
	check_order(_i / PACKED, keep(open_tensor("slow://a.npy", "data", ctx)), 128, 1,
		    16384 / 32);
	ck_assert_uint_eq(slow_counts().requests[SLOW_READ], 0);
}
END_TEST

START_TEST(shuffled_batches_fetch_their_rows_side_by_side)
{
	struct lt_tensor *rows;

	write_matrix("a.npy", 16384, 512, 1);
	rows = open_as("a.npy", _i);
	/* More than the batches that are built at once could give with one request each. */
	slow_hold(SLOW_READ, 3 * MANY);
	check_batches(rows, 512, 1, 16);
	ck_assert_uint_ge(slow_counts().held, 3 * MANY);
}
END_TEST

START_TEST(a_save_uploads_several_parts_at_once)
{
	static const char *const names[] = { "slow://b.npy", "slow://b.npz", "slow://b.safetensors",
					     "slow://b.safetensors.ltz" };
	const char *local = names[_i] + strlen("slow://");
	struct lt_save_item item = { .name = "data" };

	write_matrix("a.npy", 8192, 1024, 1);
	item.tensor = MAKE(lt_tensor_load, keep(open_tensor("a.npy", "data", ctx)), NULL);
	slow_hold(SLOW_WRITE, 3);
	OK(lt_file_save(names[_i], &item, 1, OPTS(lt_save_opts, .context = ctx), &err));
	ck_assert_uint_ge(slow_counts().held, 3);
	OK(lt_file_verify(local, NULL, &err));
	check_rows(loaded(keep(open_tensor(local, "data", ctx))), 0, 8192, 1024, 1024, 1);
}
END_TEST

START_TEST(a_save_goes_from_the_scheme_to_shards_in_it)
{
	struct lt_save_item items[] = { { .name = "x" }, { .name = "y" } };
	struct lt_tensor *whole;

	write_matrix("a.npy", 1024, 1024, 1);
	whole = open_as("a.npy", SUMMED);
	items[0].tensor = part(whole, ":512");
	items[1].tensor = part(whole, "512:");
	OK(lt_file_save("slow://b.safetensors", items, 2,
			OPTS(lt_save_opts, .shard_bytes = 2 * MiB), &err));
	OK(lt_file_verify("b-00002-of-00002.safetensors", NULL, &err));
	check_rows(loaded(keep(open_tensor("slow://b.safetensors.index.json", "y", ctx))),
		   512 * KiB, 512, 1024, 1024, 1);
}
END_TEST

START_TEST(a_writer_goes_to_the_scheme_in_any_order)
{
	struct lt_declaration declared[] = { { "x", .dtype = LT_I32, 2, (int64_t[]){ 512, 1024 } },
					     { "y", .dtype = LT_I32, 2,
					       (int64_t[]){ 512, 1024 } } };
	struct lt_tensor *whole;
	struct lt_writer *w;

	write_matrix("a.npy", 1024, 1024, 1);
	whole = open_as("a.npy", SUMMED);
	ck_assert(!setenv("TMPDIR", ".", 1));
	OK(lt_writer_open(&w, "slow://b.safetensors", declared, 2,
			  OPTS(lt_save_opts, .shard_bytes = 2 * MiB), &err));
	OK(lt_writer_write(w, (struct lt_str){ "y", 1 }, part(whole, "512:"), NULL, &err));
	OK(lt_writer_write(w, (struct lt_str){ "x", 1 }, part(whole, ":512"), NULL, &err));
	OK(lt_writer_commit(w, LT_FOREVER, &err));
	lt_writer_free(w);
	check_rows(loaded(keep(open_tensor("slow://b.safetensors.index.json", "y", ctx))),
		   512 * KiB, 512, 1024, 1024, 1);
}
END_TEST

START_TEST(a_failed_save_leaves_nothing)
{
	struct lt_save_item item = { 0 };

	write_matrix("a.npy", 1024, 1024, 1);
	item.tensor = keep(open_tensor("a.npy", "data", ctx));
	slow_broken = true;
	FAILS(lt_file_save("slow://b.npy", &item, 1, NULL, &err), -EIO, "the server has failed");
	ck_assert(access("b.npy", F_OK));
}
END_TEST

START_TEST(damage_is_found_through_the_scheme)
{
	struct lt_tensor *tensor, *result;

	write_matrix("a.npy", 1024, 1024, 1);
	OK(lt_file_sum("a.npy", NULL, &err));
	flip_bit("a.npy", 3 * MiB, 2);
	tensor = open_as("a.npy", PLAIN);
	FAILS(lt_tensor_load(&result, tensor, NULL, &err), -EBADMSG, "do not match their checksum");
}
END_TEST

START_TEST(a_failed_request_gives_the_reason_and_can_be_tried_again)
{
	struct lt_tensor *tensor, *result;
	char message[80];

	write_matrix("a.npy", 1024, 1024, 1);
	tensor = open_as("a.npy", _i);
	snprintf(message, sizeof(message), "slow://a.npy%s: tensor 'data': the server has failed",
		 _i == PACKED ? ".ltz" : "");
	slow_broken = true;
	FAILS(lt_tensor_load(&result, tensor, NULL, &err), -EIO, message);
	FAILS(lt_tensor_load(&result, part(tensor, ":, :8"), NULL, &err), -EIO, message);
	slow_broken = false;
	check_rows(loaded(tensor), 0, 1024, 1024, 1024, 1);
}
END_TEST

START_TEST(a_file_of_the_scheme_cannot_be_mapped)
{
	struct lt_tensor *mapped;

	write_matrix("a.npy", 4, 4, 1);
	FAILS(lt_tensor_map(&mapped, open_as("a.npy", PLAIN), 0, &err), -ENOTSUP,
	      "not in a local file");
}
END_TEST

START_TEST(an_open_that_stalls_times_out)
{
	struct lt_file *file;

	write_shards(KiB);
	slow_stalled = true;
	FAILS(lt_file_open(&file, "slow://model", OPTS(lt_file_opts, .timeout_ms = 100), &err),
	      -ETIMEDOUT, "slow://model");
}
END_TEST

/* The sum of a local file and a slow one, with element i equal to 3 times element(i). */
static struct lt_tensor *open_sum(void)
{
	write_matrix("slow.npy", 2048, 1024, 1);
	write_matrix("local.npy", 2048, 1024, 2);
	return MAKE(derived_sum, open_as("slow.npy", PLAIN),
		    keep(open_tensor("local.npy", "data", ctx)));
}

START_TEST(a_tensor_of_two_files_loads_slices_saves_and_feeds_batches)
{
	struct lt_tensor *sum = open_sum();

	check_rows(loaded(part(sum, "::8, 3:9")), 3, 256, 6, 8 * KiB, 3);
	check_batches(sum, 1024, 3, 4);
	check_rows(loaded(sum), 0, 2048, 1024, 1024, 3);
	OK(lt_file_save("sum.npy", &(struct lt_save_item){ .tensor = sum }, 1, NULL, &err));
	check_rows(loaded(keep(open_tensor("sum.npy", "data", ctx))), 0, 2048, 1024, 1024, 3);
}
END_TEST

START_TEST(a_tensor_of_two_files_overlaps_its_requests)
{
	struct lt_tensor *sum = open_sum();

	slow_hold(SLOW_READ, MANY);
	check_rows(loaded(sum), 0, 2048, 1024, 1024, 3);
	ck_assert_uint_ge(slow_counts().held, MANY);
}
END_TEST

START_TEST(a_slice_overlaps_its_requests_when_only_the_second_file_is_slow)
{
	struct lt_tensor *sum;

	write_matrix("slow.npy", 2048, 1024, 1);
	write_matrix("local.npy", 2048, 1024, 2);
	sum = MAKE(derived_sum, keep(open_tensor("local.npy", "data", ctx)),
		   open_as("slow.npy", PLAIN));
	slow_hold(SLOW_READ, MANY);
	check_rows(loaded(part(sum, "::64, 3:9")), 3, 32, 6, 64 * KiB, 3);
	ck_assert_uint_ge(slow_counts().held, MANY);
}
END_TEST

START_TEST(a_tensor_of_two_files_notices_a_change_to_the_second)
{
	struct lt_tensor *sum = open_sum(), *result;
	uint64_t before, after;

	lt_tensor_origin(sum, &before);
	write_matrix("local.npy", 2049, 1024, 5);
	FAILS(lt_tensor_load(&result, sum, NULL, &err), -ESTALE, "local.npy: the file has changed");
	lt_tensor_origin(MAKE(derived_sum, open_as("slow.npy", PLAIN),
			      keep(open_tensor("local.npy", "data", ctx))),
			 &after);
	ck_assert_uint_ne(before, after);
}
END_TEST

START_TEST(a_distributed_checkpoint_overlaps_its_requests)
{
	struct dcp_matrix matrix = {
		"w", LT_I32, 1024, 1024, _i % 2 ? 1 : 16, _i % 2 ? 16 : 1, NULL
	};
	uint32_t *values = malloc(4 * MiB);
	struct lt_tensor *w;

	for (size_t i = 0; i < MiB; i++)
		values[i] = element(i);
	matrix.values = values;
	ck_assert(!mkdir("c", 0700));
	write_dcp("c", 16, &matrix, 1);
	free(values);
	if (_i / 2)
		OK(lt_file_sum("c", NULL, &err));
	w = keep(open_tensor("slow://c", "w", ctx));
	ck_assert_uint_eq(slow_counts().requests[SLOW_LIST], 1);
	slow_hold(SLOW_READ, MANY);
	check_rows(loaded(w), 0, 1024, 1024, 1024, 1);
	ck_assert_uint_ge(slow_counts().held, MANY);
	check_rows(loaded(part(w, "100:300, 50:90")), 100 * 1024 + 50, 200, 40, 1024, 1);
	OK(lt_file_verify("slow://c", NULL, &err));
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, make_context, drop_context);
	tcase_add_loop_test(tests, a_sharded_model_opens_from_one_listing_and_loads, PLAIN, PACKED);
	tcase_add_loop_test(tests, a_large_tensor_is_read_once_by_many_requests, PLAIN, FORMS);
	tcase_add_loop_test(tests, a_slice_reads_its_runs_side_by_side, PLAIN, FORMS);
	tcase_add_loop_test(tests, shuffled_batches_fetch_their_rows_side_by_side, PLAIN, FORMS);
	tcase_add_loop_test(tests, an_epoch_of_short_rows_is_read_once_in_long_requests, 0,
			    3 * FORMS);
	tcase_add_loop_test(tests, contexts_that_share_a_disk_cache_fetch_each_block_once, PLAIN,
			    FORMS);
	tcase_add_loop_test(tests, a_disk_cache_makes_the_second_epoch_local, 0, 3 * PACKED);
	tcase_add_loop_test(tests, a_save_uploads_several_parts_at_once, 0, 4);
	tcase_add_test(tests, a_save_goes_from_the_scheme_to_shards_in_it);
	tcase_add_test(tests, a_writer_goes_to_the_scheme_in_any_order);
	tcase_add_test(tests, a_failed_save_leaves_nothing);
	tcase_add_test(tests, damage_is_found_through_the_scheme);
	tcase_add_loop_test(tests, a_failed_request_gives_the_reason_and_can_be_tried_again, PLAIN,
			    FORMS);
	tcase_add_test(tests, a_file_of_the_scheme_cannot_be_mapped);
	tcase_add_loop_test(tests, a_distributed_checkpoint_overlaps_its_requests, 0, 4);
	tcase_add_test(tests, an_open_that_stalls_times_out);
	tcase_add_test(tests, a_tensor_of_two_files_loads_slices_saves_and_feeds_batches);
	tcase_add_test(tests, a_tensor_of_two_files_overlaps_its_requests);
	tcase_add_test(tests, a_slice_overlaps_its_requests_when_only_the_second_file_is_slow);
	tcase_add_test(tests, a_tensor_of_two_files_notices_a_change_to_the_second);
}
