/* SPDX-License-Identifier: MIT */
/* The line that shows the progress of long work, and the signals that interrupt it. */
#ifndef PROGRESS_H
#define PROGRESS_H

#include <lazytensor/lazytensor.h>
#include <signal.h>

/* How long to wait, in milliseconds, between two updates. */
#define PROGRESS_MS 100

/* The line goes to standard error, if that is a terminal and the work takes long. */
void progress_begin(const char *verb, uint64_t total);
void progress_set(uint64_t done, uint64_t total);
void progress_add(uint64_t nbytes);
/* Updates the line from a call of the library, and stops that call if the tool is interrupted. */
lt_progress_fn progress_callback;
/* Erases the line to make way for other output. The next update draws it again. */
void progress_clear(void);
void progress_end(void);

/* Fills @set with SIGINT, SIGTERM and SIGHUP, but for those that are ignored. */
void termination_signals(sigset_t *set);
void catch_signals(void);
/* Has those signals only recorded until deliver_signals(), as there is output to clean up. */
void defer_signals(void);
bool interrupted(void);
void deliver_signals(void);

#endif
