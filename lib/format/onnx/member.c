// SPDX-License-Identifier: MIT
/* From what a TensorProto says to a member of the table, or to the reason why it cannot be read. */
#include <stdlib.h>

#include "format/onnx/onnx.h"

/* A member takes two bytes of a file, and some hundreds in memory. */
#define MEMBERS_MAX 1000000
#define MEMBER_COST 256

/* By TensorProto.DataType. */
static const struct type {
	enum lt_dtype dtype;
	enum lt_onnx_field field; /* that has the values if raw_data does not */
	uint8_t bits; /* of an integer that is stored narrower than @dtype, or 0 */
} types[] = {
	[1] = { LT_F32, LT_ONNX_FLOATS, 0 },	      [2] = { LT_U8, LT_ONNX_INT32S, 0 },
	[3] = { LT_I8, LT_ONNX_INT32S, 0 },	      [4] = { LT_U16, LT_ONNX_INT32S, 0 },
	[5] = { LT_I16, LT_ONNX_INT32S, 0 },	      [6] = { LT_I32, LT_ONNX_INT32S, 0 },
	[7] = { LT_I64, LT_ONNX_INT64S, 0 },	      [9] = { LT_BOOL, LT_ONNX_INT32S, 0 },
	[10] = { LT_F16, LT_ONNX_INT32S, 0 },	      [11] = { LT_F64, LT_ONNX_DOUBLES, 0 },
	[12] = { LT_U32, LT_ONNX_UINT64S, 0 },	      [13] = { LT_U64, LT_ONNX_UINT64S, 0 },
	[14] = { LT_C64, LT_ONNX_FLOATS, 0 },	      [15] = { LT_C128, LT_ONNX_DOUBLES, 0 },
	[16] = { LT_BF16, LT_ONNX_INT32S, 0 },	      [17] = { LT_F8_E4M3, LT_ONNX_INT32S, 0 },
	[18] = { LT_F8_E4M3FNUZ, LT_ONNX_INT32S, 0 }, [19] = { LT_F8_E5M2, LT_ONNX_INT32S, 0 },
	[20] = { LT_F8_E5M2FNUZ, LT_ONNX_INT32S, 0 }, [21] = { LT_U8, LT_ONNX_INT32S, 4 },
	[22] = { LT_I8, LT_ONNX_INT32S, 4 },	      [23] = { LT_F4, LT_ONNX_INT32S, 0 },
	[24] = { LT_F8_E8M0, LT_ONNX_INT32S, 0 },     [25] = { LT_U8, LT_ONNX_INT32S, 2 },
	[26] = { LT_I8, LT_ONNX_INT32S, 2 },	      [27] = { LT_F6_E2M3, LT_ONNX_INT32S, 0 },
	[28] = { LT_F6_E3M2, LT_ONNX_INT32S, 0 },
};

static int check_kind(const struct lt_onnx_tensor *t, struct lt_error *err)
{
	const char *remedy = "which is not supported; read it with the onnx package";

	if (t->sparse)
		return lt_fail(err, -ENOTSUP, "it is sparse, %s", remedy);
	if (t->segment)
		return lt_fail(err, -ENOTSUP, "it is stored in segments, which is not supported");
	if (t->type == LT_ONNX_STRING)
		return lt_fail(err, -ENOTSUP, "it holds strings, %s", remedy);
	if (t->type >= ARRAY_SIZE(types) || !types[t->type].dtype)
		return lt_fail(err, -ENOTSUP, "ONNX data type %" PRIu64 " is unknown", t->type);
	if (t->rank > LT_ONNX_RANK_MAX)
		return lt_fail(err, -E2BIG, "it has more dimensions than the limit of %d",
			       LT_ONNX_RANK_MAX);
	return 0;
}

static int describe(struct lt_table *table, struct lt_entry *e, const struct lt_onnx_tensor *t,
		    struct lt_error *err)
{
	int64_t *shape = lt_table_alloc(table, t->rank * sizeof(*shape));
	uint64_t elements;

	if (!shape)
		return lt_fail_nomem(err);
	e->shape = memcpy(shape, t->shape, t->rank * sizeof(*shape));
	e->rank = (uint16_t)t->rank;
	e->dtype = types[t->type].dtype;
	for (size_t i = 0; i < e->rank; i++)
		if (shape[i] < 0)
			return lt_fail(err, -EBADMSG, "its shape %s has a negative size",
				       LT_SHAPE(shape, e->rank));
	if (lt_shape_nbytes(&elements, LT_U8, 0, shape, e->rank) &&
	    elements % lt_dtypes[e->dtype].block_elems)
		return lt_fail(err, -ENOTSUP,
			       "%" PRIu64 " elements of %s are not a whole number of bytes",
			       elements, lt_dtype_name(e->dtype));
	if (!lt_shape_nbytes(&e->nbytes, e->dtype, 0, shape, e->rank))
		return lt_fail(err, -EBADMSG, "its shape %s overflows", LT_SHAPE(shape, e->rank));
	return 0;
}

static uint64_t count_units(const struct lt_entry *e, const struct lt_onnx_units *units)
{
	return lt_div_up(e->nbytes, lt_onnx_unit_yield(units, e->dtype));
}

static int fail_size(const struct lt_entry *e, const char *what, uint64_t needed, uint64_t found,
		     struct lt_error *err)
{
	return lt_fail(err, -EBADMSG,
		       "its shape %s needs %" PRIu64 " %s of data, and it has %" PRIu64,
		       LT_SHAPE(e->shape, e->rank), needed, what, found);
}

