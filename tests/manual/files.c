// SPDX-License-Identifier: MIT
/* The manual's examples of opening, mapping, loading and saving. */
#include <inttypes.h>
#include <sys/stat.h>

#include "manual.h"

#define main write_one_tensor
static int main(int argc, char **argv);
#include "lazytensor.7-1.inc"
#undef main

#include "lt_file_sum.3-1.inc"

static __typeof__(int(struct lt_tensor *, struct lt_tensor *const[3], uint32_t, uint32_t,
		      struct lt_error *)) load_qkv;
#include "lt_load_start.3-2.inc"

static struct lt_tensor *model_folder(void)
{
	ck_assert(!mkdir("model", 0700));
	return stored("model/model.safetensors", "lm_head.weight", 4, 3);
}

EXAMPLE(a_first_program)
{
	size_t size;

	stored("m.npz", "w", 2, 3);
	capture();
	ret = write_one_tensor(3, (char *[]){ "", "m.npz", "w" });
	check_bytes(printed(&size), (float[]){ 0, 1, 2, 3, 4, 5 }, 24);
	ck_assert_uint_eq(size, 24);
	return ret;
}

EXAMPLE(mapping_and_loading_a_share)
{
	struct lt_tensor *w, *mine, *view, *tensor, *loaded = NULL;
	struct lt_device gpu = { 0 };
	uint32_t rank = 1, world = 2;
	struct lt_file *file;
	struct lt_load *load;
	size_t index;

	model_folder();
#define use(index, tensor) loaded = keep(tensor)
#include "README.md-1.inc"
	keep(mine);
	ck_assert(at(keep(view), "[0, 0]") == 6 && at(loaded, "[1, 2]") == 11);
	ck_assert_int_eq(lt_tensor_dtype(loaded), LT_F16);
	lt_load_free(load);
	lt_file_unref(file);
	lt_tensor_unref(w);
	return ret;
}

EXAMPLE(saving_while_training)
{
	struct lt_save_item items[] = { { .tensor = matrix(2, 2), .name = "w" } };
	struct lt_save *save;
	size_t count = 1;

	ck_assert(!mkdir("run", 0700));
#include "guide-checkpoints.md-1.inc"
	ck_assert(at(keep(open_tensor("run", "w", NULL)), "[1, 1]") == 3);
	lt_save_free(save);
	return ret;
}

/* Bytes are enough for a dtype that is only ever stored. */
EXAMPLE(casting_what_can_be_cast)
{
	static char block[292];
	struct lt_load_item items[] = {
		{ .source = matrix(1, 2) },
		{ .source = MAKE(lt_tensor_wrap, block, 292, LAYOUT(LT_Q8_K, 256), NULL) },
	};
	struct lt_tensor *t;
	struct lt_load *load;
	size_t index, count = 2;

#include "lazytensor-gguf.7-1.inc"
	OK(ret);
	while ((ret = lt_load_next(load, LT_FOREVER, &index, &t, &err)) > 0)
		ck_assert_int_eq(lt_tensor_dtype(keep(t)), index ? LT_Q8_K : LT_BF16);
	lt_load_free(load);
	return ret;
}

EXAMPLE(appending)
{
	struct lt_tensor *batch = matrix(2, 768);

#define embed_from(row, batch) ((row) < 6)
#include "lt_appender_open.3-1.inc"
	ck_assert(at(keep(open_tensor("embeddings.npy", "data", NULL)), "[5, 1]") == 769);
	return ret;
}

EXAMPLE(writing_tokens)
{
	int32_t ids[] = { 50256, 7 };
	struct lt_tensor *tokens = MAKE(lt_tensor_wrap, ids, 8, LAYOUT(LT_I32, 2), NULL);

#include "lt_appender_open.3-2.inc"
	ck_assert(at(keep(open_tensor("train_0.bin", "tokens", NULL)), "[0]") == 50256);
	ck_assert_uint_eq(size_of("train_0.bin"), 1024 + 4);
	return ret;
}

EXAMPLE(writing_in_batches)
{
	struct lt_tensor *batch = matrix(2, 768);
	int64_t rows = 6, batches = 0;

#define compute_next(batch) (batches++ < 3)
#include "lt_writer_open.3-1.inc"
	ck_assert(at(keep(open_tensor("out", "features", NULL)), "[5, 0]") == 768);
	return ret;
}

