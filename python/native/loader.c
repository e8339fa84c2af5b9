// SPDX-License-Identifier: MIT
/* The batch loader, as an iterator of dicts that stops at the end of each epoch. */
#include "batch.h"

struct loader {
	PyObject base;
	struct lt_loader *loader;
	struct batch_form form;
	size_t padding; /* of the last batch */
	bool busy; /* a thread is in the library, without the GIL */
};

static void loader_dealloc(PyObject *object)
{
	struct loader *self = (struct loader *)object;

	WITHOUT_GIL((lt_loader_free(self->loader), 0));
	batch_form_clear(&self->form);
	free_object(self);
}

/*
 * The library's loader serves one thread at a time. The GIL guards @busy, which is set while a call
 * runs without the GIL, so a second thread gets an error here in place of a race.
 */
static struct loader *idle_loader(PyObject *object)
{
	struct loader *self = (struct loader *)object;

	if (!self->busy)
		return self;
	PyErr_SetString(PyExc_RuntimeError, "a loader serves one thread at a time");
	return NULL;
}

#define WHILE_BUSY(self, call)            \
	({                                \
		int ret_;                 \
		(self)->busy = true;      \
		ret_ = WITHOUT_GIL(call); \
		(self)->busy = false;     \
		ret_;                     \
	})

static PyObject *loader_next(PyObject *object)
{
	struct lt_batch *batch;
	struct loader *self;
	struct lt_error err;
	PyObject *dict;
	int ret;

	do {
		if (PyErr_CheckSignals() || !(self = idle_loader(object)))
			return NULL;
		ret = WHILE_BUSY(self, lt_loader_next(self->loader, POLL_MS, &batch, &err));
	} while (ret == -EAGAIN);
	if (ret <= 0)
		return ret ? raise_error(&err) : NULL;
	self->padding = lt_batch_padding(batch);
	dict = batch_object(&self->form, batch);
	lt_batch_free(batch);
	return dict;
}

static PyObject *loader_seek(PyObject *object, PyObject *args)
{
	struct loader *self;
	struct lt_error err;
	uint64_t epoch;

	if (!PyArg_ParseTuple(args, "O&", parse_u64, &epoch) || !(self = idle_loader(object)))
		return NULL;
	if (WHILE_BUSY(self, lt_loader_seek(self->loader, epoch, 0, &err)))
		return raise_error(&err);
	return Py_NewRef(Py_None);
}

static PyObject *loader_seek_step(PyObject *object, PyObject *args)
{
	struct loader *self;
	struct lt_error err;
	uint64_t step;

	if (!PyArg_ParseTuple(args, "O&", parse_u64, &step) || !(self = idle_loader(object)))
		return NULL;
	if (WHILE_BUSY(self, lt_loader_seek_step(self->loader, step, &err)))
		return raise_error(&err);
	return Py_NewRef(Py_None);
}

static PyObject *loader_save(PyObject *object, PyObject *unused)
{
	struct loader *self = idle_loader(object);
	size_t size = self ? lt_loader_state(self->loader, NULL, 0) : 0;
	PyObject *state = self ? PyBytes_FromStringAndSize(NULL, (Py_ssize_t)size) : NULL;

	if (state)
		lt_loader_state(self->loader, PyBytes_AsString(state), size);
	return state;
}

static PyObject *loader_restore(PyObject *object, PyObject *args)
{
	struct loader *self;
	struct lt_error err;
	const char *state;
	Py_ssize_t nbytes;

	if (!PyArg_ParseTuple(args, "y#", &state, &nbytes) || !(self = idle_loader(object)))
		return NULL;
	if (WHILE_BUSY(self, lt_loader_restore(self->loader, state, (size_t)nbytes, &err)))
		return raise_error(&err);
	return Py_NewRef(Py_None);
}

/* Returns the loader, or NULL with an exception. */
static struct loader *query(struct lt_loader_status *status, PyObject *object)
{
	struct loader *self = idle_loader(object);
	struct lt_error err;

	*status = (struct lt_loader_status){ .size = sizeof(*status) };
	if (self && lt_loader_query(status, self->loader, &err))
		return raise_error(&err), NULL;
	return self;
}

