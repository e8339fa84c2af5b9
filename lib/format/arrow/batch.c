// SPDX-License-Identifier: MIT
/* Finding each column's run in a record batch, and its first null. */
#include "format/arrow/arrow.h"
#include "tensor/dtype.h"

enum { BATCH_ROWS, BATCH_NODES, BATCH_BUFFERS, BATCH_COMPRESSION, BATCH_VIEW_BUFFERS };

/* A node is a length and a count of nulls, and a buffer is an offset and a length. */
#define PAIR 16
#define BITMAP_STEP 4096

/* Goes through the nodes and buffers of the columns in turn. */
struct walk {
	const struct lt_arrow_file *file;
	const struct lt_arrow_batch *batch;
	struct lt_flat_vector nodes, buffers, view_counts;
	uint64_t views, view_buffers; /* that have been passed */
	const char *node, *buffer; /* the next of each */
};

static int corrupt(const char *why, struct lt_error *err)
{
	return lt_fail(err, -EBADMSG, "corrupt: %s", why);
}

static int begin(struct walk *w, const struct lt_arrow_file *file,
		 const struct lt_arrow_batch *batch, struct lt_error *err)
{
	uint64_t buffers = file->buffers;

	*w = (struct walk){ .file = file,
			    .batch = batch,
			    .nodes = lt_flat_vector(batch->header, BATCH_NODES, PAIR),
			    .buffers = lt_flat_vector(batch->header, BATCH_BUFFERS, PAIR),
			    .view_counts = lt_flat_vector(batch->header, BATCH_VIEW_BUFFERS, 8) };
	if (lt_flat_has(batch->header, BATCH_COMPRESSION))
		return lt_fail(
			err, -ENOTSUP,
			"its buffers are compressed by %s, and so cannot be read in place; write it again with pyarrow.feather.write_feather(table, path, compression=\"uncompressed\")",
			lt_flat_number(lt_flat_table(batch->header, BATCH_COMPRESSION), 0, 1) ?
				"zstd" :
				"LZ4");
	for (uint64_t i = 0; i < w->view_counts.count; i++)
		buffers += lt_min(lt_le64(w->view_counts.data + 8 * i), UINT32_MAX);
	if (batch->header.buffer->corrupt || w->nodes.count != file->nodes ||
	    w->view_counts.count != file->views || w->buffers.count != buffers)
		return corrupt("it does not have the buffers that the schema needs", err);
	return 0;
}

static void seek(struct walk *w, const struct lt_arrow_column *c)
{
	for (; w->views < c->views; w->views++)
		w->view_buffers += lt_le64(w->view_counts.data + 8 * w->views);
	w->node = w->nodes.data + PAIR * c->nodes;
	w->buffer = w->buffers.data + PAIR * (c->buffers + w->view_buffers);
}

/* Gives the place in the file of the next buffer, which must have @count things of @bits. */
static int take_buffer(uint64_t *at, struct walk *w, uint64_t count, uint64_t bits,
		       struct lt_error *err)
{
	uint64_t offset = lt_le64(w->buffer), size = lt_le64(w->buffer + 8), needed;

	w->buffer += PAIR;
	if (!lt_within(offset, size, w->batch->body_size))
		return corrupt("a buffer lies outside the batch", err);
	if (!lt_mul_fits(&needed, count, bits) || lt_div_up(needed, 8) > size)
		return corrupt("a buffer is too short for its values", err);
	*at = w->batch->body + offset;
	return 0;
}

/* Gives the first clear bit from @first, or @end if there is none before that. */
static int find_clear_bit(uint64_t *found, struct lt_source *source, uint64_t bitmap,
			  uint64_t first, uint64_t end, struct lt_error *err)
{
	unsigned char bytes[BITMAP_STEP];

	for (*found = first; *found < end;) {
		uint64_t start = *found / 8,
			 size = lt_min(lt_div_up(end, 8) - start, sizeof(bytes));
		int ret = lt_source_read(source, bytes, size, bitmap + start, err);

		if (ret)
			return ret;
		for (; *found < lt_min(end, 8 * (start + size)); ++*found)
			if (!(bytes[*found / 8 - start] >> *found % 8 & 1))
				return 0;
	}
	return 0;
}

/* Takes the next node and its bitmap. Returns 1 with its first null in a range, 0, or an error. */
static int take_node(uint64_t *null, struct walk *w, uint64_t first, uint64_t end,
		     struct lt_error *err)
{
	uint64_t length = lt_le64(w->node), bitmap;
	bool nulls = lt_le64(w->node + 8) && !w->file->reads_nulls;
	int ret = take_buffer(&bitmap, w, nulls ? end : 0, 1, err);

	w->node += PAIR;
	if (!ret && end > length)
		ret = corrupt("it has fewer values than its rows need", err);
	if (ret || !nulls)
		return ret;
	ret = find_clear_bit(null, w->file->source, bitmap, first, end, err);
	return ret ? ret : *null < end;
}

