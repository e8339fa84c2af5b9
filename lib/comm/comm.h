/* SPDX-License-Identifier: MIT */
/*
 * A communicator is working or broken. It breaks for good when NCCL or the GPU fails, or another
 * rank does not answer in time, because the ranks are then out of step. Every wait for another rank
 * is a poll, so that it can time out. There is no lock, as one thread uses it at a time.
 */
#ifndef LT_COMM_COMM_H
#define LT_COMM_COMM_H

#include "device/cuda/nccl.h"
#include "tensor/storage.h"

struct lt_pipeline;
struct lt_division;

/* What a rank tells all the others about its part in a collective load. */
struct lt_rank_summary {
	uint64_t count, bytes;
	uint64_t layout; /* a digest of the items and the options */
	uint64_t slot;
	uint64_t origin; /* the same only where the sources are known to have the same bytes */
	uint32_t crc; /* this rank's terms of the CRC of all results, if the origins differ */
	int32_t rank;
};

struct lt_comm {
	const struct lt_nccl *nccl;
	struct lt_rank me;
	struct lt_comm_opts opts;
	bool wrapped;
	unsigned int generation;
	struct lt_error broken; /* by what, if its code is set */

	void *stream; /* for our own collectives; idle between calls, unless it is broken */
	void *event; /* the event that is waited for */
	struct lt_storage *scratch, *pinned_scratch; /* each fits an lt_error, or all summaries */
	/* What NCCL may go on using after the break, until the communicator is aborted. */
	struct lt_storage *in_use[2];
	struct lt_shared_load *job_in_use;
};

/* Fails if it is broken, or was made before a fork. */
int lt_ranks_ready(struct lt_comm *comm, struct lt_error *err);

/* These break it if they fail, as the other ranks are then out of step. */

int lt_ranks_queue(struct lt_comm *comm, void *stream, const struct lt_collective *c,
		   struct lt_error *err);
/* *@all has every rank's, in order, and is the caller's to change until the next call. */
int lt_ranks_summarise(struct lt_rank_summary **all, struct lt_comm *comm,
		       const struct lt_rank_summary *mine, struct lt_error *err);

/* compare.c */

/* Fails on every rank unless all would load the same bytes, in the same way. */
int lt_ranks_compare(struct lt_comm *comm, const struct lt_pipeline *p,
		     const struct lt_division *division, uint64_t slot, struct lt_error *err);

/* load.c */
void lt_shared_load_free(struct lt_shared_load *job);

#endif