EXAMPLE(reading_a_vocabulary)
{
	static const char gguf[] = "GGUF\3\0\0\0\0\0\0\0\0\0\0\0\1\0\0\0\0\0\0\0"
				   "\25\0\0\0\0\0\0\0tokenizer.ggml.tokens"
				   "\11\0\0\0\10\0\0\0\2\0\0\0\0\0\0\0"
				   "\1\0\0\0\0\0\0\0x\2\0\0\0\0\0\0\0yz";
	char words[2][8] = { 0 };
	struct lt_file *file;

	OK(lt_file_open_memory(&file, gguf, sizeof(gguf) - 1, NULL, &err));
#define add_token(i, data, len) memcpy(words[i], data, len)
#include "lt_file_metadata.3-1.inc"
	ck_assert(!strcmp(words[0], "x") && !strcmp(words[1], "yz"));
	lt_file_unref(file);
	return ret;
}

EXAMPLE(reading_a_config)
{
	struct lt_file *file;
	int64_t count = 0;

	model_folder();
	write_file("model/config.json", "{\"n_layer\": 12}", 15);
#include "lt_file_metadata.3-2.inc"
	ck_assert_int_eq(count, 12);
	lt_file_unref(file);
	return ret;
}

EXAMPLE(loading_into_arrays)
{
	enum { V = 5, C = 2, L = 1 };
	struct lt_save_item items[] = {
		{ .tensor = matrix(V, C), .name = "wte.weight" },
		{ .tensor = part(matrix(1, C), "[0]"), .name = "h.0.ln_1.weight" },
		{ .tensor = matrix(C, 3L * C), .name = "h.0.attn.c_attn.weight" },
	};
	float wte[V][C], ln1w[L][C], qkvw[L][3 * C][C];
	struct lt_file *file;

	OK(lt_file_save("m.npz", items, 3, NULL, &err));
	OK(lt_file_open(&file, "m.npz", NULL, &err));
#include "lt_file_load_into.3-1.inc"
	ck_assert(wte[4][1] == 9 && ln1w[0][1] == 1 && qkvw[0][2][1] == 3 * C + 2);
	lt_file_unref(file);
	return ret;
}

EXAMPLE(opening_a_raw_file)
{
	char bytes[16 + 2 * 784] = { [16 + 784] = 9 };
	struct lt_file *file;

	write_file("train-images-idx3-ubyte", bytes, sizeof(bytes));
#include "lt_file_open.3-1.inc"
	OK(ret);
	ck_assert(at(MAKE(lt_file_tensor_at, file, 0), "[-1, 0]") == 9);
	lt_file_unref(file);
	return ret;
}

EXAMPLE(packing_and_adding_up_sizes)
{
	struct lt_file *file;
	uint64_t total = 0;

	model_folder();
#include "lt_file_pack.3-1.inc"
	OK(ret);
#include "lt_file_tensor.3-1.inc"
	ck_assert(total == 48 && strstr(lt_file_part(file, 0), ".ltz"));
	lt_file_unref(file);
	return ret;
}

EXAMPLE(saving_as_bf16)
{
	struct lt_tensor *t, *weights[] = { matrix(1, 1), matrix(2, 2) };
	const char *names[] = { "a", "b" };
	struct lt_save_item items[2];
	size_t count = 2;

	ck_assert(!mkdir("out", 0700));
#include "lt_file_save.3-1.inc"
	t = keep(open_tensor("out", "b", NULL));
	ck_assert(lt_tensor_dtype(t) == LT_BF16 && at(t, "[1, 1]") == 3);
	return ret;
}

EXAMPLE(leaving_out_metadata)
{
	struct lt_save_opts opts = { .size = sizeof(opts), .metadata_count = 1 };
	const char *path = "out.npz";

#include "lt_save_query.3-1.inc"
	ck_assert_uint_eq(opts.metadata_count, 0);
	return ret;
}

EXAMPLE(printing_faults)
{
	model_folder();
	flip_bit("model/model.safetensors", size_of("model/model.safetensors") - 1, 0);
	capture();
#include "lt_file_sum.3-2.inc"
	ck_assert(strstr(printed(NULL), "model/model.safetensors") && ret == -EBADMSG);
	return 0;
}

