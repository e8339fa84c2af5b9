// SPDX-License-Identifier: MIT
/* The operations that read an input: loads, scans, statistics, batches and mappings. */
#include <math.h>
#include <poll.h>

#include "scenario.h"

/* One rank takes only a few rows, since each is a read that a sweep will fail. */
#define WORLD 10
#define BATCH 3

/* A call that returns a descriptor has no message, and the request goes on without. */
static void await(struct scenario *sc, int fd)
{
	if (fd < 0)
		ENSURE(sc, sc->fault && fd == sc->fault->code && has_fired());
	else
		ENSURE(sc, poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, -1) == 1);
}

/* Every item must be reported once, whichever others fail. */
static int load_items(struct scenario *sc, const struct lt_load_item *items,
		      const struct window *windows, size_t count)
{
	const struct lt_load_opts *own =
		sc->op && sc->op->arg && !sc->unmapped ? sc->op->arg : &(struct lt_load_opts){ 0 };
	struct lt_load_opts *opts = OPTS(lt_load_opts, .context = sc->ctx, .device = sc->device,
					 .flags = own->flags, .max_pending = own->max_pending);
	struct lt_tensor *tensor;
	struct lt_load *load;
	unsigned int seen = 0;
	size_t i;
	int ret, failure =
			 check_result(sc, lt_load_start(&load, items, count, opts, &sc->err), NULL);

	if (failure)
		return failure;
	if (sc->on_load_start)
		sc->on_load_start(load);
	await(sc, lt_load_fd(load, &err));
	while ((ret = lt_load_next(load, LT_FOREVER, &i, &tensor, &sc->err))) {
		/* A stream's failure is also reported by itself. */
		if (i == SIZE_MAX && sc->device.type == LT_DEVICE_CUDA) {
			failure = check_result(sc, ret, NULL);
			continue;
		}
		check_result(sc, ret, INPUT);
		ENSURE(sc, i < count && !(seen & 1U << i) && (ret > 0) == !!tensor);
		seen |= 1U << i;
		if (ret > 0)
			ret = check_window(sc, tensor, items[i].dtype, windows[i]);
		failure = ret ? ret : failure;
		lt_tensor_unref(tensor);
	}
	ENSURE(sc, seen == (1U << count) - 1);
	lt_load_free(load);
	return failure;
}

/* The first tensor comes again at the end, as a tied weight does. */
static int load_as(struct scenario *sc, enum lt_dtype dtype)
{
	size_t count = sc->input->tensors;
	struct lt_load_item items[TENSORS_MAX + 1];
	struct window windows[TENSORS_MAX + 1];

	for (size_t i = 0; i <= count; i++) {
		size_t tensor = i < count ? i : 0;

		items[i] =
			(struct lt_load_item){ .source = sc->tensors[tensor],
					       .dtype = dtype ? dtype : natural_dtype(sc, tensor) };
		windows[i] = whole(sc, tensor);
	}
	return load_items(sc, items, windows, count + 1);
}

static int load(struct scenario *sc)
{
	return load_as(sc, LT_DTYPE_NONE);
}

static int cast(struct scenario *sc)
{
	return load_as(sc, LT_F64);
}

static int as_matrix(struct lt_tensor **out, struct scenario *sc)
{
	if (lt_tensor_rank(sc->tensors[0]) == 1)
		return lt_tensor_reshape(out, sc->tensors[0], (int64_t[]){ -1, COLUMNS }, 2,
					 &sc->err);
	*out = lt_tensor_ref(sc->tensors[0]);
	return 0;
}

