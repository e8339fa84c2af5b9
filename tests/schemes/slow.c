// SPDX-License-Identifier: MIT
/* All that a scheme has to give. See slow.h. */
#include "slow.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/monitor.h"
#include "base/shard-name.h"
#include "io/cache.h"
#include "io/cancel.h"
#include "io/scheme.h"
#include "io/txn.h"

#define LATENCY_US 20000
#define DEPTH 64
#define HOLD_POLLS 3000

atomic_bool slow_stalled, slow_broken;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards these four */
static struct slow_counts counts;
static enum slow_kind hold_kind;
static unsigned int hold_count;
static struct lt_pool *servers;

struct object {
	struct lt_source source;
	char *data;
	atomic_bool aborted;
};

struct slow_counts slow_counts(void)
{
	struct slow_counts so_far;

	pthread_mutex_lock(&lock);
	so_far = counts;
	counts = (struct slow_counts){ 0 };
	hold_count = 0;
	pthread_mutex_unlock(&lock);
	return so_far;
}

void slow_hold(enum slow_kind kind, unsigned int count)
{
	pthread_mutex_lock(&lock);
	hold_kind = kind;
	hold_count = count;
	counts.held = 0;
	pthread_mutex_unlock(&lock);
}

static const char *path_of(const char *name)
{
	name += strlen("slow://");
	return *name ? name : ".";
}

/* Needs the lock. */
static bool is_held(enum slow_kind kind)
{
	return kind == hold_kind && counts.held < hold_count;
}

/* Takes as long as a request does. */
static int round_trip(enum slow_kind kind, const atomic_bool *aborted, struct lt_error *err)
{
	unsigned int polls = 0;
	int ret;

	pthread_mutex_lock(&lock);
	counts.requests[kind]++;
	counts.held += is_held(kind);
	do {
		pthread_mutex_unlock(&lock);
		usleep(LATENCY_US);
		ret = aborted && *aborted ? -ECANCELED : lt_cancel_check(err);
		pthread_mutex_lock(&lock);
		if (++polls == HOLD_POLLS)
			hold_count = 0;
	} while (!ret && (slow_stalled || is_held(kind)));
	pthread_mutex_unlock(&lock);
	return ret;
}

/* Returns as preadv() does, or -errno. */
static ssize_t get(struct lt_source *file, const struct iovec *iov, int count, uint64_t offset,
		   struct lt_error *err)
{
	struct object *object = container_of(file, struct object, source);
	int ret = round_trip(SLOW_READ, &object->aborted, err);
	uint64_t at = offset;

	if (ret)
		return ret;
	if (slow_broken)
		return lt_fail(err, -EIO, "the server has failed");
	for (; count--; iov++) {
		size_t length = lt_min(iov->iov_len, file->size - at);

		memcpy(iov->iov_base, object->data + at, length);
		at += length;
	}
	pthread_mutex_lock(&lock);
	counts.bytes_read += at - offset;
	pthread_mutex_unlock(&lock);
	return (ssize_t)(at - offset);
}

static int object_read(struct lt_source *file, void *buf, size_t len, uint64_t offset,
		       struct lt_error *err)
{
	ssize_t got = get(file, &(struct iovec){ buf, len }, 1, offset, err);

	return got < 0 ? (int)got : 0;
}

static void serve(struct lt_task *task)
{
	struct lt_request *r = container_of(task, struct lt_request, task);

	r->done(r, get(r->file, r->iov, r->count, r->offset, NULL));
}

static void object_submit(struct lt_request *request)
{
	pthread_mutex_lock(&lock);
	if (!servers && lt_pool_new(&servers, "slow", DEPTH, NULL))
		abort();
	pthread_mutex_unlock(&lock);
	lt_pool_post(servers, &request->task, serve);
}

static void object_abort(struct lt_source *file)
{
	container_of(file, struct object, source)->aborted = true;
}

static void object_free(struct lt_source *file)
{
	struct object *object = container_of(file, struct object, source);

	free(object->data);
	free(object);
}

static const struct lt_source_ops object_ops = {
	.readv = lt_cache_readv,
	.residency = lt_cache_residency,
	.readahead = lt_cache_readahead,
	.read = object_read,
	.submit = object_submit,
	.abort = object_abort,
	.free = object_free,
};

static int slow_open(struct lt_source **out, struct lt_context *ctx, const char *name,
		     struct lt_error *err)
{
	struct object *object;
	struct stat status;
	FILE *file;
	int ret = round_trip(strstr(name, "-of-") ? SLOW_OPEN_SHARD : SLOW_OTHER, NULL, err);

	if (ret)
		return lt_fail_in(err, ret, "%s", name);
	if (stat(path_of(name), &status) || !S_ISREG(status.st_mode))
		return lt_fail(err, -ENOENT, "%s: no such object", name);
	object = calloc(1, sizeof(*object));
	file = fopen(path_of(name), "re");
	if (!object || !file || !(object->data = malloc((size_t)status.st_size + 1)) ||
	    fread(object->data, 1, (size_t)status.st_size, file) != (size_t)status.st_size ||
	    lt_source_init(&object->source, &object_ops, ctx, name, (uint64_t)status.st_size, err))
		abort();
	fclose(file);
	object->source.costs = (struct lt_costs){ .align = 1, .depth = DEPTH, .gap = 256 * KiB };
	object->source.facts = (struct lt_file_facts){
		.inode = status.st_ino,
		.modified = status.st_mtim.tv_sec ^ status.st_mtim.tv_nsec << 32,
		.identity = strdup(LT_PATH("%s %ju %" PRId64, name, (uintmax_t)status.st_ino,
					   lt_nanoseconds(status.st_mtim))),
		.by_name = true,
	};
	*out = &object->source;
	return 0;
}

