// SPDX-License-Identifier: MIT
/* A field's options for documents, and whether they agree. */
#include "base/error.h"
#include "base/text.h"
#include "compute/call.h"
#include "dataset/dataset.h"
#include "dataset/document-search.h"

#define EXTRAS (LT_EXTRA_POSITIONS | LT_EXTRA_LABELS | LT_EXTRA_MASK | LT_EXTRA_CU_SEQLENS)

static bool has_end_token(const struct lt_field *f)
{
	return f->end_token.dtype || f->end_token.tensor;
}

static bool is_cut_alike(const struct lt_field *a, const struct lt_field *b)
{
	return a->window == b->window && a->row_offset == b->row_offset &&
	       (a->stride ? a->stride : a->window) == (b->stride ? b->stride : b->window) &&
	       !((a->flags ^ b->flags) & LT_FIELD_WHOLE);
}

void lt_documents_share_end_token(struct lt_dataset *set, struct lt_field *fields, size_t count)
{
	for (size_t i = 0; i < count; i++)
		set->fields[i].documents.tokens =
			has_end_token(&fields[i]) ? &set->fields[i] : NULL;
	for (size_t i = 0; i < count; i++) {
		struct lt_field *f = &fields[i];
		bool needs = !f->offsets && (f->extras || f->flags & LT_FIELD_WHOLE);

		for (size_t k = 0; needs && !has_end_token(f) && k < count; k++) {
			if (!has_end_token(&fields[k]) || !is_cut_alike(f, &fields[k]))
				continue;
			set->fields[i].documents.tokens = set->fields[k].documents.tokens;
			f->end_token = fields[k].end_token;
			f->max_length = f->max_length ? f->max_length : fields[k].max_length;
		}
	}
}

static const char *why_not_cut(const struct lt_field *f)
{
	bool whole = f->flags & LT_FIELD_WHOLE, ragged = f->offsets && !f->window;

	if (f->flags & LT_FIELD_SLICED && !f->offsets)
		return "LT_FIELD_SLICED (sliced=True) needs offsets";
	if (whole && ((!f->offsets && !has_end_token(f)) || !f->window || f->window > INT32_MAX))
		return "whole documents need offsets or an end_token, and a window below 2^31 to be packed into";
	if (whole && (f->stride || f->flags & LT_FIELD_JITTER))
		return "windows of whole documents have no stride and no jitter";
	if (f->row_offset && (whole || ragged))
		return "a row_offset needs rows or windows that are cut by number, and not at offsets";
	if (f->flags & LT_FIELD_JITTER && !f->window)
		return "jitter needs a window";
	if (f->window && (f->pad_multiple || f->flags & LT_FIELD_PACKED))
		return "windows have one length, so they take no pad_multiple and are not packed";
	if (f->window && !whole && (f->max_length || f->pad.dtype))
		return "windows are full, and take a pad or max_length only with LT_FIELD_WHOLE (whole=True)";
	if (f->flags & LT_FIELD_PAD_LEFT && (!ragged || f->flags & LT_FIELD_PACKED))
		return "padding on the left needs offsets, and samples that are neither windows nor packed";
	return NULL;
}

static const char *why_no_extras(const struct lt_field *f)
{
	if (has_end_token(f) && (f->offsets || !f->window))
		return "an end_token needs a window, and stands in place of offsets";
	if (has_end_token(f) && f->end_token.dtype != LT_I64 && f->end_token.dtype != LT_U64)
		return "end_token must be an integer";
	if (f->extras && !f->offsets && !has_end_token(f))
		return "positions, labels, a mask and cu_seqlens need to know where documents end; give offsets or an end_token";
	if (f->extras & LT_EXTRA_CU_SEQLENS && !f->window && !(f->flags & LT_FIELD_PACKED))
		return "cu_seqlens needs windows or packed samples; padded ones take a mask";
	return NULL;
}

int lt_documents_check(const struct lt_field *f, struct lt_error *err)
{
	const char *why = why_not_cut(f) ? why_not_cut(f) : why_no_extras(f);

	if (f->extras & ~(uint64_t)EXTRAS)
		return lt_fail(err, -EINVAL, "it has unknown extras: %#" PRIx64,
			       f->extras & ~(uint64_t)EXTRAS);
	return why ? lt_fail(err, -EINVAL, "%s", why) : 0;
}

static int check_tokens(const struct lt_column *c, struct lt_error *err)
{
	if (c->like->rank == 1 && lt_is_integer(c->conversion.to) &&
	    (lt_is_integer(c->conversion.from) || !lt_column_rows(c)))
		return 0;
	return lt_fail(
		err, -EINVAL,
		"%s is %s and is delivered as %s, but labels and an end_token need a vector of integers",
		LT_LABEL(c->like), LT_TYPE(c->like), lt_dtype_name(c->conversion.to));
}

