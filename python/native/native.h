/* SPDX-License-Identifier: MIT */
/* What the files of lazytensor._native share. Functions that fail have set an exception. */
#ifndef NATIVE_H
#define NATIVE_H

#define Py_LIMITED_API 0x030b0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <errno.h>
#include <lazytensor/lazytensor.h>
#include <stdlib.h>

/* How long a wait goes before it looks for Ctrl-C, and how often progress is reported. */
#define POLL_MS 50

/* The int that a call returns, made while other threads run. */
#define WITHOUT_GIL(call)                                    \
	({                                                   \
		PyThreadState *state_ = PyEval_SaveThread(); \
		int result_ = (call);                        \
		PyEval_RestoreThread(state_);                \
		result_;                                     \
	})

#define TYPE_FLAGS \
	(Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION)

/* module.c */

extern PyTypeObject *tensor_type, *file_type, *save_type, *dataset_type, *loader_type;
extern PyTypeObject *loading_type;
extern PyType_Spec loading_spec;
extern PyType_Spec tensor_spec, file_spec, save_spec, dataset_spec, loader_spec;

/* The new object is zeroed. */
void *new_object(PyTypeObject *type);
void free_object(void *object);

/* These raise, and return NULL. The first chooses the type by the code. */
PyObject *raise_error(const struct lt_error *err);
PyObject *raise_as(PyObject *type, const struct lt_error *err);

/* Bytes that are not UTF-8 become surrogates, as in paths. */
PyObject *text_object(struct lt_str text);
PyObject *dims_object(const int64_t *dims, uint32_t rank, int64_t unit);
PyObject *dtype_object(enum lt_dtype dtype);

/* For "O&". None is no dtype. */
int parse_dtype(PyObject *object, void *dtype);
int parse_device(PyObject *object, void *device);
int parse_stream(PyObject *object, void *stream);
int parse_u32(PyObject *object, void *number);
int parse_u64(PyObject *object, void *number);

int64_t now_ms(void);
/* A progress function that stops a call for Ctrl-C, with @last_ms as its argument. */
lt_progress_fn *signal_checker(int64_t *last_ms);
/* Calls @callback, unless it is None, with the bytes done and their total. */
int report_progress(PyObject *callback, const struct lt_progress *progress);

/* context.c */

int add_context_variable(PyObject *module);
/* The caller's, for the options of a call that is about to be made; or NULL. It is borrowed. */
struct lt_context *current_context(void);

/* credentials.c */

/* Sets the options for @function, unless it is None. They own a reference, which s3_release drops.
 */
int use_credentials(struct lt_context_opts *opts, PyObject *function);

/* tensor.c */

struct tensor {
	PyObject base;
	struct lt_tensor *tensor;
	struct lt_dataset *rows; /* or NULL; rows.c makes it on first use */
};

/* Takes over the reference, also if it fails. */
PyObject *tensor_object(struct lt_tensor *tensor);
/* For "O&": a borrowed struct lt_tensor *, or for None, NULL. */
int parse_tensor(PyObject *object, void *tensor);
int parse_optional_tensor(PyObject *object, void *tensor);
/* From a tuple. The caller frees the array, also if this fails. The tensors are borrowed. */
int read_tensors(struct lt_tensor *const **out, PyObject *tuple, size_t count);

/* A shape, or an order of dimensions. */
struct dims {
	uint32_t rank;
	int64_t values[PyBUF_MAX_NDIM];
};

/* For "O&", from a tuple of integers. */
int parse_dims(PyObject *tuple, void *dims);

/* rows.c */

PyObject *tensor_rows(PyObject *self, PyObject *args);
/* A handle on a copy of some rows. The indices are int64, and need not be aligned. */
PyObject *pick_rows(struct tensor *self, const void *indices, size_t count);

/* view.c */

extern PyTypeObject *view_type;
extern PyType_Spec view_spec;

/* Whether it is an int or a numpy integer, and no bool, that fits *@number. Raises nothing. */
bool is_plain_integer(PyObject *object, int64_t *number);
/* By integers, slices and "...". Returns 1; 0 for an index of another kind or a wrong one; or -1.
 */
int plain_view(struct lt_tensor **out, const struct lt_tensor *tensor, PyObject *index);

/* lookup.c */

extern PyTypeObject *lookup_type;
extern PyType_Spec lookup_spec;

/* numpy.c */

/* The type ndarray, borrowed. The first call imports numpy. */
PyObject *numpy_array_type(void);
/* These three are false until that call has been made. */
bool numpy_is_array(PyObject *object);
bool numpy_is_integer(PyObject *object);
bool numpy_can_wrap(PyObject *type, const struct lt_tensor *tensor);
/* An array over @tensor, less its first @skipped dimensions, which have a size of 1. */
PyObject *numpy_wrap(struct lt_tensor *tensor, uint32_t skipped, PyObject *dtype);

/* appender.c */

extern PyTypeObject *appender_type;
extern PyType_Spec appender_spec;

