// SPDX-License-Identifier: MIT
/* Several GPUs in one process: one load for them all, and copies between them. */
#include <sys/wait.h>
#include <unistd.h>

#include "../../fake-cuda/fake.h"
#include "../../support/gpu.h"

#define GPUS_MAX 64
#define CUDA(n) ((struct lt_device){ LT_DEVICE_CUDA, (int)(n) })
#define LAST CUDA(gpus - 1)
#define ON_STREAMS(...) \
	OPTS(lt_load_opts, .context = ctx, .streams = streams, .stream_count = gpus, __VA_ARGS__)

static struct fake_cuda *fake;
static void *streams[GPUS_MAX];
static size_t gpus;

static void setup(void)
{
	gpu_setup();
	gpus = (size_t)lt_device_count(&err);
	for (size_t i = 0; i < gpus; i++)
		OK(lt_stream_new(&streams[i], CUDA(i), 0, &err));
}

static void teardown(void)
{
	for (size_t i = 0; i < gpus; i++)
		lt_stream_free(CUDA(i), streams[i]);
	gpu_teardown();
}

/* Makes a driver call on the stream of the tensor's GPU. */
#define BESIDE(t, call, ...)                                                         \
	do {                                                                         \
		CUcontext context;                                                   \
		CU(cuDevicePrimaryCtxRetain, &context, lt_tensor_device(t).index);   \
		CU(cuCtxPushCurrent, context);                                       \
		CU(call, __VA_ARGS__, (CUstream)streams[lt_tensor_device(t).index]); \
		CU(cuCtxPopCurrent, &context);                                       \
	} while (0)

/* Copies a tensor to the host, in order on its GPU's stream, without the library. */
static void *fetched(const struct lt_tensor *t)
{
	void *to = data_of(noise_tensor(lt_tensor_nbytes(t) + 1, 0));
	struct lt_device device = lt_tensor_device(t);

	if (lt_tensor_nbytes(t))
		BESIDE(t, cuMemcpyDtoHAsync, to, address_of(t), lt_tensor_nbytes(t));
	OK(lt_stream_wait(device, streams[device.index], LT_FOREVER, &err));
	return to;
}

static int load_all(struct lt_load_item *items, size_t count, const struct lt_load_opts *opts)
{
	struct lt_tensor *t;
	struct lt_load *load;
	size_t index;
	int ret = lt_load_start(&load, items, count, opts, &err);

	if (ret)
		return ret;
	while ((ret = lt_load_next(load, LT_FOREVER, &index, &t, &err)) > 0)
		items[index].dest = keep(t);
	lt_load_free(load);
	return ret;
}

START_TEST(one_load_deals_a_model_out_to_every_gpu)
{
	struct lt_load_item items[ARRAY_SIZE(awkward_sizes)] = { 0 };
	char name[16];

	setenv("FAKE_CUDA_SCHEDULE", _i & 2 ? "7" : "late", 1);
	save("m", model_blob(awkward_sizes, ARRAY_SIZE(items)));
	for (size_t i = 0; i < ARRAY_SIZE(items); i++) {
		snprintf(name, sizeof(name), "t%zu", i);
		items[i].source = keep(open_tensor("m", name, ctx));
		items[i].device = i % 5 ? CUDA(i % gpus) : CPU;
	}
	OK(load_all(items, ARRAY_SIZE(items),
		    ON_STREAMS(.device = LAST, .flags = _i & 1 ? LT_LOAD_STREAM_ORDERED : 0)));
	for (size_t i = 0; i < ARRAY_SIZE(items); i++) {
		ck_assert_int_eq(lt_tensor_device(items[i].dest).index,
				 i % 5 ? i % gpus : gpus - 1);
		check_noise(fetched(items[i].dest), awkward_sizes[i], i);
	}
}
END_TEST

START_TEST(one_tensor_for_two_gpus_is_not_tied)
{
	struct lt_tensor *t = noise_tensor(5000, 1);
	struct lt_load_item items[] = { { .source = t, .device = GPU },
					{ .source = t, .device = LAST },
					{ .source = t, .device = LAST },
					{ .source = t } };

	OK(load_all(items, ARRAY_SIZE(items), ON_STREAMS()));
	ck_assert(data_of(items[0].dest) != data_of(items[1].dest) &&
		  data_of(items[1].dest) == data_of(items[2].dest));
	check_noise(fetched(items[0].dest), 5000, 1);
	check_noise(fetched(items[1].dest), 5000, 1);
	check_noise(data_of(items[3].dest), 5000, 1);
}
END_TEST

/* On the fake, the second GPU is a peer with direct access, and the last is not. */
START_TEST(a_peer_copy_waits_for_both_streams_and_skips_the_host)
{
	const size_t size = 9 * MiB + 1;
	struct lt_tensor *pinned = copy_on(PINNED, noise_tensor(size, 1));
	struct lt_load_item item = {
		.source = MAKE(lt_tensor_new, LAYOUT(LT_U8, size), GPU),
		.dest = MAKE(lt_tensor_new, LAYOUT(LT_U8, size), _i & 2 ? CUDA(1) : LAST),
	};

	for (size_t i = 0; i < gpus; i++)
		if (i < 2 || i == gpus - 1)
			OK(lt_stream_call(CUDA(i), streams[i], delay_stream, NULL, &err));
	BESIDE(item.source, cuMemcpyHtoDAsync, address_of(item.source), data_of(pinned), size);
	BESIDE(item.dest, cuMemsetD8Async, address_of(item.dest), 0, size);
	OK(load_all(&item, 1, ON_STREAMS(.flags = _i & 1 ? LT_LOAD_STREAM_ORDERED : 0)));
	ck_assert(!fake || (fake->bytes_between_gpus == size && !fake->bytes_from_gpu));

	/* The source's stream may not overtake the copy either. */
	BESIDE(item.source, cuMemsetD8Async, address_of(item.source), 0, size);
	OK(lt_stream_wait(GPU, streams[0], LT_FOREVER, &err));
	check_noise(fetched(item.dest), size, 1);
}
END_TEST

