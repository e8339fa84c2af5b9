// SPDX-License-Identifier: MIT
/*
 * A transaction on S3, which has no rename and no lock, but makes each object appear in one step.
 *
 * One file is committed by finishing its upload. Its checksum file follows, and names the file's
 * ETag, so that readers never take it for that of another version.
 *
 * Shards have the save's tag in their names, and are finished as they are written. The index
 * commits them, or if there is a whole file, which hides an index, the removal of that. Old shards
 * go last.
 */
#include <sys/random.h>

#include "base/error.h"
#include "base/monitor.h"
#include "base/shard-name.h"
#include "io/cancel.h"
#include "io/remote/headers.h"
#include "io/remote/s3-upload.h"
#include "io/remote/version.h"
#include "io/txn.h"

#define PART_MIN (8 * MiB)
/* A file that is packed, or has a long header, can be somewhat larger than was expected. */
#define PARTS_PLANNED (LT_S3_PARTS_MAX * 9 / 10)
#define OBJECT_MAX (LT_S3_PARTS_MAX * (5 * GiB))
#define KEY_MAX 1024
/* How long an interrupt waits for a step that is better finished, and for clearing up. */
#define GRACE_MS 3000

struct s3_txn {
	struct lt_txn txn;
	struct lt_http_target bucket;
	struct lt_str folder; /* of txn.name, with its slash */
	char tag[LT_SHARD_TAG_LEN + 1];
	struct lt_listing shards; /* and their checksum files: all that may have been stored */
	bool keeps_shards; /* an index may name them */

	/* The member that is being written. */
	char member[PATH_MAX + 1];
	struct lt_s3_upload upload;
	struct lt_buffer whole; /* its content, if that is less than a part */
	struct lt_sums *sums;
	pthread_mutex_t lock; /* guards beginning its multipart upload, and @failure */
	struct lt_error failure; /* of the first part that has failed */

	char name[];
};

/* Makes the requests of one thread end when the transaction is interrupted or stopped. */
struct watch {
	struct lt_cancel token, *before;
	struct s3_txn *t;
	bool is_writer;
	uint64_t grace_ms, since;
	struct lt_error why;
};

static int poll_watch(const struct lt_progress *progress, void *arg)
{
	struct watch *w = arg;
	struct lt_txn *txn = &w->t->txn;

	if (!w->since && (w->is_writer ? txn->stopping : lt_waiting_poll(txn->interrupt, &w->why)))
		w->since = lt_now();
	return w->since && lt_now() - w->since >= w->grace_ms * 1000000;
}

static void watch_begin(struct watch *w, struct s3_txn *t, bool is_writer, uint64_t grace_ms)
{
	*w = (struct watch){ { .report = poll_watch, .report_arg = w },
			     .t = t,
			     .is_writer = is_writer,
			     .grace_ms = grace_ms };
	w->before = lt_cancel_enter(&w->token);
}

static int watch_end(struct watch *w, int ret, struct lt_error *err)
{
	lt_cancel_enter(w->before);
	if (ret == -ECANCELED && w->why.code)
		return lt_fail(err, w->why.code, "%s", w->why.message);
	return ret;
}

static struct s3_txn *s3_of(struct lt_txn *txn)
{
	return container_of(txn, struct s3_txn, txn);
}

static int remove_one(struct lt_http_target *bucket, const char *name, struct lt_error *err)
{
	struct lt_listed entry = { .name = (char *)lt_path_name(name) };

	return lt_s3_remove_all(bucket, lt_path_folder(name),
				&(struct lt_listing){ .entries = &entry, .count = 1 }, err);
}

static int start_member(struct s3_txn *t, const char *name, struct lt_error *err)
{
	lt_s3_upload_destroy(&t->upload);
	t->whole.len = 0;
	t->upload.save = t->tag + 1;
	lt_path_format(t->member, "%s", name);
	return lt_s3_target_in(&t->upload.target, &t->bucket, name, err);
}

static int s3_create(struct lt_txn *txn, const struct lt_txn_member *member, struct lt_error *err)
{
	struct s3_txn *t = s3_of(txn);
	int ret;

	if (member->expected_size > OBJECT_MAX / 2)
		return lt_fail(err, -EFBIG, "it is too large for one object; save it in shards");
	txn->part_size = lt_max(lt_round_up(member->expected_size / PARTS_PLANNED, LT_TXN_PART),
				txn->part_size);
	if (!member->name)
		return start_member(t, txn->name, err);
	ret = lt_listing_add(&t->shards, member->name, LT_NAME_FILE, err);
	if (!ret)
		ret = lt_listing_add(&t->shards, LT_SUMS_OF(member->name), LT_NAME_FILE, err);
	return ret ? ret :
		     start_member(
			     t, LT_PATH("%.*s%s", (int)t->folder.len, t->folder.data, member->name),
			     err);
}

/* Stops the other parts, and returns the first failure, since that is the cause of theirs. */
static int fail_part(struct s3_txn *t, const struct lt_error *why, struct lt_error *err)
{
	if (!t->failure.code)
		t->failure = *why;
	t->txn.stopping = true;
	return lt_fail(err, t->failure.code, "%s", t->failure.message);
}

