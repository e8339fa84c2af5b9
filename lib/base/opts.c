// SPDX-License-Identifier: MIT
/* Copies options structs between a caller and a library that may differ in age. */
#include "base/opts.h"

#include "base/error.h"
#include "base/util.h"

/* Far above any struct that will be, and below most uninitialised values. */
#define OPTS_MAX 4096

static int read_size(size_t *given, const void *user, struct lt_error *err)
{
	memcpy(given, user, sizeof(*given));
	if (*given < sizeof(*given) || *given > OPTS_MAX || *given % sizeof(*given))
		return lt_fail(err, -EINVAL,
			       "a struct's size field is %zu; set it to the struct's sizeof",
			       *given);
	return 0;
}

int lt_opts_copy(void *ours, size_t size, const void *user, struct lt_error *err)
{
	size_t given;

	memset(ours, 0, size);
	if (!user)
		return 0;
	if (read_size(&given, user, err))
		return -EINVAL;
	for (size_t i = size; i < given; i++)
		if (((const char *)user)[i])
			return lt_fail(
				err, -EINVAL,
				"an option at byte %zu is newer than liblazytensor " PACKAGE_VERSION,
				i);
	memcpy(ours, user, lt_min(given, size));
	return 0;
}

int lt_opts_return(void *user, const void *ours, size_t size, struct lt_error *err)
{
	size_t given;

	if (read_size(&given, user, err))
		return -EINVAL;
	given = lt_min(given, size);
	memcpy(user, ours, given);
	memcpy(user, &given, sizeof(given));
	return 0;
}

int lt_flags_check(uint64_t flags, uint64_t known, struct lt_error *err)
{
	if (flags & ~known)
		return lt_fail(err, -EINVAL, "flags %#" PRIx64 " have no meaning here",
			       flags & ~known);
	return 0;
}
