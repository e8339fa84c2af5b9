// SPDX-License-Identifier: MIT
/* Loads of one small tensor, where the general way would take longer than the read. */
#include "native.h"

/* Up to this, one load's options and results are a large part of its time. */
#define SMALL_BYTES (2 << 20)
/* Reads this short come again, or next to each other, and around the cache each would be cold. */
#define KEEP_CACHED_BYTES (64 << 10)

static PyObject *load_for(const struct framework *framework, struct lt_tensor *source,
			  uint64_t flags)
{
	int64_t last_ms;
	/* However small a tensor is, a server or a decoder can keep it waiting. */
	struct lt_load_opts opts = { .size = sizeof(opts),
				     .context = current_context(),
				     .flags = flags,
				     .progress = signal_checker(&last_ms),
				     .progress_arg = &last_ms };
	struct lt_tensor *loaded;
	struct lt_error err;
	PyObject *result;

	if (WITHOUT_GIL(lt_tensor_load(&loaded, source, &opts, &err)))
		return raise_error(&err);
	result = framework_object(framework, loaded);
	lt_tensor_unref(loaded);
	return result;
}

/* For a plain safetensors file. Takes over the reference, and gives None unless it is small. */
static PyObject *load_stored(const struct framework *framework, struct lt_tensor *source)
{
	PyObject *result;

	if (check_type(source, framework))
		result = NULL;
	else if (lt_tensor_nbytes(source) > SMALL_BYTES)
		result = Py_NewRef(Py_None);
	else
		result = load_for(framework, source, LT_LOAD_KEEP_CACHED);
	lt_tensor_unref(source);
	return result;
}

/* From a tensor and an index. Gives None as well for an index that is unusual, or wrong. */
PyObject *native_load_view(PyObject *module, PyObject *const *args, Py_ssize_t count)
{
	struct lt_tensor *whole, *view;
	struct framework framework;
	int ret;

	if (count != 3)
		return PyErr_Format(PyExc_TypeError, "load_view() takes three arguments");
	if (!parse_tensor(args[0], &whole) || !parse_framework(args[2], &framework))
		return NULL;
	ret = plain_view(&view, whole, args[1]);
	return ret > 0 ? load_stored(&framework, view) : ret ? NULL : Py_NewRef(Py_None);
}

/* From a file and a name. Gives None as well for a name that it does not find. */
PyObject *native_load_named(PyObject *module, PyObject *const *args, Py_ssize_t count)
{
	struct framework framework;
	struct lt_tensor *source;
	size_t index;
	int found;

	if (count != 3 || !Py_IS_TYPE(args[0], file_type))
		return PyErr_Format(PyExc_TypeError,
				    "load_named() takes a file, a name and a framework");
	found = PyUnicode_Check(args[1]) ? file_find(&index, args[0], args[1], NULL) : 0;
	if (found < 0 || !parse_framework(args[2], &framework))
		return NULL;
	if (!found || lt_file_tensor_at(&source, ((struct file *)args[0])->file, index, NULL))
		return Py_NewRef(Py_None);
	return load_stored(&framework, source);
}

/* Gives None unless the tensor is lazy and small, and the framework takes it as it is. */
PyObject *native_load_if_small(PyObject *module, PyObject *const *args, Py_ssize_t count)
{
	uint64_t flags;
	struct framework framework;
	struct lt_tensor *source;

	if (count != 3)
		return PyErr_Format(PyExc_TypeError, "load_if_small() takes three arguments");
	if (!parse_tensor(args[0], &source) || !parse_framework(args[1], &framework))
		return NULL;
	if (!(lt_tensor_flags(source) & LT_TENSOR_LAZY) || lt_tensor_nbytes(source) > SMALL_BYTES ||
	    framework_dtype(&framework, source))
		return Py_NewRef(Py_None);
	flags = lt_tensor_nbytes(source) <= KEEP_CACHED_BYTES ? LT_LOAD_KEEP_CACHED : 0;
	return load_for(&framework, source, flags | (args[2] == Py_False ? LT_LOAD_NO_VERIFY : 0));
}
