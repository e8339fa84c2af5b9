// SPDX-License-Identifier: MIT
/* Sharing a GPU tensor with another process. */
#include <lazytensor/share.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/checksum.h"
#include "base/error.h"
#include "base/opts.h"
#include "tensor/view.h"

#define MAGIC "LT-IPC-1"

/* In the host's byte order, as it never leaves the host. */
struct ticket {
	char magic[8];
	uint64_t checksum; /* of all that follows */
	struct lt_ipc ipc;
	uint64_t flags, itemsize, name_len, descr_size;
	uint32_t dtype, rank;
	int64_t exporter;
	int64_t dims[]; /* the shape and the strides; then the name, and any descr with its NUL */
};

struct imported {
	struct lt_storage storage;
	struct lt_gpu *gpu;
};

static uint64_t checksum(const struct ticket *ticket, size_t size)
{
	return lt_checksum((const char *)ticket + offsetof(struct ticket, ipc),
			   size - offsetof(struct ticket, ipc));
}

static int write_ticket(void **out, size_t *size, const struct lt_tensor *t,
			const struct lt_ipc *ipc, uint64_t flags, struct lt_error *err)
{
	size_t dims = 2 * sizeof(int64_t) * t->rank, descr = t->descr ? strlen(t->descr) + 1 : 0;
	size_t total = sizeof(struct ticket) + dims + t->name.len + descr;
	struct ticket *ticket = malloc(total);
	char *texts;

	if (!ticket)
		return lt_fail_nomem(err);
	*ticket = (struct ticket){ .ipc = *ipc,
				   .flags = flags,
				   .itemsize = lt_tensor_layout(t).itemsize,
				   .name_len = t->name.len,
				   .descr_size = descr,
				   .dtype = t->dtype,
				   .rank = t->rank,
				   .exporter = getpid() };
	memcpy(ticket->magic, MAGIC, sizeof(ticket->magic));
	texts = mempcpy(mempcpy(ticket->dims, t->shape, dims), t->name.data, t->name.len);
	if (descr)
		memcpy(texts, t->descr, descr);
	ticket->checksum = checksum(ticket, total);
	*out = ticket;
	*size = total;
	return 0;
}

int lt_tensor_export(void **out, size_t *size, struct lt_tensor *t, void *stream, uint64_t flags,
		     struct lt_error *err)
{
	struct lt_ipc ipc = { 0 };
	struct lt_gpu *gpu;
	int ret = lt_flags_check(flags, LT_EXPORT_WRITABLE, err);

	if (!ret && flags & LT_EXPORT_WRITABLE && !(t->storage->flags & LT_TENSOR_WRITABLE))
		ret = lt_fail(err, -EINVAL, "it is read-only");
	if (ret || (ret = lt_device_need_gpu(&gpu, t->storage->device, err)) ||
	    (ret = gpu->ops->stream_sync(gpu, stream, err)) ||
	    (ret = gpu->ops->ipc_export(gpu, &ipc, t->span ? lt_tensor_address(t) : NULL, err)) ||
	    (ret = write_ticket(out, size, t, &ipc, flags, err)))
		return lt_fail_in(err, ret, "%s cannot be exported", LT_LABEL(t));
	lt_storage_expose(t->storage);
	return 0;
}

static int describe(struct lt_tensor **out, const struct ticket *ticket, size_t size,
		    struct lt_error *err)
{
	struct lt_layout layout;
	const char *name;

	if (size < sizeof(*ticket) || memcmp(ticket->magic, MAGIC, sizeof(ticket->magic)) != 0)
		return lt_fail(err, -EBADMSG, "these %zu bytes are not from lt_tensor_export()",
			       size);
	if (ticket->checksum != checksum(ticket, size) || ticket->rank > LT_RANK_MAX ||
	    ticket->name_len > size || ticket->descr_size > size ||
	    size != sizeof(*ticket) + 2 * sizeof(int64_t) * ticket->rank + ticket->name_len +
			    ticket->descr_size ||
	    (ticket->descr_size && ((const char *)ticket)[size - 1]) ||
	    ticket->ipc.bus[sizeof(ticket->ipc.bus) - 1])
		return lt_fail(err, -EBADMSG,
			       "its description was damaged or cut short on the way");
	layout = (struct lt_layout){ .dtype = ticket->dtype,
				     .rank = ticket->rank,
				     .shape = ticket->dims,
				     .strides = ticket->dims + ticket->rank,
				     .itemsize = ticket->itemsize };
	name = (const char *)(layout.strides + layout.rank);
	return lt_tensor_describe(
		out, &layout,
		(struct lt_naming){ { name, ticket->name_len },
				    ticket->descr_size ? name + ticket->name_len : NULL },
		err);
}

static void close_imported(void *arg)
{
	struct imported *i = arg;

	if (lt_gpu_is_ours(i->gpu))
		i->gpu->ops->ipc_close(i->gpu, i->storage.data);
}

static int attach(struct lt_tensor *t, const struct ticket *ticket, struct lt_error *err)
{
	struct lt_device device = { LT_DEVICE_CUDA, lt_cuda_find(ticket->ipc.bus, err) };
	struct lt_storage *storage;
	struct lt_gpu *gpu;
	void *base;
	size_t size;
	int ret = device.index < 0 ? device.index : lt_device_gpu(&gpu, device, err);

	if (ret)
		return ret;
	storage = t->storage = lt_storage_new(sizeof(struct imported) - sizeof(*storage));
	if (!storage)
		return lt_fail_nomem(err);
	storage->device = device;
	storage->flags = ticket->flags & LT_EXPORT_WRITABLE ? LT_TENSOR_WRITABLE : 0;
	if (!t->span)
		return 0;
	ret = gpu->ops->ipc_open(gpu, &base, &size, &ticket->ipc, err);
	if (ret && ticket->exporter == getpid())
		return lt_fail(err, -EINVAL, "this process exported it, and can use its own");
	if (ret)
		return lt_fail_in(err, ret, "process %" PRId64 " may have dropped it, or ended",
				  ticket->exporter);
	container_of(storage, struct imported, storage)->gpu = gpu;
	storage->data = base;
	storage->size = size;
	storage->release = close_imported;
	storage->release_arg = storage;
	t->offset = ticket->ipc.offset;
	if (!lt_within(t->offset, t->span, size))
		return lt_fail(err, -EBADMSG, "%s does not fit the exporter's memory", LT_TYPE(t));
	return 0;
}

int lt_tensor_import(struct lt_tensor **out, const void *data, size_t size, struct lt_error *err)
{
	struct ticket *ticket = malloc(size + 1); /* the caller's may not be aligned */
	struct lt_tensor *t = NULL;
	int ret = ticket ? describe(&t, memcpy(ticket, data, size), size, err) : lt_fail_nomem(err);

	if (!ret)
		ret = attach(t, ticket, err);
	free(ticket);
	if (ret) {
		lt_tensor_unref(t);
		return lt_fail_in(err, ret, "cannot import a tensor");
	}
	*out = t;
	return 0;
}
