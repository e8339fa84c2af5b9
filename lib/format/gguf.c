// SPDX-License-Identifier: MIT
/* GGUF, versions 2 and 3, in either byte order. */
#include <stdlib.h>

#include "format/cursor.h"
#include "format/format.h"

#define HEADER_MAX (128 * MiB)
#define DEPTH_MAX 64
/* ggml's own is 4. */
#define RANK_MAX 64
#define DEFAULT_ALIGNMENT 32

enum { VALUE_STRING = 8, VALUE_ARRAY = 9 };
/* The fewest bytes that each takes in the header. */
enum { STRING_MIN = 8, ARRAY_MIN = 12, PAIR_MIN = 13, TENSOR_MIN = 24 };

static const uint8_t value_types[] = { LT_U8,  LT_I8,	LT_U16,	       LT_I16, LT_U32, LT_I32,
				       LT_F32, LT_BOOL, [10] = LT_U64, LT_I64, LT_F64 };

/* The gaps are types that ggml has retired. */
/* clang-format off */
static const uint8_t tensor_types[] = {
	LT_F32, LT_F16, LT_Q4_0, LT_Q4_1,
	[6] = LT_Q5_0, LT_Q5_1, LT_Q8_0, LT_Q8_1,
	[10] = LT_Q2_K, LT_Q3_K, LT_Q4_K, LT_Q5_K, LT_Q6_K, LT_Q8_K,
	[16] = LT_IQ2_XXS, LT_IQ2_XS, LT_IQ3_XXS, LT_IQ1_S, LT_IQ4_NL, LT_IQ3_S, LT_IQ2_S, LT_IQ4_XS,
	[24] = LT_I8, LT_I16, LT_I32, LT_I64, LT_F64, LT_IQ1_M, LT_BF16,
	[34] = LT_TQ1_0, LT_TQ2_0,
	[39] = LT_MXFP4, LT_NVFP4, LT_Q1_0, LT_Q2_0,
};
/* clang-format on */

struct parser {
	struct lt_cursor cursor;
	struct lt_table *table;
	struct lt_storage *storage;
	bool foreign;
	uint64_t alignment;
	uint64_t reserved; /* the fewest bytes that the rest of the enclosing arrays take */
};

static struct lt_str read_string(struct parser *p)
{
	return lt_cursor_text(&p->cursor, p->table, lt_cursor_number(&p->cursor, 8));
}

static struct lt_str read_name(struct parser *p)
{
	struct lt_str name = read_string(p);

	if (!lt_utf8_valid(name))
		lt_cursor_fail(&p->cursor, -EBADMSG, "corrupt header: the name '%s' is not UTF-8",
			       LT_SHOW(name));
	return name;
}

/* LT_DTYPE_NONE for strings and arrays. */
static enum lt_dtype value_dtype(struct parser *p, uint64_t type)
{
	if (type < ARRAY_SIZE(value_types))
		return value_types[type];
	lt_cursor_fail(&p->cursor, -EBADMSG, "corrupt header: there is no type of value %" PRIu64,
		       type);
	return LT_DTYPE_NONE;
}

static void read_numbers(struct parser *p, void *out, enum lt_dtype dtype, uint64_t count)
{
	uint64_t size = lt_dtypes[dtype].block_bytes;

	lt_cursor_read(&p->cursor, out, count * size);
	if (p->foreign && size > 1)
		lt_swap_bytes(out, count * size, size);
}

static struct lt_meta read_value(struct parser *p, uint64_t type, unsigned int depth);

static struct lt_meta read_array(struct parser *p, unsigned int depth)
{
	struct lt_cursor *c = &p->cursor;
	uint64_t type = lt_cursor_number(c, 4), count = lt_cursor_number(c, 8);
	enum lt_dtype dtype = value_dtype(p, type);
	uint64_t size = dtype ? lt_dtypes[dtype].block_bytes : sizeof(struct lt_meta);
	uint64_t least = dtype ? size : type == VALUE_STRING ? STRING_MIN : ARRAY_MIN;
	void *items;

