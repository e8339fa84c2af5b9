// SPDX-License-Identifier: MIT
/* A loader of a mixture has a config for each source, from which the parts of batches are built. */
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "dataset/loader.h"

/* Parts last only until they are joined. So few never share a slab, which a small one would pin. */
#define PARTS_KEPT 7

void lt_loader_set_mixing(struct lt_loader *loader, struct lt_mixing *mixing)
{
	lt_mixing_free(loader->config.mixing);
	loader->config.mixing = mixing;
	for (size_t i = 0; i < mixing->mixture->count; i++)
		loader->config.sources[i].sampler.order.seed = lt_mixing_seed(mixing, i);
}

/* Of the weight of the sources that are remote. */
static double remote_share(const struct lt_mixture *m, size_t i, double remote_weight)
{
	return remote_weight > 0 ? (double)m->interleave->weights[i] / remote_weight : 0;
}

static void plan_remote(struct lt_loader_config *config)
{
	const struct lt_mixture *m = config->set->mixture;
	double remote_weight = 0;

	for (size_t i = 0; i < m->count; i++)
		remote_weight +=
			config->sources[i].set->remote ? (double)m->interleave->weights[i] : 0;
	for (size_t i = 0; i < m->count; i++) {
		struct lt_loader_config *source = &config->sources[i];

		if (!source->set->remote || !m->interleave->weights[i])
			continue;
		lt_remote_plan(&source->remote, source->set, &source->sampler,
			       remote_share(m, i, remote_weight));
		config->remote.reserve += source->remote.reserve;
		if (*source->remote.warning && !*config->remote.warning)
			snprintf(config->remote.warning, sizeof(config->remote.warning),
				 "source %zu: %.370s", i, source->remote.warning);
	}
}

static void init_source(struct lt_loader *loader, size_t i, struct lt_loader_opts opts)
{
	const struct lt_mixture *m = loader->config.set->mixture;
	struct lt_dataset *set = lt_dataset_whole(m->sources[i].set);

	/* Its builders are given their positions, so no rank or tail divides them again. */
	opts.rank = 0;
	opts.world = 1;
	opts.tail = LT_TAIL_KEEP;
	if (m->sources[i].crowded)
		opts.flags |= LT_LOADER_NO_MAP;
	loader->config.sources[i] = (struct lt_loader_config){
		.set = set,
		.sampler = lt_sampler_of(m->sources[i].set, &opts),
		.flags = opts.flags,
		.fields = loader->part_fields,
		.lender = lt_dataset_whole(m->sources->set),
		.crowded = m->sources[i].crowded,
	};
}

int lt_loader_init_sources(struct lt_loader *loader, const struct lt_loader_opts *opts,
			   struct lt_error *err)
{
	const struct lt_dataset *set = loader->config.set;
	struct lt_mixing *mixing = lt_mixing_new(set->mixture, opts->seed);

	loader->config.sources = calloc(set->mixture->count, sizeof(*loader->config.sources));
	loader->taken = calloc(set->mixture->count, sizeof(*loader->taken));
	loader->part_fields = calloc(set->count, sizeof(*loader->part_fields));
	if (!mixing || !loader->config.sources || !loader->taken || !loader->part_fields) {
		lt_mixing_free(mixing);
		return lt_fail_nomem(err);
	}
	for (size_t i = 0; i < set->mixture->count; i++)
		init_source(loader, i, *opts);
	lt_loader_set_mixing(loader, mixing);
	plan_remote(&loader->config);
	loader->config.lender = loader->config.sources->lender;
	loader->config.mixes_rows = set->mixture->row_fields && opts->order == LT_ORDER_SHUFFLE;
	for (size_t i = 0; i < set->count; i++) {
		loader->part_fields[i].delivered =
			lt_buffer_pool_new(set->ctx, (struct lt_device){ 0 }, PARTS_KEPT, NULL);
		if (!loader->part_fields[i].delivered)
			return lt_fail_nomem(err);
	}
	return 0;
}

void lt_loader_destroy_sources(struct lt_loader *loader)
{
	for (size_t i = 0; loader->part_fields && i < loader->config.set->count; i++)
		lt_buffer_pool_free(loader->part_fields[i].delivered);
	free(loader->part_fields);
	free(loader->taken);
	free(loader->config.sources);
	lt_mixing_free(loader->config.mixing);
}

const uint64_t *lt_loader_taken(const struct lt_loader *loader)
{
	if (loader->taken)
		lt_mixing_taken(loader->taken, loader->config.mixing, loader->queue->cursor);
	return loader->taken;
}
