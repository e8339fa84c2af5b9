// SPDX-License-Identifier: MIT
/* The module, and the passage of errors and plain values between Python and the library. */
#include "native.h"

#include <time.h>
#include <unistd.h>

PyTypeObject *tensor_type, *file_type, *save_type, *dataset_type, *loader_type;
PyTypeObject *loading_type;
PyTypeObject *appender_type;

void *new_object(PyTypeObject *type)
{
	return PyType_GenericAlloc(type, 0);
}

void free_object(void *object)
{
	PyTypeObject *type = Py_TYPE((PyObject *)object);

	PyObject_Free(object);
	Py_DECREF(type);
}

PyObject *raise_as(PyObject *type, const struct lt_error *err)
{
	return PyErr_Format(err->code == -ENOMEM ? PyExc_MemoryError : type, "%s", err->message);
}

PyObject *raise_error(const struct lt_error *err)
{
	PyObject *error;

	/* A signal handler or a callback has stopped the call, and its exception is the cause. */
	if (PyErr_Occurred())
		return NULL;
	switch (-err->code) {
	case ENOMEM:
	case EINVAL:
	case ERANGE:
	case ENODATA:
	case ENOEXEC:
	case EBADMSG:
	case ENOTSUP:
	case E2BIG:
		return raise_as(PyExc_ValueError, err);
	default:
		/* OSError chooses its own subclass. */
		error = PyObject_CallFunction(PyExc_OSError, "is", -err->code, err->message);
		if (error)
			PyErr_SetObject((PyObject *)Py_TYPE(error), error);
		Py_XDECREF(error);
		return NULL;
	}
}

PyObject *text_object(struct lt_str text)
{
	return PyUnicode_DecodeUTF8(text.data, (Py_ssize_t)text.len, "surrogateescape");
}

PyObject *dims_object(const int64_t *dims, uint32_t rank, int64_t unit)
{
	PyObject *tuple = PyTuple_New(rank);

	for (uint32_t i = 0; tuple && i < rank; i++) {
		int64_t scaled;
		/* Only a stride that is never taken can overflow. */
		PyObject *n = PyLong_FromLongLong(
			__builtin_mul_overflow(dims[i], unit, &scaled) ? 0 : scaled);

		if (!n || PyTuple_SetItem(tuple, i, n))
			Py_CLEAR(tuple);
	}
	return tuple;
}

PyObject *dtype_object(enum lt_dtype dtype)
{
	static PyObject *names[LT_BYTES];

	if (dtype >= LT_BYTES)
		return PyUnicode_FromString(lt_dtype_name(dtype));
	if (!names[dtype])
		names[dtype] = PyUnicode_InternFromString(lt_dtype_name(dtype));
	return Py_XNewRef(names[dtype]);
}

int parse_dtype(PyObject *object, void *out)
{
	enum lt_dtype *dtype = out;
	const char *name;

	if (!PyArg_Parse(object, "z", &name))
		return 0;
	*dtype = name ? lt_dtype_parse(name) : LT_DTYPE_NONE;
	if (name && !*dtype)
		PyErr_Format(PyExc_ValueError, "there is no dtype %R", object);
	return !name || *dtype;
}

int parse_device(PyObject *object, void *device)
{
	struct lt_error err;
	const char *text;

	if (!PyArg_Parse(object, "s", &text))
		return 0;
	return !lt_device_parse(device, text, &err) || raise_error(&err);
}

int parse_stream(PyObject *object, void *stream)
{
	*(void **)stream = PyLong_AsVoidPtr(object);
	return !PyErr_Occurred();
}

static int parse_up_to(PyObject *object, uint64_t *number, uint64_t most)
{
	PyObject *index = PyNumber_Index(object);

	if (!index)
		return 0;
	*number = PyLong_AsUnsignedLongLong(index);
	Py_DECREF(index);
	if (!PyErr_Occurred() && *number <= most)
		return 1;
	PyErr_Format(PyExc_ValueError, "%R is not from 0 to %llu", object,
		     (unsigned long long)most);
	return 0;
}

int parse_u64(PyObject *object, void *number)
{
	return parse_up_to(object, number, UINT64_MAX);
}

int parse_u32(PyObject *object, void *number)
{
	uint64_t wide;

	if (!parse_up_to(object, &wide, UINT32_MAX))
		return 0;
	*(uint32_t *)number = (uint32_t)wide;
	return 1;
}

int64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/*
 * Acquires the GIL only every POLL_MS, so a quick call never waits for it; and only on the main
 * thread, which alone runs signal handlers.
 */
static int check_signals(const struct lt_progress *progress, void *arg)
{
	int64_t *last_ms = arg;
	PyGILState_STATE state;
	int ret;

	if (now_ms() - *last_ms < POLL_MS ||
	    PyThread_get_thread_native_id() != (unsigned long)getpid())
		return 0;
	state = PyGILState_Ensure();
	ret = PyErr_CheckSignals();
	PyGILState_Release(state);
	*last_ms = now_ms();
	return ret;
}

lt_progress_fn *signal_checker(int64_t *last_ms)
{
	*last_ms = now_ms();
	return check_signals;
}

