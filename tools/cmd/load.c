// SPDX-License-Identifier: MIT
/* tensor-inspect load */
#include <errno.h>

#include "commands.h"
#include "render/listing.h"
#include "term/output.h"
#include "term/progress.h"
#include "util.h"

struct check {
	struct model *model;
	const char *path;
	uint64_t *digests;
};

static void record_digest(size_t index, uint64_t digest, const struct lt_error *failure, void *arg)
{
	struct check *check = arg;

	check->digests[index] = digest;
	if (failure)
		model_fail(check->model, index, failure);
}

static void compare_digest(size_t index, uint64_t digest, const struct lt_error *failure, void *arg)
{
	struct lt_error differs;
	struct check *check = arg;

	if (!failure && digest != check->digests[index]) {
		struct lt_str name = lt_tensor_name(check->model->tensors[index]);

		fail(&differs, -EIO, check->path, &name,
		     "what was loaded differs from a second read");
		failure = &differs;
	}
	if (failure)
		model_fail(check->model, index, failure);
}

static void verify(struct model *model, struct lt_tensor **loaded, const struct args *args)
{
	struct check check = { model, args->path, new_array(model->count, sizeof(uint64_t)) };

	progress_begin("checking", 2 * model_nbytes(model, args->as));
	digest_tensors(model, loaded, model->count, args, record_digest, &check);
	digest_tensors(model, model->tensors, model->count, args, compare_digest, &check);
	free(check.digests);
}

static void report(const struct model *model, const struct args *args, double seconds)
{
	const char *reason, *engine = engine_name(model->context, &reason);
	uint64_t nbytes = model_nbytes(model, args->as);
	size_t count = model_readable(model);

	if (args->json) {
		put_json_line(json_pack(
			"{s:I,s:f,s:s,s:s,s:s,s:I,s:I,s:o}", "bytes", (json_int_t)nbytes, "seconds",
			seconds, "engine", engine, "engine_reason", reason, "device",
			args->device_name, "loaded", (json_int_t)count, "direct_bytes",
			(json_int_t)model->direct_bytes, "unreadable", failures_json(model)));
		return;
	}
	printf("loaded %zu tensor%s, %s%s%s, to %s in %.3f s: %.2f GB/s%s\n", count, plural(count),
	       HUMAN(nbytes), args->as ? " as " : "", args->as ? lt_dtype_name(args->as) : "",
	       args->device_name, seconds, (double)nbytes / seconds / 1e9,
	       args->verify && !model->failure_count ? ", verified" : "");
	printf("engine: %s (%s); %s read directly from the disk\n", engine, reason,
	       HUMAN(model->direct_bytes));
}

int cmd_load(const struct args *args)
{
	double seconds, start = now();
	struct lt_tensor **loaded;
	struct model model;
	int status;

	model_open(&model, args);
	progress_begin("loading", model_nbytes(&model, args->as));
	loaded = model_load(&model, 0, model.count, args);
	seconds = now() - start;

	if (args->verify)
		verify(&model, loaded, args);
	progress_end();
	report(&model, args, seconds);
	status = model.failure_count ? EXIT_REFUSED : 0;
	free_tensors(loaded, model.count);
	model_close(&model);
	return status;
}
