// SPDX-License-Identifier: MIT
/* Makes and frees communicators, waits on them, and lets the ranks agree on success or failure. */
#include "comm/comm.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/fork.h"
#include "base/monitor.h"
#include "base/opts.h"
#include "base/util.h"
#include "compute/gpu/gpu.h"

#define DEFAULT_TIMEOUT_MS (10 * 60 * 1000)
#define DEFAULT_EXCHANGE (256 * MiB)
/* A sleep takes longer than most waits for NCCL's own thread. */
#define SPIN_NS 100000
#define SLEEP_MAX_NS 1000000

/* Returns 0, -EAGAIN or a failure. Only a failure touches @err. */
static int poll_once(struct lt_comm *comm, void *event, struct lt_error *err)
{
	struct lt_gpu *gpu = comm->me.gpu;
	struct lt_error why;
	int ret = comm->nccl->poll(&comm->me, &why);

	if (!ret && event)
		ret = gpu->ops->event_poll(gpu, event, &why);
	if (ret && ret != -EAGAIN && err)
		*err = why;
	return ret;
}

/* Waits for NCCL to finish its last call, and for @event if there is one. */
static int wait_for(struct lt_comm *comm, void *event, struct lt_error *err)
{
	uint64_t start = lt_now();
	int ret, limit = comm->opts.timeout_ms;

	while ((ret = poll_once(comm, event, err)) == -EAGAIN) {
		uint64_t waited = lt_now() - start;

		if (limit != LT_FOREVER && waited / 1000000 >= (uint64_t)limit)
			return lt_fail(
				err, -ETIMEDOUT,
				"the other ranks have not answered in %d ms: one has died, is stuck, or has made other calls",
				limit);
		if (waited > SPIN_NS)
			nanosleep(&(struct timespec){ 0, (long)lt_min(waited / 16, SLEEP_MAX_NS) },
				  NULL);
	}
	return ret;
}

/* If @ret is a failure, aborts our own communicator, and reports the reason in comm->broken. */
static int abort_if_failed(struct lt_comm *comm, int ret, struct lt_error *err)
{
	if (!ret)
		return 0;
	if (!comm->wrapped && comm->me.handle)
		comm->nccl->close(&comm->me, false);
	return lt_fail(err, ret, "%s", comm->broken.message);
}

int lt_ranks_ready(struct lt_comm *comm, struct lt_error *err)
{
	if (comm->broken.code)
		return lt_fail(err, -EPIPE, "the communicator is broken: %s", comm->broken.message);
	return lt_generation_check(comm->generation, err);
}

/* A non-blocking communicator launches on a thread of its own, which nothing may overtake. */
static int queue(struct lt_comm *comm, void *stream, const struct lt_collective *c)
{
	int ret = wait_for(comm, NULL, &comm->broken); /* for any call of the owner's */

	if (!ret)
		ret = comm->nccl->queue(&comm->me, stream, c, &comm->broken);
	return ret ? ret : wait_for(comm, NULL, &comm->broken);
}

int lt_ranks_queue(struct lt_comm *comm, void *stream, const struct lt_collective *c,
		   struct lt_error *err)
{
	return abort_if_failed(comm, queue(comm, stream, c), err);
}

static int drain(struct lt_comm *comm, void *stream)
{
	struct lt_gpu *gpu = comm->me.gpu;
	int ret = gpu->ops->event_record(gpu, comm->event, stream, &comm->broken);

	return ret ? ret : wait_for(comm, comm->event, &comm->broken);
}

int lt_comm_wait(struct lt_comm *comm, void *stream, struct lt_error *err)
{
	int ret = lt_ranks_ready(comm, err);

	return ret ? ret : abort_if_failed(comm, drain(comm, stream), err);
}

/* Runs a collective in place on the first @size bytes of the pinned scratch, and waits. */
static int run_on_scratch(struct lt_comm *comm, struct lt_collective c, size_t size,
			  struct lt_error *err)
{
	struct lt_gpu *gpu = comm->me.gpu;
	char *pinned = comm->pinned_scratch->data;
	int ret;

