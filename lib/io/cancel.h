/* SPDX-License-Identifier: MIT */
/*
 * Stopping an open that is taking too long. The call that opens gives its thread a token, and any
 * code below can ask about that token. It is kept with the thread, not passed as an argument,
 * because headers are read through parsers and sources that outlive the call.
 */
#ifndef LT_IO_CANCEL_H
#define LT_IO_CANCEL_H

#include <lazytensor/load.h>

#include "base/monitor.h"

/* Whatever waits should call lt_cancel_check() about this often. */
#define LT_CANCEL_POLL_MS 20

/*
 * A token's @code starts at 0, and once it is set it stays set. Only the thread that has entered a
 * token uses the other fields, so threads that share a token must have @code alone.
 */
struct lt_cancel {
	atomic_int code; /* 0, -ECANCELED or -ETIMEDOUT */
	uint64_t timeout_ms; /* 0 for none */
	lt_progress_fn *report;
	void *report_arg;
	struct lt_progress progress;
	uint64_t started, next_report; /* by lt_now() */
};

/* Makes @token, which may be NULL, this thread's. Returns the one before, to be put back. */
struct lt_cancel *lt_cancel_enter(struct lt_cancel *token);

/* Runs @step under a token that @report can stop; if that is NULL, under this thread's own. */
int lt_cancel_run(int (*step)(void *arg, struct lt_error *err), void *arg, lt_progress_fn *report,
		  void *report_arg, struct lt_error *err);

/*
 * Returns 0 to go on, or fails with -ECANCELED or -ETIMEDOUT. It may run the caller's progress
 * function, so do not call it under a lock. On a thread that is opening nothing it returns 0.
 */
int lt_cancel_check(struct lt_error *err);

/* Adds to the numbers of files that this thread's progress function, if it has one, is told. */
void lt_cancel_count(uint64_t done, uint64_t total);

/* A wait for work on another thread, which is to end soon once @stop is not 0. */
struct lt_cancel_wait {
	atomic_int stop;
	struct lt_monitor monitor;
};

void lt_cancel_wait_init(struct lt_cancel_wait *wait);
/* The last thing that the work does. */
void lt_cancel_wait_end(struct lt_cancel_wait *wait);
/* Waits for that, and destroys @wait. Fails as lt_cancel_check() if it has stopped the work. */
int lt_cancel_wait(struct lt_cancel_wait *wait, struct lt_error *err);

#endif
