// SPDX-License-Identifier: MIT
/* Rows that are in memory, and telling them from those that are not. */
#include "dataset/gather.h"

#include <stdlib.h>
#include <sys/resource.h>

#include "base/error.h"
#include "base/monitor.h"
#include "base/pages.h"

/* The longest read: whole blocks of any dtype, before and after any cast. */
#define READ_MAX (768 * KiB)
/* Rows shorter than this are brought together first, and converted many at a time. */
#define SHORT_ROW 512
#define STAGE_BYTES (8 * KiB)
/* A column of one batch is shared among the workers in parts of about this size. */
#define JOB_BYTES (2 * MiB)

/*
 * Asking whether a row is cached costs more than copying it. So a column is trusted to be cached
 * once this many reads in a row were, and until gathering it is seen to wait for storage. Each time
 * that happens, trust takes twice as long to earn.
 */
#define PATIENCE_MIN 256
#define PATIENCE_MAX 16384
/* A gather that is quicker than this has waited for no disk. */
#define QUICK_NS 50000
/* A check this recent will do before a mapping is touched. */
#define FRESH_NS 20000
/* The rest of a dataset's files are read by system calls. A process has about 65,000 mappings. */
#define MAPPINGS_MAX 16384

void lt_gather_destroy(struct lt_gather *g)
{
	lt_pages_unmap(g->bounce, g->bounce_size);
	free(g->reads.at);
	free(g->cold.at);
	free(g->touched);
	free(g->is_touched);
	free(g->wave);
}

struct lt_read *lt_reads_push(struct lt_reads *reads)
{
	if (reads->count == reads->room) {
		struct lt_read *more = reallocarray(reads->at, 2 * reads->room + 64, sizeof(*more));

		if (!more)
			return NULL;
		reads->at = more;
		reads->room = 2 * reads->room + 64;
	}
	return &reads->at[reads->count++];
}

int lt_gather_bounce(struct lt_gather *g, uint64_t size, struct lt_error *err)
{
	if (size <= g->bounce_size)
		return 0;
	lt_pages_unmap(g->bounce, g->bounce_size);
	size = lt_round_up(size, READ_MAX);
	g->bounce = lt_pages_map(size);
	g->bounce_size = g->bounce ? size : 0;
	return g->bounce ? 0 : lt_fail_nomem(err);
}

static void add_read(struct lt_gather *g, struct lt_read read)
{
	struct lt_read *last = g->reads.count ? &g->reads.at[g->reads.count - 1] : NULL;

	if (last && last->offset + last->length == read.offset && last->shard == read.shard &&
	    last->length + read.length <= READ_MAX && !read.shard->walk &&
	    last->to + lt_conversion_bytes(&read.column->conversion, last->length) == read.to)
		last->length += read.length;
	else if ((last = lt_reads_push(&g->reads)))
		*last = read;
	else
		g->starved = true;
}

static void add_run(struct lt_gather *g, struct lt_read read)
{
	const struct lt_conversion *c = &read.column->conversion;

	while (read.length > READ_MAX && !read.shard->walk) {
		struct lt_read part = read;

		part.length = READ_MAX;
		add_read(g, part);
		read.offset += READ_MAX;
		read.length -= READ_MAX;
		read.to += lt_conversion_bytes(c, READ_MAX);
		read.phase += c->plain ? 0 : lt_dtype_count(c->from, READ_MAX);
	}
	add_read(g, read);
}

void lt_gather_add(struct lt_gather *g, const struct lt_column *c, uint64_t first, uint64_t rows,
		   char *to)
{
	for (uint64_t n; rows && c->row_bytes; rows -= n, first += n, to += n * c->out_row_bytes) {
		size_t i = lt_starts_find(c->starts, c->count, first);
		struct lt_shard *s = &c->shards[i];

		n = s->walk || s->pitch != c->row_bytes ? 1 : lt_min(rows, c->starts[i + 1] - first);
		add_run(g, (struct lt_read){ .shard = s,
					     .column = c,
					     .offset = s->offset + (first - c->starts[i]) * s->pitch,
					     .length = n * s->span,
					     .to = to });
	}
}

