// SPDX-License-Identifier: MIT
/*
 * The base of lazytensor.Tensor: its fields, and its usual indices, for which Python would take
 * longer than a small read does. Any other index, and any that is wrong, goes to its _index().
 */
#include "native.h"

#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <structmember.h>

#define LIST_MAX 256

/* Immutable, so a cycle through it is always broken elsewhere. */
struct view {
	PyObject base;
	PyObject *handle, *origin, *verify;
};

PyTypeObject *view_type;

bool is_plain_integer(PyObject *object, int64_t *number)
{
	int overflow;

	if (!PyLong_CheckExact(object) && !numpy_is_integer(object))
		return false;
	*number = PyLong_AsLongLongAndOverflow(object, &overflow);
	if (*number != -1 || !PyErr_Occurred())
		return !overflow;
	PyErr_Clear();
	return false;
}

/* The next five return 1 with a result, 0 for an index of another kind or a wrong one, or -1. */

static int print_part(char *text, size_t size, size_t *used, PyObject *part)
{
	Py_ssize_t start, stop, step;
	int64_t number;
	int len;

	if (part == Py_Ellipsis)
		len = snprintf(text + *used, size - *used, "...,");
	else if (is_plain_integer(part, &number))
		len = snprintf(text + *used, size - *used, "%" PRId64 ",", number);
	else if (!PySlice_Check(part))
		return 0;
	else if (PySlice_Unpack(part, &start, &stop, &step))
		return -1;
	else
		len = snprintf(text + *used, size - *used, "%zd:%zd:%zd,", start, stop, step);
	*used += (size_t)len;
	return *used < size;
}

static int view_by_tuple(struct lt_tensor **out, const struct lt_tensor *tensor, PyObject *index)
{
	char text[512];
	size_t used = 0;
	int ret = PyTuple_Size(index) > 0;

	for (Py_ssize_t i = 0; ret > 0 && i < PyTuple_Size(index); i++)
		ret = print_part(text, sizeof(text), &used, PyTuple_GetItem(index, i));
	if (ret <= 0)
		return ret;
	text[used - 1] = '\0';
	return !lt_tensor_index(out, tensor, text, NULL);
}

int plain_view(struct lt_tensor **out, const struct lt_tensor *tensor, PyObject *index)
{
	Py_ssize_t start, stop, step;
	int64_t number;

	if (is_plain_integer(index, &number))
		return !lt_tensor_select(out, tensor, 0, number, NULL);
	if (PyTuple_CheckExact(index))
		return view_by_tuple(out, tensor, index);
	if (index == Py_Ellipsis)
		return !lt_tensor_index(out, tensor, "...", NULL);
	if (!PySlice_Check(index))
		return 0;
	if (PySlice_Unpack(index, &start, &stop, &step))
		return -1;
	return !lt_tensor_slice(out, tensor, 0, start, stop, step, NULL);
}

static int pick_by_list(PyObject **out, struct tensor *handle, PyObject *list)
{
	Py_ssize_t count = PyList_Size(list);
	int64_t rows[LIST_MAX];

	if (count > LIST_MAX)
		return 0;
	for (Py_ssize_t i = 0; i < count; i++)
		if (!is_plain_integer(PyList_GetItem(list, i), &rows[i]))
			return 0;
	return (*out = pick_rows(handle, rows, (size_t)count)) ? 1 : -1;
}

static int pick_by_array(PyObject **out, struct tensor *handle, PyObject *array)
{
	Py_buffer rows;
	int ret;

	if (PyObject_GetBuffer(array, &rows, PyBUF_ND | PyBUF_FORMAT))
		return PyErr_Clear(), 0;
	ret = rows.ndim == 1 && rows.itemsize == sizeof(int64_t) && !strcmp(rows.format, "l");
	if (ret && !(*out = pick_rows(handle, rows.buf, (size_t)rows.shape[0])))
		ret = -1;
	PyBuffer_Release(&rows);
	return ret;
}

/* Takes over both references, and fails if either is NULL. */
static PyObject *make_view(PyTypeObject *type, PyObject *handle, PyObject *origin, bool verify)
{
	struct view *self = handle && origin ? new_object(type) : NULL;

	if (!self) {
		Py_XDECREF(handle);
		Py_XDECREF(origin);
		return NULL;
	}
	self->handle = handle;
	self->origin = origin;
	self->verify = PyBool_FromLong(verify);
	return (PyObject *)self;
}

static PyObject *view_new(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
	Py_ssize_t count = PyTuple_Size(args);
	int verify = count > 2 ? PyObject_IsTrue(PyTuple_GetItem(args, 2)) : 1;

	if (verify < 0)
		return NULL;
	if (!count || count > 3 || (keywords && PyDict_Size(keywords)) ||
	    !Py_IS_TYPE(PyTuple_GetItem(args, 0), tensor_type))
		return PyErr_Format(
			PyExc_TypeError,
			"a Tensor comes from open(), or from load() with framework=None");
	return make_view(type, Py_NewRef(PyTuple_GetItem(args, 0)),
			 Py_NewRef(count > 1 ? PyTuple_GetItem(args, 1) : Py_None), verify);
}

