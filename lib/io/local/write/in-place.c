// SPDX-License-Identifier: MIT
/*
 * Changing a local file in place. Two locks are involved. The workdir's lock keeps saves away while
 * the file and its checksums change together. A flock() on the file itself is held by an appender
 * for as long as it is open, and keeps other appenders and lt_sums_replace() away.
 */
#include "io/in-place.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/error.h"
#include "io/local/disk.h"
#include "io/local/write/file.h"
#include "io/local/write/workdir.h"

#define READ_BACK (16 * LT_SUM_BLOCK)
/* Up to this size, blocks still grow with the file, and so all of it is summed again. */
#define SMALL_FILE (2 * MiB)

/* The checksums would cover rows that it may yet drop. */
static int check_no_appender(struct lt_disk *disk, struct lt_error *err)
{
	int ret = lt_disk_acquire(disk, err);

	if (ret)
		return ret;
	if (flock(disk->fd, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK)
		ret = lt_fail(err, -EBUSY, "an appender has the file open");
	flock(disk->fd, LOCK_UN);
	lt_disk_release(disk);
	return ret;
}

int lt_sums_replace(struct lt_source *file, struct lt_sums *sums, struct lt_waiting waiting,
		    int (*fill)(void *arg, struct lt_error *err), void *arg, struct lt_error *err)
{
	struct lt_workdir dir = { .waiting = waiting };
	int ret = lt_workdir_open(&dir, file->ctx, file->name, err);

	if (!ret && lt_source_replaced(file))
		ret = lt_fail(err, -ESTALE, "the file has just been replaced; sum it again");
	if (!ret)
		ret = check_no_appender(lt_disk_of(file), err);
	if (!ret)
		ret = fill(arg, err);
	if (!ret)
		ret = lt_workdir_add_pending_sums(&dir, sums, err);
	if (!ret)
		ret = lt_workdir_install_sums(&dir, err);
	lt_workdir_close(&dir);
	return ret;
}

struct lt_growing_file {
	struct lt_context *ctx;
	char *path;
	struct lt_workdir dir; /* open from the start to the first commit, and during each other */
	struct lt_lock_fd file;
	uint64_t committed; /* in bytes; 0 until this appender has made a commit */
};

static int open_locked(struct lt_growing_file *g, struct lt_error *err)
{
	int ret;

	lt_lock_fd_close(&g->file);
	ret = lt_lock_fd_open(&g->file, g->path, O_RDWR);
	if (ret)
		return lt_fail_sys(err, ret, "cannot open it for writing");
	if (flock(g->file.fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
		return lt_fail(err, -EBUSY, "another appender has it open");
	return 0;
}

int lt_growing_open(struct lt_growing_file **out, struct lt_context *ctx, const char *path,
		    struct lt_error *err)
{
	struct lt_growing_file *g = *out = calloc(1, sizeof(*g));
	char real[PATH_MAX];
	int ret;

	if (!g)
		return lt_fail_nomem(err);
	g->ctx = ctx;
	/* The file changes in place, so checksums go beside it and not beside a link to it. */
	ret = lt_workdir_open(&g->dir, ctx, realpath(path, real) ? real : path, err);
	if (!ret)
		ret = lt_workdir_check_file(&g->dir, err);
	if (ret)
		return ret;
	g->path = strdup(g->dir.target);
	ret = g->path ? open_locked(g, err) : lt_fail_nomem(err);
	if (ret == -ENOENT)
		return 0;
	return ret ? ret : 1;
}

const char *lt_growing_path(const struct lt_growing_file *g)
{
	return g->path;
}

int lt_growing_create(struct lt_growing_file *g, struct lt_str header, struct lt_sums *sums,
		      struct lt_error *err)
{
	int ret = lt_workdir_publish_text(&g->dir, header, sums, err);

	if (!ret)
		ret = open_locked(g, err);
	if (!ret)
		g->committed = header.len;
	lt_workdir_close(&g->dir);
	return ret;
}

int lt_growing_write(struct lt_growing_file *g, const void *data, size_t len, uint64_t offset,
		     struct lt_error *err)
{
	return lt_write_at(g->file.fd, data, len, offset, err);
}

static int read_back(int fd, char *buf, size_t len, uint64_t offset, struct lt_error *err)
{
	for (size_t done = 0; done < len;) {
		ssize_t got = pread(fd, buf + done, len - done, (off_t)(offset + done));

		if (got <= 0 && (!got || errno != EINTR))
			return lt_fail_sys(err, got ? lt_errno() : -ESTALE,
					   "cannot read at offset %" PRIu64, offset + done);
		done += got < 0 ? 0 : (size_t)got;
	}
	return 0;
}

/* Sums the blocks from @offset to @end as they will be once @header has been written. */
static int sum_range(struct lt_sums *sums, int fd, struct lt_str header, uint64_t offset,
		     uint64_t end, struct lt_error *err)
{
	char *buf = malloc(READ_BACK);
	int ret = buf ? 0 : lt_fail_nomem(err);

	for (size_t len; !ret && offset < end; offset += len) {
		len = lt_min(end - offset, READ_BACK);
		ret = read_back(fd, buf, len, offset, err);
		if (!offset)
			memcpy(buf, header.data, header.len);
		lt_sums_fill(sums, buf, len, offset);
	}
	free(buf);
	return ret;
}

/* The blocks that are summed again must still match, or their damage would get a good checksum. */
static int check_range(struct lt_sums *sums, int fd, uint64_t offset, uint64_t end,
		       struct lt_error *err)
{
	char *buf = malloc(end - offset + 1);
	int ret = buf ? read_back(fd, buf, end - offset, offset, err) : lt_fail_nomem(err);

	if (!ret)
		offset = lt_sums_match(sums, &(struct iovec){ buf, end - offset }, offset, end);
	if (!ret && offset < end)
		ret = lt_fail(err, -EBADMSG,
			      "damaged: the bytes at offset %" PRIu64
			      " do not match their checksum",
			      offset);
	free(buf);
	return ret;
}

/* Makes @sums those of the first @size bytes of @fd, once @header has replaced its start. */
static int rehash(struct lt_sums *sums, int fd, struct lt_str header, uint64_t size,
		  struct lt_error *err)
{
	/* Those made by lt_file_sum() can run on over rows that were never committed. */
	uint64_t had = lt_min(sums->size, lt_round_up(size, LT_SUM_BLOCK));
	uint64_t common = lt_min(had, size), kept = 0, first;
	int ret;

	if (sums->block == LT_SUM_BLOCK && common > SMALL_FILE)
		kept = lt_round_down(common, LT_SUM_BLOCK);
	first = lt_min(kept, LT_SUM_BLOCK);
	ret = check_range(sums, fd, 0, first, err);
	if (!ret)
		ret = check_range(sums, fd, kept, had, err);
	if (!ret)
		ret = lt_sums_resize(sums, size, err);
	if (!ret)
		ret = sum_range(sums, fd, header, 0, first, err);
	sums->growing = true;
	return ret ? ret : sum_range(sums, fd, header, kept, size, err);
}

static int sync_data(struct lt_growing_file *g, struct lt_error *err)
{
	return fdatasync(g->file.fd) ? lt_fail_sys(err, lt_errno(), "cannot sync") : 0;
}

static int commit(struct lt_growing_file *g, struct lt_str header, uint64_t size,
		  struct lt_sums *sums, struct lt_error *err)
{
	bool changes_sums = sums || !access(LT_SUMS_OF(g->path), F_OK);
	struct stat ours, named;
	int ret;

	if (fstat(g->file.fd, &ours) || stat(g->path, &named) || ours.st_ino != named.st_ino ||
	    (uint64_t)ours.st_size < size)
		return lt_fail(err, -ESTALE,
			       "the file has been replaced, cut or removed since it was opened");
	ret = sums ? rehash(sums, g->file.fd, header, size, err) : 0;
	if (!ret)
		ret = sync_data(g, err);
	if (!ret && changes_sums)
		ret = lt_workdir_add_pending_sums(&g->dir, sums, err);
	if (ret)
		return ret;

	/* From here on the rows may count, and must not be cut off. */
	g->committed = size;
	ret = lt_write_at(g->file.fd, header.data, header.len, 0, err);
	if (!ret)
		ret = sync_data(g, err);
	return ret || !changes_sums ? ret : lt_workdir_install_sums(&g->dir, err);
}

int lt_growing_commit(struct lt_growing_file *g, struct lt_str header, uint64_t size,
		      struct lt_sums *sums, struct lt_error *err)
{
	int ret = g->dir.lock.open ? 0 : lt_workdir_open(&g->dir, g->ctx, g->path, err);

	if (!ret)
		ret = commit(g, header, size, sums, err);
	lt_workdir_close(&g->dir);
	return ret;
}

void lt_growing_free(struct lt_growing_file *g)
{
	struct stat st;

	if (!g)
		return;
	lt_workdir_close(&g->dir);
	/* Readers pass over what is left if this fails. */
	if (g->file.open && g->committed && !fstat(g->file.fd, &st) &&
	    (uint64_t)st.st_size > g->committed)
		(void)!ftruncate(g->file.fd, (off_t)g->committed);
	lt_lock_fd_close(&g->file);
	free(g->path);
	free(g);
}
