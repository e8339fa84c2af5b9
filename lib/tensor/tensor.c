// SPDX-License-Identifier: MIT
/* Making tensors, and asking about them. */
#include "tensor/tensor.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/opts.h"
#include "base/text.h"
#include "io/mapping.h"

static bool count_elements(uint64_t *numel, const int64_t *shape, uint32_t rank)
{
	bool fits = true;

	*numel = 1;
	for (uint32_t i = 0; i < rank; i++) {
		if (!shape[i]) {
			*numel = 0;
			return true;
		}
		fits = fits && lt_mul_fits(numel, *numel, (uint64_t)shape[i]);
	}
	return fits;
}

bool lt_shape_nbytes(uint64_t *nbytes, enum lt_dtype dtype, uint64_t itemsize, const int64_t *shape,
		     uint32_t rank)
{
	const struct lt_dtype_info *info = &lt_dtypes[dtype];
	uint64_t blocks;

	if (!count_elements(&blocks, shape, rank))
		return false;
	if (info->block_elems > 1) {
		if (blocks % info->block_elems)
			return false;
		blocks /= info->block_elems;
	}
	return lt_mul_fits(nbytes, blocks, dtype == LT_BYTES ? itemsize : info->block_bytes);
}

static int check_layout(const struct lt_layout *l, struct lt_error *err)
{
	if (!lt_dtype_name(l->dtype))
		return lt_fail(err, -EINVAL, "there is no dtype number %u", l->dtype);
	if (l->rank > LT_RANK_MAX || (l->rank && !l->shape))
		return lt_fail(err, -EINVAL, "a layout needs a shape, of at most %d dimensions",
			       LT_RANK_MAX);
	if (l->itemsize && l->dtype != LT_BYTES)
		return lt_fail(err, -EINVAL, "an itemsize goes with BYTES, not with %s",
			       lt_dtype_name(l->dtype));
	for (uint32_t i = 0; i < l->rank; i++)
		if (l->shape[i] < 0 || (l->strides && l->strides[i] < 0))
			return lt_fail(err, -EINVAL,
				       "dimension %" PRIu32 " has a negative size or stride", i);
	if (lt_dtype_is_quantised(l->dtype) &&
	    (!l->rank || l->shape[l->rank - 1] % lt_dtypes[l->dtype].block_elems))
		return lt_fail(err, -EINVAL, "the rows of %s are not whole blocks of %u elements",
			       lt_shape_text((char[120]){ 0 }, 120, lt_dtype_name(l->dtype),
					     l->shape, l->rank),
			       lt_dtypes[l->dtype].block_elems);
	return 0;
}

/* Where elements share bytes, rows may lie apart but must each be whole blocks. */
static bool rows_are_blocks(const struct lt_tensor *t)
{
	int64_t block = lt_dtypes[t->dtype].block_elems;
	uint32_t last = t->rank - 1;

	for (uint32_t i = 0; i < last; i++)
		if (t->shape[i] > 1 && t->strides[i] % block)
			return false;
	return t->strides[last] == 1 && t->shape[last] % block == 0;
}

/* Fills in the strides, and what follows from them. */
static int set_strides(struct lt_tensor *t, const int64_t *strides, struct lt_error *err)
{
	uint64_t dense = 1, last = 0, reach;
	bool fits = true;

	t->contiguous = true;
	for (uint32_t i = t->rank; i--;) {
		t->strides[i] = strides ? strides[i] : (int64_t)dense;
		if (t->nbytes && t->shape[i] > 1) {
			t->contiguous &= (uint64_t)t->strides[i] == dense;
			fits = fits &&
			       lt_mul_fits(&reach, (uint64_t)t->shape[i] - 1,
					   (uint64_t)t->strides[i]) &&
			       lt_add_fits(&last, last, reach);
		}
		/* Only an empty tensor's can overflow, and its strides mean nothing. */
		if (!lt_mul_fits(&dense, dense, lt_max((uint64_t)t->shape[i], 1)))
			dense = 0;
	}
	t->span = t->nbytes;
	if (t->contiguous)
		return 0;
	if (lt_dtype_is_quantised(t->dtype) && !rows_are_blocks(t))
		return lt_fail(err, -EINVAL, "%s with strides %s would split blocks of %u elements",
			       LT_TYPE(t), LT_SHAPE(t->strides, t->rank),
			       lt_dtypes[t->dtype].block_elems);
	if (!t->itemsize && !rows_are_blocks(t))
		return lt_fail(
			err, -EINVAL,
			"%s elements share bytes, and so must be contiguous, or in contiguous rows of whole bytes",
			lt_dtype_name(t->dtype));
	if (!fits || last == INT64_MAX ||
	    !lt_shape_nbytes(&t->span, t->dtype, t->itemsize, &(int64_t){ (int64_t)last + 1 }, 1))
		return lt_fail(err, -EINVAL, "the strides of %s reach too far", LT_TYPE(t));
	return 0;
}

