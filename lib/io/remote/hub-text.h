/* SPDX-License-Identifier: MIT */
/* The Hugging Face Hub's names, and the text of its replies. Nothing here trusts its input. */
#ifndef LT_IO_REMOTE_HUB_TEXT_H
#define LT_IO_REMOTE_HUB_TEXT_H

#include <jansson.h>

#include "base/path.h"

#define LT_HUB_COMMIT_LENGTH 40

/* hf://[KIND/]OWNER/NAME[@REVISION][/PATH] */
struct lt_hub_name {
	const char *kind; /* "models", "datasets" or "spaces" */
	struct lt_str owner, name;
	size_t repository_end, revision_end; /* as offsets in the whole */
	char revision[NAME_MAX + 1]; /* with its escapes undone; "main" if there is none */
	char path[PATH_MAX]; /* with no "." and no slash at either end */
	bool is_folder; /* by its spelling alone */
};

/* Messages leave naming it to the caller. */
int lt_hub_name_parse(struct lt_hub_name *out, const char *name, struct lt_error *err);
bool lt_hub_is_commit(const char *revision);

/* The URL that a Link header gives for the next page. Its data is NULL if there is none. */
struct lt_str lt_hub_next_page(struct lt_str link);

/*
 * A folder's entries are an object that has true for each subfolder and false for each file. These
 * add to it those directly under @folder: from a page of the Hub's tree API, or from the list of a
 * commit's files that huggingface_hub keeps. They fail with -EIO for other text.
 */
int lt_hub_add_page(json_t *entries, struct lt_str page, const char *folder, struct lt_error *err);
int lt_hub_add_kept_list(json_t *entries, struct lt_str list, const char *folder,
			 struct lt_error *err);

/* From the reply about a revision. */
int lt_hub_parse_commit(char out[LT_HUB_COMMIT_LENGTH + 1], struct lt_str reply,
			struct lt_error *err);

#endif
