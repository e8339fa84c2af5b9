// SPDX-License-Identifier: MIT
/* Loading a LoRA's factors in panels, and DoRA's norms. */
#include "merge/update.h"

#include <math.h>

#include "merge/product.h"
#include "merge/reader.h"
#include "model/values.h"
#include "util.h"

static uint64_t size_of(const struct lt_tensor *t, int dim)
{
	return (uint64_t)lt_tensor_shape(t)[dim];
}

static uint64_t smaller(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static uint64_t whole_tiles(uint64_t columns)
{
	return (columns + TILE_COLUMNS - 1) / TILE_COLUMNS * TILE_COLUMNS;
}

int factors_init(struct factors *f, const struct update *update, size_t nbytes,
		 const struct args *args, struct lt_error *err)
{
	uint64_t rows = size_of(update->left, 0), columns = size_of(update->right, 1);
	uint64_t rank = size_of(update->left, 1), most = nbytes / sizeof(float) / rank + 1;
	int ret = 0;

	*f = (struct factors){
		.update = update,
		.args = args,
		.left = { .first = UINT64_MAX, .size = smaller(rows, most) },
		.right = { .first = UINT64_MAX, .size = whole_tiles(smaller(columns, most)) },
	};
	f->left.values = must(malloc(f->left.size * rank * sizeof(float)));
	f->right.values = must(aligned_alloc(64, f->right.size * rank * sizeof(float)));
	/* A load of a part passes over the CRC of an archive's member. */
	if (f->left.size < rows)
		ret = read_through(update->left, args, err);
	if (!ret && f->right.size < columns)
		ret = read_through(update->right, args, err);
	return ret;
}

void factors_destroy(struct factors *f)
{
	free(f->left.values);
	free(f->right.values);
}

/* Loads up to a panel's size of one dimension of @factor, from the panel's first on. */
static int load_panel(float *to, const struct factors *f, const struct lt_tensor *factor, int dim,
		      struct lt_error *err)
{
	const struct panel *panel = dim ? &f->right : &f->left;
	uint64_t length = smaller(panel->size, size_of(factor, dim) - panel->first);
	struct lt_tensor *part = slice(
		factor, dim, (struct index_range){ (int64_t)panel->first, (int64_t)length, 1 });

	return load_and_drop(wrap_array(to, LT_F32, lt_tensor_shape(part), 2), part, f->args, err);
}

static int load_right(struct factors *f, struct lt_error *err)
{
	const struct lt_tensor *right = f->update->right;
	uint64_t rank = size_of(right, 0);
	uint64_t columns = smaller(f->right.size, size_of(right, 1) - f->right.first);
	float *plain = must(malloc(rank * columns * sizeof(float))), *to = f->right.values;
	int ret = load_panel(plain, f, right, 1, err);

	for (uint64_t column = 0; !ret && column < columns; column += TILE_COLUMNS) {
		size_t used = smaller(columns - column, TILE_COLUMNS);

		for (uint64_t k = 0; k < rank; k++, to += TILE_COLUMNS)
			memset(mempcpy(to, plain + k * columns + column, used * sizeof(float)), 0,
			       (TILE_COLUMNS - used) * sizeof(float));
	}
	free(plain);
	return ret;
}

/* Makes it the panel that has @index. Returns whether that is another than before. */
static bool move_to(struct panel *panel, uint64_t index)
{
	uint64_t before = panel->first;

	panel->first = index - index % panel->size;
	return panel->first != before;
}

/* A block that is a part of a row starts at a whole tile. */
int factors_add(struct factors *f, const struct block *b, struct lt_error *err)
{
	struct product p = { .pitch = b->columns,
			     .rank = size_of(f->update->left, 1),
			     .scale = f->update->scale };

	for (uint64_t i = 0; i < b->rows; i += p.rows) {
		uint64_t row = b->row + i;
		int ret = move_to(&f->left, row) ?
				  load_panel(f->left.values, f, f->update->left, 0, err) :
				  0;

		p.rows = smaller(b->rows - i, f->left.first + f->left.size - row);
		p.left = f->left.values + (row - f->left.first) * p.rank;
		for (uint64_t j = 0; !ret && j < b->columns; j += p.columns) {
			uint64_t column = b->column + j;

			ret = move_to(&f->right, column) ? load_right(f, err) : 0;
			p.columns =
				smaller(b->columns - j, f->right.first + f->right.size - column);
			p.right = f->right.values + (column - f->right.first) * p.rank;
			p.out = b->values + i * p.pitch + j;
			if (!ret)
				add_product(&p, f->args->context);
		}
		if (ret)
			return ret;
	}
	return 0;
}

int norms_init(struct norms *n, const struct update *update, const struct args *args,
	       struct lt_error *err)
{
	struct lt_tensor *from = update->magnitudes;

	n->magnitudes = new_array(lt_tensor_numel(from), sizeof(*n->magnitudes));
	n->squares = new_array(lt_tensor_numel(from), sizeof(*n->squares));
	n->of_columns = update->transposed;
	return load_and_drop(
		wrap_array(n->magnitudes, LT_F32, lt_tensor_shape(from), lt_tensor_rank(from)),
		lt_tensor_ref(from), args, err);
}

void norms_destroy(struct norms *n)
{
	free(n->magnitudes);
	free(n->squares);
}

void norms_add(struct norms *n, const struct block *b)
{
	for (uint64_t i = 0; i < b->rows; i++) {
		const float *row = b->values + i * b->columns;
		double sum = 0;

		for (uint64_t j = 0; n->of_columns && j < b->columns; j++)
			n->squares[b->column + j] += (double)row[j] * row[j];
		for (uint64_t j = 0; !n->of_columns && j < b->columns; j++)
			sum += (double)row[j] * row[j];
		if (!n->of_columns)
			n->squares[b->row + i] += sum;
	}
}

static float factor_of(const struct norms *n, uint64_t output)
{
	return n->magnitudes[output] / sqrtf((float)n->squares[output]);
}

void norms_apply(const struct norms *n, const struct block *b)
{
	for (uint64_t i = 0; i < b->rows; i++) {
		float *row = b->values + i * b->columns;
		float factor = n->of_columns ? 0 : factor_of(n, b->row + i);

		for (uint64_t j = 0; j < b->columns; j++)
			row[j] *= n->of_columns ? factor_of(n, b->column + j) : factor;
	}
}
