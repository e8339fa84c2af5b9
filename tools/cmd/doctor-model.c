// SPDX-License-Identifier: MIT
/* tensor-inspect doctor: a model's storage, and a timed load beside what the hardware allows. */
#include <errno.h>
#include <fnmatch.h>
#include <math.h>
#include <unistd.h>

#include "cmd/doctor.h"
#include "machine/machine.h"
#include "term/output.h"
#include "util.h"

#define SAMPLE_BYTES ((uint64_t)1 << 30)
#define SAMPLE_MS 3000
#define LINK_BYTES ((int64_t)64 << 20)
/* With less than this, starting up is most of the time. */
#define MEASURABLE_BYTES ((uint64_t)32 << 20)
/* Below this mean size, the work for each tensor counts for more than its bytes. */
#define SMALL_TENSOR ((uint64_t)64 << 10)

struct measurements {
	const char *largest; /* of the files */
	size_t files;
	uint64_t stored, cached;
	bool cached_known; /* Linux tells only those who may write a file */
	bool encoded; /* some tensors are compressed, or the like */
	bool in_memory; /* the filesystem has no disk */
	bool by_url, served; /* by a URL or a mount, whose rate @disk then is */
	double disk, memory, link; /* rates; 0 where there is none */
	struct lt_progress loaded;
	double seconds;
};

static void measure_files(struct measurements *m, const struct model *model)
{
	struct lt_mapping_opts opts = { .size = sizeof(opts), .context = model->args->context };
	uint64_t most = 0;
	const char *path;

	m->cached_known = true;
	for (; (path = lt_file_part(model->file, m->files)); m->files++) {
		uint64_t resident = 0;
		struct lt_mapping *map;
		struct lt_error err;

		check(lt_mapping_open(&map, path, 0, LT_TO_END, &opts, &err), &err);
		m->cached_known &= !lt_mapping_resident(&resident, map, 0, LT_TO_END, NULL);
		m->cached += resident;
		m->stored += lt_mapping_size(map);
		if (lt_mapping_size(map) >= most) {
			most = lt_mapping_size(map);
			m->largest = path;
		}
		lt_mapping_unref(map);
	}
	for (size_t i = 0; i < model->count && !m->encoded; i++) {
		struct lt_tensor *view = NULL;

		m->encoded = lt_tensor_map(&view, model->tensors[i], 0, NULL) == -ENOTSUP;
		lt_tensor_unref(view);
	}
}

static void check_filesystem(struct doctor *d, struct measurements *m)
{
	struct mount mount;

	if (!find_mount(&mount, m->largest)) {
		add_check(d, "filesystem", "unknown");
		return;
	}
	m->in_memory = !fnmatch("@(tmpfs|ramfs)", mount.type, FNM_EXTMATCH);
	add_check(d, "filesystem", "%s, from %s", mount.type, mount.source);
	m->served = check_mount(d, &m->disk, &mount, m->largest);
}

static void check_disk(struct doctor *d, struct measurements *m)
{
	double rate = m->in_memory ? 0 : probe_disk(m->largest);

	if (m->in_memory) {
		add_check(d, "direct I/O", "not needed, as the files are in memory");
	} else if (rate < 0) {
		add_check(d, "direct I/O", "refused: %s", strerror((int)-rate));
		add_advice(
			d,
			"Without direct I/O, cold loads go through the page cache, which is slower. ext4 and XFS have it.");
	} else if (m->stored < MEASURABLE_BYTES) {
		add_check(d, "direct I/O", "works");
	} else {
		m->disk = rate;
		add_check(d, "direct I/O", "works, and reads %s", RATE(rate));
	}
}

static void check_cache(struct doctor *d, const struct measurements *m)
{
	if (!m->cached_known) {
		add_check(d, "page cache", "unknown: Linux tells only those who may write a file");
		return;
	}
	add_check(d, "page cache", "holds %s of %s, in %zu file%s", PERCENT(m->cached, m->stored),
		  HUMAN(m->stored), m->files, plural(m->files));
	if (m->cached < m->stored / 10 * 9 && m->stored >= MEASURABLE_BYTES && !m->in_memory &&
	    !m->served && !m->encoded && m->stored < lt_memory_available() / 2 &&
	    m->disk < m->memory)
		add_advice(
			d,
			"The model is cold, and direct reads leave it so. If it is loaded often, run 'tensor-inspect cache --prefetch' on it, or load it with LT_LOAD_KEEP_CACHED.");
}

