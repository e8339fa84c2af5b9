// SPDX-License-Identifier: MIT
/* Open files: their members and metadata. */
#include "native.h"

static struct lt_file *file_of(PyObject *self)
{
	return ((struct file *)self)->file;
}

static PyObject *file_object(struct lt_file *file)
{
	struct file *self = new_object(file_type);

	if (self)
		self->file = file;
	else
		lt_file_unref(file);
	return (PyObject *)self;
}

static void file_dealloc(PyObject *self)
{
	lt_file_unref(file_of(self));
	free_object(self);
}

/* The options of any open, with what they point to. */
struct open_request {
	struct lt_file_opts opts;
	struct lt_layout raw;
	struct dims dims;
	int verify, safetensors_only, decode, pickles, config, nulls;
	int64_t last_ms;
};

/* For "O&", from None or the dtype, shape and offset of a file with no header. */
static int parse_raw(PyObject *object, void *request)
{
	struct open_request *r = request;

	if (object == Py_None)
		return 1;
	if (!PyArg_ParseTuple(object, "O&O&O&", parse_dtype, &r->raw.dtype, parse_dims, &r->dims,
			      parse_u64, &r->opts.raw_offset))
		return 0;
	r->raw.size = sizeof(r->raw);
	r->raw.rank = r->dims.rank;
	r->raw.shape = r->dims.values;
	r->opts.raw = &r->raw;
	return 1;
}

/* Sets the options that do not come straight from an argument. */
static void complete_opts(struct open_request *r)
{
	r->opts.size = sizeof(r->opts);
	r->opts.context = current_context();
	r->opts.flags |= (r->verify ? 0 : LT_FILE_NO_VERIFY) | (r->decode ? LT_FILE_DECODE : 0);
	r->opts.progress = signal_checker(&r->last_ms);
	r->opts.progress_arg = &r->last_ms;
}

PyObject *native_open(PyObject *module, PyObject *args)
{
	struct open_request r = { 0 };
	struct lt_file *file;
	struct lt_error err;
	const char *name;
	PyObject *path;
	int ret;

	if (!PyArg_ParseTuple(args, "O&pO&ppy|O&ppp", PyUnicode_FSConverter, &path, &r.verify,
			      parse_u64, &r.opts.timeout_ms, &r.safetensors_only, &r.decode,
			      &r.opts.strip_prefix, parse_raw, &r, &r.pickles, &r.config, &r.nulls))
		return NULL;
	r.opts.flags = r.safetensors_only ? LT_FILE_SAFETENSORS_ONLY : LT_FILE_LIST_TIES;
	r.opts.flags |= (r.pickles ? LT_FILE_PICKLES : 0) | (r.config ? LT_FILE_CONFIG : 0) |
			(r.nulls ? LT_FILE_NULLS : 0);
	complete_opts(&r);
	name = PyBytes_AsString(path);
	ret = WITHOUT_GIL(lt_file_open(&file, name, &r.opts, &err));
	Py_DECREF(path);
	return ret ? raise_error(&err) : file_object(file);
}

PyObject *native_open_memory(PyObject *module, PyObject *args)
{
	struct open_request r = { .opts.release = release_buffer, .verify = 1 };
	struct lt_file *file;
	struct lt_error err;
	Py_buffer *buffer;
	PyObject *data;

	if (!PyArg_ParseTuple(args, "O|pyppyO&p", &data, &r.verify, &r.opts.name,
			      &r.safetensors_only, &r.decode, &r.opts.strip_prefix, parse_raw, &r,
			      &r.nulls) ||
	    !(buffer = acquire_buffer(data, PyBUF_SIMPLE)))
		return NULL;
	r.opts.flags = r.safetensors_only ? LT_FILE_SAFETENSORS_ONLY : LT_FILE_LIST_TIES;
	r.opts.flags |= r.nulls ? LT_FILE_NULLS : 0;
	r.opts.release_arg = buffer;
	complete_opts(&r);
	if (!WITHOUT_GIL(
		    lt_file_open_memory(&file, buffer->buf, (size_t)buffer->len, &r.opts, &err)))
		return file_object(file);
	release_buffer(buffer);
	return raise_error(&err);
}

