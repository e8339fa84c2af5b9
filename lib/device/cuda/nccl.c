// SPDX-License-Identifier: MIT
/* The table of collectives, which calls NCCL. */
#include "device/cuda/nccl.h"

#include "base/error.h"

#ifdef HAVE_NCCL

#include <nccl.h>
#include <pthread.h>

#include "base/library.h"
#include "base/util.h"

/* All are in 2.14. */
#define CALLS(X)                  \
	X(ncclGetErrorString)     \
	X(ncclGetLastError)       \
	X(ncclGetUniqueId)        \
	X(ncclCommInitRankConfig) \
	X(ncclCommGetAsyncError)  \
	X(ncclCommCount)          \
	X(ncclCommCuDevice)       \
	X(ncclCommUserRank)       \
	X(ncclCommFinalize)       \
	X(ncclCommDestroy)        \
	X(ncclCommAbort)          \
	X(ncclBroadcast)          \
	X(ncclReduce)             \
	X(ncclAllReduce)          \
	X(ncclAllGather)
#define POINTER(call) __typeof__(&(call)) call; /* NOLINT(bugprone-macro-parentheses) */
#define SYMBOL(call) LT_SYMBOL(nccl, call),

_Static_assert(sizeof(struct lt_comm_id) == sizeof(ncclUniqueId), "an id is NCCL's");

static struct {
	CALLS(POINTER)
	struct lt_error outcome;
} nccl;

static int check(ncclResult_t result, const char *call, struct lt_error *err)
{
	const char *detail;

	if (result == ncclSuccess || result == ncclInProgress)
		return 0;
	detail = nccl.ncclGetLastError(NULL);
	return lt_fail(err, -EIO, "%s failed: %s%s%s", call, nccl.ncclGetErrorString(result),
		       *detail ? "; NCCL's last warning: " : "", detail);
}

#define CALL(err, call, ...) check(nccl.call(__VA_ARGS__), #call, err)

/* As CALL(), with the rank's GPU made current for it. */
#define CALL_ON(m, err, call, ...)                                     \
	({                                                             \
		unsigned int saved;                                    \
		int ret = (m)->gpu->ops->enter((m)->gpu, &saved, err); \
		if (!ret) {                                            \
			ret = CALL(err, call, __VA_ARGS__);            \
			(m)->gpu->ops->leave((m)->gpu, saved);         \
		}                                                      \
		ret;                                                   \
	})

static int new_id(struct lt_comm_id *out, struct lt_error *err)
{
	return CALL(err, ncclGetUniqueId, (ncclUniqueId *)out);
}

/* Non-blocking, as a blocking call could never give up on a rank that does not come. */
static int join(struct lt_rank *m, const struct lt_comm_id *id, struct lt_error *err)
{
	ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
	ncclUniqueId theirs;

	config.blocking = 0;
	memcpy(&theirs, id, sizeof(theirs));
	return CALL_ON(m, err, ncclCommInitRankConfig, (ncclComm_t *)&m->handle, m->world, theirs,
		       m->rank, &config);
}

static int describe(struct lt_rank *m, struct lt_error *err)
{
	struct lt_device device = { .type = LT_DEVICE_CUDA };
	int ret = CALL(err, ncclCommUserRank, m->handle, &m->rank);

	if (!ret)
		ret = CALL(err, ncclCommCount, m->handle, &m->world);
	if (!ret)
		ret = CALL(err, ncclCommCuDevice, m->handle, &device.index);
	return ret ? ret : lt_device_gpu(&m->gpu, device, err);
}

