// SPDX-License-Identifier: MIT
/* The npy format: a magic, a version, a Python dict literal, and the array's bytes. */
#include "format/numpy/npy.h"

#include <stdlib.h>

#include "base/error.h"
#include "format/format.h"
#include "io/header.h"

#define HEADER_MAX (16 * MiB)
#define NESTING_MAX 64

struct parser {
	const char *start, *at, *end; /* *end is NUL */
	struct lt_error *err;
};

struct header {
	struct lt_npy_type type;
	struct lt_str descr; /* in @text */
	char *text;
	bool latin1, fortran;
	uint32_t rank;
	int64_t shape[LT_NPY_RANK_MAX];
};

static int expected(struct parser *p, const char *what)
{
	return lt_fail(p->err, -EBADMSG, "corrupt npy header: expected %s at byte %td of it", what,
		       p->at - p->start);
}

static char peek(struct parser *p)
{
	p->at += strspn(p->at, " \t\r\n");
	return *p->at;
}

static bool consume(struct parser *p, const char *token)
{
	size_t len = strlen(token);

	peek(p);
	if (strncmp(p->at, token, len) != 0)
		return false;
	p->at += len;
	return true;
}

/* Gives the text between the quotes as written: escapes occur only in names, which are not used. */
static int parse_string(struct parser *p, struct lt_str *out)
{
	char quote;

	if (!consume(p, "u"))
		consume(p, "b");
	quote = peek(p);
	if (quote != '\'' && quote != '"')
		return expected(p, "a string");
	out->data = ++p->at;
	for (; p->at < p->end && *p->at != quote; p->at++)
		if (*p->at == '\\' && p->at + 1 < p->end)
			p->at++;
	if (p->at == p->end)
		return expected(p, "a closing quote");
	out->len = (size_t)(p->at++ - out->data);
	return 0;
}

static int parse_digits(struct parser *p, int64_t *out)
{
	uint64_t n = 0;

	if (peek(p) < '0' || *p->at > '9')
		return expected(p, "a size");
	for (; *p->at >= '0' && *p->at <= '9'; p->at++)
		if (!lt_mul_fits(&n, n, 10) || !lt_add_fits(&n, n, (uint64_t)(*p->at - '0')))
			return expected(p, "a size below 2^63");
	consume(p, "L"); /* Python 2 */
	*out = (int64_t)n;
	return 0;
}

/* numpy 2 writes a size that was given as one of its own integers as "np.int64(3)". */
static int parse_size(struct parser *p, int64_t *out)
{
	int ret;

	if (!consume(p, "np.int") && !consume(p, "np.uint") && !consume(p, "np.longlong") &&
	    !consume(p, "np.ulonglong"))
		return parse_digits(p, out);
	p->at += strspn(p->at, "0123456789");
	ret = consume(p, "(") ? parse_digits(p, out) : expected(p, "'('");
	return ret || consume(p, ")") ? ret : expected(p, "')'");
}

static int parse_shape(struct parser *p, int64_t shape[LT_NPY_RANK_MAX], uint32_t *rank)
{
	int ret;

	if (!consume(p, "("))
		return expected(p, "a tuple of sizes");
	for (*rank = 0; !consume(p, ")");) {
		if (*rank == LT_NPY_RANK_MAX)
			return lt_fail(p->err, -E2BIG,
				       "the shape has more than numpy's limit of %d dimensions",
				       LT_NPY_RANK_MAX);
		ret = parse_size(p, &shape[(*rank)++]);
		if (ret)
			return ret;
		if (!consume(p, ",") && (*rank == 1 || peek(p) != ')'))
			return expected(p, "a comma");
	}
	return 0;
}

static bool consume_tuple_end(struct parser *p)
{
	consume(p, ",");
	return consume(p, ")");
}

/* A name, or (title, name). */
static int skip_field_name(struct parser *p)
{
	struct lt_str name;
	int ret = 0;

	if (!consume(p, "("))
		return parse_string(p, &name);
	/* A title can be any object. Numbers and constants occur. */
	if (strchr("'\"ub", peek(p)))
		ret = parse_string(p, &name);
	else
		p->at += strcspn(p->at, ",");
	if (!ret)
		ret = consume(p, ",") ? parse_string(p, &name) : expected(p, "a comma");
	return ret || consume_tuple_end(p) ? ret : expected(p, "')'");
}

static int parse_descr(struct parser *p, struct lt_npy_type *type, int depth);

