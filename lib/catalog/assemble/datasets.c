// SPDX-License-Identifier: MIT
/* What Hugging Face's datasets saves: Arrow files that a state.json lists, or splits of those. */
#include <jansson.h>

#include "base/url.h"
#include "catalog/assemble/assembler.h"
#include "catalog/forms.h"
#include "catalog/parallel.h"
#include "format/arrow/arrow.h"
#include "format/json.h"
#include "io/remote/headers.h"

#define STATE "state.json"
#define SPLITS "dataset_dict.json"
/* Of the splits' names in a message. */
#define NAMES_BYTES 400

struct shards {
	struct lt_opener opener;
	struct lt_source *state;
	const json_t *list;
	struct lt_arrow_file *files;
	struct lt_table *table;
};

/* The names are text, in which "%2e%2e" and "?" must not mean what they do in a URL. */
static int open_listed(struct lt_source **out, const struct shards *s, const char *name,
		       struct lt_error *err)
{
	bool is_url = lt_url_is_http(s->state->name);
	char *escaped = is_url ? lt_url_encode(lt_cstr(name), "/") : strdup(name);
	char *path = escaped ? lt_path_join(lt_path_folder(s->state->name), escaped) : NULL;
	int ret = path ? lt_source_open(out, s->opener, path, err) : lt_fail_nomem(err);

	free(escaped);
	free(path);
	return ret == -ENOENT ?
		       lt_fail(err, ret, "%s: the shard %s is missing", s->state->name, name) :
		       ret;
}

static int read_shard(void *arg, size_t index, struct lt_error *err)
{
	const struct shards *s = arg;
	const char *name =
		json_string_value(json_object_get(json_array_get(s->list, index), "filename"));
	struct lt_source *source;
	char buf[LT_HEAD_MAX];
	struct lt_str head;
	int ret;

	if (!name || !lt_name_stays_inside(name))
		return lt_fail(err, -EBADMSG, "%s: its data file %zu is no file inside the folder",
			       s->state->name, index);
	ret = open_listed(&source, s, name, err);
	if (ret)
		return ret;
	s->files[index].reads_nulls = s->table->reads_nulls;
	ret = lt_format_head(&head, buf, source, err);
	if (!ret) {
		ret = lt_format_arrow.recognise(head) ?
			      lt_arrow_read(&s->files[index], source, err) :
			      lt_fail_unrecognised(head, err);
		if (!ret && s->files[index].unfinished)
			ret = lt_fail(err, -EBADMSG, "truncated: its stream has no end marker");
		if (ret)
			lt_fail_in(err, ret, "%s", source->name);
	}
	lt_source_unref(source);
	return ret;
}

/* A list that named one file many times could cost far more than the files have. */
static int add_shard(void *arg, size_t index, struct lt_error *err)
{
	const struct shards *s = arg;
	struct lt_source *source = s->files[index].source;

	for (size_t i = 0; i < index; i++)
		if (lt_same_file(lt_source_base(s->files[i].source), lt_source_base(source)) &&
		    lt_path_name(source->name)[0] &&
		    !strcmp(lt_path_name(s->files[i].source->name), lt_path_name(source->name)))
			return lt_fail(err, -EBADMSG, "%s: it lists %s twice", s->state->name,
				       source->name);
	return lt_table_add_file(s->table, source, err);
}

static int open_shards(struct shards *s, const json_t *root, struct lt_error *err)
{
	size_t count = json_array_size(s->list);
	struct lt_open_jobs jobs = { count, read_shard, add_shard, s };
	int ret;

	if (json_array_size(json_object_get(root, "_indices_data_files")))
		return lt_fail(
			err, -ENOTSUP,
			"%s: an early version of datasets has saved it with an index map; load it with datasets, and save it again",
			s->state->name);
	if (!count)
		return lt_fail(err, -ENOEXEC, "%s: the dataset has no data files", s->state->name);
	s->files = calloc(count, sizeof(*s->files));
	s->table->format = lt_format_arrow.name;
	ret = s->files ? lt_table_add_file(s->table, s->state, err) : lt_fail_nomem(err);
	if (!ret)
		ret = lt_open_parallel(&jobs, s->opener.ctx, s->state->name, err);
	if (!ret && (ret = lt_arrow_add_columns(s->table, s->state, s->files, count, err)))
		lt_fail_in(err, ret, "%s", s->state->name);
	for (size_t i = 0; s->files && i < count; i++)
		lt_arrow_destroy(&s->files[i]);
	free(s->files);
	return ret;
}

static int parse_state(struct lt_table *table, struct lt_opener opener, struct lt_source *source,
		       struct lt_str head, struct lt_error *err)
{
	struct shards s = { .opener = opener, .state = source, .table = table };
	json_t *root = NULL;
	char *text = NULL;
	int ret;

	if (strcmp(lt_path_name(source->name), STATE) != 0 || !lt_format_is_json(head))
		return 0;
	ret = lt_json_read_text(&text, source, err);
	if (!ret)
		ret = lt_json_load(&root, text, source->size, JSON_DECODE_INT_AS_REAL, err);
	free(text);
	if (ret)
		return lt_fail_in(err, ret, "%s", source->name);
	s.list = json_object_get(root, "_data_files");
	if (s.list)
		ret = open_shards(&s, root, err);
	if (s.list && !ret)
		ret = 1;
	json_decref(root);
	return ret;
}

static int open_split(struct lt_table *table, const struct lt_folder *f, const json_t *splits,
		      struct lt_error *err)
{
	const char *first = json_string_value(json_array_get(splits, 0));
	char names[2 * NAMES_BYTES] = "";
	size_t len = 0;

	if (!first || !lt_name_stays_inside(first) || strpbrk(first, "%?"))
		return lt_fail(err, -EBADMSG, "%s: its " SPLITS " names no split inside the folder",
			       f->path);
	if (json_array_size(splits) == 1)
		return lt_folder_open_child(table, f, LT_PATH("%s/" STATE, first), err);
	for (size_t i = 0; i < json_array_size(splits) && len < NAMES_BYTES; i++) {
		const char *name = json_string_value(json_array_get(splits, i));

		len += (size_t)snprintf(names + len, sizeof(names) - len, "%s%s", i ? ", " : "",
					LT_SHOW(lt_cstr(name ? name : "?")));
	}
	return lt_fail(
		err, -EINVAL,
		"%s: the folder holds a dataset of several splits; open one of its subfolders (%s)",
		f->path, names);
}

int lt_folder_open_dataset(struct lt_table *table, const struct lt_folder *f, struct lt_error *err)
{
	json_t *root;
	int ret;

	if (lt_listing_find(&f->listing, STATE) &&
	    lt_listing_find(&f->listing, "dataset_info.json")) {
		ret = lt_folder_open_child(table, f, STATE, err);
		return ret ? ret : 1;
	}
	if (!lt_listing_find(&f->listing, SPLITS))
		return 0;
	ret = lt_config_read(&root, f->opener, LT_PATH("%s/" SPLITS, f->path), "\"splits\"", err);
	if (!ret)
		ret = open_split(table, f, json_object_get(root, "splits"), err);
	json_decref(root);
	return ret ? ret : 1;
}

const struct lt_assembler lt_assembler_datasets = { .parse = parse_state };
