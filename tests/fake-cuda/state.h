/* SPDX-License-Identifier: MIT */
/* What the parts of the fake driver share. One lock guards everything. */
#ifndef FAKE_CUDA_STATE_H
#define FAKE_CUDA_STATE_H

#include <cuda.h>
#include <pthread.h>
#include <stdint.h>

#include "fake.h"

/* The library asks for the form that every driver has. */
#ifdef cuEventElapsedTime
#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float *milliseconds, CUevent from, CUevent to);
#endif

#if CUDA_VERSION < 12050
CUresult cuCtxRecordEvent(CUcontext context, CUevent event);
#endif

#pragma GCC visibility push(hidden)

#define GPUS 8

struct CUctx_st {
	bool retained;
	CUdevice device;
	CUstream legacy;
	size_t bytes; /* allocated */
	uint64_t kernels_loaded; /* a bit for each */
	bool reaches[GPUS]; /* by peer access */
};

/* An allocation on a GPU, or a registered range of the host. */
struct region {
	struct region *next;
	char *address, *backing;
	size_t size;
	CUcontext context; /* NULL for the host */
	long uses; /* by queued work */
	bool read_only, adjacent;
	bool inherited; /* a child shares its private pages, so a write would move them */
	int shared; /* a descriptor of the backing, once other processes can have it; or 0 */
	long opens; /* of another process's allocation */
};

extern pthread_mutex_t lock;

_Noreturn __attribute__((format(printf, 1, 2))) void misuse(const char *fmt, ...);

/* Takes the lock, checks that the call is legal here, and returns the current context. */
CUcontext enter(const char *call);
/* What a call that can fail should now return. */
CUresult injected_result(void);
CUresult leave(CUresult result);
CUstream resolve(CUstream s, CUcontext context);
/* Where CUDA says that a call may wait for all of the context's work. Can let go of the lock. */
void may_wait(CUcontext context);
/* After a fork, in the parent. */
void note_inherited_pages(void);
void run_host_function(CUhostFn fn, void *arg);

/* Aborts unless the range lies in one allocation. */
struct region *device_region(CUdeviceptr ptr, size_t size);
/* NULL if the range is pageable. */
struct region *pinned_region(const void *ptr, size_t size);

/* For sharing between processes. The backing lies at the end of its pages. */
extern struct region *allocations;
size_t backing_lead(size_t size);
size_t backing_size(size_t size);
/* Gives @region addresses, and backs it with its shared descriptor, or else with junk. */
CUdeviceptr map_region(struct region region);
void unmap_region(CUdeviceptr ptr, const char *call);

#pragma GCC visibility pop

extern struct fake_cuda fake_cuda;

#endif
