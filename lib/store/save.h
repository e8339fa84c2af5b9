/* SPDX-License-Identifier: MIT */
/* A save: what is to be written, and the parts that write it. */
#ifndef LT_STORE_SAVE_H
#define LT_STORE_SAVE_H

#include <lazytensor/save.h>

#include "base/monitor.h"
#include "format/write.h"
#include "store/metadata.h"
#include "store/sink.h"
#include "io/local/write/workdir.h"
#include "store/input.h"

struct lt_save;

/* Text that is built with stdio. Start it zeroed. */
struct lt_text {
	FILE *stream;
	char *data;
	size_t len;
};

/* A format that can be saved. Each is a row of the table in contents.c. */
struct lt_target {
	const char *name, *ending;
	uint64_t flags; /* LT_TARGET_* */
	/* Says why the format cannot hold @t, and leaves naming it to the caller. */
	int (*check)(const struct lt_tensor *t, struct lt_error *err);
	/* For a format with no padding: a power of two up to 8. Those that want most go first. */
	uint64_t (*alignment)(const struct lt_tensor *t);
	/* For a format that is a header and then the tensors' bytes. */
	int (*header)(FILE *out, struct lt_tensor *const *tensors, size_t count,
		      const struct lt_pair *metadata, size_t metadata_count, struct lt_error *err);
	/* Writes @count tensors, from @first, to a new file at @path. */
	int (*write)(struct lt_save *s, const char *path, size_t first, size_t count,
		     struct lt_error *err);
};

extern const struct lt_target lt_target_npy, lt_target_npz, lt_target_safetensors;

struct lt_save {
	char *path; /* as given, less any ".index.json" */
	const struct lt_target *target;
	uint64_t target_flags; /* those of the format, as the name and the options change them */
	struct lt_save_opts opts; /* its context is counted, and its other pointers are borrowed */
	struct lt_metadata metadata;

	struct lt_tensor **tensors; /* descriptions, named and typed as in the file, in its order */
	size_t count;
	size_t *shard_starts; /* each one's first tensor, and then the count */
	size_t shards;

	char old_side; /* as in struct lt_old_index */
	char *old_shard; /* the path of one that will be replaced; or NULL */

	struct lt_stage stage;
	struct lt_supply supply;
	struct lt_sink sink;

	pthread_t thread;
	bool uses_gpu, holds_exit;
	atomic_bool cancelled;
	_Atomic uint64_t tensors_done, bytes_done;
	uint64_t bytes_total;
	struct lt_monitor stages[2]; /* each is ready once its stage is reached, or never will be */
	bool captured; /* guarded by the first */
	struct lt_error error; /* the thread's until then */
};

/* contents.c. Chooses the format, by the name and the options. */
int lt_save_choose_target(struct lt_save *s, const char *path, struct lt_error *err);
/* Then checks all that can be checked before anything is written, and fills the supply. */
int lt_save_plan(struct lt_save *s, const struct lt_save_item *items, size_t count,
		 struct lt_error *err);

/* save.c */
/* Gives @take the bytes of the next tensor, which is @t. */
int lt_save_tensor(struct lt_save *s, const struct lt_tensor *t, lt_take_fn *take, void *arg,
		   struct lt_error *err);
/* Fails if the save has been cancelled. */
int lt_save_go_on(struct lt_save *s, struct lt_error *err);

/* targets.c */
int lt_text_open(struct lt_text *text, struct lt_error *err);
/* If @ret is 0, text->data is then complete. Either way it is the caller's to free. */
int lt_text_close(struct lt_text *text, int ret, struct lt_error *err);
/* Opens the sink on a new file, which is to hold @count tensors from @first. */
int lt_save_open_sink(struct lt_save *s, const char *path, size_t first, size_t count,
		      struct lt_error *err);
/* Closes a text that holds no tensor and, if @ret is 0, writes it to the sink. Frees it. */
int lt_save_text(struct lt_save *s, struct lt_text *text, int ret, struct lt_error *err);

/* previous.c */
/* In the metadata of an index that only leads to the whole file, while old shards are removed. */
#define LT_WHOLE_MARK "ltsave:whole"

struct lt_old_index {
	json_t *root, *weight_map; /* the first is the caller's to drop, whatever happens */
	bool unreadable; /* there is a file, but it is no index */
	char side; /* of the shards: 'a', 'b', 0 for beside it, or 'w' for in the whole file */
	bool in_this_stage; /* and not in another user's hidden folder for the same path */
};

/* Reads the index beside the stage's path. It is no error if there is none. */
int lt_old_index_read(struct lt_old_index *index, const struct lt_stage *stage,
		      struct lt_error *err);
/* What the names of a file's shards start with. */
struct lt_str lt_shard_stem(const char *name);
/* If @name starts with that of a shard of the file @whole, the rest of it; otherwise NULL. */
const char *lt_after_shard_name(const char *whole, const char *name);
/* Under the lock: notes what shards are there, and fails if they are another model's. */
int lt_save_check_previous(struct lt_save *s, struct lt_error *err);
/* What new files take their permissions from: the path, or if that is free, any old shard. */
const char *lt_save_old_file(const struct lt_save *s);

/* abandoned.c. Clears what killed writers have left beside this stage, as far as it can. */
void lt_clear_abandoned(const struct lt_stage *own);

/* exit.c. exit() waits until each hold has been released, which any thread may do. */
int lt_exit_hold(bool *held, bool uses_gpu, struct lt_error *err);
/* Prints any @failure if the process is exiting. */
void lt_exit_release(bool held, const struct lt_error *failure);

/* sharded.c. Writes a safetensors save, in one piece or many, over whichever form is there. */
int lt_save_checkpoint(struct lt_save *s, struct lt_error *err);
/* save.c. Writes and publishes one file. */
int lt_save_whole(struct lt_save *s, struct lt_error *err);

#endif
