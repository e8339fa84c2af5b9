// SPDX-License-Identifier: MIT
/* Whether two tensors hold the same bits, in bounded memory. */
#include "native.h"

#include <string.h>

struct operand {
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
static void narrow_if_tied(struct operand operands[2])
{
	struct lt_tensor *a = operands[0].tensor, *b = operands[1].tensor, *x, *y;

	if (lt_tensor_dtype(a) != lt_tensor_dtype(b) || lt_tensor_rank(a) != lt_tensor_rank(b))
		return;
	for (uint32_t i = 0; i < lt_tensor_rank(a); i++)
		if (lt_tensor_strides(a)[i] != lt_tensor_strides(b)[i])
			return;
	x = first_element(a);
	y = first_element(b);
	if (x && y && lt_tensor_overlaps(x, y)) {
		operands[0].tensor = x;
		operands[1].tensor = y;
		x = a;
		y = b;
	}
	lt_tensor_unref(x);
	lt_tensor_unref(y);
}

/* Returns 0 once there are bytes or the scan has ended, or -1. */
static int refill(struct operand *operand)
{
	while (!operand->span.nbytes && !operand->ended) {
		struct lt_error err;
		struct lt_span span;
		int ret = WITHOUT_GIL(lt_scan_next(operand->scan, POLL_MS, &span, &err));

		if (ret < 0 && ret != -EAGAIN)
			return raise_error(&err), -1;
		if (PyErr_CheckSignals())
			return -1;
		if (ret > 0)
			operand->span = span;
		operand->ended = !ret;
	}
	return 0;
}

/* Returns 1, 0 or -1. */
static int compare(struct operand operands[2])
{
	struct lt_span *a = &operands[0].span, *b = &operands[1].span;

	for (;;) {
		size_t len;

		if (refill(&operands[0]) || refill(&operands[1]))
			return -1;
		len = a->nbytes < b->nbytes ? a->nbytes : b->nbytes;
		if (!len)
			return a->nbytes == b->nbytes;
		if (memcmp(a->data, b->data, len) != 0)
			return 0;
		for (int i = 0; i < 2; i++) {
			operands[i].span.data = (const char *)operands[i].span.data + len;
			operands[i].span.nbytes -= len;
		}
	}
}

static int release(struct operand *operand)
{
	lt_scan_free(operand->scan);
	lt_tensor_unref(operand->tensor);
	return 0;
}

PyObject *native_equal(PyObject *module, PyObject *args)
{
	enum lt_dtype dtype;
	struct lt_scan_opts opts = { .size = sizeof(opts), .dtypes = &dtype };
	struct operand operands[2] = { 0 };
	struct lt_error err;
	int verify, ret = 0;

	if (!PyArg_ParseTuple(args, "O&O&O&O&p", parse_tensor, &operands[0].tensor, parse_tensor,
			      &operands[1].tensor, parse_dtype, &dtype, parse_stream, &opts.stream,
			      &verify))
		return NULL;
	/* A load of the same bytes follows, so they are kept cached, and it checks the cast. */
	opts.flags = LT_SCAN_ORDERED | LT_SCAN_KEEP_CACHED | LT_SCAN_SATURATE |
		     (verify ? 0 : LT_SCAN_NO_VERIFY);
	opts.context = current_context();
	lt_tensor_ref(operands[0].tensor);
	lt_tensor_ref(operands[1].tensor);
	narrow_if_tied(operands);
	for (int i = 0; i < 2 && !ret; i++)
		ret = WITHOUT_GIL(
			lt_scan_start(&operands[i].scan, &operands[i].tensor, 1, &opts, &err));
	ret = ret ? (raise_error(&err), -1) : compare(operands);
	for (int i = 0; i < 2; i++)
		WITHOUT_GIL(release(&operands[i]));
	return ret < 0 ? NULL : PyBool_FromLong(ret);
}
