// SPDX-License-Identifier: MIT
/* Choosing the ONNX model in a folder that has no other weights. */
#include "base/error.h"
#include "catalog/forms.h"

/* The subfolder in which models on the Hugging Face hub keep their ONNX files. */
#define EXPORTS "onnx"

static bool is_onnx(const struct lt_listed *entry)
{
	return entry->kind != LT_NAME_FOLDER && entry->name[0] != '.' &&
	       strlen(entry->name) <= NAME_MAX &&
	       lt_str_ends(lt_path_unpacked(entry->name), ".onnx");
}

/* The listing is in order, so a plain file comes before its packed forms. */
static const char *only_model(const struct lt_listing *listing, size_t *count)
{
	const char *first = NULL;

	*count = 0;
	for (const struct lt_listed *e = listing->entries; e < listing->entries + listing->count;
	     e++) {
		if (!is_onnx(e))
			continue;
		/* Its variants, such as model_fp16.onnx, lie beside it. */
		if (lt_str_is(lt_path_unpacked(e->name), "model.onnx"))
			return e->name;
		if (!first)
			first = e->name;
		else if (lt_str_equal(lt_path_unpacked(e->name), lt_path_unpacked(first)))
			continue;
		++*count;
	}
	return *count == 1 ? first : NULL;
}

/* Another subfolder could hold the weights that were exported. */
static bool has_only_exports(const struct lt_listing *listing)
{
	const struct lt_listed *exports = lt_listing_find(listing, EXPORTS);

	for (const struct lt_listed *e = listing->entries; e < listing->entries + listing->count;
	     e++)
		if (e != exports && e->kind == LT_NAME_FOLDER && e->name[0] != '.')
			return false;
	return exports && exports->kind == LT_NAME_FOLDER;
}

static int refuse_several(struct lt_folder *f, struct lt_error *err)
{
	f->count = 0;
	for (size_t i = 0; i < f->listing.count; i++)
		if (is_onnx(&f->listing.entries[i]))
			lt_weights_name_parse(&f->files[f->count++], f->listing.entries[i].name);
	return lt_folder_refuse(f, -EINVAL, "several models", err);
}

int lt_folder_open_onnx(struct lt_table *table, struct lt_folder *f, struct lt_error *err)
{
	size_t count;
	const char *name = only_model(&f->listing, &count);
	int ret;

	if (!name && count)
		return refuse_several(f, err);
	if (!name && has_only_exports(&f->listing))
		name = EXPORTS;
	if (!name)
		return 0;
	ret = lt_folder_open_child(table, f, name, err);
	return ret ? ret : 1;
}
