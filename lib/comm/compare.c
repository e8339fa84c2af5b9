// SPDX-License-Identifier: MIT
/*
 * Makes sure that the ranks of a collective load have the same model, since each takes most of it
 * from the others. Usually they have one file, or equal checksums, and nothing needs to be read.
 * Otherwise the ranks that share a copy read it between them, and the copies' CRCs are compared.
 */
#include <lazytensor/scan.h>
#include <stdlib.h>

#include "base/checksum.h"
#include "base/error.h"
#include "catalog/catalog.h"
#include "comm/comm.h"
#include "comm/division.h"
#include "io/sums/summed.h"
#include "load/pipeline.h"

#define SAMPLES 16
#define SAMPLE_BYTES 512

/*
 * Adds the fingerprint of each file under @source to @digest. Images that are built reproducibly
 * give their files the same inodes and times, in whole seconds, so such files are sampled too.
 * Nothing is known of memory, so that counts as this @rank's alone.
 */
static uint64_t identify(uint64_t digest, struct lt_source *source, int rank)
{
	char samples[SAMPLES][SAMPLE_BYTES] = { 0 };
	uint64_t length, step;

	if (source && source->input_count) {
		for (size_t i = 0; i < source->input_count; i++)
			digest = identify(digest, source->inputs[i], rank);
		return digest;
	}
	if (!source || !lt_source_is_file(source))
		return digest + (uint64_t)rank + 1;
	length = lt_min(source->size, SAMPLE_BYTES);
	step = (source->size - length) / SAMPLES;
	/* The load itself reports a file that cannot be read. */
	for (size_t i = 0; source->facts.changed % 1000000000 == 0 && i < SAMPLES; i++)
		lt_source_read(source, samples[i], length, (i + 1) * step, NULL);
	return lt_source_fingerprint(digest ^ lt_checksum(samples, sizeof(samples)), source);
}

/* The same on two ranks only if their sources are known to have the same bytes. */
static uint64_t find_origin(const struct lt_division *d, int rank)
{
	const struct lt_source *last = NULL;
	uint64_t digest = 0, identity = 0;

	for (const struct lt_segment *seg = d->segments; seg < d->segments + d->count; seg++) {
		struct lt_source *source = seg->item->reader.source;
		uint64_t facts[4] = { digest };

		if (seg->item->crc) {
			facts[1] = (uint64_t)1 << 32 | seg->item->crc->expected;
		} else if (lt_source_digest(source)) {
			facts[2] = lt_source_digest(source);
		} else {
			facts[3] = identity =
				source && source == last ? identity : identify(0, source, rank);
			last = source;
		}
		digest = lt_checksum(facts, sizeof(facts));
	}
	return digest;
}

static int check_layouts(const struct lt_rank_summary *all, int world, struct lt_error *err)
{
	for (const struct lt_rank_summary *s = all + 1; s < all + world; s++) {
		if (s->layout != all->layout)
			return lt_fail(
				err, -EINVAL,
				"rank %d: its %" PRIu64 " tensors of %" PRIu64
				" bytes are not rank 0's %" PRIu64 " of %" PRIu64
				": all ranks must load the same views of the same model, with the same options",
				s->rank, s->count, s->bytes, all->count, all->bytes);
		if (s->slot != all->slot)
			return lt_fail(err, -EINVAL,
				       "rank %d: its exchange_bytes is not that of rank 0",
				       s->rank);
	}
	return 0;
}

/* One rank's part of the results, as views of the sources. */
struct part {
	struct lt_tensor **sources;
	enum lt_dtype *dtypes;
	uint64_t *starts; /* on the division's line */
	size_t count;
};

static int cut_part(struct part *part, const struct lt_division *d, int member,
		    struct lt_error *err)
{
	uint64_t at = d->starts[member], end = d->starts[member + 1];
	int ret = 0;

	part->sources = calloc(d->count + 1, sizeof(struct lt_tensor *));
	part->dtypes = calloc(d->count + 1, sizeof(*part->dtypes));
	part->starts = calloc(d->count + 1, sizeof(*part->starts));
	if (!part->sources || !part->dtypes || !part->starts)
		return lt_fail_nomem(err);
	while (at < end && !ret) {
		const struct lt_segment *seg = lt_division_find(d, at);
		struct lt_load_item cut;

		ret = lt_segment_cut(&cut, seg, at, lt_min(seg->end, end), err);
		lt_tensor_unref(cut.dest);
		part->sources[part->count] = cut.source;
		part->dtypes[part->count] = cut.dtype;
		part->starts[part->count++] = at;
		at = seg->end;
	}
	return ret;
}

