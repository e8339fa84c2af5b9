// SPDX-License-Identifier: MIT
/* A folder as the path of a save: the file that it stands for, and whether that may go there. */
#include "base/error.h"
#include "io/names.h"
#include "store/save.h"

#define DEFAULT_NAME "model.safetensors"
#define DCP_METADATA ".metadata"

bool lt_save_names_folder(const struct lt_save *s, const char *path, bool has_ending)
{
	if (s->opts.flags & LT_SAVE_VERBATIM || s->opts.record_offsets || s->opts.buffer || !*path)
		return false;
	return !*lt_path_name(path) ||
	       (!has_ending &&
		lt_name_is_folder((struct lt_opener){ .ctx = s->opts.context }, path));
}

int lt_save_file_in(char **out, const struct lt_save *s, const char *folder, struct lt_error *err)
{
	const char *name = s->opts.file_name ? s->opts.file_name : DEFAULT_NAME;

	if (strchr(name, '/'))
		return lt_fail(err, -EINVAL, "the file_name '%s' has a slash",
			       LT_SHOW(lt_cstr(name)));
	if (asprintf(out, "%s%s%s", folder, *lt_path_name(folder) ? "/" : "", name) >= 0)
		return 0;
	*out = NULL;
	return lt_fail_nomem(err);
}

int lt_save_check_folder(const struct lt_save *s, struct lt_error *err)
{
	struct lt_str folder = lt_path_folder(s->path);

	if (!lt_name_exists((struct lt_opener){ .ctx = s->opts.context },
			    LT_PATH("%.*s" DCP_METADATA, (int)folder.len, folder.data)))
		return 0;
	return lt_fail(
		err, -EEXIST,
		"the folder holds a distributed checkpoint (" DCP_METADATA
		"), and with a second model it would be unclear which to open; choose another folder, or remove that checkpoint");
}
