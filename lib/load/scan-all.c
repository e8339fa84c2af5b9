// SPDX-License-Identifier: MIT
/* The loop of a scan that is run to its end, and tensors that stand for stored bytes. */
#include "load/scan-all.h"

#include "base/error.h"

/* How long a scan can take to notice that it is cancelled. */
#define POLL_MS 20

int lt_scan_all(struct lt_tensor *const *tensors, size_t count, struct lt_context *ctx,
		uint64_t flags, lt_span_fn *fn, void *arg, struct lt_error *err)
{
	struct lt_scan_opts opts = { .size = sizeof(opts), .context = ctx, .flags = flags };
	struct lt_scan *scan = NULL;
	struct lt_error why; /* a timeout must leave no message in @err */
	struct lt_span span;
	int ret = lt_scan_start(&scan, tensors, count, &opts, &why);

	while (!ret && (ret = lt_scan_next(scan, POLL_MS, &span, &why)))
		ret = fn(arg, &span, ret > 0 || ret == -EAGAIN ? 0 : ret, &why);
	lt_scan_free(scan);
	if (ret && err)
		*err = why;
	return ret;
}

int lt_storage_bytes(struct lt_tensor **out, struct lt_storage *storage, uint64_t offset,
		     uint64_t length, struct lt_str name, struct lt_error *err)
{
	int64_t size = (int64_t)length;
	struct lt_layout layout = { .dtype = LT_U8, .rank = 1, .shape = &size };
	int ret = lt_tensor_describe(out, &layout, (struct lt_naming){ .name = name }, err);

	if (ret)
		return ret;
	(*out)->storage = lt_storage_ref(storage);
	(*out)->offset = offset;
	return 0;
}

int lt_source_bytes(struct lt_tensor **out, struct lt_source *source, uint64_t offset,
		    uint64_t length, struct lt_str name, struct lt_error *err)
{
	struct lt_storage *storage = lt_storage_lazy(source);
	int ret;

	if (!storage)
		return lt_fail_nomem_in(err, source->name);
	storage->whole_file = true;
	ret = lt_storage_bytes(out, storage, offset, length, name, err);
	lt_storage_unref(storage);
	return ret;
}
