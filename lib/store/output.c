// SPDX-License-Identifier: MIT
/*
 * A member's bytes are gathered in a ring of buffers, each of one part. A buffer is in one of these
 * states, and only the thread that fills the output changes them:
 *
 * - free, or current while it is being filled;
 * - held, if it is full but has reserved bytes, so that the ring passes over it until the amend;
 * - busy, from when it goes to a writer thread until reclaim() has waited for its semaphore.
 *
 * A writer touches only its own buffer, so there is no lock. It also sums a full one, as the thread
 * that copies every byte in would not keep up with a fast disk if it did that too.
 */
#include "store/output.h"

#include <sys/mman.h>

#include "base/error.h"
#include "base/pages.h"
#include "io/cancel.h"

#define WRITERS 4
#define BUFFERS 8
/* Two can be held while one is filled and one is written. */
#define BUFFERS_MIN 4

static void unmap_buffers(struct lt_output *o)
{
	for (size_t i = 0; i < o->count; i++) {
		lt_pages_unmap(o->buffers[i].data, o->part_size);
		o->buffers[i].data = NULL;
		lt_sums_destroy(&o->buffers[i].sums);
	}
}

int lt_output_open(struct lt_output *o, struct lt_txn *txn, const struct lt_txn_member *member,
		   bool with_sums, struct lt_error *err)
{
	int ret = txn->ops->create(txn, member, err);

	if (o->part_size != txn->part_size)
		unmap_buffers(o);
	o->txn = txn;
	o->part_size = txn->part_size;
	o->count =
		txn->buffer_bytes ? lt_max(txn->buffer_bytes / o->part_size, BUFFERS_MIN) : BUFFERS;
	o->count = lt_min(o->count, LT_OUTPUT_BUFFERS_MAX);
	o->with_sums = with_sums;
	o->position = o->reserved_start = o->reserved_end = o->current = 0;
	return ret;
}

static bool is_summed_by_writer(const struct lt_output_buffer *b)
{
	return b->output->with_sums && b->length == b->output->part_size;
}

static void write_buffer(struct lt_task *task)
{
	struct lt_output_buffer *b = container_of(task, struct lt_output_buffer, task);
	struct lt_txn *txn = b->output->txn;

	if (is_summed_by_writer(b))
		lt_sums_fill(&b->sums, b->data, b->length, 0);
	b->result = txn->ops->write(txn, b->data, b->length, b->offset, &b->error);
	sem_post(&b->done);
}

/* The clock is the one that ThreadSanitizer follows a semaphore by. A jump only moves one poll. */
static bool posted_soon(sem_t *done)
{
	struct timespec until;

	clock_gettime(CLOCK_REALTIME, &until);
	until.tv_nsec += LT_CANCEL_POLL_MS * 1000000L;
	until.tv_sec += until.tv_nsec / 1000000000;
	until.tv_nsec %= 1000000000;
	return !sem_timedwait(done, &until);
}

/* An interrupt leaves the buffer busy. */
static int reclaim(struct lt_output_buffer *b, struct lt_error *err)
{
	if (!b->busy)
		return 0;
	while (!posted_soon(&b->done)) {
		const struct lt_txn *txn = b->output->txn;
		int ret = txn->stopping ? 0 : lt_waiting_poll(txn->interrupt, err);

		if (ret)
			return ret;
	}
	sem_destroy(&b->done);
	b->busy = false;
	if (is_summed_by_writer(b))
		lt_sums_insert(&b->output->sums, &b->sums, b->offset, b->length);
	if (b->result && err)
		*err = b->error;
	return b->result;
}

static struct lt_output_buffer *current(struct lt_output *o)
{
	return &o->buffers[o->current];
}

static int prepare(struct lt_output *o, struct lt_output_buffer *b, struct lt_error *err)
{
	int ret = reclaim(b, err);

	if (ret)
		return ret;
	if (!b->data) {
		b->data = lt_pages_map(o->part_size);
		if (!b->data)
			return lt_fail_nomem(err);
		madvise(b->data, o->part_size, MADV_DONTFORK);
	}
	b->output = o;
	b->offset = o->position;
	return 0;
}

static int add_sums(struct lt_output *o, const char *data, size_t len, uint64_t offset,
		    struct lt_error *err)
{
	int ret = o->with_sums ? lt_sums_resize(&o->sums, o->position, err) : 0;

