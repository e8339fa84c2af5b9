// SPDX-License-Identifier: MIT
/* The table of the names that scaled weights are stored under. lazytensor-scaled(7) lists them. */
#include "catalog/assemble/scaled/names.h"

/* The first row that matches counts. */
static const struct lt_weight_names rows[] = {
	{ "_packed", "_scale", "", .layout = lt_layout_packed },
	{ "qweight", "scales", "weight", .layout = lt_layout_qweight },
	{ "_blocks", "_scales", "", .layout = lt_layout_mx_blocks },
	{ ".blocks", ".scales", "", .layout = lt_layout_mx_blocks },
	{ "", "_scale_inv", "", .layout = lt_layout_plain_or_fp4 },
	{ "", "_scale", "", .layout = lt_layout_plain },
	{ "weight", "scale", "weight", .layout = lt_layout_plain_or_fp4 },
	{ "weight", "qscale_weight", "weight", .layout = lt_layout_plain_or_fp4 },
	{ "weight", "scale_weight", "weight", .layout = lt_layout_plain },
	{ "weight", "weight.absmax", "weight", .library = "bitsandbytes" },
	{ "weight", "SCB", "weight", .library = "bitsandbytes" },
	{ "weight", "scales", "weight", .library = "MLX or gpt-fast" },
	{ "weight", "weight_scales", "weight", .library = "EETQ" },
	{ "._data", "._scale", "", .library = "Quanto" },
	{ "_weight_qdata", "_weight_scale", "weight", .library = "torchao" },
	{ ".qdata", ".scale", ".qdata", .library = "torchao" },
	{ "compressed", "bitmask", "weight", .library = "a sparse bitmask" },
	{ "W_q", "scale", "weight", .library = "HQQ" },
	{ "q_weight", "q_scale", "weight", .library = "ExLlamaV2" },
	{ "trellis", "suh", "weight", .library = "ExLlamaV3" },
	{ "codes", "codebooks", "weight", .library = "AQLM" },
};

/* With any of these after its name or its module's, a weight is more than codes times scales. */
static const char *const unknown_of_weight[] = { "_codebook", "_offset" };
static const char *const unknown_of_module[] = { "pre_quant_scale", "pairs", "svdquant_lora_a" };

/* These only serve kernels that take the codes as they are stored. */
static const char *const unused_of_weight[] = { "_activation_scale", "_input_scale" };
static const char *const unused_of_module[] = { "input_scale",	      "input_zero_point",
						"input_global_scale", "input_scale_ub",
						"activation_scale",   "qscale_act",
						"scale_input",	      "comfy_quant" };

static bool is_minifloat(enum lt_dtype dtype)
{
	return lt_dtype_is_float(dtype) && lt_dtypes[dtype].word == 1 && dtype != LT_F8_E8M0;
}

bool lt_may_be_codes(const struct lt_entry *entry)
{
	enum lt_dtype_kind kind = lt_dtypes[entry->dtype].kind;

	if (kind == LT_KIND_SIGNED || kind == LT_KIND_UNSIGNED)
		return entry->rank >= 2 && lt_dtypes[entry->dtype].block_bytes <= 4;
	return entry->rank && is_minifloat(entry->dtype);
}

static bool ends(struct lt_str name, const char *ending)
{
	size_t len = strlen(ending);

	return name.len >= len && !memcmp(name.data + name.len - len, ending, len);
}

bool lt_is_bytes_as_floats(const struct lt_table *table, const struct lt_entry *entry)
{
	static const char ending[] = ".absmax";
	char name[512];
	size_t len = entry->name.len + strlen(ending);

	if (!lt_dtype_is_float(entry->dtype) || entry->rank != 2 || entry->shape[1] != 1 ||
	    !ends(entry->name, "weight") || len >= sizeof(name))
		return false;
	memcpy(mempcpy(name, entry->name.data, entry->name.len), ending, sizeof(ending));
	return lt_table_find_tied(table, (struct lt_str){ name, len });
}

static bool has_word(struct lt_str text, const char *word)
{
	return memmem(text.data, text.len, word, strlen(word));
}

