// SPDX-License-Identifier: MIT
/* Bare loops that show what the disk and the memory can do. */
#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "machine/machine.h"
#include "util.h"

/* The size and the number of reads in flight are those of a load with the default options. */
#define CHUNK ((size_t)4 << 20)
#define DEPTH 16
#define THREADS_MAX 32
/* The least that a reader of a mount gets to read. */
#define MOUNT_PART ((size_t)1 << 20)
#define PAGE 4096

#define DISK_BYTES ((uint64_t)1 << 30)
#define MEMORY_BYTES ((size_t)128 << 20)
#define SECONDS_MAX 2.0

struct probe {
	int fd; /* to read from; or -1 to copy from @source */
	const char *source;
	char *dest;
	uint64_t size;
	double deadline;
	_Atomic uint64_t next, done;
	atomic_int workers, error;
};

/* Aligned to huge pages, and untouched. */
static char *map_fresh(size_t size)
{
	char *base = mmap(NULL, size + CHUNK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			  -1, 0);
	size_t lead = -(uintptr_t)base % CHUNK;

	if (base == MAP_FAILED)
		die_out_of_memory();
	munmap(base, lead);
	munmap(base + lead + size, CHUNK - lead);
	madvise(base + lead, size, MADV_HUGEPAGE);
	return base + lead;
}

/* Each thread claims the next chunk, until all are done or the time is up. */
static void *probe_worker(void *arg)
{
	struct probe *p = arg;
	size_t buffer_offset = (size_t)p->workers++ * CHUNK;

	while (!p->error && now() < p->deadline) {
		uint64_t at = atomic_fetch_add(&p->next, CHUNK);
		ssize_t got = (ssize_t)CHUNK;

		if (at >= p->size)
			break;
		if (p->fd < 0)
			memcpy(p->dest + at, p->source + at, CHUNK);
		else
			got = pread(p->fd, p->dest + buffer_offset, CHUNK, (off_t)at);
		if (got < 0)
			p->error = errno;
		else
			p->done += (uint64_t)got;
	}
	return NULL;
}

static double run_probe(struct probe *p, int count)
{
	pthread_t threads[THREADS_MAX];
	double start = now();
	int started = 0;

	p->deadline = start + SECONDS_MAX;
	while (started < count - 1 && !pthread_create(&threads[started], NULL, probe_worker, p))
		started++;
	probe_worker(p);
	while (started)
		pthread_join(threads[--started], NULL);
	return p->error ? -p->error : (double)p->done / (now() - start);
}

double probe_disk(const char *path)
{
	struct probe p = { .fd = open(path, O_RDONLY | O_DIRECT | O_CLOEXEC) };
	struct stat st;
	double rate;

	if (p.fd < 0)
		return -errno;
	p.size = fstat(p.fd, &st) ? 0 : (uint64_t)st.st_size;
	p.size = p.size < DISK_BYTES ? p.size : DISK_BYTES;
	p.dest = memset(map_fresh(DEPTH * CHUNK), 0,
			p.size < DEPTH * CHUNK ? p.size : DEPTH * CHUNK);
	rate = run_probe(&p, DEPTH);
	munmap(p.dest, DEPTH * CHUNK);
	close(p.fd);
	return rate;
}

/* Reads its own part of a file from front to back, by its own descriptor, as a download wants. */
struct reader {
	pthread_t thread;
	const char *path;
	uint64_t start, end, done;
	size_t step;
	double deadline, first_read; /* the second is how long that took */
	int error;
};

static void *read_part(void *arg)
{
	struct reader *r = arg;
	int fd = open(r->path, O_RDONLY | O_DIRECT | O_CLOEXEC);
	ssize_t got = fd < 0 ? -1 : 1;
	char *buffer;

	r->error = fd < 0 ? errno : 0;
	buffer = map_fresh(CHUNK);
	for (uint64_t at = r->start; got > 0 && at < r->end && (!r->done || now() < r->deadline);
	     at += r->step) {
		double start = now();

		got = pread(fd, buffer, r->step, (off_t)at);
		r->error = got < 0 ? errno : 0;
		if (!r->done)
			r->first_read = now() - start;
		r->done += got < 0 ? 0 : (uint64_t)got;
	}
	munmap(buffer, CHUNK);
	if (fd >= 0)
		close(fd);
	return NULL;
}

/* Returns the rate of @count readers of @length bytes each, or a negative errno value. */
static double run_readers(const char *path, unsigned int count, uint64_t length, size_t step)
{
	struct reader readers[DEPTH];
	double start = now(), done = 0;
	unsigned int started = 0;
	int error = 0;

	for (; !error && started < count; started += !error) {
		struct reader *r = &readers[started];

		*r = (struct reader){ .path = path,
				      .start = started * length,
				      .end = (started + 1) * length,
				      .step = step,
				      .deadline = start + SECONDS_MAX / 2 };
		error = pthread_create(&r->thread, NULL, read_part, r);
	}
	while (started--) {
		pthread_join(readers[started].thread, NULL);
		done += (double)readers[started].done;
		error = error ? error : readers[started].error;
	}
	return error ? -error : done / (now() - start);
}

int probe_mount(struct lt_link_stats *out, const char *path, size_t step)
{
	struct stat st;
	uint64_t parts;

	if (stat(path, &st))
		return -errno;
	parts = ((uint64_t)st.st_size < DISK_BYTES ? (uint64_t)st.st_size : DISK_BYTES) /
		MOUNT_PART;
	/* From the end backwards, where no readahead has been. */
	for (uint64_t i = 3; i; i--) {
		uint64_t at = (uint64_t)st.st_size / 4 * i / PAGE * PAGE;
		struct reader r = { .path = path, .start = at, .end = at + 1, .step = PAGE };

		read_part(&r);
		if (r.error)
			return -r.error;
		if (i == 3 || r.first_read < out->latency)
			out->latency = r.first_read;
	}
	out->rate_one = parts ? run_readers(path, 1, parts * MOUNT_PART, step) : 0;
	out->connections = parts < DEPTH ? (uint32_t)parts : DEPTH;
	if (out->rate_one > 0 && parts > 1)
		out->rate_many = run_readers(path, out->connections,
					     parts / out->connections * MOUNT_PART, step);
	return (int)fmin(0, fmin(out->rate_one, out->rate_many));
}

double probe_memory(void)
{
	size_t size = lt_memory_available() / 8 < MEMORY_BYTES ? MEMORY_BYTES / 8 : MEMORY_BYTES;
	char *source = memset(map_fresh(size), 1, size);
	int cpus = (int)lt_context_threads(NULL);
	double best = 0;

	/* In a virtual machine, the first round also pays for the host to find the pages. */
	for (int round = 0; round < 3; round++) {
		struct probe p = { -1, source, map_fresh(size), .size = size };

		best = fmax(best, run_probe(&p, cpus < THREADS_MAX ? cpus : THREADS_MAX));
		munmap(p.dest, size);
	}
	munmap(source, size);
	return best;
}