static int read_offset(uint64_t *out, const struct walk *w, const struct lt_arrow_column *c,
		       const struct lt_arrow_run *run, uint64_t row, struct lt_error *err)
{
	char bytes[8] = { 0 };
	int ret = lt_source_read(w->file->source, bytes, c->offset_bytes,
				 run->offsets + row * c->offset_bytes, err);

	*out = lt_le64(bytes);
	return !ret && bytes[c->offset_bytes - 1] & 0x80 ? corrupt("an offset is negative", err) :
							   ret;
}

/* A slice of a longer list need not start at the first of the values, nor end at the last. */
static int take_offsets(struct lt_arrow_run *run, struct walk *w, const struct lt_arrow_column *c,
			struct lt_error *err)
{
	int ret = take_buffer(&run->offsets, w, run->rows + 1, 8 * (uint64_t)c->offset_bytes, err);
	uint64_t last;

	if (!ret)
		ret = read_offset(&run->first, w, c, run, 0, err);
	if (!ret)
		ret = read_offset(&last, w, c, run, run->rows, err);
	if (ret)
		return ret;
	run->items = last - run->first;
	return last < run->first ? corrupt("its offsets fall", err) : 0;
}

/* Returns 1 with the row that has @item, or an error. */
static int find_row(uint64_t *row, const struct walk *w, const struct lt_arrow_column *c,
		    const struct lt_arrow_run *run, uint64_t item, struct lt_error *err)
{
	*row = c->offset_bytes ? 0 : item;
	for (uint64_t start, half, count = run->rows; c->offset_bytes && (half = count / 2);
	     count -= half) {
		int ret = read_offset(&start, w, c, run, *row + half, err);

		if (ret)
			return ret;
		*row += start <= item ? half : 0;
	}
	return 1;
}

/* Returns 0, 1 with a row that has a null, or an error. */
static int take_run(struct lt_arrow_run *run, uint64_t *null_row, struct walk *w,
		    const struct lt_arrow_column *c, struct lt_error *err)
{
	uint64_t per_item = 1, end = 0, null;
	int ret = 0;

	seek(w, c);
	if (lt_le64(w->node) != run->rows)
		return corrupt("it has another number of rows than the batch", err);
	if (c->offset_bytes)
		ret = take_node(null_row, w, 0, run->rows, err);
	if (c->offset_bytes && !ret)
		ret = take_offsets(run, w, c, err);
	for (unsigned int d = 0; !ret && d <= c->rank; d++) {
		per_item *= d ? (uint64_t)c->dims[d - 1] : 1;
		if (!lt_mul_fits(&end, run->first + run->items, per_item))
			return corrupt("it has too many values", err);
		ret = take_node(&null, w, run->first * per_item, end, err);
		if (ret > 0)
			ret = find_row(null_row, w, c, run, null / lt_max(per_item, 1), err);
	}
	return ret ? ret :
		     take_buffer(&run->data, w, end,
				 c->dtype == LT_BOOL ? 1 : 8 * lt_dtype_bytes(c->dtype, 1), err);
}

static bool is_wanted(const struct lt_arrow_column *c)
{
	return !c->skipped && !c->has_null;
}

void lt_arrow_advise_batch(const struct lt_arrow_file *file, const struct lt_arrow_batch *batch)
{
	uint64_t rows = lt_min(lt_flat_number(batch->header, BATCH_ROWS, 8), INT64_MAX), at;
	struct walk w;

	if (begin(&w, file, batch, NULL))
		return;
	for (const struct lt_arrow_column *c = file->columns; c < file->columns + file->count;
	     c++) {
		if (!is_wanted(c) || !c->offset_bytes)
			continue;
		seek(&w, c);
		w.buffer += PAIR;
		if (take_buffer(&at, &w, rows + 1, 8 * (uint64_t)c->offset_bytes, NULL))
			return;
		lt_source_advise(file->source, at, c->offset_bytes);
		lt_source_advise(file->source, at + rows * c->offset_bytes, c->offset_bytes);
	}
}

static int add_run(struct walk *w, struct lt_arrow_column *c, uint64_t rows, struct lt_error *err)
{
	struct lt_arrow_run *runs = lt_grow(c->runs, w->file->batches, sizeof(*runs));
	uint64_t null_row = 0;
	int ret;

	if (!runs)
		return lt_fail_nomem(err);
	c->runs = runs;
	runs[w->file->batches] = (struct lt_arrow_run){ .rows = rows, .items = rows };
	ret = take_run(&runs[w->file->batches], &null_row, w, c, err);
	c->has_null = ret > 0;
	c->null_row = w->file->rows + null_row;
	return ret < 0 ? lt_fail_in(err, ret, "column '%s'", LT_SHOW(c->name)) : 0;
}

int lt_arrow_add_batch(struct lt_arrow_file *file, const struct lt_arrow_batch *batch,
		       struct lt_error *err)
{
	uint64_t rows = lt_flat_number(batch->header, BATCH_ROWS, 8), total;
	struct walk w;
	int ret = begin(&w, file, batch, err);

	if (ret || !rows)
		return ret;
	if (!lt_add_fits(&total, file->rows, rows))
		return corrupt("it has too many rows", err);
	for (size_t i = 0; !ret && i < file->count; i++)
		if (is_wanted(&file->columns[i]))
			ret = add_run(&w, &file->columns[i], rows, err);
	file->rows = total;
	file->batches++;
	return ret;
}