	c.to = comm->scratch->data;
	c.from = comm->scratch->data +
		 (c.kind == LT_ALL_GATHER ? (uint64_t)comm->me.rank * c.count : 0);
	ret = gpu->ops->copy(gpu, comm->stream, LT_COPY_TO_GPU, c.to, pinned, size, &comm->broken);
	if (!ret)
		ret = queue(comm, comm->stream, &c);
	if (!ret)
		ret = gpu->ops->copy(gpu, comm->stream, LT_COPY_FROM_GPU, pinned, c.to, size,
				     &comm->broken);
	return abort_if_failed(comm, ret ? ret : drain(comm, comm->stream), err);
}

/* Runs a collective in place on @data, which is no larger than a struct lt_error, and waits. */
static int exchange_value(struct lt_comm *comm, struct lt_collective c, void *data, size_t size,
			  struct lt_error *err)
{
	int ret;

	memcpy(comm->pinned_scratch->data, data, size);
	ret = run_on_scratch(comm, c, size, err);
	if (!ret)
		memcpy(data, comm->pinned_scratch->data, size);
	return ret;
}

int lt_ranks_summarise(struct lt_rank_summary **all, struct lt_comm *comm,
		       const struct lt_rank_summary *mine, struct lt_error *err)
{
	struct lt_collective c = { .kind = LT_ALL_GATHER, .count = sizeof(*mine) };

	*all = (struct lt_rank_summary *)comm->pinned_scratch->data;
	(*all)[comm->me.rank] = *mine;
	return run_on_scratch(comm, c, (size_t)comm->me.world * sizeof(*mine), err);
}

int lt_comm_agree(struct lt_comm *comm, int status, struct lt_error *err)
{
	struct lt_collective least = {
		.kind = LT_ALL_REDUCE, .count = 1, .dtype = LT_I32, .op = LT_REDUCE_MIN
	};
	int32_t failed_rank = status < 0 ? comm->me.rank : comm->me.world;
	struct lt_error why = { 0 };
	int ret;

	if (status < 0)
		lt_error_set(&why, status, "%.*s", (int)sizeof(why.message),
			     err && err->code == status ? err->message : lt_strerror(status));
	if ((ret = lt_ranks_ready(comm, err)) ||
	    (ret = exchange_value(comm, least, &failed_rank, sizeof(failed_rank), err)) ||
	    failed_rank == comm->me.world)
		return ret;
	ret = exchange_value(comm,
			     (struct lt_collective){ .kind = LT_BROADCAST,
						     .count = sizeof(why),
						     .root = failed_rank },
			     &why, sizeof(why), err);
	return ret ? ret : lt_fail(err, why.code, "rank %d: %s", failed_rank, why.message);
}

int lt_comm_new_id(struct lt_comm_id *out, struct lt_error *err)
{
	const struct lt_nccl *nccl;
	int ret = lt_nccl_open(&nccl, err);

	return ret ? ret : nccl->new_id(out, err);
}

static int create(struct lt_comm **out, const struct lt_comm_opts *user, struct lt_error *err)
{
	const struct lt_nccl *nccl;
	struct lt_comm_opts opts;
	int ret = lt_opts_copy(&opts, sizeof(opts), user, err);

	if (ret)
		return ret;
	if (opts.reserved)
		return lt_fail_reserved(err);
	if (opts.timeout_ms < LT_FOREVER)
		return lt_fail(err, -EINVAL, "a timeout of %d ms is negative", opts.timeout_ms);
	ret = lt_nccl_open(&nccl, err);
	if (ret)
		return ret;
	opts.timeout_ms = opts.timeout_ms ? opts.timeout_ms : DEFAULT_TIMEOUT_MS;
	opts.exchange_bytes = opts.exchange_bytes ? opts.exchange_bytes : DEFAULT_EXCHANGE;
	*out = malloc(sizeof(**out));
	if (!*out)
		return lt_fail_nomem(err);
	**out = (struct lt_comm){ .nccl = nccl, .opts = opts, .generation = lt_generation() };
	return 0;
}

