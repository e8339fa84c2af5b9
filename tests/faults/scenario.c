// SPDX-License-Identifier: MIT
/* Opening a trip's subject, and judging what comes of it. */
#include "scenario.h"

#include <fcntl.h>
#include <unistd.h>

void give_up(const struct trip *t, const char *what, const char *file, int line)
{
	lift();
	exposed = false;
	ck_abort_msg("%s:%d: not %s; %s, %s, %s, after %s; the last error was %d, '%s'", file, line,
		     what, t->subject->path, t->way ? t->way->name : "open",
		     t->cold ? "cold" : "warm", fault_text(), t->err.code, t->err.message);
	abort();
}

int vet(struct trip *t, int ret, const char *name)
{
	if (ret >= 0)
		return ret;
	lift();
	ENSURE(t, t->fault && has_struck());
	ENSURE(t, ret == t->fault->code && t->err.code == ret);
	ENSURE(t, strcasestr(t->err.message, t->fault->cause));
	ENSURE(t, !name || strstr(t->err.message, name));
	t->failed = true;
	t->err = (struct lt_error){ 0 };
	return ret;
}

static int open_file(struct lt_file **out, struct trip *t)
{
	const struct subject *s = t->subject;
	struct lt_file_opts *opts = OPTS(lt_file_opts, .context = t->ctx, .name = s->path);
	const struct lt_layout *raw = LAYOUT(LT_F32, -1, COLUMNS);
	int fd, ret;

	opts->raw = s->opening == HEADERLESS ? raw : NULL;
	if (s->opening == IN_MEMORY)
		return lt_file_open_memory(out, t->bytes.data, t->bytes.size, opts, &t->err);
	if (s->opening != BY_DESCRIPTOR)
		return lt_file_open(out, s->path, opts, &t->err);
	fd = openat(AT_FDCWD, s->path, O_RDONLY | O_CLOEXEC);
	ret = lt_file_open_fd(out, fd, opts, &t->err);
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

static int list_file(struct lt_tensor ***out, size_t *count, struct trip *t)
{
	struct lt_file *file;
	int ret = open_file(&file, t);

	if (ret)
		return ret;
	ENSURE(t, count_pairs(file) == t->subject->pairs);
	ret = lt_file_glob(out, count, file, "*", &t->err);
	lt_file_unref(file);
	return ret;
}

int open_subject(struct trip *t)
{
	const struct subject *s = t->subject;
	struct lt_tensor **found;
	size_t count, extra;
	int ret = s->opening == BY_PATTERN ?
			  lt_tensors_open(&found, &count, &s->path, 1, NULL,
					  OPTS(lt_file_opts, .context = t->ctx), &t->err) :
			  list_file(&found, &count, t);

	if (vet(t, ret, INPUT))
		return ret;
	/* Megatron's tokens come with offsets, lengths and documents. */
	extra = s == subject_in("in-megatron") ? 3 : 0;
	ENSURE(t, count == s->tensors + extra);
	for (size_t i = 0; i < s->tensors; i++)
		t->tensors[i] = lt_tensor_ref(found[i]);
	t->offsets = extra ? lt_tensor_ref(found[1]) : NULL;
	lt_tensors_free(found, count);
	return 0;
}

void close_subject(struct trip *t)
{
	for (size_t i = 0; i < TENSORS_MAX; i++) {
		lt_tensor_unref(t->tensors[i]);
		t->tensors[i] = NULL;
	}
	lt_tensor_unref(t->offsets);
	t->offsets = NULL;
}

bool suits(const struct way *way, const struct subject *s)
{
	return (s->flags & way->needs) == way->needs && !(s->flags & way->shuns) &&
	       !(s->flags & DAMAGED & ~way->needs);
}

struct window whole(const struct trip *t, size_t tensor)
{
	return (struct window){ tensor, 0, rows_of(t->subject, tensor), COLUMNS, COLUMNS, 1 };
}

enum lt_dtype natural_dtype(const struct trip *t, size_t tensor)
{
	return lt_tensor_dtype(t->tensors[tensor]) == LT_U16 ? LT_U16 : LT_F32;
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

int check_window(struct trip *t, struct lt_tensor *tensor, enum lt_dtype dtype, struct window w)
{
	struct lt_tensor *copy = NULL;
	void *data;
	int ret = 0;

	ENSURE(t,
	       lt_tensor_dtype(tensor) == dtype && lt_tensor_numel(tensor) == w.rows * w.columns);
	if (lt_tensor_device(tensor).type == LT_DEVICE_CUDA)
		ret = lt_tensor_load(&copy, tensor, OPTS(lt_load_opts, .context = t->ctx), &t->err);
	if (vet(t, ret, NULL))
		return ret;
	ENSURE(t, !lt_tensor_data(&data, copy ? copy : tensor, &t->err));
	ENSURE(t, has_window(data, dtype, w));
	lt_tensor_unref(copy);
	return 0;
}
