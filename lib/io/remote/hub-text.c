// SPDX-License-Identifier: MIT
/* Names are read as huggingface_hub reads them, so that one name serves both. */
#include "io/remote/hub-text.h"

#include "base/error.h"
#include "base/util.h"
#include "io/remote/headers.h"

#define PREFIX "hf://"
#define ID_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
#define ID_MAX 96

/* Takes an owner or a repository's name off *@at. "--" joins the two in the Hub's cache. */
static bool take_id(struct lt_str *out, const char **at)
{
	*out = (struct lt_str){ *at, strspn(*at, ID_CHARACTERS) };
	*at += out->len;
	return out->len && out->len <= ID_MAX && out->data[0] != '.' &&
	       !memmem(out->data, out->len, "--", 2);
}

/* A slash ends a revision, but for those that the Hub makes itself. */
static size_t revision_length(const char *at)
{
	static const char *const starts[] = { "refs/pr/", "refs/convert/" };

	for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
		if (lt_str_starts(lt_cstr(at), starts[i]))
			return (size_t)(strchrnul(at + strlen(starts[i]), '/') - at);
	return strcspn(at, "/");
}

/* git allows none of these either, and a revision becomes part of a path in the cache. */
static bool take_revision(char out[NAME_MAX + 1], const char **at)
{
	size_t len = revision_length(*at);

	if (len > NAME_MAX)
		return false;
	memcpy(out, *at, len);
	out[len] = '\0';
	*at += len;
	len = lt_url_decode(out, false);
	return len && *out != '.' && !strstr(out, "..") &&
	       !lt_str_has_controls((struct lt_str){ out, len });
}

static int take_path(struct lt_hub_name *out, const char *at, struct lt_error *err)
{
	char *to = out->path;

	if (strlen(at) >= sizeof(out->path))
		return lt_fail(err, -ENAMETOOLONG, "%s", lt_strerror(-ENAMETOOLONG));
	out->is_folder = true;
	for (struct lt_str part; *at++; at += part.len) {
		part = (struct lt_str){ at, strcspn(at, "/") };
		if (lt_str_is(part, ".."))
			return lt_fail(err, -EINVAL, "a path in a repository cannot have '..'");
		out->is_folder = !part.len || lt_str_is(part, ".");
		if (out->is_folder)
			continue;
		if (to > out->path)
			*to++ = '/';
		to = mempcpy(to, part.data, part.len);
	}
	*to = '\0';
	return 0;
}

int lt_hub_name_parse(struct lt_hub_name *out, const char *name, struct lt_error *err)
{
	static const char *const kinds[] = { "models", "datasets", "spaces" };
	const char *at = name + strlen(PREFIX);
	bool valid;

	out->kind = kinds[0];
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (lt_str_is((struct lt_str){ at, strcspn(at, "/") }, kinds[i]) &&
		    strchr(at, '/')) {
			out->kind = kinds[i];
			at += strlen(kinds[i]) + 1;
			break;
		}
	}
	valid = take_id(&out->owner, &at) && *at++ == '/' && take_id(&out->name, &at);
	out->repository_end = (size_t)(at - name);
	strcpy(out->revision, "main");
	if (valid && *at == '@') {
		at++;
		valid = take_revision(out->revision, &at);
	}
	out->revision_end = (size_t)(at - name);
	if (valid && (!*at || *at == '/'))
		return take_path(out, at, err);
	return lt_fail(err, -EINVAL,
		       "not of the form hf://[datasets/]OWNER/NAME[@REVISION][/FILE]");
}

bool lt_hub_is_commit(const char *revision)
{
	return strspn(revision, "0123456789abcdef") == LT_HUB_COMMIT_LENGTH &&
	       !revision[LT_HUB_COMMIT_LENGTH];
}

struct lt_str lt_hub_next_page(struct lt_str link)
{
	const char *end = link.len ? link.data + link.len : NULL, *url, *close, *next;

	for (url = end ? memchr(link.data, '<', link.len) : NULL; url; url = next) {
		close = memchr(url, '>', (size_t)(end - url));
		if (!close)
			break;
		next = memchr(close, '<', (size_t)(end - close));
		if (memmem(close, (size_t)((next ? next : end) - close), "next", strlen("next")))
			return (struct lt_str){ url + 1, (size_t)(close - url - 1) };
	}
	return (struct lt_str){ 0 };
}

static int fail_unexpected(const char *what, struct lt_error *err)
{
	return lt_fail(err, -EIO, "the reply is no %s; check HF_ENDPOINT", what);
}

/* Sets *@out to NULL if it is not JSON. */
static int load(json_t **out, struct lt_str text, struct lt_error *err)
{
	json_error_t why;

	*out = json_loadb(text.data, text.len, JSON_DECODE_INT_AS_REAL, &why);
	return !*out && json_error_code(&why) == json_error_out_of_memory ? lt_fail_nomem(err) : 0;
}

/* A path that lies deeper stands for the subfolder that it is in. */
static int add_path(json_t *entries, const char *path, bool is_folder, const char *folder,
		    struct lt_error *err)
{
	size_t skip = strlen(folder);
	struct lt_str name;

	if (skip && (strncmp(path, folder, skip) != 0 || path[skip++] != '/'))
		return 0;
	name = (struct lt_str){ path + skip, strcspn(path + skip, "/") };
	if (!name.len || lt_str_is(name, ".") || lt_str_is(name, ".."))
		return 0;
	if (json_object_setn_new_nocheck(entries, name.data, name.len,
					 json_boolean(is_folder || name.data[name.len])))
		return lt_fail_nomem(err);
	return 0;
}

int lt_hub_add_page(json_t *entries, struct lt_str page, const char *folder, struct lt_error *err)
{
	json_t *root;
	int ret = load(&root, page, err);

	if (!ret && !json_is_array(root))
		ret = fail_unexpected("list of files", err);
	for (size_t i = 0; !ret && i < json_array_size(root); i++) {
		const json_t *item = json_array_get(root, i);
		const char *path = json_string_value(json_object_get(item, "path"));
		const char *type = json_string_value(json_object_get(item, "type"));

		ret = path && type ?
			      add_path(entries, path, strcmp(type, "file") != 0, folder, err) :
			      fail_unexpected("list of files", err);
	}
	json_decref(root);
	return ret;
}

int lt_hub_add_kept_list(json_t *entries, struct lt_str list, const char *folder,
			 struct lt_error *err)
{
	json_t *root, *files;
	int ret = load(&root, list, err);

	files = json_object_get(root, "files");
	if (!ret && (!json_is_object(files) ||
		     json_number_value(json_object_get(root, "format_version")) != 1))
		ret = lt_fail(err, -EIO, "not a list of files that is known");
	for (void *at = json_object_iter(files); !ret && at; at = json_object_iter_next(files, at))
		ret = add_path(entries, json_object_iter_key(at), false, folder, err);
	json_decref(root);
	return ret;
}

int lt_hub_parse_commit(char out[LT_HUB_COMMIT_LENGTH + 1], struct lt_str reply,
			struct lt_error *err)
{
	json_t *root;
	int ret = load(&root, reply, err);
	const char *commit = json_string_value(json_object_get(root, "sha"));

	if (commit && lt_hub_is_commit(commit))
		memcpy(out, commit, LT_HUB_COMMIT_LENGTH + 1);
	else if (!ret)
		ret = fail_unexpected("description of a commit", err);
	json_decref(root);
	return ret;
}
