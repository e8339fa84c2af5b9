// SPDX-License-Identifier: MIT
/* A checkpoint of torch.distributed.checkpoint, from its metadata: one file, or one for each rank.
 */
#include "catalog/assemble/assembler.h"
#include "catalog/assemble/distributed/data-files.h"
#include "catalog/assemble/distributed/distributed.h"
#include "catalog/assemble/ties.h"
#include "catalog/parallel.h"
#include "io/window.h"

struct checkpoint {
	struct lt_table *table;
	struct lt_opener opener;
	struct lt_listing names; /* of the metadata of other ranks */
	struct metadata {
		struct lt_source *source;
		struct lt_dcp_metadata parsed;
	} * metadata; /* the one that was asked for, and then those */
	struct lt_data_files *files;
	struct file_state {
		struct lt_error *fault; /* why it has not opened */
		uint64_t value_bytes; /* that have been parsed */
	} * states;
	struct lt_wholes wholes;
	struct lt_dcp_leaf *leaves; /* one for each of those */
};

static int list_other_ranks(struct checkpoint *c, const char *path, struct lt_error *err)
{
	struct lt_str folder = lt_path_folder(path);
	struct lt_listing all = { 0 };
	int ret;

	if (!lt_path_matches(LT_DCP_RANK_METADATA, lt_path_name(path), 0))
		return 0;
	ret = lt_list(&all, c->opener, folder.len ? LT_PATH("%.*s", (int)folder.len, path) : ".",
		      err);
	for (const struct lt_listed *e = all.entries; !ret && e && e < all.entries + all.count; e++)
		if (lt_path_matches(LT_DCP_RANK_METADATA, e->name, 0) &&
		    strcmp(e->name, lt_path_name(path)) != 0)
			ret = lt_listing_add(&c->names,
					     LT_PATH("%.*s%s", (int)folder.len, path, e->name),
					     LT_NAME_FILE, err);
	lt_listing_destroy(&all);
	return ret ? lt_fail_in(err, ret, "%s", path) : 0;
}

static int read_metadata(void *arg, size_t index, struct lt_error *err)
{
	struct checkpoint *c = arg;
	struct metadata *m = &c->metadata[index];
	struct lt_source *source;
	int ret =
		index ? lt_source_open(&source, c->opener, c->names.entries[index - 1].name, err) :
			0;

	if (ret)
		return ret;
	if (index)
		m->source = source;
	ret = lt_dcp_parse(&m->parsed, m->source, err);
	return ret ? lt_fail_in(err, ret, "%s", m->source->name) : 0;
}

static int collect_item(struct checkpoint *c, const struct lt_dcp_item *item, size_t first_file,
			struct lt_error *err)
{
	const struct lt_dcp_item *first;
	struct lt_whole *w;
	int ret = lt_wholes_get(&w, &c->wholes, item->name, err);

	if (ret)
		return ret;
	first = w->origin = w->origin ? w->origin : item;
	/* Each rank has its own values, and only the first's are listed. */
	if (first != item && (first->is_value || item->is_value))
		return 0;
	if (item->fault)
		return lt_whole_fail(w, item->fault, err);
	ret = lt_whole_describe(&c->wholes, w, item->dtype, item->shape, item->rank, err);
	for (size_t i = 0; !ret && !w->fault && i < item->count; i++) {
		item->chunks[i].file += (uint32_t)first_file;
		item->chunks[i].raw = item->is_value;
		ret = lt_whole_add_part(w, &item->chunks[i], err);
	}
	return ret;
}

static int collect_metadata(void *arg, size_t index, struct lt_error *err)
{
	struct checkpoint *c = arg;
	const struct metadata *m = &c->metadata[index];
	size_t first_file = c->files->count;
	int ret = lt_table_add_file(c->table, m->source, err);

	if (!ret)
		ret = lt_members_check(first_file + m->parsed.file_count, err);
	for (size_t i = 0; !ret && i < m->parsed.file_count; i++)
		ret = lt_data_files_add(c->files, m->parsed.files[i], err);
	for (size_t i = 0; !ret && i < m->parsed.count; i++)
		ret = collect_item(c, &m->parsed.items[i], first_file, err);
	return ret ? lt_fail_in(err, ret, "%s", m->source->name) : 0;
}

