// SPDX-License-Identifier: MIT
/* Which columns of a schema are numbers, and where each comes among a record batch's buffers. */
#include "format/arrow/arrow.h"

#define DEPTH_MAX 64
/* Version 5 took the validity bitmap from unions. */
#define VERSION_4 3

enum { SCHEMA_ENDIANNESS, SCHEMA_FIELDS };
enum { FIELD_NAME, FIELD_TYPE_CODE = 2, FIELD_TYPE, FIELD_DICTIONARY, FIELD_CHILDREN };

enum type_code {
	TYPE_INT = 2,
	TYPE_FLOAT = 3,
	TYPE_BOOL = 6,
	TYPE_LIST = 12,
	TYPE_UNION = 14,
	TYPE_FIXED_LIST = 16,
	TYPE_LARGE_LIST = 21,
	TYPE_BINARY_VIEW = 23,
	TYPE_STRING_VIEW = 24,
};

/* By code, as in Arrow's Schema.fbs. */
static const struct {
	const char *what;
	uint8_t buffers;
} types[] = {
	[1] = { "nulls", 0 },
	[TYPE_INT] = { "integers of an unusual width", 2 },
	[TYPE_FLOAT] = { "floats of an unusual width", 2 },
	[4] = { "binary", 3 },
	[5] = { "strings", 3 },
	[TYPE_BOOL] = { "bools", 2 },
	[7] = { "decimals", 2 },
	[8] = { "dates", 2 },
	[9] = { "times", 2 },
	[10] = { "timestamps", 2 },
	[11] = { "intervals", 2 },
	[TYPE_LIST] = { "nested lists", 2 },
	[13] = { "structs", 1 },
	[TYPE_UNION] = { "unions", 1 },
	[15] = { "binary", 2 },
	[TYPE_FIXED_LIST] = { "nested lists", 1 },
	[17] = { "maps", 2 },
	[18] = { "durations", 2 },
	[19] = { "binary", 3 },
	[20] = { "strings", 3 },
	[TYPE_LARGE_LIST] = { "nested lists", 2 },
	[22] = { "run-end encoded", 0 },
	[TYPE_BINARY_VIEW] = { "binary", 2 },
	[TYPE_STRING_VIEW] = { "strings", 2 },
	[25] = { "list views", 3 },
	[26] = { "list views", 3 },
};

static int corrupt(struct lt_error *err)
{
	return lt_fail(err, -EBADMSG, "corrupt: its schema is not valid");
}

/* Adds what a record batch has for a field and its children to the file's counts. */
static int count_field(struct lt_arrow_file *file, struct lt_flat_table field, uint64_t version,
		       unsigned int depth, struct lt_error *err)
{
	struct lt_flat_vector children = lt_flat_vector(field, FIELD_CHILDREN, 4);
	uint64_t code = lt_flat_number(field, FIELD_TYPE_CODE, 1);
	int ret = 0;

	/* Fields that share their children could be more than the schema has bytes. */
	if (!code || ++file->nodes > file->schema.size / 8)
		return corrupt(err);
	if (depth == DEPTH_MAX)
		return lt_fail(err, -E2BIG, "its columns nest deeper than the limit of %d",
			       DEPTH_MAX);
	if (lt_flat_has(field, FIELD_DICTIONARY)) {
		file->buffers += 2;
		return 0;
	}
	if (code >= ARRAY_SIZE(types))
		return lt_fail(err, -ENOTSUP, "a column has the unknown Arrow type %" PRIu64, code);
	file->buffers += types[code].buffers;
	file->views += code == TYPE_BINARY_VIEW || code == TYPE_STRING_VIEW;
	if (code == TYPE_UNION) {
		bool dense = lt_flat_number(lt_flat_table(field, FIELD_TYPE), 0, 2);

		file->buffers += dense + (version == VERSION_4);
	}
	for (uint64_t i = 0; !ret && i < children.count; i++)
		ret = count_field(file, lt_flat_element(children, i), version, depth + 1, err);
	return ret;
}