/* One that the tokens cannot hold would never be found, and documents would run together. */
static int init_end_token(struct lt_field_state *f, struct lt_arg token, struct lt_error *err)
{
	struct lt_operand unused;
	int ret = lt_number(&unused, token, f->values.conversion.from, err);

	if (!ret)
		ret = lt_number(&unused, token, f->values.conversion.to, err);
	if (ret)
		return lt_fail_in(err, ret, "the end_token of %s", LT_LABEL(f->values.like));
	f->documents.end_token = token.integer;
	return 0;
}

int lt_documents_init(struct lt_field_state *f, const struct lt_field *field,
		      struct lt_context *ctx, struct lt_error *err)
{
	const struct lt_field_state *tokens = f->documents.tokens;
	int ret =
		tokens == f || field->extras & LT_EXTRA_LABELS ? check_tokens(&f->values, err) : 0;

	f->documents.extras = field->extras;
	f->max_length = field->max_length ? field->max_length : UINT64_MAX;
	if (!ret && tokens == f)
		ret = init_end_token(f, field->end_token, err);
	if (ret || (tokens && tokens != f))
		return ret;
	if (field->flags & LT_FIELD_WHOLE)
		return lt_packing_init(f, ctx, err);
	return !tokens && field->window && field->extras ? lt_search_prepare(f, err) : 0;
}

void lt_documents_destroy(struct lt_documents *d)
{
	free(d->bases);
	free(d->packing.pieces);
	free(d->packing.starts);
	free((void *)d->hints);
}

static bool same_packing(const struct lt_packing *a, const struct lt_packing *b)
{
	return a->count == b->count &&
	       (!a->count || !memcmp(a->pieces, b->pieces, a->count * sizeof(*a->pieces)));
}

static int compare_rows(const struct lt_field_state *a, const struct lt_field_state *b,
			struct lt_error *err)
{
	const struct lt_column *x = &a->values, *y = &b->values;
	bool paired = x->count == y->count && !((x->flags | y->flags) & LT_FIELD_UNPAIRED);

	for (size_t i = 0; paired && i < x->count; i++)
		if (x->starts[i + 1] != y->starts[i + 1])
			return lt_fail(err, -EINVAL, "%s has %" PRId64 " rows, but %s has %" PRId64,
				       LT_LABEL(x->shards[i].tensor), x->shards[i].tensor->shape[0],
				       LT_LABEL(y->shards[i].tensor),
				       y->shards[i].tensor->shape[0]);
	if (lt_column_rows(x) == lt_column_rows(y))
		return 0;
	return lt_fail(err, -EINVAL, "they have %" PRIu64 " and %" PRIu64 " rows",
		       lt_column_rows(x), lt_column_rows(y));
}

static int share_packing(struct lt_field_state *f, const struct lt_field_state *from,
			 struct lt_error *err)
{
	struct lt_packing *to = &f->documents.packing;
	size_t nbytes = (from->samples + 1) * sizeof(*to->starts);

	if (f->max_length != from->max_length)
		return lt_fail(err, -EINVAL, "they differ in max_length");
	to->starts = malloc(nbytes);
	to->pieces = calloc(from->documents.packing.count + 1, sizeof(*to->pieces));
	if (!to->starts || !to->pieces)
		return lt_fail_nomem(err);
	memcpy(to->starts, from->documents.packing.starts, nbytes);
	for (; to->count < from->documents.packing.count; to->count++)
		to->pieces[to->count] = from->documents.packing.pieces[to->count];
	f->samples = from->samples;
	f->stride = from->stride;
	return 0;
}

static int fail_unlike(struct lt_error *err, int code, const struct lt_field_state *a,
		       const struct lt_field_state *b)
{
	return lt_fail_in(err, code, "fields '%s' and '%s' would not be cut alike",
			  LT_SHOW(lt_cstr(a->name)), LT_SHOW(lt_cstr(b->name)));
}

int lt_documents_share_packing(struct lt_dataset *set, struct lt_error *err)
{
	for (struct lt_field_state *f = set->fields; f < set->fields + set->count; f++) {
		const struct lt_field_state *tokens = f->documents.tokens;
		int ret = tokens && tokens != f ? compare_rows(tokens, f, err) : 0;

		if (!ret && tokens && tokens != f && tokens->documents.packing.starts)
			ret = share_packing(f, tokens, err);
		if (ret)
			return ret == -ENOMEM ? ret : fail_unlike(err, ret, tokens, f);
	}
	return 0;
}

int lt_documents_compare(const struct lt_field_state *a, const struct lt_field_state *b,
			 struct lt_error *err)
{
	const struct lt_packing *x = &a->documents.packing, *y = &b->documents.packing;
	int ret = 0;

	if (!x->starts != !y->starts || (x->starts && a->window != b->window))
		ret = lt_fail(err, -EINVAL,
			      "whole documents must be packed in every field, with one window");
	else if (x->starts && !same_packing(x, y))
		ret = lt_fail(err, -EINVAL, "the documents of %s and %s differ in length",
			      LT_LABEL(a->values.like), LT_LABEL(b->values.like));
	else if (!x->starts && a->window && a->window == b->window && a->stride == b->stride &&
		 (a->offsets.count || b->offsets.count))
		ret = compare_rows(a, b, err);
	return ret ? fail_unlike(err, ret, a, b) : 0;
}
