// SPDX-License-Identifier: MIT
/*
 * Whether an open file is still the one that was opened.
 *
 * A writer can put the size and the modification time back, but not the change time. That also
 * moves for chmod(), link() and rename(), often with nothing else to show for it. So a few pieces
 * of the content are hashed while it stands, and compared once it has moved.
 *
 * FUSE, SMB and FAT can give a file another inode number while it is closed, and a server's files
 * get another device number when they are mounted again. It is then still the same file if nothing
 * else has changed: the size, both times and those pieces, which there always include the last.
 */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/checksum.h"
#include "base/error.h"
#include "io/first-bytes.h"
#include "io/local/disk.h"
#include "io/sums/sums.h"

#define PIECE 256
/* Each of the first checks adds a piece. One that was not cached is tried again this seldom. */
#define RETRY_EVERY 61

/* The pieces lie evenly from the start to the end. Returns the length of this one. */
static size_t place_piece(uint64_t *offset, const struct lt_disk *disk, size_t number)
{
	uint64_t size = disk->source.size,
		 start = lt_min(disk->source.facts.growing ? LT_GROWING_HEAD : 0, size);
	size_t len = lt_min(size - start, PIECE);

	*offset = number + 1 == LT_DISK_PIECES ?
			  size - len :
			  start + (size - start - len) / (LT_DISK_PIECES - 1) * number;
	return len;
}

/* 0 if it cannot be read. */
static uint64_t hash_piece(const struct lt_disk *disk, int fd, size_t number, int flags)
{
	char buf[PIECE];
	uint64_t offset;
	struct iovec iov = { buf, place_piece(&offset, disk, number) };

	if (preadv2(fd, &iov, 1, (off_t)offset, flags) != (ssize_t)iov.iov_len)
		return 0;
	return lt_checksum(buf, iov.iov_len) | 1;
}

/* As hash_piece(), while the file is being opened. */
static uint64_t hash_first(const struct lt_disk *disk, size_t number, int flags)
{
	uint64_t offset;
	size_t len = place_piece(&offset, disk, number);
	const char *kept = lt_first_bytes_find(disk->serial, offset, len);

	return kept ? lt_checksum(kept, len) | 1 : hash_piece(disk, disk->fd, number, flags);
}

/* Even a read that does not wait would bring a cold page in. A small file came with its start. */
static bool ends_cached(const struct lt_disk *disk)
{
	return disk->source.size <= LT_FIRST_READAHEAD ||
	       lt_disk_page_resident(disk, disk->source.size - 1) == 1;
}

static uint64_t identify(const struct lt_disk *disk)
{
	const struct lt_file_facts *facts = &disk->source.facts;
	uint64_t marks[] = { lt_checksum(disk->path, strlen(disk->path)),
			     disk->source.size,
			     (uint64_t)facts->modified,
			     (uint64_t)facts->changed,
			     disk->pieces[0],
			     disk->pieces[LT_DISK_PIECES - 1] };

	return lt_checksum(marks, sizeof(marks)) | 1;
}

void lt_disk_sample(struct lt_source *file)
{
	struct lt_disk *disk = lt_disk_of(file);
	bool renumbers = disk->path && disk->filesystem & LT_FS_RENUMBERS;
	size_t last = LT_DISK_PIECES - 1;

	if (lt_disk_acquire(disk, NULL))
		return;
	for (size_t i = 0; i < LT_DISK_PIECES; i++)
		disk->pieces[i] = 0;
	lt_first_bytes_keep(file, disk->serial);
	file->facts.start_hash = disk->pieces[0] = hash_first(disk, 0, 0);
	if (renumbers || (disk->source.size > PIECE && ends_cached(disk)))
		disk->pieces[last] = hash_first(disk, last, renumbers ? 0 : RWF_NOWAIT);
	if (renumbers && disk->pieces[0] && disk->pieces[last] && !file->facts.lasting_id)
		file->facts.lasting_id = identify(disk);
	lt_disk_release(disk);
}

/* Returns the hash of a piece that has none yet, if it is time for one and it is cached; or 0. */
static uint64_t sample_another(size_t *number, struct lt_disk *disk, int fd)
{
	unsigned int checks = atomic_fetch_add_explicit(&disk->checks, 1, memory_order_relaxed);
	uint64_t offset;
	size_t len;

	/* An odd step goes all over the file early. */
	*number = checks * 7 % LT_DISK_PIECES;
	if (!checks || disk->pieces[*number] || (checks >= LT_DISK_PIECES && checks % RETRY_EVERY))
		return 0;
	len = place_piece(&offset, disk, *number);
	return len && lt_disk_is_resident(disk, offset, len) ? hash_piece(disk, fd, *number, 0) : 0;
}

static int compare_pieces(struct lt_disk *disk, int fd, struct lt_error *err)
{
	int ret = 0, own = fd < 0 ? open(disk->path, O_RDONLY | O_CLOEXEC) : -1;

	if (fd < 0 && own < 0)
		return lt_fail_sys(err, lt_errno(), "cannot open again");
	for (size_t i = 0; !ret && i < LT_DISK_PIECES; i++) {
		uint64_t was = disk->pieces[i];

		if (was && was != hash_piece(disk, fd < 0 ? own : fd, i, 0))
			ret = lt_fail_changed(err);
	}
	if (own >= 0)
		close(own);
	return ret;
}

