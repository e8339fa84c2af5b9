// SPDX-License-Identifier: MIT
/* The caching allocator, and workspaces. */
#include <pthread.h>
#include <stdatomic.h>

#include "../../support/gpu.h"

#define DEVICE (_i ? PINNED : GPU)
#define PLACE(where, on) OPTS(lt_place_opts, .context = ctx, .device = (where), .stream = (on))
#define CONFIGURE(device, ...) \
	lt_allocator_configure(ctx, device, OPTS(lt_allocator_opts, __VA_ARGS__), &err)

static struct lt_allocator_stats stats_of(struct lt_device device)
{
	struct lt_allocator_stats stats = { .size = sizeof(stats) };

	OK(lt_allocator_query(&stats, ctx, device, &err));
	return stats;
}

static struct lt_tensor *take(struct lt_device device, size_t size, void *on)
{
	struct lt_tensor *t;

	OK(lt_tensor_alloc(&t, LAYOUT(LT_U8, (int64_t)size), PLACE(device, on), &err));
	return t;
}

START_TEST(freed_memory_is_reused_counted_and_trimmed)
{
	struct lt_tensor *a = take(DEVICE, MiB, stream), *b = take(DEVICE, 2 * MiB, stream);
	void *address = data_of(a);
	struct lt_allocator_stats s;

	lt_tensor_unref(a);
	s = stats_of(DEVICE);
	ck_assert(s.used_bytes == 2 * MiB && s.cached_bytes == MiB && !s.limit_bytes);
	CU(cuStreamSynchronize, stream);
	keep(take(DEVICE, MiB / 2, stream)); /* which would waste half */
	a = take(DEVICE, MiB - 100, stream);
	ck_assert_ptr_eq(data_of(a), address);
	lt_tensor_unref(a);
	lt_tensor_unref(b);
	OK(lt_allocator_trim(ctx, DEVICE, &err));
	s = stats_of(DEVICE);
	ck_assert(s.used_bytes == MiB / 2 && !s.cached_bytes && s.peak_bytes == 3 * MiB + MiB / 2);
	ck_assert(s.allocations == 4 && s.reuses == 1);
}
END_TEST

START_TEST(busy_memory_goes_to_its_own_stream_and_to_no_other)
{
	struct lt_tensor *t, *copy = MAKE(lt_tensor_new, LAYOUT(LT_U8, MiB), GPU);
	struct lt_tensor *from = copy_on(PINNED, noise_tensor(MiB, 1));
	void *address, *other;

	OK(lt_stream_new(&other, GPU, 0, &err));
	t = take(GPU, MiB, stream);
	address = data_of(t);
	CU(cuMemcpyHtoDAsync, address_of(t), data_of(from), MiB, stream);
	CU(cuLaunchHostFunc, stream, delay_stream, NULL);
	CU(cuMemcpyDtoDAsync, address_of(copy), address_of(t), MiB, stream);
	lt_tensor_unref(t);
	FAILS(lt_stream_wait(GPU, stream, 0, &err), -EAGAIN, "");

	t = take(GPU, MiB, other);
	ck_assert_ptr_ne(data_of(t), address);
	keep(take(GPU, MiB, stream));
	ck_assert_uint_eq(stats_of(GPU).reuses, 1);
	check_gpu_noise(copy, 1);
	lt_tensor_unref(t);
	lt_stream_free(GPU, other);
}
END_TEST

/* The host, unlike a stream, would write at once. */
START_TEST(busy_pinned_memory_goes_to_nobody)
{
	struct lt_tensor *t = take(PINNED, MiB, stream), *copy = keep(take(GPU, MiB, stream));

	memcpy(data_of(t), data_of(noise_tensor(MiB, 1)), MiB);
	CU(cuLaunchHostFunc, stream, delay_stream, NULL);
	CU(cuMemcpyHtoDAsync, address_of(copy), data_of(t), MiB, stream);
	lt_tensor_unref(t);
	memset(data_of(keep(take(PINNED, MiB, stream))), 0, MiB);
	check_gpu_noise(copy, 1);
}
END_TEST

START_TEST(a_limit_holds_and_the_cache_gives_way_to_it)
{
	struct lt_tensor *t;

	OK(CONFIGURE(DEVICE, .limit_bytes = 4 * MiB));
	t = take(DEVICE, 3 * MiB, stream);
	FAILS(lt_tensor_alloc(&t, LAYOUT(LT_U8, 2 * MiB), PLACE(DEVICE, stream), &err), -ENOMEM,
	      "3145728 are in use, and the allocator's limit is 4194304");
	lt_tensor_unref(t);
	keep(take(DEVICE, 2 * MiB, stream));
	keep(take(DEVICE, 2 * MiB, stream));
	ck_assert_uint_eq(stats_of(DEVICE).peak_bytes, 4 * MiB);
}
END_TEST

