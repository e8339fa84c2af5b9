// SPDX-License-Identifier: MIT
/* Where a folder cannot be listed, as on a web server, asking for the names that models have. */
#include "base/error.h"
#include "catalog/catalog.h"
#include "catalog/parallel.h"

#define WHOLE_OR_SHARDED(name) name, name LT_INDEX_ENDING

static const char *const usual_names[] = {
	WHOLE_OR_SHARDED("model.safetensors"),
	WHOLE_OR_SHARDED("model.safetensors" LT_PACKED_ENDING),
	WHOLE_OR_SHARDED("pytorch_model.bin"),
	WHOLE_OR_SHARDED("diffusion_pytorch_model.safetensors"),
	WHOLE_OR_SHARDED("diffusion_pytorch_model.bin"),
	"adapter_model.safetensors",
	"adapter_model.bin",
	"model.onnx",
	"config.json",
	".metadata",
};

struct guesses {
	struct lt_listing *found;
	struct lt_opener opener;
	const char *folder;
	int answers[ARRAY_SIZE(usual_names)];
	size_t refused;
};

static int ask(void *arg, size_t index, struct lt_error *err)
{
	struct guesses *g = arg;
	char *path = lt_path_join(lt_cstr(g->folder), usual_names[index]);
	struct lt_source *file;
	/* An open says why it fails, and a probe does not. */
	int ret = path ? lt_scheme_open(&file, g->opener.ctx, path, err) : lt_fail_nomem(err);

	free(path);
	if (!ret)
		lt_source_unref(file);
	g->answers[index] = ret;
	return ret == -ENOENT || ret == -EACCES || ret == -EISDIR ? 0 : ret;
}

static int collect(void *arg, size_t index, struct lt_error *err)
{
	struct guesses *g = arg;

	g->refused += g->answers[index] == -EACCES;
	return g->answers[index] ? 0 :
				   lt_listing_add(g->found, usual_names[index], LT_NAME_FILE, err);
}

int lt_folder_guess(struct lt_listing *out, struct lt_opener opener, const char *folder,
		    struct lt_error *err)
{
	struct guesses g = { out, opener, folder, .refused = 0 };
	struct lt_open_jobs jobs = { ARRAY_SIZE(usual_names), ask, collect, &g };
	int ret;

	*out = (struct lt_listing){ 0 };
	ret = lt_open_parallel(&jobs, opener.ctx, folder, err);
	if (!ret && !out->count)
		ret = lt_fail(
			err, g.refused ? -EACCES : -ENOENT,
			"%s: the server %s, and cannot list a folder; name a file or an index",
			folder,
			g.refused ? "gives no permission for a model of a usual name there" :
				    "has no model of a usual name there");
	if (ret)
		lt_listing_destroy(out);
	else
		lt_listing_sort(out);
	return ret;
}
