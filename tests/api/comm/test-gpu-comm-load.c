// SPDX-License-Identifier: MIT
/* The collective load, on real GPUs or fake ones. */
#include <unistd.h>
#include <utime.h>

#include "../../fake-cuda/fake.h"
#include "../../fake-cuda/nccl-fake.h"
#include "../../support/ranks.h"

#define ON_STREAM(...) OPTS(lt_load_opts, .context = ctx, .stream = stream, __VA_ARGS__)
/* Several rounds for the model below. */
#define SMALL(...) OPTS(lt_comm_opts, .exchange_bytes = 600 * KiB, __VA_ARGS__)

/* One tensor is most of it, so whole tensors cannot be dealt out evenly. */
static const size_t sizes[] = { 1, 0, 4095, 1500 * KiB + 7, 5, 300 * KiB, 0, 70001, 64 };
#define COUNT ARRAY_SIZE(sizes)

static struct lt_tensor *results[COUNT];

static void write_once(const char *path, struct blob blob)
{
	if (rank)
		free(blob.data);
	else
		save(path, blob);
	rank_barrier();
}

static int load_model(const char *path, void (*once_open)(void))
{
	size_t count;
	struct lt_load_item *items = open_items(path, &count, ctx);
	int ret;

	if (once_open)
		once_open();
	ret = lt_comm_load(results, comm, items, count, ON_STREAM(), &err);
	for (size_t i = 0; i < count; i++) {
		ck_assert(!results[i] == !!ret);
		if (ret)
			continue;
		ck_assert_str_eq(lt_tensor_name(results[i]).data,
				 lt_tensor_name(items[i].source).data);
		ck_assert_uint_eq(lt_tensor_nbytes(results[i]), sizes[i]);
		check_gpu_noise(keep(results[i]), i);
	}
	free_items(items, count);
	return ret;
}

/* What the kernel has copied out of files for this process. */
static size_t bytes_read(void)
{
	FILE *io = fopen("/proc/self/io", "re");
	char line[80];

	ck_assert(io && fgets(line, sizeof(line), io) && !fclose(io) &&
		  !strncmp(line, "rchar:", 6));
	return strtoull(line + 6, NULL, 10);
}

RANKS_TEST(each_rank_reads_its_part_and_gets_the_whole)
{
	size_t total = 0, before;

	write_once("m", model_blob(sizes, COUNT));
	hold_warm("m");
	join(SMALL());
	OK(load_model("m", NULL)); /* the driver and NCCL read files of their own at first */
	before = bytes_read();
	OK(load_model("m", NULL));
	for (size_t i = 0; i < COUNT; i++)
		total += sizes[i];
	/* Give or take the header, and the edges of blocks. */
	ck_assert_double_eq_tol((double)(bytes_read() - before), (double)total / world, 24 * KiB);
	release_warm();
}

/* @changed flips one bit of a tensor. */
static struct blob npz_blob(int method, bool changed)
{
	struct blob members[COUNT];

	for (size_t i = 0; i < COUNT; i++) {
		char *data = noise(sizes[i], i), shape[32];

		if (changed && i == 3)
			data[sizes[i] / 3] ^= 1;
		snprintf(shape, sizeof(shape), "(%zu,)", sizes[i]);
		members[i] = npy_blob("|u1", false, shape, data, sizes[i]);
		free(data);
	}
	return zip_blob(members, COUNT, method);
}

RANKS_TEST(checksummed_and_compressed_files_load)
{
	struct lt_load_item *items;
	size_t count;

	write_once("m.safetensors", model_blob(sizes, COUNT));
	write_once("m.npz", npz_blob(world % 2 ? DEFLATED : STORED, false));
	if (!rank) {
		OK(lt_file_sum("m.safetensors", NULL, &err));
		OK(lt_file_pack("m.safetensors", "m.safetensors.ltz", NULL, &err));
	}
	join(NULL);
	OK(load_model("m.safetensors", NULL));
	OK(load_model("m.safetensors.ltz", NULL));
	OK(load_model("m.npz", NULL));

	items = open_items("m.npz", &count, ctx);
	OK(lt_comm_load(NULL, comm, items, 0, NULL, &err));
	free_items(items, count);
}

