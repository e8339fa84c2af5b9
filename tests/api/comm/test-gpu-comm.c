// SPDX-License-Identifier: MIT
/* Communicators and collectives, on real GPUs or fake ones. Expected values are by arithmetic. */
#include <math.h>
#include <unistd.h>

#include "../../support/ranks.h"

#define ROWS 6
#define COLUMNS 10
#define COUNT ((size_t)ROWS * COLUMNS)
#define ON_STREAM(...) OPTS(lt_compute_opts, .context = ctx, .stream = stream, __VA_ARGS__)

/* Sums and products of these over eight ranks are exact in every dtype, unless they wrap. */
static int value(int of_rank, size_t i)
{
	return 1 + (pattern_at(i * 64 + (size_t)of_rank) == 1);
}

static struct lt_tensor *as(enum lt_dtype dtype, struct lt_device device, struct lt_tensor *t)
{
	return MAKE(lt_tensor_load, t,
		    OPTS(lt_load_opts, .context = ctx, .device = device, .stream = stream,
			 .dtype = dtype));
}

static struct lt_tensor *own_values(enum lt_dtype dtype)
{
	struct lt_tensor *host = MAKE(lt_tensor_new, LAYOUT(LT_F64, ROWS, COLUMNS), CPU);
	double *data = data_of(host);

	for (size_t i = 0; i < COUNT; i++)
		data[i] = value(rank, i);
	return as(dtype, OWN, host);
}

static const double *values_of(struct lt_tensor *t)
{
	OK(lt_comm_wait(comm, stream, &err));
	return data_of(as(LT_F64, CPU, t));
}

static double reduced(enum lt_reduction op, size_t i)
{
	double total = value(0, i);

	for (int r = 1; r < world; r++)
		total = op == LT_REDUCE_PRODUCT ? total * value(r, i) :
			op == LT_REDUCE_MIN	? fmin(total, value(r, i)) :
			op == LT_REDUCE_MAX	? fmax(total, value(r, i)) :
						  total + value(r, i);
	return op == LT_REDUCE_MEAN ? total / world : total;
}

static void check_reduced(struct lt_tensor *t, enum lt_reduction op, bool transposed)
{
	const double *got = values_of(t);

	ck_assert_uint_eq(lt_tensor_numel(t), COUNT);
	for (size_t i = 0; i < COUNT; i++)
		ck_assert_double_eq_tol(
			got[i], reduced(op, transposed ? i % ROWS * COLUMNS + i / ROWS : i), 0.03);
}

RANKS_TEST(all_reduce_takes_each_op_and_dtype)
{
	const enum lt_dtype dtypes[] = { LT_U8,	 LT_I8,	 LT_U32,  LT_I32, LT_U64,
					 LT_I64, LT_F16, LT_BF16, LT_F32, LT_F64 };
	const enum lt_reduction ops[] = { LT_REDUCE_SUM, LT_REDUCE_PRODUCT, LT_REDUCE_MIN,
					  LT_REDUCE_MAX, LT_REDUCE_MEAN };

	join(NULL);
	ck_assert((int)lt_comm_rank(comm) == rank && (int)lt_comm_world(comm) == world &&
		  lt_comm_device(comm).index == rank);
	for (size_t d = 0; d < ARRAY_SIZE(dtypes); d++) {
		struct lt_tensor *x = own_values(dtypes[d]);
		bool real = lt_dtype_kind(dtypes[d]) == LT_KIND_FLOAT;

		for (size_t o = 0; o < ARRAY_SIZE(ops) - !real; o++) {
			struct lt_tensor *y =
				MAKE(lt_comm_all_reduce, comm, ops[o], x, ON_STREAM());

			ck_assert_int_eq(lt_tensor_dtype(y), dtypes[d]);
			check_reduced(y, ops[o], false);
		}
		drop_kept();
	}
}

RANKS_TEST(a_reduction_reaches_only_its_root)
{
	struct lt_tensor *x, *y;

	join(NULL);
	x = own_values(LT_F32);
	y = MAKE(lt_comm_reduce, comm, LT_REDUCE_SUM, x, world - 1, ON_STREAM());
	ck_assert(!y == (rank != world - 1));
	if (y)
		check_reduced(y, LT_REDUCE_SUM, false);
	OK(lt_comm_all_reduce(NULL, comm, LT_REDUCE_MAX, x, ON_STREAM(.dest = x), &err));
	check_reduced(x, LT_REDUCE_MAX, false);
}

