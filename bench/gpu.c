// SPDX-License-Identifier: MIT
/*
 * The GPU's ceiling, and the library's side of the GPU benchmark. CUDA's start-up is not timed.
 *
 *   gpu name            the first GPU's name, as text
 *   gpu hold            its free megabytes and its name; then stay idle, with a context open
 *   gpu sum             run a kernel, and check its result
 *   gpu copy PATH       copy as many bytes as the file has, from pinned memory, with no library
 *   gpu load PATH       load the file, and say where the time and the host's memory went
 *   gpu prepared PATH   the same, after lt_context_prepare(), which is not timed
 *   gpu reload PATH     the same, timing a second load
 *   gpu sweep PATH      prepared loads, with several chunk sizes, threads and amounts of staging
 *   gpu stream PATH     passes of the weight streamer, in a quarter of the file's size
 */
#include <errno.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "driver.h"

#define STEP (64 * MiB)
#define WATCH_MS 2
#define GROUPS 32
#define PASSES 3

static const char *path;
static size_t file_size;

struct model {
	struct lt_file *file;
	struct lt_tensor **tensors;
	size_t count;
};

/* A load, and the seconds from its beginning to each stage. */
struct timing {
	double opened, started, done;
	double middle_rate; /* from a tenth of the bytes to nine tenths; 0 if that was not seen */
	double processor;
	struct lt_progress progress;
	size_t resident_bytes, huge_bytes; /* at its end */
};

static struct lt_device_info describe_gpu(void)
{
	struct lt_device_info info = { .size = sizeof(info) };

	check(lt_device_query(&info, gpu, &error));
	return info;
}

static void print_name(void)
{
	puts(describe_gpu().name);
}

static void hold(void)
{
	struct lt_device_info info = describe_gpu();

	printf("%ju %s\n", (uintmax_t)info.free_bytes / 1000000, info.name);
	fflush(stdout);
	pause();
}

static void check_sum(void)
{
	struct lt_layout layout = { sizeof(layout), LT_F32, 1, (int64_t[]){ 100000 }, NULL, 0 };
	struct lt_tensor *threes, *sum;
	double value;

	check(lt_full(&threes, &layout, gpu, lt_arg_real(3), NULL, &error));
	check(lt_reduce(&sum, LT_REDUCE_SUM, threes, NULL, 0, NULL, &error));
	check(lt_item(&value, sum, NULL, &error));
	if (value != 300000)
		errx(1, "100000 threes add up to %g", value);
}

static void time_copy(void)
{
	double start = 0;
	CUstream stream;
	CUdeviceptr to;
	void *from;

	enter_gpu();
	stream = new_stream();
	to = new_gpu_memory(file_size);
	from = new_pinned_memory(smaller(STEP, file_size));
	/* The first pass wakes the link up. */
	for (int pass = 0; pass < 2; pass++) {
		start = now();
		for (size_t at = 0; at < file_size; at += STEP)
			CU(cuMemcpyHtoDAsync, to + at, from, smaller(STEP, file_size - at), stream);
		CU(cuStreamSynchronize, stream);
	}
	report(start, file_size);
}

/* A line of a file in /proc that counts KiB, in bytes; or 0 if the host has none such. */
static size_t proc_bytes(const char *name, const char *key)
{
	FILE *file = fopen(name, "re");
	size_t bytes = 0;
	char line[128];

	if (!file)
		return 0;
	while (fgets(line, sizeof(line), file))
		if (!strncmp(line, key, strlen(key)))
			bytes = strtoul(line + strlen(key), NULL, 10) << 10;
	fclose(file);
	return bytes;
}

static size_t resident_bytes(void)
{
	return proc_bytes("/proc/self/status", "VmRSS:");
}

