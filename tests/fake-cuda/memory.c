// SPDX-License-Identifier: MIT
/* The fake driver: GPU allocations and registered host memory. */
#include <errno.h>
#include <linux/futex.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "state.h"

#define CAPACITY ((size_t)8 << 30)
#define JUNK 0xd5
#define ALIGN 256

struct region *allocations;
static struct region *registrations;

/* The link to a region that has any byte of the range. */
static struct region **find(struct region **list, uintptr_t start, size_t size)
{
	while (*list && (start >= (uintptr_t)(*list)->address + (*list)->size ||
			 start + size <= (uintptr_t)(*list)->address))
		list = &(*list)->next;
	return list;
}

static struct region *find_whole(struct region **list, uintptr_t start, size_t size)
{
	struct region *r = *find(list, start, size);

	if (r && (start < (uintptr_t)r->address || start + size > (uintptr_t)r->address + r->size))
		misuse("%zu bytes at %#jx cross the edge of the %zu at %p", size, (uintmax_t)start,
		       r->size, (void *)r->address);
	return r;
}

struct region *device_region(CUdeviceptr ptr, size_t size)
{
	struct region *r = find_whole(&allocations, ptr, size);

	if (!r)
		misuse("%zu bytes at %#llx are not GPU memory", size, ptr);
	return r;
}

struct region *pinned_region(const void *ptr, size_t size)
{
	struct region *r = find_whole(&registrations, (uintptr_t)ptr, size);

	if (r && r->inherited)
		misuse("a copy with registered pages that a forked child inherited");
	return r;
}

/* As on a kernel that does not copy pinned pages at a fork. A page at an edge has other owners. */
void note_inherited_pages(void)
{
	FILE *maps = registrations ? fopen("/proc/self/smaps", "re") : NULL;
	uintptr_t page = (uintptr_t)getpagesize(), start = 0, end = 0;
	char line[1024], *rest;

	while (maps && fgets(line, sizeof(line), maps)) {
		uintptr_t number = strtoull(line, &rest, 16);

		if (*rest == '-') {
			start = number;
			end = strtoull(rest + 1, NULL, 16);
		}
		if (strncmp(line, "VmFlags:", 8) != 0 || !strstr(line, " wr") ||
		    strstr(line, " sh") || strstr(line, " dc"))
			continue;
		for (struct region *r = registrations; r; r = r->next) {
			uintptr_t from = ((uintptr_t)r->address + page - 1) / page * page;
			uintptr_t to = ((uintptr_t)r->address + r->size) / page * page;

			r->inherited |= from < to && from < end && start < to;
		}
	}
	if (maps)
		fclose(maps);
}

static struct region *add(struct region **list, struct region region)
{
	struct region *r = malloc(sizeof(*r));

	if (!r)
		misuse("out of memory");
	*r = region;
	r->next = *list;
	return *list = r;
}

static struct region drop(struct region **list, uintptr_t start, const char *call)
{
	struct region **link = find(list, start, 1), *r = *link, region;

	if (!r || (uintptr_t)r->address != start)
		misuse("%s of %#jx, which is not the start of anything live", call,
		       (uintmax_t)start);
	if (r->uses && !fake_cuda.dead)
		misuse("%s of memory that queued work uses", call);
	region = *r;
	*link = r->next;
	if (r->uses)
		r->size = 0; /* a dead context's queues still point here */
	else
		free(r);
	return region;
}

/* A kernel that goes past the end meets a gap, or else spoils junk that is checked on release. */
static size_t padded(size_t size)
{
	return (size + ALIGN - 1) / ALIGN * ALIGN;
}

size_t backing_lead(size_t size)
{
	return -padded(size) % (size_t)getpagesize();
}

size_t backing_size(size_t size)
{
	return backing_lead(size) + padded(size);
}

/* Addresses that the host cannot use. Adjacent ones are cut from a range that is never unmapped. */
static char *find_addresses(size_t size)
{
	static char *next, *end;
	size_t room = fake_cuda.adjacent ? CAPACITY : size;
	char *start = next;

	if (!fake_cuda.adjacent || padded(size) > (size_t)(end - next))
		start = mmap(NULL, room, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1,
			     0);
	if (fake_cuda.adjacent) {
		end = start == next ? end : start + room;
		next = start + padded(size);
	}
	return start;
}

