// SPDX-License-Identifier: MIT
/* How many windows a field has, and where they start in each epoch. */
#include "base/error.h"
#include "base/text.h"
#include "dataset/dataset.h"
#include "dataset/shuffle.h"

/* Among the uses of an epoch's key, which lazytensor-order(5) lists. */
#define KEY_JITTER 16

static bool is_cut_by_number(const struct lt_field_state *f)
{
	return !f->stack && !f->firsts && !f->documents.packing.starts;
}

/*
 * Every field moves by the same fraction of its stride, so that those with different rates stay in
 * step. The origins to choose among are therefore as many as divide every stride.
 */
static int share_jitter(struct lt_dataset *set, struct lt_error *err)
{
	struct lt_field_state *end = set->fields + set->count;
	uint64_t origins = 0, flags = 0;

	for (struct lt_field_state *f = set->fields; f < end; f++) {
		flags |= f->values.flags;
		origins = lt_common_divisor(f->stride, origins);
	}
	for (struct lt_field_state *f = set->fields; flags & LT_FIELD_JITTER && f < end; f++) {
		if (!f->window || !is_cut_by_number(f))
			return lt_fail(
				err, -EINVAL,
				"jitter moves the windows of all fields, but field '%s' has none that can move",
				LT_SHOW(lt_cstr(f->name)));
		f->origins = origins;
	}
	return 0;
}

static int count_alone(struct lt_field_state *f, struct lt_error *err)
{
	uint64_t rows = lt_column_rows(&f->values), window = lt_max(f->window, 1);
	uint64_t jitter = f->origins ? f->stride - f->stride / f->origins : 0;

	if (lt_within(f->row_offset, window, rows) && jitter <= rows - f->row_offset - window)
		f->samples = (rows - f->row_offset - window - jitter) / lt_max(f->stride, 1) + 1;
	else if (f->window || f->row_offset)
		return lt_fail(err, -EINVAL,
			       "field '%s': a window of %" PRIu64 "%s is longer than the %" PRIu64
			       " rows of its shards, such as %s",
			       LT_SHOW(lt_cstr(f->name)), window,
			       f->row_offset || jitter ? ", with its row_offset and jitter," : "",
			       rows, LT_LABEL(f->values.like));
	return 0;
}

/* Inputs end where their targets do. */
static void end_with(struct lt_dataset *set, const struct lt_field_state *targets)
{
	for (struct lt_field_state *f = set->fields; f < set->fields + set->count; f++)
		if (is_cut_by_number(f) && f->stride == targets->stride &&
		    lt_column_rows(&f->values) == lt_column_rows(&targets->values))
			f->samples = lt_min(f->samples, targets->samples);
}

int lt_windows_count(struct lt_dataset *set, struct lt_error *err)
{
	int ret = share_jitter(set, err);

	for (size_t i = 0; !ret && i < set->count; i++)
		if (is_cut_by_number(&set->fields[i]))
			ret = count_alone(&set->fields[i], err);
	for (size_t i = 0; !ret && i < set->count; i++)
		if (set->fields[i].row_offset)
			end_with(set, &set->fields[i]);
	return ret;
}

/* A number of @f's rows, in a unit that makes a sample as long in @other. */
static unsigned __int128 scaled(uint64_t rows, const struct lt_field_state *other)
{
	return (unsigned __int128)rows * other->stride;
}

static unsigned __int128 distance(unsigned __int128 a, unsigned __int128 b)
{
	return a > b ? a - b : b - a;
}

/* The rows that its first sample has to spare: its offset, and what it shares with the second. */
static uint64_t lead_of(const struct lt_field_state *f)
{
	return f->row_offset + lt_max(f->window, f->stride) - f->stride;
}

int lt_windows_compare(const struct lt_field_state *a, const struct lt_field_state *b,
		       struct lt_error *err)
{
	const struct lt_column *x = &a->values, *y = &b->values;
	unsigned __int128 slack;

	if (!(a->window || b->window) || !is_cut_by_number(a) || !is_cut_by_number(b) ||
	    x->count != y->count || (x->flags | y->flags) & LT_FIELD_UNPAIRED)
		return 0;
	/* A field may have rows of its own at its start, and the slower one's count is rounded. */
	slack = distance(scaled(lead_of(a), b), scaled(lead_of(b), a)) +
		lt_max(a->stride, b->stride) - 1;
	/* Rows that the last shards have to spare put nothing out of step. */
	for (size_t i = 1; i < x->count; i++)
		if (distance(scaled(x->starts[i], b), scaled(y->starts[i], a)) > slack)
			return lt_fail(
				err, -EINVAL,
				"fields '%s' and '%s' are out of step: %s ends at row %" PRIu64
				" of the first, and %s at row %" PRIu64
				" of the second; if their shards are not pairs, set LT_FIELD_UNPAIRED (unpaired=True)",
				LT_SHOW(lt_cstr(a->name)), LT_SHOW(lt_cstr(b->name)),
				LT_LABEL(x->shards[i - 1].tensor), x->starts[i],
				LT_LABEL(y->shards[i - 1].tensor), y->starts[i]);
	return 0;
}

uint64_t lt_windows_origin(const struct lt_field_state *f, uint64_t seed, uint64_t epoch)
{
	if (!f->origins)
		return f->row_offset;
	return f->row_offset +
	       lt_epoch_key(seed, epoch, KEY_JITTER) % f->origins * (f->stride / f->origins);
}
