/* SPDX-License-Identifier: MIT */
/* A trip opens a subject and uses it in one way, checking every value and every error. */
#ifndef TRIP_H
#define TRIP_H

#include "inject.h"
#include "inputs.h"

struct trip {
	const struct subject *subject;
	const struct way *way;
	struct lt_device device; /* that loads and batches go to */
	enum lt_engine engine;
	bool cold;
	bool unmapped; /* its files may shrink, so that no mapping must be touched */

	struct lt_context *ctx;
	struct lt_tensor *tensors[TENSORS_MAX], *offsets; /* lazy */
	struct blob bytes; /* of a subject that is opened in memory */
	const struct fault *fault; /* that excuses errors, if any */
	void (*meddle)(struct lt_load *load); /* if set, gets each load once it has started */
	bool failed;
	struct lt_error err;
};

/* Whether or not it fails, it lets go of all that it took. It allocates nothing of its own. */
struct way {
	const char *name;
	int (*run)(struct trip *t);
	unsigned int needs, shuns; /* flags of subjects */
	const void *arg;
};

/* Unlike check's assertions, this makes no call that a fault could strike. */
#define ENSURE(t, condition) ((condition) ? (void)0 : give_up(t, #condition, __FILE__, __LINE__))
_Noreturn void give_up(const struct trip *t, const char *what, const char *file, int line);

/*
 * Passes a call's result on. If that is an error, the fault must explain it and is lifted, and the
 * message must have @name, unless that is NULL.
 */
int vet(struct trip *t, int ret, const char *name);
/* The start of every subject's path. */
#define INPUT "in-"

/* trip.c */

int open_subject(struct trip *t);
void close_subject(struct trip *t);
bool suits(const struct way *way, const struct subject *subject);

/* Where a matrix lies in one of the subject's tensors, in elements. */
struct window {
	size_t tensor, first, rows, columns, row_step, column_step;
};

struct window whole(const struct trip *t, size_t tensor);
/* Of a contiguous tensor on any device. Returns an error only from fetching it. */
int check_window(struct trip *t, struct lt_tensor *tensor, enum lt_dtype dtype, struct window w);
/* What a tensor is read as, if nothing else is asked for. */
enum lt_dtype natural_dtype(const struct trip *t, size_t tensor);

/* ways.c and writes.c: the last of each has no name. */

extern const struct way ways[], writes[];

const struct way *way_to(const char *name);

/* sweep.c */

struct tally {
	size_t struck, reported;
};

/*
 * Takes the trip once for each call that the fault can strike: in its way, or with no way, in
 * making its context and opening. A step that fails must then work when tried again, and nothing
 * may leak.
 */
void sweep(struct tally *tally, struct trip trip, const struct fault *fault);
/*
 * Sweeps each way with each subject that is distinct, warm in one of every @turns pairs and cold in
 * the next. @turn shifts which. With LT_TEST_THOROUGH set, it takes every subject both ways.
 */
void sweep_ways(struct tally *tally, const struct fault *fault, size_t turn, size_t turns);
void sweep_openings(struct tally *tally, const struct fault *fault);
/* Once, with no fault. */
void take_trip(struct trip *t);
/* That nothing has leaked since @before. */
void check_usage(const struct trip *t, struct usage before);
/* Asserts that at least @least faults struck, and that some were reported if they can be. */
void check_tally(const struct tally *tally, const struct fault *fault, size_t least);
/* If set, runs at the end of each trip of a sweep. */
extern void (*after_trip)(const struct trip *t);

extern const struct fault no_memory, no_more_memory, no_thread, no_more_threads, no_descriptor,
	bad_read, bad_disk, stuttering, no_direct_open, no_direct_read;

/* changes.c: what another program can do to the file of a trip's first tensor. */

extern const struct fault truncated, rewritten, replaced;

void aim_changes(const struct subject *subject);

#endif
