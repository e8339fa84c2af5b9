// SPDX-License-Identifier: MIT
/* The loop that each fetcher runs. state.h explains its steps. */
#include "streamer/fetcher.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/pool.h"
#include "streamer/backing.h"
#include "streamer/schedule.h"

/* Waits for a group to read, and sets s->placing. Returns NULL when the streamer closes. */
static struct lt_group_state *next_group(struct lt_streamer *s)
{
	struct lt_group_state *g = NULL;

	lt_monitor_lock(&s->monitor);
	while (!s->closing) {
		if (s->reschedule && !s->placing) {
			g = lt_schedule_next(s);
			s->reschedule = s->placing = g;
			if (g)
				break;
		}
		lt_monitor_wait(&s->monitor, NULL, NULL);
	}
	lt_monitor_unlock(&s->monitor);
	return g;
}

/* One that cannot be reclaimed stays on the list, so that no group is ever written over it. */
static int reclaim_evicted(struct lt_streamer *s, struct lt_error *err)
{
	for (struct lt_group_state *g; (g = SLIST_FIRST(&s->evicted));) {
		int ret = s->backing->reclaim(s, g, err);

		if (ret)
			return ret;
		SLIST_REMOVE_HEAD(&s->evicted, evicted_link);
		g->evicted = false;
	}
	return 0;
}

static void end_placing(struct lt_streamer *s)
{
	lt_monitor_lock(&s->monitor);
	s->placing = false;
	lt_streamer_wake(s);
	lt_monitor_unlock(&s->monitor);
}

static void complete(struct lt_streamer *s, struct lt_group_state *g,
		     const struct lt_error *failure)
{
	lt_monitor_lock(&s->monitor);
	/* Evicting it changes the lists that a fetcher which is placing a group uses. */
	while (failure && s->placing)
		lt_monitor_wait(&s->monitor, NULL, NULL);
	s->pending -= g->pending;
	if (failure) {
		lt_schedule_evict(s, g);
		free(g->message);
		g->message = strdup(failure->message);
		g->status = failure->code;
		g->reported = false;
	} else {
		s->stats.bytes_loaded += g->nbytes;
	}
	g->state = failure ? LT_GROUP_FAILED : LT_GROUP_PRESENT;
	lt_streamer_wake(s);
	lt_monitor_unlock(&s->monitor);
}

static void *run_fetcher(void *arg)
{
	struct lt_streamer *s = arg;
	struct lt_error err;

	for (struct lt_group_state *g; (g = next_group(s));) {
		int ret = reclaim_evicted(s, &err);

		if (!ret && s->backing->start)
			ret = s->backing->start(s, g, &err);
		end_placing(s);
		if (!ret)
			ret = s->backing->finish(s, g, &err);
		complete(s, g, ret ? &err : NULL);
	}
	return NULL;
}

int lt_fetchers_start(struct lt_streamer *s, struct lt_error *err)
{
	for (; s->fetcher_count < lt_min(LT_FETCHERS, s->count); s->fetcher_count++) {
		int ret = lt_thread_start(&s->fetchers[s->fetcher_count], "lt-streamer",
					  run_fetcher, s, err);

		if (ret)
			return ret;
	}
	return 0;
}

void lt_fetchers_stop(struct lt_streamer *s)
{
	lt_monitor_lock(&s->monitor);
	s->closing = true;
	lt_streamer_wake(s);
	lt_monitor_unlock(&s->monitor);
	while (s->fetcher_count)
		pthread_join(s->fetchers[--s->fetcher_count], NULL);
}