/* About the first @nbytes of @t, or NULL. */
static struct lt_tensor *front_of(const struct lt_tensor *t, uint64_t nbytes)
{
	double share = (double)nbytes / (double)lt_tensor_nbytes(t);
	struct lt_tensor *flat = NULL, *front = NULL;
	int64_t length;

	if (!lt_tensor_reshape(&flat, t, &(int64_t){ -1 }, 1, NULL))
		t = flat;
	length = (int64_t)(share * (double)lt_tensor_shape(t)[0]);
	lt_tensor_narrow(&front, t, 0, 0, length - length % lt_dtype_block(lt_tensor_dtype(t)),
			 NULL);
	lt_tensor_unref(flat);
	return front;
}

/* The first tensors, and the start of the one that does not fit. */
static size_t choose_sample(struct lt_load_item *items, const struct model *model, uint64_t room)
{
	size_t count = 0;

	for (; count < model->count; count++) {
		struct lt_tensor *t = model->tensors[count];

		if (lt_tensor_nbytes(t) > room) {
			items[count].source = front_of(t, room);
			return count + !!items[count].source;
		}
		items[count].source = lt_tensor_ref(t);
		room -= lt_tensor_nbytes(t);
	}
	return count;
}

static uint64_t sample_limit(struct lt_device device)
{
	struct lt_device_info info = { .size = sizeof(info) };
	uint64_t room = lt_memory_available();

	if (device.type == LT_DEVICE_CUDA && !lt_device_query(&info, device, NULL))
		room = info.free_bytes;
	return room / 4 < SAMPLE_BYTES ? room / 4 : SAMPLE_BYTES;
}

static int time_load(struct measurements *m, const struct model *model, struct lt_error *err)
{
	struct lt_load_opts opts = load_opts(model->args);
	struct lt_load_item *items = new_array(model->count, sizeof(*items));
	size_t count = choose_sample(items, model, sample_limit(opts.device));
	double start = now();
	struct lt_load *load;
	int ret = lt_load_start(&load, items, count, &opts, err);

	m->loaded.size = sizeof(m->loaded);
	if (!ret) {
		ret = lt_load_wait(load, SAMPLE_MS, err);
		m->seconds = now() - start;
		lt_load_progress(&m->loaded, load, NULL);
		lt_load_free(load);
	}
	while (count)
		lt_tensor_unref(items[--count].source);
	free(items);
	return ret == -EAGAIN && m->seconds ? 0 : ret;
}

/* Times a copy from pinned memory to the GPU. The first round only pays for starting up. */
static int time_link(struct measurements *m, struct lt_device gpu, struct lt_error *err)
{
	struct lt_layout layout = { sizeof(layout), LT_U8, 1, .shape = &(int64_t){ LINK_BYTES } };
	struct lt_device pinned = { LT_DEVICE_PINNED, gpu.index };
	struct lt_load_item item = { 0 };
	int ret = lt_tensor_new(&item.source, &layout, pinned, err);

	if (!ret)
		ret = lt_tensor_new(&item.dest, &layout, gpu, err);
	for (int round = 0; !ret && round < 2; round++) {
		double start = now();
		struct lt_load *load;

		ret = lt_load_start(&load, &item, 1, NULL, err);
		if (ret)
			break;
		ret = lt_load_wait(load, LT_FOREVER, err);
		m->link = (double)LINK_BYTES / (now() - start);
		lt_load_free(load);
	}
	lt_tensor_unref(item.dest);
	lt_tensor_unref(item.source);
	return ret;
}

/* The stages of a load overlap, so the slowest of them sets the least time that it can take. */
static double possible_rate(const struct measurements *m, const char **limit)
{
	double done = (double)m->loaded.bytes_done, cold = (double)m->loaded.bytes_direct;
	double rate = m->memory;

	if (m->by_url)
		cold = (double)m->loaded.bytes_read;
	/* What is decoded or on a mount is read through the page cache. */
	else if ((m->encoded || m->served) && m->cached_known)
		cold = fmax(cold, (double)m->loaded.bytes_read *
					  (1 - (double)m->cached / (double)m->stored));
	*limit = "memory";
	if (m->disk && cold && m->disk * done / cold < rate) {
		rate = m->disk * done / cold;
		*limit = m->served ? "server" : "disk";
	}
	if (m->link && m->link < rate) {
		rate = m->link;
		*limit = "link to the GPU";
	}
	return rate;
}