CUdeviceptr map_region(struct region r)
{
	size_t mapped = backing_size(r.size);

	r.address = find_addresses(r.size);
	r.adjacent = fake_cuda.adjacent;
	r.backing = mmap(NULL, mapped + 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (r.address == MAP_FAILED || r.backing == MAP_FAILED ||
	    mmap(r.backing, mapped, PROT_READ | PROT_WRITE,
		 MAP_FIXED | (r.shared ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS),
		 r.shared ? r.shared : -1, 0) == MAP_FAILED)
		misuse("out of memory");
	if (!r.shared)
		memset(r.backing, JUNK, mapped);
	r.backing += backing_lead(r.size);
	fake_cuda.allocations++;
	return (CUdeviceptr)add(&allocations, r)->address;
}

void unmap_region(CUdeviceptr ptr, const char *call)
{
	struct region r = drop(&allocations, ptr, call);

	for (size_t i = r.size; i < padded(r.size); i++)
		if (r.backing[i] != (char)JUNK)
			misuse("a kernel wrote past the end of %zu bytes", r.size);
	if (!r.adjacent)
		munmap(r.address, r.size);
	munmap(r.backing - backing_lead(r.size), backing_size(r.size) + 1);
	if (r.shared)
		close(r.shared);
	fake_cuda.allocations--;
}

CUresult cuMemAlloc(CUdeviceptr *out, size_t size)
{
	CUcontext context = enter(__func__);
	CUresult result = size ? injected_result() : CUDA_ERROR_INVALID_VALUE;

	if (result || size > CAPACITY - context->bytes)
		return leave(result ? result : CUDA_ERROR_OUT_OF_MEMORY);
	*out = map_region((struct region){ .context = context, .size = size });
	context->bytes += size;
	fake_cuda.allocations_made++;
	fake_cuda.device_bytes += size;
	return leave(CUDA_SUCCESS);
}

CUresult cuMemFree(CUdeviceptr ptr)
{
	struct region *r;

	may_wait(enter(__func__));
	r = device_region(ptr, 1);
	if (r->opens)
		misuse("%s of another process's memory", __func__);
	if (r->shared && flock(r->shared, LOCK_EX | LOCK_NB))
		misuse("%s of memory that another process has open", __func__);
	r->context->bytes -= r->size;
	fake_cuda.device_bytes -= r->size;
	unmap_region(ptr, __func__);
	return leave(fake_cuda.dead ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_SUCCESS);
}

CUresult cuMemGetInfo(size_t *free_bytes, size_t *total_bytes)
{
	*free_bytes = CAPACITY - enter(__func__)->bytes;
	*total_bytes = CAPACITY;
	return leave(injected_result());
}

CUresult cuMemGetAddressRange(CUdeviceptr *base, size_t *size, CUdeviceptr ptr)
{
	struct region *r;

	enter(__func__);
	r = device_region(ptr, 1);
	if (base)
		*base = (CUdeviceptr)r->address;
	if (size)
		*size = r->size;
	return leave(injected_result());
}

static bool shares_a_page(const void *ptr, size_t size)
{
	uintptr_t page = (uintptr_t)getpagesize(), start = (uintptr_t)ptr / page * page;

	return *find(&registrations, start,
		     ((uintptr_t)ptr + size + page - 1) / page * page - start);
}

/* Has the kernel add 0 to a word, atomically, since other threads may be writing it. */
static bool is_writable(void *ptr)
{
	char *word = (char *)ptr - (uintptr_t)ptr % 4;

	return syscall(SYS_futex, word, FUTEX_WAKE_OP_PRIVATE, 0, 0, word,
		       FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0)) >= 0 ||
	       errno != EFAULT;
}

static CUresult registration_result(void *ptr, size_t size, bool read_only)
{
	if (shares_a_page(ptr, size)) {
		if (!fake_cuda.may_overlap)
			misuse("memory at %p is registered already, or was unmapped while registered",
			       ptr);
		return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
	}
	if (read_only && getenv("FAKE_CUDA_NO_READ_ONLY"))
		return CUDA_ERROR_NOT_SUPPORTED;
	return read_only || is_writable(ptr) ? injected_result() : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemHostRegister(void *ptr, size_t size, unsigned int flags)
{
	bool read_only = flags & CU_MEMHOSTREGISTER_READ_ONLY;
	CUresult result;

	enter(__func__);
	flags &= ~(CU_MEMHOSTREGISTER_READ_ONLY | CU_MEMHOSTREGISTER_DEVICEMAP);
	if (!size || flags != CU_MEMHOSTREGISTER_PORTABLE)
		misuse("only portable registration of some bytes is modelled");
	result = registration_result(ptr, size, read_only);
	if (result)
		return leave(result);
	add(&registrations,
	    (struct region){
		    .address = ptr, .backing = ptr, .size = size, .read_only = read_only });
	fake_cuda.registrations++;
	fake_cuda.registrations_made++;
	fake_cuda.pinned_bytes += size;
	if (fake_cuda.most_pinned_bytes < fake_cuda.pinned_bytes)
		fake_cuda.most_pinned_bytes = fake_cuda.pinned_bytes;
	return leave(CUDA_SUCCESS);
}

CUresult cuMemHostUnregister(void *ptr)
{
	may_wait(enter(__func__));
	fake_cuda.pinned_bytes -= drop(&registrations, (uintptr_t)ptr, __func__).size;
	fake_cuda.registrations--;
	return leave(fake_cuda.dead ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_SUCCESS);
}

/* With unified addressing, a GPU has registered memory at the host's addresses. */
CUresult cuMemHostGetDevicePointer(CUdeviceptr *out, void *ptr, unsigned int flags)
{
	enter(__func__);
	*out = (CUdeviceptr)ptr;
	return leave(pinned_region(ptr, 1) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE);
}

/* For the benchmark's ceiling, which never frees it. */
CUresult cuMemHostAlloc(void **out, size_t size, unsigned int flags)
{
	*out = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	return *out != MAP_FAILED ? cuMemHostRegister(*out, size, CU_MEMHOSTREGISTER_PORTABLE) :
				    CUDA_ERROR_OUT_OF_MEMORY;
}