static int s3_write(struct lt_txn *txn, const void *data, size_t len, uint64_t offset,
		    struct lt_error *err)
{
	struct s3_txn *t = s3_of(txn);
	struct lt_error why;
	struct watch w;
	int ret;

	if (!len)
		return 0;
	if (!offset && len < txn->part_size)
		return lt_buffer_add(&t->whole, data, len) ? 0 : lt_fail_nomem(err);
	/* An upload whose id has not come back cannot be aborted. */
	watch_begin(&w, t, true, GRACE_MS);
	pthread_mutex_lock(&t->lock);
	ret = t->failure.code || t->upload.id ? t->failure.code :
						lt_s3_upload_begin(&t->upload, &why);
	if (!ret) {
		pthread_mutex_unlock(&t->lock);
		w.grace_ms = 0;
		ret = lt_s3_upload_part(&t->upload, offset / txn->part_size,
					(struct lt_str){ data, len }, &why);
		pthread_mutex_lock(&t->lock);
	}
	if (ret)
		ret = fail_part(t, &why, err);
	pthread_mutex_unlock(&t->lock);
	return watch_end(&w, ret, err);
}

static int finish_member(struct s3_txn *t, struct lt_error *err)
{
	if (t->upload.id)
		return lt_s3_upload_complete(&t->upload, err);
	return lt_s3_upload_whole(&t->upload, lt_buffer_text(t->whole), NULL, err);
}

static int put_sums(struct s3_txn *t, struct lt_sums *sums, struct lt_error *err)
{
	struct lt_s3_upload u = { 0 };
	int ret = lt_s3_target_in(&u.target, &t->bucket, LT_SUMS_OF(t->member), err);

	if (!ret)
		ret = lt_s3_upload_whole(&u, lt_sums_seal(sums),
					 LT_PATH(LT_MADE_FOR_HEADER ": %s", t->upload.etag), err);
	lt_s3_upload_destroy(&u);
	return ret ? lt_fail_in(err, ret, "%s" LT_SUMS_ENDING, lt_path_name(t->member)) : 0;
}

static bool has_shards(const struct lt_txn *txn)
{
	return txn->checkpoint && txn->checkpoint->shards > 1;
}

static int s3_close(struct lt_txn *txn, struct lt_sums *sums, struct lt_error *err)
{
	struct s3_txn *t = s3_of(txn);
	struct watch w;
	int ret;

	t->sums = sums;
	if (!has_shards(txn))
		return 0;
	/* A shard that appeared after the failure had been cleared up would stay. */
	watch_begin(&w, t, false, GRACE_MS);
	ret = finish_member(t, err);
	if (!ret && sums)
		ret = put_sums(t, sums, err);
	return watch_end(&w, ret, err);
}

/*
 * Checksums that another program has uploaded name no ETag, and would pass for the new file's. So
 * those are removed first. Returns 1 if there are others, 0, or an error.
 */
static int clear_untied_sums(struct s3_txn *t, struct lt_error *err)
{
	struct lt_http_target target;
	struct lt_http_request r = { &target, .method = "HEAD" };
	int ret = lt_s3_target_in(&target, &t->bucket, LT_SUMS_OF(t->member), err);

	if (!ret)
		ret = lt_http_send(&r, err);
	/* Without the right to list, a key that is not there is refused. */
	if (ret == -ENOENT || ret == -EACCES)
		ret = 0;
	else if (!ret && lt_http_header(&r, LT_MADE_FOR_HEADER).len)
		ret = 1;
	else if (!ret)
		ret = remove_one(&t->bucket, LT_SUMS_OF(t->member), err);
	lt_http_request_destroy(&r);
	lt_http_target_destroy(&target);
	return ret;
}

/* Puts the member in place of an older object. Sets *@done once it is there. */
static int replace(struct s3_txn *t, struct watch *w, struct lt_sums *sums, bool *done,
		   struct lt_error *err)
{
	int had_sums = clear_untied_sums(t, err);
	int ret = had_sums < 0 ? had_sums : lt_waiting_poll(t->txn.interrupt, err);

	if (ret)
		return ret;
	w->grace_ms = GRACE_MS;
	ret = finish_member(t, err);
	t->txn.in_doubt = t->upload.in_doubt;
	t->keeps_shards = !ret || t->upload.in_doubt;
	*done = !ret;
	if (ret)
		return ret;
	if (sums)
		return put_sums(t, sums, err);
	return had_sums ? remove_one(&t->bucket, LT_SUMS_OF(t->member), err) : 0;
}

