// SPDX-License-Identifier: MIT
/* PyTorch's storages, and the tensors that are rebuilt on them. */
#include "format/torch/torch.h"

/* A stride of 0 makes any size of tensor from one element. */
#define REPEATED_MAX (4 * GiB)
#define UNINITIALISED "torch.nn.parameter.Uninitialized"
/* The memo can give these to millions of tensors. Real keys are numbers, and flags are two. */
#define KEY_MAX 256
#define FLAGS_MAX 16
#define SOURCE_COST (2 * KiB)

enum { ID_TAG, ID_CLASS, ID_KEY, ID_DEVICE, ID_COUNT, ID_VIEW };
/* Before version 0.4, a storage could be a part of another. */
enum { VIEW_KEY, VIEW_OFFSET, VIEW_COUNT };
enum { ARG_STORAGE, ARG_OFFSET, ARG_SIZES, ARG_STRIDES, ARG_QUANTISER, ARG_DTYPE = 6 };

struct type {
	const char *name, *storage;
	enum lt_dtype dtype; /* LT_DTYPE_NONE if it is not read */
	uint8_t size;
	enum lt_dtype codes; /* of a quantised one */
};

static const struct type types[] = {
	{ "float32", "FloatStorage", LT_F32, 4, 0 },
	{ "bfloat16", "BFloat16Storage", LT_BF16, 2, 0 },
	{ "float16", "HalfStorage", LT_F16, 2, 0 },
	{ "float64", "DoubleStorage", LT_F64, 8, 0 },
	{ "int64", "LongStorage", LT_I64, 8, 0 },
	{ "int32", "IntStorage", LT_I32, 4, 0 },
	{ "int16", "ShortStorage", LT_I16, 2, 0 },
	{ "int8", "CharStorage", LT_I8, 1, 0 },
	{ "uint8", "ByteStorage", LT_U8, 1, 0 },
	{ "uint8", "UntypedStorage", LT_U8, 1, 0 },
	{ "bool", "BoolStorage", LT_BOOL, 1, 0 },
	{ "complex64", "ComplexFloatStorage", LT_C64, 8, 0 },
	{ "complex128", "ComplexDoubleStorage", LT_C128, 16, 0 },
	{ "uint16", NULL, LT_U16, 2, 0 },
	{ "uint32", NULL, LT_U32, 4, 0 },
	{ "uint64", NULL, LT_U64, 8, 0 },
	{ "float8_e4m3fn", NULL, LT_F8_E4M3, 1, 0 },
	{ "float8_e5m2", NULL, LT_F8_E5M2, 1, 0 },
	{ "float8_e4m3fnuz", NULL, LT_F8_E4M3FNUZ, 1, 0 },
	{ "float8_e5m2fnuz", NULL, LT_F8_E5M2FNUZ, 1, 0 },
	{ "float8_e8m0fnu", NULL, LT_F8_E8M0, 1, 0 },
	{ "float4_e2m1fn_x2", NULL, LT_F4, 1, 0 },
	{ "qint8", "QInt8Storage", LT_DTYPE_NONE, 1, LT_I8 },
	{ "quint8", "QUInt8Storage", LT_DTYPE_NONE, 1, LT_U8 },
	{ "qint32", "QInt32Storage", LT_DTYPE_NONE, 4, LT_I32 },
	{ "quint4x2", "QUInt4x2Storage", LT_DTYPE_NONE, 1, 0 },
	{ "quint2x4", "QUInt2x4Storage", LT_DTYPE_NONE, 1, 0 },
};

/* Tensors that are more than a view of a storage, and what to do about each. */
static const struct {
	const char *function, *what;
} unread[] = {
	{ "torch._utils._rebuild_nested", "a nested tensor; save its unbind()" },
	{ "torch._utils._rebuild_meta", "on the meta device, and so has no data" },
	{ "torch._utils._rebuild_wrapper", "a subclass that wraps other tensors; save those" },
	{ "torch._utils._rebuild_device", "from a device that has no storages; save its cpu()" },
	{ UNINITIALISED, "a lazy module's, and has no data until that has run" },
};

