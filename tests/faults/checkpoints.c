// SPDX-License-Identifier: MIT
/* The inputs that are GGUF files and PyTorch checkpoints, written from their specifications. */
#include "inputs.h"

#define PUT(out, text) fwrite(text, 1, sizeof(text) - 1, out)

static void put(FILE *out, uint64_t value, int size)
{
	for (int i = 0; i < size; i++)
		fputc((int)(value >> 8 * i & 0xff), out);
}

/* After its length, which takes @size bytes. */
static void put_text(FILE *out, const char *text, int size)
{
	put(out, strlen(text), size);
	fputs(text, out);
}

enum { GGUF_U16 = 2, GGUF_I32 = 5, GGUF_STRING = 8, GGUF_ARRAY = 9 };
enum { GGML_F32 = 0, GGML_Q8_0 = 8, Q8_0_VALUES = 32, Q8_0_BYTES = 34, ALIGNMENT = 32 };

static void put_key(FILE *out, const char *key, int type)
{
	put_text(out, key, 8);
	put(out, (uint64_t)type, 4);
}

static void put_array(FILE *out, int type, size_t count)
{
	put(out, (uint64_t)type, 4);
	put(out, count, 8);
}

/* Three pairs, and three more in a part of a split model. */
static void put_pairs(FILE *out, size_t part, size_t parts)
{
	put(out, parts > 1 ? 6 : 3, 8);
	put_key(out, "general.name", GGUF_STRING);
	put_text(out, "subject", 8);
	put_key(out, "tokens", GGUF_ARRAY);
	put_array(out, GGUF_STRING, 700);
	for (int i = 0; i < 700; i++)
		put_text(out, &"a token"[i % 7], 8);
	put_key(out, "nested", GGUF_ARRAY);
	put_array(out, GGUF_ARRAY, 2);
	for (size_t i = 0; i < 2; i++) {
		put_array(out, GGUF_I32, 2);
		put(out, i, 8);
	}
	if (parts == 1)
		return;
	put_key(out, "split.no", GGUF_U16);
	put(out, part, 2);
	put_key(out, "split.count", GGUF_U16);
	put(out, parts, 2);
	put_key(out, "split.tensors.count", GGUF_I32);
	put(out, TENSORS_MAX, 4);
}

/* With scales of 1. */
static void put_q8_0(FILE *out, size_t tensor, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (i % Q8_0_VALUES == 0)
			put(out, 0x3c00, 2);
		put(out, value_at(tensor, i), 1);
	}
}

/* Tensor 1 is F32, and the others Q8_0. The size of each is a multiple of the alignment. */
static void write_part(const char *path, size_t first, size_t end, size_t parts)
{
	FILE *out = create(path);
	size_t offset = 0;

	PUT(out, "GGUF\3\0\0\0");
	put(out, end - first, 8);
	put_pairs(out, first, parts);
	for (size_t i = first; i < end; i++) {
		put_text(out, (char[]){ 't', (char)('0' + i), 0 }, 8);
		put(out, 2, 4);
		put(out, COLUMNS, 8);
		put(out, default_rows[i], 8);
		put(out, i == 1 ? GGML_F32 : GGML_Q8_0, 4);
		put(out, offset, 8);
		offset += default_rows[i] *
			  (i == 1 ? 4 * COLUMNS : COLUMNS / Q8_0_VALUES * Q8_0_BYTES);
	}
	while (ftell(out) % ALIGNMENT)
		fputc(0, out);
	for (size_t i = first; i < end; i++) {
		if (i == 1)
			put_values(out, LT_F32, i, default_rows[i] * COLUMNS);
		else
			put_q8_0(out, i, default_rows[i] * COLUMNS);
	}
	fclose(out);
}

void write_gguf(void)
{
	write_part("m", 0, TENSORS_MAX, 1);
}

void write_split_gguf(void)
{
	write_part("m-00001-of-00002.gguf", 0, 1, 2);
	write_part("m-00002-of-00002.gguf", 1, TENSORS_MAX, 2);
}

/* A pickle's string. */
static void put_str(FILE *out, const char *text)
{
	fputc('X', out);
	put_text(out, text, 4);
}

