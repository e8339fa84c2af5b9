// SPDX-License-Identifier: MIT
/*
 * Dropping memory while the GPU is busy: no drop waits for it, and nothing that it uses is freed or
 * reused. A drop that waits never returns, since the same thread has yet to open the gate.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "../../fake-cuda/fake.h"
#include "../../support/dlpack-peer.h"
#include "../../support/gpu.h"
#include "../../support/streamed.h"

#define SIZE UNIT
#define DEVICE (_i & 1 ? PINNED : GPU)
#define CONFIGURE(device, ...) \
	OK(lt_allocator_configure(ctx, device, OPTS(lt_allocator_opts, __VA_ARGS__), &err))

static struct fake_cuda *fake;
static CUstream theirs; /* which the library is never told of */
static struct lt_tensor *seen;

static void setup(void)
{
	CU(cuStreamCreate, &theirs, CU_STREAM_NON_BLOCKING);
	OK(lt_tensor_new(&seen, LAYOUT(LT_U8, SIZE), GPU, &err));
	/* A driver may hold pinning and the loading of kernels up behind the gate. */
	OK(lt_context_prepare(ctx, GPU, &err));
}

static void teardown(void)
{
	CU(cuStreamDestroy, theirs);
	lt_tensor_unref(seen);
}

static void choose_driver(bool old)
{
	if (old)
		setenv("FAKE_CUDA_OLD_DRIVER", "1", 1);
}

static struct lt_allocator_stats stats_of(struct lt_device device)
{
	struct lt_allocator_stats stats = { .size = sizeof(stats) };

	OK(lt_allocator_query(&stats, ctx, device, &err));
	return stats;
}

/* As a consumer does that queues a read behind a long kernel, and drops the tensor at once. */
static struct DLManagedTensorVersioned *lend_and_queue_read(struct lt_tensor *t)
{
	struct DLManagedTensorVersioned *m =
		export_dlpack(t, OPTS(lt_dlpack_opts, .stream = stream, .consumer_stream = stream));

	close_gate(theirs);
	if (lt_tensor_device(t).type == LT_DEVICE_CUDA)
		CU(cuMemcpyDtoDAsync, address_of(seen), (CUdeviceptr)m->tensor.data, SIZE, theirs);
	else
		CU(cuMemcpyHtoDAsync, address_of(seen), m->tensor.data, SIZE, theirs);
	return m;
}

/* First gives whatever is wrongly under way the time to finish. */
static void finish_read(uint64_t seed)
{
	usleep(30000);
	open_gate();
	CU(cuStreamSynchronize, theirs);
	check_gpu_noise(seen, seed);
}

START_TEST(lent_memory_is_freed_only_after_the_consumers_work)
{
	struct DLManagedTensorVersioned *m;

	choose_driver(_i & 2);
	m = lend_and_queue_read(copy_on(DEVICE, noise_tensor(SIZE, 1)));
	drop_kept();
	m->deleter(m);
	ck_assert(!stats_of(DEVICE).used_bytes && !stats_of(DEVICE).cached_bytes);
	finish_read(1);
}
END_TEST

START_TEST(lent_registered_memory_is_unregistered_only_after_the_consumers_work)
{
	struct lt_tensor *host = copy_on(CPU, noise_tensor(SIZE, 1)), *registered;
	struct DLManagedTensorVersioned *m;

	choose_driver(_i);
	OK(lt_tensors_register(&registered, &host, 1, GPU, &err));
	m = lend_and_queue_read(registered);
	lt_tensor_unref(registered);
	m->deleter(m);
	finish_read(1);
	/* It can be registered again at once. */
	OK(lt_tensors_register(&registered, &host, 1, GPU, &err));
	lt_tensor_unref(registered);
}
END_TEST

static atomic_int puts_made;

static int get(void **out, size_t nbytes, struct lt_device device, void *memory)
{
	return lt_tensor_data(out, memory, NULL);
}

static void put(void *data, size_t nbytes, struct lt_device device, void *memory)
{
	puts_made++;
}