/* Rows; and unless it is quantised, columns, and those transposed into a tensor of ours. */
static int slice(struct scenario *sc)
{
	size_t rows = rows_of(sc->input, 0), count = sc->input->flags & QUANTISED ? 1 : 3;
	enum lt_dtype dtype = natural_dtype(sc, 0);
	struct lt_load_item items[] = { { .dtype = dtype },
					{ .dtype = dtype },
					{ .dtype = dtype } };
	const struct window windows[] = { { 0, 60 * COLUMNS, 9, COLUMNS, COLUMNS, 1 },
					  { 0, 40, rows, 8, COLUMNS, 1 },
					  { 0, 40, 8, rows, 1, COLUMNS } };
	struct lt_tensor *matrix = NULL;
	int ret = as_matrix(&matrix, sc);

	if (!ret)
		ret = lt_tensor_narrow(&items[0].source, matrix, 0, 60, 9, &sc->err);
	if (!ret && count > 1 &&
	    !(ret = lt_tensor_index(&items[1].source, matrix, ":, 40:48", &sc->err)) &&
	    !(ret = lt_tensor_transpose(&items[2].source, items[1].source, 0, 1, &sc->err)))
		ret = lt_tensor_new(&items[2].dest, LAYOUT(dtype, 8, (int64_t)rows), sc->device,
				    &sc->err);
	if (!check_result(sc, ret, NULL))
		ret = load_items(sc, items, windows, count);
	for (size_t i = 0; i < count; i++)
		lt_tensor_unref(items[i].source);
	lt_tensor_unref(items[2].dest);
	lt_tensor_unref(matrix);
	return ret;
}

static int scan(struct scenario *sc)
{
	size_t count = sc->input->tensors, done[TENSORS_MAX] = { 0 }, ended = 0;
	enum lt_dtype dtypes[TENSORS_MAX];
	struct lt_scan *scan;
	struct lt_span span;
	int ret, failure = 0;

	for (size_t i = 0; i < count; i++)
		dtypes[i] = natural_dtype(sc, i);
	ret = lt_scan_start(&scan, sc->tensors, count, OPTS(lt_scan_opts, .dtypes = dtypes),
			    &sc->err);
	if (check_result(sc, ret, NULL))
		return ret;
	while ((ret = check_result(sc, lt_scan_next(scan, LT_FOREVER, &span, &sc->err), INPUT))) {
		size_t i = span.index, size;

		ENSURE(sc, i < count);
		ended += ret < 0 || span.last;
		if (ret < 0) {
			failure = ret;
			continue;
		}
		size = lt_dtype_nbytes(dtypes[i], 1);
		ENSURE(sc,
		       has_values(span.data, dtypes[i], i, span.offset / size, span.nbytes / size));
		done[i] += span.nbytes / size;
		ENSURE(sc, !span.last || done[i] == rows_of(sc->input, i) * COLUMNS);
	}
	ENSURE(sc, ended == count);
	lt_scan_free(scan);
	return failure;
}

/* Of the last tensor, which is the one that lies beyond others. */
static int statistics(struct scenario *sc)
{
	size_t last = sc->input->tensors - 1, count = rows_of(sc->input, last) * COLUMNS;
	struct lt_stats stats = { .size = sizeof(stats) };
	uint64_t sum = 0, binned = 0;
	int ret = lt_tensor_stats(&stats, sc->tensors[last],
				  OPTS(lt_stats_opts, .flags = LT_STATS_HISTOGRAM), &sc->err);

	if (check_result(sc, ret, ret == -ENOMEM ? NULL : INPUT))
		return ret;
	for (size_t i = 0; i < count; i++)
		sum += value_at(last, i);
	for (size_t i = 0; i < LT_STATS_BINS; i++)
		binned += stats.bins[i];
	ENSURE(sc, stats.count == count && binned == count && stats.min == 0 && stats.max == 126);
	ENSURE(sc, fabs(stats.mean * (double)count - (double)sum) < 0.5);
	return 0;
}

