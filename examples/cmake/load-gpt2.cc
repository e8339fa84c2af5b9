// SPDX-License-Identifier: MIT
/*
 * Loads a GPT-2 of any size and dtype into one vector of floats, in llm.c's order and layout, and
 * writes that to a file. MODEL is a folder or a URL that has a config.json.
 *
 *   cmake -S . -B build && cmake --build build
 *   build/load-gpt2 MODEL parameters.f32
 */
#include <fstream>
#include <functional>
#include <iostream>
#include <lazytensor/lazytensor.h>
#include <memory>
#include <numeric>
#include <stdexcept>
#include <string>
#include <vector>

static_assert(LT_VERSION_AT_LEAST(0, 1, 0));

using File = std::unique_ptr<lt_file, decltype(&lt_file_unref)>;

static lt_error err;

static void check(int ret)
{
	if (ret < 0)
		throw std::runtime_error(err.message);
}

static File open_model(const char *path)
{
	lt_file_opts opts = { .size = sizeof(opts),
			      .flags = LT_FILE_CONFIG,
			      .strip_prefix = "transformer." };
	lt_file *file;

	check(lt_file_open(&file, path, &opts, &err));
	return { file, lt_file_unref };
}

static int64_t size_in_config(const File &file, const std::string &key)
{
	lt_meta value;

	check(lt_file_metadata_find(&value, file.get(), ("config." + key).c_str(), &err));
	if (value.type != LT_META_INTEGER || value.integer < 1)
		throw std::runtime_error(key + " in config.json is not a size");
	return value.integer;
}

static size_t elements(const lt_array &array)
{
	return std::accumulate(array.shape, array.shape + array.rank, size_t{ 1 },
			       std::multiplies<>());
}

static std::vector<float> load_parameters(const File &file)
{
	const int64_t V = size_in_config(file, "vocab_size"), C = size_in_config(file, "n_embd");
	const int64_t T = size_in_config(file, "n_positions"), L = size_in_config(file, "n_layer");
	const uint64_t vectors = LT_ARRAY_STACKED, matrices = vectors | LT_ARRAY_TRANSPOSED;
	lt_array arrays[] = {
		{ "wte.weight", nullptr, LT_F32, 2, { V, C } },
		{ "wpe.weight", nullptr, LT_F32, 2, { T, C } },
		{ "h.*.ln_1.weight", nullptr, LT_F32, 2, { L, C }, vectors },
		{ "h.*.ln_1.bias", nullptr, LT_F32, 2, { L, C }, vectors },
		{ "h.*.attn.c_attn.weight", nullptr, LT_F32, 3, { L, 3 * C, C }, matrices },
		{ "h.*.attn.c_attn.bias", nullptr, LT_F32, 2, { L, 3 * C }, vectors },
		{ "h.*.attn.c_proj.weight", nullptr, LT_F32, 3, { L, C, C }, matrices },
		{ "h.*.attn.c_proj.bias", nullptr, LT_F32, 2, { L, C }, vectors },
		{ "h.*.ln_2.weight", nullptr, LT_F32, 2, { L, C }, vectors },
		{ "h.*.ln_2.bias", nullptr, LT_F32, 2, { L, C }, vectors },
		{ "h.*.mlp.c_fc.weight", nullptr, LT_F32, 3, { L, 4 * C, C }, matrices },
		{ "h.*.mlp.c_fc.bias", nullptr, LT_F32, 2, { L, 4 * C }, vectors },
		{ "h.*.mlp.c_proj.weight", nullptr, LT_F32, 3, { L, C, 4 * C }, matrices },
		{ "h.*.mlp.c_proj.bias", nullptr, LT_F32, 2, { L, C }, vectors },
		{ "ln_f.weight", nullptr, LT_F32, 1, { C } },
		{ "ln_f.bias", nullptr, LT_F32, 1, { C } },
	};
	size_t total = 0;

	for (const lt_array &array : arrays)
		total += elements(array);
	std::vector<float> parameters(total);
	float *next = parameters.data();

	for (lt_array &array : arrays) {
		array.data = next;
		next += elements(array);
	}
	check(lt_file_load_into(file.get(), arrays, std::size(arrays), nullptr, &err));
	return parameters;
}

int main(int argc, char **argv)
{
	if (argc != 3) {
		std::cerr << "Usage: load-gpt2 MODEL OUTPUT\n";
		return 2;
	}
	try {
		const std::vector<float> parameters = load_parameters(open_model(argv[1]));
		std::ofstream out(argv[2], std::ios::binary);

		out.write(reinterpret_cast<const char *>(parameters.data()),
			  static_cast<std::streamsize>(parameters.size() * sizeof(float)));
		if (!out.flush())
			throw std::runtime_error(std::string("cannot write ") + argv[2]);
		std::cout << parameters.size() << " parameters\n";
	} catch (const std::exception &error) {
		std::cerr << error.what() << '\n';
		return 1;
	}
}
