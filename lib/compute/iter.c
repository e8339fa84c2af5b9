// SPDX-License-Identifier: MIT
/* Builds strided iterators, simplifies their dimensions, and cuts them into tiles. */
#include "compute/iter.h"

#include "tensor/tensor.h"

void lt_iter_init(struct lt_iter *it, const int64_t *shape, uint32_t rank,
		  const struct lt_tensor *const tensors[LT_OPERANDS])
{
	for (unsigned int k = 0; k < LT_OPERANDS; k++)
		it->operands[k] = (struct lt_operand){
			.data = tensors[k] ? lt_tensor_address(tensors[k]) : NULL,
			.dtype = tensors[k] ? tensors[k]->dtype : LT_DTYPE_NONE,
		};
	it->rank = 0;
	for (uint32_t back = 1; back <= rank; back++) {
		struct lt_dim dim = { .size = (uint64_t)shape[rank - back] };

		for (unsigned int k = 0; k < LT_OPERANDS; k++) {
			const struct lt_tensor *t = tensors[k];

			if (t && back <= t->rank && t->shape[t->rank - back] > 1)
				dim.stride[k] = (uint64_t)t->strides[t->rank - back];
		}
		if (dim.size > 1)
			it->dims[it->rank++] = dim;
	}
	if (!it->rank)
		it->dims[it->rank++] = (struct lt_dim){ .size = 1 };
}

void lt_iter_flat(struct lt_iter *it, void *to, enum lt_dtype to_dtype, const void *from,
		  enum lt_dtype from_dtype, uint64_t count)
{
	memset(it, 0, offsetof(struct lt_iter, dims));
	it->rank = 1;
	it->operands[0] = (struct lt_operand){ .data = to, .dtype = to_dtype };
	it->operands[1] = (struct lt_operand){ .data = (char *)from, .dtype = from_dtype };
	it->dims[0] = (struct lt_dim){ count, { 1, 1 } };
}

void lt_iter_copy(struct lt_iter *to, const struct lt_iter *from)
{
	memcpy(to, from, offsetof(struct lt_iter, dims) + from->rank * sizeof(*from->dims));
}

uint64_t lt_iter_count(const struct lt_iter *it, uint32_t first, uint32_t end)
{
	uint64_t count = 1;

	for (uint32_t d = first; d < end; d++)
		count *= it->dims[d].size;
	return count;
}

void lt_iter_pack(struct lt_iter *it, unsigned int operand, uint32_t first, uint32_t end)
{
	it->operands[operand].at = 0;
	for (uint32_t d = 0; d < it->rank; d++)
		it->dims[d].stride[operand] =
			d >= first && d < end ? lt_iter_count(it, first, d) : 0;
}

bool lt_iter_is_run(const struct lt_iter *it, unsigned int operand)
{
	for (uint32_t d = 0; d < it->rank; d++)
		if (it->dims[d].size > 1 && it->dims[d].stride[operand] != lt_iter_count(it, 0, d))
			return false;
	return true;
}

void lt_iter_sort(struct lt_iter *it, unsigned int operand, uint32_t first, uint32_t end)
{
	for (uint32_t i = first + 1, j; i < end; i++) {
		struct lt_dim dim = it->dims[i];

		for (j = i; j > first && it->dims[j - 1].stride[operand] > dim.stride[operand]; j--)
			it->dims[j] = it->dims[j - 1];
		it->dims[j] = dim;
	}
}

static bool runs_on(const struct lt_dim *inner, const struct lt_dim *outer)
{
	for (unsigned int k = 0; k < LT_OPERANDS; k++)
		if (outer->stride[k] != inner->size * inner->stride[k])
			return false;
	return true;
}

uint32_t lt_iter_merge(struct lt_iter *it, uint32_t first, uint32_t end)
{
	struct lt_dim *last = &it->dims[first];

	for (struct lt_dim *dim = last + 1; dim < it->dims + end; dim++) {
		if (last->size == 1)
			*last = *dim;
		else if (dim->size == 1 || runs_on(last, dim))
			last->size *= dim->size;
		else
			*++last = *dim;
	}
	first = (uint32_t)(++last - it->dims);
	memmove(last, it->dims + end, (it->rank - end) * sizeof(*last));
	it->rank -= end - first;
	return first;
}

void lt_iter_order(struct lt_iter *it, unsigned int operand)
{
	lt_iter_sort(it, operand, 0, it->rank);
	lt_iter_merge(it, 0, it->rank);
}

