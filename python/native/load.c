// SPDX-License-Identifier: MIT
/* A whole load in one call. Each result is made while later ones are being read. */
#include "load.h"

#include <string.h>

static int read_item(struct job *job, size_t i, PyObject *sources, PyObject *dests)
{
	struct lt_load_item *item = &job->items[i];
	struct lt_error err;

	if (Py_IS_TYPE(sources, file_type)) {
		if (lt_file_tensor_at(&item->source, ((struct file *)sources)->file, i, &err))
			return raise_error(&err), -1;
	} else {
		PyObject *source = PyTuple_GetItem(sources, (Py_ssize_t)i);

		if (!source || !parse_tensor(source, &item->source))
			return -1;
		lt_tensor_ref(item->source);
	}
	if (dests != Py_None) {
		PyObject *dest = PyTuple_GetItem(dests, (Py_ssize_t)i);

		if (!dest || !parse_tensor(dest, &item->dest))
			return -1;
		item->dtype = lt_tensor_dtype(item->dest);
	}
	return 0;
}

static int read_items(struct job *job, PyObject *sources, PyObject *dests, bool cast_all)
{
	Py_ssize_t count = PyObject_Length(sources);

	if (count < 0)
		return -1;
	job->items = calloc((size_t)count + 1, sizeof(*job->items));
	if (!job->items)
		return PyErr_NoMemory(), -1;
	job->count = (size_t)count;
	for (size_t i = 0; i < job->count; i++) {
		struct lt_load_item *item = &job->items[i];

		if (read_item(job, i, sources, dests))
			return -1;
		if (!item->dest && !job->opts.dtype)
			item->dtype = framework_dtype(&job->framework, item->source);
		else if (cast_all)
			item->dtype = job->opts.dtype;
	}
	return 0;
}

/* Empty tensors have no address, and are never tied. */
static PyObject *result_key(size_t index, const struct lt_tensor *tensor)
{
	void *data = NULL;

	if (!lt_tensor_nbytes(tensor))
		return PyLong_FromSsize_t(~(Py_ssize_t)index);
	lt_tensor_data(&data, tensor, NULL);
	return PyLong_FromVoidPtr(data);
}

static int call_allocate(struct lt_tensor **out, struct job *job, size_t index,
			 const struct lt_tensor *source, enum lt_dtype dtype)
{
	PyObject *object, *handle, *key = NULL, *pair;
	struct lt_tensor *dest;
	bool done;

	pair = PyObject_CallFunction(
		job->allocate, "Ns",
		dims_object(lt_tensor_shape(source), lt_tensor_rank(source), 1),
		lt_dtype_name(dtype));
	done = pair && PyArg_ParseTuple(pair, "OO", &object, &handle) &&
	       parse_tensor(handle, &dest) && !PyList_Append(job->allocated, handle) &&
	       (key = result_key(index, dest)) && !PyDict_SetItem(job->made, key, object);
	if (done)
		*out = lt_tensor_ref(dest);
	Py_XDECREF(key);
	Py_XDECREF(pair);
	return done ? 0 : -ECANCELED;
}

/* Runs on the thread that starts the load, where any exception stays set. */
static int allocate(struct lt_tensor **out, size_t index, const struct lt_tensor *source,
		    enum lt_dtype dtype, void *job)
{
	PyGILState_STATE state = PyGILState_Ensure();
	int ret = call_allocate(out, job, index, source, dtype);

	PyGILState_Release(state);
	return ret;
}

static PyObject *make_result(struct job *job, size_t index, struct lt_tensor *tensor)
{
	PyObject *result, *key;

	if (!job->made)
		return framework_object(&job->framework, tensor);
	if (!(key = result_key(index, tensor)))
		return NULL;
	result = Py_XNewRef(PyDict_GetItem(job->made, key));
	if (!result && (result = framework_object(&job->framework, tensor)) &&
	    PyDict_SetItem(job->made, key, result))
		Py_CLEAR(result);
	Py_DECREF(key);
	return result;
}

/* The library has no name for a tensor in the caller's memory, so the caller's own is added. */
static int raise_item_error(const struct job *job, size_t index, const struct lt_error *err)
{
	PyObject *name;

	if (err->code != -ERANGE || !job->names || index >= job->count ||
	    lt_tensor_name(job->items[index].source).len)
		return raise_error(err), -1;
	name = PySequence_GetItem(job->names, (Py_ssize_t)index);
	if (name)
		PyErr_Format(PyExc_ValueError, "%R: %s", name, err->message);
	Py_XDECREF(name);
	return -1;
}

int job_take(struct job *job, size_t *index, struct lt_tensor **tensor)
{
	struct lt_error err;
	/* Another thread can keep the GIL for milliseconds, so it is let go only to wait. */
	int ret = lt_load_next(job->load, 0, index, tensor, &err);

	if (ret == -EAGAIN)
		ret = WITHOUT_GIL(lt_load_next(job->load, POLL_MS, index, tensor, &err));
	return ret < 0 && ret != -EAGAIN ? raise_item_error(job, *index, &err) : ret;
}

/* Returns 1 if there may be more, 0 if not, or -1. */
static int collect_next(struct job *job)
{
	struct lt_tensor *tensor;
	PyObject *result;
	size_t index;
	int ret = job_take(job, &index, job->results ? &tensor : NULL);

	if (ret <= 0 || !job->results)
		return ret == -EAGAIN ? 1 : ret;
	result = make_result(job, index, tensor);
	lt_tensor_unref(tensor);
	return result && !PyList_SetItem(job->results, (Py_ssize_t)index, result) ? 1 : -1;
}

