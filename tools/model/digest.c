// SPDX-License-Identifier: MIT
/* Hashing tensors' values, in bounded memory. */
#include <xxhash.h>
#ifdef HAVE_XXH_DISPATCH
#include <xxh_x86dispatch.h> /* picks AVX2 or AVX-512 at run time */
#endif

#include "model/model.h"
#include "term/progress.h"
#include "util.h"

void digest_tensors(struct model *model, size_t first, size_t count,
		    struct lt_tensor *const *tensors, uint64_t *digests)
{
	enum lt_dtype *dtypes = new_array(count, sizeof(*dtypes));
	struct lt_scan_opts opts = scan_opts(dtypes, model->args);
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
		dtypes[used] = lt_tensor_dtype_as(tensors[i], model->args->as);
		indices[used++] = first + i;
	}
	check(lt_scan_start(&scan, present, used, &opts, &err), &err);

	XXH3_64bits_reset(state);
	while ((ret = lt_scan_next(scan, LT_FOREVER, &span, &err))) {
		if (span.index == SIZE_MAX)
			die(&err);
		progress_add(span.nbytes);
		if (ret < 0)
			model_fail(model, indices[span.index], &err);
		else
			XXH3_64bits_update(state, span.data, span.nbytes);
		if (ret > 0 && !span.last)
			continue;
		digests[indices[span.index]] = XXH3_64bits_digest(state);
		XXH3_64bits_reset(state);
	}
	lt_scan_free(scan);
	XXH3_freeState(state);
	free(indices);
	free(present);
	free(dtypes);
}
