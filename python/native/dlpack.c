// SPDX-License-Identifier: MIT
/* DLPack's capsules. Whoever imports the tensor in one renames it. */
#include "native.h"

#define VERSIONED "dltensor_versioned"
#define LEGACY "dltensor"

/* Returns 1 if it is no capsule, or an empty one. */
static int import_capsule(struct lt_tensor **out, PyObject *capsule, struct lt_error *err)
{
	bool versioned = PyCapsule_IsValid(capsule, VERSIONED);
	int ret;

	if (!versioned && !PyCapsule_IsValid(capsule, LEGACY))
		return 1;
	ret = versioned ? lt_dlpack_import(out, PyCapsule_GetPointer(capsule, VERSIONED), err) :
			  lt_dlpack_import_legacy(out, PyCapsule_GetPointer(capsule, LEGACY), err);
	if (!ret)
		PyCapsule_SetName(capsule, versioned ? "used_" VERSIONED : "used_" LEGACY);
	return ret;
}

/* Importing the tensor and dropping it is how the library's interface reaches a deleter. */
static void capsule_destructor(PyObject *capsule)
{
	struct lt_tensor *tensor;

	if (!import_capsule(&tensor, capsule, NULL))
		lt_tensor_unref(tensor);
}

PyObject *make_capsule(struct lt_tensor *tensor, bool versioned, const struct lt_dlpack_opts *opts)
{
	/* The capsule comes first, so that nothing can fail once the tensor is exported. */
	PyObject *capsule = PyCapsule_New(tensor, versioned ? VERSIONED : LEGACY, NULL);
	struct DLManagedTensorVersioned *managed = NULL;
	struct DLManagedTensor *legacy = NULL;
	struct lt_error err;

	if (!capsule)
		return NULL;
	if (versioned ? lt_dlpack_export(&managed, tensor, opts, &err) :
			lt_dlpack_export_legacy(&legacy, tensor, opts, &err)) {
		Py_DECREF(capsule);
		return err.code == -ENOTSUP ? raise_as(PyExc_BufferError, &err) : raise_error(&err);
	}
	PyCapsule_SetPointer(capsule, versioned ? (void *)managed : legacy);
	PyCapsule_SetDestructor(capsule, capsule_destructor);
	return capsule;
}

PyObject *native_from_capsule(PyObject *module, PyObject *capsule)
{
	struct lt_tensor *tensor;
	struct lt_error err;
	int ret = import_capsule(&tensor, capsule, &err);

	if (ret > 0)
		return PyErr_Format(PyExc_TypeError, "%R is not an unused DLPack capsule", capsule);
	return ret ? raise_error(&err) : tensor_object(tensor);
}
