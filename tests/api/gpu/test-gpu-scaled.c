// SPDX-License-Identifier: MIT
/* Decoded weights through the C API, on the host and on a GPU. It runs on a real one in the kit. */
#include <endian.h>

#include "../../support/gpu.h"

enum { INPUTS = 1024, OUTPUTS = 2304, GROUP = 128, COUNT = INPUTS * OUTPUTS };

static float scale_at(size_t input, size_t output)
{
	return (float)(1 + (input / GROUP + output) % 5) / 4;
}

static unsigned int code_at(size_t input, size_t output)
{
	return pattern_at(input * OUTPUTS + output) % 16;
}

/* As AWQ with no zero points, which is transposed; or as INT8 in groups, which is not. */
static void write_weight(bool awq)
{
	size_t size = awq ? COUNT / 2 : COUNT, scales = COUNT / GROUP;
	FILE *out = fopen("model.safetensors", "we");
	const char *config =
		"{\"quantization_config\":{\"quant_method\":\"awq\",\"zero_point\":false}}";
	char header[256];
	int len = sprintf(
		header,
		"{\"fc.%s\":{\"dtype\":\"%s\",\"shape\":[%d,%d],\"data_offsets\":[0,%zu]},\"fc.%s\":{\"dtype\":\"F32\",\"shape\":[%d,%d],\"data_offsets\":[%zu,%zu]}}",
		awq ? "qweight" : "weight", awq ? "I32" : "I8", awq ? INPUTS : OUTPUTS,
		awq ? OUTPUTS / 8 : INPUTS, size, awq ? "scales" : "weight_scale",
		awq ? INPUTS / GROUP : OUTPUTS, awq ? OUTPUTS : INPUTS / GROUP, size,
		size + 4 * scales);

	fwrite(&(uint64_t){ htole64((uint64_t)len) }, 8, 1, out);
	fputs(header, out);
	for (size_t i = 0; i < size; i++) {
		size_t input = i / (OUTPUTS / 2), at = i % (OUTPUTS / 2);
		size_t low = at / 4 * 8 + at % 2 * 4 + at / 2 % 2;

		fputc(awq ? (int)(code_at(input, low) | code_at(input, low + 2) << 4) :
			    (int)code_at(i % INPUTS, i / INPUTS) - 8,
		      out);
	}
	for (size_t i = 0; i < scales; i++) {
		float scale = awq ? scale_at(i / OUTPUTS * GROUP, i % OUTPUTS) :
				    scale_at(i * GROUP % INPUTS, i * GROUP / INPUTS);

		fwrite(&scale, sizeof(scale), 1, out);
	}
	ck_assert(!fclose(out));
	if (awq)
		write_file("config.json", config, strlen(config));
}

static struct lt_tensor *open_weight(uint64_t flags)
{
	struct lt_tensor *t;
	struct lt_file *file;

	OK(lt_file_open(&file, ".", OPTS(lt_file_opts, .context = ctx, .flags = flags), &err));
	ck_assert(lt_file_has_scales(file));
	ck_assert_uint_eq(lt_file_count(file), flags ? 1 : 2);
	t = MAKE(lt_file_tensor_at, file, 0);
	lt_file_unref(file);
	return t;
}

static struct lt_tensor *load_as(struct lt_device device, enum lt_dtype dtype, struct lt_tensor *t)
{
	return MAKE(lt_tensor_load, t,
		    OPTS(lt_load_opts, .context = ctx, .device = device, .stream = stream,
			 .dtype = dtype));
}

static void check_values(const float *got, size_t first_input, size_t inputs)
{
	for (size_t output = 0; output < OUTPUTS; output++)
		for (size_t input = first_input; input < first_input + inputs; input++)
			if (*got++ != ((float)code_at(input, output) - 8) * scale_at(input, output))
				ck_abort_msg("[%zu, %zu] is %g", output, input, got[-1]);
}

START_TEST(a_weight_and_a_share_of_it_reach_a_gpu_decoded)
{
	struct lt_tensor *weight;

	write_weight(_i % 2);
	if (_i / 2)
		make_cold("model.safetensors");
	weight = open_weight(LT_FILE_DECODE);
	check_values(
		data_of(load_as(CPU, LT_F32, load_as(GPU, LT_BF16, part(weight, "[:, 100:357]")))),
		100, 257);
	check_values(data_of(copy_on(CPU, load_as(GPU, LT_F32, weight))), 0, INPUTS);
}
END_TEST

START_TEST(codes_are_not_cast_without_their_scales)
{
	struct lt_scaling scaling = { .size = sizeof(scaling) };
	struct lt_tensor *codes, *out;

	write_weight(false);
	codes = part(open_weight(0), "[:2]");
	ck_assert(lt_tensor_flags(codes) & LT_TENSOR_NEEDS_SCALES);
	FAILS(lt_tensor_load(&out, codes, OPTS(lt_load_opts, .dtype = LT_F16), &err), -EINVAL,
	      "LT_FILE_DECODE");
	FAILS(lt_file_save("a.npy", &(struct lt_save_item){ codes, .dtype = LT_F32 }, 1, NULL,
			   &err),
	      -EINVAL, "LT_FILE_DECODE");
	FAILS(lt_tensor_scaling(&scaling, codes, &err), -ENODATA, "fc.weight");
	out = load_as(CPU, LT_F32, load_as(CPU, LT_I8, codes));
	ck_assert(*(float *)data_of(out) == (float)code_at(0, 0) - 8);
}
END_TEST

START_TEST(a_decoded_weight_tells_its_scheme_and_is_not_mapped)
{
	struct lt_scaling scaling = { .size = sizeof(scaling) };
	struct lt_tensor *weight, *out;

	write_weight(false);
	weight = open_weight(LT_FILE_DECODE);
	OK(lt_tensor_scaling(&scaling, part(weight, "[3]"), &err));
	ck_assert_str_eq(scaling.scheme, "INT8 group 128");
	ck_assert_str_eq(scaling.stored_name.data, "fc.weight");
	ck_assert(scaling.bits == 8.25 && scaling.stored_bytes == COUNT + COUNT / 32);
	FAILS(lt_tensor_map(&out, weight, 0, &err), -ENOTSUP, "load it");
}
END_TEST

START_TEST(any_bytes_of_the_values_can_be_read)
{
	struct lt_tensor *weight, *bytes;
	const char *whole;

	write_weight(false);
	weight = open_weight(LT_FILE_DECODE);
	whole = data_of(load_as(CPU, LT_F32, weight));
	bytes = MAKE(lt_tensor_reinterpret, weight, LT_U8);
	for (size_t row = 0; row < 3; row++)
		check_bytes((char *)data_of(load_as(CPU, LT_U8, part(bytes, "[:3, 5:2002]"))) +
				    1997 * row,
			    whole + row * sizeof(float) * INPUTS + 5, 1997);
}
END_TEST

void add_tests(TCase *tests)
{
	require_kernels();
	tcase_add_checked_fixture(tests, gpu_setup, gpu_teardown);
	tcase_add_loop_test(tests, a_weight_and_a_share_of_it_reach_a_gpu_decoded, 0, 4);
	tcase_add_test(tests, codes_are_not_cast_without_their_scales);
	tcase_add_test(tests, a_decoded_weight_tells_its_scheme_and_is_not_mapped);
	tcase_add_test(tests, any_bytes_of_the_values_can_be_read);
}
