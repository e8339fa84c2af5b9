// SPDX-License-Identifier: MIT
/* The fake NCCL: communicators. A non-blocking one gets on with its work only when it is polled. */
#include <fcntl.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "nccl-state.h"
#include "range.h"

#define ID_PREFIX "/proc/"

struct fake_nccl fake_nccl;

static _Atomic(ncclComm_t) comms;
static _Atomic(const char *) warning = "";

void complain(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	fputs("fake libnccl: ", stderr);
	vfprintf(stderr, fmt, args);
	fputc('\n', stderr);
	va_end(args);
	abort();
}

bool should_fail(void)
{
	if (++fake_nccl.calls != fake_nccl.fail_call)
		return false;
	if (fake_nccl.fatal)
		_exit(0);
	warning = "an injected fault";
	return true;
}

const char *ncclGetErrorString(ncclResult_t result)
{
	return result == ncclInvalidUsage	? "invalid usage" :
	       result == ncclRemoteError	? "remote error" :
	       result == ncclUnhandledCudaError ? "unhandled cuda error" :
						  "reported by the fake";
}

const char *ncclGetLastError(ncclComm_t comm)
{
	return warning;
}

/* The shared state lasts as long as this process, as the real one's listening socket does. */
ncclResult_t ncclGetUniqueId(ncclUniqueId *id)
{
	int fd = should_fail() ? -1 : memfd_create("fake-nccl", MFD_CLOEXEC);

	if (fd < 0 || ftruncate(fd, sizeof(struct shared_state)))
		return ncclSystemError;
	*id = (ncclUniqueId){ 0 };
	snprintf(id->internal, sizeof(id->internal), ID_PREFIX "%d/fd/%d", getpid(), fd);
	id->internal[sizeof(id->internal) - 1] = '!'; /* to show that all of it has travelled */
	return ncclSuccess;
}

static struct shared_state *open_shared_state(const ncclUniqueId *id)
{
	struct shared_state *shared_state;
	int fd;

