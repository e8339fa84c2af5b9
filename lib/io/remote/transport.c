// SPDX-License-Identifier: MIT
/*
 * A context's transport: threads that each drive a libcurl multi handle from an epoll set. One
 * thread can decrypt only so much, so another starts once each has enough to do.
 *
 * A request belongs to one loop, and is in one of its queues:
 *
 *   incoming  from any thread, under the loop's lock
 *   ready     it waits for a connection
 *   active    it has an attempt in flight
 *   delayed   it backs off, or waits for its grant, until not_before
 *   ended     its done function is about to be called
 *
 * A loop calls libcurl only under lt_lock(), so that no fork finds a lock of the TLS library held.
 * The child abandons the transport, and makes its own.
 */
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fork.h"
#include "base/monitor.h"
#include "io/cancel.h"
#include "io/remote/attempt.h"

#define LOOPS_MAX 8
#define REQUESTS_PER_LOOP 8
#define EVENTS 64
#define TICK_NS (LT_CANCEL_POLL_MS * LT_NS_PER_MS)
#define GRANT_POLL_NS (2 * LT_NS_PER_MS)

TAILQ_HEAD(queue, lt_http_request);

struct loop {
	pthread_t thread;
	int epoll, wakeup;
	atomic_uint requests; /* that it has not ended */
	unsigned int connections; /* the most attempts in flight */

	pthread_mutex_t lock; /* guards these two */
	struct queue incoming;
	bool quitting;

	pthread_mutex_t curl_lock; /* only for fork() to wait on; the rest is the thread's own */
	CURLM *multi;
	struct queue ready, active, delayed, ended;
	unsigned int active_count;
	uint64_t curl_timer, next_tick; /* the first is 0 if libcurl has none */
};

struct transport {
	pthread_mutex_t lock; /* guards @started */
	unsigned int started, limit, connections;
	struct loop loops[LOOPS_MAX];
};

static int watch_socket(CURL *easy, curl_socket_t fd, int what, void *arg, void *socket_arg)
{
	struct loop *loop = arg;
	struct epoll_event event = {
		.events =
			(what & CURL_POLL_IN ? EPOLLIN : 0) | (what & CURL_POLL_OUT ? EPOLLOUT : 0),
		.data.fd = fd,
	};

	/* A socket that cannot be watched stalls, and its request tries again. */
	if (what == CURL_POLL_REMOVE)
		epoll_ctl(loop->epoll, EPOLL_CTL_DEL, fd, NULL);
	else if (epoll_ctl(loop->epoll, EPOLL_CTL_MOD, fd, &event))
		epoll_ctl(loop->epoll, EPOLL_CTL_ADD, fd, &event);
	return 0;
}

static int set_timer(CURLM *multi, long ms, void *arg)
{
	((struct loop *)arg)->curl_timer = ms < 0 ? 0 : lt_now() + (uint64_t)ms * LT_NS_PER_MS;
	return 0;
}

static void move(struct lt_http_request *r, struct queue *from, struct queue *to)
{
	TAILQ_REMOVE(from, r, link);
	TAILQ_INSERT_TAIL(to, r, link);
}

static bool is_stopped(struct lt_http_request *r)
{
	if (!(r->stop && *r->stop) && !(r->group_error && *r->group_error))
		return false;
	lt_error_set(&r->error, -ECANCELED, "stopped by the caller");
	return true;
}

static void end_attempt(struct loop *loop, struct lt_attempt *attempt, CURLcode result)
{
	struct lt_http_request *r = attempt->request;
	bool again;

	lt_curl.curl_multi_remove_handle(loop->multi, attempt->easy);
	again = !is_stopped(r) && lt_attempt_judge(attempt, result);
	lt_attempt_free(attempt);
	loop->active_count--;
	if (again && r->not_before <= lt_now()) {
		TAILQ_REMOVE(&loop->active, r, link);
		TAILQ_INSERT_HEAD(&loop->ready, r, link);
	} else {
		move(r, &loop->active, again ? &loop->delayed : &loop->ended);
	}
}

/* Returns the queue for a request whose grant is not there yet. */
static struct queue *wait_for_grant(struct loop *loop, struct lt_http_request *r, bool first)
{
	uint64_t now = lt_now(), ms = LT_HTTP_PATIENCE * r->target->timeout_ms;

	if (first && !r->failures)
		r->failing_since = now;
	if (now >= r->failing_since + ms * LT_NS_PER_MS) {
		lt_error_set(&r->error, -EIO, "no credentials have come in %g s",
			     (double)ms / 1000);
		return &loop->ended;
	}
	r->not_before = now + GRANT_POLL_NS;
	return &loop->delayed;
}

/* Returns the queue that the request belongs in next. */
static struct queue *start_attempt(struct loop *loop, struct lt_http_request *r)
{
	bool waited = r->use.waiting;
	int ret = is_stopped(r) ? -ECANCELED : lt_attempt_new(r);

