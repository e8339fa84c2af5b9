// SPDX-License-Identifier: MIT
/*
 * Reading a sparse tensor as a dense one. The first read lists the stored runs in the order of
 * their places, and every read then finds its own by a search. The list is dropped once a whole
 * tensor's worth has been read, so a load holds only those of the tensors that it is at.
 */
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fork.h"
#include "compute/cpu/cpu.h"
#include "format/torch/sparse.h"

/* A key is a run's place, and then its number among the stored ones. The limits make both fit. */
#define NUMBER_BITS 28
#define DIGIT_BITS 11

struct runs {
	uint64_t *keys, count;
	char *values;
};

struct sparse_source {
	struct lt_source source;
	struct lt_torch_sparse s;
	struct lt_source *inputs[LT_SPARSE_PARTS];

	pthread_mutex_t lock;
	struct runs runs; /* keys is NULL until they have been listed */
	pid_t lister; /* the process with a thread that is listing them, which a fork leaves behind
		       */
	uint64_t readers, served;
};

static uint64_t place_of(uint64_t key)
{
	return key >> NUMBER_BITS;
}

static char *values_of(const struct runs *r, const struct lt_torch_sparse *s, uint64_t key)
{
	return r->values + (key & ((1U << NUMBER_BITS) - 1)) * s->run_bytes;
}

static int read_span(char *buf, const struct lt_tensor *t, struct lt_error *err)
{
	struct lt_reader reader = { .source = t->storage->source };
	int ret = lt_storage_check_crc(t->storage, err);

	if (!ret)
		ret = lt_reader_read(&reader, buf, t->span, t->offset, err);
	/* A deflated member has its CRC at its end. */
	if (!ret && t->span && !reader.source->serial)
		ret = lt_reader_finish(&reader, err);
	lt_reader_close(&reader);
	if (!ret && t->quirks)
		lt_quirks_undo(buf, t->span, t->dtype, t->quirks);
	return ret;
}

static char *gather(char *out, const char *in, const struct lt_tensor *t, uint32_t axis)
{
	if (axis == t->rank)
		return mempcpy(out, in, t->itemsize);
	for (int64_t i = 0; i < t->shape[axis]; i++)
		out = gather(out, in + (uint64_t)(i * t->strides[axis]) * t->itemsize, t, axis + 1);
	return out;
}

/* A contiguous copy. *@out is for free(), also after a failure. */
static int read_part(char **out, const struct lt_tensor *t, struct lt_error *err)
{
	char *span = *out = malloc(t->span + 1);
	int ret = span ? read_span(span, t, err) : lt_fail_nomem(err);

	if (ret || t->contiguous || !t->numel)
		return ret;
	*out = malloc(t->nbytes);
	if (*out)
		gather(*out, span, t, 0);
	free(span);
	return *out ? 0 : lt_fail_nomem(err);
}

/* One that is negative comes out too large. */
static uint64_t index_at(const void *data, const struct lt_tensor *t, uint64_t i)
{
	return (uint64_t)(t->dtype == LT_I32 ? ((const int32_t *)data)[i] :
					       ((const int64_t *)data)[i]);
}

static int out_of_range(uint64_t index, uint64_t size, struct lt_error *err)
{
	return lt_fail(err, -EBADMSG,
		       "corrupt: it is sparse, and has the index %" PRId64
		       " in a dimension of %" PRIu64,
		       (int64_t)index, size);
}

static int place_coo(uint64_t *keys, const struct lt_torch_sparse *s, const char *indices,
		     struct lt_error *err)
{
	const struct lt_tensor *t = s->parts[LT_SPARSE_INDICES];

	for (uint64_t run = 0; run < s->runs; run++) {
		uint64_t place = 0;

		for (uint64_t axis = 0; axis < (uint64_t)t->shape[0]; axis++) {
			uint64_t index = index_at(indices, t, axis * s->runs + run);

			if (index >= (uint64_t)s->shape[axis])
				return out_of_range(index, (uint64_t)s->shape[axis], err);
			place = place * (uint64_t)s->shape[axis] + index;
		}
		keys[run] = place << NUMBER_BITS | run;
	}
	return 0;
}

