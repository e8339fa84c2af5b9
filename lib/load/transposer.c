// SPDX-License-Identifier: MIT
/*
 * A window of a transposed tensor in C order has a little of each part of its file, so reading one
 * window after another passes over the file many times. Here the elements arrive as they are
 * stored. Each band of them that fills a buffer is a box in the tensor, and goes to a scratch file
 * in that box's C order. What a window has of a band is then one run of the scratch file.
 */
#include "load/transposer.h"

#include <lazytensor/view.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/pages.h"
#include "compute/box.h"
#include "io/mapping.h"
#include "io/scratch.h"

#define BUFFER_BYTES (32 * MiB)
/* Below this, a tensor has only a few windows. */
#define BYTES_MIN (4 * BUFFER_BYTES)

/* A box that moves through a tensor, and is one stretch of it in some order of the dimensions. */
struct walk {
	int order[LT_RANK_MAX]; /* outermost first */
	uint64_t step[LT_RANK_MAX], first[LT_RANK_MAX], size[LT_RANK_MAX];
	uint64_t done, count; /* the elements before the box, and in it */
};

struct lt_transposer {
	struct lt_scratch *scratch;
	char *in, *out; /* each of BUFFER_BYTES */
	struct lt_cpu cpu;
	const struct lt_tensor *tensor;
	uint64_t element_bytes;
	struct walk band, window;
	size_t filled; /* of @in, by lt_transposer_put() */
};

static void find_stored_order(int *order, const struct lt_tensor *t)
{
	for (int j, i = 0; i < (int)t->rank; i++) {
		for (j = i; j && t->itemsize && t->strides[order[j - 1]] < t->strides[i]; j--)
			order[j] = order[j - 1];
		order[j] = i;
	}
}

int lt_tensor_as_stored(struct lt_tensor **out, const struct lt_tensor *t, struct lt_error *err)
{
	int order[LT_RANK_MAX];

	find_stored_order(order, t);
	return lt_tensor_permute(out, t, order, t->rank, err);
}

static void clip(struct walk *w, const struct lt_tensor *t)
{
	w->count = 1;
	for (uint32_t d = 0; d < t->rank; d++) {
		w->size[d] = lt_min(w->step[d], (uint64_t)t->shape[d] - w->first[d]);
		w->count *= w->size[d];
	}
}

/* The box has the inner dimensions whole and then a part of one, and fits a buffer. */
static void start_walk(struct walk *w, const struct lt_tensor *t, uint64_t element_bytes,
		       bool stored)
{
	uint64_t room = BUFFER_BYTES / element_bytes;

	*w = (struct walk){ 0 };
	for (uint32_t d = 0; d < t->rank; d++)
		w->order[d] = (int)d;
	if (stored)
		find_stored_order(w->order, t);
	for (uint32_t i = t->rank; i--;) {
		int d = w->order[i];

		w->step[d] = lt_min((uint64_t)t->shape[d], room);
		room /= w->step[d];
	}
	clip(w, t);
}

/* False once it has wrapped to where it started. */
static bool advance(struct walk *w, const struct lt_tensor *t)
{
	w->done = (w->done + w->count) % t->numel;
	for (uint32_t i = t->rank; i--;) {
		int d = w->order[i];

		w->first[d] += w->step[d];
		if (w->first[d] < (uint64_t)t->shape[d])
			break;
		w->first[d] = 0;
	}
	clip(w, t);
	return w->done;
}

static uint64_t element_bytes_of(const struct lt_tensor *t, enum lt_dtype dtype)
{
	return dtype == t->dtype ? t->itemsize : lt_dtype_bytes(dtype, 1);
}

/* Reading runs of this length costs little more than reading straight through. */
static uint64_t long_run_of(const struct lt_tensor *t)
{
	struct lt_source *source = t->storage->source ? t->storage->source : t->storage->checked;

	if (!source)
		return LT_COPY_GAP;
	if (lt_source_is_sequential(source))
		return UINT64_MAX;
	/* Runs this long are too far apart to be read as one, and the calls cost less than a copy.
	 */
	if (lt_source_is_file(source) && lt_source_cached(source, t->offset, t->span))
		return LT_COPY_GAP / 2;
	return lt_max(lt_source_costs(source)->gap,
		      lt_source_has_blocks(source) ? source->ops->block(source, t->offset).size :
						     0);
}

uint64_t lt_transposer_bytes(const struct lt_tensor *t, enum lt_dtype dtype)
{
	const struct lt_mapping *mapping = t->storage->mapping;
	uint64_t size = element_bytes_of(t, dtype), nbytes, run = 1;
	int stored[LT_RANK_MAX];
	struct walk window;

	if (t->contiguous ||
	    !(t->storage->source || (mapping && mapping->mode != LT_MAP_COPY_ON_WRITE)) ||
	    lt_dtype_is_packed(t->dtype) || lt_dtype_is_packed(dtype) || size > LT_CHUNK ||
	    !lt_mul_fits(&nbytes, t->numel, size) || nbytes < BYTES_MIN)
		return 0;
	for (uint32_t d = 0; d < t->rank; d++)
		if (!t->strides[d] && t->shape[d] > 1)
			return 0;
	start_walk(&window, t, size, false);
	find_stored_order(stored, t);
	for (uint32_t i = t->rank; i--;) {
		run *= window.size[stored[i]];
		if (window.size[stored[i]] < (uint64_t)t->shape[stored[i]])
			break;
	}
	return run < window.count && run * t->itemsize < long_run_of(t) ? nbytes : 0;
}

