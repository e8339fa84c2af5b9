// SPDX-License-Identifier: MIT
/* Views of a part of a tensor, from numbers or from text. */
#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"
#include "tensor/view.h"

static int apply_index(struct lt_view *v, uint32_t dim, int64_t index, struct lt_error *err)
{
	int64_t size = v->shape[dim];

	if (index < -size || index >= size)
		return lt_fail(err, -ERANGE,
			       "index %" PRId64 " is outside a dimension of size %" PRId64 " in %s",
			       index, size, LT_TYPE(v->of));
	lt_view_slice(v, dim, index < 0 ? index + size : index, 1, 1);
	lt_view_remove(v, dim);
	return 0;
}

static int64_t clamp_bound(int64_t bound, int64_t size)
{
	return bound < -size ? 0 : bound < 0 ? bound + size : bound > size ? size : bound;
}

static int apply_slice(struct lt_view *v, uint32_t dim, int64_t start, int64_t stop, int64_t step,
		       struct lt_error *err)
{
	if (step < 1)
		return lt_fail(err, -EINVAL, "a slice's step must be positive, not %" PRId64, step);
	start = clamp_bound(start, v->shape[dim]);
	stop = clamp_bound(stop, v->shape[dim]);
	lt_view_slice(v, dim, start, stop > start ? (stop - start - 1) / step + 1 : 0, step);
	return 0;
}

int lt_tensor_narrow(struct lt_tensor **out, const struct lt_tensor *t, int dim, int64_t start,
		     int64_t length, struct lt_error *err)
{
	struct lt_view v;
	int64_t first;
	uint32_t d;
	int ret = lt_dim_resolve(&d, dim, t->rank, err);

	lt_view_start(&v, t);
	if (ret)
		return lt_view_finish(out, &v, ret, err);
	first = start < 0 ? start + t->shape[d] : start;
	if (lt_within((uint64_t)first, (uint64_t)length, (uint64_t)t->shape[d]))
		lt_view_slice(&v, d, first, length, 1);
	else
		ret = lt_fail(err, -ERANGE,
			      "%" PRId64 " elements from %" PRId64 " are outside dimension %" PRIu32
			      " of %s",
			      length, start, d, LT_TYPE(t));
	return lt_view_finish(out, &v, ret, err);
}

int lt_tensor_select(struct lt_tensor **out, const struct lt_tensor *t, int dim, int64_t index,
		     struct lt_error *err)
{
	struct lt_view v;
	uint32_t d;
	int ret = lt_dim_resolve(&d, dim, t->rank, err);

	lt_view_start(&v, t);
	return lt_view_finish(out, &v, ret ? ret : apply_index(&v, d, index, err), err);
}

int lt_tensor_slice(struct lt_tensor **out, const struct lt_tensor *t, int dim, int64_t start,
		    int64_t stop, int64_t step, struct lt_error *err)
{
	struct lt_view v;
	uint32_t d;
	int ret = lt_dim_resolve(&d, dim, t->rank, err);

	lt_view_start(&v, t);
	return lt_view_finish(out, &v, ret ? ret : apply_slice(&v, d, start, stop, step, err), err);
}

int lt_tensor_share(struct lt_tensor **out, const struct lt_tensor *t, int dim, uint32_t rank,
		    uint32_t world, struct lt_error *err)
{
	struct lt_view v;
	uint32_t d;
	int ret = lt_dim_resolve(&d, dim, t->rank, err);

	lt_view_start(&v, t);
	if (!ret && rank >= world)
		ret = lt_fail(err, -ERANGE, "there is no rank %u among %u", rank, world);
	if (!ret) {
		uint64_t each = (uint64_t)t->shape[d] / world,
			 longer = (uint64_t)t->shape[d] % world;

		lt_view_slice(&v, d, (int64_t)(rank * each + lt_min(rank, longer)),
			      (int64_t)(each + (rank < longer)), 1);
	}
	return lt_view_finish(out, &v, ret, err);
}

/* That @count parts, of @sizes or else of one index each, make up a dimension. */
static int check_parts(const struct lt_tensor *t, int dim, const int64_t *sizes, size_t count,
		       struct lt_error *err)
{
	uint64_t total = sizes ? 0 : count;
	bool fits = true;
	uint32_t d;
	int ret = lt_dim_resolve(&d, dim, t->rank, err);

	for (size_t i = 0; sizes && i < count; i++)
		fits = fits && sizes[i] >= 0 && lt_add_fits(&total, total, (uint64_t)sizes[i]);
	if (!ret && !fits)
		ret = lt_fail(err, -EINVAL, "a part's size is negative or too large");
	if (!ret && total != (uint64_t)t->shape[d])
		ret = lt_fail(err, -EINVAL,
			      "the parts add up to %" PRIu64 ", and dimension %" PRIu32
			      " of %s does not",
			      total, d, LT_TYPE(t));
	return ret ? lt_fail_in(err, ret, "%s", LT_LABEL(t)) : 0;
}

