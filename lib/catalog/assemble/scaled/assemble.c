// SPDX-License-Identifier: MIT
/*
 * The assembler for scaled weights. With LT_FILE_DECODE it replaces the entries that store each one
 * by an entry of its real values. Without, it marks the codes, so that they are never cast alone.
 */
#include <stdlib.h>

#include "catalog/assemble/assembler.h"
#include "catalog/assemble/scaled/names.h"
#include "catalog/assemble/scaled/nesting.h"
#include "catalog/assemble/scaled/state.h"

/* Entries are numbered as a file's members are: the table's own, and then its ties. */
struct assembly {
	struct lt_table *table;
	size_t count;
	struct lt_quant_config config;
	bool has_read_config;
	struct lt_weight blank; /* what each weight starts as */
	const struct lt_entry *
		*beside; /* for each entry, one that looks like its scales; or NULL */
	/* Weights find their parts in the table, so it stays as it is until all have. */
	struct lt_entry *result;
	enum { KEPT, REPLACED, DROPPED } * fates;
};

static struct lt_entry *entry_at(const struct lt_table *table, size_t index)
{
	return index < table->count ? &table->entries[index] :
				      &table->ties->entries[index - table->count];
}

static size_t index_of(const struct lt_table *table, const struct lt_entry *entry)
{
	size_t own = ((uintptr_t)entry - (uintptr_t)table->entries) / sizeof(*entry);

	return own < table->count ? own : table->count + (size_t)(entry - table->ties->entries);
}

/* The other formats hold data. */
static bool may_be_codes(const struct lt_table *table, const struct lt_entry *entry)
{
	if (entry->dtype == LT_NVFP4)
		return entry->rank;
	if (table->quantised_graph)
		return lt_may_be_codes(entry);
	return (lt_may_be_codes(entry) || lt_is_bytes_as_floats(table, entry)) &&
	       (table->format == lt_format_safetensors.name || lt_table_is_checkpoint(table) ||
		table->format == lt_bundle_format);
}

static int read_config(struct assembly *a, struct lt_error *err)
{
	/* A GGUF file may lie beside the configuration of the model that it was made from. */
	if (a->table->format == lt_format_gguf.name)
		return 0;
	if (a->table->quantised_graph) {
		a->config = (struct lt_quant_config){
			.unsupported = "its scales are applied by an operator of the ONNX graph",
		};
		return 0;
	}
	if (!a->table->bundles_config)
		return lt_quant_config_read(&a->config, a->table->files[0], err);
	a->config = (struct lt_quant_config){
		.found = true,
		.unsupported = "unzip it first, as its configuration lies in a ZIP archive",
	};
	return 0;
}

/* A weight is FP8 without scales in some models, but seldom in those that come in shards. */
static bool may_lack_scales(const struct assembly *a, const struct lt_entry *entry)
{
	if (a->table->quantised_graph)
		return lt_dtypes[entry->dtype].word == 1;
	return lt_is_named_as_codes(entry) &&
	       (a->config.found || a->blank.lone_shard || a->beside[index_of(a->table, entry)]);
}

static void find_scales_beside(struct assembly *a)
{
	for (size_t i = 0; i < a->count; i++) {
		const struct lt_entry *scales = entry_at(a->table, i);
		const struct lt_entry *weight = lt_weight_beside(&a->blank, scales);

		if (weight)
			a->beside[index_of(a->table, weight)] = scales;
	}
}

static int fail_unnamed(const struct assembly *a, size_t index, struct lt_error *err)
{
	if (a->blank.lone_shard)
		return lt_fail(err, -EBADMSG,
			       "this shard has no scales for it; open the whole folder");
	if (a->beside[index])
		return lt_fail(err, -ENOTSUP, "no known layout has '%s'",
			       LT_SHOW(a->beside[index]->name));
	return lt_fail(err, -EBADMSG, "it has no scales under any known name");
}

/* For an open that does not decode, and so needs a configuration only if scales are missing. */
static int needs_scales(struct assembly *a, const struct lt_entry *entry, struct lt_error *err)
{
	int ret;

	a->blank.codes = entry;
	if (lt_weight_names_of(&a->blank))
		return true;
	if (lt_is_named_as_codes(entry) && !a->has_read_config) {
		a->has_read_config = true;
		ret = read_config(a, err);
		if (lt_is_transient(ret))
			return ret;
		a->config.found |= ret != 0;
	}
	return may_lack_scales(a, entry);
}

