// SPDX-License-Identifier: MIT
/* The bytes that are delivered, from every kind of source and for every kind of sample. */
#include <endian.h>

#include "../../support/samples.h"

/* The whole field as it should be delivered. */
struct want {
	const void *rows;
	size_t row_bytes, samples;
	const int64_t *offsets; /* over all shards */
	const void *pad; /* a row of it */
};

#define WANT(...) (&(struct want){ .rows = __VA_ARGS__ })

static size_t length_of(const struct lt_field *f, const struct want *w, int64_t i)
{
	size_t length = w->offsets ? (size_t)(w->offsets[i + 1] - w->offsets[i]) :
			f->window  ? f->window :
				     1;

	return f->max_length && length > f->max_length ? f->max_length : length;
}

static void check_samples(const struct lt_batch *batch, const struct lt_field *f,
			  const struct want *w)
{
	const struct lt_tensor *x = lt_batch_tensor(batch, "x"), *n = lt_batch_lengths(batch, "x");
	const int64_t *indices = lt_batch_indices(batch), *lengths = n ? data_of(n) : NULL;
	size_t stride = f->stride ? f->stride : f->window, size = lt_batch_size(batch);
	size_t room = 0, rows = 0;
	bool packed = f->flags & LT_FIELD_PACKED;
	const char *got = data_of(x);

	for (size_t k = 0; k < size; k++)
		while (room < length_of(f, w, indices[k]))
			room += f->pad_multiple ? f->pad_multiple : 1;
	for (size_t k = 0; k < size; k++) {
		size_t length = length_of(f, w, indices[k]), first = (size_t)indices[k];

		first = w->offsets ? (size_t)w->offsets[first] : first * (stride ? stride : 1);
		if (lengths && (size_t)lengths[k] != length)
			ck_abort_msg("sample %zu of its batch has the wrong length", k);
		check_bytes(got + rows * w->row_bytes, (const char *)w->rows + first * w->row_bytes,
			    length * w->row_bytes);
		for (rows += length; !packed && length < room; length++)
			check_bytes(got + rows++ * w->row_bytes, w->pad, w->row_bytes);
	}
	ck_assert(lt_tensor_nbytes(x) == rows * w->row_bytes && !n == !w->offsets &&
		  (!f->dtype || lt_tensor_dtype(x) == f->dtype) &&
		  (size_t)lt_tensor_shape(x)[0] == (packed ? rows : size) &&
		  (packed || !(n || f->window) || (size_t)lt_tensor_shape(x)[1] == room));
}

static void check_way(const struct lt_field *f, const struct want *w, enum lt_order order,
		      uint64_t flags)
{
	struct lt_dataset *set = dataset_of(f);
	struct lt_loader *loader = LOADER(set, .batch_size = w->samples / 3 + 1, .order = order,
					  .flags = flags, .depth = 1);
	size_t total = 0;

	ck_assert_uint_eq(lt_dataset_samples(set), w->samples);
	for (struct lt_batch *batch; (batch = next_batch(loader)); lt_batch_free(batch)) {
		check_samples(batch, f, w);
		total += lt_batch_size(batch);
	}
	ck_assert_uint_eq(total, w->samples);
	lt_loader_free(loader);
	lt_dataset_unref(set);
}

/* Neighbouring reads and scattered ones; from a mapping, by system calls, and from storage. */
static void check_field(const struct lt_field *f, const struct want *w)
{
	for (int way = 0; way < 4; way++)
		check_way(f, w, way % 2, way / 2 ? LT_LOADER_NO_MAP : 0);
	for (int order = LT_ORDER_SEQUENTIAL; order <= LT_ORDER_BLOCKS; order++) {
		make_all_cold();
		check_way(f, w, order, 0);
	}
}

static struct lt_tensor *raw(const char *path, const void *data, size_t size, size_t offset,
			     const struct lt_layout *layout)
{
	char *bytes = calloc(offset + size + 1, 1);
	struct lt_tensor *t;
	struct lt_file *file;

	memcpy(bytes + offset, data, size);
	save(path, (struct blob){ bytes, offset + size });
	OK(lt_file_open(&file, path, OPTS(lt_file_opts, .raw = layout, .raw_offset = offset),
			&err));
	t = MAKE(lt_file_tensor_at, file, 0);
	lt_file_unref(file);
	return t;
}

