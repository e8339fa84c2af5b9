/* SPDX-License-Identifier: MIT */
/*
 * A transaction replaces what is at one name: a file with its checksum file, a checkpoint in shards
 * with its index, or a new folder. The name's scheme begins it, and the calls come in this order:
 *
 *   begin, then for each member { create, write..., close }, then commit, then free.
 *
 * After any failure only free follows, and that aborts the transaction. Readers should find the
 * old content until the commit. Messages leave naming the transaction to the caller.
 */
#ifndef LT_IO_TXN_H
#define LT_IO_TXN_H

#include "base/text.h"
#include "io/scheme.h"
#include "io/sums/sums.h"

/* Parts are multiples of this. A file's first part then decides the size of its checksum blocks. */
#define LT_TXN_PART (4 * MiB)

/* A callback that is polled during a long wait. An error from it ends the wait. */
struct lt_waiting {
	int (*fn)(void *arg, struct lt_error *err);
	void *arg;
};

static inline int lt_waiting_poll(struct lt_waiting waiting, struct lt_error *err)
{
	return waiting.fn ? waiting.fn(waiting.arg, err) : 0;
}

/* Each is an lt_thread_id(), or 0. The first may hand work out, and still have to end it. */
struct lt_callers {
	atomic_int first, latest;
};

struct lt_txn_opts {
	struct lt_context *ctx;
	bool is_folder; /* the name becomes one; -ENOTEMPTY unless it is free or an empty folder */
	bool keep_cached; /* leave what is written in the page cache */
	bool make_folder; /* make the name's folder and those above it, if the scheme has such */
	struct lt_waiting waiting; /* optional, for while begin waits for another writer */
	/*
	 * Optional: the callers that the transaction may not end without. They get -EBUSY where
	 * they would wait for it. It lasts until free.
	 */
	const struct lt_callers *callers;
	/* Optional, for while a slow scheme waits. Only the thread that makes the members polls it.
	 */
	struct lt_waiting interrupt;
	/*
	 * If this is set, the transaction also clears what killed writers have left in its folder.
	 * It returns the slot of the hidden folder @hidden in which the index of @name has its
	 * shards, 0 for none, or an error. See lt_shard_slot().
	 */
	int (*slot_in_use)(struct lt_context *ctx, const char *name, const char *hidden);
};

struct lt_txn_member {
	/* NULL for the transaction's own name, or else a shard's name or a path in the folder. */
	const char *name;
	const char *like; /* a file to take permissions from; NULL for those of what is replaced */
	uint64_t min_size; /* it will have at least so many bytes */
	uint64_t expected_size; /* about as many as it can have; 0 if that is not known */
	bool is_folder; /* it is only created, and is neither written nor closed */
};

/*
 * A safetensors checkpoint is one file, or shards with an index at the name plus LT_INDEX_ENDING.
 * Its commit puts the index in place last, and removes what is left of the old form: the file, the
 * index, and all shards by lt_is_shard_name(), each with its checksum file.
 */
struct lt_checkpoint {
	size_t shards; /* with 1, the only member is the name itself, and no index remains */
	bool with_sums; /* the index gets a checksum file */
	/*
	 * Makes the index, which names each shard after @prefix. With a NULL @prefix, it leads to
	 * the one file. text->data is the caller's to free, whatever happens.
	 */
	int (*make_index)(void *arg, struct lt_text *text, const char *prefix,
			  struct lt_error *err);
	int (*check_cancelled)(void *arg, struct lt_error *err);
	void *arg;

	/* What the old index says, which matters to a scheme that keeps permissions or slots. */
	char *old_shard; /* the whole name of one that will be replaced, or NULL */
	char old_slot; /* as from lt_shard_slot() */
	bool old_leads_to_file; /* it was made with a NULL prefix */

	/* For a scheme that tags its shards: what was in the folder as the save began. */
	bool had_file, had_index;
	struct lt_listing replaced; /* the shards and checksum files that are to go */
};

/* A scheme's begin embeds this in its own state, zeroed, and sets the first three fields. */
struct lt_txn {
	const struct lt_txn_ops *ops;
	const char *name; /* in a form that does not depend on the working directory */
	size_t part_size; /* a multiple of LT_TXN_PART; create may raise it */
	bool in_order; /* optional: one thread is to write all parts, and late ones in order too */

	/* A scheme whose writes are slow sets these too. */
	uint64_t buffer_bytes; /* the memory for parts in flight, the last among them */
	struct lt_waiting interrupt; /* that of its options */
	const char *shard_tag; /* as from lt_shard_tag(), if it cannot rename */

	atomic_bool stopping; /* it has failed, so the writes in flight may as well end */

	/* The caller may set this before the first member. It then lasts until free. */
	const struct lt_checkpoint *checkpoint;

	/* A commit sets these as it goes, so that a failure can say how far it came. */
	bool indexed; /* an index beside the name has the new content */
	bool committed; /* the name itself has */
	bool half_copied; /* the old content is gone, and the next transaction puts the new in place
			   */
	bool in_doubt; /* the step that commits was sent, and no answer came */
};

struct lt_txn_ops {
	int (*create)(struct lt_txn *txn, const struct lt_txn_member *member, struct lt_error *err);
	/*
	 * Writes one part of the member, and waits for that. Several threads call it at once. Parts
	 * start at multiples of part_size and come once each, from front to back, except that one
	 * with a header that depends on later bytes comes late. The last part is shorter, and may
	 * be empty. Unless there are buffer_bytes, it comes after the others have returned.
	 */
	int (*write)(struct lt_txn *txn, const void *data, size_t len, uint64_t offset,
		     struct lt_error *err);
	/*
	 * Makes the member durable. Its checksum file is to hold lt_sums_seal(@sums), and if @sums
	 * is NULL it is to have none. They last until the next create, or through the commit.
	 */
	int (*close)(struct lt_txn *txn, struct lt_sums *sums, struct lt_error *err);
	int (*commit)(struct lt_txn *txn, struct lt_error *err);
	/* Discards whatever has not been committed. No write is in flight. */
	void (*free)(struct lt_txn *txn);
};

/* Sets *@out only if it succeeds. Fails with -ENOTSUP if the scheme of @name cannot write. */
int lt_txn_begin(struct lt_txn **out, const char *name, const struct lt_txn_opts *opts,
		 struct lt_error *err);

/*
 * Frees @txn, which may be NULL, and returns @ret. If that is a failure, it puts @name before the
 * message, and says which content the name is left with.
 */
int lt_txn_end(struct lt_txn *txn, int ret, const char *name, struct lt_error *err);

#endif
