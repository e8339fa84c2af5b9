// SPDX-License-Identifier: MIT
/* The fake NCCL: collectives, which hold their stream up until every rank has run its own. */
#include <string.h>

#define LT_STRICT_ALIGNMENT
#include "compute/element/cast.h"
#include "fake.h"
#include "nccl-state.h"
#include "range.h"

/* The 8-bit floats are left out, as on a GPU from before compute capability 9.0. */
static const struct {
	enum lt_dtype dtype;
	size_t size;
} types[] = {
	[ncclInt8] = { LT_I8, 1 },     [ncclUint8] = { LT_U8, 1 },
	[ncclInt32] = { LT_I32, 4 },   [ncclUint32] = { LT_U32, 4 },
	[ncclInt64] = { LT_I64, 8 },   [ncclUint64] = { LT_U64, 8 },
	[ncclFloat16] = { LT_F16, 2 }, [ncclFloat32] = { LT_F32, 4 },
	[ncclFloat64] = { LT_F64, 8 }, [ncclBfloat16] = { LT_BF16, 2 },
};

static size_t bytes_of(const struct order *order)
{
	return order->count * types[order->type].size;
}

static void compare(const struct collective *c, const struct order *theirs, int rank)
{
	const struct order *ours = &c->order;
	const char *what = ours->kind != theirs->kind	? "collective" :
			   ours->type != theirs->type	? "type" :
			   ours->count != theirs->count ? "count" :
			   ours->op != theirs->op	? "op" :
			   ours->root != theirs->root	? "root" :
							  NULL;

	if (what)
		complain("ranks %d and %d differ in the %s", c->comm->rank, rank, what);
}

#define APPLY(op, a, b)                               \
	((op) == ncclProd ? (a) * (b) :               \
	 (op) == ncclMin  ? ((b) < (a) ? (b) : (a)) : \
	 (op) == ncclMax  ? ((b) > (a) ? (b) : (a)) : \
			    (a) + (b))

static void reduce(const struct collective *c, struct mailbox *const *mailboxes, size_t length)
{
	enum lt_dtype dtype = types[c->order.type].dtype;
	enum lt_dtype work = c->order.type >= ncclFloat16 ? LT_F64 :
			     dtype == LT_U64		  ? LT_U64 :
							    LT_I64;
	ncclRedOp_t op = c->order.op;

	for (size_t i = 0; i < length / types[c->order.type].size; i++) {
		union lt_value total = { 0 };

		for (int rank = 0; rank < c->comm->world; rank++) {
			union lt_value v = lt_convert(lt_get(dtype, mailboxes[rank]->data, i),
						      lt_work_type(dtype), work);

			if (!rank)
				total = v;
			else if (work == LT_F64)
				total.f64 = APPLY(op, total.f64, v.f64);
			else if (work == LT_I64 && (op == ncclMin || op == ncclMax))
				total.i64 = APPLY(op, total.i64, v.i64);
			else
				total.u64 = APPLY(op, total.u64, v.u64);
		}
		if (op == ncclAvg && work == LT_F64)
			total.f64 /= c->comm->world;
		else if (op == ncclAvg)
			total.i64 /= c->comm->world;
		lt_put(dtype, c->receive + c->done, i, total, work);
	}
}

static void deliver(const struct collective *c, struct mailbox *const *mailboxes, size_t length)
{
	if (c->order.kind == BROADCAST)
		memcpy(c->receive + c->done, mailboxes[c->order.root]->data, length);
	else if (c->order.kind != ALL_GATHER)
		reduce(c, mailboxes, length);
	for (int rank = 0; c->order.kind == ALL_GATHER && rank < c->comm->world; rank++)
		memcpy(c->receive + (size_t)rank * bytes_of(&c->order) + c->done,
		       mailboxes[rank]->data, length);
}

/* False until the other ranks have posted their mailboxes too. */
static bool exchange_mailboxes(struct collective *c, size_t length)
{
	struct rank_slot *slots = c->comm->shared_state->slots, *mine = &slots[c->comm->rank];
	uint64_t turn = mine->posted - c->posted;
	struct mailbox *mailboxes[RANKS];

	if (!c->posted) {
		mine->mailboxes[turn % 2].order = c->order;
		if (c->send)
			memcpy(mine->mailboxes[turn % 2].data, c->send + c->done, length);
		c->posted = true;
		mine->posted++;
	}
	for (int rank = 0; rank < c->comm->world; rank++) {
		if (slots[rank].posted <= turn)
			return false;
		mailboxes[rank] = &slots[rank].mailboxes[turn % 2];
		compare(c, &mailboxes[rank]->order, rank);
	}
	if (c->receive)
		deliver(c, mailboxes, length);
	c->posted = false;
	return true;
}