START_TEST(loads_and_compute_calls_keep_to_the_limit_too)
{
	struct lt_tensor *t, *host = noise_tensor(3 * MiB, 0);
	struct lt_load_opts *opts = OPTS(lt_load_opts, .context = ctx, .device = GPU);

	OK(CONFIGURE(GPU, .limit_bytes = 4 * MiB));
	t = MAKE(lt_tensor_load, host, opts);
	FAILS(lt_copy(&t, t, OPTS(lt_compute_opts, .context = ctx), &err), -ENOMEM, "limit");
	FAILS(lt_tensor_load(&t, host, opts, &err), -ENOMEM, "limit");
}
END_TEST

START_TEST(settings_are_checked_and_a_fraction_is_of_the_whole_gpu)
{
	size_t free_bytes, total_bytes;

	CU(cuMemGetInfo, &free_bytes, &total_bytes);
	OK(CONFIGURE(GPU, .limit_fraction = 0.25));
	FAILS(CONFIGURE(GPU, .limit_fraction = 1.5), -EINVAL, "fraction");
	FAILS(CONFIGURE(GPU, .limit_fraction = 0.5, .limit_bytes = 1), -EINVAL, "either");
	FAILS(CONFIGURE(GPU, .flags = 2), -EINVAL, "flag");
	FAILS(CONFIGURE(CPU), -EINVAL, "only GPU and pinned");
	ck_assert_uint_eq(stats_of(GPU).limit_bytes, total_bytes / 4);
}
END_TEST

START_TEST(the_cache_keeps_no_more_than_it_may)
{
	struct lt_tensor *t[3];

	OK(CONFIGURE(GPU, .cache_bytes = 2 * MiB, .flags = _i ? LT_ALLOCATOR_NO_CACHE : 0));
	for (int i = 0; i < 3; i++)
		t[i] = take(GPU, MiB, stream);
	for (int i = 0; i < 3; i++) {
		lt_tensor_unref(t[i]);
		CU(cuStreamSynchronize, stream);
	}
	ck_assert_uint_eq(stats_of(GPU).cached_bytes, _i ? 0 : 2 * MiB);
}
END_TEST

/* One piece of the caller's memory, which is lent to one taker at a time. */
struct lender {
	struct lt_tensor *memory;
	atomic_int loans;
	size_t nbytes;
};

static int get(void **out, size_t nbytes, struct lt_device device, void *arg)
{
	struct lender *l = arg;

	if (l->loans || device.type != lt_tensor_device(l->memory).type)
		return -EDQUOT;
	l->loans++;
	l->nbytes = nbytes;
	return lt_tensor_data(out, l->memory, NULL);
}

static void put(void *data, size_t nbytes, struct lt_device device, void *arg)
{
	struct lender *l = arg;

	l->loans -= nbytes == l->nbytes;
}

START_TEST(the_callers_allocator_serves_loads_and_gets_its_memory_back)
{
	struct lender l = { .memory = MAKE(lt_tensor_new, LAYOUT(LT_U8, 2 * MiB), DEVICE) };
	struct lt_load_opts *opts = OPTS(lt_load_opts, .context = ctx, .device = DEVICE);
	struct lt_tensor *t, *host = noise_tensor(MiB, 3);

	FAILS(CONFIGURE(DEVICE, .get = get), -EINVAL, "both");
	OK(CONFIGURE(DEVICE, .get = get, .put = put, .arg = &l));
	OK(lt_tensor_load(&t, host, opts, &err));
	ck_assert_uint_le((char *)data_of(t) - (char *)data_of(l.memory), l.nbytes - MiB);
	check_noise(data_of(copy_on(CPU, t)), MiB, 3);
	FAILS(lt_tensor_load(&t, host, opts, &err), -EDQUOT, "the caller's allocator");

	OK(CONFIGURE(DEVICE));
	ck_assert_int_eq(l.loans, 1);
	lt_tensor_unref(t);
	ck_assert_int_eq(l.loans, 0);
}
END_TEST

START_TEST(a_tensor_outlives_its_allocators_context)
{
	struct lt_tensor *t = copy_on(GPU, noise_tensor(MiB, 4));

	lt_context_unref(ctx);
	ctx = NULL;
	check_gpu_noise(t, 4);
}
END_TEST

