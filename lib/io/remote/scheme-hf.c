// SPDX-License-Identifier: MIT
/*
 * The scheme hf. An open first puts the commit in place of the revision in its name, so every name
 * that is made from that one is of the same commit. A file then comes from huggingface_hub's cache
 * if it is there, and otherwise by ranges from where the Hub says it is.
 */
#include "base/checksum.h"
#include "base/error.h"
#include "io/remote/file.h"
#include "io/remote/hub.h"

static int fail_offline(struct lt_error *err)
{
	return lt_fail(err, -ENOENT, "it is not in the Hub's cache, and HF_HUB_OFFLINE is set");
}

static int ask_commit(char *commit, struct lt_context *ctx, const struct lt_hub_name *name,
		      struct lt_error *err)
{
	struct lt_hub hub;
	int ret = lt_hub_init(&hub, ctx, err);

	if (!ret)
		ret = lt_hub_ask_commit(commit, &hub, name, err);
	if (ret == -EIO && err && !lt_hub_kept_commit(commit, ctx, name, NULL))
		lt_fail(err, ret, "%s; HF_HUB_OFFLINE=1 would use what is in the Hub's cache",
			err->message);
	lt_hub_destroy(&hub);
	return ret;
}

/* The revision is then a commit. */
static int parse(struct lt_hub_name *out, struct lt_context *ctx, const char *name,
		 struct lt_error *err)
{
	char commit[LT_HUB_COMMIT_LENGTH + 1];
	int ret = lt_hub_name_parse(out, name, err);

	if (ret || lt_hub_is_commit(out->revision))
		return ret;
	if (!lt_hub_is_offline())
		ret = ask_commit(commit, ctx, out, err);
	else if ((ret = lt_hub_kept_commit(commit, ctx, out, err)) == -ENOENT)
		ret = fail_offline(err);
	if (!ret)
		memcpy(out->revision, commit, sizeof(commit));
	return ret;
}

static int hf_pin(char *out, struct lt_context *ctx, const char *name, struct lt_error *err)
{
	struct lt_hub_name parsed;
	int ret = parse(&parsed, ctx, name, err);

	if (ret)
		return ret;
	lt_path_format(out, "%.*s@%s", (int)parsed.repository_end, name, parsed.revision);
	return (int)parsed.revision_end;
}

/* Where a file's bytes are to be asked for. It can outlive the file, and so owns all it uses. */
struct origin {
	struct lt_hub hub;
	char *url;
};

static void origin_free(void *arg)
{
	struct origin *o = arg;

	if (!o)
		return;
	lt_context_unref(o->hub.ctx);
	lt_hub_destroy(&o->hub);
	free(o->url);
	free(o);
}

static int ask_file(struct lt_hub_file *out, const struct origin *o, struct lt_error *err)
{
	int ret = lt_hub_ask_file(out, &o->hub, o->url, err);
	json_t *answer = ret ? NULL : json_pack("[sI]", out->location, (json_int_t)out->size);

	if (answer)
		lt_hub_remember(&o->hub, o->url, answer);
	json_decref(answer);
	return ret;
}

/* Whether the list of the folder around @name is known, and lacks it. */
static bool is_unlisted(const struct lt_hub *hub, const struct lt_hub_name *name)
{
	size_t len = lt_path_folder(name->path).len;
	char *url = lt_hub_list_url(hub, name, LT_PATH("%.*s", (int)(len - !!len), name->path));
	json_t *entries = url ? lt_hub_recall(hub, url) : NULL;
	bool unlisted = entries && !json_is_false(json_object_get(entries, name->path + len));

	json_decref(entries);
	free(url);
	return unlisted;
}

/* The caller frees *@origin and the location, even if this fails. */
static int locate(struct lt_hub_file *out, struct origin **origin, struct lt_context *ctx,
		  const struct lt_hub_name *name, struct lt_error *err)
{
	struct origin *o;
	json_t *known;
	int ret;

	if (lt_hub_is_offline())
		return fail_offline(err);
	o = *origin = calloc(1, sizeof(*o));
	ret = o ? lt_hub_init(&o->hub, lt_context_ref(ctx), err) : lt_fail_nomem(err);
	if (ret)
		return ret;
	if (is_unlisted(&o->hub, name))
		return lt_fail(err, -ENOENT, "the repository has no such file");
	o->url = lt_hub_file_url(&o->hub, name);
	if (!o->url)
		return lt_fail_nomem(err);
	known = lt_hub_recall(&o->hub, o->url);
	if (!known)
		return ask_file(out, o, err);
	out->location = strdup(json_string_value(json_array_get(known, 0)));
	out->size = (uint64_t)json_integer_value(json_array_get(known, 1));
	json_decref(known);
	return out->location ? 0 : lt_fail_nomem(err);
}

