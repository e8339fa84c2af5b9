/* SPDX-License-Identifier: MIT */
/* What the tests of checksums and of packed files share. */
#ifndef FIXTURES_H
#define FIXTURES_H

#include "samples.h"

#define SUM(path) OK(lt_file_sum(path, NULL, &err))
#define PACK(from, to) OK(lt_file_pack(from, to, NULL, &err))

size_t size_of(const char *path);
/* Little-endian. */
uint64_t number_at(const char *at, size_t size);
void put_number(char *at, size_t size, uint64_t value);
/* By xxHash's own code. */
uint64_t xxh3(const void *data, size_t size);

enum { NPY, NPZ, NPZ_DEFLATED, SAFETENSORS, SHARDED, MEGATRON, LLMC, RAW, FIXTURE_KINDS };

struct fixture {
	const char *path;
	const char *data_file, *tensor; /* a file, and the tensor that its byte 10000 is in */
	size_t files;
	const struct lt_layout *raw;
};

/* Writes about 100 KB of one format, with no checksum files, to a new folder "d". */
const struct fixture *make_fixture(int kind);

enum {
	ZST_SIZED = 1 << 0,
	ZST_CHECKED = 1 << 1,
	ZST_FRAMES = 1 << 2, /* three, which are cut with no regard to the content */
	ZST_SKIPPABLE = 1 << 3, /* before, between and after them */
};

/* Replaces a file with its .zst, whose path lasts until the next call. */
const char *zstd_file(const char *path, unsigned int flags);

/* All of a file's tensors, loaded and kept. */
struct contents {
	size_t count;
	struct lt_tensor *tensors[32];
};

/* Of two contiguous tensors on the host. */
void check_equal(const struct lt_tensor *got, const struct lt_tensor *want);
struct contents contents_of(const char *path, const struct lt_layout *raw);
/* Loads them all at once. Returns a bit for each that fails, with the last reason in err. */
uint32_t load_against(const struct lt_file *file, const struct contents *want);
/* Returns 0, or why opening or loading failed. No tensor may arrive with other values. */
int open_against(const char *path, const struct lt_layout *raw, const struct contents *want);

/* What the callback of REPORTING() has been told. */
extern struct reports {
	size_t count, faults;
	struct report {
		char path[64], tensor[16], checksums[8];
		int code;
		uint64_t bytes_read, bytes_written;
	} at[16];
} reports;

int note_report(const struct lt_report *report, void *arg);
#define REPORTING(...)                    \
	(reports = (struct reports){ 0 }, \
	 OPTS(lt_store_opts, .report = note_report, .report_arg = &reports, __VA_ARGS__))
/* The first on @path. */
const struct report *report_on(const char *path);

/* read-methods.c */

enum read_method { LOAD, LOAD_INTO, CAST, SCAN, STATS, READ_METHODS };

/* Returns 0 or why it failed. What arrives must equal @want, with nothing written around it. */
int read_as(enum read_method method, struct lt_tensor *lazy, struct lt_tensor *want,
	    uint64_t flags);

/* Counting rows, over more than one of a load's chunks. */
#define MATRIX_ROWS ((size_t)1100)
#define MATRIX_WIDTH ((size_t)1000)
/* Saves them as npy, and returns them in memory, kept. */
struct lt_tensor *save_matrix(const char *path);
/*
 * Reads views of them from @path. Those that cross its middle must fail if it is @damaged there.
 * Calls @prepare, if given, before each read.
 */
void check_views(const char *path, struct lt_context *ctx, struct lt_tensor *want, uint64_t flags,
		 bool damaged, void (*prepare)(const char *path));

#endif
