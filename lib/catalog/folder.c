// SPDX-License-Identifier: MIT
/* Finding the model in a folder. */
#include <dirent.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "catalog/catalog.h"
#include "format/format.h"

#define SHARD_ENDING "-[0-9][0-9][0-9][0-9][0-9]-of-[0-9][0-9][0-9][0-9][0-9].*"

/*
 * Model folders often hold the same weights in several formats. The first pattern with a match
 * decides. With no match, any file with a tensor format's content counts.
 */
static const char *const preference[] = {
	"*.safetensors.index*.json",
	"*.safetensors.ltz.index.json",
	"*.safetensors",
	"*.safetensors.@(ltz|zst)",
	"pytorch_model*.bin?(.ltz).index*.json",
	"*.index.json",
	LT_TORCH_WEIGHTS,
	(LT_TORCH_WEIGHTS ".@(ltz|zst)"),
	"*.gguf",
	"*.gguf.@(ltz|zst)",
	"*.np[yz]",
	"*.np[yz].@(ltz|zst)",
	NULL,
};

static int visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.' && entry->d_type != DT_DIR;
}

/* Returns 1, 0 or an error. */
static int holds_tensors(struct lt_opener opener, const char *folder, const char *name,
			 struct lt_error *err)
{
	char *path = lt_path_join(lt_cstr(folder), name), buf[LT_HEAD_MAX];
	struct lt_source *source;
	struct lt_str head;
	int ret;

	opener.unchecked = true;
	ret = path ? lt_source_open(&source, opener, path, err) : lt_fail_nomem_in(err, folder);
	free(path);
	if (!ret) {
		ret = lt_format_head(&head, buf, source, err);
		lt_source_unref(source);
	}
	if (!ret)
		return !!lt_format_recognise(head);
	/* One that is damaged counts, so that its own error is the one reported. */
	return lt_is_mishap(ret) ? ret : ret == -EBADMSG;
}

const char *lt_shard_number(const char *name)
{
	const char *dot = memrchr(name, '.', lt_path_unpacked(name).len),
		   *number = dot ? dot - lt_min(14, (size_t)(dot - name)) : name;

	return number > name && !fnmatch(SHARD_ENDING, number - 1, 0) ? number : NULL;
}

/* Whether the names are all shards of one set. */
static bool one_set(const char *const *names, size_t count)
{
	const char *first = lt_shard_number(names[0]);

	for (size_t i = 0; first && i < count; i++) {
		const char *number = lt_shard_number(names[i]);

		if (number != names[i] + (first - names[0]) ||
		    strncmp(names[i], names[0], (size_t)(first - names[0])) != 0 ||
		    strcmp(number + 5, first + 5) != 0)
			return false;
	}
	return first;
}

static int open_set(struct lt_table *table, struct lt_opener opener, const char *folder,
		    const char *const *names, size_t count, struct lt_error *err)
{
	const char *first = lt_shard_number(names[0]);
	size_t total = strtoul(first + strlen("00000-of-"), NULL, 10);

	/* Some such sets end at the total, and some before it. */
	if (!strtoul(first, NULL, 10))
		return lt_fail(
			err, -ENOENT,
			"%s: shards numbered from 0 need their index, to tell whether all are there",
			folder);
	for (size_t i = 0; i < total; i++)
		if (i == count || strtoul(lt_shard_number(names[i]), NULL, 10) != i + 1)
			return lt_fail(err, -ENOENT, "%s: the shard %.*s%05zu%s is missing", folder,
				       (int)(first - names[0]), names[0], i + 1, first + 5);
	return lt_catalog_shards(table, opener, folder, lt_cstr(folder), names, count, err);
}

