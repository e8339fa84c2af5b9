// SPDX-License-Identifier: MIT
/*
 * Shuffled batches of 256, timed from before the open. `batches PATH BATCHES [OPTION...]`
 *
 *   windows     windows of 1025 tokens, 1024 apart, as I64
 *   normalise   as F32, from -1 to 1
 *   no-map      LT_LOADER_NO_MAP
 *   unguarded   LT_LOADER_UNGUARDED
 *   immutable   LT_LOADER_IMMUTABLE
 *   blocks      LT_ORDER_BLOCKS
 *   second      time only the second epoch
 *   threads     the thread engine
 *   cuda        onto cuda:0
 */
#include "ours.h"

static char **options;

static bool has(const char *option)
{
	for (char **o = options; *o; o++)
		if (!strcmp(*o, option))
			return true;
	return false;
}

/* Anonymous memory and page tables, in bytes. */
static uint64_t private_bytes(void)
{
	FILE *status = fopen("/proc/self/status", "re");
	uint64_t total = 0;
	char line[256];

	while (status && fgets(line, sizeof(line), status))
		if (!strncmp(line, "RssAnon:", 8) || !strncmp(line, "VmPTE:", 6))
			total += strtoull(strchr(line, ':') + 1, NULL, 10) << 10;
	if (!status || fclose(status))
		err(1, "/proc/self/status");
	return total;
}

static struct lt_dataset *open_dataset(const char *path, struct lt_context *ctx)
{
	struct lt_file_opts opts = { .size = sizeof(opts), .context = ctx };
	struct lt_field field = { .size = sizeof(field), .name = "x" };
	struct lt_dataset *dataset;
	struct lt_tensor **shards;

	check(lt_tensors_open(&shards, &field.count, &path, 1, NULL, &opts, &error));
	field.shards = shards;
	if (has("windows")) {
		field.window = 1025;
		field.stride = 1024;
		field.dtype = LT_I64;
	}
	if (has("normalise")) {
		field.scale = lt_arg_real(1 / 127.5);
		field.shift = lt_arg_real(-1);
		field.dtype = LT_F32;
	}
	check(lt_dataset_new(&dataset, &field, 1, NULL, &error));
	lt_tensors_free(shards, field.count);
	return dataset;
}

int main(int argc, char **argv)
{
	struct lt_context_opts limits = { .size = sizeof(limits) };
	struct lt_loader_opts opts = {
		.size = sizeof(opts), .batch_size = 256, .seed = 1, .world = 1
	};
	uint64_t bytes = 0, count = 0, most;
	struct lt_loader *loader;
	struct lt_context *ctx;
	struct lt_batch *batch;
	double start, first = 0, seconds;
	int ret = 0;

	if (argc < 3)
		errx(2, "usage: batches PATH BATCHES [OPTION...]");
	most = strtoull(argv[2], NULL, 10);
	options = argv + 3;
	limits.engine = has("threads") ? LT_ENGINE_THREADS : LT_ENGINE_AUTO;
	opts.order = has("blocks") ? LT_ORDER_BLOCKS : LT_ORDER_SHUFFLE;
	opts.flags = has("no-map") ? LT_LOADER_NO_MAP : 0;
	opts.flags |= has("unguarded") ? LT_LOADER_UNGUARDED : 0;
	opts.flags |= has("immutable") ? LT_LOADER_IMMUTABLE : 0;
	opts.device.type = has("cuda") ? LT_DEVICE_CUDA : LT_DEVICE_CPU;
	check(lt_device_init(opts.device, &error));

	start = now();
	check(lt_context_new(&ctx, &limits, &error));
	check(lt_loader_new(&loader, open_dataset(argv[1], ctx), &opts, &error));
	while (has("second") && (ret = lt_loader_next(loader, LT_FOREVER, &batch, &error)) > 0)
		lt_batch_free(batch);
	check(ret < 0);
	start = has("second") ? now() : start;
	while (count < most && (ret = lt_loader_next(loader, LT_FOREVER, &batch, &error)) > 0) {
		if (!count++)
			first = now() - start;
		bytes += lt_tensor_nbytes(lt_batch_tensor(batch, "x"));
		lt_batch_free(batch);
	}
	seconds = now() - start;
	check(ret < 0);
	printf("{\"seconds\": %.6f, \"bytes\": %ju, \"first\": %.6f, \"private\": %ju}\n", seconds,
	       (uintmax_t)bytes, first, (uintmax_t)private_bytes());
	return 0;
}
