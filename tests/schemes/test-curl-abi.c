// SPDX-License-Identifier: MIT
/* What the library knows of libcurl's interface, against libcurl's own header. */
#include "../support/support.h"
#include "io/remote/curl-abi.h"

#if __has_include(<curl/curl.h>)
#include <curl/curl.h>
#endif

#if defined(LIBCURL_VERSION_NUM) && LIBCURL_VERSION_NUM >= 0x075700

#define SAME_VALUE(name, value) ck_assert_msg((name) == (value), #name);
#define SAME_FIELD(ours, theirs, field)                                                   \
	ck_assert_msg(offsetof(ours, field) == offsetof(theirs, field) &&                 \
			      sizeof(((ours *)0)->field) == sizeof(((theirs *)0)->field), \
		      #field)

START_TEST(the_constants_are_the_headers){ LT_CURL_CONSTANTS(SAME_VALUE) } END_TEST

	START_TEST(the_layouts_are_the_headers)
{
	SAME_FIELD(struct lt_curl_version, curl_version_info_data, age);
	SAME_FIELD(struct lt_curl_version, curl_version_info_data, version);
	SAME_FIELD(struct lt_curl_version, curl_version_info_data, version_num);
	SAME_FIELD(struct lt_curl_version, curl_version_info_data, cainfo);
	SAME_FIELD(struct lt_curl_version, curl_version_info_data, capath);
	SAME_FIELD(struct lt_curl_message, CURLMsg, easy_handle);
	SAME_FIELD(struct lt_curl_message, CURLMsg, data.result);
	SAME_FIELD(struct lt_curl_address, struct curl_sockaddr, family);
	SAME_FIELD(struct lt_curl_address, struct curl_sockaddr, socktype);
	SAME_FIELD(struct lt_curl_address, struct curl_sockaddr, protocol);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, the_constants_are_the_headers);
	tcase_add_test(tests, the_layouts_are_the_headers);
}

#else

void add_tests(TCase *tests)
{
	skip("there are no headers of libcurl 7.87 or later");
}

#endif
