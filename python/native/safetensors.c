// SPDX-License-Identifier: MIT
/* What only lazytensor.safetensors needs: its other ways to open, and its check of dtypes. */
#include "native.h"

static int open_descriptor(struct lt_file **out, PyObject *number, struct lt_file_opts *opts)
{
	int fd = PyObject_AsFileDescriptor(number);
	struct lt_error err;

	if (fd < 0)
		return -1;
	return WITHOUT_GIL(lt_file_open_fd(out, fd, opts, &err)) ? (raise_error(&err), -1) : 0;
}

static int open_data(struct lt_file **out, PyObject *data, struct lt_file_opts *opts)
{
	Py_buffer *buffer = acquire_buffer(data, PyBUF_SIMPLE);
	struct lt_error err;

	if (!buffer)
		return -1;
	opts->name = "bytes";
	opts->release = release_buffer;
	opts->release_arg = buffer;
	if (!WITHOUT_GIL(lt_file_open_memory(out, buffer->buf, (size_t)buffer->len, opts, &err)))
		return 0;
	release_buffer(buffer);
	return raise_error(&err), -1;
}

PyObject *native_open_safetensors(PyObject *module, PyObject *source)
{
	struct lt_file_opts opts = { .size = sizeof(opts), .flags = LT_FILE_SAFETENSORS_ONLY };
	struct file *self = new_object(file_type);

	opts.context = current_context();
	if (self &&
	    (PyLong_Check(source) ? open_descriptor : open_data)(&self->file, source, &opts))
		Py_CLEAR(self);
	return (PyObject *)self;
}

PyObject *native_has_metadata(PyObject *module, PyObject *args)
{
	struct file *file;

	if (!PyArg_ParseTuple(args, "O!", file_type, &file))
		return NULL;
	return PyBool_FromLong(lt_file_has_metadata(file->file));
}

int check_type(const struct lt_tensor *t, const struct framework *framework)
{
	const char *path = lt_tensor_origin(t, NULL);

	if (!framework_dtype(framework, t))
		return 0;
	PyErr_Format(
		PyExc_ValueError,
		"%s: tensor '%s': the framework has no type for %s of this shape; lazytensor.load() gives its values",
		path ? path : "bytes", lt_tensor_name(t).data, lt_dtype_name(lt_tensor_dtype(t)));
	return -1;
}

static int check_file_types(const struct lt_file *file, const struct framework *framework)
{
	struct lt_tensor *tensor;
	struct lt_error err;
	int ret = 0;

	for (size_t i = 0; !ret && i < lt_file_count(file); i++) {
		if (lt_file_tensor_at(&tensor, file, i, &err))
			return raise_error(&err), -1;
		ret = check_type(tensor, framework);
		lt_tensor_unref(tensor);
	}
	return ret;
}

PyObject *native_check_types(PyObject *module, PyObject *args)
{
	struct framework framework;
	struct lt_tensor *tensor;
	PyObject *source;
	int ret;

	if (!PyArg_ParseTuple(args, "OO&", &source, parse_framework, &framework))
		return NULL;
	if (Py_IS_TYPE(source, file_type))
		ret = check_file_types(((struct file *)source)->file, &framework);
	else
		ret = !parse_tensor(source, &tensor) || check_type(tensor, &framework);
	return ret ? NULL : Py_NewRef(Py_None);
}

static int parse_shape(int64_t *shape, PyObject *tuple)
{
	for (Py_ssize_t i = 0; i < PyTuple_Size(tuple) && !PyErr_Occurred(); i++)
		shape[i] = PyLong_AsLongLong(PyTuple_GetItem(tuple, i));
	return PyErr_Occurred() ? -1 : 0;
}

/* The caller keeps the memory alive. */
PyObject *native_wrap_address(PyObject *module, PyObject *args)
{
	struct lt_wrap_opts opts = { .size = sizeof(opts), .flags = LT_WRAP_READ_ONLY };
	struct lt_layout layout = { .size = sizeof(layout) };
	struct lt_tensor *tensor;
	PyObject *dims, *result = NULL;
	struct lt_error err;
	uint64_t nbytes;
	int64_t *shape;
	void *address;

	if (!PyArg_ParseTuple(args, "O&O&O&O!", parse_stream, &address, parse_u64, &nbytes,
			      parse_dtype, &layout.dtype, &PyTuple_Type, &dims))
		return NULL;
	layout.rank = (uint32_t)PyTuple_Size(dims);
	layout.shape = shape = calloc((size_t)PyTuple_Size(dims) + 1, sizeof(*shape));
	if (!shape)
		return PyErr_NoMemory();
	if (!parse_shape(shape, dims))
		result = lt_tensor_wrap(&tensor, address, nbytes, &layout, &opts, &err) ?
				 raise_error(&err) :
				 tensor_object(tensor);
	free(shape);
	return result;
}
