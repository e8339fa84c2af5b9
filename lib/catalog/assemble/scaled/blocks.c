// SPDX-License-Identifier: MIT
/* Which codes of a weight share a scale. */
#include "catalog/assemble/scaled/weight.h"

/* What FP8 checkpoints have where nothing says otherwise. */
static const struct lt_block_shape usual_block = { 128, 128 };

static void set_grid(struct lt_weight *w, uint32_t first_row_dim, uint32_t first_column_dim,
		     struct lt_block_shape block)
{
	struct lt_stored_matrix *codes = &w->s.parts[LT_PART_CODES],
				*scales = &w->s.parts[LT_PART_SCALES];

	w->s.matrices = lt_sizes_product(w->shape, 0, first_row_dim);
	codes->rows = lt_sizes_product(w->shape, first_row_dim, first_column_dim);
	codes->columns = lt_sizes_product(w->shape, first_column_dim, w->rank);
	w->s.block_rows = block.rows ? block.rows : codes->rows;
	w->s.block_columns = block.columns ? block.columns : codes->columns;
	scales->rows = lt_div_up(codes->rows, w->s.block_rows);
	scales->columns = lt_div_up(codes->columns, w->s.block_columns);
}

static bool cuts(struct lt_block_shape block, struct lt_block_shape size,
		 struct lt_block_shape grid)
{
	return lt_div_up(size.rows, block.rows) == grid.rows &&
	       lt_div_up(size.columns, block.columns) == grid.columns;
}

/* Whether two shapes of block give each code the same scale. */
static bool agree(struct lt_block_shape a, struct lt_block_shape b, struct lt_block_shape grid)
{
	return (grid.rows == 1 || a.rows == b.rows) &&
	       (grid.columns == 1 || a.columns == b.columns);
}

/* The shape is zero if none fits, or if the configuration has two that do. */
static struct lt_block_shape find_block(const struct lt_quant_config *config,
					struct lt_block_shape size, struct lt_block_shape grid)
{
	struct lt_block_shape found = { 0 };
	struct lt_block_shape exact = { size.rows / grid.rows, size.columns / grid.columns };
	bool divides = size.rows % grid.rows == 0 && size.columns % grid.columns == 0;

	for (size_t i = 0; i < config->block_count; i++) {
		if (!cuts(config->blocks[i], size, grid))
			continue;
		if (found.rows && !agree(found, config->blocks[i], grid))
			return divides && exact.rows == 1 ? exact : (struct lt_block_shape){ 0 };
		found = config->blocks[i];
	}
	if (found.rows)
		return found;
	/* Groups along a row are never cut short, and need not be among the stated sizes. */
	if (divides && (exact.rows == 1 || (grid.rows == 1 && exact.columns == 1)))
		return exact;
	if (config->block_count)
		return found;
	if (cuts(usual_block, size, grid))
		return usual_block;
	return divides ? exact : found;
}

uint64_t lt_weight_group_size(const struct lt_weight *w, uint64_t size, uint64_t count)
{
	return find_block(w->config, (struct lt_block_shape){ 1, size },
			  (struct lt_block_shape){ 1, count })
		.columns;
}

int lt_weight_find_blocks(struct lt_weight *w, struct lt_error *err)
{
	const int64_t *shape = w->scales->shape;
	uint32_t rank = w->scales->rank, same = 0, last = w->rank - 1;
	struct lt_block_shape size, grid, block;

	while (same < lt_min(rank, w->rank) && shape[same] == w->shape[same])
		same++;
	/* One scale for the tensor. */
	if (lt_sizes_product(shape, 0, rank) == 1) {
		set_grid(w, 0, last, (struct lt_block_shape){ 0 });
		return 0;
	}
	/* One for each output channel or each expert, unless it could be for each column as well.
	 */
	if (lt_sizes_product(shape, same, rank) == 1 &&
	    !(rank == 2 && w->rank == 3 && w->shape[1] == w->shape[2] && same == 2)) {
		if (w->rank == 3 && same == 1)
			set_grid(w, 1, last, (struct lt_block_shape){ 0 });
		else
			set_grid(w, 0, same, (struct lt_block_shape){ .rows = 1 });
		return 0;
	}
	if (w->rank < 2)
		return lt_weight_mismatch(w, w->scales, err);
	size = (struct lt_block_shape){ (uint64_t)w->shape[last - 1], (uint64_t)w->shape[last] };
	/* Model Optimizer keeps a dimension of 1 for each side of the block. */
	if (w->rank == 2 && rank == 4 && shape[1] == 1 && shape[3] == 1)
		grid = (struct lt_block_shape){ (uint64_t)shape[0], (uint64_t)shape[2] };
	else if (rank == w->rank && same >= last - 1)
		grid = (struct lt_block_shape){ (uint64_t)shape[last - 1], (uint64_t)shape[last] };
	else
		return lt_weight_mismatch(w, w->scales, err);
	block = find_block(w->config, size, grid);
	if (!block.rows)
		return lt_fail(err, -ENOTSUP,
			       "%s no shape of block that cuts %s into the %s of '%s'",
			       w->config->found ? "its quantization_config has" :
						  "there is no config.json beside it, and so",
			       LT_SHAPE(w->shape, w->rank), LT_SHAPE(shape, rank),
			       LT_SHOW(w->scales->name));
	set_grid(w, last - 1, last, block);
	return 0;
}

void lt_weight_name_scheme(struct lt_weight *w, const char *type)
{
	const struct lt_stored_matrix *scales = &w->s.parts[LT_PART_SCALES];
	uint64_t rows = w->s.block_rows, columns = w->s.block_columns;
	char *out = w->s.scheme;
	size_t size = sizeof(w->s.scheme);

	if (scales->rows == 1 && scales->columns == 1)
		snprintf(out, size, "%s per %s", type, w->s.matrices == 1 ? "tensor" : "matrix");
	else if ((rows == 1 && scales->columns == 1) || (columns == 1 && scales->rows == 1))
		snprintf(out, size, "%s per channel", type);
	else if (rows == 1 || columns == 1)
		snprintf(out, size, "%s group %" PRIu64, type, rows * columns);
	else
		snprintf(out, size, "%s block %" PRIu64 "x%" PRIu64, type, rows, columns);
}
