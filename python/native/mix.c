// SPDX-License-Identifier: MIT
/* Mixtures, subsets and splits. Weights and sizes come as the bytes of an array of doubles. */
#include "native.h"

/* Takes the reference. */
static PyObject *dataset_object(struct lt_dataset *dataset)
{
	struct dataset *self = new_object(dataset_type);

	if (self)
		self->dataset = dataset;
	else
		lt_dataset_unref(dataset);
	return (PyObject *)self;
}

static PyObject *mix(PyObject *tuple, struct lt_dataset **sources, size_t count,
		     const struct lt_mix_opts *opts)
{
	struct lt_dataset *mixture;
	struct lt_error err;

	for (size_t i = 0; i < count; i++) {
		PyObject *source = PyTuple_GetItem(tuple, (Py_ssize_t)i);

		if (!Py_IS_TYPE(source, dataset_type))
			return PyErr_Format(PyExc_TypeError, "source %zu is no dataset", i);
		sources[i] = ((struct dataset *)source)->dataset;
	}
	if (WITHOUT_GIL(lt_dataset_mix(&mixture, sources, count, opts, &err)))
		return raise_error(&err);
	return dataset_object(mixture);
}

PyObject *native_mix(PyObject *module, PyObject *args)
{
	int64_t last_ms;
	struct lt_mix_opts opts = { .size = sizeof(opts),
				    .progress = signal_checker(&last_ms),
				    .progress_arg = &last_ms };
	struct lt_dataset **sources;
	PyObject *tuple, *result;
	const char *weights;
	Py_ssize_t nbytes;
	size_t count;

	if (!PyArg_ParseTuple(args, "O!z#O&", &PyTuple_Type, &tuple, &weights, &nbytes, parse_u64,
			      &opts.samples))
		return NULL;
	count = (size_t)PyTuple_Size(tuple);
	if (weights && (size_t)nbytes != count * sizeof(double))
		return PyErr_Format(PyExc_ValueError, "there are %zu sources, and %zu weights",
				    count, (size_t)nbytes / sizeof(double));
	opts.weights = (const void *)weights;
	sources = calloc(count + 1, sizeof(struct lt_dataset *));
	result = sources ? mix(tuple, sources, count, &opts) : PyErr_NoMemory();
	free(sources);
	return result;
}

/* Takes the references. */
static PyObject *dataset_tuple(struct lt_dataset **datasets, size_t count)
{
	PyObject *tuple = PyTuple_New((Py_ssize_t)count);

	for (size_t i = 0; i < count; i++) {
		PyObject *object = tuple ? dataset_object(lt_dataset_ref(datasets[i])) : NULL;

		lt_dataset_unref(datasets[i]);
		if (!object || PyTuple_SetItem(tuple, (Py_ssize_t)i, object))
			Py_CLEAR(tuple);
	}
	return tuple;
}

PyObject *native_split(PyObject *module, PyObject *args)
{
	struct lt_split_opts opts = { .size = sizeof(opts) };
	struct lt_dataset **subsets;
	struct dataset *whole;
	struct lt_error err;
	const char *sizes;
	Py_ssize_t nbytes;
	PyObject *result;
	size_t count;

	if (!PyArg_ParseTuple(args, "O!y#O&O&", dataset_type, &whole, &sizes, &nbytes, parse_u32,
			      &opts.order, parse_u64, &opts.seed))
		return NULL;
	count = (size_t)nbytes / sizeof(double);
	subsets = calloc(count + 1, sizeof(struct lt_dataset *));
	if (!subsets)
		return PyErr_NoMemory();
	result =
		lt_dataset_split(subsets, whole->dataset, (const void *)sizes, count, &opts, &err) ?
			raise_error(&err) :
			dataset_tuple(subsets, count);
	free(subsets);
	return result;
}

PyObject *native_resolve(PyObject *module, PyObject *args)
{
	struct dataset *set;
	struct lt_error err;
	Py_buffer indices;
	int ret;

	if (!PyArg_ParseTuple(args, "O!w*", dataset_type, &set, &indices))
		return NULL;
	ret = lt_dataset_resolve(set->dataset, indices.buf, (size_t)indices.len / sizeof(int64_t),
				 &err);
	PyBuffer_Release(&indices);
	return ret ? raise_error(&err) : Py_NewRef(Py_None);
}

PyObject *native_subset(PyObject *module, PyObject *args)
{
	struct lt_dataset *subset;
	struct lt_tensor *indices;
	struct dataset *whole;
	struct lt_error err;

	if (!PyArg_ParseTuple(args, "O!O&", dataset_type, &whole, parse_tensor, &indices))
		return NULL;
	if (WITHOUT_GIL(lt_dataset_subset(&subset, whole->dataset, indices, &err)))
		return raise_error(&err);
	return dataset_object(subset);
}
