// SPDX-License-Identifier: MIT
/* Writes the inputs. Only checksum files and .ltz files come from the library. */
#include "inputs.h"

#include <endian.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../support/fixtures.h"

/* A prime, so that no two rows or blocks are alike. */
#define PERIOD ((size_t)8191)
#define LARGE_ROWS ((size_t)8500)

const size_t default_rows[TENSORS_MAX] = { 80, 8, 24 };

static struct {
	float f32[PERIOD];
	double f64[PERIOD];
	uint16_t u16[PERIOD];
} values;

static __attribute__((constructor)) void fill_values(void)
{
	for (size_t i = 0; i < PERIOD; i++) {
		values.u16[i] = (uint16_t)((i * i * 31 + i * 7) % PERIOD % 127);
		values.f64[i] = values.f32[i] = values.u16[i];
	}
}

/* The values from @place on, and in *@count how many of them lie together. */
static const void *run_at(enum lt_dtype dtype, size_t tensor, size_t place, size_t *count)
{
	place = (place + 1009 * tensor) % PERIOD;
	if (*count > PERIOD - place)
		*count = PERIOD - place;
	return dtype == LT_F32 ? (void *)&values.f32[place] :
	       dtype == LT_F64 ? (void *)&values.f64[place] :
				 (void *)&values.u16[place];
}

unsigned int value_at(size_t tensor, size_t place)
{
	return *(const uint16_t *)run_at(LT_U16, tensor, place, &(size_t){ 1 });
}

bool has_values(const void *data, enum lt_dtype dtype, size_t tensor, size_t place, size_t count)
{
	size_t size = lt_dtype_nbytes(dtype, 1);

	for (size_t run, done = 0; (run = count - done); done += run) {
		const void *want = run_at(dtype, tensor, place + done, &run);

		if (memcmp((const char *)data + done * size, want, run * size) != 0)
			return false;
	}
	return true;
}

void put_values(FILE *out, enum lt_dtype dtype, size_t tensor, size_t count)
{
	for (size_t run, done = 0; (run = count - done); done += run) {
		const void *from = run_at(dtype, tensor, done, &run);

		fwrite(from, lt_dtype_nbytes(dtype, 1), run, out);
	}
}

FILE *create(const char *path)
{
	FILE *out = fopen(path, "we");

	ck_assert_ptr_nonnull(out);
	return out;
}

static void write_text(const char *path, const char *text)
{
	write_file(path, text, strlen(text));
}

/* If @fortran, big-endian and in Fortran order. */
static struct blob array(size_t tensor, size_t rows, bool fortran)
{
	struct blob data, blob;
	FILE *out = open_memstream(&data.data, &data.size);
	char shape[32];

	if (!fortran)
		put_values(out, LT_F32, tensor, rows * COLUMNS);
	for (size_t i = 0; fortran && i < rows * COLUMNS; i++) {
		union {
			float real;
			uint32_t bits;
		} value = { (float)value_at(tensor, i % rows * COLUMNS + i / rows) };

		fwrite(&(uint32_t){ htobe32(value.bits) }, 4, 1, out);
	}
	fclose(out);
	snprintf(shape, sizeof(shape), "(%zu, %zu)", rows, COLUMNS);
	blob = npy_blob(fortran ? ">f4" : "<f4", fortran, shape, data.data, data.size);
	free(data.data);
	return blob;
}

static void write_tensors(const char *path, size_t first, size_t end)
{
	FILE *out = create(path);
	char header[512];
	size_t len = (size_t)sprintf(header, "{\"__metadata__\":{\"format\":\"pt\"}");

	for (size_t from = 0, to, i = first; i < end; i++, from = to) {
		to = from + 4 * default_rows[i] * COLUMNS;
		len += (size_t)sprintf(
			header + len,
			",\"t%zu\":{\"dtype\":\"F32\",\"shape\":[%zu,%zu],\"data_offsets\":[%zu,%zu]}",
			i, default_rows[i], COLUMNS, from, to);
	}
	fwrite(&(uint64_t){ htole64(len + 1) }, 8, 1, out);
	fprintf(out, "%s}", header);
	for (size_t i = first; i < end; i++)
		put_values(out, LT_F32, i, default_rows[i] * COLUMNS);
	fclose(out);
}

