// SPDX-License-Identifier: MIT
/* Hashing tensors' values, in bounded memory. */
#include <xxhash.h>
#ifdef HAVE_XXH_DISPATCH
#include <xxh_x86dispatch.h> /* picks AVX2 or AVX-512 at run time */
#endif

#include "model/model.h"
#include "term/progress.h"
#include "util.h"

void digest_tensors(const struct model *model, struct lt_tensor *const *tensors, size_t count,
		    const struct args *args, digest_fn *fn, void *arg)
{
	enum lt_dtype *dtypes = new_array(count, sizeof(*dtypes));
	struct lt_scan_opts opts = scan_opts(model->context, dtypes, args);
	struct lt_tensor **present = new_array(count, sizeof(struct lt_tensor *));
	size_t *indices = new_array(count, sizeof(*indices)), used = 0;
	XXH3_state_t *state = must(XXH3_createState());
	struct lt_error err;
	struct lt_scan *scan;
	struct lt_span span;
	int ret;

	for (size_t i = 0; i < count; i++) {
		if (!tensors[i])
			continue;
		present[used] = tensors[i];
		dtypes[used] = lt_tensor_dtype_as(tensors[i], args->as);
		indices[used++] = i;
	}
	if (lt_scan_start(&scan, present, used, &opts, &err))
		die(&err);

	XXH3_64bits_reset(state);
	while ((ret = lt_scan_next(scan, LT_FOREVER, &span, &err))) {
		if (span.index == SIZE_MAX)
			die(&err);
		progress_add(span.nbytes);
		if (ret > 0)
			XXH3_64bits_update(state, span.data, span.nbytes);
		if (ret > 0 && !span.last)
			continue;
		fn(indices[span.index], XXH3_64bits_digest(state), ret < 0 ? &err : NULL, arg);
		XXH3_64bits_reset(state);
	}
	lt_scan_free(scan);
	XXH3_freeState(state);
	free(indices);
	free(present);
	free(dtypes);
}
