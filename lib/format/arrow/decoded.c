// SPDX-License-Identifier: MIT
/*
 * The two things that Arrow does not store as a tensor has them: offsets, which start again in each
 * record batch, and bools, which are bits. Their sources have blocks, so that the batch loader
 * keeps what it has decoded, and does not make a system call for each sample.
 */
#include "format/arrow/arrow.h"
#include "io/derived.h"

#define BLOCK_BYTES 4096

/* The elements that one record batch gives. */
struct part {
	uint64_t start; /* among all the elements */
	uint64_t stored; /* where the first is: in bytes, or for a bool, its buffer */
	uint64_t first, items; /* as in a run; for bools, @first is in bits */
	uint64_t base; /* what the offset @first becomes */
};

struct decoded {
	struct lt_source source;
	unsigned int width; /* of a stored offset; 0 for bools */
	uint64_t unit; /* the size of an element */
	size_t count;
	struct part
		parts[]; /* and one more, for its start. For offsets, the first is only @base. */
};

static const struct part *find_part(const struct decoded *d, uint64_t element)
{
	const struct part *found = d->parts;

	for (size_t half, count = d->count; (half = count / 2); count -= half)
		found += found[half].start <= element ? half : 0;
	return found;
}

static size_t decoded_needs(struct lt_source *source, uint64_t offset, uint64_t *length,
			    struct lt_range ranges[LT_NEEDS_MAX])
{
	const struct decoded *d = container_of(source, struct decoded, source);
	const struct part *p = find_part(d, offset / d->unit);
	uint64_t index = offset / d->unit - p->start, count, bit = p->first + index;

	*length =
		lt_min(lt_min(*length, 16 * (uint64_t)BLOCK_BYTES), p[1].start * d->unit - offset);
	count = lt_div_up(offset + *length, d->unit) - offset / d->unit;
	if (d->width)
		*ranges = (struct lt_range){ source->parent, p->stored + index * d->width,
					     count * d->width };
	else
		*ranges = (struct lt_range){ source->parent, p->stored + bit / 8,
					     lt_div_up(bit + count, 8) - bit / 8 };
	return !d->width || p != d->parts;
}

static int make_offsets(struct lt_source *source, char *out, uint64_t offset, uint64_t length,
			const char *const *in, struct lt_error *err)
{
	const struct decoded *d = container_of(source, struct decoded, source);
	const struct part *p = find_part(d, offset / 8);
	const char *stored = p == d->parts ? NULL : *in;

	for (uint64_t i = 0, step; length; i++, out += step, offset += step, length -= step) {
		uint64_t value = !stored       ? p->first :
				 d->width == 4 ? lt_le32(stored + 4 * i) :
						 lt_le64(stored + 8 * i);

		if (value - p->first > p->items)
			return lt_fail(err, -EBADMSG,
				       "corrupt offsets: row %" PRIu64
				       " ends outside its record batch",
				       offset / 8 - 1);
		value += p->base - p->first;
		step = lt_min(8 - offset % 8, length);
		if (step == 8)
			memcpy(out, &value, 8);
		else
			memcpy(out, (char *)&value + offset % 8, step);
	}
	return 0;
}

static int make_bools(struct lt_source *source, char *out, uint64_t offset, uint64_t length,
		      const char *const *in, struct lt_error *err)
{
	const struct part *p = find_part(container_of(source, struct decoded, source), offset);
	const unsigned char *bits = (const unsigned char *)*in;
	uint64_t bit = (p->first + offset - p->start) % 8;

	for (uint64_t i = 0; i < length; i++, bit++)
		out[i] = (char)(bits[bit / 8] >> bit % 8 & 1);
	return 0;
}

static struct lt_block decoded_block(struct lt_source *source, uint64_t offset)
{
	uint64_t start = lt_round_down(offset, BLOCK_BYTES);

	return (struct lt_block){ start / BLOCK_BYTES, start,
				  lt_min(source->size - start, BLOCK_BYTES) };
}

#define DECODED_OPS                                                                       \
	{                                                                                 \
		.readv = lt_derived_readv, .needs = decoded_needs, .block = decoded_block \
	}

static struct decoded *decoded_new(const struct lt_arrow_file *file)
{
	return calloc(1, sizeof(struct decoded) + (file->batches + 2) * sizeof(struct part));
}

/* Adds a part of @elements. Its buffer lies in the file, but many can share one. */
static bool add_part(struct decoded *d, struct part part, uint64_t elements)
{
	part.start = d->parts[d->count].start;
	d->parts[d->count++] = part;
	return lt_add_fits(&d->parts[d->count].start, part.start, elements) &&
	       d->parts[d->count].start <= INT64_MAX / d->unit;
}

static int finish(struct lt_source **out, struct decoded *d, const struct lt_derived_ops *kind,
		  struct lt_source *file, bool fits, struct lt_error *err)
{
	int ret = fits ? lt_source_stack(&d->source, &kind->ops, file,
					 d->parts[d->count].start * d->unit, err) :
			 lt_fail(err, -EBADMSG, "corrupt: a column has too many values");

	if (ret) {
		free(d);
		return ret;
	}
	d->source.max_block = BLOCK_BYTES;
	*out = &d->source;
	return 0;
}

int lt_arrow_offsets(struct lt_source **out, const struct lt_arrow_file *file, size_t column,
		     uint64_t base, struct lt_error *err)
{
	static const struct lt_derived_ops kind = { DECODED_OPS, make_offsets };
	const struct lt_arrow_column *c = &file->columns[column];
	struct decoded *d = decoded_new(file);
	bool fits;

	if (!d)
		return lt_fail_nomem(err);
	d->width = c->offset_bytes;
	d->unit = sizeof(int64_t);
	fits = add_part(d, (struct part){ .base = base }, 1);
	for (size_t i = 0; fits && i < file->batches; base += c->runs[i++].items)
		fits = add_part(d,
				(struct part){ .stored = c->runs[i].offsets + d->width,
					       .first = c->runs[i].first,
					       .items = c->runs[i].items,
					       .base = base },
				c->runs[i].rows);
	return finish(out, d, &kind, file->source, fits, err);
}

int lt_arrow_bools(struct lt_source **out, const struct lt_arrow_file *file, size_t column,
		   struct lt_error *err)
{
	static const struct lt_derived_ops kind = { DECODED_OPS, make_bools };
	const struct lt_arrow_column *c = &file->columns[column];
	struct decoded *d = decoded_new(file);
	bool fits = true;

	if (!d)
		return lt_fail_nomem(err);
	d->unit = 1;
	for (size_t i = 0; fits && i < file->batches; i++)
		fits = add_part(d,
				(struct part){ .stored = c->runs[i].data,
					       .first = c->runs[i].first * c->item_elements },
				c->runs[i].items * c->item_elements);
	return finish(out, d, &kind, file->source, fits, err);
}
