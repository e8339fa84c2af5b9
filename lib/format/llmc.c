// SPDX-License-Identifier: MIT
/* llm.c's token shards: 256 words of header, and then the tokens. */
#include "base/error.h"
#include "format/format.h"
#include "format/write.h"

#define HEADER_BYTES 1024

static const struct kind {
	uint32_t magic, version;
	enum lt_dtype dtype;
} kinds[] = { { 20240520, 1, LT_U16 }, { 20240801, 7, LT_U32 } };

static const struct kind *kind_of(const char *header)
{
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (lt_le32(header) == kinds[i].magic)
			return &kinds[i];
	return NULL;
}

static bool llmc_recognise(struct lt_str head)
{
	return head.len >= 12 && kind_of(head.data);
}

static int llmc_parse(struct lt_table *table, struct lt_source *source, struct lt_error *err)
{
	const struct kind *kind;
	uint64_t count, size;
	char header[12];
	int ret = lt_source_read(source, header, sizeof(header), 0, err);

	if (ret)
		return ret;
	kind = kind_of(header);
	if (!kind || lt_le32(header + 4) != kind->version)
		return lt_fail(err, -ENOTSUP,
			       "version %" PRIu32 " of llm.c's token format is not supported",
			       lt_le32(header + 4));
	count = lt_le32(header + 8);
	size = HEADER_BYTES + lt_dtype_bytes(kind->dtype, count);
	if (size != source->size)
		return lt_fail(err, -EBADMSG,
			       "%s: its %" PRIu64 " tokens need %" PRIu64
			       " bytes in all, and there are %" PRIu64,
			       size > source->size ? "truncated" : "too long", count, size,
			       source->size);
	ret = lt_table_add_vector(table, "tokens", source, HEADER_BYTES, kind->dtype, count, err);
	return ret ? ret : lt_table_seal(table, LT_DUPLICATES_REFUSE, err);
}

const struct lt_format lt_format_llmc = { "llm.c", llmc_recognise, llmc_parse };

static const struct kind *kind_for(enum lt_dtype dtype)
{
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (dtype == kinds[i].dtype)
			return &kinds[i];
	return NULL;
}

int lt_llmc_check(const struct lt_tensor *t, struct lt_error *err)
{
	if (t->rank != 1 || !kind_for(t->dtype))
		return lt_fail(err, -ENOTSUP, "an llm.c shard's rows are single U16 or U32 tokens");
	return 0;
}

void lt_llmc_header(FILE *out, const struct lt_tensor *t, size_t size)
{
	const struct kind *kind = kind_for(t->dtype);
	char header[HEADER_BYTES] = { 0 };

	if (!kind)
		return;
	lt_put_le32(header, kind->magic);
	lt_put_le32(header + 4, kind->version);
	lt_put_le32(header + 8, (uint32_t)t->shape[0]);
	fwrite(header, 1, size ? 12 : sizeof(header), out);
}
