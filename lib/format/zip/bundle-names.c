// SPDX-License-Identifier: MIT
/* Which members of a bundle are read, and what their tensors are called. lazytensor-zip(7) says. */
#include <stdlib.h>

#include "format/weights-name.h"
#include "format/zip/bundle.h"

#define NO_RANK SIZE_MAX

/* In the order that a folder's are tried in. */
static const char *const standard_names[] = {
	"model.safetensors",
	"pytorch_model.bin",
	"diffusion_pytorch_model.safetensors",
	"diffusion_pytorch_model.bin",
	"adapter_model.safetensors",
	"adapter_model.bin",
};

struct place {
	struct lt_bundled *file;
	struct lt_str folder; /* with its slash */
	struct lt_str whole; /* its path, without a shard's numbers */
	size_t stem; /* the length of that without its ending */
	size_t number, total; /* of a shard; else 0 */
	size_t rank; /* among the standard names */
};

static struct lt_str folder_of(struct lt_str path)
{
	const char *slash = memrchr(path.data, '/', path.len);

	return (struct lt_str){ path.data, slash ? (size_t)(slash + 1 - path.data) : 0 };
}

bool lt_bundle_is_config(struct lt_str path)
{
	size_t len = folder_of(path).len;
	struct lt_str name = { path.data + len, path.len - len };

	return lt_str_is(name, "config.json") || lt_str_is(name, "adapter_config.json");
}

static int find_place(struct place *p, struct lt_bundled *file, struct lt_table *table,
		      struct lt_error *err)
{
	struct lt_str folder = folder_of(file->path);
	const char *name = file->path.data + folder.len, *dot;
	struct lt_weights_name parsed = { .format = LT_WEIGHTS_UNKNOWN };

	*p = (struct place){ file, folder, file->path, .rank = NO_RANK };
	if (strlen(name) <= NAME_MAX)
		lt_weights_name_parse(&parsed, name);
	if (parsed.form == LT_FORM_SHARD && parsed.format < LT_WEIGHTS_NUMPY) {
		p->whole = lt_table_text(table, file->path);
		if (!p->whole.data)
			return lt_fail_nomem(err);
		p->whole.len = (size_t)(stpcpy((char *)p->whole.data + folder.len, parsed.whole) -
					p->whole.data);
		p->number = parsed.number;
		p->total = parsed.total;
	}
	for (size_t i = 0; i < ARRAY_SIZE(standard_names); i++)
		if (!strcmp(p->whole.data + folder.len, standard_names[i]))
			p->rank = 2 * i + !!p->total;
	dot = memrchr(p->whole.data + folder.len, '.', p->whole.len - folder.len);
	p->stem = dot && dot > p->whole.data + folder.len ? (size_t)(dot - p->whole.data) :
							    p->whole.len;
	return 0;
}

static struct lt_str stem_of(const struct place *p)
{
	return (struct lt_str){ p->whole.data, p->stem };
}

static int by_place(const void *left, const void *right)
{
	const struct place *a = left, *b = right;
	int order = lt_str_compare(a->folder, b->folder);

	if (!order)
		order = lt_str_compare(stem_of(a), stem_of(b));
	if (!order)
		order = lt_str_compare(a->whole, b->whole);
	if (!order)
		order = (a->total > b->total) - (a->total < b->total);
	return order ? order : (a->number > b->number) - (a->number < b->number);
}

/* Takes the places of one folder. With a config and a standard name, it is that one model. */
static void choose_model(struct place *places, size_t count)
{
	bool has_config = false;
	size_t best = NO_RANK;

	for (struct place *p = places; p < places + count; p++) {
		bool config = lt_bundle_is_config(p->file->path);

		p->file->left_out |= config;
		has_config |= config;
		best = lt_min(best, p->rank);
	}
	for (struct place *p = places; has_config && best != NO_RANK && p < places + count; p++) {
		p->file->left_out |= p->rank != best;
		p->stem = p->folder.len ? p->folder.len - 1 : 0;
	}
}

/* Takes the places of one model. Some writers count from 0, up to the total or to one less. */
static void count_shards(const struct place *places, size_t count)
{
	const struct place *last = &places[count - 1];
	struct lt_bundled *first = places->file;

	if (!last->total)
		return;
	first->shards_needed = last->total + (!places->number && last->number == last->total);
	for (const struct place *p = places; p <= last; p++)
		first->shards_found +=
			p->total == last->total &&
			(p == places || p->number != p[-1].number || p->total != p[-1].total);
}

/* The length of the folders that all the places are in. They are sorted. */
static size_t common_folders(const struct place *places, size_t count)
{
	struct lt_str first = places->folder, last = places[count - 1].folder;
	size_t len = 0;

	while (len < lt_min(first.len, last.len) && first.data[len] == last.data[len])
		len++;
	return folder_of((struct lt_str){ first.data, len }).len;
}

/* Where the model that starts at @first ends. */
static size_t end_of_model(const struct place *places, size_t first, size_t count)
{
	size_t end = first + 1;

	while (end < count && lt_str_equal(places[end].whole, places[first].whole))
		end++;
	return end;
}

static void set_prefixes(const struct place *places, size_t count, bool has_arrays)
{
	/* Arrays keep their whole paths, as in an npz. */
	size_t common = has_arrays ? 0 : common_folders(places, count);

	for (size_t end, first = 0; first < count; first = end) {
		struct lt_str prefix = stem_of(&places[first]);

		end = end_of_model(places, first, count);
		if (!has_arrays && end - first == count)
			return;
		if ((first && lt_str_equal(stem_of(&places[first - 1]), prefix)) ||
		    (end < count && lt_str_equal(stem_of(&places[end]), prefix)))
			prefix = places[first].whole;
		if (prefix.len <= common)
			continue;
		for (size_t i = first; i < end; i++)
			places[i].file->prefix =
				(struct lt_str){ prefix.data + common, prefix.len - common };
	}
}

/* The sorted places of the files that are not left out. *@out is for free(), also on failure. */
static int list_places(struct place **out, size_t *count, struct lt_bundle *bundle,
		       struct lt_table *table, struct lt_error *err)
{
	struct place *places = *out = calloc(bundle->count, sizeof(*places));
	int ret = places ? 0 : lt_fail_nomem(err);

	*count = 0;
	for (size_t i = 0; !ret && i < bundle->count; i++)
		ret = find_place(&places[i], &bundle->files[i], table, err);
	if (ret)
		return ret;
	qsort(places, bundle->count, sizeof(*places), by_place);
	for (size_t end, first = 0; first < bundle->count; first = end) {
		end = first + 1;
		while (end < bundle->count &&
		       lt_str_equal(places[end].folder, places[first].folder))
			end++;
		choose_model(places + first, end - first);
	}
	for (size_t i = 0; i < bundle->count; i++)
		if (!places[i].file->left_out)
			places[(*count)++] = places[i];
	return 0;
}

int lt_bundle_choose(struct lt_bundle *bundle, struct lt_table *table, struct lt_error *err)
{
	struct place *places;
	size_t count;
	int ret = list_places(&places, &count, bundle, table, err);

	for (size_t end, first = 0; first < count; first = end) {
		end = end_of_model(places, first, count);
		count_shards(places + first, end - first);
	}
	free(places);
	return ret;
}

int lt_bundle_name(struct lt_bundle *bundle, struct lt_table *table, struct lt_error *err)
{
	struct place *places;
	size_t count;
	int ret = list_places(&places, &count, bundle, table, err);

	if (count)
		set_prefixes(places, count, bundle->has_arrays);
	free(places);
	return ret;
}
