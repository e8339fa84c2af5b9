// SPDX-License-Identifier: MIT
/* The handle by which Python holds one of the library's tensors. */
#include "native.h"

static struct lt_tensor *tensor_of(PyObject *self)
{
	return ((struct tensor *)self)->tensor;
}

/* Dropping GPU or pinned memory can wait for a stream. */
static void unref_tensor(struct lt_tensor *tensor)
{
	if (lt_tensor_device(tensor).type == LT_DEVICE_CPU)
		lt_tensor_unref(tensor);
	else
		WITHOUT_GIL((lt_tensor_unref(tensor), 0));
}

PyObject *tensor_object(struct lt_tensor *tensor)
{
	struct tensor *self = new_object(tensor_type);

	if (self)
		self->tensor = tensor;
	else
		unref_tensor(tensor);
	return (PyObject *)self;
}

static void tensor_dealloc(PyObject *self)
{
	lt_dataset_unref(((struct tensor *)self)->rows);
	unref_tensor(tensor_of(self));
	free_object(self);
}

int parse_tensor(PyObject *object, void *tensor)
{
	if (!Py_IS_TYPE(object, tensor_type)) {
		PyErr_Format(PyExc_TypeError, "%R is not a tensor handle", Py_TYPE(object));
		return 0;
	}
	*(struct lt_tensor **)tensor = tensor_of(object);
	return 1;
}

int parse_optional_tensor(PyObject *object, void *tensor)
{
	*(struct lt_tensor **)tensor = NULL;
	return object == Py_None || parse_tensor(object, tensor);
}

int read_tensors(struct lt_tensor *const **out, PyObject *tuple, size_t count)
{
	struct lt_tensor **tensors = calloc(count + 1, sizeof(struct lt_tensor *));

	*out = tensors;
	if (!tensors)
		return PyErr_NoMemory(), -1;
	for (size_t i = 0; i < count; i++)
		if (!parse_tensor(PyTuple_GetItem(tuple, (Py_ssize_t)i), &tensors[i]))
			return -1;
	return 0;
}

int parse_dims(PyObject *tuple, void *out)
{
	Py_ssize_t count = PyTuple_Size(tuple);
	struct dims *dims = out;

	if (count > PyBUF_MAX_NDIM)
		PyErr_Format(PyExc_ValueError, "no tensor has %zd dimensions", count);
	for (dims->rank = 0; dims->rank < count && !PyErr_Occurred(); dims->rank++)
		dims->values[dims->rank] =
			PyNumber_AsSsize_t(PyTuple_GetItem(tuple, dims->rank), PyExc_ValueError);
	return !PyErr_Occurred();
}

static PyObject *get_name(PyObject *self, void *unused)
{
	return text_object(lt_tensor_name(tensor_of(self)));
}

static PyObject *get_dtype(PyObject *self, void *unused)
{
	return dtype_object(lt_tensor_dtype(tensor_of(self)));
}

static PyObject *get_shape(PyObject *self, void *unused)
{
	return dims_object(lt_tensor_shape(tensor_of(self)), lt_tensor_rank(tensor_of(self)), 1);
}

static PyObject *get_strides(PyObject *self, void *unused)
{
	return dims_object(lt_tensor_strides(tensor_of(self)), lt_tensor_rank(tensor_of(self)), 1);
}

static PyObject *get_nbytes(PyObject *self, void *unused)
{
	return PyLong_FromUnsignedLongLong(lt_tensor_nbytes(tensor_of(self)));
}

static PyObject *get_device(PyObject *self, void *unused)
{
	struct lt_device device = lt_tensor_device(tensor_of(self));

	if (device.type == LT_DEVICE_CPU)
		return PyUnicode_FromString("cpu");
	return PyUnicode_FromFormat("%s:%d", device.type == LT_DEVICE_CUDA ? "cuda" : "pinned",
				    device.index);
}

static PyObject *get_address(PyObject *self, void *unused)
{
	void *data = NULL;

	lt_tensor_data(&data, tensor_of(self), NULL);
	return PyLong_FromVoidPtr(data);
}

