/* SPDX-License-Identifier: MIT */
/*
 * Opening files. An open file is a list of named tensors, called its members. It never changes, and
 * is safe from any thread.
 */
#ifndef LAZYTENSOR_FILE_H
#define LAZYTENSOR_FILE_H

#include <lazytensor/context.h>
#include <lazytensor/load.h>
#include <lazytensor/meta.h>
#include <lazytensor/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

struct lt_file;

enum {
	LT_FILE_NO_VERIFY = 1 << 0, /* ignore checksum files, as if there were none */
	/* Take only a plain safetensors file: no other format, folder, index or packed file. */
	LT_FILE_SAFETENSORS_ONLY = 1 << 10,
	/*
	 * A saved state stores a shared tensor once, under one name. List its other names as
	 * members too, after the stored ones.
	 */
	LT_FILE_LIST_TIES = 1 << 20,
	/* List each weight that is stored as codes and scales as one tensor of its real values. */
	LT_FILE_DECODE = 1 << 21,
	/* Add the values of the model's config.json to its metadata, as "config.KEY". */
	LT_FILE_CONFIG = 1 << 22,
	/* Let an Arrow column with nulls be read, each as whatever is stored in its place. */
	LT_FILE_NULLS = 1 << 19,
	/* Of a distributed checkpoint, read only the metadata, and list other values as bytes. */
	LT_FILE_PICKLES = 1 << 28,
};

struct lt_file_opts {
	size_t size;
	struct lt_context *context;
	const char *name; /* what messages call a descriptor or a buffer */
	lt_release_fn *release; /* gives a buffer back; not called if the open fails */
	void *release_arg;
	/*
	 * For a file with no header: the layout of its one tensor, which is named "data". A first
	 * size of -1 takes every row.
	 */
	const struct lt_layout *raw;
	uint64_t raw_offset;
	uint64_t flags; /* LT_FILE_* */
	uint64_t timeout_ms; /* for the whole call, which then fails with -ETIMEDOUT; 0 for none */
	lt_progress_fn *progress; /* can stop the call; runs on the calling thread */
	void *progress_arg;
	const char *strip_prefix; /* is taken off the names that start with it */
};

/**
 * Read the headers of a tensor file, a shard index or a model folder, packed or not, and any
 * checksums beside them. The caller owns the result.
 * @return 0; -ENOEXEC if it is no tensor file, -EBADMSG if it is damaged, -ENOTSUP if it is of a
 * kind that is not read, -E2BIG if it is over a limit, -EINVAL for a folder that has several
 * models; -ETIMEDOUT or -ECANCELED if @p opts stopped it; or an error from the system.
 */
int lt_file_open(struct lt_file **out, const char *path, const struct lt_file_opts *opts,
		 struct lt_error *err);
/**
 * Open one tensor file as lt_file_open() does, from a regular file's descriptor. The descriptor is
 * duplicated, and its position is not used.
 */
int lt_file_open_fd(struct lt_file **out, int fd, const struct lt_file_opts *opts,
		    struct lt_error *err);
/**
 * Open one tensor file as lt_file_open() does, from a buffer. The buffer is not copied, and must
 * outlive the file and its tensors.
 */
int lt_file_open_memory(struct lt_file **out, const void *data, size_t nbytes,
			const struct lt_file_opts *opts, struct lt_error *err);

struct lt_file *lt_file_ref(struct lt_file *file);
void lt_file_unref(struct lt_file *file);

/**
 * The name of a file's format, such as "safetensors", "npy" or "gguf"; lazytensor(7) lists them. A
 * model in shards has the format of its first.
 */
const char *lt_file_format(const struct lt_file *file);

/**
 * The path of one of the files that were opened, counting from 0: the shard index if there is one,
 * and then the tensor files. NULL past the last.
 */
const char *lt_file_part(const struct lt_file *file, size_t index);

/**
 * A number that stands for what was opened, to compare with another open's, in any process. It
 * differs if any part has been rewritten or replaced in between.
 */
uint64_t lt_file_fingerprint(const struct lt_file *file);
/**
 * The path of the file that holds a lazy or mapped tensor, which lives as long as the tensor; NULL
 * if it was opened by no path. Sets *@p fingerprint, unless that is NULL, to what
 * lt_file_fingerprint() gives for that file alone.
 */
const char *lt_tensor_origin(const struct lt_tensor *tensor, uint64_t *fingerprint);

/** The number of members, unreadable ones included. They are numbered in stored order. */
size_t lt_file_count(const struct lt_file *file);
/**
 * Whether a PyTorch checkpoint has numpy arrays that are not listed as members, such as arrays of
 * strings.
 */
bool lt_file_omits_arrays(const struct lt_file *file);
/** Whether a file has weights that are stored as codes and scales; see LT_FILE_DECODE. */
bool lt_file_has_scales(const struct lt_file *file);
/** Whether a file has metadata. An empty __metadata__ in a safetensors header counts. */
bool lt_file_has_metadata(const struct lt_file *file);
/** Whether a file holds a state from Python that is more than a flat dict of tensors. */
bool lt_file_has_nested_state(const struct lt_file *file);
/**
 * Describe the dicts, lists and plain values of a PyTorch checkpoint as JSON, which the caller
 * frees with free(). Unless it is a distributed one, this reads the pickle again.
 * @return 0, -ENODATA for any other format, a model in shards, or a file whose names strip_prefix
 * has changed, or an error as from lt_file_open().
 */
