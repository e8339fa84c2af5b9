// SPDX-License-Identifier: MIT
/* Saying what a folder holds, when that is no model that can be opened. */
#include <stdlib.h>

#include "catalog/assemble/assembler.h"
#include "catalog/forms.h"

/* No more files than this are read for the sake of a message. */
#define EXAMINED_MAX 16

/* Checkpoints that are folders, each by a file that it has. */
static const struct {
	const char *file, *what;
} foreign[] = {
	{ "saved_model.pb",
	  "a TensorFlow SavedModel, which is not supported; load it with tf.saved_model.load, and save its variables with np.savez" },
	{ "_CHECKPOINT_METADATA",
	  "an Orbax checkpoint, which is not supported; restore it with Orbax, and save its arrays as safetensors" },
};

static bool is_extracted(struct lt_opener opener, struct lt_str folder)
{
	int len = (int)folder.len;

	return lt_name_exists(opener, LT_PATH("%.*s" LT_TORCH_PICKLE, len, folder.data)) &&
	       (lt_name_exists(opener, LT_PATH("%.*sversion", len, folder.data)) ||
		lt_name_exists(opener, LT_PATH("%.*s.data/version", len, folder.data)) ||
		lt_name_is_folder(opener, LT_PATH("%.*sdata", len, folder.data)));
}

static int refuse_pickle(struct lt_table *table, struct lt_opener opener, struct lt_source *source,
			 struct lt_str head, struct lt_error *err)
{
	const char *name = lt_path_name(source->name);

	if (strcmp(name, LT_TORCH_PICKLE) != 0 || lt_format_recognise(head) ||
	    !is_extracted(opener, (struct lt_str){ source->name, (size_t)(name - source->name) }))
		return 0;
	lt_fail_extracted(err);
	return lt_fail_in(err, -ENOTSUP, "%s", source->name);
}

const struct lt_assembler lt_assembler_extracted = { .parse = refuse_pickle };

/* Fails with -ENOTSUP if the file is of a kind that has a name and is not read. */
static int name_file(const struct lt_folder *f, const char *name, struct lt_error *err)
{
	struct lt_opener opener = f->opener;
	struct lt_source *source;
	char buf[LT_HEAD_MAX];
	struct lt_error why;
	struct lt_str head;
	int ret;

	opener.unchecked = true;
	ret = lt_source_open(&source, opener, LT_PATH("%s/%s", f->path, name), &why);
	if (!ret) {
		ret = lt_format_head(&head, buf, source, &why);
		lt_source_unref(source);
	}
	if (lt_is_transient(ret))
		return lt_fail(err, ret, "%s", why.message);
	if (ret || lt_format_recognise(head) || lt_fail_unrecognised(head, &why) != -ENOTSUP)
		return 0;
	return lt_fail(err, -ENOTSUP, "%s: the folder holds no weights that can be read: %s: %s",
		       f->path, name, why.message);
}

int lt_folder_refuse_unread(const struct lt_folder *f, struct lt_error *err)
{
	size_t examined = 0;
	int ret = 0;

	if (lt_listing_find(&f->listing, LT_TORCH_PICKLE) &&
	    is_extracted(f->opener, lt_cstr(LT_PATH("%s/", f->path)))) {
		lt_fail_extracted(err);
		return lt_fail_in(err, -ENOTSUP, "%s", f->path);
	}
	for (size_t i = 0; i < ARRAY_SIZE(foreign); i++)
		if (lt_listing_find(&f->listing, foreign[i].file))
			return lt_fail(err, -ENOTSUP, "%s: %s", f->path, foreign[i].what);
	for (size_t i = 0; !ret && i < f->listing.count && examined < EXAMINED_MAX; i++) {
		const struct lt_listed *entry = &f->listing.entries[i];

		if (entry->name[0] == '.' || entry->kind == LT_NAME_FOLDER ||
		    !lt_weights_are_likely(entry->name))
			continue;
		examined++;
		ret = name_file(f, entry->name, err);
	}
	return ret;
}

bool lt_subfolder_has_weights(const struct lt_folder *f, const char *name)
{
	struct lt_listing listing = { 0 };
	bool found = false;

	if (lt_list(&listing, f->opener, LT_PATH("%s/%s", f->path, name), NULL))
		return false;
	for (size_t i = 0; !found && i < listing.count; i++)
		found = listing.entries[i].name[0] != '.' &&
			(lt_weights_are_likely(listing.entries[i].name) ||
			 lt_str_ends(lt_path_unpacked(listing.entries[i].name), ".npy"));
	lt_listing_destroy(&listing);
	return found;
}
