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

static const char *why_not_cut(const struct lt_field *f)
{
	bool whole = f->flags & LT_FIELD_WHOLE, ragged = f->offsets && !f->window;

	if (f->flags & LT_FIELD_SLICED && !f->offsets)
		return "LT_FIELD_SLICED (sliced=True) needs offsets";
	if (whole && (!f->offsets || !f->window || f->window > INT32_MAX))
		return "whole documents need offsets, and a window below 2^31 to be packed into";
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
	f->documents.has_end_token = true;
	f->documents.end_token = token.integer;
	return 0;
}

int lt_documents_init(struct lt_field_state *f, const struct lt_field *field,
		      struct lt_context *ctx, struct lt_error *err)
{
	bool reads_tokens = has_end_token(field) || field->extras & LT_EXTRA_LABELS;
	int ret = reads_tokens ? check_tokens(&f->values, err) : 0;

	f->documents.extras = field->extras;
	if (ret)
		return ret;
	if (has_end_token(field))
		return init_end_token(f, field->end_token, err);
	if (field->flags & LT_FIELD_WHOLE)
		return lt_packing_init(f, ctx, err);
	return field->window && field->extras ? lt_search_prepare(f, err) : 0;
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
	return ret ? lt_fail_in(err, ret, "fields '%s' and '%s' would not be cut alike",
				LT_SHOW(lt_cstr(a->name)), LT_SHOW(lt_cstr(b->name))) :
		     0;
}
