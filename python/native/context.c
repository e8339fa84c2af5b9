// SPDX-License-Identifier: MIT
/* Contexts, and the context variable that says which one a thread or an asyncio task is using. */
#include "native.h"

#define CAPSULE "lazytensor.context"

/* The get method of the variable, which holds a capsule, or None for the default. */
static PyObject *get_current;
/* Most programs make no context, and need not ask the variable. The GIL guards this. */
static bool any_context;

int add_context_variable(PyObject *module)
{
	PyObject *contextvars = PyImport_ImportModule("contextvars"), *variable;
	int ret;

	variable =
		contextvars ? PyObject_CallMethod(contextvars, "ContextVar", "s", CAPSULE) : NULL;
	Py_XDECREF(contextvars);
	get_current = variable ? PyObject_GetAttrString(variable, "get") : NULL;
	ret = get_current ? PyModule_AddObjectRef(module, "current_context", variable) : -1;
	Py_XDECREF(variable);
	return ret;
}

struct lt_context *current_context(void)
{
	struct lt_context *context;
	PyObject *value;

	if (!any_context)
		return NULL;
	value = PyObject_CallFunctionObjArgs(get_current, Py_None, NULL);
	context = PyCapsule_IsValid(value, CAPSULE) ? PyCapsule_GetPointer(value, CAPSULE) : NULL;
	/* Only a lack of memory fails the lookup, and the default context can do the work. */
	if (!value)
		PyErr_Clear();
	Py_XDECREF(value);
	return context;
}

/* The last reference joins the threads. */
static void unref_context(struct lt_context *context)
{
	WITHOUT_GIL((lt_context_unref(context), 0));
}

static void capsule_destructor(PyObject *capsule)
{
	unref_context(PyCapsule_GetPointer(capsule, CAPSULE));
}

PyObject *native_context(PyObject *module, PyObject *args)
{
	struct lt_context_opts opts = { .size = sizeof(opts) };
	struct lt_context *context;
	struct lt_error err;
	PyObject *capsule, *credentials;

	if (!PyArg_ParseTuple(args, "O&O&O&O&O&O&yO&zzzO", parse_u32, &opts.threads, parse_u64,
			      &opts.staging_bytes, parse_u64, &opts.chunk_bytes, parse_u32,
			      &opts.io_depth, parse_u32, &opts.max_open_files, parse_u32,
			      &opts.engine, &opts.disk_cache, parse_u64, &opts.disk_cache_bytes,
			      &opts.s3_endpoint, &opts.s3_region, &opts.s3_profile, &credentials) ||
	    use_credentials(&opts, credentials))
		return NULL;
	if (WITHOUT_GIL(lt_context_new(&context, &opts, &err))) {
		if (opts.s3_release)
			opts.s3_release(opts.s3_arg);
		return raise_error(&err);
	}
	any_context = true;
	capsule = PyCapsule_New(context, CAPSULE, capsule_destructor);
	if (!capsule)
		unref_context(context);
	return capsule;
}
