// SPDX-License-Identifier: MIT
/* Datasets, from a tuple for each field. */
#include "native.h"

static void dataset_dealloc(PyObject *self)
{
	WITHOUT_GIL((lt_dataset_unref(((struct dataset *)self)->dataset), 0));
	free_object(self);
}

static Py_ssize_t dataset_length(PyObject *self)
{
	return (Py_ssize_t)lt_dataset_samples(((struct dataset *)self)->dataset);
}

/* From None, a number or a tensor. */
static int parse_arg(PyObject *object, void *out)
{
	struct lt_arg *arg = out;

	if (Py_IS_TYPE(object, tensor_type))
		*arg = lt_arg_tensor(((struct tensor *)object)->tensor);
	else if (PyIndex_Check(object))
		*arg = lt_arg_integer(PyLong_AsLongLong(object));
	else if (object != Py_None)
		*arg = lt_arg_real(PyFloat_AsDouble(object));
	return !PyErr_Occurred();
}

/* From the tuple that _documents.py makes. */
static int parse_documents(PyObject *tuple, void *out)
{
	int sliced, pad_left, whole, jitter;
	struct lt_field *f = out;

	if (!PyArg_ParseTuple(tuple, "O&O&O&pppp", parse_u64, &f->extras, parse_arg, &f->end_token,
			      parse_u64, &f->row_offset, &sliced, &pad_left, &whole, &jitter))
		return 0;
	f->flags |= (sliced ? LT_FIELD_SLICED : 0) | (pad_left ? LT_FIELD_PAD_LEFT : 0) |
		    (whole ? LT_FIELD_WHOLE : 0) | (jitter ? LT_FIELD_JITTER : 0);
	return 1;
}

/* From the tuple that _crops.py makes, whose bytes are arrays of sizes. */
static int parse_crop(PyObject *tuple, void *out)
{
	Py_ssize_t nbytes, stride_bytes;
	struct lt_field *f = out;

	if (!PyArg_ParseTuple(tuple, "z#z#O&", &f->crop, &nbytes, &f->crop_stride, &stride_bytes,
			      parse_u64, &f->crops))
		return 0;
	f->crop_rank = (size_t)nbytes / sizeof(*f->crop);
	if (!f->crop_stride || stride_bytes == nbytes)
		return 1;
	PyErr_Format(PyExc_ValueError, "field '%s': a crop and its stride have as many sizes",
		     f->name);
	return 0;
}

/* From None; or for a stacked field, () or its paths, its member and whether to verify. */
static int parse_stack(PyObject *tuple, void *out)
{
	struct lt_field *f = out;
	PyObject *given;
	char **paths;
	int verify;

	if (tuple == Py_None)
		return 1;
	f->flags |= LT_FIELD_STACK;
	if (!PyTuple_Size(tuple))
		return 1;
	if (!PyArg_ParseTuple(tuple, "O!zp", &PyTuple_Type, &given, &f->member, &verify))
		return 0;
	f->file_flags = verify ? 0 : LT_FILE_NO_VERIFY;
	f->count = (size_t)PyTuple_Size(given);
	paths = calloc(f->count + 1, sizeof(*paths));
	f->paths = (const char *const *)paths;
	if (!paths)
		return PyErr_NoMemory(), 0;
	for (size_t i = 0; i < f->count; i++)
		if (PyBytes_AsStringAndSize(PyTuple_GetItem(given, (Py_ssize_t)i), &paths[i], NULL))
			return 0;
	return 1;
}