static int scan_part(uint32_t *crc, const struct part *part, uint64_t total,
		     const struct lt_scan_opts *opts, struct lt_error *err)
{
	struct lt_scan *scan;
	struct lt_span span;
	int ret = lt_scan_start(&scan, part->sources, part->count, opts, err);

	if (ret)
		return ret;
	while ((ret = lt_scan_next(scan, LT_FOREVER, &span, err)) > 0)
		*crc ^= lt_crc_term(span.data, span.nbytes,
				    total - part->starts[span.index] - span.offset - span.nbytes);
	lt_scan_free(scan);
	return ret;
}

/* Reads the share of @member, among the @members ranks that have this copy. */
static int read_share(struct lt_rank_summary *mine, const struct lt_pipeline *p, int member,
		      int members, struct lt_error *err)
{
	bool verify = !(p->flags & LT_LOAD_NO_VERIFY);
	struct lt_scan_opts opts = {
		.size = sizeof(opts),
		.context = p->ctx,
		.flags = (p->flags & LT_LOAD_SATURATE ? LT_SCAN_SATURATE : 0) |
			 (verify ? 0 : LT_SCAN_NO_VERIFY) |
			 (p->flags & LT_LOAD_KEEP_CACHED ? LT_SCAN_KEEP_CACHED : 0),
	};
	struct part part = { 0 };
	struct lt_division d;
	int ret = lt_division_init(&d, p->items, p->count, members, verify, err);

	if (!ret && !(ret = cut_part(&part, &d, member, err))) {
		opts.dtypes = part.dtypes;
		ret = scan_part(&mine->crc, &part, mine->bytes, &opts, err);
	}
	while (part.count)
		lt_tensor_unref(part.sources[--part.count]);
	free(part.sources);
	free(part.dtypes);
	free(part.starts);
	lt_division_destroy(&d);
	return ret;
}

static int by_origin(const void *left, const void *right)
{
	const struct lt_rank_summary *a = left, *b = right;

	if (a->origin != b->origin)
		return a->origin < b->origin ? -1 : 1;
	return (a->rank > b->rank) - (a->rank < b->rank);
}

static int check_crcs(struct lt_rank_summary *all, int world, struct lt_error *err)
{
	uint32_t wanted = 0;
	int32_t differing = world;

	for (int rank = 0; rank < world; rank++)
		wanted ^= all[rank].origin == all->origin ? all[rank].crc : 0;
	qsort(all, (size_t)world, sizeof(*all), by_origin);
	for (const struct lt_rank_summary *next, *first = all; first < all + world; first = next) {
		uint32_t crc = 0;

		for (next = first; next < all + world && next->origin == first->origin; next++)
			crc ^= next->crc;
		if (crc != wanted && first->rank < differing)
			differing = first->rank;
	}
	if (differing < world)
		return lt_fail(
			err, -EINVAL,
			"rank %d: its tensors have the layout of rank 0's, but other values: all ranks must open the same checkpoint",
			differing);
	return 0;
}

int lt_ranks_compare(struct lt_comm *comm, const struct lt_pipeline *p,
		     const struct lt_division *division, uint64_t slot, struct lt_error *err)
{
	int ret, member = 0, members = 0, world = comm->me.world;
	struct lt_rank_summary *all, mine = {
		.count = p->count,
		.bytes = division->starts[world],
		.layout = division->digest ^ (p->flags & LT_LOAD_SATURATE),
		.slot = slot,
		.rank = comm->me.rank,
	};

	mine.origin = find_origin(division, mine.rank);
	if ((ret = lt_ranks_summarise(&all, comm, &mine, err)) ||
	    (ret = check_layouts(all, world, err)))
		return ret;
	for (int rank = 0; rank < world; rank++) {
		members += all[rank].origin == mine.origin;
		member += all[rank].origin == mine.origin && rank < mine.rank;
	}
	if (members == world)
		return 0;

	/* That collective came after the work on the caller's streams, so the sources are ready. */
	if ((ret = lt_comm_agree(comm, read_share(&mine, p, member, members, err), err)) ||
	    (ret = lt_ranks_summarise(&all, comm, &mine, err)))
		return ret;
	return check_crcs(all, world, err);
}
