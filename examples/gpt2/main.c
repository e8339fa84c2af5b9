// SPDX-License-Identifier: MIT
/*
 * Runs GPT-2 in half the memory that its weights take, straight from its safetensors file.
 *
 *   cc main.c model.c $(pkg-config --cflags --libs lazytensor) -lm -o gpt2
 *   ./gpt2 cpu model.safetensors 12 out.npz 5 464 3139 286 4881 318
 *
 * That adds 5 tokens to the prompt, with a pass for each. It saves the tokens and the logits of one
 * more pass, and prints its use of memory as JSON. compare.py judges both.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model.h"

enum { BLOCKS_MAX = 48, LENGTH_MAX = 1024, STAGING_BYTES = 32 << 20 };

static const char *const outer_names[OUTER_WEIGHTS] = { "wte.weight", "wpe.weight", "ln_f.weight",
							"ln_f.bias" };
static const char *const block_names[BLOCK_WEIGHTS / 2] = {
	"ln_1", "attn.c_attn", "attn.c_proj", "ln_2", "mlp.c_fc", "mlp.c_proj",
};

static struct lt_device device;
static struct lt_streamer *streamer;
static size_t blocks;
static uint64_t model_bytes, idle_bytes, gpu_peak;

/* The outer weights, and then those of each block. The file's other tensors are not needed. */
static size_t find_weights(tensor *weights, const char *path)
{
	struct lt_file_opts opts = { .size = sizeof(opts), .context = compute.context };
	struct lt_file *file;
	size_t count = 0;
	char name[64];

	check(lt_file_open(&file, path, &opts, &err));
	for (; count < OUTER_WEIGHTS; count++)
		check(lt_file_tensor(&weights[count], file, outer_names[count], &err));
	for (size_t i = 0; i / BLOCK_WEIGHTS < BLOCKS_MAX; i++, count++) {
		size_t w = i % BLOCK_WEIGHTS;
		int ret;

		snprintf(name, sizeof(name), "h.%zu.%s.%s", i / BLOCK_WEIGHTS, block_names[w / 2],
			 w % 2 ? "bias" : "weight");
		ret = lt_file_tensor(&weights[count], file, name, &err);
		if (ret == -ENOENT && !w)
			break;
		check(ret);
	}
	lt_file_unref(file);
	return count;
}

/* Group 0 has the outer weights, and group n has those of block n - 1. */
static void start_streaming(const char *path)
{
	static tensor weights[OUTER_WEIGHTS + BLOCKS_MAX * BLOCK_WEIGHTS];
	size_t count = find_weights(weights, path), group_count;
	struct lt_group *groups;
	size_t order[BLOCKS_MAX + 2] = { 0 }; /* the outer weights come first, and again last */
	struct lt_streamer_opts opts = {
		.size = sizeof(opts),
		.device = device,
		.stream = compute.stream,
		.order = order,
		.dtype = LT_F32,
	};

	check(lt_group_by_layer(&groups, &group_count, weights, count, &err));
	blocks = group_count - 1;
	for (size_t g = 0; g < group_count; g++)
		order[g] = g;
	for (size_t i = 0; i < count; i++)
		model_bytes += lt_tensor_numel(weights[i]) * sizeof(float);
	opts.order_count = group_count + 1;
	opts.budget = model_bytes / 2;
	check(lt_streamer_new(&streamer, groups, group_count, &opts, &err));
	free(groups);
	for (size_t i = 0; i < count; i++)
		lt_tensor_unref(weights[i]);
}

/* The driver keeps no peak, so this is sampled after each step. It counts other processes too. */
static uint64_t gpu_bytes(void)
{
	struct lt_device_info info = { .size = sizeof(info) };

	if (device.type == LT_DEVICE_CUDA)
		check(lt_device_query(&info, device, &err));
	return info.total_bytes - info.free_bytes;
}

/* One of the kernel's figures for the whole process. */
static uint64_t host_bytes(const char *field)
{
	FILE *status = fopen("/proc/self/status", "re");
	char line[256];
	uint64_t kib = 0;

	while (status && fgets(line, sizeof(line), status))
		if (!strncmp(line, field, strlen(field)))
			kib = strtoull(line + strlen(field), NULL, 10);
	if (status)
		fclose(status);
	return kib << 10;
}

