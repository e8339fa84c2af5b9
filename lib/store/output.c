// SPDX-License-Identifier: MIT
/* Writing files: several buffers at once, around the page cache. */
#include "store/output.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/error.h"
#include "base/pages.h"
#include "io/local/write/permissions.h"

/* Enough for a file's first full buffer to settle the size of its checksums' blocks. */
#define BUFFER_SIZE (4 * MiB)
#define WRITERS 4

/* The kernel would raise SIGXFSZ, which kills a program that does not expect it. */
static bool is_over_limit(uint64_t size)
{
	struct rlimit limit;

	return !getrlimit(RLIMIT_FSIZE, &limit) && size > limit.rlim_cur;
}

static int write_fully(int fd, const char *data, size_t len, uint64_t offset)
{
	if (len && is_over_limit(offset + len))
		return -EFBIG;
	for (size_t done = 0; done < len;) {
		ssize_t put = pwrite(fd, data + done, len - done, (off_t)(offset + done));

		if (put < 0 && errno != EINTR)
			return lt_errno();
		if (!put)
			return -ENOSPC;
		done += put < 0 ? 0 : (size_t)put;
	}
	return 0;
}

int lt_write_at(int fd, const void *data, size_t len, uint64_t offset, struct lt_error *err)
{
	int ret = write_fully(fd, data, len, offset);

	return ret ? lt_fail_sys(err, ret, "cannot write at offset %" PRIu64, offset) : 0;
}

int lt_sync_folder(const char *path, struct lt_error *err)
{
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int ret = fd < 0 || fsync(fd) ? lt_errno() : 0;

	/* The filesystem has no such step, or the folder may be written to and not read. */
	if (ret == -EINVAL || ret == -ENOTSUP || ret == -ENOSYS || (fd < 0 && ret == -EACCES))
		ret = 0;
	if (fd >= 0)
		close(fd);
	return ret ? lt_fail_sys(err, ret, "cannot sync the folder") : 0;
}

/* A sync that has failed is never tried again: the next could succeed with the data lost. */
static int finish(int fd, int ret, struct lt_error *err)
{
	if (!ret && fsync(fd))
		ret = lt_fail_sys(err, lt_errno(), "cannot sync");
	if (close(fd) && errno != EINTR && !ret)
		ret = lt_fail_sys(err, lt_errno(), "cannot close");
	return ret;
}

int lt_write_file(const char *path, const char *like, struct lt_str content, struct lt_error *err)
{
	int fd = lt_create_like(path, like, err);

	return fd < 0 ? fd : finish(fd, lt_write_at(fd, content.data, content.len, 0, err), err);
}

int lt_output_open(struct lt_output *o, const char *path, const char *like, uint64_t least,
		   unsigned int flags, struct lt_error *err)
{
	int fd = lt_create_like(path, like, err);

	if (fd < 0)
		return fd;
	o->open = true;
	o->fd = fd;
	o->flags = flags;
	o->position = o->reserved_start = o->reserved_end = o->current = 0;
	if (!(flags & LT_OUTPUT_CACHED))
		fcntl(fd, F_SETFL, O_DIRECT);
	/* Writes that extend a file take turns. And a disk that is too full says so now. */
	if (least > BUFFER_SIZE && is_over_limit(least))
		return lt_fail_sys(err, -EFBIG, "cannot make room for %" PRIu64 " bytes", least);
	if (least > BUFFER_SIZE && fallocate(fd, 0, 0, (off_t)least) &&
	    (errno == ENOSPC || errno == EDQUOT || errno == EFBIG))
		return lt_fail_sys(err, lt_errno(), "cannot make room for %" PRIu64 " bytes",
				   least);
	return 0;
}

static void write_buffer(struct lt_task *task)
{
	struct lt_buffer *b = container_of(task, struct lt_buffer, task);
	int fd = b->output->fd;

	b->result = write_fully(fd, b->data, BUFFER_SIZE, b->offset);
	/* Some filesystems accept O_DIRECT, and then refuse our alignment. */
	if (b->result == -EINVAL && !fcntl(fd, F_SETFL, 0))
		b->result = write_fully(fd, b->data, BUFFER_SIZE, b->offset);
	/* Cached pages would otherwise wait for the final sync to start on their way. */
	if (!b->result && b->output->flags & LT_OUTPUT_CACHED)
		sync_file_range(fd, (off_t)b->offset, BUFFER_SIZE, SYNC_FILE_RANGE_WRITE);
	sem_post(&b->done);
}

static int reclaim(struct lt_buffer *b, struct lt_error *err)
{
	if (!b->busy)
		return 0;
	while (sem_wait(&b->done))
		;
	sem_destroy(&b->done);
	b->busy = false;
	return b->result ?
		       lt_fail_sys(err, b->result, "cannot write at offset %" PRIu64, b->offset) :
		       0;
}

