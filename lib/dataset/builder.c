// SPDX-License-Identifier: MIT
/* The steps that make a batch. */
#include "dataset/builder.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"

#define PART_ALIGN 256

#define for_each_field(i, b) for (size_t i = 0; (i) < (b)->config->set->count; (i)++)

static struct lt_field_state *field(const struct lt_builder *b, size_t i)
{
	return &b->config->set->fields[i];
}

static const struct lt_widening *widening(const struct lt_builder *b, size_t i)
{
	return &b->config->fields[i].widening;
}

/* What the CPU does to a field's rows. */
static const struct lt_conversion *conversion(const struct lt_builder *b, size_t i)
{
	return widening(b, i)->field ? &widening(b, i)->as_stored : &field(b, i)->values.conversion;
}

/* Where the CPU writes what is to be at @offset in a field's buffer. */
static char *host_data(const struct lt_builder *b, size_t i, uint64_t offset)
{
	const struct lt_field_scratch *scratch = &b->scratch[i];

	return scratch->staged ? scratch->staged->data + (offset - scratch->staged_at) :
				 b->batch->fields[i].values->storage->data + offset;
}

static int draw(struct lt_builder *b)
{
	const struct lt_sampler *sampler = &b->config->sampler;
	size_t padding, size = lt_sampler_size(sampler, b->at, &padding);

	lt_gather_begin(&b->gather);
	b->batch = lt_batch_new(b->config->set->count, size);
	if (!b->batch)
		return lt_fail_nomem(&b->error);
	b->batch->padding = padding;
	lt_sampler_draw(sampler, b->at, b->batch->indices);
	if (b->config->set->on_disk)
		lt_sampler_read_ahead(sampler, b->at, lt_readahead_samples, &b->gather.readahead);
	return 0;
}