	if (depth == DEPTH_MAX)
		lt_cursor_fail(c, -E2BIG, "arrays are nested over the limit of %d deep", DEPTH_MAX);
	if (!lt_cursor_has(c, count, least) || !lt_cursor_has(c, count * least + p->reserved, 1) ||
	    !lt_cursor_admit(c, count, least) ||
	    !(items = lt_cursor_alloc(c, p->table, count * size)))
		return (struct lt_meta){ 0 };
	if (dtype)
		read_numbers(p, items, dtype, count);
	else
		p->reserved += count * least;
	for (uint64_t i = 0; !dtype && i < count && !c->ret; i++) {
		p->reserved -= least;
		((struct lt_meta *)items)[i] = read_value(p, type, depth + 1);
	}
	return (struct lt_meta){ LT_META_ARRAY, dtype, .array = { count, items } };
}

static struct lt_meta read_value(struct parser *p, uint64_t type, unsigned int depth)
{
	uint64_t number = 0;
	struct lt_meta value = { LT_META_ARRAY, value_dtype(p, type), .array = { 1, &number } };

	if (type == VALUE_ARRAY)
		return read_array(p, depth);
	if (!value.dtype)
		return lt_meta_text(read_string(p));
	read_numbers(p, &number, value.dtype, 1);
	lt_meta_item(&value, 0, &value);
	return value;
}

static void read_pair(struct parser *p)
{
	struct lt_cursor *c = &p->cursor;
	struct lt_str key = read_name(p);
	struct lt_meta value = read_value(p, lt_cursor_number(c, 4), 0);

	if (lt_str_is(key, "general.alignment")) {
		if (value.type != LT_META_INTEGER || value.integer < 1 ||
		    value.integer > UINT32_MAX)
			lt_cursor_fail(
				c, -EBADMSG,
				"corrupt header: general.alignment is not a 32-bit count of bytes");
		p->alignment = (uint64_t)value.integer;
	}
	if (!c->ret)
		c->ret = lt_table_add_meta(p->table, key, value, c->err);
}

/* A failure here makes only this tensor unreadable. */
static int describe(struct parser *p, struct lt_entry *e, uint64_t type, struct lt_error *err)
{
	enum lt_dtype dtype = type < ARRAY_SIZE(tensor_types) ? tensor_types[type] : LT_DTYPE_NONE;
	const struct lt_dtype_info *info = &lt_dtypes[dtype];
	uint64_t nbytes;

	if (!dtype)
		return lt_fail(err, -ENOTSUP, "ggml type %" PRIu64 " is unknown or retired", type);
	if ((e->rank ? e->shape[e->rank - 1] : 1) % info->block_elems)
		return lt_fail(err, -EBADMSG, "the rows of its shape %s are not whole blocks of %s",
			       LT_SHAPE(e->shape, e->rank), info->name);
	if (!lt_shape_nbytes(&nbytes, dtype, 0, e->shape, e->rank))
		return lt_fail(err, -EBADMSG, "its shape %s overflows",
			       LT_SHAPE(e->shape, e->rank));
	e->nbytes = nbytes;
	/* ggml reads the same bytes of these as words of several sizes, so no swap is right. */
	if (info->lattice && p->cursor.big_endian)
		return lt_fail(err, -ENOTSUP, "%s is not supported in a big-endian file",
			       info->name);
	if (p->foreign && lt_dtype_is_quantised(dtype) && !info->dequantises)
		return lt_fail(err, -ENOTSUP, "%s is not supported in a foreign byte order",
			       info->name);
	e->dtype = dtype;
	e->quirks = p->foreign && (info->word > 1 || info->scales) ? LT_SWAPPED : 0;
	e->storage = p->storage;
	return 0;
}

