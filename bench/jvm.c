// SPDX-License-Identifier: MIT
/*
 * The jobs of Jvm.java, in C. `jvm JOB PATH REPEATS` prints the time of each repeat, from before
 * the open, and a check of what was read.
 *
 *   last     map the tensor "large", and read its last byte
 *   load     load every tensor
 *   epoch    a shuffled epoch, in batches of 256
 */
#include "ours.h"

static double stopped;

static uint64_t last_byte(const struct lt_tensor *tensor)
{
	void *data;

	check(lt_tensor_data(&data, tensor, &error));
	return ((volatile uint8_t *)data)[lt_tensor_nbytes(tensor) - 1];
}

static uint64_t last(const char *path)
{
	struct lt_tensor *lazy, *view;
	struct lt_file *file;
	uint64_t sum;

	check(lt_file_open(&file, path, NULL, &error));
	check(lt_file_tensor(&lazy, file, "large", &error));
	check(lt_tensor_map(&view, lazy, 0, &error));
	sum = last_byte(view);
	stopped = now();
	lt_tensor_unref(view);
	lt_tensor_unref(lazy);
	lt_file_unref(file);
	return sum;
}

static uint64_t load_all(const char *path)
{
	struct lt_tensor **tensors, *result;
	struct lt_load_item *items;
	struct lt_file *file;
	struct lt_load *load;
	size_t count, index;
	uint64_t sum = 0;
	int ret;

	check(lt_file_open(&file, path, NULL, &error));
	check(lt_file_glob(&tensors, &count, file, "*", &error));
	items = calloc(count, sizeof(*items));
	if (!items)
		err(1, "calloc");
	for (size_t i = 0; i < count; i++)
		items[i].source = tensors[i];
	check(lt_load_start(&load, items, count, NULL, &error));
	check(lt_load_wait(load, LT_FOREVER, &error));
	while ((ret = lt_load_next(load, LT_FOREVER, &index, &result, &error)) > 0) {
		sum += last_byte(result);
		lt_tensor_unref(tensors[index]);
		tensors[index] = result;
	}
	check(ret);
	lt_load_free(load);
	stopped = now();
	lt_tensors_free(tensors, count);
	lt_file_unref(file);
	free(items);
	return sum;
}

static uint64_t epoch(const char *path)
{
	struct lt_loader_opts opts = { .size = sizeof(opts),
				       .batch_size = 256,
				       .seed = 1,
				       .order = LT_ORDER_SHUFFLE,
				       .world = 1 };
	struct lt_field field = { .size = sizeof(field), .name = "x" };
	struct lt_dataset *dataset;
	struct lt_tensor **shards;
	struct lt_loader *loader;
	struct lt_batch *batch;
	uint64_t sum = 0;
	int ret;

	check(lt_tensors_open(&shards, &field.count, &path, 1, NULL, NULL, &error));
	field.shards = shards;
	check(lt_dataset_new(&dataset, &field, 1, NULL, &error));
	check(lt_loader_new(&loader, dataset, &opts, &error));
	while ((ret = lt_loader_next(loader, LT_FOREVER, &batch, &error)) > 0) {
		sum = sum * 31 + last_byte(lt_batch_tensor(batch, "x"));
		lt_batch_free(batch);
	}
	check(ret);
	stopped = now();
	lt_loader_free(loader);
	lt_dataset_unref(dataset);
	lt_tensors_free(shards, field.count);
	return sum;
}

int main(int argc, char **argv)
{
	uint64_t (*job)(const char *path), sum = 0;

	if (argc != 4)
		errx(2, "usage: jvm last|load|epoch PATH REPEATS");
	job = !strcmp(argv[1], "last") ? last : !strcmp(argv[1], "load") ? load_all : epoch;
	printf("{\"times\": [");
	for (long i = 0; i < strtol(argv[3], NULL, 10); i++) {
		double start = now();

		sum = job(argv[2]);
		printf("%s%.9f", i ? ", " : "", stopped - start);
	}
	printf("], \"check\": %ju}\n", (uintmax_t)sum);
	return 0;
}
