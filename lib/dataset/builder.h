/* SPDX-License-Identifier: MIT */
/* A maker takes one batch at a time from its place in the order to its device. */
#ifndef LT_DATASET_MAKER_H
#define LT_DATASET_MAKER_H

#include "dataset/batch.h"
#include "dataset/buffer-pool.h"
#include "dataset/gather.h"
#include "dataset/sampler.h"
#include "dataset/widening.h"
#include "device/copy-queue.h"

/* What a batch is waiting for. */
enum lt_stage { LT_STAGE_GATHER, LT_STAGE_READ, LT_STAGE_GPU, LT_STAGE_READY };

/* What a loader's makers share. It changes only while all of them are idle. */
struct lt_recipe {
	struct lt_dataset *set;
	struct lt_sampler sampler;
	struct lt_device device;
	uint64_t flags;
	size_t depth;
	/* For each field: what is delivered, and the pinned memory that a GPU's copy comes from. */
	struct lt_field_shelves {
		struct lt_shelf *delivered, *staged;
	} * shelves;
	struct lt_widening *widenings; /* for each field */
};

struct lt_maker {
	/* Set by the owner. */
	const struct lt_recipe *recipe;
	struct lt_copy_queue *copy_queue; /* NULL for the CPU */
	void (*woken)(
		struct lt_maker *m); /* a wait is over; runs on any thread, and must not block */
	const atomic_bool *cancelled;

	/* The outcome, once it is ready. The owner takes the batch, even on failure. */
	struct lt_batch *batch;
	struct lt_error error;

	struct lt_point at;
	unsigned int step;
	enum lt_stage stage;
	struct lt_gather gather;
	struct lt_transfer transfer;
	struct lt_draft {
		int64_t *bounds; /* two for each sample, if they vary in length */
		struct lt_storage *staged; /* stands for the delivered buffer from @staged_at on */
		uint64_t rows; /* with any padding */
		uint64_t staged_at, gathered_at, mask_at; /* in the delivered buffer */
	} * drafts; /* one for each field */
};

int lt_maker_init(struct lt_maker *m, struct lt_error *err);
void lt_maker_destroy(struct lt_maker *m);

void lt_maker_begin(struct lt_maker *m, struct lt_point at);
/* Works until the batch is ready, or until it has to wait for what it returns. */
enum lt_stage lt_maker_advance(struct lt_maker *m);
/* Starts that wait. The maker is not the caller's again until it is woken. */
void lt_maker_park(struct lt_maker *m);

#endif
