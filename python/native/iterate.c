// SPDX-License-Identifier: MIT
/* A load as an iterator of indices and results. It goes on after an item that failed. */
#include "load.h"

struct loading {
	PyObject base;
	struct job job;
	PyObject *args, *keywords; /* which the job borrows from */
};

static void loading_dealloc(PyObject *object)
{
	struct loading *self = (struct loading *)object;

	job_clear(&self->job);
	Py_XDECREF(self->args);
	Py_XDECREF(self->keywords);
	free_object(self);
}

static PyObject *loading_next(PyObject *object)
{
	struct job *job = &((struct loading *)object)->job;
	struct lt_tensor *tensor;
	PyObject *result;
	size_t index;
	int ret;

	while ((ret = job_take(job, &index, &tensor)) == -EAGAIN)
		if (PyErr_CheckSignals())
			return NULL;
	if (ret <= 0)
		return NULL;
	result = framework_object(&job->framework, tensor);
	lt_tensor_unref(tensor);
	return result ? Py_BuildValue("nN", (Py_ssize_t)index, result) : NULL;
}

static PyObject *loading_cancel(PyObject *object, PyObject *unused)
{
	lt_load_cancel(((struct loading *)object)->job.load);
	return Py_NewRef(Py_None);
}

static PyMethodDef methods[] = {
	{ "cancel", loading_cancel, METH_NOARGS, NULL },
	{ 0 },
};

PyObject *native_iterate(PyObject *module, PyObject *args, PyObject *keywords)
{
	struct loading *self = new_object(loading_type);

	if (!self)
		return NULL;
	self->args = Py_NewRef(args);
	self->keywords = Py_XNewRef(keywords);
	if (job_parse(&self->job, args, keywords) || job_start(&self->job))
		Py_CLEAR(self);
	return (PyObject *)self;
}

PyType_Spec loading_spec = {
	.name = "lazytensor._native.Loading",
	.basicsize = sizeof(struct loading),
	.flags = TYPE_FLAGS,
	.slots = (PyType_Slot[]){ { Py_tp_dealloc, loading_dealloc },
				  { Py_tp_iter, PyObject_SelfIter },
				  { Py_tp_iternext, loading_next },
				  { Py_tp_methods, methods },
				  { 0 } },
};
