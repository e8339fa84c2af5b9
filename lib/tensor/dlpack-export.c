// SPDX-License-Identifier: MIT
/* Describes one of our tensors to another library through DLPack, with no copy. */
#include <stdlib.h>

#include "base/error.h"
#include "base/opts.h"
#include "io/mapping.h"
#include "tensor/dlpack-codes.h"
#include "tensor/view.h"

struct managed {
	union {
		struct DLManagedTensorVersioned versioned;
		struct DLManagedTensor legacy;
	};
	struct lt_tensor *tensor;
	struct lt_mapping *copy; /* what the consumer has in place of a read-only mapping */
	int64_t dims[]; /* the shape, then the strides */
};

static void free_export(struct managed *m)
{
	lt_mapping_unref(m->copy);
	lt_tensor_unref(m->tensor);
	free(m);
}

static void delete_versioned(struct DLManagedTensorVersioned *self)
{
	free_export(self->manager);
}

static void delete_legacy(struct DLManagedTensor *self)
{
	free_export(self->manager);
}

static bool is_read_only(const struct lt_tensor *t)
{
	return !(t->storage->flags & (LT_TENSOR_WRITABLE | LT_TENSOR_MAPPED));
}

/* Goes by the descr of an npy header, such as '<U5' with its quotes. */
static const char *opaque_kind(const struct lt_tensor *t)
{
	const char *descr = lt_tensor_descr(t);

	switch (descr ? descr[strspn(descr, "ub'\"<>|=")] : 0) {
	case '[':
		return "records; take it as a numpy array, and convert each field";
	case 'S':
	case 'a':
	case 'U':
		return "strings; take it as a numpy array, or pick the other tensors by name";
	case 'M':
	case 'm':
		return "dates or time differences; take it as a numpy array, and view that as int64";
	case 'V':
		if (t->itemsize == 2)
			return "void elements of 2 bytes, which is how numpy saves bfloat16; take it as a numpy array a, and use torch.from_numpy(a.view('int16')).view(torch.bfloat16)";
		if (t->itemsize == 1)
			return "void elements of 1 byte, which is how numpy saves float8 and int4; take it as a numpy array, and view that as the dtype that was saved";
		return "void elements; take it as a numpy array, and view that as the dtype that was saved";
	default:
		return "opaque elements; view it as another dtype";
	}
}

static int check_exportable(const struct lt_tensor *t, bool legacy, struct lt_error *err)
{
	if (t->storage->flags & LT_TENSOR_LAZY)
		return lt_fail(err, -ENODATA, "it is lazy; map or load it first");
	if (t->dtype == LT_BYTES)
		return lt_fail(err, -ENOTSUP, "DLPack has no BYTES, and it holds %s",
			       opaque_kind(t));
	if (!dl_dtypes[t->dtype].lanes)
		return lt_fail(err, -ENOTSUP, "DLPack has no %s", lt_dtype_name(t->dtype));
	if (t->nbytes && (uintptr_t)lt_tensor_address(t) % lt_dtypes[t->dtype].word)
		return lt_fail(err, -ENOTSUP, "its data is not aligned for %s; load it instead",
			       lt_dtype_name(t->dtype));
	if (legacy && is_read_only(t))
		return lt_fail(err, -ENOTSUP,
			       "it is read-only, which only DLPack 1.0 and later can say");
	return 0;
}

/* PyTorch has F4 only in pairs, which DLPack calls two lanes. */
static void pair_up(struct dl_tensor *dl)
{
	int32_t last = dl->ndim - 1;

	dl->dtype.lanes = 2;
	dl->shape[last] /= 2;
	dl->strides[last] = 1;
	for (int32_t i = 0; i < last; i++)
		dl->strides[i] /= 2;
}

static void describe(struct dl_tensor *dl, struct managed *m, uint64_t flags)
{
	const struct lt_tensor *t = m->tensor;
	struct lt_device device = t->storage->device;

	if (device.type == LT_DEVICE_PINNED && flags & LT_DLPACK_AS_CPU)
		device.type = LT_DEVICE_CPU;
	*dl = (struct dl_tensor){
		.device_type = dl_devices[device.type],
		.device_id = lt_device_is_host(device) ? 0 : device.index,
		.ndim = (int32_t)t->rank,
		.dtype = dl_dtypes[t->dtype],
		.shape = m->dims,
		.strides = m->dims + t->rank,
	};
	if (t->nbytes)
		dl->data = m->copy ? lt_mapping_data(m->copy) : lt_tensor_address(t);
	memcpy(dl->shape, t->shape, t->rank * sizeof(*t->shape));
	memcpy(dl->strides, t->strides, t->rank * sizeof(*t->strides));
	if (t->dtype == LT_F4 && t->rank && t->shape[t->rank - 1] % 2 == 0)
		pair_up(dl);
}

