/* SPDX-License-Identifier: MIT */
/* For test-gpu-loader.c: a dataset with a field of each kind, and what its batches should hold. */
#ifndef GPU_BATCHES_H
#define GPU_BATCHES_H

#include <unistd.h>

#include "../../support/gpu.h"

enum { SAMPLES = 49, BATCH = 8, STEPS = 7, IMAGE_SIZE = 15, WINDOW_SIZE = 9, BATCH_BYTES = 4096 };
enum { IMAGE, WINDOW, PADDED, PACKED, FIELDS };
static const char *const names[] = { "image", "window", "padded", "packed" };
static const enum lt_dtype dtypes[] = { LT_F32, LT_I64, LT_I32, LT_F32 };

/* Later samples are longer, so that buffers are outgrown. */
static int64_t length_of(int64_t sample)
{
	return sample % 5 ? sample / 3 + sample % 4 : 0;
}

static int64_t offset_of(int64_t sample)
{
	int64_t offset = 0;

	while (sample--)
		offset += length_of(sample);
	return offset;
}

/* From a file, or else resident on @device. */
static struct lt_tensor *shard(const char *path, struct blob npy, const struct lt_device *device)
{
	struct lt_tensor **found, *t;
	size_t count;

	save(path, npy);
	OK(lt_tensors_open(&found, &count, &path, 1, NULL, OPTS(lt_file_opts, .context = ctx),
			   &err));
	t = keep(lt_tensor_ref(found[0]));
	lt_tensors_free(found, count);
	return device ? copy_on(*device, t) : t;
}

/* The first @count fields. Element i of each source is i, as far as its dtype allows. */
static struct lt_dataset *new_dataset(size_t count, const struct lt_device *device)
{
	uint8_t pixels[SAMPLES * IMAGE_SIZE];
	uint16_t counting[1000];
	int64_t starts[SAMPLES + 1];
	struct lt_tensor *images, *numbers, *tokens[2], *values, *offsets;
	struct lt_field fields[FIELDS] = {
		{ .shards = &images, .scale = lt_arg_real(2), .shift = lt_arg_real(-1) },
		{ .shards = tokens, .window = WINDOW_SIZE, .stride = WINDOW_SIZE - 1 },
		{ .shards = &values, .offsets = &offsets, .pad = lt_arg_integer(-7) },
		{ .shards = &values, .offsets = &offsets, .flags = LT_FIELD_PACKED },
	};
	struct lt_dataset *set;
	char slice[32];

	for (size_t i = 0; i < ARRAY_SIZE(counting); i++)
		counting[i] = (uint16_t)i;
	for (size_t i = 0; i < sizeof(pixels); i++)
		pixels[i] = (uint8_t)i;
	for (int i = 0; i <= SAMPLES; i++)
		starts[i] = offset_of(i);
	images = shard("i", npy_blob("|u1", false, "(49, 3, 5)", pixels, sizeof(pixels)), device);
	numbers = shard("n", npy_blob("<u2", false, "(1000,)", counting, sizeof(counting)), device);
	offsets = shard("o", npy_blob("<i8", false, "(50,)", starts, sizeof(starts)), device);
	tokens[0] = part(numbers, ":100");
	tokens[1] = part(numbers, "100:393");
	snprintf(slice, sizeof(slice), ":%d", (int)starts[SAMPLES]);
	values = part(numbers, slice);
	for (size_t i = 0; i < FIELDS; i++) {
		fields[i].size = sizeof(*fields);
		fields[i].name = names[i];
		fields[i].count = i == WINDOW ? 2 : 1;
		fields[i].dtype = dtypes[i];
	}
	OK(lt_dataset_new(&set, fields, count, OPTS(lt_dataset_opts, .context = ctx), &err));
	return set;
}

/* Takes over the reference to @set. */
static struct lt_loader *start(struct lt_dataset *set, const struct lt_loader_opts *opts)
{
	struct lt_loader *loader;

	OK(lt_loader_new(&loader, set, opts, &err));
	lt_dataset_unref(set);
	return loader;
}

/* Goes on into the next epoch. */
static struct lt_batch *take(struct lt_loader *loader)
{
	struct lt_batch *batch;
	int ret = lt_loader_next(loader, LT_FOREVER, &batch, &err);