/* The rest of a tuple: "descr)" or "descr, shape)". Adds the size of it all to @total. */
static int parse_repeated(struct parser *p, uint64_t *total, int depth)
{
	int64_t shape[LT_NPY_RANK_MAX];
	struct lt_npy_type type;
	uint32_t rank = 0;
	uint64_t size;
	int ret = parse_descr(p, &type, depth + 1);

	if (ret)
		return ret;
	if (consume(p, ",") && peek(p) != ')') {
		rank = 1;
		ret = peek(p) == '(' ? parse_shape(p, shape, &rank) : parse_size(p, shape);
		if (ret)
			return ret;
	}
	if (!consume_tuple_end(p))
		return expected(p, "')'");
	if (!lt_shape_nbytes(&size, LT_BYTES, type.size, shape, rank) ||
	    !lt_add_fits(total, *total, size))
		return expected(p, "a record of under 2^63 bytes");
	return 0;
}

/* A type string, a list of (name, descr[, shape]), or within those a (descr, shape). */
static int parse_descr(struct parser *p, struct lt_npy_type *type, int depth)
{
	struct lt_str text;
	int ret;

	if (depth == NESTING_MAX)
		return lt_fail(p->err, -E2BIG, "records are nested more than %d deep", NESTING_MAX);
	*type = (struct lt_npy_type){ .dtype = LT_BYTES };
	if (depth && consume(p, "("))
		return parse_repeated(p, &type->size, depth);
	if (!consume(p, "[")) {
		ret = parse_string(p, &text);
		return ret ? ret : lt_npy_type_parse(type, text, p->err);
	}
	while (!consume(p, "]")) {
		ret = consume(p, "(") ? skip_field_name(p) : expected(p, "a field");
		if (!ret)
			ret = consume(p, ",") ? parse_repeated(p, &type->size, depth) :
						expected(p, "a comma");
		if (ret)
			return ret;
		if (!consume(p, ",") && peek(p) != ']')
			return expected(p, "a comma");
	}
	return 0;
}

static int parse_pair(struct parser *p, struct header *h, unsigned int *seen)
{
	struct lt_str key;
	int ret = parse_string(p, &key);

	if (ret)
		return ret;
	if (!consume(p, ":"))
		return expected(p, "a colon");
	if (lt_str_is(key, "descr")) {
		*seen |= 1;
		peek(p);
		h->descr.data = p->at;
		ret = parse_descr(p, &h->type, 0);
		h->descr.len = (size_t)(p->at - h->descr.data);
		return ret;
	}
	if (lt_str_is(key, "shape")) {
		*seen |= 2;
		return parse_shape(p, h->shape, &h->rank);
	}
	if (lt_str_is(key, "fortran_order")) {
		*seen |= 4;
		h->fortran = consume(p, "True");
		return h->fortran || consume(p, "False") ? 0 : expected(p, "True or False");
	}
	return lt_fail(p->err, -EBADMSG, "corrupt npy header: unknown key '%s'", LT_SHOW(key));
}

static int parse_dict(struct parser *p, struct header *h)
{
	unsigned int seen = 0;
	int ret;

	if (!consume(p, "{"))
		return expected(p, "'{'");
	while (!consume(p, "}")) {
		ret = parse_pair(p, h, &seen);
		if (ret)
			return ret;
		if (!consume(p, ",") && peek(p) != '}')
			return expected(p, "a comma");
	}
	if (seen != 7)
		return expected(p, "descr, fortran_order and shape before the '}'");
	/* Anything else means that the recorded length is off, and with it the data's offset. */
	peek(p);
	return p->at == p->end ? 0 : expected(p, "only padding");
}

/* Returns the offset of the data from @start, or an error. Either way, h->text is to be freed. */
static int read_header(struct header *h, struct lt_reader *reader, uint64_t start, uint64_t size,
		       struct lt_error *err)
{
	unsigned char lead[12] = { 0 };
	int ret = lt_reader_read(reader, lead, lt_min(size, 10), start, err);
	uint64_t lead_len = lead[6] == 1 ? 10 : 12, len;
	char *text;

	if (ret)
		return ret;
	if (memcmp(lead, LT_NPY_MAGIC, 6) != 0)
		return lt_fail(err, -ENOEXEC, "corrupt: it does not start as npy files do");
	if (size < lead_len)
		return lt_fail(err, -EBADMSG, "truncated inside the npy header");
	if (lead[6] < 1 || lead[6] > 3 || lead[7])
		return lt_fail(err, -ENOTSUP, "npy version %u.%u is not supported", lead[6],
			       lead[7]);
	ret = lt_reader_read(reader, lead + 10, lead_len - 10, start + 10, err);
	if (ret)
		return ret;