static void read_tensor(struct parser *p)
{
	struct lt_cursor *c = &p->cursor;
	struct lt_entry e = { .name = read_name(p) };
	uint64_t rank = lt_cursor_number(c, 4), type, bits = 0;
	struct lt_error why;
	int64_t *shape;

	if (rank > RANK_MAX)
		lt_cursor_fail(c, -E2BIG,
			       "tensor '%s': %" PRIu64 " dimensions are over the limit of %d",
			       LT_SHOW(e.name), rank, RANK_MAX);
	if (!(e.shape = shape = lt_cursor_alloc(c, p->table, rank * sizeof(*shape))))
		return;
	/* They are stored innermost first. */
	for (e.rank = (uint16_t)rank; rank--; bits |= (uint64_t)shape[rank])
		shape[rank] = (int64_t)lt_cursor_number(c, 8);
	type = lt_cursor_number(c, 4);
	e.offset = lt_cursor_number(c, 8);
	if ((bits | e.offset) > INT64_MAX || e.offset % p->alignment)
		lt_cursor_fail(c, -EBADMSG,
			       "corrupt header: tensor '%s' has an impossible size or offset",
			       LT_SHOW(e.name));
	if (!c->ret && describe(p, &e, type, &why))
		c->ret = lt_table_mark_unreadable(p->table, &e, c->reader.source->name, &why,
						  c->err);
	if (!c->ret)
		p->table->entries[p->table->count++] = e;
}

static void read_header(struct parser *p)
{
	struct lt_cursor *c = &p->cursor;
	uint64_t version, tensors, pairs;

	lt_cursor_skip(c, 4);
	version = lt_cursor_number(c, 4);
	/* Nothing else tells the byte order. */
	c->big_endian = !(version & 0xffff);
	p->foreign = c->big_endian != (__BYTE_ORDER == __BIG_ENDIAN);
	version = c->big_endian ? __builtin_bswap32((uint32_t)version) : version;
	if (version != 2 && version != 3)
		lt_cursor_fail(c, -ENOTSUP,
			       "GGUF version %" PRIu64 " is not supported; only 2 and 3 are",
			       version);
	tensors = lt_cursor_number(c, 8);
	pairs = lt_cursor_number(c, 8);

	for (lt_cursor_admit(c, pairs, PAIR_MIN); !c->ret && pairs; pairs--)
		read_pair(p);
	if (lt_cursor_admit(c, tensors, TENSOR_MIN))
		c->ret = lt_table_reserve(p->table, tensors, c->err);
	for (; !c->ret && tensors; tensors--)
		read_tensor(p);
}

/* Tensors may lie apart, or on the very same bytes. Any other overlap is a damaged header. */
static int place_tensors(struct parser *p, struct lt_source *source, struct lt_error *err)
{
	struct lt_table *table = p->table;
	uint64_t start = lt_round_up(p->cursor.at, p->alignment), end = 0;
	const struct lt_entry *last = NULL;

	lt_table_sort(table);
	for (struct lt_entry *e = table->entries; e < table->entries + table->count; e++) {
		if (!lt_add_fits(&e->offset, e->offset, start))
			return lt_fail(err, -EBADMSG,
				       "corrupt header: the offset of '%s' overflows",
				       LT_SHOW(e->name));
		if (last && e->nbytes && e->offset < end &&
		    (e->offset != last->offset || e->nbytes != last->nbytes))
			return lt_fail(err, -EBADMSG,
				       "corrupt header: tensors '%s' and '%s' overlap",
				       LT_SHOW(last->name), LT_SHOW(e->name));
		last = e->offset + e->nbytes >= end ? e : last;
		end = lt_max(end, e->offset + e->nbytes);
	}
	if (end > source->size)
		return lt_fail_truncated(source, end, err);
	/* Nothing says where a tensor of an unknown type ends. */
	if (last && !last->dtype)
		return 0;
	return lt_table_remark_tail(
		table, source, start + lt_round_up(end - lt_min(end, start), p->alignment), err);
}

static bool gguf_recognise(struct lt_str head)
{
	return lt_str_starts(head, "GGUF");
}

static int gguf_parse(struct lt_table *table, struct lt_source *source, struct lt_error *err)
{
	struct parser p = { .table = table,
			    .storage = lt_table_storage(table, source),
			    .alignment = DEFAULT_ALIGNMENT };
	int ret;

	if (!p.storage)
		return lt_fail_nomem(err);
	lt_cursor_open(&p.cursor, source, 0, source->size, "the GGUF header", HEADER_MAX, err);
	read_header(&p);
	if ((ret = lt_cursor_close(&p.cursor)) || (ret = place_tensors(&p, source, err)))
		return ret;
	return lt_table_seal(table, LT_DUPLICATES_REFUSE, err);
}

const struct lt_format lt_format_gguf = { "gguf", gguf_recognise, gguf_parse };
