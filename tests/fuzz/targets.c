// SPDX-License-Identifier: MIT
/* One target for each parser: how its input becomes a file. seeds.py makes inputs to start from. */
#include <endian.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fuzz.h"

static void fuzz_file(struct bytes input)
{
	examine_memory(input);
}

/* The file itself; or its start, a header and the data, with the header's length put in. */
static void fuzz_framed(struct bytes input, size_t width)
{
	struct bytes start = next_part(&input), header = next_part(&input), file;
	uint64_t length = htole64(header.size);
	char *end;

	if (!input.data) {
		examine_memory(start);
		return;
	}
	file.size = start.size + width + header.size + input.size;
	file.data = malloc(file.size);
	MUST(file.data);
	end = mempcpy(file.data, start.data, start.size);
	end = mempcpy(end, &length, width);
	end = mempcpy(end, header.data, header.size);
	memcpy(end, input.data, input.size);
	examine_memory(file);
	free(file.data);
}

static void fuzz_npy(struct bytes input)
{
	fuzz_framed(input, input.size > 6 && input.data[6] == 1 ? 2 : 4);
}

static void fuzz_safetensors(struct bytes input)
{
	fuzz_framed(input, 8);
}

/* The archive itself, or its members as parts. */
static void fuzz_zip(struct bytes input)
{
	if (input.size && *input.data == 'P') {
		if (examine_memory(input))
			return;
		repair_zip(input);
		examine_memory(input);
		return;
	}
	input = zip_of(input);
	examine_memory(input);
	free(input.data);
}

static void fuzz_index(struct bytes input)
{
	put_file("model.safetensors.index.json", next_part(&input));
	put_file("a", next_part(&input));
	put_file("b", input);
	examine_path("model.safetensors.index.json");
}

/* A config, and the names of two files beside it. */
static void fuzz_folder(struct bytes input)
{
	char content[] = "\2\0\0\0\0\0\0\0{}", names[2][100];

	put_file("config.json", next_part(&input));
	for (int i = 0; i < 2; i++) {
		struct bytes name = next_part(&input);

		snprintf(names[i], sizeof(names[i]), "%.*s", (int)name.size,
			 name.data ? name.data : "");
		if (!names[i][0] || names[i][0] == '.' || strchr(names[i], '/'))
			names[i][0] = '\0';
		else
			put_file(names[i], (struct bytes){ content, sizeof(content) - 1 });
	}
	examine_path(".");
	for (int i = 0; i < 2; i++)
		if (names[i][0])
			put_file(names[i], (struct bytes){ 0 });
}

static void fuzz_config(struct bytes input)
{
	char model[] = "\2\0\0\0\0\0\0\0{}";

	put_file("config.json", input);
	put_file("model.safetensors", (struct bytes){ model, sizeof(model) - 1 });
	examine_path_with("model.safetensors", (struct lt_file_opts){ .flags = LT_FILE_CONFIG });
}

/* A config, and the header of a safetensors file, whose data is the rest. */
static void fuzz_scaled(struct bytes input)
{
	struct bytes config = next_part(&input), header = next_part(&input), file;
	uint64_t length = htole64(header.size);

	if (!input.data)
		return;
	file.size = sizeof(length) + header.size + input.size;
	file.data = malloc(file.size);
	MUST(file.data);
	memcpy(mempcpy(mempcpy(file.data, &length, sizeof(length)), header.data, header.size),
	       input.data, input.size);
	put_file("config.json", config);
	put_file("model.safetensors", file);
	free(file.data);
	examine_path_with("model.safetensors",
			  (struct lt_file_opts){ .flags = LT_FILE_DECODE | LT_FILE_LIST_TIES,
						 .strip_prefix = "f" });
}