	if (ret)
		return ret == -EAGAIN ? wait_for_grant(loop, r, !waited) : &loop->ended;
	if (lt_curl.curl_multi_add_handle(loop->multi, r->attempt->easy)) {
		lt_attempt_free(r->attempt);
		(void)lt_fail_nomem(&r->error);
		return &loop->ended;
	}
	loop->active_count++;
	return &loop->active;
}

/* Looks for requests that are stopped, have stalled, or have waited long enough. */
static void tick(struct loop *loop, uint64_t now)
{
	struct lt_http_request *r, *next;

	loop->next_tick = now + TICK_NS;
	for (r = TAILQ_FIRST(&loop->active); r; r = next) {
		next = TAILQ_NEXT(r, link);
		if (is_stopped(r) || lt_attempt_has_stalled(r->attempt, now))
			end_attempt(loop, r->attempt, CURLE_ABORTED_BY_CALLBACK);
	}
	for (r = TAILQ_FIRST(&loop->delayed); r; r = next) {
		next = TAILQ_NEXT(r, link);
		if (is_stopped(r)) {
			move(r, &loop->delayed, &loop->ended);
		} else if (r->not_before <= now) {
			TAILQ_REMOVE(&loop->delayed, r, link);
			TAILQ_INSERT_HEAD(&loop->ready, r, link);
		}
	}
	for (r = TAILQ_FIRST(&loop->ready); r; r = next) {
		next = TAILQ_NEXT(r, link);
		if (is_stopped(r))
			move(r, &loop->ready, &loop->ended);
	}
}

static void drive(struct loop *loop, const struct epoll_event *events, int count)
{
	struct lt_http_request *r;
	const struct lt_curl_message *message;
	int unused;

	for (const struct epoll_event *e = events; e < events + count; e++)
		if (e->data.fd != loop->wakeup)
			lt_curl.curl_multi_socket_action(
				loop->multi, e->data.fd,
				(e->events & (EPOLLIN | EPOLLHUP | EPOLLERR) ? CURL_CSELECT_IN :
									       0) |
					(e->events & EPOLLOUT ? CURL_CSELECT_OUT : 0),
				&unused);
	if (loop->curl_timer && loop->curl_timer <= lt_now()) {
		/* libcurl may find the time not quite come, and then does not set the timer again.
		 */
		loop->curl_timer = lt_now() + TICK_NS;
		lt_curl.curl_multi_socket_action(loop->multi, CURL_SOCKET_TIMEOUT, 0, &unused);
	}
	while ((message = lt_curl.curl_multi_info_read(loop->multi, &unused))) {
		char *attempt;

		lt_curl.curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &attempt);
		end_attempt(loop, (struct lt_attempt *)attempt, message->data.result);
	}
	if (loop->next_tick <= lt_now())
		tick(loop, lt_now());
	while (loop->active_count < loop->connections && (r = TAILQ_FIRST(&loop->ready)))
		move(r, &loop->ready, start_attempt(loop, r));
}

/* Ends every request without a call to libcurl, whose handles are left to the end of the process.
 */
static void abandon(struct loop *loop)
{
	struct lt_http_request *r;

	TAILQ_FOREACH(r, &loop->active, link)
		r->attempt = NULL;
	TAILQ_CONCAT(&loop->ended, &loop->active, link);
	TAILQ_CONCAT(&loop->ended, &loop->delayed, link);
	TAILQ_CONCAT(&loop->ended, &loop->ready, link);
	TAILQ_FOREACH(r, &loop->ended, link)
		lt_error_set(&r->error, -ESHUTDOWN,
			     "the program is exiting, and libcurl has shut down");
}

static int wait_ms(const struct loop *loop)
{
	uint64_t now = lt_now(), until = loop->next_tick;

	if (!loop->requests)
		return -1;
	if (loop->curl_timer)
		until = lt_min(until, loop->curl_timer);
	return until > now ? (int)lt_div_up(until - now, LT_NS_PER_MS) : 0;
}

static void *run_loop(void *arg)
{
	struct loop *loop = arg;
	struct lt_http_request *r;

	for (bool quitting = false; !quitting;) {
		struct epoll_event events[EVENTS];
		int count = epoll_wait(loop->epoll, events, EVENTS, wait_ms(loop));

		for (int i = 0; i < count; i++)
			if (events[i].data.fd == loop->wakeup)
				eventfd_read(loop->wakeup, &(eventfd_t){ 0 });
		pthread_mutex_lock(&loop->lock);
		TAILQ_CONCAT(&loop->ready, &loop->incoming, link);
		quitting = loop->quitting;
		pthread_mutex_unlock(&loop->lock);

		lt_lock(&loop->curl_lock);
		if (lt_curl_enter()) {
			drive(loop, events, count > 0 ? count : 0);
			if (quitting)
				lt_curl.curl_multi_cleanup(loop->multi);
			lt_curl_leave();
		} else {
			abandon(loop);
		}
		lt_unlock(&loop->curl_lock);

		while ((r = TAILQ_FIRST(&loop->ended))) {
			TAILQ_REMOVE(&loop->ended, r, link);
			loop->requests--;
			r->done(r);
		}
	}
	return NULL;
}

