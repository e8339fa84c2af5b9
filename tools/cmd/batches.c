// SPDX-License-Identifier: MIT
/* tensor-inspect batches */
#include <inttypes.h>
#include <jansson.h>
#include <math.h>

#include "tool.h"

struct outcome {
	size_t shards;
	json_t *paths;
	uint64_t samples, delivered, nbytes;
	double first, seconds;
	struct lt_loader_status status;
};

static int open_dataset(struct lt_dataset **out, struct outcome *o, const struct args *args,
			struct lt_error *err)
{
	struct lt_field field = { .size = sizeof(field),
				  .name = args->name ? args->name : "data",
				  .window = args->window,
				  .flags = args->saturate ? LT_FIELD_SATURATE : 0,
				  .dtype = args->as };
	struct lt_file_opts opts = file_opts(args);
	struct lt_tensor **shards;
	int ret = lt_tensors_open(&shards, &o->shards, &args->path, 1, args->name, &opts, err);

	lt_context_unref(opts.context);
	if (ret)
		return ret;
	field.shards = shards;
	field.count = o->shards;
	o->paths = args->json ? json_array() : NULL;
	for (size_t i = 0; o->paths && i < o->shards; i++)
		json_array_append_new(o->paths, path_json(lt_tensor_origin(shards[i], NULL)));
	ret = lt_dataset_new(out, &field, 1, NULL, err);
	lt_tensors_free(shards, o->shards);
	return ret;
}

static int run(struct outcome *o, struct lt_dataset *dataset, const struct args *args, double start,
	       struct lt_error *err)
{
	struct lt_loader_opts opts = { .size = sizeof(opts),
				       .batch_size = args->batch,
				       .order = args->order,
				       .world = 1,
				       .device = args->device };
	double samples = fmin((double)o->samples, (double)args->steps * (double)args->batch);
	struct lt_loader *loader;
	struct lt_batch *batch;
	int ret = lt_loader_new(&loader, dataset, &opts, err);

	if (ret)
		return lt_dataset_samples(dataset) ?
			       ret :
			       fail(err, ret, args->path, NULL, "there are no samples");
	progress_begin("reading", 0);
	for (uint64_t step = 0; step < args->steps; step++) {
		ret = lt_loader_next(loader, LT_FOREVER, &batch, err);
		if (ret <= 0)
			break;
		if (!step)
			o->first = now() - start;
		o->delivered += lt_batch_size(batch);
		o->nbytes +=
			lt_tensor_nbytes(lt_batch_tensor(batch, args->name ? args->name : "data"));
		lt_batch_free(batch);
		progress_set(o->nbytes,
			     (uint64_t)((double)o->nbytes / (double)o->delivered * samples));
	}
	progress_end();
	o->seconds = now() - start;
	lt_loader_query(&o->status, loader, NULL);
	lt_loader_free(loader);
	return ret;
}

static void report(const struct outcome *o, const struct args *args)
{
	const struct lt_loader_status *s = &o->status;
	double read = (double)s->wait_read_ns / 1e9, gather = (double)s->wait_gather_ns / 1e9;
	double gpu = (double)s->wait_gpu_ns / 1e9;

	if (args->json) {
		put_json(json_pack("{s:I,s:I,s:I,s:I,s:I,s:f,s:f,s:I,s:I,s:{s:f,s:f,s:f},s:o}",
				   "shards", (json_int_t)o->shards, "samples",
				   (json_int_t)o->samples, "batches", (json_int_t)s->batches,
				   "delivered", (json_int_t)o->delivered, "bytes",
				   (json_int_t)o->nbytes, "seconds", o->seconds, "first_seconds",
				   o->first, "cached_bytes", (json_int_t)s->bytes_cached,
				   "cold_bytes", (json_int_t)s->bytes_cold, "waited", "read", read,
				   "gather", gather, "gpu", gpu, "paths", o->paths));
		putchar('\n');
		return;
	}
	printf("%" PRIu64 " of %" PRIu64 " samples from %zu shard%s, %s in %" PRIu64
	       " batch%s, to %s\n",
	       o->delivered, o->samples, o->shards, plural(o->shards), HUMAN(o->nbytes), s->batches,
	       s->batches == 1 ? "" : "es", args->device_name);
	printf("%.3f s, with the first batch after %.3f s: %.0f samples/s, %.2f GB/s\n", o->seconds,
	       o->first, (double)o->delivered / o->seconds, (double)o->nbytes / o->seconds / 1e9);
	printf("read %s from memory and %s from storage\n", HUMAN(s->bytes_cached),
	       HUMAN(s->bytes_cold));
	printf("waited %.3f s for storage, %.3f s for gathering and %.3f s for the GPU\n", read,
	       gather, gpu);
}

int cmd_batches(const struct args *args)
{
	struct outcome o = { .status.size = sizeof(o.status) };
	struct lt_dataset *dataset;
	struct lt_error err;
	double start = now();
	int ret = open_dataset(&dataset, &o, args, &err);

	if (ret)
		die(&err);
	o.samples = lt_dataset_samples(dataset);
	ret = run(&o, dataset, args, start, &err);
	lt_dataset_unref(dataset);
	if (ret < 0)
		die(&err);
	report(&o, args);
	return 0;
}