int lt_tensor_describe(struct lt_tensor **out, const struct lt_layout *layout,
		       struct lt_naming naming, struct lt_error *err)
{
	size_t dims = layout->rank * sizeof(int64_t);
	size_t descr = naming.descr && layout->dtype == LT_BYTES ? strlen(naming.descr) + 1 : 0;
	struct lt_str name = naming.name.data ? naming.name : lt_cstr("");
	struct lt_tensor *t;
	char *text;
	int ret = check_layout(layout, err);

	if (ret)
		return ret;
	/* Unlike calloc(), malloc() has a cache for each thread. */
	t = malloc(sizeof(*t) + 2 * dims + name.len + 1 + descr);
	if (!t)
		return lt_fail_nomem(err);
	*t = (struct lt_tensor){ .refs = 1, .dtype = layout->dtype, .rank = layout->rank };
	t->strides = t->shape + t->rank;
	if (dims)
		memcpy(t->shape, layout->shape, dims);
	text = (char *)(t->strides + t->rank);
	t->name = (struct lt_str){ memcpy(text, name.data, name.len), name.len };
	text[name.len] = '\0';
	if (descr)
		t->descr = memcpy(text + name.len + 1, naming.descr, descr);
	if (lt_dtypes[t->dtype].block_elems == 1)
		t->itemsize =
			t->dtype == LT_BYTES ? layout->itemsize : lt_dtypes[t->dtype].block_bytes;

	if (!count_elements(&t->numel, t->shape, t->rank) ||
	    !lt_shape_nbytes(&t->nbytes, t->dtype, t->itemsize, t->shape, t->rank))
		ret = lt_fail(err, -EINVAL, "%s is too large, or is not a whole number of bytes",
			      LT_TYPE(t));
	else
		ret = set_strides(t, layout->strides, err);
	return lt_tensor_return(out, t, ret);
}

int lt_tensor_describe_user(struct lt_tensor **out, const struct lt_layout *user,
			    struct lt_error *err)
{
	struct lt_layout layout;
	int ret = lt_opts_copy(&layout, sizeof(layout), user, err);

	if (!ret && layout.dtype == LT_BYTES && !layout.itemsize)
		ret = lt_fail(err, -EINVAL, "a layout of BYTES needs an itemsize");
	return ret ? ret : lt_tensor_describe(out, &layout, (struct lt_naming){ 0 }, err);
}

struct lt_layout lt_tensor_layout(const struct lt_tensor *t)
{
	return (struct lt_layout){
		.dtype = t->dtype,
		.rank = t->rank,
		.shape = t->shape,
		.strides = t->strides,
		.itemsize = t->dtype == LT_BYTES ? t->itemsize : 0,
	};
}

struct lt_layout lt_tensor_dense_layout(const struct lt_tensor *t, enum lt_dtype dtype)
{
	struct lt_layout layout = lt_tensor_layout(t);

	layout.dtype = dtype;
	layout.strides = NULL;
	return layout;
}

int lt_tensor_describe_copy(struct lt_tensor **out, const struct lt_tensor *t, enum lt_dtype dtype,
			    struct lt_error *err)
{
	struct lt_layout layout = lt_tensor_dense_layout(t, dtype);

	return lt_tensor_describe(out, &layout, lt_tensor_naming(t), err);
}

int lt_tensor_new(struct lt_tensor **out, const struct lt_layout *layout, struct lt_device device,
		  struct lt_error *err)
{
	struct lt_tensor *t;
	int ret = lt_tensor_describe_user(&t, layout, err);

	if (ret)
		return ret;
	return lt_tensor_return(out, t, lt_storage_alloc(&t->storage, NULL, device, t->span, err));
}

int lt_tensor_wrap(struct lt_tensor **out, void *data, size_t nbytes,
		   const struct lt_layout *layout, const struct lt_wrap_opts *user,
		   struct lt_error *err)
{
	struct lt_wrap_opts opts;
	struct lt_tensor *t;
	int ret = lt_opts_copy(&opts, sizeof(opts), user, err);

	if (!ret)
		ret = lt_flags_check(opts.flags, LT_WRAP_READ_ONLY, err);
	if (!ret)
		ret = lt_device_check(opts.device, err);
	if (!ret)
		ret = lt_tensor_describe_user(&t, layout, err);
	if (ret)
		return ret;

