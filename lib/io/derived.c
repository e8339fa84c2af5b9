// SPDX-License-Identifier: MIT
/* Reading a source that is computed from its inputs. */
#include "io/derived.h"

#include <stdlib.h>

#include "base/error.h"

/* Reads as much of the range as one call of make can give, and shortens *@length to that. */
static int read_some(struct lt_source *source, char *out, uint64_t offset, uint64_t *length,
		     struct lt_error *err)
{
	const struct lt_derived_ops *kind = (const struct lt_derived_ops *)source->ops;
	struct lt_range ranges[LT_NEEDS_MAX];
	size_t count = source->ops->needs(source, offset, length, ranges);
	const char *in[LT_NEEDS_MAX];
	uint64_t total = 1;
	char *buf, *at;
	int ret = 0;

	for (size_t i = 0; i < count; i++)
		total += ranges[i].length;
	at = buf = malloc(total);
	if (!buf)
		return lt_fail_nomem(err);
	for (size_t i = 0; !ret && i < count; at += ranges[i++].length) {
		in[i] = at;
		ret = lt_source_read(ranges[i].source, at, ranges[i].length, ranges[i].offset, err);
		if (ret && ranges[i].source != source->parent)
			lt_fail_in(err, ret, "%s", ranges[i].source->name);
	}
	if (!ret)
		ret = kind->make(source, out, offset, *length, in, err);
	free(buf);
	return ret;
}

int lt_derived_readv(struct lt_source *source, struct iovec *iov, int count, uint64_t offset,
		     struct lt_error *err)
{
	int ret = 0;

	for (; !ret && count--; offset += iov++->iov_len) {
		for (uint64_t length, done = 0; !ret && done < iov->iov_len; done += length) {
			length = iov->iov_len - done;
			ret = read_some(source, (char *)iov->iov_base + done, offset + done,
					&length, err);
		}
	}
	return ret;
}
