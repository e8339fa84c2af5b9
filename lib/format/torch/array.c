// SPDX-License-Identifier: MIT
/* numpy arrays within a pickle. */
#include "format/numpy/npy.h"
#include "format/torch/torch.h"

/* What _reconstruct() is given as its state, and what protocol 5 gives to _frombuffer(). */
enum { STATE_VERSION, STATE_SHAPE, STATE_DTYPE, STATE_FORTRAN, STATE_DATA, STATE_ITEMS };
enum { ARG_DATA, ARG_DTYPE, ARG_SHAPE, ARG_ORDER, ARG_AXES };

struct array {
	const struct lt_py *data, *dtype, *shape;
	const struct lt_py *axes; /* if set, it is the stored array, transposed by these */
	bool fortran;
};

static bool find_parts(struct array *a, const struct lt_py *o)
{
	const struct lt_py *state = o->items[LT_PY_STATE], *fortran;

	if (lt_py_made_by_numpy(o, "_frombuffer")) {
		struct lt_str order = lt_py_text(lt_py_arg(o, ARG_ORDER), LT_PY_TEXT);

		*a = (struct array){ lt_py_arg(o, ARG_DATA), lt_py_arg(o, ARG_DTYPE),
				     lt_py_arg(o, ARG_SHAPE),
				     lt_str_is(order, "K") ? lt_py_arg(o, ARG_AXES) : NULL,
				     lt_str_is(order, "F") };
		return a->axes || a->fortran || lt_str_is(order, "C");
	}
	/* A subclass with more state, such as a mask, may mean something else by its bytes. */
	if (!lt_py_is(state, LT_PY_TUPLE) || state->count != STATE_ITEMS)
		return false;
	fortran = state->items[STATE_FORTRAN];
	*a = (struct array){ state->items[STATE_DATA], state->items[STATE_DTYPE],
			     state->items[STATE_SHAPE], NULL, fortran->integer != 0 };
	return fortran->kind == LT_PY_BOOL || fortran->kind == LT_PY_INT;
}

static int corrupt(const char *what, struct lt_error *err)
{
	return lt_fail(err, -EBADMSG, "corrupt pickle: the numpy array's %s", what);
}

static int read_layout(struct lt_torch *torch, struct lt_entry *e, const struct array *a,
		       struct lt_error *err)
{
	int64_t shape[LT_RANK_MAX], strides[LT_RANK_MAX], axes[LT_RANK_MAX], *dims;
	uint64_t stride = 1;
	uint32_t rank, count;
	int ret = lt_torch_read_shape(shape, &rank, a->shape, err);

	if (ret)
		return ret;
	if (!lt_shape_nbytes(&e->nbytes, e->dtype, 0, shape, rank))
		return corrupt("size overflows", err);
	if (a->axes && (lt_torch_read_shape(axes, &count, a->axes, NULL) || count != rank))
		return corrupt("axes are not valid", err);
	for (uint32_t i = 0; i < rank; i++) {
		uint32_t axis = a->fortran ? i : rank - 1 - i;

		strides[axis] = (int64_t)stride;
		stride *= e->nbytes ? (uint64_t)shape[axis] : 1;
	}
	e->shape = dims = lt_table_alloc(torch->table, 2 * sizeof(*dims) * rank);
	if (!dims)
		return lt_fail_nomem(err);
	for (uint32_t i = 0; i < rank; i++) {
		int64_t axis = a->axes ? axes[i] : i;

		if (axis >= rank || strides[axis] < 0)
			return corrupt("axes are not valid", err);
		dims[i] = shape[axis];
		dims[rank + i] = strides[axis];
		strides[axis] = -1;
	}
	e->rank = (uint16_t)rank;
	e->strided = true;
	return 0;
}

static int place_in_pickle(struct lt_torch *torch, struct lt_entry *e,
			   const struct lt_py_span *span, struct lt_error *err)
{
	struct lt_source *source = torch->pickle.source;
	int ret;

	if (span->size != e->nbytes)
		return corrupt("bytes do not fit its shape", err);
	if (source->serial || lt_source_is_sequential(source))
		return lt_fail(err, -ENOTSUP, "it is too large for a compressed pickle");
	if (span->mark_count) {
		torch->source_bytes += span->mark_count * sizeof(*span->marks);
		ret = lt_py_span_source(&source, source, span, err);
		return ret ? ret : lt_torch_place(torch, e, source, err);
	}
	if (!torch->in_pickle)
		torch->in_pickle = lt_table_storage(torch->table, source);
	e->storage = torch->in_pickle;
	e->offset = span->offset;
	return e->storage ? 0 : lt_fail_nomem(err);
}

int lt_torch_describe_array(struct lt_torch *torch, struct lt_entry *e, const struct lt_py *o,
			    struct lt_error *err)
{
	const struct lt_py *stored;
	struct lt_npy_type type;
	struct array a;
	void *bytes;
	int ret;

	if (!find_parts(&a, o) || !lt_py_numpy_type(&type, a.dtype))
		return lt_fail(err, -ENOTSUP, "it is not a plain array of numbers");
	e->dtype = type.dtype;
	e->quirks = type.swapped ? LT_SWAPPED : 0;
	ret = read_layout(torch, e, &a, err);
	if (ret)
		return ret;
	stored = lt_str_is(lt_py_maker(a.data), "_codecs.encode") ? lt_py_arg(a.data, 0) : a.data;
	if (lt_py_is(stored, LT_PY_SPAN))
		return place_in_pickle(torch, e, stored->span, err);
	if (lt_py_is(stored, LT_PY_OTHER))
		return lt_fail(err, -E2BIG, "its bytes were not kept");
	if (e->nbytes > lt_py_text(stored, LT_PY_TEXT).len + lt_py_text(stored, LT_PY_BYTES).len)
		return corrupt("bytes do not fit its shape", err);
	ret = lt_torch_hold(&bytes, torch, e, err);
	if (!ret && !lt_py_bytes(bytes, e->nbytes, a.data))
		return corrupt("bytes do not fit its shape", err);
	return ret;
}