/* Each thread marks what it takes, and reads the mark back after it has dropped the tensor. */
static void *churn(void *arg)
{
	unsigned char mark = (unsigned char)(uintptr_t)arg, *got;
	struct lt_tensor *t, *results;
	CUcontext context;
	void *s;

	CU(cuDevicePrimaryCtxRetain, &context, 0);
	CU(cuCtxPushCurrent, context);
	ck_assert(!lt_stream_new(&s, GPU, 0, NULL));
	ck_assert(!lt_tensor_new(&results, LAYOUT(LT_U8, 200), PINNED, NULL) &&
		  !lt_tensor_data((void **)&got, results, NULL));
	for (int i = 0; i < 200; i++) {
		void *data;

		ck_assert(!lt_tensor_alloc(&t, LAYOUT(LT_U8, 4096 << i % 3), PLACE(GPU, s), NULL) &&
			  !lt_tensor_data(&data, t, NULL));
		CU(cuMemsetD8Async, (CUdeviceptr)data, mark, 4096, s);
		if (i % 5 == 0)
			CU(cuStreamSynchronize, s);
		CU(cuMemcpyDtoHAsync, got + i, (CUdeviceptr)data, 1, s);
		lt_tensor_unref(t);
	}
	CU(cuStreamSynchronize, s);
	for (int i = 0; i < 200; i++)
		ck_assert_int_eq(got[i], mark);
	lt_tensor_unref(results);
	lt_stream_free(GPU, s);
	return NULL;
}

START_TEST(threads_share_a_tight_allocator)
{
	pthread_t threads[4];

	OK(CONFIGURE(GPU, .limit_bytes = 128 * KiB));
	for (uintptr_t i = 0; i < ARRAY_SIZE(threads); i++) /* NOLINTNEXTLINE(performance-*) */
		ck_assert(!pthread_create(&threads[i], NULL, churn, (void *)(i + 1)));
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		pthread_join(threads[i], NULL);
	ck_assert_uint_le(stats_of(GPU).peak_bytes, 128 * KiB);
	ck_assert_uint_eq(stats_of(GPU).used_bytes, 0);
	ck_assert_uint_eq(stats_of(GPU).allocations, 800);
}
END_TEST

static struct lt_tensor *push(struct lt_workspace *w, size_t size)
{
	struct lt_tensor *t;

	OK(lt_workspace_tensor(&t, w, LAYOUT(LT_U8, (int64_t)size), &err));
	return t;
}

START_TEST(a_workspace_reuses_what_a_scope_gave_up_and_nobody_kept)
{
	struct lt_device device = _i ? CPU : GPU;
	struct lt_workspace *w;
	void *outer, *inner = NULL;
	struct lt_tensor *t;
	size_t mark;

	OK(lt_workspace_new(&w, PLACE(device, stream), &err));
	outer = data_of(push(w, MiB));
	mark = lt_workspace_mark(w);
	for (int round = 0; round < 3; round++) {
		t = push(w, MiB >> round);
		ck_assert(data_of(t) != outer && (!inner || data_of(t) == inner));
		inner = data_of(t);
		for (int i = 0; i < 40; i++)
			ck_assert_ptr_ne(data_of(push(w, 100)), inner);
		lt_workspace_unwind(w, mark);
	}
	ck_assert_uint_eq(stats_of(GPU).allocations, _i ? 0 : 42);

	t = part(push(w, MiB), "[:10]");
	lt_workspace_unwind(w, mark);
	ck_assert_ptr_ne(data_of(push(w, MiB)), data_of(t));
	ck_assert_int_eq(lt_tensor_device(t).type, device.type);
	lt_workspace_free(w);
}
END_TEST

void add_tests(TCase *tests)
{
	require_gpu();
	tcase_add_checked_fixture(tests, gpu_setup, gpu_teardown);
	tcase_add_loop_test(tests, freed_memory_is_reused_counted_and_trimmed, 0, 2);
	tcase_add_test(tests, busy_memory_goes_to_its_own_stream_and_to_no_other);
	tcase_add_test(tests, busy_pinned_memory_goes_to_nobody);
	tcase_add_loop_test(tests, a_limit_holds_and_the_cache_gives_way_to_it, 0, 2);
	tcase_add_test(tests, loads_and_compute_calls_keep_to_the_limit_too);
	tcase_add_test(tests, settings_are_checked_and_a_fraction_is_of_the_whole_gpu);
	tcase_add_loop_test(tests, the_cache_keeps_no_more_than_it_may, 0, 2);
	tcase_add_loop_test(tests, the_callers_allocator_serves_loads_and_gets_its_memory_back, 0,
			    2);
	tcase_add_test(tests, a_tensor_outlives_its_allocators_context);
	tcase_add_test(tests, threads_share_a_tight_allocator);
	tcase_add_loop_test(tests, a_workspace_reuses_what_a_scope_gave_up_and_nobody_kept, 0, 2);
}
