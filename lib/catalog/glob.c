// SPDX-License-Identifier: MIT
/* One tensor from each of many files. */
#include <lazytensor/file.h>
#include <search.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "catalog/call.h"
#include "catalog/catalog.h"
#include "catalog/pattern.h"
#include "tensor/tensor.h"

struct lt_str lt_path_stem(const char *path)
{
	static const char *const endings[] = { ".bin", ".ckpt", ".gguf", ".npy",
					       ".npz", ".pt",	".pth",	 ".safetensors" };
	struct lt_str name = lt_path_unpacked(path);

	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		if (lt_str_ends(name, endings[i]))
			return (struct lt_str){ path, name.len - strlen(endings[i]) };
	return name;
}

static int take(struct lt_tensor **out, const struct lt_file *file, const char *path,
		const char *name, struct lt_error *err)
{
	if (name)
		return lt_file_tensor(out, file, name, err);
	if (lt_file_count(file) == 1 || !strcmp(lt_file_format(file), "megatron"))
		return lt_file_tensor_at(out, file, 0, err);
	return lt_fail(err, -EINVAL, "%s: it holds %zu tensors, so one must be named", path,
		       lt_file_count(file));
}

struct list {
	struct lt_tensor **tensors;
	size_t count;
	const char *name;
	struct lt_open_call call;
};

static int append(struct list *list, const char *path, struct lt_error *err)
{
	struct lt_tensor **more =
		reallocarray(list->tensors, list->count + 1, sizeof(struct lt_tensor *));
	struct lt_file *file;
	int ret;

	if (!more)
		return lt_fail_nomem_in(err, path);
	list->tensors = more;
	ret = lt_file_new(&file, &list->call, NULL, path, err);
	if (ret)
		return ret;
	ret = take(&more[list->count], file, path, list->name, err);
	list->count += !ret;
	lt_file_unref(file);
	return ret;
}

static int by_stem(const void *a, const void *b)
{
	struct lt_str x = lt_path_stem(a), y = lt_path_stem(b);

	return x.len != y.len ? (x.len > y.len) - (x.len < y.len) : memcmp(x.data, y.data, x.len);
}

/*
 * Drops the last tensor if its file is among those @taken: a folder, an index and each part of a
 * split GGUF all lead to the same shard.
 */
static int keep_if_new(struct list *list, void **taken, struct lt_error *err)
{
	const char *path = lt_tensor_origin(list->tensors[list->count - 1], NULL);
	const char **first = tsearch(path, taken, by_stem);
	struct lt_str name = lt_path_unpacked(path), other;

	if (!first)
		return lt_fail_nomem_in(err, path);
	if (*first == path)
		return 0;
	other = lt_path_unpacked(*first);
	if (other.len != name.len || memcmp(other.data, name.data, name.len) != 0)
		return lt_fail(
			err, -EINVAL,
			"%s and %s both match, and may be the same data in two formats; end the pattern as one of them ends, or list the files",
			*first, path);
	lt_tensor_unref(list->tensors[--list->count]);
	return 0;
}

/* The plain file stands for its packed forms, and the .ltz for the .zst. */
static bool other_form_matched(const struct lt_paths *found, const char *path)
{
	struct lt_str plain = lt_path_unpacked(path);

	return (path[plain.len] && lt_paths_have(found, LT_PATH("%.*s", (int)plain.len, path))) ||
	       (!strcmp(path + plain.len, LT_ZSTD_ENDING) &&
		lt_paths_have(found, LT_PATH("%.*s" LT_PACKED_ENDING, (int)plain.len, path)));
}

/* Both files of a Megatron pair lead to its tokens, which must not be taken twice. */
static int index_matched_too(const struct lt_paths *found, const char *path, struct lt_context *ctx,
			     struct lt_error *err)
{
	struct lt_source *index;
	int ret = lt_catalog_pair(&index, (struct lt_opener){ .ctx = ctx, .unchecked = true }, path,
				  err);
	bool matched;

	if (ret <= 0)
		return lt_is_mishap(ret) ? ret : 0;
	matched = lt_paths_have(found, index->name);
	lt_source_unref(index);
	return matched;
}

static int take_match(struct list *list, void **taken, const struct lt_paths *found,
		      const char *path, struct lt_error *err)
{
	int ret;

	if (lt_str_ends(lt_cstr(path), LT_SUMS_ENDING) || other_form_matched(found, path))
		return 0;
	ret = list->call.opts.raw ? 0 :
				    index_matched_too(found, path, list->call.opts.context, err);
	if (ret)
		return ret < 0 ? ret : 0;
	ret = append(list, path, err);
	return ret ? ret : keep_if_new(list, taken, err);
}

static void leave(void *path)
{
}

static int take_matches(struct list *list, const char *pattern, struct lt_error *err)
{
	size_t had = list->count;
	struct lt_paths found = { 0 };
	void *taken = NULL;
	int ret;

	if (!strpbrk(pattern, "*?[") || !access(pattern, F_OK))
		return append(list, pattern, err);
	ret = lt_pattern_expand(&found, pattern, err);
	for (size_t i = 0; !ret && i < found.count; i++)
		ret = take_match(list, &taken, &found, found.at[i], err);
	if (!ret && list->count == had)
		ret = lt_fail(err, -ENOENT, "%s: %s", pattern,
			      found.count ? "only checksum files match" : "no file matches");
	for (size_t i = had; i < list->count; i++)
		list->tensors[i]->storage->match = i - had + 1;
	tdestroy(taken, leave);
	lt_paths_destroy(&found);
	return ret;
}

int lt_tensors_open(struct lt_tensor ***out, size_t *count, const char *const *paths,
		    size_t path_count, const char *name, const struct lt_file_opts *user,
		    struct lt_error *err)
{
	struct list list = { .name = name };
	int ret = lt_open_call_begin(&list.call, user, err);

	if (ret)
		return ret;
	if (!path_count)
		ret = lt_fail(err, -EINVAL, "there are no paths to open");
	for (size_t i = 0; !ret && i < path_count; i++)
		ret = take_matches(&list, paths[i], err);
	lt_open_call_end(&list.call);
	if (ret) {
		lt_tensors_free(list.tensors, list.count);
		return ret;
	}
	*out = list.tensors;
	*count = list.count;
	return 0;
}
