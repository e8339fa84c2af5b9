// SPDX-License-Identifier: MIT
/* Rows in plain memory are passed on or cast by the caller's thread. Any others take a scan. */
#include "store/append-rows.h"

#include <fenv.h>

#include "compute/cpu/cpu.h"
#include "compute/range.h"
#include "tensor/origin.h"

/* Past this, a scan's threads cast ahead of the writes, and make up for starting. */
#define CAST_HERE_MAX (1 * MiB)

static int cast_here(const struct lt_tensor *rows, enum lt_dtype dtype,
		     const struct lt_appender_opts *opts, lt_consume_fn *consume, void *arg,
		     struct lt_error *err)
{
	struct lt_cast_fault fault = { 0 };
	struct lt_cast_range range;
	bool checked =
		lt_cast_range_init(&range, rows->dtype, dtype, opts->flags & LT_APPEND_SATURATE);
	enum lt_dtype work = checked ? range.work : lt_work_type(rows->dtype);
	const struct lt_cpu cpu = { .kernels = lt_kernels_of(opts->context),
				    .range = checked ? &range : NULL,
				    .fault = &fault };
	LT_RUN_BUFFER(fetched);
	LT_RUN_BUFFER(cast);
	const struct lt_operand in = { .data = lt_tensor_address(rows), .dtype = rows->dtype };
	const struct lt_operand out = { .data = (char *)cast, .dtype = dtype };
	femode_t mode;
	int ret = 0;

	/* The caller's thread may flush subnormals, or round another way. */
	fegetmode(&mode);
	fesetmode(FE_DFL_MODE);
	for (uint64_t n, done = 0; !ret && done < rows->numel; done += n) {
		n = lt_min(rows->numel - done, LT_RUN);
		lt_store_cast(&cpu, &out, 0, 1, lt_fetch(&cpu, fetched, &in, done, 1, n, work), n,
			      work);
		ret = fault.found ? lt_cast_fail(&fault, &range, dtype, err) :
				    consume(arg, cast, lt_dtype_bytes(dtype, n), err);
	}
	fesetmode(&mode);
	return ret;
}

static int scan(struct lt_tensor *rows, enum lt_dtype dtype, const struct lt_appender_opts *opts,
		const char *beside, lt_consume_fn *consume, void *arg, struct lt_error *err)
{
	struct lt_save_input input = {
		.beside = beside,
		.opts.context = opts->context,
		.opts.stream = opts->stream,
		.opts.flags = opts->flags & LT_APPEND_SATURATE ? LT_SCAN_SATURATE : 0,
	};
	struct lt_tensor *like;
	int ret = lt_tensor_describe_copy(&like, rows, dtype, err);

	if (ret)
		return ret;
	ret = lt_input_add(&input, rows, like, err);
	if (!ret && !(opts->flags & LT_APPEND_NO_CHECKSUMS))
		ret = lt_input_require_checks(&input, false, err);
	if (ret >= 0)
		ret = lt_input_start(&input, 0, err);
	if (!ret && like->nbytes)
		ret = lt_input_next(&input, consume, arg, err);
	lt_input_destroy(&input);
	lt_tensor_unref(like);
	return ret;
}

int lt_append_rows_read(struct lt_tensor *rows, enum lt_dtype dtype,
			const struct lt_appender_opts *opts, const char *beside,
			lt_consume_fn *consume, void *arg, struct lt_error *err)
{
	uint64_t offset;
	/* What has come from a file may have that file's checksums still to pass. */
	struct lt_storage *origin = lt_origin_find(rows, &offset);
	bool plain = lt_is_plain_memory(rows) && !origin;

	lt_storage_unref(origin);
	if (plain && rows->dtype == dtype)
		return consume(arg, lt_tensor_address(rows), rows->nbytes, err);
	if (plain && rows->nbytes <= CAST_HERE_MAX && lt_dtypes[rows->dtype].block_elems == 1 &&
	    lt_dtypes[dtype].block_elems == 1)
		return cast_here(rows, dtype, opts, consume, arg, err);
	return scan(rows, dtype, opts, beside, consume, arg, err);
}
