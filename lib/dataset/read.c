// SPDX-License-Identifier: MIT
/* Planning reads, and copying them. */
#include "dataset/read.h"

#include <stdlib.h>

#include "base/error.h"

/* Rows shorter than this are brought together first, and converted many at a time. */
#define SHORT_ROW 512
#define BOUNCE_BYTES (16 * KiB)
#define GROUP 256
/* Misses in the TLB overlap only if they come in a burst. */
#define BURST 8
/* How much of the next read to ask for. The hardware follows on from there. */
#define PREFETCH_BYTES 512
/* A column of one batch is shared among the workers in parts of about this size. */
#define JOB_BYTES (4 * MiB)

static bool reserve(struct lt_reads *reads, size_t more)
{
	size_t room = lt_max(2 * reads->room, reads->count + more);
	struct lt_read *at;

	if (more <= reads->room - reads->count)
		return true;
	at = reallocarray(reads->at, room, sizeof(*at));
	reads->out_of_memory |= !at;
	if (at) {
		reads->at = at;
		reads->room = room;
	}
	return at;
}

void lt_reads_push(struct lt_reads *reads, const struct lt_read *read)
{
	if (reserve(reads, 1))
		reads->at[reads->count++] = *read;
}

static void append(struct lt_reads *reads, const struct lt_read *read)
{
	struct lt_read *last = reads->count ? &reads->at[reads->count - 1] : NULL;

	if (last && last->offset + last->length == read->offset && last->shard == read->shard &&
	    last->length + read->length <= LT_READ_MAX && !read->shard->walk &&
	    last->to + lt_conversion_bytes(read->conversion, last->length) == read->to)
		last->length += read->length;
	else
		lt_reads_push(reads, read);
}

void lt_reads_append(struct lt_reads *reads, struct lt_read *read, uint64_t length)
{
	const struct lt_conversion *c = read->conversion;

	for (; length > LT_READ_MAX && !read->shard->walk; length -= LT_READ_MAX) {
		read->length = LT_READ_MAX;
		append(reads, read);
		read->offset += LT_READ_MAX;
		read->to += lt_conversion_bytes(c, LT_READ_MAX);
		read->phase += c->plain ? 0 : lt_dtype_count(c->from, LT_READ_MAX);
	}
	read->length = length;
	append(reads, read);
}

/* Sets where a read starts, and returns how many rows lie there with no gap. */
static inline uint64_t locate_row(struct lt_read *read, const struct lt_column *c, uint64_t row,
				  char *to)
{
	struct lt_shard *s = lt_column_locate(c, row, &read->offset);
	uint64_t rows = s->walk || s->pitch != c->row_bytes ? 1 : s->end_row - row;

	read->shard = lt_shard_resolve(s, &read->offset, &rows);
	read->to = to;
	read->phase = 0;
	return rows;
}

void lt_reads_add(struct lt_reads *reads, const struct lt_column *c,
		  const struct lt_conversion *conversion, uint64_t first, uint64_t rows, char *to)
{
	struct lt_read read = { .conversion = conversion };

	for (uint64_t n; rows && c->row_bytes;
	     rows -= n, first += n, to += n * conversion->row_bytes) {
		n = lt_min(rows, locate_row(&read, c, first, to));
		lt_reads_append(reads, &read, n * read.shard->span);
	}
}

void lt_reads_add_each(struct lt_reads *reads, const struct lt_column *c,
		       const struct lt_conversion *conversion, const int64_t *samples, size_t count,
		       uint64_t origin, uint64_t stride, uint64_t rows, char *to)
{
	bool small = c->row_bytes && rows * c->row_bytes <= LT_READ_MAX;

	for (size_t i = 0; i < count && reserve(reads, 1);
	     i++, to += rows * conversion->row_bytes) {
		struct lt_read *read = &reads->at[reads->count];
		uint64_t first = origin + (uint64_t)samples[i] * stride;

		/* Most samples are one read, which does not run on from the last. */
		if (small && (!i || samples[i] != samples[i - 1] + 1) &&
		    rows <= locate_row(read, c, first, to)) {
			read->conversion = conversion;
			read->length = rows * read->shard->span;
			reads->count++;
		} else {
			lt_reads_add(reads, c, conversion, first, rows, to);
		}
	}
}

/* Short lines are brought together first, and converted many at a time. */
static int copy_lines(const struct lt_read *read, const char *from, struct lt_error *err)
{
	const struct lt_conversion *c = read->conversion;
	const struct lt_dim *dims = read->shard->walk->dims;
	uint64_t width = read->shard->tensor->itemsize, line = dims->size * width;
	int64_t offsets[GROUP];
	char bounce[BOUNCE_BYTES];
	int ret = 0;

	for (uint64_t n, done = 0; !ret && done < dims[1].size; done += n) {
		char *to = read->to + lt_conversion_bytes(c, done * line);

		n = lt_min(lt_min(dims[1].size - done, GROUP), BOUNCE_BYTES / line);
		for (size_t i = 0; i < n; i++)
			offsets[i] = (int64_t)((done + i) * dims[1].stride[1] * width);
		c->cpu.kernels->gather(c->plain ? to : bounce, line, from, 1, offsets, n, line);
		if (!c->plain)
			ret = lt_conversion_copy(c, to, bounce, n * line,
						 read->phase + done * dims->size, false, err);
	}
	return ret;
}

