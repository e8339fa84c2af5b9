// SPDX-License-Identifier: MIT
/* A Python function as a context's source of keys for S3. The library calls it on its own thread.
 */
#include "native.h"

#include <stdio.h>
#include <string.h>

struct credentials {
	PyObject *function;
	/* The library reads these without the GIL, until its next call. */
	char *texts[3];
};

static void free_texts(struct credentials *c)
{
	for (size_t i = 0; i < 3; i++) {
		free(c->texts[i]);
		c->texts[i] = NULL;
	}
}

/* The function gives three strings and a time, or the text of its failure. */
static int call(struct lt_s3_credentials *out, struct credentials *c, struct lt_error *err)
{
	PyObject *result = PyObject_CallNoArgs(c->function);
	const char *texts[3];
	long long expires;
	int ret = -EACCES;

	free_texts(c);
	if (result && PyUnicode_Check(result) && PyArg_Parse(result, "s", texts)) {
		snprintf(err->message, sizeof(err->message), "%s", texts[0]);
	} else if (result &&
		   PyArg_ParseTuple(result, "sssL", &texts[0], &texts[1], &texts[2], &expires)) {
		out->access_key_id = c->texts[0] = strdup(texts[0]);
		out->secret_access_key = c->texts[1] = strdup(texts[1]);
		out->session_token = c->texts[2] = strdup(texts[2]);
		out->expires = expires;
		ret = c->texts[0] && c->texts[1] && c->texts[2] ? 0 : -ENOMEM;
	}
	PyErr_Clear();
	Py_XDECREF(result);
	return ret;
}

static int get(struct lt_s3_credentials *out, void *arg, struct lt_error *err)
{
	PyGILState_STATE state;
	int ret;

	if (!Py_IsInitialized())
		return -ESHUTDOWN;
	state = PyGILState_Ensure();
	ret = call(out, arg, err);
	PyGILState_Release(state);
	return ret;
}

static void release(void *arg)
{
	struct credentials *c = arg;

	if (Py_IsInitialized()) {
		PyGILState_STATE state = PyGILState_Ensure();

		Py_DECREF(c->function);
		PyGILState_Release(state);
	}
	free_texts(c);
	free(c);
}

int use_credentials(struct lt_context_opts *opts, PyObject *function)
{
	struct credentials *c;

	if (function == Py_None)
		return 0;
	c = calloc(1, sizeof(*c));
	if (!c) {
		PyErr_NoMemory();
		return -1;
	}
	c->function = Py_NewRef(function);
	opts->s3_credentials = get;
	opts->s3_arg = c;
	opts->s3_release = release;
	return 0;
}
