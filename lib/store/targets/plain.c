// SPDX-License-Identifier: MIT
/* The formats that are a header and then the tensors: npy and safetensors. */
#include "store/save.h"

static int write_plain(struct lt_save *s, struct lt_tensor *const *tensors, size_t count,
		       struct lt_error *err)
{
	bool last = tensors + count == s->tensors + s->count;
	struct lt_text header = { 0 };
	int ret = lt_metadata_enter_shard(&s->metadata, tensors, count, last, err);

	if (!ret)
		ret = lt_text_open(&header, err);
	if (!ret)
		ret = s->target->header(header.stream, tensors, count, s->metadata.pairs,
					s->metadata.count, err);
	ret = lt_sink_write_text(&s->sink, &header, ret, err);
	for (size_t i = 0; !ret && i < count; i++) {
		ret = lt_sink_announce(&s->sink, tensors[i]->dtype, tensors[i]->nbytes, err);
		if (!ret)
			ret = lt_save_tensor(s, tensors[i], lt_sink_consume, &s->sink, err);
	}
	return ret;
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
	.compare = lt_safetensors_compare,
	.header = lt_safetensors_header,
	.write = write_plain,
};

const struct lt_target lt_target_verbatim = {
	.name = "safetensors",
	.ending = ".safetensors",
	.flags = LT_TARGET_NAMES | LT_TARGET_METADATA,
	.check = lt_safetensors_check,
	.compare = lt_safetensors_compare_reference,
	.header = lt_safetensors_header_reference,
	.write = write_plain,
};
