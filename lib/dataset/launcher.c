// SPDX-License-Identifier: MIT
/* A process's rank, as its launcher has left it in the environment. */
#include <lazytensor/loader.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"
#include "base/util.h"

/* Innermost first: srun may start mpirun or torchrun, whose workers inherit its variables. */
static const struct launcher {
	const char *rank, *world, *unless;
} launchers[] = {
	{ "RANK", "WORLD_SIZE", NULL },
	{ "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", NULL },
	{ "PMI_RANK", "PMI_SIZE", NULL },
	/* SLURM_NTASKS is set for a batch script too. Of `srun --pty`, one task has the shell. */
	{ "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_PTY_PORT" },
};

static bool parse(uint32_t *out, const char *text)
{
	unsigned long long number = strtoull(text, NULL, 10);

	*out = (uint32_t)number;
	return !text[strspn(text, "0123456789")] && number <= UINT32_MAX;
}

int lt_launcher_rank(uint32_t *rank, uint32_t *world, struct lt_error *err)
{
	*rank = 0;
	*world = 1;
	for (const struct launcher *l = launchers; l < launchers + ARRAY_SIZE(launchers); l++) {
		const char *r = getenv(l->rank), *w = getenv(l->world);

		if (!r || !w || !*r || !*w || (l->unless && getenv(l->unless)))
			continue;
		if (parse(rank, r) && parse(world, w) && *rank < *world)
			return 0;
		return lt_fail(
			err, -EINVAL,
			"the environment has %s=%s and %s=%s, which is no rank in that world; correct them, or give the loader its rank and world",
			l->rank, LT_SHOW(lt_cstr(r)), l->world, LT_SHOW(lt_cstr(w)));
	}
	return 0;
}
