// SPDX-License-Identifier: MIT
/* Views and loads of one small tensor, where the general way would take longer than the read. */
#include "native.h"

#include <stdio.h>
#include <string.h>

/* Up to this, one load's options and results cost more than its bytes. */
#define SMALL_BYTES (64 << 10)

static bool is_interrupted(void)
{
	PyGILState_STATE state = PyGILState_Ensure();
	bool interrupted = PyErr_CheckSignals();

	PyGILState_Release(state);
	return interrupted;
}

/* However small a tensor is, a server or a decoder can keep it waiting. Called without the GIL. */
static int load_until_signal(struct lt_tensor **out, struct lt_tensor *source,
			     const struct lt_load_opts *opts, struct lt_error *err)
{
	struct lt_load *load;
	int ret = lt_load_start(&load, &(struct lt_load_item){ .source = source }, 1, opts, err);

	if (ret)
		return ret;
	while ((ret = lt_load_next(load, POLL_MS, NULL, out, err)) == -EAGAIN && !is_interrupted())
		;
	lt_load_free(load);
	return ret < 0 ? ret : 0;
}

static PyObject *load_for(const struct framework *framework, struct lt_tensor *source,
			  const struct lt_load_opts *opts, bool may_wait)
{
	struct lt_tensor *loaded;
	struct lt_error err;
	PyObject *result;

	if (WITHOUT_GIL(may_wait ? load_until_signal(&loaded, source, opts, &err) :
				   lt_tensor_load(&loaded, source, opts, &err)))
		return raise_error(&err);
	result = framework_object(framework, loaded);
	lt_tensor_unref(loaded);
	return result;
}

static bool is_remote(const struct lt_tensor *tensor)
{
	const char *path = lt_tensor_origin(tensor, NULL);

	return path && strstr(path, "://");
}

/* For a small tensor of a plain safetensors file. */
PyObject *native_load_one(PyObject *module, PyObject *const *args, Py_ssize_t count)
{
	static const struct lt_load_opts opts = { .size = sizeof(opts),
						  .flags = LT_LOAD_KEEP_CACHED };
	struct framework framework;
	struct lt_tensor *source;

	if (count != 2)
		return PyErr_Format(PyExc_TypeError, "load_one() takes a tensor and a framework");
	if (!parse_tensor(args[0], &source) || !parse_framework(args[1], &framework) ||
	    check_type(source, &framework))
		return NULL;
	return load_for(&framework, source, &opts, is_remote(source));
}

/* Gives None unless the tensor is lazy and small, and the framework takes it as it is. */
PyObject *native_load_if_small(PyObject *module, PyObject *const *args, Py_ssize_t count)
{
	struct lt_load_opts opts = { .size = sizeof(opts) };
	struct framework framework;
	struct lt_tensor *source;

	if (count != 3)
		return PyErr_Format(PyExc_TypeError, "load_if_small() takes three arguments");
	if (!parse_tensor(args[0], &source) || !parse_framework(args[1], &framework))
		return NULL;
	if (!(lt_tensor_flags(source) & LT_TENSOR_LAZY) || lt_tensor_nbytes(source) > SMALL_BYTES ||
	    framework_dtype(&framework, source))
		return Py_NewRef(Py_None);
	opts.context = current_context();
	/* Small reads come again, or next to each other, and around the cache each would be cold.
	 */
	opts.flags = LT_LOAD_KEEP_CACHED | (args[2] == Py_False ? LT_LOAD_NO_VERIFY : 0);
	return load_for(&framework, source, &opts, true);
}

/* Returns the length that it needs, 0 for a part of another kind, or -1. */
static int print_part(char *text, size_t size, PyObject *part)
{
	Py_ssize_t start, stop, step;

	if (part == Py_Ellipsis)
		return snprintf(text, size, "...,");
	if (PyLong_CheckExact(part))
		return snprintf(text, size, "%zd,", PyNumber_AsSsize_t(part, NULL));
	if (!PySlice_Check(part))
		return 0;
	if (PySlice_Unpack(part, &start, &stop, &step))
		return -1;
	return step < 0 ? 0 : snprintf(text, size, "%zd:%zd:%zd,", start, stop, step);
}

/* For the usual indices, whose text would take longer to make in Python than a small read does. */
PyObject *native_plain_view(PyObject *module, PyObject *args)
{
	struct lt_tensor *tensor, *view;
	char text[512] = "[";
	struct lt_error err;
	size_t used = 1;
	PyObject *index;
	bool is_tuple;

	if (!PyArg_ParseTuple(args, "O&O", parse_tensor, &tensor, &index))
		return NULL;
	is_tuple = PyTuple_Check(index);
	for (Py_ssize_t i = 0; i < (is_tuple ? PyTuple_Size(index) : 1); i++) {
		int len = print_part(text + used, sizeof(text) - used,
				     is_tuple ? PyTuple_GetItem(index, i) : index);

		used += (size_t)len;
		if (len <= 0 || used >= sizeof(text))
			return len < 0 ? NULL : Py_NewRef(Py_None);
	}
	if (used == 1)
		return tensor_object(lt_tensor_ref(tensor));
	text[used - 1] = ']';
	if (lt_tensor_index(&view, tensor, text, &err))
		return raise_as(PyExc_IndexError, &err);
	return tensor_object(view);
}
