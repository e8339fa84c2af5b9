// SPDX-License-Identifier: MIT
/* The appender. The Python class that holds it lets in one thread at a time. */
#include "native.h"

struct appender {
	PyObject base;
	struct lt_appender *appender;
};

static struct lt_appender *appender_of(PyObject *self)
{
	return ((struct appender *)self)->appender;
}

static void appender_dealloc(PyObject *self)
{
	WITHOUT_GIL((lt_appender_free(appender_of(self)), 0));
	free_object(self);
}

static Py_ssize_t appender_length(PyObject *self)
{
	return (Py_ssize_t)lt_appender_rows(appender_of(self));
}

static PyObject *appender_write(PyObject *self, PyObject *handle)
{
	struct lt_tensor *rows;
	struct lt_error err;

	if (!parse_tensor(handle, &rows))
		return NULL;
	if (WITHOUT_GIL(lt_appender_write(appender_of(self), rows, &err)))
		return raise_error(&err);
	Py_RETURN_NONE;
}

static PyObject *appender_commit(PyObject *self, PyObject *unused)
{
	struct lt_error err;

	if (WITHOUT_GIL(lt_appender_commit(appender_of(self), &err)))
		return raise_error(&err);
	Py_RETURN_NONE;
}

PyObject *native_appender(PyObject *module, PyObject *args)
{
	struct lt_appender_opts opts = { .size = sizeof(opts), .context = current_context() };
	struct lt_layout row = { .size = sizeof(row) };
	int replace, checksums, saturate;
	struct appender *self;
	struct lt_error err;
	const char *path;
	struct dims dims;

	if (!PyArg_ParseTuple(args, "yO&O&pppz", &path, parse_dtype, &row.dtype, parse_dims, &dims,
			      &replace, &checksums, &saturate, &opts.format) ||
	    !(self = new_object(appender_type)))
		return NULL;
	row.rank = dims.rank;
	row.shape = dims.values;
	opts.flags = (replace ? LT_APPEND_REPLACE : 0) | (checksums ? 0 : LT_APPEND_NO_CHECKSUMS) |
		     (saturate ? LT_APPEND_SATURATE : 0);
	if (!WITHOUT_GIL(
		    lt_appender_open(&self->appender, path, row.dtype ? &row : NULL, &opts, &err)))
		return (PyObject *)self;
	Py_DECREF(self);
	return raise_error(&err);
}

static PyMethodDef methods[] = {
	{ "write", appender_write, METH_O, NULL },
	{ "commit", appender_commit, METH_NOARGS, NULL },
	{ 0 },
};

PyType_Spec appender_spec = {
	.name = "lazytensor._native.Appender",
	.basicsize = sizeof(struct appender),
	.flags = TYPE_FLAGS,
	.slots = (PyType_Slot[]){ { Py_tp_dealloc, appender_dealloc },
				  { Py_sq_length, appender_length },
				  { Py_tp_methods, methods },
				  { 0 } },
};
