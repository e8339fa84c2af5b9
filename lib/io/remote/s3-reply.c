// SPDX-License-Identifier: MIT
/* What S3's replies to an upload say. Each value goes back to the server in a later request. */
#include "base/error.h"
#include "base/url.h"
#include "io/remote/headers.h"
#include "io/remote/s3-upload.h"
#include "io/remote/xml.h"

#define ID_MAX 1024

/* It goes into XML and into a header, so it may have only what real ones have. */
int lt_s3_keep_etag(char **out, struct lt_str text, struct lt_error *err)
{
	text = lt_etag_bare(text);
	*out = strndup(text.len ? text.data : "", text.len);
	if (!*out)
		return lt_fail_nomem(err);
	if (text.len && !lt_str_has_controls(text) && !strpbrk(*out, "<>& "))
		return 0;
	free(*out);
	*out = NULL;
	return lt_fail(err, -EIO, "the server has not confirmed the upload with an ETag");
}

static int take_element(char **out, struct lt_str reply, const char *name, struct lt_error *err)
{
	struct lt_str content = lt_xml_find(reply, name);

	if (!content.len || content.len > ID_MAX)
		return lt_fail(err, -EIO, "the server's reply to an upload has no valid %s", name);
	return lt_xml_text(out, content, err);
}

int lt_s3_parse_begun(char **id, struct lt_str reply, struct lt_error *err)
{
	char *text = NULL;
	int ret = take_element(&text, reply, "UploadId", err);

	if (!ret && !(*id = lt_url_encode(lt_cstr(text), "")))
		ret = lt_fail_nomem(err);
	free(text);
	return ret;
}

int lt_s3_parse_completed(char **etag, struct lt_str reply, struct lt_error *err)
{
	char *text = NULL;
	int ret = take_element(&text, reply, "ETag", err);

	if (!ret)
		ret = lt_s3_keep_etag(etag, lt_cstr(text), err);
	free(text);
	return ret;
}
