/* SPDX-License-Identifier: MIT */
/*
 * A strict stand-in for libcuda.so.1, for tests only. It has eight GPUs, whose addresses the host
 * cannot dereference, and it aborts with a message on any misuse that it can see.
 *
 * FAKE_CUDA_SCHEDULE says when queued work runs: "late" (the default), only when a wait forces it;
 * "eager", at once; or a number, which seeds a random mix of the two. With FAKE_CUDA_NO_KERNELS
 * set, no module loads, as on a GPU that the kernels were not built for. With
 * FAKE_CUDA_NO_READ_ONLY, read-only memory cannot be registered, as on some hosts. With
 * FAKE_CUDA_OLD_DRIVER, cuCtxRecordEvent() is refused, as it is missing before CUDA 12.5.
 */
#ifndef FAKE_CUDA_H
#define FAKE_CUDA_H

#include <stdbool.h>
#include <stddef.h>

/*
 * Tests find this with dlsym(), under the name "fake_cuda". Touch it only while nothing is queued.
 */
struct fake_cuda {
	/* What is live now. */
	_Atomic long allocations, streams, events, registrations;
	size_t device_bytes, pinned_bytes;
	/* Since the start. */
	size_t most_pinned_bytes;
	long calls; /* that can be made to fail */
	long allocations_made, registrations_made;
	long streams_made, events_made;
	long operations; /* every call, but for those that make a context current */
	long whole_gpu_waits; /* calls that waited for it, or that a real driver may let */
	long launches; /* of kernels and of cuBLAS */
	size_t bytes_to_gpu, bytes_from_gpu, bytes_between_gpus;
	long pageable_copies; /* which a real driver makes synchronous */
	long copies_to_gpu;
	long watched_copies; /* those of them on @watched_stream, or on a default stream */
	void *watched_stream;

	long fail_call; /* the number, in @calls, of one that is to fail */
	const char *failed_in; /* its name, once it has */
	bool sticky; /* that failure kills the context: nothing more runs, and every call fails */
	bool dead; /* it has done so; a test can clear this, and go on with new streams */
	bool may_overlap; /* registering memory twice is an error, and no longer a misuse */
	/* Freeing, unregistering and loading a kernel wait for all work, as the real ones may. */
	bool hidden_waits;
	/* Allocations lie end to end, as the real driver's often do. They are still separate. */
	bool adjacent;
	bool events_lie; /* waits for events return at once, so a correct caller reuses buffers
			    early */
};

/*
 * Queues a kernel, as a copy of @arg. @pointers are those to GPU memory within it, or to NULL; the
 * copy has the memory behind them. Returns a CUresult.
 */
int fake_queue_work(void *stream, void (*run)(void *arg), void *arg, size_t size,
		    char **const *pointers, int count);

/*
 * Queues a step that holds its stream up for as long as @step returns false, as a kernel does that
 * waits for other ranks. It is asked again and again, under the driver's lock, and never after it
 * has returned true. Otherwise as fake_queue_work().
 */
int fake_queue_steps(void *stream, bool (*step)(void *arg), void *arg, size_t size,
		     char **const *pointers, int count);

#endif