static int slow_probe(struct lt_name_info *out, struct lt_context *ctx, const char *name,
		      bool follow)
{
	struct stat status;
	int ret = round_trip(SLOW_PROBE, NULL, NULL);

	if (ret || stat(path_of(name), &status))
		return ret ? ret : -ENOENT;
	*out = (struct lt_name_info){ .kind = S_ISDIR(status.st_mode) ? LT_NAME_FOLDER :
									LT_NAME_FILE };
	return 0;
}

static int slow_list(struct lt_listing *out, struct lt_context *ctx, const char *name,
		     struct lt_error *err)
{
	const struct dirent *entry;
	DIR *folder;
	int ret = round_trip(SLOW_LIST, NULL, err);

	if (ret)
		return ret;
	folder = opendir(path_of(name));
	if (!folder)
		return lt_fail(err, -ENOENT, "no such folder");
	while (!ret && (entry = readdir(folder)))
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			ret = lt_listing_add(
				out, entry->d_name,
				entry->d_type == DT_DIR ? LT_NAME_FOLDER : LT_NAME_FILE, err);
	closedir(folder);
	return ret;
}

/* Members wait in a folder that no name leads to, as the parts of a multipart upload do. */
struct upload {
	struct lt_txn txn;
	char name[PATH_MAX], folder[32];
	int count, fd;
	char paths[16][PATH_MAX];
};

static const char *waiting_path(char *buf, const struct upload *u, int i)
{
	return lt_path_format(buf, "%s/%d", u->folder, i);
}

#define WAITING(u, i) waiting_path((char[PATH_MAX + 1]){ 0 }, u, i)

static int add_member(struct upload *u, const char *path)
{
	if (u->count == (int)ARRAY_SIZE(u->paths))
		abort();
	snprintf(u->paths[u->count], PATH_MAX, "%.*s", PATH_MAX - 1, path);
	return open(WAITING(u, u->count++), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
}

static void add_text(struct upload *u, const char *path, struct lt_str text)
{
	int fd = add_member(u, path);

	if (write(fd, text.data, text.len) != (ssize_t)text.len || close(fd))
		abort();
}

static int upload_create(struct lt_txn *txn, const struct lt_txn_member *member,
			 struct lt_error *err)
{
	struct upload *u = container_of(txn, struct upload, txn);
	const char *path = path_of(u->name);
	struct lt_str folder = lt_path_folder(path);

	u->fd = add_member(
		u, member->name ? LT_PATH("%.*s%s", (int)folder.len, folder.data, member->name) :
				  path);
	return round_trip(SLOW_OTHER, NULL, err);
}

static int upload_write(struct lt_txn *txn, const void *data, size_t len, uint64_t offset,
			struct lt_error *err)
{
	int ret = round_trip(SLOW_WRITE, NULL, err);

	if (!ret && (slow_broken || pwrite(container_of(txn, struct upload, txn)->fd, data, len,
					   (off_t)offset) != (ssize_t)len))
		return lt_fail(err, -EIO, "the server has failed");
	return ret;
}

static int upload_close(struct lt_txn *txn, struct lt_sums *sums, struct lt_error *err)
{
	struct upload *u = container_of(txn, struct upload, txn);

	close(u->fd);
	u->fd = -1;
	if (sums)
		add_text(u, LT_SUMS_OF(u->paths[u->count - 1]), lt_sums_seal(sums));
	return round_trip(SLOW_OTHER, NULL, err);
}

/* The tests save only to new names, so there is no old form to remove. */
static int upload_commit(struct lt_txn *txn, struct lt_error *err)
{
	struct upload *u = container_of(txn, struct upload, txn);
	struct lt_text index = { 0 };
	int ret = round_trip(SLOW_OTHER, NULL, err);

	if (!ret && txn->checkpoint && txn->checkpoint->shards > 1)
		ret = txn->checkpoint->make_index(txn->checkpoint->arg, &index, "", err);
	if (!ret && index.data)
		add_text(u, LT_PATH("%s" LT_INDEX_ENDING, path_of(u->name)),
			 (struct lt_str){ index.data, index.len });
	free(index.data);
	for (int i = 0; !ret && i < u->count; i++)
		if (rename(WAITING(u, i), u->paths[i]))
			abort();
	txn->committed = !ret;
	return ret;
}

static void upload_free(struct lt_txn *txn)
{
	struct upload *u = container_of(txn, struct upload, txn);

	if (u->fd >= 0)
		close(u->fd);
	while (u->count)
		unlink(WAITING(u, --u->count));
	rmdir(u->folder);
	free(u);
}

static int slow_begin(struct lt_txn **out, const char *name, const struct lt_txn_opts *opts,
		      struct lt_error *err)
{
	static const struct lt_txn_ops ops = { upload_create, upload_write, upload_close,
					       upload_commit, upload_free };
	struct upload *u = calloc(1, sizeof(*u));

	if (!u || !mkdtemp(strcpy(u->folder, ".upload-XXXXXX")))
		abort();
	snprintf(u->name, sizeof(u->name), "%s", name);
	u->txn = (struct lt_txn){ .ops = &ops, .name = u->name, .part_size = LT_TXN_PART };
	u->fd = -1;
	*out = &u->txn;
	return 0;
}

const struct lt_scheme slow_scheme = {
	.name = "slow",
	.depth = DEPTH,
	.open = slow_open,
	.probe = slow_probe,
	.list = slow_list,
	.begin = slow_begin,
};
