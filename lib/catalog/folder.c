// SPDX-License-Identifier: MIT
/* Choosing the model in a folder. lt_file_open(3) has the rules. */
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "catalog/assemble/distributed/distributed.h"
#include "catalog/catalog.h"
#include "catalog/forms.h"
#include "format/format.h"

/* Of a message, so that its remedy still fits. */
#define LIST_BYTES 512
/* No more than this are listed to find which have weights. */
#define SUBFOLDERS_MAX 64

/* In the order that transformers tries them in, and then diffusers. */
static const char *const standard_names[] = {
	"model.safetensors",
	"pytorch_model.bin",
	"diffusion_pytorch_model.safetensors",
	"diffusion_pytorch_model.bin",
};
static const char *const adapter_names[] = { "adapter_model.safetensors", "adapter_model.bin" };

struct list {
	char text[LIST_BYTES + NAME_MAX + 64];
	size_t len, left_out;
};

static void list_add(struct list *list, const char *name)
{
	if (list->len && list->len + strlen(name) > LIST_BYTES)
		list->left_out++;
	else
		list->len +=
			(size_t)snprintf(list->text + list->len, sizeof(list->text) - list->len,
					 "%s%s", list->len ? ", " : "", name);
}

static const char *list_text(struct list *list)
{
	if (list->left_out)
		snprintf(list->text + list->len, sizeof(list->text) - list->len, " and %zu more",
			 list->left_out);
	return list->text;
}

int lt_folder_refuse(const struct lt_folder *f, int code, const char *what, struct lt_error *err)
{
	const struct lt_weights_name *last_shard = NULL;
	struct list list = { 0 };

	for (const struct lt_weights_name *file = f->files; file < f->files + f->count; file++) {
		/* One shard stands for its set. */
		if (file->form == LT_FORM_SHARD) {
			if (last_shard && lt_weights_same_set(file, last_shard))
				continue;
			last_shard = file;
		}
		list_add(&list, file->name);
	}
	return lt_fail(err, code, "%s: the folder holds %s (%s); %s", f->path, what,
		       list_text(&list),
		       code == -ENOTSUP ? "join them with the program that wrote them" :
					  "open one by its path");
}

typedef bool test_fn(const struct lt_weights_name *file);

static bool any(const struct lt_folder *f, test_fn *test)
{
	for (size_t i = 0; i < f->count; i++)
		if (test(&f->files[i]))
			return true;
	return false;
}

static void drop(struct lt_folder *f, test_fn *test)
{
	size_t kept = 0;

	for (size_t i = 0; i < f->count; i++)
		if (!test(&f->files[i]))
			f->files[kept++] = f->files[i];
	f->count = kept;
}

static bool is_dropped(const struct lt_weights_name *file)
{
	return !file->whole[0];
}

/* Drops all but the forms of the model that would be called @whole. */
static void keep_only(struct lt_folder *f, const char *whole)
{
	char wanted[NAME_MAX + 1];

	snprintf(wanted, sizeof(wanted), "%s", whole);
	for (size_t i = 0; i < f->count; i++)
		if (strcmp(f->files[i].whole, wanted) != 0)
			f->files[i].whole[0] = '\0';
	drop(f, is_dropped);
}

static int by_name(const void *name, const void *file)
{
	return strverscmp(name, ((const struct lt_weights_name *)file)->name);
}

static struct lt_weights_name *find_file(const struct lt_folder *f, const char *name)
{
	return bsearch(name, f->files, f->count, sizeof(*f->files), by_name);
}

/* The first of @names that is there whole or with an index, or else as bare shards; or NULL. */
static const char *first_present(const struct lt_folder *f, const char *const *names, size_t count)
{
	for (int shards = 0; shards < 2; shards++)
		for (size_t n = 0; n < count; n++)
			for (size_t i = 0; i < f->count; i++)
				if ((f->files[i].form == LT_FORM_SHARD) == shards &&
				    !strcmp(f->files[i].whole, names[n]))
					return names[n];
	return NULL;
}

