// SPDX-License-Identifier: MIT
/* The weight streamer. A group is held by its tensors alone, so Python has no release to forget. */
#include "native.h"

PyTypeObject *streamer_type;

struct streamer {
	PyObject base;
	struct lt_streamer *streamer;
	size_t *results; /* how many each group has */
	size_t count;
};

/* The arrays that lt_streamer_new() copies. */
struct description {
	struct lt_group *groups;
	struct lt_tensor **tensors;
	struct lt_group_part *parts;
	size_t part_count, *order;
};

static int read_start(struct lt_group_part *part, PyObject *start, const struct lt_tensor *tensor)
{
	uint32_t rank = lt_tensor_rank(tensor);
	int64_t *corner;

	if (start == Py_None)
		return 0;
	if (PyTuple_Size(start) != rank)
		return PyErr_Format(PyExc_ValueError, "%R is not %u indices", start, rank), -1;
	part->start = corner = calloc(rank + 1, sizeof(*corner));
	if (!corner)
		return PyErr_NoMemory(), -1;
	for (uint32_t i = 0; i < rank && !PyErr_Occurred(); i++)
		corner[i] = PyLong_AsLongLong(PyTuple_GetItem(start, i));
	return PyErr_Occurred() ? -1 : 0;
}

static int read_parts(struct description *d, PyObject *parts)
{
	size_t count = (size_t)PyTuple_Size(parts);

	d->tensors = calloc(count + 1, sizeof(struct lt_tensor *));
	d->parts = calloc(count + 1, sizeof(*d->parts));
	if (!d->tensors || !d->parts)
		return PyErr_NoMemory(), -1;
	d->part_count = count;
	for (size_t i = 0; i < count; i++) {
		PyObject *start;

		if (!PyArg_ParseTuple(PyTuple_GetItem(parts, (Py_ssize_t)i), "O&O&O", parse_tensor,
				      &d->tensors[i], parse_dtype, &d->parts[i].dtype, &start) ||
		    read_start(&d->parts[i], start, d->tensors[i]))
			return -1;
	}
	return 0;
}

static int read_groups(struct streamer *self, struct description *d, PyObject *groups)
{
	size_t at = 0;

	self->count = (size_t)PyTuple_Size(groups);
	self->results = calloc(self->count + 1, sizeof(*self->results));
	d->groups = calloc(self->count + 1, sizeof(*d->groups));
	if (!self->results || !d->groups)
		return PyErr_NoMemory(), -1;
	for (size_t i = 0; i < self->count; i++) {
		uint64_t count;
		int resident;

		if (!PyArg_ParseTuple(PyTuple_GetItem(groups, (Py_ssize_t)i), "O&p", parse_u64,
				      &count, &resident))
			return -1;
		if (count > d->part_count - at)
			return PyErr_Format(PyExc_ValueError, "group %zu lacks parts", i), -1;
		d->groups[i] = (struct lt_group){ .tensors = d->tensors + at,
						  .count = count,
						  .flags = resident ? LT_GROUP_RESIDENT : 0 };
		for (; count--; at++)
			self->results[i] += !d->parts[at].start;
	}
	return 0;
}

static int read_order(struct lt_streamer_opts *opts, struct description *d, PyObject *order)
{
	opts->order_count = (size_t)PyTuple_Size(order);
	opts->order = d->order = calloc(opts->order_count + 1, sizeof(*d->order));
	if (!d->order)
		return PyErr_NoMemory(), -1;
	for (size_t i = 0; i < opts->order_count; i++) {
		uint64_t group;

		if (!parse_u64(PyTuple_GetItem(order, (Py_ssize_t)i), &group))
			return -1;
		d->order[i] = group;
	}
	return 0;
}

static void free_description(struct description *d)
{
	for (size_t i = 0; i < d->part_count; i++)
		free((void *)d->parts[i].start);
	free(d->parts);
	free(d->tensors);
	free(d->groups);
	free(d->order);
}

static uint64_t cache_flag(PyObject *keep_cached)
{
	if (keep_cached == Py_None)
		return LT_STREAMER_CACHE_IF_ROOM;
	return keep_cached == Py_True ? LT_STREAMER_KEEP_CACHED : 0;
}

