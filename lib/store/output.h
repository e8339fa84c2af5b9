/* SPDX-License-Identifier: MIT */
/* A new file, written front to back, with its checksums. The caller names it in messages. */
#ifndef LT_STORE_OUTPUT_H
#define LT_STORE_OUTPUT_H

#include <semaphore.h>

#include "io/sums/sums.h"

#define LT_OUTPUT_BUFFERS 8

enum {
	LT_OUTPUT_CACHED = 1 << 0, /* through the page cache */
	LT_OUTPUT_SUMS = 1 << 1,
};

/* Start it zeroed. It keeps its threads and buffers from one file to the next. */
struct lt_output {
	bool open;
	int fd;
	unsigned int flags;
	uint64_t position;
	uint64_t reserved_start, reserved_end; /* bytes that wait for lt_output_amend() */
	size_t current; /* the buffer that is being filled */
	struct lt_sums sums; /* complete once the file is closed */
	struct lt_pool *writers;
	struct lt_buffer {
		struct lt_task task;
		struct lt_output *output;
		char *data;
		uint64_t offset;
		bool busy; /* a writer has it, and will post @done */
		bool held; /* it is full, but has reserved bytes */
		sem_t done;
		int result;
	} buffers[LT_OUTPUT_BUFFERS];
};

/* The file takes its permissions from @like, if that exists. It will have at least @least bytes. */
int lt_output_open(struct lt_output *o, const char *path, const char *like, uint64_t least,
		   unsigned int flags, struct lt_error *err);
int lt_output_write(struct lt_output *o, const void *data, size_t len, struct lt_error *err);
/*
 * Writes up to 4 MiB that are not final. Their buffer stays in memory, while later ones go to the
 * disk, until lt_output_amend() has given as many bytes in their place. One range at a time.
 */
int lt_output_reserve(struct lt_output *o, const void *data, size_t len, struct lt_error *err);
int lt_output_amend(struct lt_output *o, const void *data, struct lt_error *err);
/* Makes its content durable. */
int lt_output_close(struct lt_output *o, struct lt_error *err);
/* Abandons a file that is still open. */
void lt_output_destroy(struct lt_output *o);

/* Writes a small file all at once, durably, with the permissions of @like. */
int lt_write_file(const char *path, const char *like, struct lt_str content, struct lt_error *err);

int lt_write_at(int fd, const void *data, size_t len, uint64_t offset, struct lt_error *err);
int lt_sync_folder(const char *path, struct lt_error *err);

#endif
