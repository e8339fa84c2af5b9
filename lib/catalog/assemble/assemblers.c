// SPDX-License-Identifier: MIT
/* The table of assemblers. */
#include "catalog/assemble/assembler.h"

const struct lt_assembler *const lt_assemblers[] = {
	/* Before the index, which takes any JSON. */
	&lt_assembler_datasets,
	&lt_assembler_index,
	&lt_assembler_split,
	&lt_assembler_megatron,
	&lt_assembler_onnx,
	&lt_assembler_ties,
	&lt_assembler_scaled,
	&lt_assembler_prefix,
	&lt_assembler_extracted,
	&lt_assembler_dcp,
	NULL,
};