EXAMPLE(taking_tensors_as_they_arrive)
{
	struct lt_load_item items[] = { { .source = matrix(1, 1) }, { .source = matrix(2, 2) } };
	struct lt_tensor *weights[2];
	size_t count = 2;

#include "lt_load_start.3-1.inc"
	ck_assert(at(keep(weights[0]), "[0, 0]") == 0 && at(keep(weights[1]), "[1, 1]") == 3);
	return ret;
}

EXAMPLE(fusing_three_shares)
{
	struct lt_tensor *fused = matrix(4, 2),
			 *qkv[] = { matrix(4, 2), matrix(2, 2), matrix(2, 2) };

	ret = load_qkv(fused, qkv, 1, 2, &err);
	check_bytes(data_of(fused), (float[]){ 4, 5, 6, 7, 2, 3, 2, 3 }, 32);
	return ret;
}

EXAMPLE(laying_a_tensor_over_a_mapping)
{
	uint16_t words[515] = { [514] = 77 };
	const char *path = "tokens";
	struct lt_tensor *tokens;

	write_file(path, words, sizeof(words));
#include "lt_mapping_open.3-1.inc"
	ck_assert(lt_tensor_numel(keep(tokens)) == 3 && at(tokens, "[2]") == 77);
	return ret;
}

EXAMPLE(mapping_or_else_loading_and_evicting)
{
	struct lt_tensor *t, *view, *lazy = stored("m.safetensors.ltz", "w", 2, 2);
	struct lt_file *file;

#include "lt_tensor_map.3-1.inc"
	ck_assert(at(keep(t), "[1, 1]") == 3 && !(lt_tensor_flags(t) & LT_TENSOR_MAPPED));
	lazy = stored("m.safetensors", "w", 2, 2);
#include "lt_tensor_map.3-1.inc"
	view = keep(t);
#include "lt_mapping_pin.3-1.inc"
	ck_assert(map && length == 16 && at(view, "[1, 1]") == 3);
	write_file("odd", (char[17]){ 0 }, 17);
	OK(lt_file_open(&file, "odd", OPTS(lt_file_opts, .raw = LAYOUT(LT_F32, 4), .raw_offset = 1),
			&err));
	lazy = MAKE(lt_file_tensor_at, file, 0);
#include "lt_tensor_map.3-1.inc"
	ck_assert_uint_eq((uintptr_t)data_of(keep(t)) % sizeof(float), 0);
	lt_file_unref(file);
	return ret;
}

EXAMPLE(saving_in_the_background)
{
	struct lt_save_item items[] = { { .tensor = matrix(2, 2), .name = "w" } };
	const char *path = "m.safetensors";
	struct lt_save *save;
	size_t count = 1;

#define forward_and_backward()
#define update_weights() memset(data_of(items->tensor), 0, 16)
#include "lt_save_start.3-1.inc"
	ck_assert(at(keep(open_tensor(path, "w", NULL)), "[1, 1]") == 3);
	return ret;
}

EXAMPLE(scanning_to_standard_output)
{
	struct lt_tensor *tensor = stored("m.npz", "w", 1, 3);

	capture();
#include "lt_scan_start.3-1.inc"
	check_bytes(printed(NULL), (float[]){ 0, 1, 2 }, 12);
	return ret;
}

EXAMPLE(printing_a_name_and_statistics)
{
	struct lt_tensor *lazy = stored("m.safetensors", "a\nb", 1, 2), *tensor = lazy;

	capture();
#include "lt_str_escape.3-1.inc"
#include "lt_tensor_stats.3-1.inc"
	ck_assert_str_eq(printed(NULL), "a\\x0ab\n0.5 +/- 0.5, 0 NaN\n");
	return ret;
}

EXAMPLE(slicing)
{
	struct lt_tensor *lazy = stored("m.npz", "w", 20, 10);

#include "lt_tensor_slice.3-1.inc"
	ck_assert(lt_tensor_numel(keep(loaded)) == 80 && at(loaded, "[15, 4]") == 158);
	return ret;
}

EXAMPLE(reinterpreting)
{
	struct lt_tensor *view, *lazy = npy("m.npy", "<u2", "(1,)", (uint16_t[]){ 0x4040 }, 2);

#include "lt_tensor_reshape.3-1.inc"
	ck_assert(at(keep(view), "[0]") == 3);
	return ret;
}

void add_tests(TCase *tests)
{
	add_examples(tests);
}
