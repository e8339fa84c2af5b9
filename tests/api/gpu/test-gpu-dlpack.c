// SPDX-License-Identifier: MIT
/* DLPack with GPU and pinned memory. It runs on a real GPU in the GPU kit. */
#include "../../support/dlpack-peer.h"
#include "../../support/gpu.h"

#define SIZE MiB

static void check_filled(const void *data, int byte)
{
	char *want = memset(malloc(SIZE), byte, SIZE);

	check_bytes(data, want, SIZE);
	free(want);
}

/* A real GPU gets to it only after a while, and the fake as late as it can. */
static void fill_later(CUdeviceptr address, unsigned char byte)
{
	CU(cuLaunchHostFunc, stream, delay_stream, NULL);
	CU(cuMemsetD8Async, address, byte, SIZE, stream);
}

START_TEST(the_consumers_stream_waits_for_the_producers)
{
	struct lt_tensor *t = copy_on(GPU, noise_tensor(SIZE, 1));
	void *seen = data_of(copy_on(PINNED, noise_tensor(SIZE, 2)));
	struct lt_dlpack_opts opts = { .size = sizeof(opts), .stream = stream };
	struct DLManagedTensorVersioned *m;
	CUstream theirs;

	CU(cuStreamCreate, &theirs, CU_STREAM_NON_BLOCKING);
	opts.consumer_stream = theirs;
	fill_later(address_of(t), 7);
	m = export_dlpack(t, &opts);
	ck_assert_int_eq(m->tensor.device_type, ON_CUDA);
	CU(cuMemcpyDtoHAsync, seen, (CUdeviceptr)m->tensor.data, SIZE, theirs);
	CU(cuStreamSynchronize, theirs);
	check_filled(seen, 7);
	m->deleter(m);
	CU(cuStreamDestroy, theirs);
}
END_TEST

static struct lt_allocator_stats stats_of(struct lt_device device)
{
	struct lt_allocator_stats stats = { .size = sizeof(stats) };

	OK(lt_allocator_query(&stats, ctx, device, &err));
	return stats;
}

START_TEST(lent_memory_lives_until_deleted_and_is_never_cached)
{
	struct lt_device device = _i ? PINNED : GPU;
	struct DLManagedTensorVersioned *m =
		export_dlpack(copy_on(device, noise_tensor(SIZE, 1)), NULL);

	drop_kept();
	ck_assert_uint_ge(stats_of(device).used_bytes, SIZE);
	m->deleter(m);
	ck_assert(!stats_of(device).used_bytes && !stats_of(device).cached_bytes);

	copy_on(device, noise_tensor(SIZE, 1));
	drop_kept();
	ck_assert_uint_ge(stats_of(device).cached_bytes, SIZE);
}
END_TEST

START_TEST(pinned_memory_can_pass_for_the_cpus)
{
	struct lt_tensor *t = copy_on(PINNED, noise_tensor(SIZE, 1));
	struct DLManagedTensorVersioned *m =
		export_dlpack(t, OPTS(lt_dlpack_opts, .flags = _i ? LT_DLPACK_AS_CPU : 0));

	ck_assert_int_eq(m->tensor.device_type, _i ? ON_CPU : ON_CUDA_HOST);
	check_noise(m->tensor.data, SIZE, 1);
	ck_assert_int_eq(lt_tensor_device(MAKE(lt_dlpack_import, m)).type,
			 _i ? LT_DEVICE_CPU : LT_DEVICE_PINNED);
}
END_TEST

static void note_done(void *done)
{
	*(int *)done = 10;
}

START_TEST(an_import_is_read_in_order_and_deleted_after_its_fences)
{
	int events = 0;
	struct DLManagedTensorVersioned m = {
		.major = 1,
		.manager = &events,
		.deleter = count_deletion,
		.tensor = { NULL, ON_CUDA, .ndim = 1, .dtype = { 1, 8, 1 },
			    .shape = (int64_t[]){ SIZE } },
	};
	struct lt_tensor *t;
	CUdeviceptr theirs;

	CU(cuMemAlloc, &theirs, SIZE);
	memcpy(&m.tensor.data, &theirs, sizeof(theirs));
	fill_later(theirs, 9);
	t = MAKE(lt_dlpack_import, &m);
	check_filled(data_of(copy_on(CPU, t)), 9);

	fill_later(theirs, 0);
	CU(cuLaunchHostFunc, stream, note_done, &events);
	OK(lt_tensor_fence(t, stream, &err));
	drop_kept();
	ck_assert_int_eq(events, 11);
	CU(cuMemFree, theirs);
}
END_TEST

void add_tests(TCase *tests)
{
	require_gpu();
	tcase_add_checked_fixture(tests, gpu_setup, gpu_teardown);
	tcase_add_test(tests, the_consumers_stream_waits_for_the_producers);
	tcase_add_loop_test(tests, lent_memory_lives_until_deleted_and_is_never_cached, 0, 2);
	tcase_add_loop_test(tests, pinned_memory_can_pass_for_the_cpus, 0, 2);
	tcase_add_test(tests, an_import_is_read_in_order_and_deleted_after_its_fences);
}
