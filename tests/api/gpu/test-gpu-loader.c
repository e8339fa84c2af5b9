// SPDX-License-Identifier: MIT
/* Batches on a GPU and in pinned memory. It runs on a real GPU in the GPU kit. */
#include <sys/wait.h>
#include <unistd.h>

#include "../../fake-cuda/fake.h"
#include "gpu-batches.h"

#define DEPTH 3
/* Even loops are for the GPU, and odd ones for pinned memory. */
#define DEVICE (_i & 1 ? PINNED : GPU)
#define START(set, ...) \
	start(set, OPTS(lt_loader_opts, .batch_size = BATCH, .device = DEVICE, __VA_ARGS__))

static struct fake_cuda *fake;

START_TEST(every_kind_of_field_arrives_right)
{
	struct lt_loader *loader =
		START(new_dataset(FIELDS, NULL), .order = LT_ORDER_SHUFFLE, .depth = DEPTH,
		      .stream = _i & 2 ? stream : NULL, .flags = _i & 2 ? LT_LOADER_NO_MAP : 0);

	for (int i = 0; i < 3 * STEPS; i++) {
		struct lt_batch *batch = take(loader);

		check_batch(batch, FIELDS, DEVICE);
		lt_batch_free(batch);
	}
	lt_loader_free(loader);
}
END_TEST

START_TEST(a_mixture_of_them_arrives_right)
{
	struct lt_dataset *set = new_dataset(FIELDS, NULL), *sources[] = { set, set }, *mixture;
	struct lt_loader *loader;

	OK(lt_dataset_mix(&mixture, sources, 2, NULL, &err));
	lt_dataset_unref(set);
	loader = START(mixture, .order = LT_ORDER_SHUFFLE, .depth = DEPTH, .stream = stream);
	for (int i = 0; i < 3 * STEPS; i++) {
		struct lt_batch *batch = take(loader);

		check_batch(batch, FIELDS, DEVICE);
		lt_batch_free(batch);
	}
	lt_loader_free(loader);
}
END_TEST

START_TEST(a_rank_with_no_sample_left_gets_a_repeat)
{
	struct lt_loader *loader = START(new_dataset(FIELDS, NULL), .rank = 1, .world = 2);
	size_t padding = 0;

	OK(lt_loader_seek(loader, 0, SAMPLES - 1, &err));
	for (int i = 0; i < 9; i++) {
		struct lt_batch *batch = take(loader);

		check_batch(batch, FIELDS, DEVICE);
		ck_assert(lt_batch_size(batch));
		padding += lt_batch_padding(batch);
		lt_batch_free(batch);
	}
	ck_assert_uint_eq(padding, 1);
	lt_loader_free(loader);
}
END_TEST

START_TEST(shards_and_indices_can_be_on_the_gpu)
{
	struct lt_tensor *indices = MAKE(lt_tensor_new, LAYOUT(LT_U8, BATCH), GPU);
	struct lt_dataset *set = new_dataset(FIELDS, &GPU);
	struct lt_loader *loader;
	struct lt_batch *batch;

	delay(stream);
	CU(cuMemsetD8Async, address_of(indices), 5, BATCH, stream);
	CU(cuMemsetD8Async, address_of(indices), 40, 1, stream);
	loader = START(set, .indices = indices, .stream = stream, .depth = 1);
	batch = take(loader);
	for (int i = 0; i < BATCH; i++)
		ck_assert_int_eq(lt_batch_indices(batch)[i], i ? 5 : 40);
	check_batch(batch, FIELDS, DEVICE);
	lt_batch_free(batch);
	lt_loader_free(loader);
}
END_TEST

/* The fake runs it as late as it can. Returns a CUresult. */
static CUresult queue_read(struct lt_tensor *to, const struct lt_tensor *from, CUstream on)
{
	if (lt_tensor_device(from).type == LT_DEVICE_PINNED)
		return TRY(cuMemcpyHtoDAsync, address_of(to), data_of(from), lt_tensor_nbytes(from),
			   on);
	return TRY(cuMemcpyDtoDAsync, address_of(to), address_of(from), lt_tensor_nbytes(from), on);
}