static PyObject *get_needs_scales(PyObject *self, void *unused)
{
	return PyBool_FromLong((lt_tensor_flags(tensor_of(self)) & LT_TENSOR_NEEDS_SCALES) != 0);
}

static PyObject *get_lazy(PyObject *self, void *unused)
{
	return PyBool_FromLong((lt_tensor_flags(tensor_of(self)) & LT_TENSOR_LAZY) != 0);
}

static PyObject *get_list_count(PyObject *self, void *unused)
{
	const struct lt_tensor *offsets = lt_tensor_offsets(tensor_of(self));

	return offsets ? PyLong_FromLongLong(lt_tensor_shape(offsets)[0] - 1) : Py_NewRef(Py_None);
}

static PyObject *get_origin(PyObject *self, void *unused)
{
	uint64_t fingerprint;
	const char *path = lt_tensor_origin(tensor_of(self), &fingerprint);

	return path ? Py_BuildValue("NK", PyUnicode_DecodeFSDefault(path),
				    (unsigned long long)fingerprint) :
		      Py_NewRef(Py_None);
}

static PyObject *tensor_index(PyObject *self, PyObject *args)
{
	struct lt_tensor *view;
	struct lt_error err;
	const char *text;

	if (!PyArg_ParseTuple(args, "s", &text))
		return NULL;
	if (lt_tensor_index(&view, tensor_of(self), text, &err))
		return err.code == -ERANGE ? raise_as(PyExc_IndexError, &err) : raise_error(&err);
	return tensor_object(view);
}

static PyObject *tensor_permute(PyObject *self, PyObject *arg)
{
	int axes[PyBUF_MAX_NDIM];
	struct lt_tensor *view;
	struct lt_error err;
	struct dims dims;

	if (!parse_dims(arg, &dims))
		return NULL;
	for (uint32_t i = 0; i < dims.rank; i++)
		if (__builtin_add_overflow(dims.values[i], 0, &axes[i]))
			return PyErr_Format(PyExc_ValueError, "there are no dimensions %R", arg);
	if (lt_tensor_permute(&view, tensor_of(self), axes, dims.rank, &err))
		return raise_error(&err);
	return tensor_object(view);
}

static PyObject *tensor_reshape(PyObject *self, PyObject *arg)
{
	struct lt_tensor *view;
	struct lt_error err;
	struct dims dims;

	if (!parse_dims(arg, &dims))
		return NULL;
	if (lt_tensor_reshape(&view, tensor_of(self), dims.values, dims.rank, &err))
		return raise_error(&err);
	return tensor_object(view);
}

/* The rows are a buffer of int64. */
PyObject *native_select(PyObject *module, PyObject *args)
{
	struct lt_tensor *const *shards = NULL;
	PyObject *tuple, *result = NULL;
	struct lt_tensor *selected;
	struct lt_error err;
	Py_buffer rows;
	size_t count;

	if (!PyArg_ParseTuple(args, "O!y*", &PyTuple_Type, &tuple, &rows))
		return NULL;
	count = (size_t)PyTuple_Size(tuple);
	if (!read_tensors(&shards, tuple, count))
		result = WITHOUT_GIL(lt_tensors_select(&selected, shards, count, rows.buf,
						       (size_t)rows.len / sizeof(int64_t), &err)) ?
				 raise_error(&err) :
				 tensor_object(selected);
	free((void *)shards);
	PyBuffer_Release(&rows);
	return result;
}

static PyObject *tensor_map(PyObject *self, PyObject *args)
{
	struct lt_tensor *view;
	struct lt_error err;
	int prefetch, pin;
	uint64_t flags;

	if (!PyArg_ParseTuple(args, "pp", &prefetch, &pin))
		return NULL;
	/* What was opened by no path is in a buffer, which can only be viewed as it is. */
	flags = lt_tensor_origin(tensor_of(self), NULL) ? LT_MAP_COPY_ON_WRITE : 0;
	flags |= (prefetch ? LT_MAP_PREFETCH : 0) | (pin ? LT_MAP_PIN : 0);
	if (WITHOUT_GIL(lt_tensor_map(&view, tensor_of(self), flags, &err)))
		return raise_error(&err);
	return tensor_object(view);
}

