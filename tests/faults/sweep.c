// SPDX-License-Identifier: MIT
/* Striking a trip at each of its calls in turn. */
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
	stuttering = FAULT("short and interrupted reads", READ, STUTTER, true),
	no_direct_open = FAULT("O_DIRECT refused", DIRECT_OPEN, EINVAL, true),
	no_direct_read = FAULT("direct reads refused", DIRECT_READ, EINVAL, true);

void (*after_trip)(const struct trip *t);

static bool is_thorough(void)
{
	return getenv("LT_TEST_THOROUGH");
}

static int make_context(struct trip *t)
{
	/* With room for one open file, those of a model are closed and opened again. */
	return vet(t,
		   lt_context_new(&t->ctx,
				  OPTS(lt_context_opts, .engine = t->engine, .threads = 2,
				       .io_depth = 2, .max_open_files = 1),
				  &t->err),
		   NULL);
}

static void take_step(struct trip *t, int (*step)(struct trip *t))
{
	const struct fault *fault = t->fault;

	if (!step(t))
		return;
	ENSURE(t, t->failed);
	t->fault = NULL;
	if (fault->mend) {
		close_subject(t);
		fault->mend();
		ENSURE(t, !open_subject(t));
	}
	ENSURE(t, !step(t));
	t->fault = fault;
}

/* Returns whether the fault struck. */
static bool travel(struct trip *t, const struct fault *fault, size_t n)
{
	bool struck;

	exposed = true;
	t->failed = false;
	t->fault = fault;
	arm(t->way ? NULL : fault, n);
	take_step(t, make_context);
	take_step(t, open_subject);
	if (t->way) {
		arm(fault, n);
		take_step(t, t->way->run);
	} else {
		lift();
		t->fault = NULL;
		take_step(t, way_to(t->subject->flags & DAMAGED ? "meet damage" : "load")->run);
	}
	close_subject(t);
	lt_context_unref(t->ctx);
	lift();
	exposed = false;
	struck = has_struck();
	if (struck && fault->mend && !t->failed)
		fault->mend();
	if (after_trip)
		after_trip(t);
	return struck;
}

void take_trip(struct trip *t)
{
	travel(t, NULL, 0);
}

void check_usage(const struct trip *t, struct usage before)
{
	struct usage after = usage_now();

	ENSURE(t, after.blocks == before.blocks);
	ENSURE(t, after.mapped_bytes == before.mapped_bytes);
	ENSURE(t, after.threads == before.threads);
	ENSURE(t, after.descriptors == before.descriptors);
}

void sweep(struct tally *tally, struct trip trip, const struct fault *fault)
{
	/* A single failure finds each allocation, so a lasting one need only try the ways out. */
	size_t step = fault == &no_more_memory && !is_thorough() ? 5 : 1;
	struct trip *t = &trip;
	struct usage before;
	bool struck = true;

	write_subject(t->subject);
	if (t->subject->opening == IN_MEMORY)
		t->bytes.data = read_file(t->subject->path, &t->bytes.size);
	if (fault->mend)
		aim_changes(t->subject);
	t->unmapped |= fault->call & (READ | DIRECT_READ);
	seems_cold = t->cold;
	spare_bystanders();
	/* Clearing huge pages would take most of the time. */
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	/* What is made once for the process is no leak. */
	take_trip(t);
	before = usage_now();
	for (size_t n = tally->struck % step; struck; n += step) {
		struck = travel(t, fault, n);
		tally->struck += struck;
		tally->reported += t->failed;
		check_usage(t, before);
	}
	free(t->bytes.data);
}

void sweep_ways(struct tally *tally, const struct fault *fault, size_t turn, size_t turns)
{
	unsigned int kinds = DISTINCT | DAMAGED | (fault->call == ALLOCATION ? 0 : LARGE);
	struct trip trip = { .engine = LT_ENGINE_THREADS };

	for (const struct subject *s = subjects; s->path; s++) {
		if (!is_thorough() && !(s->flags & kinds))
			continue;
		/* Files are changed only by their paths. */
		if (fault->mend && s->opening == IN_MEMORY)
			continue;
		trip.subject = s;
		for (trip.way = ways; trip.way->name; trip.way++) {
			size_t place = (size_t)(s - subjects + (trip.way - ways)) + turn;

			if (!suits(trip.way, s) || (fault->mend && trip.way->needs))
				continue;
			for (size_t cold = 0; cold < 2; cold++) {
				trip.cold = cold;
				if (is_thorough() || place % turns == cold)
					sweep(tally, trip, fault);
			}
		}
	}
}

void sweep_openings(struct tally *tally, const struct fault *fault)
{
	struct trip trip = { .engine = LT_ENGINE_THREADS };

	for (trip.subject = subjects; trip.subject->path; trip.subject++)
		if (!(trip.subject->flags & LARGE))
			sweep(tally, trip, fault);
}

void check_tally(const struct tally *tally, const struct fault *fault, size_t least)
{
	if (getenv("LT_TEST_VERBOSE"))
		fprintf(stderr, "%s: %zu faults, %zu reported\n", fault->name, tally->struck,
			tally->reported);
	ck_assert_uint_ge(tally->struck, least);
	ck_assert(!fault->code || tally->reported);
}