START_TEST(the_callers_allocator_gets_lent_memory_back_only_after_the_consumers_work)
{
	struct lt_tensor *memory, *source = noise_tensor(SIZE, 1), *t;
	struct DLManagedTensorVersioned *m;

	choose_driver(_i & 2);
	memory = MAKE(lt_tensor_new, LAYOUT(LT_U8, SIZE), DEVICE);
	CONFIGURE(DEVICE, .get = get, .put = put, .arg = memory, .flags = LT_ALLOCATOR_NO_CACHE);
	OK(lt_tensor_load(&t, source, OPTS(lt_load_opts, .context = ctx, .device = DEVICE), &err));
	m = lend_and_queue_read(t);
	lt_tensor_unref(t);
	m->deleter(m);
	usleep(30000);
	ck_assert_int_eq(puts_made, 0);
	finish_read(1);
	OK(lt_allocator_trim(ctx, DEVICE, &err));
	ck_assert_int_eq(puts_made, 1);
}
END_TEST

/* The first batch is noise with seed 1, and the others are other bytes. */
START_TEST(a_lent_batch_is_reused_only_after_the_consumers_work)
{
	struct lt_tensor *rows =
		MAKE(lt_tensor_reshape, noise_tensor(8 * SIZE, 1), (int64_t[]){ 8, SIZE }, 2);
	struct lt_field field = { .size = sizeof(field), .name = "x", .shards = &rows, .count = 1 };
	struct DLManagedTensorVersioned *m;
	struct lt_loader *loader;
	struct lt_batch *batch;
	struct lt_dataset *set;

	choose_driver(_i & 2);
	OK(lt_dataset_new(&set, &field, 1, OPTS(lt_dataset_opts, .context = ctx), &err));
	OK(lt_loader_new(&loader, set,
			 OPTS(lt_loader_opts, .batch_size = 1, .device = DEVICE, .stream = stream,
			      .depth = 1),
			 &err));
	ck_assert_int_eq(lt_loader_next(loader, LT_FOREVER, &batch, &err), 1);
	ck_assert(readable(lt_loader_fd(loader, &err), -1));
	m = lend_and_queue_read(lt_batch_tensor(batch, "x"));
	lt_batch_free(batch);
	m->deleter(m);
	for (int i = 0; i < 4 && lt_loader_next(loader, 30, &batch, &err) > 0; i++)
		lt_batch_free(batch);
	finish_read(1);
	ck_assert_int_eq(lt_loader_next(loader, LT_FOREVER, &batch, &err), 1);
	lt_batch_free(batch);
	lt_loader_free(loader);
	lt_dataset_unref(set);
}
END_TEST

START_TEST(a_lent_group_is_evicted_only_after_the_consumers_work)
{
	struct DLManagedTensorVersioned *m;
	struct lt_tensor *next;

	choose_driver(_i & 2);
	make_groups(NULL, 2, ctx);
	START(.device = DEVICE, .stream = stream, .budget = room_for(1, 0));
	m = lend_and_queue_read(acquire(0));
	m->deleter(m);
	release(0);
	FAILS(lt_streamer_acquire(streamer, 1, 30, &next, &err), -EAGAIN, "");
	finish_read(0);
	check_noise(data_of(copy_on(CPU, acquire(1))), SIZE, 1);
	release(1);
	stop_streamer();
}
END_TEST

static long live_blocks(void)
{
	return fake ? fake->allocations + fake->registrations : 0;
}

enum { PAST_THE_CACHE, NO_CACHE, CONTEXT_GONE, REASONS };

START_TEST(memory_that_goes_back_to_the_driver_holds_up_no_drop)
{
	struct lt_tensor *t;
	long live;

	if (fake)
		fake->hidden_waits = true;
	CONFIGURE(DEVICE, .cache_bytes = 1,
		  .flags = _i / 2 == NO_CACHE ? LT_ALLOCATOR_NO_CACHE : 0);
	OK(lt_tensor_load(&t, noise_tensor(SIZE, 1),
			  OPTS(lt_load_opts, .context = ctx, .device = DEVICE), &err));
	if (_i / 2 == CONTEXT_GONE) {
		lt_context_unref(ctx);
		ctx = NULL;
	}
	close_gate(theirs);
	live = live_blocks();
	lt_tensor_unref(t);
	open_gate();
	/* It goes back with no further call. */
	while (fake && live_blocks() != live - 1)
		usleep(1000);
}
END_TEST

