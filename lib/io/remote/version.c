// SPDX-License-Identifier: MIT
/* A GET is used and never a HEAD: signed URLs refuse those, and their errors have no cause. */
#include "io/remote/version.h"

#include "base/checksum.h"
#include "base/error.h"
#include "io/open.h"
#include "io/remote/headers.h"

struct first_read {
	struct lt_http_request request;
	struct lt_version *version;
	struct lt_buffer *start;
	bool begun, a_page;
};

bool lt_version_matches(const struct lt_version *version, const struct lt_http_request *r)
{
	if (!version->header)
		return r->size == version->size;
	return (r->size == version->size || r->size == LT_HTTP_UNKNOWN_SIZE) &&
	       lt_str_is(lt_http_header(r, version->header), version->text);
}

static uint64_t hash_etag(const struct lt_http_request *r, const char *header)
{
	struct lt_str etag = lt_etag_bare(lt_http_header(r, header));

	return etag.len ? lt_checksum(etag.data, etag.len) : 0;
}

static int note_version(struct lt_version *version, struct lt_http_request *r)
{
	static const char *const headers[] = { "ETag", "Last-Modified" };

	version->size = r->size;
	version->etag = hash_etag(r, "ETag");
	version->made_for = hash_etag(r, LT_MADE_FOR_HEADER);
	for (size_t i = 0; i < ARRAY_SIZE(headers); i++) {
		struct lt_str value = lt_http_header(r, headers[i]);

		if (!value.len || lt_str_has_controls(value))
			continue;
		version->header = headers[i];
		version->text = strndup(value.data, value.len);
		return version->text ? 0 : lt_fail_nomem(&r->error);
	}
	return 0;
}

static bool leads_to_folder(const struct lt_http_request *r)
{
	return r->location && !r->target->signs &&
	       r->location[strcspn(r->location, "?#") - 1] == '/' &&
	       lt_str_starts(lt_http_header(r, "Content-Type"), "text/html");
}

static int begin(struct lt_http_request *r)
{
	struct first_read *f = container_of(r, struct first_read, request);

	if (f->begun && f->version->header && lt_version_matches(f->version, r))
		return 0;
	if (f->begun)
		return lt_fail(&r->error, -ESTALE, "it keeps changing while it is opened");
	if (leads_to_folder(r))
		return lt_fail_sys(&r->error, -EISDIR, "it is redirected");
	if (!f->a_page && lt_str_starts(lt_http_header(r, "Content-Type"), "text/html"))
		return lt_fail(&r->error, -ENOEXEC, "the server has sent a web page");
	f->begun = true;
	/* The buffer has its room from here on. */
	f->start->data = malloc(lt_min(r->to, r->size) + 1);
	return f->start->data ? note_version(f->version, r) : lt_fail_nomem(&r->error);
}

static void write_start(struct lt_http_request *r, const char *data, size_t len)
{
	struct lt_buffer *start = container_of(r, struct first_read, request)->start;

	memcpy(start->data + start->len, data, len);
	start->len += len;
}

static int try_fetch(struct first_read *f, struct lt_error *err)
{
	struct lt_http_request *r = &f->request;
	int ret = lt_http_send(r, err);

	/* An empty file has no first byte. */
	if (r->status == 416 && ret == -EIO && !f->begun)
		ret = 0;
	else if (!ret)
		f->version->size = r->size;
	if (!ret && f->version->size == LT_HTTP_UNKNOWN_SIZE && r->to > 1)
		ret = lt_fail(
			err, -ENOTSUP,
			"the server gives neither ranges nor the file's size; download the file first");
	lt_http_request_destroy(r);
	return ret;
}

int lt_version_fetch(struct lt_version *version, struct lt_buffer *start,
		     struct lt_http_target *target, uint64_t length, bool a_page,
		     struct lt_error *err)
{
	static const struct lt_http_sink sink = { begin, write_start };

	for (int tries = 1;; tries++) {
		struct first_read f = { { target, .sink = &sink, .to = length,
					  .skips_location = true },
					version,
					start,
					.a_page = a_page };
		int ret;

		*version = (struct lt_version){ 0 };
		*start = (struct lt_buffer){ 0 };
		ret = try_fetch(&f, err);
		if (ret != -ESTALE || tries == LT_OPEN_TRIES)
			return ret;
		free(version->text);
		free(start->data);
	}
}
