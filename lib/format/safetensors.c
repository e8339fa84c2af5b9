// SPDX-License-Identifier: MIT
/* The safetensors format: a length, that much JSON, and the tensors back to back. */
#include <stdlib.h>

#include "base/error.h"
#include "format/format.h"
#include "format/json.h"
#include "io/header.h"

#define SHORTEST_ENTRY (sizeof("\"\":[\"\",[],[0,0]]") - 1)

enum { DTYPE = 1, SHAPE = 2, OFFSETS = 4, ALL_FIELDS = 7 };

struct parser {
	struct lt_json json;
	struct lt_table *table;
	struct lt_storage *storage;
	uint64_t data_start;

	/* The entry being read. Neighbours mostly share a dtype, so the last lookup is kept. */
	struct lt_str dtype_name, known_name;
	enum lt_dtype known;
	int64_t begin, end;
	uint32_t rank;
	int64_t shape[LT_RANK_MAX];
};

static int parse_shape(struct parser *p)
{
	struct lt_json *j = &p->json;
	int ret;

	if (!lt_json_take(j, '['))
		return lt_json_expected(j, "a shape");
	for (p->rank = 0; (ret = lt_json_more(j, ']', p->rank)) > 0; p->rank++) {
		if (p->rank == LT_RANK_MAX)
			return lt_fail(j->err, -E2BIG, "the shape has more than %d dimensions",
				       LT_RANK_MAX);
		ret = lt_json_size(j, &p->shape[p->rank]);
		if (ret)
			break;
	}
	return ret;
}

static int parse_offsets(struct parser *p)
{
	struct lt_json *j = &p->json;

	if (lt_json_take(j, '[') && !lt_json_size(j, &p->begin) && lt_json_take(j, ',') &&
	    !lt_json_size(j, &p->end) && lt_json_take(j, ']'))
		return 0;
	return lt_json_expected(j, "two data offsets, each a whole number below 2^63");
}

static int parse_field(struct parser *p, int field)
{
	if (field == DTYPE)
		return lt_json_string(&p->json, &p->dtype_name);
	if (field == SHAPE)
		return parse_shape(p);
	return field == OFFSETS ? parse_offsets(p) : lt_json_skip_value(&p->json);
}

/* Returns the field, 0 for one that is not known, or an error. */
static int parse_field_name(struct lt_json *j)
{
	struct lt_str key;
	int ret;

	if (lt_json_take_exactly(j, "\"dtype\":"))
		return DTYPE;
	if (lt_json_take_exactly(j, "\"shape\":"))
		return SHAPE;
	if (lt_json_take_exactly(j, "\"data_offsets\":"))
		return OFFSETS;
	ret = lt_json_key(j, &key);
	if (ret)
		return ret;
	if (lt_str_is(key, "dtype"))
		return DTYPE;
	if (lt_str_is(key, "shape"))
		return SHAPE;
	return lt_str_is(key, "data_offsets") ? OFFSETS : 0;
}

/* An object, or an array of the three values in order, as the reference reader also allows. */
static int parse_fields(struct parser *p)
{
	struct lt_json *j = &p->json;
	bool object = lt_json_take(j, '{');
	int ret, seen = 0;

	if (!object && !lt_json_take(j, '['))
		return lt_json_expected(j, "a tensor's description");
	for (size_t n = 0; (ret = lt_json_more(j, object ? '}' : ']', n)) > 0; n++) {
		int field = object ? parse_field_name(j) : 1 << lt_min(n, 2);

		if (field < 0)
			return field;
		if (seen & field)
			return lt_json_expected(j, "each field only once");
		seen |= field;
		ret = parse_field(p, field);
		if (ret)
			return ret;
	}
	return ret || seen == ALL_FIELDS ? ret :
					   lt_json_expected(j, "dtype, shape and data_offsets");
}

static enum lt_dtype find_dtype(struct parser *p)
{
	if (!lt_str_equal(p->dtype_name, p->known_name)) {
		p->known_name = p->dtype_name;
		p->known = lt_dtype_parse(p->dtype_name.data);
		if (!p->known || p->known >= LT_BYTES ||
		    !lt_str_is(p->dtype_name, lt_dtype_name(p->known)))
			p->known = LT_DTYPE_NONE;
	}
	return p->known;
}

static __attribute__((cold)) int mark_unsupported(struct parser *p, struct lt_entry *entry)
{
	struct lt_error why;

	lt_error_set(&why, -ENOTSUP, "dtype '%s' is not supported", LT_SHOW(p->dtype_name));
	return lt_table_mark_unreadable(p->table, entry, p->storage->source->name, &why,
					p->json.err);
}

static int parse_tensor(struct parser *p, struct lt_str name)
{
	struct lt_error *err = p->json.err;
	struct lt_entry *entry;
	uint64_t needed;
	int64_t *shape;
	int ret = parse_fields(p);

	if (ret || (ret = lt_members_check(p->table->count + 1, err)))
		return ret;
	if (p->end < p->begin)
		return lt_fail(err, -EBADMSG, "corrupt header: its data ends before it begins");
	entry = &p->table->entries[p->table->count++];
	*entry = (struct lt_entry){
		.name = name,
		.storage = p->storage,
		.offset = p->data_start + (uint64_t)p->begin,
		.nbytes = (uint64_t)(p->end - p->begin),
		.rank = (uint16_t)p->rank,
		.dtype = find_dtype(p),
		.quirks = __BYTE_ORDER == __BIG_ENDIAN && lt_dtypes[find_dtype(p)].word > 1 ?
				  LT_SWAPPED :
				  0,
	};
	if (!entry->dtype)
		return mark_unsupported(p, entry);

	if (!lt_shape_nbytes(&needed, entry->dtype, 0, p->shape, p->rank))
		return lt_fail(
			err, -EBADMSG,
			"corrupt header: its shape overflows, or is not a whole number of bytes");
	if (needed != entry->nbytes)
		return lt_fail(err, -EBADMSG,
			       "size mismatch: its shape and dtype need %" PRIu64
			       " bytes, and its offsets hold %" PRIu64,
			       needed, entry->nbytes);
	shape = lt_table_alloc(p->table, p->rank * sizeof(*shape));
	if (!shape)
		return lt_fail_nomem(err);
	for (uint32_t i = 0; i < p->rank; i++)
		shape[i] = p->shape[i];
	entry->shape = shape;
	return 0;
}