static void explain_gap(struct doctor *d, const struct measurements *m)
{
	double load_average = 0;

	getloadavg(&load_average, 1);
	if (m->encoded)
		add_advice(
			d,
			"The tensors are decoded as they load, which takes CPU time. Where the disk is fast, 'tensor-inspect convert' to .safetensors is quicker.");
	else if (m->loaded.bytes_total / m->loaded.tensors_total < SMALL_TENSOR)
		add_advice(
			d,
			"The tensors are small, and each has a fixed cost. Stack them into fewer.");
	else if (load_average > lt_cpu_count())
		add_advice(
			d,
			"Other work has the CPUs: the load average is %.1f. Try again when it is quiet.",
			load_average);
	else if (m->served)
		add_advice(
			d,
			"The load is well short of what the server gives. A short one is mostly the wait for its first bytes; otherwise try again, to rule out other traffic.");
	else
		add_advice(
			d,
			"The load is well short of the hardware. Try again to rule out other work on the disk, and then with --no-verify and with each --engine.");
}

static void check_rate(struct doctor *d, const struct measurements *m)
{
	double achieved = (double)m->loaded.bytes_done / m->seconds;
	const char *limit;
	double possible = possible_rate(m, &limit);

	if (m->loaded.bytes_total < MEASURABLE_BYTES) {
		add_check(d, "load", "%s in %.3f s, which is too little to judge a rate by",
			  HUMAN(m->loaded.bytes_done), m->seconds);
		return;
	}
	set_json(d->report, "achieved", number_json(achieved));
	if (m->served ? !m->disk || !(m->by_url || m->cached_known) :
			!m->disk && !m->in_memory && m->cached < m->stored) {
		add_check(d, "load", "%s to %s; what the storage could do is not known",
			  RATE(achieved), d->args->device_name);
		return;
	}
	set_json(d->report, "possible", number_json(possible));
	set_json(d->report, "limit", json_string(limit));
	add_check(d, "load", "%s to %s over %s: %.0f%% of the %s that a bare loop gets from the %s",
		  RATE(achieved), d->args->device_name, HUMAN(m->loaded.bytes_done),
		  100 * achieved / possible, RATE(possible), limit);
	if (achieved < possible / 2)
		explain_gap(d, m);
	else if (!strcmp(limit, "disk") && m->disk < 1e9 && !m->encoded)
		add_advice(
			d,
			"The disk is the limit. Use a faster one, or read less: 'tensor-inspect pack' takes a third off BF16.");
}

bool examine_model(struct doctor *d, struct model *model)
{
	struct measurements m = { .by_url = has_scheme(lt_file_part(model->file, 0)) };
	struct lt_error err;

	m.served = m.by_url;
	/* First, as it can tell why a load fails. */
	if (m.by_url)
		m.disk = check_url(d, model->file);
	else
		measure_files(&m, model);
	if (m.stored >= MEASURABLE_BYTES || model_nbytes(model, 0) >= MEASURABLE_BYTES)
		m.memory = probe_memory();
	/* Before the disk is probed, which would warm any cache below the kernel's. */
	if (time_load(&m, model, &err) ||
	    (d->args->device.type == LT_DEVICE_CUDA && time_link(&m, d->args->device, &err))) {
		warn_about(&err);
		add_check(d, "load", "failed: %s", err.message);
		if (err.code != -ENOTSUP)
			add_advice(
				d,
				"The load failed. 'tensor-inspect verify' tells whether the files are damaged.");
		return false;
	}
	if (!m.by_url) {
		check_filesystem(d, &m);
		if (!m.served)
			check_disk(d, &m);
		check_cache(d, &m);
	}
	if (m.memory)
		add_check(d, "memory copy", "%s into new pages", RATE(m.memory));
	if (m.link)
		add_check(d, "link to the GPU", "%s from pinned memory", RATE(m.link));
	check_rate(d, &m);
	return !model->failure_count;
}
