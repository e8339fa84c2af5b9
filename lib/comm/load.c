// SPDX-License-Identifier: MIT
/*
 * The collective load. The ranks divide the bytes, check that they have the same model, and each
 * starts an ordinary load of its own range, straight to its place in the results. While that runs,
 * they exchange what they have in rounds. In a round, each rank copies the next part of its range
 * to its slot in the exchange buffer, all-gathers the slots, and copies the others' to their
 * places. A rank that fails must not leave the others waiting, so it goes on with the collectives
 * until the next lt_comm_agree(), which follows each step and every few rounds.
 */
#include <stdlib.h>

#include "base/error.h"
#include "comm/comm.h"
#include "comm/division.h"
#include "load/load.h"
#include "load/place.h"

#define SLOT_ALIGN 256
/* Each is a collective, for which NCCL starts and joins a thread. */
#define ROUNDS_PER_CHECK 8

struct lt_shared_load {
	struct lt_comm *comm;
	struct lt_load_opts opts;
	struct lt_error *err;
	struct lt_pipeline all; /* never started: it checks, ties and places the items */
	struct lt_division division;
	struct lt_storage *exchange; /* a slot for each rank */
	uint64_t slot;

	/* This rank's range, in pieces of about a slot. */
	struct lt_load *load;
	struct piece {
		uint64_t start;
		bool loaded;
	} * pieces;
	size_t count, awaited;
};

/* Gives the item a dest, and any that is tied to it the same memory. */
static int place_item(struct lt_shared_load *j, struct lt_work_item *item)
{
	struct lt_work_item *tied = item->next_tied;
	int ret = lt_place_item(&j->all, item, j->err);

	if (ret || (!item->dest && (ret = lt_item_result(&item->dest, item, j->err))))
		return ret;
	if (tied && item->storage)
		tied->storage = lt_storage_ref(item->storage);
	else if (tied && !tied->dest)
		tied->dest = lt_tensor_ref(item->dest);
	return 0;
}

static int check_item(struct lt_shared_load *j, const struct lt_work_item *item, bool returned)
{
	struct lt_device gpu = lt_comm_device(j->comm);

	if (!returned && !item->dest)
		return lt_fail(j->err, -EINVAL, "it has no dest, and results is NULL");
	if (!item->tied && lt_device_slot(item->device) != lt_device_slot(gpu))
		return lt_fail(j->err, -EINVAL,
			       "it is not bound for cuda:%d, the communicator's GPU", gpu.index);
	if (item->dest && !item->dest->contiguous)
		return lt_fail(j->err, -ENOTSUP,
			       "a collective load's destination must be contiguous");
	return 0;
}

static int prepare(struct lt_shared_load *j, bool returned)
{
	struct lt_queue ours = { j->comm->me.gpu, j->comm->stream };
	struct lt_pipeline *p = &j->all;
	struct lt_sharing sharing;
	int ret;

	if (!j->opts.device.type && !j->opts.device.index)
		j->opts.device = lt_comm_device(j->comm);
	j->opts.max_pending = 0;
	ret = lt_pipeline_prepare(p, &sharing, &j->opts, j->err);
	for (struct lt_work_item *item = p->items; !ret && item < p->items + p->count; item++)
		if ((ret = check_item(j, item, returned || j->opts.alloc)) ||
		    (ret = place_item(j, item)))
			return lt_fail_in(j->err, ret, "%s", LT_LABEL(item->source));
	/* Pinning and freeing can wait for the whole GPU, so both come before any collective. */
	lt_deferred_flush(ours.gpu->index);
	if (!ret && p->progress.bytes_total)
		ret = lt_context_prepare(p->ctx, lt_comm_device(j->comm), j->err);
	/* The caller's streams may still be using the caller's memory. */
	for (unsigned int i = 0; !ret && sharing.any && i < p->binding_count; i++)
		ret = lt_queue_order(
			(struct lt_queue){ p->bindings[i].copy_queue->gpu, p->bindings[i].stream },
			ours, j->err);
	return ret;
}