static bool step(void *arg)
{
	struct collective *c = arg;

	if (c->comm->aborted)
		return true;
	if (c->hangs) {
		c->comm->error = ncclRemoteError;
		return false;
	}
	for (size_t left; (left = bytes_of(&c->order) - c->done);) {
		size_t length = left < MAILBOX_BYTES ? left : MAILBOX_BYTES;

		if (!exchange_mailboxes(c, length))
			return false;
		c->done += length;
	}
	return true;
}

ncclResult_t launch(struct collective c)
{
	if (cuStreamWaitEvent(c.stream, c.comm->last, 0) ||
	    fake_queue_steps(c.stream, step, &c, sizeof(c), (char **[]){ &c.send, &c.receive },
			     2) ||
	    cuEventRecord(c.comm->last, c.stream))
		return ncclUnhandledCudaError;
	return ncclSuccess;
}

static void check_buffers(const struct collective *c, const char *call)
{
	bool gathers = c->order.kind == ALL_GATHER;
	size_t size = bytes_of(&c->order), room = gathers ? size * (size_t)c->comm->world : size;
	uintptr_t send = (uintptr_t)c->send, receive = (uintptr_t)c->receive;

	if (c->order.kind != BROADCAST || c->order.root == c->comm->rank)
		fake_check_range(call, c->send, size);
	if (c->order.kind != REDUCE || c->order.root == c->comm->rank)
		fake_check_range(call, c->receive, room);
	if ((send | receive) % types[c->order.type].size)
		complain("%s with a misaligned buffer", call);
	if (send && receive && send < receive + room && receive < send + size &&
	    send != receive + (gathers ? size * (size_t)c->comm->rank : 0))
		complain("%s with buffers that overlap, but not in place", call);
}

static ncclResult_t fail(ncclComm_t comm, ncclResult_t error)
{
	comm->error = error;
	return error;
}

static ncclResult_t submit(const char *call, struct order order, const void *send, void *receive,
			   ncclComm_t comm, cudaStream_t stream)
{
	struct collective c = { .order = order, .comm = comm, .stream = stream };
	ncclResult_t result = check_ready(comm, call, true);

	if (result)
		return result;
	if (order.root < 0 || order.root >= comm->world || order.type > ncclBfloat16 ||
	    order.op >= ncclNumOps)
		return fail(comm, ncclInvalidArgument);
	if (!order.count)
		return ncclSuccess;
	c.send = order.kind != BROADCAST || order.root == comm->rank ? (char *)send : NULL;
	c.receive = order.kind != REDUCE || order.root == comm->rank ? receive : NULL;
	check_buffers(&c, call);
	c.hangs = should_fail();
	if (c.hangs && !fake_nccl.late)
		return fail(comm, ncclSystemError);
	fake_nccl.collectives++;
	if (comm->blocking)
		return launch(c);
	comm->deferred = c;
	comm->stage = LAUNCHING;
	return ncclInProgress;
}

ncclResult_t ncclBroadcast(const void *send, void *receive, size_t count, ncclDataType_t type,
			   int root, ncclComm_t comm, cudaStream_t stream)
{
	return submit(__func__, (struct order){ BROADCAST, type, ncclSum, root, count }, send,
		      receive, comm, stream);
}

ncclResult_t ncclReduce(const void *send, void *receive, size_t count, ncclDataType_t type,
			ncclRedOp_t op, int root, ncclComm_t comm, cudaStream_t stream)
{
	return submit(__func__, (struct order){ REDUCE, type, op, root, count }, send, receive,
		      comm, stream);
}

ncclResult_t ncclAllReduce(const void *send, void *receive, size_t count, ncclDataType_t type,
			   ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream)
{
	return submit(__func__, (struct order){ ALL_REDUCE, type, op, 0, count }, send, receive,
		      comm, stream);
}

ncclResult_t ncclAllGather(const void *send, void *receive, size_t count, ncclDataType_t type,
			   ncclComm_t comm, cudaStream_t stream)
{
	return submit(__func__, (struct order){ ALL_GATHER, type, ncclSum, 0, count }, send,
		      receive, comm, stream);
}
