/* SPDX-License-Identifier: MIT */
/* What the parts of the fake NCCL share. */
#ifndef FAKE_NCCL_STATE_H
#define FAKE_NCCL_STATE_H

#include <cuda.h>
#include <nccl.h>
#include <stdint.h>

#include "nccl-fake.h"

#pragma GCC visibility push(hidden)

#define RANKS 8
#define MAILBOX_BYTES 65536

/* What all ranks must agree on. */
struct order {
	enum kind { BROADCAST, REDUCE, ALL_REDUCE, ALL_GATHER } kind;
	ncclDataType_t type;
	ncclRedOp_t op;
	int root;
	size_t count;
};

/*
 * Each rank fills a mailbox, and then reads them all. Two each are enough: once all have
 * posted the next, all have read the last.
 */
struct shared_state {
	_Atomic int world, joined;
	struct rank_slot {
		_Atomic int gpu; /* one more than its index */
		_Atomic bool leaving;
		_Atomic uint64_t posted;
		struct mailbox {
			struct order order;
			char data[MAILBOX_BYTES];
		} mailboxes[2];
	} slots[RANKS];
};

struct collective {
	struct order order;
	ncclComm_t comm;
	cudaStream_t stream;
	char *send, *receive;
	size_t done; /* bytes */
	bool posted, hangs;
};

/* Never freed or unmapped, so that a use after destruction can be named. */
struct ncclComm {
	ncclComm_t next;
	struct shared_state *shared_state;
	int rank, world, gpu;
	CUcontext context;
	CUevent last; /* after the latest collective, as they run in order on whichever streams */
	bool blocking;
	enum { JOINING, READY, LAUNCHING, FINALIZING, FINALIZED, GONE } stage;
	_Atomic ncclResult_t error;
	_Atomic bool aborted;
	int polls;
	struct collective deferred;
};

_Noreturn __attribute__((format(printf, 1, 2))) void complain(const char *fmt, ...);
/* Whether this call is the one to fail. */
bool should_fail(void);
/* Aborts unless the communicator can take a call now. Returns its error. */
ncclResult_t check_ready(ncclComm_t comm, const char *call, bool needs_gpu);
/* With the communicator's context current. */
ncclResult_t launch(struct collective c);

#pragma GCC visibility pop

extern struct fake_nccl fake_nccl;

#endif
