// SPDX-License-Identifier: MIT
/* Rows that are in storage: many reads at once, in waves. */
#include <stdlib.h>

#include "base/error.h"
#include "base/fork.h"
#include "dataset/gather.h"

#define WAVE_BYTES (8 * MiB)
/* The most that a gap before a read, and rounding after it, can add. */
#define SLACK ((uint64_t)2 * LT_DIRECT_ALIGN)

int lt_gather_defer(struct lt_gather *g, struct lt_column *c, const struct lt_read *read,
		    enum lt_residency where, struct lt_error *err)
{
	struct lt_read *cold = lt_reads_push(&g->cold);

	if (!cold)
		return lt_fail_nomem(err);
	*cold = *read;
	cold->buffered = lt_warmer_miss(&g->warmer, c, read) || where != LT_COLD;
	g->bytes_cold += read->length;
	return 0;
}

static void request_done(struct lt_io *io, ssize_t result)
{
	struct lt_request *r = container_of(io, struct lt_request, io);
	struct lt_gather *g = r->gather;

	r->result = result;
	if (--g->wave->pending)
		return;
	lt_fork_release();
	g->landed(g);
}

static void release_files(struct lt_wave *w)
{
	while (w->file_count)
		lt_disk_release(w->files[--w->file_count]);
}

/* Returns 1 if the wave holds the file, 0 if it has no room for another, or an error. */
static int hold_file(struct lt_gather *g, struct lt_disk *disk, struct lt_error *err)
{
	struct lt_wave *w = g->wave;
	int ret;

	for (size_t i = 0; i < w->file_count; i++)
		if (w->files[i] == disk)
			return 1;
	/* Other loaders draw on the same descriptors. A wave always gets one file, to move on. */
	if (w->file_count && lt_disk_crowded_out(disk))
		return 0;
	ret = lt_disk_acquire(disk, err);
	if (ret)
		return ret;
	w->files[w->file_count++] = disk;
	return 1;
}

static int open_request(struct lt_gather *g, struct lt_request *r, struct lt_read *read,
			struct lt_error *err)
{
	struct lt_disk *disk = read->shard->disk;
	int direct_fd = read->buffered ? -1 : lt_disk_direct_fd(disk);

	r->grain = direct_fd < 0 ? 1 : disk->sector;
	r->io = (struct lt_io){ .op = LT_IO_READ,
				.fd = direct_fd < 0 ? disk->fd : direct_fd,
				.count = 1,
				.iov = &r->iov,
				.offset = lt_round_down(read->offset, r->grain),
				.done = request_done };
	r->gather = g;
	r->first = read;
	r->end = 0;
	if (r > g->wave->requests && r[-1].io.fd == r->io.fd) {
		r->engine = r[-1].engine;
		return 0;
	}
	return direct_fd < 0 ? lt_context_buffered_engine(&r->engine, g->set->ctx, err) :
			       lt_context_io_engine(&r->engine, g->set->ctx, err);
}

static bool runs_on(const struct lt_request *r, const struct lt_read *read)
{
	return r->first->shard == read->shard && read->offset >= r->io.offset &&
	       read->offset < r->end + LT_DIRECT_ALIGN;
}

/* Returns 1 if the read has joined the wave, 0 if that is full, or an error. */
static int admit(struct lt_gather *g, struct lt_read *read, uint64_t *used, struct lt_error *err)
{
	struct lt_wave *w = g->wave;
	struct lt_request *r = w->requests + w->count;
	int ret;

	if (*used && *used + read->length + SLACK > g->bounce_size)
		return 0;
	if (w->count && runs_on(r - 1, read)) {
		*used -= lt_round_up((--r)->iov.iov_len, LT_DIRECT_ALIGN);
	} else {
		ret = w->count < LT_WAVE ? hold_file(g, read->shard->disk, err) : 0;
		if (ret <= 0 || (ret = open_request(g, r, read, err)))
			return ret;
		w->count++;
	}
	r->last = read;
	r->end = lt_max(r->end, read->offset + read->length);
	r->iov = (struct iovec){ g->bounce + *used, lt_round_up(r->end, r->grain) - r->io.offset };
	*used += lt_round_up(r->iov.iov_len, LT_DIRECT_ALIGN);
	return 1;
}

/* For as many of the @left reads as a wave can take, and always for the first. */
static uint64_t room_for(const struct lt_read *reads, size_t left)
{
	uint64_t room = 0;

	for (size_t i = 0; i < lt_min(left, LT_WAVE); i++)
		room += lt_round_up(reads[i].length, LT_DIRECT_ALIGN);
	return lt_max(lt_min(room, WAVE_BYTES), reads->length) + SLACK;
}

int lt_wave_plan(struct lt_gather *g, struct lt_error *err)
{
	struct lt_read *read;
	uint64_t used = 0;
	int ret;

	if (g->cold_done == g->cold.count)
		return 0;
	read = &g->cold.at[g->cold_done];
	if (!g->wave && !(g->wave = calloc(1, sizeof(*g->wave))))
		return lt_fail_nomem(err);
	ret = lt_gather_bounce(g, room_for(read, g->cold.count - g->cold_done), err);
	if (ret)
		return ret;
	g->wave->count = 0;
	for (; g->cold_done < g->cold.count && (ret = admit(g, read, &used, err)) > 0; read++)
		g->cold_done++;
	if (ret >= 0)
		return 1;
	release_files(g->wave);
	return lt_fail_in(err, ret, "%s", LT_LABEL(read->shard->tensor));
}

void lt_wave_start(struct lt_gather *g)
{
	struct lt_request *r = g->wave->requests, *end = r + g->wave->count;

	g->wave->pending = g->wave->count;
	lt_fork_hold();
	for (; r < end; r++)
		r->engine->submit(r->engine, &r->io);
}

static int land(const struct lt_request *r, struct lt_error *err)
{
	const struct lt_shard *s = r->first->shard;
	uint64_t needed = r->end - r->io.offset;
	int ret = 0;

	/* Some filesystems accept O_DIRECT at open, and then refuse our alignment. */
	if (r->result == -EINVAL)
		s->disk->no_direct = true;
	/* Whatever went wrong, a plain read either gets past it or finds the real reason. */
	if (r->result < (ssize_t)needed)
		ret = lt_disk_read(s->disk, r->iov.iov_base, needed, r->io.offset, err);
	if (ret)
		return lt_fail_in(err, ret, "%s", LT_LABEL(s->tensor));
	for (struct lt_read *read = r->first; read <= r->last; read++)
		read->from = (char *)r->iov.iov_base + (read->offset - r->io.offset);
	return 0;
}

int lt_wave_land(struct lt_gather *g, struct lt_error *err)
{
	struct lt_read *read = g->wave->requests->first, *end = g->cold.at + g->cold_done;
	int ret = 0;

	for (size_t i = 0; !ret && i < g->wave->count; i++)
		ret = land(&g->wave->requests[i], err);
	release_files(g->wave);
	while (!ret && read < end) {
		struct lt_reads column = { .at = read };

		for (; read < end && read->shard->column == column.at->shard->column; read++)
			column.count++;
		ret = lt_reads_put(&column, g->set->ctx, err);
	}
	return ret;
}
