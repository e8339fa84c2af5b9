// SPDX-License-Identifier: MIT
/* tensor-inspect ls lists the tensors, from the headers alone. */
#include "commands.h"
#include "model/scaling.h"
#include "render/listing.h"
#include "survey/survey.h"

int cmd_ls(const struct args *args)
{
	struct model model;
	int status = args->config ? -1 : survey_samples(args, false);

	if (status < 0 && !args->config)
		status = list_components(args);
	if (status >= 0)
		return status;
	model_open(&model, args->path, args);
	model_find_scalings(&model);
	print_listing(&model, NULL);
	status = model_close(&model);
	/* A listing that has anything in it is a success. */
	return model.count ? 0 : status;
}
