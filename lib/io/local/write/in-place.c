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
#include "io/local/write/sums-journal.h"
#include "io/local/write/tail.h"
#include "io/local/write/workdir.h"
#include "io/sums/end-mark.h"

#define READ_BACK (16 * LT_SUM_BLOCK)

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

static int check_no_end_mark(struct lt_source *file, struct lt_error *err)
{
	uint64_t unused;
	int ret = file->facts.has_end_mark ? 1 : lt_end_mark_read(&unused, file, err);

	if (ret <= 0)
		return ret;
	return lt_fail(
		err, -EBUSY,
		"an appender was killed; open and close another first, which cuts off the rows that were not committed");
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
		ret = check_no_end_mark(file, err);
	if (!ret)
		ret = fill(arg, err);
	if (!ret)
		ret = lt_workdir_add_pending_sums(&dir, sums, err);
	if (!ret)
		ret = lt_workdir_install_sums(&dir, err);
	lt_workdir_close(&dir);
	return ret;
}

int lt_resolve_path(char **out, const char *path, struct lt_error *err)
{
	struct lt_str folder = lt_path_folder(path);
	char real[PATH_MAX];

	if (realpath(path, real))
		*out = strdup(real);
	else if (realpath(LT_PATH("%.*s.", (int)folder.len, folder.data), real))
		*out = lt_path_join(lt_cstr(real), lt_path_name(path));
	else
		return lt_fail_sys(err, lt_errno(), "cannot find its folder");
	return *out ? 0 : lt_fail_nomem(err);
}

int lt_replace_file(struct lt_context *ctx, const char *path, struct lt_str content,
		    struct lt_error *err)
{
	struct lt_workdir dir = { 0 };
	struct lt_sums sums = { 0 };
	int ret = lt_workdir_open(&dir, ctx, path, err);

	if (!ret)
		ret = lt_workdir_check_file(&dir, err);
	if (!ret)
		ret = lt_workdir_publish_text(&dir, content, &sums, err);
	lt_workdir_close(&dir);
	lt_sums_destroy(&sums);
	return ret;
}

struct lt_growing_file {
	struct lt_context *ctx;
	char *path;
	struct lt_workdir dir; /* open up to the first commit, and while checksums are replaced */
	struct lt_lock_fd file;
	struct lt_sums_journal journal;
	struct lt_tail tail;
	bool settled; /* this appender has made a commit, and none is half made */
	uint64_t committed; /* in bytes */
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
	g->committed = header.len;
	lt_workdir_close(&g->dir);
	return ret;
}

int lt_growing_write(struct lt_growing_file *g, const void *data, size_t len, uint64_t offset,
		     struct lt_error *err)
{
	return lt_tail_write(&g->tail, data, len, offset, err);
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
static int rehash(struct lt_sums *sums, int fd, const struct lt_tail *tail, struct lt_str header,
		  uint64_t size, struct lt_error *err)
{
	/* Those made by lt_file_sum() can run on over rows that were never committed. */
	uint64_t had = lt_min(sums->size, lt_round_up(size, LT_SUM_BLOCK));
	uint64_t common = lt_min(had, size), kept = 0, first;
	int ret;

	/* While its blocks still grow, all of a file is summed again. */
	if (sums->block == LT_SUM_BLOCK && common > LT_SUM_SMALL_FILE)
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
	/* A header is in the file before any row, so its block is not among the tail's. */
	if (!ret && size > LT_SUM_SMALL_FILE && tail->summed_to > tail->summed_from) {
		lt_tail_give_sums(tail, sums);
		ret = sum_range(sums, fd, header, kept, tail->summed_from, err);
		kept = tail->summed_to;
	}
	return ret ? ret : sum_range(sums, fd, header, kept, size, err);
}

static int sync_data(struct lt_growing_file *g, struct lt_error *err)
{
	return fdatasync(g->file.fd) ? lt_fail_sys(err, lt_errno(), "cannot sync") : 0;
}

static int check_still_ours(struct lt_growing_file *g, uint64_t size, struct lt_error *err)
{
	struct stat ours, named;

	if (fstat(g->file.fd, &ours) || stat(g->path, &named) || ours.st_ino != named.st_ino ||
	    (uint64_t)ours.st_size < size)
		return lt_fail(err, -ESTALE,
			       "the file has been replaced, cut or removed since it was opened");
	return 0;
}

/* Brings @sums up to date, and makes the rows durable. */
static int prepare(struct lt_growing_file *g, struct lt_str header, uint64_t size,
		   struct lt_sums *sums, struct lt_error *err)
{
	int ret = check_still_ours(g, g->settled ? lt_min(g->tail.written, size) : size, err);