	if (!ret && o->with_sums)
		lt_sums_fill(&o->sums, data, len, offset);
	return ret;
}

static int submit(struct lt_output *o, struct lt_output_buffer *b, struct lt_error *err)
{
	unsigned int writers = o->txn->buffer_bytes ? LT_OUTPUT_BUFFERS_MAX : WRITERS;
	int ret = o->writers ?
			  0 :
			  lt_pool_new(&o->writers, "lt-write", o->txn->in_order ? 1 : writers, err);

	b->length = lt_min(o->position - b->offset, o->part_size);
	if (!ret)
		ret = add_sums(o, b->data, b->length % o->part_size, b->offset, err);
	if (!ret && is_summed_by_writer(b))
		ret = lt_sums_resize(&b->sums, b->length, err);
	if (ret)
		return ret;
	b->busy = true;
	sem_init(&b->done, 0, 0);
	lt_pool_post(o->writers, &b->task, write_buffer);
	return 0;
}

/* The current buffer is full. */
static int next_buffer(struct lt_output *o, struct lt_error *err)
{
	struct lt_output_buffer *b = current(o);

	b->held = o->reserved_start < o->position && o->reserved_end > b->offset;
	do
		o->current = (o->current + 1) % o->count;
	while (current(o)->held);
	return b->held ? 0 : submit(o, b, err);
}

int lt_output_write(struct lt_output *o, const void *data, size_t len, struct lt_error *err)
{
	for (size_t part, done = 0; done < len; done += part) {
		struct lt_output_buffer *b = current(o);
		size_t used = o->position % o->part_size;
		int ret = used ? 0 : prepare(o, b, err);

		if (ret)
			return ret;
		part = lt_min(len - done, o->part_size - used);
		memcpy(b->data + used, (const char *)data + done, part);
		o->position += part;
		ret = used + part == o->part_size ? next_buffer(o, err) : 0;
		if (ret)
			return ret;
	}
	return 0;
}

int lt_output_reserve(struct lt_output *o, const void *data, size_t len, struct lt_error *err)
{
	o->reserved_start = o->position;
	o->reserved_end = o->position + len;
	return lt_output_write(o, data, len, err);
}

static void amend_buffer(const struct lt_output *o, struct lt_output_buffer *b, const char *data)
{
	uint64_t start = lt_max(o->reserved_start, b->offset);
	uint64_t end = lt_min(o->reserved_end, b->offset + o->part_size);

	if (start < end)
		memcpy(b->data + (start - b->offset), data + (start - o->reserved_start),
		       end - start);
}

static struct lt_output_buffer *first_held(struct lt_output *o)
{
	struct lt_output_buffer *first = NULL;

	for (struct lt_output_buffer *b = o->buffers; b < o->buffers + o->count; b++)
		if (b->held && (!first || b->offset < first->offset))
			first = b;
	return first;
}

int lt_output_amend(struct lt_output *o, const void *data, struct lt_error *err)
{
	int ret = 0;

	if (o->position % o->part_size)
		amend_buffer(o, current(o), data);
	for (struct lt_output_buffer *b; !ret && (b = first_held(o));) {
		amend_buffer(o, b, data);
		b->held = false;
		ret = submit(o, b, err);
	}
	o->reserved_start = o->reserved_end = 0;
	return ret;
}

int lt_output_close(struct lt_output *o, struct lt_error *err)
{
	size_t tail = o->position % o->part_size;
	bool overlaps = o->txn->buffer_bytes && tail;
	int ret = overlaps ? submit(o, current(o), err) :
			     add_sums(o, current(o)->data, tail, o->position - tail, err);

	for (size_t i = 0; !ret && i < o->count; i++)
		ret = reclaim(&o->buffers[i], err);
	if (!ret && !overlaps)
		ret = o->txn->ops->write(o->txn, current(o)->data, tail, o->position - tail, err);
	return ret ? ret : o->txn->ops->close(o->txn, o->with_sums ? &o->sums : NULL, err);
}

void lt_output_destroy(struct lt_output *o)
{
	for (size_t i = 0; i < o->count; i++) {
		if (o->buffers[i].busy)
			o->txn->stopping = true;
		reclaim(&o->buffers[i], NULL);
	}
	unmap_buffers(o);
	lt_pool_free(o->writers);
	lt_sums_destroy(&o->sums);
}
