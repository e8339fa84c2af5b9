// SPDX-License-Identifier: MIT
/*
 * Every range is asked for with If-Match, and every reply's version is compared as well, since a
 * server may ignore that. A long read is split into parts, as a connection is slower than the link.
 */
#include "io/remote/file.h"

#include "base/checksum.h"
#include "base/error.h"
#include "base/fork.h"
#include "base/monitor.h"
#include "base/path.h"
#include "io/cache.h"
#include "io/cancel.h"
#include "io/remote/version.h"

/* About what a connection carries in the time that a request takes to be answered. */
#define GAP (1 * MiB)
#define PART (2 * MiB)
#define CHUNKS_IN_FLIGHT 64

struct remote_file {
	struct lt_source source;
	struct lt_http_target target;
	struct lt_version version;
	char *identity;
	char *whole; /* the content of a small file whose versions cannot be told apart; or NULL */
	char *conditions[2]; /* headers for each request */
	bool immutable;
	atomic_bool changed;
	atomic_int closing;

	pthread_mutex_t lock; /* for lt_lock(); guards @failure */
	struct lt_error *failure; /* of the last request that failed, or NULL */
};

/* One struct lt_request, in flight. */
struct transfer {
	struct lt_request *request;
	atomic_size_t pending;
	atomic_int error; /* the first */
	uint64_t length;
	struct part {
		struct lt_http_request http;
		struct transfer *transfer;
		const struct iovec *iov; /* that the next byte goes to, @used into it */
		size_t used;
	} parts[];
};

static struct remote_file *remote_of(const struct lt_source *source)
{
	return container_of(source, struct remote_file, source);
}

static int begin_part(struct lt_http_request *http)
{
	const struct remote_file *file = container_of(http->target, struct remote_file, target);

	return lt_version_matches(&file->version, http) ? 0 : lt_fail_changed(&http->error);
}

static void write_part(struct lt_http_request *http, const char *data, size_t len)
{
	struct part *part = container_of(http, struct part, http);

	for (size_t step; len; data += step, len -= step, part->used += step) {
		while (part->used >= part->iov->iov_len)
			part->used -= part->iov++->iov_len;
		step = lt_min(len, part->iov->iov_len - part->used);
		memcpy((char *)part->iov->iov_base + part->used, data, step);
	}
}

static void note_failure(struct remote_file *file, const struct lt_error *why)
{
	if (why->code == -ECANCELED)
		return;
	lt_lock(&file->lock);
	if (file->failure || (file->failure = malloc(sizeof(*why))))
		*file->failure = *why;
	lt_unlock(&file->lock);
	file->source.failures++;
}

static int explain(struct lt_source *source, int code, struct lt_error *err)
{
	struct remote_file *file = remote_of(source);

	if (code == -ECANCELED)
		return lt_fail(err, code, "stopped by the caller");
	lt_lock(&file->lock);
	code = file->failure ? lt_fail(err, file->failure->code, "%s", file->failure->message) :
			       lt_fail_nomem(err);
	lt_unlock(&file->lock);
	return code;
}

static void part_done(struct lt_http_request *http)
{
	struct transfer *transfer = container_of(http, struct part, http)->transfer;
	struct lt_request *request = transfer->request;
	struct remote_file *file = remote_of(request->file);
	struct lt_error *why = &http->error;
	ssize_t result;

	if (why->code == -ENOENT)
		lt_error_set(why, -ESTALE, "the file has been deleted since it was opened");
	else if (why->code == -ESTALE || http->status == 416 ||
		 (!why->code && http->size < file->version.size))
		file->changed = lt_fail_changed(why);
	if (why->code) {
		note_failure(file, why);
		atomic_compare_exchange_strong(&transfer->error, &(int){ 0 }, why->code);
	}
	lt_http_request_destroy(http);
	if (--transfer->pending)
		return;
	result = transfer->error ? transfer->error : (ssize_t)transfer->length;
	free(transfer);
	request->done(request, result);
}

static void fail_request(struct lt_request *request, const struct lt_error *why)
{
	note_failure(remote_of(request->file), why);
	request->done(request, why->code);
}

static void copy_whole(struct lt_request *request, uint64_t length)
{
	struct part part = { .iov = request->iov };

	write_part(&part.http, remote_of(request->file)->whole + request->offset, length);
	request->done(request, (ssize_t)length);
}

static uint64_t length_of(const struct lt_request *request)
{
	uint64_t length = 0, size = remote_of(request->file)->version.size;

	for (int i = 0; i < request->count; i++)
		length += request->iov[i].iov_len;
	return lt_min(length, size - lt_min(size, request->offset));
}

