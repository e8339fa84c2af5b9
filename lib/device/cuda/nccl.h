/* SPDX-License-Identifier: MIT */
/* NCCL, loaded on first use. */
#ifndef LT_DEVICE_CUDA_NCCL_H
#define LT_DEVICE_CUDA_NCCL_H

#include <lazytensor/comm.h>

#include "device/device.h"

struct lt_collective {
	enum lt_collective_kind { LT_BROADCAST, LT_REDUCE, LT_ALL_REDUCE, LT_ALL_GATHER } kind;
	const void *from;
	void *to;
	uint64_t count; /* of each rank's elements; they are bytes unless they are reduced */
	enum lt_dtype dtype;
	enum lt_reduction op;
	int root;
};

/* One rank of a communicator. */
struct lt_rank {
	void *handle;
	struct lt_gpu *gpu;
	int rank, world;
};

/* What join, queue and finish start is done only when poll no longer returns -EAGAIN. */
struct lt_nccl {
	int (*new_id)(struct lt_comm_id *out, struct lt_error *err);
	/* Sets m->handle, perhaps even if it fails. */
	int (*join)(struct lt_rank *m, const struct lt_comm_id *id, struct lt_error *err);
	/* Sets the rest from m->handle. */
	int (*describe)(struct lt_rank *m, struct lt_error *err);
	int (*check_reduction)(enum lt_reduction op, enum lt_dtype dtype, struct lt_error *err);
	int (*queue)(const struct lt_rank *m, void *stream, const struct lt_collective *c,
		     struct lt_error *err);
	int (*poll)(const struct lt_rank *m, struct lt_error *err);
	int (*finish)(const struct lt_rank *m, struct lt_error *err);
	/* Unless it has @finished, its kernels are made to give up. Clears m->handle. */
	void (*close)(struct lt_rank *m, bool finished);
};

/* Fails with -ENOTSUP. */
int lt_nccl_open(const struct lt_nccl **out, struct lt_error *err);

#endif