static int mark_codes(struct assembly *a, struct lt_error *err)
{
	struct lt_storage *plain = NULL, *marked = NULL;

	for (size_t i = 0; i < a->count; i++) {
		struct lt_entry *entry = entry_at(a->table, i);
		int ret = may_be_codes(a->table, entry) ? needs_scales(a, entry, err) : 0;

		if (ret < 0)
			return ret;
		if (!ret)
			continue;
		if (entry->storage != plain) {
			plain = entry->storage;
			marked = lt_table_storage(a->table, plain->source);
			if (!marked)
				return lt_fail_nomem(err);
			marked->crc = plain->crc;
			marked->skipped_crc = plain->skipped_crc;
			marked->flags |= LT_TENSOR_NEEDS_SCALES;
		}
		entry->storage = marked;
		a->table->has_scales = true;
	}
	return 0;
}

static int make_entry(struct lt_entry *entry, struct lt_table *table, const struct lt_weight *w,
		      struct lt_error *err)
{
	int64_t *shape = lt_table_alloc(table, 2 * sizeof(*shape) * w->rank), *strides;
	uint32_t last = w->rank - 1;
	struct lt_source *source;
	int ret = shape ? lt_scaled_source_new(&source, &w->s, err) : lt_fail_nomem(err);

	if (ret)
		return ret;
	strides = mempcpy(shape, w->shape, w->rank * sizeof(*shape));
	for (uint32_t d = 0; d < w->rank; d++)
		strides[d] = (int64_t)lt_sizes_product(w->shape, d + 1, w->rank);
	if (w->transposed) {
		shape[last - 1] = strides[last] = w->shape[last];
		shape[last] = w->shape[last - 1];
		strides[last - 1] = 1;
	}
	*entry = (struct lt_entry){
		.name = w->name,
		.shape = shape,
		.storage = lt_table_storage(table, source),
		.nbytes = source->size,
		.rank = (uint16_t)w->rank,
		.dtype = LT_F32,
		.strided = w->transposed,
	};
	lt_source_unref(source);
	return entry->storage ? 0 : lt_fail_nomem(err);
}

static int refuse(struct assembly *a, size_t index, struct lt_error *why, struct lt_error *err)
{
	const char *file = entry_at(a->table, index)->storage->source->name;

	if (lt_is_transient(why->code) || why->code == -ESTALE)
		return lt_fail(err, why->code, "%s", why->message);
	lt_fail_in(why, why->code, "it is quantised, and its real values cannot be worked out");
	/* -ENOENT would say that there is no such member. */
	why->code = why->code == -ENOENT ? -EBADMSG : why->code;
	a->fates[index] = REPLACED;
	return lt_table_mark_unreadable(a->table, &a->result[index], file, why, err);
}

static int name_weight(struct lt_weight *w, struct lt_table *table,
		       const struct lt_weight_names *names, struct lt_error *err)
{
	struct lt_str stem = { w->codes->name.data, w->codes->name.len - strlen(names->codes) };
	const struct lt_entry *other = lt_weight_find(w, stem, names->decoded);
	struct lt_str name = { w->scratch, stem.len + strlen(names->decoded) };

	if (other && other != w->codes)
		return lt_fail(err, -EBADMSG, "'%s' is stored as well", LT_SHOW(name));
	w->name = other ? other->name : lt_table_text(table, name);
	return w->name.data ? 0 : lt_fail_nomem(err);
}

static int decode_entry(struct assembly *a, size_t index, struct lt_error *err)
{
	struct lt_weight w = a->blank;
	const struct lt_weight_names *names;
	struct lt_error why;
	int ret = 0;

	w.codes = entry_at(a->table, index);
	w.s.stored_name = w.codes->name;
	names = lt_weight_names_of(&w);
	if (!names && !may_lack_scales(a, w.codes))
		return 0;
	a->table->has_scales = true;
	if (names)
		ret = name_weight(&w, a->table, names, &why);
	if (names && !ret)
		a->result[index].name = w.name;
	if (!ret && *a->config.unsupported)
		ret = lt_fail(&why, -ENOTSUP, "%s, which is not decoded", a->config.unsupported);
	else if (!ret && !names)
		ret = fail_unnamed(a, index, &why);
	else if (!ret)
		ret = lt_weight_describe(&w, names, &why);
	if (ret)
		return refuse(a, index, &why, err);

	a->fates[index] = REPLACED;
	for (size_t i = 0; i < w.entry_count; i++)
		a->fates[index_of(a->table, w.entries[i])] = DROPPED;
	return make_entry(&a->result[index], a->table, &w, err);
}