static struct lt_tensor *counting(struct lt_device device, int64_t side)
{
	struct lt_tensor *t = MAKE(lt_tensor_new, LAYOUT(LT_I32, side, side), CPU);
	int32_t *values = data_of(t);

	for (int32_t i = 0; i < side * side; i++)
		values[i] = i;
	return MAKE(lt_tensor_load, t, OPTS(lt_load_opts, .context = ctx, .device = device));
}

/* The source's odd columns, transposed and as F64. */
START_TEST(views_and_casts_cross_between_gpus)
{
	const int64_t side = 1100;
	struct lt_load_item item = {
		MAKE(lt_tensor_transpose, part(counting(LAST, side), "[:, 1::2]"), 0, 1),
		.dtype = LT_F64,
	};
	struct lt_tensor *base = NULL;
	const double *got;

	if (_i) {
		base = MAKE(lt_tensor_new, LAYOUT(LT_F64, side, side / 2), GPU);
		item.dest = MAKE(lt_tensor_transpose, base, 0, 1);
	}
	OK(load_all(&item, 1, ON_STREAMS(.device = GPU)));
	got = fetched(base ? base : item.dest);
	for (int64_t i = 0; i < side / 2; i++)
		for (int64_t j = 0; j < side; j++)
			if (got[base ? j * (side / 2) + i : i * side + j] !=
			    (double)(j * side + 2 * i + 1))
				ck_abort_msg("element %jd, %jd is wrong", (intmax_t)i, (intmax_t)j);
}
END_TEST

START_TEST(each_gpu_needs_a_stream_of_its_own)
{
	struct lt_load_item item = { counting(LAST, 4), .device = GPU };

	FAILS(load_all(&item, 1, OPTS(lt_load_opts, .stream = stream)), -EINVAL,
	      "a stream belongs to one GPU");
	FAILS(load_all(&item, 1, OPTS(lt_load_opts, .streams = streams, .stream_count = 1)),
	      -EINVAL, "stream_count is 1");
	FAILS(load_all(&item, 1, ON_STREAMS(.stream = stream)), -EINVAL, "both");
	item.device = CUDA(gpus);
	FAILS(load_all(&item, 1, NULL), -ENODEV, "the driver sees");
	item.device = GPU;
	OK(load_all(&item, 1, NULL));
	ck_assert_int_eq(((int32_t *)fetched(item.dest))[15], 15);
}
END_TEST

START_TEST(a_fault_in_any_driver_call_is_reported_or_harmless)
{
	struct lt_tensor *host = noise_tensor(5000, 1), *square = counting(LAST, 8);
	int reported = 0;

	for (long n = 1, reached = true; reached; n++) {
		struct lt_load_item items[] = { { host, .device = CUDA(1) },
						{ .source = square },
						{ part(square, "[:, 3]"), .dtype = LT_I64 } };
		int ret;

		fake->fail_call = fake->calls + n;
		ret = load_all(items, ARRAY_SIZE(items),
			       ON_STREAMS(.device = GPU, .flags = _i ? LT_LOAD_STREAM_ORDERED : 0));
		reached = fake->calls >= fake->fail_call;
		fake->fail_call = 0;
		if (ret) {
			FAILS(ret, -ENOMEM, "CUDA_ERROR_OUT_OF_MEMORY");
			reported++;
			continue;
		}
		check_noise(fetched(items[0].dest), 5000, 1);
		ck_assert_int_eq(((int32_t *)fetched(items[1].dest))[63], 63);
		ck_assert_int_eq(((int64_t *)fetched(items[2].dest))[7], 59);
	}
	ck_assert_int_gt(reported, 20);
}
END_TEST

void add_tests(TCase *tests)
{
	int status;

	require_kernels();
	if (!fork())
		_exit(lt_device_count(NULL) < 2);
	if (wait(&status) < 0 || status)
		skip("only one GPU");
	fake = driver_symbol("fake_cuda");
	tcase_add_checked_fixture(tests, setup, teardown);
	tcase_add_loop_test(tests, one_load_deals_a_model_out_to_every_gpu, 0, 4);
	tcase_add_test(tests, one_tensor_for_two_gpus_is_not_tied);
	tcase_add_loop_test(tests, a_peer_copy_waits_for_both_streams_and_skips_the_host, 0, 4);
	tcase_add_loop_test(tests, views_and_casts_cross_between_gpus, 0, 2);
	tcase_add_test(tests, each_gpu_needs_a_stream_of_its_own);
	tcase_add_loop_test(tests, a_fault_in_any_driver_call_is_reported_or_harmless, 0,
			    fake ? 2 : 0);
}
