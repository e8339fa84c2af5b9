// SPDX-License-Identifier: MIT
/* Saves. Those to files run in the background, so that waiting for one can be interrupted. */
#include "native.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#define HUGE_PAGE ((uintptr_t)2 << 20)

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

int parse_str(PyObject *object, void *out)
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

int read_metadata(struct lt_save_opts *opts, PyObject *metadata)
{
	Py_ssize_t count = metadata == Py_None ? 0 : PyTuple_Size(metadata);
	struct lt_pair *pairs;

	if (count < 0 || metadata == Py_None)
		return (int)count;
	opts->metadata = pairs = calloc((size_t)count + 1, sizeof(*pairs));
	opts->metadata_count = (size_t)count;
	return pairs ? read_pairs(pairs, metadata) : (PyErr_NoMemory(), -1);
}

/* From a tuple of items, and a tuple of pairs or None. free_contents() follows in any case. */
static int read_contents(struct lt_save_item **out, struct lt_save_opts *opts, PyObject *items,
			 PyObject *metadata)
{
	*out = calloc((size_t)PyTuple_Size(items) + 1, sizeof(**out));
	if (!*out)
		return PyErr_NoMemory(), -1;
	return read_items(*out, items) ? -1 : read_metadata(opts, metadata);
}

static void free_contents(struct lt_save_item *items, const struct lt_save_opts *opts)
{
	free((void *)opts->metadata);
	free(items);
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
	struct lt_save_item *items;
	int ret = read_contents(&items, &opts, self->items, metadata);

	if (!ret)
		ret = start_when_unlocked(self, path, items, (size_t)PyTuple_Size(self->items),
					  &opts);
	free_contents(items, &opts);
	return ret;
}

PyObject *native_save(PyObject *module, PyObject *args, PyObject *keywords)
{
	static char *names[] = { "path",     "items",	    "metadata",	      "stream",
				 "dtype",    "shard_bytes", "snapshot_bytes", "checksums",
				 "deflate",  "keep_cached", "overwrite",      "verbatim",
				 "saturate", "origin",	    "record_offsets", NULL };
	struct lt_save_opts opts = { .size = sizeof(opts), .context = current_context() };
	int checksums = 1, deflate = 0, keep_cached = 0, overwrite = 0, verbatim = 0, saturate = 0;
	PyObject *items, *metadata;
	PyObject *offsets = NULL;
	struct file *origin = NULL;
	struct save *self;
	const char *path;

	if (!PyArg_ParseTupleAndKeywords(
		    args, keywords, "yO!O|$O&O&O&O&ppppppO!Y", names, &path, &PyTuple_Type, &items,
		    &metadata, parse_stream, &opts.stream, parse_dtype, &opts.dtype, parse_u64,
		    &opts.shard_bytes, parse_u64, &opts.snapshot_bytes, &checksums, &deflate,
		    &keep_cached, &overwrite, &verbatim, &saturate, file_type, &origin, &offsets) ||
	    (offsets && PyByteArray_Resize(offsets, (PyTuple_Size(items) + 1) * 8)) ||
	    !(self = new_object(save_type)))
		return NULL;
	opts.flags = (checksums ? 0 : LT_SAVE_NO_CHECKSUMS) | (deflate ? LT_SAVE_DEFLATE : 0) |
		     (keep_cached ? LT_SAVE_KEEP_CACHED : 0) | (overwrite ? LT_SAVE_OVERWRITE : 0) |
		     (verbatim ? LT_SAVE_VERBATIM : 0) | (saturate ? LT_SAVE_SATURATE : 0);
	opts.origin = origin ? origin->file : NULL;
	opts.record_offsets = offsets ? (uint64_t *)PyByteArray_AsString(offsets) : NULL;
	self->items = Py_NewRef(items);
	if (start(self, path, metadata, opts))
		Py_CLEAR(self);
	return (PyObject *)self;
}

