// SPDX-License-Identifier: MIT
/* Injects a fault at each of a scenario's calls in turn. */
#include <sys/prctl.h>

#include "scenario.h"

#define FAULT(...)                  \
	{                           \
		.name = __VA_ARGS__ \
	}

const struct fault
	no_memory = FAULT("one failed allocation", ALLOCATION, ENOMEM, false, -ENOMEM, "memory"),
	no_more_memory = FAULT("no more memory", ALLOCATION, ENOMEM, true, -ENOMEM, "memory"),
	no_thread = FAULT("one failed thread", THREAD, EAGAIN, false, -ENOMEM, "start a thread"),
	no_more_threads = FAULT("no more threads", THREAD, EAGAIN, true, -ENOMEM, "start a thread"),
	no_descriptor = FAULT("one failed open", DESCRIPTOR, EMFILE, false, -EMFILE, "open files"),
	bad_read = FAULT("one failed read", READ, EIO, false, -EIO, "Input/output error"),
	bad_disk = FAULT("no more reads", READ, EIO, true, -EIO, "Input/output error"),
	short_reads = FAULT("short and interrupted reads", READ, SHORT_READS, true),
	no_direct_open = FAULT("O_DIRECT refused", DIRECT_OPEN, EINVAL, true),
	no_direct_read = FAULT("direct reads refused", DIRECT_READ, EINVAL, true);

void (*after_scenario)(const struct scenario *sc);

static bool is_thorough(void)
{
	return getenv("LT_TEST_THOROUGH");
}

static int make_context(struct scenario *sc)
{
	/* With room for one open file, those of a model are closed and opened again. */
	return check_result(sc,
			    lt_context_new(&sc->ctx,
					   OPTS(lt_context_opts, .engine = sc->engine, .threads = 2,
						.io_depth = 2, .max_open_files = 1),
					   &sc->err),
			    NULL);
}

static void run_step(struct scenario *sc, int (*step)(struct scenario *sc))
{
	const struct fault *fault = sc->fault;

	if (!step(sc))
		return;
	ENSURE(sc, sc->failed);
	sc->fault = NULL;
	if (fault->restore) {
		close_input(sc);
		fault->restore();
		ENSURE(sc, !open_input(sc));
	}
	ENSURE(sc, !step(sc));
	sc->fault = fault;
}

/* Returns whether the fault fired. */
static bool run_with_fault(struct scenario *sc, const struct fault *fault, size_t n)
{
	bool fired;

	monitored = true;
	sc->failed = false;
	sc->fault = fault;
	arm(sc->op ? NULL : fault, n);
	run_step(sc, make_context);
	run_step(sc, open_input);
	if (sc->op) {
		arm(fault, n);
		run_step(sc, sc->op->run);
	} else {
		disarm();
		sc->fault = NULL;
		run_step(
			sc,
			find_operation(sc->input->flags & DAMAGED ? "detect damage" : "load")->run);
	}
	close_input(sc);
	lt_context_unref(sc->ctx);
	disarm();
	monitored = false;
	fired = has_fired();
	if (fired && fault->restore && !sc->failed)
		fault->restore();
	if (after_scenario)
		after_scenario(sc);
	return fired;
}

void run_scenario(struct scenario *sc)
{
	run_with_fault(sc, NULL, 0);
}

void check_usage(const struct scenario *sc, struct usage before)
{
	struct usage after = usage_now();

	ENSURE(sc, after.blocks == before.blocks);
	ENSURE(sc, after.mapped_bytes == before.mapped_bytes);
	ENSURE(sc, after.threads == before.threads);
	ENSURE(sc, after.descriptors == before.descriptors);
}

void sweep(struct fault_counts *counts, struct scenario scenario, const struct fault *fault)
{
	/* A single failure finds each allocation, so a persistent one need only try a sample. */
	size_t step = fault == &no_more_memory && !is_thorough() ? 5 : 1;
	struct scenario *sc = &scenario;
	struct usage before;
	bool fired = true;

	write_input(sc->input);
	if (sc->input->opening == IN_MEMORY)
		sc->bytes.data = read_file(sc->input->path, &sc->bytes.size);
	if (fault->restore)
		set_changed_file(sc->input);
	sc->unmapped |= fault->call & (READ | DIRECT_READ);
	force_cold = sc->cold;
	exempt_linker_and_driver();
	/* Clearing huge pages would take most of the time. */
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	/* What is made once for the process is no leak. */
	run_scenario(sc);
	before = usage_now();
	for (size_t n = counts->fired % step; fired; n += step) {
		fired = run_with_fault(sc, fault, n);
		counts->fired += fired;
		counts->reported += sc->failed;
		check_usage(sc, before);
	}
	free(sc->bytes.data);
}

void sweep_reads(struct fault_counts *counts, const struct fault *fault, size_t phase,
		 size_t period)
{
	unsigned int kinds = DISTINCT | DAMAGED | (fault->call == ALLOCATION ? 0 : LARGE);
	struct scenario scenario = { .engine = LT_ENGINE_THREADS };

	for (const struct input *in = inputs; in->path; in++) {
		if (!is_thorough() && !(in->flags & kinds))
			continue;
		/* Files are changed only by their paths. */
		if (fault->restore && in->opening == IN_MEMORY)
			continue;
		scenario.input = in;
		for (scenario.op = read_operations; scenario.op->name; scenario.op++) {
			size_t place =
				(size_t)(in - inputs + (scenario.op - read_operations)) + phase;

			if (!applies_to(scenario.op, in) || (fault->restore && scenario.op->needs))
				continue;
			for (size_t cold = 0; cold < 2; cold++) {
				scenario.cold = cold;
				if (is_thorough() || place % period == cold)
					sweep(counts, scenario, fault);
			}
		}
	}
}

void sweep_openings(struct fault_counts *counts, const struct fault *fault)
{
	struct scenario scenario = { .engine = LT_ENGINE_THREADS };

	for (scenario.input = inputs; scenario.input->path; scenario.input++)
		if (!(scenario.input->flags & LARGE))
			sweep(counts, scenario, fault);
}

void check_counts(const struct fault_counts *counts, const struct fault *fault, size_t least)
{
	if (getenv("LT_TEST_VERBOSE"))
		fprintf(stderr, "%s: %zu faults, %zu reported\n", fault->name, counts->fired,
			counts->reported);
	ck_assert_uint_ge(counts->fired, least);
	ck_assert(!fault->code || counts->reported);
}