/* What a persistent id says. */
struct stored {
	const struct type *type;
	struct lt_str key;
	uint64_t nbytes;
};

static const struct type *find_type(const struct lt_py *global, bool storage)
{
	struct lt_str text = lt_py_text(global, LT_PY_GLOBAL);
	const char *name = lt_str_starts(text, "torch.") ? strrchr(text.data, '.') + 1 : NULL;

	for (const struct type *t = types; name && t < types + ARRAY_SIZE(types); t++)
		if (storage ? t->storage && !strcmp(name, t->storage) : !strcmp(name, t->name))
			return t;
	return NULL;
}

const char *lt_torch_dtype_name(enum lt_dtype dtype)
{
	for (const struct type *t = types; dtype && t < types + ARRAY_SIZE(types); t++)
		if (t->dtype == dtype)
			return t->name;
	return NULL;
}

enum lt_dtype lt_torch_dtype(const struct lt_py *global)
{
	const struct type *type = find_type(global, false);

	return type ? type->dtype : LT_DTYPE_NONE;
}

static bool get_count(uint64_t *out, const struct lt_py *o)
{
	*out = lt_py_is(o, LT_PY_INT) ? (uint64_t)o->integer : UINT64_MAX;
	return *out <= INT64_MAX;
}

/* The older form also keeps the source of each module's class under an id. */
bool lt_torch_is_storage(const struct lt_py *o)
{
	return lt_py_is(o, LT_PY_PERSISTENT) &&
	       !lt_str_is(lt_py_text(lt_py_item(o->items[0], ID_TAG), LT_PY_TEXT), "module");
}

bool lt_torch_makes_tensor(struct lt_str function)
{
	return (lt_str_starts(function, "torch.") && strstr(function.data, "._rebuild_")) ||
	       lt_str_is(function, "torch.storage._load_from_bytes") ||
	       lt_str_is(function, "torch.nn.parameter.Parameter") ||
	       lt_str_starts(function, UNINITIALISED);
}

static int read_id(struct stored *out, const struct lt_py *storage, struct lt_error *err)
{
	const struct lt_py *id = lt_torch_is_storage(storage) ? storage->items[0] : NULL;
	const struct lt_py *class = lt_py_item(id, ID_CLASS), *key = lt_py_item(id, ID_KEY);

	if (!lt_py_is(key, LT_PY_TEXT) || !get_count(&out->nbytes, lt_py_item(id, ID_COUNT)))
		return lt_fail(err, -EBADMSG, "corrupt pickle: a storage has no key or no size");
	if (key->text.len > KEY_MAX)
		return lt_fail(err, -E2BIG, "a storage's key is over the limit of %d bytes",
			       KEY_MAX);
	out->key = key->text;
	out->type = find_type(class, true);
	if (!out->type)
		return lt_fail(err, -ENOTSUP, "storages of the class '%s' are not supported",
			       LT_SHOW(lt_py_text(class, LT_PY_GLOBAL)));
	if (!lt_mul_fits(&out->nbytes, out->nbytes, out->type->size))
		return lt_fail(err, -EBADMSG, "corrupt pickle: the size of a storage overflows");
	return 0;
}

int lt_torch_list_storages(struct lt_torch *torch, uint64_t *total, struct lt_error *err)
{
	const struct lt_py *all = &torch->pickle.persistent;
	struct lt_table *list = &torch->storages;
	int ret = lt_table_reserve(list, all->count, err);

	for (uint32_t i = 0; !ret && i < all->count; i++) {
		struct stored s;

		if (lt_torch_is_storage(all->items[i]) && !(ret = read_id(&s, all->items[i], err)))
			list->entries[list->count++] = (struct lt_entry){
				.name = s.key, .nbytes = s.nbytes, .itemsize = s.type->size
			};
		if (ret == -ENOTSUP && !torch->end_to_end)
			ret = 0;
	}
	if (!ret)
		ret = lt_table_seal(list, LT_DUPLICATES_MARK, err);
	for (size_t i = 0; !ret && i < list->count; i++)
		if (!lt_add_fits(total, *total, list->entries[i].nbytes))
			ret = lt_fail(err, -EBADMSG,
				      "corrupt pickle: the storages' sizes overflow");
	return ret;
}

