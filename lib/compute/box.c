// SPDX-License-Identifier: MIT
/* Strided reads. */
#include "compute/box.h"

#include "base/error.h"
#include "io/cache.h"

/* A stream decodes its gaps anyway, and would start again for each run that overlaps the last. */
#define STREAM_GAP LT_BOX_SCRATCH
/* A source that takes many runs in one call would have to compute its gaps. */
#define COMPUTED_GAP 256
/* Tiles aim for source runs this many times longer than destination runs: a run read is a call. */
#define WARM_BIAS 64
#define COLD_BIAS 256
#define COMPUTED_BIAS 4
/* Between rows in scratch, so that walking down a column does not hit one cache set. */
#define ROW_PADDING 64
#define UNIT_MAX 16

static uint64_t source_bytes(const struct lt_iter *box, uint64_t count)
{
	return lt_dtype_bytes(box->operands[1].dtype, count);
}

static bool keeps_blocks(const struct lt_iter *box, unsigned int k)
{
	uint64_t block = lt_dtypes[box->operands[k].dtype].block_elems;

	for (const struct lt_dim *dim = box->dims; dim < box->dims + box->rank; dim++)
		if ((dim->stride[k] == 1 ? dim->size : dim->stride[k]) % block)
			return false;
	return true;
}

/*
 * Tiles are cut between units and between elements. With units that do not divide a large element,
 * the least tile would be up to 16 elements, and might not fit a slot.
 */
static void fit_units(struct lt_iter *box, uint64_t itemsize)
{
	static const enum lt_dtype units[] = { LT_U8, LT_U16, LT_U32, LT_U64, LT_C128 };
	enum lt_dtype unit = units[__builtin_ctzll(itemsize | UNIT_MAX)];
	uint64_t times = lt_dtype_count(unit, source_bytes(box, 1));

	box->dims->size *= times;
	for (unsigned int k = 0; k < 2; k++) {
		box->operands[k].dtype = unit;
		for (uint32_t d = 1; d < box->rank; d++)
			box->dims[d].stride[k] *= times;
	}
}

int lt_box_init(struct lt_iter *box, const struct lt_tensor *source, const struct lt_tensor *dest,
		enum lt_dtype dtype, struct lt_error *err)
{
	lt_iter_init(box, source->shape, source->rank,
		     (const struct lt_tensor *[LT_OPERANDS]){ dest, source });
	if (!dest)
		lt_iter_pack(box, 0, 0, box->rank);
	box->operands[0].dtype = dtype;
	lt_iter_order(box, 0);
	if (!keeps_blocks(box, 0) || !keeps_blocks(box, 1))
		return lt_fail(err, -ENOTSUP,
			       "rows of %s to %s are not whole bytes, so both must be contiguous",
			       LT_TYPE(source), lt_dtype_name(dtype));
	if (dtype == source->dtype)
		lt_iter_to_units(box, source->itemsize, false);
	if (source->itemsize > UNIT_MAX)
		fit_units(box, source->itemsize);
	return 0;
}

bool lt_box_is_transposed(const struct lt_iter *box)
{
	uint64_t longest = 0;

	for (const struct lt_dim *dim = box->dims; dim < box->dims + box->rank; dim++) {
		if (dim->stride[1] && dim->stride[1] < longest)
			return true;
		longest = lt_max(longest, dim->stride[1]);
	}
	return false;
}

bool lt_box_is_one_run(const struct lt_iter *box, uint64_t gap)
{
	uint64_t reach = 1;

	for (const struct lt_dim *dim = box->dims; dim < box->dims + box->rank; dim++) {
		if (dim->stride[1] < reach || source_bytes(box, dim->stride[1] - reach) > gap)
			return false;
		reach += (dim->size - 1) * dim->stride[1];
	}
	return true;
}

