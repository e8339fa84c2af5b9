// SPDX-License-Identifier: MIT
/* Copies that cannot raise SIGBUS. */
#include "dataset/safe-copy.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"
#include "dataset/dataset.h"

/* The most pieces in one system call, and the most bytes, which must fit the core's own cache. */
#define PIECES 256
#define BOUNCE_BYTES (192 * KiB)
/* A larger buffer that is not from the pool would be mapped and unmapped for every batch. */
#define UNPOOLED_BYTES (64 * KiB)
/* How many pieces are prefetched side by side, and how far. The hardware follows a longer one. */
#define PREFETCH_STREAMS 8
#define PREFETCH_BYTES (4 * KiB)
/* A row with gaps is copied whole if that is at most this much, or this many times its size. */
#define GAPS_BYTES (16 * KiB)
#define GAPS_TIMES 16

static atomic_bool forbidden;

bool lt_safe_copy_is_quick(void)
{
	return !forbidden;
}

static int copy_by_pipe(char *to, const struct iovec *from, size_t count)
{
	int ends[2], ret = 0;

	if (pipe2(ends, O_CLOEXEC | O_NONBLOCK))
		return lt_errno();
	for (size_t i = 0, done = 0; !ret && i < count;) {
		ssize_t n = write(ends[1], (char *)from[i].iov_base + done, from[i].iov_len - done);

		if (n < 0 || read(ends[0], to, (size_t)n) != n) {
			ret = lt_errno();
			continue;
		}
		to += n;
		done += (size_t)n;
		if (done == from[i].iov_len) {
			done = 0;
			i++;
		}
	}
	close(ends[0]);
	close(ends[1]);
	return ret;
}

/*
 * The kernel copies one piece at a time, and would wait for memory at the start of each. A prefetch
 * never faults, so they can all be brought into the cache first, with many misses in flight.
 */
static void prefetch(const struct iovec *pieces, size_t count)
{
	for (size_t i = 0; i < count; i += PREFETCH_STREAMS) {
		size_t end = i + PREFETCH_STREAMS < count ? i + PREFETCH_STREAMS : count,
		       longest = 0;

		for (size_t k = i; k < end; k++)
			longest = lt_max(longest, lt_min(pieces[k].iov_len, PREFETCH_BYTES));
		for (size_t at = 0; at < longest + 63; at += 64)
			for (size_t k = i; k < end; k++)
				__builtin_prefetch((char *)pieces[k].iov_base +
						   lt_min(at, pieces[k].iov_len - 1));
	}
}

/*
 * Joins the pieces at @to. The kernel pins each remote vector's pages and merely copies from the
 * local ones, so the many small pieces must be the local side: this writes to our own process.
 */
static int copy_pieces(char *to, size_t length, const struct iovec *from, size_t count)
{
	ssize_t done;

	if (forbidden)
		return copy_by_pipe(to, from, count);
	prefetch(from, count);
	done = process_vm_writev((pid_t)syscall(SYS_gettid), from, count,
				 &(struct iovec){ to, length }, 1, 0);
	if (done == (ssize_t)length)
		return 0;
	if (done < 0 && errno != EFAULT && errno != ENOMEM)
		forbidden = true;
	/* The fault may be of @to, which a driver can map so that it cannot be pinned. */
	return copy_by_pipe(to, from, count);
}

int lt_safe_copy(void *to, const void *from, size_t length)
{
	return copy_pieces(to, length, &(struct iovec){ (void *)from, length }, 1);
}

static bool is_sparse(const struct lt_read *read)
{
	const struct lt_shard *s = read->shard;

	if (s->column->cropped)
		return s->by_lines && s->walk->dims->size * s->tensor->itemsize <= BOUNCE_BYTES;
	return s->walk && read->length > GAPS_BYTES &&
	       read->length / GAPS_TIMES > s->column->row_bytes;
}

static struct iovec piece_of(const struct lt_read *read)
{
	return (struct iovec){ (void *)read->from, read->length };
}

/* The next four copy the first of the @left reads or more, and return how many, or -errno. */

static int copy_in_place(const struct lt_read *reads, size_t left)
{
	struct iovec from[PIECES];
	size_t n = 0, length = 0;
	int ret;

	do {
		from[n] = piece_of(&reads[n]);
		length += reads[n++].length;
	} while (n < lt_min(left, PIECES) && length + reads[n].length <= BOUNCE_BYTES &&
		 reads[n].to == reads->to + length && lt_read_is_verbatim(&reads[n]));
	ret = copy_pieces(reads->to, length, from, n);
	return ret ? ret : (int)n;
}

static int copy_bounced(const struct lt_read *reads, size_t left, char *bounce,
			struct lt_error *err)
{
	struct lt_read bounced[PIECES];
	struct iovec from[PIECES];
	size_t n = 0, length = 0;
	int ret;

	do {
		from[n] = piece_of(&reads[n]);
		bounced[n] = reads[n];
		bounced[n].from = bounce + length;
		length += reads[n++].length;
	} while (n < lt_min(left, PIECES) && length + reads[n].length <= BOUNCE_BYTES &&
		 !is_sparse(&reads[n]));
	ret = copy_pieces(bounce, length, from, n);
	if (!ret)
		ret = lt_reads_copy_here(bounced, n, NULL, err);
	return ret ? ret : (int)n;
}