/* A line is a row of blocks, or a column. Each row of a block is a run. */
static int place_batch(uint64_t *keys, const struct lt_torch_sparse *s, uint64_t batch,
		       const char *indices, const char *starts, struct lt_error *err)
{
	uint64_t lines = s->by_columns ? s->columns : s->rows;
	uint64_t across = s->by_columns ? s->rows : s->columns;
	uint64_t block = 0, run = batch * s->blocks * s->block_rows;

	for (uint64_t next = 0; next <= lines; next++) {
		uint64_t end =
			index_at(starts, s->parts[LT_SPARSE_STARTS], batch * (lines + 1) + next);

		if (end < block || end > (next ? s->blocks : 0) ||
		    (next == lines && end != s->blocks))
			return lt_fail(
				err, -EBADMSG,
				"corrupt: it is sparse, and its compressed indices do not rise from 0 to %" PRIu64,
				s->blocks);
		for (; block < end; block++) {
			uint64_t index = index_at(indices, s->parts[LT_SPARSE_INDICES],
						  batch * s->blocks + block);
			uint64_t row = batch * s->rows + (s->by_columns ? index : next - 1);
			uint64_t place = row * s->block_rows * s->columns +
					 (s->by_columns ? next - 1 : index);

			if (index >= across)
				return out_of_range(index, across, err);
			for (uint64_t i = 0; i < s->block_rows; i++, run++)
				keys[run] = (place + i * s->columns) << NUMBER_BITS | run;
		}
	}
	return 0;
}

static int place_runs(uint64_t *keys, const struct lt_torch_sparse *s, struct lt_error *err)
{
	char *indices, *starts = NULL;
	int ret = read_part(&indices, s->parts[LT_SPARSE_INDICES], err);

	if (!ret && s->parts[LT_SPARSE_STARTS])
		ret = read_part(&starts, s->parts[LT_SPARSE_STARTS], err);
	else if (!ret)
		ret = place_coo(keys, s, indices, err);
	for (uint64_t batch = 0; !ret && starts && batch < s->batches; batch++)
		ret = place_batch(keys, s, batch, indices, starts, err);
	free(indices);
	free(starts);
	return ret;
}

/* A radix sort, which leaves runs of one place in their stored order. */
static int sort_runs(struct runs *r, uint64_t places, struct lt_error *err)
{
	const uint64_t mask = (1U << DIGIT_BITS) - 1;
	uint64_t sorted = 1, *other;

	while (sorted < r->count && r->keys[sorted - 1] < r->keys[sorted])
		sorted++;
	if (sorted >= r->count)
		return 0;
	other = malloc(r->count * sizeof(*other));
	if (!other)
		return lt_fail_nomem(err);
	for (unsigned int shift = NUMBER_BITS; places; shift += DIGIT_BITS, places >>= DIGIT_BITS) {
		uint32_t next[(1U << DIGIT_BITS) + 1] = { 0 };
		uint64_t *from = r->keys;

		for (uint64_t i = 0; i < r->count; i++)
			next[(from[i] >> shift & mask) + 1]++;
		for (uint64_t digit = 0; digit < mask; digit++)
			next[digit + 1] += next[digit];
		for (uint64_t i = 0; i < r->count; i++)
			other[next[from[i] >> shift & mask]++] = from[i];
		r->keys = other;
		other = from;
	}
	free(other);
	return 0;
}

#define ADD_AS(type)                                         \
	for (uint64_t i = 0; i < nbytes / sizeof(type); i++) \
	((type *)to)[i] += ((const type *)from)[i]

/* As PyTorch does, in the dtype itself. */
static void add_values(void *to, const void *from, uint64_t nbytes, const struct lt_tensor *t)
{
	const struct lt_kernels *kernels = lt_kernels_of(t->storage->source->ctx);

	if (t->dtype == LT_F32 || t->dtype == LT_C64) {
		ADD_AS(float);
	} else if (t->dtype == LT_F64 || t->dtype == LT_C128) {
		ADD_AS(double);
	} else if (lt_dtype_is_float(t->dtype)) {
		for (uint64_t at = 0; at < nbytes; at += t->itemsize) {
			float a, b;

			kernels->widen(&a, (char *)to + at, 1, t->dtype);
			kernels->widen(&b, (const char *)from + at, 1, t->dtype);
			a += b;
			kernels->narrow((char *)to + at, &a, 1, t->dtype, LT_F32);
		}
	} else if (t->dtype == LT_BOOL) {
		for (uint64_t i = 0; i < nbytes; i++)
			((uint8_t *)to)[i] |= ((const uint8_t *)from)[i];
	} else if (t->itemsize == 1) {
		ADD_AS(uint8_t);
	} else if (t->itemsize == 2) {
		ADD_AS(uint16_t);
	} else if (t->itemsize == 4) {
		ADD_AS(uint32_t);
	} else {
		ADD_AS(uint64_t);
	}
}

/* A tensor that is not coalesced has the sum of the runs that share a place. */
static void coalesce(struct runs *r, const struct lt_torch_sparse *s)
{
	uint64_t kept = 0;

	for (uint64_t i = 0; i < r->count; i++) {
		if (kept && place_of(r->keys[kept - 1]) == place_of(r->keys[i]))
			add_values(values_of(r, s, r->keys[kept - 1]), values_of(r, s, r->keys[i]),
				   s->run_bytes, s->parts[LT_SPARSE_VALUES]);
		else
			r->keys[kept++] = r->keys[i];
	}
	r->count = kept;
}

