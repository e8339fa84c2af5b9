// SPDX-License-Identifier: MIT
/* Making exit() wait for the saves that run in the background. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "store/save.h"

/* The count is in the low half. The high half is its generation, as a child has no such saves. */
static _Atomic uint64_t running;
static atomic_bool exiting;
/*
 * For each set of libraries that a save can use. The handler is registered again after the GPU's
 * driver or the TLS library has started, so that we wait before that shuts down.
 */
static atomic_bool registered[4];
static _Atomic pthread_t exiting_thread;

static uint32_t count_of(uint64_t value)
{
	return value >> 32 == lt_generation() ? (uint32_t)value : 0;
}

static void wait_for_saves(void)
{
	exiting_thread = pthread_self();
	exiting = true;
	/* A later exit handler may start another, and exit() also runs what is registered then. */
	for (size_t i = 0; i < ARRAY_SIZE(registered); i++)
		registered[i] = false;
	while (count_of(running))
		usleep(1000);
}

int lt_exit_hold(bool *held, bool uses_gpu, bool is_remote, struct lt_error *err)
{
	atomic_bool *done = &registered[uses_gpu + 2 * is_remote];
	uint64_t old = running;

	/* Threads that go on saving would otherwise put the exit off for ever. */
	*held = !exiting || pthread_equal(exiting_thread, pthread_self());
	if (!*held)
		return 0;
	if (!atomic_exchange(done, true) && atexit(wait_for_saves)) {
		*done = false;
		return lt_fail_nomem(err);
	}
	while (!atomic_compare_exchange_weak(&running, &old,
					     (uint64_t)lt_generation() << 32 | (count_of(old) + 1)))
		;
	return 0;
}

void lt_exit_release(bool held, const struct lt_error *failure)
{
	/* The program is no longer there to ask. */
	if (held && exiting && failure && failure->code && failure->code != -ECANCELED)
		dprintf(STDERR_FILENO, "liblazytensor: %s\n", failure->message);
	running -= held;
}