static int read_field(struct lt_field *f, PyObject *tuple)
{
	PyObject *shards, *offsets;
	int packed, unpaired, ordered, saturate;

	f->size = sizeof(*f);
	if (!PyArg_ParseTuple(tuple, "sO!O!O&O&O&O&O&O&O&O&ppppO&O&O&", &f->name, &PyTuple_Type,
			      &shards, &PyTuple_Type, &offsets, parse_u64, &f->window, parse_u64,
			      &f->stride, parse_u64, &f->max_length, parse_u64, &f->pad_multiple,
			      parse_arg, &f->pad, parse_arg, &f->scale, parse_arg, &f->shift,
			      parse_dtype, &f->dtype, &packed, &unpaired, &ordered, &saturate,
			      parse_documents, f, parse_crop, f, parse_stack, f))
		return -1;
	f->flags |= (packed ? LT_FIELD_PACKED : 0) | (unpaired ? LT_FIELD_UNPAIRED : 0) |
		    (ordered ? LT_FIELD_ORDERED : 0) | (saturate ? LT_FIELD_SATURATE : 0);
	if (f->paths)
		return 0;
	f->count = (size_t)PyTuple_Size(shards);
	if (read_tensors(&f->shards, shards, f->count))
		return -1;
	/* No framework has elements that share bytes. */
	if (!f->dtype && f->count && lt_dtype_block(lt_tensor_dtype(f->shards[0])) > 1)
		f->dtype = LT_F32;
	if (!PyTuple_Size(offsets))
		return 0;
	if ((size_t)PyTuple_Size(offsets) == f->count)
		return read_tensors(&f->offsets, offsets, f->count);
	PyErr_Format(PyExc_ValueError, "field '%s' has %zu shards, and offsets for %zd", f->name,
		     f->count, PyTuple_Size(offsets));
	return -1;
}

static int build(struct dataset *self, PyObject *tuples, const struct lt_dataset_opts *opts)
{
	size_t count = (size_t)PyTuple_Size(tuples);
	struct lt_field *fields = calloc(count + 1, sizeof(*fields));
	struct lt_error err;
	int ret = 0;

	if (!fields)
		return PyErr_NoMemory(), -1;
	for (size_t i = 0; !ret && i < count; i++)
		ret = read_field(&fields[i], PyTuple_GetItem(tuples, (Py_ssize_t)i));
	if (!ret && (ret = WITHOUT_GIL(lt_dataset_new(&self->dataset, fields, count, opts, &err))))
		raise_error(&err);
	for (size_t i = 0; i < count; i++) {
		free((void *)fields[i].shards);
		free((void *)fields[i].offsets);
		free((void *)fields[i].paths);
	}
	free(fields);
	return ret;
}

PyObject *native_dataset(PyObject *module, PyObject *args)
{
	int64_t last_ms;
	struct lt_dataset_opts opts = { .size = sizeof(opts),
					.context = current_context(),
					.progress = signal_checker(&last_ms),
					.progress_arg = &last_ms };
	struct dataset *self;
	PyObject *fields;

	if (!PyArg_ParseTuple(args, "O!O&O&", &PyTuple_Type, &fields, parse_u64, &opts.copy_bytes,
			      parse_u64, &opts.cache_bytes) ||
	    !(self = new_object(dataset_type)))
		return NULL;
	if (build(self, fields, &opts))
		Py_CLEAR(self);
	return (PyObject *)self;
}

/* Of a field that has been given as paths. */
static PyObject *dataset_paths(PyObject *object, PyObject *args)
{
	const struct lt_dataset *dataset = ((struct dataset *)object)->dataset;
	const char *field, *path;
	PyObject *list = PyArg_ParseTuple(args, "s", &field) ? PyList_New(0) : NULL;

	for (size_t i = 0; list && (path = lt_dataset_path(dataset, field, i)); i++) {
		PyObject *text = PyUnicode_DecodeFSDefault(path);

		if (!text || PyList_Append(list, text))
			Py_CLEAR(list);
		Py_XDECREF(text);
	}
	return list;
}

static PyMethodDef methods[] = { { "paths", dataset_paths, METH_VARARGS, NULL }, { 0 } };

PyType_Spec dataset_spec = {
	.name = "lazytensor._native.Dataset",
	.basicsize = sizeof(struct dataset),
	.flags = TYPE_FLAGS,
	.slots = (PyType_Slot[]){ { Py_tp_dealloc, dataset_dealloc },
				  { Py_sq_length, dataset_length },
				  { Py_tp_methods, methods },
				  { 0 } },
};
