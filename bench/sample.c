// SPDX-License-Identifier: MIT
/* Writes a bf16 model shaped like a Llama, of about the size asked for, as safetensors. */
#include <unistd.h>

#include "bench.h"

#define WIDTH ((size_t)2048)
#define HIDDEN ((size_t)5632)
#define VOCABULARY ((size_t)32000)

static const struct {
	const char *name;
	size_t rows, columns;
} layer[] = {
	{ "input_layernorm", 0, WIDTH },	  { "mlp.down_proj", WIDTH, HIDDEN },
	{ "mlp.gate_proj", HIDDEN, WIDTH },	  { "mlp.up_proj", HIDDEN, WIDTH },
	{ "post_attention_layernorm", 0, WIDTH }, { "self_attn.k_proj", WIDTH / 8, WIDTH },
	{ "self_attn.o_proj", WIDTH, WIDTH },	  { "self_attn.q_proj", WIDTH, WIDTH },
	{ "self_attn.v_proj", WIDTH / 8, WIDTH },
};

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

static size_t write_header(FILE *out, size_t wanted)
{
	size_t len, end;
	char *text, name[80];
	FILE *json = open_memstream(&text, &len);

	fputs("{\"__metadata__\":{\"format\":\"pt\"}", json);
	end = describe(json, "lm_head", VOCABULARY, WIDTH, 0);
	end = describe(json, "model.embed_tokens", VOCABULARY, WIDTH, end);
	for (int n = 0; end < wanted; n++) {
		for (size_t i = 0; i < sizeof(layer) / sizeof(*layer); i++) {
			snprintf(name, sizeof(name), "model.layers.%d.%s", n, layer[i].name);
			end = describe(json, name, layer[i].rows, layer[i].columns, end);
		}
	}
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

int main(int argc, char **argv)
{
	uint16_t row[WIDTH];
	uint64_t state = 1;
	FILE *out;

	if (argc != 3)
		errx(2, "usage: sample PATH MEGABYTES");
	out = fopen(argv[1], "we");
	if (!out)
		err(1, "%s", argv[1]);
	setvbuf(out, (char[MiB]){ 0 }, _IOFBF, MiB);
	for (size_t left = write_header(out, strtoul(argv[2], NULL, 10) * 1000000); left;
	     left -= sizeof(row)) {
		for (size_t i = 0; i < WIDTH; i++)
			row[i] = weight(&state);
		fwrite(row, sizeof(row), 1, out);
	}
	if (fflush(out) || ferror(out) || fsync(fileno(out)) || fclose(out))
		err(1, "%s", argv[1]);
	return 0;
}