/* Tokens, and the Megatron index of those if they are bare. */
static void fuzz_tokens(struct bytes input)
{
	struct lt_file_opts opts = { .size = sizeof(opts), .context = context };
	struct lt_tensor *tokens = NULL, *offsets = NULL;
	struct lt_file *file;

	put_file("t.bin", next_part(&input));
	put_file("t.idx", input);
	examine_path("t.bin");
	if (lt_file_open(&file, path_of("t.bin"), &opts, NULL))
		return;
	if (!strcmp(lt_file_format(file), "megatron"))
		MUST(!lt_file_tensor(&offsets, file, "offsets", &err));
	if (offsets || !strcmp(lt_file_format(file), "llm.c")) {
		MUST(!lt_file_tensor(&tokens, file, "tokens", &err));
		examine_batches(tokens, offsets);
	}
	lt_tensor_unref(offsets);
	lt_tensor_unref(tokens);
	lt_file_unref(file);
}

/* One file; or a state.json, and the two files "a" and "b". */
static void fuzz_arrow(struct bytes input)
{
	struct lt_file_opts opts = { .size = sizeof(opts), .context = context };
	struct bytes first = next_part(&input);
	const char *name = input.data ? "state.json" : "a";
	struct lt_tensor *column, *chosen;
	struct lt_file *file;

	put_file(name, first);
	if (input.data) {
		put_file("a", next_part(&input));
		put_file("b", input);
	}
	examine_path(name);
	if (lt_file_open(&file, path_of(name), &opts, NULL))
		return;
	if (!lt_file_tensor_at(&column, file, 0, NULL)) {
		examine_batches(column, lt_tensor_offsets(column));
		if (!lt_tensors_select(&chosen, &column, 1, (int64_t[]){ 2, 0, 1 }, 3, NULL)) {
			examine_batches(chosen, lt_tensor_offsets(chosen));
			lt_tensor_unref(chosen);
		}
		lt_tensor_unref(column);
	}
	lt_file_unref(file);
}

static void fuzz_ltz(struct bytes input)
{
	if (examine_memory(input))
		return;
	repair_ltz(input);
	examine_memory(input);
}

/* A checksum file and its data: as they are, with only its own hash mended, and with all. */
static void fuzz_ltsum(struct bytes input)
{
	struct lt_store_opts opts = { .size = sizeof(opts), .context = context };
	struct bytes sums = next_part(&input);

	put_file("data", input.data ? input : sums);
	for (int round = 0; round < 3; round++) {
		if (round)
			repair_ltsum(sums, round == 1 ? (struct bytes){ 0 } : input);
		put_file("data.ltsum", sums);
		if (examine_path("data"))
			break;
	}
	judged(lt_file_verify(path_of("data"), &opts, &err));
}

/* One file, or the two of a split. */
static void fuzz_gguf(struct bytes input)
{
	struct bytes first = next_part(&input);

	if (!input.data) {
		examine_memory(first);
		return;
	}
	put_file("m-00001-of-00002.gguf", first);
	put_file("m-00002-of-00002.gguf", input);
	examine_path("m-00001-of-00002.gguf");
}

/* A model, and the file "data" beside it if there is a second part. */
static void fuzz_onnx(struct bytes input)
{
	struct bytes model = next_part(&input);

	if (!input.data) {
		examine_memory(model);
		return;
	}
	put_file("m.onnx", model);
	put_file("data", input);
	examine_path("m.onnx");
}

/* The metadata of a distributed checkpoint, and the files of two ranks. */
static void fuzz_dcp(struct bytes input)
{
	struct lt_store_opts opts = { .size = sizeof(opts), .context = context };

	put_file(".metadata", next_part(&input));
	put_file("__0_0.distcp", next_part(&input));
	put_file("__1_0.distcp", input);
	examine_path(".");
	examine_path_with(".metadata", (struct lt_file_opts){ .flags = LT_FILE_PICKLES });
	judged(lt_file_verify(path_of(".metadata"), &opts, &err));
}

/* The files of two ranks, from torch.save or in safetensors. */
static void fuzz_ranks(struct bytes input)
{
	put_file("rank0", next_part(&input));
	put_file("rank1", input);
	examine_path("rank[01]");
}