const struct lt_entry *lt_weight_beside(const struct lt_weight *w, const struct lt_entry *scales)
{
	struct lt_str name = scales->name;
	const char *dot = memrchr(name.data, '.', name.len);
	struct lt_str module = { name.data, dot ? (size_t)(dot + 1 - name.data) : 0 };
	struct lt_str own = { name.data + module.len, name.len - module.len };

	/* A model that was simply cast to FP8 has any parameter of such a name in FP8 too. */
	if (!has_word(own, "scal") || has_word(own, "input") || has_word(own, "activation") ||
	    is_minifloat(scales->dtype))
		return NULL;
	if (ends(module, "weight."))
		return lt_weight_find(w, (struct lt_str){ module.data, module.len - 1 }, "");
	return lt_weight_find(w, module, "weight");
}

/* Integers are often data, with a scale that means something else. */
static bool is_named_as_weight(struct lt_str name)
{
	return ends(name, "weight") || ends(name, "_proj");
}

bool lt_is_named_as_codes(const struct lt_entry *entry)
{
	struct lt_str name = entry->name;

	if (ends(name, "qweight") || ends(name, "_packed") || ends(name, "_blocks"))
		return true;
	/* Wider integers under a weight's name are tables, such as a router's. */
	return is_named_as_weight(name) && lt_dtypes[entry->dtype].block_bytes == 1;
}

static bool find_stem(struct lt_str *stem, const struct lt_weight_names *row, struct lt_str codes,
		      enum lt_dtype dtype)
{
	*stem = (struct lt_str){ codes.data, codes.len - strlen(row->codes) };
	return ends(codes, row->codes) &&
	       (*row->decoded || is_minifloat(dtype) || is_named_as_weight(*stem));
}

bool lt_has_named_scales(struct lt_str codes, enum lt_dtype dtype,
			 bool (*exists)(void *arg, struct lt_str name), void *arg)
{
	for (const struct lt_weight_names *row = rows; row < rows + ARRAY_SIZE(rows); row++) {
		struct lt_str stem;
		char name[512], *end;

		if (!find_stem(&stem, row, codes, dtype) ||
		    stem.len + strlen(row->scales) >= sizeof(name))
			continue;
		end = stpcpy(mempcpy(name, stem.data, stem.len), row->scales);
		if (exists(arg, (struct lt_str){ name, (size_t)(end - name) }))
			return true;
	}
	return false;
}

const struct lt_weight_names *lt_weight_names_of(struct lt_weight *w)
{
	for (const struct lt_weight_names *row = rows; row < rows + ARRAY_SIZE(rows); row++) {
		struct lt_str stem;

		if (!find_stem(&stem, row, w->codes->name, w->codes->dtype))
			continue;
		w->scales = lt_weight_find(w, stem, row->scales);
		if (w->scales)
			return row;
	}
	return NULL;
}

static const struct lt_entry *find_unknown(const struct lt_weight *w)
{
	const struct lt_entry *found = NULL;

	for (size_t i = 0; !found && i < ARRAY_SIZE(unknown_of_weight); i++)
		found = lt_weight_find(w, w->name, unknown_of_weight[i]);
	for (size_t i = 0; !found && i < ARRAY_SIZE(unknown_of_module); i++)
		found = lt_weight_find(w, lt_weight_module(w), unknown_of_module[i]);
	return found;
}

int lt_weight_describe(struct lt_weight *w, const struct lt_weight_names *names,
		       struct lt_error *err)
{
	const struct lt_entry *unknown = find_unknown(w);
	int ret;

	if (names->library)
		return lt_fail(err, -ENOTSUP, "it has the layout of %s, which is not decoded",
			       names->library);
	if (unknown)
		return lt_fail(err, -ENOTSUP, "no known layout has '%s'", LT_SHOW(unknown->name));
	ret = lt_weight_check_entry(w->codes, err);
	if (!ret)
		ret = lt_weight_check_entry(w->scales, err);
	if (ret)
		return ret;
	w->entries[w->entry_count++] = w->scales;
	for (size_t i = 0; i < ARRAY_SIZE(unused_of_weight); i++)
		lt_weight_take(w, w->name, unused_of_weight[i]);
	for (size_t i = 0; i < ARRAY_SIZE(unused_of_module); i++)
		lt_weight_take(w, lt_weight_module(w), unused_of_module[i]);
	return names->layout(w, err);
}