static bool has_short_lines(const struct lt_shard *s)
{
	return s->column->cropped && s->walk->rank == 2 && s->walk->dims->stride[1] == 1 &&
	       s->walk->dims->size * s->tensor->itemsize <= SHORT_ROW;
}

int lt_read_copy(const struct lt_read *read, const char *from, struct lt_error *err)
{
	const struct lt_conversion *c = read->conversion;
	const struct lt_iter *walk = read->shard->walk;
	struct lt_cursor line;
	int ret;

	if (walk && has_short_lines(read->shard)) {
		ret = copy_lines(read, from, err);
	} else if (walk) {
		lt_cursor_start(&line, walk);
		do
			ret = lt_conversion_run(c, read->to + lt_dtype_bytes(c->to, line.at[0]),
						from + lt_dtype_bytes(c->from, line.at[1]),
						walk->dims->size, walk->dims->stride[1],
						read->phase + line.at[0], err);
		while (!ret && lt_cursor_step(&line, walk, 1, walk->rank));
	} else {
		ret = lt_conversion_copy(c, read->to, from, read->length, read->phase,
					 read->shard->swapped, err);
	}
	return ret ? lt_fail_in(err, ret, "%s", LT_LABEL(read->shard->tensor)) : 0;
}

/* Copies several reads of one length that go side by side. Returns how many, which may be 0. */
static size_t copy_alike(const struct lt_read *first, size_t left)
{
	const struct lt_conversion *c = first->conversion;
	uint64_t length = first->length, step = lt_conversion_bytes(c, length);
	size_t n = 0, most = lt_min(left, c->plain ? GROUP : lt_min(GROUP, BOUNCE_BYTES / length));
	int64_t offsets[GROUP];
	char bounce[BOUNCE_BYTES];

	if (!c->plain && length >= SHORT_ROW)
		return 0;
	for (const struct lt_read *r = first;
	     n < most && r->length == length && r->conversion == c && !r->phase &&
	     r->to == first->to + n * step && !r->shard->walk && !r->shard->swapped;
	     r++)
		offsets[n++] = (int64_t)((uintptr_t)r->from - (uintptr_t)first->from);
	if (n < 2)
		return 0;
	c->cpu.kernels->gather(c->plain ? first->to : bounce, length, first->from, 1, offsets, n,
			       length);
	/* Copied one by one, they show which shard has the value that does not fit. */
	return c->plain || !lt_conversion_copy(c, first->to, bounce, n * length, 0, false, NULL) ?
		       n :
		       0;
}

int lt_reads_copy_here(const struct lt_read *reads, size_t count, void *unused,
		       struct lt_error *err)
{
	int ret = 0;

	for (size_t i = 0, asked = 0, alike; !ret && i < count; i += lt_max(alike, 1)) {
		alike = copy_alike(reads + i, count - i);
		if (alike)
			continue;
		if (asked < i + BURST) {
			for (asked = lt_max(asked, i); asked < lt_min(i + 2 * BURST, count);
			     asked++) {
				__builtin_prefetch(reads[asked].from);
				__builtin_prefetch(reads[asked].from + reads[asked].length - 1);
			}
		}
		for (size_t at = 64;
		     i + 1 < count && at < lt_min(reads[i + 1].length, PREFETCH_BYTES); at += 64)
			__builtin_prefetch(reads[i + 1].from + at);
		ret = lt_read_copy(&reads[i], reads[i].from, err);
	}
	return ret;
}

struct parts {
	const struct lt_reads *reads;
	uint64_t count;
	lt_reads_fn *copy;
	void *arg;
	atomic_int failure; /* the first */
	struct lt_error *err;
};

static void copy_part(void *arg, uint64_t part)
{
	struct parts *p = arg;
	size_t first = p->reads->count * part / p->count;
	size_t end = p->reads->count * (part + 1) / p->count;
	struct lt_error why;
	int none = 0, ret = p->copy(p->reads->at + first, end - first, p->arg, &why);

	if (ret && atomic_compare_exchange_strong(&p->failure, &none, ret) && p->err)
		*p->err = why;
}

uint64_t lt_reads_length(const struct lt_reads *reads)
{
	uint64_t bytes = 0;

	for (size_t i = 0; i < reads->count; i++)
		bytes += reads->at[i].length;
	return bytes;
}

int lt_reads_in_parts(const struct lt_reads *reads, struct lt_context *ctx, lt_reads_fn *copy,
		      void *arg, struct lt_error *err)
{
	struct parts parts = { .reads = reads, .copy = copy, .arg = arg, .err = err };
	uint64_t bytes = lt_reads_length(reads);

	if (!bytes)
		return 0;
	parts.count = lt_max(bytes, lt_conversion_bytes(reads->at->conversion, bytes));
	parts.count = lt_min(lt_div_up(parts.count, JOB_BYTES), reads->count);
	lt_cpu_for(&(struct lt_cpu){ .ctx = ctx }, parts.count, copy_part, &parts);
	return parts.failure;
}

int lt_reads_copy(const struct lt_reads *reads, struct lt_context *ctx, struct lt_error *err)
{
	return lt_reads_in_parts(reads, ctx, lt_reads_copy_here, NULL, err);
}
