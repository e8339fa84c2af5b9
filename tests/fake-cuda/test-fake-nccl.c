// SPDX-License-Identifier: MIT
/* What only the fake NCCL can show: that it catches misuse, and how ranks take each fault. */
#include <sys/mman.h>
#include <unistd.h>

#include "../support/ranks.h"
#include "fake.h"
#include "nccl-fake.h"

/* Two ranks in one thread, each with a context, and a buffer of 64 floats. */
static struct side {
	CUcontext context;
	ncclComm_t comm;
	char *data;
} sides[2], *const a = &sides[0], *const b = &sides[1];

static void enter(const struct side *side)
{
	CUcontext popped;

	CU(cuCtxPopCurrent, &popped);
	CU(cuCtxPushCurrent, side->context);
}

static ncclResult_t poll_until_done(const struct side *side)
{
	ncclResult_t state;

	do
		NCCL(ncclCommGetAsyncError, side->comm, &state);
	while (state == ncclInProgress);
	return state;
}

static void start_joining(int second_gpu, int second_rank, int second_world)
{
	ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
	ncclUniqueId id;

	setenv("FAKE_CUDA_SCHEDULE", "eager", 1);
	config.blocking = 0;
	NCCL(ncclGetUniqueId, &id);
	for (int i = 0; i < 2; i++) {
		struct lt_device device = { LT_DEVICE_CUDA, i ? second_gpu : 0 };

		CU(cuDevicePrimaryCtxRetain, &sides[i].context, device.index);
		enter(&sides[i]);
		sides[i].data = data_of(MAKE(lt_tensor_new, LAYOUT(LT_F32, 64), device));
		NCCL(ncclCommInitRankConfig, &sides[i].comm, i ? second_world : 2, id,
		     i ? second_rank : 0, &config);
	}
	enter(a);
}

static ncclResult_t sum(const struct side *side, const char *from, size_t count, CUstream on)
{
	return NCCL(ncclAllReduce, from, side->data, count, ncclFloat32, ncclSum, side->comm, on);
}

static const char *const complaints[] = {
	"without the communicator's GPU current",
	"GPU memory of another context",
	"a stream that belongs to another context",
	"cross the edge",
	"are not GPU memory",
	"misaligned",
	"overlap, but not in place",
	"in progress",
	"destroyed or aborted",
	"differ in the count",
	"differ in the type",
	"differ in the op",
	"differ in the collective",
	"differ in the root",
};
#define FIRST_MISMATCH 9

static void mismatch(int how)
{
	if (how == 4)
		NCCL(ncclBroadcast, a->data, a->data, 8, ncclFloat32, 0, a->comm, NULL);
	else
		sum(a, a->data, 8, NULL);
	poll_until_done(a);
	enter(b);
	if (how < 3)
		NCCL(ncclAllReduce, b->data, b->data, how == 0 ? 9 : 8,
		     how == 1 ? ncclInt32 : ncclFloat32, how == 2 ? ncclMax : ncclSum, b->comm,
		     NULL);
	else
		NCCL(ncclBroadcast, b->data, b->data, 8, ncclFloat32, 1, b->comm, NULL);
	poll_until_done(b);
}

static void misuse(int how)
{
	float host[8];

	start_joining(1, 1, 2);
	ck_assert(!poll_until_done(a) && !poll_until_done(b));
	if (how >= FIRST_MISMATCH) {
		mismatch(how - FIRST_MISMATCH);
		return;
	}
	if (how == 2)
		enter(b);
	if (how == 7)
		sum(a, a->data, 8, NULL);
	if (how == 8)
		NCCL(ncclCommAbort, a->comm);
	sum(how == 0 || how == 2 ? b : a,
	    how == 1 || how == 2 ? b->data :
	    how == 4		 ? (char *)host :
	    how == 5		 ? a->data + 130 :
	    how == 6		 ? a->data + 4 :
				   a->data,
	    how == 3 ? 65 : 8, stream);
	poll_until_done(how == 2 ? b : a);
}

START_TEST(the_fake_catches_misuse)
{
	check_complaint(misuse, _i, complaints[_i]);
}
END_TEST

static void misjoin(int how)
{
	start_joining(1, how ? 1 : 0, how ? 3 : 2);
}

START_TEST(the_fake_catches_ranks_that_do_not_fit_together)
{
	check_complaint(misjoin, _i,
			_i ? "one rank says that there are 2, and another 3" : "has joined twice");
}
END_TEST

