// SPDX-License-Identifier: MIT
/* The encoder fills a batch of chunks, codes them on the pool, and emits them in order. */
#include "store/encoder.h"

#include "base/error.h"
#include "base/pages.h"

#define CHUNKS_MIN 16
#define CHUNKS_MAX 64

static void code_chunk(void *arg, uint64_t i)
{
	struct lt_encoder *e = arg;
	struct lt_encoder_chunk *chunk = &e->chunks[i];

	if (!chunk->state)
		chunk->state = calloc(1, e->ops->state_size);
	chunk->length = chunk->state ? e->ops->code(chunk, e->ctx->opts.isa) : -ENOMEM;
}

static int run(struct lt_encoder *e, struct lt_error *err)
{
	struct lt_pool *pool = NULL;
	int ret = e->count > 1 ? lt_context_pool(&pool, e->ctx, err) : 0;

	if (!ret)
		lt_pool_for(pool, e->count, code_chunk, e);
	for (struct lt_encoder_chunk *chunk = e->chunks; chunk < e->chunks + e->count; chunk++) {
		if (!ret && chunk->length < 0)
			ret = lt_fail_sys(err, (int)chunk->length, "cannot compress");
		if (!ret)
			ret = e->ops->emit(e->owner, chunk, err);
		chunk->size = 0;
	}
	e->count = 0;
	return ret;
}

int lt_encoder_cut(struct lt_encoder *e, struct lt_error *err)
{
	if (!e->chunks || !e->chunks[e->count].size)
		return 0;
	return ++e->count == e->room ? run(e, err) : 0;
}

int lt_encoder_flush(struct lt_encoder *e, struct lt_error *err)
{
	int ret = lt_encoder_cut(e, err);

	return ret || !e->count ? ret : run(e, err);
}

int lt_encoder_write(struct lt_encoder *e, const void *data, size_t len, struct lt_content content,
		     struct lt_error *err)
{
	int ret = 0;

	if (!e->chunks) {
		e->room =
			lt_min(lt_max(4 * (uint64_t)e->ctx->opts.threads, CHUNKS_MIN), CHUNKS_MAX);
		e->chunks = lt_pages_map(e->room * sizeof(*e->chunks));
		if (!e->chunks)
			return lt_fail_nomem(err);
	}
	for (size_t part, done = 0; !ret && done < len; done += part) {
		struct lt_encoder_chunk *chunk = &e->chunks[e->count];

		if (!chunk->size)
			chunk->content = content;
		part = lt_min(len - done, sizeof(chunk->in) - chunk->size);
		memcpy(chunk->in + chunk->size, (const char *)data + done, part);
		chunk->size += part;
		if (chunk->size == sizeof(chunk->in))
			ret = lt_encoder_cut(e, err);
	}
	return ret;
}

void lt_encoder_destroy(struct lt_encoder *e)
{
	for (size_t i = 0; e->chunks && i < e->room; i++)
		if (e->chunks[i].state)
			e->ops->free(e->chunks[i].state);
	lt_pages_unmap(e->chunks, e->room * sizeof(*e->chunks));
}
