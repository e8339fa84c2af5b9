// SPDX-License-Identifier: MIT
/*
 * Trains a network with one hidden layer on Fashion-MNIST, straight from its IDX files. After three
 * epochs it gets at least 84% of the test set right. MNIST's files work too.
 *
 *   apt install dataset-fashion-mnist
 *   cp /usr/share/datasets/fashion-mnist/t*.gz . && gunzip t*-ubyte.gz
 *   cc train-classifier.c $(pkg-config --cflags --libs lazytensor) -o train-classifier
 *   ./train-classifier .
 */
#include <lazytensor/lazytensor.h>
#include <stdio.h>
#include <stdlib.h>

enum { PIXELS = 28 * 28, HIDDEN = 128, CLASSES = 10, BATCH = 128, EPOCHS = 3 };

typedef struct lt_tensor *tensor;

static struct lt_error err;
static tensor first_layer, second_layer, classes;

static int check(int ret)
{
	if (ret < 0) {
		fprintf(stderr, "%s\n", err.message);
		exit(1);
	}
	return ret;
}

/* An IDX file's header only says what is known here, so it is skipped. */
static tensor open_idx(const char *folder, const char *part, const char *kind, uint32_t rank,
		       uint64_t header)
{
	struct lt_layout layout = {
		sizeof(layout), LT_U8, rank, (int64_t[]){ -1, PIXELS }, NULL, 0
	};
	struct lt_file_opts opts = { .size = sizeof(opts), .raw = &layout, .raw_offset = header };
	struct lt_file *file;
	char path[4096];
	tensor t;

	snprintf(path, sizeof(path), "%s/%s-%s-ubyte", folder, part, kind);
	check(lt_file_open(&file, path, &opts, &err));
	check(lt_file_tensor(&t, file, "data", &err));
	lt_file_unref(file);
	return t;
}

static struct lt_loader *open_loader(const char *folder, const char *part, enum lt_order order)
{
	tensor images = open_idx(folder, part, "images-idx3", 2, 16);
	tensor labels = open_idx(folder, part, "labels-idx1", 1, 8);
	struct lt_field fields[] = {
		{ .size = sizeof(fields[0]),
		  .name = "image",
		  .shards = &images,
		  .count = 1,
		  .dtype = LT_F32,
		  .scale = lt_arg_real(1 / 127.5),
		  .shift = lt_arg_real(-1) },
		{ .size = sizeof(fields[0]),
		  .name = "label",
		  .shards = &labels,
		  .count = 1,
		  .dtype = LT_I64 },
	};
	struct lt_loader_opts opts = { .size = sizeof(opts), .batch_size = BATCH, .order = order };
	struct lt_dataset *dataset;
	struct lt_loader *loader;

	check(lt_dataset_new(&dataset, fields, 2, NULL, &err));
	check(lt_loader_new(&loader, dataset, &opts, &err));
	lt_dataset_unref(dataset);
	lt_tensor_unref(images);
	lt_tensor_unref(labels);
	return loader;
}

/* A step's intermediate results, which are dropped together at its end. */
static tensor results[32];
static size_t result_count;

#define RESULT(call, ...) \
	(check(call(&results[result_count], __VA_ARGS__, &err)), results[result_count++])

static void drop_results(void)
{
	while (result_count)
		lt_tensor_unref(results[--result_count]);
}

/* In F32, which turns BOOL into 0 or 1. */
static tensor combine(enum lt_op op, tensor a, tensor b)
{
	struct lt_compute_opts opts = { .size = sizeof(opts), .dtype = LT_F32 };

	return RESULT(lt_binary, op, lt_arg_tensor(a), lt_arg_tensor(b), &opts);
}

static tensor of_each_row(enum lt_reduction op, tensor x)
{
	struct lt_compute_opts opts = { .size = sizeof(opts), .flags = LT_COMPUTE_KEEP_DIMS };

	return RESULT(lt_reduce, op, x, (int[]){ 1 }, 1, &opts);
}

static tensor product(tensor a, tensor b)
{
	return RESULT(lt_matmul, a, b, 1, 0, NULL);
}

