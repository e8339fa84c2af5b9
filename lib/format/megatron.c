// SPDX-License-Identifier: MIT
/*
 * The .idx of a Megatron dataset, which describes the bare tokens in the .bin beside it. Their
 * entry is left with no storage, for catalog/assemble/megatron.c to supply.
 */
#include <stdlib.h>

#include "base/error.h"
#include "format/format.h"
#include "io/derived.h"

#define MAGIC "MMIDIDX\0\0"
#define HEADER_BYTES 34
/* The most offsets that are made from one pair of reads. */
#define STEP 4096

static const enum lt_dtype dtypes[] = { LT_DTYPE_NONE, LT_U8,  LT_I8,  LT_I16, LT_I32,
					LT_I64,	       LT_F64, LT_F32, LT_U16 };

/*
 * The index has a length in tokens and a position in bytes for each sequence. This source turns
 * them into what other files hold: an offset in tokens for each, and one for the end.
 */
struct offsets {
	struct lt_source source;
	uint64_t sequences, token_bytes;
};

/* Each offset is the end of the sequence before it. These are the sequences behind a range. */
static uint64_t sequences_for(uint64_t *first, const struct offsets *o, uint64_t offset,
			      uint64_t length)
{
	*first = lt_max(offset / 8, 1) - 1;
	return lt_min(lt_div_up(offset + length, 8), o->sequences) - *first;
}

static size_t offsets_needs(struct lt_source *source, uint64_t offset, uint64_t *length,
			    struct lt_range ranges[LT_NEEDS_MAX])
{
	const struct offsets *o = container_of(source, struct offsets, source);
	uint64_t first, n, positions = HEADER_BYTES + 4 * o->sequences;

	*length = lt_min(*length, 8 * (uint64_t)STEP - offset % 8);
	n = sequences_for(&first, o, offset, *length);
	ranges[0] = (struct lt_range){ source->parent, HEADER_BYTES + 4 * first, 4 * n };
	ranges[1] = (struct lt_range){ source->parent, positions + 8 * first, 8 * n };
	return 2;
}

static int offsets_make(struct lt_source *source, char *out, uint64_t offset, uint64_t length,
			const char *const *in, struct lt_error *err)
{
	const struct offsets *o = container_of(source, struct offsets, source);
	uint64_t first, n = sequences_for(&first, o, offset, length), end = 0;
	int64_t values[STEP + 2]; /* the start of the first of those sequences, then each end */

	values[0] = 0;
	for (uint64_t i = 0, s = first; i < n; i++, s++) {
		uint64_t tokens = lt_le32(in[0] + 4 * i), at = lt_le64(in[1] + 8 * i);

		if ((s >= offset / 8 && at != end) || at % o->token_bytes || tokens > INT32_MAX ||
		    !lt_add_fits(&end, at, tokens * o->token_bytes))
			return lt_fail(err, -EBADMSG,
				       "corrupt index: sequence %" PRIu64
				       " has a bad length, or does not follow the one before it",
				       s);
		values[i + 1] = (int64_t)(end / o->token_bytes);
	}
	memcpy(out, (char *)values + (offset - 8 * first), length);
	return 0;
}

static int add_offsets(struct lt_table *table, struct lt_source *index, uint64_t sequences,
		       enum lt_dtype dtype, struct lt_error *err)
{
	static const struct lt_derived_ops kind = {
		{ .readv = lt_derived_readv, .needs = offsets_needs }, offsets_make
	};
	struct offsets *o = calloc(1, sizeof(*o));
	int ret = o ? lt_source_stack(&o->source, &kind.ops, index, 8 * (sequences + 1), err) :
		      lt_fail_nomem(err);
	int64_t total;

	if (ret) {
		free(o);
		return ret;
	}
	o->sequences = sequences;
	o->token_bytes = lt_dtypes[dtype].block_bytes;
	ret = lt_source_read(&o->source, &total, sizeof(total), 8 * sequences, err);
	if (!ret)
		ret = lt_table_add_vector(table, "tokens", NULL, 0, dtype, (uint64_t)total, err);
	if (!ret)
		ret = lt_table_add_vector(table, "offsets", &o->source, 0, LT_I64, sequences + 1,
					  err);
	lt_source_unref(&o->source);
	return ret;
}

static bool megatron_recognise(struct lt_str head)
{
	return head.len >= 9 && !memcmp(head.data, MAGIC, 9);
}

static int check_header(const char *header, uint64_t size, struct lt_error *err)
{
	uint64_t sequences = lt_le64(header + 18), documents = lt_le64(header + 26), needed;
	uint8_t code = (uint8_t)header[17];

	if (lt_le64(header + 9) != 1)
		return lt_fail(err, -ENOTSUP,
			       "version %" PRIu64 " of Megatron's index is not supported",
			       lt_le64(header + 9));
	if (!code || code >= ARRAY_SIZE(dtypes))
		return lt_fail(err, -ENOTSUP, "the index's dtype code %u is not supported", code);
	if (sequences > INT64_MAX / 32 || documents > INT64_MAX / 32)
		return lt_fail(
			err, -EBADMSG,
			"truncated or corrupt: the index's counts are too large for any file");
	needed = HEADER_BYTES + 12 * sequences + 8 * documents;
	/* Only its size tells that an index also has a mode for each sequence. */
	if (size != needed && size != needed + sequences)
		return lt_fail(err, -EBADMSG,
			       "truncated or corrupt: an index of %" PRIu64
			       " sequences and %" PRIu64 " document starts needs %" PRIu64
			       " bytes, and there are %" PRIu64,
			       sequences, documents, needed, size);
	return 0;
}

static int megatron_parse(struct lt_table *table, struct lt_source *index, struct lt_error *err)
{
	uint64_t sequences, documents, at;
	char header[HEADER_BYTES];
	int ret;

	if (index->size < HEADER_BYTES)
		return lt_fail(err, -EBADMSG, "truncated: the index ends within its header");
	ret = lt_source_read(index, header, sizeof(header), 0, err);
	if (!ret)
		ret = check_header(header, index->size, err);
	if (ret)
		return ret;
	if (index->serial)
		return lt_fail(
			err, -ENOTSUP,
			"a Megatron index is read at random, which a .zst file does not allow; unpack it");
	sequences = lt_le64(header + 18);
	documents = lt_le64(header + 26);
	at = HEADER_BYTES + 12 * sequences;

	ret = add_offsets(table, index, sequences, dtypes[(uint8_t)header[17]], err);
	if (!ret)
		ret = lt_table_add_vector(table, "lengths", index, HEADER_BYTES, LT_I32, sequences,
					  err);
	if (!ret)
		ret = lt_table_add_vector(table, "documents", index, at, LT_I64, documents, err);
	at += 8 * documents;
	if (!ret && at < index->size)
		ret = lt_table_add_vector(table, "modes", index, at, LT_I8, sequences, err);
	return ret ? ret : lt_table_seal(table, LT_DUPLICATES_REFUSE, err);
}

const struct lt_format lt_format_megatron = { "megatron", megatron_recognise, megatron_parse };
