// SPDX-License-Identifier: MIT
/* The requests that write to S3. Any of them may be sent again after its reply was lost. */
#include "io/remote/s3-upload.h"

#include "base/error.h"
#include "base/fork.h"
#include "base/path.h"
#include "io/cancel.h"
#include "io/remote/attempt.h"
#include "io/remote/headers.h"
#include "io/remote/xml.h"

#define SAVE_HEADER "x-amz-meta-ltsave"
#define REMOVALS 64
/* Of a list of parts: about 500 of them. */
#define PATIENCE_BYTES 45000

int lt_s3_target_in(struct lt_http_target *target, struct lt_http_target *bucket, const char *name,
		    struct lt_error *err)
{
	char *key = lt_s3_key(name), *encoded = key ? lt_url_encode(lt_cstr(key), "/") : NULL;

	lt_lock(&bucket->lock);
	*target = *bucket;
	if (!encoded || asprintf(&target->url, "%s%s", bucket->url, encoded) < 0)
		target->url = NULL;
	lt_unlock(&bucket->lock);
	free(encoded);
	free(key);
	pthread_mutex_init(&target->lock, NULL);
	target->access = lt_access_ref(bucket->access);
	target->ca_file = bucket->ca_file ? strdup(bucket->ca_file) : NULL;
	target->ca_folder = bucket->ca_folder ? strdup(bucket->ca_folder) : NULL;
	target->location = NULL;
	if (!target->url || !target->ca_file != !bucket->ca_file ||
	    !target->ca_folder != !bucket->ca_folder)
		return lt_fail_nomem(err);
	return 0;
}

/* Sends a request, and takes the ETag from its reply's headers. */
static int send_for_etag(char **etag, struct lt_http_request *r, struct lt_error *err)
{
	int ret = lt_http_send(r, err);

	return ret ? ret : lt_s3_keep_etag(etag, lt_http_header(r, "ETag"), err);
}

int lt_s3_upload_begin(struct lt_s3_upload *u, struct lt_error *err)
{
	const char *const headers[] = { LT_PATH(SAVE_HEADER ": %s", u->save), NULL };
	struct lt_http_request r = { &u->target, "POST", "uploads=", headers, .body = { "", 0 } };
	int ret;

	u->etags = calloc(LT_S3_PARTS_MAX, sizeof(*u->etags));
	ret = u->etags ? lt_http_send(&r, err) : lt_fail_nomem(err);
	if (!ret)
		ret = lt_s3_parse_begun(&u->id, lt_buffer_text(r.reply), err);
	lt_http_request_destroy(&r);
	return ret;
}

int lt_s3_upload_part(struct lt_s3_upload *u, size_t number, struct lt_str data,
		      struct lt_error *err)
{
	struct lt_http_request r = { &u->target, "PUT",
				     LT_PATH("partNumber=%zu&uploadId=%s", number + 1, u->id),
				     .body = data, .resumes = true };
	int ret;

	if (number >= LT_S3_PARTS_MAX)
		return lt_fail(err, -EFBIG, "it has more than S3's %d parts; save it in shards",
			       LT_S3_PARTS_MAX);
	ret = send_for_etag(&u->etags[number], &r, err);
	lt_http_request_destroy(&r);
	if (ret == -ENOENT)
		return lt_fail_in(err, -EIO, "the server has dropped the upload");
	return ret;
}

/* Only a refusal of the first attempt shows that nothing was stored. */
static bool is_in_doubt(const struct lt_http_request *r)
{
	return r->failures || r->status / 100 != 4;
}

static int list_parts(struct lt_text *text, const struct lt_s3_upload *u, struct lt_error *err)
{
	int ret = lt_text_open(text, err);

	if (ret)
		return ret;
	fputs("<CompleteMultipartUpload>", text->stream);
	for (size_t i = 0; i < LT_S3_PARTS_MAX; i++)
		if (u->etags[i])
			fprintf(text->stream,
				"<Part><PartNumber>%zu</PartNumber><ETag>\"%s\"</ETag></Part>",
				i + 1, u->etags[i]);
	fputs("</CompleteMultipartUpload>", text->stream);
	return lt_text_close(text, 0, err);
}

/* An upload that an earlier attempt has completed is no longer known, but its object is there. */
static bool was_completed(struct lt_s3_upload *u)
{
	struct lt_http_request r = { &u->target, "HEAD", .resumes = true };
	bool ours = !lt_http_send(&r, NULL) &&
		    lt_str_is(lt_http_header(&r, SAVE_HEADER), u->save) &&
		    !lt_s3_keep_etag(&u->etag, lt_http_header(&r, "ETag"), NULL);

	lt_http_request_destroy(&r);
	return ours;
}