PyObject *native_open_tensors(PyObject *module, PyObject *args)
{
	struct open_request r = { 0 };
	struct lt_tensor **tensors;
	const char *pattern, *name;
	struct lt_error err;
	PyObject *list;
	size_t count;

	if (!PyArg_ParseTuple(args, "yzpO&", &pattern, &name, &r.verify, parse_u64,
			      &r.opts.timeout_ms))
		return NULL;
	complete_opts(&r);
	if (WITHOUT_GIL(lt_tensors_open(&tensors, &count, &pattern, 1, name, &r.opts, &err)))
		return raise_error(&err);
	list = PyList_New((Py_ssize_t)count);
	for (size_t i = 0; list && i < count; i++) {
		PyObject *tensor = tensor_object(lt_tensor_ref(tensors[i]));

		if (!tensor || PyList_SetItem(list, (Py_ssize_t)i, tensor))
			Py_CLEAR(list);
	}
	lt_tensors_free(tensors, count);
	return list;
}

/* A tuple of paths as bytes, to a list of the same. */
PyObject *native_pin_paths(PyObject *module, PyObject *args)
{
	struct open_request r = { 0 };
	PyObject *given, *list = NULL;
	struct lt_error err;
	size_t count;
	char **paths;

	if (!PyArg_ParseTuple(args, "O!O&", &PyTuple_Type, &given, parse_u64, &r.opts.timeout_ms))
		return NULL;
	count = (size_t)PyTuple_Size(given);
	paths = PyMem_Calloc(2 * count + 1, sizeof(*paths));
	if (!paths)
		return PyErr_NoMemory();
	for (size_t i = 0; i < count; i++)
		if (PyBytes_AsStringAndSize(PyTuple_GetItem(given, (Py_ssize_t)i), &paths[i], NULL))
			goto free_paths;
	complete_opts(&r);
	if (WITHOUT_GIL(lt_paths_pin(paths + count, (const char *const *)paths, count, &r.opts,
				     &err))) {
		raise_error(&err);
		goto free_paths;
	}
	list = PyList_New((Py_ssize_t)count);
	for (size_t i = 0; i < count; free(paths[count + i++])) {
		PyObject *path = list ? PyBytes_FromString(paths[count + i]) : NULL;

		if (!path || PyList_SetItem(list, (Py_ssize_t)i, path))
			Py_CLEAR(list);
	}
free_paths:
	PyMem_Free(paths);
	return list;
}

static PyObject *file_names(PyObject *self, PyObject *unused)
{
	size_t count = lt_file_count(file_of(self));
	PyObject *list = PyList_New((Py_ssize_t)count);

	for (size_t i = 0; list && i < count; i++) {
		PyObject *name = text_object(lt_file_name(file_of(self), i));

		if (!name || PyList_SetItem(list, (Py_ssize_t)i, name))
			Py_CLEAR(list);
	}
	return list;
}

/* Gives a pair for each tied name: itself, and the name that is stored. Tied names come last. */
static PyObject *file_ties(PyObject *self, PyObject *unused)
{
	struct lt_file *file = file_of(self);
	PyObject *list = PyList_New(0);

	for (size_t i = lt_file_count(file); list && i-- && lt_file_tied_to(file, i) != i;) {
		PyObject *pair =
			Py_BuildValue("NN", text_object(lt_file_name(file, i)),
				      text_object(lt_file_name(file, lt_file_tied_to(file, i))));

		if (!pair || PyList_Append(list, pair))
			Py_CLEAR(list);
		Py_XDECREF(pair);
	}
	return list;
}

