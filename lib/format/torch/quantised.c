// SPDX-License-Identifier: MIT
/*
 * PyTorch's own quantised tensors, as their real values. Those are decoded in the order that the
 * codes are stored in, so the tensor keeps its strides.
 */
#include <stdio.h>

#include "compute/scaled/source.h"
#include "format/torch/torch.h"

enum { PARAM_SCHEME, PARAM_SCALES, PARAM_ZEROS, PARAM_AXIS };

static int corrupt(struct lt_error *err)
{
	return lt_fail(err, -EBADMSG, "corrupt pickle: its scales or zero points do not fit it");
}

static int check_stored(const struct lt_entry *e, struct lt_error *err)
{
	if (e->storage->source->serial || lt_source_is_sequential(e->storage->source))
		return lt_fail(
			err, -ENOTSUP,
			"it is quantised, and compressed too; unpack the file, or zip it without compression");
	if (e->quirks)
		return lt_fail(err, -ENOTSUP,
			       "it is quantised, and stored %s; save its dequantize()",
			       lt_quirks_text(e->quirks));
	return 0;
}

/* One number serves a whole tensor. Old files have lists of them for channels. */
static int hold_numbers(struct lt_torch *torch, struct lt_entry *e, const struct lt_py *o,
			uint64_t count, struct lt_error *err)
{
	void *held;
	int ret;

	if (!o || count != (o->kind == LT_PY_LIST ? o->count : 1))
		return corrupt(err);
	*e = (struct lt_entry){ .dtype = LT_F32, .nbytes = count * sizeof(float) };
	ret = lt_torch_hold(&held, torch, e, err);
	for (uint64_t i = 0; !ret && i < count; i++) {
		const struct lt_py *number = o->kind == LT_PY_LIST ? o->items[i] : o;

		if (number->kind != LT_PY_FLOAT && number->kind != LT_PY_INT)
			return corrupt(err);
		((float *)held)[i] =
			number->kind == LT_PY_INT ? (float)number->integer : (float)number->real;
	}
	return ret;
}

static int find_vector(struct lt_torch *torch, struct lt_entry *e, const struct lt_py *o,
		       uint64_t count, struct lt_error *err)
{
	int ret = lt_torch_describe_view(torch, e, o, err);

	if (ret)
		return ret;
	if (e->rank != 1 || (uint64_t)e->shape[0] != count || !lt_matrix_takes(e->dtype))
		return corrupt(err);
	if (count > 1 && e->shape[1] != 1)
		return lt_fail(err, -ENOTSUP, "its scales are strided; save its dequantize()");
	return check_stored(e, err);
}

/* The scales or the zero points, which are a column or a row. */
static int set_part(struct lt_torch *torch, struct lt_scaled *s, enum lt_scaled_part part,
		    const struct lt_py *o, struct lt_error *err)
{
	const struct lt_stored_matrix *codes = &s->parts[LT_PART_CODES];
	uint64_t rows = codes->rows / s->block_rows, columns = codes->columns / s->block_columns;
	struct lt_entry e = { 0 };
	int ret = lt_py_is(o, LT_PY_OBJECT) ? find_vector(torch, &e, o, rows * columns, err) :
					      hold_numbers(torch, &e, o, rows * columns, err);

	if (ret)
		return ret;
	s->parts[part] = (struct lt_stored_matrix){
		.storage = e.storage,
		.offset = e.offset,
		.rows = rows,
		.columns = columns,
		.pitch = lt_dtype_bytes(e.dtype, columns),
		.dtype = e.dtype,
	};
	s->stored_bytes += e.nbytes;
	return 0;
}

/* Makes the codes, which are one row so far, a stack whose rows or columns are the channels. */
static int split_channels(struct lt_scaled *s, const struct lt_entry *e, const struct lt_py *axis,
			  struct lt_error *err)
{
	struct lt_stored_matrix *codes = &s->parts[LT_PART_CODES];
	uint64_t span = codes->columns, channels, stride, period, inner = 0;
	const int64_t *strides = e->shape + e->rank;
	bool regular;

	if (!lt_py_is(axis, LT_PY_INT) || (uint64_t)axis->integer >= e->rank)
		return corrupt(err);
	channels = (uint64_t)e->shape[axis->integer];
	stride = (uint64_t)strides[axis->integer];
	if (channels == 1)
		return 0;
	period = channels * stride;
	regular = period && span % period == 0;
	for (uint32_t i = 0; regular && i < e->rank; i++)
		if (i != axis->integer && (uint64_t)strides[i] % period)
			inner += (uint64_t)(e->shape[i] - 1) * (uint64_t)strides[i];
	if (!regular || inner >= stride)
		return lt_fail(
			err, -ENOTSUP,
			"it is quantised, and its channels are not evenly laid out; save its dequantize()");
	if (stride == 1) {
		codes->rows = s->block_rows = span / channels;
		codes->columns = channels;
		s->block_columns = 1;
	} else {
		s->matrices = span / period;
		codes->rows = channels;
		codes->columns = s->block_columns = stride;
	}
	return 0;
}

int lt_torch_dequantise(struct lt_torch *torch, struct lt_entry *e, const struct lt_py *params,
			struct lt_error *err)
{
	struct lt_str scheme = lt_py_text(lt_py_item(params, PARAM_SCHEME), LT_PY_GLOBAL);
	bool by_channel = lt_str_is(scheme, "torch.per_channel_affine") ||
			  lt_str_is(scheme, "torch.per_channel_affine_float_qparams");
	uint64_t size = lt_dtype_bytes(e->dtype, 1), span = e->nbytes / size;
	struct lt_scaled s = {
		.parts[LT_PART_CODES] = { e->storage, e->offset, 1, span, .dtype = e->dtype },
		.matrices = 1,
		.block_rows = 1,
		.block_columns = span,
		.stored_name = e->name,
		.stored_bytes = e->nbytes,
	};
	struct lt_stored_matrix *codes = &s.parts[LT_PART_CODES];
	struct lt_source *source;
	int ret;

	if (!by_channel && !lt_str_is(scheme, "torch.per_tensor_affine"))
		return lt_fail(err, -ENOTSUP,
			       "its scheme, '%s', is not supported; save its dequantize()",
			       LT_SHOW(scheme));
	snprintf(s.scheme, sizeof(s.scheme), "torch %s by %s",
		 e->dtype == LT_I8 ? "qint8" :
		 e->dtype == LT_U8 ? "quint8" :
				     "qint32",
		 by_channel ? "channel" : "tensor");
	e->dtype = LT_F32;
	if (!span)
		return 0;
	ret = check_stored(e, err);
	if (!ret && by_channel)
		ret = split_channels(&s, e, lt_py_item(params, PARAM_AXIS), err);
	codes->pitch = codes->columns * size;
	codes->size = codes->rows * codes->pitch;
	if (!ret)
		ret = set_part(torch, &s, LT_PART_SCALES, lt_py_item(params, PARAM_SCALES), err);
	if (!ret)
		ret = set_part(torch, &s, LT_PART_ZEROS, lt_py_item(params, PARAM_ZEROS), err);
	if (!ret)
		ret = lt_scaled_source_new(&source, &s, err);
	return ret ? ret : lt_torch_place(torch, e, source, err);
}
