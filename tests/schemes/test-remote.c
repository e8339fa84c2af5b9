// SPDX-License-Identifier: MIT
/* What can be told of remote names without a request. tests/remote/ has those with servers. */
#include <unistd.h>

#include "base/error.h"
#include "base/url.h"
#include "io/remote/curl.h"
#include "io/remote/s3.h"
#undef ARRAY_SIZE
#undef KiB
#undef MiB
#include "../support/support.h"

/* As Python's urljoin() has them. */
START_TEST(a_relative_location_is_resolved)
{
	static const char *const cases[][3] = {
		{ "http://h/a/b?q=/x", "c", "http://h/a/c" },
		{ "http://h/a/b?q", "c/d:e?f", "http://h/a/c/d:e?f" },
		{ "http://h/a/b?q", "/c", "http://h/c" },
		{ "https://h/a/b?q", "//other/c", "https://other/c" },
		{ "http://h/a/b?q", "?r", "http://h/a/b?r" },
		{ "http://h/a/b?q#f", "#g", "http://h/a/b?q#g" },
		{ "http://h/a/b", "https://other", "https://other" },
		{ "http://h/a/b", "file:/etc", "file:/etc" },
		{ "http://h:81?q=/", "@other", "http://h:81/@other" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char *whole = lt_url_resolve(cases[i][0], cases[i][1]);

		ck_assert_str_eq(whole, cases[i][2]);
		free(whole);
	}
}
END_TEST

START_TEST(a_path_is_redacted)
{
	static const char *const cases[][2] = {
		{ "dir/a?b#c@d", "dir/a?b#c@d" },
		{ "HTTPS://u:p@h:1/a@b?sig=1#f", "HTTPS://h:1/a@b" },
		{ "http://[::1]:80?x=@", "http://[::1]:80" },
		{ "http://h:80/a@b", "http://h:80/a@b" },
		{ "s3://bucket/part-?.npy", "s3://bucket/part-?.npy" },
		{ "s3://id:se/cret@bucket/k", "s3://bucket/k" },
		{ "hf://owner/name@main/a", "hf://owner/name@main/a" },
	};
	char shown[64];

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		ck_assert_uint_eq(lt_path_redact(shown, sizeof(shown), cases[i][0]),
				  strlen(cases[i][1]));
		ck_assert_str_eq(shown, cases[i][1]);
	}
	lt_error_set(&err, -EIO, "%s: why? see ('%s')", cases[1][0], cases[5][0]);
	ck_assert_str_eq(err.message, "HTTPS://h:1/a@b: why? see ('s3://bucket/k')");
}
END_TEST

static const struct {
	const char *config, *name, *url;
} places[] = {
	{ "", "s3://b-1/a b+/./k", "https://b-1.s3.us-east-1.amazonaws.com/a%20b%2B/k" },
	{ "region=eu-west-3", "s3://b.c/k", "https://s3.eu-west-3.amazonaws.com/b.c/k" },
	{ "region=cn-north-1", "s3://b/k", "https://b.s3.cn-north-1.amazonaws.com.cn/k" },
	{ "s3=\n addressing_style=path", "s3://b", "https://s3.us-east-1.amazonaws.com/b/" },
	{ "endpoint_url=http://h:9/p/", "s3://b/k", "http://h:9/p/b/k" },
	{ "endpoint_url=http://h\ns3=\n addressing_style=virtual", "s3://b/k", "http://b.h/k" },
	{ "services=s\nendpoint_url=http://h\n[services s]\nec2=\n endpoint_url=http://e\n"
	  "s3=\n endpoint_url=http://s",
	  "s3://b/k", "http://s/b/k" },
};

/* Nothing is sent, so these can be AWS's own URLs. */
static void locate(struct lt_http_target *target, const char *config, const char *name)
{
	char text[256];

	clearenv();
	setenv("AWS_CONFIG_FILE", "config", 1);
	write_file("config", text, (size_t)snprintf(text, sizeof(text), "[default]\n%s", config));
	OK(lt_s3_locate(target, lt_context_or_default(NULL), name, false, &err));
}

START_TEST(a_name_and_a_profile_give_the_url)
{
	struct lt_http_target target;

	locate(&target, places[_i].config, places[_i].name);
	ck_assert_str_eq(target.url, places[_i].url);
	lt_http_target_destroy(&target);
}
END_TEST

START_TEST(a_bucket_of_aws_moves_to_the_region_that_a_reply_names)
{
	static const char header[] = "x-amz-bucket-region: ap-south-1\r\n";
	struct lt_http_target target;
	struct lt_http_request request = { &target, .status = 301, .region = "us-east-1" };

	locate(&target, "", "s3://moved/k");
	ck_assert(lt_buffer_add(&request.reply_headers, header, strlen(header)));
	ck_assert_int_eq(target.judge(&request), 1);
	ck_assert_str_eq(target.url, "https://moved.s3.ap-south-1.amazonaws.com/k");
	lt_http_request_destroy(&request);
	lt_http_target_destroy(&target);

	locate(&target, "", "s3://moved/other");
	ck_assert_str_eq(target.url, "https://moved.s3.ap-south-1.amazonaws.com/other");
	ck_assert_str_eq(target.region, "ap-south-1");
	lt_http_target_destroy(&target);
}
END_TEST

static int refuse_keys(struct lt_s3_credentials *out, void *arg, struct lt_error *why)
{
	snprintf(why->message, sizeof(why->message), "the vault is shut");
	return -EPERM;
}

static void count_release(void *count)
{
	++*(atomic_int *)count;
}

START_TEST(a_function_for_keys_is_heard_and_released_once)
{
	static atomic_int releases;
	struct lt_context_opts opts = { .size = sizeof(opts),
					.s3_endpoint = "http://127.0.0.1:1",
					.s3_credentials = refuse_keys,
					.s3_arg = &releases,
					.s3_release = count_release,
					.chunk_bytes = 1 };
	struct lt_context *ctx;
	struct lt_file *file;

	clearenv();
	FAILS(lt_context_new(&ctx, &opts, &err), -EINVAL, "chunk_bytes");
	opts.chunk_bytes = 0;
	OK(lt_context_new(&ctx, &opts, &err));
	FAILS(lt_file_open(&file, "s3://b/a.npy", OPTS(lt_file_opts, .context = ctx), &err),
	      -EACCES, "s3://b/a.npy: the function for credentials has failed: the vault is shut");
	ck_assert_int_eq(releases, 0);
	lt_context_unref(ctx);
	while (!releases)
		usleep(1000);
	ck_assert_int_eq(releases, 1);
}
END_TEST

void add_tests(TCase *tests)
{
	if (lt_curl_load(false, &err))
		skip(err.message);
	tcase_add_test(tests, a_relative_location_is_resolved);
	tcase_add_test(tests, a_path_is_redacted);
	tcase_add_loop_test(tests, a_name_and_a_profile_give_the_url, 0, ARRAY_SIZE(places));
	tcase_add_test(tests, a_bucket_of_aws_moves_to_the_region_that_a_reply_names);
	tcase_add_test(tests, a_function_for_keys_is_heard_and_released_once);
}
