// SPDX-License-Identifier: MIT
/* Keeping the files that a model names within its folder. lazytensor-onnx(7) has the rules. */
#include "catalog/confine.h"

#include "catalog/catalog.h"

/* Whether @path is below the first @len bytes of @folder, and then below @child. */
static bool is_below(const char *path, const char *folder, size_t len, const char *child)
{
	return !strncmp(path, folder, len) && lt_str_starts(lt_cstr(path + len), child);
}

/*
 * The files of CACHE/models--NAME/snapshots/COMMIT are links into CACHE/models--NAME/blobs, and
 * those may be links into CACHE/blobs.
 */
static bool is_cached_blob(const char *path, const char *folder)
{
	for (const char *repo = folder; (repo = strstr(repo, "/models--")); repo++) {
		const char *end = strchr(repo + 1, '/');

		if (end && lt_str_starts(lt_cstr(end), "/snapshots/") &&
		    (is_below(path, folder, (size_t)(end - folder), "/blobs/") ||
		     is_below(path, folder, (size_t)(repo - folder), "/blobs/")))
			return true;
	}
	return false;
}

/* Where the model is a link too, @path may be what its target means by @name. */
static bool is_beside_target(const char *path, const char *target, const char *name)
{
	size_t len = target ? lt_path_folder(target).len : 0;

	return target && !strncmp(path, target, len) && !strcmp(path + len, name);
}

/* @real is where @name leads, or NULL if that is not known. */
static int check_target(struct lt_source *model, const char *name, const char *real,
			struct lt_error *err)
{
	const struct lt_scheme *scheme = lt_scheme_of(model->name);
	struct lt_str given = lt_path_folder(model->name);
	char folder[PATH_MAX];
	int ret = scheme->resolve(folder, LT_PATH("%.*s.", (int)given.len, given.data));

	if (ret || !real)
		return lt_fail(err, ret == -ENOMEM ? ret : -EPERM,
			       "cannot tell whether '%s' lies in the model's folder", name);
	if (is_below(real, folder, folder[1] ? strlen(folder) : 0, "/") ||
	    is_cached_blob(real, folder) ||
	    is_beside_target(real, scheme->real_name(lt_source_base(model)), name))
		return 0;
	return lt_fail(err, -EPERM,
		       "a link leads '%s' out of the model's folder; put the file itself there",
		       name);
}

/* Whether it is no link, and lies right in the folder. Telling that needs no real path. */
static bool is_own_entry(struct lt_source *opened, size_t folder_len)
{
	const struct lt_file_facts *facts = &lt_source_base(opened)->facts;
	struct lt_name_info info;

	return !strchr(opened->name + folder_len, '/') &&
	       !lt_scheme_of(opened->name)->probe(&info, opened->ctx, opened->name, false) &&
	       info.kind == LT_NAME_FILE && info.id[0] == facts->device &&
	       info.id[1] == facts->inode;
}

/* In a URL, an escape could spell "..". */
static bool is_plain_name(const struct lt_scheme *scheme, struct lt_str name)
{
	return strlen(name.data) == name.len && lt_name_stays_inside(name.data) &&
	       (scheme == &lt_scheme_local || !strpbrk(name.data, "%?#\\"));
}

int lt_open_confined(struct lt_source **out, struct lt_opener opener, struct lt_source *model,
		     struct lt_str name, struct lt_error *err)
{
	const struct lt_scheme *scheme = lt_scheme_of(model->name);
	struct lt_str folder = lt_path_folder(model->name);
	const char *path, *relative = name.data;
	char real[PATH_MAX];
	int ret;

	if (!is_plain_name(scheme, name))
		return lt_fail(err, -EPERM, "'%s' is not a path within the model's folder",
			       LT_SHOW(name));
	while (lt_str_starts(lt_cstr(relative), "./"))
		relative += 1 + strspn(relative + 1, "/");
	path = LT_PATH("%.*s%s", (int)folder.len, folder.data, relative);
	/* This check keeps a file outside from even being opened. */
	if (scheme->resolve && !scheme->resolve(real, path)) {
		ret = check_target(model, relative, real, err);
		if (ret)
			return ret;
	}
	ret = lt_source_open(out, opener, path, err);
	if (ret || !scheme->resolve)
		return ret;
	if (is_own_entry(*out, folder.len))
		return 0;
	/* This one is of what was opened, which can be a packed form, or a link made since. */
	ret = check_target(model, (*out)->name + folder.len,
			   scheme->real_name(lt_source_base(*out)), err);
	if (ret)
		lt_source_unref(*out);
	return ret;
}
