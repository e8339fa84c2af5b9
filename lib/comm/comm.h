/* SPDX-License-Identifier: MIT */
/* Communicators. Every wait for another rank is a poll, so that it can end. */
#ifndef LT_COMM_COMM_H
#define LT_COMM_COMM_H

#include "device/cuda/nccl.h"
#include "tensor/storage.h"

struct lt_comm {
	const struct lt_nccl *nccl;
	struct lt_rank me;
	struct lt_comm_opts opts;
	bool wrapped;
	unsigned int generation;
	struct lt_error broken; /* by what, if its code is set */

	void *stream; /* for agreeing and loading; idle between calls, unless it is broken */
	void *reached; /* the event that is waited for */
	struct lt_storage *note, *pinned_note; /* each holds a struct lt_error */
	/* What NCCL may go on using after the break, until the communicator is aborted. */
	struct lt_storage *stranded[2];
	struct lt_shared_load *stranded_job;
};

/* Fails if it is broken, or was made before a fork. */
int lt_ranks_ready(struct lt_comm *comm, struct lt_error *err);

/* These break it if they fail, as the other ranks are then out of step. */

int lt_ranks_queue(struct lt_comm *comm, void *stream, const struct lt_collective *c,
		   struct lt_error *err);
/* Gives every rank the @size bytes of rank @root, at most those of a struct lt_error. */
int lt_ranks_tell(struct lt_comm *comm, void *data, size_t size, int root, struct lt_error *err);

/* load.c */
void lt_shared_load_free(struct lt_shared_load *job);

#endif
