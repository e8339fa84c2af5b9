/* SPDX-License-Identifier: MIT */
/*
 * A scenario opens one input and runs one operation on it, checking every value and every error. A
 * sweep repeats a scenario with a fault at its first call, then at its second, and so on.
 */
#ifndef SCENARIO_H
#define SCENARIO_H

#include "inject.h"
#include "inputs.h"

struct scenario {
	const struct input *input;
	const struct operation *op;
	struct lt_device device; /* that loads and batches go to */
	enum lt_engine engine;
	bool cold;
	bool unmapped; /* its files may shrink, so that no mapping must be touched */

	struct lt_context *ctx;
	struct lt_tensor *tensors[TENSORS_MAX], *offsets; /* lazy */
	struct blob bytes; /* of an input that is opened in memory */
	const struct fault *fault; /* that excuses errors, if any */
	void (*on_load_start)(
		struct lt_load *load); /* if set, gets each load once it has started */
	bool failed;
	struct lt_error err;
};

/* Whether or not it fails, it releases all that it acquired. It allocates nothing of its own. */
struct operation {
	const char *name;
	int (*run)(struct scenario *sc);
	unsigned int needs, excludes; /* flags of inputs */
	const void *arg;
};

/* Unlike check's assertions, this makes no call that a fault could fail. */
#define ENSURE(sc, condition) \
	((condition) ? (void)0 : fail_scenario(sc, #condition, __FILE__, __LINE__))
_Noreturn void fail_scenario(const struct scenario *sc, const char *what, const char *file,
			     int line);

/*
 * Passes a call's result on. If that is an error, the fault must explain it and is disarmed, and
 * the message must have @name, unless that is NULL.
 */
int check_result(struct scenario *sc, int ret, const char *name);
/* The start of every input's path. */
#define INPUT "in-"

/* scenario.c */

int open_input(struct scenario *sc);
void close_input(struct scenario *sc);
bool applies_to(const struct operation *op, const struct input *input);

/* Where a matrix lies in one of the input's tensors, in elements. */
struct window {
	size_t tensor, first, rows, columns, row_step, column_step;
};

struct window whole(const struct scenario *sc, size_t tensor);
/* Of a contiguous tensor on any device. Returns an error only from fetching it. */
int check_window(struct scenario *sc, struct lt_tensor *tensor, enum lt_dtype dtype,
		 struct window w);
/* What a tensor is read as, if nothing else is asked for. */
enum lt_dtype natural_dtype(const struct scenario *sc, size_t tensor);

/* read-operations.c and write-operations.c: the last row of each table has no name. */

extern const struct operation read_operations[], write_operations[];
/* These two are swept on their own. */
extern const struct operation mixture_operations[2];

const struct operation *find_operation(const char *name);

/* sweep.c */

struct fault_counts {
	size_t fired, reported;
};

/*
 * Runs the scenario once for each call that the fault can fail. Those are the calls of its
 * operation or, if it has none, of making its context and opening its input. A step that fails must
 * then work when tried again, and nothing may leak.
 */
void sweep(struct fault_counts *counts, struct scenario scenario, const struct fault *fault);
/*
 * Sweeps pairs of a read operation and a DISTINCT input. To save time, one of every @period pairs
 * runs warm and the next cold; @phase shifts which. With LT_TEST_THOROUGH set, every operation runs
 * on every input, both warm and cold.
 */
void sweep_reads(struct fault_counts *counts, const struct fault *fault, size_t phase,
		 size_t period);
void sweep_openings(struct fault_counts *counts, const struct fault *fault);
/* Runs a scenario once, with no fault. */
void run_scenario(struct scenario *sc);
/* Asserts that nothing has leaked since @before. */
void check_usage(const struct scenario *sc, struct usage before);
/* Asserts that at least @least faults fired, and that some were reported if they can be. */
void check_counts(const struct fault_counts *counts, const struct fault *fault, size_t least);
/* If set, runs at the end of each scenario of a sweep. */
extern void (*after_scenario)(const struct scenario *sc);

extern const struct fault no_memory, no_more_memory, no_thread, no_more_threads, no_descriptor,
	bad_read, bad_disk, short_reads, no_direct_open, no_direct_read;

/* changes.c: what another program can do to the file of a scenario's first tensor. */

extern const struct fault truncated, rewritten, replaced;

void set_changed_file(const struct input *input);

#endif