static struct lt_tensor *wrap(void *data, const struct lt_layout *layout)
{
	return MAKE(lt_tensor_wrap, data, SIZE_MAX / 2, layout, NULL);
}

START_TEST(rows_of_any_length_cross_shards_and_empty_ones)
{
	int64_t width = (int64_t[]){ 0, 1, 3, 17, 100, 512, 513, 3072, 4097, 70001 }[_i];
	int64_t rows = width > 1000 ? 10 : 400;
	size_t size = (size_t)(rows * width);
	char *data = noise(2 * size + (size_t)width, 1);
	struct lt_tensor *empty = npy("e", "<f8", "(0,)", "", 0);

	check_field(FIELD(SHARDS(
			    empty, raw("a", data, size, 3, LAYOUT(LT_U8, rows, width)), empty,
			    empty, raw("b", data + size, (size_t)width, 0, LAYOUT(LT_U8, 1, width)),
			    raw("c", data + size + width, size, 4095, LAYOUT(LT_U8, rows, width)),
			    empty)),
		    WANT(data, (size_t)width, 2 * (size_t)rows + 1));
	free(data);
}
END_TEST

/* Rows @first to @first + 50 of a counting matrix of 6 columns. */
static struct blob stored_as(size_t first, bool swapped, bool fortran)
{
	uint32_t values[300];

	for (uint32_t i = 0; i < 300; i++)
		values[fortran ? i % 6 * 50 + i / 6 : i] =
			swapped ? htobe32(first * 6 + i) : first * 6 + i;
	return npy_blob(swapped ? ">u4" : "<u4", fortran, "(50, 6)", values, sizeof(values));
}

START_TEST(every_kind_of_source_can_be_a_shard)
{
	static const int methods[] = { STORED, DEFLATED, ZSTD };
	uint32_t *all = counting(0, 3000);
	struct blob buffer = stored_as(0, _i & 1, _i & 2);
	struct lt_tensor *shards[7];
	struct lt_file *file;
	double scaled[2100];

	OK(lt_file_open_memory(&file, buffer.data, buffer.size, NULL, &err));
	shards[0] = MAKE(lt_file_tensor_at, file, 0);
	lt_file_unref(file);
	save("a", stored_as(50, _i & 1, _i & 2));
	shards[1] = keep(open_tensor("a", "data", NULL));
	for (size_t i = 0; i < 3; i++) {
		struct blob member = stored_as(100 + 50 * i, _i & 1, _i & 2);
		char path[] = { (char)('x' + i), 0 };

		save(path, zip_blob(&member, 1, methods[i]));
		shards[2 + i] = keep(open_tensor(path, "m0", NULL));
	}
	shards[5] = wrap(all + 1500, LAYOUT(LT_U32, 50, 6));
	check_field(FIELD(.shards = shards, .count = 6), WANT(all, 24, 300));
	for (size_t i = 0; i < ARRAY_SIZE(scaled); i++)
		scaled[i] = (double)i * 0.5 + (double)(i % 6);
	check_field(FIELD(.shards = shards, .count = 6, .dtype = LT_F64, .scale = lt_arg_real(0.5),
			  .shift = lt_arg_tensor(wrap(all, LAYOUT(LT_U32, 6)))),
		    WANT(scaled, 48, 300));

	save("m", stored_as(300, false, _i & 2));
	shards[6] = MAKE(lt_tensor_map, keep(open_tensor("m", "data", NULL)),
			 _i & 1 ? LT_MAP_COPY_ON_WRITE : 0);
	check_way(FIELD(.shards = shards, .count = 7), WANT(all, 24, 350), LT_ORDER_SHUFFLE, 0);
	drop_kept();
	free(buffer.data);
	free(all);
}
END_TEST

