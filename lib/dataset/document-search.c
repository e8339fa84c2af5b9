// SPDX-License-Identifier: MIT
/*
 * An interpolation search. A first guess takes a shard's documents to be of one length, and adds a
 * hint: how far off that was for the last window nearby. So most windows take one round. The table
 * of hints has a fixed size, and a wrong one only costs time, so builders share it without a lock.
 */
#include "dataset/document-search.h"

#include "base/error.h"

#define HINTS_MAX 65536
#define DOCUMENTS_PER_HINT 32
/* A run has this many offsets on each side of those that a window is expected to need. */
#define MARGIN 16
#define RUN_MAX 1024
/* After so many rounds without progress, every other one halves the range. */
#define PATIENCE 3

/* An offset, and its number in its shard. */
struct bound {
	uint64_t number;
	int64_t offset;
};

/* The part of a window that is in one shard and has yet to be searched, counted as offsets are. */
struct lt_query {
	size_t shard;
	int64_t start, end;
	uint64_t to; /* the row of the batch that @start is */
	struct bound low, high; /* low.offset <= start < high.offset */
	uint64_t first, count; /* of the offsets that are being read */
	unsigned int rounds;
	bool found; /* where the window starts */
};

int lt_search_prepare(struct lt_field_state *f, struct lt_error *err)
{
	struct lt_documents *d = &f->documents;
	uint64_t rows = lt_max(lt_column_rows(&f->values), 1), count = lt_column_rows(&f->offsets);
	uint64_t hints = lt_min(count / DOCUMENTS_PER_HINT + 1, HINTS_MAX);
	double in_window = (double)count / (double)rows * (double)f->window;

	while (rows >> d->hint_shift >= hints)
		d->hint_shift++;
	d->run = (uint64_t)fmin(1.5 * in_window + 2 * MARGIN, RUN_MAX);
	d->hints = calloc(hints, sizeof(*d->hints));
	return d->hints ? 0 : lt_fail_nomem(err);
}

void lt_search_destroy(struct lt_search *s)
{
	free(s->queries);
	free(s->offsets);
}

static struct bound first_of(const struct lt_field_state *f, size_t shard)
{
	return (struct bound){ 0, f->documents.bases[shard] };
}

static struct bound last_of(const struct lt_field_state *f, size_t shard)
{
	const uint64_t *offsets = f->offsets.starts + shard, *rows = f->values.starts + shard;

	return (struct bound){ offsets[1] - offsets[0] - 1,
			       f->documents.bases[shard] + (int64_t)(rows[1] - rows[0]) };
}

int lt_search_add(struct lt_search *s, const struct lt_field_state *f, uint64_t first, uint64_t to,
		  struct lt_error *err)
{
	const uint64_t *starts = f->values.starts;

	for (uint64_t n, left = f->window; left; left -= n, first += n, to += n) {
		size_t i = lt_starts_find(starts, f->values.count, first);
		int64_t start = f->documents.bases[i] + (int64_t)(first - starts[i]);

		if (s->count == s->room) {
			struct lt_query *more =
				reallocarray(s->queries, 2 * s->room + 8, sizeof(*more));

			if (!more)
				return lt_fail_nomem(err);
			s->queries = more;
			s->room = 2 * s->room + 8;
		}
		n = lt_min(left, starts[i + 1] - first);
		s->queries[s->count++] = (struct lt_query){
			.shard = i,
			.start = start,
			.end = start + (int64_t)n,
			.to = to,
			.low = first_of(f, i),
			.high = last_of(f, i),
		};
	}
	return 0;
}

static double interpolate(struct bound low, struct bound high, int64_t offset)
{
	return (double)low.number + (double)(offset - low.offset) /
					    (double)(high.offset - low.offset) *
					    (double)(high.number - low.number);
}

static _Atomic int32_t *hint_for(const struct lt_field_state *f, const struct lt_query *q)
{
	uint64_t row =
		f->values.starts[q->shard] + (uint64_t)(q->start - f->documents.bases[q->shard]);

	return &f->documents.hints[row >> f->documents.hint_shift];
}

static void leave_hint(const struct lt_field_state *f, const struct lt_query *q, uint64_t number)
{
	double off_by =
		(double)number - interpolate(first_of(f, q->shard), last_of(f, q->shard), q->start);

	if (fabs(off_by) < INT32_MAX)
		atomic_store_explicit(hint_for(f, q), (int32_t)off_by, memory_order_relaxed);
}

