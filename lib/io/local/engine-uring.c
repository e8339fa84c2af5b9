// SPDX-License-Identifier: MIT
/* The io_uring engine. One thread owns the ring: requests die with the thread that submits them. */
#include <liburing.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "io/local/engine.h"

struct lt_uring {
	pthread_t thread;
	int doorbell; /* an eventfd that the ring always has a read pending on */

	/* The thread's. */
	struct io_uring ring;
	unsigned int depth, room; /* how many more requests the ring can take */
	eventfd_t rings;

	pthread_mutex_t lock; /* guards the rest */
	struct lt_task_queue backlog;
	bool stopping;
};

static void prep_doorbell(struct lt_uring *e)
{
	struct io_uring_sqe *sqe = io_uring_get_sqe(&e->ring);

	io_uring_prep_read(sqe, e->doorbell, &e->rings, sizeof(e->rings), 0);
	io_uring_sqe_set_data(sqe, NULL);
}

static void prep_backlog(struct lt_uring *e)
{
	pthread_mutex_lock(&e->lock);
	for (; e->room && !STAILQ_EMPTY(&e->backlog); e->room--) {
		struct lt_request *request =
			container_of(STAILQ_FIRST(&e->backlog), struct lt_request, task);
		struct io_uring_sqe *sqe = io_uring_get_sqe(&e->ring);

		STAILQ_REMOVE_HEAD(&e->backlog, link);
		if (request->file)
			io_uring_prep_readv(sqe, request->handle, request->iov,
					    (unsigned int)request->count, request->offset);
		else /* Unlike MADV_WILLNEED, this completes only once the pages are in. */
			io_uring_prep_madvise(sqe, request->iov->iov_base,
					      (off_t)request->iov->iov_len, MADV_POPULATE_READ);
		io_uring_sqe_set_data(sqe, request);
	}
	pthread_mutex_unlock(&e->lock);
}

static bool stopping(struct lt_uring *e)
{
	bool stop;

	pthread_mutex_lock(&e->lock);
	stop = e->stopping;
	pthread_mutex_unlock(&e->lock);
	return stop;
}

/*
 * The kernel has refused a submission: for now if it is short of memory, or for good if a sandbox
 * has been set up since. Fails the requests that it did not take, for workers to make, and waits
 * without its help. Returns false once the engine is stopping.
 */
static bool do_without_ring(struct lt_uring *e, int error)
{
	struct pollfd watched[] = { { e->ring.ring_fd, POLLIN, 0 }, { -1, POLLIN, 0 } };
	struct io_uring_sq *sq = &e->ring.sq;
	unsigned int room = e->room;

	for (unsigned int i = *sq->khead; i != sq->sqe_tail; i++) {
		struct lt_request *request;

		memcpy(&request, &sq->sqes[i & *sq->kring_mask].user_data, sizeof(void *));
		e->room += !!request;
		if (request)
			request->done(request, error);
		else
			watched[1].fd = e->doorbell;
	}
	*sq->ktail = sq->sqe_head = sq->sqe_tail = *sq->khead;

	/* The backlog may have been waiting for the room. */
	poll(watched, ARRAY_SIZE(watched), e->room == room ? -1 : 0);
	if (watched[1].revents && !eventfd_read(e->doorbell, &e->rings) && stopping(e))
		return false;
	if (watched[1].fd >= 0)
		prep_doorbell(e);
	return true;
}

static void *run_ring(void *arg)
{
	struct lt_uring *e = arg;
	/* Populating runs on the kernel's workers, and by default there are only four per CPU. */
	unsigned int workers[2] = { e->depth, e->depth };
	struct io_uring_cqe *cqe;

	io_uring_register_iowq_max_workers(&e->ring, workers);
	prep_doorbell(e);
	for (;;) {
		int ret;

		prep_backlog(e);
		ret = io_uring_submit_and_wait(&e->ring, 1);
		if (ret < 0 && !do_without_ring(e, ret))
			return NULL;

		while (!io_uring_peek_cqe(&e->ring, &cqe)) {
			struct lt_request *request = io_uring_cqe_get_data(cqe);
			int result = cqe->res;

			io_uring_cqe_seen(&e->ring, cqe);
			if (request) {
				e->room++;
				request->done(request, result);
			} else if (stopping(e)) {
				return NULL;
			} else {
				prep_doorbell(e);
			}
		}
	}
}