/* Consumers ignore the read-only flag, and a write to a read-only mapping would be a signal. */
static int map_privately(struct managed *m, struct lt_error *err)
{
	const struct lt_tensor *t = m->tensor;
	struct lt_source *file;
	uint64_t offset;
	int ret;

	if (!t->storage->mapping || t->storage->flags & LT_TENSOR_WRITABLE || !t->nbytes)
		return 0;
	file = lt_tensor_file(t, &offset);
	ret = lt_source_check(file, err);
	return ret ? ret :
		     lt_mapping_new(&m->copy, file, offset, t->span, LT_MAP_COPY_ON_WRITE, err);
}

static int order_consumer_stream(struct lt_storage *storage, const struct lt_dlpack_opts *opts,
				 struct lt_error *err)
{
	struct lt_gpu *gpu;
	int ret;

	if (storage->device.type == LT_DEVICE_CPU)
		return 0;
	/* The consumer may use any stream, and may have destroyed it by the time of the deleter. */
	lt_storage_mark_exported(storage);
	if (opts->consumer_stream == opts->stream)
		return 0;
	ret = lt_device_gpu(&gpu, storage->device, err);
	return ret ? ret :
		     lt_queue_order((struct lt_queue){ gpu, opts->stream },
				    (struct lt_queue){ gpu, opts->consumer_stream }, err);
}

static int new_export(struct managed **out, struct lt_tensor *t, const struct lt_dlpack_opts *opts,
		      struct lt_error *err)
{
	struct managed *m = calloc(1, sizeof(*m) + 2 * sizeof(*m->dims) * t->rank);
	int ret;

	if (!m)
		return lt_fail_nomem(err);
	m->tensor = lt_tensor_ref(t);
	ret = map_privately(m, err);
	if (!ret)
		ret = order_consumer_stream(t->storage, opts, err);
	if (ret)
		free_export(m);
	else
		*out = m;
	return ret;
}

static int export_as(struct managed **out, struct lt_tensor *t, const struct lt_dlpack_opts *user,
		     bool legacy, struct lt_error *err)
{
	struct lt_dlpack_opts opts;
	struct managed *m;
	int ret = lt_opts_copy(&opts, sizeof(opts), user, err);

	if (!ret)
		ret = lt_flags_check(opts.flags, LT_DLPACK_COPIED | LT_DLPACK_AS_CPU, err);
	if (!ret)
		ret = check_exportable(t, legacy, err);
	if (ret || (ret = new_export(&m, t, &opts, err)))
		return lt_fail_in(err, ret, "%s cannot be exported", LT_LABEL(t));
	if (legacy) {
		m->legacy = (struct DLManagedTensor){ .manager = m, .deleter = delete_legacy };
	} else {
		m->versioned = (struct DLManagedTensorVersioned){
			.major = DL_MAJOR,
			.minor = DL_MINOR,
			.manager = m,
			.deleter = delete_versioned,
			.flags = (is_read_only(t) ? DL_READ_ONLY : 0) |
				 (opts.flags & LT_DLPACK_COPIED ? DL_COPIED : 0),
		};
	}
	*out = m;
	describe(legacy ? &m->legacy.tensor : &m->versioned.tensor, m, opts.flags);
	return 0;
}

int lt_dlpack_export(struct DLManagedTensorVersioned **out, struct lt_tensor *tensor,
		     const struct lt_dlpack_opts *opts, struct lt_error *err)
{
	struct managed *m;
	int ret = export_as(&m, tensor, opts, false, err);

	if (!ret)
		*out = &m->versioned;
	return ret;
}

int lt_dlpack_export_legacy(struct DLManagedTensor **out, struct lt_tensor *tensor,
			    const struct lt_dlpack_opts *opts, struct lt_error *err)
{
	struct managed *m;
	int ret = export_as(&m, tensor, opts, true, err);

	if (!ret)
		*out = &m->legacy;
	return ret;
}
