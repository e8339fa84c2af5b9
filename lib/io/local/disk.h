/* SPDX-License-Identifier: MIT */
/* A regular file as a source. Its descriptors come from a bounded cache. */
#ifndef LT_IO_DISK_H
#define LT_IO_DISK_H

#include "io/local/filesystem.h"
#include "io/source.h"

#define LT_DISK_PIECES 16
#define LT_DISK_DIVIDED 4
/* Reading a file's header brings at least this much of it into the page cache. */
#define LT_FIRST_READAHEAD (16 * KiB)

struct lt_mapping;

struct lt_disk {
	struct lt_source source;
	char *path; /* to reopen by; if NULL, the descriptor stays open */
	atomic_uint writers; /* our own shared writable mappings, which move the time on */
	atomic_bool written; /* it has had one of those */
	atomic_uint private_maps; /* its copy-on-write mappings */
	bool raw; /* no header was read that could go out of date */
	uint64_t serial; /* for io/first-bytes.h */
	unsigned int filesystem; /* LT_FS_* */

	/* See changes.c. */
	_Atomic uint64_t device, inode; /* the numbers that it goes by now */
	_Atomic int64_t mtime; /* the latest that has been seen */
	_Atomic int64_t ctime; /* at which @pieces were last known to be right */
	_Atomic uint64_t links;
	_Atomic uint64_t pieces[LT_DISK_PIECES]; /* hashes of a little of the content, or 0 */
	atomic_uint checks;

	atomic_int direct_fd; /* opened on demand, and closed with fd */
	struct lt_descriptors *cache;

	/* Guarded by the cache's lock. */
	int fd;
	atomic_uint users; /* only a change from or to 0 needs the lock */
	TAILQ_ENTRY(lt_disk) link;

	pthread_mutex_t lock; /* guards changes to the rest */
	/* An inaccessible mapping for mincore(); MAP_FAILED if that is no use. */
	char *_Atomic window;
	atomic_bool asked; /* about its residency */
	struct lt_mapping *shared; /* weak: the read-only mapping of the whole file */
	struct lt_mapping *divided[LT_DISK_DIVIDED]; /* weak; see private-views.c */
	/* With LT_FS_STREAMS: the requests behind the one being read; see submit.c. */
	struct lt_task_queue waiting;
	unsigned int reading; /* the generation of the process that is, plus one; or 0 */

	pthread_mutex_t ahead_lock; /* held around a readahead with LT_FS_STREAMS */
	uint64_t ahead_end; /* of the last one */
};

/* The local scheme's open. */
int lt_disk_open(struct lt_source **out, struct lt_context *ctx, const char *path,
		 struct lt_error *err);

/* For a source that is known to be one. */
static inline struct lt_disk *lt_disk_of(struct lt_source *file)
{
	return container_of(file, struct lt_disk, source);
}

/* Its check, or with @summed its check_summed, given its descriptor. By its path if @fd < 0. */
int lt_disk_check(struct lt_disk *disk, int fd, bool summed, struct lt_error *err);
/* Its ops of like names. */
void lt_disk_sample(struct lt_source *file);
bool lt_disk_touched(struct lt_source *file);
enum lt_residency lt_disk_residency(struct lt_source *file, uint64_t offset, uint64_t length);
void lt_disk_readahead(struct lt_source *file, uint64_t offset, uint64_t length);
int lt_disk_route(struct lt_request *request, bool keep_cached, struct lt_error *err);
void lt_disk_submit(struct lt_request *request);
/* For an engine that has made @request's read: starts the next, if that had to wait for it. */
void lt_disk_submit_next(struct lt_request *request);

/* Keeps disk->fd open until lt_disk_release(). */
int lt_disk_acquire(struct lt_disk *disk, struct lt_error *err);
void lt_disk_release(struct lt_disk *disk);
/* Whether acquiring it now would pass max_open_files. */
bool lt_disk_crowded_out(struct lt_disk *disk);

/* The descriptor cache, for disk.c. Others go by lt_disk_acquire(). */
int lt_descriptors_of(struct lt_descriptors **out, struct lt_context *ctx, struct lt_error *err);
/* How many reads of the cache's files in a row have not waited for a server. */
atomic_int *lt_descriptors_quick_reads(struct lt_descriptors *cache);
/* For a new disk. Takes over @fd. */
void lt_descriptor_keep(struct lt_disk *disk, int fd);
/* For a disk that is being freed. */
void lt_descriptor_drop(struct lt_disk *disk);
/*
 * Returns the descriptor, open until lt_disk_release(); or -1 if it is closed and @reopened is
 * negative. Takes over @reopened.
 */
int lt_descriptor_claim(struct lt_disk *disk, int reopened);

/* Ends what was begun by counting a writer: accepts the changes made, and watches for others. */
void lt_disk_writer_done(struct lt_disk *disk);

/* Whether a few bytes are cached, if earlier questions have left a free way to tell. */
bool lt_disk_is_resident(struct lt_disk *disk, uint64_t offset, size_t length);

/* Makes a request's read through the page cache, and learns from it whether reads are cold. */
ssize_t lt_disk_read_request(const struct lt_request *request);

/* For a disk that is being freed. */
void lt_disk_close_window(struct lt_disk *disk);

/* The rest need the disk acquired. */

/* What mincore() says of the page at @offset: 1 if it is resident, 0 if not, or -1. */
int lt_disk_page_resident(const struct lt_disk *disk, uint64_t offset);
/* Whether mincore() tells this process the truth about the file. */
bool lt_disk_mincore_works(struct lt_disk *disk);

/* Returns a new read-write descriptor, or an error. */
int lt_disk_open_writable(struct lt_disk *disk, struct lt_error *err);

#endif
