/* SPDX-License-Identifier: MIT */
/* What the files that make up the loader share. */
#ifndef LT_DATASET_LOADER_H
#define LT_DATASET_LOADER_H

#include "dataset/batch-queue.h"

struct lt_loader {
	struct lt_loader_config config;
	struct lt_dataset *chosen; /* what an epoch is of: the config's dataset, or a subset */
	struct lt_batch_queue *queue;

	/* For a mixture. */
	struct lt_field_config *part_fields; /* which all its sources share */
	uint64_t *taken; /* room for lt_mixing_taken() */

	struct lt_field_config fields[];
};

struct lt_sampler lt_sampler_of(struct lt_dataset *set, const struct lt_loader_opts *opts);
/* Makes the loader usable in a forked child. Elsewhere it does nothing. */
int lt_loader_renew(struct lt_loader *loader, struct lt_error *err);

/* The rest are in loader-sources.c. */

/* They are destroyed even on failure. */
int lt_loader_init_sources(struct lt_loader *loader, const struct lt_loader_opts *opts,
			   struct lt_error *err);
void lt_loader_destroy_sources(struct lt_loader *loader);
/* Replaces the loader's order of its mixture, while no batch is being built. It takes @mixing. */
void lt_loader_set_mixing(struct lt_loader *loader, struct lt_mixing *mixing);
/* How many samples each source has given at the cursor; NULL unless it is a mixture. */
const uint64_t *lt_loader_taken(const struct lt_loader *loader);

#endif