	if (!ret)
		ret = lt_loader_next(loader, LT_FOREVER, &batch, &err);
	ck_assert_msg(ret == 1, "%d: %s", ret, err.message);
	return batch;
}

static struct lt_loader_status query(struct lt_loader *loader)
{
	struct lt_loader_status status = { .size = sizeof(status) };

	ck_assert(!lt_loader_query(&status, loader, &err));
	return status;
}

static void wait_until_ready(struct lt_loader *loader, uint64_t count)
{
	while (query(loader).ready < count)
		usleep(200);
}

static void nap(void *unused)
{
	usleep(50000);
}

/* Makes what is queued next run late on a real GPU, as everything does on the fake. */
static void delay(CUstream on)
{
	if (!driver_symbol("fake_cuda"))
		CU(cuLaunchHostFunc, on, nap, NULL);
}

static void load_in_order(struct lt_tensor *to, struct lt_tensor *from, CUstream on)
{
	struct lt_load *load;

	OK(lt_load_start(
		&load, &(struct lt_load_item){ .source = from, .dest = to }, 1,
		OPTS(lt_load_opts, .context = ctx, .stream = on, .flags = LT_LOAD_STREAM_ORDERED),
		&err));
	OK(lt_load_wait(load, LT_FOREVER, &err));
	lt_load_free(load);
}

static void read_back(void *to, const struct lt_tensor *from)
{
	ck_assert_uint_le(lt_tensor_nbytes(from), BATCH_BYTES);
	if (lt_tensor_device(from).type == LT_DEVICE_CUDA)
		fetch(to, from);
	else
		memcpy(to, data_of(from), lt_tensor_nbytes(from));
}

/* Writes what a field should hold, and returns how many elements that is. */
static size_t expect(int64_t *want, const struct lt_batch *batch, size_t field)
{
	const int64_t *samples = lt_batch_indices(batch);
	int64_t longest = 0;
	size_t n = 0;

	for (size_t k = 0; field == PADDED && k < lt_batch_size(batch); k++)
		if (longest < length_of(samples[k]))
			longest = length_of(samples[k]);
	for (size_t k = 0; k < lt_batch_size(batch); k++) {
		int64_t s = samples[k], i = 0;

		for (; field == IMAGE && i < IMAGE_SIZE; i++)
			want[n++] = 2 * ((s * IMAGE_SIZE + i) % 256) - 1;
		for (; field == WINDOW && i < WINDOW_SIZE; i++)
			want[n++] = s * (WINDOW_SIZE - 1) + i;
		for (; field >= PADDED && i < length_of(s); i++)
			want[n++] = offset_of(s) + i;
		for (; i < longest; i++)
			want[n++] = -7;
	}
	return n;
}

static void check_tensor(const struct lt_tensor *t, struct lt_device device, enum lt_dtype dtype,
			 const int64_t *want, size_t count)
{
	union {
		float f32[BATCH_BYTES / 4];
		int32_t i32[BATCH_BYTES / 4];
		int64_t i64[BATCH_BYTES / 8];
	} got = { 0 };

	ck_assert(lt_tensor_device(t).type == device.type && lt_tensor_dtype(t) == dtype);
	ck_assert_uint_eq(lt_tensor_numel(t), count);
	read_back(&got, t);
	for (size_t i = 0; i < count; i++)
		if (dtype == LT_F32 ? got.f32[i] != (float)want[i] :
				      (dtype == LT_I32 ? got.i32[i] : got.i64[i]) != want[i])
			ck_abort_msg("element %zu of %s is wrong", i, lt_tensor_name(t).data);
}

static void check_batch(const struct lt_batch *batch, size_t fields, struct lt_device device)
{
	int64_t want[BATCH_BYTES / 8] = { 0 }, lengths[BATCH] = { 0 };

	for (size_t k = 0; k < lt_batch_size(batch); k++)
		lengths[k] = length_of(lt_batch_indices(batch)[k]);
	for (size_t i = 0; i < fields; i++) {
		check_tensor(lt_batch_tensor(batch, names[i]), device, dtypes[i], want,
			     expect(want, batch, i));
		if (i >= PADDED)
			check_tensor(lt_batch_lengths(batch, names[i]), device, LT_I64, lengths,
				     lt_batch_size(batch));
	}
}

#endif
