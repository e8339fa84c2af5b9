// SPDX-License-Identifier: MIT
/* Loads libcurl, checks its version, and keeps threads out of it once the program exits. */
#include "io/remote/curl.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fork.h"
#include "base/library.h"
#include "base/util.h"

/* RHEL 8's, and the first that signs with a given hash of the body. */
#define VERSION_TO_READ 0x073d00
#define VERSION_TO_SIGN 0x075700

struct lt_curl lt_curl;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards the loading */
static _Atomic(const struct lt_curl_version *) version;
static atomic_uint users; /* threads between lt_curl_enter() and lt_curl_leave() */
static atomic_bool exiting;

static void wait_for_users(void)
{
	exiting = true;
	while (users)
		usleep(1000);
}

bool lt_curl_enter(void)
{
	users++;
	if (!exiting)
		return true;
	users--;
	return false;
}

void lt_curl_leave(void)
{
	users--;
}

static int load(struct lt_error *err)
{
#define SYMBOL(result, call, ...) LT_SYMBOL(lt_curl, call),
	static const struct lt_symbol symbols[] = { LT_CURL_CALLS(SYMBOL){ 0 } };
	const char *chosen = secure_getenv("LAZYTENSOR_CURL");
	const struct lt_curl_version *found;
	int ret = lt_library_load(chosen && *chosen ? chosen : "libcurl.so.4", symbols, err);

	/* A process has one libssl.so.3, and that of Python's ssl module may have come first. */
	if (ret && chosen && *chosen && !access(chosen, F_OK))
		return lt_fail(
			err, ret,
			"the libcurl of LAZYTENSOR_CURL does not load: %s; if it needs newer libraries than the program has loaded, name it in LD_PRELOAD",
			err ? err->message : "");
	if (ret)
		return lt_fail(
			err, ret,
			"URLs need libcurl: %s; install it, or set LAZYTENSOR_CURL to the path of a libcurl.so.4",
			err ? err->message : "");
	if (lt_curl.curl_global_init(CURL_GLOBAL_DEFAULT))
		return lt_fail(err, -EIO, "libcurl has failed to start");
	/* The TLS library has registered its handler by now, so ours runs before that. */
	if (atexit(wait_for_users))
		return lt_fail_nomem(err);
	found = lt_curl.curl_version_info(CURLVERSION_SEVENTH);
	if (found->age >= CURLVERSION_SEVENTH) {
		lt_curl.ca_file = found->cainfo;
		lt_curl.ca_folder = found->capath;
	}
	version = found;
	return 0;
}

time_t lt_curl_date(struct lt_str header)
{
	char date[64];

	snprintf(date, sizeof(date), "%.*s", (int)header.len, header.len ? header.data : "");
	return lt_curl.curl_getdate(date, NULL);
}

int lt_curl_load(bool sign, struct lt_error *err)
{
	unsigned int needed = sign ? VERSION_TO_SIGN : VERSION_TO_READ;
	int ret = 0;

	if (!version) {
		lt_lock(&lock);
		ret = version ? 0 : load(err);
		lt_unlock(&lock);
	}
	if (ret || version->version_num >= needed)
		return ret;
	return lt_fail(
		err, -ENOTSUP,
		"libcurl %s is too old to %s, which takes %u.%u; set LAZYTENSOR_CURL to the path of a newer libcurl.so.4, such as conda-forge's",
		version->version, sign ? "sign requests to S3" : "read URLs", needed >> 16,
		needed >> 8 & 0xff);
}
