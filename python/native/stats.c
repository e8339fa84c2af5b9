// SPDX-License-Identifier: MIT
/* Statistics of many tensors in one call. */
#include "native.h"

#include <stddef.h>
#include <string.h>

/* What is gathered without the GIL. With no histogram, each summary is kept without its bins. */
struct summaries {
	char *data;
	size_t each;
	size_t failed; /* the tensor that @err is about, or SIZE_MAX */
	struct lt_error err;
};

static int keep_summary(size_t index, const struct lt_stats *stats, const struct lt_error *failure,
			void *arg)
{
	struct summaries *all = arg;

	if (failure) {
		all->failed = index;
		all->err = *failure;
		return failure->code;
	}
	memcpy(all->data + index * all->each, stats, all->each);
	return 0;
}

static PyObject *summary_object(const struct summaries *all, size_t index)
{
	struct lt_stats s = { 0 };

	memcpy(&s, all->data + index * all->each, all->each);
	return Py_BuildValue(
		"(KKKKKKdddd)ddN", (unsigned long long)s.count, (unsigned long long)s.nan,
		(unsigned long long)s.inf, (unsigned long long)s.zeros,
		(unsigned long long)s.negative, (unsigned long long)s.positive, s.min, s.max,
		s.mean, s.std, s.bin_start, s.bin_width,
		dims_object((const int64_t *)s.bins, s.bin_width > 0 ? LT_STATS_BINS : 0, 1));
}

/* The library has no name for a tensor in the caller's memory, so the caller's own is added. */
static PyObject *raise_failure(const struct summaries *all, struct lt_tensor *const *tensors,
			       PyObject *names)
{
	if (names == Py_None || all->failed == SIZE_MAX || all->err.code != -ENOTSUP ||
	    lt_tensor_name(tensors[all->failed]).len)
		return raise_error(&all->err);
	return PyErr_Format(PyExc_ValueError, "%R: %s",
			    PyTuple_GetItem(names, (Py_ssize_t)all->failed), all->err.message);
}

static PyObject *summarise(struct lt_tensor *const *tensors, size_t count, PyObject *names,
			   const struct lt_stats_opts *opts)
{
	struct summaries all = { .failed = SIZE_MAX };
	PyObject *list;

	all.each = opts->flags & LT_STATS_HISTOGRAM ? sizeof(struct lt_stats) :
						      offsetof(struct lt_stats, bin_start);
	all.data = calloc(count + 1, all.each);
	if (!all.data)
		return PyErr_NoMemory();
	if (WITHOUT_GIL(lt_tensors_stats(tensors, count, keep_summary, &all, opts, &all.err)))
		list = raise_failure(&all, tensors, names);
	else
		list = PyList_New((Py_ssize_t)count);
	for (size_t i = 0; list && i < count; i++) {
		PyObject *summary = summary_object(&all, i);

		if (!summary || PyList_SetItem(list, (Py_ssize_t)i, summary))
			Py_CLEAR(list);
	}
	free(all.data);
	return list;
}

PyObject *native_stats(PyObject *module, PyObject *args)
{
	struct lt_stats_opts opts = { .size = sizeof(opts), .context = current_context() };
	PyObject *handles, *names, *list = NULL;
	struct lt_tensor *const *tensors;
	int histogram, verify;
	int64_t last_ms;
	size_t count;

	if (!PyArg_ParseTuple(args, "O!OO&pp", &PyTuple_Type, &handles, &names, parse_stream,
			      &opts.stream, &histogram, &verify))
		return NULL;
	opts.flags = (histogram ? LT_STATS_HISTOGRAM : 0) | (verify ? 0 : LT_STATS_NO_VERIFY);
	opts.progress = signal_checker(&last_ms);
	opts.progress_arg = &last_ms;
	count = (size_t)PyTuple_Size(handles);
	if (!read_tensors(&tensors, handles, count))
		list = summarise(tensors, count, names, &opts);
	free((void *)tensors);
	return list;
}
