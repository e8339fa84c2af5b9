// SPDX-License-Identifier: MIT
/*
 * Loads every tensor of a model, and names each as it lands.
 *
 *   cc load-model.c $(pkg-config --cflags --libs lazytensor) -o load-model
 *   ./load-model model.safetensors cuda:0
 */
#include <lazytensor/lazytensor.h>
#include <stdio.h>
#include <stdlib.h>

static struct lt_error err;

static void check(int ret)
{
	if (ret < 0) {
		fprintf(stderr, "%s\n", err.message);
		exit(1);
	}
}

int main(int argc, char **argv)
{
	struct lt_load_opts opts = { .size = sizeof(opts) };
	struct lt_load_item *items;
	struct lt_tensor *tensor;
	struct lt_file *file;
	struct lt_load *load;
	size_t count;
	int ret;

	if (argc < 2) {
		fprintf(stderr, "usage: load-model PATH [DEVICE]\n");
		return 2;
	}
	check(lt_device_parse(&opts.device, argc > 2 ? argv[2] : "cpu", &err));
	check(lt_file_open(&file, argv[1], NULL, &err)); /* reads the headers, and no more */

	count = lt_file_count(file);
	items = calloc(count + 1, sizeof(*items));
	if (!items)
		return 1;
	for (size_t i = 0; i < count; i++)
		check(lt_file_tensor_at(&items[i].source, file, i, &err));
	check(lt_load_start(&load, items, count, &opts, &err)); /* returns at once */

	/* The load holds references of its own. */
	for (size_t i = 0; i < count; i++)
		lt_tensor_unref(items[i].source);
	lt_file_unref(file);
	free(items);

	while ((ret = lt_load_next(load, LT_FOREVER, NULL, &tensor, &err)) > 0) {
		char name[128];
		void *data;

		check(lt_tensor_data(&data, tensor, &err));
		lt_str_escape(name, sizeof(name), lt_tensor_name(tensor));
		printf("%s: %s, %ju bytes at %p\n", name, lt_dtype_name(lt_tensor_dtype(tensor)),
		       (uintmax_t)lt_tensor_nbytes(tensor), data);
		lt_tensor_unref(tensor);
	}
	check(ret);
	lt_load_free(load);
	return 0;
}
