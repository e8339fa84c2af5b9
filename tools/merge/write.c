// SPDX-License-Identifier: MIT
/*
 * Carrying out a plan. Each input is read by one scan, in the order of the output, so it is always
 * some way ahead. A tensor is made in blocks, each of which is summed, updated, rounded and
 * written.
 */
#include <errno.h>

#include "merge/reader.h"
#include "merge/update.h"
#include "model/cast.h"
#include "term/progress.h"
#include "util.h"

/* Elements. This is a multiple of every dtype's block, and of the columns of a tile. */
#define BLOCK (1 << 20)
/* For each side of a weight's factors. */
#define PANEL_BYTES (24 << 20)

struct job {
	const struct plan *plan;
	struct lt_writer *writer;
	struct reader *readers;
	void *sums, *scaled, *rounded; /* a block each */
};

/* One tensor, as it is made. */
struct making {
	const struct job *job;
	const struct member *member;
	struct reader *readers;
	enum lt_dtype work;
	struct factors *factors;
	struct norms norms;
	enum { NO_NORMS, NORMS_BY_BLOCK, FIND_NORMS, APPLY_NORMS } norms_step;
};

static bool is_computed(const struct member *m)
{
	return is_weight(member_like(m)) &&
	       (m->term_count > 1 || m->terms->weight != 1 || m->update_count);
}

static enum lt_dtype work_dtype(const struct member *m)
{
	return m->dtype == LT_F64 && !m->update_count ? LT_F64 : LT_F32;
}

/* Arithmetic widens the usual dtypes as it goes, which saves a pass over memory. */
static enum lt_dtype read_dtype(const struct member *m, const struct term *term)
{
	enum lt_dtype own = lt_tensor_dtype(term->tensor);

	if (!is_computed(m))
		return m->dtype;
	return own == LT_BF16 || own == LT_F16 ? own : work_dtype(m);
}

/* An adapter can give a bias both its first term and a later one, so each input has two. */
static size_t reader_count(const struct plan *plan)
{
	return 2 * plan->input_count;
}

static struct reader *reader_of(struct reader *readers, const struct plan *plan,
				const struct member *m, size_t term)
{
	const struct input *input = m->terms[term].input;

	return &readers[2 * (input - plan->inputs) + (term && input->is_adapter)];
}

/* For the members from @first to @end. free_readers() follows in any case. */
static int start_readers(struct reader **out, const struct plan *plan, const struct member *first,
			 const struct member *end, struct lt_error *err)
{
	int ret = 0;

	*out = new_array(reader_count(plan), sizeof(**out));
	for (const struct member *m = first; m < end; m++)
		for (size_t i = 0; !m->omitted && i < m->term_count; i++)
			reader_add(reader_of(*out, plan, m, i), m->terms[i].tensor,
				   read_dtype(m, &m->terms[i]));
	for (size_t i = 0; !ret && i < reader_count(plan); i++)
		ret = reader_start(&(*out)[i], plan->args, err);
	return ret;
}

static int finish_terms(struct reader *readers, const struct plan *plan, const struct member *m,
			struct lt_error *err)
{
	int ret = 0;

	for (size_t i = 0; !ret && i < m->term_count; i++)
		ret = reader_finish(reader_of(readers, plan, m, i), err);
	return ret;
}

static void free_readers(struct reader *readers, const struct plan *plan)
{
	for (size_t i = 0; i < reader_count(plan); i++)
		reader_destroy(&readers[i]);
	free(readers);
}

static uint64_t count_of(enum lt_dtype dtype, uint64_t nbytes)
{
	return nbytes * 8 / dtype_bits(dtype);
}

static int put(const struct job *job, const struct member *m, const void *data, uint64_t count,
	       struct lt_error *err)
{
	struct lt_write_opts opts = { .size = sizeof(opts),
				      .unit = LT_WRITE_ELEMENTS,
				      .progress = progress_callback };
	struct lt_tensor *t = WRAP_FLAT(data, m->dtype, count);
	int ret = lt_writer_write(job->writer, m->name, t, &opts, err);

	lt_tensor_unref(t);
	return ret;
}

