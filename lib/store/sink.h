/* SPDX-License-Identifier: MIT */
/* Where a file's bytes go: to the output as they are, or packed. Messages do not name it. */
#ifndef LT_STORE_SINK_H
#define LT_STORE_SINK_H

#include <lazytensor/dtype.h>

#include "store/encoder.h"
#include "store/output.h"

/* Start it zeroed. It serves one file after another. */
struct lt_sink {
	struct lt_output output;
	uint64_t position; /* before any packing */

	bool packed;
	struct lt_encoder encoder;
	struct lt_content content; /* of the bytes since @content_start */
	uint64_t content_start;
	bool large; /* the tensor that was last announced */
	char *index;
	uint64_t entries, index_room;
	uint64_t reserved_entry;
};

enum lt_sink_form {
	LT_SINK_PLAIN,
	LT_SINK_SUMMED, /* with a checksum file */
	LT_SINK_PACKED, /* as an .ltz, which has checksums of its own */
};

/* Creates @member in @txn. Its min_size is that of the content, before any packing. */
int lt_sink_open(struct lt_sink *s, struct lt_context *ctx, struct lt_txn *txn,
		 struct lt_txn_member member, enum lt_sink_form form, struct lt_error *err);
/* Says what comes next, which helps packing: a tensor, or for LT_DTYPE_NONE anything else. */
int lt_sink_announce(struct lt_sink *s, enum lt_dtype dtype, uint64_t nbytes, struct lt_error *err);
int lt_sink_write(struct lt_sink *s, const void *data, size_t len, struct lt_error *err);
/* The same, as an lt_consume_fn. */
int lt_sink_consume(void *sink, const void *data, size_t len, struct lt_error *err);
/* Announces and writes bytes that are no tensor's. */
int lt_sink_write_other(struct lt_sink *s, const void *data, size_t len, struct lt_error *err);
/* Closes @text and, if @ret is 0, writes it as such bytes. Frees it. */
int lt_sink_write_text(struct lt_sink *s, struct lt_text *text, int ret, struct lt_error *err);
/*
 * As lt_output_reserve() and lt_output_amend(). In a packed file the bytes are a chunk of their own
 * that is not compressed, so they must fit one, and should be rare.
 */
int lt_sink_reserve(struct lt_sink *s, const void *data, size_t len, struct lt_error *err);
int lt_sink_amend(struct lt_sink *s, const void *data, size_t len, struct lt_error *err);
int lt_sink_close(struct lt_sink *s, struct lt_error *err);
void lt_sink_destroy(struct lt_sink *s);

#endif