static void write_npy(void)
{
	save("m", array(0, default_rows[0], false));
}

static void write_large(void)
{
	save("m", array(0, LARGE_ROWS, false));
}

static void write_fortran(void)
{
	save("m", array(0, default_rows[0], true));
}

static void write_parts(void)
{
	for (size_t i = 0; i < TENSORS_MAX; i++)
		save((char[]){ 'p', (char)('0' + i), 0 }, array(i, default_rows[i], false));
}

static void write_archive(int method)
{
	struct blob members[TENSORS_MAX];

	for (size_t i = 0; i < TENSORS_MAX; i++)
		members[i] = array(i, default_rows[i], false);
	save("m", zip_blob(members, TENSORS_MAX, method));
}

static void write_npz(void)
{
	write_archive(STORED);
}

static void write_deflated(void)
{
	write_archive(DEFLATED);
}

static void write_safetensors(void)
{
	write_tensors("m", 0, TENSORS_MAX);
}

/* Makes the file "m" a member of an archive of that name. */
static void zip_up(const char *name, int method)
{
	struct blob member;

	member.data = read_file("m", &member.size);
	save("m", named_zip_blob(&member, &name, 1, method));
}

static void write_bundle(void)
{
	write_safetensors();
	zip_up("d/m-1-of-1.safetensors", STORED);
}

static void write_deflated_bundle(void)
{
	write_torch();
	zip_up("d/m.pt", DEFLATED);
}

static void write_shards(void)
{
	write_tensors("m-00001-of-00002.safetensors", 0, 1);
	write_tensors("m-00002-of-00002.safetensors", 1, TENSORS_MAX);
}

static void write_index(void)
{
	write_tensors("a", 0, 1);
	write_tensors("the-second-shard-of-two", 1, TENSORS_MAX);
	write_text(
		"m.index.json",
		"{\"metadata\":{\"total_size\":114688},\"weight_map\":{\"t0\":\"a\",\"t2\":\"the-second-shard-of-two\"}}");
}

/* As Hugging Face's cache has it. Only the content tells which file is the model. */
static void write_cache(void)
{
	ck_assert(!mkdir("refs", 0755) && !mkdir("snapshots", 0755) &&
		  !mkdir("snapshots/0a", 0755));
	write_text("refs/main", "0a");
	write_text("snapshots/0a/README", "A model of no use.\n");
	write_tensors("snapshots/0a/weights", 0, TENSORS_MAX);
}

/* The default context's threads would outlast the test. */
static void store(const char *from, const char *to)
{
	struct lt_store_opts opts = { .size = sizeof(opts), .flags = LT_STORE_KEEP_CACHED };

	OK(lt_context_new(&opts.context, NULL, &err));
	OK(to ? lt_file_pack(from, to, &opts, &err) : lt_file_sum(from, &opts, &err));
	lt_context_unref(opts.context);
}

static void write_summed(void)
{
	write_safetensors();
	store("m", NULL);
}

static void write_damaged(void)
{
	write_npy();
	store("m", NULL);
	flip_bit("m", size_of("m") - 2, 0);
}

/* The npy file has fewer tensors, and must be passed over. */
static void write_ltz(void)
{
	write_safetensors();
	store("m", "m.safetensors.ltz");
	ck_assert(!unlink("m"));
	save("other.npy", array(1, 1, false));
}

static void write_zst(void)
{
	write_safetensors();
	zstd_file("m", ZST_CHECKED | ZST_FRAMES);
}

