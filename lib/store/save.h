/* SPDX-License-Identifier: MIT */
/* A save: what is to be written, and the parts that write it. */
#ifndef LT_STORE_SAVE_H
#define LT_STORE_SAVE_H

#include <lazytensor/save.h>

#include "base/monitor.h"
#include "base/path.h"
#include "format/write.h"
#include "store/input.h"
#include "store/metadata.h"
#include "store/sink.h"

struct lt_feed;
struct lt_save;

/* A format that can be saved. Each is a row of the table in plan.c. */
struct lt_target {
	const char *name, *ending;
	uint64_t flags; /* LT_TARGET_* */
	/* Says why the format cannot hold @t, and leaves naming it to the caller. */
	int (*check)(const struct lt_tensor *t, struct lt_error *err);
	/* Optional: the order within a file, as for qsort(). Equal ones stay as they were given. */
	int (*compare)(const struct lt_tensor *a, const struct lt_tensor *b);
	/* For a format that is a header and then the tensors' bytes. */
	int (*header)(FILE *out, struct lt_tensor *const *tensors, size_t count,
		      const struct lt_pair *metadata, size_t metadata_count, struct lt_error *err);
	/* Writes one whole file to s->sink. The tensors are the next ones of s->input. */
	int (*write)(struct lt_save *s, struct lt_tensor *const *tensors, size_t count,
		     struct lt_error *err);
};

extern const struct lt_target lt_target_npy, lt_target_npz, lt_target_safetensors,
	lt_target_verbatim, lt_target_records;

struct lt_save {
	char *path; /* as given, less any ".index.json"; or the file in the folder given */
	const struct lt_target *target;
	uint64_t target_flags; /* those of the format, as the name and the options change them */
	struct lt_save_opts opts; /* its context is counted, and its other pointers are borrowed */
	struct lt_metadata metadata;

	struct lt_tensor **tensors; /* descriptions, named and typed as in the file, in its order */
	size_t count;
	size_t *shard_starts; /* each one's first tensor, and then the count */
	size_t shards;

	struct lt_txn *txn;
	struct lt_checkpoint checkpoint;
	struct lt_save_input input;
	struct lt_feed *feed; /* a writer's, which stands in for the input; or NULL */
	struct lt_sink sink;

	pthread_t thread;
	bool uses_gpu, holds_exit;
	atomic_bool cancelled;
	_Atomic uint64_t tensors_done;
	uint64_t bytes_total;
	/*
	 * Each becomes ready once its stage is reached, or never will be. The saving thread sets
	 * @captured under the first, and sets @error before any stage is given up.
	 */
	struct lt_monitor stages[2];
	bool captured;
	struct lt_error error;
};

/* plan.c. Chooses the format, by the name and the options. */
int lt_save_choose_target(struct lt_save *s, const char *path, struct lt_error *err);
/* Then checks all that can be checked before anything is written, and fills the input. */
int lt_save_plan(struct lt_save *s, const struct lt_save_item *items, size_t count,
		 struct lt_error *err);

/* folder.c */
/* A folder whose name @has_ending of a format is no place to save to, but is in the way. */
bool lt_save_names_folder(const struct lt_save *s, const char *path, bool has_ending);
/* The path that @folder stands for, from malloc(). */
int lt_save_file_in(char **out, const struct lt_save *s, const char *folder, struct lt_error *err);
/* Fails if the folder holds a model that the save would neither replace nor take precedence over.
 */
int lt_save_check_folder(const struct lt_save *s, struct lt_error *err);

/* save.c */
/* As lt_save_start(), but the items are only descriptions, and their bytes come from @feed. */
int lt_save_start_fed(struct lt_save **out, const char *path, const struct lt_save_item *items,
		      size_t count, struct lt_feed *feed, const struct lt_save_opts *opts,
		      struct lt_error *err);
/* Whether the output gets checksums, inside it or beside it. */
bool lt_save_has_checksums(const struct lt_save *s);
/* Gives @consume the bytes of the next tensor, which is @t. */
int lt_save_tensor(struct lt_save *s, const struct lt_tensor *t, lt_consume_fn *consume, void *arg,
		   struct lt_error *err);
/* Fails if @save has been cancelled. */
int lt_save_check_cancelled(void *save, struct lt_error *err);

/* targets/records.c. Gives where each record starts, and then the size of the file. */
int lt_records_locate(uint64_t *offsets, struct lt_tensor *const *tensors, size_t count,
		      struct lt_error *err);

/* buffer.c. Writes a planned save into the memory that its options give. */
int lt_save_to_buffer(struct lt_save *s, struct lt_error *err);

/* checkpoint.c */
/*
 * Has the transaction replace the file, or its shards and index, whichever form is there. Fails if
 * those shards are another model's.
 */
int lt_save_as_checkpoint(struct lt_save *s, struct lt_error *err);
/* For struct lt_txn_opts. */
int lt_slot_in_use(struct lt_context *ctx, const char *name, const char *hidden);

/* exit.c. exit() waits until each hold has been released, which any thread may do. */
int lt_exit_hold(bool *held, bool uses_gpu, bool is_remote, struct lt_error *err);
/* Prints any @failure if the process is exiting. */
void lt_exit_release(bool held, const struct lt_error *failure);

#endif