/* save.c */

/* For "O&": the UTF-8 of a str, borrowed, as a struct lt_str. */
int parse_str(PyObject *object, void *text);
/* From a tuple of pairs, or None. The caller frees opts->metadata, also if this fails. */
int read_metadata(struct lt_save_opts *opts, PyObject *metadata);

/* writer.c */

extern PyTypeObject *writer_type;
extern PyType_Spec writer_spec;

/* framework.c */

/*
 * How a result becomes the framework's object. PyTorch's is make(capsule), and numpy's is
 * make(shape, dtypes[...], memory). Without @make, the result stays a handle.
 */
struct framework {
	PyObject *make, *dtypes;
};

/* For "O&", from None or a pair, whose first is None for ndarray. The references are borrowed. */
int parse_framework(PyObject *object, void *framework);
/* What to load @source as for the framework to have a type for it, or LT_DTYPE_NONE for its own. */
enum lt_dtype framework_dtype(const struct framework *framework, const struct lt_tensor *source);
PyObject *framework_object(const struct framework *framework, struct lt_tensor *tensor);
/* What indexing that object with 0 would give, for a tensor whose first size is 1. */
PyObject *framework_first_row(const struct framework *framework, struct lt_tensor *tensor);

/* dlpack.c */

PyObject *make_capsule(struct lt_tensor *tensor, bool versioned, const struct lt_dlpack_opts *opts);

/* file.c */

struct file {
	PyObject base;
	struct lt_file *file;
};

/* For a str. Returns 1 if it is there, 0 if not, or -1. */
int file_find(size_t *index, PyObject *self, PyObject *name, struct lt_error *err);

/* wrap.c */

/* Keeps an object's memory until release_buffer(), which is safe on any thread at any time. */
Py_buffer *acquire_buffer(PyObject *object, int flags);
void release_buffer(void *buffer);

/* dataset.c */

struct dataset {
	PyObject base;
	struct lt_dataset *dataset;
};

/* streamer.c */

extern PyTypeObject *streamer_type;
extern PyType_Spec streamer_spec;

/* The module's functions, which _native.pyi describes. */
PyObject *native_open(PyObject *module, PyObject *args);
PyObject *native_open_memory(PyObject *module, PyObject *args);
PyObject *native_pin_paths(PyObject *module, PyObject *args);
PyObject *native_open_tensors(PyObject *module, PyObject *args);
PyObject *native_redact(PyObject *module, PyObject *path);
PyObject *native_select(PyObject *module, PyObject *args);
PyObject *native_wrap(PyObject *module, PyObject *args);
PyObject *native_from_capsule(PyObject *module, PyObject *capsule);
PyObject *native_equal(PyObject *module, PyObject *args);
PyObject *native_stats(PyObject *module, PyObject *args);
PyObject *native_context(PyObject *module, PyObject *args);
PyObject *native_load(PyObject *module, PyObject *args, PyObject *keywords);
PyObject *native_iterate(PyObject *module, PyObject *args, PyObject *keywords);
PyObject *native_save(PyObject *module, PyObject *args, PyObject *keywords);
PyObject *native_save_to_bytes(PyObject *module, PyObject *args);
PyObject *native_open_safetensors(PyObject *module, PyObject *source);
PyObject *native_has_metadata(PyObject *module, PyObject *args);
PyObject *native_check_types(PyObject *module, PyObject *args);
/* Raises ValueError if the framework has no type for it, where a load would give F32. */
int check_type(const struct lt_tensor *t, const struct framework *framework);
PyObject *native_load_named(PyObject *module, PyObject *const *args, Py_ssize_t count);
PyObject *native_load_if_small(PyObject *module, PyObject *const *args, Py_ssize_t count);
PyObject *native_load_view(PyObject *module, PyObject *const *args, Py_ssize_t count);
PyObject *native_wrap_address(PyObject *module, PyObject *args);
PyObject *native_list_files(PyObject *module, PyObject *path);
PyObject *native_remove(PyObject *module, PyObject *path);
PyObject *native_holds_metadata(PyObject *module, PyObject *path);
PyObject *native_streamer(PyObject *module, PyObject *args, PyObject *keywords);
PyObject *native_layers(PyObject *module, PyObject *handles);
PyObject *native_appender(PyObject *module, PyObject *args);
PyObject *native_writer(PyObject *module, PyObject *args);
PyObject *native_dataset(PyObject *module, PyObject *args);
PyObject *native_launcher_rank(PyObject *module, PyObject *unused);
PyObject *native_loader(PyObject *module, PyObject *args, PyObject *keywords);
PyObject *native_lookup(PyObject *module, PyObject *args);
PyObject *native_mix(PyObject *module, PyObject *args);
PyObject *native_resolve(PyObject *module, PyObject *args);
PyObject *native_split(PyObject *module, PyObject *args);
PyObject *native_subset(PyObject *module, PyObject *args);

#endif
