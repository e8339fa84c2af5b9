// SPDX-License-Identifier: MIT
/* Decoding any range of a scaled weight, from the windows of its parts that the range needs. */
#include "compute/scaled/source.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/opts.h"
#include "compute/cpu/cpu.h"
#include "tensor/tensor.h"

/* The most values that are decoded at once. They are scaled while in the core's cache. */
#define WINDOW_MAX (128 * KiB)
#define VALUE sizeof(float)

struct scaled_source {
	struct lt_source source;
	struct lt_scaled s;
	struct lt_source *inputs[LT_SCALED_PARTS];
	char name[];
};

/* NOLINTBEGIN(bugprone-macro-parentheses): @m is a name that it declares */
#define for_each_part(m, s)                                                                        \
	for (const struct lt_stored_matrix *m = (s)->parts; m < (s)->parts + LT_SCALED_PARTS; m++) \
		if (m->storage)
/* NOLINTEND(bugprone-macro-parentheses) */

static const struct lt_scaled *scaled_of(struct lt_source *source)
{
	return &container_of(source, struct scaled_source, source)->s;
}

static bool has(const struct lt_scaled *s, enum lt_scaled_part part)
{
	return s->parts[part].storage;
}

/* A failure in another file than that of the codes names it. */
static int read_part(void *out, uint64_t out_pitch, const struct lt_scaled *s,
		     enum lt_scaled_part part, struct lt_window w, struct lt_error *err)
{
	const char *file = s->parts[part].storage->source->name;
	int ret = lt_matrix_read(out, out_pitch, &s->parts[part], w, err);

	if (ret && strcmp(file, s->parts[LT_PART_CODES].storage->source->name) != 0)
		return lt_fail_in(err, ret, "%s", file);
	return ret;
}

/* The scales of a window of codes. With groups, these are all that it might have. */
static struct lt_window scales_of(const struct lt_scaled *s, struct lt_window w)
{
	const struct lt_stored_matrix *scales = &s->parts[LT_PART_SCALES];
	struct lt_window g = { w.matrix, w.row / s->block_rows, w.column / s->block_columns, 0, 0 };

	g.rows = lt_div_up(w.row + w.rows, s->block_rows) - g.row;
	g.columns = lt_div_up(w.column + w.columns, s->block_columns) - g.column;
	if (has(s, LT_PART_GROUPS) && s->groups_rows)
		return (struct lt_window){ w.matrix, 0, g.column, scales->rows, g.columns };
	if (has(s, LT_PART_GROUPS))
		return (struct lt_window){ w.matrix, g.row, 0, g.rows, scales->columns };
	return g;
}

static struct lt_window groups_of(const struct lt_scaled *s, struct lt_window w)
{
	return s->groups_rows ? (struct lt_window){ w.matrix, 0, w.row, 1, w.rows } :
				(struct lt_window){ w.matrix, 0, w.column, 1, w.columns };
}

/* Reads the scales of @g, and then as many zero points. */
static int read_scales(float *out, const struct lt_scaled *s, struct lt_window g,
		       struct lt_error *err)
{
	uint64_t count = g.rows * g.columns;
	float global = 1, *zeros = out + count;
	int ret = read_part(out, g.columns * VALUE, s, LT_PART_SCALES, g, err);

	if (!ret && has(s, LT_PART_GLOBAL))
		ret = read_part(&global, 0, s, LT_PART_GLOBAL,
				(struct lt_window){ g.matrix, 0, 0, 1, 1 }, err);
	if (!ret && has(s, LT_PART_ZEROS))
		ret = read_part(zeros, g.columns * VALUE, s, LT_PART_ZEROS, g, err);
	else
		memset(zeros, 0, count * VALUE);
	if (!ret && (has(s, LT_PART_GLOBAL) || s->zero_offset != 0))
		lt_kernels_of(s->parts->storage->source->ctx)
			->adjust_scales(out, zeros, count, global, s->global_divides,
					s->zero_offset);
	return ret;
}

/* Gives each row or column of @w the number of its group, and narrows @g to the groups in use. */
static int read_groups(float *groups, struct lt_window *g, const struct lt_scaled *s,
		       struct lt_window w, struct lt_error *err)
{
	struct lt_window own = groups_of(s, w);
	uint64_t *first = s->groups_rows ? &g->row : &g->column;
	uint64_t *count = s->groups_rows ? &g->rows : &g->columns;
	uint64_t least = UINT64_MAX, most = 0;
	int ret = read_part(groups, 0, s, LT_PART_GROUPS, own, err);

	if (ret)
		return ret;
	for (uint64_t i = 0; i < own.columns; i++) {
		uint64_t unordered = (own.column + i) / s->block_columns;

		/* compressed-tensors leaves -1 where it has not reordered the columns. */
		if (groups[i] == -1 && !s->groups_rows)
			groups[i] = (float)unordered;
		if (!(groups[i] >= 0 && groups[i] < (float)*count))
			return lt_fail(err, -EBADMSG,
				       "its g_idx names group %.0f, and it has scales for %" PRIu64,
				       groups[i], *count);
		least = lt_min(least, (uint64_t)groups[i]);
		most = lt_max(most, (uint64_t)groups[i]);
	}
	*first = least;
	*count = most - least + 1;
	return 0;
}