/* A file that does not open fails only its own tensors. */
static int open_file(void *arg, size_t index, struct lt_error *err)
{
	struct checkpoint *c = arg;
	struct lt_source *file;
	struct lt_error why;
	int ret = lt_data_file_open(&file, c->files, index, c->opener, &why);

	if (!ret)
		return 0;
	if (lt_is_transient(ret) || lt_source_replaced(lt_source_base(c->files->metadata)))
		return lt_fail(err, ret, "%s", why.message);
	c->states[index].fault = malloc(sizeof(why));
	if (!c->states[index].fault)
		return lt_fail_nomem(err);
	*c->states[index].fault = why;
	return 0;
}

static int collect_file(void *arg, size_t index, struct lt_error *err)
{
	struct checkpoint *c = arg;
	struct lt_source *file = c->files->files[index].source;

	return file ? lt_table_add_file(c->table, file, err) : 0;
}

static int check_files(struct checkpoint *c, struct lt_whole *w, struct lt_error *err)
{
	struct lt_error why;

	for (const struct lt_joined_part *p = w->parts; p && p < w->parts + w->count; p++) {
		if (c->states[p->file].fault)
			return lt_whole_fail(w, c->states[p->file].fault, err);
		if (lt_data_file_check(c->files->files[p->file].source, p, &why))
			return lt_whole_fail(w, &why, err);
	}
	return 0;
}

static int copy_members(struct lt_table *table, struct lt_table *from, struct lt_error *err)
{
	int ret = 0;

	lt_table_absorb(table, from);
	for (size_t i = 0; !ret && i < from->count; i++)
		ret = lt_table_add_entry(table, &from->entries[i], err);
	for (size_t i = 0; !ret && i < from->meta_count; i++)
		ret = lt_table_add_meta(table, from->meta[i].key, from->meta[i].value, err);
	return ret ? ret : lt_members_check(table->count, err);
}

/* Returns 1 once it is listed, 0 if torch.save has not written it, or an error. */
static int parse_value(struct checkpoint *c, const struct lt_whole *w, char **nesting,
		       struct lt_error *why)
{
	struct lt_table inner = { .nesting = nesting, .root_name = w->name };
	struct lt_source *file = c->files->files[w->parts->file].source, *window;
	const struct lt_format *format = NULL;
	char buf[LT_HEAD_MAX];
	struct lt_str head;
	int ret;

	if ((c->states[w->parts->file].value_bytes += w->parts->length) > file->size)
		return lt_fail(why, -EBADMSG, "corrupt metadata: its values overlap in %s",
			       file->name);
	ret = lt_window_open(&window, file, w->parts->offset, w->parts->length, why);
	if (ret)
		return ret;
	ret = lt_format_head(&head, buf, window, why);
	if (!ret)
		format = lt_format_recognise(head);
	if (format == &lt_format_archive || format == &lt_format_torch)
		ret = lt_format_parse(&inner, window, head, why);
	if (!ret && inner.format == lt_format_torch.name)
		ret = copy_members(c->table, &inner, why) ? why->code : 1;
	lt_table_destroy(&inner);
	lt_source_unref(window);
	return ret;
}

static int list_item(struct checkpoint *c, struct lt_whole *w, struct lt_dcp_leaf *leaf,
		     struct lt_error *err)
{
	int ret = c->opener.pickles ? 0 : check_files(c, w, err);
	struct lt_error why;
	struct lt_str name;

	leaf->item = w->origin;
	if (ret || !leaf->item->is_value)
		return ret ? ret : lt_whole_list(c->table, &c->wholes, w, err);
	if (c->opener.pickles) {
		name = lt_table_text(c->table, w->name);
		ret = name.data ? lt_table_add_meta(c->table, name, lt_meta_text(lt_cstr("pickle")),
						    err) :
				  lt_fail_nomem(err);
	} else if (!w->fault && w->count) {
		ret = parse_value(c, w, &leaf->text, &why);
		if (ret > 0)
			return 0;
		free(leaf->text);
		leaf->text = NULL;
		if (lt_is_transient(ret))
			return lt_fail(err, ret, "%s", why.message);
		ret = ret ? lt_whole_fail(w, &why, err) : 0;
	}
	return ret ? ret : lt_whole_list(c->table, &c->wholes, w, err);
}

