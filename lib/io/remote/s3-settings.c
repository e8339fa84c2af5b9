// SPDX-License-Identifier: MIT
/*
 * Where S3 is, and whose requests these are. A context's options come first, then the environment,
 * then the shared files. No service is ever asked for credentials: that is for a caller's function.
 */
#include "base/error.h"
#include "base/path.h"
#include "io/remote/headers.h"
#include "io/remote/s3.h"

#define FILE_MAX (16 * MiB)

#define NOT_LISTED "a missing key is refused too, unless the bucket may be listed"
#define OTHER_WAYS "or give the context a function for credentials, such as a boto3 session"

/* A context's copy of its options. */
struct options {
	char *profile, *region, *endpoint;
	struct lt_http_access *access; /* of its function, or NULL */
};

/* The caller's function, which a renewal may still be running after the context has gone. */
struct function {
	lt_s3_credentials_fn *get;
	lt_release_fn *release;
	void *arg;
};

struct profile {
	const char *name;
	bool chosen; /* by the context, which then overrides the environment's keys */
	char *config, *credentials; /* the files' text */
};

/* Leaves *@out as it is if that is set, or if @text is empty. False if memory has run out. */
static bool offer(char **out, struct lt_str text)
{
	return *out || !text.len || (*out = strndup(text.data, text.len));
}

static bool offer_text(char **out, const char *text)
{
	return !text || offer(out, lt_str_trim(lt_cstr(text)));
}

static int call_function(struct lt_grant *out, void *arg, struct lt_error *err)
{
	const struct function *function = arg;
	struct lt_s3_credentials got = { .size = sizeof(got) };
	struct lt_error why = { 0 };
	int ret = function->get(&got, function->arg, &why);

	why.message[sizeof(why.message) - 1] = '\0';
	if (ret)
		return lt_fail(err, -EACCES, "the function for credentials has failed: %s",
			       *why.message ? why.message : lt_strerror(ret));
	out->expires = got.expires;
	if (!offer_text(&out->user, got.access_key_id) ||
	    !offer_text(&out->password, got.secret_access_key) ||
	    !offer_text(&out->session_token, got.session_token))
		return lt_fail_nomem(err);
	if (!out->user != !out->password)
		return lt_fail(
			err, -EACCES,
			"the function for credentials has given only one of a key's id and its secret");
	return 0;
}

static void release_function(void *arg)
{
	struct function *function = arg;

	if (function->release)
		function->release(function->arg);
	free(function);
}

static void free_options(void *part)
{
	struct options *options = part;

	lt_access_unref(options->access);
	free(options->profile);
	free(options->region);
	free(options->endpoint);
	free(options);
}

static int make_options(void **out, const struct lt_context_opts *opts, struct lt_error *err)
{
	struct options *options = calloc(1, sizeof(*options));
	struct function *function = options ? malloc(sizeof(*function)) : NULL;

	if (function)
		*function =
			(struct function){ opts->s3_credentials, opts->s3_release, opts->s3_arg };
	if (!function || !offer_text(&options->profile, opts->s3_profile) ||
	    !offer_text(&options->region, opts->s3_region) ||
	    !offer_text(&options->endpoint, opts->s3_endpoint) ||
	    (function->get && lt_access_new(&options->access, NULL, call_function, release_function,
					    function, err))) {
		free(function);
		if (options)
			free_options(options);
		return lt_fail_nomem(err);
	}
	if (!options->access)
		free(function);
	*out = options;
	return 0;
}

static int options_of(struct options **out, struct lt_context *ctx, struct lt_error *err)
{
	static const struct lt_part_type type = { LT_PART_S3_OPTIONS, make_options, free_options,
						  true };

	return lt_context_part((void **)out, ctx, &type, err);
}

int lt_s3_adopt_options(struct lt_context *ctx, struct lt_error *err)
{
	const struct lt_context_opts *o = &ctx->opts;
	struct options *options;

	if (!o->s3_credentials && (o->s3_arg || o->s3_release))
		return lt_fail(err, -EINVAL, "s3_arg and s3_release need s3_credentials");
	if (!o->s3_credentials && !o->s3_profile && !o->s3_region && !o->s3_endpoint)
		return 0;
	return options_of(&options, ctx, err);
}