/* @scales are those of @g, and are followed by the zero points, and then by room for a row of each.
 */
static void rescale(char *out, uint64_t out_pitch, const struct lt_scaled *s, struct lt_window w,
		    struct lt_window g, float *scales, const float *groups)
{
	const struct lt_kernels *kernels = lt_kernels_of(s->parts->storage->source->ctx);
	uint64_t count = g.rows * g.columns;
	float *each = scales + 2 * count;

	for (uint64_t i = 0; i < w.rows; i++, out += out_pitch) {
		uint64_t row = groups && s->groups_rows ? (uint64_t)groups[i] :
							  (w.row + i) / s->block_rows;
		const float *own = scales + (row - g.row) * g.columns;

		if (!groups || s->groups_rows) {
			kernels->rescale(out, w.columns, own, own + count, s->block_columns,
					 w.column % s->block_columns);
			continue;
		}
		for (uint64_t k = 0; k < w.columns; k++) {
			uint64_t group = (uint64_t)(int32_t)groups[k] - g.column;

			each[k] = own[group];
			each[w.columns + k] = own[count + group];
		}
		kernels->rescale(out, w.columns, each, each + w.columns, 1, 0);
	}
}

static int apply_scales(char *out, uint64_t out_pitch, const struct lt_scaled *s,
			struct lt_window w, struct lt_window g, const float *groups,
			struct lt_error *err)
{
	float *scales = malloc(2 * (g.rows * g.columns + (groups ? w.columns : 1)) * VALUE);
	int ret = scales ? read_scales(scales, s, g, err) : lt_fail_nomem(err);

	if (!ret)
		rescale(out, out_pitch, s, w, g, scales, groups);
	free(scales);
	return ret;
}

static int apply_grouped_scales(char *out, uint64_t out_pitch, const struct lt_scaled *s,
				struct lt_window w, struct lt_error *err)
{
	struct lt_window g = scales_of(s, w), row = w;
	float *groups = malloc(lt_max(groups_of(s, w).columns, 1) * VALUE);
	int ret = groups ? read_groups(groups, &g, s, w, err) : lt_fail_nomem(err);

	if (!ret && g.rows <= w.rows) {
		ret = apply_scales(out, out_pitch, s, w, g, groups, err);
	} else {
		/* Reordered rows can span more groups than there are rows. */
		for (uint64_t i = 0; !ret && i < w.rows; i++) {
			row.row = w.row + i;
			g.row = (uint64_t)groups[i];
			row.rows = g.rows = 1;
			ret = apply_scales(out + i * out_pitch, 0, s, row, g, groups + i, err);
		}
	}
	free(groups);
	return ret;
}

static int decode(char *out, uint64_t out_pitch, const struct lt_scaled *s, struct lt_window w,
		  struct lt_error *err)
{
	int ret = read_part(out, out_pitch, s, LT_PART_CODES, w, err);

	if (ret)
		return ret;
	if (has(s, LT_PART_GROUPS))
		return apply_grouped_scales(out, out_pitch, s, w, err);
	return apply_scales(out, out_pitch, s, w, scales_of(s, w), NULL, err);
}

/* The window of one value. */
static struct lt_window window_at(const struct lt_scaled *s, uint64_t value)
{
	const struct lt_stored_matrix *codes = &s->parts[LT_PART_CODES];
	uint64_t row = value / codes->columns;

	return (struct lt_window){ row / codes->rows, row % codes->rows, value % codes->columns, 1,
				   1 };
}

/* The first window of a run of @count values: a part of a row, or whole rows of one matrix. */
static struct lt_window window_from(const struct lt_scaled *s, uint64_t value, uint64_t count)
{
	const struct lt_stored_matrix *codes = &s->parts[LT_PART_CODES];
	struct lt_window w = window_at(s, value);

	w.columns = lt_min(count, codes->columns - w.column);
	if (!w.column && count >= codes->columns)
		w.rows = lt_min(count / codes->columns, codes->rows - w.row);
	return w;
}

/* Windows cannot supply the terms of a member's CRC, so each member is read once for that. */
static int check_crcs(const struct lt_scaled *s, struct lt_error *err)
{
	int ret = 0;

	for_each_part(m, s)
		if (!ret)
			ret = lt_storage_check_crc(m->storage, err);
	return ret;
}

static int read_run(const struct lt_scaled *s, char *out, uint64_t offset, uint64_t length,
		    struct lt_error *err)
{
	int ret = check_crcs(s, err);

	for (uint64_t n; !ret && length; length -= n, offset += n, out += n) {
		bool whole = offset % VALUE == 0 && length >= VALUE;
		struct lt_window w = window_from(s, offset / VALUE,
						 whole ? lt_min(length / VALUE, WINDOW_MAX) : 1);
		char one[VALUE];

		n = lt_min(w.rows * w.columns * VALUE - offset % VALUE, length);
		ret = decode(whole ? out : one, w.columns * VALUE, s, w, err);
		if (!ret && !whole)
			memcpy(out, one + offset % VALUE, n);
	}
	return ret;
}