/* Returns 1, 0 or an error. */
static int holds_tensors(const struct lt_folder *f, const char *name, struct lt_error *err)
{
	char *path = lt_path_join(lt_cstr(f->path), name), buf[LT_HEAD_MAX];
	struct lt_opener opener = f->opener;
	struct lt_source *source;
	struct lt_str head;
	int ret;

	opener.unchecked = true;
	ret = path ? lt_source_open(&source, opener, path, err) : lt_fail_nomem_in(err, f->path);
	free(path);
	if (!ret) {
		ret = lt_format_head(&head, buf, source, err);
		lt_source_unref(source);
	}
	/* An ONNX model is an export of other weights, and counts only where there are none. */
	if (!ret)
		return lt_format_recognise(head) && !lt_format_onnx.recognise(head);
	/* One that is damaged counts, so that its own error is the one reported. */
	return lt_is_transient(ret) ? ret : ret == -EBADMSG;
}

static bool is_named_as_tensors(const struct lt_weights_name *file)
{
	return file->format < LT_WEIGHTS_CHECKPOINT || file->form == LT_FORM_INDEX;
}

static bool is_named_as_model(const struct lt_weights_name *file)
{
	return is_named_as_tensors(file) && !lt_weights_is_side_file(file);
}

/* A folder can have any number of other files, so those are read only if no name tells. */
static int drop_other_content(struct lt_folder *f, struct lt_error *err)
{
	bool named = any(f, is_named_as_model);

	for (struct lt_weights_name *file = f->files; file < f->files + f->count; file++) {
		int found = is_named_as_tensors(file);

		if (!found && (!named || file->format == LT_WEIGHTS_CHECKPOINT))
			found = holds_tensors(f, file->name, err);
		if (found < 0)
			return found;
		if (!found)
			file->whole[0] = '\0';
	}
	drop(f, is_dropped);
	return 0;
}

static bool is_no_side_file(const struct lt_weights_name *file)
{
	return !lt_weights_is_side_file(file);
}

static bool is_model_format(const struct lt_weights_name *file)
{
	return file->format < LT_WEIGHTS_NUMPY;
}

static bool is_numpy(const struct lt_weights_name *file)
{
	return file->format == LT_WEIGHTS_NUMPY;
}

static bool is_one_model(const struct lt_folder *f)
{
	for (size_t i = 1; i < f->count; i++)
		if (!lt_weights_same_model(f->files, &f->files[i]))
			return false;
	return true;
}

/* An index's shards can be called anything, and are no models of their own. */
static int drop_indexed(struct lt_folder *f, struct lt_error *err)
{
	struct lt_weights_name *index = NULL, *shard;
	struct lt_table table = { 0 };
	int ret;

	for (struct lt_weights_name *file = f->files; file < f->files + f->count; file++) {
		if (file->form != LT_FORM_INDEX)
			continue;
		if (index && !lt_weights_same_model(index, file))
			return 0;
		if (!index || file->format < index->format)
			index = file;
	}
	if (!index)
		return 0;
	ret = lt_folder_open_child(&table, f, index->name, err);
	for (size_t i = 1; !ret && i < table.file_count; i++) {
		shard = find_file(f, lt_path_name(table.files[i]->name));
		if (shard && shard != index)
			shard->whole[0] = '\0';
	}
	lt_table_destroy(&table);
	/* Other programs' indexes have such names too. */
	if (ret == -ENOEXEC && index->format == LT_WEIGHTS_UNKNOWN) {
		index->whole[0] = '\0';
		ret = 0;
	}
	drop(f, is_dropped);
	return ret;
}

/* The file in the best format, or NULL if two names are equally good. */
static const struct lt_weights_name *best_format(const struct lt_folder *f)
{
	const struct lt_weights_name *best = f->files;

	for (size_t i = 1; i < f->count; i++)
		if (f->files[i].format < best->format)
			best = &f->files[i];
	for (size_t i = 0; i < f->count; i++)
		if (f->files[i].format == best->format &&
		    strcmp(f->files[i].whole, best->whole) != 0)
			return NULL;
	return best;
}

