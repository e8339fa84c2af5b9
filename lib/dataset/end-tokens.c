// SPDX-License-Identifier: MIT
/* Finding all of a field's documents by its end token. They run on from one shard into the next. */
#include "base/error.h"
#include "dataset/dataset.h"
#include "dataset/extras.h"
#include "io/cancel.h"
#include "load/scan-all.h"

/* The tokens that are marked at a time. */
#define RUN 8192

struct search {
	const struct lt_field_state *field;
	struct lt_conversion stored;
	uint64_t row, start; /* of the next token, and of its document */
	lt_document_fn *fn;
	void *arg;
};

static int end_document(struct search *s, uint64_t end, struct lt_error *err)
{
	uint64_t start = s->start;

	s->start = end;
	return s->fn(s->arg, start, lt_min(end - start, s->field->max_length), err);
}

static int search_run(struct search *s, const char *data, uint64_t count, struct lt_error *err)
{
	uint64_t words[RUN / 64 + 1][LT_MARK_KINDS] = { 0 };
	struct lt_marks marks = { .words = words, .rows = count };
	int ret = 0;

	lt_extras_mark_ends(&marks, 0, (struct lt_tokens){ &s->stored, data }, count,
			    s->field->documents.end_token);
	for (uint64_t at = 0; !ret && (at = lt_marks_next(&marks, at)) < count;)
		ret = end_document(s, s->row + ++at, err);
	s->row += count;
	return ret;
}

static int on_span(void *arg, const struct lt_span *span, int fault, struct lt_error *err)
{
	struct search *s = arg;
	uint64_t width = s->field->values.row_bytes, count = span->nbytes / width;
	int ret = fault ? fault : lt_cancel_check(err);

	for (uint64_t done = 0; !ret && done < count; done += RUN)
		ret = search_run(s, (const char *)span->data + done * width,
				 lt_min(count - done, RUN), err);
	return ret;
}

int lt_end_tokens_each(const struct lt_field_state *f, struct lt_context *ctx, lt_document_fn *fn,
		       void *arg, struct lt_error *err)
{
	const struct lt_column *c = &f->values;
	struct search s = { .field = f, .fn = fn, .arg = arg };
	struct lt_tensor **shards = calloc(c->count, sizeof(struct lt_tensor *));
	int ret;

	if (!shards)
		return lt_fail_nomem(err);
	for (size_t i = 0; i < c->count; i++)
		shards[i] = c->shards[i].copy ? c->shards[i].copy : c->shards[i].tensor;
	ret = lt_conversion_init(&s.stored, c->like, &(struct lt_field){ 0 }, ctx, err);
	if (!ret)
		ret = lt_scan_all(shards, c->count, ctx, LT_SCAN_ORDERED, on_span, &s, err);
	free(shards);
	return ret || s.start == s.row ? ret : end_document(&s, s.row, err);
}
