// SPDX-License-Identifier: MIT
/* The steps that make a batch. */
#include "dataset/builder.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"
#include "dataset/parts.h"
#include "dataset/stack.h"

#define PART_ALIGN 256

static int draw(struct lt_builder *b)
{
	const struct lt_sampler *sampler = &b->config->sampler;

	lt_gather_begin(&b->gather);
	if (!b->share.stride)
		b->share = lt_sampler_share(sampler, b->at);
	b->batch = lt_sampler_draw(sampler, b->at.epoch, b->share, b->config->set->count);
	if (!b->batch)
		return lt_fail_nomem(&b->error);
	if (b->config->set->on_disk)
		lt_sampler_read_ahead(sampler, b->at.epoch, b->share, lt_readahead_samples,
				      &b->gather.readahead);
	lt_remote_read_ahead(&b->config->remote, sampler, b->at, &b->gather.readahead);
	return lt_crops_place(b);
}

static int gather_offsets(struct lt_builder *b)
{
	for_each_field(s, b) {
		struct lt_field_state *f = s->field;
		int ret;

		if (!f->firsts)
			continue;
		for (size_t k = 0; k < b->batch->size; k++) {
			uint64_t sample = (uint64_t)b->batch->indices[k];

			lt_reads_add(&b->gather.reads, &f->offsets, &f->offsets.conversion,
				     sample + lt_field_shard(f, sample), 2,
				     (char *)&s->bounds[2 * k]);
		}
		ret = lt_gather_column(&b->gather, &f->offsets, &b->error);
		if (ret)
			return ret;
	}
	return 0;
}

/* This step is run again after each round of reads, until none is left. */
static int read_cold(struct lt_builder *b)
{
	int ret;

	if (b->gather.missed_remote)
		lt_remote_read_around(&b->config->remote, &b->config->sampler, b->batch,
				      &b->gather.readahead);
	b->gather.missed_remote = false;
	ret = lt_cold_plan(&b->gather.cold, &b->error);
	if (ret > 0) {
		b->step--;
		return LT_BATCH_READING;
	}
	if (!ret)
		ret = lt_gather_check(&b->gather, &b->error);
	/* Back to the gather that came before this step. */
	if (ret > 0)
		b->step -= 2;
	return ret < 0 ? ret : 0;
}

/* The sizes that come before a row's: samples, and rows in each; or only rows, if packed. */
static int leading_shape(struct lt_builder *b, struct lt_field_scratch *s, int64_t *shape)
{
	const struct lt_field_state *f = s->field;
	uint64_t longest = 0, total = 0;

	shape[0] = (int64_t)b->batch->size;
	shape[1] = (int64_t)f->window;
	if (!f->firsts)
		return f->window ? 2 : 1;
	for (size_t k = 0; k < b->batch->size; k++) {
		int64_t *bounds = &s->bounds[2 * k];
		uint64_t sample = (uint64_t)b->batch->indices[k];
		size_t shard = lt_field_shard(f, sample);
		int ret = lt_offsets_bounds(f, shard, sample - f->firsts[shard], bounds, &b->error);

		if (ret)
			return ret;
		longest = lt_max(longest, (uint64_t)bounds[1]);
		total = lt_min(total + (uint64_t)bounds[1], INT64_MAX);
	}
	shape[!f->packed] = (int64_t)(f->packed ? total : lt_round_up(longest, f->pad_multiple));
	return f->packed ? 1 : 2;
}

static int describe(struct lt_builder *b, struct lt_field_scratch *s)
{
	const struct lt_field_state *f = s->field;
	int64_t shape[2];
	int ret, lead = leading_shape(b, s, shape);

	if (lead < 0)
		return lead;
	ret = lt_batch_describe(b->batch, s->out, f, shape, (uint32_t)lead, &b->error);
	if (ret || !f->documents.extras)
		return ret;
	return lt_extras_describe(s->out, f->documents.extras, (uint32_t)lead, &s->marks,
				  &b->error);
}

/* Adds a part to a buffer of *@size bytes, and returns its offset. */
static uint64_t add_part(uint64_t *size, uint64_t nbytes)
{
	uint64_t offset = lt_round_up(*size, PART_ALIGN);

	*size = lt_min(offset + nbytes, INT64_MAX); /* which no allocation can have */
	return offset;
}

/*
 * A field has one buffer, so that one copy takes it to a GPU: the values, any lengths and extras,
 * and if the GPU is to widen it, the stored rows and any mask. Then the copy leaves the values out.
 */