static void drop_runs(struct runs *r)
{
	free(r->keys);
	free(r->values);
	*r = (struct runs){ 0 };
}

static int list_runs(struct runs *r, const struct lt_torch_sparse *s, struct lt_error *err)
{
	int ret;

	*r = (struct runs){ calloc(s->runs + 1, sizeof(*r->keys)), s->runs, NULL };
	ret = r->keys ? place_runs(r->keys, s, err) : lt_fail_nomem(err);
	if (!ret)
		ret = sort_runs(r, s->nbytes / s->run_bytes, err);
	if (!ret)
		ret = read_part(&r->values, s->parts[LT_SPARSE_VALUES], err);
	if (ret)
		drop_runs(r);
	else
		coalesce(r, s);
	return ret;
}

/* One thread lists the runs, without the lock as it reads, and any others wait for it. */
static int start_reading(struct sparse_source *source, struct lt_error *err)
{
	int ret = 0;

	lt_lock(&source->lock);
	while (!ret && !source->runs.keys) {
		bool waits = source->lister == getpid();
		struct runs runs;

		source->lister = getpid();
		lt_unlock(&source->lock);
		if (waits)
			nanosleep(&(struct timespec){ .tv_nsec = 200000 }, NULL);
		else
			ret = list_runs(&runs, &source->s, err);
		lt_lock(&source->lock);
		if (!waits) {
			source->runs = runs;
			source->served = 0;
			source->lister = 0;
		}
	}
	source->readers += !ret;
	lt_unlock(&source->lock);
	return ret;
}

/* The second condition pays for listing them again, if they far outnumber their places. */
static void stop_reading(struct sparse_source *source, uint64_t served)
{
	lt_lock(&source->lock);
	source->served += served;
	if (!--source->readers && source->served >= source->s.nbytes &&
	    source->served >= source->s.runs)
		drop_runs(&source->runs);
	lt_unlock(&source->lock);
}

static void fill(char *out, uint64_t offset, uint64_t length, const struct runs *r,
		 const struct lt_torch_sparse *s)
{
	uint64_t first = 0, place = offset / s->run_bytes;

	for (uint64_t end = r->count; first < end;) {
		uint64_t middle = first + (end - first) / 2;

		if (place_of(r->keys[middle]) < place)
			first = middle + 1;
		else
			end = middle;
	}
	memset(out, 0, length);
	for (uint64_t i = first; i < r->count; i++) {
		uint64_t start = place_of(r->keys[i]) * s->run_bytes, from = lt_max(start, offset);

		if (start >= offset + length)
			break;
		memcpy(out + (from - offset), values_of(r, s, r->keys[i]) + (from - start),
		       lt_min(start + s->run_bytes, offset + length) - from);
	}
}

static int sparse_readv(struct lt_source *base, struct iovec *iov, int count, uint64_t offset,
			struct lt_error *err)
{
	struct sparse_source *source = container_of(base, struct sparse_source, source);
	uint64_t at = offset;
	int ret;

	if (!base->size)
		return 0;
	ret = start_reading(source, err);
	if (ret)
		return ret;
	for (; count--; at += iov++->iov_len)
		fill(iov->iov_base, at, iov->iov_len, &source->runs, &source->s);
	stop_reading(source, at - offset);
	return 0;
}

static void sparse_free(struct lt_source *base)
{
	struct sparse_source *source = container_of(base, struct sparse_source, source);

	for (int i = 0; i < LT_SPARSE_PARTS; i++)
		lt_tensor_unref(source->s.parts[i]);
	drop_runs(&source->runs);
	free(source);
}

static const struct lt_source_ops sparse_ops = { .readv = sparse_readv, .free = sparse_free };

int lt_torch_sparse_source(struct lt_source **out, const struct lt_torch_sparse *sparse,
			   struct lt_error *err)
{
	struct sparse_source *source = calloc(1, sizeof(*source));
	size_t count = 0;
	int ret;

	if (!source)
		return lt_fail_nomem(err);
	source->s = *sparse;
	source->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	for (; count < LT_SPARSE_PARTS && sparse->parts[count]; count++)
		source->inputs[count] = sparse->parts[count]->storage->source;
	ret = lt_source_derive(&source->source, &sparse_ops, source->inputs, count, sparse->nbytes,
			       err);
	if (ret) {
		free(source);
		return ret;
	}
	/* Each part is read once and whole, so its own reads can come in any order. */
	source->source.serial = NULL;
	while (count--)
		lt_tensor_ref(sparse->parts[count]);
	*out = &source->source;
	return 0;
}