static void check_like(struct lt_tensor *got, struct lt_tensor *source, enum lt_dtype dtype)
{
	struct lt_tensor *want = MAKE(lt_tensor_load, source, ON_STREAM(.dtype = dtype));
	char *copy = malloc(lt_tensor_nbytes(got));

	ck_assert(lt_tensor_dtype(got) == dtype && lt_tensor_nbytes(got) == lt_tensor_nbytes(want));
	fetch(copy, got);
	check_bytes(copy, data_of(want), lt_tensor_nbytes(want));
	free(copy);
}

/* Beside what a plain load gives on the host, which other tests compare with numpy. */
RANKS_TEST(views_casts_ties_and_destinations_are_as_in_a_load)
{
	size_t size;
	char *data = pattern(LT_BF16, 301 * (size_t)200, &size);
	struct lt_load_item items[6];
	struct lt_tensor *flat, *matrix, *dest;

	write_once("m", typed_blob(LT_BF16, size / 2, data, size, 1, 0));
	free(data);
	join(OPTS(lt_comm_opts, .exchange_bytes = 100000));
	flat = keep(open_tensor("m", "t0", ctx));
	matrix = MAKE(lt_tensor_reshape, flat, (int64_t[]){ 301, 200 }, 2);
	dest = MAKE(lt_tensor_new, LAYOUT(LT_F16, 301, 200), OWN);
	/* Work on the caller's stream comes first. */
	CU(cuMemsetD8Async, address_of(dest), 0xff, size, stream);
	items[0] = items[4] = (struct lt_load_item){ .source = flat };
	items[1] = (struct lt_load_item){ .source = part(matrix, "[3:, 7:100]") };
	items[2] = (struct lt_load_item){ .source = MAKE(lt_tensor_transpose, matrix, 0, 1) };
	items[3] = (struct lt_load_item){ .source = matrix, .dest = dest };
	items[5] = (struct lt_load_item){ .source = part(matrix, "[::2]"), .dtype = LT_U8 };
	OK(lt_comm_load(results, comm, items, 6, ON_STREAM(.dtype = LT_F32), &err));

	ck_assert(results[3] == dest && data_of(results[0]) == data_of(results[4]));
	for (size_t i = 0; i < 6; i++)
		check_like(keep(results[i]), items[i].source,
			   i == 3 ? LT_F16 :
			   i == 5 ? LT_U8 :
				    LT_F32);
}

static void cut_the_last_copy(void)
{
	if (rank == world - 1)
		ck_assert(!truncate("last", 100));
}

RANKS_TEST(a_failed_read_fails_every_rank_and_breaks_nothing)
{
	char want[24];

	write_once("m", model_blob(sizes, COUNT));
	write_once("last", model_blob(sizes, COUNT));
	join(SMALL());
	snprintf(want, sizeof(want), "rank %d: ", world - 1);
	ck_assert_int_eq(load_model(rank == world - 1 ? "last" : "m", cut_the_last_copy), -ESTALE);
	ck_assert_msg(strstr(err.message, want) && strstr(err.message, "last"), "%s", err.message);
	OK(load_model("m", NULL));
}

RANKS_TEST(one_ranks_bad_items_fail_every_rank)
{
	bool odd = rank == world - 1;
	struct lt_load_item item = { 0 };
	struct lt_tensor *whole, *room;

	write_once("m", model_blob(sizes, COUNT));
	join(NULL);
	item.source = whole = keep(open_tensor("m", "t3", ctx));
	FAILS(lt_comm_load(odd ? NULL : results, comm, &item, 1, NULL, &err), -EINVAL,
	      "results is NULL");
	item.device = odd ? PINNED : OWN;
	FAILS(lt_comm_load(results, comm, &item, 1, NULL, &err), -EINVAL, "is not bound for cuda:");

	room = MAKE(lt_tensor_new, LAYOUT(LT_U8, 200), OWN);
	item = (struct lt_load_item){ .source = part(whole, "[:100]"),
				      .dest = part(room, odd ? "[::2]" : "[:100]") };
	FAILS(lt_comm_load(NULL, comm, &item, 1, NULL, &err), -ENOTSUP, "");
	item.dest = NULL;

	/* A rank that could not even open the file. */
	err = (struct lt_error){ .code = -ENOENT, .message = "no such model" };
	FAILS(odd ? lt_comm_agree(comm, -ENOENT, &err) :
		    lt_comm_load(results, comm, &item, 1, NULL, &err),
	      -ENOENT, "no such model");

	item.source = part(whole, odd ? "[100:200]" : "[:100]");
	if (world > 1)
		FAILS(lt_comm_load(results, comm, &item, 1, NULL, &err), -EINVAL,
		      "all ranks must load the same views");
	OK(load_model("m", NULL));
}

