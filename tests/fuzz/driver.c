// SPDX-License-Identifier: MIT
/* libFuzzer's entry points. $LT_FUZZ_TARGET names the target. */
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "fuzz.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct lt_context *context;
struct lt_error err;

static const struct target *target;
static char folder[PATH_MAX / 2];

void broken(const char *file, int line, const char *condition)
{
	fprintf(stderr, "%s:%d: not true: %s\nThe last error was %d: %s\n", file, line, condition,
		err.code, err.message);
	abort();
}

struct bytes next_part(struct bytes *input)
{
	struct bytes part = *input;
	char *end = part.data ? memmem(part.data, part.size, SEPARATOR, strlen(SEPARATOR)) : NULL;

	*input = (struct bytes){ 0 };
	if (end) {
		input->data = end + strlen(SEPARATOR);
		input->size = (size_t)(part.data + part.size - input->data);
		part.size = (size_t)(end - part.data);
	}
	return part;
}

const char *path_of(const char *name)
{
	static char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", folder, name);
	return path;
}

void put_file(const char *name, struct bytes content)
{
	int fd;

	unlink(path_of(name));
	if (!content.data)
		return;
	fd = open(path_of(name), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	MUST(fd >= 0 && write(fd, content.data, content.size) == (ssize_t)content.size);
	close(fd);
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *place)
{
	return remove(path);
}

static void remove_folder(void)
{
	nftw(folder, remove_one, 4, FTW_DEPTH | FTW_PHYS);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	/* One worker, so that an input takes the same path each time. */
	struct lt_context_opts opts = { .size = sizeof(opts), .threads = 1, .io_depth = 1 };
	const char *name = getenv("LT_FUZZ_TARGET"), *temporary = getenv("TMPDIR");

	for (target = targets; target->name && (!name || strcmp(name, target->name) != 0);)
		target++;
	if (!target->name) {
		for (target = targets; target->name; target++)
			puts(target->name);
		exit(name ? 2 : 0);
	}
	/* Clearing a huge page would cost more than the rest of a run. */
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	snprintf(folder, sizeof(folder), "%s/lt-fuzz-XXXXXX", temporary ? temporary : "/tmp");
	MUST(mkdtemp(folder) && !atexit(remove_folder));
	MUST(!lt_context_new(&context, &opts, &err));
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct bytes input = { malloc(size), size };

	MUST(input.data);
	memcpy(input.data, data, size);
	target->run(input);
	free(input.data);
	return 0;
}