static int divide(struct lt_shared_load *j)
{
	uint64_t world = (uint64_t)j->comm->me.world;
	int ret = lt_division_init(&j->division, j->all.items, j->all.count, (int)world,
				   !(j->opts.flags & LT_LOAD_NO_VERIFY), j->err);

	if (ret)
		return ret;
	j->slot = lt_min(lt_round_down(j->comm->opts.exchange_bytes / world, SLOT_ALIGN),
			 lt_round_up(j->division.longest, SLOT_ALIGN));
	j->slot = lt_max(j->slot, SLOT_ALIGN);
	ret = lt_storage_alloc(&j->exchange, j->all.ctx, lt_comm_device(j->comm), j->slot * world,
			       j->err);
	return ret ? lt_fail_in(j->err, ret, "the ranks' exchange buffer") : 0;
}

static int cut_pieces(struct lt_shared_load *j, struct lt_load_item *items, uint64_t at,
		      uint64_t end)
{
	int ret = 0;

	while (at < end && !ret) {
		const struct lt_segment *seg = lt_division_find(&j->division, at);
		uint64_t next = lt_min(at + lt_round_up(j->slot, seg->unit), lt_min(seg->end, end));

		j->pieces[j->count].start = at;
		ret = lt_segment_cut(&items[j->count++], seg, at, next, j->err);
		at = next;
	}
	return ret;
}

static int start_reading(struct lt_shared_load *j)
{
	const uint64_t *range = &j->division.starts[j->comm->me.rank];
	size_t most = (range[1] - range[0]) / j->slot + j->division.count + 1;
	struct lt_load_item *items = calloc(most, sizeof(*items));
	struct lt_load_opts opts = j->opts;
	int ret;

	/* A piece must be there when it is reported. */
	opts.size = sizeof(opts);
	opts.context = j->all.ctx;
	opts.flags &= ~(uint64_t)LT_LOAD_STREAM_ORDERED;
	j->pieces = calloc(most, sizeof(*j->pieces));
	ret = items && j->pieces ? cut_pieces(j, items, range[0], range[1]) : lt_fail_nomem(j->err);
	if (!ret)
		ret = lt_load_start(&j->load, items, j->count, &opts, j->err);
	for (size_t i = 0; items && i < j->count; i++) {
		lt_tensor_unref(items[i].source);
		lt_tensor_unref(items[i].dest);
	}
	free(items);
	return ret;
}

/* Waits until this rank's range has been read as far as @end. */
static int await_reads(struct lt_shared_load *j, uint64_t end)
{
	while (j->awaited < j->count && j->pieces[j->awaited].start < end) {
		size_t index;
		int ret;

		if (j->pieces[j->awaited].loaded) {
			j->awaited++;
			continue;
		}
		ret = lt_load_next(j->load, LT_FOREVER, &index, NULL, j->err);
		if (ret < 0)
			return ret;
		j->pieces[index].loaded = true;
	}
	return 0;
}

/* Copies a round's part of a range: this rank's into its slot, and another's out of it. */
static int move_slot(struct lt_shared_load *j, int rank, uint64_t done, uint64_t length)
{
	struct lt_gpu *gpu = j->comm->me.gpu;
	char *slot = j->exchange->data + (uint64_t)rank * length;
	uint64_t at = j->division.starts[rank] + done;
	uint64_t end = lt_min(at + length, j->division.starts[rank + 1]);
	bool mine = rank == j->comm->me.rank;
	int ret = mine ? await_reads(j, end) : 0;

	while (at < end && !ret) {
		const struct lt_segment *seg = lt_division_find(&j->division, at);
		char *place = lt_tensor_address(seg->item->dest) + (at - seg->start);
		uint64_t size = lt_min(seg->end, end) - at;

		ret = gpu->ops->copy(gpu, j->comm->stream, LT_COPY_WITHIN_GPU, mine ? slot : place,
				     mine ? place : slot, size, j->err);
		slot += size;
		at += size;
	}
	return ret;
}

