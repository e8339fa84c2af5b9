/* SPDX-License-Identifier: MIT */
/*
 * Asking what is at a name, or in a folder. Opening a model asks many such questions about one
 * folder. A local probe is cheap and always current, so there each question is a probe. For a slow
 * scheme the second question lists the folder, and that listing answers the rest. One question
 * alone is a probe, so that opening a folder does not list the one above it, which may be huge.
 */
#ifndef LT_IO_NAMES_H
#define LT_IO_NAMES_H

#include "base/path.h"
#include "io/open.h"
#include "io/scheme.h"

/* The listings that one call has made, shared by its threads. Start it zeroed. */
struct lt_listings {
	pthread_mutex_t lock; /* guards the tree, and is never held during a request */
	void *tree; /* for tsearch(), by folder */
};

void lt_listings_destroy(struct lt_listings *listings);

/* As a scheme's probe. The id of a folder is never left 0. */
int lt_probe(struct lt_name_info *out, struct lt_opener opener, const char *name, bool follow);

/* These follow links, and are false on any failure. */
bool lt_name_exists(struct lt_opener opener, const char *name);
bool lt_name_is_folder(struct lt_opener opener, const char *name);

/* Whether there is a file with @name and then ".ltz" or ".zst". */
static inline bool lt_has_packed_form(struct lt_opener opener, const char *name)
{
	return lt_name_exists(opener, LT_PATH("%s" LT_PACKED_ENDING, name)) ||
	       lt_name_exists(opener, LT_PATH("%s" LT_ZSTD_ENDING, name));
}

/* As lt_name_exists(), but also true if the storage has failed to answer. */
bool lt_name_may_exist(struct lt_opener opener, const char *name);

/* Whether a listing answers for @name, and has it. This counts as a question. */
bool lt_listing_has(struct lt_opener opener, const char *name);

/* As lt_scheme_list(). */
int lt_list(struct lt_listing *out, struct lt_opener opener, const char *folder,
	    struct lt_error *err);

#endif
