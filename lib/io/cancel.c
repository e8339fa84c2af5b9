// SPDX-License-Identifier: MIT
/* Timeouts and cancellation of an open. */
#include "io/cancel.h"

#include "base/error.h"
#include "base/monitor.h"

#define NS_PER_MS 1000000

static _Thread_local struct lt_cancel *current;

struct lt_cancel *lt_cancel_enter(struct lt_cancel *token)
{
	struct lt_cancel *before = current;

	current = token;
	return before;
}

static void poll_caller(struct lt_cancel *token)
{
	uint64_t now = lt_now();

	if (token->timeout_ms && (now - token->started) / NS_PER_MS >= token->timeout_ms) {
		token->code = -ETIMEDOUT;
	} else if (token->report && now >= token->next_report) {
		token->next_report = now + (uint64_t)LT_CANCEL_POLL_MS * NS_PER_MS;
		/* The function may call the library, and those calls are no part of this open. */
		current = NULL;
		if (token->report(&token->progress, token->report_arg))
			token->code = -ECANCELED;
		current = token;
	}
}

int lt_cancel_check(struct lt_error *err)
{
	struct lt_cancel *token = current;

	if (!token)
		return 0;
	if (!token->code && (token->timeout_ms || token->report))
		poll_caller(token);
	if (token->code == -ETIMEDOUT)
		return lt_fail(err, -ETIMEDOUT, "not opened within the timeout of %" PRIu64 " ms",
			       token->timeout_ms);
	return token->code ? lt_fail(err, -ECANCELED, "stopped by the caller") : 0;
}

int lt_cancel_run(int (*step)(void *arg, struct lt_error *err), void *arg, lt_progress_fn *report,
		  void *report_arg, struct lt_error *err)
{
	struct lt_cancel token = { .report = report,
				   .report_arg = report_arg,
				   .progress.size = sizeof(token.progress) };
	struct lt_cancel *before;
	int ret;

	if (!report)
		return step(arg, err);
	before = lt_cancel_enter(&token);
	ret = step(arg, err);
	/* A read that was only a guess may have been the one to be stopped. */
	if (!ret && token.code)
		ret = lt_cancel_check(err);
	lt_cancel_enter(before);
	return ret;
}

void lt_cancel_count(uint64_t done, uint64_t total)
{
	if (!current || !current->report)
		return;
	current->progress.tensors_done += done;
	current->progress.tensors_total += total;
}

void lt_cancel_wait_init(struct lt_cancel_wait *wait)
{
	atomic_init(&wait->stop, 0);
	lt_monitor_init(&wait->monitor);
}

void lt_cancel_wait_end(struct lt_cancel_wait *wait)
{
	lt_monitor_lock(&wait->monitor);
	lt_monitor_set_ready(&wait->monitor, true);
	lt_monitor_unlock(&wait->monitor);
}

int lt_cancel_wait(struct lt_cancel_wait *wait, struct lt_error *err)
{
	for (bool ended = false; !ended;) {
		struct lt_deadline deadline = lt_deadline_in(LT_CANCEL_POLL_MS);

		lt_monitor_lock(&wait->monitor);
		if (!wait->monitor.ready)
			lt_monitor_wait(&wait->monitor, &deadline, NULL);
		ended = wait->monitor.ready;
		lt_monitor_unlock(&wait->monitor);
		if (!ended && !wait->stop)
			wait->stop = lt_cancel_check(err);
	}
	lt_monitor_destroy(&wait->monitor);
	return wait->stop;
}