void lt_torch_destroy(struct lt_torch *torch)
{
	lt_table_destroy(&torch->storages);
	lt_table_destroy(&torch->pickle.memory);
}

static int bad_arguments(struct lt_error *err)
{
	return lt_fail(err, -EBADMSG, "corrupt pickle: its offset, sizes or strides are not valid");
}

static int read_dims(int64_t *out, const struct lt_py *tuple, uint32_t rank, struct lt_error *err)
{
	if (!lt_py_is(tuple, LT_PY_TUPLE) || tuple->count != rank)
		return bad_arguments(err);
	for (uint32_t i = 0; i < rank; i++)
		if (!get_count((uint64_t *)&out[i], tuple->items[i]))
			return bad_arguments(err);
	return 0;
}

int lt_torch_read_shape(int64_t *shape, uint32_t *rank, const struct lt_py *sizes,
			struct lt_error *err)
{
	if (lt_str_is(lt_py_maker(sizes), "torch.Size"))
		sizes = lt_py_arg(sizes, 0);
	*rank = sizes ? sizes->count : 0;
	if (*rank > LT_RANK_MAX)
		return lt_fail(err, -E2BIG, "%" PRIu32 " dimensions are over the limit of %d",
			       *rank, LT_RANK_MAX);
	return read_dims(shape, sizes, *rank, err);
}

/* PyTorch counts F4 in pairs. */
static int count_nibbles(int64_t *shape, int64_t *strides, uint32_t rank, struct lt_error *err)
{
	bool fits = rank && lt_mul_fits((uint64_t *)&shape[rank - 1], (uint64_t)shape[rank - 1], 2);

	for (uint32_t i = 0; fits && i + 1 < rank; i++)
		fits = lt_mul_fits((uint64_t *)&strides[i], (uint64_t)strides[i], 2);
	if (!fits || (shape[rank - 1] > 2 && strides[rank - 1] != 1))
		return lt_fail(err, -ENOTSUP,
			       "its pairs of F4 are not in rows; save its contiguous()");
	strides[rank - 1] = 1;
	return 0;
}

/* The flags of a view whose sign PyTorch has yet to change. */
static int read_flags(struct lt_entry *e, const struct lt_py *flags, struct lt_error *err)
{
	bool paired = lt_dtype_kind(e->dtype) == LT_KIND_COMPLEX;
	bool has_sign = paired || (lt_dtype_is_float(e->dtype) && lt_dtypes[e->dtype].word > 1);

	if (lt_py_is(flags, LT_PY_DICT) && flags->count > 2 * FLAGS_MAX)
		return lt_fail(err, -E2BIG, "it has more flags than the limit of %d", FLAGS_MAX);
	for (uint32_t i = 0; lt_py_is(flags, LT_PY_DICT) && i < flags->count; i += 2) {
		struct lt_str key = lt_py_text(flags->items[i], LT_PY_TEXT);

		if (lt_py_is(flags->items[i + 1], LT_PY_BOOL) && !flags->items[i + 1]->integer)
			continue;
		if (lt_str_is(key, "conj"))
			e->quirks |= paired ? LT_CONJUGATED : 0;
		else if (lt_str_is(key, "neg") && has_sign)
			e->quirks |= LT_NEGATED;
		else
			return lt_fail(err, -ENOTSUP,
				       "its flag '%s' is not supported; save its clone()",
				       LT_SHOW(key));
	}
	return 0;
}

