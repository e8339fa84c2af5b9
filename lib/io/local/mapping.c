// SPDX-License-Identifier: MIT
/* Mapping any byte range of a file, and what can be asked of the pages. */
#include "io/mapping.h"

#include <fcntl.h>
#include <search.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fork.h"
#include "base/opts.h"
#include "base/pages.h"
#include "io/local/disk.h"
#include "io/scheme.h"

static int check_range(uint64_t offset, uint64_t *length, uint64_t size, const char *name,
		       const char *whole, struct lt_error *err)
{
	if (*length == LT_TO_END)
		*length = size - lt_min(offset, size);
	if (!lt_within(offset, *length, size))
		return lt_fail(err, -ERANGE,
			       "%s: %" PRIu64 " bytes at offset %" PRIu64
			       " are not within the %s's %" PRIu64,
			       name, *length, offset, whole, size);
	return 0;
}

static int map_pages(struct lt_mapping *map, struct lt_error *err)
{
	struct lt_disk *disk = lt_disk_of(map->source);
	bool shared_write = map->mode == LT_MAP_SHARED_WRITE;
	/* Few pages of a large private mapping are ever written, so reserve no swap for it. */
	int sharing = map->mode == LT_MAP_COPY_ON_WRITE ? MAP_PRIVATE | MAP_NORESERVE : MAP_SHARED;
	int fd, ret = lt_disk_acquire(disk, err);
	void *base;

	if (ret)
		return ret;
	fd = shared_write ? lt_disk_open_writable(disk, err) : disk->fd;
	if (fd < 0) {
		ret = fd;
		goto release;
	}
	base = mmap(NULL, map->lead + map->size, PROT_READ | (map->mode ? PROT_WRITE : 0), sharing,
		    fd, (off_t)map->base_offset);
	/* FUSE with direct_io has no shared mappings, and one that is only read need not be. */
	if (base == MAP_FAILED && errno == ENODEV && !map->mode)
		base = mmap(NULL, map->lead + map->size, PROT_READ, MAP_PRIVATE, fd,
			    (off_t)map->base_offset);
	if (base == MAP_FAILED)
		ret = lt_fail_sys(err, lt_errno(), "cannot map %" PRIu64 " bytes", map->size);
	else
		map->base = base;
	if (shared_write && !ret) {
		disk->writers++;
		disk->written = true;
	}
	if (shared_write)
		close(fd);
release:
	lt_disk_release(disk);
	return ret;
}

int lt_mapping_new(struct lt_mapping **out, struct lt_source *file, uint64_t offset,
		   uint64_t length, uint64_t mode, struct lt_error *err)
{
	struct lt_mapping *map;
	int ret = check_range(offset, &length, file->size, file->name, "file", err);

	if (ret)
		return ret;
	if (mode == LT_MAP_MODES)
		return lt_fail(err, -EINVAL,
			       "%s: a mapping cannot be both copy-on-write and shared", file->name);
	map = calloc(1, sizeof(*map));
	if (!map)
		return lt_fail_nomem_in(err, file->name);
	map->source = file;
	map->mode = mode;
	map->size = length;
	map->lead = length ? offset % lt_page_size() : 0;
	map->base_offset = offset - map->lead;

	ret = length ? map_pages(map, err) : 0;
	if (ret) {
		free(map);
		return lt_fail_in(err, ret, "%s", file->name);
	}
	atomic_init(&map->refs, 1);
	pthread_mutex_init(&map->lock, NULL);
	lt_source_ref(file);
	lt_disk_of(file)->private_maps += mode == LT_MAP_COPY_ON_WRITE;
	*out = map;
	return 0;
}

int lt_mapping_shared(struct lt_mapping **out, struct lt_source *file, struct lt_error *err)
{
	struct lt_disk *disk = lt_disk_of(file);
	int ret = 0;

	lt_lock(&disk->lock);
	if (!disk->shared || !lt_refs_try_get(&disk->shared->refs))
		ret = lt_mapping_new(&disk->shared, file, 0, LT_TO_END, 0, err);
	if (!ret)
		*out = disk->shared;
	lt_unlock(&disk->lock);
	return ret;
}

/* From @path, or from @fd if that is NULL. */
static int open_mapping(struct lt_mapping **out, const char *path, int fd, uint64_t offset,
			uint64_t length, const struct lt_mapping_opts *user, struct lt_error *err)
{
	struct lt_mapping_opts opts;
	struct lt_source *file;
	int ret = lt_opts_copy(&opts, sizeof(opts), user, err);

	if (!ret)
		ret = lt_flags_check(opts.flags, LT_MAP_MODES, err);
	if (!ret)
		ret = path ? lt_disk_open(&file, opts.context, path, err) :
			     lt_source_open_fd(&file, opts.context, fd, NULL, err);
	if (ret)
		return ret;
	lt_disk_of(file)->raw = true;
	ret = lt_mapping_new(out, file, offset, length, opts.flags, err);
	lt_source_unref(file);
	return ret;
}

int lt_mapping_open(struct lt_mapping **out, const char *path, uint64_t offset, uint64_t length,
		    const struct lt_mapping_opts *opts, struct lt_error *err)
{
	int ret = lt_require_local(path, "a local file can be mapped", err);

	return ret ? ret : open_mapping(out, path, -1, offset, length, opts, err);
}

int lt_mapping_open_fd(struct lt_mapping **out, int fd, uint64_t offset, uint64_t length,
		       const struct lt_mapping_opts *opts, struct lt_error *err)
{
	return open_mapping(out, NULL, fd, offset, length, opts, err);
}

