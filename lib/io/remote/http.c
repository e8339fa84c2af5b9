// SPDX-License-Identifier: MIT
/* Targets, and what a request offers its caller. */
#include "io/remote/http.h"

#include "base/error.h"
#include "io/cancel.h"
#include "io/remote/curl.h"
#include "io/remote/headers.h"

#define TIMEOUT_MS 15000
#define TIMEOUT_SECONDS_MAX 86400

const char *lt_variable(const char *name)
{
	const char *value = secure_getenv(name);

	return value && *value ? value : NULL;
}

/* Digits and a point, as strtod() would go by the locale. */
static int read_timeout(uint64_t *ms, struct lt_error *err)
{
	const char *text = lt_variable("LAZYTENSOR_HTTP_TIMEOUT"), *at;
	uint64_t seconds;

	*ms = TIMEOUT_MS;
	if (!text)
		return 0;
	at = strchrnul(text, '.');
	if (lt_header_number(&seconds, (struct lt_str){ text, (size_t)(at - text) }) &&
	    seconds <= TIMEOUT_SECONDS_MAX) {
		*ms = 1000 * seconds;
		at += *at == '.';
		for (uint64_t unit = 100; *at >= '0' && *at <= '9'; unit /= 10)
			*ms += unit * (uint64_t)(*at++ - '0');
		if (*ms && !*at)
			return 0;
	}
	return lt_fail(err, -EINVAL,
		       "LAZYTENSOR_HTTP_TIMEOUT is '%s', and must be from 0.001 to %d seconds",
		       text, TIMEOUT_SECONDS_MAX);
}

static bool is_same(const char *a, const char *b)
{
	return a && b && !strcmp(a, b);
}

/*
 * Given a folder, libcurl parses the whole bundle again for each connection, which takes tens of
 * milliseconds. The system's folder holds what its bundle does, so it is left out.
 */
static int choose_certificates(struct lt_http_target *target, struct lt_error *err)
{
	static const char *const names[] = { "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE",
					     "SSL_CERT_FILE" };
	const char *file = NULL, *folder = lt_variable("SSL_CERT_DIR");

	for (size_t i = 0; !file && i < ARRAY_SIZE(names); i++)
		file = lt_variable(names[i]);
	if (!file)
		file = lt_curl.ca_file;
	if (is_same(file, lt_curl.ca_file) && is_same(folder, lt_curl.ca_folder))
		folder = NULL;
	if ((file && !(target->ca_file = strdup(file))) ||
	    (folder && !(target->ca_folder = strdup(folder))))
		return lt_fail_nomem(err);
	return 0;
}

int lt_http_target_init(struct lt_http_target *target, struct lt_context *ctx, const char *url,
			struct lt_error *err)
{
	int ret = lt_curl_load(false, err);

	*target = (struct lt_http_target){ .ctx = ctx, .lock = PTHREAD_MUTEX_INITIALIZER };
	if (!ret)
		ret = read_timeout(&target->timeout_ms, err);
	if (!ret)
		ret = choose_certificates(target, err);
	if (!ret && !(target->url = strdup(url)))
		ret = lt_fail_nomem(err);
	return ret;
}

void lt_http_target_destroy(struct lt_http_target *target)
{
	lt_access_unref(target->access);
	free(target->ca_file);
	free(target->ca_folder);
	free(target->url);
	free(target->location);
	*target = (struct lt_http_target){ 0 };
}

static void end_wait(struct lt_http_request *request)
{
	lt_cancel_wait_end(container_of(request->stop, struct lt_cancel_wait, stop));
}

int lt_http_send(struct lt_http_request *request, struct lt_error *err)
{
	struct lt_cancel_wait wait;
	int ret = lt_cancel_check(err);

	if (ret)
		return ret;
	lt_cancel_wait_init(&wait);
	request->stop = &wait.stop;
	request->done = end_wait;
	lt_http_start(request);
	ret = lt_cancel_wait(&wait, err);
	request->stop = NULL;
	if (ret || !request->error.code)
		return ret;
	if (err)
		*err = request->error;
	return request->error.code;
}

void lt_http_request_destroy(struct lt_http_request *request)
{
	free(request->reply_headers.data);
	free(request->reply.data);
	free(request->redirect);
	free(request->location);
	request->reply_headers = request->reply = (struct lt_buffer){ 0 };
	request->redirect = request->location = NULL;
}

struct lt_str lt_http_header(const struct lt_http_request *request, const char *name)
{
	return lt_header_find(lt_buffer_text(request->reply_headers), name);
}

/* The room follows from the length, as a power of two. */
static size_t room_for(size_t len)
{
	return (size_t)1 << (64 - __builtin_clzll(len | 1023));
}

bool lt_buffer_add(struct lt_buffer *buffer, const char *data, size_t len)
{
	size_t room = room_for(buffer->len + len);
	char *grown = buffer->data;

	if ((!grown || room > room_for(buffer->len)) && !(grown = realloc(grown, room)))
		return false;
	memcpy(grown + buffer->len, data, len);
	buffer->data = grown;
	buffer->len += len;
	grown[buffer->len] = '\0';
	return true;
}
