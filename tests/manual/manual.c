// SPDX-License-Identifier: MIT
/* What the tests of the manual's examples share. */
#include "manual.h"

#include <fcntl.h>
#include <unistd.h>

static const TTest *examples[64];
static size_t count;
static int saved[3];

void enlist(const TTest *example)
{
	if (count == ARRAY_SIZE(examples))
		abort();
	examples[count++] = example;
}

void add_examples(TCase *tests)
{
	for (size_t i = 0; i < count; i++)
		tcase_add_test(tests, examples[i]);
}

struct lt_tensor *matrix(int64_t rows, int64_t columns)
{
	struct lt_tensor *t =
		MAKE(lt_tensor_new, LAYOUT(LT_F32, rows, columns), (struct lt_device){ 0 });
	float *values = data_of(t);

	for (int64_t i = 0; i < rows * columns; i++)
		values[i] = (float)i;
	return t;
}

struct lt_tensor *stored(const char *path, const char *name, int64_t rows, int64_t columns)
{
	struct lt_save_item item = { .tensor = matrix(rows, columns), .name = name };

	OK(lt_file_save(path, &item, 1, NULL, &err));
	return keep(open_tensor(path, name, NULL));
}

double at(struct lt_tensor *t, const char *index)
{
	return *(double *)data_of(
		MAKE(lt_tensor_load, part(t, index), OPTS(lt_load_opts, .dtype = LT_F64)));
}

void capture(void)
{
	int file = creat("printed", 0600);

	fflush(NULL);
	for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
		saved[fd] = dup(fd);
		dup2(file, fd);
	}
	close(file);
}

const char *printed(size_t *size)
{
	static char *text;

	fflush(NULL);
	for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
		dup2(saved[fd], fd);
	free(text);
	return text = read_file("printed", size ? size : &(size_t){ 0 });
}
