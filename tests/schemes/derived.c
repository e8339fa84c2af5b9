// SPDX-License-Identifier: MIT
/* All that a tensor made of several stored ones has to give. */
#include "io/derived.h"

#include <stdlib.h>

#include "base/error.h"
#include "slow.h"
#include "tensor/tensor.h"

#define STEP (256 * KiB)

struct sum {
	struct lt_source source;
	struct lt_source *inputs[2];
	uint64_t offsets[2];
};

static size_t sum_needs(struct lt_source *source, uint64_t offset, uint64_t *length,
			struct lt_range ranges[LT_NEEDS_MAX])
{
	const struct sum *sum = container_of(source, struct sum, source);
	uint64_t first = lt_round_down(offset, sizeof(int32_t));

	*length = lt_min(*length, STEP);
	for (size_t i = 0; i < 2; i++)
		ranges[i] =
			(struct lt_range){ sum->inputs[i], sum->offsets[i] + first,
					   lt_round_up(offset + *length, sizeof(int32_t)) - first };
	return 2;
}

static int sum_make(struct lt_source *source, char *out, uint64_t offset, uint64_t length,
		    const char *const *in, struct lt_error *err)
{
	for (uint64_t at = offset % sizeof(int32_t); length--; at++) {
		uint64_t element = lt_round_down(at, sizeof(int32_t));
		uint32_t total = lt_le32(in[0] + element) + lt_le32(in[1] + element);

		*out++ = (char)(total >> 8 * (at - element));
	}
	return 0;
}

int derived_sum(struct lt_tensor **out, const struct lt_tensor *a, const struct lt_tensor *b,
		struct lt_error *err)
{
	static const struct lt_derived_ops kind = {
		{ .readv = lt_derived_readv, .needs = sum_needs }, sum_make
	};
	struct sum *sum = malloc(sizeof(*sum));

	if (!sum)
		abort();
	*sum = (struct sum){ .inputs = { a->storage->source, b->storage->source },
			     .offsets = { a->offset, b->offset } };
	if (lt_source_derive(&sum->source, &kind.ops, sum->inputs, 2, a->nbytes, err) ||
	    lt_tensor_describe_copy(out, a, LT_I32, err) ||
	    !((*out)->storage = lt_storage_lazy(&sum->source)))
		abort();
	lt_source_unref(&sum->source);
	return 0;
}
