// SPDX-License-Identifier: MIT
/* Tensors over Python's buffers. numpy lends every dtype this way, and only some by DLPack. */
#include "native.h"

Py_buffer *acquire_buffer(PyObject *object, int flags)
{
	Py_buffer *buffer = malloc(sizeof(*buffer));

	if (!buffer)
		return (void *)PyErr_NoMemory();
	if (!PyObject_GetBuffer(object, buffer, flags))
		return buffer;
	free(buffer);
	return NULL;
}

void release_buffer(void *buffer)
{
	/* Once the interpreter is going, asking for the GIL would end this thread. */
	if (Py_IsInitialized()) {
		PyGILState_STATE state = PyGILState_Ensure();

		PyBuffer_Release(buffer);
		PyGILState_Release(state);
	}
	free(buffer);
}

/* Returns how many bytes the buffer spans, or -1 if no tensor has its strides. */
static Py_ssize_t read_dims(int64_t *shape, int64_t *strides, const Py_buffer *buffer)
{
	Py_ssize_t span = buffer->itemsize;

	for (int i = 0; i < buffer->ndim; i++) {
		Py_ssize_t stride = buffer->shape[i] > 1 && buffer->len ? buffer->strides[i] : 0;

		if (stride < 0 || (stride && stride % buffer->itemsize))
			return -1;
		shape[i] = buffer->shape[i];
		strides[i] = stride ? stride / buffer->itemsize : 0;
		span += (buffer->shape[i] - 1) * stride;
	}
	return buffer->len ? span : 0;
}

PyObject *native_wrap(PyObject *module, PyObject *args)
{
	int64_t shape[PyBUF_MAX_NDIM], strides[PyBUF_MAX_NDIM];
	struct lt_layout layout = { .size = sizeof(layout), .shape = shape, .strides = strides };
	struct lt_wrap_opts opts = { .size = sizeof(opts), .release = release_buffer };
	struct lt_tensor *tensor;
	struct lt_error err;
	Py_buffer *buffer;
	PyObject *array;
	Py_ssize_t span;

	if (!PyArg_ParseTuple(args, "OO&", &array, parse_dtype, &layout.dtype) ||
	    !(buffer = acquire_buffer(array, PyBUF_STRIDES)))
		return NULL;
	span = read_dims(shape, strides, buffer);
	layout.rank = (uint32_t)buffer->ndim;
	layout.itemsize = layout.dtype == LT_BYTES ? (uint64_t)buffer->itemsize : 0;
	opts.flags = buffer->readonly ? LT_WRAP_READ_ONLY : 0;
	opts.release_arg = buffer;
	if (span >= 0 && !lt_tensor_wrap(&tensor, buffer->buf, (size_t)span, &layout, &opts, &err))
		return tensor_object(tensor);
	release_buffer(buffer);
	if (span >= 0)
		return raise_error(&err);
	return PyErr_Format(PyExc_BufferError, "its strides are negative, or not whole elements");
}
