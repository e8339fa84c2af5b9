// SPDX-License-Identifier: MIT
/* Mirrors: a tensor on both the host and a GPU, copied only when the wanted side is stale. */
#include <lazytensor/share.h>
#include <stdlib.h>

#include "base/context.h"
#include "base/error.h"
#include "tensor/view.h"

enum side { HOST, GPU };

/*
 * At least one copy is always current. Reading a stale side copies to it, after which both are.
 * Writing to a side makes the other stale. There is no lock, as a mirror serves one thread.
 */
struct lt_mirror {
	struct lt_place_opts opts;
	struct lt_tensor *copies[2];
	bool current[2];
	const struct lt_tensor *given; /* one of the copies */
	lt_fences upload; /* the host's copy must not change before this has passed */
};

static int check(const struct lt_tensor *t, struct lt_device gpu, struct lt_error *err)
{
	struct lt_device device = t->storage->device;
	struct lt_gpu *unused;
	void *data;
	int ret = lt_tensor_data(&data, t, err);

	if (ret || (ret = lt_device_need_gpu(&unused, gpu, err)))
		return ret;
	if (!t->contiguous)
		return lt_fail(err, -EINVAL, "%s is not contiguous; mirror a copy", LT_LABEL(t));
	if (!lt_device_is_host(device) && device.index != gpu.index)
		return lt_fail(err, -EINVAL, "%s is on cuda:%d, and the mirror is for cuda:%d",
			       LT_LABEL(t), device.index, gpu.index);
	return 0;
}

int lt_mirror_new(struct lt_mirror **out, struct lt_tensor *t, const struct lt_place_opts *user,
		  struct lt_error *err)
{
	enum side side = lt_device_is_host(t->storage->device) ? HOST : GPU;
	struct lt_place_opts opts;
	struct lt_mirror *m;
	int ret = lt_place_opts_copy(&opts, user, err);

	if (side == GPU && opts.device.type == LT_DEVICE_CPU)
		opts.device = t->storage->device;
	if (ret || (ret = check(t, opts.device, err)))
		return ret;
	m = calloc(1, sizeof(*m));
	if (!m)
		return lt_fail_nomem(err);
	m->opts = opts;
	m->given = m->copies[side] = lt_tensor_ref(t);
	m->current[side] = true;
	lt_context_ref(opts.context);
	*out = m;
	return 0;
}

void lt_mirror_free(struct lt_mirror *m)
{
	if (!m)
		return;
	lt_fences_drain(&m->upload);
	if (m->copies[GPU])
		lt_storage_hold(m->copies[GPU]->storage, m->opts.stream);
	lt_tensor_unref(m->copies[HOST]);
	lt_tensor_unref(m->copies[GPU]);
	lt_context_unref(m->opts.context);
	free(m);
}

static int allocate(struct lt_mirror *m, enum side side, struct lt_error *err)
{
	struct lt_device device = { side == GPU ? LT_DEVICE_CUDA : LT_DEVICE_PINNED,
				    m->opts.device.index };
	struct lt_tensor *t;
	int ret = lt_tensor_describe_copy(&t, m->given, m->given->dtype, err);

	if (ret)
		return ret;
	ret = lt_storage_alloc(&t->storage, m->opts.context, device, t->span, err);
	return lt_tensor_return(&m->copies[side], t, ret);
}

static int refresh(struct lt_mirror *m, enum side side, struct lt_gpu *gpu, struct lt_error *err)
{
	const struct lt_tensor *to = m->copies[side], *from = m->copies[!side];
	struct lt_queue q = { gpu, m->opts.stream };
	int ret;

	if (!to->nbytes)
		return 0;
	ret = gpu->ops->copy(gpu, q.stream, side == GPU ? LT_COPY_TO_GPU : LT_COPY_FROM_GPU,
			     lt_tensor_address(to), lt_tensor_address(from), to->nbytes, err);
	if (ret)
		return ret;
	ret = side == GPU ? lt_fences_add(&m->upload, q, err) :
			    gpu->ops->stream_sync(gpu, q.stream, err);
	/* Nothing may be left in flight that no fence stands for. */
	if (ret)
		gpu->ops->stream_sync(gpu, q.stream, NULL);
	return ret;
}

static int access_side(struct lt_mirror *m, enum side side, enum lt_access access,
		       struct lt_error *err)
{
	bool writes = access != LT_ACCESS_READ;
	struct lt_gpu *gpu;
	int ret = lt_device_need_gpu(&gpu, m->opts.device, err);

	if (ret)
		return ret;
	if (access < LT_ACCESS_READ || access > LT_ACCESS_OVERWRITE)
		return lt_fail(err, -EINVAL, "there is no access number %u", access);
	if (writes && !lt_tensor_is_writable(m->given))
		return lt_fail(err, -EINVAL, "it is read-only, and so is its mirror");
	if (!m->copies[side] && (ret = allocate(m, side, err)))
		return ret;
	if (!m->current[side] && access != LT_ACCESS_OVERWRITE &&
	    (ret = refresh(m, side, gpu, err)))
		return ret;
	if (side == HOST && writes)
		lt_fences_drain(&m->upload);
	m->current[side] = true;
	m->current[!side] &= !writes;
	return 0;
}

static int get_side(struct lt_tensor **out, struct lt_mirror *m, enum side side,
		    enum lt_access access, struct lt_error *err)
{
	int ret = access_side(m, side, access, err);

	if (ret)
		return lt_fail_in(err, ret, "%s", LT_LABEL(m->given));
	*out = m->copies[side];
	return 0;
}

int lt_mirror_host(struct lt_tensor **out, struct lt_mirror *m, enum lt_access access,
		   struct lt_error *err)
{
	return get_side(out, m, HOST, access, err);
}

int lt_mirror_gpu(struct lt_tensor **out, struct lt_mirror *m, enum lt_access access,
		  struct lt_error *err)
{
	return get_side(out, m, GPU, access, err);
}

uint64_t lt_mirror_current(const struct lt_mirror *m)
{
	return (m->current[HOST] ? LT_MIRROR_HOST : 0) | (m->current[GPU] ? LT_MIRROR_GPU : 0);
}
