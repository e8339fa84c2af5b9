// SPDX-License-Identifier: MIT
/* What the name of a file says about its place in a model's folder. */
#include "format/weights-name.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/shard-name.h"
#include "base/util.h"

#define DIGITS "0123456789"
#define STANDARD_STEM "?(pytorch_|diffusion_pytorch_|adapter_)model"

static const char *const format_patterns[] = {
	[LT_WEIGHTS_SAFETENSORS] = "*.safetensors",
	[LT_WEIGHTS_TORCH] = "@(*pytorch_model*|adapter_model*).bin",
	[LT_WEIGHTS_GGUF] = "*.gguf",
	[LT_WEIGHTS_NUMPY] = "*.np[yz]",
	[LT_WEIGHTS_CHECKPOINT] = "*.@(pt|pth|pth.tar|ckpt|bin|distcp)",
};

static bool matches(const struct lt_weights_name *file, const char *pattern)
{
	return lt_path_matches(pattern, file->whole, FNM_CASEFOLD);
}

static void cut(char *from, const char *to)
{
	memmove(from, to, strlen(to) + 1);
}

/* "model.safetensors.index.fp16.json" is the index of "model.fp16.safetensors". */
static bool parse_index(struct lt_weights_name *file)
{
	const char *mark = strcasestr(file->name, ".index"), *ending, *tag;
	struct lt_str base = { file->name, 0 };

	if (!mark || !lt_path_matches("*@(.index|.@(safetensors|bin)?(.ltz).index*).json",
				      file->name, FNM_CASEFOLD))
		return false;
	tag = mark + strlen(".index");
	base.len = (size_t)(mark - file->name);
	file->packed = lt_str_ends(base, LT_PACKED_ENDING);
	if (file->packed)
		base.len -= strlen(LT_PACKED_ENDING);
	ending = memrchr(base.data, '.', base.len);
	if (!ending)
		ending = base.data + base.len;
	snprintf(file->whole, sizeof(file->whole), "%.*s%.*s%.*s", (int)(ending - base.data),
		 base.data, (int)(strrchr(tag, '.') - tag), tag,
		 (int)(base.data + base.len - ending), ending);
	return true;
}

/* Writers differ in how many digits they give, and in what comes before and after. */
static bool parse_shard(struct lt_weights_name *file)
{
	for (char *of = strstr(file->whole, "-of-"); of; of = strstr(of + 1, "-of-")) {
		char *first = of, *total = of + strlen("-of-");

		while (first > file->whole && strchr(DIGITS, first[-1]))
			first--;
		if (first == of || !strspn(total, DIGITS))
			continue;
		file->digits_at = (size_t)(first - file->whole);
		file->digits = (size_t)(of - first);
		file->number = strtoul(first, NULL, 10);
		file->total = strtoul(total, NULL, 10);
		if (first > file->whole && strchr("-_.", first[-1]))
			first--;
		if ((size_t)(first - file->whole) >= LT_SHARD_TAG_LEN &&
		    lt_shard_tag_time(first - LT_SHARD_TAG_LEN) >= 0)
			first -= LT_SHARD_TAG_LEN;
		cut(first, total + strspn(total, DIGITS));
		return true;
	}
	return false;
}

void lt_weights_name_parse(struct lt_weights_name *out, const char *name)
{
	struct lt_str plain = lt_path_unpacked(name);

	*out = (struct lt_weights_name){ .name = name, .packed = name[plain.len] };
	snprintf(out->whole, sizeof(out->whole), "%.*s", (int)plain.len, plain.data);
	if (parse_index(out))
		out->form = LT_FORM_INDEX;
	else if (parse_shard(out))
		out->form = LT_FORM_SHARD;
	while (out->format < LT_WEIGHTS_UNKNOWN && !matches(out, format_patterns[out->format]))
		out->format++;
}

/* Without its ending, and with "model" for "pytorch_model". */
static const char *stem(char *buf, const struct lt_weights_name *file)
{
	char *torch;

	memcpy(buf, file->whole, sizeof(file->whole));
	if (file->format != LT_WEIGHTS_UNKNOWN)
		*strrchr(buf, '.') = '\0';
	torch = strstr(buf, "pytorch_model");
	if (torch)
		cut(torch, torch + strlen("pytorch_"));
	return buf;
}

bool lt_weights_same_model(const struct lt_weights_name *a, const struct lt_weights_name *b)
{
	char first[sizeof(a->whole)], second[sizeof(b->whole)];

	return !strcmp(stem(first, a), stem(second, b));
}

bool lt_weights_same_set(const struct lt_weights_name *a, const struct lt_weights_name *b)
{
	return a->digits_at == b->digits_at && !strncmp(a->name, b->name, a->digits_at) &&
	       !strcmp(a->name + a->digits_at + a->digits, b->name + b->digits_at + b->digits);
}

bool lt_weights_are_likely(const char *path)
{
	static const char *const endings[] = {
		".safetensors", ".gguf", ".npz",  ".pt",    ".pth",  ".pth.tar", ".ckpt",
		".pt2",		".h5",	 ".hdf5", ".keras", ".onnx", ".msgpack", ".tflite",
	};
	const char *name = lt_path_name(path);
	struct lt_str plain = lt_path_unpacked(name);

	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		if (lt_str_ends(plain, endings[i]))
			return true;
	if (lt_str_ends(plain, ".bin"))
		return strstr(name, "pytorch_model") || lt_str_starts(plain, "adapter_model");
	return !strcmp(name, LT_TORCH_PICKLE);
}

bool lt_weights_is_variant(const struct lt_weights_name *file)
{
	return matches(file, STANDARD_STEM ".?*.@(safetensors|bin)") &&
	       !matches(file, "*.safetensors.safetensors");
}

bool lt_weights_is_side_file(const struct lt_weights_name *file)
{
	static const char *const patterns[] = {
		"@(optimizer|optim|scheduler|scaler|rng_state|training_args)?([-_.]*)",
		"@(random_states|sampler|dl_state_dict|custom_checkpoint)?([-_.]*)",
		"*[-_.]@(optimizer|optim|optim_states|optimizer_state|scheduler).*",
		"@(flax_model.msgpack|tf_model.h5)",
	};

	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
		if (matches(file, patterns[i]))
			return true;
	return false;
}

bool lt_weights_is_dcp_data(const struct lt_weights_name *file)
{
	return matches(file, "*.distcp");
}

bool lt_weights_is_rank_part(const struct lt_weights_name *file)
{
	return matches(file, "@(consolidated.0[1-9].*|*zero_pp_rank_*|*-rank-*-part-*)") ||
	       matches(file, "@(*mp_rank_0[1-9]*|*world_size_*_rank_*|shard-[0-9]*-model.*)");
}