static uint64_t lay_out(struct lt_field_scratch *s)
{
	const struct lt_column *column = &s->field->values;
	uint64_t size = s->out->values->nbytes;

	if (s->out->lengths)
		s->out->lengths->offset = add_part(&size, s->out->lengths->nbytes);
	for (size_t i = 0; i < LT_EXTRAS; i++)
		if (s->out->extras[i])
			s->out->extras[i]->offset = add_part(&size, s->out->extras[i]->nbytes);
	if (!s->widened)
		return size;
	s->rows = s->out->values->nbytes / column->conversion.row_bytes;
	s->staged_at = lt_round_up(s->out->values->nbytes, PART_ALIGN);
	s->gathered_at = add_part(&size, s->rows * column->row_bytes);
	if (lt_widening_needs_mask(&s->config->widening))
		s->mask_at = add_part(&size, s->rows);
	return size;
}

static int get_buffers(struct lt_builder *b, struct lt_field_scratch *s)
{
	uint64_t size = lay_out(s);
	int ret =
		lt_buffer_pool_get(&s->out->values->storage, s->config->delivered, size, &b->error);

	if (!ret && s->out->lengths)
		s->out->lengths->storage = lt_storage_ref(s->out->values->storage);
	for (size_t i = 0; !ret && i < LT_EXTRAS; i++)
		if (s->out->extras[i])
			s->out->extras[i]->storage = lt_storage_ref(s->out->values->storage);
	if (!ret && s->config->staged)
		ret = lt_buffer_pool_get(&s->staged, s->config->staged, size - s->staged_at,
					 &b->error);
	return ret;
}

static int allocate(struct lt_builder *b)
{
	for_each_field(s, b) {
		int ret;

		s->out = &b->batch->fields[s - b->scratch];
		if (b->parts)
			ret = lt_join_describe(s, &b->parts->join, b->batch->size, &b->error);
		else
			ret = s->field->stack ? lt_stack_describe(b, s) : describe(b, s);
		if (!ret)
			ret = get_buffers(b, s);
		if (ret)
			return lt_fail_in(&b->error, ret, "field '%s'",
					  LT_SHOW(lt_cstr(s->field->name)));
	}
	return 0;
}

/* Queues a wait for the streams that last used the field's buffer, and any copy into it. */
static int queue_field(struct lt_builder *b, struct lt_field_scratch *s)
{
	const struct lt_storage *to = s->out->values->storage;
	struct lt_queue q = lt_copy_queue_stream(b->copy_queue);
	int ret = lt_storage_await(to->lender, q.gpu, q.stream, &b->error);

	if (ret || !s->staged || !s->staged->size)
		return ret;
	ret = q.gpu->ops->copy(q.gpu, q.stream, LT_COPY_TO_GPU, to->data + s->staged_at,
			       s->staged->data, s->staged->size, &b->error);
	if (ret || !s->widened)
		return ret;
	return lt_widening_queue(&s->config->widening, q, to->data, to->data + s->gathered_at,
				 to->data + s->mask_at, s->rows, &b->error);
}

static int queue_fields(struct lt_builder *b)
{
	int ret = 0;

	for_each_field(s, b)
		ret = ret ? ret : queue_field(b, s);
	if (!ret)
		ret = lt_copy_queue_mark(b->copy_queue, &b->transfer, &b->error);
	if (!ret)
		return LT_BATCH_ON_GPU;
	lt_copy_queue_drain(b->copy_queue);
	return ret;
}

static int await_pinned(struct lt_builder *b)
{
	return b->config->device.type == LT_DEVICE_PINNED ? queue_fields(b) : 0;
}

void lt_field_pad(const struct lt_field_state *f, char *to, size_t nbytes)
{
	size_t done = f->pad && nbytes ? f->pad->nbytes : 0;

	if (!done) {
		memset(to, 0, nbytes);
		return;
	}
	for (memcpy(to, f->pad->storage->data, done); done < nbytes; done *= 2)
		memcpy(to + done, to, lt_min(done, nbytes - done));
}

/* These two fill @count rows of the batch from row @at on, and return the row after them. */

static uint64_t add_padding(struct lt_field_scratch *s, uint64_t at, uint64_t count)
{
	uint64_t row_bytes = s->conversion->row_bytes;

	if (!count)
		return at;
	if (s->widened)
		memset(host_data(s, s->mask_at + at), 0, count);
	else
		lt_field_pad(s->field, host_data(s, at * row_bytes), count * row_bytes);
	if (s->field->documents.extras)
		lt_mark(&s->marks, at, LT_MARK_PADDING);
	return at + count;
}

