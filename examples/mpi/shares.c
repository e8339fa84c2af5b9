// SPDX-License-Identifier: MIT
/*
 * Tensor parallelism under MPI: each rank loads only its share of each weight, and nothing passes
 * between them. The kernel counts what each one reads, from the page cache and from the disk.
 *
 *   mpicc shares.c $(pkg-config --cflags --libs lazytensor) -o shares
 *   mpirun -n 2 ./shares scratch.safetensors
 */
#include <fcntl.h>
#include <lazytensor/lazytensor.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A layer of Llama 3 70B with a sixteenth of its rows. It is their length that matters. */
static const struct weight {
	const char *name;
	int64_t shape[2];
	int dim; /* that is split: 0 shares the rows out, and 1 the columns */
} weights[] = {
	{ "q_proj", { 512, 8192 }, 0 },	    { "k_proj", { 64, 8192 }, 0 },
	{ "v_proj", { 64, 8192 }, 0 },	    { "o_proj", { 512, 8192 }, 1 },
	{ "gate_proj", { 1792, 8192 }, 0 }, { "up_proj", { 1792, 8192 }, 0 },
	{ "down_proj", { 512, 28672 }, 1 },
};
#define COUNT (sizeof(weights) / sizeof(*weights))

/* Of the model's bytes, beyond an even share: see "What a view costs" in lt_load_start(3). */
#define SLACK 0.10

static struct lt_error err;
static int rank, world;

static void require(bool condition, const char *why)
{
	if (condition)
		return;
	fprintf(stderr, "rank %d: %s\n", rank, why);
	MPI_Abort(MPI_COMM_WORLD, 1);
	exit(1);
}

static void check(int ret)
{
	require(ret >= 0, err.message);
}

static uint16_t *data_of(const struct lt_tensor *tensor)
{
	void *data;

	check(lt_tensor_data(&data, tensor, &err));
	return data;
}

static uint16_t bits_at(size_t weight, int64_t row, int64_t column)
{
	uint64_t place = (uint64_t)(row * weights[weight].shape[1] + column) * COUNT + weight;

	return (uint16_t)(place * 0x9e3779b97f4a7c15 >> 48);
}

static void write_model(const char *path)
{
	/* Like a downloaded model, it has no checksums, whose blocks would widen every read. */
	struct lt_save_opts opts = { .size = sizeof(opts),
				     .flags = LT_SAVE_NO_CHECKSUMS | LT_SAVE_KEEP_CACHED };
	struct lt_save_item items[COUNT] = { 0 };

	for (size_t i = 0; i < COUNT; i++) {
		const int64_t *shape = weights[i].shape;
		struct lt_layout layout = { sizeof(layout), LT_BF16, 2, .shape = shape };
		uint16_t *data;

		check(lt_tensor_new(&items[i].tensor, &layout, (struct lt_device){ 0 }, &err));
		items[i].name = weights[i].name;
		data = data_of(items[i].tensor);
		for (int64_t row = 0; row < shape[0]; row++)
			for (int64_t column = 0; column < shape[1]; column++)
				*data++ = bits_at(i, row, column);
	}
	check(lt_file_save(path, items, COUNT, &opts, &err));
	for (size_t i = 0; i < COUNT; i++)
		lt_tensor_unref(items[i].tensor);
}

/* All that a program needs. Returns whether the bytes came straight from the disk. */
static bool load_shares(struct lt_tensor **shares, const char *path)
{
	struct lt_progress progress = { .size = sizeof(progress) };
	struct lt_load_item items[COUNT] = { 0 };
	struct lt_tensor *tensor;
	struct lt_file *file;
	struct lt_load *load;
	size_t index;

	check(lt_file_open(&file, path, NULL, &err));
	for (size_t i = 0; i < COUNT; i++) {
		check(lt_file_tensor(&tensor, file, weights[i].name, &err));
		check(lt_tensor_share(&items[i].source, tensor, weights[i].dim, (uint32_t)rank,
				      (uint32_t)world, &err));
		lt_tensor_unref(tensor);
	}
	check(lt_load_start(&load, items, COUNT, NULL, &err));
	for (size_t i = 0; i < COUNT; i++) {
		check(lt_load_next(load, LT_FOREVER, &index, &tensor, &err));
		shares[index] = tensor;
		lt_tensor_unref(items[index].source);
	}
	lt_load_progress(&progress, load, NULL);
	lt_load_free(load);
	lt_file_unref(file);
	return progress.bytes_direct > 0;
}

