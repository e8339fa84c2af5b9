// SPDX-License-Identifier: MIT
/* tensor-inspect sum, verify, pack and unpack */
#include <jansson.h>
#include <stdlib.h>

#include "tool.h"

struct tally {
	const struct args *args;
	struct lt_store_opts opts;
	void (*print)(const char *path,
		      const struct lt_report *report); /* a line for a file, or NULL */
	json_t *files, *faults;
	uint64_t bytes_read, bytes_written;
	double start;
};

static int record(const struct lt_report *r, void *arg)
{
	struct tally *t = arg;
	char *path = escaped(str_of(r->path));

	if (r->error) {
		warn_about(r->error);
		json_array_append_new(
			t->faults,
			must(json_pack("{s:o,s:o,s:s}", "path", path_json(r->path), "tensor",
				       r->tensor.data ?
					       json_stringn(r->tensor.data, r->tensor.len) :
					       json_null(),
				       "error", r->error->message)));
	} else {
		json_array_append_new(
			t->files,
			must(json_pack("{s:o,s:s?,s:I,s:I,s:s*}", "path", path_json(r->path),
				       "checksums", r->checksums, "bytes_read",
				       (json_int_t)r->bytes_read, "bytes_written",
				       (json_int_t)r->bytes_written, "remarks", r->remarks)));
		progress_clear();
		if (t->print && !t->args->json)
			t->print(path, r);
	}
	t->bytes_read += r->bytes_read;
	t->bytes_written += r->bytes_written;
	free(path);
	return interrupted();
}

static void begin(struct tally *t, const struct args *args, const char *doing)
{
	struct lt_file_opts file = file_opts(args);

	t->args = args;
	t->opts = (struct lt_store_opts){
		.size = sizeof(t->opts),
		.context = file.context,
		.flags = (args->keep_cached ? LT_STORE_KEEP_CACHED : 0) |
			 (args->no_verify ? LT_STORE_NO_VERIFY : 0),
		.report = record,
		.report_arg = t,
		.raw = file.raw,
		.raw_offset = file.raw_offset,
		.progress = progress_follow,
	};
	t->files = must(json_array());
	t->faults = must(json_array());
	t->start = now();
	progress_begin(doing, 0);
}

static int end(struct tally *t, int ret, const struct lt_error *err)
{
	progress_end();
	if (ret && !json_array_size(t->faults))
		record(&(struct lt_report){ .path = t->args->path, .error = err }, t);
	if (t->args->json) {
		put_json(json_pack("{s:b,s:O,s:O,s:I,s:I,s:f}", "ok", !ret, "files", t->files,
				   "faults", t->faults, "bytes_read", (json_int_t)t->bytes_read,
				   "bytes_written", (json_int_t)t->bytes_written, "seconds",
				   now() - t->start));
		putchar('\n');
	}
	json_decref(t->files);
	json_decref(t->faults);
	lt_context_unref(t->opts.context);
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
	struct tally t = { .print = print_summed };
	struct lt_error err;

	defer_signals();
	begin(&t, args, "summing");
	return end(&t, lt_file_sum(args->path, &t.opts, &err), &err);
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
	struct tally t = { .print = print_verified };
	struct lt_error err;

	begin(&t, args, "verifying");
	return end(&t, lt_file_verify(args->path, &t.opts, &err), &err);
}

static int copy(const struct args *args, __typeof__(lt_file_pack) *call, const char *doing,
		const char *done)
{
	char *path = escaped(str_of(args->other));
	struct tally t = { 0 };
	struct lt_error err;
	int ret;

	defer_signals();
	begin(&t, args, doing);
	ret = call(args->path, args->other, &t.opts, &err);
	progress_end();
	if (!ret && !args->json)
		printf("%s: %s %s to %s (%.1f%%) in %.3f s\n", path, done, HUMAN(t.bytes_read),
		       HUMAN(t.bytes_written),
		       t.bytes_read ? 100.0 * (double)t.bytes_written / (double)t.bytes_read : 100,
		       now() - t.start);
	free(path);
	return end(&t, ret, &err);
}

int cmd_pack(const struct args *args)
{
	return copy(args, lt_file_pack, "packing", "packed");
}

int cmd_unpack(const struct args *args)
{
	return copy(args, lt_file_unpack, "unpacking", "unpacked");
}
