// SPDX-License-Identifier: MIT
/*
 * A mixture's batch without parts. A part costs several times what a sample's bytes do, and with
 * many sources most parts have one sample. So where all samples are rows or windows of local
 * shards, and are shuffled, the mixture's builder gathers them itself, straight into their place.
 * Each of the mixture's own columns then stands for all its sources' together.
 */
#include "base/error.h"
#include "dataset/parts.h"

static bool has_only_rows(const struct lt_mixed_source *source)
{
	const struct lt_dataset *set = lt_dataset_whole(source->set);
	bool only = !source->crowded && !set->remote && !set->chunks && !set->crops;

	for (const struct lt_field_state *f = set->fields; only && f < set->fields + set->count;
	     f++)
		only = f->values.fits && !f->stack && !f->firsts && !f->documents.extras &&
		       !f->documents.packing.starts;
	return only;
}

static void include_column(struct lt_column *all, const struct lt_column *c)
{
	all->file_bytes += lt_min(c->file_bytes, INT64_MAX - all->file_bytes);
	all->files += c->files;
	all->fits = true;
	all->mapped |= c->mapped;
	all->always_probe |= c->always_probe;
	all->has_blocks |= c->has_blocks;
}

int lt_mixed_rows_init(struct lt_dataset *set, struct lt_error *err)
{
	struct lt_mixture *m = set->mixture;
	const struct lt_field_state **next;

	for (size_t i = 0; i < m->count; i++)
		if (!has_only_rows(&m->sources[i]))
			return 0;
	next = m->row_fields = calloc(m->count * set->count + 1, sizeof(struct lt_field_state *));
	if (!next)
		return lt_fail_nomem(err);
	for (size_t i = 0; i < m->count; i++) {
		const struct lt_dataset *source = lt_dataset_whole(m->sources[i].set);

		set->shards += source->shards;
		for (struct lt_field_state *f = set->fields; f < set->fields + set->count; f++) {
			*next = &source->fields[lt_join_find_field(source, f->name)];
			include_column(&f->values, &(*next++)->values);
		}
	}
	return 0;
}

int lt_mixed_rows_draw(struct lt_builder *b)
{
	int ret = lt_mixing_draw(b->turns, b->config->mixing, b->at.epoch, b->batch, &b->error);

	for (size_t k = 0; !ret && k < b->batch->size; k++) {
		const struct lt_sampler *s = &b->config->sources[b->turns[k].source].sampler;
		uint64_t sample = b->turns[k].before % s->order.samples;

		s->order.ops->draw(&s->order, b->turns[k].before / s->order.samples, &sample, 1);
		lt_subset_resolve(s->subset, &sample, 1);
		b->batch->indices[k] = (int64_t)sample;
	}
	return ret;
}

static void add_sample(struct lt_builder *b, size_t field, size_t k)
{
	struct lt_turn turn = b->turns[k];
	const struct lt_dataset *set = b->config->set;
	const struct lt_field_state *f = set->mixture->row_fields[turn.source * set->count + field];
	const struct lt_ordering *o = &b->config->sources[turn.source].sampler.order;
	uint64_t rows = lt_max(f->window, 1);

	lt_reads_add_each(&b->gather.reads, &f->values, &f->values.conversion,
			  &b->batch->indices[k], 1,
			  lt_windows_origin(f, o->seed, turn.before / o->samples), f->stride, rows,
			  host_data(&b->scratch[field], k * rows * f->values.conversion.row_bytes));
}

int lt_mixed_rows_gather(struct lt_builder *b)
{
	struct lt_dataset *set = b->config->set;
	int ret = 0;

	for (size_t i = 0; !ret && i < set->count; i++) {
		for (size_t k = 0; k < b->batch->size; k++)
			add_sample(b, i, k);
		ret = lt_gather_column(&b->gather, &set->fields[i].values, &b->error);
	}
	return ret;
}