static enum lt_dtype dtype_of(uint64_t code, struct lt_flat_table type)
{
	static const enum lt_dtype floats[] = { LT_F16, LT_F32, LT_F64 };
	static const enum lt_dtype integers[][2] = {
		{ LT_U8, LT_I8 }, { LT_U16, LT_I16 }, { LT_U32, LT_I32 }, { LT_U64, LT_I64 }
	};

	if (code == TYPE_FLOAT && lt_flat_number(type, 0, 2) < ARRAY_SIZE(floats))
		return floats[lt_flat_number(type, 0, 2)];
	for (size_t i = 0; code == TYPE_INT && i < ARRAY_SIZE(integers); i++)
		if (lt_flat_number(type, 0, 4) == 8U << i)
			return integers[i][!!lt_flat_number(type, 1, 1)];
	return code == TYPE_BOOL ? LT_BOOL : LT_DTYPE_NONE;
}

/* A column that is read is at most one list, of any fixed-size lists, of numbers. */
static int describe(struct lt_arrow_column *c, struct lt_flat_table field, struct lt_error *err)
{
	c->item_elements = 1;
	for (bool outermost = true;; outermost = false) {
		struct lt_flat_vector children = lt_flat_vector(field, FIELD_CHILDREN, 4);
		struct lt_flat_table type = lt_flat_table(field, FIELD_TYPE);
		uint64_t code = lt_flat_number(field, FIELD_TYPE_CODE, 1);

		if (lt_flat_has(field, FIELD_DICTIONARY)) {
			c->skipped = "dictionary-encoded";
			return 0;
		}
		if (outermost && (code == TYPE_LIST || code == TYPE_LARGE_LIST)) {
			c->offset_bytes = code == TYPE_LIST ? 4 : 8;
		} else if (code == TYPE_FIXED_LIST && c->rank < LT_ARROW_DIMS_MAX) {
			uint64_t size = lt_flat_number(type, 0, 4);

			if (size > INT32_MAX ||
			    !lt_mul_fits(&c->item_elements, c->item_elements, size))
				return corrupt(err);
			c->dims[c->rank++] = (int64_t)size;
		} else {
			c->dtype = dtype_of(code, type);
			c->skipped = c->dtype ? NULL : types[code].what;
			return code ? 0 : corrupt(err);
		}
		if (children.count != 1)
			return corrupt(err);
		field = lt_flat_element(children, 0);
	}
}

int lt_arrow_parse_schema(struct lt_arrow_file *file, struct lt_flat_table schema, uint64_t version,
			  struct lt_error *err)
{
	struct lt_flat_vector fields = lt_flat_vector(schema, SCHEMA_FIELDS, 4);
	uint64_t name_bytes = 0;
	int ret = lt_members_check(2 * fields.count, err);

	if (ret)
		return ret;
	if (lt_flat_number(schema, SCHEMA_ENDIANNESS, 2))
		return lt_fail(err, -ENOTSUP, "big-endian Arrow data is not supported");
	file->columns = calloc(fields.count + 1, sizeof(*file->columns));
	if (!file->columns)
		return lt_fail_nomem(err);
	for (; !ret && file->count < fields.count; file->count++) {
		struct lt_flat_table field = lt_flat_element(fields, file->count);
		struct lt_arrow_column *c = &file->columns[file->count];

		c->name = lt_flat_string(field, FIELD_NAME);
		c->nodes = file->nodes;
		c->buffers = file->buffers;
		c->views = file->views;
		name_bytes += c->name.len;
		ret = name_bytes > file->schema.size ? corrupt(err) :
						       count_field(file, field, version, 0, err);
		if (!ret)
			ret = describe(c, field, err);
	}
	return file->schema.corrupt ? corrupt(err) : ret;
}