PyObject *native_streamer(PyObject *module, PyObject *args, PyObject *keywords)
{
	static char *names[] = { "parts",	"groups",	 "order",  "budget",   "device",
				 "stream",	"dtype",	 "verify", "saturate", "once",
				 "keep_cached", "demand_groups", NULL };
	struct lt_streamer_opts opts = { .size = sizeof(opts), .context = current_context() };
	PyObject *parts, *groups, *order, *keep_cached = Py_None;
	int ret, verify = 1, saturate = 0, once = 0;
	struct description d = { 0 };
	uint32_t demand_groups = 0;
	struct streamer *self;
	struct lt_error err;

	if (!PyArg_ParseTupleAndKeywords(args, keywords, "O!O!O!O&|$O&O&O&pppOO&", names,
					 &PyTuple_Type, &parts, &PyTuple_Type, &groups,
					 &PyTuple_Type, &order, parse_u64, &opts.budget,
					 parse_device, &opts.device, parse_stream, &opts.stream,
					 parse_dtype, &opts.dtype, &verify, &saturate, &once,
					 &keep_cached, parse_u32, &demand_groups) ||
	    !(self = new_object(streamer_type)))
		return NULL;
	/* A framework's kernels can round differently for memory that is less aligned than its own.
	 */
	opts.flags = LT_STREAMER_ALIGNED | cache_flag(keep_cached) |
		     (verify ? 0 : LT_STREAMER_NO_VERIFY) | (saturate ? LT_STREAMER_SATURATE : 0) |
		     (once ? LT_STREAMER_ONCE : 0);
	ret = read_parts(&d, parts) || read_groups(self, &d, groups) ||
	      read_order(&opts, &d, order);
	opts.parts = d.parts;
	opts.demand_groups = demand_groups;
	if (!ret && (ret = WITHOUT_GIL(
			     lt_streamer_new(&self->streamer, d.groups, self->count, &opts, &err))))
		raise_error(&err);
	free_description(&d);
	if (ret)
		Py_CLEAR(self);
	return (PyObject *)self;
}

static void streamer_dealloc(PyObject *object)
{
	struct streamer *self = (struct streamer *)object;

	WITHOUT_GIL((lt_streamer_free(self->streamer), 0));
	free(self->results);
	free_object(self);
}

static int parse_group(const struct streamer *self, Py_ssize_t number, size_t *group)
{
	*group = (size_t)number;
	if (*group < self->count)
		return 1;
	PyErr_Format(PyExc_IndexError, "there is no group %zd among the streamer's %zu", number,
		     self->count);
	return 0;
}

/* Leaves the caller with a reference to each tensor, and with no acquire to undo. */
static int take(struct streamer *self, size_t group, int timeout_ms, struct lt_tensor **tensors,
		struct lt_error *err)
{
	int ret = lt_streamer_acquire(self->streamer, group, timeout_ms, tensors, err);

	if (ret)
		return ret;
	for (size_t i = 0; i < self->results[group]; i++)
		lt_tensor_ref(tensors[i]);
	lt_streamer_release(self->streamer, group, NULL);
	return 0;
}

static int wait_and_take(struct streamer *self, size_t group, long long timeout_ms,
			 struct lt_tensor **tensors)
{
	struct lt_error err;

	for (;;) {
		int wait_ms = timeout_ms < 0 || timeout_ms > POLL_MS ? POLL_MS : (int)timeout_ms;
		int ret = WITHOUT_GIL(take(self, group, wait_ms, tensors, &err));

		if (!ret)
			return 0;
		if (ret != -EAGAIN)
			return raise_error(&err), -1;
		if (timeout_ms == wait_ms)
			return raise_as(PyExc_TimeoutError, &err), -1;
		if (PyErr_CheckSignals())
			return -1;
		timeout_ms -= timeout_ms < 0 ? 0 : wait_ms;
	}
}

/* Takes over the references, also if it fails. */
static PyObject *list_of_handles(struct lt_tensor **tensors, size_t count)
{
	PyObject *list = PyList_New((Py_ssize_t)count);

	for (size_t i = 0; i < count; i++) {
		PyObject *handle = list ? tensor_object(tensors[i]) : NULL;

		if (!list)
			lt_tensor_unref(tensors[i]);
		else if (!handle || PyList_SetItem(list, (Py_ssize_t)i, handle))
			Py_CLEAR(list);
	}
	return list;
}

