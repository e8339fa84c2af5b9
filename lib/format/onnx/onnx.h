/* SPDX-License-Identifier: MIT */
/* ONNX models: what the parser's files share, and what it leaves for the assembler. */
#ifndef LT_FORMAT_ONNX_H
#define LT_FORMAT_ONNX_H

#include "format/onnx/wire.h"

#define LT_ONNX_RANK_MAX 64

/* How values are stored: as a series of units, each a varint or a few bytes. */
struct lt_onnx_units {
	uint64_t start, end;
	uint8_t stored; /* the bytes of a unit, or 0 for a varint */
	uint8_t tag; /* the byte that comes before each unit, or 0 if they are packed */
	uint8_t bits; /* of each integer, if a unit has several that are to be widened; or 0 */
};

/* A member whose data is in another file. It is unreadable until it has been attached to that. */
struct lt_onnx_external {
	struct lt_onnx_external *next;
	struct lt_str location;
	struct lt_entry entry; /* complete but for its storage and offset */
	struct lt_onnx_units units;
};

/* The occurrences of one repeated field of numbers. */
struct lt_onnx_run {
	struct lt_onnx_units units;
	uint64_t fields;
	bool scattered; /* they are neither one packed field nor a series of single values */
};

enum lt_onnx_field {
	LT_ONNX_FLOATS,
	LT_ONNX_DOUBLES,
	LT_ONNX_INT32S,
	LT_ONNX_INT64S,
	LT_ONNX_UINT64S,
	LT_ONNX_RAW
};

enum { LT_ONNX_FLOAT = 1, LT_ONNX_INT64 = 7, LT_ONNX_STRING = 8 };

/* What a TensorProto says. Start it zeroed. */
struct lt_onnx_tensor {
	struct lt_str name;
	uint64_t type, rank;
	int64_t shape[LT_ONNX_RANK_MAX];
	struct lt_onnx_run data[LT_ONNX_RAW + 1];
	struct lt_str location, offset, length; /* of external data */
	bool external, segment, sparse;
};

struct lt_onnx_parser {
	struct lt_wire wire;
	struct lt_table *table;
	struct lt_storage *storage; /* of the model's own file */
	struct lt_onnx_member {
		struct lt_entry entry; /* with no dtype and no fault yet if it is external */
		struct lt_onnx_external *external;
		const struct lt_fault *fault; /* whose message does not have its name yet */
		bool nested; /* in a subgraph or a function */
	} * members;
	size_t count;
};

/* graph.c */

/* Adds the members of a GraphProto, or of a FunctionProto. The main graph has a @depth of 0. */
void lt_onnx_read_graph(struct lt_onnx_parser *p, const struct lt_wire_field *graph,
			unsigned int depth);
void lt_onnx_read_function(struct lt_onnx_parser *p, const struct lt_wire_field *function);

/* tensor.c */

void lt_onnx_read_tensor(struct lt_onnx_parser *p, struct lt_onnx_tensor *tensor,
			 const struct lt_wire_field *message);
void lt_onnx_read_sparse(struct lt_onnx_parser *p, struct lt_onnx_tensor *tensor,
			 const struct lt_wire_field *message);
/* Reads a StringStringEntryProto. */
void lt_onnx_read_pair(struct lt_onnx_parser *p, struct lt_str *key, struct lt_str *value,
		       const struct lt_wire_field *message);
/* Notes one occurrence of a repeated field, whose units have @stored bytes. */
void lt_onnx_run_add(struct lt_onnx_run *run, const struct lt_wire_field *field, uint8_t stored);

/* member.c */

void lt_onnx_add_member(struct lt_onnx_parser *p, const struct lt_onnx_tensor *tensor, bool nested);

/* units.c */

/*
 * Puts @entry, which has its dtype and size, on the @units in @file. Those are either the bytes
 * themselves, or are decoded as they are read. Fails only for lack of memory.
 */
int lt_onnx_attach(struct lt_table *table, struct lt_entry *entry, struct lt_storage *file,
		   const struct lt_onnx_units *units, struct lt_error *err);
/* The bytes of a tensor that one unit gives. */
unsigned int lt_onnx_unit_yield(const struct lt_onnx_units *units, enum lt_dtype dtype);

#endif
