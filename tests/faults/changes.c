// SPDX-License-Identifier: MIT
/* Faults that truncate, rewrite or replace a file while it is being read. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "scenario.h"

static const char *path;
static struct blob original, other;

/* A failure here could be on any thread, and within a fault. */
static void put(const char *to, struct blob content)
{
	int fd = openat(AT_FDCWD, to, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);

	if (write(fd, content.data, content.size) != (ssize_t)content.size || close(fd))
		abort();
}

/* The clock may not have moved on by the time of the next change. */
static void restore(void)
{
	put(path, original);
	if (utimensat(AT_FDCWD, path, (struct timespec[]){ { 1, 0 }, { 1, 0 } }, 0))
		abort();
}

static void cut(void)
{
	if (truncate(path, (off_t)original.size / 3))
		abort();
}

static void rewrite(void)
{
	put(path, other);
}

static void replace(void)
{
	put("next", other);
	if (rename("next", path))
		abort();
}

const struct fault truncated = { .name = "a truncation",
				 .call = READ,
				 .code = -ESTALE,
				 .cause = "truncated",
				 .change = cut,
				 .restore = restore };
const struct fault rewritten = { .name = "a rewrite",
				 .call = READ,
				 .code = -ESTALE,
				 .cause = "changed",
				 .change = rewrite,
				 .restore = restore };
const struct fault replaced = { .name = "a replacement",
				.call = READ | DESCRIPTOR,
				.code = -ESTALE,
				.cause = "replaced",
				.change = replace,
				.restore = restore };

void set_changed_file(const struct input *input)
{
	free(original.data);
	free(other.data);
	path = input->data ? input->data : input->path;
	original.data = read_file(path, &original.size);
	other = (struct blob){ noise(original.size, 1), original.size };
	restore();
}
