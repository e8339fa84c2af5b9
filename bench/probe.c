// SPDX-License-Identifier: MIT
/*
 * The ceilings: the barest ways to read or write a file, with none of the library's code.
 *
 *   probe evict PATH           drop it from the page cache
 *   probe touch PATH N         touch and free enough memory to load it N times; see race.py
 *   probe cached PATH N        N threads pread() 4 MiB at a time into new huge pages
 *   probe direct PATH N        the same with O_DIRECT
 *   probe disk PATH N          O_DIRECT into N buffers, over and over: the disk alone
 *   probe disk-uring PATH N    the same by io_uring, at depth N
 *   probe write PATH N OUT     as many bytes from N buffers to OUT, by O_DIRECT, and fsync()
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <unistd.h>
#ifdef HAVE_LIBURING
#include <liburing.h>
#endif

#include "bench.h"

#define STEP (4 * MiB)
#define DEPTH_MAX 256

static int fd;
static size_t size;
static char *memory;
static bool reuse, writing;
static atomic_size_t next, total;

static void *move_steps(void *own)
{
	for (size_t at; (at = atomic_fetch_add(&next, STEP)) < size;) {
		ssize_t got = writing ? pwrite(fd, own, STEP, (off_t)at) :
					pread(fd, reuse ? own : memory + at, STEP, (off_t)at);

		if (got < 0)
			err(1, writing ? "pwrite" : "pread");
		total += (size_t)got;
	}
	return NULL;
}

static void move_by_threads(size_t count)
{
	pthread_t threads[DEPTH_MAX];

	for (size_t i = 0; i < count; i++)
		if (pthread_create(&threads[i], NULL, move_steps, reuse ? memory + i * STEP : NULL))
			errx(1, "cannot start a thread");
	for (size_t i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}

#ifdef HAVE_LIBURING
static bool queue_step(struct io_uring *ring, char *buffer)
{
	struct io_uring_sqe *sqe;

	if (next >= size)
		return false;
	sqe = io_uring_get_sqe(ring);
	io_uring_prep_read(sqe, fd, buffer, STEP, atomic_fetch_add(&next, STEP));
	io_uring_sqe_set_data(sqe, buffer);
	return io_uring_submit(ring) == 1;
}

static void read_by_ring(size_t depth)
{
	struct io_uring_cqe *cqe;
	struct io_uring ring;
	size_t busy = 0;

	if (io_uring_queue_init((unsigned int)depth, &ring, 0))
		errx(1, "io_uring is unavailable");
	for (size_t i = 0; i < depth; i++)
		busy += queue_step(&ring, memory + i * STEP);
	while (busy--) {
		if (io_uring_wait_cqe(&ring, &cqe) || cqe->res < 0)
			errx(1, "a read failed");
		total += (size_t)cqe->res;
		busy += queue_step(&ring, io_uring_cqe_get_data(cqe));
		io_uring_cqe_seen(&ring, cqe);
	}
}
#else
static void read_by_ring(size_t depth)
{
	errx(1, "built without liburing");
}
#endif

/* The buffers hold the file's own bytes, in case the disk makes light of simple ones. */
static void time_writes(const char *out, size_t count)
{
	double start;

	if (pread(fd, memory, count * STEP, 0) < 0)
		err(1, "pread");
	size -= size % STEP;
	start = now();
	fd = open(out, O_WRONLY | O_CREAT | O_EXCL | O_DIRECT, 0666);
	if (fd < 0 || fallocate(fd, 0, 0, (off_t)size))
		err(1, "%s", out);
	move_by_threads(count);
	if (total != size || fsync(fd))
		errx(1, "%s: cannot write it all", out);
	report(start, size);
}

static size_t within_memory(size_t length)
{
	size_t most = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)getpagesize() / STEP * 7 / 8 * STEP;

	return length < most ? length : most;
}

int main(int argc, char **argv)
{
	size_t length, count = argc >= 4 ? strtoul(argv[3], NULL, 10) : 1;
	double start = now();

	if (argc < 3 || !count || count > DEPTH_MAX)
		errx(2,
		     "usage: probe evict|touch|cached|direct|disk|disk-uring|write PATH [N] [OUT]");
	fd = open(argv[2], O_RDONLY | (argv[1][0] == 'd' ? O_DIRECT : 0));
	if (fd < 0)
		err(1, "%s", argv[2]);
	if (!strcmp(argv[1], "evict"))
		return fsync(fd) || posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);

	size = (size_t)lseek(fd, 0, SEEK_END);
	writing = argc == 5 && !strcmp(argv[1], "write");
	reuse = writing || !strncmp(argv[1], "disk", 4);
	length = reuse ? count * STEP : (size / STEP + 1) * STEP;
	if (!strcmp(argv[1], "touch"))
		length = within_memory(count * length + length / STEP / 4 * STEP + 64 * STEP);
	memory = aligned_alloc(2 * MiB, length);
	if (!memory)
		err(1, "%zu bytes", length);
	madvise(memory, length, MADV_HUGEPAGE);
	if (!strcmp(argv[1], "touch"))
		return !!madvise(memory, length, MADV_POPULATE_WRITE);
	if (writing) {
		time_writes(argv[4], count);
		return 0;
	}
	if (reuse) {
		memset(memory, 1, length);
		start = now();
	}

	if (!strcmp(argv[1], "disk-uring"))
		read_by_ring(count);
	else
		move_by_threads(count);
	if (total != size)
		errx(1, "read %zu of %zu bytes", total, size);
	report(start, size);
	return 0;
}
