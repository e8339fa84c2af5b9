// SPDX-License-Identifier: MIT
/* How pinned memory gets on with direct reads, mappings of files and fork(). */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/wait.h>
#include <unistd.h>

#include "probes.h"

#define STEP (4 * MiB)

/* Whether a copy to the GPU from @pinned gives the bytes of @expected. */
static bool gpu_sees(const void *pinned, const void *expected, size_t size)
{
	char *back = new_pages(size, MADV_HUGEPAGE);
	CUdeviceptr memory = new_gpu_memory(size);
	CUstream stream = new_stream();

	CU(cuMemcpyHtoDAsync, memory, pinned, size, stream);
	CU(cuMemcpyDtoHAsync, back, memory, size, stream);
	CU(cuStreamSynchronize, stream);
	return !memcmp(back, expected, size);
}

static bool read_all(int fd, char *to, size_t size)
{
	errno = EIO; /* for a short read */
	for (size_t at = 0; at < size; at += STEP) {
		size_t length = smaller(STEP, size - at);

		if (pread(fd, to + at, length, (off_t)at) != (ssize_t)length)
			return false;
	}
	return true;
}

static void try_direct_read(const char *question, int fd, char *to, const char *expected,
			    size_t size)
{
	double start = now(), seconds;

	if (!read_all(fd, to, size)) {
		report_fact(question, "fails: %s", strerror(errno));
		return;
	}
	seconds = now() - start;
	report_fact(question, "%s; %.2f GB/s on one thread",
		    gpu_sees(to, expected, size) ? "works" : "gives the GPU wrong bytes",
		    (double)size / seconds / 1e9);
}

void probe_reads(const char *path)
{
	int plain = open(path, O_RDONLY | O_CLOEXEC), direct;
	char *expected;
	size_t size;

	if (plain < 0)
		err(1, "%s", path);
	size = smaller(most_bytes / 8, (size_t)lseek(plain, 0, SEEK_END) / 4096 * 4096);
	expected = new_pages(size, MADV_HUGEPAGE);
	if (!read_all(plain, expected, size))
		err(1, "%s", path);
	direct = open(path, O_RDONLY | O_DIRECT | O_CLOEXEC);
	if (direct < 0) {
		report_fact("opening with O_DIRECT", "fails: %s", strerror(errno));
		return;
	}
	try_direct_read("into pageable memory", direct,
			memset(new_pages(size, MADV_HUGEPAGE), 1, size), expected, size);
	try_direct_read("into registered memory", direct, new_registered_pages(size), expected,
			size);
	try_direct_read("into cuMemHostAlloc", direct, new_pinned_memory(size), expected, size);
}

static void fill_file(int fd, int byte, size_t size)
{
	if (pwrite(fd, memset(new_pages(size, MADV_HUGEPAGE), byte, size), size, 0) !=
	    (ssize_t)size)
		err(1, "cannot write a file here");
}

/* A page that was copied no longer follows the file. Every kernel shows that, unlike its counts. */
static void try_mapping(const char *question, int fd, int protection, int sharing,
			unsigned int flags)
{
	size_t size = most_bytes / 16, page = (size_t)getpagesize(), copied = 0;
	double start, seconds;
	CUresult result;
	char *mapping;

	fill_file(fd, 'a', size);
	mapping = mmap(NULL, size, protection, sharing, fd, 0);
	if (mapping == MAP_FAILED)
		err(1, "mmap");
	start = now();
	result = TRY_CU(cuMemHostRegister, mapping, size, CU_MEMHOSTREGISTER_PORTABLE | flags);
	seconds = now() - start;
	if (result) {
		report_fact(question, "refused: CUDA error %u", result);
		return;
	}
	fill_file(fd, 'b', size);
	for (size_t at = 0; at < size; at += page)
		copied += mapping[at] != 'b';
	report_fact(question, "copies %zu of %zu pages; %.2f GB/s", copied, size / page,
		    (double)size / seconds / 1e9);
	CU(cuMemHostUnregister, mapping);
}

void probe_mappings(const char *path)
{
	char name[] = "mapped-XXXXXX";
	int fd = mkstemp(name);

	if (fd < 0)
		err(1, "cannot make a file here");
	try_mapping("copy-on-write, as writable", fd, PROT_READ | PROT_WRITE, MAP_PRIVATE, 0);
	try_mapping("copy-on-write, as read-only", fd, PROT_READ | PROT_WRITE, MAP_PRIVATE,
		    CU_MEMHOSTREGISTER_READ_ONLY);
	try_mapping("shared, as read-only", fd, PROT_READ, MAP_SHARED,
		    CU_MEMHOSTREGISTER_READ_ONLY);
	unlink(name);
}

/* If the parent's write is what copies a page, the GPU goes on reading the child's. */
static void try_fork(const char *question, char *pinned, size_t size)
{
	pid_t child = fork();
	bool coherent;

	if (child < 0)
		err(1, "fork");
	if (!child) {
		pause();
		_exit(0);
	}
	coherent = gpu_sees(memset(pinned, 2, size), pinned, size);
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	report_fact(question, "%s", coherent ? "stays coherent" : "the GPU reads stale bytes");
}

void probe_fork(const char *path)
{
	char *unshared = new_registered_pages(STEP);

	if (madvise(unshared, STEP, MADV_DONTFORK))
		report_fact("registered, with MADV_DONTFORK", "refused: %s", strerror(errno));
	else
		try_fork("registered, with MADV_DONTFORK", unshared, STEP);
	if (on_fake) {
		report_fact("without it", "not tried: the fake driver aborts on that");
		return;
	}
	try_fork("registered, without it", new_registered_pages(STEP), STEP);
	try_fork("from cuMemHostAlloc", new_pinned_memory(STEP), STEP);
}