static void write_raw(void)
{
	FILE *out = create("m");

	put_values(out, LT_F32, 0, default_rows[0] * COLUMNS);
	fclose(out);
}

static void write_llmc(void)
{
	FILE *out = create("m");

	fwrite((uint32_t[256]){ 20240520, 1, default_rows[0] * COLUMNS }, 4, 256, out);
	put_values(out, LT_U16, 0, default_rows[0] * COLUMNS);
	fclose(out);
}

/* GPTQ of 8 bits. Each code is twice its value plus the zero point, 1, and each scale is a half. */
static void write_scaled(void)
{
	size_t outputs = default_rows[0], codes = COLUMNS * outputs;
	size_t scales = codes + 2 * outputs, groups = scales + 2 * outputs * sizeof(float);
	FILE *out = create("m");
	char header[512];
	int len = sprintf(
		header,
		"{\"model.qweight\":{\"dtype\":\"I32\",\"shape\":[%zu,%zu],\"data_offsets\":[0,%zu]},"
		"\"model.qzeros\":{\"dtype\":\"I32\",\"shape\":[2,%zu],\"data_offsets\":[%zu,%zu]},"
		"\"model.scales\":{\"dtype\":\"F32\",\"shape\":[2,%zu],\"data_offsets\":[%zu,%zu]},"
		"\"model.g_idx\":{\"dtype\":\"I32\",\"shape\":[%zu],\"data_offsets\":[%zu,%zu]}}",
		COLUMNS / 4, outputs, codes, outputs / 4, codes, scales, outputs, scales, groups,
		COLUMNS, groups, groups + 4 * COLUMNS);

	fwrite(&(uint64_t){ htole64((uint64_t)len) }, 8, 1, out);
	fputs(header, out);
	for (size_t i = 0; i < codes; i++)
		fputc(2 * (int)value_at(0,
					i / 4 % outputs * COLUMNS + i / 4 / outputs * 4 + i % 4) +
			      1,
		      out);
	for (size_t i = 0; i < 2 * outputs; i++)
		fputc(0, out);
	for (size_t i = 0; i < 2 * outputs; i++)
		fwrite(&(float){ 0.5F }, sizeof(float), 1, out);
	for (uint32_t i = 0; i < COLUMNS; i++)
		fwrite(&(uint32_t){ htole32(i % 2) }, 4, 1, out);
	fclose(out);
	write_text("config.json",
		   "{\"quantization_config\":{\"quant_method\":\"gptq\",\"bits\":8}}");
}

/* Each row is a sequence. */
static void write_megatron(void)
{
	uint64_t rows = default_rows[0];
	FILE *out = create("m.idx");

	fwrite("MMIDIDX\0\0\1\0\0\0\0\0\0\0\10", 1, 18, out);
	fwrite((uint64_t[]){ rows, 2 }, 8, 2, out);
	for (size_t i = 0; i < rows; i++)
		fwrite(&(uint32_t){ COLUMNS }, 4, 1, out);
	for (size_t i = 0; i < rows; i++)
		fwrite(&(uint64_t){ 2 * COLUMNS * i }, 8, 1, out);
	fwrite((uint64_t[]){ 0, rows }, 8, 2, out);
	fclose(out);
	out = create("m.bin");
	put_values(out, LT_U16, 0, rows * COLUMNS);
	fclose(out);
}

#define INPUT_ROW(...)              \
	{                           \
		.path = __VA_ARGS__ \
	}

