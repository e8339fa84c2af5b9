// SPDX-License-Identifier: MIT
/* The writer. The Python class that holds it lets in one thread at a time, and none once closed. */
#include "native.h"

#include <string.h>

PyTypeObject *writer_type;

struct writer {
	PyObject base;
	struct lt_writer *writer;
};

static struct lt_writer *writer_of(PyObject *self)
{
	return ((struct writer *)self)->writer;
}

static PyObject *writer_close(PyObject *self, PyObject *unused)
{
	struct lt_writer *writer = writer_of(self);

	((struct writer *)self)->writer = NULL;
	WITHOUT_GIL((lt_writer_free(writer), 0));
	Py_RETURN_NONE;
}

static void writer_dealloc(PyObject *self)
{
	Py_DECREF(writer_close(self, NULL));
	free_object(self);
}

static PyObject *writer_write(PyObject *self, PyObject *args)
{
	int64_t last_ms;
	struct lt_write_opts opts = { .size = sizeof(opts),
				      .progress = signal_checker(&last_ms),
				      .progress_arg = &last_ms };
	struct lt_tensor *tensor;
	struct lt_error err;
	struct lt_str name;
	int rows;

	if (!PyArg_ParseTuple(args, "O&O&pO&", parse_str, &name, parse_tensor, &tensor, &rows,
			      parse_stream, &opts.stream))
		return NULL;
	opts.unit = rows ? LT_WRITE_ROWS : LT_WRITE_TENSOR;
	if (WITHOUT_GIL(lt_writer_write(writer_of(self), name, tensor, &opts, &err)))
		return PyErr_Occurred() ? NULL : raise_error(&err);
	Py_RETURN_NONE;
}

static PyObject *writer_commit(PyObject *self, PyObject *unused)
{
	struct lt_error err;
	int ret;

	do
		ret = WITHOUT_GIL(lt_writer_commit(writer_of(self), POLL_MS, &err));
	while (ret == -EAGAIN && !PyErr_CheckSignals());
	if (ret)
		return ret == -EAGAIN ? NULL : raise_error(&err);
	Py_RETURN_NONE;
}

/* The name is borrowed from the tuple, and the shape is the caller's to free. */
static int read_declaration(struct lt_declaration *out, PyObject *tuple)
{
	struct lt_str name;
	struct dims dims;
	int64_t *shape;

	if (!PyArg_ParseTuple(tuple, "O&O&O&", parse_str, &name, parse_dtype, &out->dtype,
			      parse_dims, &dims))
		return -1;
	shape = calloc(dims.rank + 1, sizeof(*shape));
	if (!shape)
		return PyErr_NoMemory(), -1;
	out->name = name.data;
	out->name_len = name.len;
	out->rank = dims.rank;
	out->shape = memcpy(shape, dims.values, dims.rank * sizeof(*shape));
	return 0;
}

static int open_declared(struct writer *self, const char *path, PyObject *tuple,
			 const struct lt_save_opts *opts)
{
	size_t count = (size_t)PyTuple_Size(tuple);
	struct lt_declaration *declared = calloc(count + 1, sizeof(*declared));
	int ret = declared ? 0 : (PyErr_NoMemory(), -1);
	struct lt_error err;

	for (size_t i = 0; !ret && i < count; i++)
		ret = read_declaration(&declared[i], PyTuple_GetItem(tuple, (Py_ssize_t)i));
	/* It comes back from each short wait for another writer of the path, to look for Ctrl-C. */
	while (!ret && !self->writer) {
		ret = WITHOUT_GIL(lt_writer_open(&self->writer, path, declared, count, opts, &err));
		if (ret == -EAGAIN)
			ret = PyErr_CheckSignals();
		else if (ret)
			raise_error(&err);
	}
	for (size_t i = 0; declared && i < count; i++)
		free((void *)declared[i].shape);
	free(declared);
	return ret;
}

PyObject *native_writer(PyObject *module, PyObject *args)
{
	struct lt_save_opts opts = { .size = sizeof(opts),
				     .context = current_context(),
				     .lock_timeout_ms = POLL_MS };
	int saturate, checksums, deflate, keep_cached, overwrite;
	PyObject *declared, *metadata;
	struct writer *self;
	const char *path;

	if (!PyArg_ParseTuple(args, "yO!OO&O&ppppp", &path, &PyTuple_Type, &declared, &metadata,
			      parse_dtype, &opts.dtype, parse_u64, &opts.shard_bytes, &saturate,
			      &checksums, &deflate, &keep_cached, &overwrite) ||
	    !(self = new_object(writer_type)))
		return NULL;
	opts.flags = (saturate ? LT_SAVE_SATURATE : 0) | (checksums ? 0 : LT_SAVE_NO_CHECKSUMS) |
		     (deflate ? LT_SAVE_DEFLATE : 0) | (keep_cached ? LT_SAVE_KEEP_CACHED : 0) |
		     (overwrite ? LT_SAVE_OVERWRITE : 0);
	if (read_metadata(&opts, metadata) || open_declared(self, path, declared, &opts))
		Py_CLEAR(self);
	free((void *)opts.metadata);
	return (PyObject *)self;
}

static PyMethodDef methods[] = {
	{ "write", writer_write, METH_VARARGS, NULL },
	{ "commit", writer_commit, METH_NOARGS, NULL },
	{ "close", writer_close, METH_NOARGS, NULL },
	{ 0 },
};

PyType_Spec writer_spec = {
	.name = "lazytensor._native.Writer",
	.basicsize = sizeof(struct writer),
	.flags = TYPE_FLAGS,
	.slots = (PyType_Slot[]){ { Py_tp_dealloc, writer_dealloc },
				  { Py_tp_methods, methods },
				  { 0 } },
};
