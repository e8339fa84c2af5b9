/* SPDX-License-Identifier: MIT */
/*
 * Schemes: the kinds of storage that a name can lead to. A name that starts with "s3://" belongs to
 * the scheme "s3", and any name that no scheme claims is a local path.
 */
#ifndef LT_IO_SCHEME_H
#define LT_IO_SCHEME_H

#include <errno.h>

#include "io/source.h"

struct lt_txn;
struct lt_txn_opts;

enum lt_name_kind { LT_NAME_FILE, LT_NAME_FOLDER, LT_NAME_LINK };

struct lt_name_info {
	enum lt_name_kind kind;
	uint64_t id[2]; /* equal for two names of one folder; a scheme with no links leaves it 0 */
};

/* Names that it owns: those in one folder, without "." and "..", or any others. Start it zeroed. */
struct lt_listing {
	struct lt_listed {
		char *name;
		enum lt_name_kind kind;
	} * entries;
	size_t count;
	size_t limit; /* unless it is 0, adding more names than this fails with -E2BIG */
};

/*
 * Each operation gets the whole name, scheme included, and a context that is not NULL. Many threads
 * may call at once. -ENOENT means that the storage has said there is no such name; storage that
 * cannot be reached gives -EIO, so that a checksum file is never taken to be absent for that
 * reason. Whatever waits, a read of an opened source included, polls lt_cancel_check().
 */
struct lt_scheme {
	const char *name; /* what comes before "://"; NULL for local files */
	/*
	 * How many files to open at once. A scheme that sets it has slow requests, so questions
	 * about names are answered from one listing of their folder. It must have no links. With 0,
	 * each question is a probe.
	 */
	unsigned int depth;

	/*
	 * Gives the stored bytes as a source that is called @name. For a folder it fails with
	 * -EISDIR or -ENOENT. Messages name the file.
	 */
	int (*open)(struct lt_source **out, struct lt_context *ctx, const char *name,
		    struct lt_error *err);
	/* Says what is at @name, or with @follow at the end of its links. Returns 0 or -errno. */
	int (*probe)(struct lt_name_info *out, struct lt_context *ctx, const char *name,
		     bool follow);
	/*
	 * Calls lt_listing_add() for each name in @folder, in any order. @folder may end in a
	 * slash. Messages leave naming it to the caller. A scheme that cannot list leaves this
	 * NULL, or fails with -ENOTSUP.
	 */
	int (*list)(struct lt_listing *out, struct lt_context *ctx, const char *folder,
		    struct lt_error *err);
	/*
	 * Starts to replace @name, as io/txn.h describes. A scheme that cannot write leaves this
	 * NULL. One that can must also list, so that a save finds the shards that it replaces.
	 */
	int (*begin)(struct lt_txn **out, const char *name, const struct lt_txn_opts *opts,
		     struct lt_error *err);
	/*
	 * For a scheme whose names start with a version that can move, such as a branch. Returns
	 * the length of that start, and writes one that cannot move to @out, in PATH_MAX + 1 bytes.
	 * Messages leave naming it to the caller.
	 */
	int (*pin)(char *out, struct lt_context *ctx, const char *name, struct lt_error *err);
	/* One that can write: removes the file @name, if it is there. */
	int (*remove)(struct lt_context *ctx, const char *name, struct lt_error *err);
	/* For a scheme with links: the name of an open file with all of those resolved, or NULL. */
	const char *(*real_name)(struct lt_source *file);
	/* With that: the same for any name, into PATH_MAX bytes. Returns 0 or -errno. */
	int (*resolve)(char *out, const char *name);
	/*
	 * Optional: reads all of a regular file that is no link, has under @room bytes, and does
	 * not change meanwhile. Returns its size; or 0 for anything else, which open can explain.
	 */
	size_t (*read_small)(char *out, size_t room, const char *name);
};

extern const struct lt_scheme lt_scheme_local, lt_scheme_http, lt_scheme_https, lt_scheme_s3,
	lt_scheme_hf;

/* The table in schemes.c. It ends with NULL. */
extern const struct lt_scheme *const lt_schemes[];

/* The scheme that @name starts with, or else lt_scheme_local. */
const struct lt_scheme *lt_scheme_of(const char *name);

/*
 * For a @name that was not found. If it looks like a URL but was taken as a local path, replaces
 * the message with one that says so. Returns -ENOENT.
 */
int lt_scheme_explain_missing(const char *name, struct lt_error *err);

/* Fails with -ENOTSUP, and a message that names it, unless @name is local. @what ends that. */
int lt_require_local(const char *name, const char *what, struct lt_error *err);

/* Whether an error says that there is no such name, or that there can be none. */
static inline bool lt_is_absence(int code)
{
	return code == -ENOENT || code == -ENAMETOOLONG;
}

/*
 * Sets *@out, for free(), to a form of @name from which all names that are made are of one version.
 * @pins is NULL, or carries over from call to call, so that the names of many calls are too.
 */
int lt_scheme_pin(char **out, struct lt_listing *pins, struct lt_context *ctx, const char *name,
		  struct lt_error *err);

/* Opens @name by its scheme, with nothing stacked on it. @ctx may be NULL. */
int lt_scheme_open(struct lt_source **out, struct lt_context *ctx, const char *name,
		   struct lt_error *err);

/* Opens a local file by a duplicate of @fd. Messages call it @name, unless that is NULL. */
int lt_source_open_fd(struct lt_source **out, struct lt_context *ctx, int fd, const char *name,
		      struct lt_error *err);

/*
 * Lists @folder by its scheme, in the order of strverscmp(). @limit is as a listing's. Leaves @out
 * empty on failure.
 */
int lt_scheme_list_up_to(struct lt_listing *out, struct lt_context *ctx, const char *folder,
			 size_t limit, struct lt_error *err);

static inline int lt_scheme_list(struct lt_listing *out, struct lt_context *ctx, const char *folder,
				 struct lt_error *err)
{
	return lt_scheme_list_up_to(out, ctx, folder, 0, err);
}

/* Copies @name. */
int lt_listing_add(struct lt_listing *listing, const char *name, enum lt_name_kind kind,
		   struct lt_error *err);
/* Puts it in the order of strverscmp(). */
void lt_listing_sort(struct lt_listing *listing);
/* The entry called @name in a sorted listing, or NULL. */
const struct lt_listed *lt_listing_find(const struct lt_listing *listing, const char *name);
void lt_listing_destroy(struct lt_listing *listing);

#endif