int lt_file_nesting(char **out, const struct lt_file *file, struct lt_error *err);
/**
 * Describe the nesting of a PyTorch checkpoint as the text that the safetensors metadata key
 * "lazytensor.state" holds, which the caller frees with free(). *@p out is NULL for other files,
 * for a flat dict of tensors, and if no state can hold the nesting.
 * @return 0; 1 if something is left out, and @p err says what; or an error of lt_file_nesting().
 */
int lt_file_torch_state(char **out, const struct lt_file *file, struct lt_error *err);
/** A member's name, which lives as long as the file. Its data is NULL past the last member. */
struct lt_str lt_file_name(const struct lt_file *file, size_t index);
/**
 * With LT_FILE_LIST_TIES, a member can be another name for a stored one. If member @p index is,
 * this gives the number of that stored member, and otherwise @p index itself.
 */
size_t lt_file_tied_to(const struct lt_file *file, size_t index);
/** Find a member by a name that may hold NUL bytes. @return 0 or -ENOENT. */
int lt_file_find(size_t *index, const struct lt_file *file, struct lt_str name,
		 struct lt_error *err);

/**
 * Get a lazy tensor without touching its data. The caller owns it, and it outlives @p file. Where a
 * saved state stores one tensor for several names, each of those names gives it.
 * @return 0, -ENOENT if there is no such member, or the reason why this member is unreadable.
 */
int lt_file_tensor(struct lt_tensor **out, const struct lt_file *file, const char *name,
		   struct lt_error *err);
int lt_file_tensor_at(struct lt_tensor **out, const struct lt_file *file, size_t index,
		      struct lt_error *err);

/**
 * Match a member's name against a shell pattern, as lt_file_glob() does, even if it is unreadable.
 * @return 1 if it matches, 0 if it does not or there is no such member, or -ENOMEM.
 */
int lt_file_matches(const struct lt_file *file, size_t index, const char *pattern,
		    struct lt_error *err);
/**
 * Get the tensors whose names match a shell pattern, in stored order. The caller frees the array
 * with lt_tensors_free().
 * @return 0, -ENOENT if none does, -ENOMEM, or the reason why one of them is unreadable.
 */
int lt_file_glob(struct lt_tensor ***out, size_t *count, const struct lt_file *file,
		 const char *pattern, struct lt_error *err);
/**
 * Get the tensor called @p name from each of many files. The caller frees the array with
 * lt_tensors_free(). A NULL @p name stands for a file's only tensor, or its tokens. A path can be a
 * shell pattern, in which ** matches any depth of folders. Matches are sorted by number, so part2
 * comes before part10.
 * @return 0, -ENOENT if a pattern matches nothing, -EINVAL, or an error as from lt_file_open().
 */
int lt_tensors_open(struct lt_tensor ***out, size_t *count, const char *const *paths,
		    size_t path_count, const char *name, const struct lt_file_opts *opts,
		    struct lt_error *err);
/**
 * List the files that a pattern matches, as lt_tensors_open() would, and open none. There may be
 * none. The array ends with NULL, and one free() releases it with its texts. Safe from any thread.
 * @return 0, -EINVAL for a misplaced **, -ENOMEM, or why a folder cannot be listed.
 */
int lt_paths_match(char ***out, size_t *count, const char *pattern, const struct lt_file_opts *opts,
		   struct lt_error *err);
/** Drop each of the tensors, any of which may be NULL, and free the array. */
void lt_tensors_free(struct lt_tensor **tensors, size_t count);

/**
 * Copy each path into @p out, replacing the branch or tag of an hf:// name by the commit that it
 * now points to. The caller frees each copy with free(). Names that are opened by several calls or
 * processes then stay at one commit.
 * @return 0, or an error as from lt_file_open(), which leaves nothing to free.
 */
int lt_paths_pin(char **out, const char *const *paths, size_t count,
		 const struct lt_file_opts *opts, struct lt_error *err);

struct lt_link_stats {
	size_t size;
	const char *libcurl; /* libcurl's version */
	double latency; /* seconds to the start of a reply */
	double rate_one, rate_many; /* bytes a second; 0 where the file is too small to tell */
	uint32_t connections; /* how many rate_many was measured with */
	uint32_t ignores_ranges; /* 1 if the server sends whole files only */
};

/**
 * Time bare requests for the largest remote part of @p file, for about two seconds, and fill in
 * @p out, whose size the caller has set. With a NULL @p file, only tell libcurl's version.
 * @return 0, -ENODATA if no part is remote, -ENOTSUP without libcurl, or a request's error.
 */
int lt_file_measure(struct lt_link_stats *out, const struct lt_file *file, struct lt_error *err);

#ifdef __cplusplus
}
#endif

#endif
