/* SPDX-License-Identifier: MIT */
/* The bytes of the tensors to be written, in order, from wherever they are. */
#ifndef LT_STORE_INPUT_H
#define LT_STORE_INPUT_H

#include <lazytensor/load.h>

#include "store/unchecked.h"

/* A tensor, or a run of its elements. */
struct lt_input_part {
	struct lt_tensor *tensor;
	enum lt_dtype dtype;
	uint64_t nbytes; /* as that */
	enum { LT_PART_IN_MEMORY, LT_PART_SCANNED, LT_PART_SNAPSHOT } method;
};

/* Set the first three fields, zero the rest, and add the tensors. */
struct lt_save_input {
	struct lt_scan_opts opts; /* its context, stream and flags */
	struct lt_waiting waiting; /* optional, and polled before each piece */
	const char *beside; /* the name that is being written, for any scratch file */
	_Atomic uint64_t bytes_done; /* any thread may read it, even after lt_input_destroy() */
	struct lt_input_part *parts;
	size_t count, next;
	size_t captured_at; /* from this part on, none is read from the caller's memory */
	struct lt_scan *scan;
	struct lt_load *snapshot;
	struct lt_unchecked unchecked; /* to be checked before the first part is given */
};

/* A scan reads a mapped tensor from its file, so truncation is an error, not a signal. */
static inline bool lt_is_plain_memory(const struct lt_tensor *t)
{
	return t->storage->data && t->storage->device.type == LT_DEVICE_CPU && t->contiguous &&
	       !t->storage->mapping;
}

/* @tensor is to be written as @like. */
int lt_input_add(struct lt_save_input *in, struct lt_tensor *tensor, const struct lt_tensor *like,
		 struct lt_error *err);
/*
 * For bytes that are to get checksums, before starting. Returns 1 if the input will fail unless
 * they pass all of their own, or an error. If the new checksums are @optional, and the caller has
 * asked to skip some of the old, returns 0 instead.
 */
int lt_input_require_checks(struct lt_save_input *in, bool optional, struct lt_error *err);
/*
 * Starts reading. The last @snapshot_bytes of the caller's memory are copied aside at once, since
 * they would otherwise be the last to be free to change.
 */
int lt_input_start(struct lt_save_input *in, uint64_t snapshot_bytes, struct lt_error *err);
/* Waits for that copy, which has to be done before the first lt_input_next(). */
int lt_input_await_snapshot(struct lt_save_input *in, struct lt_error *err);

/* Gives @consume the next part, piece by piece. */
int lt_input_next(struct lt_save_input *in, lt_consume_fn *consume, void *arg,
		  struct lt_error *err);

static inline bool lt_input_captured(const struct lt_save_input *in)
{
	return !in->snapshot && in->next >= in->captured_at;
}

/* Waits until nothing is reading. */
void lt_input_destroy(struct lt_save_input *in);

#endif
