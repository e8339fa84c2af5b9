/* SPDX-License-Identifier: MIT */
/* Where a file's bytes go: to the disk as they are, or packed. The caller names it in messages. */
#ifndef LT_STORE_SINK_H
#define LT_STORE_SINK_H

#include <lazytensor/dtype.h>

#include "store/encoder.h"
#include "store/output.h"

/* Start it as { ctx }. It serves one file after another. */
struct lt_sink {
	struct lt_context *ctx;
	struct lt_output output;
	uint64_t position; /* before any packing */

	bool packed;
	struct lt_jobs chunks;
	struct lt_content content; /* of the bytes since @content_start */
	uint64_t content_start;
	bool large; /* the tensor that was last announced */
	char *index;
	uint64_t entries, index_room;
	uint64_t reserved_entry;
};

/* As lt_output_open(). @size is of the content, or less. A packed file has checksums of its own. */
int lt_sink_open(struct lt_sink *s, const char *path, const char *like, uint64_t size, bool packed,
		 unsigned int flags, struct lt_error *err);
/* Says what comes next, which helps packing: a tensor, or for LT_DTYPE_NONE anything else. */
int lt_sink_announce(struct lt_sink *s, enum lt_dtype dtype, uint64_t nbytes, struct lt_error *err);
int lt_sink_write(struct lt_sink *s, const void *data, size_t len, struct lt_error *err);
/*
 * As lt_output_reserve() and lt_output_amend(). In a packed file the bytes are a chunk of their own
 * that is not compressed, so they must fit one, and should be rare.
 */
int lt_sink_reserve(struct lt_sink *s, const void *data, size_t len, struct lt_error *err);
int lt_sink_amend(struct lt_sink *s, const void *data, size_t len, struct lt_error *err);
int lt_sink_close(struct lt_sink *s, struct lt_error *err);
void lt_sink_destroy(struct lt_sink *s);

/* Those of the file that was just closed, or NULL. */
static inline struct lt_sums *lt_sink_sums(struct lt_sink *s)
{
	return s->output.flags & LT_OUTPUT_SUMS ? &s->output.sums : NULL;
}

#endif
