/* SPDX-License-Identifier: MIT */
/* The parts of the scheme hf. Messages leave naming the file to the caller. */
#ifndef LT_IO_REMOTE_HUB_H
#define LT_IO_REMOTE_HUB_H

#include "io/remote/http.h"
#include "io/remote/hub-text.h"
#include "io/scheme.h"

/* hub-local.c: what huggingface_hub keeps on this host, in the environment and in its home. */

bool lt_hub_is_offline(void);
/* Sets *@out to a token from malloc(), or to NULL if there is none to send. */
int lt_hub_token(char **out, struct lt_context *ctx, struct lt_error *err);
/* The commit that a branch or tag had when it was last downloaded. */
int lt_hub_kept_commit(char out[LT_HUB_COMMIT_LENGTH + 1], struct lt_context *ctx,
		       const struct lt_hub_name *name, struct lt_error *err);
/* For these two the revision is a commit. This is where the file is, if it has been downloaded. */
#define LT_HUB_KEPT_PATH(name) lt_hub_kept_path((char[PATH_MAX + 1]){ 0 }, name)
const char *lt_hub_kept_path(char *buf, const struct lt_hub_name *name);
/* Returns 1 if a list of the commit's files is kept, 0 if not, or an error. */
int lt_hub_kept_entries(json_t *entries, struct lt_context *ctx, const struct lt_hub_name *name,
			struct lt_error *err);

/* hub-ask.c: requests */

/* Whom to ask, and as whom. It owns its strings. */
struct lt_hub {
	struct lt_context *ctx; /* no reference */
	char *endpoint, *token;
};

/* Reads the environment. Destroy it even if this fails. */
int lt_hub_init(struct lt_hub *hub, struct lt_context *ctx, struct lt_error *err);
void lt_hub_destroy(struct lt_hub *hub);

/* These give text from malloc(), or NULL: a file's URL at the Hub, and that of a folder's list. */
char *lt_hub_file_url(const struct lt_hub *hub, const struct lt_hub_name *name);
char *lt_hub_list_url(const struct lt_hub *hub, const struct lt_hub_name *name, const char *folder);

struct lt_hub_file {
	char *location; /* from malloc(): where its bytes are, often by a signed URL */
	uint64_t size; /* or LT_HTTP_UNKNOWN_SIZE */
};

int lt_hub_ask_commit(char out[LT_HUB_COMMIT_LENGTH + 1], const struct lt_hub *hub,
		      const struct lt_hub_name *name, struct lt_error *err);
int lt_hub_ask_file(struct lt_hub_file *out, const struct lt_hub *hub, const char *url,
		    struct lt_error *err);
int lt_hub_ask_entries(json_t *entries, const struct lt_hub *hub, const char *url,
		       const char *folder, struct lt_error *err);

/*
 * hub-memo.c: what a commit holds never changes, and the Hub counts requests. So a context
 * remembers a bounded number of answers by their URL and the token.
 */

/* A reference, which is not to be changed; or NULL. */
json_t *lt_hub_recall(const struct lt_hub *hub, const char *url);
/* Takes a reference of its own, if it can. @answer must not be changed afterwards. */
void lt_hub_remember(const struct lt_hub *hub, const char *url, json_t *answer);

#endif