/* No grain where none is needed: a tile in order must get down to a single row. */
static uint64_t grain_along(const struct lt_iter *box, uint32_t d, uint64_t grain)
{
	const uint64_t *stride = box->dims[d].stride;
	enum lt_dtype from = box->operands[1].dtype;

	if (stride[1] == 1 && lt_dtype_is_packed(from))
		return grain;
	if (stride[0] != 1)
		return 1;
	return lt_dtype_is_quantised(from) ? lt_dtypes[box->operands->dtype].block_elems : grain;
}

/* Halves the tile where that shortens its runs least; with no @bias, in the outermost dimension. */
static bool halve(struct lt_tiles *tiles, const struct lt_iter *box, uint64_t grain, uint64_t bias)
{
	uint64_t *best = NULL, half = 0;
	double most = -1;

	for (uint32_t d = box->rank; d-- && (bias || !best);) {
		const uint64_t *stride = box->dims[d].stride;
		uint64_t size =
			lt_round_up(lt_div_up(tiles->size[d], 2), grain_along(box, d, grain));
		double reach = fmin((double)stride[1], (double)stride[0] * (double)bias) *
			       (double)tiles->size[d];

		if (size < tiles->size[d] && reach > most) {
			best = &tiles->size[d];
			half = size;
			most = reach;
		}
	}
	if (best)
		*best = half;
	return best;
}

/* A direct read needs an address that is congruent to its offset, and room to widen to blocks. */
static uint64_t pitch_after(uint64_t size, uint64_t in_source, const struct lt_iter *box, bool cold)
{
	uint64_t pitch = size;

	if (cold) {
		pitch += 2 * (uint64_t)LT_DIRECT_ALIGN;
		pitch += (in_source - pitch) % LT_DIRECT_ALIGN;
	} else if (size >= 8 * (uint64_t)ROW_PADDING) {
		pitch += ROW_PADDING;
	}
	while (pitch % lt_dtypes[box->operands[1].dtype].block_bytes)
		pitch += cold ? LT_DIRECT_ALIGN : 1;
	return pitch;
}

static void pack(struct lt_packing *k, const struct lt_iter *box, const struct lt_tiles *tiles,
		 uint64_t gap, bool cold)
{
	uint64_t cut_gap = gap / 8;
	uint64_t reach = 1;
	uint32_t d = 0;

	for (; d < box->rank; d++) {
		k->pitch[d] = source_bytes(box, box->dims[d].stride[1]);
		if (tiles->size[d] > 1 && k->pitch[d] > source_bytes(box, reach) + gap)
			break;
		reach += (tiles->size[d] - 1) * box->dims[d].stride[1];
		/*
		 * The rest of a dimension that is cut is another tile's, and would be read twice.
		 */
		if (cold && tiles->size[d] < box->dims[d].size)
			gap = cut_gap;
	}
	k->inner = d;
	k->size = source_bytes(box, reach);
	for (k->runs = 1; d < box->rank; d++) {
		k->pitch[d] =
			pitch_after(k->size, source_bytes(box, box->dims[d].stride[1]), box, cold);
		k->runs *= tiles->size[d];
		if (tiles->size[d] > 1 && !lt_mul_fits(&k->size, k->pitch[d], tiles->size[d]))
			k->size = INT64_MAX;
	}
}

static uint64_t tile_count(const struct lt_tiles *tiles, const struct lt_iter *box)
{
	uint64_t count = 1;

	for (uint32_t d = 0; d < box->rank; d++)
		count *= tiles->size[d];
	return count;
}

void lt_tiler_start(struct lt_tiler *t, enum lt_tile_order order, uint64_t limit, uint64_t room,
		    uint64_t gap)
{
	uint64_t bias = order == LT_TILES_BALANCED ? COLD_BIAS : 0;
	bool fits = false;

	lt_iter_sort(&t->box, order != LT_TILES_LOGICAL, 0, t->box.rank);
	lt_tiles_fill(&t->tiles, &t->box, order == LT_TILES_LOGICAL ? limit : INT64_MAX, t->grain);
	do {
		pack(&t->cold, &t->box, &t->tiles, gap, true);
		fits = t->cold.size <= room && t->cold.runs <= LT_RUNS_MAX;
	} while ((tile_count(&t->tiles, &t->box) > limit || (room && !fits)) &&
		 halve(&t->tiles, &t->box, t->grain, bias));
	if (!fits || !room)
		t->cold.runs = 0;
	t->next = 0;
	t->count = lt_tiles_count(&t->tiles, &t->box, 0, t->box.rank);
}

