// SPDX-License-Identifier: MIT
/* Naming devices and allocating on them. */
#include "device/device.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "base/error.h"
#include "base/opts.h"
#include "base/pages.h"

static const char *const names[] = {
	[LT_DEVICE_CPU] = "cpu",
	[LT_DEVICE_CUDA] = "cuda",
	[LT_DEVICE_PINNED] = "pinned",
};

int lt_device_parse(struct lt_device *out, const char *text, struct lt_error *err)
{
	for (enum lt_device_type type = 0; type < ARRAY_SIZE(names); type++) {
		size_t len = strlen(names[type]), digits = 0;
		const char *rest;

		if (strncmp(text, names[type], len) != 0)
			continue;
		rest = text + len;
		if (type != LT_DEVICE_CPU && *rest == ':')
			digits = strspn(rest + 1, "0123456789");
		if (digits > 4 || rest[digits ? digits + 1 : 0])
			break;
		*out = (struct lt_device){ type, digits ? (int)strtol(rest + 1, NULL, 10) : 0 };
		return 0;
	}
	return lt_fail(err, -EINVAL, "'%s' is not a device: use cpu, cuda:N or pinned", text);
}

const char *lt_device_name(struct lt_device device)
{
	return names[device.type];
}

int lt_device_check(struct lt_device device, struct lt_error *err)
{
	if (device.type >= ARRAY_SIZE(names) || device.index < 0 ||
	    (device.index && device.type == LT_DEVICE_CPU))
		return lt_fail(err, -EINVAL, "there is no device of type %u and index %d",
			       device.type, device.index);
	return 0;
}

int lt_device_gpu(struct lt_gpu **out, struct lt_device device, struct lt_error *err)
{
	int ret = lt_device_check(device, err);

	*out = NULL;
	if (ret || device.type == LT_DEVICE_CPU)
		return ret;
	ret = lt_cuda_open(out, device.index, err);
	if (ret)
		return lt_fail_in(err, ret, "cannot use %s:%d", names[device.type], device.index);
	return 0;
}

int lt_device_need_gpu(struct lt_gpu **out, struct lt_device device, struct lt_error *err)
{
	int ret = device.type == LT_DEVICE_PINNED ? 0 : lt_device_gpu(out, device, err);

	if (!ret && lt_device_is_host(device))
		return lt_fail(err, -EINVAL, "this needs a GPU, and the device is %s",
			       names[device.type]);
	return ret;
}

int lt_device_count(struct lt_error *err)
{
	return lt_cuda_count(err);
}

int lt_device_query(struct lt_device_info *info, struct lt_device device, struct lt_error *err)
{
	struct lt_device_info ours = { 0 };
	struct lt_gpu *gpu;
	int ret;

	if ((ret = lt_device_need_gpu(&gpu, device, err)) ||
	    (ret = gpu->ops->describe(gpu, &ours, err)))
		return ret;
	return lt_opts_return(info, &ours, sizeof(ours), err);
}

int lt_device_init(struct lt_device device, struct lt_error *err)
{
	struct lt_gpu *gpu;

	return lt_device_gpu(&gpu, device, err);
}

int lt_device_alloc(void **out, struct lt_device device, size_t size, struct lt_error *err)
{
	struct lt_gpu *gpu;
	int ret = lt_device_gpu(&gpu, device, err);

	if (ret)
		return ret;
	if (gpu && !lt_device_is_host(device))
		return gpu->ops->alloc(gpu, out, size, err);
	*out = lt_pages_map(size);
	if (!*out)
		return lt_fail(err, -ENOMEM, "out of memory for %zu bytes", size);
	if (!gpu)
		return 0;
	/* Our own pages pin faster than the driver's, and take direct reads. */
	madvise(*out, size, MADV_DONTFORK); /* see struct lt_fork_copy */
	lt_pages_populate(*out, size);
	ret = gpu->ops->pin(gpu, *out, size, false, err);
	if (ret)
		lt_pages_unmap(*out, size);
	return ret;
}

void lt_device_free(void *ptr, size_t size, struct lt_device device, void *unused)
{
	struct lt_gpu *gpu;

	/* This finds no GPU in a forked child, where the driver must not be called. */
	lt_device_gpu(&gpu, device, NULL);
	if (gpu)
		(lt_device_is_host(device) ? gpu->ops->unpin : gpu->ops->free)(gpu, ptr);
	if (lt_device_is_host(device))
		lt_pages_unmap(ptr, size);
}

int lt_queue_order_by(void *event, struct lt_queue first, struct lt_queue then,
		      struct lt_error *err)
{
	int ret = first.gpu->ops->event_record(first.gpu, event, first.stream, err);

	return ret ? ret : then.gpu->ops->stream_wait(then.gpu, then.stream, event, err);
}

int lt_queue_order(struct lt_queue first, struct lt_queue then, struct lt_error *err)
{
	struct lt_gpu *gpu = first.gpu;
	void *event;
	int ret = gpu->ops->event_new(gpu, &event, false, err);

	if (ret)
		return ret;
	ret = lt_queue_order_by(event, first, then, err);
	gpu->ops->event_free(gpu, event);
	return ret;
}
