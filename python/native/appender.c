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

/* Returns False, having done nothing, if @data is not laid out as a tensor. */
static PyObject *write_memory(PyObject *self, void *data, size_t len,
			      const struct lt_layout *layout)
{
	struct lt_wrap_opts opts = { .size = sizeof(opts), .flags = LT_WRAP_READ_ONLY };
	struct lt_tensor *rows;
	struct lt_error err;
	int ret;

	if (lt_tensor_wrap(&rows, data, len, layout, &opts, NULL))
		Py_RETURN_FALSE;
	ret = WITHOUT_GIL(lt_appender_write(appender_of(self), rows, &err));
	lt_tensor_unref(rows);
	return ret ? raise_error(&err) : Py_NewRef(Py_True);
}

static PyObject *appender_write_array(PyObject *self, PyObject *const *args, Py_ssize_t count)
{
	int64_t shape[PyBUF_MAX_NDIM];
	struct lt_layout layout = { .size = sizeof(layout), .shape = shape };
	PyObject *result;
	Py_buffer buffer;

	if (count != 2)
		return PyErr_Format(PyExc_TypeError, "it takes an array and its dtype");
	if (!parse_dtype(args[1], &layout.dtype))
		return NULL;
	if (PyObject_GetBuffer(args[0], &buffer, PyBUF_ND)) {
		PyErr_Clear();
		Py_RETURN_FALSE;
	}
	for (; layout.rank < (uint32_t)buffer.ndim; layout.rank++)
		shape[layout.rank] = buffer.shape[layout.rank];
	result = write_memory(self, buffer.buf, (size_t)buffer.len, &layout);
	PyBuffer_Release(&buffer);
	return result;
}

/* A tokeniser's list, which numpy would go through twice. */
static PyObject *appender_write_integers(PyObject *self, PyObject *list)
{
	int64_t count = PyList_Size(list), *values;
	struct lt_layout layout = {
		.size = sizeof(layout), .dtype = LT_I64, .rank = 1, .shape = &count
	};
	PyObject *result;
	int unfit = 0;

	if (count < 0)
		return NULL;
	values = malloc((size_t)(count + 1) * sizeof(*values));
	if (!values)
		return PyErr_NoMemory();
	for (int64_t i = 0; !unfit && i < count; i++) {
		PyObject *item = PyList_GetItem(list, i);

		unfit = !PyLong_CheckExact(item);
		values[i] = unfit ? 0 : PyLong_AsLongLongAndOverflow(item, &unfit);
	}
	result = unfit ? Py_NewRef(Py_False) :
			 write_memory(self, values, (size_t)count * sizeof(*values), &layout);
	free(values);
	return result;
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
	{ "write_array", (PyCFunction)(void (*)(void))appender_write_array, METH_FASTCALL, NULL },
	{ "write_integers", appender_write_integers, METH_O, NULL },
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