void lt_uring_submit(struct lt_uring *e, struct lt_request *request)
{
	pthread_mutex_lock(&e->lock);
	/* If there is a backlog, the bell has been rung, or a completion will wake the thread. */
	if (STAILQ_EMPTY(&e->backlog))
		eventfd_write(e->doorbell, 1);
	STAILQ_INSERT_TAIL(&e->backlog, &request->task, link);
	pthread_mutex_unlock(&e->lock);
}

void lt_uring_free(struct lt_uring *e)
{
	pthread_mutex_lock(&e->lock);
	e->stopping = true;
	eventfd_write(e->doorbell, 1);
	pthread_mutex_unlock(&e->lock);
	pthread_join(e->thread, NULL);

	io_uring_queue_exit(&e->ring);
	close(e->doorbell);
	pthread_mutex_destroy(&e->lock);
	free(e);
}

/* Sandboxes can allow setting a ring up, yet lack our operations or forbid entering it. */
static int probe(struct io_uring *ring, struct lt_error *err)
{
	unsigned int count = IORING_OP_MADVISE + 1;
	struct io_uring_probe *ops = calloc(1, sizeof(*ops) + count * sizeof(*ops->ops));
	struct io_uring_cqe *cqe;
	bool complete;
	int ret;

	if (!ops)
		return lt_fail_nomem(err);
	complete = !io_uring_register_probe(ring, ops, count) &&
		   io_uring_opcode_supported(ops, IORING_OP_READ) &&
		   io_uring_opcode_supported(ops, IORING_OP_MADVISE);
	free(ops);
	if (!complete)
		return lt_fail(err, -ENOTSUP,
			       "io_uring is unavailable: it lacks operations from Linux 5.6");
	io_uring_prep_nop(io_uring_get_sqe(ring));
	ret = io_uring_submit(ring);
	if (ret >= 0)
		ret = io_uring_wait_cqe(ring, &cqe);
	if (ret < 0)
		return lt_fail(err, -ENOTSUP, "io_uring is unavailable: io_uring_enter: %s",
			       lt_strerror(ret));
	io_uring_cqe_seen(ring, cqe);
	return 0;
}

int lt_uring_new(struct lt_uring **out, unsigned int depth, struct lt_error *err)
{
	struct lt_uring *e = calloc(1, sizeof(*e));
	int ret;

	if (!e)
		return lt_fail_nomem(err);
	e->depth = depth;
	e->room = 16 * depth - 1; /* small reads need a long queue; one entry is the doorbell's */
	pthread_mutex_init(&e->lock, NULL);
	STAILQ_INIT(&e->backlog);

	ret = io_uring_queue_init(e->room + 1, &e->ring, 0);
	if (ret) {
		ret = lt_fail(err, -ENOTSUP, "io_uring is unavailable: io_uring_setup: %s",
			      lt_strerror(ret));
		goto free_engine;
	}
	io_uring_ring_dontfork(&e->ring);
	ret = probe(&e->ring, err);
	if (ret)
		goto exit_ring;
	e->doorbell = eventfd(0, EFD_CLOEXEC);
	if (e->doorbell < 0) {
		ret = lt_fail_sys(err, lt_errno(), "cannot make an eventfd");
		goto exit_ring;
	}
	ret = lt_thread_start(&e->thread, "lt-uring", run_ring, e, err);
	if (ret)
		goto close_doorbell;
	*out = e;
	return 0;

close_doorbell:
	close(e->doorbell);
exit_ring:
	io_uring_queue_exit(&e->ring);
free_engine:
	free(e);
	return ret;
}