static void put_int(FILE *out, size_t value)
{
	fputc('J', out);
	put(out, value, 4);
}

/* The first tensor's pickle names the two globals, and the others recall them. */
static void put_tensor(FILE *out, size_t i, bool legacy)
{
	fputs(i ? "h\1((" : "ctorch._utils\n_rebuild_tensor_v2\nq\1((", out);
	put_str(out, "storage");
	fputs(i ? "h\2" : "ctorch\nFloatStorage\nq\2", out);
	put_str(out, (char[]){ (char)('0' + i), 0 });
	put_str(out, "cpu");
	put_int(out, default_rows[i] * COLUMNS);
	fputs(legacy ? "NtQ" : "tQ", out);
	put_int(out, 0);
	put_int(out, default_rows[i]);
	put_int(out, COLUMNS);
	PUT(out, "\x86");
	put_int(out, COLUMNS);
	put_int(out, 1);
	PUT(out, "\x86\x89h\3)RtR");
}

/* {"model": OrderedDict(t0=..., t1=..., t2=...), "step": 7, "betas": [1, 2], "args": Namespace} */
static void put_checkpoint(FILE *out, bool legacy)
{
	PUT(out, "\x80\2}q\0(");
	put_str(out, "model");
	PUT(out, "ccollections\nOrderedDict\nq\3)R(");
	for (size_t i = 0; i < TENSORS_MAX; i++) {
		put_str(out, (char[]){ 't', (char)('0' + i), 0 });
		put_tensor(out, i, legacy);
	}
	PUT(out, "u");
	put_str(out, "step");
	put_int(out, 7);
	put_str(out, "betas");
	PUT(out, "](K\1K\2e");
	put_str(out, "args");
	PUT(out, "cargparse\nNamespace\n)\x81}");
	put_str(out, "name");
	put_str(out, "run");
	PUT(out, "sbu.");
}

void write_legacy_torch(void)
{
	FILE *out = create("m");

	PUT(out, "\x80\2\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.\x80\2M\xe9\3.\x80\2}");
	put_str(out, "little_endian");
	PUT(out, "\x88s.");
	put_checkpoint(out, true);
	PUT(out, "\x80\2](");
	for (size_t i = 0; i < TENSORS_MAX; i++)
		put_str(out, (char[]){ (char)('0' + i), 0 });
	PUT(out, "e.");
	for (size_t i = 0; i < TENSORS_MAX; i++) {
		put(out, default_rows[i] * COLUMNS, 8);
		put_values(out, LT_F32, i, default_rows[i] * COLUMNS);
	}
	fclose(out);
}

void write_torch(void)
{
	static const char *const names[] = { "a/data.pkl", "a/byteorder", "a/data/0",
					     "a/data/1",   "a/data/2",	  "a/version" };
	struct blob members[ARRAY_SIZE(names)];

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		FILE *out = open_memstream(&members[i].data, &members[i].size);

		if (i == 0)
			put_checkpoint(out, false);
		else if (i == 1 || i == 5)
			fputs(i == 1 ? "little" : "3\n", out);
		else
			put_values(out, LT_F32, i - 2, default_rows[i - 2] * COLUMNS);
		fclose(out);
	}
	save("m", named_zip_blob(members, names, ARRAY_SIZE(names), STORED));
}

/* The arguments that make a matrix of all of a storage. */
static void put_view(FILE *out, const char *class, const char *key, size_t rows, size_t columns)
{
	PUT(out, "((");
	put_str(out, "storage");
	fprintf(out, "ctorch\n%sStorage\n", class);
	put_str(out, key);
	put_str(out, "cpu");
	put_int(out, rows * columns);
	PUT(out, "tQK\0");
	put_int(out, rows);
	put_int(out, columns);
	PUT(out, "\x86");
	put_int(out, columns);
	PUT(out, "K\1\x86");
}

static void put_shape(FILE *out, size_t tensor)
{
	put_int(out, default_rows[tensor]);
	put_int(out, COLUMNS);
	PUT(out, "\x86");
}

