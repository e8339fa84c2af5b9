// SPDX-License-Identifier: MIT
/* From one of the library's batches to a dict of the framework's tensors. */
#include "batch.h"

#include <string.h>

/* What a key of the dict stands for. */
enum part { VALUES, LENGTHS, INDICES, SOURCES, ORIGINS };

/*
 * A part with EXTRA has an enum lt_extra in its low byte. ONE_ROW puts a dimension of 1 first,
 * and FIRST_ROW takes the first away.
 */
enum { EXTRA = 1 << 8, MAX_SEQLEN = 1 << 9, ONE_ROW = 1 << 10, FIRST_ROW = 1 << 12 };

/* The lengths of a stacked field. Scalars have none, and then the key is left out. */
enum { SHAPES = 1 << 11 };

struct entry {
	PyObject *key;
	const char *field;
	int part;
};

int batch_form_init(struct batch_form *form, PyObject *entries, PyObject *framework)
{
	if (!(form->owners = PyTuple_Pack(2, entries, framework)) ||
	    !parse_framework(framework, &form->framework))
		return -1;
	form->count = PyTuple_Size(entries);
	form->entries = calloc((size_t)form->count + 1, sizeof(*form->entries));
	if (!form->entries)
		return PyErr_NoMemory(), -1;
	for (Py_ssize_t i = 0; i < form->count; i++) {
		struct entry *entry = &form->entries[i];

		if (!PyArg_ParseTuple(PyTuple_GetItem(entries, i), "Usi", &entry->key,
				      &entry->field, &entry->part))
			return -1;
	}
	return 0;
}

void batch_form_clear(struct batch_form *form)
{
	free(form->entries);
	Py_XDECREF(form->owners);
}

static PyObject *numbers_object(const struct framework *framework, const struct lt_batch *batch,
				const int64_t *numbers)
{
	int64_t size = (int64_t)lt_batch_size(batch);
	struct lt_layout layout = {
		.size = sizeof(layout), .dtype = LT_I64, .rank = 1, .shape = &size
	};
	struct lt_tensor *tensor;
	struct lt_error err;
	PyObject *object;
	void *data;

	if (lt_tensor_new(&tensor, &layout, (struct lt_device){ LT_DEVICE_CPU, 0 }, &err))
		return raise_error(&err);
	lt_tensor_data(&data, tensor, NULL);
	memcpy(data, numbers, lt_tensor_nbytes(tensor));
	object = framework_object(framework, tensor);
	lt_tensor_unref(tensor);
	return object;
}

static PyObject *row_object(const struct framework *framework, const struct lt_tensor *tensor)
{
	struct lt_tensor *row;
	struct lt_error err;
	PyObject *object;

	if (lt_tensor_unsqueeze(&row, tensor, 0, &err))
		return raise_error(&err);
	object = framework_object(framework, row);
	lt_tensor_unref(row);
	return object;
}

static PyObject *entry_object(const struct batch_form *form, const struct entry *entry,
			      const struct lt_batch *batch)
{
	struct lt_tensor *tensor;

	if (entry->part == INDICES)
		return numbers_object(&form->framework, batch, lt_batch_indices(batch));
	if (entry->part == SOURCES && lt_batch_sources(batch))
		return numbers_object(&form->framework, batch, lt_batch_sources(batch));
	if (entry->part == SHAPES)
		return framework_object(&form->framework, lt_batch_lengths(batch, entry->field));
	if (entry->part == MAX_SEQLEN)
		return PyLong_FromUnsignedLongLong(lt_batch_max_seqlen(batch, entry->field));
	if ((entry->part & ~FIRST_ROW) == ORIGINS)
		tensor = lt_batch_origins(batch);
	else if (entry->part & EXTRA)
		tensor = lt_batch_extra(batch, entry->field, (enum lt_extra)(entry->part & 0xff));
	else
		tensor = (entry->part == LENGTHS ? lt_batch_lengths :
						   lt_batch_tensor)(batch, entry->field);
	if (!tensor)
		return PyErr_Format(PyExc_KeyError, "a batch has nothing for %R", entry->key);
	if (entry->part & FIRST_ROW)
		return framework_first_row(&form->framework, tensor);
	if (entry->part & ONE_ROW)
		return row_object(&form->framework, tensor);
	return framework_object(&form->framework, tensor);
}

PyObject *batch_object(const struct batch_form *form, const struct lt_batch *batch)
{
	PyObject *dict = PyDict_New();

	for (Py_ssize_t i = 0; dict && i < form->count; i++) {
		PyObject *object;

		if (form->entries[i].part == SHAPES &&
		    !lt_batch_lengths(batch, form->entries[i].field))
			continue;
		object = entry_object(form, &form->entries[i], batch);
		if (!object || PyDict_SetItem(dict, form->entries[i].key, object))
			Py_CLEAR(dict);
		Py_XDECREF(object);
	}
	return dict;
}