/* Takes over @location. The request layer sends the token only to the Hub's own host. */
static int make_grant(struct lt_grant *out, const struct origin *o, char *location,
		      struct lt_error *err)
{
	out->url = location;
	return o->hub.token && !(out->bearer = strdup(o->hub.token)) ? lt_fail_nomem(err) : 0;
}

static int renew(struct lt_grant *out, void *origin, struct lt_error *err)
{
	struct lt_hub_file file;
	int ret = ask_file(&file, origin, err);

	return ret ? ret : make_grant(out, origin, file.location, err);
}

/* Which file it is, whether it is downloaded or not, and by whichever endpoint. */
#define IDENTITY(n)                                                                         \
	LT_PATH("hf://%s/%.*s/%.*s@%s/%s", (n)->kind, (int)(n)->owner.len, (n)->owner.data, \
		(int)(n)->name.len, (n)->name.data, (n)->revision, (n)->path)

static int open_remote(struct lt_source **out, struct lt_context *ctx, const char *name,
		       const struct lt_hub_name *parsed, struct lt_error *err)
{
	struct lt_http_target target = { 0 };
	struct lt_hub_file file = { 0 };
	struct lt_grant grant = { 0 };
	struct lt_remote_opts opts;
	struct origin *o = NULL;
	int ret = locate(&file, &o, ctx, parsed, err);

	if (!ret)
		ret = make_grant(&grant, o, file.location, err);
	if (!ret)
		ret = lt_http_target_init(&target, ctx, o->url, err);
	if (!ret)
		ret = lt_access_new(&target.access, &grant, renew, origin_free, o, err);
	if (ret) {
		lt_grant_destroy(&grant);
		lt_http_target_destroy(&target);
		origin_free(o);
		return lt_fail_in(err, ret, "%s", name);
	}
	/* Where a mirror has not told the size, the first read of the file does. */
	opts = (struct lt_remote_opts){
		.version = file.size == LT_HTTP_UNKNOWN_SIZE ? NULL : parsed->revision,
		.size = file.size,
	};
	return lt_remote_open(out, name, &target, &opts, err);
}

/* Returns 1 if it has been downloaded, 0 if not, or an error. */
static int open_kept(struct lt_source **out, struct lt_context *ctx, const char *name,
		     const struct lt_hub_name *parsed, struct lt_error *err)
{
	int ret = lt_scheme_local.open(out, ctx, LT_HUB_KEPT_PATH(parsed), err);
	char *renamed = ret ? NULL : strdup(name);

	if (ret == -ENOENT || ret == -ENOTDIR || (ret == -EACCES && !lt_hub_is_offline()))
		return 0;
	if (ret)
		return lt_fail_in(err, ret, "%s", name);
	if (!renamed) {
		lt_source_unref(*out);
		return lt_fail_nomem_in(err, name);
	}
	/* The files that go with it need not have been downloaded. */
	free((*out)->name);
	(*out)->name = renamed;
	return 1;
}

static int hf_open(struct lt_source **out, struct lt_context *ctx, const char *name,
		   struct lt_error *err)
{
	struct lt_hub_name parsed;
	const char *identity;
	int ret = parse(&parsed, ctx, name, err);

	if (ret)
		return lt_fail_in(err, ret, "%s", name);
	if (parsed.is_folder)
		return lt_fail_sys(err, -EISDIR, "%s", name);
	ret = open_kept(out, ctx, name, &parsed, err);
	if (!ret)
		ret = open_remote(out, ctx, name, &parsed, err);
	if (ret < 0)
		return ret;
	identity = IDENTITY(&parsed);
	(*out)->facts.lasting_id = lt_checksum(identity, strlen(identity)) | 1;
	return 0;
}

/* With no list of the commit's files, all that is known offline is what has been downloaded. */
static int add_downloaded(json_t *entries, struct lt_context *ctx, const struct lt_hub_name *name,
			  struct lt_error *err)
{
	struct lt_listing found = { 0 };
	int ret = lt_scheme_local.list(&found, ctx, LT_HUB_KEPT_PATH(name), err);