/* Makes all that lt_comm_agree() needs, so that a rank can still say that memory has run out. */
static int alloc_resources(struct lt_comm *comm, struct lt_error *err)
{
	struct lt_gpu *gpu = comm->me.gpu;
	struct lt_device pinned = { LT_DEVICE_PINNED, gpu->index };
	uint64_t size =
		lt_max(sizeof(*err), (uint64_t)comm->me.world * sizeof(struct lt_rank_summary));
	/* Loading a kernel later would wait for any collective, and so for the other ranks. */
	int ret = lt_gpu_preload(gpu, err);

	if (!ret)
		ret = gpu->ops->stream_new(gpu, &comm->stream, 0, err);
	if (!ret)
		ret = gpu->ops->event_new(gpu, &comm->event, false, err);
	if (!ret)
		ret = lt_storage_alloc(&comm->scratch, NULL, lt_comm_device(comm), size, err);
	return ret ? ret : lt_storage_alloc(&comm->pinned_scratch, NULL, pinned, size, err);
}

static int join(struct lt_comm *comm, const struct lt_comm_id *id, struct lt_device device,
		struct lt_error *err)
{
	int ret = lt_device_gpu(&comm->me.gpu, device, err);

	if (ret || (ret = alloc_resources(comm, err)))
		return ret;
	ret = comm->nccl->join(&comm->me, id, &comm->broken);
	return abort_if_failed(comm, ret ? ret : wait_for(comm, NULL, &comm->broken), err);
}

int lt_comm_new(struct lt_comm **out, const struct lt_comm_id *id, uint32_t rank, uint32_t world,
		struct lt_device device, const struct lt_comm_opts *opts, struct lt_error *err)
{
	struct lt_comm *comm;
	int ret;

	if (rank >= world || world > INT32_MAX)
		return lt_fail(err, -EINVAL, "there is no rank %u among %u", rank, world);
	if (!id || device.type != LT_DEVICE_CUDA)
		return lt_fail(err, -EINVAL, "a communicator needs an id and a CUDA device");
	ret = create(&comm, opts, err);
	if (ret)
		return ret;
	comm->me = (struct lt_rank){ .rank = (int)rank, .world = (int)world };
	ret = join(comm, id, device, err);
	if (ret) {
		lt_comm_free(comm);
		return lt_fail_in(err, ret, "cannot join as rank %u of %u", rank, world);
	}
	*out = comm;
	return 0;
}

int lt_comm_wrap(struct lt_comm **out, void *nccl, const struct lt_comm_opts *opts,
		 struct lt_error *err)
{
	struct lt_comm *comm;
	int ret = nccl ? create(&comm, opts, err) :
			 lt_fail(err, -EINVAL, "the NCCL communicator is NULL");

	if (ret)
		return ret;
	comm->wrapped = true;
	comm->me.handle = nccl;
	ret = wait_for(comm, NULL, err);
	if (!ret)
		ret = comm->nccl->describe(&comm->me, err);
	if (ret || (ret = alloc_resources(comm, err))) {
		lt_comm_free(comm);
		return lt_fail_in(err, ret, "cannot wrap the NCCL communicator");
	}
	*out = comm;
	return 0;
}

static void shut_down(struct lt_comm *comm)
{
	struct lt_gpu *gpu = comm->me.gpu;

	if (!comm->wrapped && comm->me.handle)
		comm->nccl->close(&comm->me, !comm->nccl->finish(&comm->me, NULL) &&
						     !wait_for(comm, NULL, NULL));
	if (comm->stream) {
		/* If it fails twice, the context is dead and nothing more will run. */
		if (gpu->ops->stream_sync(gpu, comm->stream, NULL))
			gpu->ops->stream_sync(gpu, comm->stream, NULL);
		gpu->ops->stream_free(gpu, comm->stream);
	}
	if (comm->event)
		gpu->ops->event_free(gpu, comm->event);
}

void lt_comm_free(struct lt_comm *comm)
{
	if (!comm)
		return;
	if (comm->generation == lt_generation())
		shut_down(comm);
	lt_shared_load_free(comm->job_in_use);
	lt_storage_unref(comm->in_use[0]);
	lt_storage_unref(comm->in_use[1]);
	lt_storage_unref(comm->scratch);
	lt_storage_unref(comm->pinned_scratch);
	free(comm);
}

uint32_t lt_comm_rank(const struct lt_comm *comm)
{
	return (uint32_t)comm->me.rank;
}

uint32_t lt_comm_world(const struct lt_comm *comm)
{
	return (uint32_t)comm->me.world;
}

struct lt_device lt_comm_device(const struct lt_comm *comm)
{
	return (struct lt_device){ LT_DEVICE_CUDA, comm->me.gpu->index };
}