static PyObject *tensor_share(PyObject *self, PyObject *arg)
{
	struct framework framework;

	return parse_framework(arg, &framework) ? framework_object(&framework, tensor_of(self)) :
						  NULL;
}

/* Gives None unless the tensor is on the CPU, and numpy has its dtype. */
static PyObject *tensor_share_if_plain(PyObject *self, PyObject *arg)
{
	struct lt_tensor *t = tensor_of(self);
	struct framework framework;

	if (!parse_framework(arg, &framework))
		return NULL;
	return numpy_can_wrap(framework.make, t) ? framework_object(&framework, t) :
						   Py_NewRef(Py_None);
}

/* Python is given only tensors that are complete, so no stream has anything to wait for. */
static PyObject *tensor_capsule(PyObject *self, PyObject *args)
{
	struct lt_dlpack_opts opts = { .size = sizeof(opts) };
	int versioned, copied;

	if (!PyArg_ParseTuple(args, "pp", &versioned, &copied))
		return NULL;
	opts.flags = LT_DLPACK_AS_CPU | (copied ? LT_DLPACK_COPIED : 0);
	return make_capsule(tensor_of(self), versioned, &opts);
}

/* What a numpy array is made over: the bytes from a host tensor's first element to its last. */
static int get_buffer(PyObject *self, Py_buffer *view, int flags)
{
	const struct lt_tensor *t = tensor_of(self);
	uint64_t last = 0, span = 0;
	static char nothing;
	void *data = &nothing;

	if (lt_tensor_flags(t) & LT_TENSOR_LAZY || lt_tensor_device(t).type == LT_DEVICE_CUDA) {
		PyErr_SetString(PyExc_BufferError, "numpy can view only host memory");
		view->obj = NULL;
		return -1;
	}
	if (lt_tensor_nbytes(t)) {
		for (uint32_t i = 0; i < lt_tensor_rank(t); i++)
			last += (uint64_t)((lt_tensor_shape(t)[i] - 1) * lt_tensor_strides(t)[i]);
		span = (last + 1) * lt_tensor_itemsize(t);
		lt_tensor_data(&data, t, NULL);
	}
	return PyBuffer_FillInfo(view, self, data, (Py_ssize_t)span,
				 !(lt_tensor_flags(t) & LT_TENSOR_WRITABLE), flags);
}

static PyGetSetDef properties[] = {
	{ .name = "name", .get = get_name },
	{ .name = "dtype", .get = get_dtype },
	{ .name = "shape", .get = get_shape },
	{ .name = "strides", .get = get_strides },
	{ .name = "nbytes", .get = get_nbytes },
	{ .name = "device", .get = get_device },
	{ .name = "address", .get = get_address },
	{ .name = "lazy", .get = get_lazy },
	{ .name = "needs_scales", .get = get_needs_scales },
	{ .name = "list_count", .get = get_list_count },
	{ .name = "origin", .get = get_origin },
	{ 0 },
};

static PyMethodDef methods[] = {
	{ "index", tensor_index, METH_VARARGS, NULL },
	{ "permute", tensor_permute, METH_O, NULL },
	{ "reshape", tensor_reshape, METH_O, NULL },
	{ "rows", tensor_rows, METH_VARARGS, NULL },
	{ "map", tensor_map, METH_VARARGS, NULL },
	{ "share", tensor_share, METH_O, NULL },
	{ "share_if_plain", tensor_share_if_plain, METH_O, NULL },
	{ "capsule", tensor_capsule, METH_VARARGS, NULL },
	{ 0 },
};

PyType_Spec tensor_spec = {
	.name = "lazytensor._native.Tensor",
	.basicsize = sizeof(struct tensor),
	.flags = TYPE_FLAGS,
	.slots = (PyType_Slot[]){ { Py_tp_dealloc, tensor_dealloc },
				  { Py_bf_getbuffer, get_buffer },
				  { Py_tp_getset, properties },
				  { Py_tp_methods, methods },
				  { 0 } },
};