/* The source counts, so each element's value is where the view's strides say that it lies. */
static void check_view(struct lt_tensor *view, size_t first)
{
	const int64_t *shape = lt_tensor_shape(view), *strides = lt_tensor_strides(view);
	size_t count = lt_tensor_numel(view), rows = (size_t)shape[0];
	uint32_t *plain = counting(0, count);
	float *scaled = calloc(count, sizeof(*scaled));

	for (size_t i = 0; i < count; i++) {
		size_t place = first, left = i;

		for (uint32_t d = lt_tensor_rank(view); d--; left /= (size_t)shape[d])
			place += left % (size_t)shape[d] * (size_t)strides[d];
		plain[i] = (uint32_t)place;
		scaled[i] = (float)place * 2;
	}
	check_field(FIELD(SHARDS(view)), WANT(plain, count / rows * 4, rows));
	check_field(FIELD(SHARDS(view), .dtype = LT_F32, .scale = lt_arg_real(2), .window = 2,
			  .stride = 1),
		    WANT(scaled, count / rows * 4, rows - 1));
	free(plain);
	free(scaled);
}

START_TEST(any_view_can_be_a_shard)
{
	uint32_t *all = counting(0, 12000), *swapped = counting(0, 12000);
	struct lt_tensor *t;

	for (size_t i = 0; i < 12000; i++)
		swapped[i] = htobe32(all[i]);
	t = _i == 2 ? wrap(all, LAYOUT(LT_U32, 40, 20, 15)) :
		      npy("a", _i ? ">u4" : "<u4", "(40, 20, 15)", _i ? swapped : all, 48000);
	check_view(part(t, "[3:30]"), 900);
	check_view(part(t, "[1::3]"), 300);
	check_view(part(t, "[:, 2:5]"), 30);
	check_view(part(t, "[:, 1::2, 4:9]"), 19);
	check_view(part(t, "[:, 7, 2]"), 107);
	check_view(MAKE(lt_tensor_transpose, t, 1, 2), 0);
	check_view(MAKE(lt_tensor_transpose, t, 0, 2), 0);
	check_view(MAKE(lt_tensor_transpose, part(t, "[:, 0]"), 0, 1), 0);
	check_view(MAKE(lt_tensor_expand, part(t, "[2, 1]"), (int64_t[]){ 9, 15 }, 2), 615);
	check_view(MAKE(lt_tensor_expand, part(t, "[:, 0, :1]"), (int64_t[]){ 40, 70 }, 2), 0);
	check_view(MAKE(lt_tensor_windows, part(t, "[0, 1]"), 0, 4, 2), 15);
	free(all);
	free(swapped);
}
END_TEST

START_TEST(windows_run_on_from_shard_to_shard)
{
	size_t window = (size_t[]){ 1, 9, 9, 9, 300, 1003 }[_i];
	size_t stride = (size_t[]){ 0, 0, 8, 20, 1, 5 }[_i];
	size_t samples = (1003 - window) / (stride ? stride : window) + 1;
	uint16_t *tokens = (uint16_t *)noise(2006, 2);
	struct lt_field *f = FIELD(SHARDS(npy("a", "<u2", "(500,)", tokens, 1000),
					  npy("b", "<u2", "(3,)", tokens + 500, 6),
					  npy("c", "<u2", "(0,)", "", 0),
					  npy("d", "<u2", "(500,)", tokens + 503, 1000)),
				   .window = window, .stride = stride);
	int64_t wide[1003];

	for (size_t i = 0; i < ARRAY_SIZE(wide); i++)
		wide[i] = tokens[i];
	check_field(f, WANT(tokens, 2, samples));
	f->dtype = LT_I64;
	check_field(f, WANT(wide, 8, samples));
	free(tokens);
}
END_TEST