/* With no standard name, the folder must hold one model and no other. */
static int choose_only_model(struct lt_folder *f, bool has_config, struct lt_error *err)
{
	const struct lt_weights_name *best;
	int ret;

	if (!any(f, is_no_side_file)) {
		ret = lt_folder_refuse_unread(f, err);
		return ret ? ret : lt_folder_refuse(f, -ENOEXEC, "no model, only side files", err);
	}
	drop(f, lt_weights_is_side_file);
	if (any(f, lt_weights_is_dcp_data))
		return lt_fail(
			err, -ENOENT,
			"%s: the folder holds a distributed checkpoint with no .metadata; its save has not finished, or a copy has left that hidden file out",
			f->path);
	if (any(f, lt_weights_is_rank_part))
		return lt_folder_refuse(f, -ENOTSUP, "the parts of a distributed checkpoint", err);
	if (!is_one_model(f)) {
		ret = drop_indexed(f, err);
		if (ret)
			return ret;
	}
	if (!is_one_model(f) && any(f, is_model_format))
		drop(f, is_numpy);
	best = is_one_model(f) ? best_format(f) : NULL;
	if (!best)
		return lt_folder_refuse(f, -EINVAL, "several models", err);
	if (has_config && lt_weights_is_variant(best))
		return lt_folder_refuse(f, -EINVAL, "only a variant of its model", err);
	keep_only(f, best->whole);
	return 0;
}

/* For a folder whose models, if it has any, are in its subfolders. */
static int refuse_parent(const struct lt_folder *f, int code, const char *what,
			 struct lt_error *err)
{
	struct list list = { 0 }, with_weights = { 0 };
	size_t count = 0;

	for (size_t i = 0; i < f->listing.count; i++) {
		const char *name = f->listing.entries[i].name;

		if (name[0] == '.' || f->listing.entries[i].kind != LT_NAME_FOLDER)
			continue;
		list_add(&list, name);
		if (count++ < SUBFOLDERS_MAX && lt_subfolder_has_weights(f, name))
			list_add(&with_weights, name);
	}
	if (with_weights.len && count <= SUBFOLDERS_MAX)
		list = with_weights;
	if (!list.len)
		return lt_fail(err, code, "%s: the folder holds %s", f->path, what);
	return lt_fail(err, code, "%s: the folder holds %s; open one of its subfolders (%s)",
		       f->path, what, list_text(&list));
}

int lt_catalog_snapshot(char *out, size_t size, struct lt_context *ctx, const char *folder,
			struct lt_error *err)
{
	struct lt_source *ref;
	char commit[65] = "";
	int ret = lt_scheme_open(&ref, ctx, LT_PATH("%s/refs/main", folder), NULL);

	if (!ret) {
		ret = lt_source_read(ref, commit, lt_min(ref->size, sizeof(commit) - 1), 0, NULL);
		lt_source_unref(ref);
	}
	if (ret)
		return lt_is_transient(ret) ? lt_fail_sys(err, ret, "%s", folder) : 0;
	commit[strspn(commit, "0123456789abcdef")] = '\0';
	snprintf(out, size, "snapshots/%s", commit);
	return commit[0] != '\0';
}

static int open_snapshot(struct lt_table *table, const struct lt_folder *f, struct lt_error *err)
{
	char snapshot[80];
	int ret = lt_catalog_snapshot(snapshot, sizeof(snapshot), f->opener.ctx, f->path, err);

	if (!ret)
		ret = lt_folder_refuse_unread(f, err);
	if (!ret)
		return refuse_parent(f, -ENOEXEC, "no shard index and no tensor file", err);
	return ret < 0 ? ret : lt_folder_open_child(table, f, snapshot, err);
}