static int gather_offsets(struct lt_builder *b)
{
	for_each_field(i, b) {
		struct lt_field_state *f = field(b, i);
		int ret;

		if (!f->firsts)
			continue;
		for (size_t k = 0; k < b->batch->size; k++) {
			uint64_t sample = (uint64_t)b->batch->indices[k];

			lt_reads_add(&b->gather.reads, &f->offsets, &f->offsets.conversion,
				     sample + lt_field_shard(f, sample), 2,
				     (char *)&b->scratch[i].bounds[2 * k]);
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
	int ret = lt_cold_plan(&b->gather.cold, &b->error);

	if (ret <= 0)
		return ret ? ret : lt_gather_check(&b->gather, &b->error);
	b->step--;
	return LT_BATCH_READING;
}

/* The sizes that come before a row's: samples, and rows in each; or only rows, if packed. */
static int leading_shape(struct lt_builder *b, size_t i, int64_t *shape)
{
	const struct lt_field_state *f = field(b, i);
	uint64_t longest = 0, total = 0;

	shape[0] = (int64_t)b->batch->size;
	shape[1] = (int64_t)f->window;
	if (!f->firsts)
		return f->window ? 2 : 1;
	for (size_t k = 0; k < b->batch->size; k++) {
		int64_t *bounds = &b->scratch[i].bounds[2 * k];
		int ret = lt_field_bounds(f, (uint64_t)b->batch->indices[k], bounds, &b->error);

		if (ret)
			return ret;
		longest = lt_max(longest, (uint64_t)bounds[1]);
		total = lt_min(total + (uint64_t)bounds[1], INT64_MAX);
	}
	shape[!f->packed] = (int64_t)(f->packed ? total : lt_round_up(longest, f->pad_multiple));
	return f->packed ? 1 : 2;
}

static int describe(struct lt_builder *b, size_t i)
{
	const struct lt_field_state *f = field(b, i);
	const struct lt_tensor *like = f->values.like;
	struct lt_batch_field *out = &b->batch->fields[i];
	struct lt_layout layout = lt_tensor_layout(like);
	struct lt_naming naming = { lt_cstr(f->name), like->descr };
	int64_t shape[LT_RANK_MAX + 2];
	int ret, lead = leading_shape(b, i, shape);

	if (lead < 0)
		return lead;
	memcpy(shape + lead, like->shape + 1, (like->rank - 1) * sizeof(*shape));
	layout.dtype = f->values.conversion.to;
	layout.rank += (uint32_t)lead - 1;
	layout.shape = shape;
	layout.strides = NULL;
	ret = lt_tensor_describe(&out->values, &layout, naming, &b->error);
	if (ret || !f->firsts)
		return ret;
	shape[0] = (int64_t)b->batch->size;
	layout = (struct lt_layout){ .dtype = LT_I64, .rank = 1, .shape = shape };
	return lt_tensor_describe(&out->lengths, &layout, naming, &b->error);
}

/* Adds a part to a buffer of *@size bytes, and returns its offset. */
static uint64_t add_part(uint64_t *size, uint64_t nbytes)
{
	uint64_t offset = lt_round_up(*size, PART_ALIGN);

	*size = lt_min(offset + nbytes, INT64_MAX); /* which no allocation can have */
	return offset;
}

/*
 * A field has one buffer, so that one copy takes it to a GPU: the values, any lengths, and if the
 * GPU is to widen it, the stored rows and any mask. Then the copy leaves the values out.
 */
static uint64_t lay_out(struct lt_builder *b, size_t i)
{
	const struct lt_column *column = &field(b, i)->values;
	struct lt_batch_field *out = &b->batch->fields[i];
	struct lt_field_scratch *scratch = &b->scratch[i];
	uint64_t size = out->values->nbytes;

	if (out->lengths)
		out->lengths->offset = add_part(&size, out->lengths->nbytes);
	if (!widening(b, i)->field)
		return size;
	scratch->rows = out->values->nbytes / column->conversion.row_bytes;
	scratch->staged_at = lt_round_up(out->values->nbytes, PART_ALIGN);
	scratch->gathered_at = add_part(&size, scratch->rows * column->row_bytes);
	if (lt_widening_needs_mask(widening(b, i)))
		scratch->mask_at = add_part(&size, scratch->rows);
	return size;
}

static int get_buffers(struct lt_builder *b, size_t i)
{
	const struct lt_field_config *pools = &b->config->fields[i];
	struct lt_batch_field *out = &b->batch->fields[i];
	struct lt_field_scratch *scratch = &b->scratch[i];
	uint64_t size = lay_out(b, i);
	int ret = lt_buffer_pool_get(&out->values->storage, pools->delivered, size, &b->error);

	if (!ret && out->lengths)
		out->lengths->storage = lt_storage_ref(out->values->storage);
	if (!ret && pools->staged)
		ret = lt_buffer_pool_get(&scratch->staged, pools->staged, size - scratch->staged_at,
					 &b->error);
	return ret;
}

static int allocate(struct lt_builder *b)
{
	for_each_field(i, b) {
		int ret = describe(b, i);

		if (!ret)
			ret = get_buffers(b, i);
		if (ret)
			return lt_fail_in(&b->error, ret, "field '%s'",
					  LT_SHOW(lt_cstr(field(b, i)->name)));
	}
	return 0;
}

/* Queues a wait for the streams that last used the field's buffer, and any copy into it. */
static int queue_field(struct lt_builder *b, size_t i)
{
	const struct lt_storage *to = b->batch->fields[i].values->storage;
	const struct lt_field_scratch *scratch = &b->scratch[i];
	struct lt_queue q = lt_copy_queue_stream(b->copy_queue);
	int ret = lt_storage_await(to->lender, q.gpu, q.stream, &b->error);

	if (ret || !scratch->staged || !scratch->staged->size)
		return ret;
	ret = q.gpu->ops->copy(q.gpu, q.stream, LT_COPY_TO_GPU, to->data + scratch->staged_at,
			       scratch->staged->data, scratch->staged->size, &b->error);
	if (ret || !widening(b, i)->field)
		return ret;
	return lt_widening_queue(widening(b, i), q, to->data, to->data + scratch->gathered_at,
				 to->data + scratch->mask_at, scratch->rows, &b->error);
}

static int queue_fields(struct lt_builder *b)
{
	int ret = 0;

	for_each_field(i, b)
		ret = ret ? ret : queue_field(b, i);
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

static void pad(const struct lt_field_state *f, char *to, size_t nbytes)
{
	size_t done = f->pad && nbytes ? f->pad->nbytes : 0;

	if (!done) {
		memset(to, 0, nbytes);
		return;
	}
	for (memcpy(to, f->pad->storage->data, done); done < nbytes; done *= 2)
		memcpy(to + done, to, lt_min(done, nbytes - done));
}

/* Sample @k has @used of its @room rows, and starts at @to. */
static void pad_sample(struct lt_builder *b, size_t i, size_t k, char *to, uint64_t used,
		       uint64_t room)
{
	uint64_t row_bytes = conversion(b, i)->row_bytes;
	char *mask;

	if (!widening(b, i)->field) {
		pad(field(b, i), to + used * row_bytes, (room - used) * row_bytes);
		return;
	}
	mask = host_data(b, i, b->scratch[i].mask_at + k * room);
	memset(mask, 1, used);
	memset(mask + used, 0, room - used);
}

static void add_ragged(struct lt_builder *b, size_t i, char *to)
{
	const struct lt_field_state *f = field(b, i);
	const struct lt_batch_field *out = &b->batch->fields[i];
	const int64_t *bounds = b->scratch[i].bounds;
	int64_t *lengths = (int64_t *)host_data(b, i, out->lengths->offset);

	for (size_t k = 0; k < b->batch->size; k++, bounds += 2) {
		uint64_t used = (uint64_t)bounds[1];
		uint64_t room = f->packed ? used : (uint64_t)out->values->shape[1];

		lt_reads_add(&b->gather.reads, &f->values, conversion(b, i), (uint64_t)bounds[0],
			     used, to);
		if (!f->packed)
			pad_sample(b, i, k, to, used, room);
		lengths[k] = bounds[1];
		to += room * conversion(b, i)->row_bytes;
	}
}

static int gather_values(struct lt_builder *b)
{
	for_each_field(i, b) {
		struct lt_field_state *f = field(b, i);
		char *to = host_data(b, i, b->scratch[i].gathered_at);
		int ret;

		if (f->firsts)
			add_ragged(b, i, to);
		else
			lt_reads_add_each(&b->gather.reads, &f->values, conversion(b, i),
					  b->batch->indices, b->batch->size, f->stride,
					  lt_max(f->window, 1), to);
		ret = lt_gather_column(&b->gather, &f->values, &b->error);
		if (ret)
			return ret;
	}
	return 0;
}

static int send(struct lt_builder *b)
{
	return b->config->device.type == LT_DEVICE_CUDA ? queue_fields(b) : 0;
}

/* Each returns 0, a state to wait in, or an error. */
static int (*const steps[])(struct lt_builder *b) = {
	draw, gather_offsets, read_cold, allocate, await_pinned, gather_values, read_cold, send,
};

static void finish(struct lt_builder *b)
{
	/* If a file has changed, that is the cause of whatever else went wrong. */
	lt_gather_check(&b->gather, &b->error);
	for_each_field(i, b) {
		lt_storage_unref(b->scratch[i].staged);
		b->scratch[i].staged = NULL;
	}
	if (!b->batch)
		return;
	b->batch->bytes_cached = b->gather.bytes - b->gather.cold.bytes;
	b->batch->bytes_cold = b->gather.cold.bytes;
}

void lt_builder_begin(struct lt_builder *b, struct lt_point at)
{
	b->at = at;
	b->step = 0;
	b->state = LT_BATCH_GATHERING;
	b->batch = NULL;
	b->error.code = 0;
}

enum lt_batch_state lt_builder_advance(struct lt_builder *b)
{
	int ret = b->state == LT_BATCH_READING ? lt_cold_finish(&b->gather.cold, &b->error) :
						 b->error.code;

	while (!ret && b->step < ARRAY_SIZE(steps))
		ret = *b->cancelled ? lt_fail(&b->error, -ECANCELED, "cancelled") :
				      steps[b->step++](b);
	if (ret <= 0)
		finish(b);
	return b->state = ret > 0 ? (enum lt_batch_state)ret : LT_BATCH_READY;
}

void lt_builder_suspend(struct lt_builder *b)
{
	if (b->state == LT_BATCH_READING)
		lt_cold_start(&b->gather.cold);
	else
		lt_copy_queue_watch(b->copy_queue, &b->transfer);
}

static void reads_done(struct lt_fetch *fetch)
{
	struct lt_builder *b = container_of(fetch, struct lt_builder, gather.cold.fetch);

	b->resume(b);
}

static void transfer_done(struct lt_transfer *transfer, const struct lt_error *failure)
{
	struct lt_builder *b = container_of(transfer, struct lt_builder, transfer);

	if (failure)
		b->error = *failure;
	b->resume(b);
}

int lt_builder_init(struct lt_builder *b, struct lt_error *err)
{
	const struct lt_sampler *s = &b->config->sampler;
	size_t most = s->tail == LT_TAIL_PAD ? s->batch : lt_min(s->batch, s->order.samples);

	b->transfer.done = transfer_done;
	b->gather = (struct lt_gather){
		.set = b->config->set,
		.no_map = b->config->flags & LT_LOADER_NO_MAP,
		.unguarded = b->config->flags & LT_LOADER_UNGUARDED,
		.readahead.set = b->config->set,
		.readahead.blocks = lt_sampler_blocks(s),
		.unchecked = b->config->flags & LT_LOADER_IMMUTABLE,
		.reader.chunks = b->config->set->chunks,
		.cold = { b->config->set->ctx, &b->gather.reader, .fetch.done = reads_done },
	};
	b->scratch = calloc(b->config->set->count, sizeof(*b->scratch));
	if (!b->scratch)
		return lt_fail_nomem(err);
	for_each_field(i, b)
		if (field(b, i)->firsts &&
		    !(b->scratch[i].bounds = calloc(most, 2 * sizeof(int64_t))))
			return lt_fail_nomem(err);
	return 0;
}

void lt_builder_destroy(struct lt_builder *b)
{
	if (!b->scratch)
		return;
	for_each_field(i, b)
		free(b->scratch[i].bounds);
	free(b->scratch);
	lt_gather_destroy(&b->gather);
	lt_transfer_destroy(&b->transfer, b->copy_queue);
}
