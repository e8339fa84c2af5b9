// SPDX-License-Identifier: MIT
/* Describing a batch, and the calls on one that has been delivered. */
#include "dataset/batch.h"

#include <stdlib.h>

#include "base/text.h"
#include "dataset/dataset.h"

struct lt_batch *lt_batch_new(size_t fields, size_t size, size_t padding)
{
	size_t head = sizeof(struct lt_batch) + fields * sizeof(struct lt_batch_field);
	struct lt_batch *batch = malloc(head + size * sizeof(*batch->indices));

	if (!batch)
		return NULL;
	memset(batch, 0, head);
	batch->size = size;
	batch->padding = padding;
	batch->count = fields;
	batch->indices = (int64_t *)(batch->fields + fields);
	return batch;
}

int lt_batch_describe(const struct lt_batch *batch, struct lt_batch_field *out,
		      const struct lt_field_state *f, const int64_t *leading, uint32_t lead,
		      struct lt_error *err)
{
	const struct lt_tensor *like = f->values.like;
	struct lt_layout layout = lt_tensor_dense_layout(like, f->values.conversion.to);
	struct lt_naming naming = { lt_cstr(f->name), like->descr };
	int64_t shape[LT_RANK_MAX + 2];
	int ret;

	memcpy(mempcpy(shape, leading, lead * sizeof(*shape)), like->shape + 1,
	       (like->rank - 1) * sizeof(*shape));
	layout.rank += lead - 1;
	layout.shape = shape;
	ret = lt_tensor_describe(&out->values, &layout, naming, err);
	if (ret || !f->firsts)
		return ret;
	shape[0] = (int64_t)batch->size;
	layout = (struct lt_layout){ .dtype = LT_I64, .rank = 1, .shape = shape };
	return lt_tensor_describe(&out->lengths, &layout, naming, err);
}

void lt_batch_free(struct lt_batch *batch)
{
	for (size_t i = 0; batch && i < batch->count; i++) {
		lt_tensor_unref(batch->fields[i].values);
		lt_tensor_unref(batch->fields[i].lengths);
		for (size_t k = 0; k < LT_EXTRAS; k++)
			lt_tensor_unref(batch->fields[i].extras[k]);
	}
	lt_tensor_unref(batch ? batch->origins : NULL);
	free(batch ? batch->sources : NULL);
	free(batch);
}

size_t lt_batch_size(const struct lt_batch *batch)
{
	return batch->size;
}

size_t lt_batch_padding(const struct lt_batch *batch)
{
	return batch->padding;
}

const int64_t *lt_batch_indices(const struct lt_batch *batch)
{
	return batch->indices;
}

const int64_t *lt_batch_sources(const struct lt_batch *batch)
{
	return batch->sources;
}

struct lt_tensor *lt_batch_origins(const struct lt_batch *batch)
{
	return batch->origins;
}

static struct lt_batch_field find(const struct lt_batch *batch, const char *name)
{
	for (size_t i = 0; i < batch->count; i++)
		if (lt_str_is(batch->fields[i].values->name, name))
			return batch->fields[i];
	return (struct lt_batch_field){ 0 };
}

struct lt_tensor *lt_batch_tensor(const struct lt_batch *batch, const char *field)
{
	return find(batch, field).values;
}

struct lt_tensor *lt_batch_lengths(const struct lt_batch *batch, const char *field)
{
	return find(batch, field).lengths;
}

struct lt_tensor *lt_batch_extra(const struct lt_batch *batch, const char *field,
				 enum lt_extra extra)
{
	for (unsigned int i = 0; i < LT_EXTRAS; i++)
		if (extra == 1U << i)
			return find(batch, field).extras[i];
	return NULL;
}

uint64_t lt_batch_max_seqlen(const struct lt_batch *batch, const char *field)
{
	return find(batch, field).max_seqlen;
}
