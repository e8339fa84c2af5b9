/* SPDX-License-Identifier: MIT */
/*
 * A batch of a mixture is joined from parts. A part is a run of one epoch of one source, and is an
 * ordinary batch on the host, made by a builder of that source's. So whatever a loader can read can
 * be a source.
 *
 * The parts' builders belong to the mixture's, which advances them. While that is suspended, it
 * waits for the reads of all that are.
 */
#ifndef LT_DATASET_PARTS_H
#define LT_DATASET_PARTS_H

#include "dataset/builder.h"
#include "dataset/join.h"

struct lt_part_builder;

struct lt_parts {
	struct lt_join join; /* the parts of this batch, and where each of its samples is */
	struct lt_part_builder **builders; /* one for each of those parts */
	size_t unfinished; /* the parts before this one are ready */
	atomic_size_t waiting; /* for their reads */

	size_t source_count;
	struct lt_part_source {
		struct lt_part_builder *idle; /* a list */
		struct lt_part_builder *latest; /* in this batch, or NULL */
	} sources[];
};

/* For batches of up to @samples. NULL when out of memory. */
struct lt_parts *lt_parts_new(size_t sources, size_t samples);
void lt_parts_free(struct lt_parts *parts);

/* Steps of a mixture's builder: to divide its batch's positions into parts, and to make those. */
int lt_parts_plan(struct lt_builder *b);
int lt_parts_make(struct lt_builder *b);
/* Starts the reads that the parts wait for. */
void lt_parts_suspend(struct lt_builder *b);
/* Drops the parts, however far they have come. */
void lt_parts_finish(struct lt_builder *b);

/* In mixed-rows.c: the steps that stand in for those, and for joining, if config->mixes_rows. */
int lt_mixed_rows_draw(struct lt_builder *b);
int lt_mixed_rows_gather(struct lt_builder *b);

#endif
