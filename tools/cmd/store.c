// SPDX-License-Identifier: MIT
/* tensor-inspect sum, verify, pack and unpack, each of which is one call of the library. */
#include "commands.h"
#include "model/model.h"
#include "term/output.h"
#include "term/progress.h"
#include "util.h"

struct job {
	const struct args *args;
	struct lt_store_opts opts;
	/* Prints the line for a file that has succeeded, unless it is NULL. */
	void (*print)(const char *path, const struct lt_report *report);
	json_t *files, *faults;
	uint64_t bytes_read, bytes_written;
	double start;
};

static int record_file(const struct lt_report *r, void *arg)
{
	struct job *job = arg;
	char *path = shown_path(r->path);

	if (r->error) {
		warn_about(r->error);
		append_json(job->faults,
			    json_pack("{s:o,s:o,s:s}", "path", path_json(r->path), "tensor",
				      r->tensor.data ? json_stringn(r->tensor.data, r->tensor.len) :
						       json_null(),
				      "error", r->error->message));
	} else {
		append_json(job->files,
			    json_pack("{s:o,s:s?,s:I,s:I,s:s*}", "path", path_json(r->path),
				      "checksums", r->checksums, "bytes_read",
				      (json_int_t)r->bytes_read, "bytes_written",
				      (json_int_t)r->bytes_written, "remarks", r->remarks));
		progress_clear();
		if (job->print && !job->args->json)
			job->print(path, r);
	}
	job->bytes_read += r->bytes_read;
	job->bytes_written += r->bytes_written;
	free(path);
	return interrupted();
}

static void begin_job(struct job *job, const struct args *args, const char *doing)
{
	struct lt_file_opts file = file_opts(args);

	job->args = args;
	job->opts = (struct lt_store_opts){
		.size = sizeof(job->opts),
		.context = file.context,
		.flags = (args->keep_cached ? LT_STORE_KEEP_CACHED : 0) |
			 (args->no_verify ? LT_STORE_NO_VERIFY : 0),
		.report = record_file,
		.report_arg = job,
		.raw = file.raw,
		.raw_offset = file.raw_offset,
		.progress = progress_callback,
	};
	job->files = must(json_array());
	job->faults = must(json_array());
	job->start = now();
	progress_begin(doing, 0);
}

static int end_job(struct job *job, int ret, const struct lt_error *err)
{
	progress_end();
	if (ret && !json_array_size(job->faults))
		record_file(&(struct lt_report){ .path = job->args->path, .error = err }, job);
	if (job->args->json)
		put_json_line(json_pack(
			"{s:b,s:O,s:O,s:I,s:I,s:f}", "ok", !ret, "files", job->files, "faults",
			job->faults, "bytes_read", (json_int_t)job->bytes_read, "bytes_written",
			(json_int_t)job->bytes_written, "seconds", now() - job->start));
	json_decref(job->files);
	json_decref(job->faults);
	return ret ? EXIT_REFUSED : 0;
}

static void print_summed(const char *path, const struct lt_report *r)
{
	if (r->bytes_written)
		printf("%s: summed %s into %s.ltsum\n", path, HUMAN(r->bytes_read), path);
	else
		printf("%s: packed, and so has checksums of its own\n", path);
}

int cmd_sum(const struct args *args)
{
	struct job job = { .print = print_summed };
	struct lt_error err;

	defer_signals();
	begin_job(&job, args, "summing");
	return end_job(&job, lt_file_sum(args->path, &job.opts, &err), &err);
}

static void print_verified(const char *path, const struct lt_report *r)
{
	if (r->checksums)
		printf("%s: ok, %s match their %s checksums\n", path, HUMAN(r->bytes_read),
		       r->checksums);
	if (r->remarks)
		printf("%s: untidy: %s\n", path, r->remarks);
}

int cmd_verify(const struct args *args)
{
	struct job job = { .print = print_verified };
	struct lt_error err;

	begin_job(&job, args, "verifying");
	return end_job(&job, lt_file_verify(args->path, &job.opts, &err), &err);
}

static int pack_or_unpack(const struct args *args, __typeof__(lt_file_pack) *call,
			  const char *doing, const char *done)
{
	char *path = escaped(str_of(args->other));
	struct job job = { 0 };
	struct lt_error err;
	int ret;

	defer_signals();
	begin_job(&job, args, doing);
	ret = call(args->path, args->other, &job.opts, &err);
	progress_end();
	if (!ret && !args->json)
		printf("%s: %s %s to %s (%.1f%%) in %.3f s\n", path, done, HUMAN(job.bytes_read),
		       HUMAN(job.bytes_written),
		       job.bytes_read ? 100.0 * (double)job.bytes_written / (double)job.bytes_read :
					100,
		       now() - job.start);
	free(path);
	return end_job(&job, ret, &err);
}

int cmd_pack(const struct args *args)
{
	return pack_or_unpack(args, lt_file_pack, "packing", "packed");
}

int cmd_unpack(const struct args *args)
{
	return pack_or_unpack(args, lt_file_unpack, "unpacking", "unpacked");
}
