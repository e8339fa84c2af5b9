/* SPDX-License-Identifier: MIT */
/*
 * A source is a sequence of bytes that can be read at any offset. Sources form a stack: at the
 * bottom is a file that a scheme has opened, or a caller's buffer, and each source above makes its
 * bytes from those of its inputs, by checking, unpacking or computing them.
 */
#ifndef LT_IO_SOURCE_H
#define LT_IO_SOURCE_H

#include <sys/uio.h>

#include "base/context.h"

/* No file needs more alignment than this for a direct read, in its address, offset or length. */
#define LT_DIRECT_ALIGN 4096

/* Copying this much from memory costs less than a system call, or than handing out a task. */
#define LT_COPY_GAP (16 * KiB)

/* The most ranges that ops->needs can name at once. */
#define LT_NEEDS_MAX 8

struct lt_source;
struct lt_block_buffer;
struct lt_cached;

struct lt_block {
	uint64_t number, offset, size;
};

struct lt_range {
	struct lt_source *source;
	uint64_t offset, length;
};

/* @count runs of @length bytes, which start @pitch apart. */
struct lt_runs {
	uint64_t offset, length, pitch, count;
};

enum lt_residency {
	LT_CACHED, /* reading it is a copy from memory, near enough, and no wait for storage */
	LT_UNTOLD, /* the filesystem has no way to say */
	LT_DOUBTFUL, /* the same, and a miss would wait for a server, so it is read as if cold */
	LT_ARRIVING, /* cold, but on its way into the cache */
	LT_COLD,
};

/* Reads any source. One per thread, as it carries a decoder's state. Start it as { source }. */
struct lt_reader {
	struct lt_source *source;
	void *decoder;
	bool holds; /* see lt_reader_hold() */
	uint64_t bytes_read; /* from the file or buffer at the bottom */
};

/* One asynchronous read of a file. It is tried once; see io/fetch.h for a read that is complete. */
struct lt_request {
	struct lt_source *file;
	struct lt_context *ctx; /* whose engines a local file uses */
	const struct iovec *iov;
	int count;
	uint64_t offset;
	uint32_t align; /* of all addresses, the offset and all lengths; over 1 for a direct read */
	uint64_t cache_length; /* so much is worth caching in large pages before it is read */
	/* Runs on any thread, and must not block. @result is a byte count or -errno. */
	void (*done)(struct lt_request *request, ssize_t result);
	const atomic_int
		*stop; /* optional: once it is not 0, a slow read may end with -ECANCELED */

	/* For the file's own use. ops->route may set the first two. */
	void *queue;
	int handle;
	struct lt_task task;
};

/* A blocking read delivers every byte or fails. Messages leave naming the source to the caller. */
struct lt_source_ops {
	/* For sources with random access. May change @iov. */
	int (*readv)(struct lt_source *source, struct iovec *iov, int count, uint64_t offset,
		     struct lt_error *err);
	/* Optional, for one that makes several runs for less than it makes each by itself. */
	int (*read_runs)(struct lt_source *source, char *out, uint64_t out_pitch,
			 struct lt_runs runs, struct lt_error *err);
	/* For the others, which are only cheap to read from front to back. */
	int (*decode)(struct lt_reader *reader, void *buf, size_t len, uint64_t offset,
		      struct lt_error *err);
	int (*finish)(struct lt_reader *reader, struct lt_error *err);
	void (*close)(struct lt_reader *reader);

	/* For those with random access to whole blocks only. */
	struct lt_block (*block)(struct lt_source *source, uint64_t offset);
	int (*read_blocks)(struct lt_source *source, struct lt_block_buffer *w, char *out,
			   size_t len, uint64_t offset, struct lt_error *err);

	/*
	 * For those with inputs and random access: the ranges of the inputs that reading a range
	 * takes. It may shorten *@length, but not to 0, and returns the number of ranges.
	 */
	size_t (*needs)(struct lt_source *source, uint64_t offset, uint64_t *length,
			struct lt_range ranges[LT_NEEDS_MAX]);
	/* In its place, for one that can need any number of ranges: as lt_source_advise(). */
	bool (*advise)(struct lt_source *source, uint64_t offset, uint64_t length);

	/* For files. One that has no page cache takes the last two, and readv, from io/cache.h. */
	int (*read)(struct lt_source *file, void *buf, size_t len, uint64_t offset,
		    struct lt_error *err);
	void (*submit)(struct lt_request *request);
	enum lt_residency (*residency)(struct lt_source *file, uint64_t offset, uint64_t length);
	/* Starts reading a range into the cache. Only ever a hint. */
	void (*readahead)(struct lt_source *file, uint64_t offset, uint64_t length);

