// SPDX-License-Identifier: MIT
/* huggingface_hub's variables, token and cache. Nothing is ever written to those. */
#include <strings.h>

#include "base/error.h"
#include "io/remote/headers.h"
#include "io/remote/hub.h"

#define TOKEN_MAX (64 * KiB)
#define KEPT_LIST_MAX (256 * MiB)

static bool is_set(const char *variable)
{
	static const char *const words[] = { "1", "on", "yes", "true" };
	const char *value = lt_variable(variable);

	for (size_t i = 0; value && i < ARRAY_SIZE(words); i++)
		if (!strcasecmp(value, words[i]))
			return true;
	return false;
}

bool lt_hub_is_offline(void)
{
	return is_set(lt_variable("HF_HUB_OFFLINE") ? "HF_HUB_OFFLINE" : "TRANSFORMERS_OFFLINE");
}

static const char *either_variable(const char *name, const char *older)
{
	return lt_variable(name) ? lt_variable(name) : lt_variable(older);
}

/* @chosen, if it is not NULL, or else @name in HF_HOME. With no home, a path that has nothing. */
static const char *place(char *buf, const char *chosen, const char *name)
{
	const char *home = lt_variable("HOME") ? lt_variable("HOME") : "/dev/null";
	const char *own = lt_variable("HF_HOME"), *caches = lt_variable("XDG_CACHE_HOME");
	const char *path = chosen ? chosen :
			   own	  ? LT_PATH("%s/%s", own, name) :
				    LT_PATH("%s/huggingface/%s", caches ? caches : "~/.cache", name);
	bool in_home = lt_str_starts(lt_cstr(path), "~/");

	return lt_path_format(buf, "%s%s", in_home ? home : "", path + in_home);
}

/* A whole local file, of which the caller frees the data. */
static int read_text(struct lt_buffer *out, struct lt_context *ctx, const char *path, size_t limit,
		     struct lt_error *err)
{
	struct lt_source *file;
	int ret = lt_scheme_local.open(&file, ctx, path, err);

	*out = (struct lt_buffer){ 0 };
	if (ret)
		return ret;
	if (file->size > limit)
		ret = lt_fail(err, -E2BIG, "it has over %zu bytes", limit);
	else if (!(out->data = calloc(1, file->size + 1)))
		ret = lt_fail_nomem(err);
	else
		ret = lt_source_read(file, out->data, out->len = file->size, 0, err);
	lt_source_unref(file);
	return ret ? lt_fail_in(err, ret, "%s", path) : 0;
}

int lt_hub_token(char **out, struct lt_context *ctx, struct lt_error *err)
{
	const char *given = either_variable("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN");
	struct lt_str token = lt_str_trim(lt_cstr(given ? given : ""));
	struct lt_buffer text = { 0 };
	char path[PATH_MAX + 1];
	int ret = 0;

	*out = NULL;
	if (is_set("HF_HUB_DISABLE_IMPLICIT_TOKEN"))
		return 0;
	if (!token.len) {
		place(path, lt_variable("HF_TOKEN_PATH"), "token");
		ret = read_text(&text, ctx, path, TOKEN_MAX, err);
		token = lt_str_trim(lt_buffer_text(text));
	}
	if (!ret && token.len && !(*out = strndup(token.data, token.len)))
		ret = lt_fail_nomem(err);
	free(text.data);
	/* A container's user often has a home that is another's, and public files need no token. */
	if (ret == -ENOENT || ret == -ENOTDIR || (ret == -EACCES && !lt_variable("HF_TOKEN_PATH")))
		return 0;
	return ret ? lt_fail_in(err, ret, "the Hub's token") : 0;
}

#define REPOSITORY(name) repository((char[PATH_MAX + 1]){ 0 }, name)
static const char *repository(char *buf, const struct lt_hub_name *name)
{
	char cache[PATH_MAX + 1];

	place(cache, either_variable("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"), "hub");
	return lt_path_format(buf, "%s/%s--%.*s--%.*s", cache, name->kind, (int)name->owner.len,
			      name->owner.data, (int)name->name.len, name->name.data);
}

int lt_hub_kept_commit(char out[LT_HUB_COMMIT_LENGTH + 1], struct lt_context *ctx,
		       const struct lt_hub_name *name, struct lt_error *err)
{
	const char *path = LT_PATH("%s/refs/%s", REPOSITORY(name), name->revision);
	struct lt_buffer text;
	int ret = read_text(&text, ctx, path, TOKEN_MAX, err);
	struct lt_str commit = lt_str_trim(lt_buffer_text(text));

	snprintf(out, LT_HUB_COMMIT_LENGTH + 1, "%.*s", (int)commit.len, commit.data);
	free(text.data);
	if (!ret && (commit.len != LT_HUB_COMMIT_LENGTH || !lt_hub_is_commit(out)))
		return lt_fail(err, -EBADMSG, "%s holds no commit; download the files again", path);
	return ret;
}

const char *lt_hub_kept_path(char *buf, const struct lt_hub_name *name)
{
	return lt_path_format(buf, "%s/snapshots/%s/%s", REPOSITORY(name), name->revision,
			      name->path);
}

int lt_hub_kept_entries(json_t *entries, struct lt_context *ctx, const struct lt_hub_name *name,
			struct lt_error *err)
{
	const char *path = LT_PATH("%s/trees/%s.json", REPOSITORY(name), name->revision);
	struct lt_buffer text;
	int ret = read_text(&text, ctx, path, KEPT_LIST_MAX, err);

	if (!ret)
		ret = lt_hub_add_kept_list(entries, lt_buffer_text(text), name->path, err);
	free(text.data);
	return ret == -ENOMEM ? ret : !ret;
}