static uint64_t add_document(struct lt_builder *b, struct lt_field_scratch *s, uint64_t at,
			     uint64_t first, uint64_t count)
{
	if (!count)
		return at;
	lt_reads_add(&b->gather.reads, &s->field->values, s->conversion, first, count,
		     host_data(s, s->gathered_at + at * s->conversion->row_bytes));
	if (lt_widening_needs_mask(&s->config->widening))
		memset(host_data(s, s->mask_at + at), 1, count);
	if (s->field->documents.extras)
		lt_mark(&s->marks, at, LT_MARK_DOCUMENT);
	return at + count;
}

static void add_ragged(struct lt_builder *b, struct lt_field_scratch *s)
{
	const struct lt_field_state *f = s->field;
	const int64_t *bounds = s->bounds;
	int64_t *lengths = (int64_t *)host_data(s, s->out->lengths->offset);
	uint64_t at = 0;

	for (size_t k = 0; k < b->batch->size; k++, bounds += 2) {
		uint64_t used = (uint64_t)bounds[1];
		uint64_t spare = f->packed ? 0 : (uint64_t)s->out->values->shape[1] - used;
		uint64_t before = f->values.flags & LT_FIELD_PAD_LEFT ? spare : 0;

		at = add_padding(s, at, before);
		at = add_document(b, s, at, (uint64_t)bounds[0], used);
		at = add_padding(s, at, spare - before);
		lengths[k] = bounds[1];
	}
}

static void add_whole(struct lt_builder *b, struct lt_field_scratch *s)
{
	const struct lt_packing *packing = &s->field->documents.packing;
	uint64_t at = 0;

	for (size_t k = 0; k < b->batch->size; k++) {
		const uint64_t *range = &packing->starts[b->batch->indices[k]];

		for (uint64_t i = range[0]; i < range[1]; i++)
			at = add_document(b, s, at, packing->pieces[i].first,
					  packing->pieces[i].rows);
		at = add_padding(s, at, (k + 1) * s->field->window - at);
	}
}

static int gather_values(struct lt_builder *b)
{
	for_each_field(s, b) {
		struct lt_field_state *f = s->field;
		char *to = host_data(s, s->gathered_at);
		int ret;

		if (f->stack)
			continue;
		s->origin = lt_windows_origin(f, b->config->sampler.order.seed, b->at.epoch);
		if (b->batch->origins)
			lt_crops_add(b, s, to);
		else if (f->firsts)
			add_ragged(b, s);
		else if (f->documents.packing.starts)
			add_whole(b, s);
		else
			lt_reads_add_each(&b->gather.reads, &f->values, s->conversion,
					  b->batch->indices, b->batch->size, s->origin, f->stride,
					  lt_max(f->window, 1), to);
		ret = lt_gather_column(&b->gather, &f->values, &b->error);
		if (ret)
			return ret;
	}
	return 0;
}

static int place_stacked(struct lt_builder *b)
{
	int ret = 0;

	for_each_field(s, b)
		ret = ret || !s->field->stack ? ret : lt_stack_place(b, s);
	return ret;
}

static int send(struct lt_builder *b)
{
	return b->config->device.type == LT_DEVICE_CUDA ? queue_fields(b) : 0;
}

static int join_parts(struct lt_builder *b)
{
	int ret = 0;

	for_each_field(s, b)
		ret = ret ? ret : lt_join_copy(s, &b->parts->join, b->batch->size, &b->error);
	return ret;
}

/* Each returns 0, a state to wait in, or an error. */
static int (*const steps[])(struct lt_builder *b) = {
	draw,		lt_stack_reads_plan, lt_stack_reads_collect,
	gather_offsets, read_cold,	     allocate,
	await_pinned,	place_stacked,	     gather_values,
	read_cold,	lt_documents_start,  lt_documents_ask,
	read_cold,	lt_documents_finish, send,
	NULL,
};
static int (*const mixture_steps[])(struct lt_builder *b) = {
	draw, lt_parts_plan, lt_parts_make, allocate, await_pinned, join_parts, send, NULL,
};
static int (*const mixed_row_steps[])(struct lt_builder *b) = {
	draw, lt_mixed_rows_draw, allocate, await_pinned, lt_mixed_rows_gather, read_cold, send,
	NULL,
};