static int parse_metadata(struct parser *p)
{
	struct lt_json *j = &p->json;

	p->table->has_meta_object = lt_json_take(j, '{');
	if (p->table->has_meta_object)
		return lt_json_metadata(j, p->table);
	return lt_json_take_exactly(j, "null") ? 0 : lt_json_expected(j, "an object of metadata");
}

static int parse_header(struct parser *p, const char *end)
{
	struct lt_json *j = &p->json;
	bool has_metadata = false, nuls = false;
	struct lt_str name;
	int ret;

	if (!lt_json_take(j, '{'))
		return lt_json_expected(j, "'{'");
	for (size_t n = 0; (ret = lt_json_more(j, '}', n)) > 0; n++) {
		ret = lt_json_key(j, &name);
		if (ret)
			return ret;
		if (!lt_str_is(name, "__metadata__")) {
			ret = parse_tensor(p, name);
			if (ret)
				return lt_fail_in(j->err, ret, "tensor '%s'", LT_SHOW(name));
			continue;
		}
		ret = has_metadata ? lt_json_expected(j, "only one __metadata__") :
				     parse_metadata(p);
		if (ret)
			return lt_fail_in(j->err, ret, "__metadata__");
		has_metadata = true;
	}
	if (ret)
		return ret;
	/* Most writers pad with spaces, and some with NULs. */
	for (; !lt_json_peek(j) && j->at < end; j->at++)
		nuls = true;
	if (j->at != end)
		return lt_json_expected(j, "only padding");
	return nuls ? lt_table_remark(p->table, p->storage->source, j->err,
				      "its header is padded with NULs, not spaces") :
		      0;
}

/* How many entries, from the first, lie back to back from *@end, which is moved past them. */
static size_t count_adjacent(const struct lt_table *table, uint64_t *end)
{
	size_t i;

	for (i = 0; i < table->count && table->entries[i].offset == *end; i++)
		*end += table->entries[i].nbytes;
	return i;
}

/* The tensors must tile the data. That is the format's only guard against a damaged offset. */
static int check_tiling(struct lt_table *table, struct lt_source *source, uint64_t start,
			struct lt_error *err)
{
	const struct lt_entry *entries = table->entries;
	uint64_t end = start;
	size_t i = count_adjacent(table, &end);

	if (i < table->count) {
		lt_table_sort(table);
		end = start;
		i = count_adjacent(table, &end);
	}
	if (i < table->count && entries[i].offset < end)
		return lt_fail(err, -EBADMSG, "corrupt header: tensors '%s' and '%s' overlap",
			       LT_SHOW(entries[i - 1].name), LT_SHOW(entries[i].name));
	if (i < table->count)
		return lt_fail(err, -EBADMSG,
			       "corrupt header: a gap of %" PRIu64 " bytes before tensor '%s'",
			       entries[i].offset - end, LT_SHOW(entries[i].name));
	if (end > source->size)
		return lt_fail_truncated(source, end, err);
	return lt_table_remark_tail(table, source, end, err);
}

static bool safetensors_recognise(struct lt_str head)
{
	/* There is no magic, but text has no NULs, and no header's length needs the upper half. */
	return head.len > 8 && lt_le32(head.data) && !lt_le32(head.data + 4) && head.data[8] &&
	       strchr("{ \t\r\n", head.data[8]);
}

static int safetensors_parse(struct lt_table *table, struct lt_source *source, struct lt_error *err)
{
	struct parser p = { .table = table, .json.err = err };
	uint64_t len;
	char *text;
	int ret = lt_source_read(source, &len, sizeof(len), 0, err);

	if (ret)
		return ret;
	len = le64toh(len);
	if (len > source->size - sizeof(len))
		return lt_fail(err, -EBADMSG,
			       "truncated: the header alone is %" PRIu64
			       " bytes, and the file has %" PRIu64,
			       len, source->size);
	ret = lt_header_admit(source, sizeof(len), len, LT_HEADER_MAX, "the header", err);
	if (ret)
		return ret;

	/* Names stay where they are in the text, so the table keeps it. */
	text = lt_table_alloc(table, len + LT_JSON_PADDING);
	p.storage = lt_table_storage(table, source);
	if (!text || !p.storage)
		return lt_fail_nomem(err);
	memset(text + len, 0, LT_JSON_PADDING);
	p.json.start = p.json.at = text;
	p.data_start = sizeof(len) + len;

	ret = lt_source_read(source, text, len, sizeof(len), err);
	if (!ret)
		ret = lt_table_reserve(table, lt_min(len / SHORTEST_ENTRY, LT_MEMBERS_MAX), err);
	if (!ret)
		ret = parse_header(&p, text + len);
	if (!ret)
		ret = check_tiling(table, source, p.data_start, err);
	return ret ? ret : lt_table_seal(table, LT_DUPLICATES_REFUSE, err);
}

const struct lt_format lt_format_safetensors = { "safetensors", safetensors_recognise,
						 safetensors_parse };
