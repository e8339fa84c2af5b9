// SPDX-License-Identifier: MIT
/* tensor-inspect hash */
#include "commands.h"
#include "model/cast.h"
#include "render/listing.h"
#include "term/progress.h"
#include "util.h"

/* How much goes to a device at a time, unless one tensor is larger. */
#define BATCH_BYTES ((uint64_t)256 << 20)

struct job {
	struct model model;
	uint64_t *digests;
	size_t first; /* of the batch */
};

static void record_digest(size_t index, uint64_t digest, const struct lt_error *failure, void *arg)
{
	struct job *job = arg;

	job->digests[job->first + index] = digest;
	if (failure)
		model_fail(&job->model, job->first + index, failure);
}

/* Loads a batch onto the device, and hashes what comes back from there. */
static size_t hash_batch(struct job *job, const struct args *args)
{
	struct lt_tensor **lazy = job->model.tensors + job->first, **loaded;
	uint64_t nbytes = cast_nbytes(lazy[0], args->as);
	size_t count = 1;

	for (; job->first + count < job->model.count; count++) {
		nbytes += cast_nbytes(lazy[count], args->as);
		if (nbytes > BATCH_BYTES)
			break;
	}
	loaded = model_load(&job->model, job->first, count, args);
	digest_tensors(&job->model, loaded, count, args, record_digest, job);
	free_tensors(loaded, count);
	return count;
}

int cmd_hash(const struct args *args)
{
	struct job job = { 0 };
	int status;

	model_open(&job.model, args);
	job.digests = new_array(job.model.count, sizeof(*job.digests));
	/* With a device, each byte goes there and back. */
	progress_begin("hashing", model_nbytes(&job.model, args->as) *
					  (args->device.type == LT_DEVICE_CPU ? 1 : 2));
	if (args->device.type == LT_DEVICE_CPU)
		digest_tensors(&job.model, job.model.tensors, job.model.count, args, record_digest,
			       &job);
	else
		while (job.first < job.model.count)
			job.first += hash_batch(&job, args);
	progress_end();

	print_listing(&job.model, args, job.digests);
	status = job.model.failure_count ? EXIT_REFUSED : 0;
	model_close(&job.model);
	free(job.digests);
	return status;
}
