// SPDX-License-Identifier: MIT
/*
 * Passes over a file of 32 equal layers, each with a fixed amount of work, in a quarter of its
 * size.
 *
 *   streamer WAY PATH ROUNDS
 *
 * The work on a layer reads all its bytes, and then does ROUNDS of arithmetic. WAY is one of:
 *
 *   load, map        the streamer, loading or mapping; the mean of 4 passes after the first
 *   once             the streamer, keeping nothing; the first pass is timed, from its start
 *   mmap             plain faults; a layer is dropped after its use, unless the streamer keeps it
 *   mmap-sequential  the same with MADV_SEQUENTIAL
 *   work             the work alone, on layers that are in memory
 *   work-beside      the same, while other threads keep the disk busy with bytes that it never uses
 */
#include <fcntl.h>
#include <lazytensor/lazytensor.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "bench.h"

/* As many as the streamer keeps: the budget is 8, and 3 of those are its ring. */
enum { LAYERS = 32, KEPT = 5 };
enum { READERS = 4, READ_SIZE = 4 * MiB };

static struct lt_error error;
static struct lt_streamer *streamer;
static char *memory;
static size_t layer_size;
static uint64_t rounds;
static int fd;
static double waited;
static volatile uint64_t sink;

static void check(int ret)
{
	if (ret < 0)
		errx(1, "%s", error.message);
}

static void work(const uint64_t *layer)
{
	uint64_t x = 0;

	for (size_t i = 0; i < layer_size / sizeof(*layer); i += 8) /* a word of each cache line */
		x += layer[i];
	for (uint64_t i = 0; i < rounds; i++)
		x = (x ^ x >> 29) * 6364136223846793005;
	sink = x;
}

static void use_streamed(size_t layer)
{
	struct lt_tensor *tensor;
	double start = now();
	void *data;

	check(lt_streamer_acquire(streamer, layer, LT_FOREVER, &tensor, &error));
	waited += now() - start;
	check(lt_tensor_data(&data, tensor, &error));
	work(data);
	check(lt_streamer_release(streamer, layer, &error));
}

static void use_faulted(size_t layer)
{
	char *data = memory + layer * layer_size;

	work((uint64_t *)data);
	if (layer * KEPT % LAYERS < KEPT)
		return;
	madvise(data, layer_size, MADV_DONTNEED);
	posix_fadvise(fd, data - memory, (off_t)layer_size, POSIX_FADV_DONTNEED);
}

static void use_resident(size_t layer)
{
	work((uint64_t *)(memory + layer * layer_size));
}

static void start_streamer(const char *path, uint64_t flags)
{
	struct lt_layout raw = { sizeof(raw), LT_U8, 1, (int64_t[]){ -1 }, NULL, 0 };
	struct lt_file_opts file_opts = { .size = sizeof(file_opts), .raw = &raw };
	struct lt_streamer_opts opts = { .size = sizeof(opts),
					 .budget = LAYERS * layer_size / 4,
					 .flags = flags };
	struct lt_tensor *whole, *layers[LAYERS];
	struct lt_group groups[LAYERS];
	struct lt_file *file;

	check(lt_file_open(&file, path, &file_opts, &error));
	check(lt_file_tensor(&whole, file, "data", &error));
	for (int i = 0; i < LAYERS; i++) {
		check(lt_tensor_narrow(&layers[i], whole, 0, i * (int64_t)layer_size,
				       (int64_t)layer_size, &error));
		groups[i] = (struct lt_group){ .tensors = &layers[i], .count = 1 };
	}
	check(lt_streamer_new(&streamer, groups, LAYERS, &opts, &error));
}

static void map_file(int advice)
{
	memory = mmap(NULL, LAYERS * layer_size, PROT_READ, MAP_SHARED, fd, 0);
	if (memory == MAP_FAILED || madvise(memory, LAYERS * layer_size, advice))
		err(1, "mmap");
}

/* On huge pages, as the streamer's are, lest the work alone look slower than it is. */
static char *filled(size_t size)
{
	char *buffer = aligned_alloc(2 * MiB, size);

	if (!buffer)
		err(1, "aligned_alloc");
	madvise(buffer, size, MADV_HUGEPAGE);
	return memset(buffer, 1, size);
}

static void *read_for_ever(void *buffer)
{
	static _Atomic size_t next;

	while (pread(fd, buffer, READ_SIZE, (off_t)(next++ * READ_SIZE % (LAYERS * layer_size))) >
	       0)
		;
	err(1, "pread");
}

static void keep_disk_busy(void)
{
	pthread_t thread;

	if (fcntl(fd, F_SETFL, O_DIRECT))
		err(1, "O_DIRECT");
	for (int i = 0; i < READERS; i++)
		if (pthread_create(&thread, NULL, read_for_ever, filled(READ_SIZE)))
			errx(1, "cannot start a thread");
}

/* By the kernel's count, for all threads. */
static uint64_t bytes_from_disk(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return (uint64_t)usage.ru_inblock * 512;
}

int main(int argc, char **argv)
{
	void (*use)(size_t layer) = use_streamed;
	const char *way = argc == 4 ? argv[1] : "";
	bool once = !strcmp(way, "once");
	uint64_t before, passes;
	double start;

	if (!*way)
		errx(2, "usage: streamer WAY PATH ROUNDS");
	fd = open(argv[2], O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		err(1, "%s", argv[2]);
	layer_size = (size_t)lseek(fd, 0, SEEK_END) / LAYERS / (2 * MiB) * (2 * MiB);
	rounds = strtoull(argv[3], NULL, 10);

	start = now();
	before = bytes_from_disk();
	if (once || !strcmp(way, "load") || !strcmp(way, "map")) {
		start_streamer(argv[2], once	    ? LT_STREAMER_ONCE :
					*way == 'm' ? LT_STREAMER_MAP :
						      0);
	} else if (!strcmp(way, "mmap") || !strcmp(way, "mmap-sequential")) {
		map_file(way[4] ? MADV_SEQUENTIAL : MADV_NORMAL);
		use = use_faulted;
	} else if (!strcmp(way, "work") || !strcmp(way, "work-beside")) {
		memory = filled(LAYERS * layer_size);
		if (way[4])
			keep_disk_busy();
		use = use_resident;
	} else {
		errx(2, "there is no way called %s", way);
	}
	if (!once) {
		for (size_t layer = 0; layer < LAYERS && use != use_resident; layer++)
			use(layer);
		start = now();
		before = bytes_from_disk();
		waited = 0;
	}
	/* The streamer starts with a ring of layers in hand, which would flatter a single pass. */
	passes = streamer && !once ? 4 : 1;
	for (size_t i = 0; i < passes * LAYERS; i++)
		use(i % LAYERS);
	printf("{\"seconds\": %.6f, \"bytes\": %ju, \"waited\": %.6f}\n",
	       (now() - start) / (double)passes, (uintmax_t)((bytes_from_disk() - before) / passes),
	       waited / (double)passes);
	lt_streamer_free(streamer);
	return 0;
}
