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

uint64_t lt_windows_origin(const struct lt_field_state *f, uint64_t seed, uint64_t epoch)
{
	if (!f->origins)
		return f->row_offset;
	return f->row_offset +
	       lt_epoch_key(seed, epoch, KEY_JITTER) % f->origins * (f->stride / f->origins);
}