/* Returns 1 if config.json names the weights and they are open, 0 if it names none, or an error. */
static int open_configured(struct lt_table *table, const struct lt_folder *f, struct lt_error *err)
{
	char *config = lt_path_join(lt_cstr(f->path), "config.json"), *name = NULL;
	int ret = config ? lt_config_weights(&name, f->opener, config, err) : lt_fail_nomem(err);

	if (name && lt_name_is_folder(f->opener, LT_PATH("%s/%s", f->path, name)))
		ret = lt_fail(err, -EISDIR, "%s: it names a folder as the weights", config);
	else if (name)
		ret = lt_folder_open_child(table, f, name, err);
	if (name && ret == -ENOENT)
		ret = lt_fail_in(err, ret, "%s: its transformers_weights", config);
	if (name && !ret) {
		table->config = lt_table_text(table, lt_cstr(config)).data;
		ret = table->config ? 1 : lt_fail_nomem(err);
	}
	free(name);
	free(config);
	return ret;
}

static bool is_base_variant(const struct lt_weights_name *file)
{
	return lt_weights_is_variant(file) && !lt_str_starts(lt_cstr(file->whole), "adapter_");
}

static int open_model(struct lt_table *table, struct lt_folder *f, struct lt_error *err)
{
	bool has_config = find_file(f, "config.json");
	int ret = lt_folder_open_dcp(table, f, err);
	const char *standard;

	if (!ret && has_config)
		ret = open_configured(table, f, err);
	if (ret)
		return ret < 0 ? ret : 0;
	standard = first_present(f, standard_names, ARRAY_SIZE(standard_names));
	if (!standard && !any(f, is_base_variant))
		standard = first_present(f, adapter_names, ARRAY_SIZE(adapter_names));
	if (standard) {
		keep_only(f, standard);
		return lt_folder_open_forms(table, f, err);
	}
	if (find_file(f, "model_index.json"))
		return refuse_parent(f, -EINVAL, "a diffusers pipeline of several models", err);
	ret = lt_folder_open_dataset(table, f, err);
	if (!ret)
		ret = drop_other_content(f, err);
	if (!ret && !any(f, is_no_side_file))
		ret = lt_folder_open_onnx(table, f, err);
	if (!ret)
		ret = lt_folder_open_ranks(table, f, err);
	if (ret)
		return ret < 0 ? ret : 0;
	if (!f->count)
		return open_snapshot(table, f, err);
	ret = choose_only_model(f, has_config, err);
	return ret ? ret : lt_folder_open_forms(table, f, err);
}

/* Only a scheme that is not local can have a name that is too long to be parsed. */
static bool is_visible_file(const struct lt_listed *entry)
{
	return entry->name[0] != '.' && entry->kind != LT_NAME_FOLDER &&
	       !lt_str_ends(lt_cstr(entry->name), LT_SUMS_ENDING) &&
	       strlen(entry->name) <= NAME_MAX;
}

int lt_catalog_folder(struct lt_table *table, struct lt_opener opener, const char *path,
		      struct lt_error *err)
{
	struct lt_folder f = { .path = path, .opener = opener };
	const struct lt_scheme *scheme = lt_scheme_of(path);
	const char *bare =
		LT_PATH("%.*s", (int)strlen(path) - lt_str_ends(lt_cstr(path), "/"), path);
	int ret = scheme->list ? lt_list(&f.listing, opener, path, err) :
				 lt_folder_guess(&f.listing, opener, path, err);

	if (ret)
		return scheme->list ? lt_fail_in(err, ret, "%s", path) : ret;
	/* Names are made by adding a slash, and only a filesystem takes two for one. */
	if (scheme != &lt_scheme_local)
		f.path = bare;
	f.files = calloc(f.listing.count + 1, sizeof(*f.files));
	for (size_t i = 0; f.files && i < f.listing.count; i++)
		if (is_visible_file(&f.listing.entries[i]))
			lt_weights_name_parse(&f.files[f.count++], f.listing.entries[i].name);
	ret = f.files ? open_model(table, &f, err) : lt_fail_nomem_in(err, path);
	free(f.files);
	lt_listing_destroy(&f.listing);
	return ret;
}
