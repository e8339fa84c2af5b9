// SPDX-License-Identifier: MIT
/* tensor-inspect batches runs the batch loader over some files, and reports its rate. */
#include <inttypes.h>
#include <math.h>

#include "commands.h"
#include "model/model.h"
#include "term/output.h"
#include "term/progress.h"
#include "util.h"

struct results {
	size_t shards;
	json_t *paths, *taken;
	uint64_t samples, delivered, nbytes;
	double first_seconds, seconds;
	struct lt_loader_status status;
};

static struct lt_tensor **open_offsets(const char *pattern, const struct args *args, size_t shards)
{
	struct lt_file_opts opts = file_opts(args);
	struct lt_tensor **offsets;
	struct lt_error err;
	size_t count;

	check(lt_tensors_open(&offsets, &count, &pattern, 1, args->offsets, &opts, &err), &err);
	if (count != shards)
		die_at(pattern, NULL, "the files that match have changed");
	return offsets;
}

static const char *source_pattern(const struct args *args, size_t i)
{
	return i ? args->mix.items[i - 1] : args->path;
}

static struct lt_dataset *open_source(struct results *r, const char *pattern,
				      const struct args *args)
{
	struct lt_field field = { .size = sizeof(field),
				  .name = args->name ? args->name : "data",
				  .window = args->window,
				  .flags = (args->saturate ? LT_FIELD_SATURATE : 0) |
					   (args->whole ? LT_FIELD_WHOLE : 0) |
					   (args->pad_left ? LT_FIELD_PAD_LEFT : 0) |
					   (args->jitter ? LT_FIELD_JITTER : 0),
				  .extras = args->extras,
				  .end_token = args->end_token,
				  .row_offset = args->row_offset,
				  .crop = args->crop.rank ? args->crop.sizes : NULL,
				  .crop_rank = args->crop.rank,
				  .crops = args->crops,
				  .dtype = args->as };
	struct lt_file_opts opts = file_opts(args);
	struct lt_tensor **shards = NULL, **offsets = NULL;
	struct lt_dataset *dataset;
	struct lt_error err;
	const char *path;

	if (args->stack && (args->offsets || opts.raw || opts.strip_prefix))
		bad_usage("--stack goes with none of --offsets, --raw and --strip-prefix", "");
	if (args->stack) {
		field.flags |= LT_FIELD_STACK;
		field.paths = &pattern;
		field.count = 1;
		field.member = args->name;
		field.file_flags = opts.flags & (LT_FILE_NO_VERIFY | LT_FILE_DECODE);
	} else {
		check(lt_tensors_open(&shards, &field.count, &pattern, 1, args->name, &opts, &err),
		      &err);
	}
	if (args->offsets)
		offsets = open_offsets(pattern, args, field.count);
	field.offsets = offsets;
	field.shards = shards;
	check(lt_dataset_new(&dataset, &field, 1,
			     &(struct lt_dataset_opts){ .size = sizeof(struct lt_dataset_opts),
							.context = opts.context },
			     &err),
	      &err);
	r->shards += args->stack ? lt_dataset_samples(dataset) : field.count;
	for (size_t i = 0; r->paths && (path = lt_dataset_path(dataset, field.name, i)); i++)
		append_json(r->paths, path_json(path));
	lt_tensors_free(offsets, field.count);
	lt_tensors_free(shards, field.count);
	return dataset;
}

static struct lt_dataset *open_mixture(struct results *r, const struct args *args)
{
	struct lt_mix_opts opts = { .size = sizeof(opts),
				    .weights = args->weights.count ? args->weights.items : NULL };
	size_t count = args->mix.count + 1;
	struct lt_dataset **sources = must(calloc(count, sizeof(struct lt_dataset *))), *mixture;
	struct lt_error err;

	for (size_t i = 0; i < count; i++)
		sources[i] = open_source(r, source_pattern(args, i), args);
	check(lt_dataset_mix(&mixture, sources, count, &opts, &err), &err);
	for (size_t i = 0; i < count; i++)
		lt_dataset_unref(sources[i]);
	free(sources);
	return mixture;
}

static struct lt_dataset *open_dataset(struct results *r, const struct args *args)
{
	struct lt_dataset *dataset;

	if (args->weights.count && args->weights.count != args->mix.count + 1)
		bad_usage("--weights needs one number for the pattern, and one for each --mix", "");
	r->paths = args->json ? must(json_array()) : NULL;
	dataset = args->mix.count ? open_mixture(r, args) : open_source(r, args->path, args);
	r->samples = lt_dataset_samples(dataset);
	return dataset;
}

