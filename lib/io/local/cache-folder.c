// SPDX-License-Identifier: MIT
/*
 * A block's file is named by its key and number. It has a checksum for each page, and then the
 * pages. The file "state" has the secret, and a count of the bytes that blocks take. A block is
 * counted before its file is made, so a kill can only leave the count too high, and each eviction
 * counts anew.
 *
 * The locks are on single bytes of "state": the first for its content and for evicting, and one
 * that a hash chooses for each block. They belong to an open file, so they part threads as they do
 * processes, and the kernel drops those of a process that dies.
 */
#include "io/cache-folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/checksum.h"
#include "base/error.h"
#include "base/monitor.h"
#include "base/path.h"
#include "io/cancel.h"

/* It is part of each key, so that another layout's files are never opened, and are evicted. */
#define LAYOUT 1
#define PAGE (4 * KiB)
#define SUMS_SIZE (LT_CACHE_BLOCK / PAGE * 8)
#define STEP (64 * KiB)
#define NAME_FORMAT "%016" PRIx64 "%016" PRIx64 "-%012" PRIx64
#define NAME_LENGTH 45

/* A holder that is stopped, as in a debugger, must not stop the others. */
#define LOCK_PATIENCE_NS 20000000000
#define LOCK_POLL_US 5000
/* A read notes its time, for eviction to go by, if the last note is this old. */
#define NOTE_AFTER_S 60
/* An eviction lists the folder, so it frees this share of the limit at once. */
#define EVICTED_SHARE 16

struct state {
	uint8_t secret[LT_CACHE_SECRET];
	uint64_t used;
};

#define PATH_OF(b) \
	LT_PATH("%s/" NAME_FORMAT, (b)->folder->path, (b)->key[0], (b)->key[1], (b)->number)

void lt_cache_unlock(struct lt_lock_fd *lock)
{
	/* A child that is about to exec() still has the descriptor. */
	if (lock->open)
		fcntl(lock->fd, F_OFD_SETLK, &(struct flock){ .l_type = F_UNLCK });
	lt_lock_fd_close(lock);
}

static int lock_byte(struct lt_lock_fd *lock, const struct lt_cache_folder *f, uint64_t at)
{
	struct flock range = { .l_type = F_WRLCK, .l_start = (off_t)at, .l_len = 1 };
	uint64_t give_up = lt_now() + LOCK_PATIENCE_NS;
	int ret = lt_lock_fd_open(lock, LT_PATH("%s/state", f->path), O_RDWR | O_CREAT);

	for (useconds_t pause = 100; !ret && fcntl(lock->fd, F_OFD_SETLK, &range);
	     pause = lt_min(2ULL * pause, LOCK_POLL_US)) {
		if (errno != EAGAIN && errno != EACCES)
			ret = lt_errno();
		else
			ret = lt_now() > give_up ? -ETIME : lt_cancel_check(NULL);
		usleep(pause);
	}
	if (ret)
		lt_cache_unlock(lock);
	return ret;
}

void lt_cache_block_lock(struct lt_lock_fd *lock, const struct lt_cache_block *b)
{
	lock_byte(lock, b->folder, 1 + ((b->key[0] + b->number) & INT64_MAX >> 1));
}

static int write_at(int fd, const void *data, size_t len, uint64_t offset)
{
	ssize_t done = pwrite(fd, data, len, (off_t)offset);

	if (done < 0)
		return lt_errno();
	return (size_t)done == len ? 0 : -ENOSPC;
}

static bool read_at(int fd, void *buf, size_t len, uint64_t offset)
{
	return pread(fd, buf, len, (off_t)offset) == (ssize_t)len;
}

static int read_secret(struct lt_cache_folder *f)
{
	struct state state = { .used = UINT64_MAX };
	struct lt_lock_fd lock;
	int ret = lt_lock_fd_open(&lock, LT_PATH("%s/state", f->path), O_RDWR | O_CREAT);
	/* Once written it stays, so that an open need not wait for an eviction. */
	bool found = !ret && read_at(lock.fd, f->secret, sizeof(f->secret), 0);

	lt_lock_fd_close(&lock);
	if (ret || found || (ret = lock_byte(&lock, f, 0)))
		return ret;
	if (!read_at(lock.fd, f->secret, sizeof(f->secret), 0)) {
		ret = getentropy(state.secret, sizeof(state.secret)) ?
			      lt_errno() :
			      write_at(lock.fd, &state, sizeof(state), 0);
		memcpy(f->secret, state.secret, sizeof(f->secret));
	}
	lt_cache_unlock(&lock);
	return ret;
}