static int commit_index(struct s3_txn *t, struct watch *w, struct lt_error *err)
{
	const struct lt_checkpoint *c = t->txn.checkpoint;
	bool *done = c->had_file ? &t->txn.indexed : &t->txn.committed;
	struct lt_text text = { 0 };
	struct lt_sums sums = { 0 };
	int ret = start_member(t, LT_PATH("%s" LT_INDEX_ENDING, t->name), err);

	if (!ret)
		ret = c->make_index(c->arg, &text, "", err);
	if (!ret && !lt_buffer_add(&t->whole, text.data, text.len))
		ret = lt_fail_nomem(err);
	if (!ret)
		ret = lt_sums_resize(&sums, text.len, err);
	if (!ret) {
		lt_sums_fill(&sums, text.data, text.len, 0);
		ret = replace(t, w, c->with_sums ? &sums : NULL, done, err);
	}
	lt_sums_destroy(&sums);
	free(text.data);
	return ret;
}

/* A file goes before its checksums, so that it is never there without them. */
static int remove_file(struct s3_txn *t, const char *name, bool *done, struct lt_error *err)
{
	int ret = remove_one(&t->bucket, name, err);

	*done |= !ret;
	return ret ? ret : remove_one(&t->bucket, LT_SUMS_OF(name), err);
}

static int s3_commit(struct lt_txn *txn, struct lt_error *err)
{
	const struct lt_checkpoint *c = txn->checkpoint;
	struct s3_txn *t = s3_of(txn);
	struct watch w;
	int ret;

	watch_begin(&w, t, false, 0);
	if (has_shards(txn)) {
		ret = commit_index(t, &w, err);
		if (!ret && c->had_file)
			ret = remove_file(t, t->name, &txn->committed, err);
	} else {
		ret = replace(t, &w, t->sums, &txn->committed, err);
		if (!ret && c && c->had_index)
			ret = remove_file(t, LT_PATH("%s" LT_INDEX_ENDING, t->name),
					  &txn->committed, err);
	}
	if (!ret && c)
		ret = lt_s3_remove_all(&t->bucket, t->folder, &c->replaced, err);
	return watch_end(&w, ret, err);
}

static void s3_free(struct lt_txn *txn)
{
	struct lt_cancel token = { .timeout_ms = GRACE_MS, .started = lt_now() };
	struct lt_cancel *before = lt_cancel_enter(&token);
	struct s3_txn *t = s3_of(txn);

	lt_s3_upload_destroy(&t->upload);
	token = (struct lt_cancel){ .timeout_ms = GRACE_MS, .started = lt_now() };
	if (!t->keeps_shards)
		lt_s3_remove_all(&t->bucket, t->folder, &t->shards, NULL);
	lt_cancel_enter(before);
	lt_listing_destroy(&t->shards);
	lt_http_target_destroy(&t->bucket);
	pthread_mutex_destroy(&t->lock);
	free(t->whole.data);
	free(t);
}

static int check_key(const char *name, struct lt_error *err)
{
	char *key = lt_s3_key(name);
	int ret = key ? 0 : lt_fail_nomem(err);

	if (key && !*lt_path_name(key))
		ret = lt_fail(err, -EISDIR, "it names a bucket or a folder, and no object");
	else if (key && strlen(key) > KEY_MAX)
		ret = lt_fail(err, -ENAMETOOLONG, "S3's keys have at most %d bytes", KEY_MAX);
	free(key);
	return ret;
}

int lt_s3_begin(struct lt_txn **out, const char *name, const struct lt_txn_opts *opts,
		struct lt_error *err)
{
	static const struct lt_txn_ops ops = { s3_create, s3_write, s3_close, s3_commit, s3_free };
	struct lt_context *ctx = lt_context_or_default(opts->ctx);
	struct s3_txn *t;
	uint32_t chance;
	int ret;

	if (opts->is_folder)
		return lt_fail(
			err, -ENOTSUP,
			"S3 cannot make a whole folder appear at once; write it locally and upload it, or convert the model to a name that ends in .safetensors.ltz");
	ret = check_key(name, err);
	if (ret)
		return ret;
	if (getentropy(&chance, sizeof(chance)))
		return lt_fail_sys(err, lt_errno(), "cannot get a random number");
	t = calloc(1, sizeof(*t) + strlen(name) + 1);
	if (!t)
		return lt_fail_nomem(err);
	memcpy(t->name, name, strlen(name) + 1);
	lt_shard_tag(t->tag, time(NULL), chance);
	t->folder = lt_path_folder(t->name);
	pthread_mutex_init(&t->lock, NULL);
	t->txn = (struct lt_txn){ .ops = &ops,
				  .name = t->name,
				  .part_size = PART_MIN,
				  .buffer_bytes = ctx->opts.staging_bytes,
				  .shard_tag = t->tag,
				  .interrupt = opts->interrupt };
	ret = lt_s3_locate(&t->bucket, ctx, name, true, err);
	if (ret)
		s3_free(&t->txn);
	else
		*out = &t->txn;
	return ret;
}

int lt_s3_remove(struct lt_context *ctx, const char *name, struct lt_error *err)
{
	struct lt_http_target bucket = { 0 };
	int ret = check_key(name, err);

	if (!ret)
		ret = lt_s3_locate(&bucket, ctx, name, true, err);
	if (!ret)
		ret = remove_one(&bucket, name, err);
	lt_http_target_destroy(&bucket);
	return ret;
}
