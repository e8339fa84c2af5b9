// SPDX-License-Identifier: MIT
/* Any range of a source that comes in blocks. */
#include "io/blocks.h"

#include <stdlib.h>

#include "base/error.h"

static void buffer_free(struct lt_idle_decoder *idle)
{
	struct lt_block_buffer *w = container_of(idle, struct lt_block_buffer, idle);

	if (w->scratch)
		w->free_scratch(w->scratch);
	free(w);
}

static struct lt_block_buffer *buffer_for(struct lt_source *source, uint64_t offset)
{
	struct lt_idle_decoder *idle = lt_idle_find(source, offset);
	struct lt_block_buffer *w;

	if (idle)
		return container_of(idle, struct lt_block_buffer, idle);
	idle = lt_idle_recycle(source, buffer_free);
	w = idle ? container_of(idle, struct lt_block_buffer, idle) : NULL;
	if (w && w->capacity >= source->max_block) {
		idle->from = idle->to = 0;
		return w;
	}
	if (w)
		buffer_free(idle);
	w = malloc(sizeof(*w) + source->max_block);
	if (w)
		*w = (struct lt_block_buffer){ .idle.free = buffer_free,
					       .capacity = source->max_block };
	return w;
}

/* Returns how much of the range it has read, which is not 0, or an error. */
static ssize_t read_some(struct lt_source *source, struct lt_block_buffer *w, char *out, size_t len,
			 uint64_t offset, struct lt_error *err)
{
	struct lt_idle_decoder *kept = &w->idle;
	uint64_t end = offset + len;
	struct lt_block block;
	int ret;

	if (offset < kept->from || offset >= kept->to) {
		block = source->ops->block(source, offset);
		if (block.offset == offset && block.size <= len) {
			if (end < source->size)
				len = source->ops->block(source, end).offset - offset;
			ret = source->ops->read_blocks(source, w, out, len, offset, err);
			return ret ? ret : (ssize_t)len;
		}
		kept->from = kept->to = block.offset;
		ret = source->ops->read_blocks(source, w, w->block, block.size, block.offset, err);
		if (ret)
			return ret;
		kept->to += block.size;
	}
	len = lt_min(end, kept->to) - offset;
	memcpy(out, w->block + (offset - kept->from), len);
	return (ssize_t)len;
}

int lt_blocks_readv(struct lt_source *source, struct iovec *iov, int count, uint64_t offset,
		    struct lt_error *err)
{
	struct lt_block_buffer *w = count ? buffer_for(source, offset) : NULL;
	ssize_t got = 0;

	if (!w)
		return count ? lt_fail_nomem(err) : 0;
	for (; got >= 0 && count--; offset += iov++->iov_len)
		for (size_t done = 0; got >= 0 && done < iov->iov_len; done += (size_t)got)
			got = read_some(source, w, (char *)iov->iov_base + done,
					iov->iov_len - done, offset + done, err);
	lt_idle_put(source, &w->idle);
	return got < 0 ? (int)got : 0;
}