/* A bound could be an array of one element, whose value can change before the view is pickled. */
static bool is_constant(PyObject *index)
{
	static const char *const bounds[] = { "start", "stop", "step" };
	static PyObject *names[3];
	bool constant = true;

	if (PyTuple_CheckExact(index))
		for (Py_ssize_t i = 0; constant && i < PyTuple_Size(index); i++)
			constant = !PyTuple_CheckExact(PyTuple_GetItem(index, i)) &&
				   is_constant(PyTuple_GetItem(index, i));
	for (size_t i = 0; constant && PySlice_Check(index) && i < 3; i++) {
		PyObject *bound;

		if (!names[i])
			names[i] = PyUnicode_InternFromString(bounds[i]);
		bound = names[i] ? PyObject_GetAttr(index, names[i]) : NULL;
		if (!bound)
			PyErr_Clear();
		constant = bound && (bound == Py_None || PyLong_CheckExact(bound) ||
				     numpy_is_integer(bound));
		Py_XDECREF(bound);
	}
	return constant;
}

static PyObject *origin_of_view(struct view *whole, PyObject *index)
{
	static PyObject *getitem;
	PyObject *args, *origin;

	if (whole->origin == Py_None)
		return Py_NewRef(Py_None);
	if (!getitem) {
		PyObject *module = PyImport_ImportModule("operator");

		getitem = module ? PyObject_GetAttrString(module, "getitem") : NULL;
		Py_XDECREF(module);
	}
	args = getitem ? PyTuple_Pack(2, whole, index) : NULL;
	origin = args ? PyTuple_Pack(2, getitem, args) : NULL;
	Py_XDECREF(args);
	return origin;
}

static bool has_rows_to_pick(const struct lt_tensor *t)
{
	return lt_tensor_rank(t) && !(lt_tensor_flags(t) & LT_TENSOR_NEEDS_SCALES) &&
	       lt_tensor_device(t).type != LT_DEVICE_CUDA;
}

static PyObject *view_subscript(PyObject *object, PyObject *index)
{
	struct view *self = (struct view *)object;
	struct tensor *handle = (struct tensor *)self->handle;
	struct lt_tensor *view;
	PyObject *made;
	int ret = is_constant(index) ? plain_view(&view, handle->tensor, index) : 0;

	if (ret > 0)
		return (made = tensor_object(view)) ?
			       make_view(Py_TYPE(object), made, origin_of_view(self, index),
					 self->verify == Py_True) :
			       NULL;
	if (!ret && PyList_CheckExact(index) && has_rows_to_pick(handle->tensor))
		ret = pick_by_list(&made, handle, index);
	else if (!ret && numpy_is_array(index) && has_rows_to_pick(handle->tensor))
		ret = pick_by_array(&made, handle, index);
	if (ret)
		return ret < 0 ? NULL : make_view(Py_TYPE(object), made, Py_NewRef(Py_None), true);
	return PyObject_CallMethod(object, "_index", "(O)", index);
}

/* With this, it can be iterated. */
static PyObject *view_item(PyObject *self, Py_ssize_t position)
{
	PyObject *index = PyLong_FromSsize_t(position);
	PyObject *item = index ? view_subscript(self, index) : NULL;

	Py_XDECREF(index);
	return item;
}

static int view_traverse(PyObject *object, visitproc visit, void *arg)
{
	Py_VISIT(Py_TYPE(object));
	Py_VISIT(((struct view *)object)->origin);
	return 0;
}

static void view_dealloc(PyObject *object)
{
	struct view *self = (struct view *)object;
	PyTypeObject *type = Py_TYPE(object);

	PyObject_GC_UnTrack(object);
	Py_XDECREF(self->handle);
	Py_XDECREF(self->origin);
	Py_XDECREF(self->verify);
	PyObject_GC_Del(object);
	Py_DECREF(type);
}

static PyMemberDef members[] = {
	{ "_handle", T_OBJECT_EX, offsetof(struct view, handle), READONLY, NULL },
	{ "_origin", T_OBJECT_EX, offsetof(struct view, origin), READONLY, NULL },
	{ "_verify", T_OBJECT_EX, offsetof(struct view, verify), READONLY, NULL },
	{ 0 },
};

PyType_Spec view_spec = {
	.name = "lazytensor._native.View",
	.basicsize = sizeof(struct view),
	.flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_BASETYPE |
		 Py_TPFLAGS_HAVE_GC,
	.slots = (PyType_Slot[]){ { Py_tp_new, view_new },
				  { Py_tp_dealloc, view_dealloc },
				  { Py_tp_traverse, view_traverse },
				  { Py_tp_members, members },
				  { Py_mp_subscript, view_subscript },
				  { Py_sq_item, view_item },
				  { 0 } },
};
