// SPDX-License-Identifier: MIT
/* Copying a model's configuration and tokenizer to the folder that it has been converted into. */
#include "model/side-files.h"

#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "model/config-text.h"
#include "model/side-io.h"
#include "util.h"

#define CONFIG "config.json"
#define SIDE_FILES                                                                                      \
	"@(*config.json|tokenizer*.json|special_tokens_map.json|added_tokens.json|*vocab*.@(json|txt)|" \
	"merges.txt|bpe.codes|*.model|tokenizer.model.*|*.spm|*.tiktoken|tekken.json|normalizer.json|"  \
	"chat_template.*)"
#define TEMPLATES "additional_chat_templates"
#define QUANT_CONFIGS "@(quantize_config|quant_config|hf_quant_config).json"

static bool is_named(const char *name, const char *pattern)
{
	return !fnmatch(pattern, name, FNM_EXTMATCH | FNM_PERIOD);
}

const char *weights_name(const struct model *model)
{
	const char *name = basename(lt_file_part(model->file, 0));

	if (is_named(name, "diffusion_pytorch_model[.-]*"))
		return "diffusion_pytorch_model.safetensors";
	return is_named(name, "adapter_model.*") ? ADAPTER_WEIGHTS : "model.safetensors";
}

/* A record of bytes is written as it is. */
static int upload_file(const char *folder, const char *name, char *text, size_t size,
		       struct lt_error *err)
{
	char *path = format("%s%s%s", folder, fnmatch("*/", folder, 0) ? "/" : "", name);
	struct lt_layout layout = { .size = sizeof(layout),
				    .dtype = LT_BYTES,
				    .itemsize = 1,
				    .rank = 1,
				    .shape = &(int64_t){ (int64_t)size } };
	struct lt_save_opts opts = { .size = sizeof(opts),
				     .flags = LT_SAVE_NO_CHECKSUMS,
				     .record_offsets = (uint64_t[2]){ 0 } };
	struct lt_save_item item = { .name = name };
	int ret = lt_tensor_wrap(&item.tensor, text, size, &layout, NULL, err);

	if (!ret)
		ret = lt_file_save(path, &item, 1, &opts, err);
	lt_tensor_unref(item.tensor);
	free(path);
	return ret;
}

static bool is_decoded(const struct model *model)
{
	return model->args->decode && lt_file_has_scales(model->file);
}

static void amend_config(char **text, const struct model *model)
{
	static const char *const parents[] = { NULL, "text_config", "vision_config" };
	static const char *const dtypes[] = { [LT_F16] = "\"float16\"",
					      [LT_BF16] = "\"bfloat16\"",
					      [LT_F32] = "\"float32\"",
					      [LT_F64] = "\"float64\"" };
	const char *dtype = model->args->as < ARRAY_SIZE(dtypes) ? dtypes[model->args->as] : NULL;

	config_set(text, NULL, "transformers_weights", NULL);
	for (size_t i = 0; i < ARRAY_SIZE(parents); i++) {
		if (is_decoded(model)) {
			config_set(text, parents[i], "quantization_config", NULL);
			config_set(text, parents[i], "compression_config", NULL);
		}
		if (dtype) {
			config_set(text, parents[i], "dtype", dtype);
			config_set(text, parents[i], "torch_dtype", dtype);
		}
	}
}

static void amend_merged_config(char **text, const struct merged *merged)
{
	char size[24];

	snprintf(size, sizeof(size), "%" PRId64, merged->vocabulary);
	if (merged->vocabulary) {
		config_set(text, NULL, "vocab_size", size);
		config_set(text, "text_config", "vocab_size", size);
	}
	if (merged->untied) {
		config_put(text, TIE_KEY, "false");
		config_set(text, "text_config", TIE_KEY, "false");
	}
}

struct copy {
	const struct model *model;
	const char *from, *to;
	bool in_place, has_code; /* the configuration names Python files as the model's code */
	const struct merged *merged;
	bool unlisted; /* @from is remote, and has proved to have no list */
};

static int copy_file(struct copy *c, const char *name, struct lt_error *err)
{
	char *path = path_in(c->model, c->from, name), *text = NULL, *before = NULL;
	struct stat st;
	size_t size = 0;
	int ret = 0;

	if (has_scheme(path) || (!stat(path, &st) && S_ISREG(st.st_mode)))
		ret = read_file(&text, &size, path, err);
	if (has_scheme(path) && is_absent(ret))
		ret = 0;
	if (!ret && text && !strcmp(name, CONFIG) && strlen(text) == size) {
		before = must(strdup(text));
		amend_config(&text, c->model);
		if (c->merged)
			amend_merged_config(&text, c->merged);
		size = strlen(text);
	}
	if (!ret && text && is_named(name, "*config.json"))
		c->has_code |= !!strstr(text, "\"auto_map\"");
	if (!ret && text && (!c->in_place || (before && strcmp(before, text) != 0)))
		ret = has_scheme(c->to) ? upload_file(c->to, name, text, size, err) :
					  replace_file(c->to, name, text, size, err);
	free(before);
	free(text);
	free(path);
	return ret;
}

/* Whether it describes the input in a way that no longer holds. */
static bool is_outdated(const struct copy *c, const char *name)
{
	if (c->merged &&
	    (!strcmp(name, ADAPTER_CONFIG) || (c->merged->from_adapter && !strcmp(name, CONFIG))))
		return true;
	return is_decoded(c->model) && is_named(name, QUANT_CONFIGS);
}

