// SPDX-License-Identifier: MIT
/* A reader is an ordered scan whose spans can be taken bit by bit. */
#include "merge/reader.h"

#include <errno.h>

#include "merge/plan.h"
#include "term/progress.h"
#include "util.h"

void reader_add(struct reader *r, const struct lt_tensor *t, enum lt_dtype dtype)
{
	r->tensors = grown(r->tensors, r->count, sizeof(struct lt_tensor *));
	r->dtypes = grown(r->dtypes, r->count, sizeof(dtype));
	r->tensors[r->count] = (struct lt_tensor *)t;
	r->dtypes[r->count++] = dtype;
}

int reader_start(struct reader *r, const struct args *args, struct lt_error *err)
{
	struct lt_scan_opts opts = scan_opts(r->dtypes, args);

	return r->count ? lt_scan_start(&r->scan, r->tensors, r->count, &opts, err) : 0;
}

static int next_span(struct reader *r, struct lt_error *err)
{
	int ret;

	do
		ret = lt_scan_next(r->scan, PROGRESS_MS, &r->span, err);
	while (ret == -EAGAIN && !interrupted());
	return ret < 0 ? ret : 0;
}

int reader_next(struct reader *r, const void **data, size_t *nbytes, struct lt_error *err)
{
	while (!r->span.nbytes) {
		int ret = next_span(r, err);

		if (ret)
			return ret;
	}
	*data = r->span.data;
	*nbytes = *nbytes < r->span.nbytes ? *nbytes : r->span.nbytes;
	r->span.data = (const char *)r->span.data + *nbytes;
	r->span.nbytes -= *nbytes;
	return 0;
}

int reader_finish(struct reader *r, struct lt_error *err)
{
	int ret = 0;

	while (!ret && !r->span.last)
		ret = next_span(r, err);
	r->span = (struct lt_span){ 0 };
	return ret;
}

int reader_equals(struct reader *r, const void *data, size_t nbytes, struct lt_error *err)
{
	for (size_t len, done = 0; done < nbytes; done += len) {
		const void *own;
		int ret;

		len = nbytes - done;
		ret = reader_next(r, &own, &len, err);
		if (ret || memcmp(own, (const char *)data + done, len) != 0)
			return ret;
	}
	return 1;
}

void reader_destroy(struct reader *r)
{
	lt_scan_free(r->scan);
	free(r->tensors);
	free(r->dtypes);
}

int read_through(const struct lt_tensor *t, const struct args *args, struct lt_error *err)
{
	struct reader r = { 0 };
	int ret;

	reader_add(&r, t, LT_DTYPE_NONE);
	ret = reader_start(&r, args, err);
	if (!ret)
		ret = reader_finish(&r, err);
	reader_destroy(&r);
	return ret;
}

bool same_values(const struct lt_tensor *a, const struct lt_tensor *b, const struct args *args)
{
	struct reader readers[2] = { 0 };
	int same = lt_tensor_dtype(a) == lt_tensor_dtype(b) && shapes_agree(a, b, 0);
	struct lt_error err;

	for (int i = 0; same && i < 2; i++) {
		reader_add(&readers[i], i ? b : a, LT_DTYPE_NONE);
		check(reader_start(&readers[i], args, &err), &err);
	}
	for (uint64_t left = lt_tensor_nbytes(a); same && left;) {
		size_t len = left;
		const void *data;

		if (reader_next(&readers[0], &data, &len, &err))
			die(&err);
		same = reader_equals(&readers[1], data, len, &err);
		check(same, &err);
		left -= len;
	}
	reader_destroy(&readers[0]);
	reader_destroy(&readers[1]);
	return same;
}

struct lt_tensor *wrap_array(const void *data, enum lt_dtype dtype, const int64_t *shape,
			     uint32_t rank)
{
	struct lt_layout layout = {
		.size = sizeof(layout), .dtype = dtype, .rank = rank, .shape = shape
	};
	uint64_t count = 1;
	struct lt_tensor *t;
	struct lt_error err;

	for (uint32_t d = 0; d < rank; d++)
		count *= (uint64_t)shape[d];
	check(lt_tensor_wrap(&t, (void *)data, lt_dtype_nbytes(dtype, count), &layout, NULL, &err),
	      &err);
	return t;
}

int load_and_drop(struct lt_tensor *dest, struct lt_tensor *source, const struct args *args,
		  struct lt_error *err)
{
	struct lt_load_item item = { .source = source,
				     .dest = dest,
				     .dtype = lt_tensor_dtype(dest) };
	struct lt_load_opts opts = load_opts(args);
	struct lt_load *load = NULL;
	int ret = lt_load_start(&load, &item, 1, &opts, err);

	if (!ret)
		ret = lt_load_wait(load, LT_FOREVER, err);
	lt_load_free(load);
	lt_tensor_unref(source);
	lt_tensor_unref(dest);
	return ret;
}
