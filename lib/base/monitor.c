// SPDX-License-Identifier: MIT
/* Lets a caller wait for a request, with a timeout or by polling a descriptor. */
#include "base/monitor.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fork.h"

#define NS_PER_MS 1000000L
#define NS_PER_S 1000000000L

void lt_monitor_init(struct lt_monitor *m)
{
	pthread_condattr_t attr;

	pthread_condattr_init(&attr);
	pthread_condattr_setclock(&attr, CLOCK_MONOTONIC);
	pthread_cond_init(&m->changed, &attr);
	pthread_condattr_destroy(&attr);
	m->lock = LT_BUSY_MUTEX;
	m->generation = lt_generation();
	m->fd = -1;
	m->ready = false;
}

void lt_monitor_destroy(struct lt_monitor *m)
{
	if (m->fd >= 0)
		close(m->fd);
	pthread_cond_destroy(&m->changed);
	pthread_mutex_destroy(&m->lock);
}

int lt_monitor_enter(struct lt_monitor *m, struct lt_error *err)
{
	int ret = lt_generation_check(m->generation, err);

	if (!ret)
		lt_monitor_lock(m);
	return ret;
}

int lt_monitor_fd(struct lt_monitor *m, struct lt_error *err)
{
	int ret = lt_monitor_enter(m, err);

	if (ret)
		return ret;
	if (m->fd < 0)
		m->fd = eventfd(m->ready, EFD_CLOEXEC | EFD_NONBLOCK);
	ret = m->fd < 0 ? lt_fail_sys(err, lt_errno(), "cannot make an eventfd") : m->fd;
	lt_monitor_unlock(m);
	return ret;
}

void lt_monitor_set_ready(struct lt_monitor *m, bool ready)
{
	eventfd_t count;

	if (m->ready == ready)
		return;
	m->ready = ready;
	if (ready)
		lt_monitor_wake(m);
	if (m->fd < 0)
		return;
	if (ready)
		eventfd_write(m->fd, 1);
	else
		eventfd_read(m->fd, &count);
}

void lt_monitor_wake(struct lt_monitor *m)
{
	pthread_cond_broadcast(&m->changed);
}

struct lt_deadline lt_deadline_in(int timeout_ms)
{
	struct lt_deadline d = { .never = timeout_ms < 0 };

	if (timeout_ms > 0) {
		clock_gettime(CLOCK_MONOTONIC, &d.at);
		d.at.tv_nsec += timeout_ms % 1000 * NS_PER_MS;
		d.at.tv_sec += timeout_ms / 1000 + d.at.tv_nsec / NS_PER_S;
		d.at.tv_nsec %= NS_PER_S;
	}
	return d;
}

int lt_monitor_wait(struct lt_monitor *m, const struct lt_deadline *deadline, struct lt_error *err)
{
	if (!deadline || deadline->never)
		pthread_cond_wait(&m->changed, &m->lock);
	else if (!(deadline->at.tv_sec | deadline->at.tv_nsec) ||
		 pthread_cond_timedwait(&m->changed, &m->lock, &deadline->at))
		return lt_fail(err, -EAGAIN, "not ready yet");
	return 0;
}
