/* SPDX-License-Identifier: MIT */
/* A bundle is a ZIP archive whose members are tensor files, such as a download or an agent. */
#ifndef LT_FORMAT_BUNDLE_H
#define LT_FORMAT_BUNDLE_H

#include "format/format.h"
#include "format/zip/zip.h"

/* So many bundles can lie one within another: a download can hold an agent. */
#define LT_BUNDLE_DEPTH_MAX 2

struct lt_bundled {
	struct lt_zip_member member;
	struct lt_str path;
	/* What its content is, or NULL if only its name says that it has tensors. */
	const struct lt_format *format;

	bool left_out; /* as another file is the model of its folder, or as it has no tensors */
	size_t shards_found, shards_needed; /* on the first shard of a set */
	struct lt_str prefix; /* of its tensors' names, without the slash; may be empty */
	/* What it has added to the joined table. */
	size_t first_entry, entry_count, first_meta, meta_count;
};

/* The members that may matter to names: tensor files, and the configs beside them. */
struct lt_bundle {
	struct lt_bundled *files;
	size_t count;
	bool has_arrays;
};

/* bundle.c: as a format's parse(), for an archive that is no PyTorch checkpoint. It may be an npz.
 */
int lt_bundle_parse(struct lt_table *table, struct lt_zip *zip, struct lt_error *err);

/* bundle-names.c */

/* Whether a member is the config that makes its folder a model's. */
bool lt_bundle_is_config(struct lt_str path);
/* Leaves files out, and counts shards. */
int lt_bundle_choose(struct lt_bundle *bundle, struct lt_table *table, struct lt_error *err);
/* Gives those that are left their prefixes, in the memory of @table. */
int lt_bundle_name(struct lt_bundle *bundle, struct lt_table *table, struct lt_error *err);

/* bundle-member.c: parses one into @inner, whose tensors then lie in the archive's source. */
int lt_bundled_parse(struct lt_table *inner, const struct lt_zip *zip,
		     const struct lt_bundled *file, struct lt_error *err);

#endif
