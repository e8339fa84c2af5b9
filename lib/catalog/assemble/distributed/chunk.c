// SPDX-License-Identifier: MIT
/*
 * Finding one chunk's values in its file. A chunk is all that torch.save wrote for one tensor, or
 * else a tensor of a safetensors file that starts at the chunk's offset.
 */
#include <jansson.h>

#include "catalog/assemble/distributed/data-files.h"
#include "catalog/assemble/distributed/distributed.h"
#include "format/format.h"
#include "format/torch/torch.h"
#include "io/sums/summed.h"
#include "io/window.h"

/* torch.save puts about 700 bytes before a tensor's values, and 900 after them. */
#define END_BYTES (3 * KiB / 2)

/* A chunk's bytes, of which both ends have been read, so that parsing it takes two reads. */
struct archive {
	struct lt_source source;
	struct lt_source *file;
	uint64_t start, kept; /* so much of each end */
	char head[END_BYTES], tail[END_BYTES];
};

struct lt_safetensors_chunks {
	uint64_t start;
	struct lt_table table;
	json_t *info;
};

static int archive_readv(struct lt_source *source, struct iovec *iov, int count, uint64_t offset,
			 struct lt_error *err)
{
	const struct archive *a = container_of(source, struct archive, source);
	uint64_t tail_at = source->size - a->kept;
	int ret = 0;

	for (; !ret && count--; offset += iov++->iov_len) {
		if (offset + iov->iov_len <= a->kept)
			memcpy(iov->iov_base, a->head + offset, iov->iov_len);
		else if (offset >= tail_at)
			memcpy(iov->iov_base, a->tail + (offset - tail_at), iov->iov_len);
		else
			ret = lt_source_read(a->file, iov->iov_base, iov->iov_len,
					     a->start + offset, err);
	}
	return ret;
}

static int archive_new(struct archive **out, struct lt_source *file,
		       const struct lt_joined_part *chunk, struct lt_error *err)
{
	static const struct lt_source_ops ops = { .readv = archive_readv };
	struct archive *a = calloc(1, sizeof(*a));
	int ret;

	if (!a || lt_source_init(&a->source, &ops, file->ctx, file->name, chunk->length, err)) {
		free(a);
		return lt_fail_nomem(err);
	}
	a->file = file;
	a->start = chunk->offset;
	a->kept = lt_min(chunk->length, END_BYTES);
	*out = a;
	ret = lt_source_read(file, a->head, a->kept, a->start, err);
	return ret ? ret :
		     lt_source_read(file, a->tail, a->kept, a->start + chunk->length - a->kept,
				    err);
}

void lt_dcp_chunk_advise(struct lt_source *file, const struct lt_joined_part *chunk)
{
	uint64_t kept = lt_min(chunk->length, END_BYTES);

	/* Asking whether they are cached would cost as much as this hint does. */
	if (lt_source_is_file(file)) {
		lt_source_readahead(file, chunk->offset, kept);
		lt_source_readahead(file, chunk->offset + chunk->length - kept, kept);
	} else {
		lt_source_advise(file, chunk->offset, kept);
		lt_source_advise(file, chunk->offset + chunk->length - kept, kept);
	}
}

/* Puts @entry, whose offset is from @start, on a storage of its own in @file. */
static int make_part(struct lt_tensor **out, const struct lt_joined *joined,
		     const struct lt_joined_part *chunk, struct lt_entry entry,
		     struct lt_source *file, uint64_t start, struct lt_error *err)
{
	const struct lt_tensor *whole = joined->whole;
	struct lt_crc_range crc = entry.storage->crc;
	struct lt_tensor *t;
	int ret;

	entry.name = whole->name;
	entry.offset += start;
	entry.storage = lt_storage_lazy(file);
	if (!entry.storage)
		return lt_fail_nomem(err);
	/* A checksum file covers every read, so the CRC is then kept only to compare copies by. */
	crc.offset += start;
	crc.end = crc.end && (!file->checksum_kind || lt_source_stale_sums(file)) ?
			  crc.end + start :
			  0;
	entry.storage->crc = crc;
	ret = lt_entry_part(&t, &entry, err);
	lt_storage_unref(entry.storage);
	if (ret)
		return ret;
	if (t->dtype != whole->dtype || (entry.dtype == LT_F4) != joined->pairs ||
	    !lt_tensor_has_shape(t, chunk->box + whole->rank, whole->rank))
		ret = lt_fail(err, -EBADMSG, "it is %s, and the metadata says %s %s", LT_TYPE(t),
			      lt_dtype_name(whole->dtype),
			      LT_SHAPE(chunk->box + whole->rank, whole->rank));
	return lt_tensor_return(out, t, ret);
}

