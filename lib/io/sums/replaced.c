// SPDX-License-Identifier: MIT
/* Telling new content from damage. Whatever could be either counts as damage. */
#include "io/sums/replaced.h"

#include <stdlib.h>
#include <sys/xattr.h>

#include "base/error.h"
#include "io/sums/sketch.h"

#define NOTE_NAME "user.ltsum"

#define FILE_SAMPLES 64
#define TENSOR_SAMPLES 16
/* New content changes about half of a sketch's parity. Fewer bits than this are flips. */
#define NEW_BITS 13
#define EDITED_BITS 4
/* Smaller blocks are taken together, as one has too few bits to go by. */
#define SPAN_MIN 256
/* Without sketches, a flip or a zeroed range can account for fewer blocks in a row than this. */
#define NEW_BLOCKS 4
/* Zeroing leaves runs of at least this length, or a few shorter ones. */
#define LONG_RUN 64
#define SHORT_RUNS 4

/* A copy of the checksum file may have the note too, but has another inode. */
struct note {
	uint64_t digest, mtime, inode, own_inode;
};

void lt_sums_note(const char *sums_path, const struct lt_sums *sums, const char *path)
{
	struct stat file, own;
	struct note note;

	if (stat(path, &file) || stat(sums_path, &own))
		return;
	note = (struct note){ lt_sums_digest(sums), (uint64_t)lt_nanoseconds(file.st_mtim),
			      file.st_ino, own.st_ino };
	setxattr(sums_path, NOTE_NAME, &note, sizeof(note), 0);
}

enum lt_history lt_sums_history(const char *sums_path, const struct lt_sums *sums,
				const struct lt_disk *disk)
{
	struct note note;
	struct stat own;

	if (getxattr(sums_path, NOTE_NAME, &note, sizeof(note)) != sizeof(note) ||
	    note.digest != lt_sums_digest(sums))
		return LT_HISTORY_UNKNOWN;
	if (note.mtime == (uint64_t)lt_nanoseconds(disk->opened.st_mtim))
		return LT_SAME_TIME;
	if (note.inode != disk->opened.st_ino && !stat(sums_path, &own) &&
	    note.own_inode == own.st_ino)
		return LT_OTHER_INODE;
	return LT_HISTORY_UNKNOWN;
}

/* Of some blocks: those that fail, those of them that zeroing does not explain, and their bits. */
struct tally {
	uint64_t blocks, failed, changed, bits;
};

struct probe {
	struct lt_disk *disk;
	const struct lt_sums *sums;
	uint64_t blocks; /* that the file still has whole */
	char *buf;
	uint64_t last; /* the block that @of_last is about, plus one */
	struct tally of_last;
	int ret; /* the first failure, after which all blocks seem to match */
	struct lt_error *err;
};

struct zero_runs {
	size_t longest, in_long;
};

static struct zero_runs find_runs(const char *data, size_t len)
{
	struct zero_runs runs = { 0 };

	for (size_t i = 0, run = 0; i <= len; i++) {
		if (i < len && !data[i]) {
			run++;
			continue;
		}
		runs.longest = lt_max(runs.longest, run);
		runs.in_long += run >= LONG_RUN ? run : 0;
		run = 0;
	}
	return runs;
}

/* For a block that does not match. */
static struct tally compare(const struct lt_sums *sums, const char *data, size_t len,
			    uint64_t offset)
{
	struct zero_runs runs = find_runs(data, len);
	struct tally zeroed = { 1, 1, 0, 0 };
	uint64_t was, now, bits;
	int64_t gained;

	if (sums->hashes_only)
		return runs.longest >= lt_min(len, LONG_RUN) ? zeroed :
							       (struct tally){ 1, 1, 1, NEW_BITS };
	was = lt_sums_sketch(sums, offset);
	now = lt_sketch(data, len);
	gained = (int64_t)(now >> LT_SKETCH_PARITY_BITS) - (int64_t)(was >> LT_SKETCH_PARITY_BITS);
	if (gained > 1 && runs.longest >= (size_t)lt_min(gained, 4) &&
	    (size_t)gained <= runs.in_long + SHORT_RUNS * runs.longest)
		return zeroed;
	bits = (uint64_t)__builtin_popcountll((was ^ now) & LT_SKETCH_PARITY);
	bits = lt_max(bits, (uint64_t)lt_min(llabs(gained), LT_SKETCH_PARITY_BITS / 2));
	return (struct tally){ 1, 1, 1, bits };
}

static struct tally probe_block(struct probe *p, uint64_t number)
{
	uint64_t offset = number * p->sums->block;
	size_t len;

	if (p->last == number + 1)
		return p->of_last;
	p->last = number + 1;
	p->of_last = (struct tally){ .blocks = 1 };
	if (number >= p->blocks || p->ret)
		return p->of_last;
	len = lt_min(p->sums->size - offset, p->sums->block);
	p->ret = lt_source_read(&p->disk->source, p->buf, len, offset, p->err);
	if (!p->ret &&
	    lt_sums_match(p->sums, &(struct iovec){ p->buf, len }, offset, offset + len) == offset)
		p->of_last = compare(p->sums, p->buf, len, offset);
	return p->of_last;
}