	if (t->span > (data ? nbytes : 0))
		ret = lt_fail(err, -EINVAL, "%s needs %" PRIu64 " bytes, and the buffer has %zu",
			      LT_TYPE(t), t->span, data ? nbytes : 0);
	else if (!(t->storage = lt_storage_new(0)))
		ret = lt_fail_nomem(err);
	if (ret) {
		lt_tensor_unref(t);
		return ret;
	}
	t->storage->flags = opts.flags & LT_WRAP_READ_ONLY ? 0 : LT_TENSOR_WRITABLE;
	t->storage->device = opts.device;
	t->storage->data = data;
	t->storage->size = nbytes;
	t->storage->external = true;
	t->storage->release = opts.release;
	t->storage->release_arg = opts.release_arg;
	*out = t;
	return 0;
}

struct lt_tensor *lt_tensor_ref(struct lt_tensor *tensor)
{
	if (tensor)
		lt_refs_get(&tensor->refs);
	return tensor;
}

void lt_tensor_unref(struct lt_tensor *tensor)
{
	if (!tensor || !lt_refs_put(&tensor->refs))
		return;
	lt_storage_unref(tensor->storage);
	free(tensor);
}

struct lt_str lt_tensor_name(const struct lt_tensor *tensor)
{
	return tensor->name;
}

enum lt_dtype lt_tensor_dtype(const struct lt_tensor *tensor)
{
	return tensor->dtype;
}

/* F8_E8M0 has exponents that F16 lacks. */
static bool widens(enum lt_dtype from, enum lt_dtype to)
{
	return lt_dtype_is_float(to) && lt_dtype_nbytes(to, 8) > lt_dtype_nbytes(from, 8) &&
	       !(from == LT_F8_E8M0 && to == LT_F16);
}

enum lt_dtype lt_tensor_dtype_as(const struct lt_tensor *t, enum lt_dtype dtype)
{
	return dtype && lt_dtype_is_weight(t->dtype) && (t->rank || widens(t->dtype, dtype)) ?
		       dtype :
		       t->dtype;
}

uint32_t lt_tensor_rank(const struct lt_tensor *tensor)
{
	return tensor->rank;
}

const int64_t *lt_tensor_shape(const struct lt_tensor *tensor)
{
	return tensor->shape;
}

const int64_t *lt_tensor_strides(const struct lt_tensor *tensor)
{
	return tensor->strides;
}

uint64_t lt_tensor_numel(const struct lt_tensor *tensor)
{
	return tensor->numel;
}

uint64_t lt_tensor_itemsize(const struct lt_tensor *tensor)
{
	return tensor->itemsize;
}

const char *lt_tensor_descr(const struct lt_tensor *tensor)
{
	return tensor->descr;
}

uint64_t lt_tensor_nbytes(const struct lt_tensor *tensor)
{
	return tensor->nbytes;
}

struct lt_device lt_tensor_device(const struct lt_tensor *tensor)
{
	return tensor->storage->device;
}

uint64_t lt_tensor_flags(const struct lt_tensor *tensor)
{
	return tensor->storage->flags | (tensor->contiguous ? LT_TENSOR_CONTIGUOUS : 0);
}

int lt_tensor_data(void **out, const struct lt_tensor *tensor, struct lt_error *err)
{
	if (tensor->storage->flags & LT_TENSOR_LAZY)
		return lt_fail(err, -ENODATA, "%s is lazy: map or load it to get at its data",
			       LT_LABEL(tensor));
	*out = lt_tensor_address(tensor);
	return 0;
}

int lt_tensor_fence(struct lt_tensor *tensor, void *stream, struct lt_error *err)
{
	int ret = lt_storage_fence(tensor->storage, stream, err);

	return ret ? lt_fail_in(err, ret, "%s", LT_LABEL(tensor)) : 0;
}

const char *lt_tensor_label(char *buf, size_t size, const struct lt_tensor *t)
{
	const struct lt_storage *storage = t->storage;
	const char *file = storage->source  ? storage->source->name :
			   storage->mapping ? lt_mapping_name(storage->mapping) :
					      NULL;
	char path[400] = "";

	if (file)
		lt_str_abridge(path, sizeof(path), lt_cstr(file));
	if (storage->whole_file)
		snprintf(buf, size, "%s", path);
	else if (t->name.len || storage->source)
		snprintf(buf, size, "%s%stensor '%s'", path, file ? ": " : "", LT_SHOW(t->name));
	else
		snprintf(buf, size, "%s%stensor %s", path, file ? ": " : "", LT_TYPE(t));
	return buf;
}

const char *lt_shape_text(char *buf, size_t size, const char *prefix, const int64_t *shape,
			  uint32_t rank)
{
	size_t len = (size_t)snprintf(buf, size, "%s%s[", prefix, *prefix ? " " : "");
	uint32_t i;

	/* Leaves room for the longest number and the ending. */
	for (i = 0; i < rank && len + 32 < size; i++)
		len += (size_t)snprintf(buf + len, size - len, "%s%" PRId64, i ? ", " : "",
					shape[i]);
	snprintf(buf + len, size - len, "%s]", i < rank ? ", ..." : "");
	return buf;
}
