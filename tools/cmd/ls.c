// SPDX-License-Identifier: MIT
/* tensor-inspect ls */
#include "commands.h"
#include "render/listing.h"
#include "util.h"

int cmd_ls(const struct args *args)
{
	struct model model;
	int status;

	model_open(&model, args);
	print_listing(&model, args, NULL);
	status = model.failure_count && !model.count ? EXIT_REFUSED : 0;
	model_close(&model);
	return status;
}
