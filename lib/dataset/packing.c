// SPDX-License-Identifier: MIT
/*
 * Packing whole documents into windows, by best fit decreasing. Neighbouring documents are packed
 * a group at a time, so that the cost is linear and a window's reads lie close together.
 * lazytensor-order(5) fixes the result.
 */
#include "base/error.h"
#include "dataset/dataset.h"

/* A group ends once its rows would fill this many windows. */
#define GROUP_WINDOWS 256

struct packer {
	struct lt_packing *out;
	uint64_t window, windows;
	size_t group; /* its first piece */
	uint64_t group_rows;
};

static int by_row(const struct lt_piece *a, const struct lt_piece *b)
{
	return (a->first > b->first) - (a->first < b->first);
}

static int longest_first(const void *x, const void *y)
{
	const struct lt_piece *a = x, *b = y;

	return a->rows == b->rows ? by_row(a, b) : a->rows > b->rows ? -1 : 1;
}

static int by_window(const void *x, const void *y)
{
	const struct lt_piece *a = x, *b = y;

	return a->window == b->window ? by_row(a, b) : a->window < b->window ? -1 : 1;
}

static void assign_windows(struct lt_piece *pieces, size_t count, uint32_t window)
{
	/* At most one window stays half empty, and the last piece can overfill the group by one. */
	uint32_t room[2 * (GROUP_WINDOWS + 1) + 1], opened = 0;

	for (struct lt_piece *p = pieces; p < pieces + count; p++) {
		uint32_t least = INT32_MAX;

		p->window = opened;
		for (uint32_t i = 0; i < opened && least; i++) {
			/* Where the piece does not fit, this wraps to more than any room. */
			if (room[i] - p->rows < least) {
				least = room[i] - p->rows;
				p->window = i;
			}
		}
		if (p->window == opened)
			room[opened++] = window;
		room[p->window] -= p->rows;
	}
}

static int add_start(struct packer *p, uint64_t piece, struct lt_error *err)
{
	uint64_t *starts = lt_grow(p->out->starts, p->windows, sizeof(*starts));

	if (!starts)
		return lt_fail_nomem(err);
	p->out->starts = starts;
	starts[p->windows++] = piece;
	return 0;
}

static int pack_group(struct packer *p, struct lt_error *err)
{
	struct lt_piece *pieces = p->out->pieces + p->group;
	size_t count = p->out->count - p->group;
	int ret = 0;

	qsort(pieces, count, sizeof(*pieces), longest_first);
	assign_windows(pieces, count, (uint32_t)p->window);
	qsort(pieces, count, sizeof(*pieces), by_window);
	for (size_t i = 0; !ret && i < count; i++)
		if (!i || pieces[i].window != pieces[i - 1].window)
			ret = add_start(p, p->group + i, err);
	p->group = p->out->count;
	p->group_rows = 0;
	return ret;
}

/* One that is longer than a window is cut into as many as it takes, so that nothing is lost. */
static int add_document(void *arg, uint64_t first, uint64_t rows, struct lt_error *err)
{
	struct packer *p = arg;
	int ret = 0;

	for (uint64_t n; !ret && rows; first += n, rows -= n) {
		struct lt_piece *pieces = lt_grow(p->out->pieces, p->out->count, sizeof(*pieces));

		if (!pieces)
			return lt_fail_nomem(err);
		n = lt_min(rows, p->window);
		p->out->pieces = pieces;
		pieces[p->out->count++] = (struct lt_piece){ .first = first, .rows = (uint32_t)n };
		p->group_rows += n;
		if (p->group_rows >= GROUP_WINDOWS * p->window)
			ret = pack_group(p, err);
	}
	return ret;
}

int lt_packing_init(struct lt_field_state *f, struct lt_context *ctx, struct lt_error *err)
{
	struct packer p = { .out = &f->documents.packing, .window = f->window };
	int ret = (f->offsets.count ? lt_offsets_each : lt_end_tokens_each)(f, ctx, add_document,
									    &p, err);

	if (!ret && p.group_rows)
		ret = pack_group(&p, err);
	f->samples = p.windows;
	/* Only reading ahead goes by this. */
	f->stride = lt_max(lt_column_rows(&f->values) / lt_max(p.windows, 1), 1);
	return ret ? ret : add_start(&p, p.out->count, err);
}
