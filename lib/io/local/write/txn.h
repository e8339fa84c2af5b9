/* SPDX-License-Identifier: MIT */
/* The transaction of local files. */
#ifndef LT_IO_LOCAL_WRITE_TXN_H
#define LT_IO_LOCAL_WRITE_TXN_H

#include "io/local/write/in-order.h"
#include "io/local/write/workdir.h"

struct lt_local_txn {
	struct lt_txn txn;
	struct lt_txn_opts opts;
	struct lt_workdir dir; /* of the name, locked from begin to free */
	unsigned int folders_made; /* the name's own, and those right above it */
	bool started; /* the first member has been created */

	/* The latest member. */
	char path[PATH_MAX + 1];
	int fd; /* -1 once it is closed */
	struct lt_sums *sums;
	struct lt_in_order order; /* if txn.in_order */

	/* For a checkpoint that is, or was, in shards. */
	struct lt_workdir index; /* locked after @dir, and only while that is */
	bool uses_index; /* from the start until a commit has succeeded */
	char slot; /* that new shards are written to: 'a', 'b', or 0 if there are none */
};

int lt_local_begin(struct lt_txn **out, const char *name, const struct lt_txn_opts *opts,
		   struct lt_error *err);
/* What new files take their permissions from: the path, or if that is free, any old shard. */
const char *lt_local_old_file(const struct lt_local_txn *t);

/* checkpoint.c */
/* Finishes a killed save's copy of the index, which has to be whole before the caller reads it. */
int lt_checkpoint_restore_index(struct lt_local_txn *t, struct lt_error *err);
/* Before the first member: finishes what a killed save has left, and makes a slot for shards. */
int lt_checkpoint_start(struct lt_local_txn *t, struct lt_error *err);
/* These two are only for a transaction that uses an index. */
int lt_checkpoint_commit(struct lt_local_txn *t, struct lt_error *err);
void lt_checkpoint_abort(struct lt_local_txn *t);

/* abandoned.c. Clears what killed writers have left beside the name, as far as it can. */
void lt_clear_abandoned(const struct lt_local_txn *t);

#endif