static PyObject *streamer_acquire(PyObject *object, PyObject *args)
{
	struct streamer *self = (struct streamer *)object;
	struct lt_tensor **tensors;
	PyObject *list = NULL;
	long long timeout_ms;
	Py_ssize_t number;
	size_t group;

	if (!PyArg_ParseTuple(args, "nL", &number, &timeout_ms) ||
	    !parse_group(self, number, &group))
		return NULL;
	tensors = calloc(self->results[group] + 1, sizeof(struct lt_tensor *));
	if (!tensors)
		return PyErr_NoMemory();
	if (!wait_and_take(self, group, timeout_ms, tensors))
		list = list_of_handles(tensors, self->results[group]);
	free(tensors);
	return list;
}

static PyObject *streamer_hint(PyObject *object, PyObject *args)
{
	struct streamer *self = (struct streamer *)object;
	struct lt_error err;
	Py_ssize_t number;
	size_t group;

	if (!PyArg_ParseTuple(args, "n", &number) || !parse_group(self, number, &group))
		return NULL;
	if (lt_streamer_hint(self->streamer, group, &err))
		return raise_error(&err);
	Py_RETURN_NONE;
}

static PyObject *streamer_fileno(PyObject *object, PyObject *unused)
{
	struct lt_error err;
	int fd = lt_streamer_fd(((struct streamer *)object)->streamer, &err);

	return fd < 0 ? raise_error(&err) : PyLong_FromLong(fd);
}

static PyObject *streamer_stats(PyObject *object, PyObject *unused)
{
	struct lt_streamer_stats stats = { .size = sizeof(stats) };
	struct lt_error err;

	if (lt_streamer_query(&stats, ((struct streamer *)object)->streamer, &err))
		return raise_error(&err);
	return Py_BuildValue(
		"KKKKKKd", (unsigned long long)stats.bytes_used,
		(unsigned long long)stats.bytes_peak, (unsigned long long)stats.bytes_kept,
		(unsigned long long)stats.bytes_loaded, (unsigned long long)stats.acquires,
		(unsigned long long)stats.waits, (double)stats.wait_ns / 1e9);
}

static PyMethodDef methods[] = {
	{ "acquire", streamer_acquire, METH_VARARGS, NULL },
	{ "hint", streamer_hint, METH_VARARGS, NULL },
	{ "fileno", streamer_fileno, METH_NOARGS, NULL },
	{ "stats", streamer_stats, METH_NOARGS, NULL },
	{ 0 },
};

PyType_Spec streamer_spec = {
	.name = "lazytensor._native.Streamer",
	.basicsize = sizeof(struct streamer),
	.flags = TYPE_FLAGS,
	.slots = (PyType_Slot[]){ { Py_tp_dealloc, streamer_dealloc },
				  { Py_tp_methods, methods },
				  { 0 } },
};

static PyObject *describe_layer(const struct lt_group *group)
{
	PyObject *names = PyList_New((Py_ssize_t)group->count);

	for (size_t i = 0; names && i < group->count; i++) {
		PyObject *name = text_object(lt_tensor_name(group->tensors[i]));

		if (!name || PyList_SetItem(names, (Py_ssize_t)i, name))
			Py_CLEAR(names);
	}
	return Py_BuildValue("NO", names, group->flags & LT_GROUP_ON_DEMAND ? Py_True : Py_False);
}

PyObject *native_layers(PyObject *module, PyObject *handles)
{
	Py_ssize_t count = PyTuple_Size(handles), read = 0;
	struct lt_group *groups = NULL;
	struct lt_tensor **tensors;
	PyObject *layers = NULL;
	size_t group_count = 0;
	struct lt_error err;

	if (count < 0)
		return NULL;
	tensors = calloc((size_t)count + 1, sizeof(struct lt_tensor *));
	if (!tensors)
		return PyErr_NoMemory();
	while (read < count && parse_tensor(PyTuple_GetItem(handles, read), &tensors[read]))
		read++;
	if (read == count)
		layers = lt_group_by_layer(&groups, &group_count, tensors, (size_t)count, &err) ?
				 raise_error(&err) :
				 PyList_New((Py_ssize_t)group_count);
	for (size_t i = 0; layers && i < group_count; i++) {
		PyObject *layer = describe_layer(&groups[i]);

		if (!layer || PyList_SetItem(layers, (Py_ssize_t)i, layer))
			Py_CLEAR(layers);
	}
	free(groups);
	free(tensors);
	return layers;
}