/* Evenly, from the @count blocks that start with @first. */
static struct tally sample(struct probe *p, uint64_t first, uint64_t count, uint64_t most)
{
	uint64_t samples = lt_min(count, most);
	struct tally total = { 0 };

	for (uint64_t i = 0; i < samples; i++) {
		struct tally one = probe_block(p, first + (2 * i + 1) * count / samples / 2);

		total = (struct tally){ total.blocks + 1, total.failed + one.failed,
					total.changed + one.changed, total.bits + one.bits };
	}
	return total;
}

static bool is_new(const struct probe *p, struct tally t)
{
	uint64_t spans = lt_min(t.changed, lt_div_up(t.blocks * p->sums->block, SPAN_MIN));

	if (p->sums->hashes_only)
		return t.changed > 1 && 2 * t.changed >= t.blocks;
	return t.changed && 4 * t.changed >= t.blocks && t.bits >= NEW_BITS * spans;
}

static bool nearly_all_failed(struct tally t)
{
	return 8 * t.failed >= 7 * t.blocks;
}

static int by_offset(const void *left, const void *right)
{
	const struct lt_extent *a = left, *b = right;

	return (a->offset > b->offset) - (a->offset < b->offset);
}

/* Whether some stretch of new content starts with one tensor and ends with one. */
static bool has_new_tensors(struct probe *p, struct lt_extent *extents, size_t count)
{
	/* An archive has a member's CRC just outside it. */
	uint64_t block = p->sums->block, margin = lt_div_up(SPAN_MIN, block);
	bool starts = false;

	qsort(extents, count, sizeof(*extents), by_offset);
	for (const struct lt_extent *e = extents; e < extents + count && !p->ret; e++) {
		/* A block that has only a byte or two of it may well match. */
		uint64_t edge = e->length > 16 ? 4 : 0, first = (e->offset + edge) / block;
		uint64_t blocks = (e->offset + e->length - edge - 1) / block + 1 - first;
		struct tally t;

		if (!probe_block(p, first + blocks / 2).failed)
			continue;
		t = sample(p, first, blocks, TENSOR_SAMPLES);
		if (!nearly_all_failed(t) || !is_new(p, t) ||
		    (p->sums->hashes_only && t.changed < NEW_BLOCKS))
			continue;
		starts = starts || e == extents || first < margin ||
			 !probe_block(p, first - margin).failed;
		if (starts && (e + 1 == extents + count ||
			       !probe_block(p, first + blocks - 1 + margin).failed))
			return true;
	}
	return false;
}

static struct probe probe_start(struct lt_disk *disk, const struct lt_sums *sums,
				struct lt_error *err)
{
	uint64_t has = disk->source.size;
	struct probe p = {
		.disk = disk,
		.sums = sums,
		.blocks = has < sums->size ? has / sums->block : lt_div_up(sums->size, sums->block),
		.buf = malloc(sums->block),
		.err = err,
	};

	p.ret = p.buf ? 0 : lt_fail_nomem(err);
	return p;
}

static int probe_end(struct probe *p, bool verdict)
{
	free(p->buf);
	return p->ret ? p->ret : verdict;
}

/* Through a source of its own, as other threads may be doing the same. */
static bool read_extents(struct lt_extent **out, size_t *count, struct probe *p, lt_extents_fn *fn)
{
	struct lt_source *source = &p->disk->source;
	struct lt_disk *again;
	int ret;

	if (!fn || p->ret || (p->ret = lt_disk_acquire(p->disk, p->err)))
		return false;
	p->ret = lt_disk_open_fd(&again, source->ctx, p->disk->fd, source->name, p->err);
	lt_disk_release(p->disk);
	if (p->ret)
		return false;
	ret = fn(out, count, &again->source, p->err);
	lt_source_unref(&again->source);
	p->ret = lt_is_mishap(ret) ? ret : 0;
	return !ret;
}

int lt_file_looks_replaced(struct lt_disk *disk, const struct lt_sums *sums,
			   enum lt_history history, lt_extents_fn *fn, struct lt_error *err)
{
	struct probe p = probe_start(disk, sums, err);
	struct tally t = sample(&p, 0, p.blocks, FILE_SAMPLES);
	struct lt_extent *extents = NULL;
	size_t count;
	bool verdict;

	/* With no sign of a write, anything is damage that would not also have hit the header. */
	if (history == LT_SAME_TIME)
		verdict = is_new(&p, t) && nearly_all_failed(t) &&
			  read_extents(&extents, &count, &p, fn);
	else
		verdict = is_new(&p, t) || (read_extents(&extents, &count, &p, fn) &&
					    has_new_tensors(&p, extents, count));
	free(extents);
	return probe_end(&p, verdict);
}

int lt_block_looks_edited(struct lt_disk *disk, const struct lt_sums *sums, uint64_t offset,
			  struct lt_error *err)
{
	struct probe p = probe_start(disk, sums, err);

	return probe_end(&p, probe_block(&p, offset / sums->block).bits >= EDITED_BITS);
}