START_TEST(the_fake_returns_the_errors_of_the_real_one)
{
	gpu_setup();
	start_joining(0, 1, 2);
	ck_assert_int_eq(poll_until_done(a), ncclInvalidUsage);
	start_joining(1, 1, 2);
	ck_assert(!poll_until_done(a) && !poll_until_done(b));
	ck_assert_int_eq(NCCL(ncclBroadcast, a->data, a->data, 8, ncclInt8, 2, a->comm, stream),
			 ncclInvalidArgument);
}
END_TEST

enum fault { NCCL_FAILS, NCCL_FAILS_LATE, RANK_DIES, DRIVER_FAILS, FAULTS };

static struct {
	enum fault fault;
	long call;
	int timeout_ms;
	_Atomic bool missed; /* rank 1 made fewer calls than that */
	_Atomic int loaded;
} * trial;

static const size_t sizes[] = { 1500, 3 };

/* However the load ends, it ends, leaks nothing, and gives either an error or the right bytes. */
static void load_with_a_fault(void)
{
	struct fake_nccl *nccl = nccl_symbol("fake_nccl");
	struct fake_cuda *cuda = driver_symbol("fake_cuda");
	struct lt_comm_id id = shared_id();
	struct lt_tensor *results[ARRAY_SIZE(sizes)];
	size_t count;
	struct lt_load_item *items = open_items("m", &count, ctx);
	int ret;

	OK(lt_device_init(OWN, &err));
	if (rank && trial->fault == DRIVER_FAILS)
		cuda->fail_call = cuda->calls + trial->call;
	else if (rank)
		*nccl = (struct fake_nccl){ .fail_call = trial->call,
					    .late = trial->fault == NCCL_FAILS_LATE,
					    .fatal = trial->fault == RANK_DIES };
	rank_barrier();
	ret = lt_comm_new(
		&comm, &id, rank, world, OWN,
		OPTS(lt_comm_opts, .exchange_bytes = 1024, .timeout_ms = trial->timeout_ms), &err);
	if (!ret)
		ret = lt_comm_load(results, comm, items, count, NULL, &err);
	lt_comm_free(comm);
	comm = NULL;
	if (rank)
		trial->missed = cuda->calls < cuda->fail_call || nccl->calls < nccl->fail_call;
	cuda->fail_call = 0;
	ck_assert_msg(!ret || ret == -EIO || ret == -ENOMEM || ret == -ETIMEDOUT, "%s",
		      err.message);
	for (size_t i = 0; !ret && i < count; i++)
		check_gpu_noise(keep(results[i]), i);
	trial->loaded += !ret;
	ck_assert_int_eq(nccl->comms, 0);
	free_items(items, count);
}

START_TEST(no_fault_in_one_rank_hangs_a_load)
{
	long step = getenv("LT_TEST_THOROUGH") ? 1 : _i == DRIVER_FAILS ? 7 : 2, failures = 0;

	save("m", model_blob(sizes, ARRAY_SIZE(sizes)));
	trial = mmap(NULL, sizeof(*trial), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	ck_assert(trial != MAP_FAILED);
	trial->fault = (enum fault)_i;
	trial->call = step > 1 ? 1 + _i % 2 : 1;
	trial->timeout_ms = 60;
	do {
		trial->missed = false;
		trial->loaded = 0;
		on_ranks(2, load_with_a_fault);
		failures += !trial->missed && trial->loaded < 2;
		/* With no fault to blame, a failure means that this machine is busy. */
		if (trial->missed)
			trial->timeout_ms *= 2;
		else
			trial->call += step;
		ck_assert_int_lt(trial->timeout_ms, 60000);
	} while (!trial->missed || trial->loaded < 2);
	ck_assert_int_ge(failures, 3);
}
END_TEST

void add_tests(TCase *tests)
{
	require_gpu();
	if (!nccl_symbol("fake_nccl"))
		skip("this is not the fake NCCL");
	tcase_add_loop_test(tests, the_fake_catches_misuse, 0, ARRAY_SIZE(complaints));
	tcase_add_loop_test(tests, the_fake_catches_ranks_that_do_not_fit_together, 0, 2);
	tcase_add_test(tests, the_fake_returns_the_errors_of_the_real_one);
	tcase_add_loop_test(tests, no_fault_in_one_rank_hangs_a_load, 0, FAULTS);
}
