// SPDX-License-Identifier: MIT
/* Strided copies. */
#include "load/box.h"

/* Reading this much that is not wanted costs less than another system call. */
#define GAP_MAX (2 * KiB)
/* Tiles aim for source runs this many times longer than destination runs: a run read is a call. */
#define READ_BIAS 64
/* Between rows in scratch, so that walking down a column does not hit one cache set. */
#define ROW_PADDING 64

/* Sorts the dimensions by one side's strides, outermost first. */
static void sort_dims(struct lt_box *box, bool by_source)
{
	for (unsigned int i = 1, j; i < box->rank; i++) {
		struct lt_dim dim = box->dims[i];

		for (j = i; j && (by_source ? box->dims[j - 1].from < dim.from :
					      box->dims[j - 1].to < dim.to);
		     j--)
			box->dims[j] = box->dims[j - 1];
		box->dims[j] = dim;
	}
}

/* Adds an outer dimension, or lengthens the last one added if both sides run on from it. */
static void add_dim(struct lt_box *box, struct lt_dim dim)
{
	struct lt_dim *inner = &box->dims[box->rank ? box->rank - 1 : 0];

	if (dim.size == 1)
		return;
	if (box->rank && dim.from == inner->size * inner->from && dim.to == inner->size * inner->to)
		inner->size *= dim.size;
	else
		box->dims[box->rank++] = dim;
}

void lt_box_init(struct lt_box *box, const struct lt_tensor *source, uint64_t from,
		 const struct lt_tensor *dest)
{
	uint64_t item = source->itemsize, dense = item;

	box->from = from;
	box->to = 0;
	box->unit = (unsigned int)lt_min(item & -item, 16);
	box->rank = 0;
	add_dim(box, (struct lt_dim){ item / box->unit, box->unit, box->unit });
	for (uint32_t i = source->rank; i--; dense *= (uint64_t)source->shape[i])
		add_dim(box, (struct lt_dim){ (uint64_t)source->shape[i],
					      (uint64_t)source->strides[i] * item,
					      dest ? (uint64_t)dest->strides[i] * item : dense });
	if (!box->rank)
		box->dims[box->rank++] = (struct lt_dim){ 1, box->unit, box->unit };
}

uint64_t lt_box_nbytes(const struct lt_box *box)
{
	uint64_t nbytes = box->unit;

	for (unsigned int i = 0; i < box->rank; i++)
		nbytes *= box->dims[i].size;
	return nbytes;
}

/* Halves the tile along the dimension whose runs can best spare it, or along the outermost. */
static void halve(struct lt_tiler *t, bool outermost)
{
	unsigned int best = 0;
	double most = -1;

	for (unsigned int i = 0; i < t->box.rank; i++) {
		const struct lt_dim *dim = &t->box.dims[i];
		double step = dim->from / READ_BIAS < dim->to ? (double)dim->from :
								(double)dim->to * READ_BIAS;
		double reach = step * (double)t->tile[i];

		if (t->tile[i] > 1 && reach > most) {
			best = i;
			most = reach;
			if (outermost)
				break;
		}
	}
	t->tile[best] = (t->tile[best] + 1) / 2;
}

static uint64_t tile_nbytes(const struct lt_tiler *t)
{
	uint64_t nbytes = t->box.unit;

	for (unsigned int i = 0; i < t->box.rank; i++)
		nbytes *= t->tile[i];
	return nbytes;
}

static void start_whole(struct lt_tiler *t, bool by_source)
{
	sort_dims(&t->box, by_source);
	for (unsigned int i = 0; i < t->box.rank; i++) {
		t->tile[i] = t->box.dims[i].size;
		t->at[i] = 0;
	}
	t->done = false;
}

void lt_tiler_start(struct lt_tiler *t, enum lt_tile_order order, uint64_t limit)
{
	uint64_t room = limit / t->box.unit;

	start_whole(t, order != LT_TILES_LOGICAL);
	if (order == LT_TILES_BALANCED) {
		while (tile_nbytes(t) > limit)
			halve(t, false);
		return;
	}
	/* Inner dimensions whole, then a part of one, then a single index of each of the rest. */
	for (unsigned int i = t->box.rank; i--;) {
		t->tile[i] = lt_min(t->tile[i], room);
		room = lt_max(room / t->box.dims[i].size, 1);
	}
}

void lt_tiler_next(struct lt_tiler *t, struct lt_box *tile)
{
	unsigned int i;

	tile->from = t->box.from;
	tile->to = t->box.to;
	tile->unit = t->box.unit;
	tile->rank = t->box.rank;
	for (i = 0; i < t->box.rank; i++) {
		const struct lt_dim *dim = &t->box.dims[i];

		tile->dims[i] = (struct lt_dim){ lt_min(t->tile[i], dim->size - t->at[i]),
						 dim->from, dim->to };
		tile->from += t->at[i] * dim->from;
		tile->to += t->at[i] * dim->to;
	}
	while (i && (t->at[i - 1] += t->tile[i - 1]) >= t->box.dims[i - 1].size)
		t->at[--i] = 0;
	t->done = !i;
}