static void check_share(size_t i, const struct lt_tensor *share)
{
	const struct weight *w = &weights[i];
	int64_t each = w->shape[w->dim] / world, longer = w->shape[w->dim] % world;
	int64_t first[2] = { 0 }, shape[2] = { w->shape[0], w->shape[1] };
	const uint16_t *data = data_of(share);

	first[w->dim] = rank * each + (rank < longer ? rank : longer);
	shape[w->dim] = each + (rank < longer);
	require(!memcmp(lt_tensor_shape(share), shape, sizeof(shape)),
		"a share has the wrong shape");
	for (int64_t row = 0; row < shape[0]; row++)
		for (int64_t column = 0; column < shape[1]; column++)
			require(*data++ == bits_at(i, first[0] + row, first[1] + column),
				"a share has a wrong value");
}

static double kernel_count(const char *field)
{
	FILE *io = fopen("/proc/self/io", "r");
	char line[80];

	do
		require(io && fgets(line, sizeof(line), io), "cannot read /proc/self/io");
	while (strncmp(line, field, strlen(field)) != 0);
	fclose(io);
	return strtod(line + strlen(field), NULL);
}

static void evict(const char *path)
{
	int fd = open(path, O_RDONLY);

	require(fd >= 0 && !posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED) && !close(fd),
		"cannot drop the model from the page cache");
}

static void measure(const char *path, bool cold)
{
	/* The first counts what read() and its kin return; the second, what disks are asked for. */
	const char *field = cold ? "read_bytes:" : "rchar:";
	double bytes = -kernel_count(field), total = 0, part;
	struct lt_tensor *shares[COUNT];
	bool direct = load_shares(shares, path);

	bytes += kernel_count(field);
	for (size_t i = 0; i < COUNT; i++) {
		check_share(i, shares[i]);
		lt_tensor_unref(shares[i]);
		total += 2 * (double)(weights[i].shape[0] * weights[i].shape[1]);
	}
	if (cold && (!direct || bytes == 0)) {
		printf("cold, rank %d: values right; count skipped, as no disk was read directly\n",
		       rank);
		return;
	}
	part = bytes / total;
	printf("%s, rank %d: values right; read %.1f of %.1f MB, %.1f%% (allowed: %.0f%% to %.0f%%)\n",
	       cold ? "cold" : "warm", rank, bytes / 1e6, total / 1e6, 100 * part, 95.0 / world,
	       100 * (1.0 / world + SLACK));
	require(part >= 0.95 / world && part <= 1.0 / world + SLACK, "that is out of bounds");
}

int main(int argc, char **argv)
{
	int threads;

	/* The library has threads of its own, which never call MPI. */
	MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threads);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &world);
	setvbuf(stdout, NULL, _IOLBF, 0);
	require(argc == 2 && access(argv[1], F_OK), "usage: shares NEW-FILE.safetensors");
	MPI_Barrier(MPI_COMM_WORLD);

	if (!rank)
		write_model(argv[1]);
	MPI_Barrier(MPI_COMM_WORLD);
	measure(argv[1], false);
	MPI_Barrier(MPI_COMM_WORLD);
	if (!rank)
		evict(argv[1]);
	MPI_Barrier(MPI_COMM_WORLD);
	measure(argv[1], true);
	MPI_Finalize();
	return 0;
}
