/* SPDX-License-Identifier: MIT */
/* The bytes of the tensors to be written, in order, from wherever they are. */
#ifndef LT_STORE_SUPPLY_H
#define LT_STORE_SUPPLY_H

#include <lazytensor/load.h>
#include <lazytensor/scan.h>

#include "store/unchecked.h"

/* A tensor, or a run of its elements. */
struct lt_portion {
	struct lt_tensor *tensor;
	enum lt_dtype dtype;
	uint64_t nbytes; /* as that */
	enum { LT_AS_IT_LIES, LT_SCANNED, LT_SNAPSHOT } way;
};

/* Start it zeroed, and add the tensors. */
struct lt_supply {
	struct lt_portion *portions;
	size_t count, room, next;
	size_t captured_at; /* from this portion on, none is read from the caller's memory */
	struct lt_scan *scan;
	struct lt_load *snapshot;
	struct lt_unchecked unchecked; /* to be checked before the first portion is given */
	struct lt_scan_opts check_opts;
};

/* @tensor is to be written as @like. */
int lt_supply_add(struct lt_supply *s, struct lt_tensor *tensor, const struct lt_tensor *like,
		  struct lt_error *err);
/*
 * For bytes that are to get checksums, before starting with the same @opts. Returns 1 if the supply
 * will fail unless they pass all of their own, or an error. If the new checksums are @optional, and
 * the caller has asked to skip some of the old, returns 0 instead.
 */
int lt_supply_vouch(struct lt_supply *s, const struct lt_scan_opts *opts, bool optional,
		    struct lt_error *err);
/*
 * Starts reading. The last @snapshot_bytes of the caller's memory are copied aside at once, since
 * they would otherwise be the last to be free to change.
 */
int lt_supply_start(struct lt_supply *s, const struct lt_scan_opts *opts, uint64_t snapshot_bytes,
		    struct lt_error *err);
/* Waits for that copy. Needed before any is taken. */
int lt_supply_settle(struct lt_supply *s, struct lt_error *err);

/* Gives @take the next portion, piece by piece, and adds its size to *@done. */
int lt_supply_next(struct lt_supply *s, uint64_t *done, lt_take_fn *take, void *arg,
		   struct lt_error *err);

static inline bool lt_supply_captured(const struct lt_supply *s)
{
	return !s->snapshot && s->next >= s->captured_at;
}

/* Waits until nothing is reading. */
void lt_supply_destroy(struct lt_supply *s);

#endif