static int check_batch_rows(struct scenario *sc, struct lt_batch *batch, bool *seen)
{
	struct lt_tensor *rows = lt_batch_tensor(batch, "x"), *copy = NULL;
	int ret = 0;
	void *data;

	if (sc->device.type == LT_DEVICE_CUDA)
		ret = lt_tensor_load(&copy, rows, OPTS(lt_load_opts, .context = sc->ctx), &sc->err);
	if (check_result(sc, ret, NULL))
		return ret;
	ENSURE(sc, !lt_tensor_data(&data, copy ? copy : rows, &sc->err));
	ENSURE(sc, lt_tensor_nbytes(rows) == lt_batch_size(batch) * COLUMNS * sizeof(float));
	for (size_t i = 0; i < lt_batch_size(batch); i++) {
		size_t row = (size_t)lt_batch_indices(batch)[i];

		ENSURE(sc, row < default_rows[0] && !seen[row]);
		ENSURE(sc,
		       has_values((float *)data + i * COLUMNS, LT_F32, 0, row * COLUMNS, COLUMNS));
		seen[row] = true;
	}
	lt_tensor_unref(copy);
	return 0;
}

/* After an error, the same loader must go on with the batch that failed. */
static int run_epoch(struct scenario *sc, struct lt_loader *loader)
{
	bool seen[COLUMNS] = { 0 }, retried = false;
	struct lt_batch *batch;
	size_t samples = 0;
	int ret;

	while ((ret = lt_loader_next(loader, LT_FOREVER, &batch, &sc->err))) {
		if (check_result(sc, ret, ret == -ENOMEM ? NULL : INPUT) == -ESTALE)
			return ret;
		if (ret < 0) {
			ENSURE(sc, !retried && !batch);
			retried = true;
			continue;
		}
		samples += lt_batch_size(batch);
		ret = check_batch_rows(sc, batch, seen);
		lt_batch_free(batch);
		if (ret)
			return ret;
	}
	ENSURE(sc, samples == default_rows[0] / WORLD);
	return 0;
}

/* Of four parts of @set, which it releases. Its first epoch has each sample once, too. */
static int mix_parts(struct scenario *sc, struct lt_dataset **set)
{
	struct lt_dataset *parts[4], *whole = *set;
	int ret =
		lt_dataset_split(parts, whole, (double[]){ 0.4, 0.3, 0.2, 0.1 }, 4, NULL, &sc->err);

	lt_dataset_unref(whole);
	if (check_result(sc, ret, NULL))
		return ret;
	ret = lt_dataset_mix(set, parts, 4, NULL, &sc->err);
	for (size_t i = 0; i < 4; i++)
		lt_dataset_unref(parts[i]);
	return check_result(sc, ret, ret == -ENOMEM ? NULL : INPUT);
}

/* A restore that fails must leave the loader as it was. */
static void restore_own_state(struct scenario *sc, struct lt_loader *loader)
{
	uint8_t state[2 * LT_LOADER_STATE_MAX];
	size_t nbytes = lt_loader_state(loader, state, sizeof(state));

	ENSURE(sc, nbytes <= sizeof(state));
	check_result(sc, lt_loader_restore(loader, state, nbytes, &sc->err), NULL);
}

static int run_loader(struct scenario *sc, enum lt_order order, bool mixed)
{
	struct lt_field *field =
		OPTS(lt_field, .name = "x", .shards = sc->tensors, .count = 1,
		     .offsets = sc->offsets ? &sc->offsets : NULL, .dtype = LT_F32);
	struct lt_loader_opts *opts = OPTS(lt_loader_opts, .batch_size = BATCH, .order = order,
					   .depth = 2, .world = WORLD, .device = sc->device,
					   .flags = sc->unmapped ? LT_LOADER_NO_MAP : 0);
	struct lt_loader *loader;
	struct lt_dataset *set;
	int ret;

	if (lt_tensor_rank(sc->tensors[0]) == 1 && !sc->offsets)
		field->window = COLUMNS;
	ret = lt_dataset_new(&set, field, 1, NULL, &sc->err);
	if (check_result(sc, ret, ret == -ENOMEM ? NULL : INPUT) ||
	    (mixed && (ret = mix_parts(sc, &set))))
		return ret;
	ret = check_result(sc, lt_loader_new(&loader, set, opts, &sc->err), NULL);
	lt_dataset_unref(set);
	if (ret)
		return ret;
	if (mixed)
		restore_own_state(sc, loader);
	ret = run_epoch(sc, loader);
	lt_loader_free(loader);
	return ret;
}

