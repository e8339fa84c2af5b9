// SPDX-License-Identifier: MIT
/*
 * Writes a bf16 model of at least the size asked for, as safetensors.
 *
 *   sample PATH MEGABYTES           shaped like a small Llama, with every weight drawn afresh
 *   sample PATH MEGABYTES llama     a Llama as wide as suits the size
 *   sample PATH MEGABYTES experts   tensors of 100,000 bytes each
 *
 * The last two repeat one block, so they take only as long as the disk does. They report that time.
 */
#include <stdbool.h>
#include <unistd.h>

#include "bench.h"

#define BLOCK_WEIGHTS (2 * MiB)
#define PAGE_WEIGHTS 2048

static const struct llama {
	size_t width, hidden, keys, vocabulary;
} llamas[] = { { 384, 1024, 48, 500 }, { 2048, 5632, 256, 32000 }, { 4096, 14336, 1024, 128256 } };

/* A vector has no @rows. Returns where the tensor ends. */
static size_t describe(FILE *json, const char *name, size_t rows, size_t columns, size_t offset)
{
	size_t end = offset + 2 * (rows ? rows : 1) * columns;

	fprintf(json, ",\"%s.weight\":{\"dtype\":\"BF16\",\"shape\":[", name);
	if (rows)
		fprintf(json, "%zu,", rows);
	fprintf(json, "%zu],\"data_offsets\":[%zu,%zu]}", columns, offset, end);
	return end;
}

static size_t describe_llama(FILE *json, const struct llama *m, size_t wanted)
{
	const struct {
		const char *name;
		size_t rows, columns;
	} layer[] = {
		{ "input_layernorm", 0, m->width },
		{ "mlp.down_proj", m->width, m->hidden },
		{ "mlp.gate_proj", m->hidden, m->width },
		{ "mlp.up_proj", m->hidden, m->width },
		{ "post_attention_layernorm", 0, m->width },
		{ "self_attn.k_proj", m->keys, m->width },
		{ "self_attn.o_proj", m->width, m->width },
		{ "self_attn.q_proj", m->width, m->width },
		{ "self_attn.v_proj", m->keys, m->width },
	};
	size_t end = describe(json, "lm_head", m->vocabulary, m->width, 0);
	char name[80];

	end = describe(json, "model.embed_tokens", m->vocabulary, m->width, end);
	for (int n = 0; end < wanted; n++) {
		for (size_t i = 0; i < COUNT(layer); i++) {
			snprintf(name, sizeof(name), "model.layers.%d.%s", n, layer[i].name);
			end = describe(json, name, layer[i].rows, layer[i].columns, end);
		}
	}
	return end;
}

/* The widest whose two embeddings are at most a quarter of the model. */
static const struct llama *llama_for(size_t wanted)
{
	const struct llama *m = llamas + COUNT(llamas) - 1;

	while (m > llamas && 4 * m->vocabulary * m->width > wanted / 4)
		m--;
	return m;
}

static size_t describe_experts(FILE *json, size_t wanted)
{
	size_t end = 0;
	char name[80];

	for (int n = 0; end < wanted; n++) {
		snprintf(name, sizeof(name), "model.layers.%d.mlp.experts.%d", n / 400, n % 400);
		end = describe(json, name, 200, 250, end);
	}
	return end;
}

/* Returns how many bytes of weights are to follow. */
static size_t write_header(FILE *out, const char *kind, size_t wanted)
{
	size_t len, end;
	char *text;
	FILE *json = open_memstream(&text, &len);

	fputs("{\"__metadata__\":{\"format\":\"pt\"}", json);
	if (!strcmp(kind, "experts"))
		end = describe_experts(json, wanted);
	else
		end = describe_llama(json, *kind ? llama_for(wanted) : &llamas[1], wanted);
	fputc('}', json);
	while (ftell(json) % 8)
		fputc(' ', json);
	fclose(json);
	fwrite(&len, sizeof(len), 1, out);
	fwrite(text, 1, len, out);
	free(text);
	return end;
}

/* Roughly Gaussian, with a deviation of 0.02, as trained weights are. */
static uint16_t weight(uint64_t *state)
{
	uint64_t x = *state = *state * 6364136223846793005 + 1442695040888963407;
	int sum = (int)((x >> 52) + (x >> 40 & 4095) + (x >> 28 & 4095) + (x >> 16 & 4095));
	float value = (float)(sum - 8190) * 8.46e-6f;
	uint32_t bits;

	memcpy(&bits, &value, sizeof(bits));
	return (uint16_t)(bits >> 16);
}

/*
 * A repeated block has the first weights of each page drawn again. No two pages are then alike, so
 * a disk cannot share them, and a hash shows one that lands in the wrong place.
 */
static void write_weights(FILE *out, size_t count, bool repeat)
{
	static uint16_t block[BLOCK_WEIGHTS];
	uint64_t state = 1;

	for (size_t at = 0; at < count && !ferror(out); at += BLOCK_WEIGHTS) {
		size_t fresh = repeat && at ? 8 : PAGE_WEIGHTS;

		for (size_t page = 0; page < BLOCK_WEIGHTS; page += PAGE_WEIGHTS)
			for (size_t i = 0; i < fresh; i++)
				block[page + i] = weight(&state);
		fwrite(block, sizeof(*block), smaller(BLOCK_WEIGHTS, count - at), out);
	}
}

int main(int argc, char **argv)
{
	const char *kind = argc == 4 ? argv[3] : "";
	bool repeat = !strcmp(kind, "llama") || !strcmp(kind, "experts");
	double start = now();
	size_t size;
	FILE *out;

	if (argc != 3 && !repeat)
		errx(2, "usage: sample PATH MEGABYTES [llama|experts]");
	out = fopen(argv[1], "we");
	if (!out)
		err(1, "%s", argv[1]);
	size = write_header(out, kind, strtoul(argv[2], NULL, 10) * 1000000);
	write_weights(out, size / 2, repeat);
	if (fflush(out) || ferror(out) || fsync(fileno(out)) || fclose(out))
		err(1, "%s", argv[1]);
	if (repeat)
		report(start, size);
	return 0;
}
