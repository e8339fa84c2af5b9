// SPDX-License-Identifier: MIT
/*
 * Telling new content from damage. Whatever could be either counts as damage.
 *
 * Each kind of evidence works up to some density of flipped bits. A block's parity shows that it
 * has only a few flips, but some dozens scramble it as thoroughly as new values do. Beyond that,
 * new content has to show something that flips would not have left: floats that are all of an
 * ordinary size, or a count of zero bytes that has moved further than flips can move it.
 */
#include "io/sums/replaced.h"

#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "io/sums/sketch.h"

#define FILE_SAMPLES 64
#define TENSOR_SAMPLES 16
/* New content changes about half of a sketch's parity. Fewer bits than this are flips. */
#define NEW_BITS 13
#define EDITED_BITS 4
/* Scattered damage is assumed to hit at most one byte in this many. More would break the header. */
#define DAMAGE_SPACING 16
/* Without sketches, flips can account for fewer failing blocks in a row than this. */
#define NEW_BLOCKS 8
/* A tensor's neighbours are looked at from this far, as an archive has a CRC just outside it. */
#define MARGIN 256
/* Zeroing leaves runs of at least this length, or a few shorter ones. */
#define LONG_RUN 64
#define SHORT_RUNS 4

/* What some blocks show. Bytes, bits and floats are counted in the changed blocks only. */
struct tally {
	uint64_t blocks;
	uint64_t failed; /* blocks that do not match their hash */
	uint64_t changed; /* those of them that zeroing does not explain */
	uint64_t bytes;
	uint64_t bits; /* a lower bound on how many differ */
	uint64_t beyond_flips; /* blocks that differ in a way that scattered flips do not explain */
	uint64_t ordinary_bytes; /* of floats that one flip could make unusually large or small */
	uint64_t unusual; /* floats that are so */
};

struct probe {
	struct lt_source *file;
	const struct lt_sums *sums;
	uint64_t blocks; /* that the file still has whole */
	struct lt_extent *extents; /* sorted by offset */
	size_t extent_count;
	char *buf;
	uint64_t last; /* the block that @of_last is about, plus one */
	struct tally of_last;
	bool corrupt_values; /* some changed block has a float that no computation gives */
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

/* Whether @count is over three standard deviations above a Poisson distribution's @mean. */
static bool exceeds(double count, double mean)
{
	return count > mean && (count - mean) * (count - mean) > 9 * mean;
}

/* For a block that had @zeros zero bytes, has @gained more, and differs in at least @bits. */
static bool is_beyond_flips(const char *data, size_t len, double zeros, double gained, double bits)
{
	double size = (double)len, near_zero = 0;

	/* A byte with one bit set is zeroed by one flip in 8, and any byte by one value in 256. */
	for (size_t i = 0; i < len; i++)
		near_zero += data[i] && !(data[i] & (data[i] - 1));
	near_zero = fmax(near_zero / 8, size / 256);

	if (bits > size / DAMAGE_SPACING)
		return true;
	/* Where many bytes are zero, so many flips would have hit some of them. */
	if (gained >= 0 && bits * (zeros - 2 * near_zero) >= 5 * size)
		return true;
	return exceeds(gained, near_zero / DAMAGE_SPACING) ||
	       exceeds(-gained, zeros / DAMAGE_SPACING);
}

/* Fills in @t for a block that does not match. */
static void compare(struct tally *t, const struct lt_sums *sums, const char *data, size_t len,
		    uint64_t offset)
{
	struct zero_runs runs = find_runs(data, len);
	uint64_t was, now, zeros;
	int64_t gained;

	t->failed = 1;
	if (sums->hashes_only) {
		t->changed = runs.longest < lt_min(len, LONG_RUN);
		return;
	}
	was = lt_sums_sketch(sums, offset);
	now = lt_sketch(data, len);
	zeros = was >> LT_SKETCH_PARITY_BITS;
	gained = (int64_t)(now >> LT_SKETCH_PARITY_BITS) - (int64_t)zeros;
	if (gained > 1 && runs.longest >= (size_t)lt_min(gained, 4) &&
	    (size_t)gained <= runs.in_long + SHORT_RUNS * runs.longest) {
		/* New values with runs of zeros gain a few in some blocks, as no flips would. */
		t->beyond_flips = zeros > len / 8 && 4 * (uint64_t)gained < len - zeros;
		return;
	}
	t->changed = 1;
	t->bits = (uint64_t)__builtin_popcountll((was ^ now) & LT_SKETCH_PARITY);
	t->bits = lt_max(t->bits, (uint64_t)lt_min(llabs(gained), LT_SKETCH_PARITY_BITS / 2));
	t->beyond_flips =
		is_beyond_flips(data, len, (double)zeros, (double)gained, (double)t->bits);
}

/*
 * Looks at the floats of @e that end within the block in p->buf. The top two bits of an exponent
 * differ in any value from 2^-63 to 2^65 (for F32 and BF16), and a flip of either makes them equal.
 * F16 has so little range that small values are ordinary, and large ones are merely unusual.
 */
static void check_floats(struct tally *t, struct probe *p, const struct lt_extent *e,
			 uint64_t offset, uint64_t end)
{
	bool narrow = e->dtype == LT_F16;
	uint64_t size = e->dtype == LT_F64 ? 8 : e->dtype == LT_F32 ? 4 : 2;
	uint64_t at = e->offset + lt_round_up(lt_max(offset, e->offset) - e->offset, size);

	if (e->swapped || (size == 2 && !narrow && e->dtype != LT_BF16))
		return;
	for (at += size; at <= lt_min(end, e->offset + e->length); at += size) {
		uint16_t top = lt_le16(p->buf + (at - 2 - offset));
		unsigned int exponent = top >> 8 & 0x7f;

		if (exponent >= 0x60 || (!narrow && exponent && exponent < 0x20))
			t->unusual++;
		else if (!narrow || exponent >= 0x20)
			t->ordinary_bytes += size;
		/* Masks, infinities and NaNs have 0x7f, but so has erased flash memory. */
		if (top == 0xffff || (!narrow && exponent >= 0x60 && exponent < 0x7f))
			p->corrupt_values = true;
	}
}

static void check_values(struct tally *t, struct probe *p, uint64_t offset, uint64_t end)
{
	size_t first = 0;

	/* Finds the last tensor that starts no later than the block. */
	for (size_t count = p->extent_count; count > 1; count -= count / 2)
		if (p->extents[first + count / 2].offset <= offset)
			first += count / 2;
	for (size_t i = first; i < p->extent_count && p->extents[i].offset < end; i++)
		check_floats(t, p, &p->extents[i], offset, end);
}

static struct tally probe_block(struct probe *p, uint64_t number)
{
	uint64_t offset = number * p->sums->block, end;
	struct tally *t = &p->of_last;
	size_t len;

