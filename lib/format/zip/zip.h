/* SPDX-License-Identifier: MIT */
/* A ZIP archive's directory. */
#ifndef LT_FORMAT_ZIP_H
#define LT_FORMAT_ZIP_H

#include "format/table.h"

struct lt_zip {
	struct lt_source *source;
	char *directory;
	uint64_t directory_offset, directory_size;
	uint64_t most; /* no more members than this */
	uint64_t end; /* of the archive, with its comment */
	uint64_t cursor; /* set it to 0 to go through the members again */
	struct lt_skim *skim; /* if the source is serial */
	bool cut_off; /* why it did not open: it has no end record */
};

struct lt_zip_member {
	struct lt_str raw_name; /* lasts as long as the lt_zip */
	uint16_t flags, method;
	uint32_t crc;
	uint64_t packed_size, size;
	uint64_t header_offset;
	bool shared; /* for the caller to set, if many tensors lie in it */
};

bool lt_zip_recognise(struct lt_str head);

int lt_zip_open(struct lt_zip *zip, struct lt_source *source, struct lt_error *err);
void lt_zip_close(struct lt_zip *zip);

/*
 * For an archive that is cut off: how far its members reach, going by their own headers. If the
 * first is stored and has its sizes blank, *@blank is where its bytes start; otherwise 0.
 */
uint64_t lt_zip_least_size(struct lt_source *source, uint64_t *blank);

/* Returns 1, 0 after the last member, or an error. */
int lt_zip_next(struct lt_zip *zip, struct lt_zip_member *member, struct lt_error *err);

/* The name as UTF-8 in the table's memory, with a NUL after it. */
int lt_zip_name(struct lt_str *out, const struct lt_zip_member *member, struct lt_table *table,
		struct lt_error *err);

/* Gives a new reference to a source that holds the member's plain bytes from *@start. */
int lt_zip_locate(struct lt_source **out, uint64_t *start, const struct lt_zip *zip,
		  const struct lt_zip_member *member, struct lt_error *err);

/* Makes the @crc of a whole stored member that of a range in it, by reading all the rest. */
int lt_zip_narrow_crc(struct lt_crc_range *crc, struct lt_source *source, uint64_t from,
		      uint64_t to, struct lt_error *err);

#endif