static int scaled_readv(struct lt_source *source, struct iovec *iov, int count, uint64_t offset,
			struct lt_error *err)
{
	int ret = 0;

	for (; !ret && count--; offset += iov++->iov_len)
		ret = read_run(scaled_of(source), iov->iov_base, offset, iov->iov_len, err);
	return ret;
}

/* Runs that lie one below the other in a matrix are a window, whose rows share reads and scales. */
static int scaled_read_runs(struct lt_source *source, char *out, uint64_t out_pitch,
			    struct lt_runs runs, struct lt_error *err)
{
	const struct lt_scaled *s = scaled_of(source);
	const struct lt_stored_matrix *codes = &s->parts[LT_PART_CODES];
	int ret = check_crcs(s, err);

	for (uint64_t done = 0, n; !ret && done < runs.count; done += n) {
		uint64_t offset = runs.offset + done * runs.pitch;
		struct lt_window w = window_at(s, offset / VALUE);

		w.columns = runs.length / VALUE;
		n = 1;
		if ((offset | runs.length) % VALUE || runs.pitch != codes->columns * VALUE ||
		    w.column + w.columns > codes->columns || w.columns > WINDOW_MAX || !w.columns) {
			ret = read_run(s, out + done * out_pitch, offset, runs.length, err);
			continue;
		}
		n = lt_min(runs.count - done, codes->rows - w.row);
		w.rows = n = lt_min(n, WINDOW_MAX / w.columns);
		ret = decode(out + done * out_pitch, out_pitch, s, w, err);
	}
	return ret;
}

static size_t scaled_needs(struct lt_source *source, uint64_t offset, uint64_t *length,
			   struct lt_range ranges[LT_NEEDS_MAX])
{
	const struct lt_scaled *s = scaled_of(source);
	uint64_t skip = offset % VALUE;
	struct lt_window w = window_from(s, offset / VALUE, lt_div_up(skip + *length, VALUE));
	const struct lt_window windows[LT_SCALED_PARTS] = {
		[LT_PART_CODES] = w,
		[LT_PART_SCALES] = scales_of(s, w),
		[LT_PART_ZEROS] = scales_of(s, w),
		[LT_PART_GLOBAL] = { w.matrix, 0, 0, 1, 1 },
		[LT_PART_GROUPS] = groups_of(s, w),
	};
	size_t count = 0;

	*length = lt_min(*length, w.rows * w.columns * VALUE - skip);
	for_each_part(m, s)
		ranges[count++] = lt_matrix_range(m, windows[m - s->parts]);
	return count;
}

static void scaled_free(struct lt_source *source)
{
	for_each_part(m, scaled_of(source))
		lt_storage_unref(m->storage);
	free(source);
}

static const struct lt_source_ops scaled_ops = {
	.readv = scaled_readv,
	.read_runs = scaled_read_runs,
	.needs = scaled_needs,
	.free = scaled_free,
};

int lt_scaled_source_new(struct lt_source **out, const struct lt_scaled *scaled,
			 struct lt_error *err)
{
	const struct lt_stored_matrix *codes = &scaled->parts[LT_PART_CODES];
	struct scaled_source *made = calloc(1, sizeof(*made) + scaled->stored_name.len + 1);
	size_t count = 0;
	int ret;

	if (!made)
		return lt_fail_nomem(err);
	made->s = *scaled;
	made->s.stored_name.data =
		memcpy(made->name, scaled->stored_name.data, scaled->stored_name.len);
	/* Each input is checked after every read, so a file that holds several parts is listed
	 * once. */
	for_each_part(m, scaled)
		if (!count || m->storage->source != made->inputs[count - 1])
			made->inputs[count++] = m->storage->source;
	ret = lt_source_derive(&made->source, &scaled_ops, made->inputs, count,
			       scaled->matrices * codes->rows * codes->columns * VALUE, err);
	if (ret) {
		free(made);
		return ret;
	}
	for_each_part(m, scaled)
		lt_storage_ref(m->storage);
	*out = &made->source;
	return 0;
}

int lt_tensor_scaling(struct lt_scaling *scaling, const struct lt_tensor *tensor,
		      struct lt_error *err)
{
	struct lt_source *source = tensor->storage->source;
	const struct lt_scaled *s;
	struct lt_scaling found;

	if (!source || source->ops != &scaled_ops)
		return lt_fail(err, -ENODATA, "%s: it is not decoded from scales",
			       LT_LABEL(tensor));
	s = scaled_of(source);
	found = (struct lt_scaling){
		.scheme = s->scheme,
		.stored_name = s->stored_name,
		.stored_bytes = s->stored_bytes,
		.bits = source->size ? 32 * (double)s->stored_bytes / (double)source->size : 0,
	};
	return lt_opts_return(scaling, &found, sizeof(found), err);
}
