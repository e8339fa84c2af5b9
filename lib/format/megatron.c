// SPDX-License-Identifier: MIT
/*
 * The .idx of a Megatron dataset, which describes the bare tokens in the .bin beside it. Their
 * entry is left with no storage, for catalog/assemble/megatron.c to supply. fairseq's index, from
 * which Megatron's comes, has the same magic and version but no list of documents.
 */
#include <stdlib.h>

#include "base/error.h"
#include "format/format.h"
#include "format/megatron.h"
#include "io/derived.h"

#define FAIRSEQ_HEADER_BYTES 26
/* The most offsets that are made from one pair of reads. */
#define STEP 4096

const enum lt_dtype lt_megatron_dtypes[11] = { LT_DTYPE_NONE, LT_U8,  LT_I8,  LT_I16,
					       LT_I32,	      LT_I64, LT_F64, LT_F32,
					       LT_U16,	      LT_U32, LT_U64 };

struct header {
	uint64_t size, sequences, documents;
	enum lt_dtype dtype;
};

/*
 * The index has a length in tokens and a position in bytes for each sequence. This source turns
 * them into what other files hold: an offset in tokens for each, and one for the end.
 */
struct offsets {
	struct lt_source source;
	uint64_t header_bytes, sequences, token_bytes;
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
	uint64_t first, n, positions = o->header_bytes + 4 * o->sequences;