static int open_descriptors(struct loop *loop, struct lt_error *err)
{
	struct epoll_event event = { .events = EPOLLIN };

	loop->epoll = epoll_create1(EPOLL_CLOEXEC);
	loop->wakeup = loop->epoll < 0 ? -1 : eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	event.data.fd = loop->wakeup;
	if (loop->wakeup < 0 || epoll_ctl(loop->epoll, EPOLL_CTL_ADD, loop->wakeup, &event))
		return lt_fail_sys(err, lt_errno(), "cannot start the thread for HTTP");
	return 0;
}

static void close_descriptors(struct loop *loop)
{
	if (loop->epoll >= 0)
		close(loop->epoll);
	if (loop->wakeup >= 0)
		close(loop->wakeup);
}

static int start_loop(struct loop *loop, unsigned int connections, struct lt_error *err)
{
	int ret;

	*loop = (struct loop){ .connections = connections,
			       .lock = PTHREAD_MUTEX_INITIALIZER,
			       .curl_lock = PTHREAD_MUTEX_INITIALIZER };
	TAILQ_INIT(&loop->incoming);
	TAILQ_INIT(&loop->ready);
	TAILQ_INIT(&loop->active);
	TAILQ_INIT(&loop->delayed);
	TAILQ_INIT(&loop->ended);
	ret = open_descriptors(loop, err);
	if (!ret && !(loop->multi = lt_curl.curl_multi_init()))
		ret = lt_fail_nomem(err);
	if (ret)
		goto err_close;
	lt_curl.curl_multi_setopt(loop->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
	lt_curl.curl_multi_setopt(loop->multi, CURLMOPT_SOCKETDATA, loop);
	lt_curl.curl_multi_setopt(loop->multi, CURLMOPT_TIMERFUNCTION, set_timer);
	lt_curl.curl_multi_setopt(loop->multi, CURLMOPT_TIMERDATA, loop);
	lt_curl.curl_multi_setopt(loop->multi, CURLMOPT_MAXCONNECTS, (long)connections);
	ret = lt_thread_start(&loop->thread, "lt-http", run_loop, loop, err);
	if (!ret)
		return 0;
	lt_curl.curl_multi_cleanup(loop->multi);
err_close:
	close_descriptors(loop);
	return ret;
}

static int make_transport(void **out, const struct lt_context_opts *opts, struct lt_error *err)
{
	uint64_t connections = lt_min(LT_HTTP_CONNECTIONS, opts->max_open_files);
	struct transport *t = calloc(1, sizeof(*t));

	if (!t)
		return lt_fail_nomem(err);
	pthread_mutex_init(&t->lock, NULL);
	t->limit = lt_max(
		1, lt_min(lt_min(opts->threads, LOOPS_MAX), connections / REQUESTS_PER_LOOP));
	t->connections = connections / t->limit;
	*out = t;
	return 0;
}

/* Whoever has a request in flight has a reference to the context, so there is none. */
static void free_transport(void *part)
{
	struct transport *t = part;

	for (struct loop *loop = t->loops; loop < t->loops + t->started; loop++) {
		pthread_mutex_lock(&loop->lock);
		loop->quitting = true;
		pthread_mutex_unlock(&loop->lock);
		eventfd_write(loop->wakeup, 1);
		pthread_join(loop->thread, NULL);
		close_descriptors(loop);
	}
	free(t);
}

/* A few requests stay with the first loop, which has connections open for them. */
static struct loop *choose_loop(struct transport *t, struct lt_error *err)
{
	struct loop *best = NULL;

	lt_lock(&t->lock);
	for (struct loop *loop = t->loops; loop < t->loops + t->started; loop++)
		if (!best ||
		    (best->requests >= REQUESTS_PER_LOOP && loop->requests < best->requests))
			best = loop;
	if ((!best || best->requests >= REQUESTS_PER_LOOP) && t->started < t->limit &&
	    !start_loop(&t->loops[t->started], t->connections, err))
		best = &t->loops[t->started++];
	if (best)
		best->requests++;
	lt_unlock(&t->lock);
	return best;
}

void lt_http_start(struct lt_http_request *r)
{
	static const struct lt_part_type type = { LT_PART_TRANSPORT, make_transport, free_transport,
						  false };
	struct transport *transport;
	struct loop *loop;

	if (lt_context_part((void **)&transport, r->target->ctx, &type, &r->error) ||
	    !(loop = choose_loop(transport, &r->error))) {
		r->done(r);
		return;
	}
	/* Once the lock is dropped, the request can end, and the context with it. */
	pthread_mutex_lock(&loop->lock);
	if (TAILQ_EMPTY(&loop->incoming))
		eventfd_write(loop->wakeup, 1);
	TAILQ_INSERT_TAIL(&loop->incoming, r, link);
	pthread_mutex_unlock(&loop->lock);
}