struct lt_mapping *lt_mapping_ref(struct lt_mapping *map)
{
	if (map)
		lt_refs_get(&map->refs);
	return map;
}

void lt_mapping_unref(struct lt_mapping *map)
{
	struct lt_disk *disk;

	if (!map || !lt_refs_put(&map->refs))
		return;
	disk = lt_disk_of(map->source);
	lt_lock(&disk->lock);
	if (disk->shared == map)
		disk->shared = NULL;
	for (size_t i = 0; i < LT_DISK_DIVIDED; i++)
		if (disk->divided[i] == map)
			disk->divided[i] = NULL;
	lt_unlock(&disk->lock);
	disk->private_maps -= map->mode == LT_MAP_COPY_ON_WRITE;

	lt_pages_unmap(map->base, map->lead + map->size);
	if (map->base && map->mode == LT_MAP_SHARED_WRITE)
		lt_disk_writer_done(disk);
	lt_source_unref(map->source);
	pthread_mutex_destroy(&map->lock);
	tdestroy(map->claims, free);
	free(map->pins);
	free(map);
}

void *lt_mapping_data(const struct lt_mapping *map)
{
	return map->base ? map->base + map->lead : NULL;
}

uint64_t lt_mapping_size(const struct lt_mapping *map)
{
	return map->size;
}

int lt_mapping_pages(struct lt_pages *out, const struct lt_mapping *map, uint64_t offset,
		     uint64_t length, struct lt_error *err)
{
	int ret = check_range(offset, &length, map->size, lt_mapping_name(map), "mapping", err);

	if (ret)
		return ret;
	out->first_byte = map->lead + offset;
	out->end_byte = out->first_byte + length;
	out->start = lt_round_down(out->first_byte, lt_page_size());
	out->length = length ? lt_round_up(out->end_byte, lt_page_size()) - out->start : 0;
	return 0;
}

/* The page cache gives up only pages that are clean and mapped nowhere. */
static void evict_run(struct lt_mapping *map, uint64_t start, uint64_t length)
{
	if (map->mode == LT_MAP_SHARED_WRITE)
		msync(map->base + start, length, MS_SYNC);
	/* Only this splits the huge pages that the run covers in part, which the rest pass over. */
	madvise(map->base + start, length, MADV_PAGEOUT);
	if (map->mode != LT_MAP_COPY_ON_WRITE) /* whose changes this would throw away */
		madvise(map->base + start, length, MADV_DONTNEED);
	posix_fadvise(lt_disk_of(map->source)->fd, (off_t)(map->base_offset + start), (off_t)length,
		      POSIX_FADV_DONTNEED);
}

int lt_mapping_evict(struct lt_mapping *map, uint64_t offset, uint64_t length, struct lt_error *err)
{
	struct lt_pages pages;
	int ret = lt_mapping_pages(&pages, map, offset, length, err);

	if (ret)
		return ret;
	ret = lt_disk_acquire(lt_disk_of(map->source), err);
	if (ret)
		return lt_fail_in(err, ret, "%s", lt_mapping_name(map));
	lt_lock(&map->lock);
	lt_mapping_each_unpinned(map, &pages, evict_run);
	lt_unlock(&map->lock);
	lt_disk_release(lt_disk_of(map->source));
	return 0;
}

static int check_mincore(struct lt_disk *disk, struct lt_error *err)
{
	int ret = lt_disk_acquire(disk, err);

	if (ret)
		return ret;
	if (!lt_disk_mincore_works(disk))
		ret = lt_fail(
			err, -EPERM,
			"Linux reports residency only to those who own a file or may write it");
	lt_disk_release(disk);
	return ret;
}

int lt_mapping_resident(uint64_t *nbytes, struct lt_mapping *map, uint64_t offset, uint64_t length,
			struct lt_error *err)
{
	uint64_t page = lt_page_size(), total = 0;
	unsigned char resident[4096];
	struct lt_pages pages;
	int ret = lt_mapping_pages(&pages, map, offset, length, err);

	if (ret)
		return ret;
	ret = check_mincore(lt_disk_of(map->source), err);
	if (ret)
		return lt_fail_in(err, ret, "%s", lt_mapping_name(map));

	for (uint64_t at = pages.start, end = at + pages.length; at < end;) {
		size_t count = lt_min((end - at) / page, sizeof(resident));

		if (mincore(map->base + at, count * page, resident))
			return lt_fail_sys(err, lt_errno(), "%s: cannot query residency",
					   lt_mapping_name(map));
		for (size_t i = 0; i < count; i++, at += page)
			if (resident[i] & 1)
				total += lt_min(at + page, pages.end_byte) -
					 lt_max(at, pages.first_byte);
	}
	*nbytes = total;
	return 0;
}

int lt_mapping_sync(struct lt_mapping *map, uint64_t offset, uint64_t length, struct lt_error *err)
{
	struct lt_pages pages;
	int ret = lt_mapping_pages(&pages, map, offset, length, err);

	if (ret)
		return ret;
	if (map->mode != LT_MAP_SHARED_WRITE)
		return lt_fail(
			err, -EINVAL,
			"%s: only a mapping made with LT_MAP_SHARED_WRITE writes to its file",
			lt_mapping_name(map));
	if (pages.length && msync(map->base + pages.start, pages.length, MS_SYNC))
		return lt_fail_sys(err, lt_errno(), "%s: cannot write the mapping back",
				   lt_mapping_name(map));
	return 0;
}