	if (p->last == number + 1)
		return *t;
	p->last = number + 1;
	*t = (struct tally){ .blocks = 1 };
	if (number >= p->blocks || p->ret)
		return *t;
	len = lt_min(p->sums->size - offset, p->sums->block);
	end = offset + len;
	p->ret = lt_source_read(p->file, p->buf, len, offset, p->err);
	if (!p->ret && lt_sums_match(p->sums, &(struct iovec){ p->buf, len }, offset, end) < end)
		compare(t, p->sums, p->buf, len, offset);
	if (t->changed) {
		t->bytes = len;
		check_values(t, p, offset, end);
	}
	return *t;
}

static void advise_block(struct probe *p, uint64_t number)
{
	uint64_t offset = number * p->sums->block;

	if (offset < p->file->size)
		lt_source_advise(p->file, offset, lt_min(p->sums->block, p->file->size - offset));
}

/* Evenly, from the @count blocks that start with @first. Their reads overlap. */
static struct tally sample(struct probe *p, uint64_t first, uint64_t count, uint64_t most)
{
	struct tally total = { .blocks = lt_min(count, most) };
	uint64_t numbers[FILE_SAMPLES];

	for (uint64_t i = 0; i < total.blocks; i++) {
		numbers[i] = first + (2 * i + 1) * count / total.blocks / 2;
		advise_block(p, numbers[i]);
	}
	for (uint64_t i = 0; i < total.blocks; i++) {
		struct tally one = probe_block(p, numbers[i]);

		total.failed += one.failed;
		total.changed += one.changed;
		total.bytes += one.bytes;
		total.bits += one.bits;
		total.beyond_flips += one.beyond_flips;
		total.ordinary_bytes += one.ordinary_bytes;
		total.unusual += one.unusual;
	}
	return total;
}

/* Whether all blocks after the header fail. A small file's header has blocks of its own. */
static bool all_data_failed(struct probe *p)
{
	uint64_t first = p->extent_count ? p->extents->offset / p->sums->block : 0;
	struct tally t;

	/* One stray write could hit every block of a file that has only a few. */
	if (first + NEW_BLOCKS > p->blocks)
		first = 0;
	t = sample(p, first, p->blocks - first, FILE_SAMPLES);
	return t.failed == t.blocks;
}

static bool is_new(struct probe *p, struct tally t, bool whole_file)
{
	bool ordinary = !t.unusual && 2 * t.ordinary_bytes >= t.bytes;

	/* Garbage would hardly cover all of a file but its header, so that file is new. */
	if (!t.changed || (p->corrupt_values && !(whole_file && all_data_failed(p))))
		return false;
	/* Flips that miss no block are enough to hit an exponent. */
	if (p->sums->hashes_only)
		return ordinary && t.failed == t.blocks && 2 * t.changed >= t.blocks &&
		       t.changed >= NEW_BLOCKS;
	/* Small blocks have fewer bits to show each, but together they must show over a few. */
	if (4 * t.changed < t.blocks || t.bits < NEW_BITS ||
	    t.bits < lt_min(NEW_BITS * t.changed, t.bytes / 2))
		return false;
	return ordinary || t.beyond_flips > t.changed / 8;
}

static bool nearly_all_failed(struct tally t)
{
	return 8 * t.failed >= 7 * t.blocks;
}

/* For the blocks from @first up to @end, which hold whole tensors and have sound neighbours. */
static bool is_new_stretch(struct probe *p, uint64_t first, uint64_t end)
{
	struct tally t = sample(p, first, end - first, FILE_SAMPLES);

	if (!nearly_all_failed(t) || !is_new(p, t, false))
		return false;
	if (!p->sums->hashes_only || t.blocks >= FILE_SAMPLES / 2)
		return true;
	/* Scattered flips make short runs of failing blocks by chance, but not just one. */
	return !sample(p, 0, first, TENSOR_SAMPLES).failed &&
	       !sample(p, end, p->blocks - end, TENSOR_SAMPLES).failed;
}

static uint64_t middle_of(const struct lt_extent *e)
{
	return e->offset + e->length / 2;
}

/* Whether some stretch of new content starts with one tensor and ends with one. */
static bool has_new_tensors(struct probe *p)
{
	uint64_t block = p->sums->block, margin = lt_div_up(MARGIN, block), start = UINT64_MAX;
	size_t advised = 0;

	for (size_t i = 0; i < p->extent_count && !p->ret && !p->corrupt_values; i++) {
		const struct lt_extent *e = &p->extents[i];
		/* A block that has only a byte or two of it may well match. */
		uint64_t edge = e->length > 16 ? 4 : 0, first = (e->offset + edge) / block;
		uint64_t end = (e->offset + e->length - edge - 1) / block + 1;

		for (; advised < lt_min(i + FILE_SAMPLES, p->extent_count); advised++)
			advise_block(p, middle_of(&p->extents[advised]) / block);
		if (!probe_block(p, middle_of(e) / block).failed ||
		    !nearly_all_failed(sample(p, first, end - first, TENSOR_SAMPLES)))
			continue;
		if ((start == UINT64_MAX || first >= start + margin) &&
		    (!i || first < margin || !probe_block(p, first - margin).failed))
			start = first;
		if (start < end &&
		    (i + 1 == p->extent_count || !probe_block(p, end - 1 + margin).failed) &&
		    is_new_stretch(p, start, end))
			return true;
	}
	return false;
}

/* The file's bytes with nothing below them, so that parsing them changes no state of the file. */
struct alias {
	struct lt_source source;
	struct lt_source *file;
};

static int alias_readv(struct lt_source *source, struct iovec *iov, int count, uint64_t offset,
		       struct lt_error *err)
{
	struct lt_source *file = container_of(source, struct alias, source)->file;

