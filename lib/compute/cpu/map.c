// SPDX-License-Identifier: MIT
/* Copies, casts, fills and element-wise operations on the CPU. */
#include "compute/cpu/cpu.h"
#include "compute/element/series.h"

/* Elements in a job: enough to pay for waking a thread, and at most a few huge pages. */
#define JOB_MIN (64 * KiB)
#define JOB_MAX (1 * MiB)
/* An input that runs the other way is transposed in subtiles of this many bytes. */
#define SUBTILE_BYTES (16 * KiB)
/* Lines shorter than this cost more to start than to run. */
#define LINE_MIN 8
/* Cast in the hope that all is finite, and cast again if not. */
#define CHECKED_RUN (8 * KiB)

struct job {
	struct lt_cpu cpu;
	const struct lt_iter *it;
	struct lt_tiles tiles;
	enum lt_op op;
	enum lt_dtype work;
	const struct lt_series *series;
};

static size_t size_of(const struct lt_operand *operand)
{
	return lt_dtypes[operand->dtype].block_bytes;
}

static void copy_line(const struct job *job, const struct lt_iter *it, const uint64_t *at)
{
	const struct lt_dim *dim = it->dims;
	char *to = lt_operand_address(&it->operands[0], at[0]);
	const char *from = lt_operand_address(&it->operands[1], at[1]);
	size_t size = size_of(it->operands);

	if (job->cpu.nontemporal && dim->stride[0] == 1 && dim->stride[1] == 1)
		job->cpu.kernels->copy_nontemporal(to, from, dim->size * size);
	else
		job->cpu.kernels->move(to, dim->stride[0], from, dim->stride[1], dim->size, size);
}

/* Whether an op can work on every operand where it lies. */
static bool needs_no_buffer(const struct job *job, const struct lt_iter *it)
{
	for (unsigned int k = 0; k < LT_OPERANDS; k++)
		if (it->operands[k].dtype &&
		    (it->operands[k].dtype != job->work || it->dims->stride[k] != 1))
			return false;
	return job->op && !job->cpu.nontemporal;
}

static void map_line(const struct job *job, const struct lt_iter *it, const uint64_t *at)
{
	const struct lt_operand *operands = it->operands;
	const uint64_t *stride = it->dims->stride;
	bool direct = operands->dtype == job->work && stride[0] == 1 && !job->cpu.nontemporal;
	union lt_value buffers[LT_OPERANDS][LT_RUN] __attribute__((aligned(64)));
	uint64_t most = needs_no_buffer(job, it) ? UINT64_MAX : LT_RUN;
	const void *in[3] = { NULL };

	for (uint64_t n, done = 0; done < it->dims->size; done += n) {
		void *out =
			direct ? (void *)lt_operand_address(operands, at[0] + done) : buffers[0];

		n = lt_min(it->dims->size - done, most);
		for (unsigned int k = 1; k < LT_OPERANDS; k++) {
			if (!operands[k].dtype)
				in[k - 1] = in[0];
			else if (!job->op || stride[k] || !done)
				in[k - 1] = lt_fetch(&job->cpu, job->op ? buffers[k] : out,
						     &operands[k], at[k] + done * stride[k],
						     stride[k], n, job->work);
		}
		if (job->op)
			job->cpu.kernels->map(out, in, n, job->op, job->work);
		lt_store(&job->cpu, operands, at[0] + done * stride[0], stride[0],
			 job->op ? out : in[0], n, job->work);
	}
}

static void checked_line(const struct job *job, const struct lt_iter *it, const uint64_t *at)
{
	const struct lt_operand *to = it->operands, *from = to + 1;
	const uint64_t *stride = it->dims->stride;
	bool direct =
		stride[0] == 1 && stride[1] == 1 && lt_checks_as_it_casts(to->dtype, from->dtype);
	LT_RUN_BUFFER(buf);

	for (uint64_t n, done = 0; done < it->dims->size; done += n) {
		uint64_t to_at = at[0] + done * stride[0], from_at = at[1] + done * stride[1];
		uint64_t left = it->dims->size - done;

		n = direct ? job->cpu.kernels->cast_finite(lt_operand_address(to, to_at),
							   lt_operand_address(from, from_at),
							   lt_min(left, CHECKED_RUN), to->dtype,
							   from->dtype) :
			     0;
		if (n)
			continue;
		/* Where there is one infinity there are usually more, as in a mask. */
		direct = false;
		n = lt_min(left, LT_RUN);
		lt_store_cast(&job->cpu, to, to_at, stride[0],
			      lt_fetch(&job->cpu, buf, from, from_at, stride[1], n, job->work), n,
			      job->work);
	}
}

static void series_line(const struct job *job, const struct lt_iter *it, const uint64_t *at)
{
	const uint64_t *stride = it->dims->stride;
	LT_RUN_BUFFER(values);

	for (uint64_t n, done = 0; done < it->dims->size; done += n) {
		n = lt_min(it->dims->size - done, LT_RUN);
		job->cpu.kernels->series(values, job->series, at[1] + done * stride[1], stride[1],
					 n);
		lt_store(&job->cpu, it->operands, at[0] + done * stride[0], stride[0], values, n,
			 job->series->work);
	}
}

static void run_lines(const struct job *job, const struct lt_iter *it)
{
	bool copy = !job->op && it->operands[0].dtype == it->operands[1].dtype;
	struct lt_cursor c;

	if (!job->series && !copy && !job->cpu.range &&
	    lt_cpu_fused(&job->cpu, it, job->op, job->work))
		return;
	lt_cursor_start(&c, it);
	do
		(job->series	? series_line :
		 copy		? copy_line :
		 job->cpu.range ? checked_line :
				  map_line)(job, it, c.at);
	while (lt_cursor_step(&c, it, 1, it->rank));
}

