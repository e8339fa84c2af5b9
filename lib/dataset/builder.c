// SPDX-License-Identifier: MIT
/* The steps that make a batch. */
#include "dataset/builder.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"

#define PART_ALIGN 256

#define for_each_field(i, m) for (size_t i = 0; (i) < (m)->recipe->set->count; (i)++)

static struct lt_feature *feature(const struct lt_maker *m, size_t i)
{
	return &m->recipe->set->features[i];
}

static const struct lt_widening *widening(const struct lt_maker *m, size_t i)
{
	return &m->recipe->widenings[i];
}

/* What the CPU does to a field's rows. */
static const struct lt_conversion *conversion(const struct lt_maker *m, size_t i)
{
	return widening(m, i)->feature ? &widening(m, i)->as_stored :
					 &feature(m, i)->values.conversion;
}

/* Where the CPU writes what is to be at @offset in a field's buffer. */
static char *host_data(const struct lt_maker *m, size_t i, uint64_t offset)
{
	const struct lt_draft *draft = &m->drafts[i];

	return draft->staged ? draft->staged->data + (offset - draft->staged_at) :
			       m->batch->fields[i].values->storage->data + offset;
}

static int draw(struct lt_maker *m)
{
	const struct lt_sampler *sampler = &m->recipe->sampler;
	size_t padding, size = lt_sampler_size(sampler, m->at, &padding);

	lt_gather_begin(&m->gather);
	m->batch = lt_batch_new(m->recipe->set->count, size);
	if (!m->batch)
		return lt_fail_nomem(&m->error);
	m->batch->padding = padding;
	lt_sampler_draw(sampler, m->at, m->batch->indices);
	if (m->recipe->set->on_disk)
		lt_sampler_read_ahead(sampler, m->at, lt_warmer_ask, &m->gather.warmer);
	return 0;
}

static int gather_offsets(struct lt_maker *m)
{
	for_each_field(i, m) {
		struct lt_feature *f = feature(m, i);
		int ret;

		if (!f->firsts)
			continue;
		for (size_t k = 0; k < m->batch->size; k++) {
			uint64_t sample = (uint64_t)m->batch->indices[k];

			lt_reads_add(&m->gather.reads, &f->offsets, &f->offsets.conversion,
				     sample + lt_feature_shard(f, sample), 2,
				     (char *)&m->drafts[i].bounds[2 * k]);
		}
		ret = lt_gather_column(&m->gather, &f->offsets, &m->error);
		if (ret)
			return ret;
	}
	return 0;
}

/* Comes back to itself after each wave. */
static int read_cold(struct lt_maker *m)
{
	int ret = lt_wave_plan(&m->gather, &m->error);

	if (ret <= 0)
		return ret ? ret : lt_gather_check(&m->gather, &m->error);
	m->step--;
	return LT_STAGE_READ;
}

/* The sizes that come before a row's: samples, and rows in each; or only rows, if packed. */
static int leading_shape(struct lt_maker *m, size_t i, int64_t *shape)
{
	const struct lt_feature *f = feature(m, i);
	uint64_t longest = 0, total = 0;

	shape[0] = (int64_t)m->batch->size;
	shape[1] = (int64_t)f->window;
	if (!f->firsts)
		return f->window ? 2 : 1;
	for (size_t k = 0; k < m->batch->size; k++) {
		int64_t *bounds = &m->drafts[i].bounds[2 * k];
		int ret = lt_feature_bounds(f, (uint64_t)m->batch->indices[k], bounds, &m->error);

		if (ret)
			return ret;
		longest = lt_max(longest, (uint64_t)bounds[1]);
		total = lt_min(total + (uint64_t)bounds[1], INT64_MAX);
	}
	shape[!f->packed] = (int64_t)(f->packed ? total : lt_round_up(longest, f->pad_multiple));
	return f->packed ? 1 : 2;
}