/* Steps through the first @rank dimensions, moving both offsets. False once it has wrapped. */
static bool step(const struct lt_dim *dims, unsigned int rank, uint64_t *at, uint64_t *from,
		 uint64_t *to)
{
	while (rank--) {
		*from += dims[rank].from;
		*to += dims[rank].to;
		if (++at[rank] < dims[rank].size)
			return true;
		*from -= at[rank] * dims[rank].from;
		*to -= at[rank] * dims[rank].to;
		at[rank] = 0;
	}
	return false;
}

static inline void copy_units(char *to, const char *from, struct lt_dim dim, size_t unit)
{
	for (uint64_t i = 0; i < dim.size; i++)
		memcpy(to + i * dim.to, from + i * dim.from, unit);
}

static void copy_line(char *to, const char *from, struct lt_dim dim, unsigned int unit)
{
	if (dim.from == unit && dim.to == unit)
		memcpy(to, from, dim.size * unit);
	else if (unit == 1)
		copy_units(to, from, dim, 1);
	else if (unit == 2)
		copy_units(to, from, dim, 2);
	else if (unit == 4)
		copy_units(to, from, dim, 4);
	else if (unit == 8)
		copy_units(to, from, dim, 8);
	else
		copy_units(to, from, dim, 16);
}

/* Writes in the destination's order, and reads from scratch, where order costs little. */
static void scatter(struct lt_box *box, const char *from, char *to)
{
	uint64_t at[LT_BOX_RANK] = { 0 }, in = 0, out = 0;
	unsigned int line = 0;

	sort_dims(box, false);
	for (unsigned int i = 1; i < box->rank; i++)
		if (box->dims[i].size > 1)
			line = i;
	do
		copy_line(to + out, from + in, box->dims[line], box->unit);
	while (step(box->dims, line, at, &in, &out));
}

/*
 * How a tile lies in scratch. Dimensions from @outer on are close enough to be read as one run,
 * gaps and all; the others take a read each.
 */
struct packing {
	unsigned int outer;
	uint64_t stride[LT_BOX_RANK];
	uint64_t size;
};

static void pack(struct packing *k, const struct lt_tiler *t)
{
	const struct lt_dim *dims = t->box.dims;
	unsigned int i = t->box.rank;

	k->size = t->box.unit;
	for (; i && (t->tile[i - 1] == 1 || dims[i - 1].from <= k->size + GAP_MAX); i--) {
		k->stride[i - 1] = dims[i - 1].from;
		k->size += (t->tile[i - 1] - 1) * dims[i - 1].from;
	}
	k->outer = i;
	if (i && k->size >= 8 * (uint64_t)ROW_PADDING)
		k->size += ROW_PADDING;
	while (i--) {
		k->stride[i] = k->size;
		if (!lt_mul_fits(&k->size, k->size, t->tile[i]))
			k->size = INT64_MAX;
	}
}

static int read_tile(const struct lt_box *tile, const struct packing *k, struct lt_reader *reader,
		     unsigned int swap, char *scratch, struct lt_error *err)
{
	uint64_t at[LT_BOX_RANK] = { 0 }, run = tile->unit, in = tile->from, out = 0;
	struct lt_dim rows[LT_BOX_RANK];
	unsigned int outer = 0;
	int ret;

	for (unsigned int i = 0; i < tile->rank; i++) {
		if (i < k->outer)
			rows[outer++] = (struct lt_dim){ tile->dims[i].size, tile->dims[i].from,
							 k->stride[i] };
		else
			run += (tile->dims[i].size - 1) * tile->dims[i].from;
	}
	do {
		ret = lt_reader_read(reader, scratch + out, run, in, err);
		if (!ret && swap)
			lt_swap_bytes(scratch + out, run, swap);
	} while (!ret && step(rows, outer, at, &in, &out));
	return ret;
}

int lt_box_gather(const struct lt_box *box, struct lt_reader *reader, char *to, unsigned int swap,
		  char *scratch, struct lt_error *err)
{
	struct lt_tiler t = { .box = *box };
	struct packing k = { 0 };
	struct lt_box tile;

	t.box.to = 0;
	start_whole(&t, true);
	/* Cutting only the outermost dimension keeps a stream's reads in order. */
	for (pack(&k, &t); k.size > LT_BOX_SCRATCH; pack(&k, &t))
		halve(&t, lt_source_is_stream(reader->source));

	while (!t.done) {
		int ret;

		lt_tiler_next(&t, &tile);
		ret = read_tile(&tile, &k, reader, swap, scratch, err);
		if (ret)
			return ret;
		for (unsigned int i = 0; i < tile.rank; i++)
			tile.dims[i].from = k.stride[i];
		scatter(&tile, scratch, to + tile.to);
	}
	return 0;
}
