// SPDX-License-Identifier: MIT
/* Injects each fault at each of an operation's calls in turn. */
#include "faults.h"

/* Clearing up and reserving room may fail quietly, and a copy stands in for a link. */
#define VITAL (CREATE | WRITE | COPY | SYNC | CLOSE | RENAME | MKDIR)

/* Forks are slow under a sanitizer, which learns nothing from a child that is killed. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define KILL_STEP 5
#else
#define KILL_STEP 1
#endif

static void check_error(const struct sweep *s, int fault, int ret)
{
	ENSURE(ret || !(journal->hit->call & VITAL));
	if (!ret)
		return;
	ENSURE(ret == -fault && err.code == ret);
	ENSURE(strstr(err.message, s->name) && strcasestr(err.message, strerror(fault)));
}

static unsigned int inject(const struct sweep *s, int fault, unsigned int calls, size_t n,
			   unsigned int *met)
{
	int ret;

	s->prepare();
	clear_journal();
	ret = attempt(s->run, fault, calls, n);
	if (!journal->hit) {
		ENSURE(!ret);
		check_order();
		ENSURE(s->check(0, 0));
		return 0;
	}
	*met |= journal->hit->call;
	if (fault > 0)
		check_error(s, fault, ret);
	check_order();
	if (!ret)
		check_durable();
	return s->check(fault, ret) ? FOUND_NEW : FOUND_OLD;
}

unsigned int sweep(const struct sweep *s)
{
	unsigned int calls = s->only ? s->only : ~0U, found = 0, met = 0, now;
	size_t step = KILL_STEP, faults = 0;

	/* Otherwise errors reach the calls that kills pass over. */
	if (s->kills_only)
		step = 1;
	for (size_t n = 0; (now = inject(s, KILL, calls, n, &met)); n += step, faults++)
		found |= now;
	check_durable();
	for (size_t n = 0; (now = inject(s, KILL_MIDWAY, calls & (WRITE | COPY), n, &met));
	     n += KILL_STEP, faults++)
		found |= now;
	for (size_t i = 0; !s->kills_only; i++, faults++) {
		now = inject(s, i % 2 ? EIO : ENOSPC, calls, s->both_errors ? i / 2 : i, &met);
		if (!now)
			break;
		found |= now;
	}
	ck_assert_uint_eq(met & s->reaches, s->reaches);
	if (getenv("LT_TEST_VERBOSE"))
		fprintf(stderr, "%s: %zu faults\n", s->name, faults);
	return found;
}