struct lt_transposer *lt_transposer_new(uint64_t nbytes, const char *beside)
{
	struct lt_transposer *t = calloc(1, sizeof(*t));

	if (t && !lt_scratch_new(&t->scratch, beside, NULL) &&
	    lt_scratch_reserve(t->scratch, nbytes) && (t->in = lt_malloc_huge(BUFFER_BYTES)) &&
	    (t->out = lt_malloc_huge(BUFFER_BYTES)))
		return t;
	lt_transposer_free(t);
	return NULL;
}

void lt_transposer_begin(struct lt_transposer *transposer, const struct lt_tensor *t,
			 enum lt_dtype dtype, struct lt_context *ctx)
{
	transposer->cpu = (struct lt_cpu){ .kernels = lt_kernels_of(ctx), .ctx = ctx };
	transposer->tensor = t;
	transposer->element_bytes = element_bytes_of(t, dtype);
	transposer->filled = 0;
	start_walk(&transposer->band, t, transposer->element_bytes, true);
	start_walk(&transposer->window, t, transposer->element_bytes, false);
}

/* The strides of a box of @size that has no gaps, with its dimensions in @order. */
static void pack(uint64_t *strides, const uint64_t *size, const int *order, uint32_t rank)
{
	for (uint64_t stride = 1; rank--; stride *= size[order[rank]])
		strides[order[rank]] = stride;
}

/* Copies a box from t->in to element @at of t->out. */
static void copy_box(struct lt_transposer *t, const uint64_t *size, uint64_t at,
		     const uint64_t *to_strides, const uint64_t *from_strides)
{
	struct lt_iter it;

	lt_iter_flat(&it, t->out + at * t->element_bytes, LT_BYTES, t->in, LT_BYTES, 1);
	for (uint32_t d = 0; d < t->tensor->rank; d++)
		if (size[d] > 1)
			it.dims[it.rank++] =
				(struct lt_dim){ size[d], { to_strides[d], from_strides[d] } };
	lt_iter_order(&it, 0);
	lt_iter_to_units(&it, t->element_bytes, false);
	lt_cpu_map(&t->cpu, &it, LT_OP_COPY, LT_DTYPE_NONE);
}

static int write_band(struct lt_transposer *t, struct lt_error *err)
{
	uint64_t to[LT_RANK_MAX], from[LT_RANK_MAX];

	pack(to, t->band.size, t->window.order, t->tensor->rank);
	pack(from, t->band.size, t->band.order, t->tensor->rank);
	copy_box(t, t->band.size, 0, to, from);
	return lt_scratch_write(t->scratch, t->out, t->filled, t->band.done * t->element_bytes,
				err);
}

int lt_transposer_put(struct lt_transposer *t, const char *data, size_t len, struct lt_error *err)
{
	for (size_t taken; len; data += taken, len -= taken) {
		uint64_t band_bytes = t->band.count * t->element_bytes;
		int ret;

		taken = lt_min(len, band_bytes - t->filled);
		memcpy(t->in + t->filled, data, taken);
		t->filled += taken;
		if (t->filled < band_bytes)
			continue;
		ret = write_band(t, err);
		if (ret)
			return ret;
		t->filled = 0;
		advance(&t->band, t->tensor);
	}
	return 0;
}

/* Puts what the window has of the band in its place. */
static int read_overlap(struct lt_transposer *t, struct lt_error *err)
{
	const struct walk *band = &t->band, *window = &t->window;
	uint64_t size[LT_RANK_MAX], in_band[LT_RANK_MAX] = { 0 }, in_window[LT_RANK_MAX] = { 0 },
				    in_run[LT_RANK_MAX];
	uint64_t count = 1, from = band->done, to = 0;
	uint32_t rank = t->tensor->rank;
	int ret;

	pack(in_band, band->size, window->order, rank);
	pack(in_window, window->size, window->order, rank);
	for (uint32_t d = 0; d < rank; d++) {
		uint64_t first = lt_max(band->first[d], window->first[d]);
		uint64_t end =
			lt_min(band->first[d] + band->size[d], window->first[d] + window->size[d]);

		if (first >= end)
			return 0;
		size[d] = end - first;
		count *= size[d];
		from += (first - band->first[d]) * in_band[d];
		to += (first - window->first[d]) * in_window[d];
	}
	ret = lt_scratch_read(t->scratch, t->in, count * t->element_bytes, from * t->element_bytes,
			      err);
	if (ret)
		return ret;
	pack(in_run, size, window->order, rank);
	copy_box(t, size, to, in_window, in_run);
	return 0;
}

int lt_transposer_get(struct lt_span *span, struct lt_transposer *t, struct lt_error *err)
{
	do {
		int ret = read_overlap(t, err);

		if (ret)
			return ret;
	} while (advance(&t->band, t->tensor));
	span->data = t->out;
	span->offset = t->window.done * t->element_bytes;
	span->nbytes = t->window.count * t->element_bytes;
	span->last = !advance(&t->window, t->tensor);
	return 0;
}

void lt_transposer_free(struct lt_transposer *t)
{
	if (!t)
		return;
	lt_scratch_free(t->scratch);
	free(t->in);
	free(t->out);
	free(t);
}