const struct input inputs[] = {
	INPUT_ROW("in-npy/m", write_npy, 1, MAPS),
	INPUT_ROW("in-large/m", write_large, 1, MAPS | LARGE),
	INPUT_ROW("in-fortran/m", write_fortran, 1, DISTINCT),
	INPUT_ROW("in-npz/m", write_npz, 3, DISTINCT | MAPS),
	INPUT_ROW("in-deflated/m", write_deflated, 3, DISTINCT),
	INPUT_ROW("in-safetensors/m", write_safetensors, 3, DISTINCT | MAPS, .pairs = 1),
	INPUT_ROW("in-summed/m", write_summed, 3, DISTINCT | MAPS, .pairs = 1),
	INPUT_ROW("in-damaged/m", write_damaged, 1, DAMAGED),
	INPUT_ROW("in-ltz/", write_ltz, 3, DISTINCT, "in-ltz/m.safetensors.ltz", 1),
	INPUT_ROW("in-zst/m.zst", write_zst, 3, DISTINCT, .pairs = 1),
	INPUT_ROW("in-index/m.index.json", write_index, 3, DISTINCT | MAPS, "in-index/a", 2),
	INPUT_ROW("in-shards/", write_shards, 3, MAPS, "in-shards/m-00001-of-00002.safetensors", 1),
	INPUT_ROW("in-cache/", write_cache, 3, MAPS, "in-cache/snapshots/0a/weights", 1),
	INPUT_ROW("in-gguf/m", write_gguf, 3, DISTINCT | QUANTISED, .pairs = 3),
	INPUT_ROW("in-split/m-00001-of-00002.gguf", write_split_gguf, 3, QUANTISED, .pairs = 5),
	INPUT_ROW("in-torch/m", write_torch, 3, MAPS, .pairs = 3),
	INPUT_ROW("in-legacy/m", write_legacy_torch, 3, MAPS, .pairs = 3),
	INPUT_ROW("in-module/m", write_torch_module, 3, DISTINCT),
	INPUT_ROW("in-dcp/", write_distributed, 3, DISTINCT, "in-dcp/__0_0.distcp", 1),
	INPUT_ROW("in-onnx/m", write_onnx, 3, DISTINCT, .pairs = 2),
	INPUT_ROW("in-external/", write_external_onnx, 3, MAPS, "in-external/data", 2),
	INPUT_ROW("in-bundle/m", write_bundle, 3, MAPS, .pairs = 1),
	INPUT_ROW("in-deflated-bundle/m", write_deflated_bundle, 3, DISTINCT, .pairs = 3),
	INPUT_ROW("in-llmc/m", write_llmc, 1, MAPS),
	INPUT_ROW("in-megatron/m.bin", write_megatron, 1, DISTINCT | MAPS),
	INPUT_ROW("in-pair/m.*", write_megatron, 1, MAPS, "in-pair/m.bin", .opening = BY_PATTERN),
	INPUT_ROW("in-parts/p*", write_parts, 3, MAPS, "in-parts/p0", .opening = BY_PATTERN),
	INPUT_ROW("in-scaled/m", write_scaled, 1, DISTINCT, .opening = DECODED),
	INPUT_ROW("in-raw/m", write_raw, 1, MAPS, .opening = HEADERLESS),
	INPUT_ROW("in-descriptor/m", write_npy, 1, MAPS, .opening = BY_DESCRIPTOR),
	INPUT_ROW("in-memory/m", write_deflated, 3, .opening = IN_MEMORY),
	{ 0 },
};

const struct input *find_input(const char *folder)
{
	for (const struct input *in = inputs; in->path; in++)
		if (!strncmp(in->path, folder, strlen(folder)) && in->path[strlen(folder)] == '/')
			return in;
	abort();
}

void write_input(const struct input *in)
{
	char folder[32];

	snprintf(folder, sizeof(folder), "%.*s", (int)strcspn(in->path, "/"), in->path);
	if (mkdir(folder, 0755) && errno == EEXIST)
		return;
	ck_assert(!chdir(folder));
	in->write();
	ck_assert(!chdir(".."));
}

void write_inputs(void)
{
	for (const struct input *in = inputs; in->path; in++)
		write_input(in);
}

size_t rows_of(const struct input *in, size_t tensor)
{
	return in->flags & LARGE ? LARGE_ROWS : default_rows[tensor];
}