static PyObject *loader_status(PyObject *object, PyObject *unused)
{
	struct lt_loader_status s;
	struct loader *self = query(&s, object);

	if (!self)
		return NULL;
	return Py_BuildValue("{sKsKsKsKsKsnsz}", "seed", (unsigned long long)s.seed, "step",
			     (unsigned long long)s.step, "epoch", (unsigned long long)s.epoch,
			     "position", (unsigned long long)s.position, "steps_left",
			     (unsigned long long)s.steps_left, "padding", (Py_ssize_t)self->padding,
			     "warning", s.warning);
}

/* How many samples a mixture's sources have given. */
static PyObject *loader_taken(PyObject *object, PyObject *unused)
{
	struct lt_loader_status s;

	if (!query(&s, object))
		return NULL;
	return PyBytes_FromStringAndSize((const char *)s.taken,
					 (Py_ssize_t)(s.sources * sizeof(*s.taken)));
}

static int start(struct loader *self, struct lt_dataset *dataset, PyObject *entries,
		 PyObject *framework, const struct lt_loader_opts *opts)
{
	struct lt_error err;

	if (batch_form_init(&self->form, entries, framework))
		return -1;
	if (WITHOUT_GIL(lt_loader_new(&self->loader, dataset, opts, &err)))
		return raise_error(&err), -1;
	return 0;
}

PyObject *native_loader(PyObject *module, PyObject *args, PyObject *keywords)
{
	static char *names[] = { "dataset", "entries",	 "framework", "batch_size", "indices",
				 "depth",   "order",	 "tail",      "seed",	    "rank",
				 "world",   "device",	 "stream",    "block_size", "blocks_mixed",
				 "mmap",    "immutable", "unguarded", "epoch",	    NULL };
	int64_t last_ms;
	struct lt_loader_opts o = { .size = sizeof(o),
				    .world = 1,
				    .progress = signal_checker(&last_ms),
				    .progress_arg = &last_ms };
	PyObject *entries, *framework;
	int mmap = 1, immutable = 0, unguarded = 0;
	struct dataset *dataset;
	struct loader *self;

	if (!PyArg_ParseTupleAndKeywords(
		    args, keywords, "O!O!OO&O&O&|$O&O&O&O&O&O&O&O&O&pppO&", names, dataset_type,
		    &dataset, &PyTuple_Type, &entries, &framework, parse_u64, &o.batch_size,
		    parse_optional_tensor, &o.indices, parse_u32, &o.depth, parse_u32, &o.order,
		    parse_u32, &o.tail, parse_u64, &o.seed, parse_u32, &o.rank, parse_u32, &o.world,
		    parse_device, &o.device, parse_stream, &o.stream, parse_u64, &o.block_size,
		    parse_u32, &o.blocks_mixed, &mmap, &immutable, &unguarded, parse_u64,
		    &o.epoch) ||
	    !(self = new_object(loader_type)))
		return NULL;
	o.flags = LT_LOADER_HELP | (mmap ? 0 : LT_LOADER_NO_MAP) |
		  (immutable ? LT_LOADER_IMMUTABLE : 0) | (unguarded ? LT_LOADER_UNGUARDED : 0);
	if (start(self, dataset->dataset, entries, framework, &o))
		Py_CLEAR(self);
	return (PyObject *)self;
}

PyObject *native_launcher_rank(PyObject *module, PyObject *unused)
{
	uint32_t rank, world;
	struct lt_error err;

	return lt_launcher_rank(&rank, &world, &err) ? raise_error(&err) :
						       Py_BuildValue("II", rank, world);
}

static PyMethodDef methods[] = {
	{ "seek", loader_seek, METH_VARARGS, NULL },
	{ "seek_step", loader_seek_step, METH_VARARGS, NULL },
	{ "taken", loader_taken, METH_NOARGS, NULL },
	{ "save", loader_save, METH_NOARGS, NULL },
	{ "restore", loader_restore, METH_VARARGS, NULL },
	{ "status", loader_status, METH_NOARGS, NULL },
	{ 0 },
};

PyType_Spec loader_spec = {
	.name = "lazytensor._native.Loader",
	.basicsize = sizeof(struct loader),
	.flags = TYPE_FLAGS,
	.slots = (PyType_Slot[]){ { Py_tp_dealloc, loader_dealloc },
				  { Py_tp_iter, PyObject_SelfIter },
				  { Py_tp_iternext, loader_next },
				  { Py_tp_methods, methods },
				  { 0 } },
};
