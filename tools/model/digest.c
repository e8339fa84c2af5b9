// SPDX-License-Identifier: MIT
/* Hashing tensors' values, in bounded memory. */
#include "model/model.h"
#include "model/xxh3.h"
#include "term/progress.h"
#include "util.h"

static xxh3_update_fn *update_for(enum lt_isa isa)
{
#ifdef __x86_64__
	if (isa != LT_ISA_PORTABLE)
		return isa == LT_ISA_AVX2 ? xxh3_update_avx2 : xxh3_update_avx512;
#endif
	return xxh3_update;
}

void digest_tensors(struct model *model, size_t first, size_t count,
		    struct lt_tensor *const *tensors, uint64_t *digests)
{
	enum lt_dtype *dtypes = new_array(count, sizeof(*dtypes));
	struct lt_scan_opts opts = scan_opts(dtypes, model->args);
	struct lt_tensor **present = new_array(count, sizeof(struct lt_tensor *));
	size_t *indices = new_array(count, sizeof(*indices)), used = 0;
	XXH3_state_t *state = must(XXH3_createState());
	xxh3_update_fn *update = update_for(lt_context_isa(model->args->context));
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
			update(state, span.data, span.nbytes);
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