void lt_read_put(const struct lt_read *read, const char *from)
{
	const struct lt_conversion *c = &read->column->conversion;
	const struct lt_iter *walk = read->shard->walk;
	struct lt_cursor line;

	if (!walk) {
		lt_conversion_copy(c, read->to, from, read->length, read->phase, read->shard->swapped);
		return;
	}
	lt_cursor_start(&line, walk);
	do
		lt_conversion_run(c, read->to + lt_dtype_bytes(c->to, line.at[0]),
				  from + lt_dtype_bytes(c->from, line.at[1]), walk->dims->size,
				  walk->dims->stride[1], line.at[0]);
	while (lt_cursor_step(&line, walk, 1, walk->rank));
}

/* Far enough ahead to cover a miss. The hardware follows a long row once it has seen the start. */
static inline void prefetch(const struct lt_read *read, const struct lt_read *end)
{
	size_t ahead = read->length > SHORT_ROW ? 2 : 16, early;

	if ((size_t)(end - read) <= ahead)
		return;
	read += ahead;
	early = lt_min(read->length, SHORT_ROW);
	for (size_t at = 0; at < early; at += 64)
		__builtin_prefetch(read->from + at);
	__builtin_prefetch(read->from + early - 1);
}

static bool is_short(const struct lt_read *read)
{
	return read->length < SHORT_ROW && !read->phase && !read->shard->walk &&
	       !read->shard->swapped;
}

/* Converts as many short reads as lie side by side in the batch. Returns the one after them. */
static const struct lt_read *put_short(const struct lt_read *read, const struct lt_read *end)
{
	const struct lt_conversion *c = &read->column->conversion;
	char stage[STAGE_BYTES], *to = read->to;
	size_t used = 0;

	do {
		prefetch(read, end);
		memcpy(stage + used, read->from, read->length);
		used += read->length;
	} while (++read < end && is_short(read) && used + SHORT_ROW <= sizeof(stage) &&
		 read->to == to + lt_conversion_bytes(c, used));
	lt_conversion_copy(c, to, stage, used, 0, false);
	return read;
}

static void put_all(const struct lt_read *read, const struct lt_read *end)
{
	while (read < end) {
		if (!read->column->conversion.plain && is_short(read)) {
			read = put_short(read, end);
			continue;
		}
		prefetch(read, end);
		lt_read_put(read, read->from);
		read++;
	}
}

struct parts {
	const struct lt_reads *reads;
	uint64_t count;
};

static void put_part(void *arg, uint64_t part)
{
	const struct parts *p = arg;

	put_all(p->reads->at + p->reads->count * part / p->count,
		p->reads->at + p->reads->count * (part + 1) / p->count);
}

static int check_shard(struct lt_shard *s, struct lt_error *err)
{
	int ret = s->source ? lt_source_check(s->source, err) : 0;

	return ret ? lt_fail_in(err, ret, "%s", LT_LABEL(s->tensor)) : 0;
}

static void map_shard(struct lt_dataset *set, struct lt_shard *s)
{
	struct lt_mapping *map, *none = NULL;

	if (set->mappings >= MAPPINGS_MAX)
		return;
	set->mappings++;
	if (!lt_mapping_shared(&map, s->disk, NULL) &&
	    !atomic_compare_exchange_strong(&s->mapping, &none, map))
		lt_mapping_unref(map);
}

/* A file that has shrunk since the last batch must be an error, and not a signal. */
static int touch(struct lt_gather *g, struct lt_shard *s, bool mapped, uint64_t now,
		 struct lt_error *err)
{
	g->is_touched[s->number] = true;
	g->touched[g->touched_count++] = s;
	if (mapped && s->disk && !s->mapping)
		map_shard(g->set, s);
	return (s->memory || mapped) && now > s->checked + FRESH_NS ? check_shard(s, err) : 0;
}

static int hold(struct lt_gather *g, struct lt_disk *disk, struct lt_error *err)
{
	int ret;

	if (g->held == disk)
		return 0;
	if (g->held)
		lt_disk_release(g->held);
	ret = disk ? lt_disk_acquire(disk, err) : 0;
	g->held = ret ? NULL : disk;
	return ret;
}

