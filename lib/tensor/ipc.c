// SPDX-License-Identifier: MIT
/* Shares a GPU tensor with another process, through a message that has its CUDA IPC handle. */
#include <lazytensor/share.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/checksum.h"
#include "base/error.h"
#include "base/opts.h"
#include "tensor/tensor.h"

#define MAGIC "LT-IPC-1"

/* In the host's byte order, as it never leaves the host. */
struct message {
	char magic[8];
	uint64_t checksum; /* of all that follows */
	struct lt_ipc ipc;
	uint64_t flags, itemsize, name_len, descr_size;
	uint32_t dtype, rank;
	int64_t exporter;
	int64_t dims[]; /* the shape and the strides; then the name, and any descr with its NUL */
};

static uint64_t checksum(const struct message *message, size_t size)
{
	return lt_checksum((const char *)message + offsetof(struct message, ipc),
			   size - offsetof(struct message, ipc));
}

static int write_message(void **out, size_t *size, const struct lt_tensor *t,
			 const struct lt_ipc *ipc, uint64_t flags, struct lt_error *err)
{
	size_t dims = 2 * sizeof(int64_t) * t->rank, descr = t->descr ? strlen(t->descr) + 1 : 0;
	size_t total = sizeof(struct message) + dims + t->name.len + descr;
	struct message *message = malloc(total);
	char *texts;

	if (!message)
		return lt_fail_nomem(err);
	*message = (struct message){ .ipc = *ipc,
				     .flags = flags,
				     .itemsize = lt_tensor_layout(t).itemsize,
				     .name_len = t->name.len,
				     .descr_size = descr,
				     .dtype = t->dtype,
				     .rank = t->rank,
				     .exporter = getpid() };
	memcpy(message->magic, MAGIC, sizeof(message->magic));
	texts = mempcpy(mempcpy(message->dims, t->shape, dims), t->name.data, t->name.len);
	if (descr)
		memcpy(texts, t->descr, descr);
	message->checksum = checksum(message, total);
	*out = message;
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
	if (!ret)
		ret = lt_device_need_gpu(&gpu, t->storage->device, err);
	if (!ret)
		ret = gpu->ops->stream_sync(gpu, stream, err);
	if (!ret)
		ret = gpu->ops->ipc_export(gpu, &ipc, t->span ? lt_tensor_address(t) : NULL, err);
	if (!ret)
		ret = write_message(out, size, t, &ipc, flags, err);
	if (ret)
		return lt_fail_in(err, ret, "%s cannot be exported", LT_LABEL(t));
	lt_storage_mark_exported(t->storage);
	return 0;
}

static int describe(struct lt_tensor **out, const struct message *message, size_t size,
		    struct lt_error *err)
{
	struct lt_layout layout;
	const char *name;

	if (size < sizeof(*message) || memcmp(message->magic, MAGIC, sizeof(message->magic)) != 0)
		return lt_fail(err, -EBADMSG, "these %zu bytes are not from lt_tensor_export()",
			       size);
	if (message->checksum != checksum(message, size) || message->rank > LT_RANK_MAX ||
	    message->name_len > size || message->descr_size > size ||
	    size != sizeof(*message) + 2 * sizeof(int64_t) * message->rank + message->name_len +
			    message->descr_size ||
	    (message->descr_size && ((const char *)message)[size - 1]) ||
	    message->ipc.bus[sizeof(message->ipc.bus) - 1])
		return lt_fail(err, -EBADMSG,
			       "its description was damaged or cut short on the way");
	layout = (struct lt_layout){ .dtype = message->dtype,
				     .rank = message->rank,
				     .shape = message->dims,
				     .strides = message->dims + message->rank,
				     .itemsize = message->itemsize };
	name = (const char *)(layout.strides + layout.rank);
	return lt_tensor_describe(
		out, &layout,
		(struct lt_naming){ { name, message->name_len },
				    message->descr_size ? name + message->name_len : NULL },
		err);
}

static void close_imported(void *arg)
{
	struct lt_storage *storage = arg;
	struct lt_gpu *gpu;

	/* This finds no GPU in a forked child, where the driver must not be called. */
	if (!lt_device_gpu(&gpu, storage->device, NULL))
		gpu->ops->ipc_close(gpu, storage->data);
}

static int attach(struct lt_tensor *t, const struct message *message, struct lt_error *err)
{
	struct lt_device device = { LT_DEVICE_CUDA, lt_cuda_find(message->ipc.bus, err) };
	struct lt_storage *storage;
	struct lt_gpu *gpu;
	void *base;
	size_t size;
	int ret = device.index < 0 ? device.index : lt_device_gpu(&gpu, device, err);

	if (ret)
		return ret;
	storage = t->storage = lt_storage_new(0);
	if (!storage)
		return lt_fail_nomem(err);
	storage->device = device;
	storage->flags = message->flags & LT_EXPORT_WRITABLE ? LT_TENSOR_WRITABLE : 0;
	if (!t->span)
		return 0;
	ret = gpu->ops->ipc_open(gpu, &base, &size, &message->ipc, err);
	if (ret && message->exporter == getpid())
		return lt_fail(err, -EINVAL, "this process exported it, and can use its own");
	if (ret)
		return lt_fail_in(err, ret, "process %" PRId64 " may have dropped it, or ended",
				  message->exporter);
	storage->data = base;
	storage->size = size;
	storage->release = close_imported;
	storage->release_arg = storage;
	t->offset = message->ipc.offset;
	if (!lt_within(t->offset, t->span, size))
		return lt_fail(err, -EBADMSG, "%s does not fit the exporter's memory", LT_TYPE(t));
	return 0;
}

int lt_tensor_import(struct lt_tensor **out, const void *data, size_t size, struct lt_error *err)
{
	struct message *message = malloc(size + 1); /* the caller's may not be aligned */
	struct lt_tensor *t = NULL;
	int ret =
		message ? describe(&t, memcpy(message, data, size), size, err) : lt_fail_nomem(err);

	if (!ret)
		ret = attach(t, message, err);
	free(message);
	return lt_tensor_return(out, t, ret) ? lt_fail_in(err, ret, "cannot import a tensor") : 0;
}