/* These are tried by name, as a web server cannot list, and a bucket may not allow it. */
static const char *const usual_names[] = {
	CONFIG,
	ADAPTER_CONFIG,
	"generation_config.json",
	"preprocessor_config.json",
	"processor_config.json",
	"quantize_config.json",
	"quant_config.json",
	"hf_quant_config.json",
	"tokenizer.json",
	"tokenizer_config.json",
	"tokenizer.model",
	"special_tokens_map.json",
	"added_tokens.json",
	"vocab.json",
	"vocab.txt",
	"merges.txt",
	"spiece.model",
	"sentencepiece.bpe.model",
	"tekken.json",
	"chat_template.jinja",
	"chat_template.json",
	NULL,
};

struct matching {
	struct copy *copy;
	const char *pattern;
	int ret;
	struct lt_error failure;
};

static int copy_if_matches(const char *name, bool is_folder, void *arg)
{
	struct matching *m = arg;

	if (is_folder || !is_named(name, m->pattern) || is_outdated(m->copy, name))
		return 0;
	return m->ret = copy_file(m->copy, name, &m->failure);
}

static int copy_matches(struct copy *c, const char *pattern, struct lt_error *err)
{
	struct matching m = { .copy = c, .pattern = pattern };
	int ret = lt_folder_list(c->from, copy_if_matches, &m, NULL, err);

	if (has_scheme(c->from) && (ret == -ENOTSUP || is_absent(ret))) {
		c->unlisted = true;
		ret = 0;
		for (const char *const *name = usual_names; !ret && *name; name++)
			ret = copy_if_matches(*name, false, &m);
	}
	if (m.ret)
		*err = m.failure;
	return m.ret ? m.ret : ret;
}

static int take_none(const char *name, bool is_folder, void *arg)
{
	return 0;
}

/* A tokenizer with several chat templates has all but its default in a folder. */
static int copy_templates(const struct copy *c, struct lt_error *err)
{
	char *from = format("%s/" TEMPLATES, c->from), *to = format("%s/" TEMPLATES, c->to);
	int ret = c->unlisted ? -ENOENT : lt_folder_list(from, take_none, NULL, NULL, err);
	struct copy inner = *c;

	inner.from = from;
	inner.to = to;
	if (ret == -ENOENT || ret == -ENOTDIR)
		ret = 0;
	else if (!ret && !has_scheme(to) && mkdir(to, 0777) && errno != EEXIST)
		ret = fail_with_errno(to, "written", err);
	else if (!ret)
		ret = copy_matches(&inner, "*.jinja", err);
	free(to);
	free(from);
	return ret;
}

static char *folder_of(const struct model *model)
{
	const char *part = lt_file_part(model->file, 0);
	int len = (int)(basename(part) - part);

	return has_scheme(part) ? format("%.*s", len - 1, part) : format("%.*s.", len, part);
}

/* An export has other names for the weights, and an archive may lie beside any other model. */
static bool has_side_files(const struct model *model, const char *folder)
{
	return is_named(lt_file_format(model->file), "@(safetensors|torch|dcp)") &&
	       (has_file(model, folder, CONFIG) || has_file(model, folder, ADAPTER_CONFIG));
}

bool is_adapter_folder(const char *folder)
{
	char *bare = format("%.*s", (int)strlen(folder) - !fnmatch("*/", folder, 0), folder);
	bool found = has_file(NULL, bare, ADAPTER_CONFIG);

	free(bare);
	return found;
}

char *read_side_file(const struct model *model, const char *name)
{
	char *from = folder_of(model), *path = path_in(model, from, name), *text = NULL;
	struct lt_error err;
	size_t size;

	if (has_side_files(model, from) && has_file(model, from, name) &&
	    read_file(&text, &size, path, &err))
		die_at(path, NULL, "it cannot be read: %s", strerror(-err.code));
	free(path);
	free(from);
	return text;
}

bool needs_tied_names(const struct model *model)
{
	char *from = folder_of(model), *path = path_in(model, from, CONFIG), *text = NULL;
	struct lt_error err;
	size_t size;
	bool needs = has_side_files(model, from) &&
		     (read_file(&text, &size, path, &err) || !config_is_true(text, TIE_KEY));

	free(text);
	free(path);
	free(from);
	return needs;
}

int copy_side_files(const struct model *model, const char *out, const struct merged *merged,
		    struct lt_error *err)
{
	char *from = folder_of(model);
	struct copy c = { model, from, out, false, false, merged, false };
	struct stat a, b;
	int ret = 0;

	c.in_place =
		!stat(from, &a) && !stat(out, &b) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
	/* Without a configuration, it is no model's folder, and its files are not the model's. */
	if (has_side_files(model, from))
		ret = copy_matches(&c, SIDE_FILES, err);
	else if (!strcmp(lt_file_format(model->file), "zip"))
		warn_at(out,
			"it has only the weights; for any configuration and tokenizer in the archive, unzip that and convert its folder");
	if (!ret && has_side_files(model, from))
		ret = copy_templates(&c, err);
	if (!ret && c.has_code)
		ret = copy_matches(&c, "*.py", err);
	if (!ret && c.has_code && c.unlisted)
		warn_at(out,
			"the model's Python files were not copied, as its folder cannot be listed");
	free(from);
	return ret;
}
