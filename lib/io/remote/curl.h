/* SPDX-License-Identifier: MIT */
/* libcurl, which is loaded on first use, so that a program with only local files needs none. */
#ifndef LT_IO_REMOTE_CURL_H
#define LT_IO_REMOTE_CURL_H

#include <curl/curl.h>
#include <lazytensor/base.h>

/* The header makes macros of these, to check the types of their arguments. */
#undef curl_easy_getinfo
#undef curl_easy_setopt
#undef curl_multi_setopt

#define LT_CURL_CALLS(X)            \
	X(curl_easy_cleanup)        \
	X(curl_easy_getinfo)        \
	X(curl_easy_init)           \
	X(curl_easy_setopt)         \
	X(curl_easy_strerror)       \
	X(curl_free)                \
	X(curl_getdate)             \
	X(curl_global_init)         \
	X(curl_multi_add_handle)    \
	X(curl_multi_cleanup)       \
	X(curl_multi_info_read)     \
	X(curl_multi_init)          \
	X(curl_multi_remove_handle) \
	X(curl_multi_setopt)        \
	X(curl_multi_socket_action) \
	X(curl_slist_append)        \
	X(curl_slist_free_all)      \
	X(curl_url)                 \
	X(curl_url_cleanup)         \
	X(curl_url_get)             \
	X(curl_url_set)             \
	X(curl_version_info)

/* Valid once lt_curl_load() has succeeded. */
extern struct lt_curl {
#define LT_CURL_FIELD(call) __typeof__(call) *(call);
	LT_CURL_CALLS(LT_CURL_FIELD)
	/* Where it finds certificates unless it is told. Either may be NULL. */
	const char *ca_file, *ca_folder;
} lt_curl;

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
