// SPDX-License-Identifier: MIT
/* A save to memory: the header, and then a load of each tensor into its place behind that. */
#include <stdlib.h>

#include "base/error.h"
#include "store/save.h"

/* A load would take longer to plan than this much takes to copy. */
#define COPY_MAX (16 * KiB)

static int wrap_dest(struct lt_load_item *item, const struct lt_input_part *part, char *to,
		     struct lt_error *err)
{
	struct lt_layout layout = lt_tensor_dense_layout(part->tensor, part->dtype);

	layout.size = sizeof(layout);
	*item = (struct lt_load_item){ .source = part->tensor, .dtype = part->dtype };
	return lt_tensor_wrap(&item->dest, to, part->nbytes, &layout, NULL, err);
}

static int load_parts(const struct lt_save *s, char *to, struct lt_error *err)
{
	const struct lt_save_input *in = &s->input;
	struct lt_load_opts opts = {
		.size = sizeof(opts),
		.context = s->opts.context,
		.stream = s->opts.stream,
		.flags = (s->opts.flags & LT_SAVE_KEEP_CACHED ? LT_LOAD_KEEP_CACHED : 0) |
			 (s->opts.flags & LT_SAVE_NO_VERIFY ? LT_LOAD_NO_VERIFY : 0) |
			 (s->opts.flags & LT_SAVE_SATURATE ? LT_LOAD_SATURATE : 0),
	};
	struct lt_load_item *items = calloc(in->count + 1, sizeof(*items));
	struct lt_load *load = NULL;
	size_t count = 0;
	int ret = 0;

	if (!items)
		return lt_fail_nomem(err);
	for (size_t i = 0; !ret && i < in->count; to += in->parts[i++].nbytes) {
		const struct lt_input_part *part = &in->parts[i];

		if (part->method == LT_PART_IN_MEMORY && part->nbytes <= COPY_MAX)
			memcpy(to, lt_tensor_address(part->tensor), part->nbytes);
		else
			ret = wrap_dest(&items[count++], part, to, err);
	}
	if (!ret && count)
		ret = lt_load_start(&load, items, count, &opts, err);
	if (!ret && count)
		ret = lt_load_wait(load, LT_FOREVER, err);
	lt_load_free(load);
	for (size_t i = 0; i < count; i++)
		lt_tensor_unref(items[i].dest);
	free(items);
	return ret;
}

static int fill_buffer(const struct lt_save *s, const struct lt_text *header, struct lt_error *err)
{
	char *buffer = s->opts.buffer(header->len + s->bytes_total, s->opts.buffer_arg);

	if (!buffer)
		return lt_fail_nomem(err);
	if ((uintptr_t)buffer % 8)
		return lt_fail(err, -EINVAL, "the buffer's address is not a multiple of 8");
	return load_parts(s, mempcpy(buffer, header->data, header->len), err);
}

int lt_save_to_buffer(struct lt_save *s, struct lt_error *err)
{
	struct lt_text header = { 0 };
	int ret = lt_text_open(&header, err);

	if (!ret)
		ret = s->target->header(header.stream, s->tensors, s->count, s->metadata.pairs,
					s->metadata.count, err);
	ret = lt_text_close(&header, ret, err);
	if (!ret)
		ret = fill_buffer(s, &header, err);
	free(header.data);
	return ret;
}
