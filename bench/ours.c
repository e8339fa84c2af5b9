// SPDX-License-Identifier: MIT
/*
 * The library's side of what tensor-inspect load does not time.
 *
 *   ours open PATH                      open it, and go over every name
 *   ours prefetch PATH uring|threads    map it, and wait until every page is resident
 *   ours share PATH rows|columns        load the first eighth of every tensor
 *   ours stats PATH lazy|loaded [histogram]
 *   ours save PATH OUT [background]     save it from memory, durably
 */
#include "ours.h"

static void time_open(const char *path)
{
	double start = now();
	struct lt_file *file;
	uint64_t bytes = 0;

	check(lt_file_open(&file, path, NULL, &error));
	for (size_t i = 0; i < lt_file_count(file); i++)
		bytes += strlen(lt_file_name(file, i).data);
	report(start, bytes);
	lt_file_unref(file);
}

static void time_prefetch(const char *path, enum lt_engine engine)
{
	struct lt_context_opts context = { .size = sizeof(context), .engine = engine };
	struct lt_mapping_opts opts = { .size = sizeof(opts) };
	struct lt_prefetch *prefetch;
	struct lt_mapping *map;
	double start = now();
	uint64_t resident;

	check(lt_context_new(&opts.context, &context, &error));
	check(lt_mapping_open(&map, path, 0, LT_TO_END, &opts, &error));
	check(lt_prefetch_start(&prefetch, map, 0, LT_TO_END, &error));
	check(lt_prefetch_wait(prefetch, LT_FOREVER, &error));
	report(start, lt_mapping_size(map));

	check(lt_mapping_resident(&resident, map, 0, LT_TO_END, &error));
	if (resident != lt_mapping_size(map))
		errx(1, "only %ju bytes are resident", (uintmax_t)resident);
	lt_prefetch_free(prefetch);
	lt_mapping_unref(map);
	lt_context_unref(opts.context);
}

static void time_share(const char *path, int dim)
{
	struct lt_progress progress = { .size = sizeof(progress) };
	double start = now();
	struct lt_load_item *items;
	struct lt_tensor **tensors;
	struct lt_file *file;
	struct lt_load *load;
	size_t count;

	check(lt_file_open(&file, path, NULL, &error));
	check(lt_file_glob(&tensors, &count, file, "*", &error));
	items = calloc(count, sizeof(*items));
	if (!items)
		err(1, "calloc");
	for (size_t i = 0; i < count; i++)
		check(lt_tensor_share(&items[i].source, tensors[i], dim, 0, 8, &error));
	check(lt_load_start(&load, items, count, NULL, &error));
	check(lt_load_wait(load, LT_FOREVER, &error));
	lt_load_progress(&progress, load, NULL);
	printf("{\"seconds\": %.6f, \"bytes\": %ju, \"read\": %ju}\n", now() - start,
	       (uintmax_t)progress.bytes_done, (uintmax_t)progress.bytes_read);
	free(items);
}

static void time_stats(const char *path, bool lazy, bool histogram)
{
	struct lt_stats_opts opts = { .size = sizeof(opts),
				      .flags = histogram ? LT_STATS_HISTOGRAM : 0 };
	struct lt_stats stats = { .size = sizeof(stats) };
	struct lt_tensor *tensor;
	struct lt_file *file;
	double start;

	check(lt_file_open(&file, path, NULL, &error));
	check(lt_file_tensor_at(&tensor, file, 0, &error));
	if (!lazy)
		check(lt_tensor_load(&tensor, tensor, NULL, &error));
	start = now();
	check(lt_tensor_stats(&stats, tensor, &opts, &error));
	printf("{\"seconds\": %.6f, \"bytes\": %ju, \"mean\": %.17g, \"std\": %.17g}\n",
	       now() - start, (uintmax_t)lt_tensor_nbytes(tensor), stats.mean, stats.std);
}

static void time_save(const char *path, const char *out, bool background)
{
	struct lt_save_opts opts = { .size = sizeof(opts), .snapshot_bytes = UINT64_MAX };
	struct lt_save_item *items;
	struct lt_tensor **tensors;
	double start, captured = 0;
	struct lt_file *file;
	struct lt_save *save;
	uint64_t bytes = 0;
	size_t count;

	check(lt_file_open(&file, path, NULL, &error));
	check(lt_file_glob(&tensors, &count, file, "*", &error));
	items = calloc(count, sizeof(*items));
	if (!items)
		err(1, "calloc");
	for (size_t i = 0; i < count; bytes += lt_tensor_nbytes(tensors[i++]))
		check(lt_tensor_load(&items[i].tensor, tensors[i], NULL, &error));
	start = now();
	if (background) {
		check(lt_save_start(&save, out, items, count, &opts, &error));
		check(lt_save_wait(save, LT_SAVE_CAPTURED, LT_FOREVER, &error));
		captured = now() - start;
		check(lt_save_wait(save, LT_SAVE_DURABLE, LT_FOREVER, &error));
	} else {
		check(lt_file_save(out, items, count, NULL, &error));
	}
	printf("{\"seconds\": %.6f, \"bytes\": %ju, \"captured\": %.6f}\n", now() - start,
	       (uintmax_t)bytes, captured);
	free(items);
}

int main(int argc, char **argv)
{
	if (argc == 3 && !strcmp(argv[1], "open"))
		time_open(argv[2]);
	else if (argc == 4 && !strcmp(argv[1], "prefetch"))
		time_prefetch(argv[2],
			      strcmp(argv[3], "uring") ? LT_ENGINE_THREADS : LT_ENGINE_URING);
	else if (argc == 4 && !strcmp(argv[1], "share"))
		time_share(argv[2], strcmp(argv[3], "rows") ? -1 : 0);
	else if (argc >= 4 && !strcmp(argv[1], "stats"))
		time_stats(argv[2], !strcmp(argv[3], "lazy"), argc > 4);
	else if (argc >= 4 && !strcmp(argv[1], "save"))
		time_save(argv[2], argv[3], argc > 4);
	else
		errx(2, "usage: ours open|prefetch|share|stats|save PATH [HOW]");
	return 0;
}