static int describe(struct lt_maker *m, size_t i)
{
	const struct lt_feature *f = feature(m, i);
	const struct lt_tensor *like = f->values.like;
	struct lt_batch_field *out = &m->batch->fields[i];
	struct lt_layout layout = lt_tensor_layout(like);
	struct lt_naming naming = { lt_cstr(f->name), like->descr };
	int64_t shape[LT_RANK_MAX + 2];
	int ret, lead = leading_shape(m, i, shape);

	if (lead < 0)
		return lead;
	memcpy(shape + lead, like->shape + 1, (like->rank - 1) * sizeof(*shape));
	layout.dtype = f->values.conversion.to;
	layout.rank += (uint32_t)lead - 1;
	layout.shape = shape;
	layout.strides = NULL;
	ret = lt_tensor_describe(&out->values, &layout, naming, &m->error);
	if (ret || !f->firsts)
		return ret;
	shape[0] = (int64_t)m->batch->size;
	layout = (struct lt_layout){ .dtype = LT_I64, .rank = 1, .shape = shape };
	return lt_tensor_describe(&out->lengths, &layout, naming, &m->error);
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
static uint64_t lay_out(struct lt_maker *m, size_t i)
{
	const struct lt_column *column = &feature(m, i)->values;
	struct lt_batch_field *out = &m->batch->fields[i];
	struct lt_draft *draft = &m->drafts[i];
	uint64_t size = out->values->nbytes;

	if (out->lengths)
		out->lengths->offset = add_part(&size, out->lengths->nbytes);
	if (!widening(m, i)->feature)
		return size;
	draft->rows = out->values->nbytes / column->conversion.row_bytes;
	draft->staged_at = lt_round_up(out->values->nbytes, PART_ALIGN);
	draft->gathered_at = add_part(&size, draft->rows * column->row_bytes);
	if (lt_widening_needs_mask(widening(m, i)))
		draft->mask_at = add_part(&size, draft->rows);
	return size;
}

static int borrow(struct lt_maker *m, size_t i)
{
	const struct lt_field_shelves *shelves = &m->recipe->shelves[i];
	struct lt_batch_field *out = &m->batch->fields[i];
	struct lt_draft *draft = &m->drafts[i];
	uint64_t size = lay_out(m, i);
	int ret = lt_shelf_lend(&out->values->storage, shelves->delivered, size, &m->error);

	if (!ret && out->lengths)
		out->lengths->storage = lt_storage_ref(out->values->storage);
	if (!ret && shelves->staged)
		ret = lt_shelf_lend(&draft->staged, shelves->staged, size - draft->staged_at,
				    &m->error);
	return ret;
}

static int allocate(struct lt_maker *m)
{
	for_each_field(i, m) {
		int ret;

		if ((ret = describe(m, i)) || (ret = borrow(m, i)))
			return lt_fail_in(&m->error, ret, "field '%s'",
					  LT_SHOW(lt_cstr(feature(m, i)->name)));
	}
	return 0;
}

/* A wait for the streams that last used the field's buffer, and any copy into it. */
static int queue_field(struct lt_maker *m, size_t i)
{
	const struct lt_storage *to = m->batch->fields[i].values->storage;
	const struct lt_draft *draft = &m->drafts[i];
	struct lt_queue q = lt_copy_queue_stream(m->copy_queue);
	int ret = lt_storage_await(to->lender, q.gpu, q.stream, &m->error);

	if (ret || !draft->staged || !draft->staged->size)
		return ret;
	ret = q.gpu->ops->copy(q.gpu, q.stream, LT_COPY_TO_GPU, to->data + draft->staged_at,
			       draft->staged->data, draft->staged->size, &m->error);
	if (ret || !widening(m, i)->feature)
		return ret;
	return lt_widening_queue(widening(m, i), q, to->data, to->data + draft->gathered_at,
				 to->data + draft->mask_at, draft->rows, &m->error);
}

static int queue(struct lt_maker *m)
{
	int ret = 0;

	for_each_field(i, m)
		ret = ret ? ret : queue_field(m, i);
	if (!ret && !(ret = lt_copy_queue_mark(m->copy_queue, &m->transfer, &m->error)))
		return LT_STAGE_GPU;
	lt_copy_queue_drain(m->copy_queue);
	return ret;
}

static int await_pinned(struct lt_maker *m)
{
	return m->recipe->device.type == LT_DEVICE_PINNED ? queue(m) : 0;
}

static void pad(const struct lt_feature *f, char *to, size_t nbytes)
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
static void pad_sample(struct lt_maker *m, size_t i, size_t k, char *to, uint64_t used,
		       uint64_t room)
{
	uint64_t row_bytes = conversion(m, i)->row_bytes;
	char *mask;

	if (!widening(m, i)->feature) {
		pad(feature(m, i), to + used * row_bytes, (room - used) * row_bytes);
		return;
	}
	mask = host_data(m, i, m->drafts[i].mask_at + k * room);
	memset(mask, 1, used);
	memset(mask + used, 0, room - used);
}

static void add_varied(struct lt_maker *m, size_t i, char *to)
{
	const struct lt_feature *f = feature(m, i);
	const struct lt_batch_field *out = &m->batch->fields[i];
	const int64_t *bounds = m->drafts[i].bounds;
	int64_t *lengths = (int64_t *)host_data(m, i, out->lengths->offset);

	for (size_t k = 0; k < m->batch->size; k++, bounds += 2) {
		uint64_t used = (uint64_t)bounds[1];
		uint64_t room = f->packed ? used : (uint64_t)out->values->shape[1];

		lt_reads_add(&m->gather.reads, &f->values, conversion(m, i), (uint64_t)bounds[0],
			     used, to);
		if (!f->packed)
			pad_sample(m, i, k, to, used, room);
		lengths[k] = bounds[1];
		to += room * conversion(m, i)->row_bytes;
	}
}

static int gather_values(struct lt_maker *m)
{
	for_each_field(i, m) {
		struct lt_feature *f = feature(m, i);
		char *to = host_data(m, i, m->drafts[i].gathered_at);
		int ret;

		if (f->firsts)
			add_varied(m, i, to);
		else
			lt_reads_add_each(&m->gather.reads, &f->values, conversion(m, i),
					  m->batch->indices, m->batch->size, f->stride,
					  lt_max(f->window, 1), to);
		ret = lt_gather_column(&m->gather, &f->values, &m->error);
		if (ret)
			return ret;
	}
	return 0;
}

static int send(struct lt_maker *m)
{
	return m->recipe->device.type == LT_DEVICE_CUDA ? queue(m) : 0;
}

/* Each returns 0, a stage to wait in, or an error. */
static int (*const steps[])(struct lt_maker *m) = {
	draw, gather_offsets, read_cold, allocate, await_pinned, gather_values, read_cold, send,
};

static void finish(struct lt_maker *m)
{
	/* If a file has changed, that is the cause of whatever else went wrong. */
	lt_gather_check(&m->gather, &m->error);
	for_each_field(i, m) {
		lt_storage_unref(m->drafts[i].staged);
		m->drafts[i].staged = NULL;
	}
	if (!m->batch)
		return;
	m->batch->bytes_cached = m->gather.bytes_cached;
	m->batch->bytes_cold = m->gather.bytes_cold;
}

void lt_maker_begin(struct lt_maker *m, struct lt_point at)
{
	m->at = at;
	m->step = 0;
	m->stage = LT_STAGE_GATHER;
	m->batch = NULL;
	m->error.code = 0;
}

enum lt_stage lt_maker_advance(struct lt_maker *m)
{
	int ret = m->stage == LT_STAGE_READ ? lt_wave_land(&m->gather, &m->error) : m->error.code;

	while (!ret && m->step < ARRAY_SIZE(steps))
		ret = *m->cancelled ? lt_fail(&m->error, -ECANCELED, "cancelled") :
				      steps[m->step++](m);
	if (ret <= 0)
		finish(m);
	return m->stage = ret > 0 ? (enum lt_stage)ret : LT_STAGE_READY;
}

void lt_maker_park(struct lt_maker *m)
{
	if (m->stage == LT_STAGE_READ)
		lt_wave_start(&m->gather);
	else
		lt_copy_queue_watch(m->copy_queue, &m->transfer);
}

static void wave_landed(struct lt_gather *g)
{
	struct lt_maker *m = container_of(g, struct lt_maker, gather);

	m->woken(m);
}

static void transfer_landed(struct lt_transfer *transfer, const struct lt_error *failure)
{
	struct lt_maker *m = container_of(transfer, struct lt_maker, transfer);

	if (failure)
		m->error = *failure;
	m->woken(m);
}

int lt_maker_init(struct lt_maker *m, struct lt_error *err)
{
	const struct lt_sampler *s = &m->recipe->sampler;
	size_t most = s->tail == LT_TAIL_PAD ? s->batch : lt_min(s->batch, s->order.samples);

	m->transfer.done = transfer_landed;
	m->gather = (struct lt_gather){
		.set = m->recipe->set,
		.no_map = m->recipe->flags & LT_LOADER_NO_MAP,
		.unguarded = m->recipe->flags & LT_LOADER_UNGUARDED,
		.warmer.set = m->recipe->set,
		.warmer.blocks = lt_sampler_blocks(s),
		.unchecked = m->recipe->flags & LT_LOADER_IMMUTABLE,
		.landed = wave_landed,
	};
	m->drafts = calloc(m->recipe->set->count, sizeof(*m->drafts));
	if (!m->drafts)
		return lt_fail_nomem(err);
	for_each_field(i, m)
		if (feature(m, i)->firsts &&
		    !(m->drafts[i].bounds = calloc(most, 2 * sizeof(int64_t))))
			return lt_fail_nomem(err);
	return 0;
}

void lt_maker_destroy(struct lt_maker *m)
{
	if (!m->drafts)
		return;
	for_each_field(i, m)
		free(m->drafts[i].bounds);
	free(m->drafts);
	lt_gather_destroy(&m->gather);
	lt_transfer_destroy(&m->transfer, m->copy_queue);
}
