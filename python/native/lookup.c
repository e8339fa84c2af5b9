// SPDX-License-Identifier: MIT
/* A dataset's samples by their indices, as dicts. Safe from any thread. */
#include "batch.h"

struct lookup {
	PyObject base;
	struct dataset *dataset;
	struct batch_form form;
};

PyTypeObject *lookup_type;

static void lookup_dealloc(PyObject *object)
{
	struct lookup *self = (struct lookup *)object;

	batch_form_clear(&self->form);
	Py_XDECREF((PyObject *)self->dataset);
	free_object(self);
}

static PyObject *read_samples(const struct lookup *self, const int64_t *indices, size_t count,
			      uint64_t epoch, uint64_t seed)
{
	int64_t last_ms;
	struct lt_sample_opts opts = { sizeof(opts), seed, epoch, signal_checker(&last_ms),
				       &last_ms };
	struct lt_batch *batch;
	struct lt_error err;
	PyObject *dict;

	if (WITHOUT_GIL(
		    lt_dataset_read(&batch, self->dataset->dataset, indices, count, &opts, &err)))
		return raise_error(&err);
	dict = batch_object(&self->form, batch);
	lt_batch_free(batch);
	return dict;
}

static PyObject *lookup_batch(PyObject *self, PyObject *args)
{
	uint64_t epoch, seed;
	Py_buffer indices;
	PyObject *dict;

	if (!PyArg_ParseTuple(args, "y*O&O&", &indices, parse_u64, &epoch, parse_u64, &seed))
		return NULL;
	dict = read_samples((struct lookup *)self, indices.buf,
			    (size_t)indices.len / sizeof(int64_t), epoch, seed);
	PyBuffer_Release(&indices);
	return dict;
}

static PyObject *lookup_sample(PyObject *object, PyObject *index)
{
	struct lookup *self = (struct lookup *)object;
	int64_t number, samples = (int64_t)lt_dataset_samples(self->dataset->dataset);

	if (!is_plain_integer(index, &number) || number < -samples || number >= samples)
		return Py_NewRef(Py_None);
	number += number < 0 ? samples : 0;
	return read_samples(self, &number, 1, 0, 0);
}

PyObject *native_lookup(PyObject *module, PyObject *args)
{
	PyObject *dataset, *entries, *framework;
	struct lookup *self;

	if (!PyArg_ParseTuple(args, "O!O!O", dataset_type, &dataset, &PyTuple_Type, &entries,
			      &framework) ||
	    !(self = new_object(lookup_type)))
		return NULL;
	self->dataset = (struct dataset *)Py_NewRef(dataset);
	if (batch_form_init(&self->form, entries, framework))
		Py_CLEAR(self);
	return (PyObject *)self;
}

static PyMethodDef methods[] = {
	{ "batch", lookup_batch, METH_VARARGS, NULL },
	{ "sample", lookup_sample, METH_O, NULL },
	{ 0 },
};

PyType_Spec lookup_spec = {
	.name = "lazytensor._native.Lookup",
	.basicsize = sizeof(struct lookup),
	.flags = TYPE_FLAGS,
	.slots = (PyType_Slot[]){ { Py_tp_dealloc, lookup_dealloc },
				  { Py_tp_methods, methods },
				  { 0 } },
};
