/* SPDX-License-Identifier: MIT */
/* The batch loader: a dataset's samples, in a chosen order, ready before they are asked for. */
#ifndef LAZYTENSOR_LOADER_H
#define LAZYTENSOR_LOADER_H

#include <lazytensor/dataset.h>

#ifdef __cplusplus
extern "C" {
#endif

struct lt_loader;
struct lt_batch;

/** An order depends only on its options, the seed, the epoch, and the samples' number or lengths.
 */
enum lt_order {
	LT_ORDER_SEQUENTIAL,
	LT_ORDER_SHUFFLE,
	LT_ORDER_BLOCKS, /* for slow storage: shuffles blocks, and the samples of a few at a time */
	LT_ORDER_LENGTHS, /* for padded samples: shuffles, and sorts each block by length */
};

/** What becomes of an epoch's last step if it is short. Every rank has as many steps. */
enum lt_tail {
	LT_TAIL_KEEP, /* short batches, but never an empty one */
	LT_TAIL_DROP,
	LT_TAIL_PAD, /* filled with repeats, which lt_batch_padding() counts */
};

enum {
	LT_LOADER_NO_MAP = 1 << 0, /* map no file, and read each run of cached rows */
	LT_LOADER_IMMUTABLE = 1 << 1, /* the files never change, so no batch checks them */
	/* Copy from mappings directly: faster, but SIGBUS if a file shrinks or a disk fails. */
	LT_LOADER_UNGUARDED = 1 << 16,
	LT_LOADER_ENDLESS = 1 << 29, /* lt_loader_next() goes straight on into the next epoch */
	/* A wait with a timeout makes batches too, and can end late by the time that one takes. */
	LT_LOADER_HELP = 1 << 30,
};

struct lt_loader_opts {
	size_t size;
	uint64_t batch_size; /* samples in each rank's batch */
	uint64_t seed;
	struct lt_tensor *indices; /* the samples of an epoch, or a BOOL mask; it is copied */
	uint64_t block_size; /* the most samples in a block of the order; default 1024 */
	struct lt_device device;
	/* The CUstream that batches are used on. It must outlive them, and the loader. */
	void *stream;
	uint64_t flags; /* LT_LOADER_* */
	enum lt_order order;
	enum lt_tail tail;
	uint32_t rank, world; /* default: as lt_launcher_rank() gives them */
	uint32_t depth; /* batches to prepare ahead; default: 8 MiB of them, from 4 to 32 */
	uint32_t blocks_mixed; /* LT_ORDER_BLOCKS: how many at a time; default 64 */
	lt_progress_fn *progress; /* can stop lt_loader_new(); runs on the calling thread */
	void *progress_arg;
	uint64_t epoch; /* to start in */
};

struct lt_loader_status {
	size_t size;
	/* The cursor: an epoch, and how many of its samples all ranks have had. */
	uint64_t epoch, position;
	uint64_t steps_left; /* in this epoch */
	uint64_t ready; /* batches that are waiting */
	uint64_t batches; /* delivered */
	uint64_t bytes_cached, bytes_cold; /* read for those: from memory, and from storage */
	uint64_t waits; /* calls of lt_loader_next() that found no batch ready */
	/* What those waited for: storage; gathering and casting; the GPU's copies and streams. */
	uint64_t wait_read_ns, wait_gather_ns, wait_gpu_ns;
	/* Why its order is slow on remote shards, and the remedy; or NULL. The loader owns it. */
	const char *warning;
	uint64_t step; /* the next batch's number, counted from the start of epoch 0 */
	/*
	 * For a mixture, how many samples each source has given all ranks, in all its epochs; or
	 * NULL. The loader owns the array, which is valid until its next call.
	 */
	const uint64_t *taken;
	uint64_t sources; /* how many that is */
	uint64_t seed; /* the one in use, which restoring a state replaces */
};

/**
 * This process's rank and the number of ranks, from the environment that torchrun, mpirun or srun
 * has set; otherwise 0 of 1. Safe from any thread, unless one is changing the environment.
 * @return 0, or -EINVAL if the variables are no rank and world.
 */
int lt_launcher_rank(uint32_t *rank, uint32_t *world, struct lt_error *err);

/**
 * Start preparing an epoch, and return at once. A loader serves one thread at a time, and still
 * works in a forked child. It holds a reference to the dataset.
 * @return 0, -EINVAL, -ERANGE for an index that is no sample, -ENODEV, -ENOMEM or -EIO.
 */
int lt_loader_new(struct lt_loader **out, struct lt_dataset *dataset,
		  const struct lt_loader_opts *opts, struct lt_error *err);
/** Stop, and wait until nothing is reading or copying. Batches that were taken stay valid. */
void lt_loader_free(struct lt_loader *loader);

/**
 * Take the next batch, which the caller owns, and which is complete on its device.
 * @return 1; 0 at the end of an epoch, after which the next begins; -EAGAIN on timeout; or why the
 * batch failed, in which case the cursor stays, and the next call tries that batch again.
 */
int lt_loader_next(struct lt_loader *loader, int timeout_ms, struct lt_batch **batch,
		   struct lt_error *err);

/** A descriptor, owned by the loader, that polls readable when lt_loader_next() would not wait. */
int lt_loader_fd(struct lt_loader *loader, struct lt_error *err);

/**
 * Fill in @p status, whose size the caller has set.
 * @return 0, -EINVAL, or an error as from lt_loader_new().
 */
int lt_loader_query(struct lt_loader_status *status, struct lt_loader *loader,
		    struct lt_error *err);

/**
 * Move the loader's cursor. Moving it to where it is costs nothing.
 * @return 0, -ERANGE, or an error as from lt_loader_new().
 */
int lt_loader_seek(struct lt_loader *loader, uint64_t epoch, uint64_t position,
		   struct lt_error *err);

/** Move a loader to a step, counted from the start of epoch 0. @return as lt_loader_seek(). */
int lt_loader_seek_step(struct lt_loader *loader, uint64_t step, struct lt_error *err);

/** Room for what lt_loader_save() writes in any version. */
#define LT_LOADER_STATE_MAX 256

/**
 * Write the seed and the cursor, which are the same on every rank. For a mixture of more than three
 * sources use lt_loader_state(), as this has no room to list them.
 * @return how many bytes; 0 only for such a mixture that has been resumed with changes.
 */
size_t lt_loader_save(const struct lt_loader *loader, uint8_t state[LT_LOADER_STATE_MAX]);
/**
 * Write the whole state, with each source's cursor and fingerprint, if it fits in @p size bytes.
 * @return how many bytes it has, which never changes for a loader.
 */
size_t lt_loader_state(const struct lt_loader *loader, void *state, size_t size);
/**
 * Go on from a saved state, with its seed. The ranks, the batch size and the tail may have changed,
 * and so may a mixture's weights; and it may have more sources.
 * @return 0, -EBADMSG, -ENOTSUP for a newer version, -EINVAL if it is of another order or of other
 * sources, or an error as from lt_loader_new().
 */
int lt_loader_restore(struct lt_loader *loader, const void *state, size_t nbytes,
		      struct lt_error *err);

struct lt_sample_opts {
	size_t size;
	uint64_t seed, epoch; /* place crops and jitter as in a loader that has these */
	lt_progress_fn *progress; /* can stop the call; runs on the calling thread */
	void *progress_arg;
};

/**
 * Read the samples that @p indices name into one batch on the CPU, and wait for it. The caller owns
 * the batch. A few cached samples need no loader and no other thread. Safe from any thread.
 * @return 0, -EINVAL for no indices or a mixture, -ERANGE for an index that is no sample,
 * -ECANCELED, or an error as from lt_loader_next().
 */
int lt_dataset_read(struct lt_batch **out, struct lt_dataset *dataset, const int64_t *indices,
		    size_t count, const struct lt_sample_opts *opts, struct lt_error *err);

/* A batch is safe from any thread. What these return is borrowed from it. */

/** How many samples a batch has, of which the last lt_batch_padding() are repeats. */
size_t lt_batch_size(const struct lt_batch *batch);
/** How many of a batch's last samples are repeats that fill it up; see LT_TAIL_PAD. */
size_t lt_batch_padding(const struct lt_batch *batch);
/** Each sample's number in the dataset that has its fields. The array is always on the host. */
const int64_t *lt_batch_indices(const struct lt_batch *batch);
/** Which source of a mixture each sample is from, on the host; NULL for other datasets. */
const int64_t *lt_batch_sources(const struct lt_batch *batch);
/** For each crop, its volume's number and its origin there: I64, on the host. Otherwise NULL. */
struct lt_tensor *lt_batch_origins(const struct lt_batch *batch);
/** A field, contiguous and writable, or NULL. Its memory lasts as long as any reference or view. */
struct lt_tensor *lt_batch_tensor(const struct lt_batch *batch, const char *field);
/**
 * Each sample's length, as I64 on the batch's device; for a stacked field, a row with its shape.
 * NULL for other fields, and for stacked scalars.
 */
struct lt_tensor *lt_batch_lengths(const struct lt_batch *batch, const char *field);
/** One of the extras that the field has asked for, on the batch's device; otherwise NULL. */
struct lt_tensor *lt_batch_extra(const struct lt_batch *batch, const char *field,
				 enum lt_extra extra);
/** The rows of the longest document in a batch's extras; 0 if the field has none. */
uint64_t lt_batch_max_seqlen(const struct lt_batch *batch, const char *field);
/** Free a batch. Its memory is reused only after the work now queued on the loader's stream. */
void lt_batch_free(struct lt_batch *batch);

#ifdef __cplusplus
}
#endif

#endif