static double processor_seconds(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
	       (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

static void *new_array(size_t count, size_t size)
{
	void *array = calloc(count + 1, size);

	if (!array)
		err(1, "%zu items", count);
	return array;
}

static struct model open_model(struct lt_context *ctx)
{
	struct lt_file_opts opts = { .size = sizeof(opts), .context = ctx };
	struct model model;

	check(lt_file_open(&model.file, path, &opts, &error));
	model.count = lt_file_count(model.file);
	model.tensors = new_array(model.count, sizeof(struct lt_tensor *));
	for (size_t i = 0; i < model.count; i++)
		check(lt_file_tensor_at(&model.tensors[i], model.file, i, &error));
	return model;
}

static void close_model(struct model *model)
{
	for (size_t i = 0; i < model->count; i++)
		lt_tensor_unref(model->tensors[i]);
	free(model->tensors);
	lt_file_unref(model->file);
}

/* Waits for a load. Returns its rate in the middle, which no cost of starting or ending lowers. */
static double watch(struct lt_load *load)
{
	struct lt_progress p = { .size = sizeof(p) };
	double from = 0, rate = 0;
	uint64_t before = 0;
	int ret;

	while ((ret = lt_load_wait(load, WATCH_MS, &error)) == -EAGAIN) {
		check(lt_load_progress(&p, load, &error));
		if (p.bytes_done <= p.bytes_total / 10 || p.bytes_done > p.bytes_total / 10 * 9)
			continue;
		if (before) {
			rate = (double)(p.bytes_done - before) / (now() - from);
		} else {
			before = p.bytes_done;
			from = now();
		}
	}
	check(ret);
	return rate;
}

static struct timing time_load(struct lt_context *ctx)
{
	struct lt_load_opts opts = { .size = sizeof(opts), .device = gpu };
	struct timing t = { .progress.size = sizeof(t.progress) };
	double processor = processor_seconds(), start = now();
	struct model model = open_model(ctx);
	struct lt_load_item *items = new_array(model.count, sizeof(*items));
	struct lt_load *load;

	for (size_t i = 0; i < model.count; i++)
		items[i].source = model.tensors[i];
	t.opened = now() - start;
	check(lt_load_start(&load, items, model.count, &opts, &error));
	t.started = now() - start;
	t.middle_rate = watch(load);
	t.done = now() - start;

	t.processor = processor_seconds() - processor;
	t.resident_bytes = resident_bytes();
	t.huge_bytes = proc_bytes("/proc/self/smaps_rollup", "AnonHugePages:");
	check(lt_load_progress(&t.progress, load, &error));
	lt_load_free(load);
	/* Or the library would be freeing the memory during the next load. */
	check(lt_allocator_trim(ctx, gpu, &error));
	free(items);
	close_model(&model);
	return t;
}

/* Times a load after @ahead, whose memory is counted, and whose time is only mentioned. */
static void report_load(void (*ahead)(void), const char *name)
{
	size_t before = resident_bytes(), taken;
	double start, seconds_ahead;
	struct timing t;

	wake_memory(buffers_for(file_size));
	start = now();
	if (ahead)
		ahead();
	seconds_ahead = now() - start;
	t = time_load(NULL);
	taken = t.resident_bytes > before ? t.resident_bytes - before : 0;

	printf("{\"seconds\": %.6f, \"bytes\": %ju, \"host_bytes\": %zu, \"note\": \"", t.done,
	       (uintmax_t)t.progress.bytes_done, taken);
	if (ahead)
		printf("%s took %.1f ms, off the clock; ", name, 1e3 * seconds_ahead);
	printf("open %.2f ms; start %.2f ms; ", 1e3 * t.opened, 1e3 * (t.started - t.opened));
	if (t.middle_rate)
		printf("%.2f GB/s in the middle; ", t.middle_rate / 1e9);
	printf("%.1f cores busy; %ju MB read directly; %zu MiB taken, %zu on huge pages\"}\n",
	       t.processor / t.done, (uintmax_t)t.progress.bytes_direct / 1000000, taken / MiB,
	       t.huge_bytes / MiB);
}

static void prepare(void)
{
	check(lt_context_prepare(NULL, gpu, &error));
}

static void load_and_drop(void)
{
	time_load(NULL);
	prepare(); /* the trim took the stream that a second load would have found */
}

static void first_load(void)
{
	report_load(NULL, NULL);
}

static void prepared_load(void)
{
	report_load(prepare, "preparing");
}

static void second_load(void)
{
	report_load(load_and_drop, "the first load");
}

static void time_setting(size_t chunk_mib, unsigned int threads, size_t staging_mib)
{
	struct lt_context_opts opts = { .size = sizeof(opts),
					.staging_bytes = staging_mib * MiB,
					.threads = threads,
					.chunk_bytes = chunk_mib * MiB };
	struct lt_context *ctx;
	struct timing t;

	check(lt_context_new(&ctx, &opts, &error));
	check(lt_context_prepare(ctx, gpu, &error));
	t = time_load(ctx);
	report_named(t.done, t.progress.bytes_done,
		     "%zu MiB chunks, %u threads, %zu MiB of staging", chunk_mib, threads,
		     staging_mib);
	lt_context_unref(ctx);
}

/* The likeliest settings come first, in case time runs out. */
static void sweep(void)
{
	static const size_t chunks[] = { 4, 8, 2, 16, 1 };
	unsigned int cores;
	cpu_set_t usable;

	if (sched_getaffinity(0, sizeof(usable), &usable))
		err(1, "sched_getaffinity");
	cores = (unsigned int)smaller((size_t)CPU_COUNT(&usable), 32);
	const unsigned int threads[] = { cores, cores * 7 / 8, cores * 3 / 4, cores / 2 };

	for (size_t i = 0; i < COUNT(threads); i++) {
		if (!threads[i] || (i && threads[i] == threads[i - 1]))
			continue;
		for (size_t k = 0; k < COUNT(chunks); k++)
			time_setting(chunks[k], threads[i], 256);
		if (i)
			continue;
		/* Less staging may stay in the processor's cache. More shows what the cap costs. */
		time_setting(1, cores, 64);
		time_setting(2, cores, 128);
		time_setting(16, cores, 1024);
	}
}

/* Neighbouring tensors, in about GROUPS groups. Returns how many, and the largest's size. */
static size_t make_groups(struct lt_group *groups, const struct model *model, uint64_t *largest)
{
	uint64_t bytes = 0;
	size_t count = 0;

	for (size_t i = 0; i < model->count; i++) {
		if (!count || bytes >= file_size / GROUPS) {
			groups[count++].tensors = &model->tensors[i];
			bytes = 0;
		}
		groups[count - 1].count++;
		bytes += lt_tensor_nbytes(model->tensors[i]);
		*largest = bytes > *largest ? bytes : *largest;
	}
	return count;
}

/* Nothing is computed on the groups, so this is the most that the streamer can deliver. */
static void time_streamer(void)
{
	struct lt_streamer_opts opts = { .size = sizeof(opts),
					 .device = gpu,
					 .flags = LT_STREAMER_KEEP_CACHED };
	struct lt_streamer_stats first = { .size = sizeof(first) }, last = first;
	struct model model = open_model(NULL);
	struct lt_group *groups = new_array(model.count, sizeof(*groups));
	struct lt_tensor **held = new_array(model.count, sizeof(struct lt_tensor *));
	uint64_t largest = 0;
	size_t count = make_groups(groups, &model, &largest);
	struct lt_streamer *streamer;
	double start = 0;

	enter_gpu();
	opts.stream = new_stream();
	opts.budget = file_size / 4 > 3 * largest ? file_size / 4 : 3 * largest;
	check(lt_streamer_new(&streamer, groups, count, &opts, &error));
	for (int pass = 0; pass <= PASSES; pass++) {
		for (size_t i = 0; i < count; i++) {
			check(lt_streamer_acquire(streamer, i, LT_FOREVER, held, &error));
			check(lt_streamer_release(streamer, i, &error));
		}
		CU(cuStreamSynchronize, opts.stream);
		check(lt_streamer_query(pass ? &last : &first, streamer, &error));
		start = pass ? start : now();
	}
	printf("{\"seconds\": %.6f, \"bytes\": %ju, \"note\": \"%zu groups in %ju MB, of which %ju stay\"}\n",
	       (now() - start) / PASSES,
	       (uintmax_t)(last.bytes_loaded - first.bytes_loaded) / PASSES, count,
	       (uintmax_t)opts.budget / 1000000, (uintmax_t)last.bytes_kept / 1000000);
	lt_streamer_free(streamer);
	free(held);
	free(groups);
	close_model(&model);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		int argc;
		void (*run)(void);
	} modes[] = {
		{ "name", 2, print_name },	{ "hold", 2, hold },
		{ "sum", 2, check_sum },	{ "copy", 3, time_copy },
		{ "load", 3, first_load },	{ "prepared", 3, prepared_load },
		{ "reload", 3, second_load },	{ "sweep", 3, sweep },
		{ "stream", 3, time_streamer },
	};
	struct stat st = { 0 };

	for (size_t i = 0; i < COUNT(modes); i++) {
		if (argc != modes[i].argc || strcmp(argv[1], modes[i].name) != 0)
			continue;
		path = argv[2];
		if (path && stat(path, &st))
			err(1, "%s", path);
		file_size = (size_t)st.st_size;
		check(lt_device_init(gpu, &error));
		modes[i].run();
		return 0;
	}
	errx(2, "usage: gpu name|hold|sum | gpu copy|load|prepared|reload|sweep|stream PATH");
}