int lt_s3_upload_complete(struct lt_s3_upload *u, struct lt_error *err)
{
	struct lt_http_request r = { &u->target, "POST", LT_PATH("uploadId=%s", u->id),
				     .resumes = true };
	struct lt_text parts = { 0 };
	int ret = list_parts(&parts, u, err);

	if (ret)
		goto out;
	r.body = (struct lt_str){ parts.data, parts.len };
	/* Joining many parts can take minutes. */
	u->target.timeout_ms *= 1 + parts.len / PATIENCE_BYTES;
	ret = lt_http_send(&r, err);
	/* The status is sent before the outcome is known. */
	if (!ret && lt_xml_find(lt_buffer_text(r.reply), "Error").data) {
		lt_http_explain(&r);
		ret = lt_fail(err, -EIO, "%s", r.error.message);
	}
	if (!ret)
		ret = lt_s3_parse_completed(&u->etag, lt_buffer_text(r.reply), err);
	if (ret && r.status && r.status < 500 && is_in_doubt(&r) && was_completed(u))
		ret = 0;
	u->in_doubt = ret && is_in_doubt(&r);
	if (!ret) {
		free(u->id);
		u->id = NULL;
	}
out:
	lt_http_request_destroy(&r);
	free(parts.data);
	return ret;
}

int lt_s3_upload_whole(struct lt_s3_upload *u, struct lt_str data, const char *header,
		       struct lt_error *err)
{
	const char *const headers[] = { header, NULL };
	struct lt_http_request r = { &u->target, "PUT", NULL, headers,
				     .body = { data.len ? data.data : "", data.len } };
	int ret = send_for_etag(&u->etag, &r, err);

	u->in_doubt = ret && is_in_doubt(&r);
	lt_http_request_destroy(&r);
	return ret;
}

void lt_s3_upload_destroy(struct lt_s3_upload *u)
{
	if (u->id) {
		struct lt_http_request r = { &u->target, "DELETE", LT_PATH("uploadId=%s", u->id),
					     .resumes = true };

		lt_http_send(&r, NULL);
		lt_http_request_destroy(&r);
	}
	for (size_t i = 0; u->etags && i < LT_S3_PARTS_MAX; i++)
		free(u->etags[i]);
	free(u->etags);
	free(u->etag);
	free(u->id);
	lt_http_target_destroy(&u->target);
	*u = (struct lt_s3_upload){ 0 };
}

struct removals {
	struct lt_cancel_wait wait;
	atomic_size_t pending;
	struct removal {
		struct lt_http_target target;
		struct lt_http_request request;
	} each[REMOVALS];
};

static void count_removal(struct removals *all)
{
	if (!--all->pending)
		lt_cancel_wait_end(&all->wait);
}

static void removal_done(struct lt_http_request *r)
{
	count_removal(container_of(r->stop, struct removals, wait.stop));
}

static int remove_some(struct removals *all, struct lt_http_target *bucket, struct lt_str folder,
		       const struct lt_listed *names, size_t count, struct lt_error *err)
{
	int ret;

	lt_cancel_wait_init(&all->wait);
	all->pending = count + 1;
	for (struct removal *r = all->each; r < all->each + count; r++) {
		const char *name =
			LT_PATH("%.*s%s", (int)folder.len, folder.data, names[r - all->each].name);

		r->request =
			(struct lt_http_request){ &r->target, "DELETE", .stop = &all->wait.stop,
						  .done = removal_done };
		if (lt_s3_target_in(&r->target, bucket, name, &r->request.error))
			count_removal(all);
		else
			lt_http_start(&r->request);
	}
	count_removal(all);
	ret = lt_cancel_wait(&all->wait, err);
	for (struct removal *r = all->each; r < all->each + count; r++) {
		const struct lt_error *why = &r->request.error;

		if (!ret && why->code && why->code != -ENOENT)
			ret = lt_fail(err, why->code, "cannot remove %s: %s",
				      names[r - all->each].name, why->message);
		lt_http_request_destroy(&r->request);
		lt_http_target_destroy(&r->target);
	}
	return ret;
}

int lt_s3_remove_all(struct lt_http_target *bucket, struct lt_str folder,
		     const struct lt_listing *names, struct lt_error *err)
{
	struct removals *all = names->count ? malloc(sizeof(*all)) : NULL;
	int ret = all || !names->count ? 0 : lt_fail_nomem(err);

	for (size_t i = 0; !ret && i < names->count; i += REMOVALS)
		ret = remove_some(all, bucket, folder, names->entries + i,
				  lt_min(names->count - i, REMOVALS), err);
	free(all);
	return ret;
}