int report_progress(PyObject *callback, const struct lt_progress *progress)
{
	PyObject *result;

	if (callback == Py_None)
		return 0;
	result = PyObject_CallFunction(callback, "KK", (unsigned long long)progress->bytes_done,
				       (unsigned long long)progress->bytes_total);
	Py_XDECREF(result);
	return result ? 0 : -1;
}

static PyObject *native_casts(PyObject *module, PyObject *args)
{
	enum lt_dtype from, to;

	if (!PyArg_ParseTuple(args, "O&O&", parse_dtype, &from, parse_dtype, &to))
		return NULL;
	return PyBool_FromLong(lt_dtype_casts(from, to));
}

static PyObject *native_prepare(PyObject *module, PyObject *name)
{
	struct lt_context *context = current_context();
	struct lt_device device;
	struct lt_error err;

	if (!parse_device(name, &device))
		return NULL;
	if (WITHOUT_GIL(lt_context_prepare(context, device, &err)))
		return raise_error(&err);
	Py_RETURN_NONE;
}

#define WITH_KEYWORDS(function) \
	(PyCFunction)(void (*)(void))(function), METH_VARARGS | METH_KEYWORDS

#define FAST(function) (PyCFunction)(void (*)(void))(function), METH_FASTCALL

static PyMethodDef functions[] = {
	{ "open", native_open, METH_VARARGS, NULL },
	{ "open_memory", native_open_memory, METH_VARARGS, NULL },
	{ "pin_paths", native_pin_paths, METH_VARARGS, NULL },
	{ "select", native_select, METH_VARARGS, NULL },
	{ "open_tensors", native_open_tensors, METH_VARARGS, NULL },
	{ "redact", native_redact, METH_O, NULL },
	{ "wrap", native_wrap, METH_VARARGS, NULL },
	{ "from_capsule", native_from_capsule, METH_O, NULL },
	{ "casts", native_casts, METH_VARARGS, NULL },
	{ "equal", native_equal, METH_VARARGS, NULL },
	{ "stats", native_stats, METH_VARARGS, NULL },
	{ "context", native_context, METH_VARARGS, NULL },
	{ "prepare", native_prepare, METH_O, NULL },
	{ "load", WITH_KEYWORDS(native_load), NULL },
	{ "iterate", WITH_KEYWORDS(native_iterate), NULL },
	{ "save", WITH_KEYWORDS(native_save), NULL },
	{ "save_to_bytes", native_save_to_bytes, METH_VARARGS, NULL },
	{ "open_safetensors", native_open_safetensors, METH_O, NULL },
	{ "has_metadata", native_has_metadata, METH_VARARGS, NULL },
	{ "check_types", native_check_types, METH_VARARGS, NULL },
	{ "load_named", FAST(native_load_named), NULL },
	{ "load_if_small", FAST(native_load_if_small), NULL },
	{ "load_view", FAST(native_load_view), NULL },
	{ "wrap_address", native_wrap_address, METH_VARARGS, NULL },
	{ "list_files", native_list_files, METH_O, NULL },
	{ "remove", native_remove, METH_O, NULL },
	{ "holds_metadata", native_holds_metadata, METH_O, NULL },
	{ "streamer", WITH_KEYWORDS(native_streamer), NULL },
	{ "layers", native_layers, METH_O, NULL },
	{ "appender", native_appender, METH_VARARGS, NULL },
	{ "writer", native_writer, METH_VARARGS, NULL },
	{ "dataset", native_dataset, METH_VARARGS, NULL },
	{ "launcher_rank", native_launcher_rank, METH_NOARGS, NULL },
	{ "loader", WITH_KEYWORDS(native_loader), NULL },
	{ "lookup", native_lookup, METH_VARARGS, NULL },
	{ "mix", native_mix, METH_VARARGS, NULL },
	{ "resolve", native_resolve, METH_VARARGS, NULL },
	{ "split", native_split, METH_VARARGS, NULL },
	{ "subset", native_subset, METH_VARARGS, NULL },
	{ 0 },
};

static int add_type(PyObject *module, PyTypeObject **type, PyType_Spec *spec)
{
	*type = (PyTypeObject *)PyType_FromSpec(spec);
	return *type ? PyModule_AddType(module, *type) : -1;
}

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
	static PyModuleDef definition = { PyModuleDef_HEAD_INIT, .m_name = "lazytensor._native",
					  .m_size = -1, .m_methods = functions };
	PyObject *module = PyModule_Create(&definition);

	if (module &&
	    (add_type(module, &tensor_type, &tensor_spec) ||
	     add_type(module, &view_type, &view_spec) ||
	     add_type(module, &lookup_type, &lookup_spec) ||
	     add_type(module, &file_type, &file_spec) || add_type(module, &save_type, &save_spec) ||
	     add_type(module, &loading_type, &loading_spec) ||
	     add_type(module, &appender_type, &appender_spec) || add_context_variable(module) ||
	     add_type(module, &dataset_type, &dataset_spec) ||
	     add_type(module, &writer_type, &writer_spec) ||
	     add_type(module, &loader_type, &loader_spec) ||
	     add_type(module, &streamer_type, &streamer_spec) ||
	     PyModule_AddStringConstant(module, "version", lt_version())))
		Py_CLEAR(module);
	return module;
}
