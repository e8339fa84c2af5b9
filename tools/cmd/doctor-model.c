// SPDX-License-Identifier: MIT
/* tensor-inspect doctor: a model's storage, and a timed load beside what the hardware allows. */
#include <fnmatch.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cmd/doctor.h"

#define SAMPLE_BYTES ((uint64_t)1 << 30)
#define SAMPLE_MS 3000
#define LINK_BYTES ((int64_t)64 << 20)
/* With less than this, starting up is most of the time. */
#define TELLING_BYTES ((uint64_t)32 << 20)
/* Below this mean size, the work for each tensor counts for more than its bytes. */
#define SMALL_TENSOR ((uint64_t)64 << 10)

struct trial {
	const char *largest; /* of the files */
	size_t files;
	uint64_t stored, cached;
	bool known; /* how much is cached */
	bool encoded; /* some tensors are compressed, or the like */
	bool in_memory; /* the filesystem has no disk */
	double disk, memory, link; /* rates; 0 where there is none */
	struct lt_progress loaded;
	double seconds;
};

static int survey_files(struct trial *t, const struct model *model, struct lt_error *err)
{
	struct lt_mapping_opts opts = { .size = sizeof(opts), .context = model->context };
	uint64_t most = 0;
	const char *path;

	t->known = true;
	for (; (path = lt_file_part(model->file, t->files)); t->files++) {
		uint64_t resident = 0;
		struct lt_mapping *map;
		int ret = lt_mapping_open(&map, path, 0, LT_TO_END, &opts, err);

		if (ret)
			return ret;
		t->known &= !lt_mapping_resident(&resident, map, 0, LT_TO_END, NULL);
		t->cached += resident;
		t->stored += lt_mapping_size(map);
		if (lt_mapping_size(map) >= most) {
			most = lt_mapping_size(map);
			t->largest = path;
		}
		lt_mapping_unref(map);
	}
	for (size_t i = 0; i < model->count && !t->encoded; i++) {
		struct lt_tensor *view = NULL;

		t->encoded = lt_tensor_map(&view, model->tensors[i], 0, NULL) == -ENOTSUP;
		lt_tensor_unref(view);
	}
	return 0;
}

static void check_filesystem(struct doctor *d, struct trial *t)
{
	struct mount mount;

	if (!find_mount(&mount, t->largest)) {
		found(d, "filesystem", "unknown");
		return;
	}
	t->in_memory = !fnmatch("@(tmpfs|ramfs)", mount.type, FNM_EXTMATCH);
	found(d, "filesystem", "%s, from %s", mount.type, mount.source);
	if (!fnmatch("@(nfs*|cifs|smb*|9p|virtiofs|ceph|fuse*)", mount.type, FNM_EXTMATCH))
		advise(d,
		       "Reads from %s go through a network or another program. If the model is loaded more than once, copy it to a local disk.",
		       mount.type);
}

static void check_disk(struct doctor *d, struct trial *t)
{
	double rate = t->in_memory ? 0 : probe_disk(t->largest);

	if (t->in_memory) {
		found(d, "direct I/O", "not needed, as the files are in memory");
	} else if (rate < 0) {
		found(d, "direct I/O", "refused: %s", strerror((int)-rate));
		advise(d,
		       "Without direct I/O, cold loads go through the page cache, which is slower. ext4 and XFS have it.");
	} else if (t->stored < TELLING_BYTES) {
		found(d, "direct I/O", "works");
	} else {
		t->disk = rate;
		found(d, "direct I/O", "works, and reads %s", RATE(rate));
	}
}

static void check_cache(struct doctor *d, const struct trial *t)
{
	if (!t->known) {
		found(d, "page cache", "unknown: Linux tells only those who may write a file");
		return;
	}
	found(d, "page cache", "holds %s of %s, in %zu file%s", PERCENT(t->cached, t->stored),
	      HUMAN(t->stored), t->files, plural(t->files));
	if (t->cached < t->stored / 10 * 9 && t->stored >= TELLING_BYTES && !t->in_memory &&
	    !t->encoded && t->stored < memory_available() / 2 && t->disk < t->memory)
		advise(d,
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

static uint64_t sample_room(struct lt_device device)
{
	struct lt_device_info info = { .size = sizeof(info) };
	uint64_t room = memory_available();

	if (device.type == LT_DEVICE_CUDA && !lt_device_query(&info, device, NULL))
		room = info.free_bytes;
	return room / 4 < SAMPLE_BYTES ? room / 4 : SAMPLE_BYTES;
}

static int time_load(struct trial *t, const struct model *model, const struct args *args,
		     struct lt_error *err)
{
	struct lt_load_opts opts = { .size = sizeof(opts),
				     .device = args->device,
				     .flags = load_flags(args) };
	struct lt_load_item *items = new_array(model->count, sizeof(*items));
	size_t count = choose_sample(items, model, sample_room(args->device));
	double start = now();
	struct lt_load *load;
	int ret = lt_load_start(&load, items, count, &opts, err);

	t->loaded.size = sizeof(t->loaded);
	if (!ret) {
		ret = lt_load_wait(load, SAMPLE_MS, err);
		t->seconds = now() - start;
		lt_load_progress(&t->loaded, load, NULL);
		lt_load_free(load);
	}
	while (count)
		lt_tensor_unref(items[--count].source);
	free(items);
	return ret == -EAGAIN && t->seconds ? 0 : ret;
}

/* From pinned memory to the GPU, the second time. */
static int time_link(struct trial *t, struct lt_device gpu, struct lt_error *err)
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
		t->link = (double)LINK_BYTES / (now() - start);
		lt_load_free(load);
	}
	lt_tensor_unref(item.dest);
	lt_tensor_unref(item.source);
	return ret;
}

