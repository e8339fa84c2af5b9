// SPDX-License-Identifier: MIT
/*
 * The ceilings: the barest ways to read or write a file, with none of the library's code.
 *
 *   probe evict PATH           drop it from the page cache
 *   probe cold PATH            the same, and say so unless it is then known to be out of it
 *   probe warm PATH            bring it into the page cache, and say so if it does not all stay
 *   probe touch PATH N         touch and free enough memory to load it N times, or with 0, to
 *                              pass it through buffers; see race.py
 *   probe cached PATH N        N threads pread() 4 MiB at a time into new huge pages
 *   probe direct PATH N        the same with O_DIRECT
 *   probe dirty PATH N         the same into pages that were written before the clock started
 *   probe staged PATH N        N threads pread() it into N buffers, over and over
 *   probe mapped PATH N        the same by memcpy() from a new mapping
 *   probe disk PATH N          O_DIRECT into N buffers, over and over: the disk alone
 *   probe disk-uring PATH N    the same by io_uring, at depth N
 *   probe write PATH N OUT     as many bytes from N buffers to OUT, by O_DIRECT, and fsync()
 */
#include <errno.h>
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
#define WARMING_THREADS 16

static int fd;
static size_t size;
static char *memory, *mapping;
static bool reuse, writing;
static atomic_size_t next, total;

static void allocate(size_t length)
{
	memory = aligned_alloc(2 * MiB, length);
	if (!memory)
		err(1, "%zu bytes", length);
	madvise(memory, length, MADV_HUGEPAGE);
}

static ssize_t move_step(char *own, size_t at)
{
	size_t length = smaller(STEP, size - at);

	if (writing)
		return pwrite(fd, own, STEP, (off_t)at);
	if (!mapping)
		return pread(fd, reuse ? own : memory + at, STEP, (off_t)at);
	memcpy(own, mapping + at, length);
	return (ssize_t)length;
}

static void *move_steps(void *own)
{
	for (size_t at; (at = atomic_fetch_add(&next, STEP)) < size;) {
		ssize_t got = move_step(own, at);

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

	reuse = writing = true;
	allocate(count * STEP);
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

static char *map_file(size_t length, int protection)
{
	char *base = mmap(NULL, length, protection, MAP_SHARED, fd, 0);

	if (base == MAP_FAILED)
		err(1, "mmap");
	return base;
}

/*
 * The share of the file that is in the page cache, or -1 if that cannot be told. In gVisor, and to
 * those who may not write the file, mincore() calls every page resident: even one far past its end.
 */
static double cached_share(void)
{
	size_t page = (size_t)getpagesize(), pages = (size + page - 1) / page, cached = 0;
	size_t length = (size / GiB + 2) * GiB;
	unsigned char *resident = malloc(pages + 1);
	char *base = map_file(length, PROT_NONE);
	bool told = resident && !mincore(base + length - page, page, resident) &&
		    !(*resident & 1) && !mincore(base, size, resident);

	for (size_t i = 0; told && i < pages; i++)
		cached += resident[i] & 1;
	munmap(base, length);
	free(resident);
	return told ? (double)cached / (double)pages : -1;
}

static void evict(void)
{
	if (fsync(fd) || (errno = posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED)))
		err(1, "cannot evict the file");
}

static void make_cold(void)
{
	double share;

	evict();
	share = cached_share();
	if (share < 0)
		puts("perhaps not cold: this host does not tell what is cached");
	else if (share > 0.01)
		printf("not cold: %.0f%% stayed cached\n", 100 * share);
}

static void make_warm(void)
{
	double share;

	if (cached_share() >= 1)
		return;
	reuse = true;
	allocate(WARMING_THREADS * STEP);
	move_by_threads(WARMING_THREADS);
	share = cached_share();
	if (share >= 0 && share < 0.99)
		printf("not warm: only %.0f%% stayed cached\n", 100 * share);
}

static void touch(size_t count)
{
	size_t length = (size / STEP + 1) * STEP;

	wake_memory(within_memory(count ? count * length + length / STEP / 4 * STEP + 64 * STEP :
					  buffers_for(size)));
}

static void time_reads(const char *mode, size_t count, double start)
{
	bool dirty = !strcmp(mode, "dirty");
	size_t length;

	reuse = strcmp(mode, "cached") != 0 && strcmp(mode, "direct") != 0 && !dirty;
	length = (reuse ? count : size / STEP + 1) * STEP;
	allocate(length);
	if (reuse || dirty) {
		memset(memory, 1, length);
		start = now();
	}
	if (!strcmp(mode, "mapped"))
		mapping = map_file(size, PROT_READ);
	if (!strcmp(mode, "disk-uring"))
		read_by_ring(count);
	else
		move_by_threads(count);
	if (total != size)
		errx(1, "read %zu of %zu bytes", total, size);
	report(start, size);
}

int main(int argc, char **argv)
{
	size_t count = argc >= 4 ? strtoul(argv[3], NULL, 10) : 1;
	const char *mode = argc >= 3 ? argv[1] : "";
	double start = now();

	if (!*mode || (!count && strcmp(mode, "touch") != 0) || count > DEPTH_MAX)
		errx(2,
		     "usage: probe evict|cold|warm|touch|cached|direct|dirty|staged|mapped|disk|disk-uring|write PATH [N] [OUT]");
	fd = open(argv[2], O_RDONLY | (*mode == 'd' ? O_DIRECT : 0));
	if (fd < 0)
		err(1, "%s", argv[2]);
	size = (size_t)lseek(fd, 0, SEEK_END);
	if (!strcmp(mode, "evict"))
		evict();
	else if (!strcmp(mode, "cold"))
		make_cold();
	else if (!strcmp(mode, "warm"))
		make_warm();
	else if (!strcmp(mode, "touch"))
		touch(count);
	else if (!strcmp(mode, "write") && argc == 5)
		time_writes(argv[4], count);
	else
		time_reads(mode, count, start);
	return 0;
}