static tensor apply(enum lt_op op, tensor x)
{
	return RESULT(lt_unary, op, x, NULL);
}

static tensor transposed(tensor x)
{
	return RESULT(lt_tensor_transpose, x, 0, 1);
}

/* weights -= rate * input' @ gradient, in one call. */
static void descend(tensor weights, tensor input, tensor gradient, double rate)
{
	struct lt_compute_opts opts = { .size = sizeof(opts), .dest = weights };

	check(lt_matmul(NULL, transposed(input), gradient, -rate, 1, &opts, &err));
}

/* Learns from a batch, unless @rate is 0. Returns how many of its labels it had right before. */
static double step(const struct lt_batch *batch, double rate)
{
	tensor images = lt_batch_tensor(batch, "image");
	tensor labels = RESULT(lt_tensor_unsqueeze, lt_batch_tensor(batch, "label"), 1);
	tensor hidden = apply(LT_OP_RELU, product(images, first_layer));
	tensor scores = product(hidden, second_layer);
	tensor hits = combine(LT_OP_EQ, of_each_row(LT_REDUCE_ARGMAX, scores), labels);
	double right;

	check(lt_item(&right, RESULT(lt_reduce, LT_REDUCE_SUM, hits, NULL, 0, NULL), NULL, &err));
	if (rate) {
		tensor odds = apply(LT_OP_EXP,
				    combine(LT_OP_SUB, scores, of_each_row(LT_REDUCE_MAX, scores)));
		tensor chances = combine(LT_OP_DIV, odds, of_each_row(LT_REDUCE_SUM, odds));
		tensor error = combine(LT_OP_SUB, chances, combine(LT_OP_EQ, classes, labels));
		tensor blame = product(error, transposed(second_layer));

		descend(second_layer, hidden, error, rate / BATCH);
		descend(first_layer, images, combine(LT_OP_MUL, blame, apply(LT_OP_SIGN, hidden)),
			rate / BATCH);
	}
	drop_results();
	return right;
}

/* Returns the percentage that was right. */
static double run_epoch(struct lt_loader *loader, double rate)
{
	double right = 0, seen = 0;
	struct lt_batch *batch;

	while (check(lt_loader_next(loader, LT_FOREVER, &batch, &err))) {
		right += step(batch, rate);
		seen += (double)lt_batch_size(batch);
		lt_batch_free(batch);
	}
	return 100 * right / seen;
}

static tensor matrix(int64_t rows, int64_t columns)
{
	struct lt_layout layout = {
		sizeof(layout), LT_F32, 2, (int64_t[]){ rows, columns }, NULL, 0
	};
	tensor t;

	check(lt_tensor_new(&t, &layout, (struct lt_device){ LT_DEVICE_CPU, 0 }, &err));
	return t;
}

int main(int argc, char **argv)
{
	struct lt_loader *train, *test;

	if (argc != 2) {
		fprintf(stderr, "usage: train-classifier FOLDER\n");
		return 2;
	}
	train = open_loader(argv[1], "train", LT_ORDER_SHUFFLE);
	test = open_loader(argv[1], "t10k", LT_ORDER_SEQUENTIAL);
	check(lt_fill_normal(first_layer = matrix(PIXELS, HIDDEN), 0, 0.05, 1, 0, NULL, &err));
	check(lt_fill_normal(second_layer = matrix(HIDDEN, CLASSES), 0, 0.1, 2, 0, NULL, &err));
	check(lt_fill_range(classes = matrix(1, CLASSES), lt_arg_real(0), lt_arg_real(1), NULL,
			    &err));

	for (int epoch = 0; epoch < EPOCHS; epoch++) {
		double trained = run_epoch(train, 0.1 / (1 << epoch));

		printf("epoch %d: %.1f%% right in training, %.1f%% of the test set\n", epoch + 1,
		       trained, run_epoch(test, 0));
	}
	lt_loader_free(train);
	lt_loader_free(test);
	lt_tensor_unref(first_layer);
	lt_tensor_unref(second_layer);
	lt_tensor_unref(classes);
	return 0;
}
