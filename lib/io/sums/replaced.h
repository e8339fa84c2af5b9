/* SPDX-License-Identifier: MIT */
/*
 * Whether a file that does not match its checksums is damaged, or is another program's content.
 * lazytensor-ltsum(5) gives the rules. Messages leave naming the file to the caller.
 */
#ifndef LT_IO_REPLACED_H
#define LT_IO_REPLACED_H

#include <lazytensor/dtype.h>

#include "io/sums/sums.h"

struct lt_extent {
	uint64_t offset, length;
	enum lt_dtype dtype;
	bool swapped; /* its bytes are in the other order */
};

/* Where a file's tensors lie, by its header and in order of offset. *@out is from malloc(). */
typedef int lt_extents_fn(struct lt_extent **out, size_t *count, struct lt_source *file,
			  struct lt_error *err);

/* What a checksum file's note says of the file that now has its name. */
enum lt_history {
	LT_HISTORY_UNKNOWN, /* as for any file that is not local */
	LT_SAME_TIME, /* it has the modification time that it was summed with */
	LT_OTHER_INODE,
};

/* Notes, on the checksum file at @sums_path, which file @sums are of. Only ever a hint. */
void lt_sums_note(const char *sums_path, const struct lt_sums *sums, const char *path);
enum lt_history lt_sums_history(const char *sums_path, const struct lt_sums *sums,
				const struct lt_source *file);

/* These return 1 for other content, 0 for what damage could explain, or an error. */

/* By the file as a whole, whichever block failed. @extents may be NULL. */
int lt_file_looks_replaced(struct lt_source *file, const struct lt_sums *sums,
			   enum lt_history history, lt_extents_fn *extents, struct lt_error *err);
/* By one block in a file that is otherwise sound, which is enough if it has another inode. */
int lt_block_looks_edited(struct lt_source *file, const struct lt_sums *sums, uint64_t offset,
			  struct lt_error *err);

#endif
