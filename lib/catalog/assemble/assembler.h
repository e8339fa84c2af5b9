/* SPDX-License-Identifier: MIT */
/*
 * A parser reads one file and opens no other. An assembler knows one way in which a model is made
 * of more than that: which other files belong to it, or which other names its tensors have.
 */
#ifndef LT_CATALOG_ASSEMBLER_H
#define LT_CATALOG_ASSEMBLER_H

#include "catalog/catalog.h"
#include "format/format.h"

/*
 * The hooks are in the order that an open calls them, each on every row in turn. All are optional,
 * and each returns 0 for what is not its kind of model. Messages name the file.
 */
struct lt_assembler {
	/*
	 * These return 1 with the file that is to be parsed in place of @path. The first is tried
	 * before @path itself, and is told whether that is known to be @absent. The second is tried
	 * once @path has not been found. It leaves @err alone when it returns 0, and returns
	 * -EAGAIN if a save has moved the model since the first.
	 */
	int (*open_before)(struct lt_source **out, struct lt_opener opener, const char *path,
			   bool absent, struct lt_error *err);
	int (*open_after)(struct lt_source **out, struct lt_opener opener, const char *path,
			  struct lt_error *err);

	/*
	 * Returns 1 with the whole model, if @source holds no tensors and only describes other
	 * files. @head is its start. It is not called for a shard, a descriptor or a buffer.
	 */
	int (*parse)(struct lt_table *table, struct lt_opener opener, struct lt_source *source,
		     struct lt_str head, struct lt_error *err);

	/*
	 * Adds other files to a table that has been parsed. @path is what the model was asked for
	 * by, and NULL for a shard, a descriptor or a buffer.
	 */
	int (*extend)(struct lt_table *table, struct lt_opener opener, const char *path,
		      struct lt_error *err);

	/* Sees @count shards once @table has been joined from them, and may amend or refuse it. */
	int (*joined)(struct lt_table *table, const struct lt_table *shards, size_t count,
		      struct lt_error *err);

	/* Runs once on the whole model that a program has opened, with its @opts. */
	int (*finish)(struct lt_table *table, const struct lt_file_opts *opts,
		      struct lt_error *err);

	/* The tensor that stands for a file of this format, where the caller names none. */
	const struct lt_format *format;
	const char *main_tensor;
};

extern const struct lt_assembler lt_assembler_index, lt_assembler_split, lt_assembler_megatron,
	lt_assembler_onnx, lt_assembler_ties, lt_assembler_scaled, lt_assembler_prefix,
	lt_assembler_dcp, lt_assembler_datasets;
/* It only says what the pickle of an extracted checkpoint is. */
extern const struct lt_assembler lt_assembler_extracted;

/* The table in assemblers.c. It ends with NULL. */
extern const struct lt_assembler *const lt_assemblers[];

/* Calls one hook of each row that has it, until one returns other than 0. Gives that value. */
#define lt_assemblers_call(hook, ...)                                             \
	({                                                                        \
		int result_ = 0;                                                  \
		for (size_t row_ = 0; !result_ && lt_assemblers[row_]; row_++)    \
			if (lt_assemblers[row_]->hook)                            \
				result_ = lt_assemblers[row_]->hook(__VA_ARGS__); \
		result_;                                                          \
	})

#endif
