// SPDX-License-Identifier: MIT
/* Reading any bytes of a joined source, for all that do not move its parts themselves. */
#include "base/error.h"
#include "compute/box.h"
#include "compute/joined/joined.h"

#define ITEM_MAX 16

struct reading {
	char *out;
	char *scratch; /* comes on first use */
};

static int gather(struct reading *r, struct lt_reader *reader, const struct lt_tensor *source,
		  const struct lt_tensor *dest, struct lt_error *err)
{
	struct lt_cpu cpu = { .kernels = lt_kernels_of(reader->source->ctx) };
	struct lt_box_source from = { reader, source->offset, source, .cpu = &cpu };
	struct lt_iter box;
	int ret = lt_box_init(&box, source, dest, source->dtype, err);

	if (ret)
		return ret;
	if (!r->scratch && !(r->scratch = malloc(LT_BOX_SCRATCH)))
		return lt_fail_nomem(err);
	from.scratch = r->scratch;
	box.operands[0].data = r->out + dest->offset;
	return lt_box_gather(&box, &from, err);
}

static int copy(struct reading *r, const struct lt_tensor *source, const struct lt_tensor *dest,
		struct lt_error *err)
{
	struct lt_reader reader = { .source = source->storage->source };
	int ret, changed;

	if (source->contiguous && dest->contiguous && !source->quirks)
		ret = lt_reader_read(&reader, r->out + dest->offset, source->nbytes, source->offset,
				     err);
	else
		ret = gather(r, &reader, source, dest, err);
	/* The part's file need not be among the inputs, which the caller checks. */
	changed = lt_source_check(reader.source, err);
	lt_reader_close(&reader);
	ret = changed ? changed : ret;
	return ret ? lt_fail_in(err, ret, "%s", reader.source->name) : 0;
}

static int read_overlap(void *reading, const struct lt_overlap *o, struct lt_error *err)
{
	struct lt_tensor *source = NULL, *dest = NULL;
	int ret = lt_overlap_source(&source, o, err);

	if (!ret)
		ret = lt_overlap_dest(&dest, o, source->dtype, err);
	if (!ret)
		ret = copy(reading, source, dest, err);
	lt_tensor_unref(source);
	lt_tensor_unref(dest);
	return ret;
}

/* An element that the range has only some bytes of is read by itself. */
static int read_range(struct reading *r, const struct lt_joined *j, char *out, uint64_t offset,
		      uint64_t length, struct lt_error *err)
{
	uint64_t size = j->whole->itemsize;
	char element[ITEM_MAX];
	int ret = 0;

	for (uint64_t step; !ret && length; out += step, offset += step, length -= step) {
		bool cut = offset % size || length < size;

		step = cut ? lt_min(length, size - offset % size) : lt_round_down(length, size);
		r->out = cut ? element : out;
		ret = lt_joined_visit_bytes(j, offset, step, read_overlap, r, err);
		if (!ret && cut)
			memcpy(out, element + offset % size, step);
	}
	r->out = NULL;
	return ret;
}

int lt_joined_readv(struct lt_source *source, struct iovec *iov, int count, uint64_t offset,
		    struct lt_error *err)
{
	struct reading r = { 0 };
	int ret = 0;

	for (; !ret && count--; offset += iov++->iov_len)
		ret = read_range(&r, lt_source_joined(source), iov->iov_base, offset, iov->iov_len,
				 err);
	free(r.scratch);
	return ret;
}

/* What cannot be opened is left for the read to report. */
static int advise_overlap(void *cold, const struct lt_overlap *o, struct lt_error *err)
{
	struct lt_tensor *source;
	struct lt_iter box;
	int ret = lt_overlap_source(&source, o, err);

	if (ret)
		return ret;
	if (!lt_box_init(&box, source, NULL, source->dtype, err))
		*(bool *)cold |= lt_box_advise(&box, source->storage->source, source->offset);
	lt_tensor_unref(source);
	return 0;
}

bool lt_joined_advise(struct lt_source *source, uint64_t offset, uint64_t length)
{
	bool cold = false;

	lt_joined_visit_bytes(lt_source_joined(source), offset, length, advise_overlap, &cold,
			      NULL);
	return cold;
}