/* The stages of a load overlap, so the slowest of them sets the least time that it can take. */
static double possible_rate(const struct trial *t, const char **limit)
{
	double done = (double)t->loaded.bytes_done, cold = (double)t->loaded.bytes_direct;
	double rate = t->memory;

	/* What is decoded is read through the page cache. */
	if (t->encoded && t->known)
		cold = fmax(cold, (double)t->loaded.bytes_read *
					  (1 - (double)t->cached / (double)t->stored));
	*limit = "memory";
	if (t->disk && cold && t->disk * done / cold < rate) {
		rate = t->disk * done / cold;
		*limit = "disk";
	}
	if (t->link && t->link < rate) {
		rate = t->link;
		*limit = "link to the GPU";
	}
	return rate;
}

static void explain_gap(struct doctor *d, const struct trial *t)
{
	double busy = 0;

	getloadavg(&busy, 1);
	if (t->encoded)
		advise(d,
		       "The tensors are decoded as they load, which takes CPU time. Where the disk is fast, 'tensor-inspect convert' to .safetensors is quicker.");
	else if (t->loaded.bytes_total / t->loaded.tensors_total < SMALL_TENSOR)
		advise(d,
		       "The tensors are small, and each has a fixed cost. Stack them into fewer.");
	else if (busy > lt_cpu_count())
		advise(d,
		       "Other work has the CPUs: the load average is %.1f. Try again when it is quiet.",
		       busy);
	else
		advise(d,
		       "The load is well short of the hardware. Try again to rule out other work on the disk, and then with --no-verify and with each --engine.");
}

static void check_rate(struct doctor *d, const struct trial *t)
{
	double achieved = (double)t->loaded.bytes_done / t->seconds;
	const char *limit;
	double possible = possible_rate(t, &limit);

	if (t->loaded.bytes_total < TELLING_BYTES) {
		found(d, "load", "%s in %.3f s, which is too little to judge a rate by",
		      HUMAN(t->loaded.bytes_done), t->seconds);
		return;
	}
	set_json(d->report, "achieved", number_json(achieved));
	if (!t->disk && !t->in_memory && t->cached < t->stored) {
		found(d, "load", "%s to %s; what the storage could do is not known", RATE(achieved),
		      d->args->device_name);
		return;
	}
	set_json(d->report, "possible", number_json(possible));
	set_json(d->report, "limit", json_string(limit));
	found(d, "load", "%s to %s over %s: %.0f%% of the %s that a bare loop gets from the %s",
	      RATE(achieved), d->args->device_name, HUMAN(t->loaded.bytes_done),
	      100 * achieved / possible, RATE(possible), limit);
	if (achieved < possible / 2)
		explain_gap(d, t);
	else if (!strcmp(limit, "disk") && t->disk < 1e9 && !t->encoded)
		advise(d,
		       "The disk is the limit. Use a faster one, or read less: 'tensor-inspect pack' takes a third off BF16.");
}

bool examine_model(struct doctor *d, struct model *model)
{
	struct trial t = { 0 };
	struct lt_error err;

	if (survey_files(&t, model, &err))
		die(&err);
	t.memory = t.stored < TELLING_BYTES && model_nbytes(model, 0) < TELLING_BYTES ?
			   0 :
			   probe_memory();
	/* Before the disk is probed, which would warm any cache below the kernel's. */
	if (time_load(&t, model, d->args, &err) ||
	    (d->args->device.type == LT_DEVICE_CUDA && time_link(&t, d->args->device, &err))) {
		warn_about(&err);
		found(d, "load", "failed: %s", err.message);
		advise(d,
		       "The load failed. 'tensor-inspect verify' tells whether the files are damaged.");
		return false;
	}
	check_filesystem(d, &t);
	check_disk(d, &t);
	check_cache(d, &t);
	if (t.memory)
		found(d, "memory copy", "%s into new pages", RATE(t.memory));
	if (t.link)
		found(d, "link to the GPU", "%s from pinned memory", RATE(t.link));
	check_rate(d, &t);
	return !model->failure_count;
}
