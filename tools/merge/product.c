// SPDX-License-Identifier: MIT
/* A small matrix product: tiles of sums that stay in registers, for each size of vector. */
#include "merge/product.h"

#include <pthread.h>
#include <string.h>

#define TILE_ROWS 4
/* Of the right factor, which then stays in a core's cache while all the rows pass over it. */
#define CACHED_BYTES (256 << 10)
/* The multiplications that make a thread worth starting. */
#define THREAD_WORK (4 << 20)
#define THREADS_MAX 32

#define UNROLLED _Pragma("GCC unroll 4") for

/* Adds a whole tile to @out. */
typedef void tile_fn(float *out, size_t pitch, const float *const *left, const float *right,
		     size_t rank, float scale);

#define DEFINE_TILE(name, lanes)                                                             \
	void name(float *out, size_t pitch, const float *const *left, const float *right,    \
		  size_t rank, float scale)                                                  \
	{                                                                                    \
		typedef float vector __attribute__((vector_size(4 * (lanes)), aligned(4)));  \
                                                                                             \
		for (size_t first = 0; first < TILE_COLUMNS; first += (size_t)2 * (lanes)) { \
			vector sums[TILE_ROWS][2] = { 0 };                                   \
                                                                                             \
			for (size_t k = 0; k < rank; k++) {                                  \
				const vector *from =                                         \
					(const vector *)(right + k * TILE_COLUMNS + first);  \
                                                                                             \
				UNROLLED(size_t i = 0; i < TILE_ROWS; i++) {                 \
					sums[i][0] += left[i][k] * from[0];                  \
					sums[i][1] += left[i][k] * from[1];                  \
				}                                                            \
			}                                                                    \
			UNROLLED(size_t i = 0; i < TILE_ROWS; i++) {                         \
				vector *to = (vector *)(out + i * pitch + first);            \
                                                                                             \
				to[0] += scale * sums[i][0];                                 \
				to[1] += scale * sums[i][1];                                 \
			}                                                                    \
		}                                                                            \
	}

static DEFINE_TILE(add_tile_portable, 4)
#ifdef __x86_64__
	static __attribute__((target("avx2,fma"))) DEFINE_TILE(add_tile_avx2, 8) static
	__attribute__((target("avx512f"))) DEFINE_TILE(add_tile_avx512, 16)
#endif

		static tile_fn *best_tile(struct lt_context *context)
{
#ifdef __x86_64__
	if (lt_context_isa(context) == LT_ISA_AVX512)
		return add_tile_avx512;
	if (lt_context_isa(context) == LT_ISA_AVX2)
		return add_tile_avx2;
#endif
	return add_tile_portable;
}

struct share {
	struct product product;
	tile_fn *add_tile;
	pthread_t thread;
	bool started;
};

static size_t smaller(size_t a, size_t b)
{
	return a < b ? a : b;
}

/* The tiles of the rows from @row on, between two columns. */
static void add_tiles(const struct share *s, size_t row, size_t column, size_t end)
{
	const struct product *p = &s->product;
	size_t rows = smaller(p->rows - row, TILE_ROWS);
	const float *left[TILE_ROWS];

	for (size_t i = 0; i < TILE_ROWS; i++)
		left[i] = p->left + (row + smaller(i, rows - 1)) * p->rank;
	for (; column < end; column += TILE_COLUMNS) {
		const float *right = p->right + column * p->rank;
		size_t columns = smaller(end - column, TILE_COLUMNS);
		float *out = p->out + row * p->pitch + column, edge[TILE_ROWS][TILE_COLUMNS];

		if (rows == TILE_ROWS && columns == TILE_COLUMNS) {
			s->add_tile(out, p->pitch, left, right, p->rank, p->scale);
			continue;
		}
		memset(edge, 0, sizeof(edge));
		for (size_t i = 0; i < rows; i++)
			memcpy(edge[i], out + i * p->pitch, columns * sizeof(float));
		s->add_tile((float *)edge, TILE_COLUMNS, left, right, p->rank, p->scale);
		for (size_t i = 0; i < rows; i++)
			memcpy(out + i * p->pitch, edge[i], columns * sizeof(float));
	}
}

static void *add_share(void *arg)
{
	const struct share *s = arg;
	const struct product *p = &s->product;
	size_t step = (CACHED_BYTES / (p->rank * TILE_COLUMNS * sizeof(float)) + 1) * TILE_COLUMNS;

	for (size_t column = 0; column < p->columns; column += step)
		for (size_t row = 0; row < p->rows; row += TILE_ROWS)
			add_tiles(s, row, column, smaller(column + step, p->columns));
	return NULL;
}

void add_product(const struct product *p, struct lt_context *context)
{
	size_t threads = smaller(smaller(lt_context_threads(context), THREADS_MAX),
				 p->rows * p->columns * p->rank / THREAD_WORK + 1);
	size_t step = ((p->rows - 1) / (threads * TILE_ROWS) + 1) * TILE_ROWS, count = 0;
	struct share shares[THREADS_MAX];

	for (size_t row = 0; row < p->rows; row += step) {
		struct share *s = &shares[count++];

		*s = (struct share){ .product = *p, .add_tile = best_tile(context) };
		s->product.out += row * p->pitch;
		s->product.left += row * p->rank;
		s->product.rows = smaller(step, p->rows - row);
		s->started =
			row + step < p->rows && !pthread_create(&s->thread, NULL, add_share, s);
		if (!s->started)
			add_share(s);
	}
	for (size_t i = 0; i < count; i++)
		if (shares[i].started)
			pthread_join(shares[i].thread, NULL);
}
