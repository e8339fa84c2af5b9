/* SPDX-License-Identifier: MIT */
/* Many ranks, one GPU each, over NCCL: collectives, and loads that share the reading. */
#ifndef LAZYTENSOR_COMM_H
#define LAZYTENSOR_COMM_H

#include <lazytensor/compute.h>
#include <lazytensor/load.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * A communicator is for one thread at a time, and all ranks make the same calls in the same order.
 * A timeout (-ETIMEDOUT) or an error from NCCL breaks it, and later calls then fail with -EPIPE.
 */
struct lt_comm;

/** An ncclUniqueId. One rank makes it, and the launcher carries it to the others. */
struct lt_comm_id {
	char bytes[128];
};

struct lt_comm_opts {
	size_t size;
	uint64_t exchange_bytes; /* of GPU memory that lt_comm_load() borrows; default 256 MiB */
	int32_t timeout_ms; /* for each wait on other ranks, or LT_FOREVER; default ten minutes */
	uint32_t reserved; /* 0 */
};

/** Make the id for a new communicator. @return 0, -ENOTSUP if there is no NCCL, or -EIO. */
int lt_comm_new_id(struct lt_comm_id *out, struct lt_error *err);

/**
 * Join as @p rank of @p world, on a GPU that no other rank has, and wait until all have joined.
 * @return 0, -EINVAL, -ENOTSUP if there is no NCCL, -ENODEV, -ENOMEM, -ETIMEDOUT or -EIO.
 */
int lt_comm_new(struct lt_comm **out, const struct lt_comm_id *id, uint32_t rank, uint32_t world,
		struct lt_device device, const struct lt_comm_opts *opts, struct lt_error *err);
/**
 * Make a communicator of the caller's ncclComm_t, which is never aborted or destroyed.
 * @return 0, -EINVAL, -ENOTSUP if there is no NCCL, -ENODEV, -ENOMEM, -ETIMEDOUT or -EIO.
 */
int lt_comm_wrap(struct lt_comm **out, void *nccl, const struct lt_comm_opts *opts,
		 struct lt_error *err);
/**
 * Free a communicator. This waits for the library's work on it, so if it wraps an ncclComm_t and is
 * broken, abort that first.
 */
void lt_comm_free(struct lt_comm *comm);

uint32_t lt_comm_rank(const struct lt_comm *comm);
uint32_t lt_comm_world(const struct lt_comm *comm);
struct lt_device lt_comm_device(const struct lt_comm *comm);

/*
 * These are compute calls on the communicator's GPU, and return once they are queued. @p op is
 * LT_REDUCE_SUM, _PRODUCT, _MEAN, _MIN or _MAX. Shapes and dtypes must agree among the ranks.
 */

/** Overwrite @p tensor with that of rank @p root. */
int lt_comm_broadcast(struct lt_comm *comm, struct lt_tensor *tensor, uint32_t root,
		      const struct lt_compute_opts *opts, struct lt_error *err);
/** Combine every rank's @p x, element by element. Other ranks than @p root receive NULL. */
int lt_comm_reduce(struct lt_tensor **out, struct lt_comm *comm, enum lt_reduction op,
		   const struct lt_tensor *x, uint32_t root, const struct lt_compute_opts *opts,
		   struct lt_error *err);
/** Combine every rank's @p x, element by element. Every rank receives the result. */
int lt_comm_all_reduce(struct lt_tensor **out, struct lt_comm *comm, enum lt_reduction op,
		       const struct lt_tensor *x, const struct lt_compute_opts *opts,
		       struct lt_error *err);
/** Stack every rank's @p x along a new first dimension. */
int lt_comm_all_gather(struct lt_tensor **out, struct lt_comm *comm, const struct lt_tensor *x,
		       const struct lt_compute_opts *opts, struct lt_error *err);

/** Wait for @p stream, but not for a rank that has died. @return 0, -ETIMEDOUT, -EPIPE or -EIO. */
int lt_comm_wait(struct lt_comm *comm, void *stream, struct lt_error *err);

/**
 * Fail together. Each rank gives a @p status, and if that is negative, its reason in @p err.
 * @return 0, or the status of the lowest rank that failed, whose reason is then in every @p err.
 */
int lt_comm_agree(struct lt_comm *comm, int status, struct lt_error *err);

/**
 * Load the same items onto every rank's GPU, each rank reading a part, and wait. The caller owns
 * the @p count @p results, which may be NULL if every item has a dest. A rank that has no items to
 * give calls lt_comm_agree() with its failure instead.
 * @return 0, or on every rank the same error: as from a load, or -EINVAL if their items differ.
 */
int lt_comm_load(struct lt_tensor **results, struct lt_comm *comm, const struct lt_load_item *items,
		 size_t count, const struct lt_load_opts *opts, struct lt_error *err);

#ifdef __cplusplus
}
#endif

#endif