static void choose_run(struct lt_query *q, const struct lt_field_state *f)
{
	double guess = interpolate(q->low, q->high, q->start);

	if (!q->rounds && q->start > q->low.offset)
		guess += atomic_load_explicit(hint_for(f, q), memory_order_relaxed);
	else if (q->rounds >= PATIENCE && q->rounds % 2)
		guess = ((double)q->low.number + (double)q->high.number) / 2;
	q->first = guess > MARGIN ? (uint64_t)(guess - MARGIN) : 0;
	q->first = lt_min(lt_max(q->first, q->low.number), q->high.number - 1);
	q->count = lt_min(f->documents.run, last_of(f, q->shard).number + 1 - q->first);
}

int lt_search_plan(struct lt_search *s, const struct lt_field_state *f, struct lt_reads *reads,
		   struct lt_error *err)
{
	uint64_t run = f->documents.run;

	if (s->offsets_room < s->count * run) {
		free(s->offsets);
		s->offsets = calloc(s->room * run, sizeof(*s->offsets));
		s->offsets_room = s->offsets ? s->room * run : 0;
		if (!s->offsets)
			return lt_fail_nomem(err);
	}
	for (size_t i = 0; i < s->count; i++) {
		struct lt_query *q = &s->queries[i];

		choose_run(q, f);
		lt_reads_add(reads, &f->offsets, &f->offsets.conversion,
			     f->offsets.starts[q->shard] + q->first, q->count,
			     (char *)&s->offsets[i * run]);
	}
	return 0;
}

/* Whether a run could be among the same offsets as one that is known. */
static bool agrees(const struct lt_query *q, const int64_t *run, struct bound known)
{
	if (known.number < q->first)
		return known.offset <= run[0];
	if (known.number >= q->first + q->count)
		return known.offset >= run[q->count - 1];
	return run[known.number - q->first] == known.offset;
}

/* This is also what makes each round narrow the search, whatever a file holds. */
static int check_run(const struct lt_query *q, const struct lt_field_state *f, const int64_t *run,
		     struct lt_error *err)
{
	bool rises = true;

	for (uint64_t i = 1; i < q->count; i++)
		rises &= run[i - 1] <= run[i];
	if (rises && agrees(q, run, q->low) && agrees(q, run, q->high) &&
	    agrees(q, run, last_of(f, q->shard)))
		return 0;
	return lt_fail(err, -EBADMSG,
		       "%s: corrupt offsets: those from number %" PRIu64 " to %" PRIu64
		       " fall, or do not lie between those before and after them",
		       LT_LABEL(f->offsets.shards[q->shard].tensor), q->first,
		       q->first + q->count - 1);
}

/* Returns whether the query is done. */
static bool take_run(struct lt_query *q, const struct lt_field_state *f, const int64_t *run,
		     struct lt_marks *marks)
{
	struct bound last = { q->first + q->count - 1, run[q->count - 1] };
	uint64_t i = 0;

	if (run[0] > q->start) {
		q->high = (struct bound){ q->first, run[0] };
		return false;
	}
	while (i < q->count && run[i] < q->start)
		i++;
	if (i < q->count && q->rounds && !q->found)
		leave_hint(f, q, q->first + i);
	for (; i < q->count && run[i] < q->end; i++)
		lt_mark(marks, q->to + (uint64_t)(run[i] - q->start), LT_MARK_DOCUMENT);
	q->low = last;
	if (last.offset > q->start && last.offset < q->end) {
		q->to += (uint64_t)(last.offset - q->start);
		q->start = last.offset;
		q->high = last_of(f, q->shard);
		q->rounds = 0;
		q->found = true;
	}
	return last.offset >= q->end;
}

int lt_search_take(struct lt_search *s, const struct lt_field_state *f, struct lt_marks *marks,
		   struct lt_error *err)
{
	size_t left = 0;

	for (size_t i = 0; i < s->count; i++) {
		const int64_t *run = &s->offsets[i * f->documents.run];
		struct lt_query *q = &s->queries[i];
		int ret = check_run(q, f, run, err);

		if (ret)
			return ret;
		if (take_run(q, f, run, marks))
			continue;
		q->rounds++;
		s->queries[left++] = *q;
	}
	s->count = left;
	return 0;
}
