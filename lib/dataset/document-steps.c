// SPDX-License-Identifier: MIT
/* A builder's steps for fields that have extras. They come after the values have been read. */
#include "base/error.h"
#include "dataset/builder.h"

/* The row of the column at which sample @k of a field with windows starts. */
static uint64_t window_start(const struct lt_builder *b, const struct lt_field_scratch *s, size_t k)
{
	return s->origin + (uint64_t)b->batch->indices[k] * s->field->stride;
}

static bool slides(const struct lt_field_state *f)
{
	return f->documents.extras && f->window && !f->documents.packing.starts;
}

/* Only the token before a window of targets can tell whether its first starts a document. */
static bool looks_back(const struct lt_field_state *f)
{
	return f->row_offset && f->documents.tokens && f->documents.extras & LT_EXTRA_LABELS;
}

/* Of the field in which @s's end token is looked for. */
static const struct lt_field_scratch *tokens_of(const struct lt_builder *b,
						const struct lt_field_scratch *s)
{
	return &b->scratch[s->field->documents.tokens - b->config->set->fields];
}

static int start_windows(struct lt_builder *b, struct lt_field_scratch *s)
{
	struct lt_field_state *f = s->field;
	int ret = 0;

	s->search.count = 0;
	for (size_t k = 0; !ret && k < b->batch->size; k++) {
		lt_mark(&s->marks, k * f->window,
			f->row_offset ? LT_MARK_TARGETS : LT_MARK_DOCUMENT);
		if (f->offsets.count)
			ret = lt_search_add(&s->search, f, window_start(b, s, k), k * f->window,
					    &b->error);
	}
	return ret;
}

int lt_documents_start(struct lt_builder *b)
{
	for_each_field(s, b) {
		int ret = slides(s->field) ? start_windows(b, s) : 0;

		if (ret)
			return ret;
	}
	return 0;
}

static int ask_field(struct lt_builder *b, struct lt_field_scratch *s)
{
	struct lt_field_state *f = s->field;
	int ret;

	if (looks_back(f)) {
		const struct lt_field_scratch *from = tokens_of(b, s);

		for (size_t k = 0; k < b->batch->size; k++)
			lt_reads_add(&b->gather.reads, &from->field->values, from->conversion,
				     window_start(b, s, k) - 1, 1, (char *)&s->bounds[k]);
		return lt_gather_column(&b->gather, &from->field->values, &b->error);
	}
	if (!s->search.count)
		return 0;
	ret = lt_search_plan(&s->search, f, &b->gather.reads, &b->error);
	return ret ? ret : lt_gather_column(&b->gather, &f->offsets, &b->error);
}

int lt_documents_ask(struct lt_builder *b)
{
	bool asked = false;

	for_each_field(s, b) {
		int ret = ask_field(b, s);

		if (ret)
			return ret;
		asked |= s->search.count || looks_back(s->field);
	}
	/* There is nothing for the next step to wait for. */
	b->step += !asked;
	return 0;
}

static void mark_end_tokens(const struct lt_builder *b, struct lt_field_scratch *s)
{
	const struct lt_field_scratch *from = tokens_of(b, s);
	struct lt_tokens tokens = { from->conversion, host_data(from, from->gathered_at) };
	int64_t end_token = from->field->documents.end_token;
	const struct lt_field_state *f = s->field;

	for (size_t k = 0; k < b->batch->size; k++) {
		struct lt_tokens before = { tokens.conversion, (const char *)&s->bounds[k] };

		if (looks_back(f))
			lt_extras_mark_ends(&s->marks, k * f->window, before, 1, end_token);
		lt_extras_mark_ends(&s->marks, k * f->window + 1, tokens, f->window - 1, end_token);
		tokens.data += f->window * tokens.conversion->row_bytes;
	}
}

static int write_extras(struct lt_builder *b, struct lt_field_scratch *s)
{
	struct lt_tokens tokens = { s->conversion, host_data(s, s->gathered_at) };
	void *to[LT_EXTRAS] = { 0 };

	if (s->field->documents.tokens && slides(s->field))
		mark_end_tokens(b, s);
	for (size_t i = 0; i < LT_EXTRAS; i++)
		if (s->out->extras[i])
			to[i] = host_data(s, s->out->extras[i]->offset);
	return lt_extras_write(s->out, to, &s->marks, tokens, &b->error);
}

int lt_documents_finish(struct lt_builder *b)
{
	bool searching = false;
	int ret = 0;

	for_each_field(s, b) {
		ret = ret ? ret : lt_search_take(&s->search, s->field, &s->marks, &b->error);
		searching |= s->search.count;
	}
	if (!ret && searching) {
		/* Back to lt_documents_ask(). */
		b->step -= 3;
		return 0;
	}
	for_each_field(s, b)
		if (!ret && s->field->documents.extras)
			ret = write_extras(b, s);
	return ret;
}