static int batches(struct scenario *sc)
{
	return run_loader(sc, LT_ORDER_SHUFFLE, false);
}

static int mixed_rows(struct scenario *sc)
{
	return run_loader(sc, LT_ORDER_SHUFFLE, true);
}

static int mixed_parts(struct scenario *sc)
{
	return run_loader(sc, LT_ORDER_SEQUENTIAL, true);
}

static int prefetch_and_pin(struct scenario *sc, struct lt_mapping *map)
{
	struct lt_prefetch *prefetch;
	int ret = lt_prefetch_start(&prefetch, map, 0, LT_TO_END, &sc->err);

	if (ret)
		return ret;
	await(sc, lt_prefetch_fd(prefetch, &err));
	ret = lt_prefetch_wait(prefetch, LT_FOREVER, &sc->err);
	lt_prefetch_free(prefetch);
	if (ret || (ret = lt_mapping_pin(map, 0, 100, &sc->err)))
		return ret;
	return lt_mapping_unpin(map, 0, 100, &sc->err);
}

static int map(struct scenario *sc)
{
	static const uint64_t flags[] = { LT_MAP_PREFETCH, LT_MAP_PIN | LT_MAP_COPY_ON_WRITE };
	int ret = 0;

	for (size_t i = 0; !ret && i < (sc->input->flags & LARGE ? 1 : 2); i++) {
		struct lt_tensor *view;

		ret = lt_tensor_map(&view, sc->tensors[0], flags[i], &sc->err);
		if (ret)
			break;
		check_window(sc, view, natural_dtype(sc, 0), whole(sc, 0));
		ret = prefetch_and_pin(sc, lt_tensor_mapping(view, NULL, NULL));
		lt_tensor_unref(view);
	}
	return check_result(sc, ret, INPUT);
}

/* No fault may turn the check off. */
static int detect_damage(struct scenario *sc)
{
	struct lt_tensor *tensor;
	int ret = lt_tensor_load(&tensor, sc->tensors[0], NULL, &sc->err);

	ENSURE(sc, ret < 0);
	if (ret != -EBADMSG)
		return check_result(sc, ret, ret == -ENOMEM ? NULL : INPUT);
	/* Keeping the reason takes memory. */
	ENSURE(sc, strstr(sc->err.message, INPUT) &&
			   (strstr(sc->err.message, "checksum") || has_fired()));
	return 0;
}

const struct operation read_operations[] = {
	{ "load", load, 0, 0, NULL },
	{ "mapped load", load, 0, LARGE,
	  &(struct lt_load_opts){ .flags = LT_LOAD_MAP, .max_pending = 1 } },
	{ "cast", cast, 0, LARGE, NULL },
	{ "slice", slice, 0, LARGE, NULL },
	{ "scan", scan, 0, 0, NULL },
	{ "statistics", statistics, 0, LARGE, NULL },
	{ "batches", batches, 0, LARGE | QUANTISED, NULL },
	{ "map", map, MAPS, 0, NULL },
	{ "detect damage", detect_damage, DAMAGED, 0, NULL },
	{ 0 },
};

const struct operation mixture_operations[] = {
	{ "mixed rows", mixed_rows, 0, 0, NULL },
	{ "mixed parts", mixed_parts, 0, 0, NULL },
};

const struct operation *find_operation(const char *name)
{
	for (int i = 0; i < 2; i++)
		for (const struct operation *op = i ? write_operations : read_operations; op->name;
		     op++)
			if (!strcmp(op->name, name))
				return op;
	abort();
}