	/*
	 * The rest are optional, and all but check and free are for files.
	 *
	 * A file that is not always open is held around read, route and submit. With @if_room, hold
	 * returns -EAGAIN rather than pass a limit on open files.
	 */
	int (*hold)(struct lt_source *file, bool if_room, struct lt_error *err);
	void (*release)(struct lt_source *file);
	/* Chooses how a request will be read, and so its alignment. */
	int (*route)(struct lt_request *request, bool keep_cached, struct lt_error *err);
	/*
	 * For a file whose requests try again by themselves, so that a plain read would do no
	 * better: why one has ended with @code, or if that is 0, why the last has failed.
	 */
	int (*explain)(struct lt_source *file, int code, struct lt_error *err);
	/* Makes the requests in flight end soon, for a file that is being freed. */
	void (*abort)(struct lt_source *file);
	/* Notes a little of the content, once the file is open, for check to go by. */
	void (*sample)(struct lt_source *file);
	/* In place of checking its inputs, for a source that has some. */
	int (*check)(struct lt_source *source, struct lt_error *err);
	/* As check, for a reader that goes by checksums, to whom a new time alone is no change. */
	int (*check_summed)(struct lt_source *file, struct lt_error *err);
	bool (*touched)(struct lt_source *file);
	bool (*replaced)(struct lt_source *file);
	void (*free)(struct lt_source *source);
};

/* What cold reads of a file cost. */
struct lt_costs {
	atomic_uint align; /* of a direct read's offset and length; 1 if there are no such reads */
	unsigned int depth; /* the requests in flight that it needs; 0 for io_depth */
	uint64_t gap; /* reading so much that is not wanted costs less than another request */
};

/* A checksum file that lies beside a file, and is not used. */
struct lt_unused_sums {
	char *path; /* NULL if there is none */
	enum { LT_SUMS_UNREADABLE = 1, LT_SUMS_OTHER_SIZE, LT_SUMS_OTHER_CONTENT } why;
	uint64_t size; /* that it covers */
};

/* What is known of a file besides its bytes. The scheme sets the first group. */
struct lt_file_facts {
	uint64_t device, inode; /* together, which file it is; any hashes of a URL will do */
	_Atomic int64_t modified; /* in nanoseconds, or any number that differs between versions */
	int64_t changed; /* a second such number, as it was at the open; or 0 */
	/*
	 * For a remote file whose version is pinned: text from malloc() that differs for any other
	 * file or version. It may hold secrets. Without it, the file gets no disk cache.
	 */
	char *identity;
	/* Hashes of its ETag and, for a checksum file, of the ETag that it was made for; or 0. */
	uint64_t etag, made_for;
	bool by_name; /* the source's name opens it again */
	_Atomic uint64_t start_hash; /* of its first bytes, or 0 */
	uint64_t lasting_id; /* if not 0, it stands for the inode number and both times */
	atomic_uint new_times; /* how often check_summed has let a new modification time pass */
	atomic_uint possible_writes; /* how often its times have moved while its check passed */

	atomic_bool growing; /* an appender may add to it, and replace its start */
	bool has_end_mark; /* it had one when it was opened; see end-mark.h */
	bool summed; /* checksums have been stacked on it */
	bool unchecked; /* it was opened with checksum files ignored */
	struct lt_unused_sums unused_sums;
};

struct lt_source {
	const struct lt_source_ops *ops;
	lt_refs refs;
	struct lt_context *ctx; /* NULL for the memory of a resident tensor */
	uint64_t size;
	char *name;

	/* What it is stacked on. @parent is the first of them, or NULL. */
	struct lt_source **inputs, *parent;
	size_t input_count;

	/* Sequential data that many tensors share: this one, one below, or NULL. */
	struct lt_source *serial;
	const char *checksum_kind; /* of those that all its bytes have, or NULL */
	uint64_t checksum_digest; /* of all those checksums, or 0; go by lt_source_digest() */
	bool checked_at_end; /* it is serial, and no byte is known to be right before the last */
	uint32_t max_block; /* the size of its largest block, if it has blocks */
	struct lt_idle_list *idle; /* its context's, if it has inputs */

	/* Only at the bottom. */
	uint64_t header_bytes; /* what lt_header_charge() has allowed */
	struct lt_costs costs;
	struct lt_file_facts facts;
	atomic_uint failures; /* of requests, that ops->explain knows of */
	_Atomic uint64_t cache_key; /* see io/cache.c */
	struct lt_cached *cached; /* see io/disk-cache.h; or NULL */
};

