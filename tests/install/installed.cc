// SPDX-License-Identifier: MIT
/* Prints the bytes of a model's tensor "w", as a C++ user of the installed library would. */
#include <cstdio>
#include <lazytensor/lazytensor.h>
#include <memory>

using Tensor = std::unique_ptr<lt_tensor, decltype(&lt_tensor_unref)>;

int main(int argc, char **argv)
{
	lt_tensor *lazy, *loaded;
	lt_load_opts opts{};
	lt_file *file;
	lt_error err{};
	void *data;

	opts.size = sizeof(opts);
	opts.flags = LT_LOAD_KEEP_CACHED;
	if (argc != 2 || lt_file_open(&file, argv[1], nullptr, &err) ||
	    lt_file_tensor(&lazy, file, "w", &err) || lt_tensor_load(&loaded, lazy, &opts, &err) ||
	    lt_tensor_data(&data, loaded, &err)) {
		std::fprintf(stderr, "%s\n", err.message);
		return 1;
	}
	Tensor owned[] = { { lazy, lt_tensor_unref }, { loaded, lt_tensor_unref } };
	const auto *bytes = static_cast<const unsigned char *>(data);

	lt_file_unref(file);
	std::printf("%d %d %d\n", bytes[0], bytes[1], bytes[2]);
}