int lt_tensor_split(struct lt_tensor **parts, const struct lt_tensor *t, int dim,
		    const int64_t *sizes, size_t count, struct lt_error *err)
{
	int ret = sizes || !count ? check_parts(t, dim, sizes, count, err) : 0;
	int64_t start = 0;
	size_t made = 0;

	for (; !ret && made < count; made += !ret) {
		ret = sizes ? lt_tensor_narrow(&parts[made], t, dim, start, sizes[made], err) :
			      lt_tensor_share(&parts[made], t, dim, made, count, err);
		start += sizes ? sizes[made] : 0;
	}
	return lt_views_finish(parts, made, ret);
}

int lt_tensor_unbind(struct lt_tensor **parts, const struct lt_tensor *t, int dim, size_t count,
		     struct lt_error *err)
{
	int ret = check_parts(t, dim, NULL, count, err);
	size_t made = 0;

	for (; !ret && made < count; made += !ret)
		ret = lt_tensor_select(&parts[made], t, dim, (int64_t)made, err);
	return lt_views_finish(parts, made, ret);
}

/* What lies between two commas. */
struct term {
	enum { INDEX, SLICE, ELLIPSIS, NEW_DIM } kind;
	int64_t start, stop, step;
};

static bool skip(const char **p, const char *word)
{
	*p += strspn(*p, " \t\r\n");
	if (strncmp(*p, word, strlen(word)) != 0)
		return false;
	*p += strlen(word);
	return true;
}

/* One that is too large becomes the largest, which is right for a bound and wrong for any index. */
static bool read_number(const char **p, int64_t *out)
{
	char *end;
	int64_t n = strtoll(*p, &end, 10);

	if (end == *p)
		return false;
	*p = end;
	*out = n;
	return true;
}

static bool read_term(const char **p, struct term *term)
{
	bool number;

	*term = (struct term){ INDEX, 0, INT64_MAX, 1 };
	if (skip(p, "..."))
		term->kind = ELLIPSIS;
	else if (skip(p, "None"))
		term->kind = NEW_DIM;
	if (term->kind != INDEX)
		return true;
	number = read_number(p, &term->start);
	if (!skip(p, ":"))
		return number;
	term->kind = SLICE;
	read_number(p, &term->stop);
	if (skip(p, ":"))
		read_number(p, &term->step);
	return true;
}

/* Checks the whole text, and finds its first term and how many dimensions an ellipsis spans. */
static int check_index_text(const char **first, uint32_t *ellipsis_dims, const char *text,
			    const struct lt_tensor *t, struct lt_error *err)
{
	size_t counts[NEW_DIM + 1] = { 0 }, used;
	const char *p = text;
	bool bracket = skip(&p, "[");
	struct term term;

	*first = p;
	while (read_term(&p, &term)) {
		counts[term.kind]++;
		if (!skip(&p, ","))
			break;
	}
	if ((bracket && !skip(&p, "]")) || (skip(&p, "") && *p))
		return lt_fail(err, -EINVAL,
			       "'%s' is not an index such as [0, 2:10:2, ...]: see character %td",
			       LT_SHOW(lt_cstr(text)), p - text + 1);
	if (counts[ELLIPSIS] > 1)
		return lt_fail(err, -EINVAL, "'%s' has more than one ellipsis",
			       LT_SHOW(lt_cstr(text)));
	used = counts[INDEX] + counts[SLICE];
	if (used > t->rank || t->rank + counts[NEW_DIM] > LT_RANK_MAX)
		return lt_fail(err, -ERANGE, "'%s' has too many dimensions for %s",
			       LT_SHOW(lt_cstr(text)), LT_TYPE(t));
	*ellipsis_dims = t->rank - (uint32_t)used;
	return 0;
}

int lt_tensor_index(struct lt_tensor **out, const struct lt_tensor *t, const char *text,
		    struct lt_error *err)
{
	uint32_t dim = 0, ellipsis_dims = 0;
	struct lt_view v;
	struct term term;
	const char *p;
	int ret = check_index_text(&p, &ellipsis_dims, text, t, err);

	lt_view_start(&v, t);
	for (; !ret && read_term(&p, &term); skip(&p, ",")) {
		if (term.kind == INDEX)
			ret = apply_index(&v, dim, term.start, err);
		else if (term.kind == SLICE)
			ret = apply_slice(&v, dim++, term.start, term.stop, term.step, err);
		else if (term.kind == NEW_DIM)
			lt_view_insert(&v, dim++, 1, 1);
		else
			dim += ellipsis_dims;
	}
	return lt_view_finish(out, &v, ret, err);
}
