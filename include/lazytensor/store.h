/* SPDX-License-Identifier: MIT */
/* Checksums and packing, for whole files and folders. All are safe from any thread. */
#ifndef LAZYTENSOR_STORE_H
#define LAZYTENSOR_STORE_H

#include <lazytensor/context.h>
#include <lazytensor/load.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Tells of a file that is finished, or of a fault in one. It lasts until the callback returns. */
struct lt_report {
	size_t size;
	const char *path;
	const struct lt_error *error; /* NULL unless this is a fault */
	struct lt_str tensor; /* that the fault is in; its data is NULL if none */
	const char *checksums; /* "ltsum", "ltz", "zstd" or "zip"; NULL if it has none */
	uint64_t bytes_read, bytes_written; /* the sizes of the file, and of what was made of it */
	const char *remarks; /* from lt_file_verify(): what is untidy about a sound file; or NULL */
};

/** Return 0 to go on, or anything else to stop with -ECANCELED before the next file. */
typedef int lt_report_fn(const struct lt_report *report, void *arg);

enum {
	LT_STORE_KEEP_CACHED = 1 << 0, /* read and write through the page cache, not around it */
	LT_STORE_NO_VERIFY = 1 << 1, /* when unpacking, ignore checksum files */
};

struct lt_store_opts {
	size_t size;
	struct lt_context *context;
	uint64_t flags; /* LT_STORE_* */
	lt_report_fn *report; /* runs on the calling thread */
	void *report_arg;
	const struct lt_layout *raw; /* as in lt_file_opts */
	uint64_t raw_offset;
	lt_progress_fn *progress; /* in the files' bytes; runs on the calling thread */
	void *progress_arg;
};

/**
 * Write a checksum file beside each tensor file that @p path leads to: the file itself, an index
 * and its shards, or all those in a folder. A file that fails its old checksums gets new ones only
 * if @p path names it alone.
 * @return 0, or the first fault; the other files are still done.
 */
int lt_file_sum(const char *path, const struct lt_store_opts *opts, struct lt_error *err);

/**
 * Read a tensor file, an index and its shards, or each of those in a folder, and check all the
 * checksums that they have.
 * @return 0, or the first fault: -EBADMSG for damage, -ENODATA for a file that has no checksums, or
 * -ESTALE for one that another program has replaced since it was summed.
 */
int lt_file_verify(const char *path, const struct lt_store_opts *opts, struct lt_error *err);

/**
 * Compress a tensor file to .ltz, or copy a folder to a new one with its tensor files so
 * compressed. Atomic and durable, as saves are.
 * @return 0, -EEXIST for a folder that has files, or an error as from lt_file_save().
 */
int lt_file_pack(const char *from, const char *to, const struct lt_store_opts *opts,
		 struct lt_error *err);
/** Undo lt_file_pack(), which gives the same bytes back. It also takes a .zst file. */
int lt_file_unpack(const char *from, const char *to, const struct lt_store_opts *opts,
		   struct lt_error *err);

/**
 * Receives one name in a folder, which is valid until it returns. Anything but 0 stops the listing.
 */
typedef int lt_name_fn(const char *name, bool is_folder, void *arg);

/**
 * Call @p fn for each name in a local or remote folder, in order. Safe from any thread.
 * @return 0, -ENOENT, -ENOTSUP if its scheme cannot list, -ECANCELED, or another failure to list.
 */
int lt_folder_list(const char *folder, lt_name_fn *fn, void *arg, const struct lt_store_opts *opts,
		   struct lt_error *err);
/**
 * Remove a local file or an object, and its checksum file. Safe from any thread.
 * @return 0, also if it is not there; -ENOTSUP if its scheme cannot write; or why it stays.
 */
int lt_file_remove(const char *path, const struct lt_store_opts *opts, struct lt_error *err);

#ifdef __cplusplus
}
#endif

#endif