/* Gives the entry its shape and strides, and its offset within the storage. */
static int read_view(struct lt_torch *torch, struct lt_entry *e, const struct type *type,
		     const struct lt_py *args, struct lt_error *err)
{
	int64_t shape[LT_RANK_MAX], *dims;
	uint32_t rank;
	int ret = lt_torch_read_shape(shape, &rank, lt_py_item(args, ARG_SIZES), err);

	if (ret)
		return ret;
	e->rank = (uint16_t)rank;
	e->strided = true;
	e->shape = dims = lt_table_alloc(torch->table, 2 * sizeof(*dims) * rank);
	if (!dims)
		return lt_fail_nomem(err);
	if (!get_count(&e->offset, lt_py_item(args, ARG_OFFSET)) ||
	    !lt_mul_fits(&e->offset, e->offset, type->size))
		return bad_arguments(err);
	memcpy(dims, shape, rank * sizeof(*dims));
	ret = read_dims(dims + rank, lt_py_item(args, ARG_STRIDES), rank, err);
	if (ret)
		return ret;
	return type->dtype == LT_F4 ? count_nibbles(dims, dims + rank, rank, err) : 0;
}

static int view_whole(struct lt_torch *torch, struct lt_entry *e, const struct lt_py *storage,
		      const struct stored *s, struct lt_error *err)
{
	const struct lt_py *part = lt_py_item(lt_py_item(storage->items[0], ID_VIEW), VIEW_COUNT);
	int64_t *shape = lt_table_alloc(torch->table, sizeof(*shape));

	if (!shape)
		return lt_fail_nomem(err);
	*shape = (int64_t)(s->nbytes / s->type->size);
	if (part && !get_count((uint64_t *)shape, part))
		return bad_arguments(err);
	e->shape = shape;
	e->rank = 1;
	return 0;
}

int lt_torch_repeat(struct lt_torch *torch, uint64_t bytes, const char *why, struct lt_error *err)
{
	if (bytes > REPEATED_MAX - torch->repeated)
		return lt_fail(err, -E2BIG, "%s would pass the limit of %" PRIu64 " repeated bytes",
			       why, REPEATED_MAX);
	torch->repeated += bytes;
	return 0;
}

int lt_torch_place(struct lt_torch *torch, struct lt_entry *e, struct lt_source *source,
		   struct lt_error *err)
{
	e->storage = lt_table_storage(torch->table, source);
	torch->source_bytes += SOURCE_COST + e->name.len + strlen(source->name);
	e->offset = 0;
	e->nbytes = source->size;
	lt_source_unref(source);
	return e->storage ? 0 : lt_fail_nomem(err);
}

/* Puts a view on its storage's bytes, if they hold all of it. */
static int attach_storage(struct lt_torch *torch, struct lt_entry *e, const struct stored *s,
			  struct lt_error *err)
{
	const struct lt_entry *bytes = lt_table_find(&torch->storages, s->key);
	uint64_t repeated;
	struct lt_tensor *t;
	int ret;

	if (!bytes || !bytes->storage)
		return lt_fail(err, -EBADMSG, "its storage, '%s', is missing", LT_SHOW(s->key));
	if (bytes->nbytes != s->nbytes)
		return lt_fail(err, -EBADMSG,
			       "its storage, '%s', should have %" PRIu64 " bytes, and has %" PRIu64,
			       LT_SHOW(s->key), s->nbytes, bytes->nbytes);
	e->storage = bytes->storage;
	ret = lt_entry_tensor(&t, e, err);
	if (ret)
		return ret == -EINVAL ? lt_fail_in(err, -EBADMSG, "corrupt pickle") : ret;
	e->nbytes = t->span;
	repeated = t->nbytes - lt_min(t->nbytes, t->span);
	lt_tensor_unref(t);

	if (e->nbytes && !lt_within(e->offset, e->nbytes, bytes->nbytes))
		return lt_fail(err, -EBADMSG,
			       "its shape and strides need %" PRIu64 " bytes at %" PRIu64
			       ", and its storage has %" PRIu64,
			       e->nbytes, e->offset, bytes->nbytes);
	e->offset = bytes->offset + (e->nbytes ? e->offset : 0);
	return lt_torch_repeat(torch, repeated, "it repeats its elements, and the file's views",
			       err);
}

