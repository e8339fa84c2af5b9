/* SPDX-License-Identifier: MIT */
/* Batches and samples as dicts. */
#ifndef NATIVE_BATCH_H
#define NATIVE_BATCH_H

#include "native.h"

/* Which keys a dict has, and whose tensors. Start it zeroed, and clear it even after a failure. */
struct batch_form {
	PyObject *owners; /* the objects that own what @framework and @entries point to */
	struct framework framework;
	struct entry *entries;
	Py_ssize_t count;
};

/* From a tuple of the entries that _documents.py makes, and a converter. */
int batch_form_init(struct batch_form *form, PyObject *entries, PyObject *framework);
void batch_form_clear(struct batch_form *form);

PyObject *batch_object(const struct batch_form *form, const struct lt_batch *batch);

#endif