/* By a system call, which cannot raise a signal; or later, if it turns out to be cold. */
static int read_or_defer(struct lt_gather *g, struct lt_column *c, const struct lt_read *read,
			 bool trusted, struct lt_error *err)
{
	const struct lt_shard *s = read->shard;
	bool in_place = c->conversion.plain && !s->swapped && !s->walk;
	enum lt_residency where = LT_CACHED;
	int ret = hold(g, s->disk, err);
	char *buf;

	if (!ret && s->disk && !trusted)
		where = lt_disk_residency(s->disk, read->offset, read->length);
	if (where >= LT_ARRIVING)
		c->doubt = c->patience + (int64_t)g->reads.count;
	if (where != LT_CACHED)
		return lt_gather_defer(g, c, read, where == LT_COLD, err);
	if (ret || (!in_place && (ret = lt_gather_bounce(g, read->length, err))))
		return ret;
	buf = in_place ? read->to : g->bounce;
	ret = s->disk ? lt_disk_read(s->disk, buf, read->length, read->offset, err) :
			lt_source_read(s->source, buf, read->length, read->offset, err);
	if (!ret && !in_place)
		lt_read_put(read, buf);
	g->bytes_cached += read->length;
	return ret;
}

/* Leaves in g->reads those that can be copied from an address. */
static int sort_out(struct lt_gather *g, struct lt_column *c, bool trusted, uint64_t now,
		    struct lt_error *err)
{
	struct lt_read *kept = g->reads.at, *end = kept + g->reads.count;
	bool mapped = trusted && !g->no_map;
	int ret = 0;

	for (struct lt_read *read = kept; !ret && read < end; read++) {
		struct lt_shard *s = read->shard;
		const struct lt_mapping *map;

		if (!g->is_touched[s->number] && (ret = touch(g, s, mapped, now, err)))
			break;
		map = mapped ? s->mapping : NULL;
		if (s->memory || map) {
			read->from = (map ? map->base : s->memory) + read->offset;
			*kept++ = *read;
		} else if ((ret = read_or_defer(g, c, read, trusted, err))) {
			lt_fail_in(err, ret, "%s", LT_LABEL(s->tensor));
		}
	}
	hold(g, NULL, NULL);
	if (!trusted)
		c->doubt -= (int64_t)g->reads.count;
	g->reads.count = (size_t)(kept - g->reads.at);
	return ret;
}

static void put_kept(struct lt_gather *g, const struct lt_column *c)
{
	struct lt_cpu cpu = { .ctx = g->set->ctx };
	uint64_t bytes = 0;

	for (size_t i = 0; i < g->reads.count; i++)
		bytes += g->reads.at[i].length;
	g->bytes_cached += bytes;
	bytes = lt_max(bytes, lt_conversion_bytes(&c->conversion, bytes));
	bytes = lt_min(lt_div_up(bytes, 2 * JOB_BYTES), g->reads.count);
	lt_cpu_for(&cpu, bytes, put_part, &(struct parts){ &g->reads, bytes });
}

/* Rises whenever this thread has had to go to storage. */
static long storage_trips(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_majflt + usage.ru_inblock;
}

static int prepare(struct lt_gather *g, struct lt_column *c, struct lt_error *err)
{
	if (!c->patience)
		c->doubt = c->patience = PATIENCE_MIN;
	if (!g->touched)
		g->touched = calloc(g->set->shards, sizeof(struct lt_shard *));
	if (!g->is_touched)
		g->is_touched = calloc(g->set->shards, sizeof(*g->is_touched));
	return g->touched && g->is_touched && !g->starved ? 0 : lt_fail_nomem(err);
}

int lt_gather_column(struct lt_gather *g, struct lt_column *c, struct lt_error *err)
{
	int ret = g->reads.count ? prepare(g, c, err) : g->starved ? lt_fail_nomem(err) : 0;
	bool trusted = c->doubt <= 0, watched = trusted && c->files && c->watched;
	long trips = watched ? storage_trips() : 0;
	uint64_t start = lt_now();

	if (!ret && g->reads.count && !(ret = sort_out(g, c, trusted, start, err)))
		put_kept(g, c);
	g->reads.count = 0;
	g->starved = false;

	if (watched && storage_trips() != trips)
		c->doubt = c->patience = (int64_t)lt_min(2 * (uint64_t)c->patience, PATIENCE_MAX);
	if (trusted && c->watched != (lt_now() - start > QUICK_NS))
		c->watched = !c->watched;
	return ret;
}

int lt_gather_check(struct lt_gather *g, struct lt_error *err)
{
	uint64_t now = lt_now();
	int ret = 0;

	while (g->touched_count) {
		struct lt_shard *s = g->touched[--g->touched_count];

		g->is_touched[s->number] = false;
		if (!ret && !(ret = check_shard(s, err)))
			atomic_store_explicit(&s->checked, now, memory_order_relaxed);
	}
	g->cold.count = g->cold_done = 0;
	return ret;
}