/* How the loader learns of a read, and what would become of the buffer if it did not wait. */
enum { ON_ITS_STREAM, FENCED, COMPUTED, READERS };
enum { REUSED, OUTGROWN, SURPLUS, SHELVED, ORPHANED, FATES };

START_TEST(a_buffer_is_left_alone_until_queued_work_has_read_it)
{
	int reader = _i / 2 % READERS, fate = _i / 2 / READERS;
	/* Only as many fields as it takes, since a wait for one covers the others. */
	size_t field = fate == OUTGROWN ? PADDED : IMAGE;
	struct lt_loader *loader =
		START(new_dataset(field + 1, NULL), .stream = stream, .depth = 1);
	struct lt_batch *batch = take(loader), *others[8] = { 0 };
	struct lt_tensor *x = lt_batch_tensor(batch, names[field]), *got;
	char want[BATCH_BYTES], have[BATCH_BYTES];
	CUstream second, on;

	CU(cuStreamCreate, &second, CU_STREAM_NON_BLOCKING);
	on = reader == ON_ITS_STREAM ? stream : second;
	got = copy_on(GPU, x);
	fetch(want, got);
	CU(cuMemsetD8Async, address_of(got), 0xff, lt_tensor_nbytes(got), on);
	for (size_t i = 0; fate == SURPLUS && i < ARRAY_SIZE(others); i++)
		others[i] = take(loader);

	delay(on);
	if (reader == COMPUTED && !(_i & 1))
		OK(lt_copy(NULL, x, OPTS(lt_compute_opts, .dest = got, .stream = on), &err));
	else if (reader == COMPUTED) /* compute takes pinned memory for the host's */
		load_in_order(got, x, on);
	else
		ck_assert(!queue_read(got, x, on));
	if (reader == FENCED)
		OK(lt_tensor_fence(x, on, &err));

	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		lt_batch_free(others[i]);
	if (fate == SHELVED || fate == ORPHANED)
		wait_until_ready(loader, 1);
	if (fate == ORPHANED)
		lt_loader_free(loader);
	lt_batch_free(batch);
	for (int i = 0; fate < SHELVED && i < STEPS - 2; i++)
		lt_batch_free(take(loader));
	if (fate != ORPHANED)
		lt_loader_free(loader);

	CU(cuStreamSynchronize, on);
	fetch(have, got);
	check_bytes(have, want, lt_tensor_nbytes(got));
	CU(cuStreamDestroy, second);
}
END_TEST

START_TEST(batches_and_views_outlive_the_loader)
{
	struct lt_loader *loader = START(new_dataset(FIELDS, NULL), .stream = stream, .depth = 1);
	struct lt_batch *batch = take(loader), *held[STEPS];
	struct lt_tensor *view = part(lt_batch_tensor(batch, "window"), "1");
	int64_t tokens[WINDOW_SIZE];

	lt_batch_free(batch);
	for (int i = 0; i < STEPS; i++)
		held[i] = take(loader);
	lt_loader_free(loader);
	for (int i = 0; i < STEPS; i++) {
		check_batch(held[i], FIELDS, DEVICE);
		lt_batch_free(held[i]);
	}
	read_back(tokens, view);
	for (int i = 0; i < WINDOW_SIZE; i++)
		ck_assert_int_eq(tokens[i], WINDOW_SIZE - 1 + i);
}
END_TEST