RANKS_TEST(broadcast_and_all_gather_move_any_bytes)
{
	const size_t size = 100001;
	struct lt_tensor *host, *x, *all;
	char *bytes = noise(size, (uint64_t)rank);

	join(NULL);
	host = MAKE(lt_tensor_wrap, bytes, size, LAYOUT(LT_F8_E4M3, (int64_t)size), NULL);
	x = copy_on(OWN, host);
	all = MAKE(lt_comm_all_gather, comm, x, ON_STREAM());
	OK(lt_comm_broadcast(comm, x, world / 2, ON_STREAM(), &err));
	OK(lt_comm_wait(comm, stream, &err));
	ck_assert(lt_tensor_rank(all) == 2 && lt_tensor_shape(all)[0] == world);
	for (int r = 0; r < world; r++)
		check_gpu_noise(MAKE(lt_tensor_select, all, 0, r), (uint64_t)r);
	check_gpu_noise(x, (uint64_t)(world / 2));
	free(bytes);
}

RANKS_TEST(views_casts_and_overlaps_go_by_copies)
{
	struct lt_tensor *x, *turned, *room, *all;
	const double *got;

	join(NULL);
	x = own_values(LT_I16);
	turned = MAKE(lt_tensor_transpose, x, 0, 1);
	check_reduced(
		MAKE(lt_comm_all_reduce, comm, LT_REDUCE_MEAN, turned, ON_STREAM(.dtype = LT_F32)),
		LT_REDUCE_MEAN, true);

	/* Every rank's input lies where rank 0's belongs. */
	room = MAKE(lt_tensor_new, LAYOUT(LT_I16, world, ROWS, COLUMNS), OWN);
	all = MAKE(lt_comm_all_gather, comm, MAKE(lt_copy, x, ON_STREAM(.dest = part(room, "[0]"))),
		   ON_STREAM(.dest = room));
	got = values_of(all);
	for (size_t i = 0; i < COUNT * (size_t)world; i++)
		ck_assert_double_eq(got[i], value((int)(i / COUNT), i % COUNT));

	OK(lt_comm_broadcast(comm, part(x, "[:, ::2]"), 0, ON_STREAM(), &err));
	got = values_of(x);
	for (size_t i = 0; i < COUNT; i++)
		ck_assert_double_eq(got[i], value(i % 2 ? rank : 0, i));
	ck_assert_uint_eq(
		lt_tensor_numel(MAKE(lt_comm_all_gather, comm, part(x, "[:0]"), ON_STREAM())), 0);
}

RANKS_TEST(bad_arguments_leave_it_usable)
{
	struct lt_tensor *x, *y;

	join(NULL);
	x = own_values(LT_I32);
	FAILS(lt_comm_broadcast(comm, x, world, ON_STREAM(), &err), -EINVAL, "there is no rank");
	FAILS(lt_comm_all_gather(&y, comm, copy_on(CPU, x), NULL, &err), -EINVAL,
	      "is not on cuda:");
	FAILS(lt_comm_all_reduce(&y, comm, LT_REDUCE_ARGMAX, x, ON_STREAM(), &err), -EINVAL,
	      "ranks reduce by sum");
	FAILS(lt_comm_all_reduce(&y, comm, LT_REDUCE_MEAN, x, ON_STREAM(), &err), -ENOTSUP,
	      "cannot average I32");
	FAILS(lt_comm_all_reduce(&y, comm, LT_REDUCE_SUM, own_values(LT_I16), ON_STREAM(), &err),
	      -ENOTSUP, "cannot reduce I16");
	FAILS(lt_comm_all_gather(&y, comm, x, ON_STREAM(.dest = x), &err), -EINVAL,
	      "the destination is");
	check_reduced(MAKE(lt_comm_all_reduce, comm, LT_REDUCE_SUM, x, ON_STREAM()), LT_REDUCE_SUM,
		      false);
}