static int open_child(struct lt_table *table, struct lt_opener opener, const char *folder,
		      const char *name, struct lt_error *err)
{
	char *path = lt_path_join(lt_cstr(folder), name);
	int ret = path ? lt_catalog_path(table, opener, path, err) : lt_fail_nomem(err);

	/* A save in one piece has removed the index since the folder was listed. */
	if (ret == -ENOENT && lt_str_ends(lt_cstr(name), LT_INDEX_ENDING) &&
	    lstat(path, &(struct stat){ 0 })) {
		path[strlen(path) - strlen(LT_INDEX_ENDING)] = 0;
		ret = lt_catalog_path(table, opener, path, err);
	}
	free(path);
	return ret;
}

int lt_catalog_snapshot(char *out, size_t size, const char *folder, struct lt_error *err)
{
	FILE *ref = fopen(LT_PATH("%s/refs/main", folder), "re");
	char commit[65];
	int ret = ref ? fscanf(ref, "%64[0-9a-f]", commit) == 1 : 0;

	if (ret)
		snprintf(out, size, "snapshots/%s", commit);
	else if ((!ref || ferror(ref)) && lt_is_mishap(lt_errno()))
		ret = lt_fail_sys(err, lt_errno(), "%s", folder);
	if (ref)
		fclose(ref);
	return ret;
}

static int open_choice(struct lt_table *table, struct lt_opener opener, const char *folder,
		       const char *const *names, size_t count, struct lt_error *err)
{
	char snapshot[80];
	int ret = count ? 0 : lt_catalog_snapshot(snapshot, sizeof(snapshot), folder, err);

	if (ret)
		return ret < 0 ? ret : open_child(table, opener, folder, snapshot, err);
	if (!count)
		return lt_fail(err, -ENOEXEC,
			       "%s: the folder holds no shard index and no tensor file", folder);
	if (one_set(names, count))
		return open_set(table, opener, folder, names, count, err);
	if (count > 1)
		return lt_fail(
			err, -EINVAL,
			"%s: the folder holds several models (%s, %s%s); open one by its path",
			folder, names[0], names[1], count > 2 ? " and more" : "");
	return open_child(table, opener, folder, names[0], err);
}

/* They are saved apart, so either may be the newer. */
static int check_one_form(const char *folder, const char *name, struct lt_error *err)
{
	const char *mark = strstr(name, ".safetensors" LT_PACKED_ENDING), *plain;

	if (!mark || !lt_path_matches("*.ltz?(" LT_INDEX_ENDING ")", name, 0))
		return 0;
	plain = LT_PATH("%s/%.*s.safetensors", folder, (int)(mark - name), name);
	if (access(plain, F_OK) && access(LT_PATH("%s" LT_INDEX_ENDING, plain), F_OK))
		return 0;
	return lt_fail(err, -EINVAL,
		       "%s: the folder holds several models (%s, %s); open one by its path", folder,
		       lt_path_name(plain), name);
}

int lt_catalog_folder(struct lt_table *table, struct lt_opener opener, const char *path,
		      struct lt_error *err)
{
	struct dirent **entries;
	int ret, total = scandir(path, &entries, visible, versionsort);
	const char **names;
	size_t count = 0;

	if (total < 0)
		return lt_fail_sys(err, lt_errno(), "%s", path);
	names = calloc((size_t)total + 1, sizeof(*names));
	ret = names ? 0 : lt_fail_nomem_in(err, path);
	for (size_t tier = 0; !ret && !count && tier < ARRAY_SIZE(preference); tier++) {
		for (int i = 0; !ret && i < total; i++) {
			const char *name = entries[i]->d_name;
			int found = preference[tier] ?
					    lt_path_matches(preference[tier], name, FNM_CASEFOLD) :
					    holds_tensors(opener, path, name, err);

			if (found > 0)
				names[count++] = name;
			else
				ret = found;
		}
	}
	for (int i = 0; !ret && i < total; i++)
		ret = check_one_form(path, entries[i]->d_name, err);
	if (!ret)
		ret = open_choice(table, opener, path, names, count, err);

	free(names);
	while (total--)
		free(entries[total]);
	free(entries);
	return ret;
}
