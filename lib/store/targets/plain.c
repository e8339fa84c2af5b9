// SPDX-License-Identifier: MIT
/* One npy or safetensors file, from its header to its end, and what an npz shares with those. */
#include <stdlib.h>

#include "base/error.h"
#include "store/save.h"

int lt_text_open(struct lt_text *text, struct lt_error *err)
{
	text->stream = open_memstream(&text->data, &text->len);
	return text->stream ? 0 : lt_fail_nomem(err);
}

int lt_text_close(struct lt_text *text, int ret, struct lt_error *err)
{
	bool failed = text->stream && (ferror(text->stream) | fclose(text->stream) || !text->data);

	text->stream = NULL;
	return !ret && failed ? lt_fail_nomem(err) : ret;
}

static int to_sink(void *sink, const void *data, size_t len, struct lt_error *err)
{
	return lt_sink_write(sink, data, len, err);
}

int lt_save_text(struct lt_save *s, struct lt_text *text, int ret, struct lt_error *err)
{
	if (!(ret = lt_text_close(text, ret, err)) &&
	    !(ret = lt_sink_announce(&s->sink, LT_DTYPE_NONE, text->len, err)))
		ret = lt_sink_write(&s->sink, text->data, text->len, err);
	free(text->data);
	text->data = NULL;
	return ret;
}

int lt_save_open_sink(struct lt_save *s, const char *path, size_t first, size_t count,
		      struct lt_error *err)
{
	unsigned int flags = (s->opts.flags & LT_SAVE_KEEP_CACHED ? LT_OUTPUT_CACHED : 0) |
			     (s->opts.flags & LT_SAVE_NO_CHECKSUMS ? 0 : LT_OUTPUT_SUMS);
	const char *like = lt_save_old_file(s);
	uint64_t least = 0;

	for (size_t i = first; i < first + count && !(s->opts.flags & LT_SAVE_DEFLATE); i++)
		least += s->tensors[i]->nbytes;
	return lt_sink_open(&s->sink, path, like, least, s->target_flags & LT_TARGET_PACKED, flags,
			    err);
}

/* For the formats that are a header and then the tensors. */
static int write_plain(struct lt_save *s, const char *path, size_t first, size_t count,
		       struct lt_error *err)
{
	struct lt_tensor **tensors = s->tensors + first;
	struct lt_text header = { 0 };
	int ret = lt_save_open_sink(s, path, first, count, err);

	if (ret ||
	    (ret = lt_metadata_enter_shard(&s->metadata, tensors, count, first + count == s->count,
					   err)) ||
	    (ret = lt_text_open(&header, err)))
		return ret;
	ret = s->target->header(header.stream, tensors, count, s->metadata.pairs, s->metadata.count,
				err);
	ret = lt_save_text(s, &header, ret, err);
	for (size_t i = 0; !ret && i < count; i++)
		if (!(ret = lt_sink_announce(&s->sink, tensors[i]->dtype, tensors[i]->nbytes, err)))
			ret = lt_save_tensor(s, tensors[i], to_sink, &s->sink, err);
	return ret ? ret : lt_sink_close(&s->sink, err);
}

static int npy_header(FILE *out, struct lt_tensor *const *tensors, size_t count,
		      const struct lt_pair *metadata, size_t metadata_count, struct lt_error *err)
{
	lt_npy_header(out, *tensors, 0);
	return 0;
}

const struct lt_target lt_target_npy = {
	.name = "npy",
	.ending = ".npy",
	.check = lt_npy_check,
	.header = npy_header,
	.write = write_plain,
};

const struct lt_target lt_target_safetensors = {
	.name = "safetensors",
	.ending = ".safetensors",
	.flags = LT_TARGET_NAMES | LT_TARGET_METADATA | LT_TARGET_SHARDS,
	.check = lt_safetensors_check,
	.alignment = lt_safetensors_alignment,
	.header = lt_safetensors_header,
	.write = write_plain,
};