/* Any further terms have to be the same as the first. */
static int copy_member(const struct job *job, const struct member *m, struct lt_error *err)
{
	uint64_t left = lt_dtype_nbytes(m->dtype, lt_tensor_numel(member_like(m)));
	int ret = left ? 0 : put(job, m, job->rounded, 0, err);

	for (size_t len; !ret && left; left -= len) {
		const void *data;

		len = left;
		ret = reader_next(reader_of(job->readers, job->plan, m, 0), &data, &len, err);
		for (size_t i = 1; !ret && i < m->term_count; i++) {
			ret = reader_equals(reader_of(job->readers, job->plan, m, i), data, len,
					    err);
			if (!ret)
				return fail(
					err, -EINVAL, m->terms[i].input->model.path, &m->name,
					"it differs from that of %s, and %s cannot be summed; take the first input's with --copy, or leave it out with --exclude",
					SHOWN(job->plan->args->path), lt_dtype_name(m->dtype));
			ret = ret < 0 ? ret : 0;
		}
		if (!ret)
			ret = put(job, m, data, count_of(m->dtype, len), err);
	}
	return ret;
}

/* Adds @count elements of a term to the sums from @first on; or for the first term, sets those. */
static int add_run(const struct making *k, size_t term, const void *data, uint64_t first,
		   uint64_t count, struct lt_error *err)
{
	const struct term *t = &k->member->terms[term];
	struct lt_tensor *values = WRAP_FLAT(data, read_dtype(k->member, t), count);
	struct lt_tensor *scaled = WRAP_FLAT(k->job->scaled, k->work, count);
	struct lt_tensor *sums =
		WRAP_FLAT((char *)k->job->sums + lt_dtype_nbytes(k->work, first), k->work, count);
	struct lt_compute_opts opts = { .size = sizeof(opts),
					.context = k->job->plan->args->context,
					.dest = term ? scaled : sums,
					.dtype = k->work };
	int ret = lt_binary(NULL, LT_OP_MUL, lt_arg_tensor(values), lt_arg_real(t->weight), &opts,
			    err);

	opts.dest = sums;
	if (!ret && term)
		ret = lt_binary(NULL, LT_OP_ADD, lt_arg_tensor(sums), lt_arg_tensor(scaled), &opts,
				err);
	lt_tensor_unref(values);
	lt_tensor_unref(scaled);
	lt_tensor_unref(sums);
	return ret;
}

static int add_term(const struct making *k, size_t term, uint64_t count, struct lt_error *err)
{
	enum lt_dtype dtype = read_dtype(k->member, &k->member->terms[term]);
	struct reader *reader = reader_of(k->readers, k->job->plan, k->member, term);
	int ret = 0;

	for (uint64_t done = 0; !ret && done < count;) {
		size_t len = lt_dtype_nbytes(dtype, count - done);
		const void *data;

		ret = reader_next(reader, &data, &len, err);
		if (!ret)
			ret = add_run(k, term, data, done, count_of(dtype, len), err);
		done += count_of(dtype, len);
	}
	return ret;
}

/* Whether none of the 16-bit floats has all the bits of its @exponent set. */
static bool all_finite(const uint16_t *values, uint64_t count, uint16_t exponent)
{
	uint16_t found = 0;
	uint64_t i = 0;

	/* Runs of a fixed length are vectorised. */
	for (; i + 256 <= count; i += 256)
		for (uint64_t j = 0; j < 256; j++)
			found |= (values[i + j] & exponent) == exponent ? UINT16_MAX : 0;
	for (; i < count; i++)
		found |= (values[i] & exponent) == exponent;
	return !found;
}

/* A copy is faster than a load, but checks no range. Returns whether there is nothing to check. */
static bool round_unchecked(const struct making *k, uint64_t count)
{
	enum lt_dtype dtype = k->member->dtype;
	struct lt_compute_opts opts = { .size = sizeof(opts),
					.context = k->job->plan->args->context };
	struct lt_tensor *sums;
	int ret;

	if (dtype != LT_BF16 && dtype != LT_F16)
		return false;
	sums = WRAP_FLAT(k->job->sums, k->work, count);
	opts.dest = WRAP_FLAT(k->job->rounded, dtype, count);
	ret = lt_copy(NULL, sums, &opts, NULL);
	lt_tensor_unref(opts.dest);
	lt_tensor_unref(sums);
	return !ret && all_finite(k->job->rounded, count, dtype == LT_BF16 ? 0x7f80 : 0x7c00);
}

static int put_rounded(const struct making *k, uint64_t count, struct lt_error *err)
{
	const struct job *job = k->job;
	const struct member *m = k->member;
	struct lt_error why;
	int ret;

	if (m->dtype == k->work)
		return put(job, m, job->sums, count, err);
	ret = round_unchecked(k, count) ?
		      0 :
		      load_and_drop(WRAP_FLAT(job->rounded, m->dtype, count),
				    WRAP_FLAT(job->sums, k->work, count), job->plan->args, &why);
	if (ret)
		return fail(err, ret, job->plan->args->other, &m->name, "not written: %.600s",
			    why.message);
	return put(job, m, job->rounded, count, err);
}