static int add_view_offset(struct lt_entry *e, const struct lt_py *storage, const struct stored *s,
			   struct lt_error *err)
{
	const struct lt_py *view = lt_py_item(storage->items[0], ID_VIEW);
	uint64_t offset;

	if (!view || view->kind == LT_PY_NONE)
		return 0;
	if (!get_count(&offset, lt_py_item(view, VIEW_OFFSET)) ||
	    !lt_mul_fits(&offset, offset, s->type->size) ||
	    !lt_add_fits(&e->offset, e->offset, offset))
		return bad_arguments(err);
	return 0;
}

static int refuse(struct lt_str function, struct lt_error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(unread); i++)
		if (lt_str_starts(function, unread[i].function))
			return lt_fail(err, -ENOTSUP, "it is %s", unread[i].what);
	return lt_fail(err, -ENOTSUP, "it is made by %s, which is not supported",
		       LT_SHOW(function));
}

static bool makes_view(struct lt_str function)
{
	return lt_str_is(function, "torch._utils._rebuild_tensor_v2") ||
	       lt_str_is(function, "torch._utils._rebuild_tensor_v3") ||
	       lt_str_is(function, "torch._utils._rebuild_tensor");
}

int lt_torch_describe(struct lt_torch *torch, struct lt_entry *e, struct lt_str function,
		      const struct lt_py *args, struct lt_error *err)
{
	bool typed = lt_str_is(function, "torch._utils._rebuild_tensor_v3");
	bool quantised = lt_str_is(function, "torch._utils._rebuild_qtensor");
	const struct lt_py *storage = function.len ? lt_py_item(args, ARG_STORAGE) : args;
	const struct lt_py *dtype = typed ? lt_py_item(args, ARG_DTYPE) : NULL;
	const struct type *type;
	struct stored s;
	int ret;

	if (lt_str_is(function, "torch._utils._rebuild_sparse_tensor"))
		return lt_torch_describe_sparse(torch, e, args, err);
	if (function.len && !quantised && !makes_view(function))
		return refuse(function, err);
	ret = read_id(&s, storage, err);
	if (ret)
		return ret;
	type = typed ? find_type(dtype, false) : s.type;
	e->dtype = !type ? LT_DTYPE_NONE : quantised ? type->codes : type->dtype;
	if (!e->dtype)
		return lt_fail(err, -ENOTSUP, "its dtype, %s, is not supported%s",
			       type ? type->name : LT_SHOW(lt_py_text(dtype, LT_PY_GLOBAL)),
			       quantised ? "; save its dequantize()" : "");
	e->quirks = torch->foreign && type->size > 1 ? LT_SWAPPED : 0;

	if (!function.len)
		ret = view_whole(torch, e, storage, &s, err);
	else if (!(ret = read_view(torch, e, type, args, err)) && !quantised)
		ret = read_flags(e, lt_py_item(args, ARG_DTYPE + typed), err);
	if (!ret)
		ret = add_view_offset(e, storage, &s, err);
	if (!ret)
		ret = attach_storage(torch, e, &s, err);
	if (!ret && quantised)
		ret = lt_torch_dequantise(torch, e, lt_py_item(args, ARG_QUANTISER), err);
	return ret;
}

int lt_torch_describe_view(struct lt_torch *torch, struct lt_entry *e, const struct lt_py *o,
			   struct lt_error *err)
{
	if (lt_str_starts(lt_py_maker(o), "torch._utils._rebuild_parameter"))
		o = lt_py_arg(o, 0);
	if (!makes_view(lt_py_maker(o)))
		return lt_fail(err, -ENOTSUP, "one of its parts is not a plain tensor");
	return lt_torch_describe(torch, e, lt_py_maker(o), o->items[LT_PY_ARGS], err);
}