static PyObject *file_matching(PyObject *self, PyObject *args)
{
	const struct lt_file *file = file_of(self);
	const char *pattern;
	struct lt_error err;
	PyObject *list = PyArg_ParseTuple(args, "y", &pattern) ? PyList_New(0) : NULL;

	for (size_t i = 0; list && i < lt_file_count(file); i++) {
		int ret = lt_file_matches(file, i, pattern, &err);
		PyObject *name;

		if (!ret)
			continue;
		name = ret > 0 ? text_object(lt_file_name(file, i)) : raise_error(&err);
		if (!name || PyList_Append(list, name))
			Py_CLEAR(list);
		Py_XDECREF(name);
	}
	return list;
}

static Py_ssize_t file_length(PyObject *self)
{
	return (Py_ssize_t)lt_file_count(file_of(self));
}

int file_find(size_t *index, PyObject *self, PyObject *name, struct lt_error *err)
{
	Py_ssize_t len;
	struct lt_str text = { .data = PyUnicode_AsUTF8AndSize(name, &len) };
	PyObject *bytes;
	int ret;

	if (text.data)
		return !lt_file_find(index, file_of(self),
				     (struct lt_str){ text.data, (size_t)len }, err);
	PyErr_Clear();
	bytes = PyUnicode_AsEncodedString(name, "utf-8", "surrogateescape");
	if (!bytes)
		return -1;
	text = (struct lt_str){ PyBytes_AsString(bytes), (size_t)PyBytes_Size(bytes) };
	ret = lt_file_find(index, file_of(self), text, err);
	Py_DECREF(bytes);
	return !ret;
}

static int file_contains(PyObject *self, PyObject *name)
{
	size_t index;

	return PyUnicode_Check(name) ? file_find(&index, self, name, NULL) : 0;
}

static PyObject *file_tensor(PyObject *self, PyObject *name)
{
	struct lt_tensor *tensor;
	struct lt_error err;
	size_t index;
	int found;

	if (!PyUnicode_Check(name))
		return PyErr_Format(PyExc_KeyError, "%R is not a name", name);
	found = file_find(&index, self, name, &err);
	if (found <= 0)
		return found ? NULL : raise_as(PyExc_KeyError, &err);
	if (lt_file_tensor_at(&tensor, file_of(self), index, &err))
		return raise_error(&err);
	return tensor_object(tensor);
}

static PyObject *meta_object(const struct lt_meta *value)
{
	struct lt_meta item;
	PyObject *list;

	switch (value->type) {
	case LT_META_BOOL:
		return PyBool_FromLong(value->integer != 0);
	case LT_META_INTEGER:
		return value->dtype == LT_U64 ?
			       PyLong_FromUnsignedLongLong((uint64_t)value->integer) :
			       PyLong_FromLongLong(value->integer);
	case LT_META_REAL:
		return PyFloat_FromDouble(value->real);
	case LT_META_TEXT:
		return text_object(value->text);
	case LT_META_ARRAY:
		list = PyList_New((Py_ssize_t)value->array.count);
		for (size_t i = 0; list && lt_meta_item(value, i, &item); i++) {
			PyObject *object = meta_object(&item);

			if (!object || PyList_SetItem(list, (Py_ssize_t)i, object))
				Py_CLEAR(list);
		}
		return list;
	default:
		return Py_NewRef(Py_None);
	}
}

static PyObject *file_metadata(PyObject *self, PyObject *unused)
{
	PyObject *dict = PyDict_New();
	struct lt_meta value;
	struct lt_str key;

	for (size_t i = 0; dict && lt_file_metadata(file_of(self), i, &key, &value); i++) {
		PyObject *name = text_object(key), *object = name ? meta_object(&value) : NULL;

		if (!object || PyDict_SetItem(dict, name, object))
			Py_CLEAR(dict);
		Py_XDECREF(name);
		Py_XDECREF(object);
	}
	return dict;
}