static int collect_all(struct job *job)
{
	struct lt_progress progress = { .size = sizeof(progress) };
	int64_t due = 0;
	int ret;

	do {
		ret = collect_next(job);
		if (ret < 0 || PyErr_CheckSignals())
			return -1;
		if (job->progress == Py_None || (ret && now_ms() < due))
			continue;
		lt_load_progress(&progress, job->load, NULL);
		if (report_progress(job->progress, &progress))
			return -1;
		due = now_ms() + POLL_MS;
	} while (ret);
	return 0;
}

/* Only a PyTorch checkpoint or a file with tied names needs a lookup for each result. */
static bool may_tie(PyObject *sources, size_t count)
{
	struct lt_file *file =
		Py_IS_TYPE(sources, file_type) ? ((struct file *)sources)->file : NULL;

	return !file || !strcmp(lt_file_format(file), "torch") ||
	       !strcmp(lt_file_format(file), "zip") || !strcmp(lt_file_format(file), "dcp") ||
	       lt_file_tied_to(file, count - 1) != count - 1;
}

int job_start(struct job *job)
{
	struct lt_error err;

	if (WITHOUT_GIL(lt_load_start(&job->load, job->items, job->count, &job->opts, &err)))
		return raise_error(&err), -1;
	return 0;
}

static int run(struct job *job, PyObject *sources, bool has_results)
{
	if (has_results) {
		if ((job->allocate != Py_None || may_tie(sources, job->count)) &&
		    (!(job->made = PyDict_New()) || !(job->allocated = PyList_New(0))))
			return -1;
		if (!(job->results = PyList_New((Py_ssize_t)job->count)))
			return -1;
		/* A callback or a signal handler could otherwise find it while it has holes. */
		PyObject_GC_UnTrack(job->results);
	}
	if (has_results && job->allocate != Py_None) {
		job->opts.alloc = allocate;
		job->opts.alloc_arg = job;
		job->opts.flags |= LT_LOAD_OVERLAP_ALLOC;
	}
	return job_start(job) ? -1 : collect_all(job);
}

/* From a tuple with the stream of each GPU. */
static int parse_streams(PyObject *tuple, void *out)
{
	struct lt_load_opts *opts = out;
	Py_ssize_t count = PyTuple_Size(tuple);
	void **streams;

	if (count <= 0)
		return !count;
	opts->streams = streams = calloc((size_t)count, sizeof(*streams));
	opts->stream_count = (size_t)count;
	if (!streams)
		return PyErr_NoMemory(), 0;
	for (Py_ssize_t i = 0; i < count; i++)
		if (!parse_stream(PyTuple_GetItem(tuple, i), &streams[i]))
			return 0;
	return 1;
}

static int stop(struct job *job)
{
	lt_load_free(job->load);
	for (size_t i = 0; i < job->count; i++)
		lt_tensor_unref(job->items[i].source);
	return 0;
}

void job_clear(struct job *job)
{
	WITHOUT_GIL(stop(job));
	free(job->items);
	free((void *)job->opts.streams);
	Py_XDECREF(job->allocated);
	Py_XDECREF(job->made);
}

int job_parse(struct job *job, PyObject *args, PyObject *keywords)
{
	static char *names[] = { "sources",	"dests",    "framework", "device", "streams",
				 "allocate",	"dtype",    "cast_all",	 "verify", "keep_cached",
				 "progress",	"saturate", "names",	 "mmap",   "pin",
				 "max_pending", "ties",	    NULL };
	int cast_all = 0, verify = 1, keep_cached = 0, saturate = 0, mmap = 0, pin = 0, ties = 1;
	struct lt_load_opts *opts = &job->opts;

	opts->size = sizeof(*opts);
	opts->context = current_context();
	job->dests = job->progress = job->allocate = Py_None;
	if (!PyArg_ParseTupleAndKeywords(
		    args, keywords, "O|O$O&O&O&OO&pppOpOppO&p", names, &job->sources, &job->dests,
		    parse_framework, &job->framework, parse_device, &opts->device, parse_streams,
		    opts, &job->allocate, parse_dtype, &opts->dtype, &cast_all, &verify,
		    &keep_cached, &job->progress, &saturate, &job->names, &mmap, &pin, parse_u64,
		    &opts->max_pending, &ties))
		return -1;
	opts->flags = (verify ? 0 : LT_LOAD_NO_VERIFY) | (keep_cached ? LT_LOAD_KEEP_CACHED : 0) |
		      (saturate ? LT_LOAD_SATURATE : 0) | (mmap ? LT_LOAD_MAP : 0) |
		      (pin ? LT_LOAD_PIN : 0) | (ties ? 0 : LT_LOAD_NO_TIES);
	return read_items(job, job->sources, job->dests, cast_all);
}

PyObject *native_load(PyObject *module, PyObject *args, PyObject *keywords)
{
	struct job job = { 0 };
	int ret = job_parse(&job, args, keywords) || run(&job, job.sources, job.dests == Py_None);

	job_clear(&job);
	if (ret) {
		Py_XDECREF(job.results);
		return NULL;
	}
	if (!job.results)
		return PyList_New(0);
	PyObject_GC_Track(job.results);
	return job.results;
}
