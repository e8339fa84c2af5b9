// SPDX-License-Identifier: MIT
/* Saves. All run in the background, so that waiting for one can be interrupted. */
#include "native.h"

struct save {
	PyObject base;
	struct lt_save *save;
	/* With these references held here, no thread of the library's calls a deleter. */
	PyObject *items;
};

static void save_dealloc(PyObject *object)
{
	struct save *self = (struct save *)object;

	WITHOUT_GIL((lt_save_free(self->save), 0));
	Py_XDECREF(self->items);
	free_object(self);
}

static int parse_str(PyObject *object, void *out)
{
	struct lt_str *text = out;
	Py_ssize_t len = 0;

	text->data = PyUnicode_AsUTF8AndSize(object, &len);
	text->len = (size_t)len;
	return text->data != NULL;
}

/* The texts are borrowed from the tuples. */
static int read_items(struct lt_save_item *out, PyObject *items)
{
	for (Py_ssize_t i = 0; i < PyTuple_Size(items); i++) {
		struct lt_str name;

		if (!PyArg_ParseTuple(PyTuple_GetItem(items, i), "O&O&", parse_str, &name,
				      parse_tensor, &out[i].tensor))
			return -1;
		out[i].name = name.data;
		out[i].name_len = name.len;
	}
	return 0;
}

static int read_pairs(struct lt_pair *out, PyObject *pairs)
{
	for (Py_ssize_t i = 0; i < PyTuple_Size(pairs); i++)
		if (!PyArg_ParseTuple(PyTuple_GetItem(pairs, i), "O&O&", parse_str, &out[i].key,
				      parse_str, &out[i].value))
			return -1;
	return 0;
}

/* Comes back from each short wait for another writer of the path, to look for Ctrl-C. */
static int start_when_unlocked(struct save *self, const char *path,
			       const struct lt_save_item *items, size_t count,
			       struct lt_save_opts *opts)
{
	struct lt_error err;
	int ret;

	opts->lock_timeout_ms = POLL_MS;
	do
		ret = WITHOUT_GIL(lt_save_start(&self->save, path, items, count, opts, &err));
	while (ret == -EAGAIN && !PyErr_CheckSignals());
	if (ret && ret != -EAGAIN)
		raise_error(&err);
	return ret;
}

static int start(struct save *self, const char *path, PyObject *metadata, struct lt_save_opts opts)
{
	size_t count = (size_t)PyTuple_Size(self->items);
	struct lt_save_item *items = calloc(count + 1, sizeof(*items));
	struct lt_pair *pairs = calloc((size_t)PyTuple_Size(metadata) + 1, sizeof(*pairs));
	int ret = -1;

	opts.metadata = pairs;
	opts.metadata_count = (size_t)PyTuple_Size(metadata);
	if (!items || !pairs)
		PyErr_NoMemory();
	else if (!read_items(items, self->items) && !read_pairs(pairs, metadata))
		ret = start_when_unlocked(self, path, items, count, &opts);
	free(pairs);
	free(items);
	return ret;
}

PyObject *native_save(PyObject *module, PyObject *args, PyObject *keywords)
{
	static char *names[] = { "path",	   "items",	"metadata",
				 "stream",	   "dtype",	"shard_bytes",
				 "snapshot_bytes", "checksums", "deflate",
				 "keep_cached",	   "overwrite", "verbatim",
				 "saturate",	   "origin",	NULL };
	struct lt_save_opts opts = { .size = sizeof(opts), .context = current_context() };
	int checksums = 1, deflate = 0, keep_cached = 0, overwrite = 0, verbatim = 0, saturate = 0;
	PyObject *items, *metadata;
	struct file *origin = NULL;
	struct save *self;
	const char *path;

	if (!PyArg_ParseTupleAndKeywords(
		    args, keywords, "yO!O!|$O&O&O&O&ppppppO!", names, &path, &PyTuple_Type, &items,
		    &PyTuple_Type, &metadata, parse_stream, &opts.stream, parse_dtype, &opts.dtype,
		    parse_u64, &opts.shard_bytes, parse_u64, &opts.snapshot_bytes, &checksums,
		    &deflate, &keep_cached, &overwrite, &verbatim, &saturate, file_type, &origin) ||
	    !(self = new_object(save_type)))
		return NULL;
	opts.flags = (checksums ? 0 : LT_SAVE_NO_CHECKSUMS) | (deflate ? LT_SAVE_DEFLATE : 0) |
		     (keep_cached ? LT_SAVE_KEEP_CACHED : 0) | (overwrite ? LT_SAVE_OVERWRITE : 0) |
		     (verbatim ? LT_SAVE_VERBATIM : 0) | (saturate ? LT_SAVE_SATURATE : 0);
	opts.origin = origin ? origin->file : NULL;
	self->items = Py_NewRef(items);
	if (start(self, path, metadata, opts))
		Py_CLEAR(self);
	return (PyObject *)self;
}

PyObject *native_holds_metadata(PyObject *module, PyObject *path)
{
	struct lt_save_info info = { .size = sizeof(info) };
	struct lt_error err;
	const char *name;

	if (!PyArg_Parse(path, "y", &name))
		return NULL;
	if (lt_save_query(&info, name, NULL, 0, NULL, &err))
		return raise_error(&err);
	return PyBool_FromLong((info.flags & LT_TARGET_METADATA) != 0);
}

/* If the wait is interrupted, the save is cancelled, and has let go of the path on return. */
static PyObject *save_wait(PyObject *self, PyObject *args)
{
	struct lt_save *save = ((struct save *)self)->save;
	struct lt_progress progress = { .size = sizeof(progress) };
	struct lt_error err;
	PyObject *callback;
	int durable, ret;

	if (!PyArg_ParseTuple(args, "pO", &durable, &callback))
		return NULL;
	do {
		ret = WITHOUT_GIL(lt_save_wait(save, durable ? LT_SAVE_DURABLE : LT_SAVE_CAPTURED,
					       POLL_MS, &err));
		if (ret && ret != -EAGAIN)
			return raise_error(&err);
		lt_save_progress(&progress, save, NULL);
		if (PyErr_CheckSignals() || report_progress(callback, &progress)) {
			lt_save_cancel(save);
			WITHOUT_GIL(lt_save_wait(save, LT_SAVE_DURABLE, LT_FOREVER, NULL));
			return NULL;
		}
	} while (ret);
	return Py_NewRef(Py_None);
}

static PyMethodDef methods[] = {
	{ "wait", save_wait, METH_VARARGS, NULL },
	{ 0 },
};

PyType_Spec save_spec = {
	.name = "lazytensor._native.Save",
	.basicsize = sizeof(struct save),
	.flags = TYPE_FLAGS,
	.slots = (PyType_Slot[]){ { Py_tp_dealloc, save_dealloc },
				  { Py_tp_methods, methods },
				  { 0 } },
};