/* Unlike PyTorch's own nesting, this one has the types of the keys and of the containers. */
static bool has_state(const struct checkpoint *c)
{
	return c->metadata->parsed.state.data && !c->opener.pickles;
}

static int add_state(struct checkpoint *c, struct lt_error *err)
{
	struct lt_str state = lt_table_text(c->table, c->metadata->parsed.state);

	if (!state.data)
		return lt_fail_nomem(err);
	return lt_table_add_meta(c->table, lt_cstr(LT_STATE_KEY), lt_meta_text(state), err);
}

static int list_items(struct checkpoint *c, struct lt_error *err)
{
	int ret = 0;

	/* So that a value is parsed without a wait for each. */
	for (size_t i = 0; !c->opener.pickles && i < c->wholes.count; i++)
		if (c->wholes.all[i].count && c->wholes.all[i].parts->raw &&
		    !c->states[c->wholes.all[i].parts->file].fault)
			c->files->store.advise(&c->files->store, c->wholes.all[i].parts);
	for (size_t i = 0; !ret && i < c->wholes.count; i++)
		ret = list_item(c, &c->wholes.all[i], &c->leaves[i], err);
	if (!ret && has_state(c))
		ret = add_state(c, err);
	if (!ret)
		ret = lt_table_seal(c->table, LT_DUPLICATES_REFUSE, err);
	if (!ret && !has_state(c))
		ret = lt_dcp_nesting(c->table, c->leaves, c->wholes.count, err);
	return ret ? lt_fail_in(err, ret, "%s", c->wholes.label) : 0;
}

static int assemble(struct checkpoint *c, struct lt_source *source, struct lt_error *err)
{
	struct lt_open_jobs jobs = { c->names.count + 1, read_metadata, collect_metadata, c };
	int ret;

	c->files = lt_data_files_new(source);
	c->metadata = calloc(jobs.count, sizeof(*c->metadata));
	if (!c->files || !c->metadata)
		return lt_fail_nomem(err);
	c->metadata->source = lt_source_ref(source);
	c->files->raw = c->opener.pickles;
	c->wholes = (struct lt_wholes){ source->name, &c->files->store, source,
					.compares_copies = c->opener.in_folder && !c->files->raw };
	ret = lt_open_parallel(&jobs, c->opener.ctx, source->name, err);
	if (ret)
		return ret;
	c->states = calloc(c->files->count + 1, sizeof(*c->states));
	c->leaves = calloc(c->wholes.count + 1, sizeof(*c->leaves));
	if (!c->states || !c->leaves)
		return lt_fail_nomem(err);
	jobs = (struct lt_open_jobs){ c->files->count, open_file, collect_file, c };
	ret = c->opener.pickles ? 0 : lt_open_parallel(&jobs, c->opener.ctx, source->name, err);
	return ret ? ret : list_items(c, err);
}

static void destroy(struct checkpoint *c)
{
	for (size_t i = 0; c->leaves && i < c->wholes.count; i++)
		free(c->leaves[i].text);
	for (size_t i = 0; c->states && i < c->files->count; i++)
		free(c->states[i].fault);
	for (size_t i = 0; c->metadata && i <= c->names.count; i++) {
		lt_table_destroy(&c->metadata[i].parsed.memory);
		lt_source_unref(c->metadata[i].source);
	}
	lt_wholes_destroy(&c->wholes);
	lt_part_store_unref(c->files ? &c->files->store : NULL);
	lt_listing_destroy(&c->names);
	free(c->leaves);
	free(c->states);
	free(c->metadata);
}

static int parse(struct lt_table *table, struct lt_opener opener, struct lt_source *source,
		 struct lt_str head, struct lt_error *err)
{
	struct checkpoint c = { .table = table, .opener = opener };
	int ret;

	if (lt_format_recognise(head) || !lt_dcp_recognise(head))
		return 0;
	table->format = lt_dcp_format;
	ret = list_other_ranks(&c, source->name, err);
	if (!ret)
		ret = assemble(&c, source, err);
	destroy(&c);
	return ret ? ret : 1;
}

const struct lt_assembler lt_assembler_dcp = { .parse = parse };