static PyObject *file_value(PyObject *self, PyObject *args)
{
	struct lt_meta value;
	const char *key;

	if (!PyArg_ParseTuple(args, "s", &key))
		return NULL;
	return lt_file_metadata_find(&value, file_of(self), key, NULL) ? Py_NewRef(Py_None) :
									 meta_object(&value);
}

static PyObject *file_nesting(PyObject *self, PyObject *unused)
{
	struct lt_error err;
	PyObject *text;
	char *json;
	int ret = WITHOUT_GIL(lt_file_nesting(&json, file_of(self), &err));

	if (ret)
		return ret == -ENODATA ? Py_NewRef(Py_None) : raise_error(&err);
	text = PyUnicode_FromString(json);
	free(json);
	return text;
}

/* Gives the state's text or None, and a message that is empty unless something is left out. */
static PyObject *file_torch_state(PyObject *self, PyObject *unused)
{
	struct lt_error err;
	PyObject *pair;
	char *json;
	int ret = WITHOUT_GIL(lt_file_torch_state(&json, file_of(self), &err));

	if (ret < 0)
		return raise_error(&err);
	pair = Py_BuildValue("zN", json, PyUnicode_DecodeFSDefault(ret ? err.message : ""));
	free(json);
	return pair;
}

static PyObject *get_format(PyObject *self, void *unused)
{
	return PyUnicode_FromString(lt_file_format(file_of(self)));
}

static PyObject *get_first_part(PyObject *self, void *unused)
{
	const char *part = lt_file_part(file_of(self), 0);

	return PyUnicode_DecodeFSDefault(part ? part : "");
}

static PyObject *get_omits_arrays(PyObject *self, void *unused)
{
	return PyBool_FromLong(lt_file_omits_arrays(file_of(self)));
}

static PyObject *get_has_scales(PyObject *self, void *unused)
{
	return PyBool_FromLong(lt_file_has_scales(file_of(self)));
}

static PyObject *get_fingerprint(PyObject *self, void *unused)
{
	return PyLong_FromUnsignedLongLong(lt_file_fingerprint(file_of(self)));
}

static PyGetSetDef properties[] = {
	{ .name = "format", .get = get_format },
	{ .name = "first_part", .get = get_first_part },
	{ .name = "fingerprint", .get = get_fingerprint },
	{ .name = "has_scales", .get = get_has_scales },
	{ .name = "omits_arrays", .get = get_omits_arrays },
	{ 0 },
};

static PyMethodDef methods[] = {
	{ "names", file_names, METH_NOARGS, NULL },
	{ "matching", file_matching, METH_VARARGS, NULL },
	{ "tensor", file_tensor, METH_O, NULL },
	{ "metadata", file_metadata, METH_NOARGS, NULL },
	{ "nesting", file_nesting, METH_NOARGS, NULL },
	{ "torch_state", file_torch_state, METH_NOARGS, NULL },
	{ "ties", file_ties, METH_NOARGS, NULL },
	{ "value", file_value, METH_VARARGS, NULL },
	{ 0 },
};

PyType_Spec file_spec = {
	.name = "lazytensor._native.File",
	.basicsize = sizeof(struct file),
	.flags = TYPE_FLAGS,
	.slots = (PyType_Slot[]){ { Py_tp_dealloc, file_dealloc },
				  { Py_sq_length, file_length },
				  { Py_sq_contains, file_contains },
				  { Py_tp_getset, properties },
				  { Py_tp_methods, methods },
				  { 0 } },
};

PyObject *native_redact(PyObject *module, PyObject *path)
{
	const char *text = PyBytes_AsString(path);
	size_t len = text ? lt_path_redact(NULL, 0, text) : 0;
	PyObject *result = text ? PyBytes_FromStringAndSize(NULL, (Py_ssize_t)len) : NULL;

	if (result && len)
		lt_path_redact(PyBytes_AsString(result), len + 1, text);
	return result;
}
