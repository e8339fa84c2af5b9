// SPDX-License-Identifier: MIT
/*
 * Asks a real driver what the fake one cannot know. It changes no setting of the GPU or the host.
 *
 *   driver-probe costs        the time that registration, allocation, streams and events take
 *   driver-probe copies       the rate of copies, by their size, streams and kind of memory
 *   driver-probe waits        which calls wait for a busy stream that they have no part in
 *   driver-probe bystanders   whether other threads are held up while such a call waits
 *   driver-probe streams      whether a stream that waits holds other streams up
 *   driver-probe reads PATH   whether direct reads of that file into pinned memory work
 *   driver-probe mappings     what registering a file's mapping does; writes a file here
 *   driver-probe fork         whether registered memory stays coherent after fork()
 */
#include "probes.h"

bool on_fake;
size_t most_bytes = GiB;
double busy_seconds = 0.4;

static struct lt_compute_opts launch_opts = { .size = sizeof(launch_opts) };
static struct lt_tensor *launch_dest;

char *new_pages(size_t size, int advice)
{
	char *pages = mmap(NULL, size + 2 * MiB, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (pages == MAP_FAILED)
		err(1, "%zu bytes", size);
	pages += -(uintptr_t)pages % (2 * MiB);
	madvise(pages, size, advice);
	return pages;
}

void register_pages(void *pages, size_t size)
{
	CU(cuMemHostRegister, pages, size, CU_MEMHOSTREGISTER_PORTABLE);
}

char *new_registered_pages(size_t size)
{
	char *pages = memset(new_pages(size, MADV_HUGEPAGE), 1, size);

	register_pages(pages, size);
	return pages;
}

void before_first_launch(void)
{
	struct lt_layout layout = { sizeof(layout), LT_F32, 1, (int64_t[]){ 256 }, NULL, 0 };

	launch_opts.stream = new_stream();
	check(lt_tensor_new(&launch_dest, &layout, gpu, &error));
}

void first_launch(void)
{
	check(lt_fill_uniform(launch_dest, lt_arg_real(0), lt_arg_real(1), 1, 0, &launch_opts,
			      &error));
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		int argc;
		void (*run)(const char *path);
	} probes[] = {
		{ "costs", 2, probe_costs },	   { "copies", 2, probe_copies },
		{ "waits", 2, probe_waits },	   { "bystanders", 2, probe_bystanders },
		{ "streams", 2, probe_streams },   { "reads", 3, probe_reads },
		{ "mappings", 2, probe_mappings }, { "fork", 2, probe_fork },
	};

	for (size_t i = 0; i < COUNT(probes); i++) {
		double start = now();

		if (argc != probes[i].argc || strcmp(argv[1], probes[i].name) != 0)
			continue;
		CU(cuInit, 0);
		enter_gpu();
		if (probes[i].run == probe_costs)
			report_named(now() - start, 0, "starting CUDA");
		on_fake = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "fake_cuda");
		if (on_fake) {
			most_bytes = 16 * MiB;
			busy_seconds = 0.1;
		}
		probes[i].run(argv[2]);
		return 0;
	}
	errx(2,
	     "usage: driver-probe costs|copies|waits|bystanders|streams|mappings|fork|reads PATH");
}