void lt_iter_insert(struct lt_iter *it, uint32_t place, struct lt_dim dim)
{
	memmove(it->dims + place + 1, it->dims + place, (it->rank++ - place) * sizeof(dim));
	it->dims[place] = dim;
}

/* Afterwards the first dimension is a run of bytes on both sides. */
static void count_bytes(struct lt_iter *it, uint64_t itemsize)
{
	enum lt_dtype dtype = it->operands[0].dtype;
	bool packed = lt_dtype_is_packed(dtype);

	for (unsigned int k = 0; k < 2; k++) {
		uint64_t *at = &it->operands[k].at;

		*at = packed ? lt_dtype_bytes(dtype, *at) : *at * itemsize;
		for (struct lt_dim *dim = it->dims + packed; dim < it->dims + it->rank; dim++)
			dim->stride[k] = packed ? lt_dtype_bytes(dtype, dim->stride[k]) :
						  dim->stride[k] * itemsize;
	}
	if (packed)
		it->dims[0].size = lt_dtype_bytes(dtype, it->dims[0].size);
	else
		lt_iter_insert(it, 0, (struct lt_dim){ itemsize, { 1, 1 } });
}

void lt_iter_to_units(struct lt_iter *it, uint64_t itemsize, bool aligned)
{
	static const enum lt_dtype units[] = { LT_U8, LT_U16, LT_U32, LT_U64, LT_C128 };
	uint64_t bits = 16;
	int shift;

	count_bytes(it, itemsize);
	/* A run of one byte must not give way to a dimension that is no run. */
	if (it->dims[0].size > 1 || (it->rank > 1 && runs_on(&it->dims[0], &it->dims[1])))
		lt_iter_merge(it, 0, it->rank);
	bits |= it->dims[0].size;
	for (unsigned int k = 0; k < 2; k++) {
		bits |= it->operands[k].at | (aligned ? (uintptr_t)it->operands[k].data : 0);
		for (uint32_t d = 1; d < it->rank; d++)
			bits |= it->dims[d].stride[k];
	}

	shift = __builtin_ctzll(bits);
	it->dims[0].size >>= shift;
	for (unsigned int k = 0; k < 2; k++) {
		it->operands[k].dtype = units[shift];
		it->operands[k].at >>= shift;
		for (uint32_t d = 1; d < it->rank; d++)
			it->dims[d].stride[k] >>= shift;
	}
	lt_iter_merge(it, 0, it->rank);
}

char *lt_operand_address(const struct lt_operand *operand, uint64_t at)
{
	return operand->data ? operand->data + lt_dtype_bytes(operand->dtype, at) :
			       (char *)&operand->number;
}

void lt_cursor_start(struct lt_cursor *cursor, const struct lt_iter *it)
{
	for (unsigned int k = 0; k < LT_OPERANDS; k++)
		cursor->at[k] = it->operands[k].at;
	memset(cursor->index, 0, it->rank * sizeof(*cursor->index));
}

void lt_tiles_fill(struct lt_tiles *tiles, const struct lt_iter *it, uint64_t budget,
		   uint64_t grain)
{
	for (uint32_t d = 0; d < it->rank; d++, grain = 1) {
		uint64_t size = it->dims[d].size;

		tiles->size[d] = size <= budget ?
					 size :
					 lt_min(lt_max(lt_round_down(budget, grain), grain), size);
		budget = lt_max(budget / size, 1);
	}
}

uint64_t lt_tiles_count(const struct lt_tiles *tiles, const struct lt_iter *it, uint32_t first,
			uint32_t end)
{
	uint64_t count = 1;

	for (uint32_t d = first; d < end; d++)
		count *= lt_div_up(it->dims[d].size, tiles->size[d]);
	return count;
}

void lt_iter_tile(struct lt_iter *tile, const struct lt_iter *it, const struct lt_tiles *tiles,
		  uint64_t number)
{
	lt_iter_copy(tile, it);
	for (uint32_t d = 0; d < it->rank; d++) {
		struct lt_dim *dim = &tile->dims[d];
		uint64_t across = lt_div_up(dim->size, tiles->size[d]);
		uint64_t start = number % across * tiles->size[d];

		number /= across;
		dim->size = lt_min(tiles->size[d], dim->size - start);
		for (unsigned int k = 0; k < LT_OPERANDS; k++)
			tile->operands[k].at += start * dim->stride[k];
	}
}