static int check_entry(const struct lt_entry *entry, const struct lt_source *source,
		       struct lt_error *err)
{
	if (!entry)
		return lt_fail(err, -EBADMSG, "it does not hold the tensor");
	if (!entry->dtype)
		return lt_fail(err, entry->fault->code, "%s", entry->fault->message);
	if (entry->storage->source != source)
		return lt_fail(err, -ENOTSUP, "it is sparse, quantised or compressed");
	return 0;
}

static int open_saved(struct lt_tensor **out, const struct lt_joined *joined,
		      const struct lt_joined_part *chunk, struct archive *a, struct lt_error *err)
{
	struct lt_table table = { 0 };
	const struct lt_entry *entry;
	struct lt_zip zip;
	int ret = lt_zip_open(&zip, &a->source, err);

	if (ret)
		return ret;
	ret = lt_torch_parse_zip(&table, &zip, err);
	lt_zip_close(&zip);
	if (ret >= 0) {
		entry = ret ? lt_table_find(&table, lt_cstr("data")) : NULL;
		ret = check_entry(entry, &a->source, err);
		if (!ret)
			ret = make_part(out, joined, chunk, *entry, a->file, a->start, err);
	}
	lt_table_destroy(&table);
	return ret;
}

void lt_safetensors_chunks_free(struct lt_safetensors_chunks *chunks)
{
	if (!chunks)
		return;
	lt_table_destroy(&chunks->table);
	json_decref(chunks->info);
	free(chunks);
}

/* Threads that meet here each parse it, and the first to finish has its table kept. */
static int parse_safetensors(struct lt_data_file *file, uint64_t start, struct lt_error *err)
{
	struct lt_safetensors_chunks *chunks = calloc(1, sizeof(*chunks)), *none = NULL;
	struct lt_source *source = file->source, *window = NULL;
	char buf[LT_HEAD_MAX];
	struct lt_str head;
	int ret = chunks ? lt_window_open(&window, source, start, source->size - start, err) :
			   lt_fail_nomem(err);

	if (!ret)
		ret = lt_format_head(&head, buf, window, err);
	if (!ret && !lt_format_safetensors.recognise(head))
		ret = lt_fail(err, -EBADMSG, "it starts as neither torch.save nor safetensors do");
	if (!ret) {
		chunks->start = start;
		ret = lt_format_parse(&chunks->table, window, head, err);
	}
	if (!ret)
		ret = lt_sharding_info_parse(&chunks->info, &chunks->table, err);
	lt_source_unref(window);
	if (ret || !atomic_compare_exchange_strong(&file->safetensors, &none, chunks))
		lt_safetensors_chunks_free(chunks);
	return ret;
}

static int open_safetensors(struct lt_tensor **out, const struct lt_joined *joined,
			    const struct lt_joined_part *chunk, struct lt_data_file *file,
			    struct lt_error *err)
{
	const struct lt_safetensors_chunks *chunks = file->safetensors;
	const struct lt_entry *entry = lt_table_find(&chunks->table, joined->whole->name);
	int ret = check_entry(entry, chunks->table.files[0], err);
	int64_t corner[LT_JOINED_RANK_MAX];

	if (ret || (ret = lt_sharding_info_corner(corner, chunks->info, entry, err)))
		return ret;
	/* The file has one tensor for a name, so of a rank's several chunks it keeps only one. */
	if (chunks->start != chunk->offset || entry->rank != joined->whole->rank ||
	    memcmp(corner, chunk->box, entry->rank * sizeof(*corner)) != 0)
		return lt_fail(err, -EBADMSG, "it holds another chunk than that at %s",
			       LT_SHAPE(chunk->box, joined->whole->rank));
	return make_part(out, joined, chunk, *entry, file->source, chunks->start, err);
}

static int open_bytes(struct lt_tensor **out, const struct lt_joined *joined,
		      const struct lt_joined_part *chunk, struct lt_source *file,
		      struct lt_error *err)
{
	struct lt_entry entry = { .shape = joined->whole->shape,
				  .storage = &(struct lt_storage){ 0 },
				  .rank = 1,
				  .dtype = LT_U8 };

	return make_part(out, joined, chunk, entry, file, chunk->offset, err);
}

int lt_dcp_chunk_open(struct lt_tensor **out, const struct lt_joined *joined,
		      const struct lt_joined_part *chunk, struct lt_data_file *file,
		      struct lt_error *err)
{
	struct archive *a = NULL;
	int ret = 0;

	if (chunk->raw)
		return open_bytes(out, joined, chunk, file->source, err);
	if (file->safetensors)
		return open_safetensors(out, joined, chunk, file, err);
	ret = archive_new(&a, file->source, chunk, err);
	if (!ret && lt_zip_recognise((struct lt_str){ a->head, a->kept }))
		ret = open_saved(out, joined, chunk, a, err);
	else if (!ret && !(ret = parse_safetensors(file, chunk->offset, err)))
		ret = open_safetensors(out, joined, chunk, file, err);
	lt_source_unref(a ? &a->source : NULL);
	return ret;
}
