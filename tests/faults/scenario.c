// SPDX-License-Identifier: MIT
/* Opens a scenario's input, and checks the values and the errors that come of it. */
#include "scenario.h"

#include <fcntl.h>
#include <unistd.h>

void fail_scenario(const struct scenario *sc, const char *what, const char *file, int line)
{
	disarm();
	monitored = false;
	ck_abort_msg("%s:%d: not %s; %s, %s, %s, after %s; the last error was %d, '%s'", file, line,
		     what, sc->input->path, sc->op ? sc->op->name : "open",
		     sc->cold ? "cold" : "warm", fault_text(), sc->err.code, sc->err.message);
	abort();
}

int check_result(struct scenario *sc, int ret, const char *name)
{
	if (ret >= 0)
		return ret;
	disarm();
	ENSURE(sc, sc->fault && has_fired());
	ENSURE(sc, ret == sc->fault->code && sc->err.code == ret);
	ENSURE(sc, strcasestr(sc->err.message, sc->fault->cause));
	ENSURE(sc, !name || strstr(sc->err.message, name));
	sc->failed = true;
	sc->err = (struct lt_error){ 0 };
	return ret;
}

static int open_file(struct lt_file **out, struct scenario *sc)
{
	const struct input *in = sc->input;
	struct lt_file_opts *opts = OPTS(lt_file_opts, .context = sc->ctx, .name = in->path);
	const struct lt_layout *raw = LAYOUT(LT_F32, -1, COLUMNS);
	int fd, ret;

	opts->raw = in->opening == HEADERLESS ? raw : NULL;
	opts->flags = in->opening == DECODED ? LT_FILE_DECODE : 0;
	opts->strip_prefix = in->opening == DECODED ? "model." : NULL;
	if (in->opening == IN_MEMORY)
		return lt_file_open_memory(out, sc->bytes.data, sc->bytes.size, opts, &sc->err);
	if (in->opening != BY_DESCRIPTOR)
		return lt_file_open(out, in->path, opts, &sc->err);
	fd = openat(AT_FDCWD, in->path, O_RDONLY | O_CLOEXEC);
	ret = lt_file_open_fd(out, fd, opts, &sc->err);
	close(fd);
	return ret;
}

static size_t count_pairs(const struct lt_file *file)
{
	struct lt_meta value;
	struct lt_str key;
	size_t count = 0;

	while (lt_file_metadata(file, count, &key, &value))
		count++;
	return count;
}

static int list_file(struct lt_tensor ***out, size_t *count, struct scenario *sc)
{
	struct lt_file *file;
	int ret = open_file(&file, sc);

	if (ret)
		return ret;
	ENSURE(sc, count_pairs(file) == sc->input->pairs);
	ret = lt_file_glob(out, count, file, "*", &sc->err);
	lt_file_unref(file);
	return ret;
}

int open_input(struct scenario *sc)
{
	const struct input *in = sc->input;
	struct lt_tensor **found;
	size_t count, extra;
	int ret = in->opening == BY_PATTERN ?
			  lt_tensors_open(&found, &count, &in->path, 1, NULL,
					  OPTS(lt_file_opts, .context = sc->ctx), &sc->err) :
			  list_file(&found, &count, sc);

	if (check_result(sc, ret, INPUT))
		return ret;
	/* Megatron's tokens come with offsets, lengths and documents. */
	extra = in == find_input("in-megatron") ? 3 : 0;
	ENSURE(sc, count == in->tensors + extra);
	for (size_t i = 0; i < in->tensors; i++)
		sc->tensors[i] = lt_tensor_ref(found[i]);
	sc->offsets = extra ? lt_tensor_ref(found[1]) : NULL;
	lt_tensors_free(found, count);
	return 0;
}

void close_input(struct scenario *sc)
{
	for (size_t i = 0; i < TENSORS_MAX; i++) {
		lt_tensor_unref(sc->tensors[i]);
		sc->tensors[i] = NULL;
	}
	lt_tensor_unref(sc->offsets);
	sc->offsets = NULL;
}

bool applies_to(const struct operation *op, const struct input *in)
{
	return (in->flags & op->needs) == op->needs && !(in->flags & op->excludes) &&
	       !(in->flags & DAMAGED & ~op->needs);
}

struct window whole(const struct scenario *sc, size_t tensor)
{
	return (struct window){ tensor, 0, rows_of(sc->input, tensor), COLUMNS, COLUMNS, 1 };
}

enum lt_dtype natural_dtype(const struct scenario *sc, size_t tensor)
{
	return lt_tensor_dtype(sc->tensors[tensor]) == LT_U16 ? LT_U16 : LT_F32;
}

static bool has_window(const char *data, enum lt_dtype dtype, struct window w)
{
	size_t run = w.column_step == 1 ? w.columns : 1, size = lt_dtype_nbytes(dtype, run);

	if (w.column_step == 1 && w.row_step == w.columns)
		return has_values(data, dtype, w.tensor, w.first, w.rows * w.columns);
	for (size_t r = 0; r < w.rows; r++)
		for (size_t c = 0; c < w.columns; c += run, data += size)
			if (!has_values(data, dtype, w.tensor,
					w.first + r * w.row_step + c * w.column_step, run))
				return false;
	return true;
}

int check_window(struct scenario *sc, struct lt_tensor *tensor, enum lt_dtype dtype,
		 struct window w)
{
	struct lt_tensor *copy = NULL;
	void *data;
	int ret = 0;

	ENSURE(sc,
	       lt_tensor_dtype(tensor) == dtype && lt_tensor_numel(tensor) == w.rows * w.columns);
	if (lt_tensor_device(tensor).type == LT_DEVICE_CUDA)
		ret = lt_tensor_load(&copy, tensor, OPTS(lt_load_opts, .context = sc->ctx),
				     &sc->err);
	if (check_result(sc, ret, NULL))
		return ret;
	ENSURE(sc, !lt_tensor_data(&data, copy ? copy : tensor, &sc->err));
	ENSURE(sc, has_window(data, dtype, w));
	lt_tensor_unref(copy);
	return 0;
}
