/* SPDX-License-Identifier: MIT */
/* What choosing a folder's model (folder.c) shares with opening it (forms.c). */
#ifndef LT_CATALOG_FORMS_H
#define LT_CATALOG_FORMS_H

#include "catalog/catalog.h"
#include "format/weights-name.h"

struct lt_folder {
	const char *path;
	struct lt_opener opener;
	struct lt_listing listing;
	/* Those that may still be the model's, in the order of strverscmp(). */
	struct lt_weights_name *files;
	size_t count;
};

/*
 * Fails with @code, saying that the folder holds @what, and lists its files. -ENOTSUP is for
 * parts, which are no use one by one.
 */
int lt_folder_refuse(const struct lt_folder *f, int code, const char *what, struct lt_error *err);

/* refusals.c: fails if the folder has weights of a kind that is not read, and says which. */
int lt_folder_refuse_unread(const struct lt_folder *f, struct lt_error *err);
/* Goes by the names of its files. */
bool lt_subfolder_has_weights(const struct lt_folder *f, const char *name);

int lt_folder_open_child(struct lt_table *table, const struct lt_folder *f, const char *name,
			 struct lt_error *err);
/* Opens the one model that all the files belong to. There is at least one file. */
int lt_folder_open_forms(struct lt_table *table, const struct lt_folder *f, struct lt_error *err);

/* assemble/datasets.c. Returns 1 with what datasets has saved there, 0 for none, or an error. */
int lt_folder_open_dataset(struct lt_table *table, const struct lt_folder *f, struct lt_error *err);

/* folder-onnx.c. Returns 1 with the folder's ONNX model, 0 if it has none, or an error. */
int lt_folder_open_onnx(struct lt_table *table, struct lt_folder *f, struct lt_error *err);

#endif