/* A file that is not there is empty. */
static int read_shared(char **out, const char *variable, const char *usual, struct lt_error *err)
{
	const char *path = lt_variable(variable), *home = lt_variable("HOME");
	struct lt_buffer text = { 0 };
	char buf[4 * KiB];
	FILE *file;
	int ret = 0;

	if (!path)
		path = usual;
	if (lt_str_starts(lt_cstr(path), "~/") && !home)
		return 0;
	path = lt_str_starts(lt_cstr(path), "~/") ? LT_PATH("%s%s", home, path + 1) : path;
	file = fopen(path, "re");
	if (!file)
		return errno == ENOENT || errno == ENOTDIR || errno == EACCES ?
			       0 :
			       lt_fail_sys(err, lt_errno(), "%s", path);
	for (size_t len = sizeof(buf); !ret && len == sizeof(buf);) {
		len = fread(buf, 1, sizeof(buf), file);
		if (ferror(file))
			ret = lt_fail(err, -EIO, "%s: %s", path, lt_strerror(lt_errno()));
		else if (text.len > FILE_MAX)
			ret = lt_fail(err, -E2BIG, "%s: it has over %" PRIu64 " MiB", path,
				      FILE_MAX / MiB);
		else if (!lt_buffer_add(&text, buf, len))
			ret = lt_fail_nomem(err);
	}
	fclose(file);
	*out = text.data;
	return ret;
}

static struct lt_str text_of(const char *text)
{
	return lt_cstr(text ? text : "");
}

static struct lt_str in_config(const struct profile *p, const char *parent, const char *key)
{
	struct lt_str value = lt_profile_find(text_of(p->config), "profile", p->name, parent, key);

	if (!value.data && !strcmp(p->name, "default"))
		value = lt_profile_find(text_of(p->config), NULL, p->name, parent, key);
	return value;
}

static struct lt_str in_credentials(const struct profile *p, const char *parent, const char *key)
{
	return lt_profile_find(text_of(p->credentials), NULL, p->name, parent, key);
}

static struct lt_str setting(const struct profile *p, const char *parent, const char *key)
{
	struct lt_str value = in_credentials(p, parent, key);

	return value.data ? value : in_config(p, parent, key);
}

static void close_profile(struct profile *p)
{
	free(p->config);
	free(p->credentials);
}

/* @chosen may be NULL. Close it even if this fails. */
static int open_profile(struct profile *p, const char *chosen, struct lt_error *err)
{
	const char *name = chosen ? chosen : lt_variable("AWS_PROFILE");
	int ret;

	if (!name)
		name = lt_variable("AWS_DEFAULT_PROFILE");
	*p = (struct profile){ .name = name ? name : "default", .chosen = chosen };
	ret = read_shared(&p->config, "AWS_CONFIG_FILE", "~/.aws/config", err);
	if (!ret)
		ret = read_shared(&p->credentials, "AWS_SHARED_CREDENTIALS_FILE",
				  "~/.aws/credentials", err);
	if (!ret && strcmp(p->name, "default") != 0 && !setting(p, NULL, NULL).data)
		ret = lt_fail(err, -EINVAL, "AWS's shared files have no profile '%s'", p->name);
	return ret;
}

/* Keys beside a role are those that would ask for it, and not the role's own. */
static bool asks_a_service(const struct profile *p)
{
	static const char *const keys[] = { "role_arn", "sso_session", "sso_start_url" };

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (setting(p, NULL, keys[i]).len)
			return true;
	return false;
}

/* All three come from one place. With no keys anywhere, the grant stays empty. */
static int find_keys(struct lt_grant *out, const struct profile *p, struct lt_error *err)
{
	const char *id = p->chosen ? NULL : lt_variable("AWS_ACCESS_KEY_ID");
	struct lt_str (*find)(const struct profile *p, const char *parent, const char *key) =
		in_credentials(p, NULL, "aws_access_key_id").len ? in_credentials : in_config;
	bool stored = true;

	if (id)
		stored = offer_text(&out->user, id) &&
			 offer_text(&out->password, lt_variable("AWS_SECRET_ACCESS_KEY")) &&
			 offer_text(&out->session_token, lt_variable("AWS_SESSION_TOKEN"));
	else if (!asks_a_service(p))
		stored = offer(&out->user, find(p, NULL, "aws_access_key_id")) &&
			 offer(&out->password, find(p, NULL, "aws_secret_access_key")) &&
			 offer(&out->session_token, find(p, NULL, "aws_session_token"));
	if (!stored)
		return lt_fail_nomem(err);
	if (!out->user || out->password)
		return 0;
	if (id)
		return lt_fail(err, -EINVAL,
			       "AWS_ACCESS_KEY_ID is set, and AWS_SECRET_ACCESS_KEY is not");
	return lt_fail(err, -EINVAL, "the profile '%s' has no aws_secret_access_key", p->name);
}