static struct lt_buffer *current(struct lt_output *o)
{
	return &o->buffers[o->current];
}

static int prepare(struct lt_output *o, struct lt_buffer *b, struct lt_error *err)
{
	int ret = reclaim(b, err);

	if (ret)
		return ret;
	if (!b->data) {
		b->data = lt_pages_map(BUFFER_SIZE);
		if (!b->data)
			return lt_fail_nomem(err);
		madvise(b->data, BUFFER_SIZE, MADV_DONTFORK);
	}
	b->output = o;
	b->offset = o->position;
	return 0;
}

static int add_sums(struct lt_output *o, const char *data, size_t len, uint64_t offset,
		    struct lt_error *err)
{
	int ret = o->flags & LT_OUTPUT_SUMS ? lt_sums_resize(&o->sums, o->position, err) : 0;

	if (!ret && o->flags & LT_OUTPUT_SUMS)
		lt_sums_fill(&o->sums, data, len, offset);
	return ret;
}

static int submit(struct lt_output *o, struct lt_buffer *b, struct lt_error *err)
{
	int ret = o->writers ? 0 : lt_pool_new(&o->writers, "lt-write", WRITERS, err);

	if (ret)
		return ret;
	b->busy = true;
	sem_init(&b->done, 0, 0);
	lt_pool_post(o->writers, &b->task, write_buffer);
	return add_sums(o, b->data, BUFFER_SIZE, b->offset, err);
}

/* Once the current buffer is full. */
static int move_on(struct lt_output *o, struct lt_error *err)
{
	struct lt_buffer *b = current(o);

	b->held = o->reserved_start < o->position && o->reserved_end > b->offset;
	do
		o->current = (o->current + 1) % LT_OUTPUT_BUFFERS;
	while (current(o)->held);
	return b->held ? 0 : submit(o, b, err);
}

int lt_output_write(struct lt_output *o, const void *data, size_t len, struct lt_error *err)
{
	for (size_t part, done = 0; done < len; done += part) {
		struct lt_buffer *b = current(o);
		size_t used = o->position % BUFFER_SIZE;
		int ret = used ? 0 : prepare(o, b, err);

		if (ret)
			return ret;
		part = lt_min(len - done, BUFFER_SIZE - used);
		memcpy(b->data + used, (const char *)data + done, part);
		o->position += part;
		if (used + part == BUFFER_SIZE && (ret = move_on(o, err)))
			return ret;
	}
	return 0;
}

int lt_output_reserve(struct lt_output *o, const void *data, size_t len, struct lt_error *err)
{
	o->reserved_start = o->position;
	o->reserved_end = o->position + len;
	return lt_output_write(o, data, len, err);
}

static void amend_buffer(const struct lt_output *o, struct lt_buffer *b, const char *data)
{
	uint64_t start = lt_max(o->reserved_start, b->offset);
	uint64_t end = lt_min(o->reserved_end, b->offset + BUFFER_SIZE);

	if (start < end)
		memcpy(b->data + (start - b->offset), data + (start - o->reserved_start),
		       end - start);
}

int lt_output_amend(struct lt_output *o, const void *data, struct lt_error *err)
{
	int ret = 0;

	if (o->position % BUFFER_SIZE)
		amend_buffer(o, current(o), data);
	for (struct lt_buffer *b = o->buffers; !ret && b < o->buffers + LT_OUTPUT_BUFFERS; b++) {
		if (!b->held)
			continue;
		amend_buffer(o, b, data);
		b->held = false;
		ret = submit(o, b, err);
	}
	o->reserved_start = o->reserved_end = 0;
	return ret;
}

int lt_output_close(struct lt_output *o, struct lt_error *err)
{
	size_t tail = o->position % BUFFER_SIZE;
	int ret = add_sums(o, current(o)->data, tail, o->position - tail, err);

	for (size_t i = 0; i < LT_OUTPUT_BUFFERS; i++) {
		int result = reclaim(&o->buffers[i], ret ? NULL : err);

		ret = ret ? ret : result;
	}
	fcntl(o->fd, F_SETFL, 0);
	if (!ret)
		ret = lt_write_at(o->fd, current(o)->data, tail, o->position - tail, err);
	o->open = false;
	return finish(o->fd, ret, err);
}

void lt_output_destroy(struct lt_output *o)
{
	for (size_t i = 0; i < LT_OUTPUT_BUFFERS; i++) {
		reclaim(&o->buffers[i], NULL);
		lt_pages_unmap(o->buffers[i].data, BUFFER_SIZE);
	}
	lt_pool_free(o->writers);
	if (o->open)
		close(o->fd);
	lt_sums_destroy(&o->sums);
	*o = (struct lt_output){ 0 };
}
