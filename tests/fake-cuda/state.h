/* SPDX-License-Identifier: MIT */
/* What the parts of the fake driver share. One lock guards everything. */
#ifndef FAKE_CUDA_STATE_H
#define FAKE_CUDA_STATE_H

#include <cuda.h>
#include <pthread.h>

#include "fake.h"

#pragma GCC visibility push(hidden)

#define GPUS 8

struct CUctx_st {
	bool retained;
	CUstream legacy;
};

/* An allocation on a GPU, or a registered range of the host. */
struct region {
	struct region *next;
	char *address, *backing;
	size_t size;
	CUcontext context; /* NULL for the host */
	long uses; /* by queued work */
	CUstream home; /* of scratch memory, which no other stream may use */
	bool freed; /* in stream order, so it goes when its last use does */
};

extern pthread_mutex_t lock;

_Noreturn __attribute__((format(printf, 1, 2))) void misuse(const char *fmt, ...);

/* Takes the lock, checks that the call is legal here, and returns the current context. */
CUcontext enter(const char *call);
/* What a call that can fail should now return. */
CUresult fate(void);
CUresult leave(CUresult result);
CUstream resolve(CUstream s, CUcontext context);
void run_host_function(CUhostFn fn, void *arg);

/* Aborts unless the range lies in one allocation. */
struct region *device_region(CUdeviceptr ptr, size_t size);
void end_use(struct region *region);
/* NULL if the range is pageable. */
struct region *pinned_region(const void *ptr, size_t size);

#pragma GCC visibility pop

extern struct fake_cuda fake_cuda;

#endif
