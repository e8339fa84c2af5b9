/* SPDX-License-Identifier: MIT */
/* For the streamer's tests: a model in the file "m" whose group i is the one tensor "ti". */
#ifndef STREAMED_H
#define STREAMED_H

#include "support.h"

#define GROUPS_MAX 64
/* The size of a default group, which is loaded with no padding. */
#define UNIT (64 * KiB)

extern struct lt_tensor *sources[GROUPS_MAX];
extern struct lt_group groups[GROUPS_MAX];
extern struct lt_streamer *streamer;

/* With no @sizes, each is a UNIT. @ctx may be NULL. */
void make_groups(const size_t *sizes, size_t count, struct lt_context *ctx);
/* Frees any streamer that there is, and makes one of those groups. */
#define START(...) start_streamer(OPTS(lt_streamer_opts, __VA_ARGS__))
void start_streamer(const struct lt_streamer_opts *opts);
void stop_streamer(void);
/* What @count default groups take of a budget. Mapped ones reach into one more page. */
uint64_t room_for(size_t count, uint64_t flags);

/* Checks the bytes too, unless they are on a GPU. */
struct lt_tensor *acquire(size_t group);
void release(size_t group);
void use(size_t group);

struct lt_streamer_stats stats_now(void);
/* Waits until so many bytes have been loaded, and asserts that it is no more. */
void await_loaded(uint64_t nbytes);

#endif
