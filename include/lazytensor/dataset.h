/* SPDX-License-Identifier: MIT */
/* Datasets: named fields over tensors that have the same number of samples. */
#ifndef LAZYTENSOR_DATASET_H
#define LAZYTENSOR_DATASET_H

#include <lazytensor/compute.h>
#include <lazytensor/load.h>

#ifdef __cplusplus
extern "C" {
#endif

struct lt_dataset;

enum {
	LT_FIELD_PACKED = 1 << 0, /* samples of varying length lie end to end, and are not padded */
	/* It has as many shards as another field, but they are cut or named otherwise. */
	LT_FIELD_UNPAIRED = 1 << 1,
	LT_FIELD_SATURATE = 1 << 5, /* as LT_LOAD_SATURATE */
	/* Its offsets are meant to leave out rows at the start or at the end of a shard. */
	LT_FIELD_SLICED = 1 << 8,
	LT_FIELD_PAD_LEFT = 1 << 9, /* padding comes before a sample's rows */
	LT_FIELD_WHOLE = 1 << 10, /* whole documents are packed into each window, which is padded */
	LT_FIELD_JITTER = 1 << 11, /* all windows start elsewhere in each epoch, by the seed */
	/* The other fields' samples follow its pattern's files by number: part 2 before part 10. */
	LT_FIELD_ORDERED = 1 << 16,
	/* Each shard, or each file of its paths, is one sample. Their sizes may differ. */
	LT_FIELD_STACK = 1 << 22,
};

/** What a batch can have beside a field's values. A run of padding counts as a document. */
enum lt_extra {
	LT_EXTRA_POSITIONS = 1 << 0, /* I64: 0 at the start of each document and of each sample */
	LT_EXTRA_LABELS = 1 << 1, /* I64: the values, but -100 at position 0 and for padding */
	LT_EXTRA_MASK = 1 << 2, /* I64: 1, but 0 for padding */
	LT_EXTRA_CU_SEQLENS = 1 << 3, /* I32: 0, and where each document of the batch ends */
};

/**
 * A field's shards are one logical tensor, joined along their first dimension, which counts its
 * rows. A sample is one row; or a window of rows; or the rows between two offsets; or a crop.
 */
struct lt_field {
	size_t size;
	const char *name;
	struct lt_tensor *const *shards; /* any views, lazy or resident */
	size_t count;

	uint64_t window; /* the rows in each sample; windows run on from one shard into the next */
	uint64_t stride; /* the rows from one window to the next; default: window */

	/* For each shard, the row at which each of its documents starts, and where the last ends.
	 */
	struct lt_tensor *const *offsets;
	uint64_t max_length; /* longer samples are cut short */
	uint64_t pad_multiple; /* a batch's padded length is rounded up to a multiple of this */
	struct lt_arg pad; /* a number; default 0 */

	/* For x * scale + shift. Each is a number, or a host tensor that broadcasts to a row. */
	struct lt_arg scale, shift;
	uint64_t flags; /* LT_FIELD_* */
	enum lt_dtype dtype; /* to cast to */
	uint32_t reserved; /* 0 */

	uint64_t extras; /* LT_EXTRA_* */
	/* In place of offsets: an integer that ends each document, also for fields cut alike. */
	struct lt_arg end_token;
	uint64_t row_offset; /* every sample starts this many rows later, as targets do */

	/*
	 * With a crop, each shard is a volume, and a sample is a box out of one. The crop has a
	 * size for each of the last crop_rank dimensions, where 0 takes all of that dimension.
	 */
	const uint64_t *crop;
	uint64_t crop_rank;
	const uint64_t *crop_stride; /* likewise, for a grid; default: origins by seed and epoch */
	uint64_t crops; /* from each volume in an epoch; default: as many as would cover it */

	/* With LT_FIELD_STACK, in place of shards: count paths or patterns, opened as needed. */
	const char *const *paths;
	const char *member; /* the tensor in each file; default: its only one */
	uint64_t file_flags; /* LT_FILE_NO_VERIFY, LT_FILE_DECODE */
};

struct lt_dataset_opts {
	size_t size;
	struct lt_context *context; /* default: that of the first shard from a file */
	/* Compressed and Fortran-order shards are loaded whole, up to this much. Default: 1 GiB. */
	uint64_t copy_bytes;
	/* Fields are cached and mapped up to this much. Default: half of the usable memory. */
	uint64_t cache_bytes;
	lt_progress_fn *progress; /* can stop the call; runs on the calling thread */
	void *progress_arg;
};

/**
 * Check that all shards agree, and describe them. The dataset holds references to the tensors, is
 * safe from any thread, and serves any number of loaders.
 * @return 0, -EINVAL naming the shards that disagree or that could be paired in two ways, -EBADMSG
 * for offsets that do not fit their shard, -ERANGE for a pad that does not fit the dtype, -ENOTSUP,
 * -E2BIG over copy_bytes, -ECANCELED, -ENOMEM, or an error from reading.
 */
int lt_dataset_new(struct lt_dataset **out, const struct lt_field *fields, size_t count,
		   const struct lt_dataset_opts *opts, struct lt_error *err);
struct lt_dataset *lt_dataset_ref(struct lt_dataset *dataset);
void lt_dataset_unref(struct lt_dataset *dataset);

uint64_t lt_dataset_samples(const struct lt_dataset *dataset);
/**
 * The file of a field's shard, or of its sample if it is stacked. The dataset owns the text.
 * @return NULL past the last, for a shard that is from no file, and for a mixture.
 */
const char *lt_dataset_path(const struct lt_dataset *dataset, const char *field, size_t index);

#ifdef __cplusplus
}
#endif

#endif