/* A state changes nothing, or is saved back the same unless a mixture has adapted it. */
static void restore(struct lt_loader *loader, struct bytes state, int64_t samples, bool mixed)
{
	uint8_t before[LT_LOADER_STATE_MAX], after[LT_LOADER_STATE_MAX];
	size_t size = lt_loader_save(loader, before);
	int ret = judged(lt_loader_restore(loader, state.data, state.size, &err));
	struct lt_batch *batch;

	MUST(lt_loader_save(loader, after) == size && (ret || mixed || state.size >= size));
	MUST((mixed && !ret) || !memcmp(after, ret ? (void *)before : state.data, size));
	for (int step = 0; !ret && step < 2; step++) {
		int more = lt_loader_next(loader, LT_FOREVER, &batch, &err);

		MUST(more >= 0);
		for (size_t i = 0; more && i < lt_batch_size(batch); i++)
			MUST(lt_batch_indices(batch)[i] >= 0 &&
			     lt_batch_indices(batch)[i] < samples);
		lt_batch_free(more ? batch : NULL);
	}
}

/* A byte that picks the loader's options, and the state. */
static void fuzz_state(struct bytes input)
{
	static char data[100];
	struct lt_layout layout = { .size = sizeof(layout),
				    .dtype = LT_U8,
				    .rank = 1,
				    .shape = &(int64_t){ sizeof(data) } };
	struct lt_tensor *rows;
	struct lt_field field = { .size = sizeof(field), .name = "x", .shards = &rows, .count = 1 };
	struct lt_dataset_opts where = { .size = sizeof(where), .context = context };
	struct lt_loader_opts opts = { .size = sizeof(opts), .batch_size = 7, .depth = 1 };
	struct lt_dataset *dataset, *mixture = NULL;
	struct lt_loader *loader;
	uint8_t choice;

	if (!input.size)
		return;
	choice = (uint8_t)*input.data;
	input = (struct bytes){ input.data + 1, input.size - 1 };
	opts.order = choice % 3;
	opts.tail = choice / 3 % 3;
	opts.world = choice / 9 % 8 + 1;
	opts.rank = opts.world - 1;
	if (opts.order == LT_ORDER_BLOCKS) {
		opts.block_size = 8;
		opts.blocks_mixed = 3;
	}
	MUST(!lt_tensor_wrap(&rows, data, sizeof(data), &layout, NULL, &err));
	MUST(!lt_dataset_new(&dataset, &field, 1, &where, &err));
	MUST(choice < 216 ||
	     !lt_dataset_mix(&mixture, (struct lt_dataset *[]){ dataset, dataset }, 2, NULL, &err));
	MUST(!lt_loader_new(&loader, mixture ? mixture : dataset, &opts, &err));
	restore(loader, input, sizeof(data), mixture);
	repair_state(input);
	restore(loader, input, sizeof(data), mixture);
	lt_loader_free(loader);
	lt_dataset_unref(mixture);
	lt_dataset_unref(dataset);
	lt_tensor_unref(rows);
}

const struct target targets[] = {
	{ "npy", fuzz_npy },
	{ "npz", fuzz_zip },
	{ "safetensors", fuzz_safetensors },
	{ "index", fuzz_index },
	{ "folder", fuzz_folder },
	{ "config", fuzz_config },
	{ "tokens", fuzz_tokens },
	{ "ltz", fuzz_ltz },
	{ "zst", fuzz_file },
	{ "ltsum", fuzz_ltsum },
	{ "state", fuzz_state },
	{ "gguf", fuzz_gguf },
	{ "pickle", fuzz_file },
	{ "torch", fuzz_zip },
	{ "views", fuzz_views },
	{ "scaled", fuzz_scaled },
	{ "onnx", fuzz_onnx },
	{ "bundle", fuzz_zip },
	{ "hub", fuzz_hub },
	{ "listing", fuzz_listing },
	{ "profile", fuzz_profile },
	{ "headers", fuzz_headers },
	{ "url", fuzz_url },
	{ "cgroup", fuzz_cgroup },
	{ "arrow", fuzz_arrow },
	{ "dcp", fuzz_dcp },
	{ "ranks", fuzz_ranks },
	{ "cache", fuzz_cache },
	{ "upload", fuzz_upload },
	{ "patterns", fuzz_patterns },
	{ NULL, NULL },
};
