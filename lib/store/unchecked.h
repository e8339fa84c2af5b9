/* SPDX-License-Identifier: MIT */
/*
 * The checksums that writing a tensor would pass over: those of a mapped view, the CRC of a member
 * that is read in part or lies in a compressed archive, and any that the caller asked to skip. New
 * checksums must not certify such bytes, so these are checked in a pass of their own first, or none
 * are written.
 */
#ifndef LT_STORE_UNCHECKED_H
#define LT_STORE_UNCHECKED_H

#include <lazytensor/scan.h>

#include "io/txn.h"
#include "tensor/tensor.h"

/* Gets bytes piece by piece. */
typedef int lt_consume_fn(void *arg, const void *data, size_t len, struct lt_error *err);

/* Start it zeroed. */
struct lt_unchecked {
	struct lt_unchecked_range {
		struct lt_storage *storage;
		struct lt_tensor *named; /* for messages */
		struct lt_source *ignoring; /* if set, a file whose checksum file was ignored */
		uint64_t offset, length;
		bool skipped_crc; /* the range is the storage's skipped_crc */
	} * ranges;
	size_t count;
	bool by_request; /* the caller has asked for some of them not to be checked */
	const struct lt_source *last_ignoring;
};

/* @verify is whether @tensor will be read with its checksums. */
int lt_unchecked_add(struct lt_unchecked *u, struct lt_tensor *tensor, bool verify,
		     struct lt_error *err);
/* Files whose ignored checksums a writer has come to, which its later writes need not check. */
struct lt_checked_files {
	struct lt_source **files; /* counted */
	size_t count;
};

/* Drops the checks of whole files that are in @seen, and adds the files of the others to it. */
int lt_unchecked_drop_seen(struct lt_unchecked *u, struct lt_checked_files *seen,
			   struct lt_error *err);
void lt_checked_files_destroy(struct lt_checked_files *seen);
/* Checks them all, in the context of @opts and with its choice of caching. */
int lt_unchecked_check(struct lt_unchecked *u, const struct lt_scan_opts *opts,
		       struct lt_waiting waiting, struct lt_error *err);
void lt_unchecked_destroy(struct lt_unchecked *u);

#endif
