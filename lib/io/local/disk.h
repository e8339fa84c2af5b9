/* SPDX-License-Identifier: MIT */
/* A regular file as a source. Its descriptors come from a bounded cache. */
#ifndef LT_IO_DISK_H
#define LT_IO_DISK_H

#include <sys/stat.h>

#include "io/source.h"

/* Direct reads align address, offset and length to this. Where that is not enough, they stop. */
#define LT_DIRECT_ALIGN 4096

#define LT_DISK_PIECES 16

struct lt_mapping;

/* A checksum file that lies beside a file, and is not used. */
struct lt_unused_sums {
	char *path; /* NULL if there is none */
	enum { LT_SUMS_UNREADABLE = 1, LT_SUMS_OTHER_SIZE, LT_SUMS_OTHER_CONTENT } why;
	uint64_t size; /* that it covers */
};

struct lt_disk {
	struct lt_source source;
	char *path; /* to reopen by; if NULL, the descriptor stays open */
	bool by_path; /* its name is the path that it was opened by */
	struct stat opened;
	_Atomic int64_t mtime; /* that the header goes with, in nanoseconds */
	atomic_uint writers; /* our own shared writable mappings, which move the time on */
	bool raw; /* no header was read that could go out of date */
	atomic_bool growing; /* an appender may add to it, and replace its start */
	bool unchecked; /* it was opened with checksum files ignored */
	struct lt_unused_sums unused_sums;

	/* See changes.c. */
	_Atomic int64_t ctime; /* at which @pieces were last known to be right */
	_Atomic uint64_t links;
	_Atomic uint64_t pieces[LT_DISK_PIECES]; /* hashes of a little of the content, or 0 */
	atomic_uint checks;
	atomic_uint doubts; /* how often it may have been written to, outside those pieces */

	atomic_bool no_direct;
	atomic_int direct_fd; /* opened on demand, and closed with fd */
	atomic_uint sector; /* what offsets and lengths need on that: LT_DIRECT_ALIGN, or less */
	struct lt_descriptors *cache;

	/* Guarded by the cache's lock. */
	int fd;
	unsigned int users;
	TAILQ_ENTRY(lt_disk) link;

	pthread_mutex_t lock; /* guards changes to the rest */
	char *_Atomic
		window; /* an inaccessible mapping for mincore(); MAP_FAILED if that is no use */
	struct lt_mapping *shared; /* weak: the read-only mapping of the whole file */
};

static inline int64_t lt_nanoseconds(struct timespec time)
{
	return (int64_t)((uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec);
}

int lt_disk_open(struct lt_disk **out, struct lt_context *ctx, const char *path,
		 struct lt_error *err);
/* @name may be NULL. */
int lt_disk_open_fd(struct lt_disk **out, struct lt_context *ctx, int fd, const char *name,
		    struct lt_error *err);

/* NULL if @source is of another kind. */
struct lt_disk *lt_source_disk(struct lt_source *source);

/* Whether the name that it was opened by now leads to another file, or to none. */
bool lt_disk_replaced(struct lt_disk *disk);
/* For a disk that nobody else uses yet: it ends at @size, and nothing after that is a change. */
void lt_disk_allow_growth(struct lt_disk *disk, uint64_t size);

/* Its lt_source_check(), given its descriptor. By its path if @fd is negative. */
int lt_disk_check(struct lt_disk *disk, int fd, struct lt_error *err);
/* Fails as that does for a file that has been written to. */
int lt_fail_changed(struct lt_error *err);
/* Gives the check some content to go by, for a file that is rewritten before it has been read. */
void lt_disk_sample_ends(struct lt_disk *disk);
/* Whether nothing at all has been done to the file since it was opened. */
bool lt_disk_untouched(struct lt_disk *disk);

/* Keeps disk->fd open until lt_disk_release(). */
int lt_disk_acquire(struct lt_disk *disk, struct lt_error *err);
void lt_disk_release(struct lt_disk *disk);
/* Whether acquiring it now would pass max_open_files. */
bool lt_disk_crowded_out(struct lt_disk *disk);

/* Ends what was begun by counting a writer: accepts the changes made, and watches for others. */
void lt_disk_writer_done(struct lt_disk *disk);

enum lt_residency {
	LT_CACHED, /* reading it is a copy from memory, near enough, and no wait for a disk */
	LT_UNTOLD, /* the filesystem has no way to say */
	LT_ARRIVING, /* cold, and asking has started a read into the page cache */
	LT_COLD,
};

enum lt_residency lt_disk_residency(struct lt_disk *disk, uint64_t offset, uint64_t length);

static inline bool lt_disk_cached(struct lt_disk *disk, uint64_t offset, uint64_t length)
{
	return lt_disk_residency(disk, offset, length) <= LT_UNTOLD;
}

/* Whether a few bytes are cached, if earlier questions have left a free way to tell. */
bool lt_disk_is_resident(struct lt_disk *disk, uint64_t offset, size_t length);

/* Its lt_source_advise(). */
bool lt_disk_warm(struct lt_source *source, uint64_t offset, uint64_t length);

/* For a disk that is being freed. */
void lt_disk_close_window(struct lt_disk *disk);

/* The rest need the disk acquired. */

/* As lt_source_read(), without taking a lock each time. */
int lt_disk_read(struct lt_disk *disk, void *buf, size_t len, uint64_t offset,
		 struct lt_error *err);

/* An O_DIRECT descriptor, or -1 if the filesystem has none to give. */
int lt_disk_direct_fd(struct lt_disk *disk);

/* Whether mincore() tells this process the truth about the file. */
bool lt_disk_mincore_works(struct lt_disk *disk);

/* Starts reading a range into the page cache. Only ever a hint. */
void lt_disk_advise(struct lt_disk *disk, uint64_t offset, uint64_t length);

/* Returns a new read-write descriptor, or an error. */
int lt_disk_open_writable(struct lt_disk *disk, struct lt_error *err);

#endif