START_TEST(samples_of_varying_length_are_padded_or_packed)
{
	static const int64_t offsets[] = { 0, 0, 0, 0, 0, 3, 4, 20, 20, 27, 30, 31 };
	uint32_t *values = counting(0, 62), swapped[] = { 0, htobe32(7), htobe32(10), htobe32(11) };
	struct lt_tensor *spaced = npy("i", "<u4", "(9, 2)",
				       (uint32_t[9][2]){ [5] = { 3 }, { 4 }, { 20 }, { 20 } }, 72);
	struct lt_field *f = FIELD(
		SHARDS(npy("a", "<u4", "(20, 2)", values, 160), npy("b", "<f8", "(0,)", "", 0),
		       npy("c", "<u4", "(11, 2)", values + 40, 88)),
		.offsets = LIST(part(spaced, "[:, 0]"), wrap(values, LAYOUT(LT_U32, 1)),
				npy("k", ">u4", "(4,)", swapped, 16)),
		.max_length = _i & 1 ? 5 : 0);
	int16_t narrow[62];

	for (size_t i = 0; i < ARRAY_SIZE(narrow); i++)
		narrow[i] = (int16_t)i;
	if (_i & 2) {
		f->flags = LT_FIELD_PACKED;
	} else {
		check_field(f, WANT(values, 8, 11, offsets, (uint32_t[]){ 0, 0 }));
		f->pad = lt_arg_integer(100);
		f->pad_multiple = 4;
	}
	check_field(f, WANT(values, 8, 11, offsets, (uint32_t[]){ 100, 100 }));
	f->dtype = LT_I16;
	check_field(f, WANT(narrow, 4, 11, offsets, (int16_t[]){ 100, 100 }));
	free(values);
}
END_TEST

static char *pattern_as(enum lt_dtype dtype, size_t count, size_t *size)
{
	size_t each = lt_dtype_nbytes(dtype, 1);
	char *data;

	if (lt_dtype_kind(dtype) == LT_KIND_FLOAT)
		return pattern(dtype, count, size);
	data = calloc(*size = count * each, 1);
	for (size_t i = 0; i < count; i++)
		data[i * each] = (char)pattern_at(i);
	return data;
}

/* Rows that are converted many at a time, and rows longer than a run; none of them aligned. */
START_TEST(real_dtypes_cast_to_each_other)
{
	static const enum lt_dtype dtypes[] = { LT_U8,	LT_I8,	LT_U16,	    LT_I16,	LT_U32,
						LT_I32, LT_U64, LT_I64,	    LT_F16,	LT_BF16,
						LT_F32, LT_F64, LT_F8_E4M3, LT_F6_E2M3, LT_F4 };
	int64_t width = _i ? 1100 : 12;

	for (const enum lt_dtype *from = dtypes; from < dtypes + ARRAY_SIZE(dtypes); from++) {
		size_t size, count = 5 * (size_t)width;
		char *data = pattern_as(*from, count, &size);
		struct lt_tensor *t =
			raw(lt_dtype_name(*from), data, size, 1, LAYOUT(*from, 5, width));

		for (const enum lt_dtype *to = dtypes; to < dtypes + ARRAY_SIZE(dtypes); to++) {
			char *want = pattern_as(*to, count, &size);

			check_way(FIELD(SHARDS(t), .dtype = *to), WANT(want, size / 5, 5),
				  LT_ORDER_SHUFFLE, 0);
			free(want);
		}
		free(data);
	}
}
END_TEST

START_TEST(bools_complex_numbers_records_and_packed_rows_arrive_whole)
{
	struct lt_layout *records = LAYOUT(LT_BYTES, 20, 6);
	char *data = noise(840, 5), want[840];
	struct lt_tensor *t;

	check_field(FIELD(SHARDS(npy("b", "|b1", "(3,)", "\1\0\1", 3)), .dtype = LT_I64),
		    WANT((int64_t[]){ 1, 0, 1 }, 8, 3));
	check_field(FIELD(SHARDS(npy("i", "<i2", "(3,)", (int16_t[]){ 256, 0, -1 }, 6)),
			  .dtype = LT_BOOL),
		    WANT("\1\0\1", 1, 3));
	for (size_t i = 0; i < 800; i++)
		want[i] = data[i ^ 7];
	check_field(FIELD(SHARDS(npy("c", ">c16", "(25, 2)", data, 800))), WANT(want, 32, 25));

	records->itemsize = 7;
	t = raw("r", data, 840, 0, records);
	check_field(FIELD(SHARDS(t)), WANT(data, 42, 20));
	for (size_t i = 0; i < 60; i++)
		memcpy(want + 7 * i, data + 14 * i, 7);
	check_field(FIELD(SHARDS(part(t, "[:, ::2]"))), WANT(want, 21, 20));
	t = raw("p", data, 840, 0, LAYOUT(LT_F4, 20, 6, 14));
	check_field(FIELD(SHARDS(t)), WANT(data, 42, 20));
	check_field(FIELD(SHARDS(part(t, "[:, ::2]"))), WANT(want, 21, 20));
	t = raw("q", data, 840, 0, LAYOUT(LT_F4, 60, 28));
	check_field(FIELD(SHARDS(part(t, "[:, :14]"))), WANT(want, 7, 60));
	free(data);
}
END_TEST

