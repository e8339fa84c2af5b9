// SPDX-License-Identifier: MIT
/* Interposes on submissions to io_uring, and alters requests so that the kernel fails them. */
#include "inject.h"

#ifdef HAVE_LIBURING
#include <liburing.h>

/* The kernel has copied these by the time that the submission returns. */
static _Thread_local struct iovec shortened[1024];

static void inject_into_request(struct io_uring_sqe *sqe, struct iovec *cut, const void *caller)
{
	int error = sqe->opcode == IORING_OP_READV ? inject_read(sqe->fd, caller) : 0;

	if (sqe->opcode == IORING_OP_MADVISE && inject(READ, caller))
		sqe->fadvise_advice = UINT32_MAX;
	if (error == SHORT_READS) {
		const struct iovec *first;

		memcpy(&first, &sqe->addr, sizeof(sqe->addr));
		*cut = (struct iovec){ first->iov_base, short_length(sqe->fd, first->iov_len) };
		sqe->addr = (uintptr_t)cut;
		sqe->len = 1;
	} else if (error) {
		sqe->fd = -1;
	}
}

INTERPOSE(int, io_uring_submit_and_wait, struct io_uring *ring, unsigned int count)
{
	int error = inject(SUBMISSION, CALLER);

	if (error)
		return -error;
	for (unsigned int i = ring->sq.sqe_head; i != ring->sq.sqe_tail; i++)
		inject_into_request(&ring->sq.sqes[i & *ring->sq.kring_mask],
				    &shortened[i % ARRAY_SIZE(shortened)], CALLER);
	return REAL(io_uring_submit_and_wait)(ring, count);
}
#endif
