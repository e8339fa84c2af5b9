// SPDX-License-Identifier: MIT
/* Datasets for the tests, and checks of their batches. */
#include "samples.h"

#include <glob.h>
#include <unistd.h>

struct lt_dataset *dataset_of(const struct lt_field *field)
{
	struct lt_dataset *set;

	OK(lt_dataset_new(&set, field, 1, NULL, &err));
	return set;
}

struct lt_loader *loader_of(struct lt_dataset *set, const struct lt_loader_opts *opts)
{
	struct lt_loader *loader;

	OK(lt_loader_new(&loader, set, opts, &err));
	return loader;
}

/* An assertion that passes costs a system call, so those that run for each batch are ifs. */
struct lt_batch *next_batch(struct lt_loader *loader)
{
	struct lt_error why = { 0 };
	struct lt_batch *batch;
	int ret = lt_loader_next(loader, LT_FOREVER, &batch, &why);

	if (ret != !!batch)
		ck_abort_msg("lt_loader_next() returned %d: %s", ret, why.message);
	return batch;
}

struct lt_loader_status status_of(struct lt_loader *loader)
{
	struct lt_loader_status status = { .size = sizeof(status) };

	if (lt_loader_query(&status, loader, &err))
		ck_abort_msg("lt_loader_query() failed");
	return status;
}

void await_ready(struct lt_loader *loader, uint64_t count)
{
	while (status_of(loader).ready < count)
		usleep(200);
}

struct lt_tensor *npy(const char *path, const char *descr, const char *shape, const void *data,
		      size_t size)
{
	save(path, npy_blob(descr, false, shape, data, size));
	return keep(open_tensor(path, "data", NULL));
}

void make_all_cold(void)
{
	glob_t found = { 0 };

	glob("*", GLOB_NOSORT, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++)
		make_cold(found.gl_pathv[i]);
	globfree(&found);
}

uint32_t *counting(size_t first, size_t count)
{
	uint32_t *values = malloc((count + 1) * sizeof(*values));

	if (!values)
		abort();
	for (size_t i = 0; i < count; i++)
		values[i] = (uint32_t)(first + i);
	return values;
}

void save_counting(size_t shards, size_t rows, size_t width)
{
	for (size_t i = 0; i < shards; i++) {
		uint32_t *values = counting(i * rows * width, rows * width);
		char path[32], shape[64];

		snprintf(path, sizeof(path), "s%zu", i);
		snprintf(shape, sizeof(shape), "(%zu, %zu)", rows, width);
		save(path, npy_blob("<u4", false, shape, values, rows * width * sizeof(*values)));
		free(values);
	}
}

struct lt_dataset *open_counting(struct lt_context *ctx)
{
	struct lt_tensor **shards;
	struct lt_dataset *set;
	size_t count;

	OK(lt_tensors_open(&shards, &count, (const char *[]){ "s*" }, 1, NULL,
			   OPTS(lt_file_opts, .context = ctx), &err));
	set = dataset_of(FIELD(.shards = shards, .count = count));
	lt_tensors_free(shards, count);
	return set;
}

/* TSan need not watch the test read each element: it sees the first of each row. */
__attribute__((no_sanitize("thread"))) static bool counts_on(const uint32_t *row, size_t width)
{
	uint32_t wrong = 0;

	for (size_t j = 0; j < width; j++)
		wrong |= row[j] ^ (row[0] + (uint32_t)j);
	return !wrong;
}

size_t check_batch(struct lt_batch *batch)
{
	const struct lt_tensor *x = batch ? lt_batch_tensor(batch, "x") : NULL;
	const uint32_t *row;
	size_t size, width;

	if (!x || lt_tensor_data((void **)&row, x, NULL)) {
		ck_abort_msg("there is no batch");
		return 0;
	}
	size = lt_batch_size(batch);
	width = (size_t)lt_tensor_shape(x)[1];
	if (lt_tensor_nbytes(x) != size * width * sizeof(*row))
		ck_abort_msg("the batch's tensor has the wrong size");
	for (size_t k = 0; k < size; k++, row += width) {
		size_t sample = (size_t)lt_batch_indices(batch)[k];

		if (row[0] != sample * width || !counts_on(row, width))
			ck_abort_msg("sample %zu, at %zu in its batch, is wrong", sample, k);
	}
	lt_batch_free(batch);
	return size;
}

size_t check_epoch(struct lt_loader *loader)
{
	size_t total = 0;

	for (struct lt_batch *batch; (batch = next_batch(loader));)
		total += check_batch(batch);
	return total;
}