/* A tie lasts if decoding has touched neither of its names. Any other that is left is an entry. */
static int sort_ties(struct assembly *a, struct lt_error *err)
{
	struct lt_table *table = a->table, *ties = table->ties;
	size_t kept = 0;

	for (size_t i = 0; i < ties->count; i++) {
		size_t stored = index_of(table, lt_table_find(table, ties->meta[i].value.text));

		if (a->fates[table->count + i] != KEPT || a->fates[stored] != KEPT)
			continue;
		a->fates[table->count + i] = DROPPED;
		ties->entries[kept] = ties->entries[i];
		ties->meta[kept++] = ties->meta[i];
	}
	ties->count = ties->meta_count = kept;
	return lt_table_reseal(ties, err);
}

static struct lt_str new_name(void *assembly, struct lt_str name)
{
	const struct assembly *a = assembly;
	const struct lt_entry *entry = lt_table_find_tied(a->table, name);
	size_t index = entry ? index_of(a->table, entry) : 0;

	if (!entry || a->fates[index] == KEPT)
		return name;
	return a->fates[index] == DROPPED ? (struct lt_str){ 0 } : a->result[index].name;
}

static int replace_entries(struct assembly *a, struct lt_error *err)
{
	struct lt_table *table = a->table;
	struct lt_entry *old = table->entries;
	int ret = lt_state_rename(table, new_name, a, err);

	if (!ret && lt_table_is_checkpoint(table))
		ret = lt_nesting_note_renames(table, new_name, a, err);
	if (!ret && table->ties)
		ret = sort_ties(a, err);
	if (ret)
		return ret;
	table->entries = a->result;
	a->result = old;
	table->count = 0;
	for (size_t i = 0; i < a->count; i++)
		if (a->fates[i] != DROPPED)
			table->entries[table->count++] = table->entries[i];
	return lt_table_reseal(table, err);
}

static int decode_all(struct assembly *a, struct lt_error *err)
{
	int ret = 0;

	a->result = calloc(a->count + 1, sizeof(*a->result));
	a->fates = calloc(a->count + 1, sizeof(*a->fates));
	if (!a->result || !a->fates)
		return lt_fail_nomem(err);
	for (size_t i = 0; i < a->count; i++)
		a->result[i] = *entry_at(a->table, i);
	for (size_t i = 0; !ret && i < a->count; i++)
		if (may_be_codes(a->table, entry_at(a->table, i)))
			ret = decode_entry(a, i, err);
	return ret || !a->table->has_scales ? ret : replace_entries(a, err);
}

static bool has_candidates(const struct lt_table *table)
{
	for (size_t i = 0; i < table->count; i++)
		if (may_be_codes(table, &table->entries[i]))
			return true;
	return false;
}

/* Models number their shards with any count of digits. */
static bool is_one_of_shards(const char *path)
{
	const char *name = path + lt_path_folder(path).len;

	if (fnmatch("*[0-9]-of-[0-9]*", name, 0))
		return false;
	return strtoul(strstr(name, "-of-") + strlen("-of-"), NULL, 10) != 1;
}

static int assemble_weights(struct lt_table *table, const struct lt_file_opts *opts,
			    struct lt_error *err)
{
	struct assembly a = { .table = table };
	bool decode = opts->flags & LT_FILE_DECODE;
	size_t longest = 0;
	int ret;

	if (!has_candidates(table))
		return 0;
	ret = decode ? read_config(&a, err) : 0;
	if (ret)
		return ret;
	a.count = table->count + (table->ties ? table->ties->count : 0);
	for (size_t i = 0; i < a.count; i++)
		longest = lt_max(longest, entry_at(table, i)->name.len);
	a.blank = (struct lt_weight){
		.table = table,
		.config = &a.config,
		.scratch = malloc(longest + 2 * (size_t)LT_ENDING_MAX),
		.lone_shard = table->file_count == 1 && is_one_of_shards(table->files[0]->name),
	};
	a.beside = calloc(a.count + 1, sizeof(const struct lt_entry *));
	if (a.blank.scratch && a.beside) {
		find_scales_beside(&a);
		ret = decode ? decode_all(&a, err) : mark_codes(&a, err);
	} else {
		ret = lt_fail_nomem(err);
	}
	free(a.beside);
	free(a.blank.scratch);
	free(a.result);
	free(a.fates);
	return ret ? lt_fail_in(err, ret, "%s", table->files[0]->name) : 0;
}

const struct lt_assembler lt_assembler_scaled = { .finish = assemble_weights };