/* For the kinds of source. On success, lt_source_unref() will call ops->free, or else free(). */
int lt_source_init(struct lt_source *source, const struct lt_source_ops *ops,
		   struct lt_context *ctx, const char *name, uint64_t size, struct lt_error *err);

/*
 * As lt_source_init(), for one that reads from @count inputs, and takes the name of the first. The
 * array has to last as long as the source.
 */
int lt_source_derive(struct lt_source *source, const struct lt_source_ops *ops,
		     struct lt_source **inputs, size_t count, uint64_t size, struct lt_error *err);

static inline int lt_source_stack(struct lt_source *source, const struct lt_source_ops *ops,
				  struct lt_source *parent, uint64_t size, struct lt_error *err)
{
	source->parent = parent;
	return lt_source_derive(source, ops, &source->parent, 1, size, err);
}

struct lt_source *lt_source_ref(struct lt_source *source);
void lt_source_unref(struct lt_source *source);

/* Whether it is a file itself, so that ranges of it can be fetched. */
static inline bool lt_source_is_file(const struct lt_source *source)
{
	return source->ops->submit;
}

static inline bool lt_source_is_sequential(const struct lt_source *source)
{
	return source->ops->decode;
}

static inline bool lt_source_has_blocks(const struct lt_source *source)
{
	return source->ops->block;
}

/* Whether going back and forth in it would read the same bytes many times. */
static inline bool lt_source_wants_order(const struct lt_source *source)
{
	return lt_source_is_sequential(source) || lt_source_has_blocks(source);
}

/* The file or buffer at the bottom, by way of each first input. */
static inline struct lt_source *lt_source_base(struct lt_source *source)
{
	while (source->parent)
		source = source->parent;
	return source;
}

/* The file at the bottom, or NULL if a buffer is there. */
static inline struct lt_source *lt_source_file(struct lt_source *source)
{
	source = lt_source_base(source);
	return lt_source_is_file(source) ? source : NULL;
}

static inline const struct lt_costs *lt_source_costs(struct lt_source *source)
{
	return &lt_source_base(source)->costs;
}

static inline bool lt_same_file(const struct lt_source *a, const struct lt_source *b)
{
	return a->facts.device == b->facts.device && a->facts.inode == b->facts.inode;
}

/* Whether the name that a file was opened by now leads to another file, or to none. */
static inline bool lt_source_replaced(struct lt_source *file)
{
	return file->ops->replaced && file->ops->replaced(file);
}

/* Whether anything at all may have been done to a file since it was opened. */
static inline bool lt_source_touched(struct lt_source *file)
{
	return file->ops->touched && file->ops->touched(file);
}

static inline enum lt_residency lt_source_residency(struct lt_source *file, uint64_t offset,
						    uint64_t length)
{
	return file->ops->residency(file, offset, length);
}

static inline bool lt_source_cached(struct lt_source *file, uint64_t offset, uint64_t length)
{
	return lt_source_residency(file, offset, length) <= LT_UNTOLD;
}

static inline void lt_source_readahead(struct lt_source *file, uint64_t offset, uint64_t length)
{
	if (length)
		file->ops->readahead(file, offset, length);
}

/* Starts caching what a read of any source will need. False if there is no need, or no way. */
bool lt_source_advise(struct lt_source *source, uint64_t offset, uint64_t length);
/* Whether there is no such need. It starts nothing. */
bool lt_source_is_warm(struct lt_source *source, uint64_t offset, uint64_t length);

/* Fails with -ESTALE if what has been read so far may not match the headers that were read. */
int lt_source_check(struct lt_source *source, struct lt_error *err);
/* Fails as that does for a file that has been written to. */
int lt_fail_changed(struct lt_error *err);

/* Keeps the source open until the reader is closed, which makes many short reads cheaper. */
int lt_reader_hold(struct lt_reader *reader, struct lt_error *err);
int lt_reader_read(struct lt_reader *reader, void *buf, size_t len, uint64_t offset,
		   struct lt_error *err);
/* Decodes what is left of a stream, and checks its length and checksum. */
int lt_reader_finish(struct lt_reader *reader, struct lt_error *err);
void lt_reader_close(struct lt_reader *reader);

/* A single read. */
int lt_source_read(struct lt_source *source, void *buf, size_t len, uint64_t offset,
		   struct lt_error *err);

/* A buffer that the caller keeps alive. */
struct lt_memory {
	struct lt_source source;
	const char *data;
	lt_release_fn *release;
	void *release_arg;
};

int lt_memory_new(struct lt_memory **out, struct lt_context *ctx, const char *name,
		  const void *data, size_t size, struct lt_error *err);
/* NULL if @source is of another kind. */
struct lt_memory *lt_source_memory(struct lt_source *source);

#endif