	*length = lt_min(*length, 8 * (uint64_t)STEP - offset % 8);
	n = sequences_for(&first, o, offset, *length);
	ranges[0] = (struct lt_range){ source->parent, o->header_bytes + 4 * first, 4 * n };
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

static int add_offsets(struct lt_table *table, struct lt_source *index, const struct header *h,
		       struct lt_error *err)
{
	uint64_t sequences = h->sequences;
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
	o->header_bytes = h->size;
	o->sequences = sequences;
	o->token_bytes = lt_dtypes[h->dtype].block_bytes;
	ret = lt_source_read(&o->source, &total, sizeof(total), 8 * sequences, err);
	if (!ret)
		ret = lt_table_add_vector(table, "tokens", NULL, 0, h->dtype, (uint64_t)total, err);
	if (!ret)
		ret = lt_table_add_vector(table, "offsets", &o->source, 0, LT_I64, sequences + 1,
					  err);
	lt_source_unref(&o->source);
	return ret;
}

static bool megatron_recognise(struct lt_str head)
{
	return head.len >= 9 && !memcmp(head.data, LT_MEGATRON_MAGIC, 9);
}

/* Only its size tells the form of an index, and whether it has a mode for each sequence. */
static int check_size(struct header *h, uint64_t size, struct lt_error *err)
{
	uint64_t needed;

	if (h->sequences > INT64_MAX / 32)
		return lt_fail(
			err, -EBADMSG,
			"truncated or corrupt: the index's counts are too large for any file");
	needed = FAIRSEQ_HEADER_BYTES + 12 * h->sequences;
	if (size == needed) {
		h->size = FAIRSEQ_HEADER_BYTES;
		/* fairseq has no code for F32. */
		h->dtype = h->dtype == LT_F32 ? LT_F64 : h->dtype;
		return 0;
	}
	if (size < LT_MEGATRON_HEADER_BYTES)
		return lt_fail(err, -EBADMSG, "truncated: the index ends within its header");
	/* In fairseq's form, the place of that count has the first two lengths. */
	if (h->documents > UINT32_MAX && h->documents > size / 8)
		return lt_fail(err, -EBADMSG,
			       "truncated or corrupt: an index of %" PRIu64
			       " sequences needs %" PRIu64
			       " bytes in fairseq's form, and there are %" PRIu64,
			       h->sequences, needed, size);
	needed = LT_MEGATRON_HEADER_BYTES + 12 * h->sequences + 8 * h->documents;
	if (size != needed && size != needed + h->sequences)
		return lt_fail(err, -EBADMSG,
			       "truncated or corrupt: an index of %" PRIu64
			       " sequences and %" PRIu64 " document starts needs %" PRIu64
			       " bytes, and there are %" PRIu64,
			       h->sequences, h->documents, needed, size);
	return 0;
}

static int read_header(struct header *h, struct lt_source *index, struct lt_error *err)
{
	char bytes[LT_MEGATRON_HEADER_BYTES] = { 0 };
	uint8_t code;
	int ret;

	if (index->size < FAIRSEQ_HEADER_BYTES)
		return lt_fail(err, -EBADMSG, "truncated: the index ends within its header");
	ret = lt_source_read(index, bytes, lt_min(index->size, sizeof(bytes)), 0, err);
	if (ret)
		return ret;
	if (lt_le64(bytes + 9) != 1)
		return lt_fail(err, -ENOTSUP,
			       "version %" PRIu64 " of Megatron's index is not supported",
			       lt_le64(bytes + 9));
	code = (uint8_t)bytes[17];
	if (!code || code >= ARRAY_SIZE(lt_megatron_dtypes))
		return lt_fail(err, -ENOTSUP, "the index's dtype code %u is not supported", code);
	*h = (struct header){ LT_MEGATRON_HEADER_BYTES, lt_le64(bytes + 18), lt_le64(bytes + 26),
			      lt_megatron_dtypes[code] };
	return check_size(h, index->size, err);
}

/* Finds the first sequence that does not start at 0, and its position. That is 0 if all do. */
static int find_first_moved(uint64_t *sequence, uint64_t *position, const struct header *h,
			    struct lt_source *index, struct lt_error *err)
{
	*sequence = h->sequences;
	*position = 0;
	/* It is nearly always the second, so the search tries that first. */
	for (uint64_t low = 1, next = 1; low < *sequence; next = low + (*sequence - low) / 2) {
		char bytes[8];
		int ret =
			lt_source_read(index, bytes, 8, h->size + 4 * h->sequences + 8 * next, err);

		if (ret)
			return ret;
		if (lt_le64(bytes)) {
			*sequence = next;
			*position = lt_le64(bytes);
		} else {
			low = next + 1;
		}
	}
	return 0;
}

/*
 * The first sequence that has tokens shows their width, unless it is the last. Then the code's
 * usual meaning stands, and the size of the .bin confirms or refutes it.
 */
static int settle_dtype(struct header *h, struct lt_source *index, struct lt_error *err)
{
	uint64_t next, nbytes, tokens;
	char length[4];
	int ret = find_first_moved(&next, &nbytes, h, index, err);

	if (ret || !nbytes)
		return ret;
	ret = lt_source_read(index, length, 4, h->size + 4 * (next - 1), err);
	if (ret)
		return ret;
	tokens = lt_le32(length);
	if (lt_dtype_is_float(h->dtype))
		h->dtype = nbytes == 4 * tokens ? LT_F32 : LT_F64;
	if (nbytes == lt_dtype_bytes(h->dtype, tokens))
		return 0;
	return lt_fail(err, -EBADMSG,
		       "corrupt index: sequence %" PRIu64 " has %" PRIu64 " tokens in %" PRIu64
		       " bytes, which does not fit the dtype code",
		       next - 1, tokens, nbytes);
}

/* What Megatron's form has after the positions. */
static int add_documents(struct lt_table *table, struct lt_source *index, const struct header *h,
			 struct lt_error *err)
{
	uint64_t at = h->size + 12 * h->sequences, end = at + 8 * h->documents;
	int ret = lt_table_add_vector(table, "documents", index, at, LT_I64, h->documents, err);

	if (ret || end == index->size)
		return ret;
	return lt_table_add_vector(table, "modes", index, end, LT_I8, h->sequences, err);
}

static int megatron_parse(struct lt_table *table, struct lt_source *index, struct lt_error *err)
{
	struct header h;
	int ret = read_header(&h, index, err);

	if (ret)
		return ret;
	if (index->serial)
		return lt_fail(
			err, -ENOTSUP,
			"a Megatron index is read at random, which a .zst file does not allow; unpack it");
	ret = settle_dtype(&h, index, err);
	if (!ret)
		ret = add_offsets(table, index, &h, err);
	if (!ret)
		ret = lt_table_add_vector(table, "lengths", index, h.size, LT_I32, h.sequences,
					  err);
	if (!ret && h.size == LT_MEGATRON_HEADER_BYTES)
		ret = add_documents(table, index, &h, err);
	return ret ? ret : lt_table_seal(table, LT_DUPLICATES_REFUSE, err);
}

const struct lt_format lt_format_megatron = { "megatron", megatron_recognise, megatron_parse };
