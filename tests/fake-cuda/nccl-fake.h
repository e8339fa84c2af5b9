/* SPDX-License-Identifier: MIT */
/*
 * A strict stand-in for libnccl.so.2 over the fake driver, for tests only. Ranks are processes or
 * threads, which meet in shared memory. It aborts where the real one would hang or corrupt memory.
 * As over NVLink, nothing tells a rank that another has died.
 */
#ifndef FAKE_NCCL_H
#define FAKE_NCCL_H

#include <stdbool.h>

/* Tests find this with dlsym(), under the name "fake_nccl". It counts for the whole process. */
struct fake_nccl {
	_Atomic long comms; /* live now */
	_Atomic long aborts, collectives;
	_Atomic long calls; /* that can be made to fail */

	long fail_call; /* the number, in @calls, of one that is to fail */
	bool late; /* if that is a collective: it is queued, hangs, and is reported when polled */
	bool fatal; /* the process exits there instead, with a status of 0 */
};

#endif
