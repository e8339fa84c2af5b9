// SPDX-License-Identifier: MIT
/* The inputs that are ONNX models, written from onnx.proto. */
#include "inputs.h"

enum { DIMS = 1, DATA_TYPE, FLOAT_DATA = 4, NAME = 8, RAW_DATA, EXTERNAL_DATA = 13, DATA_LOCATION };
enum { IR_VERSION = 1, PRODUCER_NAME, INITIALIZER = 5, GRAPH = 7 };
enum { VARINT, BYTES = 2, FIXED32 = 5 };

struct message {
	FILE *out;
	struct blob blob;
};

static void put_varint(FILE *out, uint64_t value)
{
	for (; value > 0x7f; value >>= 7)
		fputc((int)(value & 0x7f) | 0x80, out);
	fputc((int)value, out);
}

/* A tag, and then a number or a length. */
static void put_field(FILE *out, int number, int type, uint64_t value)
{
	fputc(number << 3 | type, out);
	put_varint(out, value);
}

static void put_text(FILE *out, int number, const char *text)
{
	put_field(out, number, BYTES, strlen(text));
	fputs(text, out);
}

static FILE *begin(struct message *m)
{
	return m->out = open_memstream(&m->blob.data, &m->blob.size);
}

static void end(struct message *m, FILE *parent, int number)
{
	fclose(m->out);
	put_field(parent, number, BYTES, m->blob.size);
	fwrite(m->blob.data, 1, m->blob.size, parent);
	free(m->blob.data);
}

static void put_pair(FILE *out, const char *key, const char *value)
{
	struct message pair;

	put_text(begin(&pair), 1, key);
	put_text(pair.out, 2, value);
	end(&pair, out, EXTERNAL_DATA);
}

/* Inline, the second tensor has a tag before each value, and so is decoded as it is read. */
static void put_data(FILE *out, size_t tensor, FILE *external)
{
	size_t count = default_rows[tensor] * COLUMNS;
	char offset[24];

	if (external) {
		snprintf(offset, sizeof(offset), "%ld", ftell(external));
		put_pair(out, "location", "data");
		put_pair(out, "offset", offset);
		put_field(out, DATA_LOCATION, VARINT, 1);
		put_values(external, LT_F32, tensor, count);
	} else if (tensor == 1) {
		for (size_t i = 0; i < count; i++) {
			fputc(FLOAT_DATA << 3 | FIXED32, out);
			fwrite(&(float){ (float)value_at(tensor, i) }, 4, 1, out);
		}
	} else {
		put_field(out, RAW_DATA, BYTES, 4 * count);
		put_values(out, LT_F32, tensor, count);
	}
}

static void write_model(const char *path, FILE *external)
{
	struct message graph, tensor;
	FILE *out = create(path);

	put_field(out, IR_VERSION, VARINT, 8);
	put_text(out, PRODUCER_NAME, "faults");
	begin(&graph);
	for (size_t i = 0; i < TENSORS_MAX; i++) {
		put_field(begin(&tensor), DIMS, VARINT, default_rows[i]);
		put_field(tensor.out, DIMS, VARINT, COLUMNS);
		put_field(tensor.out, DATA_TYPE, VARINT, 1);
		put_text(tensor.out, NAME, (char[]){ 't', (char)('0' + i), 0 });
		put_data(tensor.out, i, external);
		end(&tensor, graph.out, INITIALIZER);
	}
	end(&graph, out, GRAPH);
	fclose(out);
}

void write_onnx(void)
{
	write_model("m", NULL);
}

void write_external_onnx(void)
{
	FILE *data = create("data");

	write_model("m.onnx", data);
	fclose(data);
}
