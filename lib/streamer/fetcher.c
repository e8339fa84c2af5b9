// SPDX-License-Identifier: MIT
/* Carriers: threads that each bring one group at a time, whether or not the caller is calling. */
#include <stdlib.h>

#include "base/error.h"
#include "base/pool.h"
#include "streamer/streamer.h"

/* With the turn; or NULL when the streamer closes. */
static struct lt_tenant *await_work(struct lt_streamer *s)
{
	struct lt_tenant *t = NULL;

	lt_monitor_lock(&s->monitor);
	while (!s->closing) {
		if (s->stirred && !s->turn_taken) {
			t = lt_choose_next(s);
			s->stirred = s->turn_taken = t;
			if (t)
				break;
		}
		lt_monitor_wait(&s->monitor, NULL, NULL);
	}
	lt_monitor_unlock(&s->monitor);
	return t;
}

/* One that cannot be cleared stays on the list, so that no group is ever written over it. */
static int clear_leavers(struct lt_streamer *s, struct lt_error *err)
{
	for (struct lt_tenant *t; (t = SLIST_FIRST(&s->leaving));) {
		int ret = s->backing->clear(s, t, err);

		if (ret)
			return ret;
		SLIST_REMOVE_HEAD(&s->leaving, leaving_link);
		t->leaving = false;
	}
	return 0;
}

static void end_turn(struct lt_streamer *s)
{
	lt_monitor_lock(&s->monitor);
	s->turn_taken = false;
	lt_stir(s);
	lt_monitor_unlock(&s->monitor);
}

int lt_carrier_report(struct lt_streamer *s, struct lt_tenant *t, uint64_t arrived,
		      struct lt_error *err)
{
	bool closing;

	lt_monitor_lock(&s->monitor);
	arrived = lt_min(arrived, t->inbound);
	t->inbound -= arrived;
	s->inbound -= arrived;
	if (arrived && s->inbound <= LT_INBOUND_MAX && s->inbound + arrived > LT_INBOUND_MAX)
		lt_stir(s);
	closing = s->closing;
	lt_monitor_unlock(&s->monitor);
	return closing ? lt_fail(err, -ECANCELED, "the streamer is being freed") : 0;
}

static void settle(struct lt_streamer *s, struct lt_tenant *t, const struct lt_error *failure)
{
	lt_monitor_lock(&s->monitor);
	while (failure && s->turn_taken)
		lt_monitor_wait(&s->monitor, NULL, NULL);
	s->inbound -= t->inbound;
	if (failure) {
		lt_evict(s, t);
		free(t->why);
		t->why = strdup(failure->message);
		t->status = failure->code;
		t->told = false;
	} else {
		s->stats.bytes_loaded += t->nbytes;
	}
	t->state = failure ? LT_GROUP_FAILED : LT_GROUP_PRESENT;
	lt_stir(s);
	lt_monitor_unlock(&s->monitor);
}

static void *carry(void *arg)
{
	struct lt_streamer *s = arg;
	struct lt_error err;

	for (struct lt_tenant *t; (t = await_work(s));) {
		int ret = clear_leavers(s, &err);

		if (!ret && s->backing->start)
			ret = s->backing->start(s, t, &err);
		end_turn(s);
		if (!ret)
			ret = s->backing->finish(s, t, &err);
		settle(s, t, ret ? &err : NULL);
	}
	return NULL;
}

int lt_carriers_start(struct lt_streamer *s, struct lt_error *err)
{
	for (; s->carrier_count < lt_min(LT_CARRIERS, s->count); s->carrier_count++) {
		int ret = lt_thread_start(&s->carriers[s->carrier_count], "lt-streamer", carry, s,
					  err);

		if (ret)
			return ret;
	}
	return 0;
}

void lt_carriers_stop(struct lt_streamer *s)
{
	lt_monitor_lock(&s->monitor);
	s->closing = true;
	lt_stir(s);
	lt_monitor_unlock(&s->monitor);
	while (s->carrier_count)
		pthread_join(s->carriers[--s->carrier_count], NULL);
}