/* Runs on the thread that saves, where any exception stays set. */
static void *new_bytes(size_t nbytes, void *result)
{
	PyGILState_STATE state = PyGILState_Ensure();
	PyObject *bytes = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)nbytes);
	char *data = bytes ? PyBytes_AsString(bytes) : NULL;
	size_t lead = -(uintptr_t)data % HUGE_PAGE;

	*(PyObject **)result = bytes;
	PyGILState_Release(state);
	/* Faults on small pages would take longer than the copy. */
	if (data && nbytes >= lead + HUGE_PAGE)
		madvise(data + lead, (nbytes - lead) & -HUGE_PAGE, MADV_HUGEPAGE);
	return data;
}

PyObject *native_save_to_bytes(PyObject *module, PyObject *args)
{
	PyObject *tuple, *metadata, *result = NULL;
	struct lt_save_opts opts = { .size = sizeof(opts),
				     .flags = LT_SAVE_VERBATIM,
				     .context = current_context(),
				     .buffer = new_bytes,
				     .buffer_arg = &result };
	struct lt_save_item *items;
	struct lt_error err;
	size_t count;

	if (!PyArg_ParseTuple(args, "O!OO&", &PyTuple_Type, &tuple, &metadata, parse_stream,
			      &opts.stream))
		return NULL;
	count = (size_t)PyTuple_Size(tuple);
	if (!read_contents(&items, &opts, tuple, metadata) &&
	    WITHOUT_GIL(lt_file_save("bytes", items, count, &opts, &err))) {
		Py_CLEAR(result);
		raise_error(&err);
	}
	free_contents(items, &opts);
	return result;
}

PyObject *native_holds_metadata(PyObject *module, PyObject *path)
{
	struct lt_save_opts opts = { .size = sizeof(opts), .context = current_context() };
	struct lt_save_info info = { .size = sizeof(info) };
	struct lt_error err;
	const char *name;

	if (!PyArg_Parse(path, "y", &name))
		return NULL;
	if (WITHOUT_GIL(lt_save_query(&info, name, NULL, 0, &opts, &err)))
		return raise_error(&err);
	return PyBool_FromLong((info.flags & LT_TARGET_METADATA) != 0);
}

static int add_name(const char *name, bool is_folder, void *stream)
{
	return !is_folder && !fwrite(name, strlen(name) + 1, 1, stream);
}

/* The names of the files in a folder, each with a NUL after it. */
PyObject *native_list_files(PyObject *module, PyObject *path)
{
	struct lt_store_opts opts = { .size = sizeof(opts), .context = current_context() };
	PyObject *result;
	struct lt_error err;
	const char *name;
	char *names = NULL;
	size_t size = 0;
	int64_t last_ms;
	FILE *stream;
	int ret;

	if (!PyArg_Parse(path, "y", &name))
		return NULL;
	opts.progress = signal_checker(&last_ms);
	opts.progress_arg = &last_ms;
	stream = open_memstream(&names, &size);
	if (!stream)
		return PyErr_NoMemory();
	ret = WITHOUT_GIL(lt_folder_list(name, add_name, stream, &opts, &err));
	if (fclose(stream))
		result = PyErr_NoMemory();
	else
		result = ret ? raise_error(&err) :
			       PyBytes_FromStringAndSize(names, (Py_ssize_t)size);
	free(names);
	return result;
}

PyObject *native_remove(PyObject *module, PyObject *path)
{
	struct lt_store_opts opts = { .size = sizeof(opts), .context = current_context() };
	struct lt_error err;
	const char *name;
	int64_t last_ms;

	if (!PyArg_Parse(path, "y", &name))
		return NULL;
	opts.progress = signal_checker(&last_ms);
	opts.progress_arg = &last_ms;
	if (WITHOUT_GIL(lt_file_remove(name, &opts, &err)))
		return raise_error(&err);
	return Py_NewRef(Py_None);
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
