// SPDX-License-Identifier: MIT
/* The manual's examples of datasets and loaders. */
#include <sys/stat.h>

#include "manual.h"

#define SAMPLES 1100

/* An llm.c shard whose tokens count from 0. */
static void save_tokens(const char *path)
{
	uint16_t words[512 + 2049] = { 0 };

	memcpy(words, (uint32_t[]){ 20240520, 1, 2049 }, 12);
	for (uint16_t i = 0; i < 2049; i++)
		words[512 + i] = i;
	write_file(path, words, sizeof(words));
}

/* Every pixel is 255, and each label is its sample's number. */
static struct lt_dataset *pictures(void)
{
	struct lt_tensor *labels = part(matrix(1, SAMPLES), "[0]");
	struct lt_tensor *images = MAKE(lt_full, LAYOUT(LT_U8, SAMPLES, 4), (struct lt_device){ 0 },
					lt_arg_integer(255), NULL);
	struct lt_dataset *dataset;
	int ret;

#include "lt_dataset_new.3-1.inc"
	OK(ret);
	return dataset;
}

EXAMPLE(feeding_windows_of_tokens)
{
	struct lt_device gpu = { 0 };
	uint32_t rank = 0, world = 1;
	struct lt_dataset *dataset;
	struct lt_tensor **shards;
	struct lt_loader *loader;
	struct lt_batch *batch;
	void *stream = NULL;
	double ends = 0;
	size_t n;

	save_tokens("train_1.bin");
#define train(t) ends += at(t, "[0, -1]") + at(t, "[1, -1]")
#include "guide-training.md-1.inc"
#undef train
	ck_assert(ends == 1024 + 2048);
	lt_loader_free(loader);
	lt_dataset_unref(dataset);
	lt_tensors_free(shards, n);
	return ret;
}

EXAMPLE(opening_shards)
{
	struct lt_dataset *dataset;

	ck_assert(!mkdir("fineweb", 0700));
	save_tokens("fineweb/train_1.bin");
	save_tokens("fineweb/train_2.bin");
#include "lt_tensors_open.3-1.inc"
	ck_assert_uint_eq(lt_dataset_samples(dataset), 4);
	lt_dataset_unref(dataset);
	return ret;
}

EXAMPLE(ten_epochs)
{
	struct lt_dataset *dataset = pictures();
	uint32_t rank = 1, world = 2;
	uint64_t steps = 0;

#define train(image, label) \
	steps += at(image, "[255, 3]") > 0.999 && lt_tensor_dtype(label) == LT_I64
#include "lt_loader_new.3-1.inc"
	ck_assert_uint_eq(steps, 20);
	lt_dataset_unref(dataset);
	return ret;
}

EXAMPLE(scoring_without_the_repeats)
{
	struct lt_dataset *dataset = pictures();
	struct lt_loader *loader = LOADER(dataset, .batch_size = 2000, .tail = LT_TAIL_PAD);
	struct lt_batch *batch = next_batch(loader);
	const int64_t *predicted = data_of(lt_batch_tensor(batch, "label"));
	int64_t answers[SAMPLES];
	int correct = 0;

	for (int i = 0; i < SAMPLES; i++)
		answers[i] = i;
#include "lt_batch_tensor.3-1.inc"
	ck_assert_int_eq(correct, SAMPLES);
	lt_loader_free(loader);
	lt_dataset_unref(dataset);
	return ret;
}

EXAMPLE(one_file_for_each_sample)
{
	struct lt_dataset *dataset;
	struct lt_loader *loader;
	struct lt_batch *batch;

	ck_assert(!mkdir("clips", 0700));
	for (int i = 0; i < 2; i++)
		OK(lt_file_save(i ? "clips/1.npz" : "clips/0.npz",
				(struct lt_save_item[]){
					{ .tensor = matrix(2 + i, 4), .name = "mel" },
					{ .tensor = part(matrix(1, 2), i ? "[0, 1]" : "[0, 0]"),
					  .name = "label" } },
				2, NULL, &err));
#include "lazytensor-samples.7-1.inc"
	OK(ret);
	batch = next_batch(loader = LOADER(dataset, .batch_size = 2));
	check_bytes(data_of(lt_batch_lengths(batch, "x")), (int64_t[]){ 2, 4, 3, 4 }, 32);
	check_bytes(data_of(lt_batch_tensor(batch, "y")), (float[]){ 0, 1 }, 8);
	lt_batch_free(batch);
	lt_loader_free(loader);
	lt_dataset_unref(dataset);
	return ret;
}