static uint64_t field_bytes(const struct lt_batch *batch, const char *name)
{
	uint64_t nbytes = lt_tensor_nbytes(lt_batch_tensor(batch, name));

	for (enum lt_extra extra = LT_EXTRA_POSITIONS; extra <= LT_EXTRA_CU_SEQLENS; extra <<= 1)
		if (lt_batch_extra(batch, name, extra))
			nbytes += lt_tensor_nbytes(lt_batch_extra(batch, name, extra));
	return nbytes;
}

static void run_loader(struct results *r, struct lt_dataset *dataset, const struct args *args,
		       double start)
{
	struct lt_loader_opts opts = { .size = sizeof(opts),
				       .batch_size = args->batch,
				       .order = args->order,
				       .world = 1,
				       .device = args->device };
	double samples = fmin((double)r->samples, (double)args->steps * (double)args->batch);
	struct lt_loader *loader;
	struct lt_batch *batch;
	struct lt_error err;
	int ret = lt_loader_new(&loader, dataset, &opts, &err);

	if (ret && !r->samples)
		die_at(args->path, NULL, "there are no samples");
	check(ret, &err);
	if (!lt_loader_query(&r->status, loader, NULL) && r->status.warning)
		warn_at(args->path, "%s", r->status.warning);
	progress_begin("reading", 0);
	for (uint64_t step = 0; step < args->steps; step++) {
		ret = lt_loader_next(loader, LT_FOREVER, &batch, &err);
		if (ret <= 0)
			break;
		if (!step)
			r->first_seconds = now() - start;
		r->delivered += lt_batch_size(batch);
		r->nbytes += field_bytes(batch, args->name ? args->name : "data");
		lt_batch_free(batch);
		progress_set(r->nbytes,
			     (uint64_t)((double)r->nbytes / (double)r->delivered * samples));
	}
	progress_end();
	r->seconds = now() - start;
	lt_loader_query(&r->status, loader, NULL);
	r->taken = must(json_array());
	for (size_t i = 0; i < r->status.sources; i++)
		append_json(r->taken, json_integer((json_int_t)r->status.taken[i]));
	lt_loader_free(loader);
	check(ret, &err);
}

static void report(const struct results *r, const struct args *args)
{
	const struct lt_loader_status *s = &r->status;
	double read = (double)s->wait_read_ns / 1e9, gather = (double)s->wait_gather_ns / 1e9;
	double gpu = (double)s->wait_gpu_ns / 1e9;

	if (args->json) {
		put_json_line(json_pack(
			"{s:I,s:I,s:I,s:I,s:I,s:f,s:f,s:I,s:I,s:{s:f,s:f,s:f},s:o,s:O}", "shards",
			(json_int_t)r->shards, "samples", (json_int_t)r->samples, "batches",
			(json_int_t)s->batches, "delivered", (json_int_t)r->delivered, "bytes",
			(json_int_t)r->nbytes, "seconds", r->seconds, "first_seconds",
			r->first_seconds, "cached_bytes", (json_int_t)s->bytes_cached, "cold_bytes",
			(json_int_t)s->bytes_cold, "waited", "read", read, "gather", gather, "gpu",
			gpu, "paths", r->paths, "taken", r->taken));
		return;
	}
	printf("%" PRIu64 " of %" PRIu64 " samples from %zu shard%s, %s in %" PRIu64
	       " batch%s, to %s\n",
	       r->delivered, r->samples, r->shards, plural(r->shards), HUMAN(r->nbytes), s->batches,
	       s->batches == 1 ? "" : "es", args->device_name);
	for (size_t i = 0; i < json_array_size(r->taken); i++)
		printf("%lld of them from source %zu\n",
		       json_integer_value(json_array_get(r->taken, i)), i);
	printf("%.3f s, with the first batch after %.3f s: %.0f samples/s, %.2f GB/s\n", r->seconds,
	       r->first_seconds, (double)r->delivered / r->seconds,
	       (double)r->nbytes / r->seconds / 1e9);
	printf("read %s from memory and %s from storage\n", HUMAN(s->bytes_cached),
	       HUMAN(s->bytes_cold));
	printf("waited %.3f s for storage, %.3f s for gathering and %.3f s for the GPU\n", read,
	       gather, gpu);
}

int cmd_batches(const struct args *args)
{
	struct results r = { .status.size = sizeof(r.status) };
	double start = now();
	struct lt_dataset *dataset = open_dataset(&r, args);

	run_loader(&r, dataset, args, start);
	lt_dataset_unref(dataset);
	report(&r, args);
	json_decref(r.taken);
	return 0;
}