uint64_t lt_box_runs(struct lt_iter *runs, const struct lt_iter *tile, const struct lt_packing *k,
		     uint64_t origin)
{
	uint64_t reach = 1;

	lt_iter_flat(runs, NULL, LT_U8, NULL, LT_U8, 1);
	runs->operands[1].at = origin + source_bytes(tile, tile->operands[1].at);
	for (uint32_t d = 0; d < tile->rank; d++) {
		const struct lt_dim *dim = &tile->dims[d];

		if (d < k->inner)
			reach += (dim->size - 1) * dim->stride[1];
		else
			runs->dims[runs->rank++] = (struct lt_dim){
				dim->size, { k->pitch[d], source_bytes(tile, dim->stride[1]) }
			};
	}
	return source_bytes(tile, reach);
}

void lt_box_copy(struct lt_iter *box, const struct lt_cpu *cpu)
{
	enum lt_dtype dtype = box->operands->dtype;

	lt_iter_order(box, 0);
	if (dtype == box->operands[1].dtype)
		lt_iter_to_units(box, lt_dtypes[dtype].block_bytes, false);
	lt_cpu_map(cpu, box, LT_OP_COPY, LT_DTYPE_NONE);
}

void lt_box_unpack(struct lt_iter *tile, const struct lt_packing *k, char *buffer,
		   const struct lt_cpu *cpu)
{
	tile->operands[1].data = buffer;
	tile->operands[1].at = 0;
	for (uint32_t d = k->inner; d < tile->rank; d++)
		tile->dims[d].stride[1] = lt_dtype_count(tile->operands[1].dtype, k->pitch[d]);
	lt_box_copy(tile, cpu);
}

/* Runs that need no more than moving are read straight to their place. */
static bool lands_in_place(const struct lt_iter *tile, const struct lt_packing *k)
{
	const struct lt_dim *dim = tile->dims;

	return tile->operands[0].dtype == tile->operands[1].dtype &&
	       !lt_dtype_is_packed(tile->operands->dtype) && k->inner == 1 && dim->stride[0] == 1 &&
	       dim->stride[1] == 1;
}

/* All the runs along @dim, whose strides are in bytes. */
static int read_runs(struct lt_reader *reader, char *to, uint64_t length, uint64_t offset,
		     const struct lt_dim *dim, struct lt_error *err)
{
	struct lt_runs runs = { offset, length, dim->stride[1], dim->size };

	reader->bytes_read += length * dim->size;
	return reader->source->ops->read_runs(reader->source, to, dim->stride[0], runs, err);
}

static int gather_tile(struct lt_iter *tile, const struct lt_packing *k,
		       const struct lt_box_source *g, struct lt_error *err)
{
	const struct lt_source *source = g->reader->source;
	bool in_place = lands_in_place(tile, k), together;
	char *to = in_place ? lt_operand_address(tile->operands, tile->operands->at) : g->scratch;
	struct lt_cursor c;
	struct lt_iter runs;
	uint64_t length = lt_box_runs(&runs, tile, k, g->origin);

	for (uint32_t d = 1; in_place && d < tile->rank; d++)
		runs.dims[d].stride[0] = source_bytes(tile, tile->dims[d].stride[0]);
	together = runs.rank > 1 && source->ops->read_runs && !g->tensor->quirks;
	lt_cursor_start(&c, &runs);
	do {
		int ret = together ? read_runs(g->reader, to + c.at[0], length, c.at[1],
					       &runs.dims[1], err) :
				     lt_reader_read(g->reader, to + c.at[0], length, c.at[1], err);

		if (ret)
			return ret;
		if (g->crc)
			*g->sum ^=
				lt_crc_term(to + c.at[0], length, g->crc->end - c.at[1] - length);
		lt_quirks_undo(to + c.at[0], length, g->tensor->dtype, g->tensor->quirks);
	} while (lt_cursor_step(&c, &runs, 1 + together, runs.rank));
	if (!in_place)
		lt_box_unpack(tile, k, g->scratch, g->cpu);
	return 0;
}