	for (size_t i = 0; !ret && i < found.count; i++)
		if (json_object_set_new_nocheck(
			    entries, found.entries[i].name,
			    json_boolean(found.entries[i].kind == LT_NAME_FOLDER)))
			ret = lt_fail_nomem(err);
	lt_listing_destroy(&found);
	return ret == -ENOENT ? fail_offline(err) : ret;
}

static int read_entries(json_t *entries, const struct lt_hub *hub, const struct lt_hub_name *name,
			const char *url, struct lt_error *err)
{
	int ret = lt_hub_kept_entries(entries, hub->ctx, name, err);

	if (!ret && lt_hub_is_offline())
		return add_downloaded(entries, hub->ctx, name, err);
	if (!ret)
		ret = lt_hub_ask_entries(entries, hub, url, name->path, err);
	if (ret >= 0)
		lt_hub_remember(hub, url, entries);
	return ret < 0 ? ret : 0;
}

/* The caller drops *@out, even if this fails. git has no empty folders. */
static int find_entries(json_t **out, struct lt_context *ctx, const struct lt_hub_name *name,
			struct lt_error *err)
{
	struct lt_hub hub;
	int ret = lt_hub_init(&hub, ctx, err);
	char *url = ret ? NULL : lt_hub_list_url(&hub, name, name->path);

	*out = url ? lt_hub_recall(&hub, url) : NULL;
	if (!ret && !*out)
		ret = url && (*out = json_object()) ? read_entries(*out, &hub, name, url, err) :
						      lt_fail_nomem(err);
	if (!ret && !json_object_size(*out) && *name->path)
		ret = lt_fail(err, -ENOENT, "the repository has no such folder");
	lt_hub_destroy(&hub);
	free(url);
	return ret;
}

static int hf_list(struct lt_listing *out, struct lt_context *ctx, const char *folder,
		   struct lt_error *err)
{
	struct lt_hub_name name;
	json_t *entries = NULL;
	int ret = parse(&name, ctx, folder, err);

	if (!ret)
		ret = find_entries(&entries, ctx, &name, err);
	for (void *at = json_object_iter(entries); !ret && at;
	     at = json_object_iter_next(entries, at))
		ret = lt_listing_add(out, json_object_iter_key(at),
				     json_is_true(json_object_iter_value(at)) ? LT_NAME_FOLDER :
										LT_NAME_FILE,
				     err);
	json_decref(entries);
	return ret;
}

/* For a name that is no file, as @absence says. The list around it answers later questions too. */
static int probe_folder(struct lt_context *ctx, struct lt_hub_name *name, int absence)
{
	char last[PATH_MAX];
	size_t len = lt_path_folder(name->path).len;
	json_t *entries;
	int ret;

	snprintf(last, sizeof(last), "%s", name->path + len);
	name->path[len - !!len] = '\0';
	ret = find_entries(&entries, ctx, name, NULL);
	if (!ret && !json_is_true(json_object_get(entries, last)))
		ret = absence;
	json_decref(entries);
	return ret;
}

static int hf_probe(struct lt_name_info *out, struct lt_context *ctx, const char *text, bool follow)
{
	struct lt_hub_file file = { 0 };
	struct origin *origin = NULL;
	struct lt_name_info kept;
	struct lt_hub_name name;
	int ret = parse(&name, ctx, text, NULL);

	*out = (struct lt_name_info){ .kind = LT_NAME_FOLDER };
	/* Such a folder is left for its list to find, or to say why not. */
	if (ret || name.is_folder)
		return ret;
	if (!lt_scheme_local.probe(&kept, ctx, LT_HUB_KEPT_PATH(&name), true)) {
		out->kind = kept.kind;
		return 0;
	}
	ret = locate(&file, &origin, ctx, &name, NULL);
	origin_free(origin);
	free(file.location);
	if (ret == -ENOENT || ret == -EACCES)
		return probe_folder(ctx, &name, ret);
	out->kind = LT_NAME_FILE;
	return ret;
}

const struct lt_scheme lt_scheme_hf = {
	.name = "hf",
	.depth = LT_REMOTE_OPENS,
	.pin = hf_pin,
	.open = hf_open,
	.probe = hf_probe,
	.list = hf_list,
};
