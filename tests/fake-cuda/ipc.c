// SPDX-License-Identifier: MIT
/* The fake driver: allocations shared between processes. An importer holds a lock on the file. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "state.h"

struct handle {
	pid_t pid;
	int fd;
	ino_t inode;
	size_t size;
	CUdevice device;
};

static ino_t inode_of(int fd)
{
	struct stat st;

	return fstat(fd, &st) ? 0 : st.st_ino;
}

static void share(struct region *r)
{
	char *pages = r->backing - backing_lead(r->size);
	size_t size = backing_size(r->size);

	r->shared = memfd_create("fake-cuda", MFD_CLOEXEC);
	if (write(r->shared, pages, size) != (ssize_t)size ||
	    mmap(pages, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, r->shared, 0) ==
		    MAP_FAILED)
		misuse("out of memory");
}

CUresult cuIpcGetMemHandle(CUipcMemHandle *out, CUdeviceptr ptr)
{
	CUcontext context = enter(__func__);
	struct region *r = device_region(ptr, 1);
	CUresult result = r->opens ? CUDA_ERROR_INVALID_VALUE : injected_result();
	struct handle handle;

	if ((CUdeviceptr)r->address != ptr || r->context != context)
		misuse("%s of what is not the start of this context's allocation", __func__);
	if (result)
		return leave(result);
	if (!r->shared)
		share(r);
	handle = (struct handle){ getpid(), r->shared, inode_of(r->shared), r->size,
				  context->device };
	memcpy(memset(out, 0, sizeof(*out)), &handle, sizeof(handle));
	return leave(CUDA_SUCCESS);
}

CUresult cuIpcOpenMemHandle(CUdeviceptr *out, CUipcMemHandle opaque, unsigned int flags)
{
	struct region region = { .context = enter(__func__), .opens = 1 };
	CUresult result = injected_result();
	struct handle handle;
	char path[64];

	memcpy(&handle, &opaque, sizeof(handle));
	if (flags != CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS || handle.device != region.context->device)
		misuse("only opening on the exporter's GPU, with lazy peer access, is modelled");
	if (result || handle.pid == getpid())
		return leave(result ? result : CUDA_ERROR_INVALID_CONTEXT);
	for (struct region *r = allocations; r; r = r->next) {
		if (r->opens && inode_of(r->shared) == handle.inode) {
			r->opens++;
			*out = (CUdeviceptr)r->address;
			return leave(CUDA_SUCCESS);
		}
	}
	snprintf(path, sizeof(path), "/proc/%d/fd/%d", handle.pid, handle.fd);
	region.shared = open(path, O_RDWR | O_CLOEXEC);
	region.size = handle.size;
	if (inode_of(region.shared) != handle.inode || flock(region.shared, LOCK_SH)) {
		close(region.shared);
		return leave(CUDA_ERROR_INVALID_HANDLE);
	}
	*out = map_region(region);
	return leave(CUDA_SUCCESS);
}

CUresult cuIpcCloseMemHandle(CUdeviceptr ptr)
{
	struct region *r;

	enter(__func__);
	r = device_region(ptr, 1);
	if (!r->opens || (CUdeviceptr)r->address != ptr)
		misuse("%s of what was not opened", __func__);
	if (!--r->opens)
		unmap_region(ptr, __func__);
	return leave(CUDA_SUCCESS);
}
