/* SPDX-License-Identifier: MIT */
/* File formats, told apart by content. */
#ifndef LT_FORMAT_FORMAT_H
#define LT_FORMAT_FORMAT_H

#include "format/table.h"

/* How much of a file's start it is judged by. */
#define LT_HEAD_MAX 256

#define LT_BOM "\xef\xbb\xbf"

struct lt_format {
	const char *name;
	bool (*recognise)(struct lt_str head);
	/* Fills in and seals the table. Messages leave naming the file to the caller. */
	int (*parse)(struct lt_table *table, struct lt_source *source, struct lt_error *err);
};

extern const struct lt_format lt_format_npy, lt_format_archive, lt_format_gguf, lt_format_torch,
	lt_format_safetensors, lt_format_llmc, lt_format_megatron, lt_format_arrow, lt_format_onnx;

/* What a ZIP archive of tensor files goes by; see zip/bundle.h. */
extern const char lt_bundle_format[];

/* And a checkpoint of torch.distributed.checkpoint; see torch/dcp.h. */
extern const char lt_dcp_format[];

/* Whether it is of a PyTorch checkpoint, or of a bundle that has one and nothing else. */
static inline bool lt_table_is_checkpoint(const struct lt_table *table)
{
	return table->format == lt_format_torch.name || table->format == lt_dcp_format ||
	       table->bundles_checkpoint;
}

/* As a format's parse(), for an archive that is no other format. */
struct lt_zip;
int lt_npz_parse(struct lt_table *table, struct lt_zip *zip, struct lt_error *err);

/* As a format's parse(), for a file that has no header. */
int lt_raw_parse(struct lt_table *table, struct lt_source *source, const struct lt_layout *stated,
		 uint64_t offset, struct lt_error *err);

/* Ends the parse of a file that holds one tensor: puts @entry on @source, and seals the table. */
int lt_format_single(struct lt_table *table, struct lt_entry *entry, struct lt_source *source,
		     struct lt_error *err);

/* @head points into @buf. */
int lt_format_head(struct lt_str *head, char buf[LT_HEAD_MAX], struct lt_source *source,
		   struct lt_error *err);

/* NULL if no format that is read matches. */
const struct lt_format *lt_format_recognise(struct lt_str head);

bool lt_format_is_json(struct lt_str head);

/* Fails for a file that is shorter than its tensors need. */
int lt_fail_truncated(const struct lt_source *file, uint64_t needed, struct lt_error *err);
/* Fails for several files that lie end to end, of which the second starts at @second. */
int lt_fail_concatenated(uint64_t second, struct lt_error *err);
/* Fails so if another file of the format @name, other than npy, starts at @end in @source. */
int lt_format_check_tail(const char *name, struct lt_source *source, uint64_t end,
			 struct lt_error *err);

/* Fails, saying what a file is that has no format that is read. */
int lt_fail_unrecognised(struct lt_str head, struct lt_error *err);
/* Fails for the pickle of a PyTorch checkpoint that has been unzipped, or for its folder. */
int lt_fail_extracted(struct lt_error *err);
/* Past a byte-order mark and white space. */
struct lt_str lt_skip_blank(struct lt_str text);

/* Parses a file of any format, or says what it is instead. Messages name the file. */
int lt_format_parse(struct lt_table *table, struct lt_source *source, struct lt_str head,
		    struct lt_error *err);

#endif
