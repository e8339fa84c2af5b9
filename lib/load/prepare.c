// SPDX-License-Identifier: MIT
/* Paying a first load's fixed costs ahead of it. */
#include "base/error.h"
#include "compute/gpu/gpu.h"
#include "device/copy-queue.h"
#include "load/staging.h"

static int prepare_gpu(struct lt_context *ctx, struct lt_staging *staging, struct lt_gpu *gpu,
		       struct lt_error *err)
{
	struct lt_copy_queue *copy_queue;
	int ret = lt_gpu_preload(gpu, err);

	if (!ret)
		ret = lt_staging_pin(staging, gpu, err);
	if (!ret)
		ret = lt_copy_queue_get(&copy_queue, ctx, gpu, err);
	if (ret)
		return ret;
	/* An event for each chunk, and two for following the caller's stream. */
	ret = lt_copy_queue_reserve(copy_queue, lt_staging_quota(staging, 0) + 2, err);
	lt_copy_queue_put(copy_queue);
	return ret;
}

int lt_context_prepare(struct lt_context *ctx, struct lt_device device, struct lt_error *err)
{
	struct lt_staging *staging;
	struct lt_pool *pool;
	struct lt_gpu *gpu;
	int ret = lt_device_gpu(&gpu, device, err);

	ctx = lt_context_or_default(ctx);
	if (!ret)
		ret = lt_context_pool(&pool, ctx, err);
	if (!ret)
		ret = lt_pool_start_all(pool, err);
	if (!ret)
		ret = lt_context_engine(ctx, NULL, err);
	if (ret >= 0)
		ret = lt_context_staging(&staging, ctx, err);
	if (ret || lt_device_is_host(device))
		return ret;
	ret = prepare_gpu(ctx, staging, gpu, err);
	return ret ? lt_fail_in(err, ret, "cannot prepare cuda:%d", device.index) : 0;
}
