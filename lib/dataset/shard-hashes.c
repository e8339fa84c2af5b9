// SPDX-License-Identifier: MIT
/*
 * A few samples cannot tell that one shard among a thousand has been replaced. So a fingerprint
 * also has a hash of a probe from each shard, which counts if the shards are cut as they were.
 * lazytensor-order(5) says what a probe is.
 */
#include <lazytensor/view.h>

#include "base/checksum.h"
#include "dataset/mixture.h"

#define PROBE_BYTES (4 * KiB)
/* Up to this, a probe has whole rows, as padding may be all that a part of one has. */
#define ROW_MAX (64 * KiB)
#define GROUP 256

struct probes {
	struct lt_context *ctx;
	struct lt_load_item items[GROUP];
	uint64_t places[GROUP]; /* among the probes of their field */
	size_t count;
	uint64_t sum;
};

static uint64_t files_under(struct lt_source *source)
{
	const struct lt_concat_plan *plan = source ? lt_source_concat(source) : NULL;
	uint64_t files = !plan;

	for (size_t i = 0; plan && i < plan->input_count; i++)
		files += files_under(plan->inputs[i]);
	return files;
}

/* The rows from the middle of part @k of @parts. */
static int make_probe(struct lt_tensor **out, struct lt_tensor *t, uint64_t k, uint64_t parts,
		      struct lt_error *err)
{
	uint64_t rows, row_bytes, first;
	struct lt_tensor *row;
	int ret;

	if (!t->rank || (t->rank == 1 && lt_dtype_block(t->dtype) > 1)) {
		*out = lt_tensor_ref(t);
		return 0;
	}
	rows = (uint64_t)t->shape[0];
	row_bytes = t->nbytes / rows;
	first = (uint64_t)((unsigned __int128)rows * (2 * k + 1) / parts / 2);
	if (t->rank == 1 || row_bytes <= ROW_MAX)
		return lt_tensor_narrow(
			out, t, 0, (int64_t)first,
			(int64_t)lt_min(lt_div_up(PROBE_BYTES, row_bytes), rows - first), err);
	ret = lt_tensor_select(&row, t, 0, (int64_t)first, err);
	if (ret)
		return ret;
	ret = make_probe(out, row, 0, 1, err);
	lt_tensor_unref(row);
	return ret;
}

static void drop_probes(struct probes *p)
{
	while (p->count)
		lt_tensor_unref(p->items[--p->count].source);
}

static int read_probes(struct probes *p, struct lt_error *err)
{
	struct lt_load_opts opts = { .size = sizeof(opts), .context = p->ctx };
	struct lt_tensor *loaded;
	struct lt_load *load;
	size_t i;
	int ret = p->count ? lt_load_start(&load, p->items, p->count, &opts, err) : 0;

	if (ret || !p->count)
		return ret;
	while ((ret = lt_next_loaded(load, &i, &loaded, err)) > 0) {
		p->sum += lt_subkey(lt_checksum(lt_tensor_address(loaded), loaded->nbytes),
				    p->places[i]);
		lt_tensor_unref(loaded);
	}
	lt_load_free(load);
	drop_probes(p);
	return ret;
}

static int add_field(struct probes *p, uint64_t *cuts, const struct lt_field_state *f,
		     struct lt_error *err)
{
	/* A shard of as many documents has taken another's place, whatever their lengths. */
	const uint64_t *starts = (f->firsts ? &f->offsets : &f->values)->starts;
	uint64_t place = 0;
	int ret = 0;

	for (size_t i = 0; !ret && !f->stack && i < f->values.count; i++) {
		const struct lt_shard *s = &f->values.shards[i];
		/* The files of a joined shard, as an Arrow folder is, are about equal in size. */
		uint64_t parts = s->tensor->nbytes ? 2 * files_under(s->source) - 1 : 0;

		*cuts +=
			lt_subkey(lt_subkey(starts[i + 1] - starts[i], s->tensor->itemsize), parts);
		for (uint64_t k = 0; !ret && k < parts; k++) {
			ret = make_probe(&p->items[p->count].source, s->copy ? s->copy : s->tensor,
					 k, parts, err);
			if (!ret)
				p->places[p->count++] = place++;
			if (p->count == GROUP)
				ret = read_probes(p, err);
		}
	}
	return ret;
}

int lt_shards_hash(struct lt_shard_hashes *out, const struct lt_dataset *set, struct lt_error *err)
{
	struct probes p = { .ctx = set->ctx };
	uint64_t cuts = 0;
	int ret = 0;

	for (size_t i = 0; !ret && i < set->count; i++)
		ret = add_field(&p, &cuts, &set->fields[i], err);
	if (!ret)
		ret = read_probes(&p, err);
	drop_probes(&p);
	*out = (struct lt_shard_hashes){ (uint32_t)cuts, (uint32_t)p.sum };
	return ret;
}