static int make_parents(const char *path)
{
	for (const char *slash = path; (slash = strchr(slash + 1, '/'));)
		if (mkdir(LT_PATH("%.*s", (int)(slash - path), path), 0777) && errno != EEXIST)
			return lt_errno();
	return 0;
}

int lt_cache_folder_open(struct lt_cache_folder *f, const char *parent, uint64_t limit,
			 struct lt_error *err)
{
	const char *path = LT_PATH("%s/lazytensor-%u", parent, geteuid());
	struct stat status;
	int ret = lstat(path, &status) ? make_parents(path) : 0;

	if (!ret && ((mkdir(path, 0700) && errno != EEXIST) || lstat(path, &status)))
		ret = lt_errno();
	if (!ret && (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() ||
		     status.st_mode & (S_IWGRP | S_IWOTH)))
		return lt_fail(err, -EPERM,
			       "the disk cache %s is not a folder that only this user can write to",
			       path);
	*f = (struct lt_cache_folder){ .limit = limit };
	if (!ret)
		ret = (f->path = realpath(path, NULL)) ? read_secret(f) : lt_errno();
	if (!ret)
		return 0;
	lt_cache_folder_close(f);
	/* Callers would take -ENOENT or -EACCES to be about the remote file. */
	return lt_fail(err, ret == -ENOMEM ? ret : -EIO, "cannot use the disk cache %s: %s", path,
		       lt_strerror(ret));
}

void lt_cache_folder_close(struct lt_cache_folder *f)
{
	free(f->path);
	f->path = NULL;
}

void lt_cache_folder_key(uint64_t key[2], const struct lt_cache_folder *f, const char *identity,
			 uint64_t size)
{
	XXH128_hash_t hash =
		XXH3_128bits_withSecret(identity, strlen(identity), f->secret, sizeof(f->secret));
	uint64_t all[] = { hash.low64, hash.high64, size, LAYOUT };

	hash = XXH3_128bits_withSecret(all, sizeof(all), f->secret, sizeof(f->secret));
	key[0] = hash.low64;
	key[1] = hash.high64;
}

static uint64_t page_sum(const struct lt_cache_block *b, const char *page, uint64_t offset)
{
	uint64_t all[] = { lt_checksum(page, lt_min(PAGE, b->size - offset)), b->key[0], b->key[1],
			   b->number * LT_CACHE_BLOCK + offset };

	return XXH3_64bits(all, sizeof(all));
}

static bool copy_checked(const struct lt_cache_block *b, int fd, struct lt_scatter to,
			 uint64_t from, uint64_t end)
{
	uint64_t start = lt_round_down(from, PAGE), stop = lt_min(lt_round_up(end, PAGE), b->size);
	uint64_t sums[SUMS_SIZE / 8], *sum = sums;
	char *buf = malloc(lt_min(STEP, stop - start));
	bool good = buf && read_at(fd, sums, lt_div_up(stop - start, PAGE) * 8, start / PAGE * 8);

	for (uint64_t at = start; good && at < stop; at += STEP) {
		uint64_t len = lt_min(STEP, stop - at), first = lt_max(at, from);

		good = read_at(fd, buf, len, SUMS_SIZE + at);
		for (uint64_t i = 0; good && i < len; i += PAGE)
			good = page_sum(b, buf + i, at + i) == *sum++;
		if (good)
			lt_scatter_put(&to, buf + (first - at), lt_min(at + len, end) - first);
	}
	free(buf);
	return good;
}

