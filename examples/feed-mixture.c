// SPDX-License-Identifier: MIT
/*
 * The batches of examples/torchrun/mixture.py, in C: windows over packed documents, from a mixture
 * of an Arrow dataset and a Megatron one. It prints each window's source and number, and then its
 * tokens, positions and labels. Under torchrun or mpirun, each rank prints its own.
 *
 *   cc feed-mixture.c $(pkg-config --cflags --libs lazytensor) -o feed-mixture
 *   ./feed-mixture web/ books.idx LENGTH FIRST_STEP STEPS
 */
#include <inttypes.h>
#include <lazytensor/lazytensor.h>
#include <stdio.h>
#include <stdlib.h>

enum { GLOBAL_BATCH = 12 };

static struct lt_error err;

static int check(int ret)
{
	if (ret < 0) {
		fprintf(stderr, "%s\n", err.message);
		exit(1);
	}
	return ret;
}

/* @offsets_name is NULL for a column of lists, which brings its own. */
static struct lt_dataset *open_source(const char *path, const char *name, const char *offsets_name,
				      uint64_t length)
{
	struct lt_tensor *tokens, *offsets = NULL;
	struct lt_field field = {
		.size = sizeof(field),
		.name = "input_ids",
		.shards = &tokens,
		.count = 1,
		.window = length,
		.offsets = offsets_name ? &offsets : NULL,
		.dtype = LT_I64,
		.extras = LT_EXTRA_POSITIONS | LT_EXTRA_LABELS,
	};
	struct lt_dataset *dataset;
	struct lt_file *file;

	check(lt_file_open(&file, path, NULL, &err));
	check(lt_file_tensor(&tokens, file, name, &err));
	if (offsets_name)
		check(lt_file_tensor(&offsets, file, offsets_name, &err));
	check(lt_dataset_new(&dataset, &field, 1, NULL, &err));
	lt_tensor_unref(offsets);
	lt_tensor_unref(tokens);
	lt_file_unref(file);
	return dataset;
}

static struct lt_loader *open_loader(const char *arrow, const char *megatron, uint64_t length)
{
	struct lt_dataset *mixture, *sources[] = {
		open_source(arrow, "input_ids", NULL, length),
		open_source(megatron, "tokens", "offsets", length),
	};
	struct lt_mix_opts mix = { .size = sizeof(mix), .weights = (double[]){ 0.75, 0.25 } };
	struct lt_loader_opts opts = { .size = sizeof(opts),
				       .seed = 1,
				       .flags = LT_LOADER_ENDLESS,
				       .order = LT_ORDER_SHUFFLE,
				       .tail = LT_TAIL_DROP };
	struct lt_loader *loader;

	check(lt_launcher_rank(&opts.rank, &opts.world, &err));
	opts.batch_size = GLOBAL_BATCH / opts.world;
	check(lt_dataset_mix(&mixture, sources, 2, &mix, &err));
	check(lt_loader_new(&loader, mixture, &opts, &err));
	lt_dataset_unref(mixture);
	lt_dataset_unref(sources[0]);
	lt_dataset_unref(sources[1]);
	return loader;
}

static void print_row(const struct lt_tensor *tensor, size_t row)
{
	size_t length = (size_t)lt_tensor_shape(tensor)[1];
	void *data;

	check(lt_tensor_data(&data, tensor, &err));
	for (size_t i = 0; i < length; i++)
		printf(" %" PRId64, ((const int64_t *)data)[row * length + i]);
}

int main(int argc, char **argv)
{
	struct lt_loader *loader;
	struct lt_batch *batch;

	if (argc != 6) {
		fprintf(stderr, "usage: feed-mixture ARROW MEGATRON LENGTH FIRST_STEP STEPS\n");
		return 2;
	}
	loader = open_loader(argv[1], argv[2], strtoull(argv[3], NULL, 10));
	check(lt_loader_seek_step(loader, strtoull(argv[4], NULL, 10), &err));
	for (uint64_t left = strtoull(argv[5], NULL, 10); left; left--) {
		check(lt_loader_next(loader, LT_FOREVER, &batch, &err));
		for (size_t i = 0; i < lt_batch_size(batch); i++) {
			printf("%" PRId64 " %" PRId64, lt_batch_sources(batch)[i],
			       lt_batch_indices(batch)[i]);
			print_row(lt_batch_tensor(batch, "input_ids"), i);
			print_row(lt_batch_extra(batch, "input_ids", LT_EXTRA_POSITIONS), i);
			print_row(lt_batch_extra(batch, "input_ids", LT_EXTRA_LABELS), i);
			putchar('\n');
		}
		lt_batch_free(batch);
	}
	lt_loader_free(loader);
	return 0;
}