enum copy { PLAIN, SUMMED, REPLACED, PACKED, ZIPPED, IN_MEMORY, COPIES };

/* The model, in a file that the ranks of one parity share. @changed flips one bit of it. */
static struct lt_load_item *open_copy(enum copy how, bool changed, size_t *count)
{
	static int made;
	struct lt_load_item *items;
	char path[64], packed[80];

	snprintf(path, sizeof(path), "%d-%d.%s", made++, rank % 2,
		 how == ZIPPED ? "npz" : "safetensors");
	snprintf(packed, sizeof(packed), "%s.ltz", path);
	if (rank < 2) {
		struct blob blob =
			how == ZIPPED ? npz_blob(STORED, changed) : model_blob(sizes, COUNT);

		if (changed && how != ZIPPED)
			blob.data[blob.size - 200 * KiB] ^= 1;
		/* Both copies get the checksums of a third, which differs in all but its start. */
		if (how == REPLACED) {
			struct blob third = model_blob(sizes, COUNT);

			for (size_t i = 200 * KiB; i < third.size; i++)
				third.data[i] = (char)(third.data[i] * 3 + 1);
			save(path, third);
			ck_assert(!utime(path, &(struct utimbuf){ 1, 1 }));
			OK(lt_file_sum(path, NULL, &err));
		}
		save(path, blob);
		if (how == SUMMED)
			OK(lt_file_sum(path, NULL, &err));
		if (how == PACKED)
			OK(lt_file_pack(path, packed, NULL, &err));
	}
	rank_barrier();
	items = open_items(how == PACKED ? packed : path, count, ctx);
	for (size_t i = 0; how == IN_MEMORY && i < *count; i++) {
		struct lt_tensor *lazy = items[i].source;

		items[i].source = lt_tensor_ref(
			MAKE(lt_tensor_load, lazy,
			     OPTS(lt_load_opts, .context = ctx, .device = i % 2 ? GPU : CPU)));
		lt_tensor_unref(lazy);
	}
	return items;
}

RANKS_TEST(copies_of_one_checkpoint_load_and_one_other_bit_fails_every_rank)
{
	join(SMALL());
	for (enum copy how = 0; how < COPIES; how++) {
		for (int changed = 0; changed < 1 + (world > 1); changed++) {
			size_t count;
			struct lt_load_item *items = open_copy(how, changed && rank % 2, &count);
			int ret = lt_comm_load(results, comm, items, count,
					       OPTS(lt_load_opts, .context = ctx), &err);

			if (changed)
				FAILS(ret, -EINVAL,
				      "rank 1: its tensors have the layout of rank 0's, but other values");
			else
				OK(ret);
			for (size_t i = 0; !changed && i < count; i++)
				check_gpu_noise(keep(results[i]), i);
			free_items(items, count);
		}
	}
}

RANKS_TEST(copies_with_equal_checksums_are_not_read_to_be_compared)
{
	size_t count, before = 0;
	struct lt_load_item *items = open_copy(SUMMED, false, &count);

	join(NULL);
	for (int round = 0; round < 2; round++) {
		before = bytes_read();
		OK(lt_comm_load(results, comm, items, count,
				ON_STREAM(.flags = LT_LOAD_KEEP_CACHED), &err));
		for (size_t i = 0; i < count; i++)
			keep(results[i]);
	}
	ck_assert_uint_lt(bytes_read() - before, 1875 * KiB / world + 300 * KiB);
	free_items(items, count);
}