/* Not the 8-bit floats, which only some GPUs reduce: NCCL's refusal would break the ranks apart. */
static ncclDataType_t type_of(enum lt_dtype dtype)
{
	static const struct {
		enum lt_dtype ours;
		ncclDataType_t theirs;
	} types[] = {
		{ LT_U8, ncclUint8 },	 { LT_I8, ncclInt8 },	    { LT_U32, ncclUint32 },
		{ LT_I32, ncclInt32 },	 { LT_U64, ncclUint64 },    { LT_I64, ncclInt64 },
		{ LT_F16, ncclFloat16 }, { LT_BF16, ncclBfloat16 }, { LT_F32, ncclFloat32 },
		{ LT_F64, ncclFloat64 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		if (types[i].ours == dtype)
			return types[i].theirs;
	return ncclNumTypes;
}

static ncclRedOp_t op_of(enum lt_reduction op)
{
	return op == LT_REDUCE_SUM     ? ncclSum :
	       op == LT_REDUCE_PRODUCT ? ncclProd :
	       op == LT_REDUCE_MEAN    ? ncclAvg :
	       op == LT_REDUCE_MIN     ? ncclMin :
	       op == LT_REDUCE_MAX     ? ncclMax :
					 ncclNumOps;
}

static int check_reduction(enum lt_reduction op, enum lt_dtype dtype, struct lt_error *err)
{
	if (op_of(op) == ncclNumOps)
		return lt_fail(
			err, -EINVAL,
			"ranks reduce by sum, product, mean, min or max, and not by number %u", op);
	/* NCCL would truncate the mean of integers. */
	if (type_of(dtype) == ncclNumTypes ||
	    (op == LT_REDUCE_MEAN && lt_dtype_kind(dtype) != LT_KIND_FLOAT))
		return lt_fail(err, -ENOTSUP, "ranks cannot %s %s; set another dtype to compute in",
			       op == LT_REDUCE_MEAN ? "average" : "reduce", lt_dtype_name(dtype));
	return 0;
}

static int queue(const struct lt_rank *m, void *stream, const struct lt_collective *c,
		 struct lt_error *err)
{
	if (c->kind == LT_BROADCAST)
		return CALL_ON(m, err, ncclBroadcast, c->from, c->to, c->count, ncclUint8, c->root,
			       m->handle, stream);
	if (c->kind == LT_ALL_GATHER)
		return CALL_ON(m, err, ncclAllGather, c->from, c->to, c->count, ncclUint8,
			       m->handle, stream);
	if (c->kind == LT_REDUCE)
		return CALL_ON(m, err, ncclReduce, c->from, c->to, c->count, type_of(c->dtype),
			       op_of(c->op), c->root, m->handle, stream);
	return CALL_ON(m, err, ncclAllReduce, c->from, c->to, c->count, type_of(c->dtype),
		       op_of(c->op), m->handle, stream);
}

static int poll(const struct lt_rank *m, struct lt_error *err)
{
	ncclResult_t state = ncclSuccess;
	int ret = CALL(err, ncclCommGetAsyncError, m->handle, &state);

	if (ret)
		return ret;
	return state == ncclInProgress ? -EAGAIN : check(state, "NCCL", err);
}

static int finish(const struct lt_rank *m, struct lt_error *err)
{
	return CALL_ON(m, err, ncclCommFinalize, m->handle);
}

static void close_rank(struct lt_rank *m, bool finished)
{
	if (finished)
		CALL_ON(m, NULL, ncclCommDestroy, m->handle);
	else
		CALL_ON(m, NULL, ncclCommAbort, m->handle);
	m->handle = NULL;
}

static void load(void)
{
	static const struct lt_symbol symbols[] = { CALLS(SYMBOL){ 0 } };

	lt_library_load("libnccl.so.2", symbols, &nccl.outcome);
}

int lt_nccl_open(const struct lt_nccl **out, struct lt_error *err)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	static const struct lt_nccl ops = {
		.new_id = new_id,
		.join = join,
		.describe = describe,
		.check_reduction = check_reduction,
		.queue = queue,
		.poll = poll,
		.finish = finish,
		.close = close_rank,
	};

	pthread_once(&once, load);
	if (nccl.outcome.code)
		return lt_fail(err, -ENOTSUP, "no NCCL, or one from before 2.14: %s",
			       nccl.outcome.message);
	*out = &ops;
	return 0;
}

#else

int lt_nccl_open(const struct lt_nccl **out, struct lt_error *err)
{
	return lt_fail(
		err, -ENOTSUP,
		"this liblazytensor was built without NCCL; configure it again where cuda.h and nccl.h are");
}

#endif
