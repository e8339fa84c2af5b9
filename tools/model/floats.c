// SPDX-License-Identifier: MIT
/* Going over a tensor's values as doubles, in bounded memory. */
#include <inttypes.h>

#include "model/model.h"
#include "model/values.h"
#include "term/output.h"
#include "util.h"

int scan_doubles(struct lt_tensor *t, const struct args *args, doubles_fn *fn, void *arg,
		 struct lt_error *err)
{
	struct lt_scan_opts opts = scan_opts(&(enum lt_dtype){ LT_F64 }, args);
	struct lt_scan *scan;
	struct lt_span span;
	int ret = lt_scan_start(&scan, &t, 1, &opts, err);

	if (ret)
		return ret;
	while ((ret = lt_scan_next(scan, LT_FOREVER, &span, err)) > 0)
		if (!fn(span.data, span.nbytes / sizeof(double), span.offset / sizeof(double), arg))
			break;
	lt_scan_free(scan);
	return ret < 0 ? ret : 0;
}

static json_t *position_json(const struct lt_tensor *t, uint64_t position)
{
	json_t *index = must(json_array());
	uint64_t stride = lt_tensor_numel(t);

	for (uint32_t d = 0; d < lt_tensor_rank(t); d++) {
		stride /= (uint64_t)lt_tensor_shape(t)[d];
		append_json(index, json_integer((json_int_t)(position / stride)));
		position %= stride;
	}
	return index;
}

char *nonfinite_text(const struct lt_tensor *t, const struct nonfinite *found, const char *what)
{
	json_t *index = position_json(t, found->first);
	char *place = must(json_dumps(index, 0));
	char *text = format("%" PRIu64 " %s%s at %s", found->count, what,
			    found->count > 1 ? ", first" : "", place);

	free(place);
	json_decref(index);
	return text;
}

json_t *nonfinite_json(const struct lt_tensor *t, const struct nonfinite *found)
{
	return found->count ? position_json(t, found->first) : json_null();
}