RANKS_TEST(other_options_on_one_rank_fail_every_rank)
{
	bool odd = rank == world - 1;
	struct lt_load_item item;

	write_once("m", model_blob(sizes, COUNT));
	join(SMALL());
	item = (struct lt_load_item){ .source = keep(open_tensor("m", "t3", ctx)) };
	FAILS(lt_comm_load(results, comm, &item, 1, ON_STREAM(.flags = odd ? LT_LOAD_NO_VERIFY : 0),
			   &err),
	      -EINVAL, "with the same options");
	FAILS(lt_comm_load(results, comm, &item, !odd, ON_STREAM(), &err), -EINVAL,
	      "with the same options");
	item.dtype = odd ? LT_I8 : LT_U8;
	FAILS(lt_comm_load(results, comm, &item, 1, ON_STREAM(), &err), -EINVAL,
	      "with the same options");
	FAILS(lt_comm_load(results, comm, &item, 1,
			   OPTS(lt_load_opts, .stream = odd ? CU_STREAM_PER_THREAD : stream), &err),
	      -EINVAL, "per-thread");
	OK(load_model("m", NULL));
}

/* With a cast, so that kernels run beside the collectives. */
static void count_calls(void)
{
	struct fake_cuda *cuda = driver_symbol("fake_cuda");
	struct fake_nccl *nccl = nccl_symbol("fake_nccl");
	struct lt_load_item item = { .dtype = LT_F32 };
	long waits, rounds = 64;

	write_once("m", model_blob((size_t[]){ MiB }, 1));
	join(OPTS(lt_comm_opts, .exchange_bytes = 4 * MiB / rounds));
	item.source = keep(open_tensor("m", "t0", ctx));
	waits = cuda->whole_gpu_waits;
	OK(lt_comm_load(results, comm, &item, 1, ON_STREAM(), &err));
	check_like(keep(results[0]), item.source, LT_F32);
	ck_assert(cuda->launches > 0 && cuda->whole_gpu_waits == waits);
	ck_assert_int_le(nccl->collectives, rounds + rounds / 8 + 4);
}

START_TEST(a_round_is_about_one_collective_and_nothing_waits_for_the_whole_gpu)
{
	on_ranks(2, count_calls);
}
END_TEST

static bool wrapped;

static void lose_a_rank(void)
{
	const struct lt_comm_opts *opts = SMALL(.timeout_ms = short_timeout());
	ncclComm_t theirs = NULL;
	int ret;

	write_once("m", model_blob(sizes, COUNT));
	if (wrapped)
		theirs = join_wrapped(opts);
	else
		join(opts);
	OK(load_model("m", NULL)); /* so that NCCL has made its connections */
	rank_barrier();
	if (rank == world - 1)
		_exit(0);
	ret = load_model("m", NULL);
	ck_assert_msg(ret == -ETIMEDOUT || ret == -EIO, "it returned %d", ret);
	FAILS(load_model("m", NULL), -EPIPE, "broken");
	if (theirs)
		ck_assert(!NCCL(ncclCommAbort, theirs));
}

START_TEST(a_dead_rank_fails_the_others)
{
	wrapped = _i % 2;
	on_ranks(world_sizes[_i / 2], lose_a_rank);
}
END_TEST

void add_tests(TCase *tests)
{
	int count = require_ranks();

	tcase_add_loop_test(tests, each_rank_reads_its_part_and_gets_the_whole, 0, count);
	tcase_add_loop_test(tests, checksummed_and_compressed_files_load, 0, count > 3 ? 3 : count);
	tcase_add_loop_test(tests, views_casts_ties_and_destinations_are_as_in_a_load, 0, count);
	tcase_add_loop_test(tests, a_failed_read_fails_every_rank_and_breaks_nothing, 0, count);
	tcase_add_loop_test(tests, one_ranks_bad_items_fail_every_rank, 0, count > 3 ? 3 : count);
	tcase_add_loop_test(tests, copies_of_one_checkpoint_load_and_one_other_bit_fails_every_rank,
			    0, count > 3 ? 3 : count);
	count = count > 2 ? 2 : count;
	tcase_add_loop_test(tests, copies_with_equal_checksums_are_not_read_to_be_compared, 0,
			    count);
	if (world_sizes[count - 1] > 1)
		tcase_add_loop_test(tests, other_options_on_one_rank_fail_every_rank, count - 1,
				    count);
	if (nccl_symbol("fake_nccl"))
		tcase_add_test(tests,
			       a_round_is_about_one_collective_and_nothing_waits_for_the_whole_gpu);
	if (world_sizes[count - 1] > 1)
		tcase_add_loop_test(tests, a_dead_rank_fails_the_others, 2 * count - 2, 2 * count);
}