/* So that no copy is ever queued beside a collective, which may never end. Returns @ret. */
static int finish_copies(struct lt_shared_load *j, int ret)
{
	struct lt_gpu *gpu = j->comm->me.gpu;
	int failed = gpu->ops->stream_sync(gpu, j->comm->stream, ret ? NULL : j->err);

	if (failed) /* if it fails twice, the context is dead and nothing more will run */
		gpu->ops->stream_sync(gpu, j->comm->stream, NULL);
	return ret ? ret : failed;
}

static int gather(struct lt_shared_load *j, uint64_t length)
{
	struct lt_collective c = { .kind = LT_ALL_GATHER,
				   .to = j->exchange->data,
				   .count = length };

	c.from = j->exchange->data + (uint64_t)j->comm->me.rank * length;
	return lt_ranks_queue(j->comm, j->comm->stream, &c, j->err);
}

static int exchange(struct lt_shared_load *j)
{
	const struct lt_rank *me = &j->comm->me;
	int ret, status = 0;
	uint64_t rounds = 0;

	for (uint64_t done = 0; done < j->division.longest; done += j->slot) {
		uint64_t length =
			lt_min(j->slot, lt_round_up(j->division.longest - done, SLOT_ALIGN));

		status = finish_copies(j, status ? status : move_slot(j, me->rank, done, length));
		ret = gather(j, length);
		if (!ret && ++rounds % ROUNDS_PER_CHECK)
			ret = lt_comm_wait(j->comm, j->comm->stream, j->err);
		else if (!ret)
			ret = lt_comm_agree(j->comm, status, j->err);
		if (ret)
			return ret;
		for (int rank = 0; rank < me->world && !status; rank++)
			status = rank == me->rank ? 0 : move_slot(j, rank, done, length);
	}
	return lt_comm_agree(j->comm, finish_copies(j, status), j->err);
}

/* @status is what has become of this rank's items. */
static int run(struct lt_shared_load *j, int status)
{
	struct lt_comm *comm = j->comm;
	int ret = lt_comm_agree(comm, status ? status : divide(j), j->err);

	if (ret || (ret = lt_ranks_compare(comm, &j->all, &j->division, j->slot, j->err)))
		return ret;
	ret = lt_comm_agree(comm, start_reading(j), j->err);
	return ret ? ret : exchange(j);
}

void lt_shared_load_free(struct lt_shared_load *j)
{
	if (!j)
		return;
	lt_load_free(j->load);
	lt_storage_unref(j->exchange);
	lt_division_destroy(&j->division);
	if (j->all.items)
		lt_pipeline_destroy(&j->all);
	free(j->pieces);
	free(j);
}

/* Giving GPU memory back waits for every kernel, and a collective may be running for good. */
static void keep_until_freed(struct lt_shared_load *j)
{
	if (j->load) {
		lt_load_cancel(j->load);
		lt_load_wait(j->load, LT_FOREVER, NULL);
	}
	j->comm->job_in_use = j;
}

int lt_comm_load(struct lt_tensor **results, struct lt_comm *comm, const struct lt_load_item *items,
		 size_t count, const struct lt_load_opts *opts, struct lt_error *err)
{
	struct lt_error why; /* the other ranks want it, even if the caller does not */
	struct lt_shared_load *j;
	int ret = lt_ranks_ready(comm, err);

	for (size_t i = 0; results && i < count; i++)
		results[i] = NULL;
	if (ret)
		return ret;
	j = calloc(1, sizeof(*j));
	if (!j)
		return lt_comm_agree(comm, lt_fail_nomem(err), err);
	j->comm = comm;
	j->err = err ? err : &why;
	ret = lt_pipeline_init_load(&j->all, &j->opts, items, count, opts, j->err);
	ret = run(j, ret ? ret : prepare(j, results));
	for (size_t i = 0; results && !ret && i < count; i++)
		results[i] = lt_tensor_ref(j->all.items[i].dest);

	if (comm->broken.code)
		keep_until_freed(j);
	else
		lt_shared_load_free(j);
	return ret;
}