/* Of F32, whose bytes protocol 2 writes as text. */
static void put_numpy_array(FILE *out, size_t tensor)
{
	struct blob bytes;
	FILE *values = open_memstream(&bytes.data, &bytes.size);
	size_t length = 0;

	put_values(values, LT_F32, tensor, default_rows[tensor] * COLUMNS);
	fclose(values);
	PUT(out, "cnumpy.core.multiarray\n_reconstruct\n)R(K\1");
	put_shape(out, tensor);
	PUT(out, "cnumpy\ndtype\nU\2f4\x85RK\3U\1<\x86"
		 "b\x89"
		 "c_codecs\nencode\nX");
	for (size_t i = 0; i < bytes.size; i++)
		length += 1 + (uint8_t)bytes.data[i] / 0x80;
	put(out, length, 4);
	for (size_t i = 0; i < bytes.size; i++) {
		uint8_t byte = (uint8_t)bytes.data[i];

		if (byte >= 0x80)
			fputc(0xc0 | byte >> 6, out);
		fputc(byte >= 0x80 ? byte & 0xbf : byte, out);
	}
	PUT(out, "U\6latin1\x86Rtb");
	free(bytes.data);
}

/* Its buffers are a quantised tensor, a sparse one whose rows are out of order, and an array. */
static void put_module(FILE *out)
{
	PUT(out, "\x80\2cnet\nNet\n)\x81}(U\13_parameters}U\10_modules}U\10_buffers}(");
	PUT(out, "U\2t0ctorch._utils\n_rebuild_qtensor\n");
	put_view(out, "QInt8", "0", default_rows[0], COLUMNS);
	PUT(out, "ctorch\nper_tensor_affine\nG\x3f\xf0\0\0\0\0\0\0K\0\x87tR");
	PUT(out, "U\2t1ctorch._utils\n_rebuild_sparse_tensor\n");
	PUT(out, "ctorch.serialization\n_get_layout\nU\20torch.sparse_coo\x85R");
	PUT(out, "ctorch._utils\n_rebuild_tensor\nq\1");
	put_view(out, "Long", "1", 1, default_rows[1]);
	PUT(out, "tRh\1");
	put_view(out, "Float", "2", default_rows[1], COLUMNS);
	PUT(out, "tR");
	put_shape(out, 1);
	PUT(out, "\x87\x86RU\2t2");
	put_numpy_array(out, 2);
	PUT(out, "uub.");
}

void write_torch_module(void)
{
	static const char *const names[] = { "a/data.pkl", "a/data/0", "a/data/1", "a/data/2",
					     "a/version" };
	struct blob members[ARRAY_SIZE(names)];
	FILE *out[ARRAY_SIZE(names)];

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		out[i] = open_memstream(&members[i].data, &members[i].size);
	put_module(out[0]);
	for (size_t i = 0; i < default_rows[0] * COLUMNS; i++)
		put(out[1], value_at(0, i), 1);
	for (size_t row = default_rows[1]; row--;) {
		put(out[2], row, 8);
		for (size_t i = 0; i < COLUMNS; i++)
			fwrite(&(float){ (float)value_at(1, row * COLUMNS + i) }, 4, 1, out[3]);
	}
	fputs("3\n", out[4]);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		fclose(out[i]);
	save("m", named_zip_blob(members, names, ARRAY_SIZE(names), STORED));
}

/* Cut into rows, into columns and both ways. */
void write_distributed(void)
{
	struct dcp_matrix matrices[TENSORS_MAX] = { { "t0", .row_cuts = 2, .column_cuts = 1 },
						    { "t1", .row_cuts = 1, .column_cuts = 2 },
						    { "t2", .row_cuts = 2, .column_cuts = 2 } };
	struct blob values[TENSORS_MAX];

	for (size_t i = 0; i < TENSORS_MAX; i++) {
		FILE *out = open_memstream(&values[i].data, &values[i].size);

		put_values(out, LT_F32, i, default_rows[i] * COLUMNS);
		fclose(out);
		matrices[i].dtype = LT_F32;
		matrices[i].rows = default_rows[i];
		matrices[i].columns = COLUMNS;
		matrices[i].values = values[i].data;
	}
	write_dcp(".", 1, matrices, TENSORS_MAX);
	for (size_t i = 0; i < TENSORS_MAX; i++)
		free(values[i].data);
}
