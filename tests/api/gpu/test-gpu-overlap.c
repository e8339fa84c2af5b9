// SPDX-License-Identifier: MIT
/* LT_LOAD_OVERLAP_ALLOC: reading into an allocator's tensors while it makes more. */
#include <unistd.h>

#include "../../support/gpu.h"

#define SIZE (5 * MiB)
#define DEVICE ((struct lt_device[]){ CPU, GPU, PINNED }[_i])
#define OVERLAPPED(function)                                                      \
	OPTS(lt_load_opts, .context = ctx, .stream = stream, .alloc = (function), \
	     .flags = LT_LOAD_OVERLAP_ALLOC)

static const size_t sizes[] = { SIZE, SIZE, 0, SIZE, SIZE, SIZE };
#define COUNT ARRAY_SIZE(sizes)

static struct lt_tensor *made[COUNT];

/* Before the load, as a driver may hold an allocation up behind a busy stream. */
static void make_all(struct lt_device device)
{
	save("m", model_blob(sizes, COUNT));
	for (size_t i = 0; i < COUNT; i++)
		made[i] = MAKE(lt_tensor_load, noise_tensor(sizes[i], 99),
			       OPTS(lt_load_opts, .device = device, .context = ctx));
}

static void read_back(void *to, const struct lt_tensor *from)
{
	if (lt_tensor_device(from).type == LT_DEVICE_CUDA)
		fetch(to, from);
	else
		memcpy(to, data_of(from), lt_tensor_nbytes(from));
}

static int hand_out(struct lt_tensor **out, size_t index, const struct lt_tensor *source,
		    enum lt_dtype dtype, void *arg)
{
	*out = lt_tensor_ref(made[index]);
	return 0;
}

/* Watching memory that the load is writing is a race, but the only way to see that it is. */
__attribute__((no_sanitize("thread"))) static bool has_arrived(const struct lt_tensor *t, char want)
{
	char got;

	if (lt_tensor_device(t).type != LT_DEVICE_CUDA)
		return ((volatile char *)data_of(t))[SIZE - 1] == want;
	CU(cuMemcpyDtoHAsync, &got, address_of(t) + SIZE - 1, 1, stream);
	CU(cuStreamSynchronize, stream);
	return got == want;
}

static int wait_for_the_first(struct lt_tensor **out, size_t index, const struct lt_tensor *source,
			      enum lt_dtype dtype, void *arg)
{
	char want = ((char *)data_of(noise_tensor(SIZE, 0)))[SIZE - 1];

	ck_assert(index || !has_arrived(made[0], want));
	while (index == COUNT - 1 && !has_arrived(made[0], want))
		usleep(1000);
	return hand_out(out, index, source, dtype, arg);
}

START_TEST(the_first_tensor_arrives_before_the_last_is_allocated)
{
	make_all(DEVICE);
	check_model("m", OVERLAPPED(wait_for_the_first), NULL, read_back);
}
END_TEST

/* As PyTorch's may, it gives out memory that earlier work on the stream has yet to write. */
static int hand_out_busy(struct lt_tensor **out, size_t index, const struct lt_tensor *source,
			 enum lt_dtype dtype, void *junk)
{
	if (index == COUNT - 1)
		CU(cuLaunchHostFunc, stream, delay_stream, NULL);
	if (sizes[index] && lt_tensor_device(made[index]).type == LT_DEVICE_CUDA)
		CU(cuMemsetD8Async, address_of(made[index]), 0xdd, SIZE, stream);
	else if (sizes[index])
		CU(cuMemcpyDtoHAsync, data_of(made[index]), address_of(junk), SIZE, stream);
	return hand_out(out, index, source, dtype, junk);
}

static void read_after_the_stream(void *to, const struct lt_tensor *from)
{
	CU(cuStreamSynchronize, stream);
	read_back(to, from);
}

START_TEST(each_tensor_waits_for_the_work_that_was_queued_as_it_was_allocated)
{
	struct lt_load_opts *opts = OVERLAPPED(hand_out_busy);

	make_all(DEVICE);
	opts->alloc_arg = copy_on(GPU, noise_tensor(SIZE, 98));
	check_model("m", opts, NULL, read_after_the_stream);
}
END_TEST

static int fail_late(struct lt_tensor **out, size_t index, const struct lt_tensor *source,
		     enum lt_dtype dtype, void *arg)
{
	return index == COUNT - 1 ? -EDQUOT : hand_out(out, index, source, dtype, arg);
}

START_TEST(a_late_failure_fails_the_start)
{
	struct lt_load_item *items;
	struct lt_load *load;
	size_t count;

	make_all(DEVICE);
	items = open_items("m", &count, ctx);
	FAILS(lt_load_start(&load, items, count, OVERLAPPED(fail_late), &err), -EDQUOT, "'t5'");
	made[COUNT - 1] = made[2];
	FAILS(lt_load_start(&load, items, count, OVERLAPPED(hand_out), &err), -EINVAL,
	      "the destination is U8 [0]");
	free_items(items, count);
}
END_TEST

/* On a GPU, where the two writes are no race for a sanitizer to report. */
START_TEST(tensors_that_overlap_fail_the_start)
{
	struct lt_load_item *items;
	struct lt_load *load;
	size_t count;

	make_all(GPU);
	made[COUNT - 1] = made[0];
	items = open_items("m", &count, ctx);
	FAILS(lt_load_start(&load, items, count, OVERLAPPED(hand_out), &err), -EINVAL,
	      "overlaps the destination");
	free_items(items, count);
}
END_TEST

void add_tests(TCase *tests)
{
	require_gpu();
	tcase_add_checked_fixture(tests, gpu_setup, gpu_teardown);
	tcase_add_loop_test(tests, the_first_tensor_arrives_before_the_last_is_allocated, 0, 3);
	tcase_add_loop_test(
		tests, each_tensor_waits_for_the_work_that_was_queued_as_it_was_allocated, 1, 3);
	tcase_add_loop_test(tests, a_late_failure_fails_the_start, 0, 3);
	tcase_add_test(tests, tensors_that_overlap_fail_the_start);
}
