/* SPDX-License-Identifier: MIT */
/*
 * A builder makes one batch at a time, from its place in the order to its device. It is a
 * coroutine: lt_builder_advance() runs its steps until one would have to wait, and says what for.
 *
 *   begin -> GATHERING -> READY
 *              ^    |
 *       resume |    | suspend
 *              |    v
 *         READING, ON_GPU
 *
 * So no thread ever blocks on storage or a GPU for it. A builder has no lock: it belongs to whoever
 * advances it, and while it is suspended, to the reads or the copy that it waits for.
 */
#ifndef LT_DATASET_BUILDER_H
#define LT_DATASET_BUILDER_H

#include "dataset/document-search.h"
#include "dataset/extras.h"
#include "dataset/gather.h"
#include "dataset/mixing.h"
#include "dataset/remote.h"
#include "dataset/widening.h"
#include "device/copy-queue.h"

enum lt_batch_state {
	LT_BATCH_GATHERING, /* it needs a thread to work on it */
	LT_BATCH_READING, /* it waits for storage */
	LT_BATCH_ON_GPU, /* it waits for a stream: for its buffers' last users, or for its copy */
	LT_BATCH_READY, /* it is complete, or has failed */
};

struct lt_field_config {
	struct lt_buffer_pool *delivered;
	struct lt_buffer_pool *staged; /* the pinned memory that a GPU's copy comes from, or NULL */
	struct lt_widening widening;
};

/* What a loader's builders share. It changes only while all of them are idle. */
struct lt_loader_config {
	struct lt_dataset *set;
	struct lt_sampler sampler;
	struct lt_device device;
	uint64_t flags;
	size_t depth;
	bool shares_checks; /* see shared-checks.h */
	struct lt_remote_plan remote;
	const struct lt_field_config *fields;

	/* For a mixture, whose own sampler draws only positions. */
	struct lt_mixing *mixing;
	struct lt_loader_config *sources;
	bool mixes_rows; /* its batches need no parts */

	/* For one of those sources. */
	struct lt_dataset *lender; /* as in struct lt_gather */
	bool crowded; /* as in struct lt_mixed_source */
};

/* What a builder keeps for one field. */
struct lt_field_scratch {
	struct lt_field_state *field;
	const struct lt_field_config *config;
	const struct lt_conversion *conversion; /* what the CPU does to its rows */
	bool widened; /* by the GPU */
	int64_t *bounds; /* two for each sample, if they vary in length or it has an end token */
	struct lt_marks marks; /* if it has extras */
	struct lt_search search;

	/* Of the batch that is being built. */
	struct lt_batch_field *out;
	struct lt_storage *staged; /* stands for the delivered buffer from @staged_at on */
	uint64_t origin; /* the row at which sample 0 starts */
	uint64_t rows; /* with any padding */
	uint64_t staged_at, gathered_at, mask_at; /* in the delivered buffer */
};

struct lt_builder {
	/* Set by the owner. */
	const struct lt_loader_config *config;
	struct lt_copy_queue *copy_queue; /* NULL for the CPU */
	/* When a wait is over, @task is posted to @pool to run this. The owner posts it too. */
	void (*resume)(struct lt_task *task);
	struct lt_pool *pool;
	struct lt_task task;
	const atomic_bool *cancelled;
	const atomic_int *stop; /* for its fetches */
	size_t open_files; /* its share of the context's, if it is a mixture's */

	/* The outcome, once it is ready. The owner takes the batch, even on failure. */
	struct lt_batch *batch;
	struct lt_error error;

	struct lt_point at;
	struct lt_positions
		share; /* the rank's, unless the owner sets another after it has begun */
	unsigned int step;
	enum lt_batch_state state;
	struct lt_gather gather;
	struct lt_transfer transfer;
	struct lt_field_scratch *scratch; /* one for each field */
	struct lt_turn *turns; /* for a mixture: one for each sample */
	struct lt_parts *parts; /* for a mixture, unless it mixes rows; or NULL */
	struct lt_stack_reads *stacked; /* if it has such fields; or NULL */
};

/* NOLINTBEGIN(bugprone-macro-parentheses): @s is a name that it declares */
#define for_each_field(s, b)                            \
	for (struct lt_field_scratch *s = (b)->scratch; \
	     s < (b)->scratch + (b)->config->set->count; s++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Where the CPU writes what is to be at @offset in a field's buffer. */
static inline char *host_data(const struct lt_field_scratch *s, uint64_t offset)
{
	return s->staged ? s->staged->data + (offset - s->staged_at) :
			   s->out->values->storage->data + offset;
}

/* In document-steps.c. The step that reads cold rows comes between the second and the third. */
int lt_documents_start(struct lt_builder *b);
int lt_documents_ask(struct lt_builder *b);
int lt_documents_finish(struct lt_builder *b);

int lt_builder_init(struct lt_builder *b, struct lt_error *err);
void lt_builder_destroy(struct lt_builder *b);

void lt_builder_begin(struct lt_builder *b, struct lt_point at);
/* Works until the batch is ready, or until it has to wait for what it returns. */
enum lt_batch_state lt_builder_advance(struct lt_builder *b);
/* Starts that wait. The builder is not the caller's again until resume() runs. */
void lt_builder_suspend(struct lt_builder *b);

#endif