/* Other programs rewrite the shared files as keys run out. @chosen is a profile's name, or NULL. */
static int find_keys_again(struct lt_grant *out, void *chosen, struct lt_error *err)
{
	struct profile p;
	int ret = open_profile(&p, chosen, err);

	if (!ret)
		ret = find_keys(out, &p, err);
	close_profile(&p);
	return ret;
}

static int find_access(struct lt_s3_settings *out, const struct profile *p, struct lt_error *err)
{
	const char *anonymous = lt_variable("AWS_NO_SIGN_REQUEST");
	bool from_files = p->chosen || !lt_variable("AWS_ACCESS_KEY_ID");
	struct lt_grant grant = { 0 };
	char *chosen = NULL;
	int ret;

	if (anonymous && strchr("1yYtT", *anonymous)) {
		out->advice = "AWS_NO_SIGN_REQUEST keeps any credentials from being used";
		return 0;
	}
	ret = find_keys(&grant, p, err);
	if (!ret && !grant.user)
		out->advice =
			asks_a_service(p) || setting(p, NULL, "credential_process").len ?
				"the profile has its keys from a role, SSO or a program, which are not asked; export the keys, " OTHER_WAYS :
				"no credentials were found; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, " OTHER_WAYS;
	else if (!ret && p->chosen && !(chosen = strdup(p->name)))
		ret = lt_fail_nomem(err);
	else if (!ret)
		ret = lt_access_new(&out->access, &grant, from_files ? find_keys_again : NULL, free,
				    chosen, err);
	if (ret)
		free(chosen);
	lt_grant_destroy(&grant);
	return ret;
}

static bool find_endpoint(char **out, const struct profile *p)
{
	struct lt_str services = setting(p, NULL, "services");
	const char *section = LT_PATH("%.*s", (int)services.len, services.len ? services.data : "");

	return offer_text(out, lt_variable("AWS_ENDPOINT_URL_S3")) &&
	       offer_text(out, lt_variable("AWS_ENDPOINT_URL")) &&
	       offer(out, lt_profile_find(text_of(p->config), "services", section, "s3",
					  "endpoint_url")) &&
	       offer(out, setting(p, "s3", "endpoint_url")) &&
	       offer(out, setting(p, NULL, "endpoint_url"));
}

static bool find_place(struct lt_s3_settings *out, const struct options *options,
		       const struct profile *p)
{
	return offer_text(&out->endpoint, options->endpoint) && find_endpoint(&out->endpoint, p) &&
	       offer_text(&out->region, options->region) &&
	       offer_text(&out->region, lt_variable("AWS_REGION")) &&
	       offer_text(&out->region, lt_variable("AWS_DEFAULT_REGION")) &&
	       offer(&out->region, setting(p, NULL, "region")) &&
	       offer(&out->addressing_style, setting(p, "s3", "addressing_style")) &&
	       offer_text(&out->ca_file, lt_variable("AWS_CA_BUNDLE")) &&
	       offer(&out->ca_file, setting(p, NULL, "ca_bundle"));
}

int lt_s3_settings_read(struct lt_s3_settings *out, struct lt_context *ctx, struct lt_error *err)
{
	struct options *options;
	struct profile p;
	int ret = options_of(&options, ctx, err);

	*out = (struct lt_s3_settings){ .advice = NOT_LISTED };
	if (ret)
		return ret;
	ret = open_profile(&p, options->profile, err);
	if (!ret && !find_place(out, options, &p))
		ret = lt_fail_nomem(err);
	out->access = lt_access_ref(options->access);
	if (!ret && !out->access)
		ret = find_access(out, &p, err);
	close_profile(&p);
	return ret;
}

void lt_s3_settings_destroy(struct lt_s3_settings *settings)
{
	free(settings->endpoint);
	free(settings->region);
	free(settings->addressing_style);
	free(settings->ca_file);
	lt_access_unref(settings->access);
}
