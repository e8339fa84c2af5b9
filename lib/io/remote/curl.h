/* SPDX-License-Identifier: MIT */
/* libcurl, which is loaded on first use, so that a program with only local files needs none. */
#ifndef LT_IO_REMOTE_CURL_H
#define LT_IO_REMOTE_CURL_H

#include <lazytensor/base.h>
#include <time.h>

#include "io/remote/curl-abi.h"

#define LT_CURL_ENUMERATOR(name, value) name = (value),
enum { LT_CURL_CONSTANTS(LT_CURL_ENUMERATOR) };

typedef void CURL, CURLM;
typedef int CURLcode, curl_socket_t;
typedef int64_t curl_off_t;
struct curl_slist;

#define LT_CURL_CALLS(X)                                                             \
	X(void, curl_easy_cleanup, CURL *)                                           \
	X(CURLcode, curl_easy_getinfo, CURL *, int, ...)                             \
	X(CURL *, curl_easy_init, void)                                              \
	X(CURLcode, curl_easy_setopt, CURL *, int, ...)                              \
	X(const char *, curl_easy_strerror, CURLcode)                                \
	X(time_t, curl_getdate, const char *, const time_t *)                        \
	X(CURLcode, curl_global_init, long)                                          \
	X(int, curl_multi_add_handle, CURLM *, CURL *)                               \
	X(int, curl_multi_cleanup, CURLM *)                                          \
	X(const struct lt_curl_message *, curl_multi_info_read, CURLM *, int *)      \
	X(CURLM *, curl_multi_init, void)                                            \
	X(int, curl_multi_remove_handle, CURLM *, CURL *)                            \
	X(int, curl_multi_setopt, CURLM *, int, ...)                                 \
	X(int, curl_multi_socket_action, CURLM *, curl_socket_t, int, int *)         \
	X(struct curl_slist *, curl_slist_append, struct curl_slist *, const char *) \
	X(void, curl_slist_free_all, struct curl_slist *)                            \
	X(const struct lt_curl_version *, curl_version_info, int)

/* Valid once lt_curl_load() has succeeded. */
extern struct lt_curl {
#define LT_CURL_FIELD(result, call, ...) result (*(call))(__VA_ARGS__);
	LT_CURL_CALLS(LT_CURL_FIELD)
	/* Where it finds certificates unless it is told. Either may be NULL. */
	const char *ca_file, *ca_folder;
} lt_curl;

/* The time that a header gives, or -1. */
time_t lt_curl_date(struct lt_str header);

/* Fails with -ENOTSUP if there is no libcurl, or if it is too old, as it may be only to @sign. */
int lt_curl_load(bool sign, struct lt_error *err);

/*
 * exit() shuts the TLS library down while our threads still run. So a transfer is driven only
 * between these two, which exit() waits for, and the first fails from then on. Call both under one
 * lt_lock(), so that a forked child has nobody to wait for.
 */
bool lt_curl_enter(void);
void lt_curl_leave(void);

#endif
