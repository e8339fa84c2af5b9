// SPDX-License-Identifier: MIT
/* Collectives of tensors, as compute calls. What NCCL cannot take as it lies goes by a copy. */
#include "comm/comm.h"
#include "compute/call.h"

static int use(struct lt_call *call, struct lt_comm *comm, const struct lt_tensor *t, int root)
{
	int ret = lt_ranks_ready(comm, call->err);

	if (ret || (ret = lt_call_use(call, t)))
		return ret;
	if (call->queue.gpu != comm->me.gpu)
		return lt_fail(call->err, -EINVAL, "%s is not on cuda:%d, as the communicator is",
			       LT_LABEL(t), comm->me.gpu->index);
	if (root < 0 || root >= comm->me.world)
		return lt_fail(call->err, -EINVAL, "there is no rank %d among %d", root,
			       comm->me.world);
	return 0;
}

static bool reduces(const struct lt_collective *c)
{
	return c->kind == LT_REDUCE || c->kind == LT_ALL_REDUCE;
}

static bool is_usable(const struct lt_tensor *t, const struct lt_collective *c)
{
	return t->contiguous && t->dtype == c->dtype &&
	       !(reduces(c) && (uintptr_t)lt_tensor_address(t) % t->itemsize);
}

/* The one overlap that NCCL allows. */
static bool is_in_place(const struct lt_comm *comm, const struct lt_collective *c,
			const struct lt_tensor *to, const struct lt_tensor *from)
{
	uint64_t skip = c->kind == LT_ALL_GATHER ? (uint64_t)comm->me.rank * from->nbytes : 0;

	return lt_tensor_address(to) + skip == lt_tensor_address(from);
}

/* @to is NULL on a rank that receives nothing. */
static int queue(struct lt_call *call, struct lt_comm *comm, struct lt_collective *c,
		 const struct lt_tensor *to, const struct lt_tensor *from)
{
	int ret;

	c->from = lt_tensor_address(from);
	c->to = to ? lt_tensor_address(to) : NULL;
	c->count = reduces(c) ? from->numel : from->nbytes;
	ret = lt_ranks_queue(comm, call->queue.stream, c, call->err);
	if (ret) {
		comm->in_use[0] = lt_storage_ref(from->storage);
		comm->in_use[1] = to ? lt_storage_ref(to->storage) : NULL;
	}
	return ret;
}

static int run(struct lt_call *call, struct lt_comm *comm, struct lt_collective *c,
	       const struct lt_tensor *from)
{
	struct lt_tensor *result = call->result, *to = result;
	int ret = 0;

	if (!from->nbytes)
		return 0;
	if (result && !is_usable(result, c)) {
		struct lt_layout layout = lt_tensor_dense_layout(result, result->dtype);

		ret = lt_call_temp(call, &to, &layout);
	}
	if (!ret && (!is_usable(from, c) ||
		     (to && lt_tensor_overlaps(to, from) && !is_in_place(comm, c, to, from))))
		ret = lt_call_clone(call, &from, c->dtype);
	if (ret || (ret = queue(call, comm, c, to, from)))
		return ret;
	return to == result ? 0 : lt_call_copy(call, result, to);
}

int lt_comm_broadcast(struct lt_comm *comm, struct lt_tensor *tensor, uint32_t root,
		      const struct lt_compute_opts *opts, struct lt_error *err)
{
	struct lt_collective c = { .kind = LT_BROADCAST, .root = (int)root };
	struct lt_call call;
	int ret;

	if (!(ret = lt_call_begin_on(&call, "broadcast", tensor, opts, err)) &&
	    !(ret = use(&call, comm, tensor, c.root))) {
		c.dtype = tensor->dtype;
		ret = run(&call, comm, &c, tensor);
	}
	return lt_call_end(&call, NULL, ret);
}

static int make_result(struct lt_call *call, const struct lt_comm *comm,
		       const struct lt_collective *c, const struct lt_tensor *x)
{
	struct lt_layout layout = lt_tensor_dense_layout(x, c->dtype);
	int64_t shape[LT_RANK_MAX + 1] = { comm->me.world };

	if (c->kind == LT_REDUCE && c->root != comm->me.rank)
		return 0;
	if (c->kind == LT_ALL_GATHER) {
		memcpy(shape + 1, x->shape, layout.rank++ * sizeof(*shape));
		layout.shape = shape;
	}
	return lt_call_result(call, &layout);
}

static int combine(struct lt_tensor **out, const char *name, struct lt_comm *comm,
		   struct lt_collective *c, const struct lt_tensor *x,
		   const struct lt_compute_opts *opts, struct lt_error *err)
{
	struct lt_call call;
	int ret;

	if ((ret = lt_call_begin(&call, name, opts, 0, err)) ||
	    (ret = use(&call, comm, x, c->root)))
		return lt_call_end(&call, out, ret);
	c->dtype = LT_CALL_DTYPE(&call, x->dtype);
	if (!(ret = lt_check_cast(x, c->dtype, err)) && reduces(c))
		ret = comm->nccl->check_reduction(c->op, c->dtype, err);
	if (!ret && !(ret = make_result(&call, comm, c, x)))
		ret = run(&call, comm, c, x);
	return lt_call_end(&call, out, ret);
}

int lt_comm_reduce(struct lt_tensor **out, struct lt_comm *comm, enum lt_reduction op,
		   const struct lt_tensor *x, uint32_t root, const struct lt_compute_opts *opts,
		   struct lt_error *err)
{
	struct lt_collective c = { .kind = LT_REDUCE, .op = op, .root = (int)root };

	return combine(out, "reduce", comm, &c, x, opts, err);
}

int lt_comm_all_reduce(struct lt_tensor **out, struct lt_comm *comm, enum lt_reduction op,
		       const struct lt_tensor *x, const struct lt_compute_opts *opts,
		       struct lt_error *err)
{
	struct lt_collective c = { .kind = LT_ALL_REDUCE, .op = op };

	return combine(out, "all-reduce", comm, &c, x, opts, err);
}

int lt_comm_all_gather(struct lt_tensor **out, struct lt_comm *comm, const struct lt_tensor *x,
		       const struct lt_compute_opts *opts, struct lt_error *err)
{
	struct lt_collective c = { .kind = LT_ALL_GATHER };

	return combine(out, "all-gather", comm, &c, x, opts, err);
}