	len = lt_le32(lead + 8);
	if (len > size - lead_len)
		return lt_fail(err, -EBADMSG,
			       "truncated: the npy header needs %" PRIu64
			       " bytes, and there are %" PRIu64,
			       lead_len + len, size);
	ret = lt_header_admit(reader->source, start + lead_len, len, HEADER_MAX, "the npy header",
			      err);
	if (ret)
		return ret;
	h->latin1 = lead[6] < 3;
	h->text = text = malloc(len + 1);
	if (!text)
		return lt_fail_nomem(err);
	text[len] = '\0';
	ret = lt_reader_read(reader, text, len, start + lead_len, err);
	if (!ret)
		ret = parse_dict(&(struct parser){ text, text, text + len, err }, h);
	return ret ? ret : (int)(lead_len + len);
}

/* As UTF-8, which takes up to twice the room, with a NUL after it. */
static void copy_descr(char *out, const struct header *h)
{
	for (const char *c = h->descr.data; c < h->descr.data + h->descr.len; c++) {
		if (h->latin1)
			out += lt_utf8_encode(out, (uint8_t)*c);
		else
			*out++ = *c;
	}
	*out = '\0';
}

/* The header ends @data bytes from @start. */
static int describe(struct lt_entry *entry, struct lt_table *table, const struct header *h,
		    uint64_t start, uint64_t data, uint64_t size, struct lt_error *err)
{
	bool opaque = h->type.dtype == LT_BYTES;
	size_t count;
	int64_t *dims;

	if (!h->type.dtype)
		return lt_fail(
			err, -ENOTSUP,
			"long double elements are not supported, as their layout varies by platform; save float64");
	if (h->type.size > UINT32_MAX)
		return lt_fail(err, -E2BIG,
			       "elements of %" PRIu64 " bytes are over the limit of 4 GiB",
			       h->type.size);
	if (!lt_shape_nbytes(&entry->nbytes, h->type.dtype, h->type.size, h->shape, h->rank))
		return lt_fail(err, -EBADMSG, "corrupt npy header: the shape overflows");
	if (entry->nbytes > size - data)
		return lt_fail(err, -EBADMSG,
			       "truncated: the array needs %" PRIu64
			       " bytes in all, and there are %" PRIu64,
			       entry->nbytes + data, size);

	entry->strided = h->fortran && entry->nbytes;
	count = entry->strided ? 2 * h->rank : h->rank;
	dims = lt_table_alloc(table, count * sizeof(*dims) + (opaque ? 2 * h->descr.len + 1 : 0));
	if (!dims)
		return lt_fail_nomem(err);
	if (opaque)
		copy_descr((char *)(dims + count), h);
	memcpy(dims, h->shape, h->rank * sizeof(*dims));
	for (uint32_t i = 0; entry->strided && i < h->rank; i++)
		dims[h->rank + i] = i ? dims[h->rank + i - 1] * dims[i - 1] : 1;

	entry->shape = dims;
	entry->rank = (uint16_t)h->rank;
	entry->dtype = h->type.dtype;
	entry->itemsize = opaque ? (uint32_t)h->type.size : 0;
	entry->has_descr = opaque && !memchr(h->descr.data, 0, h->descr.len);
	entry->quirks = h->type.swapped ? LT_SWAPPED : 0;
	entry->offset = start + data;
	return 0;
}

int lt_npy_describe(struct lt_entry *entry, struct lt_table *table, struct lt_reader *reader,
		    uint64_t start, uint64_t size, struct lt_error *err)
{
	struct header h = { 0 };
	int ret = read_header(&h, reader, start, size, err);

	if (ret > 0)
		ret = describe(entry, table, &h, start, (uint64_t)ret, size, err);
	free(h.text);
	return ret;
}

static bool npy_recognise(struct lt_str head)
{
	return lt_str_starts(head, LT_NPY_MAGIC);
}

static int npy_parse(struct lt_table *table, struct lt_source *source, struct lt_error *err)
{
	struct lt_entry entry = { .name = lt_cstr("data") };
	struct lt_reader reader = { .source = source };
	int ret = lt_npy_describe(&entry, table, &reader, 0, source->size, err);

	lt_reader_close(&reader);
	if (!ret)
		ret = lt_table_remark_tail(table, source, entry.offset + entry.nbytes, err);
	return ret ? ret : lt_format_single(table, &entry, source, err);
}

const struct lt_format lt_format_npy = { "npy", npy_recognise, npy_parse };
