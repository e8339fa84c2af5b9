// SPDX-License-Identifier: MIT
/* Reading quantization_config, in the forms that the quantising libraries write. */
#include "catalog/assemble/scaled/config.h"

#include <jansson.h>

#include "catalog/catalog.h"

#define KEY "quantization_config"
#define SIZE_MAX_IN_CONFIG 0x1p31

#define unsupported(c, ...) snprintf((c)->unsupported, sizeof((c)->unsupported), __VA_ARGS__)

static bool is_among(const char *text, const char *const *choices)
{
	while (*choices && strcasecmp(text, *choices) != 0)
		choices++;
	return *choices;
}

#define IS_AMONG(text, ...) is_among(text, (const char *const[]){ __VA_ARGS__, NULL })

/* The value of the first key that is there and not null. */
static const json_t *either(const json_t *object, const char *key, const char *other)
{
	const json_t *value = json_object_get(object, key);

	return value && !json_is_null(value) ? value : json_object_get(object, other);
}

static const char *text_or(const json_t *value, const char *otherwise)
{
	return json_is_string(value) ? json_string_value(value) : otherwise;
}

/* 0 for what is no size, such as the -1 that stands for a whole row. */
static uint64_t size_of(const json_t *value)
{
	double size = json_number_value(value);

	return size >= 1 && size < SIZE_MAX_IN_CONFIG ? (uint64_t)size : 0;
}

static void add_block(struct lt_quant_config *c, uint64_t rows, uint64_t columns)
{
	for (size_t i = 0; i < c->block_count; i++)
		if (c->blocks[i].rows == rows && c->blocks[i].columns == columns)
			return;
	if (rows && columns && c->block_count == LT_BLOCK_SHAPES_MAX)
		unsupported(c, "it has more shapes of block than the limit of %d",
			    LT_BLOCK_SHAPES_MAX);
	else if (rows && columns)
		c->blocks[c->block_count++] = (struct lt_block_shape){ rows, columns };
}

/* From the whole configuration, or from its part for some of the layers. */
static void add_sizes(struct lt_quant_config *c, const json_t *part)
{
	const json_t *block = either(part, "weight_block_size", "block_structure");
	const json_t *order = either(part, "actorder", "desc_act");
	uint64_t bits = size_of(either(part, "num_bits", "bits"));

	add_block(c, size_of(json_array_get(block, 0)), size_of(json_array_get(block, 1)));
	add_block(c, 1, size_of(either(part, "group_size", "q_group_size")));
	c->bits |= bits <= 8 ? 1U << bits : 0;
	c->has_zeros |= json_is_false(json_object_get(part, "symmetric"));
	c->has_groups |= json_is_true(order) || IS_AMONG(text_or(order, ""), "group", "dynamic");
}

static void read_compressed_tensors(struct lt_quant_config *c, const json_t *root)
{
	const char *sparse = text_or(
		json_object_get(json_object_get(root, "sparsity_config"), "format"), "dense");
	const char *format = text_or(json_object_get(root, "format"), "");

	if (!IS_AMONG(sparse, "dense") || IS_AMONG(format, "marlin-24"))
		unsupported(c, "its format is '%.40s'",
			    LT_SHOW(lt_cstr(IS_AMONG(sparse, "dense") ? format : sparse)));
	else if (json_object_size(json_object_get(root, "transform_config")))
		unsupported(c, "its transform_config has rotated the weights");
}

static void read_gptq(struct lt_quant_config *c, const json_t *root)
{
	const char *format = text_or(either(root, "checkpoint_format", "format"), "gptq");

	if (json_is_true(json_object_get(root, "is_marlin_format")))
		format = "marlin";
	if (IS_AMONG(format, "gptq", "gptq_v2"))
		c->gptq = IS_AMONG(format, "gptq") ? LT_GPTQ_V1 : LT_GPTQ_V2;
	else
		unsupported(c, "its GPTQ format is '%.40s'", LT_SHOW(lt_cstr(format)));
}

static void read_awq(struct lt_quant_config *c, const json_t *root)
{
	const char *version = text_or(either(root, "version", "format"), "gemm");

	c->has_zeros = !json_is_false(json_object_get(root, "zero_point"));
	if (!IS_AMONG(version, "gemm"))
		unsupported(c, "its AWQ version is '%.40s'", LT_SHOW(lt_cstr(version)));
}

static void read_method(struct lt_quant_config *c, const json_t *root, const char *method)
{
	const char *name;
	json_t *part;

	c->found = true;
	add_sizes(c, root);
	json_object_foreach(json_object_get(root, "config_groups"), name, part)
		add_sizes(c, json_object_get(part, "weights"));
	json_object_foreach(json_object_get(root, "dynamic"), name, part)
		add_sizes(c, part);

	if (IS_AMONG(method, "compressed-tensors", "sparseml"))
		read_compressed_tensors(c, root);
	else if (IS_AMONG(method, "gptq"))
		read_gptq(c, root);
	else if (IS_AMONG(method, "awq"))
		read_awq(c, root);
	else if (!IS_AMONG(method, "", "fp8", "fbgemm_fp8", "mxfp4", "mxfp8", "modelopt",
			   "modelopt_fp4", "modelopt_mixed"))
		unsupported(c, "its quant_method is '%.40s'", LT_SHOW(lt_cstr(method)));
}

static void read_model(struct lt_quant_config *c, const json_t *root)
{
	const json_t *own = either(root, KEY, "compression_config");
	const char *model = text_or(json_object_get(root, "model_type"), "");

	if (!json_is_object(own))
		own = json_object_get(json_object_get(root, "text_config"), KEY);
	if (json_is_object(own))
		read_method(c, own, text_or(json_object_get(own, "quant_method"), ""));
	c->has_conv1d = IS_AMONG(model, "gpt2", "openai-gpt", "imagegpt", "decision_transformer");
}

int lt_quant_config_read(struct lt_quant_config *config, struct lt_source *file,
			 struct lt_error *err)
{
	/* Before transformers took them up, AutoGPTQ and AutoAWQ wrote only files of their own. */
	static const struct {
		const char *name, *method;
	} places[] = { { "config.json", NULL },
		       { "quantize_config.json", "gptq" },
		       { "quant_config.json", "awq" } };
	struct lt_str folder = lt_path_folder(file->name);

	*config = (struct lt_quant_config){ 0 };
	if (!lt_source_base(file)->facts.by_name)
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(places) && !config->found; i++) {
		const char *path = LT_PATH("%.*s%s", (int)folder.len, folder.data, places[i].name);
		json_t *root;
		int ret = lt_config_read(&root, lt_opener_of(file), path,
					 places[i].method ? "bit" : "ion_config\"", err);

		if (ret)
			return ret;
		if (!places[i].method)
			read_model(config, root);
		else if (root)
			read_method(
				config, root,
				text_or(json_object_get(root, "quant_method"), places[i].method));
		json_decref(root);
	}
	return 0;
}
