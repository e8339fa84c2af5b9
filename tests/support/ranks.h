/* SPDX-License-Identifier: MIT */
/* Tests with a process for each rank, and a GPU for each process. */
#ifndef RANKS_H
#define RANKS_H

#include <dlfcn.h>
#include <nccl.h>

#include "gpu.h"

/* NULL if there is no NCCL, or no such symbol. */
void *nccl_symbol(const char *name);
#define NCCL(call, ...) ((__typeof__(call) *)nccl_symbol(#call))(__VA_ARGS__)

/*
 * Skips the whole program without NCCL and a GPU. LT_TEST_RANKS names the one number of ranks to
 * try, and skips it too if there are fewer GPUs. Returns how many @world_sizes there are.
 */
int require_ranks(void);
extern int world_sizes[];

/* Runs @body in @count processes, each within the GPU fixture, and frees @comm afterwards. */
void on_ranks(int count, void (*body)(void));
/* A test that does so for each of the @world_sizes. The body follows. */
#define RANKS_TEST(name)                                   \
	static void name##_on_rank(void);                  \
	START_TEST(name)                                   \
	{                                                  \
		on_ranks(world_sizes[_i], name##_on_rank); \
	}                                                  \
	END_TEST                                           \
	static void name##_on_rank(void)

/* The rest is for a body. */

extern int rank, world;
extern struct lt_comm *comm;
#define OWN ((struct lt_device){ LT_DEVICE_CUDA, rank })

/* Waits for all ranks, without NCCL. */
void rank_barrier(void);
/* A new id, carried from rank 0 as a launcher would. */
struct lt_comm_id shared_id(void);
/* Makes @comm. */
void join(const struct lt_comm_opts *opts);
/* Makes @comm by wrapping a blocking communicator, which is returned. */
ncclComm_t join_wrapped(const struct lt_comm_opts *opts);
/* A timeout that is worth waiting for, and that ranks which are alive do not reach. */
int short_timeout(void);

#endif