/* For a file whose change time has moved. */
static int check_content(struct lt_disk *disk, int fd, const struct stat *now, struct lt_error *err)
{
	int ret = compare_pieces(disk, fd, err);

	if (ret)
		return ret;
	/* Appends and new links are accounted for, and can come too often to check all again. */
	if (!disk->source.facts.growing && now->st_nlink == disk->links)
		disk->source.facts.possible_writes++;
	disk->links = now->st_nlink;
	disk->ctime = lt_nanoseconds(now->st_ctim);
	return 0;
}

static bool may_be_renumbered(const struct lt_disk *disk, const struct stat *now)
{
	bool sampled = disk->pieces[0] && disk->pieces[LT_DISK_PIECES - 1];

	if (now->st_ino == disk->inode ? !(disk->filesystem & (LT_FS_SERVED | LT_FS_RENUMBERS)) :
					 !(disk->filesystem & LT_FS_RENUMBERS && sampled))
		return false;
	return (uint64_t)now->st_size == disk->source.size &&
	       lt_nanoseconds(now->st_mtim) == disk->mtime &&
	       lt_nanoseconds(now->st_ctim) == disk->ctime;
}

/* For a file that has other numbers than it had. */
static int check_identity(struct lt_disk *disk, int fd, const struct stat *now,
			  struct lt_error *err)
{
	int ret = may_be_renumbered(disk, now) ? compare_pieces(disk, fd, err) : -ESTALE;

	if (ret == -ESTALE)
		return lt_fail(err, ret,
			       "the file has been replaced since it was opened; open it again");
	if (ret)
		return ret;
	disk->source.facts.possible_writes++;
	disk->device = now->st_dev;
	disk->inode = now->st_ino;
	return 0;
}

/* touch(1) moves the time, and so do mounts as they upload a file. Only checksums can tell. */
static int check_time(struct lt_disk *disk, int64_t mtime, bool summed, struct lt_error *err)
{
	struct lt_file_facts *facts = &disk->source.facts;

	if (!summed)
		return mtime == facts->modified ? 0 : lt_fail_changed(err);
	if (mtime != disk->mtime) {
		facts->possible_writes++;
		facts->new_times++;
		disk->mtime = mtime;
	}
	return 0;
}

int lt_disk_check(struct lt_disk *disk, int fd, bool summed, struct lt_error *err)
{
	const struct lt_file_facts *was = &disk->source.facts;
	off_t size = (off_t)disk->source.size;
	bool writing = disk->writers, watched = !writing && (!disk->raw || was->growing);
	size_t number = 0;
	/* Before the times are read, which then vouch for it. */
	uint64_t piece = watched && fd >= 0 ? sample_another(&number, disk, fd) : 0;
	struct stat now;
	int ret;

	if (fd < 0 ? stat(disk->path, &now) : fstat(fd, &now))
		return lt_fail_sys(err, lt_errno(), "cannot stat");
	if ((now.st_dev != disk->device || now.st_ino != disk->inode) &&
	    (ret = check_identity(disk, fd, &now, err)))
		return ret;
	if (now.st_size < size)
		return lt_fail(
			err, -ESTALE,
			"the file has been truncated from %jd to %jd bytes since it was opened",
			(intmax_t)size, (intmax_t)now.st_size);
	if (!disk->raw && !was->growing) {
		if (now.st_size != size)
			return lt_fail_changed(err);
		if (!writing && (ret = check_time(disk, lt_nanoseconds(now.st_mtim), summed, err)))
			return ret;
	}
	if (watched && lt_nanoseconds(now.st_ctim) != disk->ctime)
		return check_content(disk, fd, &now, err);
	if (piece && !disk->writers)
		disk->pieces[number] = piece;
	return 0;
}

bool lt_disk_touched(struct lt_source *file)
{
	struct lt_disk *disk = lt_disk_of(file);
	struct stat now;
	bool touched;

	if (lt_disk_acquire(disk, NULL))
		return true;
	/* The size of a growing file is that of its commit. */
	touched = fstat(disk->fd, &now) ||
		  (!file->facts.growing && (uint64_t)now.st_size != file->size) ||
		  lt_nanoseconds(now.st_mtim) != file->facts.modified ||
		  lt_nanoseconds(now.st_ctim) != file->facts.changed;
	lt_disk_release(disk);
	return touched;
}

void lt_disk_writer_done(struct lt_disk *disk)
{
	struct stat now;

	for (size_t i = 0; i < LT_DISK_PIECES; i++)
		disk->pieces[i] = 0;
	disk->source.facts.start_hash = 0;
	if (!lt_disk_acquire(disk, NULL)) {
		if (!fstat(disk->fd, &now))
			disk->source.facts.modified = disk->mtime = lt_nanoseconds(now.st_mtim);
		lt_disk_release(disk);
	}
	disk->writers--;
}
