// SPDX-License-Identifier: MIT
/* Megatron's indexed datasets: an .idx that describes the bare tokens in the .bin beside it. */
#include <stdlib.h>

#include "base/error.h"
#include "base/path.h"
#include "format/format.h"
#include "io/open.h"

#define MAGIC "MMIDIDX\0\0"
#define HEADER_BYTES 34
#define STEP 512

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

/* Up to STEP offsets. Each is the end of the sequence before it, and must start its own. */
static int compute(const struct offsets *o, int64_t *out, uint64_t first, size_t count,
		   struct lt_error *err)
{
	uint64_t from = first ? first - 1 : 0, n = lt_min(first + count, o->sequences) - from;
	char lengths[4 * (STEP + 1)], positions[8 * (STEP + 1)];
	uint64_t end = 0;
	int ret;

	out[0] = 0;
	if (!n)
		return 0;
	if ((ret = lt_source_read(o->source.parent, lengths, 4 * n, HEADER_BYTES + 4 * from,
				  err)) ||
	    (ret = lt_source_read(o->source.parent, positions, 8 * n,
				  HEADER_BYTES + 4 * o->sequences + 8 * from, err)))
		return ret;
	for (uint64_t i = 0, s = from; i < n; i++, s++) {
		uint64_t at = lt_le64(positions + 8 * i), length = lt_le32(lengths + 4 * i);

		if ((s >= first && at != end) || at % o->token_bytes || length > INT32_MAX ||
		    !lt_add_fits(&end, at, length * o->token_bytes))
			return lt_fail(err, -EBADMSG,
				       "corrupt index: sequence %" PRIu64
				       " has a bad length, or does not follow the one before it",
				       s);
		if (s + 1 < first + count)
			out[s + 1 - first] = (int64_t)(end / o->token_bytes);
	}
	return 0;
}

static int offsets_readv(struct lt_source *source, struct iovec *iov, int count, uint64_t offset,
			 struct lt_error *err)
{
	int64_t values[STEP];

	for (; count--; iov++) {
		for (size_t len, done = 0; done < iov->iov_len; done += len, offset += len) {
			size_t lead = offset % 8;
			int ret;

			len = lt_min(iov->iov_len - done, sizeof(values) - lead);
			ret = compute(container_of(source, struct offsets, source), values,
				      offset / 8, lt_div_up(lead + len, 8), err);
			if (ret)
				return ret;
			memcpy((char *)iov->iov_base + done, (char *)values + lead, len);
		}
	}
	return 0;
}

static bool offsets_advise(struct lt_source *source, uint64_t offset, uint64_t length)
{
	const struct offsets *o = container_of(source, struct offsets, source);
	uint64_t from = lt_max(offset / 8, 1) - 1, n = lt_min(length / 8 + 1, o->sequences - from);
	bool cold = lt_source_advise(source->parent, HEADER_BYTES + 4 * from, 4 * n);

	return lt_source_advise(source->parent, HEADER_BYTES + 4 * o->sequences + 8 * from,
				8 * n) ||
	       cold;
}

static int add_offsets(struct lt_table *table, struct lt_source *index, struct lt_source *tokens,
		       uint64_t sequences, enum lt_dtype dtype, struct lt_error *err)
{
	static const struct lt_source_ops ops = { .readv = offsets_readv,
						  .advise = offsets_advise };
	struct offsets *o = calloc(1, sizeof(*o));
	int ret = o ? lt_source_stack(&o->source, &ops, index, 8 * (sequences + 1), err) :
		      lt_fail_nomem(err);
	uint64_t size;
	int64_t total;

	if (ret) {
		free(o);
		return ret;
	}
	o->sequences = sequences;
	o->token_bytes = lt_dtypes[dtype].block_bytes;
	ret = compute(o, &total, sequences, 1, err);
	if (!ret && (size = (uint64_t)total * o->token_bytes) != tokens->size)
		ret = lt_fail(err, -EBADMSG,
			      "it describes %" PRIu64 " bytes of %s tokens, but %s has %" PRIu64,
			      size, lt_dtype_name(dtype), tokens->name, tokens->size);
	if (!ret)
		ret = lt_table_add_vector(table, "tokens", tokens, 0, dtype, (uint64_t)total, err);
	if (!ret)
		ret = lt_table_add_vector(table, "offsets", &o->source, 0, LT_I64, sequences + 1,
					  err);
	lt_source_unref(&o->source);
	return ret;
}

/* By the name as given: where both are links, their targets need not lie side by side. */
static int open_tokens(struct lt_source **out, struct lt_source *index, struct lt_error *err)
{
	struct lt_disk *disk = lt_source_disk(lt_source_base(index));
	struct lt_str name = lt_path_unpacked(index->name);
	struct lt_opener opener = lt_opener_of(index);
	int ret;

	if (!disk || !disk->by_path || !lt_str_ends(name, ".idx"))
		return lt_fail(
			err, -ENOTSUP,
			"a Megatron index opens only by a path that ends in .idx, which leads to its .bin");
	if (index->serial)
		return lt_fail(
			err, -ENOTSUP,
			"a Megatron index is read at random, which a .zst file does not allow; unpack it");
	opener.headerless = true;
	ret = lt_source_open(out, opener,
			     LT_PATH("%.*s%s", (int)name.len - 3, name.data,
				     name.data[name.len - 3] == 'I' ? "BIN" : "bin"),
			     err);
	return ret ? lt_fail_in(err, ret, "cannot open its tokens") : 0;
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
	struct lt_source *tokens;
	int ret;

	if (index->size < HEADER_BYTES)
		return lt_fail(err, -EBADMSG, "truncated: the index ends within its header");
	if ((ret = lt_source_read(index, header, sizeof(header), 0, err)) ||
	    (ret = check_header(header, index->size, err)) ||
	    (ret = lt_table_reserve(table, 5, err)) || (ret = open_tokens(&tokens, index, err)))
		return ret;
	sequences = lt_le64(header + 18);
	documents = lt_le64(header + 26);
	at = HEADER_BYTES + 12 * sequences;

	ret = lt_table_add_file(table, tokens, err);
	if (!ret)
		ret = add_offsets(table, index, tokens, sequences, dtypes[(uint8_t)header[17]],
				  err);
	lt_source_unref(tokens);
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