bool lt_box_advise(const struct lt_iter *whole, struct lt_source *source, uint64_t origin)
{
	/*
	 * Asking the kernel is a system call, so a cached first run speaks for all. Our own cache
	 * is cheap to ask, and a miss there is a long wait.
	 */
	bool ask_all = lt_cache_serves(source), cold = false;
	struct lt_iter box, runs;
	struct lt_packing k = { 0 };
	struct lt_tiles tiles;
	struct lt_cursor c;
	uint64_t length;

	if (!lt_source_file(source))
		return false;
	lt_iter_copy(&box, whole);
	lt_iter_sort(&box, 1, 0, box.rank);
	lt_tiles_fill(&tiles, &box, INT64_MAX, 1);
	pack(&k, &box, &tiles, lt_source_costs(source)->gap, false);
	length = lt_box_runs(&runs, &box, &k, origin);
	lt_cursor_start(&c, &runs);
	do {
		cold |= lt_source_advise(source, c.at[1], length);
	} while ((cold || ask_all) && lt_cursor_step(&c, &runs, 1, runs.rank));
	return cold;
}

/* False if even the least tile is too large for the scratch. */
static bool fit_scratch(struct lt_packing *k, struct lt_tiles *tiles, const struct lt_iter *box,
			uint64_t gap, uint64_t grain, uint64_t bias)
{
	lt_tiles_fill(tiles, box, INT64_MAX, 1);
	do
		pack(k, box, tiles, gap, false);
	while (k->size > LT_BOX_SCRATCH && halve(tiles, box, grain, bias));
	return k->size <= LT_BOX_SCRATCH;
}

static uint64_t gap_of(const struct lt_source *source)
{
	if (lt_source_is_sequential(source))
		return STREAM_GAP;
	return source->ops->read_runs ? COMPUTED_GAP : LT_COPY_GAP;
}

static uint64_t bias_of(const struct lt_source *source)
{
	/* Cutting only the outermost dimension keeps the reads in order. */
	if (lt_source_wants_order(source))
		return 0;
	return source->ops->read_runs ? COMPUTED_BIAS : WARM_BIAS;
}

int lt_box_gather(const struct lt_iter *whole, const struct lt_box_source *g, struct lt_error *err)
{
	uint64_t gap = gap_of(g->reader->source);
	uint64_t bias = g->crc ? 0 : bias_of(g->reader->source);
	uint64_t grain = lt_max(lt_dtypes[whole->operands[0].dtype].block_elems,
				lt_dtypes[whole->operands[1].dtype].block_elems);
	struct lt_iter box, tile;
	struct lt_packing k = { 0 };
	struct lt_tiles tiles;
	int ret = lt_reader_hold(g->reader, err);

	if (ret)
		return ret;
	/* Blocks that move as plain units must still be whole to have their scales swapped. */
	if (g->tensor->quirks && grain == 1 && lt_dtype_is_quantised(g->tensor->dtype))
		grain = lt_dtypes[g->tensor->dtype].block_bytes;
	lt_iter_copy(&box, whole);
	lt_iter_sort(&box, 1, 0, box.rank);
	/* The elements of one grain can lie far apart. Without the gaps, they always fit. */
	if (!fit_scratch(&k, &tiles, &box, gap, grain, bias))
		fit_scratch(&k, &tiles, &box, 0, grain, bias);

	for (uint64_t i = 0, count = lt_tiles_count(&tiles, &box, 0, box.rank); i < count && !ret;
	     i++) {
		lt_iter_tile(&tile, &box, &tiles, i);
		ret = gather_tile(&tile, &k, g, err);
	}
	return ret;
}
