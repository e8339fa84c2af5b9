/* SPDX-License-Identifier: MIT */
/* A member of a transaction, written front to back and summed. The caller names it in messages. */
#ifndef LT_STORE_OUTPUT_H
#define LT_STORE_OUTPUT_H

#include <semaphore.h>

#include "io/txn.h"

#define LT_OUTPUT_BUFFERS_MAX 32

/* Start it zeroed. It keeps its threads and buffers from one file to the next. */
struct lt_output {
	struct lt_txn *txn;
	size_t part_size;
	bool with_sums;
	uint64_t position;
	uint64_t reserved_start, reserved_end; /* bytes that wait for lt_output_amend() */
	size_t count; /* of the buffers that are used */
	size_t current; /* the buffer that is being filled */
	struct lt_sums sums; /* complete once the file is closed */
	struct lt_pool *writers;
	struct lt_output_buffer {
		struct lt_task task;
		struct lt_output *output;
		char *data;
		uint64_t offset, length;
		bool busy; /* a writer has it, and will post @done */
		bool held; /* it is full, but has reserved bytes */
		struct lt_sums sums; /* of its bytes, if it is full */
		sem_t done;
		int result;
		struct lt_error error;
	} buffers[LT_OUTPUT_BUFFERS_MAX];
};

int lt_output_open(struct lt_output *o, struct lt_txn *txn, const struct lt_txn_member *member,
		   bool with_sums, struct lt_error *err);
int lt_output_write(struct lt_output *o, const void *data, size_t len, struct lt_error *err);
/*
 * Writes up to 4 MiB that are not final. Their buffer stays in memory, while later ones are
 * written, until lt_output_amend() has given as many bytes in their place. One range at a time.
 */
int lt_output_reserve(struct lt_output *o, const void *data, size_t len, struct lt_error *err);
int lt_output_amend(struct lt_output *o, const void *data, struct lt_error *err);
/* Makes its content durable. */
int lt_output_close(struct lt_output *o, struct lt_error *err);
/* Waits for the writes in flight, so it comes before the end of the transaction. */
void lt_output_destroy(struct lt_output *o);

#endif