static void submit(struct lt_request *request)
{
	static const struct lt_http_sink sink = { begin_part, write_part };
	struct remote_file *file = remote_of(request->file);
	uint64_t length = length_of(request), count = lt_max(1, (length + PART / 2) / PART);
	struct transfer *transfer;
	struct lt_error why;

	if (file->whole || !length)
		return length ? copy_whole(request, length) : request->done(request, 0);
	if (file->changed && lt_fail_changed(&why))
		return fail_request(request, &why);
	transfer = calloc(1, sizeof(*transfer) + count * sizeof(struct part));
	if (!transfer && lt_fail_nomem(&why))
		return fail_request(request, &why);
	transfer->request = request;
	transfer->pending = count;
	transfer->length = length;
	for (uint64_t i = 0, step = length / count; i < count; i++) {
		struct part *part = &transfer->parts[i];

		*part = (struct part){ .transfer = transfer,
				       .iov = request->iov,
				       .used = i * step };
		part->http = (struct lt_http_request){
			.target = &file->target,
			.headers = (const char *const *)file->conditions,
			.resumes = true,
			.sink = &sink,
			.from = request->offset + i * step,
			.to = request->offset + (i + 1 < count ? (i + 1) * step : length),
			.stop = request->stop ? request->stop : &file->closing,
			.group_error = &transfer->error,
			.done = part_done,
		};
		lt_http_start(&part->http);
	}
}

struct blocking_read {
	struct lt_request request;
	struct lt_cancel_wait wait;
	ssize_t result;
};

static void end_blocking_read(struct lt_request *request, ssize_t result)
{
	struct blocking_read *b = container_of(request, struct blocking_read, request);

	b->result = result;
	lt_cancel_wait_end(&b->wait);
}

static int read_range(struct lt_source *source, void *buf, size_t len, uint64_t offset,
		      struct lt_error *err)
{
	struct iovec iov = { buf, len };
	struct blocking_read b = { .request = { source, source->ctx, &iov, 1, offset, 1,
						.done = end_blocking_read, .stop = &b.wait.stop } };
	int ret;

	lt_cancel_wait_init(&b.wait);
	submit(&b.request);
	ret = lt_cancel_wait(&b.wait, err);
	return ret || b.result >= 0 ? ret : explain(source, (int)b.result, err);
}

static int check(struct lt_source *source, struct lt_error *err)
{
	return remote_of(source)->changed ? lt_fail_changed(err) : 0;
}

static bool touched(struct lt_source *source)
{
	return remote_of(source)->changed;
}

static bool replaced(struct lt_source *source)
{
	struct remote_file *file = remote_of(source);
	struct lt_buffer start;
	struct lt_version now;
	bool other;
	int ret;

	if (file->immutable || file->changed || !file->version.header)
		return file->changed;
	ret = lt_version_fetch(&now, &start, &file->target, 1, true, NULL);
	other = !ret && !(now.text && !strcmp(now.text, file->version.text));
	free(now.text);
	free(start.data);
	return other || ret == -ENOENT;
}

static void abort_requests(struct lt_source *source)
{
	remote_of(source)->closing = 1;
}

static void free_file(struct lt_source *source)
{
	struct remote_file *file = remote_of(source);

	lt_http_target_destroy(&file->target);
	free(file->version.text);
	free(file->identity);
	free(file->whole);
	free(file->conditions[0]);
	free(file->failure);
	free(file);
}

static const struct lt_source_ops ops = {
	.readv = lt_cache_readv,
	.residency = lt_cache_residency,
	.readahead = lt_cache_readahead,
	.read = read_range,
	.submit = submit,
	.explain = explain,
	.abort = abort_requests,
	.check = check,
	.touched = touched,
	.replaced = replaced,
	.free = free_file,
};

struct lt_http_target *lt_remote_target(struct lt_source *file)
{
	return file->ops == &ops ? &remote_of(file)->target : NULL;
}

const char *lt_remote_identity(const struct lt_source *file)
{
	return file->ops == &ops ? remote_of(file)->identity : NULL;
}

const char *lt_remote_version(const struct lt_source *file)
{
	return file->ops == &ops ? remote_of(file)->version.text : NULL;
}

/* Enough for the usual header of a file of that name, or for all of one that is read whole. */
static uint64_t first_length(const char *name)
{
	static const struct {
		const char *pattern;
		uint64_t length;
	} lengths[] = {
		{ "*.@(json|ltsum|metadata)", 4 * MiB },
		{ "*-of-*", 128 * KiB },
		{ "*.@(safetensors|gguf)", 512 * KiB },
	};

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++)
		if (lt_path_matches(lengths[i].pattern, lt_path_name(name), 0))
			return lengths[i].length;
	return 64 * KiB;
}

