// SPDX-License-Identifier: MIT
/* Handing tensors to numpy or PyTorch with one call each, and without the headers of either. */
#include "native.h"

int parse_framework(PyObject *object, void *out)
{
	struct framework *framework = out;

	*framework = (struct framework){ 0 };
	if (object == Py_None)
		return 1;
	if (!(framework->make = PyTuple_GetItem(object, 0)) ||
	    !(framework->dtypes = PyTuple_GetItem(object, 1)))
		return 0;
	if (framework->dtypes == Py_None)
		framework->dtypes = NULL;
	return framework->make != Py_None || (framework->make = numpy_array_type());
}

/* Of the dtypes whose elements share bytes, there is only PyTorch's pair of F4. */
enum lt_dtype framework_dtype(const struct framework *framework, const struct lt_tensor *source)
{
	enum lt_dtype dtype = lt_tensor_dtype(source);
	uint32_t rank = lt_tensor_rank(source);

	if (!framework->make || lt_dtype_block(dtype) == 1)
		return LT_DTYPE_NONE;
	if (dtype == LT_F4 && !framework->dtypes && rank &&
	    lt_tensor_shape(source)[rank - 1] % 2 == 0)
		return LT_DTYPE_NONE;
	return LT_F32;
}

static PyObject *numpy_dtype(PyObject *dtypes, const struct lt_tensor *t)
{
	PyObject *dtype, *key = lt_tensor_dtype(t) != LT_BYTES ?
					dtype_object(lt_tensor_dtype(t)) :
					Py_BuildValue("zK", lt_tensor_descr(t),
						      (unsigned long long)lt_tensor_itemsize(t));

	dtype = key ? Py_XNewRef(PyDict_GetItem(dtypes, key)) : NULL;
	if (key && !dtype)
		dtype = PyObject_GetItem(dtypes, key);
	Py_XDECREF(key);
	return dtype;
}

/*
 * A GPU library that is given an array over pinned memory copies from it later, on a stream that we
 * never see. An export through DLPack is how the library is told of such users.
 */
static int mark_as_exported(struct lt_tensor *t)
{
	struct lt_dlpack_opts opts = { .size = sizeof(opts), .flags = LT_DLPACK_AS_CPU };
	PyObject *capsule = make_capsule(t, true, &opts);

	/* No GPU library can be given a tensor that DLPack cannot describe. */
	if (!capsule && PyErr_ExceptionMatches(PyExc_BufferError))
		PyErr_Clear();
	Py_XDECREF(capsule);
	return PyErr_Occurred() ? -1 : 0;
}

static PyObject *wrap_array(const struct framework *framework, struct lt_tensor *t,
			    uint32_t skipped)
{
	PyObject *dtype = numpy_dtype(framework->dtypes, t);
	PyObject *array = dtype ? numpy_wrap(t, skipped, dtype) : NULL;

	Py_XDECREF(dtype);
	return array;
}

static PyObject *make_array(const struct framework *framework, struct lt_tensor *t)
{
	PyObject *dtype, *shape, *memory, *array = NULL;
	uint32_t rank = lt_tensor_rank(t);

	if (numpy_can_wrap(framework->make, t))
		return wrap_array(framework, t, 0);
	if (lt_tensor_device(t).type == LT_DEVICE_PINNED && mark_as_exported(t))
		return NULL;
	dtype = numpy_dtype(framework->dtypes, t);
	shape = dtype ? dims_object(lt_tensor_shape(t), rank, 1) : NULL;
	memory = shape ? tensor_object(lt_tensor_ref(t)) : NULL;
	if (memory && lt_tensor_flags(t) & LT_TENSOR_CONTIGUOUS)
		array = PyObject_CallFunctionObjArgs(framework->make, shape, dtype, memory, NULL);
	else if (memory)
		array = PyObject_CallFunction(
			framework->make, "OOOiN", shape, dtype, memory, 0,
			dims_object(lt_tensor_strides(t), rank, (int64_t)lt_tensor_itemsize(t)));
	Py_XDECREF(memory);
	Py_XDECREF(shape);
	Py_XDECREF(dtype);
	return array;
}

PyObject *framework_object(const struct framework *framework, struct lt_tensor *tensor)
{
	/* Every release of PyTorch takes the older form, and host memory as the CPU's. */
	struct lt_dlpack_opts opts = { .size = sizeof(opts), .flags = LT_DLPACK_AS_CPU };
	PyObject *capsule, *result;

	if (!framework->make)
		return tensor_object(lt_tensor_ref(tensor));
	if (framework->dtypes)
		return make_array(framework, tensor);
	capsule = make_capsule(tensor, false, &opts);
	result = capsule ? PyObject_CallFunctionObjArgs(framework->make, capsule, NULL) : NULL;
	Py_XDECREF(capsule);
	return result;
}

PyObject *framework_first_row(const struct framework *framework, struct lt_tensor *tensor)
{
	PyObject *whole, *result;
	struct lt_tensor *row;
	struct lt_error err;

	if (lt_tensor_rank(tensor) > 1 && numpy_can_wrap(framework->make, tensor))
		return wrap_array(framework, tensor, 1);
	/* An element of a numpy vector is a scalar, and not an array. */
	if (framework->dtypes) {
		whole = make_array(framework, tensor);
		result = whole ? PySequence_GetItem(whole, 0) : NULL;
		Py_XDECREF(whole);
		return result;
	}
	if (lt_tensor_select(&row, tensor, 0, 0, &err))
		return raise_error(&err);
	result = framework_object(framework, row);
	lt_tensor_unref(row);
	return result;
}