/* While one group is in use, the next are arriving. */
static tensor forward(tensor tokens, int64_t heads)
{
	struct lt_load_opts opts = { .size = sizeof(opts),
				     .context = compute.context,
				     .device = device,
				     .stream = compute.stream };
	tensor x, weights[BLOCK_WEIGHTS];

	check(lt_tensor_load(&x, tokens, &opts, &err));
	for (size_t step = 0; step <= blocks + 1; step++) {
		size_t group = step > blocks ? 0 : step;
		uint64_t used;

		check(lt_streamer_acquire(streamer, group, LT_FOREVER, weights, &err));
		x = group ? block(x, weights, heads) :
		    step  ? unembed(x, weights) :
			    embed(x, weights);
		check(lt_streamer_release(streamer, group, &err));
		used = gpu_bytes();
		gpu_peak = used > gpu_peak ? used : gpu_peak;
	}
	return x;
}

/* The program's code, and the BLAS's buffers for each core, take memory whatever the model. */
static void measure_idle(void)
{
	int64_t shape[] = { device.type == LT_DEVICE_CUDA ? 32 : 16384, 768 };
	struct lt_layout layout = { sizeof(layout), LT_F32, 2, shape, NULL, 0 };
	tensor t[4];

	check(lt_full(&t[0], &layout, device, lt_arg_real(1), &compute, &err));
	check(lt_tensor_narrow(&t[1], t[0], 0, 0, 32, &err));
	check(lt_tensor_transpose(&t[2], t[0], 0, 1, &err));
	check(lt_matmul(&t[3], t[1], t[2], 1, 0, &compute, &err));
	for (int i = 0; i < 4; i++)
		lt_tensor_unref(t[i]);
	if (device.type == LT_DEVICE_CUDA)
		check(lt_allocator_trim(compute.context, device, &err));
	idle_bytes = device.type == LT_DEVICE_CUDA ? gpu_bytes() : host_bytes("VmRSS:");
}

static void print_figures(void)
{
	struct lt_streamer_stats stats = { .size = sizeof(stats) };

	lt_streamer_query(&stats, streamer, NULL);
	printf("{\"model\": %" PRIu64 ", \"budget\": %" PRIu64 ", \"activations\": %" PRIu64
	       ", \"staging\": %d, \"idle\": %" PRIu64 ", \"peak\": %" PRIu64
	       ", \"loaded\": %" PRIu64 "}\n",
	       model_bytes, model_bytes / 2, activation_bytes, STAGING_BYTES, idle_bytes,
	       device.type == LT_DEVICE_CUDA ? gpu_peak : host_bytes("VmHWM:"), stats.bytes_loaded);
}

static void save(const char *path, tensor tokens, tensor logits)
{
	struct lt_save_item items[] = { { .tensor = tokens, .name = "tokens" },
					{ .tensor = logits, .name = "logits" } };
	struct lt_save_opts opts = { .size = sizeof(opts), .stream = compute.stream };

	check(lt_file_save(path, items, 2, &opts, &err));
}

int main(int argc, char **argv)
{
	struct lt_context_opts context = { .size = sizeof(context),
					   .staging_bytes = STAGING_BYTES };
	int64_t known = argc - 6, steps = known > 0 ? strtol(argv[5], NULL, 10) : -1, length;
	struct lt_layout layout = { sizeof(layout), LT_I64, 1, &length, NULL, 0 };
	static int64_t ids[LENGTH_MAX];
	tensor tokens, logits;

	if (steps < 0 || steps > LENGTH_MAX - known) {
		fprintf(stderr, "usage: gpt2 DEVICE MODEL HEADS OUT.npz STEPS TOKEN...\n");
		return 2;
	}
	length = known + steps;
	for (int64_t i = 0; i < known; i++)
		ids[i] = strtol(argv[6 + i], NULL, 10);
	check(lt_tensor_wrap(&tokens, ids, sizeof(ids), &layout, NULL, &err));
	check(lt_device_parse(&device, argv[1], &err));
	check(lt_context_new(&compute.context, &context, &err));
	if (device.type == LT_DEVICE_CUDA)
		check(lt_stream_new(&compute.stream, device, 0, &err));
	measure_idle();
	start_streaming(argv[2]);

	/* The places that are still to be filled change nothing before them. */
	for (;; known++) {
		logits = forward(tokens, strtol(argv[3], NULL, 10));
		if (known == length)
			break;
		ids[known] = predict(logits, known - 1);
		lt_tensor_unref(logits);
	}
	print_figures();
	lt_streamer_free(streamer);
	save(argv[4], tokens, logits);

	lt_tensor_unref(logits);
	lt_tensor_unref(tokens);
	lt_context_unref(compute.context);
	if (compute.stream)
		lt_stream_free(device, compute.stream);
	return 0;
}
