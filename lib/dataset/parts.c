// SPDX-License-Identifier: MIT
/* Running the builders of a mixture's sources. */
#include "dataset/parts.h"

#include <stdlib.h>

#include "base/error.h"

/* Each part that waits holds a file open, even beyond the context's limit. */
#define WAITING_MAX 16

struct lt_part_builder {
	struct lt_builder builder;
	struct lt_builder *owner;
	struct lt_part_builder *next_idle;
	size_t source, number; /* which is its part's, in the batch */
};

struct lt_parts *lt_parts_new(size_t sources, size_t samples)
{
	struct lt_parts *p = calloc(1, sizeof(*p) + sources * sizeof(*p->sources));

	if (!p)
		return NULL;
	p->source_count = sources;
	p->builders = calloc(samples, sizeof(struct lt_part_builder *));
	p->join.parts = calloc(samples, sizeof(*p->join.parts));
	p->join.places = calloc(samples, sizeof(*p->join.places));
	if (p->builders && p->join.parts && p->join.places)
		return p;
	lt_parts_free(p);
	return NULL;
}

static void free_builder(struct lt_part_builder *part)
{
	lt_builder_destroy(&part->builder);
	free(part);
}

void lt_parts_free(struct lt_parts *p)
{
	if (!p)
		return;
	for (size_t i = 0; i < p->source_count; i++) {
		for (struct lt_part_builder *part; (part = p->sources[i].idle);) {
			p->sources[i].idle = part->next_idle;
			free_builder(part);
		}
	}
	free(p->builders);
	free(p->join.parts);
	free(p->join.places);
	free(p);
}

static void part_resumes(struct lt_task *task)
{
	struct lt_builder *b = container_of(task, struct lt_part_builder, builder.task)->owner;

	if (!--b->parts->waiting)
		b->resume(&b->task);
}

/* A source gets builders as it needs them, since a batch may have few of the sources. */
static struct lt_part_builder *take_builder(struct lt_builder *b, size_t source)
{
	struct lt_part_builder **idle = &b->parts->sources[source].idle, *part = *idle;

	if (part) {
		*idle = part->next_idle;
		return part;
	}
	part = calloc(1, sizeof(*part));
	if (!part)
		return NULL;
	part->owner = b;
	part->source = source;
	part->builder.config = &b->config->sources[source];
	part->builder.pool = b->pool;
	part->builder.resume = part_resumes;
	part->builder.cancelled = b->cancelled;
	part->builder.stop = b->stop;
	if (!lt_builder_init(&part->builder, NULL))
		return part;
	free_builder(part);
	return NULL;
}

static bool follows(const struct lt_builder *part, struct lt_point at)
{
	return at.epoch == part->at.epoch && at.position == part->share.first + part->share.count;
}

/* The part that a source's sample goes at the end of. NULL when out of memory. */
static struct lt_part_builder *part_for(struct lt_builder *b, struct lt_turn turn)
{
	const struct lt_loader_config *source = &b->config->sources[turn.source];
	uint64_t samples = source->sampler.order.samples;
	struct lt_point at = { turn.before / samples, turn.before % samples };
	struct lt_parts *p = b->parts;
	struct lt_part_builder *part = p->sources[turn.source].latest;

	if (part && follows(&part->builder, at))
		return part;
	part = take_builder(b, turn.source);
	if (!part)
		return NULL;
	lt_builder_begin(&part->builder, at);
	part->builder.share = (struct lt_positions){ at.position, 0, 1 };
	part->number = p->join.count++;
	p->join.parts[part->number] =
		(struct lt_join_part){ .set = source->set, .scratch = part->builder.scratch };
	return p->builders[part->number] = p->sources[turn.source].latest = part;
}

int lt_parts_plan(struct lt_builder *b)
{
	int ret = lt_mixing_draw(b->turns, b->config->mixing, b->at.epoch, b->batch, &b->error);

	for (size_t k = 0; !ret && k < b->batch->size; k++) {
		struct lt_part_builder *part = part_for(b, b->turns[k]);

		if (!part)
			return lt_fail_nomem(&b->error);
		b->parts->join.places[k] =
			(struct lt_place){ (uint32_t)part->number,
					   (uint32_t)part->builder.share.count++ };
	}
	return ret;
}

/* Crops that are mixed with other samples, or with crops of other axes, have no origins. */
static int collect_origins(struct lt_builder *b)
{
	const struct lt_join *join = &b->parts->join;
	uint32_t axes = b->config->set->mixture->crop_axes;
	int ret = axes ? lt_origins_new(&b->batch->origins, b->batch->size, axes, &b->error) : 0;

	for (size_t k = 0; axes && !ret && k < b->batch->size; k++)
		memcpy(lt_batch_origin(b->batch, k),
		       lt_batch_origin(join->parts[join->places[k].part].batch,
				       join->places[k].sample),
		       (1 + axes) * sizeof(int64_t));
	return ret;
}

/* The batch takes its samples' numbers from the parts, and the first of their failures. */
static int collect(struct lt_builder *b)
{
	struct lt_join *join = &b->parts->join;

	for (size_t i = 0; i < join->count; i++) {
		const struct lt_part_builder *part = b->parts->builders[i];

		if (part->builder.error.code) {
			b->error = part->builder.error;
			return lt_fail_in(&b->error, b->error.code, "source %zu", part->source);
		}
		join->parts[i].batch = part->builder.batch;
		b->batch->bytes_cached += part->builder.batch->bytes_cached;
		b->batch->bytes_cold += part->builder.batch->bytes_cold;
	}
	for (size_t k = 0; k < b->batch->size; k++)
		b->batch->indices[k] =
			join->parts[join->places[k].part].batch->indices[join->places[k].sample];
	return collect_origins(b);
}

/* This step is run again after each round of reads, until none is left. */
int lt_parts_make(struct lt_builder *b)
{
	struct lt_parts *p = b->parts;
	size_t waiting = 0, most = lt_min(b->open_files, WAITING_MAX);

	for (size_t i = p->unfinished; i < p->join.count; i++) {
		struct lt_builder *part = &p->builders[i]->builder;

		if (part->state == LT_BATCH_GATHERING && waiting >= most)
			break;
		if (part->state != LT_BATCH_READY)
			waiting += lt_builder_advance(part) != LT_BATCH_READY;
		if (!waiting)
			p->unfinished = i + 1;
	}
	if (!waiting)
		return collect(b);
	p->waiting = waiting;
	b->step--;
	return LT_BATCH_READING;
}

void lt_parts_suspend(struct lt_builder *b)
{
	struct lt_part_builder **part = b->parts->builders + b->parts->unfinished;

	/* Once the last has been started, nothing here is this thread's any more. */
	for (size_t left = b->parts->waiting; left; part++) {
		if ((*part)->builder.state != LT_BATCH_READING)
			continue;
		left--;
		lt_builder_suspend(&(*part)->builder);
	}
}

void lt_parts_finish(struct lt_builder *b)
{
	struct lt_parts *p = b->parts;

	for (size_t i = 0; i < p->join.count; i++) {
		struct lt_part_builder *part = p->builders[i];
		struct lt_part_source *source = &p->sources[part->source];

		/* Only cancelling leaves one so. It has its reads to end, and goes no further. */
		if (part->builder.state == LT_BATCH_READING)
			lt_builder_advance(&part->builder);
		lt_batch_free(part->builder.batch);
		part->next_idle = source->idle;
		*source = (struct lt_part_source){ .idle = part };
	}
	p->join.count = p->unfinished = 0;
}
