// SPDX-License-Identifier: MIT
/* Whether two tensors hold the same bits, in bounded memory. */
#include "native.h"

#include <string.h>

struct side {
	struct lt_tensor *tensor;
	struct lt_scan *scan;
	struct lt_span span; /* the part that has not been compared */
	bool ended;
};

static struct lt_tensor *first_element(struct lt_tensor *tensor)
{
	lt_tensor_ref(tensor);
	while (tensor && lt_tensor_rank(tensor)) {
		struct lt_tensor *row = NULL;

		lt_tensor_index(&row, tensor, "[0]", NULL);
		lt_tensor_unref(tensor);
		tensor = row;
	}
	return tensor;
}

/*
 * A PyTorch checkpoint stores a tied weight once. Two such views can differ only by a conjugate or
 * negative flag, which shows in any element, so the first stands for all.
 */
static void narrow_if_tied(struct side sides[2])
{
	struct lt_tensor *a = sides[0].tensor, *b = sides[1].tensor, *x, *y;

	if (lt_tensor_dtype(a) != lt_tensor_dtype(b) || lt_tensor_rank(a) != lt_tensor_rank(b))
		return;
	for (uint32_t i = 0; i < lt_tensor_rank(a); i++)
		if (lt_tensor_strides(a)[i] != lt_tensor_strides(b)[i])
			return;
	x = first_element(a);
	y = first_element(b);
	if (x && y && lt_tensor_overlaps(x, y)) {
		sides[0].tensor = x;
		sides[1].tensor = y;
		x = a;
		y = b;
	}
	lt_tensor_unref(x);
	lt_tensor_unref(y);
}

/* Returns 0 once there are bytes or the scan has ended, or -1. */
static int refill(struct side *side)
{
	while (!side->span.nbytes && !side->ended) {
		struct lt_error err;
		struct lt_span span;
		int ret = WITHOUT_GIL(lt_scan_next(side->scan, TICK_MS, &span, &err));

		if (ret < 0 && ret != -EAGAIN)
			return raise_error(&err), -1;
		if (PyErr_CheckSignals())
			return -1;
		if (ret > 0)
			side->span = span;
		side->ended = !ret;
	}
	return 0;
}

/* Returns 1, 0 or -1. */
static int compare(struct side sides[2])
{
	struct lt_span *a = &sides[0].span, *b = &sides[1].span;

	for (;;) {
		size_t len;

		if (refill(&sides[0]) || refill(&sides[1]))
			return -1;
		len = a->nbytes < b->nbytes ? a->nbytes : b->nbytes;
		if (!len)
			return a->nbytes == b->nbytes;
		if (memcmp(a->data, b->data, len) != 0)
			return 0;
		for (int i = 0; i < 2; i++) {
			sides[i].span.data = (const char *)sides[i].span.data + len;
			sides[i].span.nbytes -= len;
		}
	}
}

static int release(struct side *side)
{
	lt_scan_free(side->scan);
	lt_tensor_unref(side->tensor);
	return 0;
}

PyObject *native_equal(PyObject *module, PyObject *args)
{
	enum lt_dtype dtype;
	struct lt_scan_opts opts = { .size = sizeof(opts), .dtypes = &dtype };
	struct side sides[2] = { 0 };
	struct lt_error err;
	int verify, ret = 0;

	if (!PyArg_ParseTuple(args, "O&O&O&O&p", parse_tensor, &sides[0].tensor, parse_tensor,
			      &sides[1].tensor, parse_dtype, &dtype, parse_stream, &opts.stream,
			      &verify))
		return NULL;
	/* A load of the same bytes follows, so they are kept cached, and it checks the cast. */
	opts.flags = LT_SCAN_ORDERED | LT_SCAN_KEEP_CACHED | LT_SCAN_SATURATE |
		     (verify ? 0 : LT_SCAN_NO_VERIFY);
	lt_tensor_ref(sides[0].tensor);
	lt_tensor_ref(sides[1].tensor);
	narrow_if_tied(sides);
	for (int i = 0; i < 2 && !ret; i++)
		ret = WITHOUT_GIL(lt_scan_start(&sides[i].scan, &sides[i].tensor, 1, &opts, &err));
	ret = ret ? (raise_error(&err), -1) : compare(sides);
	for (int i = 0; i < 2; i++)
		WITHOUT_GIL(release(&sides[i]));
	return ret < 0 ? NULL : PyBool_FromLong(ret);
}
