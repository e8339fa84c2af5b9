/* SPDX-License-Identifier: MIT */
/* Interposes on the calls that change files, to log them, fail them or die in them. */
#ifndef FAULTS_H
#define FAULTS_H

#include "../support/support.h"

enum call {
	CREATE = 1 << 0,
	ALLOCATE = 1 << 1,
	WRITE = 1 << 2,
	COPY = 1 << 3,
	SYNC = 1 << 4,
	CLOSE = 1 << 5, /* of a file that is open for writing */
	RENAME = 1 << 6,
	LINK = 1 << 7,
	REMOVE = 1 << 8,
	MKDIR = 1 << 9,
	TRUNCATE = 1 << 10,
};

/* Any other fault is an errno value. */
enum { KILL = -1, KILL_MIDWAY = -2 };

struct event {
	enum call call;
	unsigned int run; /* tells one operation from the next */
	bool done, refused; /* by a fault */
	bool at_start; /* of the file, for a write */
	char path[120], from[120]; /* relative to the test's folder */
};

/* Shared with forked children. */
struct journal {
	_Atomic size_t count;
	struct event events[1024];
	const struct event *hit; /* where the last fault fired, or NULL */
	_Atomic size_t direct_writes, quirks_shown;
};

extern struct journal *journal;

/* How the filesystem behaves within attempt(). */
extern struct quirks {
	bool no_links, no_direct;
	bool short_writes; /* each write is interrupted, or else short */
} quirks;

/* If set, runs before each of those calls, and before each look at a path. */
extern void (*before_call)(void);

/* For the library's calls. It is dropped before a fork, so that no thread is left behind. */
struct lt_context *context(void);
void drop_context(void);

/*
 * Runs @fn with @fault at call number @n of those in @calls, and adds to the journal. With a kill
 * it runs in a child, and must not assert. Returns its result, or -EINTR if it died.
 */
int attempt(int (*fn)(void), int fault, unsigned int calls, size_t n);
/* With no fault. */
int record(int (*fn)(void));
void clear_journal(void);

struct sweep {
	void (*prepare)(void);
	int (*run)(void);
	/* Gets the result of attempt(), and returns whether it found the new content. */
	bool (*check)(int fault, int ret);
	unsigned int only; /* the calls to fail; 0 for all */
	unsigned int reaches; /* those that it must meet */
	bool both_errors; /* at each call, where they would otherwise take turns */
	bool kills_only;
	const char *name; /* that errors must have */
};

/* sweep.c: each fault at each call. Returns which contents were found: FOUND_*. */
unsigned int sweep(const struct sweep *s);
enum { FOUND_OLD = 1, FOUND_NEW = 2, FOUND_BOTH = 3 };

/* Names the last fault, for a message. */
const char *fault_text(void);
#define ENSURE(condition)        \
	((condition) ? (void)0 : \
		       ck_abort_msg("not %s %s: %s", #condition, fault_text(), err.message))

/* durable.c: a power cut loses what was not synced, in any order. No kill can show that. */

/* Asserts that no step in the journal relies on one that could still be lost. */
void check_order(void);
/* And that nothing visible could be lost now. */
void check_durable(void);

/* trees.c */

/* Moves the test to a folder in memory, if there is one: a disk takes several times as long. */
void work_in_memory(void);
/* The teardown for that, which also drops the context. */
void leave_memory(void);

void remove_tree(const char *path);
/* Makes @to anew, with hard links to the files of @from. */
void clone_tree(const char *from, const char *to);
/* All that is in a folder, sorted, each name followed by a space. It lasts until the next call. */
const char *list_tree(const char *path);
size_t tree_bytes(const char *path);

/* Verifies @path, and returns how many of its files have no checksums. */
size_t count_unsummed(const char *path);

#endif
