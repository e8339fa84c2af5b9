/* SPDX-License-Identifier: MIT */
/* Where a tensor's bytes live. */
#ifndef LAZYTENSOR_DEVICE_H
#define LAZYTENSOR_DEVICE_H

#include <lazytensor/base.h>

#ifdef __cplusplus
extern "C" {
#endif

enum lt_device_type {
	LT_DEVICE_CPU,
	LT_DEVICE_CUDA,
	LT_DEVICE_PINNED, /* host memory registered with CUDA, which GPUs copy from directly */
};

/** Passed by value. All zeros is the CPU. */
struct lt_device {
	enum lt_device_type type;
	int index;
};

/**
 * Read "cpu", "cuda", "cuda:N", "pinned" or "pinned:N". Does not touch the driver.
 * @return 0 or -EINVAL.
 */
int lt_device_parse(struct lt_device *out, const char *text, struct lt_error *err);

/**
 * Make a device ready now, which otherwise happens on its first use. Safe from any thread.
 * @return 0, -EINVAL, or -ENODEV with the reason: no CUDA built in, no driver or such GPU, a fork.
 */
int lt_device_init(struct lt_device device, struct lt_error *err);

struct lt_device_info {
	size_t size;
	uint64_t free_bytes, total_bytes;
	uint32_t major, minor; /* the compute capability */
	uint32_t driver_version; /* the latest CUDA that the driver runs: 12040 is 12.4 */
	uint32_t multiprocessors;
	char name[256];
};

/** How many GPUs there are; or -ENODEV, with the reason why there are none. */
int lt_device_count(struct lt_error *err);

/**
 * Make a GPU ready, and fill in @p info, whose size the caller has set.
 * @return 0, -EINVAL, -ENODEV or -EIO.
 */
int lt_device_query(struct lt_device_info *info, struct lt_device device, struct lt_error *err);

#ifdef __cplusplus
}
#endif

#endif
