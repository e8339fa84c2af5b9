// SPDX-License-Identifier: MIT
/* tensor-inspect hash prints a hash of each tensor's values, which no format changes. */
#include "commands.h"
#include "model/cast.h"
#include "render/listing.h"
#include "term/progress.h"
#include "util.h"

/* How much goes to a device at a time, unless one tensor is larger. */
#define BATCH_BYTES ((uint64_t)256 << 20)

/* Loads a batch from @first onto the device, and hashes what comes back. Returns its size. */
static size_t hash_batch(struct model *model, size_t first, uint64_t *digests)
{
	uint64_t nbytes = cast_nbytes(model->tensors[first], model->args->as);
	struct lt_tensor **loaded;
	size_t count = 1;

	for (; first + count < model->count; count++) {
		nbytes += cast_nbytes(model->tensors[first + count], model->args->as);
		if (nbytes > BATCH_BYTES)
			break;
	}
	loaded = model_load(model, first, count);
	digest_tensors(model, first, count, loaded, digests);
	free_tensors(loaded, count);
	return count;
}

int cmd_hash(const struct args *args)
{
	bool on_cpu = args->device.type == LT_DEVICE_CPU;
	struct model model;
	uint64_t *digests;

	model_open(&model, args->path, args);
	digests = new_array(model.count, sizeof(*digests));
	/* With a device, each byte goes there and back. */
	progress_begin("hashing", model_nbytes(&model, args->as) * (on_cpu ? 1 : 2));
	if (on_cpu)
		digest_tensors(&model, 0, model.count, model.tensors, digests);
	else
		for (size_t first = 0; first < model.count;)
			first += hash_batch(&model, first, digests);
	progress_end();

	print_listing(&model, digests);
	free(digests);
	return model_close(&model);
}