	if (strncmp(id->internal, ID_PREFIX, strlen(ID_PREFIX)) != 0 ||
	    id->internal[sizeof(id->internal) - 1] != '!')
		complain("an id that ncclGetUniqueId did not make");
	fd = open(id->internal, O_RDWR | O_CLOEXEC);
	if (fd < 0)
		return NULL;
	shared_state = mmap(NULL, sizeof(*shared_state), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (shared_state == MAP_FAILED || close(fd))
		complain("cannot map shared memory");
	return shared_state;
}

static void claim_slot(ncclComm_t comm, struct shared_state *shared_state)
{
	int world = 0, gpu = 0;

	if (!atomic_compare_exchange_strong(&shared_state->world, &world, comm->world) &&
	    world != comm->world)
		complain("one rank says that there are %d, and another %d", world, comm->world);
	if (!atomic_compare_exchange_strong(&shared_state->slots[comm->rank].gpu, &gpu,
					    comm->gpu + 1))
		complain("rank %d has joined twice", comm->rank);
	comm->shared_state = shared_state;
	shared_state->joined++;
}

static void finish_joining(ncclComm_t comm)
{
	const struct rank_slot *slots = comm->shared_state->slots;

	if (comm->shared_state->joined < comm->world)
		return;
	comm->stage = READY;
	for (int i = 0; i < comm->world; i++) {
		for (int k = 0; k < i; k++) {
			if (slots[i].gpu == slots[k].gpu) {
				warning = "Duplicate GPU detected";
				comm->error = ncclInvalidUsage;
			}
		}
	}
}

/* Finalizing ends only when the communicator is quiet on every rank. */
static bool is_quiet(ncclComm_t comm)
{
	struct rank_slot *slots = comm->shared_state->slots;

	if (cuEventQuery(comm->last) == CUDA_ERROR_NOT_READY)
		return false;
	slots[comm->rank].leaving = true;
	for (int i = 0; i < comm->world; i++)
		if (!slots[i].leaving)
			return false;
	return true;
}

/* What the real one's threads do meanwhile. */
static ncclResult_t advance(ncclComm_t comm)
{
	CUcontext popped;

	cuCtxPushCurrent(comm->context);
	if (comm->stage == JOINING) {
		finish_joining(comm);
	} else if (comm->stage == LAUNCHING) {
		comm->stage = READY;
		comm->error = launch(comm->deferred);
	} else if (comm->stage == FINALIZING && is_quiet(comm)) {
		comm->stage = FINALIZED;
	}
	cuCtxPopCurrent(&popped);
	return comm->error || comm->stage == READY || comm->stage == FINALIZED ? comm->error :
										 ncclInProgress;
}

static ncclResult_t block(ncclComm_t comm)
{
	ncclResult_t result;

	while ((result = advance(comm)) == ncclInProgress)
		usleep(100);
	return result;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *out, int world, ncclUniqueId id, int rank,
				    ncclConfig_t *config)
{
	ncclConfig_t usual = NCCL_CONFIG_INITIALIZER;
	struct shared_state *shared_state;
	CUcontext context;
	ncclComm_t comm;
	CUevent last;

	cuCtxGetCurrent(&context);
	if (!context)
		complain("%s with no current context, which would mean the first GPU", __func__);
	if (world > RANKS || rank < 0 || rank >= world || (config && config->magic != usual.magic))
		return ncclInvalidArgument;
	if (should_fail() || !(shared_state = open_shared_state(&id)) || cuEventCreate(&last, 0))
		return ncclSystemError;
	*out = comm = calloc(1, sizeof(*comm));
	if (!comm)
		complain("out of memory");
	*comm = (struct ncclComm){ .rank = rank, .world = world, .context = context };
	comm->gpu = fake_device_of(context);
	comm->last = last;
	comm->blocking = !config || config->blocking;
	comm->next = atomic_exchange(&comms, comm);
	fake_nccl.comms++;
	claim_slot(comm, shared_state);
	return comm->blocking ? block(comm) : ncclInProgress;
}

static void check_live(ncclComm_t comm, const char *call)
{
	if (comm->stage == GONE)
		complain("%s on a communicator that was destroyed or aborted", call);
}

ncclResult_t check_ready(ncclComm_t comm, const char *call, bool needs_gpu)
{
	CUcontext context;

	check_live(comm, call);
	if (comm->stage != READY)
		complain("%s on a communicator that is in progress or finalized", call);
	cuCtxGetCurrent(&context);
	if (needs_gpu && context != comm->context)
		complain("%s without the communicator's GPU current", call);
	return comm->error;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *state)
{
	check_live(comm, __func__);
	*state = comm->stage == LAUNCHING && ++comm->polls % 3 ? ncclInProgress : advance(comm);
	return ncclSuccess;
}

ncclResult_t ncclCommCount(ncclComm_t comm, int *count)
{
	*count = comm->world;
	return check_ready(comm, __func__, false);
}

ncclResult_t ncclCommCuDevice(ncclComm_t comm, int *device)
{
	*device = comm->gpu;
	return check_ready(comm, __func__, false);
}

ncclResult_t ncclCommUserRank(ncclComm_t comm, int *rank)
{
	*rank = comm->rank;
	return check_ready(comm, __func__, false);
}

ncclResult_t ncclCommFinalize(ncclComm_t comm)
{
	ncclResult_t result = check_ready(comm, __func__, true);

	if (result || should_fail())
		return result ? result : ncclSystemError;
	comm->stage = FINALIZING;
	return comm->blocking ? block(comm) : ncclInProgress;
}

static ncclResult_t end(ncclComm_t comm)
{
	CUcontext popped;

	comm->stage = GONE;
	comm->shared_state->slots[comm->rank].leaving = true;
	cuCtxPushCurrent(comm->context);
	cuEventDestroy(comm->last);
	cuCtxPopCurrent(&popped);
	fake_nccl.comms--;
	return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm)
{
	if (comm->stage != FINALIZED) {
		if (check_ready(comm, __func__, true))
			complain("%s after an error, which can hang: abort it", __func__);
		comm->stage = FINALIZING;
		block(comm);
	}
	return end(comm);
}

ncclResult_t ncclCommAbort(ncclComm_t comm)
{
	check_live(comm, __func__);
	comm->aborted = true;
	fake_nccl.aborts++;
	return end(comm);
}