/* Rows that are short, longer than a run, and longer than the 768 KiB of one read. */
START_TEST(channels_are_scaled_and_shifted)
{
	static float scale[] = { 0.5F, 2, -4 }, shift[] = { 1, -8, 0.25F };
	int64_t pixels = (int64_t[]){ 5, 401, 300007 }[_i % 3], rows = _i % 3 == 2 ? 2 : 30;
	size_t width = 3 * (size_t)pixels, count = (size_t)rows * width;
	uint8_t *data = (uint8_t *)noise(count, 6);
	float *want = calloc(count, sizeof(*want));
	bool first = _i >= 3;
	struct lt_layout *channels = first ? LAYOUT(LT_F32, 3, 1) : LAYOUT(LT_F32, 3);
	struct lt_tensor *t = raw("a", data, count, 1,
				  LAYOUT(LT_U8, rows, first ? 3 : pixels, first ? pixels : 3));

	for (size_t i = 0; i < count; i++) {
		size_t c = (first ? i / (size_t)pixels : i) % 3;

		want[i] = (float)data[i] * scale[c] + shift[c];
	}
	check_field(FIELD(SHARDS(t), .dtype = LT_F32, .scale = lt_arg_tensor(wrap(scale, channels)),
			  .shift = lt_arg_tensor(wrap(shift, channels))),
		    WANT(want, 4 * width, (size_t)rows));
	check_field(FIELD(SHARDS(t)), WANT(data, width, (size_t)rows));

	/* Each row turned, with the channels still scaled as they are delivered. */
	for (size_t i = 0; !first && i < count; i++) {
		size_t c = i % width / (size_t)pixels, row = i - i % width;

		want[i] = (float)data[row + i % (size_t)pixels * 3 + c] + shift[c];
	}
	if (!first)
		check_field(FIELD(SHARDS(MAKE(lt_tensor_transpose, t, 1, 2)), .dtype = LT_F32,
				  .shift = lt_arg_tensor(wrap(shift, LAYOUT(LT_F32, 3, 1)))),
			    WANT(want, 4 * width, (size_t)rows));
	free(data);
	free(want);
}
END_TEST

START_TEST(a_scale_alone_keeps_signs_and_rounds_to_the_dtype)
{
	struct lt_tensor *t = npy("a", "<f4", "(3,)", (float[]){ -0.0F, 3, -1 }, 12);

	check_field(FIELD(SHARDS(t), .scale = lt_arg_integer(2)),
		    WANT((float[]){ -0.0F, 6, -2 }, 4, 3));
	check_field(FIELD(SHARDS(t), .scale = lt_arg_real(0.5), .dtype = LT_F16),
		    WANT((uint16_t[]){ 0x8000, 0x3e00, 0xb800 }, 2, 3));
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, rows_of_any_length_cross_shards_and_empty_ones, 0, 10);
	tcase_add_loop_test(tests, every_kind_of_source_can_be_a_shard, 0, 4);
	tcase_add_loop_test(tests, any_view_can_be_a_shard, 0, 3);
	tcase_add_loop_test(tests, windows_run_on_from_shard_to_shard, 0, 6);
	tcase_add_loop_test(tests, samples_of_varying_length_are_padded_or_packed, 0, 4);
	tcase_add_loop_test(tests, real_dtypes_cast_to_each_other, 0, 2);
	tcase_add_test(tests, bools_complex_numbers_records_and_packed_rows_arrive_whole);
	tcase_add_loop_test(tests, channels_are_scaled_and_shifted, 0, 6);
	tcase_add_test(tests, a_scale_alone_keeps_signs_and_rounds_to_the_dtype);
}
