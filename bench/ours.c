// SPDX-License-Identifier: MIT
/*
 * The library's side of what tensor-inspect load does not time.
 *
 *   ours open PATH                      open it, and go over every name
 *   ours prefetch PATH uring|threads    map it, and wait until every page is resident
 */
#include <lazytensor/lazytensor.h>

#include "bench.h"

static struct lt_error error;

static void check(int ret)
{
	if (ret)
		errx(1, "%s", error.message);
}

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

int main(int argc, char **argv)
{
	if (argc == 3 && !strcmp(argv[1], "open"))
		time_open(argv[2]);
	else if (argc == 4 && !strcmp(argv[1], "prefetch"))
		time_prefetch(argv[2],
			      strcmp(argv[3], "uring") ? LT_ENGINE_THREADS : LT_ENGINE_URING);
	else
		errx(2, "usage: ours open PATH | ours prefetch PATH uring|threads");
	return 0;
}
