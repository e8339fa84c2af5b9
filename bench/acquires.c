// SPDX-License-Identifier: MIT
/*
 * The processor time, on all threads, of an acquire and its release among groups of 4 KiB.
 *
 *   acquires WAY PATH GROUPS
 *
 * The first pass is not timed. WAY is one of:
 *
 *   kept     everything fits, so nothing is read
 *   ordered  passes in a quarter of the size
 *   demand   on-demand groups at random, in a quarter of the size
 *   mixed    the same, with groups of 4 and 8 KiB
 *   mapped   as demand, but mapped
 */
#include <lazytensor/lazytensor.h>
#include <stdbool.h>

#include "bench.h"

enum { SIZE = 4096, ACQUIRES = 40000 };

static struct lt_error error;

static void check(int ret)
{
	if (ret < 0)
		errx(1, "%s", error.message);
}

static double processor_time(void)
{
	struct timespec t;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &t);
	return (double)t.tv_sec + (double)t.tv_nsec / 1e9;
}

static struct lt_streamer *start(const char *way, const char *path, size_t count, bool on_demand)
{
	struct lt_layout raw = { sizeof(raw), LT_U8, 1, (int64_t[]){ -1 }, NULL, 0 };
	struct lt_file_opts file_opts = { .size = sizeof(file_opts), .raw = &raw };
	struct lt_streamer_opts opts = { .size = sizeof(opts), .flags = LT_STREAMER_KEEP_CACHED };
	struct lt_tensor *whole, **views = calloc(count, sizeof(struct lt_tensor *));
	struct lt_group *groups = calloc(count, sizeof(*groups));
	struct lt_streamer *streamer;
	struct lt_file *file;

	if (!views || !groups)
		err(1, "calloc");
	check(lt_file_open(&file, path, &file_opts, &error));
	check(lt_file_tensor(&whole, file, "data", &error));
	for (size_t i = 0; i < count; i++) {
		int64_t size = i % 2 && !strcmp(way, "mixed") ? 2 * SIZE : SIZE;

		check(lt_tensor_narrow(&views[i], whole, 0, (int64_t)opts.budget, size, &error));
		groups[i] =
			(struct lt_group){ &views[i], 1, on_demand ? LT_GROUP_ON_DEMAND : 0, 0 };
		opts.budget += (uint64_t)size;
	}
	opts.budget /= !strcmp(way, "kept") ? 1 : 4;
	opts.flags |= !strcmp(way, "mapped") ? LT_STREAMER_MAP : 0;
	check(lt_streamer_new(&streamer, groups, count, &opts, &error));
	free(groups);
	free(views);
	return streamer;
}

int main(int argc, char **argv)
{
	size_t count = argc == 4 ? strtoul(argv[3], NULL, 10) : 0;
	struct lt_streamer *streamer;
	struct lt_tensor *tensor;
	unsigned int seed = 1;
	double began = 0;
	bool on_demand;

	if (!count)
		errx(2, "usage: acquires WAY PATH GROUPS");
	on_demand = strcmp(argv[1], "kept") != 0 && strcmp(argv[1], "ordered") != 0;
	streamer = start(argv[1], argv[2], count, on_demand);
	for (size_t i = 0; i < count + ACQUIRES; i++) {
		size_t group = (on_demand ? (size_t)rand_r(&seed) : i) % count;

		if (i == count)
			began = processor_time();
		check(lt_streamer_acquire(streamer, group, LT_FOREVER, &tensor, &error));
		check(lt_streamer_release(streamer, group, &error));
	}
	printf("{\"seconds\": %.9f}\n", (processor_time() - began) / ACQUIRES);
	lt_streamer_free(streamer);
	return 0;
}