static void finish(struct lt_builder *b)
{
	/* If a file has changed, that is the cause of whatever else went wrong. */
	lt_gather_check(&b->gather, &b->error);
	for_each_field(s, b) {
		lt_storage_unref(s->staged);
		s->staged = NULL;
	}
	if (b->parts)
		lt_parts_finish(b);
	lt_stack_reads_finish(b);
	if (!b->batch)
		return;
	b->batch->bytes_cached += b->gather.bytes - b->gather.cold.bytes;
	b->batch->bytes_cold += b->gather.cold.bytes;
}

void lt_builder_begin(struct lt_builder *b, struct lt_point at)
{
	b->at = at;
	b->share.stride = 0;
	b->step = 0;
	b->state = LT_BATCH_GATHERING;
	b->batch = NULL;
	b->error.code = 0;
}

enum lt_batch_state lt_builder_advance(struct lt_builder *b)
{
	int (*const *own_steps)(struct lt_builder * b) = b->parts ? mixture_steps :
							 b->turns ? mixed_row_steps :
								    steps;
	int ret = b->state == LT_BATCH_READING ? lt_cold_finish(&b->gather.cold, &b->error) :
						 b->error.code;

	while (!ret && own_steps[b->step])
		ret = *b->cancelled ? lt_fail(&b->error, -ECANCELED, "cancelled") :
				      own_steps[b->step++](b);
	if (ret <= 0)
		finish(b);
	return b->state = ret > 0 ? (enum lt_batch_state)ret : LT_BATCH_READY;
}

void lt_builder_suspend(struct lt_builder *b)
{
	if (lt_stack_reads_start(b))
		return;
	if (b->state == LT_BATCH_READING && b->parts)
		lt_parts_suspend(b);
	else if (b->state == LT_BATCH_READING)
		lt_cold_start(&b->gather.cold);
	else
		lt_copy_queue_watch(b->copy_queue, &b->transfer);
}

static void reads_done(struct lt_fetch *fetch)
{
	struct lt_builder *b = container_of(fetch, struct lt_builder, gather.cold.fetch);

	lt_pool_post(b->pool, &b->task, b->resume);
}

static void transfer_done(struct lt_transfer *transfer, const struct lt_error *failure)
{
	struct lt_builder *b = container_of(transfer, struct lt_builder, transfer);

	if (failure)
		b->error = *failure;
	lt_pool_post(b->pool, &b->task, b->resume);
}

int lt_builder_init(struct lt_builder *b, struct lt_error *err)
{
	const struct lt_sampler *sampler = &b->config->sampler;
	struct lt_dataset *set = b->config->set;
	struct lt_field_state *fields = set->fields;
	size_t most = sampler->tail == LT_TAIL_PAD ? sampler->batch :
						     lt_min(sampler->batch, sampler->order.samples);

	b->transfer.done = transfer_done;
	b->gather = (struct lt_gather){
		.set = set,
		.lender = b->config->lender ? b->config->lender : set,
		.flags = b->config->flags,
		.readahead = { .set = set,
			       .blocks = lt_sampler_blocks(sampler),
			       .remote_runs = b->config->remote.run,
			       .crowded = b->config->crowded },
		.reader.chunks = set->chunks,
		.cold = { &b->gather.reader,
			  .fetch = { .ctx = set->ctx, .done = reads_done, .stop = b->stop } },
	};
	b->scratch = calloc(set->count, sizeof(*b->scratch));
	if (!b->scratch || (set->mixture && !(b->turns = calloc(most, sizeof(*b->turns)))))
		return lt_fail_nomem(err);
	if (b->config->mixes_rows)
		fields = b->config->sources->set->fields; /* which say what a batch is like */
	else if (set->mixture && !(b->parts = lt_parts_new(set->mixture->count, most)))
		return lt_fail_nomem(err);
	for_each_field(s, b) {
		s->config = &b->config->fields[s - b->scratch];
		s->field = &fields[s - b->scratch];
		s->widened = s->config->widening.field;
		s->conversion =
			s->widened ? &s->config->widening.as_stored : &s->field->values.conversion;
		if ((s->field->firsts || s->field->documents.tokens) &&
		    !(s->bounds = calloc(most, 2 * sizeof(*s->bounds))))
			return lt_fail_nomem(err);
	}
	return lt_stack_reads_new(b, most, err);
}

void lt_builder_destroy(struct lt_builder *b)
{
	if (!b->scratch)
		return;
	for_each_field(s, b) {
		free(s->bounds);
		free(s->marks.words);
		lt_search_destroy(&s->search);
	}
	free(b->scratch);
	free(b->turns);
	lt_parts_free(b->parts);
	lt_stack_reads_free(b->stacked);
	lt_gather_destroy(&b->gather);
	lt_transfer_destroy(&b->transfer, b->copy_queue);
}
