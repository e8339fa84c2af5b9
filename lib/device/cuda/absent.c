// SPDX-License-Identifier: MIT
/* Stands in for the CUDA back end in a build without it. */
#include "base/error.h"
#include "device/device.h"

int lt_cuda_count(struct lt_error *err)
{
	return lt_fail(
		err, -ENODEV,
		"this liblazytensor was built without CUDA; configure it again where the toolkit's cuda.h is");
}

int lt_cuda_open(struct lt_gpu **out, int index, struct lt_error *err)
{
	return lt_cuda_count(err);
}

int lt_cuda_find(const char *bus, struct lt_error *err)
{
	return lt_cuda_count(err);
}

bool lt_cuda_is_active(int index)
{
	return false;
}