/* Packed varints can only be counted by reading them, so the rest of their check waits for that. */
static int check_run(const struct lt_entry *e, const struct lt_onnx_run *run, struct lt_error *err)
{
	const struct lt_onnx_units *units = &run->units;
	uint64_t count = count_units(e, units), length = units->end - units->start;

	if (run->scattered)
		return lt_fail(
			err, -ENOTSUP,
			"its values are split over several fields, which is not supported; save it again with the onnx package");
	if (units->tag)
		return run->fields == count ? 0 : fail_size(e, "values", count, run->fields, err);
	if (units->stored)
		return length == count * units->stored ?
			       0 :
			       fail_size(e, "bytes", count * units->stored, length, err);
	if (count > length || count < lt_div_up(length, LT_VARINT_MAX))
		return lt_fail(err, -EBADMSG,
			       "its shape %s needs %" PRIu64 " values, which cannot take %" PRIu64
			       " bytes",
			       LT_SHAPE(e->shape, e->rank), count, length);
	return 0;
}

static int place_inline(struct lt_onnx_parser *p, struct lt_entry *e,
			const struct lt_onnx_tensor *t, struct lt_error *err)
{
	const struct type *type = &types[t->type];
	struct lt_onnx_run run = t->data[t->data[LT_ONNX_RAW].fields ? LT_ONNX_RAW : type->field];
	int ret;

	if (!run.fields)
		run.units.stored = 1;
	run.units.bits = type->bits;
	if (!run.units.stored && (e->dtype == LT_F6_E2M3 || e->dtype == LT_F6_E3M2))
		return lt_fail(err, -ENOTSUP, "%s is supported as raw data, and not in int32_data",
			       lt_dtype_name(e->dtype));
	ret = check_run(e, &run, err);
	return ret ? ret : lt_onnx_attach(p->table, e, p->storage, &run.units, err);
}

/* Text that is absent or empty is 0. */
static int parse_size(uint64_t *out, struct lt_str text, const char *what, struct lt_error *err)
{
	*out = 0;
	for (const char *c = text.data; text.len && c < text.data + text.len; c++)
		if (*c < '0' || *c > '9' || !lt_mul_fits(out, *out, 10) ||
		    !lt_add_fits(out, *out, (uint64_t)(*c - '0')))
			return lt_fail(err, -EBADMSG,
				       "the %s of its external data, '%s', is not a count of bytes",
				       what, LT_SHOW(text));
	return 0;
}

static int place_external(struct lt_table *table, struct lt_onnx_member *m,
			  const struct lt_onnx_tensor *t, struct lt_error *err)
{
	struct lt_onnx_units units = { .stored = 1, .bits = types[t->type].bits };
	uint64_t needed = count_units(&m->entry, &units), length;
	int ret;

	if (!t->location.len)
		return lt_fail(err, -EBADMSG, "its external data has no location");
	ret = parse_size(&units.start, t->offset, "offset", err);
	if (ret)
		return ret;
	ret = parse_size(&length, t->length, "length", err);
	if (ret)
		return ret;
	if (length && length != needed)
		return fail_size(&m->entry, "bytes", needed, length, err);
	units.end = units.start + needed;
	m->external = lt_table_alloc(table, sizeof(*m->external));
	if (!m->external)
		return lt_fail_nomem(err);
	*m->external = (struct lt_onnx_external){ .location = t->location, .units = units };
	return 0;
}

static int fill_member(struct lt_onnx_parser *p, struct lt_onnx_member *m,
		       const struct lt_onnx_tensor *t, struct lt_error *err)
{
	int ret = check_kind(t, err);

	if (ret)
		return ret;
	ret = describe(p->table, &m->entry, t, err);
	if (ret)
		return ret;
	return t->external ? place_external(p->table, m, t, err) :
			     place_inline(p, &m->entry, t, err);
}

static const struct lt_fault *keep_fault(struct lt_onnx_parser *p, const struct lt_error *why)
{
	size_t size = strlen(why->message) + 1;
	struct lt_fault *fault = lt_cursor_alloc(&p->wire.cursor, p->table, sizeof(*fault) + size);

	if (fault) {
		fault->code = why->code;
		memcpy(fault->message, why->message, size);
	}
	return fault;
}

void lt_onnx_add_member(struct lt_onnx_parser *p, const struct lt_onnx_tensor *t, bool nested)
{
	struct lt_onnx_member m = { .entry.name = t->name.data ? t->name : lt_cstr(""),
				    .nested = nested };
	struct lt_cursor *c = &p->wire.cursor;
	struct lt_onnx_member *members;
	struct lt_error why;
	int ret;

	if (p->count == MEMBERS_MAX)
		lt_cursor_fail(c, -E2BIG, "the ONNX model has more tensors than the limit of %d",
			       MEMBERS_MAX);
	if (!lt_wire_charge(&p->wire, MEMBER_COST))
		return;
	ret = fill_member(p, &m, t, &why);
	members = ret == -ENOMEM ? NULL : lt_grow(p->members, p->count, sizeof(m));
	if (!members) {
		c->ret = lt_fail_nomem(c->err);
		return;
	}
	if (ret)
		m.fault = keep_fault(p, &why);
	p->members = members;
	members[p->count++] = m;
}