	if (!ret && g->settled)
		ret = lt_tail_flush(&g->tail, size, err);
	if (!ret && sums)
		ret = rehash(sums, g->file.fd, &g->tail, header, size, err);
	return ret ? ret : sync_data(g, err);
}

static int write_header(struct lt_growing_file *g, struct lt_str header, struct lt_error *err)
{
	int ret = lt_write_at(g->file.fd, header.data, header.len, 0, err);

	return ret || !header.len ? ret : sync_data(g, err);
}

/* It writes only through descriptors, and so needs no lock against a save to the path. */
static int commit_by_record(struct lt_growing_file *g, struct lt_str header, uint64_t size,
			    struct lt_sums *sums, struct lt_error *err)
{
	uint64_t old_size = sums->size;
	int ret = prepare(g, header, size, sums, err);

	if (ret)
		return ret;
	/* From here on the rows may count, and must not be cut off. */
	g->settled = false;
	g->committed = size;
	ret = lt_sums_journal_add(&g->journal, sums, old_size, err);
	return ret ? ret : write_header(g, header, err);
}

static int commit_by_rename(struct lt_growing_file *g, struct lt_str header, uint64_t size,
			    struct lt_sums *sums, struct lt_error *err)
{
	bool changes_sums = sums || !access(LT_SUMS_OF(g->path), F_OK);
	int ret = prepare(g, header, size, sums, err);

	lt_sums_journal_close(&g->journal);
	if (sums)
		sums->journalled = !sums->hashes_only && size > LT_SUM_SMALL_FILE;
	if (!ret && changes_sums)
		ret = lt_workdir_add_pending_sums(&g->dir, sums, err);
	if (ret)
		return ret;

	/* From here on the rows may count, and must not be cut off. */
	g->settled = false;
	g->committed = size;
	ret = write_header(g, header, err);
	if (!ret && changes_sums)
		ret = lt_workdir_install_sums(&g->dir, err);
	if (!ret && sums && sums->journalled)
		lt_sums_journal_open(&g->journal, LT_SUMS_OF(g->path));
	return ret;
}

/* Returns 1 if there was something to cut off, 0 if not, or an error. */
static int cut(struct lt_growing_file *g, struct lt_error *err)
{
	struct stat st;

	if (!fstat(g->file.fd, &st) && (uint64_t)st.st_size <= g->committed)
		return 0;
	if (ftruncate(g->file.fd, (off_t)g->committed))
		return lt_fail_sys(err, lt_errno(), "cannot cut off rows that were not committed");
	return 1;
}

static int cut_durably(struct lt_growing_file *g, struct lt_error *err)
{
	int ret = cut(g, err);

	return ret > 0 ? sync_data(g, err) : ret;
}

int lt_growing_commit(struct lt_growing_file *g, struct lt_str header, uint64_t size,
		      struct lt_sums *sums, struct lt_error *err)
{
	int ret;

	if (lt_sums_journal_has_room(&g->journal, LT_SUMS_OF(g->path))) {
		ret = commit_by_record(g, header, size, sums, err);
	} else {
		ret = g->dir.lock.open ? 0 : lt_workdir_open(&g->dir, g->ctx, g->path, err);
		if (!ret)
			ret = commit_by_rename(g, header, size, sums, err);
		lt_workdir_close(&g->dir);
	}
	return ret;
}

int lt_growing_settle(struct lt_growing_file *g, const struct lt_sums *sums, struct lt_error *err)
{
	/* An end mark, and what a failed write has left, would be rows to some programs. */
	int ret = cut_durably(g, err);

	g->settled = true;
	lt_tail_reset(&g->tail, g->file.fd, g->committed, sums);
	return ret;
}

void lt_growing_finish(struct lt_growing_file *g, struct lt_sums *sums, bool may_grow)
{
	if (!g->file.open || (may_grow && !sums->journalled))
		return;
	sums->journalled = false;
	sums->growing = may_grow;
	if (!lt_workdir_open(&g->dir, g->ctx, g->path, NULL) &&
	    !check_still_ours(g, g->committed, NULL) && !cut_durably(g, NULL) &&
	    !lt_workdir_add_pending_sums(&g->dir, sums, NULL))
		lt_workdir_install_sums(&g->dir, NULL);
	lt_workdir_close(&g->dir);
}

void lt_growing_free(struct lt_growing_file *g)
{
	if (!g)
		return;
	lt_workdir_close(&g->dir);
	/* Readers pass over what is left if this fails. */
	if (g->file.open && g->settled)
		cut(g, NULL);
	lt_tail_destroy(&g->tail);
	lt_sums_journal_close(&g->journal);
	lt_lock_fd_close(&g->file);
	free(g->path);
	free(g);
}