EXAMPLE(padding_sequences)
{
	struct lt_tensor *tokens = npy("t.npy", "<u2", "(3,)", (uint16_t[]){ 7, 8, 9 }, 6);
	struct lt_tensor *offsets = npy("o.npy", "<i8", "(3,)", (int64_t[]){ 0, 1, 3 }, 24);
#include "lt_dataset_new.3-2.inc"
	struct lt_dataset *dataset = dataset_of(&field);
	struct lt_loader *loader = LOADER(dataset, .batch_size = 2);
	struct lt_batch *batch = next_batch(loader);

	check_bytes(data_of(lt_batch_tensor(batch, "text")), (int64_t[]){ 7, -100, 8, 9 }, 32);
	lt_batch_free(batch);
	lt_loader_free(loader);
	lt_dataset_unref(dataset);
	return ret;
}

EXAMPLE(crops_of_volumes)
{
	static uint8_t voxels[70 * 64 * 64];
	struct lt_tensor *images[1], *masks[1];
	struct lt_dataset *dataset;
	struct lt_loader *loader;
	struct lt_batch *batch;
	struct lt_error err;
	size_t count = 1;
	int64_t depth;

	for (size_t i = 0; i < sizeof(voxels); i++)
		voxels[i] = (uint8_t)(i / 64 / 64);
	*images = npy("i.npy", "|u1", "(1, 70, 64, 64)", voxels, sizeof(voxels));
	*masks = npy("m.npy", "|u1", "(70, 64, 64)", voxels, sizeof(voxels));
#include "lt_batch_origins.3-1.inc"
	ck_assert_int_eq(ret, 0);
	loader = LOADER(dataset, .batch_size = 1, .epoch = 1);
	batch = next_batch(loader);
	depth = ((const int64_t *)data_of(lt_batch_origins(batch)))[1];
	ck_assert_int_gt(depth, 0);
	ck_assert_float_eq(*(const float *)data_of(lt_batch_tensor(batch, "image")), (float)depth);
	check_bytes(data_of(lt_batch_tensor(batch, "mask")), voxels + depth * 64 * 64,
		    (size_t)64 * 64 * 64);
	lt_batch_free(batch);
	lt_loader_free(loader);
	lt_dataset_unref(dataset);
	return ret;
}

EXAMPLE(windows_over_documents)
{
	static const uint16_t zeros[2048];
	struct lt_tensor *tokens = npy("t.npy", "<u2", "(2048,)", zeros, sizeof(zeros));
	struct lt_tensor *offsets = npy("o.npy", "<i8", "(3,)", (int64_t[]){ 0, 2, 2048 }, 24);
#include "lt_batch_extra.3-1.inc"
	struct lt_dataset *dataset = dataset_of(&field);
	struct lt_loader *loader = LOADER(dataset, .batch_size = 1);
	struct lt_batch *batch = next_batch(loader);

	check_bytes(data_of(lt_batch_extra(batch, "text", LT_EXTRA_POSITIONS)),
		    (int64_t[]){ 0, 1, 0, 1 }, 32);
	check_bytes(data_of(lt_batch_extra(batch, "text", LT_EXTRA_LABELS)),
		    (int64_t[]){ -100, 0, -100, 0 }, 32);
	lt_batch_free(batch);
	lt_loader_free(loader);
	lt_dataset_unref(dataset);
	return ret;
}

EXAMPLE(mixing)
{
	struct lt_dataset *web = pictures(), *code = lt_dataset_ref(web);
	struct lt_loader *loader;

#include "lt_dataset_mix.3-1.inc"
	OK(ret);
	loader = LOADER(mixture, .batch_size = 40);
	lt_batch_free(next_batch(loader));
	check_bytes(status_of(loader).taken, (uint64_t[]){ 30, 10 }, 16);
	lt_loader_free(loader);
	lt_dataset_unref(mixture);
	lt_dataset_unref(code);
	lt_dataset_unref(web);
	return ret;
}

EXAMPLE(splitting)
{
	struct lt_dataset *dataset = pictures();

#include "lt_dataset_split.3-1.inc"
	OK(ret);
	ck_assert_uint_eq(lt_dataset_samples(parts[1]), SAMPLES / 100);
	lt_dataset_unref(parts[0]);
	lt_dataset_unref(parts[1]);
	lt_dataset_unref(dataset);
	return ret;
}

EXAMPLE(looking_up)
{
	struct lt_dataset *dataset = pictures();

#include "lt_dataset_read.3-1.inc"
	OK(ret);
	ck_assert_int_eq(lt_batch_indices(sample)[0], 77);
	lt_batch_free(sample);
	lt_dataset_unref(dataset);
	return ret;
}

EXAMPLE(resuming)
{
	struct lt_dataset *dataset = pictures();
	struct lt_loader *loader = LOADER(dataset, .batch_size = 10);
	FILE *file = fopen("state", "w+e");

	lt_batch_free(next_batch(loader));
#include "lt_loader_save.3-1.inc"
	lt_loader_free(loader);
	loader = LOADER(dataset, .batch_size = 7);
	rewind(file);
#include "lt_loader_save.3-2.inc"
	ck_assert_uint_eq(status_of(loader).position, 10);
	fclose(file);
	lt_loader_free(loader);
	lt_dataset_unref(dataset);
	return ret;
}