RANKS_TEST(ranks_agree_on_the_lowest_failure)
{
	char want[40];

	join(NULL);
	OK(lt_comm_agree(comm, rank, &err));
	err.code = rank >= world / 2 ? -ENOENT - rank + world / 2 : 0;
	snprintf(err.message, sizeof(err.message), "trouble %d", rank);
	snprintf(want, sizeof(want), "rank %d: trouble %d", world / 2, world / 2);
	FAILS(lt_comm_agree(comm, err.code, &err), -ENOENT, want);
	ck_assert_int_eq(lt_comm_agree(comm, rank ? 0 : -EIO, NULL), -EIO);
}

RANKS_TEST(a_wrapped_communicator_stays_the_callers)
{
	ncclComm_t theirs = join_wrapped(NULL);
	int count;

	ck_assert((int)lt_comm_rank(comm) == rank && (int)lt_comm_world(comm) == world &&
		  lt_comm_device(comm).index == rank);
	check_reduced(
		MAKE(lt_comm_all_reduce, comm, LT_REDUCE_SUM, own_values(LT_F32), ON_STREAM()),
		LT_REDUCE_SUM, false);
	lt_comm_free(comm);
	comm = NULL;
	ck_assert(!NCCL(ncclCommCount, theirs, &count) && count == world);
	ck_assert(!NCCL(ncclCommDestroy, theirs));
}

static void join_badly(void)
{
	struct lt_comm_id id = shared_id();

	FAILS(lt_comm_new(&comm, &id, 2, 2, GPU, NULL, &err), -EINVAL, "no rank 2 among 2");
	FAILS(lt_comm_new(&comm, &id, 0, 1, CPU, NULL, &err), -EINVAL, "a CUDA device");
	FAILS(lt_comm_new(&comm, &id, 0, 1, GPU, OPTS(lt_comm_opts, .timeout_ms = -2), &err),
	      -EINVAL, "negative");
	FAILS(lt_comm_wrap(&comm, NULL, NULL, &err), -EINVAL, "is NULL");
	FAILS(lt_comm_new(&comm, &id, 0, 2, GPU, OPTS(lt_comm_opts, .timeout_ms = 200), &err),
	      -ETIMEDOUT,
	      "cannot join as rank 0 of 2: the other ranks have not answered in 200 ms");
}

START_TEST(joining_fails_on_bad_arguments_or_a_missing_rank)
{
	on_ranks(1, join_badly);
}
END_TEST

static void lose_a_rank(void)
{
	struct lt_tensor *x = own_values(LT_F32);
	int ret;

	join(OPTS(lt_comm_opts, .timeout_ms = short_timeout()));
	rank_barrier();
	if (rank == world - 1)
		_exit(0);
	ret = lt_comm_all_reduce(NULL, comm, LT_REDUCE_SUM, x, ON_STREAM(.dest = x), &err);
	ret = ret ? ret : lt_comm_wait(comm, stream, &err);
	ck_assert_msg(ret == -ETIMEDOUT || ret == -EIO, "it returned %d", ret);
	FAILS(lt_comm_agree(comm, 0, &err), -EPIPE, "the communicator is broken: ");
	CU(cuStreamSynchronize, stream);
}

START_TEST(a_dead_rank_breaks_it_and_frees_the_stream)
{
	on_ranks(world_sizes[_i], lose_a_rank);
}
END_TEST

void add_tests(TCase *tests)
{
	int count = require_ranks();

	require_kernels();
	tcase_add_loop_test(tests, all_reduce_takes_each_op_and_dtype, 0, count > 3 ? 3 : count);
	tcase_add_loop_test(tests, a_reduction_reaches_only_its_root, 0, count);
	tcase_add_loop_test(tests, broadcast_and_all_gather_move_any_bytes, 0, count);
	tcase_add_loop_test(tests, views_casts_and_overlaps_go_by_copies, 0, count);
	tcase_add_loop_test(tests, bad_arguments_leave_it_usable, 0, 1);
	tcase_add_loop_test(tests, ranks_agree_on_the_lowest_failure, 0, count);
	tcase_add_loop_test(tests, a_wrapped_communicator_stays_the_callers, 0, count);
	tcase_add_test(tests, joining_fails_on_bad_arguments_or_a_missing_rank);
	if (world_sizes[count - 1] > 1)
		tcase_add_loop_test(tests, a_dead_rank_breaks_it_and_frees_the_stream, count - 1,
				    count);
}