/* With @whole, it also has the kernel read the rest. */
static bool read_range(const struct lt_cache_block *b, struct lt_scatter to, size_t len,
		       uint64_t offset, bool whole)
{
	int fd = open(PATH_OF(b), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	bool found = fd >= 0 && copy_checked(b, fd, to, offset, offset + len);
	struct stat status;

	if (found && whole)
		posix_fadvise(fd, 0, 0, POSIX_FADV_WILLNEED);
	if (found && !fstat(fd, &status) && time(NULL) - status.st_mtime > NOTE_AFTER_S)
		futimens(fd, NULL);
	if (fd >= 0)
		close(fd);
	return found;
}

bool lt_cache_block_read(const struct lt_cache_block *b, struct lt_scatter to, size_t len,
			 uint64_t offset)
{
	return read_range(b, to, len, offset, false);
}

/* The last byte is the last to be written. */
bool lt_cache_block_advise(const struct lt_cache_block *b)
{
	struct iovec last = { &(char){ 0 }, 1 };

	return read_range(b, (struct lt_scatter){ &last, 0 }, 1, b->size - 1, true);
}

struct stored {
	int64_t time;
	uint64_t size;
	char name[NAME_LENGTH + 1];
};

static bool is_block_name(const char *name)
{
	return strlen(name) == NAME_LENGTH && strspn(name, "0123456789abcdef-") == NAME_LENGTH;
}

static int oldest_first(const void *a, const void *b)
{
	const struct stored *x = a, *y = b;

	return (x->time > y->time) - (x->time < y->time);
}

static int list_blocks(struct stored **all, size_t *count, DIR *folder)
{
	for (const struct dirent *entry; (errno = 0, entry = readdir(folder));) {
		struct stored *more;
		struct stat status;

		if (!is_block_name(entry->d_name) ||
		    fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW))
			continue;
		more = lt_grow(*all, *count, sizeof(*more));
		if (!more)
			return -ENOMEM;
		*all = more;
		more += (*count)++;
		more->time = lt_nanoseconds(status.st_mtim);
		more->size = lt_round_up((uint64_t)status.st_size, PAGE);
		memcpy(more->name, entry->d_name, sizeof(more->name));
	}
	return errno ? lt_errno() : 0;
}

/* Counts the blocks. If there is no room for @size more, removes those that were used least lately.
 */
static int evict(uint64_t *used, const struct lt_cache_folder *f, uint64_t size)
{
	uint64_t most = f->limit - size;
	DIR *folder = opendir(f->path);
	struct stored *all = NULL;
	size_t count = 0;
	int ret;

	if (!folder)
		return lt_errno();
	ret = list_blocks(&all, &count, folder);
	*used = 0;
	for (size_t i = 0; i < count; i++)
		*used += all[i].size;
	if (!ret && count && *used > most) {
		uint64_t goal = f->limit - lt_max(size, f->limit / EVICTED_SHARE);

		qsort(all, count, sizeof(*all), oldest_first);
		for (size_t i = 0; i<count && * used> goal; i++)
			*used -= unlinkat(dirfd(folder), all[i].name, 0) ? 0 : all[i].size;
	}
	free(all);
	closedir(folder);
	return !ret && *used > most ? -ENOSPC : ret;
}

/* Returns the descriptor of a file that has been counted, and has its size for others to count. */
static int create(const struct lt_cache_block *b, int state_fd)
{
	const struct lt_cache_folder *f = b->folder;
	uint64_t size = lt_round_up(SUMS_SIZE + b->size, PAGE);
	struct state state;
	int fd, ret = 0;

	/* Someone has emptied the folder. */
	if (!read_at(state_fd, &state, sizeof(state), 0)) {
		memcpy(state.secret, f->secret, sizeof(state.secret));
		state.used = UINT64_MAX;
	}
	unlink(PATH_OF(b));
	if (state.used > f->limit - size)
		ret = evict(&state.used, f, size);
	state.used += size;
	if (ret || (ret = write_at(state_fd, &state, sizeof(state), 0)))
		return ret;
	fd = open(PATH_OF(b), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd >= 0 && !ftruncate(fd, (off_t)(SUMS_SIZE + b->size)))
		return fd;
	ret = lt_errno();
	if (fd >= 0)
		close(fd);
	return ret;
}

int lt_cache_block_write(const struct lt_cache_block *b, const char *data)
{
	uint64_t sums[SUMS_SIZE / 8] = { 0 };
	struct lt_lock_fd lock;
	int fd, ret = lock_byte(&lock, b->folder, 0);

	if (ret)
		return ret;
	fd = create(b, lock.fd);
	lt_cache_unlock(&lock);
	if (fd < 0)
		return fd;
	for (uint64_t at = 0; at < b->size; at += PAGE)
		sums[at / PAGE] = page_sum(b, data + at, at);
	ret = write_at(fd, sums, sizeof(sums), 0);
	if (!ret)
		ret = write_at(fd, data, b->size, SUMS_SIZE);
	close(fd);
	if (ret)
		lt_cache_block_remove(b);
	return ret;
}

void lt_cache_block_remove(const struct lt_cache_block *b)
{
	unlink(PATH_OF(b));
}