	return file->ops->readv(file, iov, count, offset, err);
}

/* Whether the header is sound. Other threads may be parsing it too. */
static bool read_extents(struct probe *p, lt_extents_fn *fn)
{
	static const struct lt_source_ops ops = { .readv = alias_readv };
	struct alias *alias = calloc(1, sizeof(*alias));
	struct lt_source *file = p->file;
	int ret;

	if (!alias ||
	    lt_source_init(&alias->source, &ops, file->ctx, file->name, file->size, NULL)) {
		free(alias);
		p->ret = lt_fail_nomem(p->err);
		return false;
	}
	alias->file = file;
	ret = fn(&p->extents, &p->extent_count, &alias->source, p->err);
	lt_source_unref(&alias->source);
	if (lt_is_transient(ret))
		p->ret = ret;
	return !ret;
}

static struct probe probe_start(struct lt_source *file, const struct lt_sums *sums,
				struct lt_error *err)
{
	uint64_t has = file->size;
	struct probe p = {
		.file = file,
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
	free(p->extents);
	free(p->buf);
	return p->ret ? p->ret : verdict;
}

int lt_file_looks_replaced(struct lt_source *file, const struct lt_sums *sums,
			   enum lt_history history, lt_extents_fn *fn, struct lt_error *err)
{
	struct probe p = probe_start(file, sums, err);
	bool possible = true;

	/* With no sign of a write, anything is damage that would not also have hit the header. */
	if (history == LT_SAME_TIME)
		possible = fn && nearly_all_failed(sample(&p, 0, p.blocks, FILE_SAMPLES));
	if (!possible || p.ret || (fn && !read_extents(&p, fn)))
		return probe_end(&p, false);
	p.last = 0;
	return probe_end(&p, is_new(&p, sample(&p, 0, p.blocks, FILE_SAMPLES), true) ||
				     (history != LT_SAME_TIME && has_new_tensors(&p)));
}

int lt_block_looks_edited(struct lt_source *file, const struct lt_sums *sums, uint64_t offset,
			  struct lt_error *err)
{
	struct probe p = probe_start(file, sums, err);
	struct tally rest;

	if (probe_block(&p, offset / sums->block).bits < EDITED_BITS)
		return probe_end(&p, false);
	/* Scattered flips that put so many into one block leave few of the others whole. */
	rest = sample(&p, 0, p.blocks, FILE_SAMPLES);
	return probe_end(&p, rest.failed <= lt_div_up(rest.blocks, 16) &&
				     rest.bits >= EDITED_BITS * rest.failed);
}