START_TEST(a_busy_stream_holds_up_new_batches_and_no_free)
{
	struct lt_loader *loader;
	struct lt_batch *batch;
	uint64_t before;
	int ret, taken = 0;

	loader = START(new_dataset(2, NULL), .stream = stream, .depth = DEPTH);
	for (int i = 0; i < STEPS; i++)
		lt_batch_free(take(loader));
	wait_until_ready(loader, DEPTH);
	close_gate(stream);

	/* Once every buffer has been through our hands, there is only the stream to wait for. */
	before = query(loader).wait_gpu_ns;
	do {
		ret = lt_loader_next(loader, 10, &batch, &err);
		ck_assert(ret >= 0 || ret == -EAGAIN);
		ck_assert_int_le(taken += ret > 0, DEPTH + 1);
		if (batch)
			OK(lt_tensor_fence(lt_batch_tensor(batch, "image"), stream, &err));
		lt_batch_free(batch);
	} while (query(loader).wait_gpu_ns - before < 20000000);
	ck_assert_int_ge(taken, DEPTH);

	open_gate();
	batch = take(loader);
	check_batch(batch, 2, DEVICE);
	lt_batch_free(batch);
	lt_loader_free(loader);
}
END_TEST

START_TEST(a_forked_child_is_told_why_and_the_parent_goes_on)
{
	struct lt_loader *loader = START(new_dataset(2, NULL), .stream = stream, .depth = DEPTH);
	struct lt_batch *held = take(loader), *batch;
	int status;

	lt_batch_free(take(loader));
	wait_until_ready(loader, DEPTH);
	if (!fork()) {
		FAILS(lt_loader_next(loader, LT_FOREVER, &batch, &err), -ENODEV, "survive a fork");
		FAILS(lt_loader_seek(loader, 1, 0, &err), -ENODEV, "survive a fork");
		lt_batch_free(held);
		lt_loader_free(loader);
		_exit(0);
	}
	ck_assert(wait(&status) > 0 && !status);
	check_batch(held, 2, DEVICE);
	lt_batch_free(held);
	for (int i = 0; i < STEPS; i++) {
		check_batch(batch = take(loader), 2, DEVICE);
		lt_batch_free(batch);
	}
	lt_loader_free(loader);
}
END_TEST

/* The rest need the fake. */

START_TEST(each_field_takes_one_pinned_copy_and_buffers_are_made_once)
{
	enum { TAKEN = 10 * STEPS };
	/* A buffer for samples that vary in length can be outgrown a few times. */
	long fields = _i & 2 ? FIELDS : 2, made = _i & 2 ? 2 + 2 * 4 : 2;
	struct lt_loader *loader;

	fake->watched_stream = stream;
	loader = START(new_dataset((size_t)fields, NULL), .stream = stream, .depth = DEPTH,
		       .order = LT_ORDER_SHUFFLE, .tail = LT_TAIL_DROP);
	for (int i = 0; i < TAKEN; i++)
		lt_batch_free(take(loader));
	wait_until_ready(loader, DEPTH);
	lt_loader_free(loader);

	ck_assert_int_eq(fake->copies_to_gpu, _i & 1 ? 0 : fields * (TAKEN + DEPTH));
	ck_assert(!fake->watched_copies && !fake->pageable_copies);
	ck_assert_int_le(fake->allocations_made, _i & 1 ? 0 : made * (DEPTH + 1));
	ck_assert_int_le(fake->registrations_made, made * (DEPTH + 1));
}
END_TEST

static void check_fault(int ret)
{
	FAILS(ret, fake->sticky ? -EIO : -ENOMEM,
	      fake->sticky ? "CUDA_ERROR_ILLEGAL_ADDRESS" : "CUDA_ERROR_OUT_OF_MEMORY");
}

/* Queues reads of three batches into @got. Returns how many faults were reported. */
static int read_three(struct lt_dataset *set, struct lt_device device, struct lt_tensor **got,
		      bool *read)
{
	struct lt_loader_opts *opts = OPTS(lt_loader_opts, .batch_size = BATCH, .device = device,
					   .stream = stream, .depth = 1);
	struct lt_loader *loader;
	struct lt_batch *batch;
	int faults = 0, ret = lt_loader_new(&loader, set, opts, &err);

	if (ret) {
		check_fault(ret);
		return 1;
	}
	for (int64_t i = 0; i < 3 && faults < 2;) {
		ret = lt_loader_next(loader, LT_FOREVER, &batch, &err);
		if (ret > 0) {
			ck_assert_int_eq(lt_batch_indices(batch)[0], i * BATCH);
			/* So that every round makes the same calls, and the last read is left. */
			ck_assert(readable(lt_loader_fd(loader, &err), -1));
			read[i] = !queue_read(got[i], lt_batch_tensor(batch, "image"), stream);
			lt_batch_free(batch);
			i++;
		} else {
			check_fault(ret);
			ck_assert(!batch && (!faults++ || fake->sticky));
		}
		ck_assert_uint_eq(query(loader).position, i * BATCH);
	}
	lt_loader_free(loader);
	return faults;
}