/* Whether an input's elements run along dimension @d, and not along the first. */
static bool is_transposed(const struct lt_iter *it, unsigned int k, uint32_t d)
{
	return d < it->rank && it->dims[d].stride[k] == 1 && it->dims[0].stride[k] > 1 &&
	       it->operands[k].data && !lt_dtype_is_packed(it->operands[k].dtype);
}

/* The largest element among the inputs that are transposed along @d, or 0. */
static size_t transposed_size(const struct lt_iter *it, uint32_t d)
{
	size_t size = 0;

	for (unsigned int k = 1; k < LT_OPERANDS; k++)
		if (is_transposed(it, k, d) && it->dims[0].size >= LINE_MIN &&
		    it->dims[d].size >= LINE_MIN)
			size = lt_max(size, size_of(&it->operands[k]));
	return size;
}

/* Cuts the first two dimensions into subtiles, and buffers those of each transposed input. */
static void run_subtiles(const struct job *job, const struct lt_iter *it, size_t size)
{
	char buffers[LT_OPERANDS - 1][SUBTILE_BYTES] __attribute__((aligned(64)));
	struct lt_tiles subtiles;
	struct lt_iter subtile;

	lt_tiles_fill(&subtiles, it, 1, 1);
	subtiles.size[0] = lt_min(it->dims[0].size, size <= 2 ? 128 : 64);
	subtiles.size[1] = lt_round_down(SUBTILE_BYTES / size / subtiles.size[0], 16);
	for (uint64_t i = 0, count = lt_tiles_count(&subtiles, it, 0, it->rank); i < count; i++) {
		lt_iter_tile(&subtile, it, &subtiles, i);
		subtile.rank = 2;
		for (unsigned int k = 1; k < LT_OPERANDS; k++) {
			struct lt_operand *from = &subtile.operands[k];

			if (!is_transposed(it, k, 1))
				continue;
			job->cpu.kernels->transpose(
				buffers[k - 1], subtile.dims[0].size * size_of(from),
				lt_operand_address(from, from->at),
				subtile.dims[0].stride[k] * size_of(from), subtile.dims[0].size,
				subtile.dims[1].size, size_of(from));
			from->data = buffers[k - 1];
			lt_iter_pack(&subtile, k, 0, 2);
		}
		run_lines(job, &subtile);
	}
}

static void swap_dims(struct lt_iter *it, uint32_t a, uint32_t b)
{
	struct lt_dim dim = it->dims[a];

	it->dims[a] = it->dims[b];
	it->dims[b] = dim;
}

static void run_tile(void *arg, uint64_t number)
{
	const struct job *job = arg;
	struct lt_iter tile;
	size_t size;

	lt_iter_tile(&tile, job->it, &job->tiles, number);
	size = transposed_size(&tile, 1);
	if (size) {
		run_subtiles(job, &tile, size);
	} else {
		if (tile.rank > 1 && tile.dims[0].size < LINE_MIN && tile.dims[1].size > LINE_MIN &&
		    !lt_dtype_is_packed(tile.operands->dtype))
			swap_dims(&tile, 0, 1);
		run_lines(job, &tile);
	}
	if (job->cpu.nontemporal)
		job->cpu.kernels->store_fence();
}

static void run(struct job *job, struct lt_iter *it)
{
	uint64_t count = lt_iter_count(it, 0, it->rank), budget = JOB_MIN;
	uint64_t block = lt_dtypes[it->operands->dtype].block_elems;
	uint32_t transposed = 1;

	while (budget < JOB_MAX && job->cpu.ctx &&
	       count / budget >= 16 * job->cpu.ctx->opts.threads)
		budget *= 2;
	/* Two threads must not share a byte. */
	if (it->dims[0].size % block)
		job->cpu.ctx = NULL;
	while (transposed < it->rank && !transposed_size(it, transposed))
		transposed++;
	if (transposed < it->rank)
		swap_dims(it, 1, transposed);

	lt_tiles_fill(&job->tiles, it, budget, 1);
	if (transposed < it->rank && job->tiles.size[1] < lt_min(it->dims[1].size, 128)) {
		job->tiles.size[1] = lt_min(it->dims[1].size, 128);
		job->tiles.size[0] = lt_min(it->dims[0].size, budget / 128);
	}
	job->cpu.nontemporal &= it->dims[0].size * size_of(it->operands) >= LT_NONTEMPORAL_LINE;
	job->it = it;
	lt_cpu_for(&job->cpu, lt_tiles_count(&job->tiles, it, 0, it->rank), run_tile, job);
}

void lt_cpu_map(const struct lt_cpu *cpu, struct lt_iter *it, enum lt_op op, enum lt_dtype work)
{
	struct job job;

	job.cpu = *cpu;
	job.op = op;
	job.work = op ? work : lt_work_type(it->operands[1].dtype);
	/* With no rounding after it, a cast can be read as the result's own dtype. */
	if (!op && it->operands->dtype == LT_F32)
		job.work = LT_F32;
	if (cpu->range)
		job.work = cpu->range->work;
	job.series = NULL;
	run(&job, it);
}

void lt_cpu_series(const struct lt_cpu *cpu, struct lt_iter *it, const struct lt_series *series)
{
	run(&(struct job){ .cpu = *cpu, .series = series }, it);
}
