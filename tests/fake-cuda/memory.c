// SPDX-License-Identifier: MIT
/* The fake driver: GPU allocations and registered host memory. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "state.h"

#define CAPACITY ((size_t)8 << 30)
#define JUNK 0xd5
#define ALIGN 256

static struct region *allocations, *registrations;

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

	if (!r || r->freed)
		misuse("%zu bytes at %#llx are not GPU memory", size, ptr);
	return r;
}

struct region *pinned_region(const void *ptr, size_t size)
{
	return find_whole(&registrations, (uintptr_t)ptr, size);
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

static size_t lead(size_t size)
{
	return -padded(size) % (size_t)getpagesize();
}

static CUresult allocate(CUdeviceptr *out, struct region r)
{
	size_t mapped = lead(r.size) + padded(r.size);
	CUresult result = r.size ? fate() : CUDA_ERROR_INVALID_VALUE;

	if (result || r.size > CAPACITY - fake_cuda.device_bytes)
		return result ? result : CUDA_ERROR_OUT_OF_MEMORY;
	r.address = mmap(NULL, r.size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	r.backing = mmap(NULL, mapped + 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (r.address == MAP_FAILED || r.backing == MAP_FAILED ||
	    mprotect(r.backing, mapped, PROT_READ | PROT_WRITE))
		misuse("out of memory");
	r.backing = (char *)memset(r.backing, JUNK, mapped) + lead(r.size);
	*out = (CUdeviceptr)add(&allocations, r)->address;
	fake_cuda.allocations++;
	fake_cuda.allocations_made++;
	fake_cuda.device_bytes += r.size;
	return CUDA_SUCCESS;
}

static void release(const struct region *r)
{
	for (size_t i = r->size; i < padded(r->size); i++)
		if (r->backing[i] != (char)JUNK)
			misuse("a kernel wrote past the end of %zu bytes", r->size);
	munmap(r->address, r->size);
	munmap(r->backing - lead(r->size), lead(r->size) + padded(r->size) + 1);
}

static CUresult count_free(size_t size)
{
	fake_cuda.allocations--;
	fake_cuda.device_bytes -= size;
	return fake_cuda.dead ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *out, size_t size)
{
	return leave(allocate(out, (struct region){ .context = enter(__func__), .size = size }));
}

CUresult cuMemFree(CUdeviceptr ptr)
{
	struct region r;

	enter(__func__);
	r = drop(&allocations, ptr, __func__);
	release(&r);
	return leave(count_free(r.size));
}

CUresult cuMemPoolCreate(CUmemoryPool *out, const CUmemPoolProps *props)
{
	*out = (CUmemoryPool)enter(__func__);
	if (props->allocType != CU_MEM_ALLOCATION_TYPE_PINNED ||
	    props->location.type != CU_MEM_LOCATION_TYPE_DEVICE)
		misuse("a pool that is not of GPU memory");
	return leave(CUDA_SUCCESS);
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
	return pool && attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD ? CUDA_SUCCESS :
									CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *out, size_t size, CUmemoryPool pool, CUstream s)
{
	CUcontext context = enter(__func__);

	if ((CUcontext)pool != context)
		misuse("a pool that was not made in this context");
	return leave(allocate(
		out,
		(struct region){ .context = context, .size = size, .home = resolve(s, context) }));
}

void end_use(struct region *r)
{
	struct region gone;

	if (--r->uses || !r->freed)
		return;
	gone = drop(&allocations, (uintptr_t)r->address, __func__);
	release(&gone);
}

CUresult cuMemFreeAsync(CUdeviceptr ptr, CUstream s)
{
	CUcontext context = enter(__func__);
	struct region *r = device_region(ptr, 1);
	CUresult result = count_free(r->size);

	if (r->home != resolve(s, context) || (CUdeviceptr)r->address != ptr)
		misuse("%s of memory that this stream did not allocate", __func__);
	r->freed = true;
	r->uses++;
	end_use(r);
	return leave(result);
}

CUresult cuMemHostRegister(void *ptr, size_t size, unsigned int flags)
{
	CUresult result;

	enter(__func__);
	if (!size || flags != CU_MEMHOSTREGISTER_PORTABLE)
		misuse("only portable registration of some bytes is modelled");
	if (*find(&registrations, (uintptr_t)ptr, size))
		misuse("memory at %p is registered already, or was unmapped while registered", ptr);
	result = fate();
	if (result)
		return leave(result);
	add(&registrations, (struct region){ .address = ptr, .backing = ptr, .size = size });
	fake_cuda.registrations++;
	fake_cuda.registrations_made++;
	fake_cuda.pinned_bytes += size;
	if (fake_cuda.most_pinned_bytes < fake_cuda.pinned_bytes)
		fake_cuda.most_pinned_bytes = fake_cuda.pinned_bytes;
	return leave(CUDA_SUCCESS);
}

CUresult cuMemHostUnregister(void *ptr)
{
	enter(__func__);
	fake_cuda.pinned_bytes -= drop(&registrations, (uintptr_t)ptr, __func__).size;
	fake_cuda.registrations--;
	return leave(fake_cuda.dead ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_SUCCESS);
}

/* For the benchmark's ceiling, which never frees it. */
CUresult cuMemHostAlloc(void **out, size_t size, unsigned int flags)
{
	*out = malloc(size);
	return *out ? cuMemHostRegister(*out, size, CU_MEMHOSTREGISTER_PORTABLE) :
		      CUDA_ERROR_OUT_OF_MEMORY;
}
