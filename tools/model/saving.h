/* SPDX-License-Identifier: MIT */
/* What the commands that save a model share: where it goes, the options, and the report. */
#ifndef SAVING_H
#define SAVING_H

#include "model/model.h"

#define STATE_KEY "lazytensor.state"

struct saving {
	const struct model *model; /* the input, which gives the name within a folder */
	const char *out; /* as it was given */
	char *path; /* of the file that is saved, for messages */
	struct lt_save_info target;
	bool in_folder;
	double start; /* the caller sets it */
	char *torch_state; /* that of a PyTorch checkpoint, or NULL. The library copies any other */
	struct lt_error omission; /* what that leaves out, if its message is not empty */
	int waits; /* for another writer, so far */
};

/* The output is the command's last path. saving_destroy() follows in any case. */
int saving_init(struct saving *s, const struct model *model, struct lt_error *err);
void saving_destroy(struct saving *s);

/* Its wait for another writer is short, so that Ctrl-C is noticed between two. */
struct lt_save_opts saving_opts(const struct saving *s);
/* Whether a start that has returned @ret is to be tried again. */
bool saving_waits(struct saving *s, int ret);

/* Whether the output can have the model's state, with its ties, if it has all its tensors. */
bool saving_holds_state(const struct saving *s, bool has_ties);
/* Warns of what the output lacks of the model's metadata and state. */
void saving_warn_of_losses(const struct saving *s, bool keeps_state);
/* Warns if the folder opens as another model, or not at all. */
void saving_check_folder(const struct saving *s);
void saving_report(const struct saving *s, size_t count, uint64_t nbytes);

#endif