/* What has no way to report a fault, such as a free, has to be safe without the call. */
START_TEST(a_fault_in_any_driver_call_keeps_the_cursor_and_leaks_nothing)
{
	struct lt_dataset *set = new_dataset(2, NULL);
	float pixels[BATCH * IMAGE_SIZE];
	struct lt_tensor *got[3];
	int reported = 0;
	bool reached = true;

	for (int i = 0; i < 3; i++)
		got[i] = MAKE(lt_tensor_new, LAYOUT(LT_F32, BATCH, IMAGE_SIZE), GPU);
	fake->sticky = _i & 2;
	for (long n = 1; reached; n++) {
		bool read[3] = { 0 }, died;

		for (int i = 0; i < 3; i++)
			CU(cuMemsetD8Async, address_of(got[i]), 0, sizeof(pixels), stream);
		CU(cuStreamSynchronize, stream);
		fake->fail_call = fake->calls + n;
		reported += !!read_three(set, DEVICE, got, read);
		reached = fake->calls >= fake->fail_call;
		died = fake->dead;
		fake->fail_call = 0;
		OK(lt_allocator_trim(ctx, GPU, &err));
		OK(lt_allocator_trim(ctx, PINNED, &err));
		empty_default_caches();
		ck_assert_msg(fake->allocations == 3 && fake->streams == 1 && !fake->events &&
				      !fake->registrations,
			      "a leak after fault %ld", n);
		for (int i = 0; i < 3 && !died; i++) {
			fetch(pixels, got[i]);
			ck_assert(reached || read[i]);
			ck_assert(pixels[0] ==
				  (float)(read[i] ? 2 * i * BATCH * IMAGE_SIZE - 1 : 0));
		}
		if (!died)
			continue;
		/* The dead stream's reads never run, so only a dead driver lets these go. */
		drop_kept();
		empty_default_caches();
		CU(cuStreamDestroy, stream);
		fake->dead = false;
		CU(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
		for (int i = 0; i < 3; i++)
			got[i] = MAKE(lt_tensor_new, LAYOUT(LT_F32, BATCH, IMAGE_SIZE), GPU);
	}
	ck_assert_int_ge(reported, 10);
	lt_dataset_unref(set);
}
END_TEST

void add_tests(TCase *tests)
{
	require_kernels();
	tcase_add_checked_fixture(tests, gpu_setup, gpu_teardown);
	tcase_add_loop_test(tests, every_kind_of_field_arrives_right, 0, 4);
	tcase_add_loop_test(tests, a_mixture_of_them_arrives_right, 0, 2);
	tcase_add_loop_test(tests, a_rank_with_no_sample_left_gets_a_repeat, 0, 2);
	tcase_add_loop_test(tests, shards_and_indices_can_be_on_the_gpu, 0, 2);
	tcase_add_loop_test(tests, a_buffer_is_left_alone_until_queued_work_has_read_it, 0,
			    2 * READERS * FATES);
	tcase_add_loop_test(tests, batches_and_views_outlive_the_loader, 0, 2);
	tcase_add_loop_test(tests, a_busy_stream_holds_up_new_batches_and_no_free, 0, 2);
	tcase_add_loop_test(tests, a_forked_child_is_told_why_and_the_parent_goes_on, 0, 2);
	fake = driver_symbol("fake_cuda");
	if (!fake)
		return;
	tcase_add_loop_test(tests, each_field_takes_one_pinned_copy_and_buffers_are_made_once, 0,
			    4);
	tcase_add_loop_test(tests, a_fault_in_any_driver_call_keeps_the_cursor_and_leaks_nothing, 0,
			    4);
}