static int pin_version(struct remote_file *file, struct lt_buffer *start, const char *name,
		       struct lt_error *err)
{
	struct lt_version *version = &file->version;
	/* Some servers answer any name with a page, and this name is only our guess. */
	bool guessed = lt_str_ends(lt_cstr(name), LT_SUMS_ENDING);
	int ret =
		lt_version_fetch(version, start, &file->target, first_length(name), !guessed, err);

	if (ret)
		return ret == -ENOEXEC ? lt_fail(err, -ENOENT, "no such file") : ret;
	if (!version->header && start->len < version->size)
		return lt_fail(
			err, -ENOTSUP,
			"the server gives it no ETag and no Last-Modified, so its parts could be of different versions; download the file first");
	if (!version->header) {
		file->whole = start->data;
		start->data = NULL;
		ret = asprintf(&version->text, "%016" PRIx64,
			       lt_checksum(file->whole ? file->whole : "", start->len));
	} else if (*version->text == '"') {
		/* A weak ETag, which starts with W/, never passes If-Match. */
		ret = asprintf(&file->conditions[0], "If-Match: %s", version->text);
	}
	return ret < 0 ? lt_fail_nomem(err) : 0;
}

static uint64_t hash_of(const char *text)
{
	return lt_checksum(text, strlen(text));
}

/* A query may choose the file, or only sign for it. So it is no part of a fingerprint. */
static int identify(struct remote_file *file, const char *given, struct lt_error *err)
{
	const char *url = file->target.url, *query = strchrnul(url, '?');
	uint64_t parts[] = { given ? hash_of(given) : lt_checksum(url, (size_t)(query - url)),
			     hash_of(file->version.text) };
	int ret = given || !*query ? asprintf(&file->identity, "%s", given ? given : url) :
				     asprintf(&file->identity, "%.*s %016" PRIx64,
					      (int)(query - url), url, hash_of(query));

	if (ret < 0) {
		file->identity = NULL;
		return lt_fail_nomem(err);
	}
	file->source.facts = (struct lt_file_facts){ .device = hash_of(file->identity),
						     .inode = lt_checksum(parts, sizeof(parts)),
						     .modified = (int64_t)parts[1],
						     .etag = file->version.etag,
						     .made_for = file->version.made_for,
						     .by_name = true };
	return 0;
}

/* A date or a weak ETag can stay the same when the bytes change, and a disk cache lasts long. */
static int allow_disk_cache(struct remote_file *file, const char *given, struct lt_error *err)
{
	char *identity;

	if (!file->immutable && !file->conditions[0])
		return 0;
	if (asprintf(&identity, "%s\n%s", given ? given : file->target.url, file->version.text) < 0)
		return lt_fail_nomem(err);
	file->source.facts.identity = identity;
	return 0;
}

int lt_remote_open(struct lt_source **out, const char *name, struct lt_http_target *target,
		   const struct lt_remote_opts *opts, struct lt_error *err)
{
	struct remote_file *file = calloc(1, sizeof(*file));
	struct lt_buffer start = { 0 };
	int ret;

	if (!file) {
		lt_http_target_destroy(target);
		return lt_fail_nomem_in(err, name);
	}
	file->target = *target;
	pthread_mutex_init(&file->lock, NULL);
	file->immutable = opts && opts->version;
	if (opts && file->immutable) {
		file->version =
			(struct lt_version){ .text = strdup(opts->version), .size = opts->size };
		ret = file->version.text ? 0 : lt_fail_nomem(err);
	} else {
		ret = pin_version(file, &start, name, err);
	}
	if (!ret)
		ret = identify(file, opts ? opts->identity : NULL, err);
	/* The next open will read all of a small file again, as this one has. */
	if (!ret && start.len < file->version.size)
		ret = allow_disk_cache(file, opts ? opts->identity : NULL, err);
	if (!ret)
		ret = lt_source_init(&file->source, &ops, target->ctx, name, file->version.size,
				     err);
	if (ret) {
		free(file->source.facts.identity);
		free_file(&file->source);
	} else {
		file->source.costs =
			(struct lt_costs){ .align = 1, .depth = CHUNKS_IN_FLIGHT, .gap = GAP };
		if (start.data)
			lt_cache_fill(&file->source, start.data, start.len);
		*out = &file->source;
	}
	free(start.data);
	return ret ? lt_fail_in(err, ret, "%s", name) : 0;
}

int lt_remote_probe(struct lt_http_target *target)
{
	struct lt_version version;
	struct lt_buffer start;
	int ret = lt_version_fetch(&version, &start, target, 1, true, NULL);

	free(version.text);
	free(start.data);
	return ret;
}
