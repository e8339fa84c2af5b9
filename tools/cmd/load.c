// SPDX-License-Identifier: MIT
/* tensor-inspect load loads every tensor, and reports the rate. */
#include <errno.h>

#include "commands.h"
#include "render/listing.h"
#include "term/output.h"
#include "term/progress.h"
#include "util.h"

static void verify(struct model *model, struct lt_tensor **loaded)
{
	uint64_t *found = new_array(model->count, sizeof(*found));
	uint64_t *expected = new_array(model->count, sizeof(*expected));
	struct lt_error err;

	progress_begin("checking", 2 * model_nbytes(model, model->args->as));
	digest_tensors(model, 0, model->count, loaded, found);
	digest_tensors(model, 0, model->count, model->tensors, expected);
	for (size_t i = 0; i < model->count; i++) {
		struct lt_str name;

		if (!model->tensors[i] || found[i] == expected[i])
			continue;
		name = lt_tensor_name(model->tensors[i]);
		fail(&err, -EIO, model->path, &name, "what was loaded differs from a second read");
		model_fail(model, i, &err);
	}
	free(expected);
	free(found);
}

static void report(const struct model *model, const struct args *args, double seconds)
{
	const char *reason, *engine = engine_name(args->context, &reason);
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

	model_open(&model, args->path, args);
	progress_begin("loading", model_nbytes(&model, args->as));
	loaded = model_load(&model, 0, model.count);
	seconds = now() - start;

	if (args->verify)
		verify(&model, loaded);
	progress_end();
	report(&model, args, seconds);
	free_tensors(loaded, model.count);
	return model_close(&model);
}