START_TEST(registered_memory_of_the_librarys_holds_up_no_drop)
{
	struct lt_tensor *host = copy_on(CPU, noise_tensor(SIZE, 1)), *registered;

	OK(lt_tensors_register(&registered, &host, 1, GPU, &err));
	drop_kept();
	if (fake)
		fake->hidden_waits = true;
	close_gate(theirs);
	lt_tensor_unref(registered);
	open_gate();
}
END_TEST

START_TEST(a_file_in_the_callers_buffer_is_unregistered_within_the_drop)
{
	struct blob model = model_blob((size_t[]){ SIZE }, 1);
	struct lt_tensor *mapped, *registered;
	struct lt_file *file;
	long live = live_blocks();

	OK(lt_file_open_memory(&file, model.data, model.size, NULL, &err));
	mapped = MAKE(lt_tensor_map, MAKE(lt_file_tensor, file, "t0"), 0);
	OK(lt_tensors_register(&registered, &mapped, 1, GPU, &err));
	CU(cuLaunchHostFunc, theirs, delay_stream, NULL);
	CU(cuMemcpyHtoDAsync, address_of(seen), data_of(registered), SIZE, theirs);
	OK(lt_tensor_fence(registered, theirs, &err));
	lt_tensor_unref(registered);
	ck_assert_int_eq(live_blocks(), live);
	drop_kept();
	lt_file_unref(file);
	free(model.data);
	check_gpu_noise(seen, 0);
}
END_TEST

static void *open_later(void *opened)
{
	usleep(100000);
	*(atomic_bool *)opened = true;
	open_gate();
	return NULL;
}

/* With a limit, or with more on its way back than the cache may hold. */
START_TEST(an_allocation_waits_for_memory_that_is_on_its_way_back)
{
	struct DLManagedTensorVersioned *m;
	atomic_bool opened = false;
	pthread_t opener;

	CONFIGURE(DEVICE, .limit_bytes = _i & 2 ? SIZE : 0, .cache_bytes = _i & 2 ? 0 : SIZE / 2);
	m = lend_and_queue_read(copy_on(DEVICE, noise_tensor(SIZE, 1)));
	drop_kept();
	m->deleter(m);
	ck_assert(!pthread_create(&opener, NULL, open_later, &opened));
	copy_on(DEVICE, noise_tensor(SIZE, 2));
	ck_assert(opened);
	pthread_join(opener, NULL);
	CU(cuStreamSynchronize, theirs);
	check_gpu_noise(seen, 1);
}
END_TEST

void add_tests(TCase *tests)
{
	int drivers;

	require_gpu();
	fake = driver_symbol("fake_cuda");
	drivers = fake ? 2 : 1;
	tcase_set_timeout(tests, 20);
	tcase_add_checked_fixture(tests, gpu_setup, gpu_teardown);
	tcase_add_checked_fixture(tests, setup, teardown);
	tcase_add_loop_test(tests, lent_memory_is_freed_only_after_the_consumers_work, 0,
			    2 * drivers);
	tcase_add_loop_test(tests,
			    lent_registered_memory_is_unregistered_only_after_the_consumers_work, 0,
			    drivers);
	tcase_add_loop_test(
		tests, the_callers_allocator_gets_lent_memory_back_only_after_the_consumers_work, 0,
		2 * drivers);
	tcase_add_loop_test(tests, a_lent_batch_is_reused_only_after_the_consumers_work, 0,
			    2 * drivers);
	tcase_add_loop_test(tests, a_lent_group_is_evicted_only_after_the_consumers_work, 0,
			    2 * drivers);
	tcase_add_loop_test(tests, memory_that_goes_back_to_the_driver_holds_up_no_drop, 0,
			    2 * REASONS);
	tcase_add_test(tests, a_file_in_the_callers_buffer_is_unregistered_within_the_drop);
	tcase_add_test(tests, registered_memory_of_the_librarys_holds_up_no_drop);
	tcase_add_loop_test(tests, an_allocation_waits_for_memory_that_is_on_its_way_back, 0, 4);
}