static int make_block(struct making *k, const struct block *b, struct lt_error *err)
{
	int ret = 0;

	for (size_t i = 0; !ret && i < k->member->term_count; i++)
		ret = add_term(k, i, b->rows * b->columns, err);
	for (size_t i = 0; !ret && i < k->member->update_count; i++)
		ret = factors_add(&k->factors[i], b, err);
	if (ret)
		return ret;
	if (k->norms_step == NORMS_BY_BLOCK || k->norms_step == FIND_NORMS)
		norms_add(&k->norms, b);
	if (k->norms_step == FIND_NORMS)
		return 0;
	if (k->norms_step != NO_NORMS)
		norms_apply(&k->norms, b);
	return put_rounded(k, b->rows * b->columns, err);
}

/* A tensor with no update is taken as one long row. */
static uint64_t columns_of(const struct member *m)
{
	return m->update_count ? (uint64_t)lt_tensor_shape(m->updates->right)[1] :
				 lt_tensor_numel(member_like(m));
}

static int make_blocks(struct making *k, struct lt_error *err)
{
	uint64_t columns = columns_of(k->member);
	uint64_t rows = lt_tensor_numel(member_like(k->member)) / columns;
	struct block b = { .values = k->job->sums };
	int ret = 0;

	for (; !ret && b.row < rows; b.row += b.rows) {
		b.rows = columns < BLOCK ? BLOCK / columns : 1;
		b.rows = b.rows < rows - b.row ? b.rows : rows - b.row;
		for (b.column = 0; !ret && b.column < columns; b.column += b.columns) {
			b.columns = columns - b.column < BLOCK ? columns - b.column : BLOCK;
			ret = make_block(k, &b, err);
		}
	}
	return ret;
}

/* Unless a block has all the values of its outputs, their norms take a pass of their own. */
static int prepare_norms(struct making *k, struct lt_error *err)
{
	const struct member *m = k->member;
	const struct plan *plan = k->job->plan;
	int ret = norms_init(&k->norms, m->updates, plan->args, err);

	k->norms_step = NORMS_BY_BLOCK;
	if (ret ||
	    (m->updates->transposed ? lt_tensor_numel(member_like(m)) : columns_of(m)) <= BLOCK)
		return ret;
	k->norms_step = FIND_NORMS;
	ret = start_readers(&k->readers, plan, m, m + 1, err);
	if (!ret)
		ret = make_blocks(k, err);
	free_readers(k->readers, plan);
	k->readers = k->job->readers;
	k->norms_step = APPLY_NORMS;
	return ret;
}

static int compute_member(const struct job *job, const struct member *m, struct lt_error *err)
{
	struct making k = { .job = job,
			    .member = m,
			    .readers = job->readers,
			    .work = work_dtype(m),
			    .factors = new_array(m->update_count, sizeof(*k.factors)) };
	int ret = 0;

	for (size_t i = 0; !ret && i < m->update_count; i++)
		ret = factors_init(&k.factors[i], &m->updates[i], PANEL_BYTES / m->update_count,
				   job->plan->args, err);
	if (!ret && m->update_count && m->updates->magnitudes)
		ret = prepare_norms(&k, err);
	if (!ret)
		ret = make_blocks(&k, err);
	for (size_t i = 0; i < m->update_count; i++)
		factors_destroy(&k.factors[i]);
	norms_destroy(&k.norms);
	free(k.factors);
	return ret;
}

int write_members(struct lt_writer *writer, const struct plan *plan, struct lt_error *err)
{
	const struct member *end = plan->members + plan->count;
	char *blocks = must(aligned_alloc(64, 3 * sizeof(double) * BLOCK));
	struct job job = { .plan = plan,
			   .writer = writer,
			   .sums = blocks,
			   .scaled = blocks + sizeof(double) * BLOCK,
			   .rounded = blocks + 2 * sizeof(double) * BLOCK };
	int ret = start_readers(&job.readers, plan, plan->members, end, err);

	for (const struct member *m = plan->members; !ret && m < end; m++) {
		if (m->omitted)
			continue;
		ret = is_computed(m) && lt_tensor_numel(member_like(m)) ?
			      compute_member(&job, m, err) :
			      copy_member(&job, m, err);
		if (!ret)
			ret = finish_terms(job.readers, plan, m, err);
	}
	free_readers(job.readers, plan);
	free(blocks);
	return ret;
}