/* The planes of a crop are small, so one system call takes the lines of several. */
static int copy_lines(const struct lt_read *reads, size_t left, char *bounce, struct lt_error *err)
{
	const struct lt_conversion *c = reads->conversion;
	const struct lt_shard *s = reads->shard;
	const struct lt_dim *dims = s->walk->dims;
	uint64_t line = dims->size * s->tensor->itemsize, lines = dims[1].size;
	uint64_t pitch = dims[1].stride[1] * s->tensor->itemsize;
	uint64_t most = lt_min(PIECES, BOUNCE_BYTES / line), planes = 1;
	const struct lt_read *plane = reads;
	struct iovec from[PIECES];

	while (planes < lt_min(left, most / lines) && reads[planes].shard == s &&
	       reads[planes].to == reads->to + lt_conversion_bytes(c, planes * lines * line))
		planes++;
	for (uint64_t n, row = 0, done = 0; done < planes * lines; done += n) {
		char *to = reads->to + lt_conversion_bytes(c, done * line);
		int ret;

		n = lt_min(planes * lines - done, most);
		for (size_t i = 0; i < n; i++) {
			from[i] = (struct iovec){ (char *)plane->from + row * pitch, line };
			if (++row == lines) {
				row = 0;
				plane++;
			}
		}
		ret = copy_pieces(c->plain ? to : bounce, n * line, from, n);
		if (!ret && !c->plain &&
		    (ret = lt_conversion_copy(c, to, bounce, n * line,
					      reads->phase + done * dims->size, false, err)))
			lt_fail_in(err, ret, "%s", LT_LABEL(s->tensor));
		if (ret)
			return ret;
	}
	return (int)planes;
}

/* Element by element, unless a line's are neighbours. */
static int copy_sparse(const struct lt_read *read, char *bounce, struct lt_error *err)
{
	const struct lt_conversion *c = read->conversion;
	const struct lt_iter *walk = read->shard->walk;
	uint64_t width = lt_dtype_bytes(c->from, 1), stride = walk->dims->stride[1];
	uint64_t most = stride == 1 ? BOUNCE_BYTES / width : PIECES;
	struct iovec from[PIECES];
	struct lt_cursor line;

	lt_cursor_start(&line, walk);
	do {
		for (uint64_t n, done = 0; done < walk->dims->size; done += n) {
			char *first = (char *)read->from + (line.at[1] + done * stride) * width;
			size_t count;
			int ret;

			n = lt_min(walk->dims->size - done, most);
			count = stride == 1 ? 1 : n;
			for (size_t i = 0; i < count; i++)
				from[i] = (struct iovec){ first + i * stride * width,
							  n / count * width };
			ret = copy_pieces(bounce, n * width, from, count);
			if (ret)
				return ret;
			ret = lt_conversion_run(c,
						read->to + lt_dtype_bytes(c->to, line.at[0] + done),
						bounce, n, 1, line.at[0] + done, err);
			if (ret)
				return lt_fail_in(err, ret, "%s", LT_LABEL(read->shard->tensor));
		}
	} while (lt_cursor_step(&line, walk, 1, walk->rank));
	return 1;
}

static int copy_through(char *bounce, const struct lt_read *reads, size_t count,
			struct lt_error *err)
{
	int ret = 0;

	for (size_t i = 0; ret >= 0 && i < count; i += (size_t)ret) {
		if (!bounce || lt_read_is_verbatim(&reads[i]))
			ret = copy_in_place(reads + i, count - i);
		else if (is_sparse(&reads[i]) && reads[i].shard->by_lines)
			ret = copy_lines(reads + i, count - i, bounce, err);
		else if (is_sparse(&reads[i]))
			ret = copy_sparse(&reads[i], bounce, err);
		else
			ret = copy_bounced(reads + i, count - i, bounce, err);
	}
	if (ret >= 0)
		return 0;
	/* A failed cast has left its message, and a failed copy has not. */
	return ret == -ERANGE ? ret : lt_safe_copy_failed(reads->shard, ret, err);
}

static int copy_part(const struct lt_read *reads, size_t count, void *arg, struct lt_error *err)
{
	const struct lt_dataset *set = arg;
	uint64_t longest = 0, total = 0;
	struct lt_storage *bounce;
	int ret;

	for (size_t i = 0; i < count; i++) {
		uint64_t length = is_sparse(&reads[i]) ? BOUNCE_BYTES : reads[i].length;

		longest = lt_max(longest, lt_read_is_verbatim(&reads[i]) ? 0 : length);
		total += length;
	}
	if (!longest)
		return copy_through(NULL, reads, count, err);
	ret = total <= UNPOOLED_BYTES ?
		      lt_storage_alloc(&bounce, set->ctx, (struct lt_device){ 0 }, total, err) :
		      lt_buffer_pool_get(&bounce, set->bounce_buffers,
					 lt_max(longest, BOUNCE_BYTES), err);
	if (ret)
		return ret;
	ret = copy_through(bounce->data, reads, count, err);
	lt_storage_unref(bounce);
	return ret;
}

int lt_reads_copy_safely(const struct lt_reads *reads, struct lt_dataset *set, struct lt_error *err)
{
	return lt_reads_in_parts(reads, set->ctx, copy_part, set, err);
}

int lt_safe_copy_failed(const struct lt_shard *s, int code, struct lt_error *err)
{
	if (code != -EFAULT)
		return lt_fail_sys(err, code, "%s: cannot copy its rows", LT_LABEL(s->tensor));
	return lt_fail(
		err, -ESTALE,
		"%s: it is a mapping of a file that has been truncated, or that its disk cannot read; check the file, and map it again",
		LT_LABEL(s->tensor));
}
