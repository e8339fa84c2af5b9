// SPDX-License-Identifier: MIT
/*
 * The few parts of numpy's C interface that small calls need. Calling ndarray() takes as long as
 * reading a row does. The interface is a table whose places are fixed for a version of its ABI, so
 * no headers are needed. Under any other version, arrays are made by that call.
 */
#include "native.h"

#define ABI_VERSION 0x02000000
#define MAX_DIMS 64
#define WRITEABLE 0x0400

enum {
	GET_ABI_VERSION = 0,
	ARRAY_TYPE = 2,
	INTEGER_TYPE = 12,
	NEW_FROM_DESCR = 94,
	SET_BASE_OBJECT = 282,
};

/* Each takes over the reference to its second argument, also if it fails. */
typedef PyObject *new_fn(PyObject *type, PyObject *dtype, int rank, const int64_t *shape,
			 const int64_t *strides, void *data, int flags, PyObject *prototype);
typedef int set_base_fn(PyObject *array, PyObject *base);

static PyObject *array_type;
static void **table;

PyObject *numpy_array_type(void)
{
	PyObject *module, *capsule;
	void **found;

	if (array_type)
		return array_type;
	module = PyImport_ImportModule("numpy");
	array_type = module ? PyObject_GetAttrString(module, "ndarray") : NULL;
	Py_XDECREF(module);
	if (!array_type)
		return NULL;
	module = PyImport_ImportModule("numpy._core._multiarray_umath");
	capsule = module ? PyObject_GetAttrString(module, "_ARRAY_API") : NULL;
	found = capsule ? PyCapsule_GetPointer(capsule, NULL) : NULL;
	if (found && ((unsigned int (*)(void))found[GET_ABI_VERSION])() == ABI_VERSION &&
	    sizeof(Py_ssize_t) == sizeof(int64_t))
		table = found;
	PyErr_Clear();
	Py_XDECREF(capsule);
	Py_XDECREF(module);
	return array_type;
}

bool numpy_is_array(PyObject *object)
{
	return table && Py_IS_TYPE(object, table[ARRAY_TYPE]);
}

bool numpy_is_integer(PyObject *object)
{
	return table && PyObject_TypeCheck(object, table[INTEGER_TYPE]) && PyIndex_Check(object);
}

bool numpy_can_wrap(PyObject *type, const struct lt_tensor *t)
{
	return table && type == table[ARRAY_TYPE] &&
	       (lt_tensor_flags(t) & (LT_TENSOR_LAZY | LT_TENSOR_CONTIGUOUS)) ==
		       LT_TENSOR_CONTIGUOUS &&
	       lt_tensor_device(t).type == LT_DEVICE_CPU && lt_tensor_nbytes(t) &&
	       lt_tensor_rank(t) <= MAX_DIMS && lt_tensor_dtype(t) != LT_BYTES &&
	       lt_dtype_block(lt_tensor_dtype(t)) == 1;
}

PyObject *numpy_wrap(struct lt_tensor *t, uint32_t skipped, PyObject *dtype)
{
	PyObject *array, *base;
	void *data;

	lt_tensor_data(&data, t, NULL);
	array = ((new_fn *)table[NEW_FROM_DESCR])(
		array_type, Py_NewRef(dtype), (int)(lt_tensor_rank(t) - skipped),
		lt_tensor_shape(t) + skipped, NULL, data,
		lt_tensor_flags(t) & LT_TENSOR_WRITABLE ? WRITEABLE : 0, NULL);
	base = array ? tensor_object(lt_tensor_ref(t)) : NULL;
	if (!base || ((set_base_fn *)table[SET_BASE_OBJECT])(array, base))
		Py_CLEAR(array);
	return array;
}
